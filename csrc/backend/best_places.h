/* The CPU's selection for top_k. */
#ifndef GP_BEST_PLACES_H
#define GP_BEST_PLACES_H

#include "backend/kernels.h"

/* Of whole lines with no mask: the positions of the k greatest keys, in rising order. */
struct gp_best_places_args {
    gp_line_parts parts;
    int64_t k;
    int64_t *indices;
    gp_word_sorts word_sorts;
    void *scratch; /* two tables of words */
};

GP_INLINE int64_t gp_best_places_lanes(const gp_best_places_args *args) {
    return gp_max(32, gp_round_up(2 * args->k, 16));
}

/* In each of the two. On most data, only about 2k are touched. */
GP_INLINE int64_t gp_best_places_words(const gp_best_places_args *args) {
    return gp_max(args->parts.length + GP_APPEND_SLACK, gp_best_places_lanes(args));
}

#endif
