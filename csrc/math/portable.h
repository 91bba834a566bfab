/* The headers in this folder compile as C and as CUDA, so both back ends share one arithmetic. */
#ifndef GP_PORTABLE_H
#define GP_PORTABLE_H

#include <math.h>
#include <stdbool.h>
#include <stdint.h>
#include <string.h>

#ifdef __CUDACC__
#define GP_INLINE static __host__ __device__ __forceinline__
#define GP_TRAIT GP_INLINE constexpr /* so that templates can ask too */
#define GP_UNROLLED                  /* nvcc needs no telling */
#else
#define GP_INLINE static inline __attribute__((always_inline))
#define GP_TRAIT GP_INLINE
#define GP_UNROLLED _Pragma("GCC unroll 16")
#endif

GP_INLINE int64_t gp_min(int64_t a, int64_t b) {
    return a < b ? a : b;
}

GP_INLINE int64_t gp_max(int64_t a, int64_t b) {
    return a > b ? a : b;
}

GP_INLINE int64_t gp_abs(int64_t a) {
    return a < 0 ? -a : a;
}

GP_INLINE int64_t gp_ceil_div(int64_t a, int64_t b) {
    return a / b + (a % b != 0);
}

GP_INLINE int64_t gp_round_up(int64_t a, int64_t step) {
    return gp_ceil_div(a, step) * step;
}

#define GP_DEFINE_BIT_CAST(name, To, From)                                                         \
    GP_INLINE To name(From from) {                                                                 \
        To to;                                                                                     \
        memcpy(&to, &from, sizeof to);                                                             \
        return to;                                                                                 \
    }
GP_DEFINE_BIT_CAST(gp_double_bits, uint64_t, double)
GP_DEFINE_BIT_CAST(gp_bits_double, double, uint64_t)
GP_DEFINE_BIT_CAST(gp_float_bits, uint32_t, float)
GP_DEFINE_BIT_CAST(gp_bits_float, float, uint32_t)

GP_INLINE bool gp_is_finite(double value) {
    return fabs(value) < (double)INFINITY;
}

#endif
