/* A table of integers that all the chunks of a pass add to. On a GPU they share it, by atomics. On
   the CPU it is privatised: each worker after the first has its own table until the pass ends. */
#ifndef GP_TABLE_H
#define GP_TABLE_H

#include "ops/aggregate.h"

enum { GP_MOST_PRIVATE_TABLES = 64 };

/* It lies on the GPU if its aggregate has a stream. */
typedef struct {
    int64_t *words; /* which are someone else's */
    int64_t length;
    int64_t *private_words[GP_MOST_PRIVATE_TABLES];
} gp_table;

/* For `begin`. The first batch decides where it lies, and any later one must run there. */
gp_status gp_table_place(gp_call *call, gp_aggregate *aggregate);

/* Before each pass over `items`. */
void gp_table_limit_workers(const gp_table *table, gp_aggregate *aggregate, int64_t items);

/* For a table on the GPU. */
gp_status gp_table_clear(const gp_table *table, gp_call *call);

/* The words that the chunk adds to. */
gp_status gp_table_of_chunk(gp_table *table, const gp_chunk *chunk, int64_t **words);

/* After a pass: hands each private table to `add`, unless that is NULL, and frees it. */
void gp_table_collect(gp_table *table, gp_aggregate *aggregate,
                      void (*add)(gp_aggregate *aggregate, const int64_t *words));

/* Fills `out`, in C order, from word `first` on. */
gp_status gp_table_read(const gp_table *table, gp_call *call, const gp_aggregate *aggregate,
                        int64_t first, const gp_view *out);

#endif
