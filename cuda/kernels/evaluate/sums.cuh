// The end of a program whose values are added up, with the flat reduction's own accumulators.
#pragma once

#include "kernels/evaluate/launch.cuh"
#include "kernels/evaluate/tile.cuh"
#include "kernels/reduce/flat_accumulators.cuh"
#include "kernels/reduce/flat_merge.cuh"

// `sum` is the union of a gp_partial.
template <typename T, template <typename> class Kind, typename Item>
__device__ __forceinline__ void add_as(const typename T::Values &values, gp_dtype dtype,
                                       gp_enclosure *sum) {
    if constexpr (sizeof(Item) <= sizeof(typename T::Register)) {
        constexpr int SIZE = Vector<Item>::SIZE;
        Vector<Item> batch[T::SIZE / SIZE];
        EACH(i, T::SIZE) batch[i / SIZE].items[i % SIZE] = value_of<Item>(values[i]);
        gp_reduction reduction;
        reduction.dtype = dtype;
        Kind<Item> accumulator(reduction);
        gp_partial partial = partial_from(*sum);
        if constexpr (Kind<Item>::KIND == GP_FLOAT_SUM)
            accumulator.sum = partial.enclosure;
        accumulator.add(batch, 0, 0);
        if constexpr (Kind<Item>::KIND == GP_FLOAT_SUM)
            partial.enclosure = accumulator.sum;
        else
            partial.total += accumulator.total;
        *sum = partial.enclosure;
    }
}

template <typename T>
__device__ __forceinline__ void add_tile(const Launch &launch, typename T::Values &values,
                                         unsigned selected, gp_enclosure *sum) {
    if (selected != (1u << T::SIZE) - 1)
        EACH(i, T::SIZE) values[i] = selected >> i & 1 ? values[i] : 0;
    gp_dtype dtype = gp_computed_dtype(launch.dtype);
    bool is_wide = gp_dtype_size(dtype) == 8;
    if (launch.accumulator == GP_NONZERO_COUNT && is_wide)
        add_as<T, NonzeroCount, uint64_t>(values, dtype, sum);
    else if (launch.accumulator == GP_NONZERO_COUNT)
        add_as<T, NonzeroCount, uint32_t>(values, dtype, sum);
    else if (dtype == GP_F32)
        add_as<T, FloatSum, float>(values, dtype, sum);
    else if (dtype == GP_F64)
        add_as<T, FloatSum, double>(values, dtype, sum);
    else if (dtype == GP_I32)
        add_as<T, IntegerSum, int32_t>(values, dtype, sum);
    else if (dtype == GP_U32)
        add_as<T, IntegerSum, uint32_t>(values, dtype, sum);
    else if (dtype == GP_I64)
        add_as<T, IntegerSum, int64_t>(values, dtype, sum);
    else
        add_as<T, IntegerSum, uint64_t>(values, dtype, sum);
}

template <gp_accumulator KIND>
__device__ __forceinline__ void finish_as(const Launch &launch, gp_enclosure sum) {
    gp_partial partial = partial_from(sum);
    if (!merge_grid<KIND>(partial, blockDim.x, launch.workspace) || threadIdx.x != 0)
        return;
    gp_partial whole = gp_partial_of_nothing(GP_FLOAT_SUM);
    whole.enclosure = partial.enclosure;
    whole.count = atomicExch(&launch.workspace->added, 0);
    *launch.partial = whole;
}

// Each thread has added so many items.
__device__ __forceinline__ void finish_sum(const Launch &launch, gp_enclosure sum, uint32_t added) {
    int total = warp_sum(int(added));
    if (threadIdx.x % WARP == 0)
        atomicAdd(&launch.workspace->added, total);
    if (launch.accumulator == GP_FLOAT_SUM)
        finish_as<GP_FLOAT_SUM>(launch, sum);
    else
        finish_as<GP_INTEGER_SUM>(launch, sum);
}
