/* Programs compute in 32 bits. One whose arrays all have one narrower integer dtype often gives the
   same results in that, which spares widening them, and fills a vector with more. */
#include "cpu/kernels/evaluate.h"

/* clang-format off */
/* X(opcode, value): the low bits of its result depend only on those of its arguments. */
#define MODULAR(X, ...) \
    X(copy_u32, x, __VA_ARGS__) X(negative_u32, -x, __VA_ARGS__) \
    X(add_u32, x + y, __VA_ARGS__) X(multiply_u32, (unsigned)x * (unsigned)y, __VA_ARGS__) \
    X(subtract_u32, x - y, __VA_ARGS__) X(subtract_from_u32, y - x, __VA_ARGS__) \
    X(bitwise_and_u32, x & y, __VA_ARGS__) X(bitwise_or_u32, x | y, __VA_ARGS__) \
    X(bitwise_xor_u32, x ^ y, __VA_ARGS__)

/* These need whole arguments. */
#define COMPARISONS(X, T, ...) \
    X(equal_u32, x == y, __VA_ARGS__) X(not_equal_u32, x != y, __VA_ARGS__) \
    X(less_##T, x < y, __VA_ARGS__) X(less_equal_##T, x <= y, __VA_ARGS__) \
    X(greater_##T, x > y, __VA_ARGS__) X(greater_equal_##T, x >= y, __VA_ARGS__)
#define EXTREMES(X, T, ...) \
    X(minimum_##T, x < y ? x : y, __VA_ARGS__) X(maximum_##T, x > y ? x : y, __VA_ARGS__)
/* clang-format on */

typedef enum { UNSUITED, IS_MODULAR, WRAPS, COMPARES, CHOOSES_EXTREME } operation_kind;

typedef struct {
    gp_block_operation *loops[GP_OPCODES];
    uint8_t kinds[GP_OPCODES];
} operation_table;

#define DEFINE(opcode, value, In, Out)                                                             \
    static void opcode##_##In(void *out, gp_block a, gp_block b, int64_t groups) {                 \
        const In##_t *first = a.data, *second = b.data;                                            \
        Out##_t *z = out;                                                                          \
        for (; groups > 0; groups--, first += a.step, second += b.step, z += GP_GROUP)             \
            GP_ITEMS_ARE_INDEPENDENT for (int i = 0; i < GP_GROUP; i++) {                          \
                __attribute__((unused)) In##_t x = first[i], y = second[i];                        \
                z[i] = (Out##_t)(value);                                                           \
            }                                                                                      \
    }
#define LOOP(opcode, value, In) [GP_OP_##opcode] = opcode##_##In,
#define KIND(opcode, value, kind) [GP_OP_##opcode] = (kind),

#define DEFINE_TABLE(In, T, wrap)                                                                  \
    MODULAR(DEFINE, In, In)                                                                        \
    COMPARISONS(DEFINE, T, In, uint8)                                                              \
    EXTREMES(DEFINE, T, In, In)                                                                    \
    static const operation_table table_of_##In = {                                                 \
        {[GP_OP_##wrap##_u32] = copy_u32_##In,                                                     \
         MODULAR(LOOP, In) COMPARISONS(LOOP, T, In) EXTREMES(LOOP, T, In)},                        \
        {[GP_OP_##wrap##_u32] = WRAPS,                                                             \
         MODULAR(KIND, IS_MODULAR) COMPARISONS(KIND, T, COMPARES)                                  \
             EXTREMES(KIND, T, CHOOSES_EXTREME)}};
DEFINE_TABLE(int8, i32, to_i8)
DEFINE_TABLE(int16, i32, to_i16)
DEFINE_TABLE(uint8, u32, to_u8)
DEFINE_TABLE(uint16, u32, to_u16)

static const operation_table *table_of(gp_dtype dtype) {
    switch (dtype) {
    case GP_I8:
        return &table_of_int8;
    case GP_I16:
        return &table_of_int16;
    case GP_U8:
        return &table_of_uint8;
    case GP_U16:
        return &table_of_uint16;
    default:
        return NULL;
    }
}

static bool is_on_flags(gp_opcode opcode) {
    return opcode == GP_OP_copy_b8 || opcode == GP_OP_bitwise_and_b8 ||
           opcode == GP_OP_bitwise_or_b8 || opcode == GP_OP_bitwise_xor_b8;
}

/* Follows which values are whole, so that the narrow dtype holds all of their bits. */
static bool suits_program(const gp_program *program, gp_dtype dtype) {
    const uint8_t *kinds = table_of(dtype)->kinds;
    bool is_whole = true, slot_is_whole[GP_MAX_SLOTS] = {false};
    for (const gp_instruction *own = program->code; own < program->code + program->length; own++) {
        bool source_is_whole = own->source == GP_FROM_SLOT
                                   ? slot_is_whole[own->index]
                                   : own->source == GP_FROM_ARRAY || is_whole;
        if (own->source == GP_FROM_CONSTANT) {
            uint64_t word = program->constants[own->index];
            source_is_whole = (uint32_t)gp_integer_of(gp_load_bits(&word, gp_dtype_size(dtype), 0),
                                                      dtype) == word;
        }
        operation_kind kind = kinds[own->opcode];
        if (own->opcode == GP_OP_take)
            is_whole = source_is_whole;
        else if (own->opcode == GP_OP_choose)
            is_whole &= source_is_whole;
        else if (kind == IS_MODULAR || kind == WRAPS)
            is_whole = kind == WRAPS;
        else if (kind == UNSUITED ? own->opcode != GP_OP_test && !is_on_flags(own->opcode)
                                  : !is_whole || !source_is_whole)
            return false;
        if (own->is_kept)
            slot_is_whole[own->slot] = is_whole;
    }
    return true;
}

gp_block_operation *const *GP_CPU(narrow_operations)(const gp_expression *x) {
    if (x->array_count == 0 || x->program.is_wide)
        return NULL;
    gp_dtype dtype = x->arrays[0].dtype;
    bool suits = table_of(dtype) && (x->program.dtype == dtype || x->program.dtype == GP_BOOL);
    for (int i = 1; i < x->array_count; i++)
        suits &= x->arrays[i].dtype == dtype;
    return suits && suits_program(&x->program, dtype) ? table_of(dtype)->loops : NULL;
}

int GP_CPU(narrow_length)(const gp_program *program) {
    const operation_table *table = table_of(program->dtype);
    const gp_instruction *last = program->code + program->length - 1;
    return program->length - (table && table->kinds[last->opcode] == WRAPS &&
                              table->kinds[last[-1].opcode] == IS_MODULAR);
}
