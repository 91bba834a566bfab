/* An expression as data: a program for an accumulator machine, which each back end interprets for
   many items at a time. pygpuprim/_expr/assembly.py writes them, and the core trusts it. */
#ifndef GP_PROGRAM_H
#define GP_PROGRAM_H

#include "base/view.h"
#include "math/operations.h"
#include "math/reduction.h"

enum {
    GP_MAX_ARRAYS = 32,
    GP_MAX_SLOTS = 40,
    GP_MOST_EVALUATED = 1 << 30, /* items in a chunk, so that a GPU numbers them in 32 bits */
};

/* An operation makes the accumulator its function of the accumulator and the source. Besides:

     take     the accumulator becomes the source
     test     the flag becomes the source, which is a bool
     choose   the accumulator becomes itself where the flag is set, and the source elsewhere
     within   the accumulator becomes whether its bits lie in a predicate's ranges; from `index`,
              the constants are their number, and then the low and the span of each */
#define GP_MOVES(X) X(take) X(test) X(choose) X(within)

#define GP_MOVE_CODE(name) GP_OP_##name,
#define GP_OPERATION_CODE(name, In, ...) GP_OP_##name##_##In,
typedef enum { GP_MOVES(GP_MOVE_CODE) GP_OPERATIONS(GP_OPERATION_CODE) GP_OPCODES } gp_opcode;

typedef enum {
    GP_FROM_NOWHERE,
    GP_FROM_ACCUMULATOR,
    GP_FROM_ARRAY,
    GP_FROM_CONSTANT,
    GP_FROM_SLOT,
} gp_source;

typedef struct {
    uint32_t index; /* of the source, among its kind */
    uint16_t opcode;
    uint8_t source;
    uint8_t itemsize; /* of the source; or for `within`, of the items that it tests */
    bool is_kept;     /* the result also goes to `slot`, which is none of its arguments' */
    uint8_t slot;
} gp_instruction;

/* Its last instruction computes a value, and keeps nothing. */
typedef struct {
    const gp_instruction *code;
    const uint64_t *constants;
    int length, constant_count, slots;
    bool is_wide;   /* some value has 64 bits */
    gp_dtype dtype; /* of the result */
} gp_program;

/* A program, and what it reads in one chunk. The arrays are aligned, and have any strides. Each has
   its own fewest axes, whose C order is that of the chunk's items. */
typedef struct {
    gp_program program;
    int array_count;
    int most_axes; /* that an array has in any chunk */
    gp_view arrays[GP_MAX_ARRAYS];
} gp_expression;

/* Narrow items are widened as they are read, and narrowed as they are written. */
GP_TRAIT gp_dtype gp_computed_dtype(gp_dtype dtype) {
    if (dtype == GP_BOOL || gp_dtype_size(dtype) >= 4)
        return dtype;
    return gp_is_float(dtype) ? GP_F32 : gp_is_signed(dtype) ? GP_I32 : GP_U32;
}

typedef struct {
    int64_t count;
    void *out; /* may be one of the arrays */
    void *scratch;
    gp_expression x;
} gp_evaluate_args;

/* Adds up a value where a mask is true, and stores neither. */
typedef struct {
    int64_t count;
    gp_accumulator accumulator; /* one for which gp_adds_up */
    gp_partial *partial;
    void *scratch;
    bool has_mask;
    gp_expression x, mask;
} gp_evaluate_sum_args;

GP_INLINE bool gp_adds_up(gp_accumulator accumulator) {
    return accumulator == GP_FLOAT_SUM || accumulator == GP_INTEGER_SUM ||
           accumulator == GP_NONZERO_COUNT;
}

#endif
