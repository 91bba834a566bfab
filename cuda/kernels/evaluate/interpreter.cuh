// An accumulator machine. Each thread holds a tile's worth of two values in registers, which are
// never indexed at run time, so it decodes an instruction once for all of its items. Other values
// wait in shared memory.
#pragma once

#include "kernels/evaluate/launch.cuh"
#include "kernels/evaluate/sums.cuh"

#include "math/functions.h"

// A light function is unrolled over all the items. A heavy one takes a group at a time, which the
// registers are rotated to bring round, so that its code is short and needs few more of them.
template <typename T, bool IS_LIGHT, typename In, typename Out, int ARGUMENTS, typename Function>
__device__ __forceinline__ void apply(typename T::Values &a, typename T::Values &b,
                                      Function function) {
    constexpr size_t WIDTH = sizeof(typename T::Register);
    if constexpr (sizeof(In) <= WIDTH && sizeof(Out) <= WIDTH) {
        constexpr int AT_ONCE = IS_LIGHT ? T::SIZE : T::GROUP / ARGUMENTS, REST = T::SIZE - AT_ONCE;
#pragma unroll 1
        for (int done = 0; done < T::SIZE; done += AT_ONCE) {
            Out results[AT_ONCE];
            EACH(i, AT_ONCE) results[i] = function(value_of<In>(a[i]), value_of<In>(b[i]));
            if constexpr (REST > 0) {
                EACH(i, REST) a[i] = a[i + AT_ONCE];
                if constexpr (ARGUMENTS == 2)
                    EACH(i, REST) b[i] = b[i + AT_ONCE];
            }
            EACH(i, AT_ONCE) assign(a[REST + i], results[i]);
        }
    }
}

template <typename T>
__device__ __forceinline__ unsigned flags_of(const typename T::Values &bools) {
    unsigned flags = 0;
    EACH(i, T::SIZE) flags += uint32_t(bools[i]) << i;
    return flags;
}

template <typename T, typename Item>
__device__ __forceinline__ void within(const Entry *entries, int pc, const Step &step,
                                       typename T::Values &a) {
    Item width = Item(~Item(0) >> 8 * (sizeof(Item) - step.dtype));
    unsigned flags = 0;
#pragma unroll 1
    for (int own = 1; own <= step.trailing; own++) {
        gp_range range = entries[pc + own].range;
        EACH(i, T::SIZE) {
            if ((Item(Item(a[i]) - Item(range.low)) & width) <= Item(range.span))
                flags |= 1u << i;
        }
    }
    EACH(i, T::SIZE) a[i] = flags >> i & 1;
}

#define FUNCTION(name, In, arguments)                                                              \
    [](gp_##In x, gp_##In y) { return GP_APPLY_##arguments(gp_##name##_##In, x, y); }

// Returns false, with nothing done, for a step that must first fetch its source.
template <typename T>
__device__ __forceinline__ bool step_directly(const Entry *entries, int pc, const Step &step,
                                              const T &tile, typename T::Values &a,
                                              unsigned &selected) {
    using Register = typename T::Register;
    typename T::Values constant;
    EACH(i, T::SIZE) constant[i] = Register(step.value);
    switch (step.route) {
    case TAKE_1_BYTE:
        if (tile.is_full) {
            tile.template load_contiguous<uint8_t>(step, a);
            T::widen(step.dtype, a);
        }
        return tile.is_full;
    case TAKE_4_BYTES:
        if (tile.is_full)
            tile.template load_contiguous<uint32_t>(step, a);
        return tile.is_full;
    case TAKE_8_BYTES:
        if (tile.is_full)
            tile.template load_contiguous<Register>(step, a);
        return tile.is_full;
    case GP_OP_within:
        if (step.dtype == sizeof(Register))
            within<T, Register>(entries, pc, step, a);
        else
            within<T, uint32_t>(entries, pc, step, a);
        return true;
    case OP_SELECT:
        selected = flags_of<T>(a);
        return true;
#define OPERATE(name, In, Out, arguments, kind)                                                    \
    case GP_OP_##name##_##In:                                                                      \
        if constexpr (kind || arguments == 1)                                                      \
            apply<T, kind, gp_##In, gp_##Out, arguments>(a, constant,                              \
                                                         FUNCTION(name, In, arguments));           \
        return true;
        GP_OPERATIONS(OPERATE)
#undef OPERATE
    default:
        return false;
    }
}

