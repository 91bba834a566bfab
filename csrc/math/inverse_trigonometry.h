/* arcsin, arccos, arctan and arctan2. Each is some eighths of a turn plus a short series in an
   argument of at most 1/2. */
#ifndef GP_INVERSE_TRIGONOMETRY_H
#define GP_INVERSE_TRIGONOMETRY_H

#include "math/elementary.h"

/* (arcsin(t) - t) / t^3 in terms of t^2, for |t| <= 1/2. */
GP_DEFINE_POLYNOMIAL(gp_arcsin_series, float, f32, 0x1.5555cap-3F, 0x1.33016ap-4F, 0x1.748a2cp-5F,
                     0x1.8bb53ap-6F, 0x1.59cc8ap-5F)
GP_DEFINE_POLYNOMIAL(gp_arcsin_series, double, f64, 0x1.5555555555387p-3, 0x1.333333336f86cp-4,
                     0x1.6db6db41d58bdp-5, 0x1.f1c72c6c9b29ep-6, 0x1.6e89ef8dd246cp-6,
                     0x1.1c6c2669de413p-6, 0x1.c6f89a92bd21fp-7, 0x1.8ee3dab547f05p-7,
                     0x1.aabafe4815276p-8, 0x1.40ac9ad0ea2ecp-6, -0x1.0aec2b6356ae4p-6,
                     0x1.05cb428e1b7cfp-5)

/* (arctan(t) - t) / t^3, likewise. */
GP_DEFINE_POLYNOMIAL(gp_arctan_series, float, f32, -0x1.555514p-2F, 0x1.997ba4p-3F, -0x1.22514p-3F,
                     0x1.a0442p-4F, -0x1.a4c934p-5F)
GP_DEFINE_POLYNOMIAL(gp_arctan_series, double, f64, -0x1.5555555555518p-2, 0x1.99999999914d9p-3,
                     -0x1.249249216fdc4p-3, 0x1.c71c70968707ep-4, -0x1.745cf54df8077p-4,
                     0x1.3b11453c36331p-4, -0x1.10f366ec65411p-4, 0x1.dfed0cf1f9024p-5,
                     -0x1.a3a77a6160b9ap-5, 0x1.571df84a042e4p-5, -0x1.c1faccddbb889p-6,
                     0x1.4c288a8e62b3ep-7)

/* The high part is short, so that three times it is exact. */
#define GP_QUARTER_PI_HIGH(T) GP_BY_WIDTH(T, 0x1.921fb8p-1, 0x1.921fb54442d18p-1)
#define GP_QUARTER_PI_LOW(T) GP_BY_WIDTH(T, -0x1.5dde98p-24, 0x1.1a62633145c07p-55)

#define GP_DEFINE_ARCSINES(T, S, F)                                                                \
    /* eighths pi/4 + t (1 + excess), with only one rounding that matters. */                      \
    GP_INLINE T gp_angle_from_##S(T eighths, T t, T excess) {                                      \
        gp_twofold_##S head = gp_twofold_sum_##S(eighths * GP_QUARTER_PI_HIGH(T), t);              \
        return head.high + fma##F(t, excess, fma##F(eighths, GP_QUARTER_PI_LOW(T), head.low));     \
    }                                                                                              \
                                                                                                   \
    /* Above 1/2, arccos(x) is 2 arcsin(t) with t^2 = (1 - x) / 2. */                              \
    GP_INLINE T gp_arcsin_##S(T x) {                                                               \
        T size = fabs##F(x);                                                                       \
        bool steep = size > 0.5F;                                                                  \
        T z = steep ? fma##F(-size, (T)0.5, (T)0.5) : x * x;                                       \
        T t = steep ? -2 * sqrt##F(z) : size;                                                      \
        return copysign##F(gp_angle_from_##S(steep ? 2 : 0, t, z * gp_arcsin_series_##S(z)), x);   \
    }                                                                                              \
                                                                                                   \
    GP_INLINE T gp_arccos_##S(T x) {                                                               \
        T size = fabs##F(x), twice_sign = copysign##F((T)2, x);                                    \
        bool steep = size > 0.5F;                                                                  \
        T z = steep ? fma##F(-size, (T)0.5, (T)0.5) : x * x;                                       \
        T t = steep ? twice_sign * sqrt##F(z) : -x;                                                \
        return gp_angle_from_##S(steep ? 2 - twice_sign : 2, t, z * gp_arcsin_series_##S(z));      \
    }
GP_IN_BOTH_WIDTHS(GP_DEFINE_ARCSINES)

#define GP_DEFINE_ARCTANGENTS(T, S, F)                                                             \
    GP_INLINE T gp_arctan2_##S(T y, T x) {                                                         \
        bool steep = fabs##F(y) > fabs##F(x);                                                      \
        T small = steep ? fabs##F(x) : fabs##F(y), large = steep ? fabs##F(y) : fabs##F(x);        \
        /* Near the diagonal, which includes two infinities, the angle is measured from there. */  \
        bool axial = large - small >= small;                                                       \
        T scale = large > 1 ? 0.5F : 1; /* or the sum might overflow */                            \
        T rise = axial ? small : scale * (small - large);                                          \
        T run = axial ? large : fma##F(scale, small, scale * large);                               \
        /* This clears the NaN of 0/0 or inf/inf. A choice would make the division slower. */      \
        gp_word_##S keep = -(gp_word_##S)(small != large);                                         \
        T t = gp_from_word_##S(gp_to_word_##S(rise / run) & keep), eighths = axial ? 0 : 1;        \
        /* Reflect in the diagonal, then in the y axis. */                                         \
        T side = copysign##F((T)1, x);                                                             \
        eighths = fma##F(side, steep ? -eighths : eighths - 2, (T)2);                              \
        t *= steep ? -side : side;                                                                 \
        T z = t * t;                                                                               \
        return copysign##F(gp_angle_from_##S(eighths, t, z * gp_arctan_series_##S(z)), y);         \
    }                                                                                              \
                                                                                                   \
    GP_INLINE T gp_arctan_##S(T x) {                                                               \
        return gp_arctan2_##S(x, 1);                                                               \
    }
GP_IN_BOTH_WIDTHS(GP_DEFINE_ARCTANGENTS)

#endif
