/* How the kernels of the lanes walk the rows of a batch. */
#ifndef GP_REDUCE_ROWS_H
#define GP_REDUCE_ROWS_H

#include "cpu/kernels/conversions.h"
#include "cpu/kernels/reduce_columns.h"

#ifdef __clang__
#define LANES_APART
#else
#define LANES_APART _Pragma("GCC ivdep")
#endif
#define EACH_ROW(batch) for (int64_t row = 0, width = (batch)->width; row < (batch)->rows; row++)
#define EACH_LANE LANES_APART for (int64_t i = 0; i < width; i++)

/* Unless there is a selection, advances `row` by fours, and runs the statement on each lane's
   `four` items. That spares loads and stores of the lanes, and spreads the prefetches evenly. */
#define BY_FOURS(Item, ...)                                                                        \
    for (; !batch->keep && row + 4 <= batch->rows; row += 4) {                                     \
        enum { LINE = GP_CACHE_LINE / sizeof(Item) };                                              \
        const Item *items = (const Item *)(batch->x + row * batch->pitch);                         \
        const int64_t step = batch->pitch / (int64_t)sizeof(Item), ahead = batch->ahead;           \
        int64_t line = 0;                                                                          \
        for (; line + LINE <= width; line += LINE) {                                               \
            for (int64_t k = 0; k < 4; k++)                                                        \
                __builtin_prefetch((const char *)(items + k * step + line) + ahead, 0, 2);         \
            _Pragma("GCC unroll 1") LANES_APART for (int64_t i = line; i < line + LINE; i++)       \
                WITH_FOUR(Item, __VA_ARGS__)                                                       \
        }                                                                                          \
        LANES_APART for (int64_t i = line; i < width; i++) WITH_FOUR(Item, __VA_ARGS__)            \
    }
#define WITH_FOUR(Item, ...)                                                                       \
    {                                                                                              \
        const Item four[] = {items[i], items[i + step], items[i + 2 * step], items[i + 3 * step]}; \
        __VA_ARGS__;                                                                               \
    }

/* All ones for each flag that is set, in a cache line of words of 4 or 8 bytes. */
GP_INLINE void gp_spread_flags(void *restrict words, const uint8_t *flags, int size) {
#if defined(__AVX512F__)
    __m128i bytes =
        size == 4 ? _mm_loadu_si128((const void *)flags) : _mm_loadl_epi64((const void *)flags);
    __mmask16 set = _mm_test_epi8_mask(bytes, bytes);
    _mm512_storeu_si512(words,
                        size == 4 ? _mm512_movm_epi32(set) : _mm512_movm_epi64((__mmask8)set));
#elif defined(__AVX2__)
    for (int64_t half = 0; half < 2; half++) {
        int64_t own = 0;
        memcpy(&own, flags + half * (32 / size), (size_t)(32 / size));
        __m128i bytes = _mm_cvtsi64_si128(own);
        __m256i zero = _mm256_setzero_si256();
        _mm256_storeu_si256((__m256i *)words + half,
                            size == 4 ? _mm256_cmpgt_epi32(_mm256_cvtepu8_epi32(bytes), zero)
                                      : _mm256_cmpgt_epi64(_mm256_cvtepu8_epi64(bytes), zero));
    }
#else
    for (int64_t i = 0; i < GP_CACHE_LINE / size; i++)
        if (size == 4)
            ((int32_t *)words)[i] = -(flags[i] != 0);
        else
            ((int64_t *)words)[i] = -(flags[i] != 0);
#endif
}

/* The same under a selection, of items of 4 or 8 bytes, as `Bits`. Each of the `four` has a word in
   `kept`, which is all ones or zero. */
