/* The operations of an expression that IEEE 754 or integer arithmetic defines, for one item, with
   NumPy's results. None traps or is undefined, whatever its arguments. */
#ifndef GP_ARITHMETIC_H
#define GP_ARITHMETIC_H

#include "math/narrow.h"

/* The types that expressions compute in. A gp_b8 is 0 or 1. */
typedef uint8_t gp_b8;
typedef int32_t gp_i32;
typedef uint32_t gp_u32;
typedef int64_t gp_i64;
typedef uint64_t gp_u64;
typedef float gp_f32;
typedef double gp_f64;

#define GP_UNARY(name, In, Out, formula)                                                           \
    GP_INLINE gp_##Out gp_##name##_##In(gp_##In a) {                                               \
        return (gp_##Out)(formula);                                                                \
    }
#define GP_BINARY(name, In, Out, formula)                                                          \
    GP_INLINE gp_##Out gp_##name##_##In(gp_##In a, gp_##In b) {                                    \
        return (gp_##Out)(formula);                                                                \
    }

/* clang-format off */
#define GP_DEFINE_BITWISE(T) \
    GP_UNARY(copy, T, T, a) \
    GP_BINARY(bitwise_and, T, T, a & b) \
    GP_BINARY(bitwise_or, T, T, a | b) \
    GP_BINARY(bitwise_xor, T, T, a ^ b)

/* Unsigned arithmetic wraps, and so serves the signed types too. */
#define GP_DEFINE_RING(T) \
    GP_BINARY(add, T, T, a + b) \
    GP_BINARY(subtract, T, T, a - b) \
    GP_BINARY(subtract_from, T, T, b - a) \
    GP_BINARY(multiply, T, T, a * b) \
    GP_UNARY(negative, T, T, -a) \
    GP_BINARY(equal, T, b8, a == b) \
    GP_BINARY(not_equal, T, b8, a != b)

#define GP_DEFINE_ORDER(T) \
    GP_BINARY(less, T, b8, a < b) \
    GP_BINARY(less_equal, T, b8, a <= b) \
    GP_BINARY(greater, T, b8, a > b) \
    GP_BINARY(greater_equal, T, b8, a >= b)

#define GP_DEFINE_INTEGER(T) \
    GP_DEFINE_ORDER(T) \
    GP_BINARY(minimum, T, T, a < b ? a : b) \
    GP_BINARY(maximum, T, T, a > b ? a : b)

#define GP_DEFINE_UNSIGNED(T, BITS) \
    GP_DEFINE_BITWISE(T) GP_DEFINE_RING(T) GP_DEFINE_INTEGER(T) \
    GP_UNARY(sign, T, T, a != 0) \
    GP_BINARY(left_shift, T, T, b < BITS ? a << b : 0) \
    GP_BINARY(right_shift, T, T, b < BITS ? a >> b : 0) \
    GP_BINARY(floor_divide, T, T, b ? a / b : 0) \
    GP_BINARY(remainder, T, T, b ? a % b : 0) \
    GP_INLINE gp_##T gp_power_##T(gp_##T base, gp_##T exponent) { \
        gp_##T power = 1; \
        for (; exponent; exponent >>= 1, base *= base) \
            power *= exponent & 1 ? base : 1; \
        return power; \
    }

