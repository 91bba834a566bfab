/* Restates a reduction over any axes as (outer, rows, columns), with the rows reduced. */
#ifndef GP_REDUCE_SHAPE_H
#define GP_REDUCE_SHAPE_H

#include "backend/reduce_args.h"
#include "exec/job.h"

/* What is reduced. */
typedef struct {
    const gp_view *x;
    uint64_t axes;                 /* a bit for each reduced one */
    const gp_view *mask;           /* of x's shape; or NULL */
    const gp_predicate *predicate; /* or NULL */
} gp_selection;

typedef struct {
    int first_reduced, first_column; /* the job's axes fall into three groups */
    int64_t rows, columns;           /* of the whole array */
} gp_reduce_shape;

/* Sets up the job's operands. `out` has the axes that are not reduced. */
void gp_reduce_shape_job(gp_reduce_shape *shape, gp_job *job, const gp_selection *selection,
                         const gp_view *out, bool finds_index);

/* Fills in the shape and the operands. */
void gp_reduce_shape_chunk(const gp_reduce_shape *shape, const gp_job *job, const gp_chunk *chunk,
                           gp_reduce_args *args);

#endif