#define BY_KEPT_FOURS(Bits, ...)                                                                   \
    for (; batch->keep && sizeof(Bits) >= 4 && row + 4 <= batch->rows; row += 4) {                 \
        enum { LINE = GP_CACHE_LINE / sizeof(Bits) };                                              \
        const Bits *items = (const Bits *)(batch->x + row * batch->pitch);                         \
        const uint8_t *flags = keep_of(batch, row);                                                \
        const int64_t step = batch->pitch / (int64_t)sizeof(Bits), ahead = batch->ahead;           \
        int64_t line = 0;                                                                          \
        for (; line + LINE <= width; line += LINE) {                                               \
            _Alignas(GP_CACHE_LINE) Bits words[4][LINE];                                           \
            for (int64_t k = 0; k < 4; k++) {                                                      \
                __builtin_prefetch((const char *)(items + k * step + line) + ahead, 0, 2);         \
                gp_spread_flags(words[k], flags + k * width + line, sizeof(Bits));                 \
            }                                                                                      \
            _Pragma("GCC unroll 1") LANES_APART for (int64_t j = 0; j < LINE; j++) {               \
                const int64_t i = line + j;                                                        \
                const Bits kept[] = {words[0][j], words[1][j], words[2][j], words[3][j]};          \
                WITH_FOUR(Bits, __VA_ARGS__)                                                       \
            }                                                                                      \
        }                                                                                          \
        for (int64_t i = line; i < width; i++) {                                                   \
            Bits kept[4];                                                                          \
            for (int64_t k = 0; k < 4; k++)                                                        \
                kept[k] = (Bits) - (flags[k * width + i] != 0);                                    \
            WITH_FOUR(Bits, __VA_ARGS__)                                                           \
        }                                                                                          \
    }

GP_INLINE const void *row_of(const gp_lane_batch *batch, gp_dtype dtype, int64_t row) {
    const char *items = batch->x + row * batch->pitch;
    int64_t bytes = batch->ahead ? batch->width * gp_dtype_size(dtype) : 0;
    for (int64_t offset = 0; offset < bytes; offset += GP_CACHE_LINE)
        __builtin_prefetch(items + batch->ahead + offset, 0, 2);
    return items;
}

GP_INLINE const uint8_t *keep_of(const gp_lane_batch *batch, int64_t row) {
    return batch->keep + row * batch->width;
}

/* The row, with `neutral` in place of the items that are not selected. */
static inline const void *selected_row(gp_lanes *lanes, const gp_lane_batch *batch, gp_dtype dtype,
                                       int64_t row, uint64_t neutral) {
    const void *items = row_of(batch, dtype, row);
    if (!batch->keep)
        return items;
    const uint8_t *keep = keep_of(batch, row);
    int64_t width = batch->width;
#define SELECT(bits)                                                                               \
    EACH_LANE {                                                                                    \
        uint##bits##_t item = ((const uint##bits##_t *)items)[i];                                  \
        ((uint##bits##_t *)lanes->selected)[i] = keep[i] ? item : (uint##bits##_t)neutral;         \
    }
    GP_DISPATCH_BITS(gp_dtype_size(dtype), SELECT)
#undef SELECT
    return lanes->selected;
}

static inline const double *as_doubles(gp_lanes *lanes, const void *items, gp_dtype dtype,
                                       int64_t width) {
    double *widened = (double *)lanes->widened;
    switch (dtype) {
#define WIDEN(from)                                                                                \
    case from:                                                                                     \
        EACH_LANE widened[i] = gp_load_widened(items, from, i);                                    \
        return widened;
        WIDEN(GP_I8)
        WIDEN(GP_I16)
        WIDEN(GP_I32)
        WIDEN(GP_I64)
        WIDEN(GP_U8)
        WIDEN(GP_U16)
        WIDEN(GP_U32)
        WIDEN(GP_U64)
        WIDEN(GP_BOOL)
        WIDEN(GP_F16)
        WIDEN(GP_F32)
#undef WIDEN
    default:
        return items;
    }
}

GP_INLINE uint64_t bits_of_one(gp_dtype dtype) {
    return gp_is_float(dtype) ? gp_narrow(1, dtype) : 1;
}

/* reduce_columns_moments.c. The first comes before the batch is counted, and the second after. */
void GP_CPU(choose_pivots)(gp_lanes *lanes, const gp_lane_batch *batch, gp_dtype dtype);
void GP_CPU(add_moments)(gp_lanes *lanes, const gp_lane_batch *batch, gp_dtype dtype);
/* Into float32 or float64. Sets `left` for the lanes that it could not do. */
void GP_CPU(finish_moments)(const gp_lanes *lanes, const gp_reduction *reduction, void *results,
                            int64_t width, int32_t *left);

/* reduce_columns_sum.c, for floats */
void GP_CPU(sum_lanes)(gp_lanes *lanes, const gp_lane_batch *batch, gp_dtype dtype);

/* reduce_columns_product.c */
void GP_CPU(multiply_lanes)(gp_lanes *lanes, const gp_lane_batch *batch,
                            const gp_reduction *reduction);

#endif
