#ifndef GP_REDUCE_PANELS_H
#define GP_REDUCE_PANELS_H

#include "cpu/kernels/reduce_columns.h"
#include "cpu/kernels/reduce_selected.h"

enum { GP_NARROW = 32 }; /* fewer lanes than this leave SIMD idle */
enum { GP_STAGED_BYTES = 32 << 10 };

typedef union {
    struct {
        gp_lanes lanes;
        _Alignas(GP_CACHE_LINE) char items[GP_STAGED_BYTES];
        uint8_t keep[GP_BATCH_ROWS * GP_LANES];
        int64_t places[GP_BATCH_ROWS * GP_LANES / GP_SPARSE_ITEMS + GP_APPEND_SLACK];
    };
    gp_selection_room selection;
} gp_reduce_scratch;

/* Any chunk, in the lanes, from that place on its outer axis. */
void GP_CPU(reduce_panels)(const gp_reduce_args *args, int64_t first_outer);

#endif
