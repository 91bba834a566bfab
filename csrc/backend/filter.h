/* Which items a kernel takes: those that the mask selects AND that pass the predicate. */
#ifndef GP_FILTER_H
#define GP_FILTER_H

#include "math/predicate.h"

/* An operand of shape (outer, rows, columns). Its steps count items, and may have any value. */
typedef struct {
    const void *data;
    int64_t outer, row, column;
} gp_strided;

/* Either part may be missing. */
typedef struct {
    gp_strided
        mask; /* a byte for each item; a kernel whose items are contiguous ignores the steps */
    bool has_predicate;
    gp_predicate predicate;
} gp_filter;

/* `mask.data` and `predicate` may be NULL. */
GP_INLINE void gp_filter_init(gp_filter *filter, gp_strided mask, const gp_predicate *predicate) {
    filter->mask = mask;
    filter->has_predicate = predicate != NULL;
    if (predicate)
        filter->predicate = *predicate;
}

GP_INLINE const uint8_t *gp_filter_mask(const gp_filter *filter) {
    return (const uint8_t *)filter->mask.data;
}

GP_INLINE bool gp_filter_keeps_all(const gp_filter *filter) {
    return !filter->mask.data && !filter->has_predicate;
}

/* For a kernel that has applied the mask itself. */
GP_INLINE bool gp_filter_passes(const gp_filter *filter, uint64_t bits, int itemsize) {
    return !filter->has_predicate || gp_passes(&filter->predicate, bits, itemsize);
}

/* `place` is the item's offset in the mask. */
GP_INLINE bool gp_filter_keeps(const gp_filter *filter, uint64_t bits, int itemsize,
                               int64_t place) {
    return (!filter->mask.data || gp_filter_mask(filter)[place]) &&
           gp_filter_passes(filter, bits, itemsize);
}

#endif
