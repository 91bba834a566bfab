/* Every operation of an expression, in the one list from which the opcodes, their names in Python
   and both interpreters are made. */
#ifndef GP_OPERATIONS_H
#define GP_OPERATIONS_H

/* X(name, In, Out, arguments, kind) is the function gp_name_In. A LIGHT one takes a few
   instructions, and a HEAVY one tens. An ANGLE or a QUOTIENT is heavy, and unless that is far, it
   has a form with no branch too: gp_name_near_In. */
/* clang-format off */
#define GP_OPERATIONS(X) \
    GP_BITWISE_OPERATIONS(X, b8) \
    GP_UNSIGNED_OPERATIONS(X, u32) GP_UNSIGNED_OPERATIONS(X, u64) \
    GP_SIGNED_OPERATIONS(X, i32) GP_SIGNED_OPERATIONS(X, i64) \
    GP_FLOAT_OPERATIONS(X, f32) GP_FLOAT_OPERATIONS(X, f64) \
    GP_TO_FLOATS(X, b8) \
    X(to_f32, f64, f32, 1, LIGHT) X(to_f64, f32, f64, 1, LIGHT) \
    X(to_u32, b8, u32, 1, LIGHT) X(to_u32, u64, u32, 1, LIGHT) \
    X(to_u64, b8, u64, 1, LIGHT) X(to_u64, i32, u64, 1, LIGHT) X(to_u64, u32, u64, 1, LIGHT) \
    X(to_i8, u32, u32, 1, LIGHT) X(to_i16, u32, u32, 1, LIGHT) \
    X(to_u8, u32, u32, 1, LIGHT) X(to_u16, u32, u32, 1, LIGHT) \
    X(to_f16, f32, f32, 1, LIGHT) X(to_f16, f64, f32, 1, HEAVY) X(half_bits, f32, u32, 1, LIGHT)

#define GP_BITWISE_OPERATIONS(X, T) \
    X(copy, T, T, 1, LIGHT) \
    X(bitwise_and, T, T, 2, LIGHT) X(bitwise_or, T, T, 2, LIGHT) X(bitwise_xor, T, T, 2, LIGHT)

#define GP_RING_OPERATIONS(X, T) \
    X(add, T, T, 2, LIGHT) X(subtract, T, T, 2, LIGHT) X(subtract_from, T, T, 2, LIGHT) \
    X(multiply, T, T, 2, LIGHT) X(negative, T, T, 1, LIGHT) \
    X(equal, T, b8, 2, LIGHT) X(not_equal, T, b8, 2, LIGHT)

#define GP_NUMBER_OPERATIONS(X, T) \
    X(less, T, b8, 2, LIGHT) X(less_equal, T, b8, 2, LIGHT) \
    X(greater, T, b8, 2, LIGHT) X(greater_equal, T, b8, 2, LIGHT) \
    X(minimum, T, T, 2, LIGHT) X(maximum, T, T, 2, LIGHT) X(sign, T, T, 1, LIGHT)

#define GP_DIVISIONS(X, T, KIND) X(floor_divide, T, T, 2, KIND) X(remainder, T, T, 2, KIND)

#define GP_TO_FLOATS(X, T) X(to_f32, T, f32, 1, LIGHT) X(to_f64, T, f64, 1, LIGHT)

#define GP_UNSIGNED_OPERATIONS(X, T) \
    GP_BITWISE_OPERATIONS(X, T) GP_RING_OPERATIONS(X, T) GP_NUMBER_OPERATIONS(X, T) \
    GP_DIVISIONS(X, T, HEAVY) GP_TO_FLOATS(X, T) \
    X(left_shift, T, T, 2, LIGHT) X(right_shift, T, T, 2, LIGHT) X(power, T, T, 2, HEAVY)

/* Any other is the unsigned type's. */
#define GP_SIGNED_OPERATIONS(X, T) \
    GP_NUMBER_OPERATIONS(X, T) GP_DIVISIONS(X, T, HEAVY) GP_TO_FLOATS(X, T) \
    X(absolute, T, T, 1, LIGHT) X(right_shift, T, T, 2, LIGHT) X(fmod, T, T, 2, HEAVY)

#define GP_FLOAT_OPERATIONS(X, T) \
    GP_RING_OPERATIONS(X, T) GP_NUMBER_OPERATIONS(X, T) GP_DIVISIONS(X, T, QUOTIENT) \
    X(divide, T, T, 2, LIGHT) X(sqrt, T, T, 1, HEAVY) X(fmod, T, T, 2, QUOTIENT) \
    X(absolute, T, T, 1, LIGHT) X(copysign, T, T, 2, LIGHT) \
    X(floor, T, T, 1, LIGHT) X(ceil, T, T, 1, LIGHT) \
    X(trunc, T, T, 1, LIGHT) X(rint, T, T, 1, LIGHT) \
    X(fmin, T, T, 2, LIGHT) X(fmax, T, T, 2, LIGHT) \
    X(isnan, T, b8, 1, LIGHT) X(isinf, T, b8, 1, LIGHT) X(isfinite, T, b8, 1, LIGHT) \
    X(to_i32, T, i32, 1, HEAVY) X(to_u32, T, u32, 1, HEAVY) \
    X(to_i64, T, i64, 1, HEAVY) X(to_u64, T, u64, 1, HEAVY) \
    X(exp, T, T, 1, HEAVY) X(expm1, T, T, 1, HEAVY) X(tanh, T, T, 1, HEAVY) \
    X(log, T, T, 1, HEAVY) X(log1p, T, T, 1, HEAVY) \
    X(log2, T, T, 1, HEAVY) X(log10, T, T, 1, HEAVY) X(power, T, T, 2, HEAVY) \
    X(sin, T, T, 1, ANGLE) X(cos, T, T, 1, ANGLE) \
    X(arcsin, T, T, 1, HEAVY) X(arccos, T, T, 1, HEAVY) \
    X(arctan, T, T, 1, HEAVY) X(arctan2, T, T, 2, HEAVY)
/* clang-format on */

#endif
