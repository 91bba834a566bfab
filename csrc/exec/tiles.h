/* The shape of a job's chunks. */
#ifndef GP_TILES_H
#define GP_TILES_H

#include "exec/job.h"

/* Each fills `tile` with a length for every axis, so that a chunk has at most `items`. */

/* `across` is NULL, or an input that runs across the others. */
void gp_tile_elementwise(int64_t *tile, const gp_view *whole, const gp_view *across, int64_t items);

/* For a job that has lines. A chunk has at most `lines` of them, and if it can, all the items of
   each or `rows` of them, whichever is less. */
void gp_tile_by_lines(int64_t *tile, const gp_job *job, int64_t items, int64_t lines, int64_t rows);

/* For a job that sets `min_lines`. */
void gp_tile_across_lines(int64_t *tile, const gp_job *job, int64_t items);

#endif
