// From a flat index to its offsets in two arrays of one shape.
#pragma once

#include "common/divisor.cuh"

// The axes that the index runs over, fastest first.
template <int MOST>
struct Axes {
    int count = 0;
    int64_t size = 1;
    struct {
        Divisor length;
        int64_t first, second;
    } axes[MOST];

    void append(int64_t length, int64_t first_step, int64_t second_step) {
        axes[count++] = {Divisor(length), first_step, second_step};
        size *= length;
    }

    __device__ void locate(int64_t index, int64_t &first, int64_t &second) const {
        for (int axis = 0; axis < count; axis++) {
            int64_t position = axis + 1 < count ? axes[axis].length.divide(index) : index;
            first += position * axes[axis].first;
            second += position * axes[axis].second;
        }
    }
};

// An axis that is cut into parts of `extent` places, the last of which may be shorter.
struct CutAxis {
    Divisor parts;
    int64_t length, first, second;
    int extent;

    static CutAxis of(int64_t length, int extent, int64_t first_step, int64_t second_step) {
        return {Divisor(gp_ceil_div(length, extent)), length, first_step, second_step, extent};
    }

    // Takes the part's number off the index, and returns where the part starts.
    __device__ int64_t locate(int64_t &index, int64_t &first_offset, int64_t &second_offset) const {
        int64_t start = parts.divide(index) * extent;
        first_offset += start * first;
        second_offset += start * second;
        return start;
    }

    __device__ int extent_from(int64_t start) const { return int(gp_min(extent, length - start)); }
};

// The length of the fewest equal parts that are at most `longest`.
inline int even_extent(int64_t length, int64_t longest) {
    return int(gp_ceil_div(length, gp_ceil_div(length, gp_max(longest, 1))));
}
