/* Exact sums, and sums of squares, for groups. Each is a superaccumulator as in exact.h, but there
   may be millions, so it has only a window of the words: those that the data needs.

   Word i counts units of 2^(64 i), and is signed. So a sum that changes sign carries nothing. */
#ifndef GP_FIXED_POINT_H
#define GP_FIXED_POINT_H

#include "math/exact.h"
#include "math/narrow.h"

enum {
    /* The unit of a float sum. It puts items from 2^-41 to 2^32 in the usual two words. */
    GP_FIXED_EXPONENT = -1120,
    GP_USUAL_FIRST_WORD = 16,
    GP_MOST_SUM_WORDS = 35, /* for every double, with a last word that takes only carries */
    GP_PIECE_BITS = 53,
    GP_MOST_PIECES = 3,
};

/* A float sum keeps these in its lowest bits, where no term may lie. NaN counts as both. */
enum { GP_HAS_INFINITY = 1, GP_HAS_MINUS_INFINITY = 2, GP_SPECIALS = 3, GP_SPECIAL_BITS = 2 };

typedef struct {
    int first, words;
} gp_window;

/* An item or its square: piece i counts from bit `position + i * GP_PIECE_BITS`. Or not finite. */
typedef struct {
    int64_t pieces[GP_MOST_PIECES];
    int position, special;
} gp_fixed_term;

GP_INLINE gp_window gp_usual_window(gp_dtype dtype, bool squared) {
    bool is_float = gp_is_float(dtype);
    gp_window window = {is_float ? GP_USUAL_FIRST_WORD << squared : 0,
                        ((is_float ? 2 : 1) << squared) + 1};
    return window;
}

/* The most bits that a term covers. */
GP_TRAIT int gp_term_bits(gp_dtype dtype, bool squared) {
    return (dtype == GP_F64 ? 53 : gp_is_float(dtype) ? 24 : 64) << squared;
}

GP_TRAIT int gp_piece_count(gp_dtype dtype, bool squared) {
    return squared ? (gp_term_bits(dtype, true) - 1) / GP_PIECE_BITS + 1 : 1 + (dtype == GP_U64);
}

/* Of the positions in a window, counted from its first bit, terms may have so many from `low`. */
typedef struct {
    int low;
    unsigned span;
} gp_positions;

/* Short terms can spare half a word, which lets more groups into a GPU's shared memory. */
GP_TRAIT int gp_lowest_position(gp_dtype dtype, bool squared) {
    return !gp_is_float(dtype) ? 0 : dtype == GP_F64 || squared ? GP_SPECIAL_BITS : 32;
}

GP_INLINE gp_positions gp_positions_in(int words, gp_dtype dtype, bool squared) {
    int low = gp_lowest_position(dtype, squared);
    gp_positions positions = {
        low, (unsigned)(64 * (words - 1) - gp_term_bits(dtype, squared) - low + 1)};
    return positions;
}

GP_INLINE bool gp_is_among(gp_positions positions, int position) {
    return (unsigned)(position - positions.low) < positions.span;
}

/* The normal float32s or float64s that a sum's window has room for, which kernels take quickly. */
typedef struct {
    int origin; /* an item's position is its biased exponent less this */
    gp_positions positions;
} gp_usual_floats;

GP_INLINE gp_usual_floats gp_usual_floats_of(gp_window window, gp_dtype dtype) {
    int bias = dtype == GP_F64 ? 1023 : 127;
    int origin = 64 * window.first + GP_FIXED_EXPONENT + bias + gp_term_bits(dtype, false) - 1;
    gp_positions inside = gp_positions_in(window.words, dtype, false);
    int low = inside.low > 1 - origin ? inside.low : 1 - origin;
    int end = inside.low + (int)inside.span, infinity = 2 * bias + 1 - origin;
    gp_usual_floats usual = {origin, {low, (unsigned)((end < infinity ? end : infinity) - low)}};
    return usual;
}