template <typename T>
__device__ __forceinline__ void step_with(int opcode, typename T::Values &a, typename T::Values &b,
                                          unsigned &flags) {
    switch (opcode) {
    case GP_OP_take:
        EACH(i, T::SIZE) a[i] = b[i];
        return;
    case GP_OP_test:
        flags = flags_of<T>(b);
        return;
    case GP_OP_choose:
        EACH(i, T::SIZE) a[i] = flags >> i & 1 ? a[i] : b[i];
        return;
#define OPERATE(name, In, Out, arguments, kind)                                                    \
    case GP_OP_##name##_##In:                                                                      \
        if constexpr (arguments == 2)                                                              \
            apply<T, kind, gp_##In, gp_##Out, arguments>(a, b, FUNCTION(name, In, arguments));     \
        return;
        GP_OPERATIONS(OPERATE)
#undef OPERATE
    default:
        __builtin_unreachable();
    }
}

// Leaves the result in `a`. Returns a bit for each item that a mask has not dropped.
template <typename T>
__device__ __forceinline__ unsigned run(const Entry *entries, int count, const T &tile,
                                        Vector<typename T::Register> *slots,
                                        typename T::Values &a) {
    unsigned flags = 0, selected = ~0u;
    for (int pc = 0; pc < count; pc++) {
        Step step = entries[pc].step;
        if (step.route == FETCH || !step_directly(entries, pc, step, tile, a, selected)) {
            typename T::Values b;
            if (step.source >= Source::CONTIGUOUS)
                tile.load(entries, pc, step, b);
            else if (step.source == Source::SLOT)
                T::recall(slots, int(step.value), b);
            else if (step.source == Source::CONSTANT)
                EACH(i, T::SIZE) b[i] = typename T::Register(step.value);
            else
                EACH(i, T::SIZE) b[i] = a[i];
            step_with<T>(step.opcode, a, b, flags);
        }
        if (step.kept >= 0)
            T::keep(slots, step.kept, a);
        pc += step.trailing;
    }
    return selected;
}

template <typename T, bool IS_FAR, int BLOCKS_PER_SM>
__global__ void BOUNDS(MOST_THREADS, BLOCKS_PER_SM)
    interpret(const __grid_constant__ Launch launch) {
    using Slot = Vector<typename T::Register>;
    extern __shared__ uint4 shared[];
    int warps = blockDim.x / WARP;
    int warp = __shfl_sync(ALL_LANES, threadIdx.x / WARP, 0); // which the compiler knows is uniform
    Slot *slots = reinterpret_cast<Slot *>(shared) + warp * launch.slots * T::GROUPS * WARP;
    // In registers, the sum would cost every program some of its threads.
    gp_enclosure *sum =
        reinterpret_cast<gp_enclosure *>(shared + launch.slots * T::GROUPS * blockDim.x) +
        threadIdx.x;
    uint32_t added = 0;
    if (!launch.out)
        *sum = {};

    for (uint32_t start = (blockIdx.x * warps + warp) * T::ITEMS; start < launch.count;
         start += gridDim.x * warps * T::ITEMS) {
        T tile = {start, launch.count, start + T::ITEMS <= launch.count};
        typename T::Values values = {};
        unsigned selected = run(IS_FAR ? launch.entries.far : launch.entries.near,
                                launch.entries.count, tile, slots, values);
        if (launch.out) {
            tile.store(launch.out, launch.dtype, launch.out_is_aligned, values);
        } else {
            selected &= tile.present();
            added += __popc(selected);
            add_tile<T>(launch, values, selected, sum);
        }
    }
    if (!launch.out)
        finish_sum(launch, *sum, added);
}

template <typename Register, int GROUPS, bool IS_FAR, int BLOCKS_PER_SM>
Interpreter interpreter_of() {
    using T = Tile<Register, GROUPS>;
    return {interpret<T, IS_FAR, BLOCKS_PER_SM>, T::GROUP, GROUPS};
}
