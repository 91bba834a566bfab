/* The element types that kernels compute with. */
#ifndef GP_DTYPE_H
#define GP_DTYPE_H

#include "math/portable.h"

/* Each with NumPy's letter for its kind, and the logarithm of its size. */
/* clang-format off */
#define GP_DTYPES(X, arg) \
    X(GP_I8, 'i', 0, arg) X(GP_I16, 'i', 1, arg) X(GP_I32, 'i', 2, arg) X(GP_I64, 'i', 3, arg) \
    X(GP_U8, 'u', 0, arg) X(GP_U16, 'u', 1, arg) X(GP_U32, 'u', 2, arg) X(GP_U64, 'u', 3, arg) \
    X(GP_BOOL, 'b', 0, arg) X(GP_F16, 'f', 1, arg) X(GP_F32, 'f', 2, arg) X(GP_F64, 'f', 3, arg)
/* clang-format on */

#define GP_DTYPE_NAME(dtype, ...) dtype,
typedef enum { GP_DTYPES(GP_DTYPE_NAME, ) GP_OPAQUE /* moved but never read */ } gp_dtype;

/* The traits are tables in the bits of a constant, so a kernel reads no memory for them. */
#define GP_BIT_IF_KIND(dtype, kind, log_size, wanted) | (unsigned)((kind) == (wanted)) << (dtype)
#define GP_DTYPES_OF_KIND(kind) (0 GP_DTYPES(GP_BIT_IF_KIND, kind))
#define GP_LOG_SIZE_BITS(dtype, kind, log_size, unused) | (unsigned)(log_size) << 2 * (dtype)
enum {
    GP_SIGNED_DTYPES = GP_DTYPES_OF_KIND('i'),
    GP_FLOAT_DTYPES = GP_DTYPES_OF_KIND('f'),
    GP_LOG_SIZES = 0 GP_DTYPES(GP_LOG_SIZE_BITS, ),
};

GP_TRAIT int gp_dtype_log_size(gp_dtype dtype) {
    return GP_LOG_SIZES >> 2 * (int)dtype & 3;
}

GP_TRAIT int gp_dtype_size(gp_dtype dtype) {
    return 1 << gp_dtype_log_size(dtype);
}

GP_TRAIT bool gp_is_signed(gp_dtype dtype) {
    return GP_SIGNED_DTYPES >> (int)dtype & 1;
}

GP_TRAIT bool gp_is_float(gp_dtype dtype) {
    return GP_FLOAT_DTYPES >> (int)dtype & 1;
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
