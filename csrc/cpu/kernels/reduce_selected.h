/* Long rows under a filter, each reduced by the flat kernels. */
#ifndef GP_REDUCE_SELECTED_H
#define GP_REDUCE_SELECTED_H

#include "cpu/kernels/isa.h"

enum { GP_SELECTED_BLOCK = 4096 }; /* items */

enum { GP_SPARSE_ITEMS = 32 }; /* for each that is selected */

GP_INLINE bool gp_is_sparse(int64_t selected, int64_t count) {
    return selected * GP_SPARSE_ITEMS <= count;
}

/* Of `count` flags from `first`. Returns how many are set, and may write a vector beyond them. */
int64_t GP_CPU(list_selected)(int64_t *places, const uint8_t *mask, int64_t first, int64_t count);

typedef struct {
    _Alignas(GP_CACHE_LINE) char line[8 * GP_SELECTED_BLOCK];
    char kept[8 * GP_SELECTED_BLOCK + GP_APPEND_SLACK];
    uint8_t flags[GP_SELECTED_BLOCK];
} gp_selection_room;

/* Whether that is faster than the lanes, for rows that are long enough. */
bool GP_CPU(selects_in_rows)(const gp_reduce_args *args);

gp_partial GP_CPU(reduce_selected)(const gp_reduce_args *args, int64_t output,
                                   gp_selection_room *room);

#endif
