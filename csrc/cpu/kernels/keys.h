/* Items as the keys of math/order.h. */
#ifndef GP_CPU_KEYS_H
#define GP_CPU_KEYS_H

#include "cpu/kernels/isa.h"

/* Expands `USE(item bits, key bits, is_float)` with constants. */
#define GP_DISPATCH_ORDER(order, USE)                                                              \
    switch ((order)->itemsize + 16 * ((order)->infinity != 0)) {                                   \
    case 1:                                                                                        \
        USE(8, 32, false);                                                                         \
        break;                                                                                     \
    case 2:                                                                                        \
        USE(16, 32, false);                                                                        \
        break;                                                                                     \
    case 4:                                                                                        \
        USE(32, 32, false);                                                                        \
        break;                                                                                     \
    case 8:                                                                                        \
        USE(64, 64, false);                                                                        \
        break;                                                                                     \
    case 16 + 2:                                                                                   \
        USE(16, 32, true);                                                                         \
        break;                                                                                     \
    case 16 + 4:                                                                                   \
        USE(32, 32, true);                                                                         \
        break;                                                                                     \
    default:                                                                                       \
        USE(64, 64, true);                                                                         \
    }

enum { GP_KEY_BLOCK = 1024 }; /* which stays in L1 */

typedef union {
    _Alignas(GP_CACHE_LINE) uint32_t keys32[GP_KEY_BLOCK];
    uint64_t keys64[GP_KEY_BLOCK];
} gp_key_block;

/* Whether no key is less than the one before. */
bool GP_CPU(are_in_order)(const gp_order *order, const void *items, int64_t count);

/* Of `count` items, from number `first` of all the parts. One that the mask drops gets the key
   `filler`. Returns how many it drops. */
int64_t GP_CPU(load_keys)(gp_key_block *restrict block, const gp_line_parts *parts, int64_t first,
                          int64_t count, uint64_t filler);

#endif