GP_INLINE gp_fixed_term gp_fixed_term_of(uint64_t bits, gp_dtype dtype, bool squared) {
    const uint64_t piece = ((uint64_t)1 << GP_PIECE_BITS) - 1;
    gp_fixed_term own = {{0, 0, 0}, 0, 0};
    uint64_t magnitude = bits & gp_value_bits(dtype), infinity = gp_infinity_bits(dtype);
    if (!gp_is_float(dtype)) {
        magnitude = gp_integer_of(bits, dtype);
        own.pieces[0] = (int64_t)(dtype == GP_U64 ? magnitude & piece : magnitude);
        own.pieces[1] = (int64_t)(dtype == GP_U64 ? magnitude >> GP_PIECE_BITS : 0);
        magnitude = own.pieces[0] < 0 ? -magnitude : magnitude;
    } else if (magnitude >= infinity) {
        own.special = magnitude > infinity ? GP_SPECIALS
                      : bits == infinity   ? GP_HAS_INFINITY
                                           : GP_HAS_MINUS_INFINITY;
        return own;
    } else {
        gp_term term = dtype == GP_F64   ? gp_term_of(gp_bits_double(bits))
                       : dtype == GP_F32 ? gp_term_of_float(gp_bits_float((uint32_t)bits))
                                         : gp_term_of_float(gp_half_to_float((uint16_t)bits));
        magnitude = term.significand;
        own.pieces[0] =
            dtype == GP_F64 ? term.sign * (int64_t)magnitude : term.sign * (int32_t)magnitude;
        own.position = (term.position + GP_LOWEST_EXPONENT - GP_FIXED_EXPONENT) << squared;
    }
    if (squared) {
        unsigned __int128 square = (unsigned __int128)magnitude * magnitude;
        for (int i = 0; i < GP_MOST_PIECES; i++)
            own.pieces[i] = (int64_t)((uint64_t)(square >> i * GP_PIECE_BITS) & piece);
    }
    return own;
}

GP_INLINE bool gp_is_zero_term(const gp_fixed_term *term) {
    return (term->pieces[0] | term->pieces[1] | term->pieces[2]) == 0;
}

/* Returns the carry: -1, 0 or 1. Atomic on a GPU. */
GP_INLINE int64_t gp_add_to_word(int64_t *word, int64_t value) {
#ifdef __CUDA_ARCH__
    if (value == 0)
        return 0;
    int64_t before = (int64_t)atomicAdd((unsigned long long *)word, (unsigned long long)value);
    int64_t after = (int64_t)((uint64_t)before + (uint64_t)value);
    int64_t overflows = ((before ^ after) & (value ^ after)) < 0;
#else
    int64_t overflows = __builtin_add_overflow(*word, value, word);
#endif
    return -overflows & (value >> 63 | 1);
}

/* Adds low + high * 2^64. Except on a GPU, that may not begin in the last word. */
GP_INLINE void gp_add_to_words(int64_t *word, int64_t low, int64_t high) {
    int64_t rest = high + gp_add_to_word(word, low);
#ifdef __CUDA_ARCH__
    while (rest)
        rest = gp_add_to_word(++word, rest);
#else
    for (word++; __builtin_expect(__builtin_add_overflow(*word, rest, word), false); word++)
        rest = rest >> 63 | 1;
#endif
}

/* Likewise value * 2^position. */
GP_INLINE void gp_fixed_add(int64_t *words, int position, int64_t value) {
    int shift = position & 63;
    int64_t low = (int64_t)((uint64_t)value << shift);
    gp_add_to_words(words + (unsigned)position / 64, low, (value >> 1 >> (63 - shift)) + (low < 0));
}

/* `window` must include `other`. */
GP_INLINE void gp_fixed_merge(int64_t *words, gp_window window, const int64_t *added,
                              gp_window other, bool is_float) {
    int64_t specials = is_float ? added[0] & GP_SPECIALS : 0, carry = 0;
    words[0] |= specials;
    for (int i = 0, at = other.first - window.first; at < window.words; i++, at++) {
        int64_t value = i == 0 ? added[0] - specials : i < other.words ? added[i] : 0;
        carry = gp_add_to_word(words + at, carry) + gp_add_to_word(words + at, value);
    }
}

/* As unsigned words. Returns whether the number is negative. */
GP_INLINE bool gp_fixed_magnitude(uint64_t *magnitude, const int64_t *words, int count) {
    bool negative = false;
    for (int i = 0; i < count; i++)
        negative = words[i] ? words[i] < 0 : negative;
    __int128 rest = 0;
    for (int i = 0; i < count; i++, rest >>= 64) {
        rest += negative ? -(__int128)words[i] : (__int128)words[i];
        magnitude[i] = (uint64_t)rest;
    }
    return negative;
}

