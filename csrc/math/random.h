/* Random numbers as a function of their position. Philox4x64-10 (Salmon, Moraes, Dror and Shaw,
   2011) turns a counter into a block of four words, and an item is made from one draw: a word, or
   half of one for a uniform float32. */
#ifndef GP_RANDOM_H
#define GP_RANDOM_H

#include "math/narrow.h"

typedef enum { GP_UNIFORM, GP_INTEGERS, GP_NORMAL } gp_random_kind;

typedef struct {
    gp_random_kind kind;
    gp_dtype dtype;
    uint64_t key[2];
    uint64_t low, span; /* integers run from `low` to `low + span`, which is included */
} gp_distribution;

typedef struct {
    uint64_t words[4];
} gp_random_block;

typedef struct {
    uint64_t low, high;
} gp_wide;

GP_INLINE gp_wide gp_multiply_wide(uint64_t a, uint64_t b) {
#ifdef __CUDA_ARCH__ /* the intrinsics would keep the multiplier busy with carries too */
    gp_wide product;
    asm("{.reg .u32 a0, a1, b0, b1, r0, r1, r2, r3, t0, t1;"
        "mov.b64 {a0, a1}, %2; mov.b64 {b0, b1}, %3;"
        ".reg .u64 low, cross, high;"
        "mul.wide.u32 low, a0, b0; mul.wide.u32 cross, a0, b1; mul.wide.u32 high, a1, b1;"
        "mov.b64 {r0, r1}, low; mov.b64 {t0, t1}, cross; mov.b64 {r2, r3}, high;"
        "mad.lo.cc.u32 t0, a1, b0, t0; madc.hi.cc.u32 t1, a1, b0, t1; addc.u32 r3, r3, 0;"
        "add.cc.u32 r1, r1, t0; addc.cc.u32 r2, r2, t1; addc.u32 r3, r3, 0;"
        "mov.b64 %0, {r0, r1}; mov.b64 %1, {r2, r3};}"
        : "=l"(product.low), "=l"(product.high)
        : "l"(a), "l"(b));
#else
    unsigned __int128 both = (unsigned __int128)a * b;
    gp_wide product = {(uint64_t)both, (uint64_t)(both >> 64)};
#endif
    return product;
}

GP_INLINE gp_random_block gp_philox(const uint64_t *key, uint64_t c0, uint64_t c1, uint64_t c2) {
    uint64_t c3 = 0;
    GP_UNROLLED
    for (uint64_t round = 0; round < 10; round++) {
        gp_wide a = gp_multiply_wide(0xD2E7470EE14C6C93, c0);
        gp_wide b = gp_multiply_wide(0xCA5A826395121157, c2);
        c0 = b.high ^ c1 ^ (key[0] + round * 0x9E3779B97F4A7C15);
        c1 = b.low;
        c2 = a.high ^ c3 ^ (key[1] + round * 0xBB67AE8584CAA73B);
        c3 = a.low;
    }
    gp_random_block block = {{c0, c1, c2, c3}};
    return block;
}

/* NumPy's first block has counter 1. Normals have counters of their own, since each depends on a
   neighbouring word too, which may have made a uniform. */
GP_INLINE gp_random_block gp_block_at(const uint64_t *key, gp_random_kind kind, uint64_t block) {
    return gp_philox(key, block + 1, 0, kind == GP_NORMAL);
}

GP_INLINE float gp_uniform_float(uint32_t draw) {
    return (float)(int32_t)(draw >> 8) * 0x1p-24F;
}

GP_INLINE double gp_uniform_double(uint64_t draw) {
    return (double)(int64_t)(draw >> 11) * 0x1p-53;
}

/* Lemire's method. A rejected word is replaced from counters that only this position uses. */
GP_INLINE uint64_t gp_bounded(const gp_distribution *distribution, uint64_t draw,
                              uint64_t position) {
    uint64_t count = distribution->span + 1;
    if (count == 0)
        return distribution->low + draw;
    gp_wide scaled = gp_multiply_wide(draw, count);
    for (uint64_t attempt = 1; scaled.low < count && scaled.low < -count % count; attempt++)
        scaled =
            gp_multiply_wide(gp_philox(distribution->key, position, attempt, 0).words[0], count);
    return distribution->low + scaled.high;
}

/* The functions below use only operations that IEEE 754 defines, so every device gives the same
   bits. They have no branch or integer conversion, so loops over them vectorise. */

GP_INLINE double gp_small_integer(uint64_t below_2_52) {
    return gp_bits_double(gp_double_bits(0x1p52) | below_2_52) - 0x1p52;
}

/* Of a normal, positive number: from the series of 2 atanh((m - 1) / (m + 1)). */
GP_INLINE double gp_log(double x) {
    uint64_t root_half = gp_double_bits(0x1.6a09e667f3bcdp-1), one = gp_double_bits(1);
    uint64_t shifted = gp_double_bits(x) + (one - root_half);
    double exponent = gp_small_integer(shifted >> 52) - 1023;
    double m = gp_bits_double((shifted & (((uint64_t)1 << 52) - 1)) + root_half);
    double s = (m - 1) / (m + 1), z = s * s;
    double tail = 1.0 / 11 + z * (1.0 / 13 + z * (1.0 / 15 + z * (1.0 / 17 + z * (1.0 / 19))));
    double series = 1 + z * (1.0 / 3 + z * (1.0 / 5 + z * (1.0 / 7 + z * (1.0 / 9 + z * tail))));
    return exponent * 0x1.62e42fefa39efp-1 + 2 * s * series;
}

/* Of an angle within pi/4 of zero, as is the cosine. */
GP_INLINE double gp_sine(double t) {
    double z = t * t;
    double tail = -1.0 / 39916800 + z * (1.0 / 6227020800 + z * (-1.0 / 1307674368000));
    return t +
           t * z * (-1.0 / 6 + z * (1.0 / 120 + z * (-1.0 / 5040 + z * (1.0 / 362880 + z * tail))));
}

GP_INLINE double gp_cosine(double t) {
    double z = t * t;
    double tail = -1.0 / 3628800 +
                  z * (1.0 / 479001600 + z * (-1.0 / 87178291200 + z * (1.0 / 20922789888000)));
    return 1 + z * (-0.5 + z * (1.0 / 24 + z * (-1.0 / 720 + z * (1.0 / 40320 + z * tail))));
}

/* Box and Muller's pair. All 64 bits go into the radius, so the tails reach 9.49. */
GP_INLINE void gp_normal_pair(uint64_t for_radius, uint64_t for_angle, double *pair) {
    double uniform = (gp_small_integer(for_radius >> 32) * 0x1p32 +
                      (gp_small_integer(for_radius & 0xffffffff) + 0.5)) *
                     0x1p-64;
    double radius = sqrt(-2 * gp_log(uniform));
    double angle = (gp_small_integer(for_angle >> 12) - (0x1p51 - 0.5)) * 0x1.921fb54442d18p-52;
    uint64_t x = gp_double_bits(radius * gp_cosine(angle));
    uint64_t y = gp_double_bits(radius * gp_sine(angle));
    /* The two lowest bits choose the quadrant. */
    uint64_t swap = (x ^ y) & -(for_angle >> 1 & 1), sign = for_angle << 63;
    pair[0] = gp_bits_double(x ^ swap ^ sign);
    pair[1] = gp_bits_double(y ^ swap ^ sign);
}

#endif
