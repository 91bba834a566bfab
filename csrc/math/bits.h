/* Between eight bits, from the least, and eight bools in a little-endian word. */
#ifndef GP_BITS_H
#define GP_BITS_H

#include "math/portable.h"

/* Each byte becomes 1 if it is not 0. */
GP_INLINE uint64_t gp_normal_bools(uint64_t bools) {
    const uint64_t low = 0x7F7F7F7F7F7F7F7F;
    return ((((bools & low) + low) | bools) & ~low) >> 7;
}

GP_INLINE uint64_t gp_bools_of_bits(uint8_t bits) {
    return gp_normal_bools(bits * (uint64_t)0x0101010101010101 & 0x8040201008040201);
}

/* The bools must be 0 or 1. The product gathers a bit from each byte. */
GP_INLINE uint8_t gp_bits_of_bools(uint64_t bools) {
    return (uint8_t)(bools * 0x0102040810204080 >> 56);
}

#endif
