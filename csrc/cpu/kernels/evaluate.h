/* The parts of the CPU's interpreter. It takes a block of items at a time, small enough that its
   values stay in the L1 cache, and each instruction is one vectorised loop over the block. */
#ifndef GP_CPU_EVALUATE_H
#define GP_CPU_EVALUATE_H

#include "cpu/kernels/isa.h"

/* Loops take whole groups, so they have no ragged end; a group of bools fills a vector. */
#ifndef BL
#define BL 512
#define HINT 3
#define AHEAD 1
#endif
enum { GP_GROUP = 64, GP_BLOCK = BL };

/* The items of a block; or, with a step of 0, one group that stands for them all. */
typedef struct {
    const void *data;
    int64_t step; /* items from one group to the next */
} gp_block;

/* evaluate_operations.c. `out` may be an argument, if their items have one size. */

typedef void gp_block_operation(void *out, gp_block a, gp_block b, int64_t groups);
extern gp_block_operation *const GP_CPU(operations)[GP_OPCODES];

void GP_CPU(choose)(void *out, gp_block flags, gp_block a, gp_block b, int itemsize,
                    int64_t groups);

/* evaluate_arrays.c */

/* Gives the blocks of one array. */
typedef struct {
    const gp_view *array;
    char *buffer;   /* has room for two blocks */
    int64_t period; /* if not 0, the items repeat after so many, and the buffer has them all */
} gp_block_reader;

/* `spare` has room for a block. */
void GP_CPU(open_array)(gp_block_reader *reader, int64_t count, void *spare);
/* In the computed dtype, and readable to the end of the last group. */
const void *GP_CPU(read_block)(const gp_block_reader *reader, int64_t first, int64_t count,
                               void *spare);
/* From the computed dtype. */
void GP_CPU(write_block)(void *out, gp_dtype dtype, const void *values, int64_t count);

#endif