/* Returns its leading bits, which count from bit `*position`: rounded to nearest if the double
   `is_final`, and otherwise to odd, so that it narrows correctly. */
GP_INLINE double gp_leading_bits(const uint64_t *magnitude, int count, bool is_final,
                                 int *position) {
    /* NOLINTBEGIN(clang-analyzer-core.*): it cannot see that there is a word */
    int top = count - 1;
    while (top > 0 && magnitude[top] == 0)
        top--;
    int spare = (64 - gp_bit_length(magnitude[top])) & 63, dropped = is_final ? 1 : 11;
    uint64_t next = top ? magnitude[top - 1] : 0, lost = next << spare;
    uint64_t leading = magnitude[top] << spare | next >> 1 >> (63 - spare);
    for (int i = 0; i < top - 1; i++)
        lost |= magnitude[i];
    /* NOLINTEND(clang-analyzer-core.*) */
    lost |= leading << (64 - dropped);
    *position = 64 * top - spare + dropped;
    return (double)(int64_t)(leading >> dropped | (lost != 0));
}

/* The sum of items of `dtype`, rounded likewise. */
GP_INLINE double gp_fixed_round(const int64_t *words, gp_window window, gp_dtype dtype,
                                bool is_final) {
    int special = gp_is_float(dtype) ? (int)(words[0] & GP_SPECIALS) : 0, position;
    if (special)
        return special == GP_HAS_INFINITY         ? (double)INFINITY
               : special == GP_HAS_MINUS_INFINITY ? -(double)INFINITY
                                                  : (double)NAN;
    uint64_t magnitude[GP_MOST_SUM_WORDS];
    bool negative = gp_fixed_magnitude(magnitude, words, window.words);
    double leading = gp_leading_bits(magnitude, window.words, is_final, &position);
    return ldexp(negative ? -leading : leading,
                 position + 64 * window.first + (gp_is_float(dtype) ? GP_FIXED_EXPONENT : 0));
}

/* The variance, or its `root`. Its numerator, count * squares - sum^2, is exact. */
GP_INLINE double gp_fixed_variance(const int64_t *sum, gp_window of_sum, const int64_t *squares,
                                   gp_window of_squares, gp_dtype dtype, int64_t count, double ddof,
                                   bool root) {
    if (count == 0 || (gp_is_float(dtype) && sum[0] & GP_SPECIALS))
        return (double)NAN;
    uint64_t total[GP_MOST_SUM_WORDS], numerator[2 * GP_MOST_SUM_WORDS + 1];
    int first = (int)gp_min(of_squares.first, 2 * of_sum.first);
    int length =
        (int)gp_max(of_squares.first + of_squares.words + 1, 2 * (of_sum.first + of_sum.words)) -
        first;
    for (int i = 0; i < length; i++)
        numerator[i] = 0;
    gp_fixed_magnitude(total, sum, of_sum.words);
    gp_fixed_magnitude(numerator + of_squares.first - first, squares, of_squares.words);
    unsigned __int128 carry = 0;
    for (int i = 0; i < length; i++, carry >>= 64) {
        carry += (unsigned __int128)numerator[i] * (uint64_t)count;
        numerator[i] = (uint64_t)carry;
    }
    for (int i = 0; i < of_sum.words; i++) {
        carry = 0;
        for (int j = 0, at = 2 * of_sum.first - first + i; at < length; j++, at++) {
            carry += j < of_sum.words ? (unsigned __int128)total[i] * total[j] : 0;
            uint64_t taken = (uint64_t)carry;
            carry = (carry >> 64) + (numerator[at] < taken);
            numerator[at] -= taken;
        }
    }
    int exponent;
    double leading = gp_leading_bits(numerator, length, true, &exponent);
    exponent += 64 * first + (gp_is_float(dtype) ? 2 * GP_FIXED_EXPONENT : 0);
    double freedom = (double)count - ddof;
    double scaled = leading / (double)count / (freedom > 0 ? freedom : 0);
    return root ? ldexp(sqrt(exponent & 1 ? 2 * scaled : scaled), exponent >> 1)
                : ldexp(scaled, exponent);
}

#endif
