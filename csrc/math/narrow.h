/* Conversions between the float formats, each rounding once, to nearest even. */
#ifndef GP_NARROW_H
#define GP_NARROW_H

#include "math/dtype.h"

#ifdef __CUDACC__
#include <cuda_fp16.h>
#endif

/* Masks stand in for branches in the two host conversions, so that loops over them vectorise. */
GP_INLINE uint32_t gp_select_bits(bool condition, uint32_t if_true, uint32_t if_false) {
    uint32_t mask = -(uint32_t)condition;
    return (if_true & mask) | (if_false & ~mask);
}

GP_INLINE float gp_half_to_float(uint16_t half) {
#ifdef __CUDA_ARCH__
    return __half2float(__ushort_as_half(half));
#else
    int32_t magnitude = half & 0x7fff;
    uint32_t normal = ((uint32_t)magnitude << 13) + ((127U - 15) << 23);
    uint32_t bits = gp_select_bits(magnitude >= 0x7c00, normal | 0x7f800000, normal);
    bits = gp_select_bits(magnitude < 0x400, gp_float_bits((float)magnitude * 0x1p-24F), bits);
    return gp_bits_float(bits | (uint32_t)(half & 0x8000) << 16);
#endif
}

GP_INLINE uint16_t gp_float_to_half(float value) {
#ifdef __CUDA_ARCH__
    return __half_as_ushort(__float2half_rn(value));
#else
    uint32_t magnitude = gp_float_bits(value) & 0x7fffffff;
    uint32_t rebiased = magnitude - ((127U - 15) << 23);
    uint32_t half = (rebiased + 0xfff + (rebiased >> 13 & 1)) >> 13;
    /* Next to 0.5 a float's last place is 2^-24, the unit of a subnormal half. */
    uint32_t subnormal = gp_float_bits(gp_bits_float(magnitude) + 0.5F) - gp_float_bits(0.5F);
    half = gp_select_bits(magnitude < gp_float_bits(0x1p-14F), subnormal, half);
    half = gp_select_bits(magnitude >= gp_float_bits(0x1p16F), 0x7c00, half);
    half = gp_select_bits(magnitude > 0x7f800000, 0x7e00, half);
    return (uint16_t)(half | (gp_float_bits(value) >> 16 & 0x8000));
#endif
}

GP_INLINE uint16_t gp_double_to_half(double value) {
    /* The step through float rounds to odd, or the value would be rounded twice. */
    float nearest = (float)value;
    uint32_t bits = gp_float_bits(nearest);
    if (gp_is_finite(nearest) && nearest != value && bits % 2 == 0)
        bits = fabs(value) > fabsf(nearest) ? bits + 1 : bits - 1;
    return gp_float_to_half(gp_bits_float(bits));
}

/* The bits of `value` in a float dtype. */
GP_INLINE uint64_t gp_narrow(double value, gp_dtype dtype) {
    if (dtype == GP_F64)
        return gp_double_bits(value);
    return dtype == GP_F32 ? gp_float_bits((float)value) : gp_double_to_half(value);
}

/* Item `i` of an array of any dtype; exact except for 64-bit integers. */
GP_INLINE double gp_load_double(const void *items, gp_dtype dtype, int64_t i) {
    switch (dtype) {
    case GP_I8:
        return ((const int8_t *)items)[i];
    case GP_I16:
        return ((const int16_t *)items)[i];
    case GP_I32:
        return ((const int32_t *)items)[i];
    case GP_I64:
        return (double)((const int64_t *)items)[i];
    case GP_U8:
        return ((const uint8_t *)items)[i];
    case GP_U16:
        return ((const uint16_t *)items)[i];
    case GP_U32:
        return ((const uint32_t *)items)[i];
    case GP_U64:
        return (double)((const uint64_t *)items)[i];
    case GP_BOOL:
        return ((const uint8_t *)items)[i] != 0;
    case GP_F16:
        return gp_half_to_float(((const uint16_t *)items)[i]);
    case GP_F32:
        return ((const float *)items)[i];
    default:
        return ((const double *)items)[i];
    }
}

#endif
