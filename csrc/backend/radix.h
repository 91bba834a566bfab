/* The steps of the CPU's sort of a line. A radix sort from the most significant digit splits it
   into runs, each of which one thread then finishes. */
#ifndef GP_RADIX_H
#define GP_RADIX_H

#include "backend/order_args.h"

enum { GP_DIGIT_BITS = 11, GP_LONGEST_RUN = 1 << 20 };

/* Items, and if they are being numbered, their indices. */
typedef struct {
    char *items;
    int64_t *indices;
} gp_run;

GP_INLINE gp_run gp_run_from(gp_run run, int64_t first, int itemsize) {
    return (gp_run){run.items + first * itemsize, run.indices ? run.indices + first : NULL};
}

/*   key_range        sets `range`, and `*is_in_order` unless that is NULL;
     count_digits     adds to `table`;
     scatter_digits   moves each item to the place in `table` for its digit, which it advances;
     fill_digits      writes integers whose digit is their whole key, from `first_index` of `to`,
                      given in `table` the place where each digit starts, and where the last ends;
     sort_run         fills the indices of `to` if it has any, and else its items. `from` may be
                      `to`, if `spare` has room, and `table` has a word for each item. */
struct gp_radix_args {
    gp_order order;
    gp_word_sorts word_sorts;
    gp_run from, to, spare;
    int64_t count;
    int64_t room;        /* in `to`, which no scatter passes even if the items change under it */
    int64_t first_index; /* if only `from` lacks indices */
    uint64_t *range;     /* the least key and the greatest */
    bool *is_in_order;
    int shift; /* a digit is (key - range[0]) >> shift */
    int64_t *table;
};

GP_INLINE gp_radix_args gp_run_of_line(const gp_sort_args *args, int64_t line) {
    int64_t first = line * args->length, size = args->order.itemsize;
    return (gp_radix_args){args->order,
                           args->word_sorts,
                           {(char *)args->x + first * size, NULL},
                           {args->values ? (char *)args->values + first * size : NULL,
                            args->indices ? args->indices + first : NULL},
                           .count = args->length};
}

#endif
