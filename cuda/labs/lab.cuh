// What the labs' files share.
#pragma once

#include "common/common.cuh"
#include "labs/steps.h"

#include <type_traits>
#include <utility>

#define RETURN_IF_FAILED(call)                                                                     \
    do {                                                                                           \
        if (cudaError_t code_ = (call); code_ != cudaSuccess)                                      \
            return code_;                                                                          \
    } while (0)

inline unsigned blocks_for(int64_t items, int items_per_block) {
    return unsigned((items + items_per_block - 1) / items_per_block);
}

// The blocks of this kernel that one multiprocessor can hold at once, and that the whole GPU can.
template <typename Kernel>
cudaError_t resident_blocks(Kernel kernel, int threads, int *on_each, int *on_all) {
    int gpu, multiprocessors;
    RETURN_IF_FAILED(cudaGetDevice(&gpu));
    RETURN_IF_FAILED(cudaDeviceGetAttribute(&multiprocessors, cudaDevAttrMultiProcessorCount, gpu));
    RETURN_IF_FAILED(cudaOccupancyMaxActiveBlocksPerMultiprocessor(on_each, kernel, threads, 0));
    *on_all = *on_each * multiprocessors;
    return cudaSuccess;
}

// The rest lets a launcher have typed parameters, although Python passes only integers.

template <typename Parameter>
Parameter from_integer(int64_t argument) {
    if constexpr (std::is_pointer_v<Parameter>)
        return reinterpret_cast<Parameter>(argument);
    else
        return Parameter(argument);
}

template <typename... Parameters>
constexpr int arity_of(cudaError_t (*)(cudaStream_t, Parameters...)) {
    return sizeof...(Parameters);
}

template <typename... Parameters, size_t... I>
cudaError_t call_with(cudaError_t (*launcher)(cudaStream_t, Parameters...), cudaStream_t stream,
                      const int64_t *arguments, std::index_sequence<I...>) {
    return launcher(stream, from_integer<Parameters>(arguments[I])...);
}

template <auto launcher>
cudaError_t unpack(cudaStream_t stream, const int64_t *arguments) {
    return call_with(launcher, stream, arguments, std::make_index_sequence<arity_of(launcher)>());
}

template <auto launcher>
constexpr gp_lab_step step(const char *name) {
    static_assert(arity_of(launcher) <= GP_LAB_MAX_ARGUMENTS);
    return {name, arity_of(launcher), unpack<launcher>};
}
