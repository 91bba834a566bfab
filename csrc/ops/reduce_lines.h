/* A reduction whose chunks hold all the items of their outputs. Nothing is left to merge, so the
   kernels' outputs are an operand like any other. */
#ifndef GP_REDUCE_LINES_H
#define GP_REDUCE_LINES_H

#include "ops/ops.h"

/* So few outputs reach the host sooner through a result buffer than through the staging pool. */
enum { GP_FEW_OUTPUTS = 1 << 14 };

typedef enum { GP_AS_RESULTS, GP_AS_PARTIALS, GP_AS_EXPANSIONS } gp_output_form;

/* `out` has the kept axes. Returns GP_SPLITS_LINES, with nothing done, if an output has too many
   items for a chunk. */
gp_status gp_reduce_whole_lines(gp_call *call, const gp_reduction *reduction, const gp_view *x,
                                uint64_t axes, gp_where where, const gp_view *out,
                                gp_output_form form, bool *too_few);

#endif
