/* A condition on the items of an array, as data. */
#ifndef GP_PREDICATE_H
#define GP_PREDICATE_H

#include "math/portable.h"

enum { GP_MAX_RANGES = 64 };

/* An item passes if its bits, read as an unsigned integer, have bits - low <= span in some range,
   wrapping at the item's width. So one kernel for each item size serves every dtype. */
typedef struct {
    uint64_t low, span;
} gp_range;

typedef struct {
    int count;
    gp_range ranges[GP_MAX_RANGES];
} gp_predicate;

GP_INLINE bool gp_passes(const gp_predicate *predicate, uint64_t bits, int itemsize) {
    uint64_t width = ~(uint64_t)0 >> (64 - 8 * itemsize);
    for (int range = 0; range < predicate->count; range++)
        if (((bits - predicate->ranges[range].low) & width) <= predicate->ranges[range].span)
            return true;
    return false;
}

#endif
