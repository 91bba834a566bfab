/* The parts of the CPU's interpreter. It takes a block of items at a time, small enough that its
   values stay in the L1 cache, and each instruction is one vectorised loop over the block. */
#ifndef GP_CPU_EVALUATE_H
#define GP_CPU_EVALUATE_H

#include "cpu/kernels/isa.h"

/* Loops take whole groups, so they have no ragged end; a group of bools fills a vector. */
enum { GP_GROUP = 64, GP_BLOCK = 512 /* at most, unless the items stay narrow */ };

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

/* evaluate_narrow.c */

/* Loops in the arrays' own dtype, for the opcodes of 32 bits; or NULL, if the results may differ.
 */
gp_block_operation *const *GP_CPU(narrow_operations)(const gp_expression *x);
/* With those, a last instruction that only wraps the one before is needless. */
int GP_CPU(narrow_length)(const gp_program *program);

/* evaluate_arrays.c */

/* Gives the blocks of one array. */
typedef struct {
    const gp_view *array;
    char *buffer;   /* has room for two blocks */
    int size;       /* of the items that it gives */
    int64_t period; /* if not 0, the items repeat after so many, and the buffer has them all */
} gp_block_reader;

/* `spare` has room for a block. */
void GP_CPU(open_array)(gp_block_reader *reader, int64_t count, int64_t block, void *spare);
/* Widened to the reader's size, and readable to the end of the last group. */
const void *GP_CPU(read_block)(const gp_block_reader *reader, int64_t first, int64_t count,
                               void *spare);
/* From the computed dtype. */
void GP_CPU(write_block)(void *out, gp_dtype dtype, const void *values, int64_t count);

/* evaluate_machine.c */

enum { GP_LIVE_CONSTANTS = 3 }; /* as many as `choose` takes */

typedef struct {
    const gp_expression *x;
    char *accumulators, *slots;
    int length;                                   /* of the instructions that it runs */
    int item_bytes;                               /* of the arrays that are prefetched */
    int block;                                    /* the usual length of one */
    gp_block_operation *const *narrow_operations; /* NULL, unless items keep their own size */
    gp_block_reader readers[GP_MAX_ARRAYS];
    _Alignas(GP_CACHE_LINE) uint64_t constants[GP_LIVE_CONSTANTS][GP_GROUP];
} gp_machine;

int64_t GP_CPU(machine_bytes)(const gp_expression *x);
void GP_CPU(start_machine)(gp_machine *m, const gp_expression *x, int64_t count, char *scratch);
/* Likewise, but the results have the program's own dtype. Returns false if it does not suit. */
bool GP_CPU(start_narrow_machine)(gp_machine *m, const gp_expression *x, int64_t count,
                                  char *scratch);

/* Writes whole groups, and returns where: at `out`, unless that is NULL. */
void *GP_CPU(run_block)(gp_machine *m, int64_t first, int64_t count, void *out);

/* One operation of contiguous arrays has no other steps to spread a block's prefetches over, so
   it goes a few lines at a time. Returns how many items it has done: none, of any other program. */
int64_t GP_CPU(run_one_operation)(gp_machine *m, int64_t count, char *out);

/* A few items of a block. */
enum { GP_SPARSE = 16 };
typedef struct {
    int64_t first, length; /* of the block */
    int count;
    uint16_t places[GP_BLOCK / GP_SPARSE];
} gp_few_items;

void GP_CPU(prefetch_items)(const gp_machine *m, const gp_few_items *few);
/* Sets them aside after so many `earlier` ones, up to a block in all, for `run_chosen`. */
void GP_CPU(choose_items)(gp_machine *m, const gp_few_items *few, int earlier);
void GP_CPU(run_chosen)(gp_machine *m, int count, void *out);

/* Whole groups, which can be used where they lie; and last, what is left. */
GP_INLINE int64_t gp_block_length(const gp_machine *m, int64_t remaining) {
    return remaining < GP_GROUP ? remaining : gp_min(m->block, remaining - remaining % GP_GROUP);
}

#endif
