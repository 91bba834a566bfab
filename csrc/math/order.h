/* The order of sorts and selections. A key is an unsigned integer, of 32 bits or for 8-byte items
   of 64. The two zeros have one key, and NaN and NaT the greatest. */
#ifndef GP_ORDER_H
#define GP_ORDER_H

#include "math/dtype.h"

typedef struct {
    int itemsize;
    uint64_t ones;     /* an item's bits, and so the greatest key */
    uint64_t offset;   /* the key of zero */
    uint64_t infinity; /* its bits; 0 for integers */
    uint64_t flip;     /* `ones` if the order is descending */
} gp_order;

/* NaT is the least int64, so the keys of dates are one less, and it wraps. */
GP_INLINE gp_order gp_order_of(gp_dtype dtype, bool has_nat, bool descending) {
    uint64_t sign = gp_sign_bit(dtype), ones = 2 * sign - 1;
    gp_order order = {gp_dtype_size(dtype), ones,
                      gp_is_float(dtype) || gp_is_signed(dtype) ? sign - has_nat : 0,
                      gp_is_float(dtype) ? gp_infinity_bits(dtype) : 0, descending ? ones : 0};
    return order;
}

GP_INLINE int gp_key_size(const gp_order *order) {
    return order->itemsize == 8 ? 8 : 4;
}

/* `is_float` comes apart from the order, so that a loop can make it a constant. */
#define GP_DEFINE_ORDER_KEY(name, Key)                                                             \
    GP_INLINE Key name(Key bits, const gp_order *order, bool is_float) {                           \
        Key zero = (Key)order->offset, ones = (Key)order->ones, magnitude = bits & (zero - 1);     \
        if (!is_float)                                                                             \
            return ((bits + zero) & ones) ^ (Key)order->flip;                                      \
        Key key = bits == magnitude ? zero + magnitude : zero - magnitude;                         \
        return (magnitude > (Key)order->infinity ? ones : key) ^ (Key)order->flip;                 \
    }
GP_DEFINE_ORDER_KEY(gp_order_key32, uint32_t)
GP_DEFINE_ORDER_KEY(gp_order_key64, uint64_t)

/* The reverse, which gives +0 for either zero, and the default NaN for any. */
#define GP_DEFINE_ORDER_ITEM(name, Key)                                                            \
    GP_INLINE Key name(Key key, const gp_order *order, bool is_float) {                            \
        Key zero = (Key)order->offset, ones = (Key)order->ones, infinity = (Key)order->infinity;   \
        key ^= (Key)order->flip;                                                                   \
        if (!is_float)                                                                             \
            return (key - zero) & ones;                                                            \
        Key bits = key >= zero ? key - zero : (zero - key) | zero;                                 \
        return key == ones ? infinity | infinity >> 1 : bits;                                      \
    }
GP_DEFINE_ORDER_ITEM(gp_order_item32, uint32_t)
GP_DEFINE_ORDER_ITEM(gp_order_item64, uint64_t)

/* Item `number` of a stratified sample of `count` among `length`, jittered by SplitMix64's mixer.
 */
GP_INLINE int64_t gp_sampled_position(int64_t number, int64_t count, int64_t length) {
    uint64_t z = (uint64_t)(number + 1) * 0x9e3779b97f4a7c15;
    z = (z ^ z >> 30) * 0xbf58476d1ce4e5b9;
    z = (z ^ z >> 27) * 0x94d049bb133111eb;
    double stratum = (double)length / (double)count;
    return gp_min((int64_t)(((double)number + (double)(z >> 32) * 0x1p-32) * stratum), length - 1);
}

#endif
