// A predicate, on the items that a thread holds in registers.
#pragma once

#include "common/common.cuh"

// Bit i is set if items[i] passes.
template <typename Item, int N>
__device__ __forceinline__ unsigned passing(const Item (&items)[N], const gp_predicate &predicate) {
    unsigned flags = 0;
#pragma unroll 1
    for (int range = 0; range < predicate.count; range++) {
        Item low = Item(predicate.ranges[range].low), span = Item(predicate.ranges[range].span);
#pragma unroll
        for (int i = 0; i < N; i++)
            if (Item(items[i] - low) <= span)
                flags |= 1u << i;
    }
    return flags;
}
