// What the matrix product's kernels share.
#pragma once

#include "common/common.cuh"

// An operand, as lines that run along k: the rows of a, or the columns of b.
template <typename Real>
struct Lines {
    const Real *data;
    int64_t count, across, along;

    __host__ __device__ bool runs_along_k() const { return gp_abs(along) < gp_abs(across); }
};

// Split-K: where there are too few outputs to fill the GPU, k is cut into slices, and each slice
// writes a matrix of its own.
template <typename Real>
struct Product {
    Lines<Real> a, b;
    int64_t k, slice_length;
    Real *out;
    int64_t out_row, out_column, out_slice;
    bool adds_to_out;

    __device__ Real *address(int64_t slice, int64_t row, int64_t column) const {
        return out + slice * out_slice + row * out_row + column * out_column;
    }

    __device__ void store(int64_t slice, int64_t row, int64_t column, Real value) const {
        if (row < a.count && column < b.count) {
            Real *item = address(slice, row, column);
            *item = adds_to_out ? *item + value : value;
        }
    }
};
