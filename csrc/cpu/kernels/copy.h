/* What the strided copies share. Words need not be aligned, so they move by memcpy of a constant
   size. */
#ifndef GP_CPU_COPY_H
#define GP_CPU_COPY_H

#include "cpu/kernels/isa.h"

/* Expands `LOOP(bits)` for a word of 1 to 16 bytes. */
#define GP_DISPATCH_WORD(word, LOOP)                                                               \
    if ((word) == 16)                                                                              \
        LOOP(128);                                                                                 \
    else                                                                                           \
        GP_DISPATCH_BITS(word, LOOP)

/* Constant steps let a reversal, every other word, or a repeated one vectorise. */
GP_INLINE void gp_copy_line(char *to, int64_t to_step, const char *from, int64_t from_step,
                            int64_t count, int64_t word) {
    if (from_step == -word && to_step == word)
        for (int64_t i = 0; i < count; i++)
            memcpy(to + i * word, from - i * word, (size_t)word);
    else if (from_step == 0 && to_step == word && count * word > GP_VECTOR_BYTES) {
        char repeated[16];
        memcpy(repeated, from, (size_t)word);
        for (int64_t i = 0; i < count; i++)
            memcpy(to + i * word, repeated, (size_t)word);
    } else if (from_step == 2 * word && to_step == word && word <= 8 &&
               count * word > GP_VECTOR_BYTES)
        for (int64_t i = 0; i < count; i++)
            memcpy(to + i * word, from + 2 * i * word, (size_t)word);
    else
#pragma GCC unroll 4
        for (int64_t i = 0; i < count; i++)
            memcpy(to + i * to_step, from + i * from_step, (size_t)word);
}

/* A run of `piece` bytes, or up to twice as many, as two pieces that overlap. */
GP_INLINE void gp_copy_two_pieces(char *to, const char *from, int64_t bytes, int64_t piece) {
    memcpy(to, from, (size_t)piece);
    memcpy(to + bytes - piece, from + bytes - piece, (size_t)piece);
}

/* Expands `USE(piece, is_one_piece)` with constants that suit an element of so many bytes. A piece
   of 0 is a call to memcpy. */
#define GP_PIECES_OF(piece, bytes, USE)                                                            \
    if ((bytes) == (piece))                                                                        \
        USE(piece, true);                                                                          \
    else if ((bytes) < 2L * (piece))                                                               \
        USE(piece, false);                                                                         \
    else
#define GP_DISPATCH_PIECES(bytes, USE)                                                             \
    GP_PIECES_OF(1, bytes, USE)                                                                    \
    GP_PIECES_OF(2, bytes, USE)                                                                    \
    GP_PIECES_OF(4, bytes, USE)                                                                    \
    GP_PIECES_OF(8, bytes, USE)                                                                    \
    GP_PIECES_OF(16, bytes, USE)                                                                   \
    GP_PIECES_OF(32, bytes, USE) USE(0, false)

GP_INLINE void gp_copy_element(char *to, const char *from, int64_t bytes, int64_t piece,
                               bool is_one_piece) {
    if (piece && !is_one_piece)
        gp_copy_two_pieces(to, from, bytes, piece);
    else
        memcpy(to, from, (size_t)(piece ? piece : bytes));
}

enum { GP_SQUARE_BYTES = 16 };

/* Word j of `to[i]` becomes word i of `from[j]`, by perfect shuffles. Words have up to 8 bytes. */
GP_INLINE void gp_transpose_square(char *const *to, const char *const *from, int64_t word) {
    const int side = (int)(GP_SQUARE_BYTES / word);
#ifdef __x86_64__
    __m128i rows[16], mixed[16];
#pragma GCC unroll 16
    for (int i = 0; i < side; i++)
        rows[i] = _mm_loadu_si128((const void *)from[i]);
#pragma GCC unroll 4
    for (int round = 1; round < side; round *= 2) {
#pragma GCC unroll 8
        for (int64_t i = 0; i < side / 2; i++) {
#define INTERLEAVE(bits)                                                                           \
    mixed[2 * i] = _mm_unpacklo_epi##bits(rows[i], rows[i + side / 2]);                            \
    mixed[2 * i + 1] = _mm_unpackhi_epi##bits(rows[i], rows[i + side / 2])
            GP_DISPATCH_BITS(word, INTERLEAVE)
#undef INTERLEAVE
        }
#pragma GCC unroll 16
        for (int i = 0; i < side; i++)
            rows[i] = mixed[i];
    }
#pragma GCC unroll 16
    for (int i = 0; i < side; i++)
        _mm_storeu_si128((void *)to[i], rows[i]);
#else
    for (int i = 0; i < side; i++)
        for (int j = 0; j < side; j++)
            memcpy(to[i] + j * word, from[j] + i * word, (size_t)word);
#endif
}

/* Walks the axes of a copy that its inner loops leave. */
typedef struct {
    const gp_view *to_view, *from_view;
    char *to;
    const char *from;
    int64_t shape[GP_MAX_AXES]; /* an inner loop takes an axis by setting this to 1 */
    int64_t index[GP_MAX_AXES];
} gp_odometer;

GP_INLINE void gp_odometer_start(gp_odometer *at, const gp_view *to, const gp_view *from) {
    at->to_view = to;
    at->from_view = from;
    at->to = to->data;
    at->from = from->data;
    memcpy(at->shape, to->shape, (size_t)to->ndim * sizeof *at->shape);
    memset(at->index, 0, (size_t)to->ndim * sizeof *at->index);
}

/* Returns false after the last place. */
GP_INLINE bool gp_odometer_advance(gp_odometer *at) {
    for (int axis = at->to_view->ndim - 1; axis >= 0; axis--) {
        if (at->shape[axis] == 1)
            continue;
        bool wraps = ++at->index[axis] >= at->shape[axis];
        int64_t steps = wraps ? 1 - at->index[axis] : 1;
        at->to += steps * at->to_view->strides[axis];
        at->from += steps * at->from_view->strides[axis];
        if (!wraps)
            return true;
        at->index[axis] = 0;
    }
    return false;
}

/* The items side by side: where they lie, or else in `room`. The step is in bytes. */
const char *GP_CPU(packed_line)(char *room, const char *x, int64_t step, int64_t count,
                                int64_t itemsize);

/* For views of three axes or more, of which the fastest are short. */
void GP_CPU(copy_by_tables)(const gp_view *to, const gp_view *from);

#endif
