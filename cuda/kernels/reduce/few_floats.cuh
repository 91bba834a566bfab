// The sum of a few narrow floats nearly always fits a double exactly, and then takes one
// compensated add rather than one for each. Each way of finding it gives the exact sum or none, so
// the same bits.
#pragma once

#include "common/common.cuh"

// Adds them in float64, rounding down and up.
struct WidenedSum {
    double down = 0, up = 0;

    WidenedSum() = default;
    __device__ WidenedSum(float, int) {}

    __device__ void add(float item) {
        down = __dadd_rd(down, item);
        up = __dadd_ru(up, item);
    }

    // A sum that is not finite counts as exact.
    __device__ bool is_exact(double &sum, int) const {
        sum = up;
        return !(down < up);
    }
};

// Cuts each, in float32 and without error, into a high, a middle and a low part (Rump, Ogita and
// Oishi, 2008), and widens only the three totals. A total starts from a bias so large that its
// exponent stays the same, so that it takes just the bits of an item that it can hold.
struct SplitSum {
    static constexpr int FRACTION_BITS = 23, GREATEST_EXPONENT = 253;
    int exponent, room; // the high bias's; and the bits that it has above an item
    float high, middle, low_down = 0, low_up = 0;

    __device__ static float bias(int exponent) {
        return __uint_as_float(unsigned(exponent) << FRACTION_BITS | 1u << (FRACTION_BITS - 1));
    }

    __device__ float middle_bias() const { return bias(exponent + room - FRACTION_BITS - 2); }

    SplitSum() = default;

    // For at most `count` items, none of which is greater than `largest` in magnitude.
    __device__ SplitSum(float largest, int count) {
        room = 2 + gp_bit_length(max(count, 1) - 1);
        exponent = max(int(__float_as_uint(largest) >> FRACTION_BITS), FRACTION_BITS) + room;
        high = bias(exponent);
        middle = middle_bias();
    }

    // Returns what is left of it.
    __device__ static float add_to(float &total, float item) {
        float before = total;
        total += item;
        return item - (total - before);
    }

    __device__ void add(float item) {
        float low = add_to(middle, add_to(high, item));
        low_down = __fadd_rd(low_down, low);
        low_up = __fadd_ru(low_up, low);
    }

    __device__ bool is_exact(double &sum, int) const {
        double upper = double(high - bias(exponent)) + double(middle - middle_bias()), low = low_up;
        sum = __dadd_ru(upper, low);
        return !(__dadd_rd(upper, low) < sum) & !(low_down < low_up) &
               (exponent <= GREATEST_EXPONENT);
    }
};

// For at most 512 float16s, which are all multiples of 2^-24 below 2^16. Adding a bias to a float32
// leaves a fixed-point number in its low bits, so two of those hold each, and add up as integers.
struct HalfSum {
    static constexpr float HIGH_BIAS = 0x1.8p21F, LOW_BIAS = 0x1.8p-1F; // of units 2^-2 and 2^-24
    unsigned high = 0, low = 0;
    float zero = 0; // unless one is not finite

    HalfSum() = default;
    __device__ HalfSum(float, int) {}

    __device__ void add(float item) {
        float biased = item + HIGH_BIAS;
        high += __float_as_uint(biased);
        low += __float_as_uint(item - (biased - (HIGH_BIAS + LOW_BIAS)));
        zero = fmaf(item, 0, zero);
    }

    // `count` were added.
    __device__ bool is_exact(double &sum, int count) const {
        int64_t quarters = int(high - count * __float_as_uint(HIGH_BIAS));
        sum = double(quarters * (1 << 22) + int(low - count * __float_as_uint(LOW_BIAS))) * 0x1p-24;
        return zero == 0;
    }
};

// Widening takes fewer instructions, but most GPUs are 32 or 64 times as slow in float64. Code for
// 8.0 and 10.0 runs on such GPUs too.
#if __CUDA_ARCH__ == 900
using FewFloat32s = WidenedSum;
#else
using FewFloat32s = SplitSum;
#endif

template <typename Item>
using FewFloats = std::conditional_t<sizeof(Item) == 2, HalfSum, FewFloat32s>;
