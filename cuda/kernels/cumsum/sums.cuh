// What the kernels of cumsum share.
#pragma once

#include "common/common.cuh"

// gp_running_sum, with its kind in the type.
template <bool REAL>
struct Sum {
    gp_running_sum value;

    __device__ static Sum zero() { return {gp_running_zero(REAL)}; }

    __device__ static Sum load(const void *items, gp_dtype dtype, int64_t i) {
        return {gp_running_load(items, dtype, i, REAL)};
    }

    __device__ Sum operator+(Sum other) const { return {gp_running_add(value, other.value, REAL)}; }
};

bool has_flat_scan(const gp_scan_args *args);
gp_status scan_flat(const gp_launch *launch, const gp_scan_args *args);
