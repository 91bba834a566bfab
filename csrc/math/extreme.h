/* min, max, argmin and argmax as one search, for the first item with the greatest key. A key is a
   signed integer of the item's size; NaN has the greatest, and the two zeros have the same. */
#ifndef GP_EXTREME_H
#define GP_EXTREME_H

#include "math/dtype.h"

typedef struct {
    int64_t key, index;
} gp_extreme;

GP_INLINE gp_extreme gp_extreme_of_nothing(void) {
    gp_extreme none = {INT64_MIN, INT64_MAX};
    return none;
}

GP_INLINE gp_extreme gp_extreme_merge(gp_extreme a, gp_extreme b) {
    return b.key > a.key || (b.key == a.key && b.index < a.index) ? b : a;
}

/* The bits to invert in an item before its key is taken. */
GP_INLINE uint64_t gp_key_flip(gp_dtype dtype, bool smallest) {
    if (gp_is_float(dtype))
        return smallest ? gp_sign_bit(dtype) : 0;
    if (dtype == GP_BOOL)
        return smallest;
    return (gp_is_signed(dtype) ? 0 : gp_sign_bit(dtype)) ^ (smallest ? ~(uint64_t)0 : 0);
}

#define GP_DEFINE_INTEGER_KEY(name, Key)                                                           \
    GP_INLINE Key gp_key_##name(Key bits, Key flip) {                                              \
        return (Key)(bits ^ flip);                                                                 \
    }

#define GP_DEFINE_FLOAT_KEY(name, Key, dtype)                                                      \
    GP_INLINE Key gp_key_##name(Key bits, Key flip) {                                              \
        Key greatest = (Key)gp_value_bits(dtype), magnitude = (Key)(bits & greatest);              \
        Key key = (Key)(bits ^ flip) < 0 ? (Key) - magnitude : magnitude;                          \
        return magnitude > (Key)gp_infinity_bits(dtype) ? greatest : key;                          \
    }

GP_DEFINE_INTEGER_KEY(int8, int8_t)
GP_DEFINE_INTEGER_KEY(int16, int16_t)
GP_DEFINE_INTEGER_KEY(int32, int32_t)
GP_DEFINE_INTEGER_KEY(int64, int64_t)
GP_DEFINE_FLOAT_KEY(float16, int16_t, GP_F16)
GP_DEFINE_FLOAT_KEY(float32, int32_t, GP_F32)
GP_DEFINE_FLOAT_KEY(float64, int64_t, GP_F64)

GP_INLINE int8_t gp_key_boolean(int8_t bits, int8_t flip) {
    return (int8_t)((bits != 0) ^ flip);
}

/* Expands `USE(name, Key)` for the dtype's gp_key_name. */
#define GP_DISPATCH_KEY(dtype, USE)                                                                \
    switch (dtype) {                                                                               \
    case GP_BOOL:                                                                                  \
        USE(boolean, int8_t);                                                                      \
        break;                                                                                     \
    case GP_I8:                                                                                    \
    case GP_U8:                                                                                    \
        USE(int8, int8_t);                                                                         \
        break;                                                                                     \
    case GP_I16:                                                                                   \
    case GP_U16:                                                                                   \
        USE(int16, int16_t);                                                                       \
        break;                                                                                     \
    case GP_I32:                                                                                   \
    case GP_U32:                                                                                   \
        USE(int32, int32_t);                                                                       \
        break;                                                                                     \
    case GP_I64:                                                                                   \
    case GP_U64:                                                                                   \
        USE(int64, int64_t);                                                                       \
        break;                                                                                     \
    case GP_F16:                                                                                   \
        USE(float16, int16_t);                                                                     \
        break;                                                                                     \
    case GP_F32:                                                                                   \
        USE(float32, int32_t);                                                                     \
        break;                                                                                     \
    default:                                                                                       \
        USE(float64, int64_t);                                                                     \
    }

GP_INLINE int64_t gp_key_of(uint64_t bits, gp_dtype dtype, uint64_t flip) {
#define GP_KEY(name, Key) return gp_key_##name((Key)bits, (Key)flip)
    GP_DISPATCH_KEY(dtype, GP_KEY)
#undef GP_KEY
}

/* A rank is cheaper than a key: it only puts items in order, as signed integers of their size, with
   NaNs at both ends. The least and the greatest rank give the keys of both min and max. The mapping
   inverts these bits, and is its own inverse. */
typedef struct {
    uint64_t always, if_negative;
} gp_rank_masks;

GP_INLINE gp_rank_masks gp_rank_masks_of(gp_dtype dtype) {
    gp_rank_masks masks = {gp_is_float(dtype) || gp_is_signed(dtype) ? 0 : gp_sign_bit(dtype),
                           gp_is_float(dtype) ? gp_value_bits(dtype) : 0};
    return masks;
}

#define GP_RANK_AS(Signed, item, masks)                                                            \
    ((Signed)((Signed)(item) ^ (Signed)(masks).always ^                                            \
              ((Signed)(item) < 0 ? (Signed)(masks).if_negative : 0)))

GP_INLINE int64_t gp_key_between(int64_t low_rank, int64_t high_rank, gp_dtype dtype,
                                 uint64_t flip) {
    gp_rank_masks masks = gp_rank_masks_of(dtype);
    return gp_max(gp_key_of((uint64_t)GP_RANK_AS(int64_t, low_rank, masks), dtype, flip),
                  gp_key_of((uint64_t)GP_RANK_AS(int64_t, high_rank, masks), dtype, flip));
}

/* The bits of an item that has this key. */
GP_INLINE uint64_t gp_key_item(int64_t key, gp_dtype dtype, uint64_t flip) {
    if (!gp_is_float(dtype))
        return (uint64_t)key ^ flip;
    uint64_t magnitude = key < 0 ? -(uint64_t)key : (uint64_t)key,
             infinity = gp_infinity_bits(dtype);
    if (magnitude > infinity)
        return (infinity | infinity >> 1); /* the default quiet NaN */
    return key == 0 ? 0 : magnitude | ((key < 0 ? gp_sign_bit(dtype) : 0) ^ flip);
}

#endif