/* Dividing the least value by -1 would trap. */
#define GP_DEFINE_SIGNED(T, U, BITS) \
    GP_DEFINE_INTEGER(T) \
    GP_UNARY(absolute, T, T, a < 0 ? -(gp_##U)a : (gp_##U)a) \
    GP_UNARY(sign, T, T, (a > 0) - (a < 0)) \
    GP_BINARY(right_shift, T, T, a >> ((gp_##U)b < BITS ? b : BITS - 1)) \
    GP_BINARY(fmod, T, T, b == 0 || b == -1 ? 0 : a % b) \
    GP_INLINE gp_##T gp_remainder_##T(gp_##T a, gp_##T b) { \
        gp_##T rest = gp_fmod_##T(a, b); \
        return rest != 0 && (rest < 0) != (b < 0) ? rest + b : rest; \
    } \
    GP_INLINE gp_##T gp_floor_divide_##T(gp_##T a, gp_##T b) { \
        if (b == 0 || b == -1) \
            return (gp_##T)((gp_##U)a * (gp_##U)b); \
        gp_##T quotient = a / b; \
        return quotient - (quotient * b != a && (a < 0) != (b < 0)); \
    }

/* `f` is the suffix of the C library's functions. Of two zeros, the extremes give the second. */
#define GP_DEFINE_FLOAT(T, f, WHOLE) \
    GP_DEFINE_RING(T) GP_DEFINE_ORDER(T) \
    GP_BINARY(divide, T, T, a / b) \
    GP_UNARY(sqrt, T, T, sqrt##f(a)) \
    GP_UNARY(absolute, T, T, fabs##f(a)) \
    GP_UNARY(sign, T, T, a > 0 ? 1 : a < 0 ? -1 : a + 0) \
    GP_BINARY(copysign, T, T, copysign##f(a, b)) \
    GP_UNARY(floor, T, T, floor##f(a)) \
    GP_UNARY(ceil, T, T, ceil##f(a)) \
    GP_UNARY(trunc, T, T, trunc##f(a)) \
    GP_UNARY(rint, T, T, rint##f(a)) \
    GP_UNARY(isnan, T, b8, a != a) \
    GP_UNARY(isinf, T, b8, fabs##f(a) == INFINITY) \
    GP_UNARY(isfinite, T, b8, fabs##f(a) < INFINITY) \
    GP_BINARY(minimum, T, T, (a < b) | (a != a) ? a : b) \
    GP_BINARY(maximum, T, T, (a > b) | (a != a) ? a : b) \
    GP_BINARY(fmin, T, T, (a < b) | (b != b) ? a : b) \
    GP_BINARY(fmax, T, T, (a > b) | (b != b) ? a : b) \
    GP_DEFINE_DIVISIONS(T, f, WHOLE)

/* Unless the quotient is far, it fits a float as a whole number, and one fma gives the remainder. */
#define GP_DEFINE_DIVISIONS(T, f, WHOLE) \
    GP_BINARY(is_far_quotient, T, b8, (fabs##f(a) >= fabs##f(b) * (WHOLE)) | (fabs##f(b) == INFINITY)) \
    GP_INLINE gp_##T gp_fmod_near_##T(gp_##T a, gp_##T b) { \
        gp_##T top = fabs##f(a), bottom = fabs##f(b); \
        gp_##T rest = fma##f(-trunc##f(top / bottom), bottom, top); \
        return copysign##f(rest < 0 ? rest + bottom : rest, a); \
    } \
    GP_BINARY(fmod, T, T, gp_is_far_quotient_##T(a, b) ? fmod##f(a, b) : gp_fmod_near_##T(a, b)) \
    GP_DEFINE_FLOORED(T, f, _) GP_DEFINE_FLOORED(T, f, _near_)

/* Python's rule: the quotient is the one that goes with the exact remainder, snapped to a whole. */
#define GP_DEFINE_FLOORED(T, f, form) \
    GP_INLINE gp_##T gp_remainder##form##T(gp_##T a, gp_##T b) { \
        gp_##T rest = gp_fmod##form##T(a, b); \
        return rest == 0 ? copysign##f((gp_##T)0, b) : (rest < 0) != (b < 0) ? rest + b : rest; \
    } \
    GP_INLINE gp_##T gp_floor_divide##form##T(gp_##T a, gp_##T b) { \
        gp_##T rest = gp_fmod##form##T(a, b), plain = a / b, quotient = (a - rest) / b; \
        quotient -= (rest != 0) & ((rest < 0) != (b < 0)) ? 1.0F : 0.0F; \
        gp_##T whole = floor##f(quotient); \
        whole += quotient - whole > 0.5F ? 1.0F : 0.0F; \
        return b == 0 ? plain : quotient == 0 ? copysign##f((gp_##T)0, plain) : whole; \
    }

/* A float that does not fit an integer type gives the nearest value that does, and NaN gives 0. */
#define GP_DEFINE_TRUNCATION(In, Out, least, greatest, limit) \
    GP_INLINE gp_##Out gp_to_##Out##_##In(gp_##In a) { \
        gp_##Out inside = (gp_##Out)((a > (gp_##In)(least)) & (a < (limit)) ? a : 0); \
        return a >= (limit) ? (greatest) : a <= (gp_##In)(least) ? (least) : inside; \
    }
#define GP_DEFINE_TRUNCATIONS(In) \
    GP_DEFINE_TRUNCATION(In, i32, INT32_MIN, INT32_MAX, 0x1p31F) \
    GP_DEFINE_TRUNCATION(In, u32, 0, UINT32_MAX, 0x1p32F) \
    GP_DEFINE_TRUNCATION(In, i64, INT64_MIN, INT64_MAX, 0x1p63F) \
    GP_DEFINE_TRUNCATION(In, u64, 0, UINT64_MAX, 0x1p64F)

#define GP_DEFINE_TO_FLOATS(In) GP_UNARY(to_f32, In, f32, a) GP_UNARY(to_f64, In, f64, a)

/* NOLINTBEGIN(misc-redundant-expression): a != a finds NaN in a way that vectorises */
GP_DEFINE_BITWISE(b8)
GP_DEFINE_UNSIGNED(u32, 32)
GP_DEFINE_UNSIGNED(u64, 64)
GP_DEFINE_SIGNED(i32, u32, 32)
GP_DEFINE_SIGNED(i64, u64, 64)
GP_DEFINE_FLOAT(f32, f, 0x1p23F)
GP_DEFINE_FLOAT(f64, , 0x1p52)
/* NOLINTEND(misc-redundant-expression) */

GP_DEFINE_TRUNCATIONS(f32)
GP_DEFINE_TRUNCATIONS(f64)
GP_DEFINE_TO_FLOATS(b8)
GP_DEFINE_TO_FLOATS(i32)
GP_DEFINE_TO_FLOATS(u32)
GP_DEFINE_TO_FLOATS(i64)
GP_DEFINE_TO_FLOATS(u64)
GP_UNARY(to_f32, f64, f32, a)
GP_UNARY(to_f64, f32, f64, a)
GP_UNARY(to_u32, b8, u32, a)
GP_UNARY(to_u32, u64, u32, a)
GP_UNARY(to_u64, b8, u64, a)
GP_UNARY(to_u64, i32, u64, (int64_t)a)
GP_UNARY(to_u64, u32, u64, a)

/* A narrower dtype is held in 32 bits. These wrap or round a value to one that it can hold. */
GP_UNARY(to_i8, u32, u32, (int8_t)a)
GP_UNARY(to_i16, u32, u32, (int16_t)a)
GP_UNARY(to_u8, u32, u32, (uint8_t)a)
GP_UNARY(to_u16, u32, u32, (uint16_t)a)
GP_UNARY(to_f16, f32, f32, gp_half_to_float(gp_float_to_half(a)))
GP_UNARY(to_f16, f64, f32, gp_half_to_float(gp_double_to_half(a)))
GP_UNARY(half_bits, f32, u32, gp_float_to_half(a))
/* clang-format on */

#endif
