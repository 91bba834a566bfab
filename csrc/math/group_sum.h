/* The table behind group_sum. Each sum is a superaccumulator as in exact.h, so terms add in any
   order, but with only the limbs that the data needs. An integer is limbs 0 and 1. */
#ifndef GP_GROUP_SUM_H
#define GP_GROUP_SUM_H

#include "math/exact.h"
#include "math/narrow.h"

/* The table begins with status words, each the greatest that any item has recorded there. Then come
   rows with a word for each output: counts, specials, and the limbs. */
enum { GP_BAD_KEYS, GP_BAD_KEY, GP_DEPTH_NEEDED, GP_HEIGHT_NEEDED, GP_GROUP_STATUS_WORDS };
enum { GP_COUNTS_ROW, GP_SPECIALS_ROW, GP_LIMB_ROWS };
enum { GP_HAS_INFINITY = 1, GP_HAS_MINUS_INFINITY = 2 }; /* NaN counts as both */
enum { GP_SPARE_LIMBS = 3 }; /* above a term's own, for its high part and for overflows */

typedef struct {
    int64_t *words;
    int64_t groups, columns; /* each pair is an output */
    int first_limb, limbs;
} gp_group_table;

/* An item as low * 2^(32 limb) + high * 2^(32 limb + 32), in the limbs' units; or not finite. */
typedef struct {
    int limb, special;
    int64_t low, high;
} gp_group_term;

GP_INLINE int64_t *gp_group_row(const gp_group_table *table, int row) {
    return table->words + GP_GROUP_STATUS_WORDS + row * (table->groups * table->columns);
}

GP_INLINE gp_group_term gp_group_term_of(uint64_t bits, gp_dtype dtype) {
    gp_group_term own = {0, 0, 0, 0};
    if (!gp_is_float(dtype)) {
        int64_t integer = (int64_t)gp_integer_of(bits, dtype);
        own.low = (uint32_t)integer;
        own.high = integer >> GP_LIMB_BITS;
        return own;
    }
    uint64_t magnitude = bits & gp_value_bits(dtype), infinity = gp_infinity_bits(dtype);
    if (magnitude >= infinity) {
        own.special = magnitude > infinity ? GP_HAS_INFINITY | GP_HAS_MINUS_INFINITY
                      : bits == infinity   ? GP_HAS_INFINITY
                                           : GP_HAS_MINUS_INFINITY;
        return own;
    }
    gp_term term = dtype == GP_F64   ? gp_term_of(gp_bits_double(bits))
                   : dtype == GP_F32 ? gp_term_of_float(gp_bits_float((uint32_t)bits))
                                     : gp_term_of_float(gp_half_to_float((uint16_t)bits));
    int shift = term.position & (GP_LIMB_BITS - 1);
    own.limb = (int)((unsigned)term.position / GP_LIMB_BITS);
    if (dtype == GP_F64) {
        own.low = term.sign * (int64_t)(uint32_t)(term.significand << shift);
        own.high = term.sign * (int64_t)(term.significand >> (GP_LIMB_BITS - shift));
    } else {
        own.low = (int64_t)(term.sign * (int32_t)term.significand) * ((int64_t)1 << shift);
    }
    return own;
}

GP_INLINE void gp_raise_status_word(uint64_t *status_words, int which, uint64_t value) {
    status_words[which] = value > status_words[which] ? value : status_words[which];
}

/* Whether the key names a group. Records it if it is neither that nor -1. */
GP_INLINE bool gp_admits_key(const gp_group_table *table, uint64_t key, gp_dtype key_dtype,
                             uint64_t *status_words) {
    if (key < (uint64_t)table->groups)
        return true;
    if (key != UINT64_MAX || key_dtype == GP_U64) {
        status_words[GP_BAD_KEYS] = 1;
        gp_raise_status_word(status_words, GP_BAD_KEY, key);
    }
    return false;
}

/* Whether the term is not zero, and the table has limbs for it. Records it if it has not. */
GP_INLINE bool gp_admits_term(const gp_group_table *table, const gp_group_term *term,
                              uint64_t *status_words) {
    if ((term->low | term->high) == 0)
        return false;
    int place = term->limb - table->first_limb;
    if (place >= 0 && place + GP_SPARE_LIMBS < table->limbs)
        return true;
    gp_raise_status_word(status_words, GP_DEPTH_NEEDED, (uint64_t)(GP_LIMBS - term->limb));
    gp_raise_status_word(status_words, GP_HEIGHT_NEEDED, (uint64_t)term->limb + 1);
    return false;
}

/* A limb that overflows wraps, and passes the 2^64 that it lost to the next. Atomic on a GPU. */
GP_INLINE void gp_group_add(const gp_group_table *table, int64_t output, int limb, int64_t value) {
    for (;; limb++) {
        int64_t *word = gp_group_row(table, GP_LIMB_ROWS + limb - table->first_limb) + output;
#ifdef __CUDA_ARCH__
        int64_t before = (int64_t)atomicAdd((unsigned long long *)word, (unsigned long long)value);
        int64_t after = (int64_t)((uint64_t)before + (uint64_t)value);
        if (((before ^ after) & (value ^ after)) >= 0)
            return;
#else
        if (__builtin_expect(!__builtin_add_overflow(*word, value, word), true))
            return;
#endif
        value = (value < 0 ? -1 : 1) * ((int64_t)1 << GP_LIMB_BITS);
    }
}

/* The bits of an output's sum. */
GP_INLINE uint64_t gp_group_sum_result(const gp_group_table *table, int64_t output,
                                       gp_dtype dtype) {
    int64_t outputs = table->groups * table->columns;
    const int64_t *word = gp_group_row(table, GP_LIMB_ROWS) + output;
    if (!gp_is_float(dtype))
        return (uint64_t)word[0] + ((uint64_t)word[outputs] << GP_LIMB_BITS);
    int64_t special = gp_group_row(table, GP_SPECIALS_ROW)[output];
    if (special)
        return gp_narrow(special == GP_HAS_INFINITY         ? (double)INFINITY
                         : special == GP_HAS_MINUS_INFINITY ? -(double)INFINITY
                                                            : (double)NAN,
                         dtype);
    int64_t limbs[GP_LIMBS + 2], carry = 0;
    for (int i = 0; i < table->limbs + 2; i++) {
        int64_t whole = i < table->limbs ? word[i * outputs] : 0;
        limbs[i] = (whole & 0xffffffff) + carry;
        carry = whole >> GP_LIMB_BITS;
    }
    return gp_narrow(gp_limbs_round(limbs, table->limbs + 2, table->first_limb, dtype), dtype);
}

#endif
