#include "exec/tiles.h"

/* As much of an axis as `room` allows. A round length keeps later tiles aligned for SIMD. */
static int64_t part_of_axis(int64_t length, int64_t room) {
    return room >= length ? length : room > 256 ? room - room % 64 : gp_max(1, room);
}

/* Lengthens the tile along the axes of `order`, from its end, until it has about `limit` items. */
static void grow_tile(int64_t *tile, const gp_view *view, const int *order, int64_t limit) {
    int64_t items = 1;
    for (int axis = 0; axis < view->ndim; axis++)
        items *= tile[axis];
    for (int place = view->ndim - 1; place >= 0; place--) {
        int axis = order ? order[place] : place;
        int64_t others = items / tile[axis];
        tile[axis] = gp_max(tile[axis], part_of_axis(view->shape[axis], limit / others));
        items = others * tile[axis];
        if (tile[axis] < view->shape[axis])
            return;
    }
}

void gp_tile_elementwise(int64_t *tile, const gp_view *whole, const gp_view *across,
                         int64_t items) {
    for (int axis = 0; axis < whole->ndim; axis++)
        tile[axis] = 1;
    if (across) { /* a square tile gives both it and the output long rows */
        int order[GP_MAX_AXES];
        gp_view_axis_order(across, order);
        grow_tile(tile, whole, order, (int64_t)1 << (63 - __builtin_clzll((uint64_t)items)) / 2);
    }
    grow_tile(tile, whole, NULL, items);
}

void gp_tile_by_lines(int64_t *tile, const gp_job *job, int64_t items, int64_t lines,
                      int64_t rows) {
    const gp_view *whole = gp_job_shape(job);
    const int64_t *line_strides = job->tiling.lines->strides;
    int order[GP_MAX_AXES];
    gp_view_axis_order(whole, order);
    int64_t all_rows = 1;
    for (int axis = 0; axis < whole->ndim; axis++)
        all_rows *= line_strides[axis] ? 1 : whole->shape[axis];
    lines = gp_min(lines, items / gp_max(1, gp_min(rows, all_rows)));

    for (int place = whole->ndim - 1; place >= 0; place--) {
        int axis = job->tiling.c_order ? place : order[place];
        bool kept = line_strides[axis] != 0;
        tile[axis] = part_of_axis(whole->shape[axis], kept ? gp_min(items, lines) : items);
        items /= tile[axis];
        lines /= kept ? tile[axis] : 1;
    }
}

void gp_tile_across_lines(int64_t *tile, const gp_job *job, int64_t items) {
    const gp_view *lines = job->tiling.lines;
    int64_t room = items / gp_min(job->tiling.min_lines, gp_view_distinct_items(lines));
    int axis = lines->ndim - 1;
    for (; axis >= 0 && lines->strides[axis] == 0; axis--) {
        tile[axis] = part_of_axis(lines->shape[axis], room);
        room /= tile[axis];
        items /= tile[axis];
    }
    for (; axis >= 0; axis--) {
        tile[axis] = part_of_axis(lines->shape[axis], items);
        items /= tile[axis];
    }
}
