/* A strided array in host or device memory, and the ways to rearrange its axes. */
#ifndef GP_VIEW_H
#define GP_VIEW_H

#include "math/dtype.h"

enum { GP_MAX_AXES = 65 }; /* NumPy's 64, and one to split an item into words */

typedef enum { GP_PAGEABLE, GP_PINNED, GP_DEVICE } gp_space;

typedef struct {
    char *data;
    gp_space space;
    gp_dtype dtype;
    bool swapped; /* the bytes of each item are in the other order */
    int64_t itemsize;
    int ndim;
    int64_t shape[GP_MAX_AXES];
    int64_t strides[GP_MAX_AXES]; /* in bytes */
} gp_view;

GP_INLINE int64_t gp_view_items(const gp_view *view) {
    int64_t items = 1;
    for (int axis = 0; axis < view->ndim; axis++)
        items *= view->shape[axis];
    return items;
}

/* Counts the items along a broadcast axis once. */
GP_INLINE int64_t gp_view_distinct_items(const gp_view *view) {
    int64_t items = 1;
    for (int axis = 0; axis < view->ndim; axis++)
        items *= view->strides[axis] ? view->shape[axis] : 1;
    return items;
}

GP_INLINE int64_t gp_view_bytes(const gp_view *view) {
    return gp_view_items(view) * view->itemsize;
}

/* The address of the item at a C-order position. */
GP_INLINE char *gp_view_item(const gp_view *view, int64_t position) {
    char *item = view->data;
    for (int axis = view->ndim - 1; position > 0; axis--) {
        int64_t length = view->shape[axis];
        item += (position < length ? position : position % length) * view->strides[axis];
        position = position < length ? 0 : position / length;
    }
    return item;
}

/* The axis with the shortest step other than zero; the last one if there is none. */
GP_INLINE int gp_view_fastest_axis(const gp_view *view) {
    int fastest = view->ndim - 1;
    for (int axis = view->ndim - 2; axis >= 0; axis--) {
        int64_t step = gp_abs(view->strides[axis]), best = gp_abs(view->strides[fastest]);
        if (step != 0 && (best == 0 || step < best))
            fastest = axis;
    }
    return fastest;
}

/* Like assignment, but skips the unused axes, which are most of the struct. */
void gp_view_assign(gp_view *to, const gp_view *from);

/* The largest power of two, up to `limit`, that divides the address of every item. */
int64_t gp_view_alignment(const gp_view *view, int64_t limit);

/* The addresses of the first byte and just past the last. The view must not be empty. */
void gp_view_bounds(const gp_view *view, char **start, char **end);

/* Lists the axes from slowest to fastest in memory; broadcast ones count as slowest. */
void gp_view_axis_order(const gp_view *view, int *order);

/* Gives the view contiguous strides: in C order, or else in the order its axes have now. */
void gp_view_pack(gp_view *view, bool keep_order);

/* Narrows `view` to the largest box of at most `limit` items that starts at C-order `position`. */
void gp_view_run(gp_view *view, int64_t position, int64_t limit);

/* Turns each item into a last axis of opaque words. */
void gp_view_split_items(gp_view *view, int64_t word);

/* These treat views of one shape alike, so that their items still correspond. */

/* Axis `order[i]` becomes axis i, and is reversed where `reversed[i]` is set. */
void gp_views_permute(gp_view *const *views, int count, const int *order, const bool *reversed);

/* Reorders and reverses axes so that C order walks the first view's memory forwards. */
void gp_views_follow_memory(gp_view *const *views, int count);

/* Joins the axes that every view can, keeping C order. At least one axis remains. */
void gp_views_merge_axes(gp_view *const *views, int count);

/* Restates a copy with the fewest axes, in `to`'s memory order, and in the widest words of at most
   16 bytes. Words that a GPU will touch are aligned. */
void gp_views_simplify_copy(gp_view *to, gp_view *from);

#endif
