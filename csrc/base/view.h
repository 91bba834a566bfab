/* A strided array in host or device memory, and the ways to rearrange its axes. */
#ifndef GP_VIEW_H
#define GP_VIEW_H

#include "math/dtype.h"

#ifdef __cplusplus
extern "C" {
#endif

enum { GP_MAX_AXES = 65 }; /* NumPy's 64, and one to split an item into words */

/* The last two have imaginary addresses: see exec/formula.h and exec/segments.h. */
typedef enum { GP_PAGEABLE, GP_PINNED, GP_DEVICE, GP_DERIVED, GP_SEGMENTED } gp_space;
typedef struct gp_formula gp_formula;
typedef struct gp_segments gp_segments;

typedef struct {
    char *data; /* NULL in a view whose strides only number its items */
    union {
        const gp_formula *formula;   /* if it is derived */
        const gp_segments *segments; /* if it is segmented */
    };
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

/* How far the item at a C-order position is from the first. */
GP_INLINE int64_t gp_view_offset(const gp_view *view, int64_t position) {
    int64_t offset = 0;
    for (int axis = view->ndim - 1; position > 0; axis--) {
        int64_t length = view->shape[axis];
        offset += (position < length ? position : position % length) * view->strides[axis];
        position = position < length ? 0 : position / length;
    }
    return offset;
}

/* The items from one place to the next along axes `from` to `to - 1`, which must be evenly spaced
   as a whole. 0 if they have one place. */
GP_INLINE int64_t gp_view_step(const gp_view *view, int from, int to) {
    for (int axis = to - 1; axis >= from; axis--)
        if (view->shape[axis] > 1)
            return view->strides[axis] / view->itemsize;
    return 0;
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

/* Whether reading it in C order would use little of each cache line. */
GP_INLINE bool gp_view_runs_across(const gp_view *view) {
    int last = view->ndim - 1;
    return view->strides[last] != 0 && gp_view_fastest_axis(view) != last;
}

/* Whether the two begin at one item in real memory. */
GP_INLINE bool gp_views_start_together(const gp_view *a, const gp_view *b) {
    return a->data == b->data && a->space == b->space && a->space != GP_DERIVED &&
           a->swapped == b->swapped && (a->space != GP_SEGMENTED || a->segments == b->segments);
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

/* Gives the view another dtype, and contiguous strides in C order. */
void gp_view_retype(gp_view *view, gp_dtype dtype);

/* Narrows `view` to the largest box of at most `limit` items that starts at C-order `position`. */
void gp_view_run(gp_view *view, int64_t position, int64_t limit);

/* Turns each item into a last axis of opaque words. */
void gp_view_split_items(gp_view *view, int64_t word);

/* Adds broadcast axes after its own, up to the shape of `like`. */
void gp_view_repeat_rows(gp_view *view, const gp_view *like);

/* Whether it lies in C order with no gaps. */
bool gp_view_is_contiguous(const gp_view *view);

/* Describes `count` contiguous items on the host. */
void gp_view_of_array(gp_view *view, void *data, gp_dtype dtype, int64_t count);

/* The same, in C order, with the shape and dtype of `like`. */
void gp_view_of_array_like(gp_view *view, void *data, const gp_view *like);

/* Axis `order[i]` becomes axis i, and is reversed where `reversed[i]` is set. */
void gp_view_permute(gp_view *view, const int *order, const bool *reversed);

/* The permutation after which C order walks the view's memory forwards. Returns whether it changes
   anything. */
bool gp_view_forward_order(const gp_view *view, int *order, bool *reversed);

/* Sets `apart` for each axis that the view cannot join to the one before it. */
void gp_view_mark_gaps(const gp_view *view, bool *apart);

/* Joins all the others, and drops the axes of length 1. At least one axis remains. */
void gp_view_join_axes(gp_view *view, const bool *apart);

/* Restates two views of one shape with the fewest axes, in the memory order of `to`. */
void gp_views_follow_memory(gp_view *to, gp_view *from);

/* Restates a copy with the fewest axes, in `to`'s memory order, and in the widest words of at most
   16 bytes. Words that a GPU will touch are aligned. */
void gp_views_simplify_copy(gp_view *to, gp_view *from);

#ifdef __cplusplus
}
#endif
#endif
