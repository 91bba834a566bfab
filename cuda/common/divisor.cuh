// Division by a run-time constant, as a multiplication by its reciprocal (Granlund and Montgomery,
// 1994).
#pragma once

#include "common/common.cuh"

// For any int64 that is not negative.
struct Divisor {
    uint64_t value, magic;

    Divisor() = default;
    explicit Divisor(int64_t divisor) : value(divisor), magic(UINT64_MAX / divisor) {}

    // Returns the remainder, and leaves the quotient.
    __device__ int64_t divide(int64_t &number) const {
        uint64_t quotient = __umul64hi(number, magic), remainder = number - quotient * value;
        bool one_short = remainder >= value;
        number = int64_t(quotient + one_short);
        return int64_t(one_short ? remainder - value : remainder);
    }
};

// For numbers below 2^15, in one instruction.
struct SmallDivisor {
    int value;
    unsigned inverse;

    static SmallDivisor of(int value) {
        return {value, unsigned(gp_ceil_div(int64_t(1) << 31, value))};
    }
    __device__ int divide(int dividend) const { return int(__umulhi(2 * dividend, inverse)); }
};

// For numbers below 2^31, and a divisor of at least 2.
struct Divisor31 {
    uint32_t value, magic;

    static Divisor31 of(int64_t divisor) {
        int shift = 31 - __builtin_clz(unsigned(divisor - 1));
        return {uint32_t(divisor), uint32_t(gp_ceil_div(int64_t(1) << (32 + shift), divisor))};
    }

    // Returns the remainder, and leaves the quotient.
    __device__ uint32_t divide(uint32_t &number) const {
        uint32_t quotient = __umulhi(number, magic) >> (31 - __clz(int(value - 1)));
        uint32_t remainder = number - quotient * value;
        number = quotient;
        return remainder;
    }
};
