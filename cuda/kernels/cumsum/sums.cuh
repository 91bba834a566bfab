// What the kernels of cumsum share.
#pragma once

#include "common/common.cuh"

// gp_cumsum_total, with its kind in the type.
template <bool REAL>
struct Sum {
    gp_cumsum_total value;

    __device__ static Sum zero() { return {gp_cumsum_zero(REAL)}; }

    __device__ static Sum load(const void *items, gp_dtype dtype, int64_t i) {
        return {gp_cumsum_load(items, dtype, i, REAL)};
    }

    __device__ Sum operator+(Sum other) const { return {gp_cumsum_add(value, other.value, REAL)}; }
};

int64_t flat_cumsum_scratch_bytes(int64_t items);
bool has_flat_cumsum(const gp_cumsum_args *args);
gp_status cumsum_flat(const gp_context *context, const gp_cumsum_args *args);

bool has_few_rows(const gp_cumsum_args *args);
gp_status cumsum_few_rows(const gp_context *context, const gp_cumsum_args *args);
