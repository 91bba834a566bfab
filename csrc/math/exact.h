/* The exact pass of a correctly rounded sum: a superaccumulator (Kulisch's long accumulator), which
   is a fixed-point number that spans every finite double. Its limbs are integers with room for
   deferred carries, so terms add in any order. */
#ifndef GP_EXACT_H
#define GP_EXACT_H

#include "math/dtype.h"

enum {
    GP_LIMB_BITS = 32,
    GP_LIMBS = 68, /* 2098 bits of range, and room for 2^63 terms */
    GP_LOWEST_EXPONENT = -1074,
    GP_ADDS_PER_CARRY = 1 << 30, /* more could overflow a limb */
};

/* The sum of limbs[i] * 2^(32 i - 1074). */
typedef struct {
    int64_t limbs[GP_LIMBS];
} gp_exact;

/* A finite double as sign * significand * 2^(position - 1074). */
typedef struct {
    uint64_t significand;
    int position, sign;
} gp_term;

GP_INLINE gp_term gp_term_of(double value) {
    uint64_t bits = gp_double_bits(value), implicit = (uint64_t)1 << 52;
    int exponent = (int)(bits >> 52 & 0x7ff);
    gp_term term = {(bits & (implicit - 1)) | (exponent ? implicit : 0),
                    exponent ? exponent - 1 : 0, bits >> 63 ? -1 : 1};
    return term;
}

GP_INLINE gp_term gp_term_of_float(float value) {
    uint32_t bits = gp_float_bits(value), implicit = (uint32_t)1 << 23;
    int exponent = (int)(bits >> 23 & 0xff), lowest_position = -149 - GP_LOWEST_EXPONENT;
    gp_term term = {(bits & (implicit - 1)) | (exponent ? implicit : 0),
                    (exponent ? exponent - 1 : 0) + lowest_position, bits >> 31 ? -1 : 1};
    return term;
}

GP_INLINE void gp_exact_add(gp_exact *sum, double value) {
    gp_term term = gp_term_of(value);
    int64_t *limbs = sum->limbs + term.position / GP_LIMB_BITS;
    int shift = term.position % GP_LIMB_BITS;
    uint64_t upper = term.significand >> (GP_LIMB_BITS - shift);
    limbs[0] += term.sign * (int64_t)(uint32_t)(term.significand << shift);
    limbs[1] += term.sign * (int64_t)(uint32_t)upper;
    limbs[2] += term.sign * (int64_t)(upper >> GP_LIMB_BITS);
}

/* Leaves every limb but the last, which holds the sign, in [0, 2^32). */
GP_INLINE void gp_limbs_carry(int64_t *limbs, int count) {
    for (int i = 0; i + 1 < count; i++) {
        limbs[i + 1] += limbs[i] >> GP_LIMB_BITS;
        limbs[i] &= 0xffffffff;
    }
}

GP_INLINE void gp_exact_carry(gp_exact *sum) {
    gp_limbs_carry(sum->limbs, GP_LIMBS);
}

GP_INLINE void gp_exact_merge(gp_exact *sum, const gp_exact *other) {
    for (int i = 0; i < GP_LIMBS; i++)
        sum->limbs[i] += other->limbs[i];
    gp_exact_carry(sum);
}

GP_INLINE int gp_bit_length(uint64_t bits) {
#ifdef __CUDA_ARCH__
    return 64 - __clzll((int64_t)bits);
#else
    return bits ? 64 - __builtin_clzll(bits) : 0;
#endif
}

/* Three or more limbs, from limb number `first`, as a double that narrows correctly to `dtype`,
   like gp_add_for. The limbs are overwritten. */
GP_INLINE double gp_limbs_round(int64_t *limbs, int count, int first, gp_dtype dtype) {
    gp_limbs_carry(limbs, count);
    bool negative = limbs[count - 1] < 0;
    if (negative) {
        for (int i = 0; i < count; i++)
            limbs[i] = -limbs[i];
        gp_limbs_carry(limbs, count);
    }

    /* Three limbs hold at least 65 leading bits; all below them only break ties. */
    int low = count - 3;
    while (low > 0 && limbs[low + 2] == 0)
        low--;
    unsigned __int128 leading = 0;
    /* NOLINTBEGIN(clang-analyzer-core.*): it cannot see that there are three limbs or more */
    for (int i = low + 2; i >= low; i--)
        leading = leading << GP_LIMB_BITS | (uint64_t)limbs[i];
    for (int i = 0; i < low; i++)
        leading |= limbs[i] != 0;
    /* NOLINTEND(clang-analyzer-core.*) */

    /* Folding dropped bits into the last one kept is rounding to odd. */
    int dropped = gp_bit_length((uint64_t)(leading >> (dtype == GP_F64 ? 63 : 53)));
    uint64_t kept = (uint64_t)(leading >> dropped) | (leading >> dropped << dropped != leading);
    double magnitude =
        ldexp((double)(int64_t)kept, (first + low) * GP_LIMB_BITS + GP_LOWEST_EXPONENT + dropped);
    return negative ? -magnitude : magnitude;
}

GP_INLINE double gp_exact_round(gp_exact *sum, gp_dtype dtype) {
    return gp_limbs_round(sum->limbs, GP_LIMBS, 0, dtype);
}

#endif
