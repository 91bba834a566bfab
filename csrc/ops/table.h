/* A job whose chunks all add to one table of integers. On a GPU they share it, by atomics. On the
   CPU each worker after the first has a table of its own, and those are merged at the end. */
#ifndef GP_TABLE_H
#define GP_TABLE_H

#include "ops/reduce_shape.h"

enum { GP_MOST_PRIVATE_TABLES = 64 };

/* An operation embeds this as the first member of its own state, and sets the first four. */
typedef struct gp_table_job {
    gp_job job;
    const gp_selection *selection;
    int64_t words;
    void (*merge)(const struct gp_table_job *table_job, int64_t *table);
    int64_t *tables[GP_MOST_PRIVATE_TABLES];
} gp_table_job;

/* Clears a `table` on a GPU. One on the host comes as zeros, whose pages cost nothing until used.
 */
gp_status gp_run_table_job(gp_call *call, gp_table_job *table_job, int64_t *table);

/* The table that the chunk adds to. */
gp_status gp_table_of_chunk(const gp_job *job, const gp_chunk *chunk, int64_t **table);

#endif
