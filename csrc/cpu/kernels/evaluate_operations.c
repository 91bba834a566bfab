/* A loop for each operation of the list. */
#include "cpu/kernels/evaluate.h"

#include "math/functions.h"

#define EACH_GROUP(In, Out, statement)                                                             \
    const gp_##In *x = a.data, *y = b.data;                                                        \
    gp_##Out *z = out;                                                                             \
    for (int64_t group = 0; group < groups; group++, x += a.step, y += b.step, z += GP_GROUP) {    \
        statement;                                                                                 \
    }

#define EACH_ITEM(value)                                                                           \
    GP_ITEMS_ARE_INDEPENDENT                                                                       \
    for (int i = 0; i < GP_GROUP; i++)                                                             \
    z[i] = value

#define LIGHT(name, In, arguments) EACH_ITEM(GP_APPLY_##arguments(gp_##name##_##In, x[i], y[i]))
#define HEAVY LIGHT
#define ANGLE(name, In, arguments) NEAR_UNLESS(gp_is_far_angle_##In(x[i]), name, In, arguments)
#define QUOTIENT(name, In, arguments)                                                              \
    NEAR_UNLESS(gp_is_far_quotient_##In(x[i], y[i]), name, In, arguments)
#define NEAR_UNLESS(is_far, name, In, arguments)                                                   \
    int far = 0;                                                                                   \
    for (int i = 0; i < GP_GROUP; i++)                                                             \
        far |= is_far;                                                                             \
    if (far) {                                                                                     \
        LIGHT(name, In, arguments);                                                                \
    } else {                                                                                       \
        LIGHT(name##_near, In, arguments);                                                         \
    }

#define DEFINE(name, In, Out, arguments, KIND)                                                     \
    static void name##_##In(void *out, gp_block a, gp_block b, int64_t groups) {                   \
        EACH_GROUP(In, Out, KIND(name, In, arguments))                                             \
    }
GP_OPERATIONS(DEFINE)

#define ENTRY(name, In, ...) [GP_OP_##name##_##In] = name##_##In,
gp_block_operation *const GP_CPU(operations)[GP_OPCODES] = {GP_OPERATIONS(ENTRY)};

/* Masks rather than a branch, so that the compiler may load both sides. */
#define DEFINE_CHOOSE(T)                                                                           \
    static void choose_##T(void *out, gp_block flags, gp_block a, gp_block b, int64_t groups) {    \
        const gp_b8 *flag = flags.data;                                                            \
        EACH_GROUP(T, T, EACH_ITEM((gp_##T)(y[i] ^ ((x[i] ^ y[i]) & -(gp_##T)flag[i])));           \
                   flag += flags.step)                                                             \
    }
typedef uint16_t gp_u16;
DEFINE_CHOOSE(b8)
DEFINE_CHOOSE(u16)
DEFINE_CHOOSE(u32)
DEFINE_CHOOSE(u64)

void GP_CPU(choose)(void *out, gp_block flags, gp_block a, gp_block b, int itemsize,
                    int64_t groups) {
    (itemsize == 1   ? choose_b8
     : itemsize == 2 ? choose_u16
     : itemsize == 4 ? choose_u32
                     : choose_u64)(out, flags, a, b, groups);
}
