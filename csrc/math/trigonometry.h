/* sin and cos. An angle is reduced to whole quarter turns and a rest r, with |r| < 0.8: by Cody and
   Waite's method if it is near zero, and by Payne and Hanek's if it is far. */
#ifndef GP_TRIGONOMETRY_H
#define GP_TRIGONOMETRY_H

#include "math/elementary.h"
#include "math/random.h" /* for gp_multiply_wide */

#ifdef __CUDACC__
#define GP_OUT_OF_LINE [[maybe_unused]] static __host__ __device__ __noinline__
#else
#define GP_OUT_OF_LINE static __attribute__((noinline, unused))
#endif

/* (sin(r) - r) / r^3 in terms of r^2, for |r| < 0.8. */
GP_DEFINE_POLYNOMIAL(gp_sin_series, float, f32, -0x1.555544p-3F, 0x1.1106aep-7F, -0x1.990f94p-13F)
GP_DEFINE_POLYNOMIAL(gp_sin_series, double, f64, -0x1.5555555555545p-3, 0x1.111111110f26dp-7,
                     -0x1.a01a019b4e17dp-13, 0x1.71de34ccef17p-19, -0x1.ae5ddfc5866e3p-26,
                     0x1.5d6bdd4f5e3ffp-33)

/* (cos(r) - 1 + r^2 / 2) / r^4, likewise. */
GP_DEFINE_POLYNOMIAL(gp_cos_series, float, f32, 0x1.555548p-5F, -0x1.6c0af4p-10F, 0x1.99912ap-16F)
GP_DEFINE_POLYNOMIAL(gp_cos_series, double, f64, 0x1.5555555555548p-5, -0x1.6c16c16c149a5p-10,
                     0x1.a01a019bef049p-16, -0x1.27e4f77e2d039p-22, 0x1.1ee98d7cfae24p-29,
                     -0x1.8f7e0242806d7p-37)

#define GP_TWO_OVER_PI(T) GP_BY_WIDTH(T, 0x1.45f306p-1, 0x1.45f306dc9c883p-1)
#define GP_HALF_PI_HIGH(T) GP_BY_WIDTH(T, 0x1.921fb6p0, 0x1.921fb54442d18p0)
#define GP_HALF_PI_MIDDLE(T) GP_BY_WIDTH(T, -0x1.777a5cp-25, 0x1.1a62633145c07p-54)
#define GP_HALF_PI_LOW(T) GP_BY_WIDTH(T, -0x1.ee59dap-50, -0x1.f1976b7ed8fbcp-110)
/* Up to here those three parts are enough, even for the angles closest to a quarter turn. */
#define GP_FAR_ANGLE(T) GP_BY_WIDTH(T, 0x1p18, 0x1p40)

/* The 64 bits of 2/pi that start at `position`, where bit 64 is the first after the point. */
GP_INLINE uint64_t gp_two_over_pi_bits(uint32_t position) {
    static const uint64_t words[] = {
        0x0000000000000000, 0xa2f9836e4e441529, 0xfc2757d1f534ddc0, 0xdb6295993c439041,
        0xfe5163abdebbc561, 0xb7246e3a424dd2e0, 0x06492eea09d1921c, 0xfe1deb1cb129a73e,
        0xe88235f52ebb4484, 0xe99c7026b45f7e41, 0x3991d639835339f4, 0x9c845f8bbdf9283b,
        0x1ff897ffde05980f, 0xef2f118b5a0a6d1f, 0x6d367ecf27cb09b7, 0x4f463f669e5fea2d,
        0x7527bac7ebe5f17b, 0x3d0739f78a5292ea, 0x6bfb5fb11f8d5d08, 0x56033046fc7b6bab};
    uint32_t word = position / 64, shift = position % 64;
    return words[word] << shift | words[word + 1] >> 1 >> (63 - shift);
}

typedef struct {
    uint32_t quarters;
    gp_twofold_f64 rest;
} gp_reduced_angle;

