/* Restates a reduction over any axes as (outer, rows, columns), with the rows reduced. */
#ifndef GP_REDUCE_SHAPE_H
#define GP_REDUCE_SHAPE_H

#include "exec/job.h"

typedef struct {
    gp_view lines;                   /* the job's: a line is the items of one output */
    int first_reduced, first_column; /* the job's axes fall into three groups */
    int64_t rows, columns;           /* of the whole job */
} gp_reduce_shape;

typedef enum {
    GP_ANY_ORDER,
    GP_ROWS_IN_ORDER, /* so that a row's number is an index */
} gp_axes_rule;

/* Gives `spread` the shape of `x`, by repeating `outputs` along the reduced `axes`. If `outputs` is
   NULL, it numbers them in C order. */
void gp_spread_outputs(gp_view *spread, const gp_view *outputs, const gp_view *x, uint64_t axes);

/* Simplifies the job's axes, and sets its tiling. `shape->lines` must have been spread. A kernel
   writes `line_bytes` for each output. */
void gp_reduce_shape_arrange(gp_reduce_shape *shape, gp_job *job, gp_axes_rule rule,
                             int64_t line_bytes);

/* Whether the reduction kernels can take these values as they lie. */
bool gp_reduce_takes_strided(const gp_reduce_shape *shape, const gp_view *values,
                             bool masks_on_cpu);

/* Whether they can take a mask so, and with its broadcast axes collapsed. */
bool gp_reduce_takes_strided_mask(const gp_reduce_shape *shape, const gp_view *mask);

/* Fills in all but the sink and the scratch. `values` and `mask`, which may be NULL, are among the
   chunk's operands. */
void gp_reduce_shape_describe(const gp_reduce_shape *shape, const gp_chunk *chunk,
                              const gp_view *values, const gp_view *mask,
                              const gp_predicate *predicate, gp_reduce_args *args);

#endif
