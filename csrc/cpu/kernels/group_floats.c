/* Floats into fixed-point sums. Their terms are made in vectors, and then added one by one. */
#include "cpu/kernels/group_floats.h"

enum { LANES = GP_VECTOR_BYTES / 8 };
typedef uint64_t vector __attribute__((vector_size(GP_VECTOR_BYTES)));
typedef int64_t signed_vector __attribute__((vector_size(GP_VECTOR_BYTES)));

/* As gp_add_to_words, for an unsigned `low`. With the sign bit of the first word inverted, its
   carry is that of an unsigned sum, which takes fewer instructions. */
GP_INLINE void add_with_carry(int64_t *word, uint64_t low, int64_t high) {
    uint64_t sum = (uint64_t)word[0] + low;
    int64_t rest = high + ((sum ^ (uint64_t)1 << 63) < low), second = 0;
    word[0] = (int64_t)sum;
    bool overflows = __builtin_add_overflow(word[1], rest, &second);
    word[1] = second;
    if (__builtin_expect(overflows, false))
        gp_add_to_words(word + 1, 0, rest >> 63 | 1);
}

GP_INLINE bool add_usual_floats(const gp_field_update *update, int64_t *const *restrict cells,
                                uint64_t *restrict bits, int count, gp_dtype dtype) {
    const gp_usual_floats usual = gp_usual_floats_of(update->field.window, dtype);
    const int fraction_bits = gp_term_bits(dtype, false) - 1;
    const uint64_t implicit = (uint64_t)1 << fraction_bits;
    const int64_t least = usual.positions.low, end = least + usual.positions.span;
    const int64_t added = update->added.low, added_end = added + update->added.span;
    _Alignas(GP_VECTOR_BYTES) uint64_t offsets[GP_MOST_ADDED_FLOATS], lows[GP_MOST_ADDED_FLOATS],
        highs[GP_MOST_ADDED_FLOATS];
    vector others = {0};
    for (int i = count; i % LANES; i++)
        bits[i] = 0;
    for (int i = 0; i < count; i += LANES) {
        vector items;
        memcpy(&items, bits + i, sizeof items);
        vector magnitude = items & gp_value_bits(dtype);
        signed_vector position = (signed_vector)(magnitude >> fraction_bits) - usual.origin;
        vector has_term = (vector)(~(position < least) & (position < end));
        vector kept = has_term & (vector)((position < added) | ~(position < added_end));
        vector sign = kept & ~(vector)(magnitude == items), shift = (vector)position & 63;
        vector inverted = (((magnitude & (implicit - 1)) | implicit) & kept) + sign;
        *(vector *)(offsets + i) = ((vector)position & kept) >> 6;
        *(vector *)(lows + i) = (inverted ^ sign) << shift;
        *(vector *)(highs + i) = (inverted >> 1 >> (shift ^ 63)) ^ sign;
        items &= ~has_term;
        others |= items & gp_value_bits(dtype);
        memcpy(bits + i, &items, sizeof items);
    }
#pragma GCC unroll 2
    for (int i = 0; i < count; i++)
        add_with_carry(cells[i] + offsets[i], lows[i], (int64_t)highs[i]);
    for (int lane = 1; lane < LANES; lane++)
        others[0] |= others[lane];
    return others[0] != 0;
}

bool GP_CPU(add_usual_floats)(const gp_field_update *update, int64_t *const *cells, uint64_t *bits,
                              int count) {
    return update->field.dtype == GP_F64 ? add_usual_floats(update, cells, bits, count, GP_F64)
                                         : add_usual_floats(update, cells, bits, count, GP_F32);
}