/* Of a far, positive angle. Earlier bits of 2/pi than the 192 used would only add whole turns. */
GP_INLINE gp_reduced_angle gp_reduce_far_angle(double x) {
    uint64_t bits = gp_double_bits(x), implicit = (uint64_t)1 << 52;
    uint64_t significand = (bits & (implicit - 1)) | implicit;
    /* The first bit wanted is the one whose product with x's last place is two quarters. */
    uint32_t position = (uint32_t)(bits >> 52) - (1023 + 52) + 62;
    /* The angle in turns, modulo 1, as 128 bits. */
    gp_wide turns = gp_multiply_wide(significand, gp_two_over_pi_bits(position + 64));
    uint64_t carried = gp_multiply_wide(significand, gp_two_over_pi_bits(position + 128)).high;
    turns.low += carried;
    turns.high += significand * gp_two_over_pi_bits(position) + (turns.low < carried);
    /* The distance from the nearest quarter, in quarters: three pieces that convert exactly. */
    double top = (double)(int64_t)(turns.high >> 9 << 11) * 0x1p-64;
    double middle = (double)((turns.high & 0x1ff) << 44 | turns.low >> 20) * 0x1p-106;
    gp_twofold_f64 left = gp_twofold_sum_f64(top, middle);
    left.low += (double)(turns.low & 0xfffff) * 0x1p-126;
    gp_twofold_f64 rest = gp_twofold_product_f64(left.high, GP_HALF_PI_HIGH(double));
    rest.low += fma(left.low, GP_HALF_PI_HIGH(double), left.high * GP_HALF_PI_MIDDLE(double));
    gp_reduced_angle angle = {(uint32_t)((turns.high + ((uint64_t)1 << 61)) >> 62), rest};
    return angle;
}

/* A cosine is a sine whose `phase` is one quarter turn. */
#define GP_DEFINE_SINES(T, S, F)                                                                   \
    GP_INLINE T gp_sin_reduced_##S(gp_word_##S quarters, gp_twofold_##S r) {                       \
        T z = r.high * r.high;                                                                     \
        T sine = r.high + fma##F(r.high * z, gp_sin_series_##S(z), r.low);                         \
        gp_twofold_##S head = gp_twofold_fma_##S(-0.5F * r.high, r.high, 1);                       \
        T cosine =                                                                                 \
            head.high + fma##F(z * z, gp_cos_series_##S(z), fma##F(-r.high, r.low, head.low));     \
        gp_word_##S sign = quarters >> 1 << (8 * sizeof(T) - 1);                                   \
        return gp_from_word_##S(gp_to_word_##S(quarters & 1 ? cosine : sine) ^ sign);              \
    }                                                                                              \
                                                                                                   \
    GP_INLINE T gp_near_wave_##S(T x, uint32_t phase) {                                            \
        T rounded = fma##F(x, GP_TWO_OVER_PI(T), GP_ROUNDER(T)), n = rounded - GP_ROUNDER(T);      \
        gp_twofold_##S middle = gp_twofold_product_##S(n, -GP_HALF_PI_MIDDLE(T));                  \
        gp_twofold_##S r = gp_twofold_sum_##S(fma##F(n, -GP_HALF_PI_HIGH(T), x), middle.high);     \
        r.low += fma##F(n, -GP_HALF_PI_LOW(T), middle.low);                                        \
        return gp_sin_reduced_##S(gp_to_word_##S(rounded) + phase, r);                             \
    }                                                                                              \
                                                                                                   \
    GP_OUT_OF_LINE T gp_far_wave_##S(T x, uint32_t phase) {                                        \
        gp_reduced_angle angle = gp_reduce_far_angle(fabs##F(x));                                  \
        T high = (T)angle.rest.high;                                                               \
        gp_twofold_##S r = {high, (T)(angle.rest.high - high + angle.rest.low)};                   \
        /* sin(-x) is sin(x + pi), and cos(-x) is cos(x). */                                       \
        return gp_sin_reduced_##S(angle.quarters + (x < 0 ? 2 - phase : phase), r);                \
    }                                                                                              \
                                                                                                   \
    GP_INLINE bool gp_is_far_angle_##S(T x) {                                                      \
        gp_word_##S least = gp_to_word_##S(GP_FAR_ANGLE(T));                                       \
        return gp_to_word_##S(fabs##F(x)) - least < gp_to_word_##S((T)INFINITY) - least;           \
    }                                                                                              \
                                                                                                   \
    GP_INLINE T gp_sin_near_##S(T x) {                                                             \
        T sine = gp_near_wave_##S(x, 0);                                                           \
        return x == 0 ? x : sine; /* the reduction loses the sign of zero */                       \
    }                                                                                              \
                                                                                                   \
    GP_INLINE T gp_cos_near_##S(T x) {                                                             \
        return gp_near_wave_##S(x, 1);                                                             \
    }                                                                                              \
                                                                                                   \
    GP_INLINE T gp_sin_##S(T x) {                                                                  \
        return gp_is_far_angle_##S(x) ? gp_far_wave_##S(x, 0) : gp_sin_near_##S(x);                \
    }                                                                                              \
                                                                                                   \
    GP_INLINE T gp_cos_##S(T x) {                                                                  \
        return gp_is_far_angle_##S(x) ? gp_far_wave_##S(x, 1) : gp_cos_near_##S(x);                \
    }
GP_IN_BOTH_WIDTHS(GP_DEFINE_SINES)

#endif
