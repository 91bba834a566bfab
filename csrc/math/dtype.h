/* The element types that kernels compute with. */
#ifndef GP_DTYPE_H
#define GP_DTYPE_H

#include "math/portable.h"

/* Within a kind the order is by size, which gp_dtype_size and the binding rely on. */
typedef enum {
    GP_I8,
    GP_I16,
    GP_I32,
    GP_I64,
    GP_U8,
    GP_U16,
    GP_U32,
    GP_U64,
    GP_BOOL,
    GP_F16,
    GP_F32,
    GP_F64,
    GP_OPAQUE, /* moved but never read */
} gp_dtype;

GP_INLINE int gp_dtype_size(gp_dtype dtype) {
    return 1 << ((int)dtype % 4);
}

GP_INLINE bool gp_is_signed(gp_dtype dtype) {
    return dtype <= GP_I64;
}

GP_INLINE bool gp_is_float(gp_dtype dtype) {
    return dtype >= GP_F16 && dtype <= GP_F64;
}

GP_INLINE uint64_t gp_sign_bit(gp_dtype dtype) {
    return (uint64_t)1 << (8 * gp_dtype_size(dtype) - 1);
}

/* The bits of an item of which one must be set for it to be nonzero: -0.0 is zero. */
GP_INLINE uint64_t gp_value_bits(gp_dtype dtype) {
    return gp_is_float(dtype) ? gp_sign_bit(dtype) - 1 : ~(uint64_t)0;
}

GP_INLINE uint64_t gp_infinity_bits(gp_dtype dtype) {
    return dtype == GP_F16 ? 0x7c00 : dtype == GP_F32 ? 0x7f800000 : 0x7ff0000000000000;
}

GP_INLINE uint64_t gp_load_bits(const void *items, int itemsize, int64_t i) {
    switch (itemsize) {
    case 1:
        return ((const uint8_t *)items)[i];
    case 2:
        return ((const uint16_t *)items)[i];
    case 4:
        return ((const uint32_t *)items)[i];
    default:
        return ((const uint64_t *)items)[i];
    }
}

/* An item of bool or an integer type, widened as NumPy's sums widen it. */
GP_INLINE uint64_t gp_integer_of(uint64_t bits, gp_dtype dtype) {
    int unused = 64 - 8 * gp_dtype_size(dtype);
    if (gp_is_signed(dtype))
        return (uint64_t)((int64_t)(bits << unused) >> unused);
    return dtype == GP_BOOL ? bits != 0 : bits;
}

/* Stores the low bytes of `bits` as one aligned item. */
GP_INLINE void gp_store_bits(void *item, gp_dtype dtype, uint64_t bits) {
    switch (gp_dtype_size(dtype)) {
    case 1:
        *(uint8_t *)item = (uint8_t)bits;
        break;
    case 2:
        *(uint16_t *)item = (uint16_t)bits;
        break;
    case 4:
        *(uint32_t *)item = (uint32_t)bits;
        break;
    default:
        *(uint64_t *)item = bits;
    }
}

/* Expands `USE(dtype)` with a constant, so that the switches on it fold away. */
#define GP_DTYPE_CASE(dtype, USE)                                                                  \
    case dtype:                                                                                    \
        USE(dtype);                                                                                \
        break;
#define GP_DISPATCH_DTYPE(dtype, USE)                                                              \
    switch (dtype) {                                                                               \
        GP_DTYPE_CASE(GP_I8, USE)                                                                  \
        GP_DTYPE_CASE(GP_I16, USE)                                                                 \
        GP_DTYPE_CASE(GP_I32, USE)                                                                 \
        GP_DTYPE_CASE(GP_I64, USE)                                                                 \
        GP_DTYPE_CASE(GP_U8, USE)                                                                  \
        GP_DTYPE_CASE(GP_U16, USE)                                                                 \
        GP_DTYPE_CASE(GP_U32, USE)                                                                 \
        GP_DTYPE_CASE(GP_U64, USE)                                                                 \
        GP_DTYPE_CASE(GP_BOOL, USE)                                                                \
        GP_DTYPE_CASE(GP_F16, USE) GP_DTYPE_CASE(GP_F32, USE) default : USE(GP_F64);               \
    }

#endif
