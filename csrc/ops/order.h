/* Sorts, the passes of selections, and gathers. Unless it says otherwise, an array here is
   contiguous, aligned and in native byte order, and lies where the call runs. */
#ifndef GP_OPS_ORDER_H
#define GP_OPS_ORDER_H

#include "exec/call.h"

/* The scratch memory is left to it. */
gp_status gp_sort(gp_call *call, const gp_sort_args *args);

gp_status gp_splitters(gp_call *call, const gp_splitters_args *args);

/* On the CPU, only by position. */
gp_status gp_top_k(gp_call *call, const gp_top_k_args *args, gp_word_sorts word_sorts);

/* Only on a GPU. */
gp_status gp_select_ranks(gp_call *call, const gp_select_ranks_args *args);

/* Inputs of any kind. Their first axes number the lines, and the others run along them. */
typedef struct {
    gp_order order;
    const gp_view *x, *mask; /* which may be NULL */
    int leading_axes;
    bool are_interleaved; /* a line's items lie further apart than its neighbours do */
} gp_lines;

/* One pass each, which adds to the tables. Their `parts` and scratch memory are left to them. */
gp_status gp_census(gp_call *call, const gp_lines *lines, const gp_census_args *tables);
gp_status gp_group_maxima(gp_call *call, const gp_lines *lines, const gp_group_maxima_args *tables);

/* Zeroes an array on a GPU. */
gp_status gp_clear(gp_call *call, const gp_view *array);

/* As gp_take_args says. `x` has any layout, and on the host may be segmented. `indices` are a table
   of int64 in any memory, with a row for each outer position or one for all; NULL takes a sample.
   `out` has `count` for each outer position, and may be unaligned, or on the host. */
gp_status gp_take(gp_call *call, const gp_view *x, int outer_axes, int indexed_axes,
                  const gp_view *indices, int64_t count, const gp_view *out);

#endif
