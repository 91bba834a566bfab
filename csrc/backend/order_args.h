/* What the kernels of sorts and selections take. Their items are `lines` runs of `length`. */
#ifndef GP_ORDER_ARGS_H
#define GP_ORDER_ARGS_H

#include "base/view.h"
#include "math/order.h"

/* What a sort of floats may assume. With less to keep apart, a GPU's moves less. */
typedef enum {
    GP_ANY_ITEMS,
    GP_KEYS_SUFFICE, /* zeros and NaNs may come out as gp_order_item64 gives them */
    GP_NO_NANS,
} gp_sort_promise;

/* In-place sorts of uint32 and of uint64. NumPy has the fastest, and the binding lends them. */
typedef struct {
    int (*of32)(void *words, intptr_t count, void *unused), (*of64)(void *, intptr_t, void *);
} gp_word_sorts;

/* A stable sort of each line. One of the outputs is NULL, and the other does not overlap `x`. */
typedef struct {
    gp_order order;
    gp_sort_promise promise;
    const void *x;
    int64_t lines, length;
    void *values;
    int64_t *indices;
    gp_word_sorts word_sorts; /* for the CPU */
    void *scratch;
} gp_sort_args;

/* For the CPU's kernels in backend/radix.h and backend/best_places.h. */
typedef struct gp_radix_args gp_radix_args, gp_key_range_args, gp_count_digits_args,
    gp_scatter_digits_args, gp_fill_digits_args, gp_sort_run_args;
typedef struct gp_best_places_args gp_best_places_args;

/* A part of some lines, less the items that a mask drops. */
typedef struct {
    gp_order order;
    const void *x;
    const uint8_t *mask; /* may be NULL */
    int64_t lines, length;
    int64_t first; /* the position of each part in its line */
} gp_line_parts;

/* A line's counts have a class for each gap between its splitters, and one for each splitter, in
   the order of their keys. Equal splitters count in the first. After the classes come: */
enum { GP_GREATEST_KEYS, GP_KEPT_KEYS, GP_CENSUS_EXTRAS };

/* Counts the keys of each line in each class, and keeps, in any order, those that lie strictly
   inside a bracket: between splitters 0 and 1, 2 and 3, and so on. Other launches, and threads,
   share the tables. */
typedef struct {
    gp_line_parts parts;
    const void *splitters; /* keys, which do not fall along a line */
    int64_t splitter_count;
    int64_t *counts;
    void *kept;
    int64_t capacity; /* of each line; keys past it are only counted */
    void *scratch;
} gp_census_args;

GP_INLINE int64_t gp_census_classes(const gp_census_args *args) {
    return 2 * args->splitter_count + 1;
}

enum { GP_LEAST_GROUP_BITS = 5 };

/* Raises the entry of each group of consecutive items to their greatest key, in shared tables. */
typedef struct {
    gp_line_parts parts;
    int group_bits;
    int64_t groups; /* in a whole line */
    void *maxima;
    uint8_t *occupied; /* is set if the mask selects any; NULL if there is no mask */
} gp_group_maxima_args;

enum { GP_LONGEST_WARP_LINE = 1 << 17 }; /* for the next two, where a warp takes a whole line */

/* Of whole lines: the positions of the k greatest keys, greatest first; then -1 if they run out. */
typedef struct {
    gp_line_parts parts;
    int64_t k;
    int64_t *indices;
    bool by_position; /* they come in rising order instead; it takes no mask */
} gp_top_k_args;

/* Of whole lines with no mask: the items of some ranks, as gp_order_item64 gives them. After a
   rank, the same again, the next and the last cost nothing. */
typedef struct {
    gp_line_parts parts;
    const int64_t *ranks;
    int64_t count, rank_pitch; /* of each line, and from one line's to the next */
    void *items;
} gp_select_ranks_args;

GP_INLINE int64_t gp_selected_rank(const gp_select_ranks_args *args, int64_t line, int64_t i) {
    return gp_max(0, gp_min(args->ranks[line * args->rank_pitch + i], args->parts.length - 1));
}

/* The same of sorted lines, but as keys; the least for rank 0, and the greatest past the last. */
typedef gp_select_ranks_args gp_splitters_args;

GP_INLINE void gp_store_splitter(const gp_splitters_args *args, int64_t i) {
    const gp_order *order = &args->parts.order;
    int64_t line = i / args->count, rank = args->ranks[line * args->rank_pitch + i % args->count];
    uint64_t key = rank > 0 ? order->ones : 0;
    if (rank > 0 && rank < args->parts.length)
        key = gp_order_key64(
            gp_load_bits(args->parts.x, order->itemsize, line * args->parts.length + rank), order,
            order->infinity != 0);
    gp_store_bits((char *)args->items + i * gp_key_size(order),
                  order->itemsize == 8 ? GP_U64 : GP_U32, key);
}

/* out[a, b, c] = x[a, index(a, b), c], where each subscript is a C-order position along a group of
   the axes of x. Items are aligned words of at most 16 bytes. */
enum { GP_OUTER, GP_INDEXED, GP_INNER, GP_TAKE_GROUPS };
typedef struct {
    const char *x;
    gp_view groups[GP_TAKE_GROUPS]; /* for their shapes and strides */
    int64_t word;
    int64_t start[GP_TAKE_GROUPS], shape[GP_TAKE_GROUPS]; /* of this box of the result */
    const int64_t *indices;                               /* for the box; NULL takes a sample */
    int64_t index_pitch;                                  /* from one `a` to the next */
    int64_t length, sample_count;                         /* along the indexed axes */
    void *out;
} gp_take_args;

/* Negative ones count from the end. Whatever an index is, the position is inside. */
GP_INLINE int64_t gp_taken_position(const gp_take_args *args, int64_t a, int64_t b) {
    if (!args->indices)
        return gp_sampled_position(args->start[GP_INDEXED] + b, args->sample_count, args->length);
    int64_t index = args->indices[a * args->index_pitch + b];
    return gp_max(0, gp_min(index < 0 ? index + args->length : index, args->length - 1));
}

GP_INLINE int64_t gp_group_offset(const gp_view *group, int64_t position) {
    return group->ndim == 1 ? position * group->strides[0] : gp_view_offset(group, position);
}

/* Where the words of a row begin. */
GP_INLINE const char *gp_taken_row(const gp_take_args *args, int64_t a, int64_t b) {
    return args->x + gp_group_offset(&args->groups[GP_OUTER], args->start[GP_OUTER] + a) +
           gp_group_offset(&args->groups[GP_INDEXED], gp_taken_position(args, a, b));
}

#endif
