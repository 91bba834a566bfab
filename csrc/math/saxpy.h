/* a * x + y for one item, rounding after each step as NumPy does. The build forbids fusing. */
#ifndef GP_SAXPY_H
#define GP_SAXPY_H

#include "math/narrow.h"

/* `Arithmetic` keeps narrow integers from overflowing as int. Signed ones wrap like unsigned. */
#define GP_DEFINE_SAXPY(name, Item, Arithmetic)                                                    \
    GP_INLINE Item gp_saxpy_##name(Item a, Item x, Item y) {                                       \
        return (Item)((Arithmetic)a * x + y);                                                      \
    }

GP_DEFINE_SAXPY(int8, uint8_t, uint32_t)
GP_DEFINE_SAXPY(int16, uint16_t, uint32_t)
GP_DEFINE_SAXPY(int32, uint32_t, uint32_t)
GP_DEFINE_SAXPY(int64, uint64_t, uint64_t)
GP_DEFINE_SAXPY(float32, float, float)
GP_DEFINE_SAXPY(float64, double, double)

GP_INLINE uint8_t gp_saxpy_boolean(uint8_t a, uint8_t x, uint8_t y) {
    return (uint8_t)(((a != 0) & (x != 0)) | (y != 0));
}

GP_INLINE uint16_t gp_saxpy_float16(uint16_t a, uint16_t x, uint16_t y) {
    uint16_t scaled = gp_float_to_half(gp_half_to_float(a) * gp_half_to_float(x));
    return gp_float_to_half(gp_half_to_float(scaled) + gp_half_to_float(y));
}

/* Expands `LOOP(function, Item)` for the dtype. */
#define GP_DISPATCH_SAXPY(dtype, LOOP)                                                             \
    switch (dtype) {                                                                               \
    case GP_BOOL:                                                                                  \
        LOOP(gp_saxpy_boolean, uint8_t);                                                           \
        break;                                                                                     \
    case GP_I8:                                                                                    \
    case GP_U8:                                                                                    \
        LOOP(gp_saxpy_int8, uint8_t);                                                              \
        break;                                                                                     \
    case GP_I16:                                                                                   \
    case GP_U16:                                                                                   \
        LOOP(gp_saxpy_int16, uint16_t);                                                            \
        break;                                                                                     \
    case GP_I32:                                                                                   \
    case GP_U32:                                                                                   \
        LOOP(gp_saxpy_int32, uint32_t);                                                            \
        break;                                                                                     \
    case GP_I64:                                                                                   \
    case GP_U64:                                                                                   \
        LOOP(gp_saxpy_int64, uint64_t);                                                            \
        break;                                                                                     \
    case GP_F16:                                                                                   \
        LOOP(gp_saxpy_float16, uint16_t);                                                          \
        break;                                                                                     \
    case GP_F32:                                                                                   \
        LOOP(gp_saxpy_float32, float);                                                             \
        break;                                                                                     \
    default:                                                                                       \
        LOOP(gp_saxpy_float64, double);                                                            \
    }

#endif
