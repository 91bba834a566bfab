/* The extreme of one contiguous run, and its first place. */
#include "cpu/kernels/isa.h"

enum { SEARCH_BLOCK_BYTES = 8192, SKIPPED_BYTES = 256 };

static int64_t greatest_integer_key(const void *x, int size, uint64_t flip, int64_t from,
                                    int64_t to) {
#define SEARCH(bits)                                                                               \
    do {                                                                                           \
        typedef int##bits##_t Key;                                                                 \
        enum { LANES = 4 * GP_VECTOR_BYTES / sizeof(Key) };                                        \
        const Key *items = x;                                                                      \
        Key best = INT##bits##_MIN, bests[LANES];                                                  \
        for (int lane = 0; lane < LANES; lane++)                                                   \
            bests[lane] = best;                                                                    \
        for (; from + LANES <= to; from += LANES) {                                                \
            gp_prefetch_ahead(items + from, sizeof bests);                                         \
            GP_KEPT_AS_A_LOOP for (int lane = 0; lane < LANES; lane++)                             \
                RAISE(bests[lane], (Key)(items[from + lane] ^ (Key)flip));                         \
        }                                                                                          \
        GP_KEPT_AS_A_LOOP for (int lane = 0; lane < LANES; lane++) RAISE(best, bests[lane]);       \
        for (; from < to; from++)                                                                  \
            RAISE(best, (Key)(items[from] ^ (Key)flip));                                           \
        return best;                                                                               \
    } while (0)
#define RAISE(best, key) ((best) = (key) > (best) ? (key) : (best))
    GP_DISPATCH_BITS(size, SEARCH)
#undef RAISE
#undef SEARCH
}

#ifdef __AVX2__
/* Floats have a maximum in one instruction, which forgets a NaN. A run fills a vector at least,
   and its last may overlap. */
#define DEFINE_GREATEST_FLOAT(bits, Float, Vector, type)                                           \
    GP_INLINE Vector flipped##bits(const Float *items, Float flip) {                               \
        return _mm256_xor_##type(_mm256_loadu_##type(items), _mm256_set1_##type(flip));            \
    }                                                                                              \
    static int64_t greatest_float##bits(const Float *items, Float flip, int64_t count) {           \
        enum { LANES = sizeof(Vector) / sizeof(Float) };                                           \
        Vector best = flipped##bits(items, flip), other = best;                                    \
        Vector nans = _mm256_cmp_##type(best, best, _CMP_UNORD_Q);                                 \
        int64_t i = 0;                                                                             \
        for (; i + 4 * LANES <= count; i += 4 * LANES) {                                           \
            gp_prefetch_ahead(items + i, 4 * sizeof(Vector));                                      \
            Vector a = flipped##bits(items + i, flip), b = flipped##bits(items + i + LANES, flip); \
            Vector c = flipped##bits(items + i + 2 * LANES, flip),                                 \
                   d = flipped##bits(items + i + 3 * LANES, flip);                                 \
            best = _mm256_max_##type(best, _mm256_max_##type(a, b));                               \
            other = _mm256_max_##type(other, _mm256_max_##type(c, d));                             \
            nans =                                                                                 \
                _mm256_or_##type(nans, _mm256_or_##type(_mm256_cmp_##type(a, b, _CMP_UNORD_Q),     \
                                                        _mm256_cmp_##type(c, d, _CMP_UNORD_Q)));   \
        }                                                                                          \
        for (; i < count; i += LANES) {                                                            \
            Vector a = flipped##bits(items + gp_min(i, count - LANES), flip);                      \
            best = _mm256_max_##type(best, a);                                                     \
            nans = _mm256_or_##type(nans, _mm256_cmp_##type(a, a, _CMP_UNORD_Q));                  \
        }                                                                                          \
        if (_mm256_movemask_##type(nans))                                                          \
            return INT##bits##_MAX;                                                                \
        best = _mm256_max_##type(best, other);                                                     \
        best = _mm256_max_##type(best, _mm256_permute2f128_##type(best, best, 1));                 \
        Float greatest = best[0];                                                                  \
        for (int lane = 1; lane < LANES / 2; lane++)                                               \
            greatest = best[lane] > greatest ? best[lane] : greatest;                              \
        int##bits##_t item;                                                                        \
        memcpy(&item, &greatest, sizeof item);                                                     \
        return gp_key_float##bits(item, 0);                                                        \
    }
DEFINE_GREATEST_FLOAT(32, float, __m256, ps)
DEFINE_GREATEST_FLOAT(64, double, __m256d, pd)

/* Of the first item whose `compared` bits are the `wanted` ones. The run fills a vector. */
static int64_t first_with_bits(const char *x, int size, uint64_t wanted, uint64_t compared,
                               int64_t bytes) {
#define FIND(bits)                                                                                 \
    for (; at + SKIPPED_BYTES <= last; at += SKIPPED_BYTES) {                                      \
        typedef uint##bits##_t Items __attribute__((vector_size(sizeof(__m256i))));                \
        __m256i found = _mm256_setzero_si256();                                                    \
        for (int i = 0; i < SKIPPED_BYTES; i += sizeof found)                                      \
            found |= (__m256i)(((Items)_mm256_loadu_si256((const void *)(x + at + i)) &            \
                                (uint##bits##_t)compared) == (uint##bits##_t)wanted);              \
        if (_mm256_movemask_epi8(found))                                                           \
            break;                                                                                 \
    }                                                                                              \
    for (;; at = gp_min(at + (int64_t)sizeof(__m256i), last)) {                                    \
        typedef uint##bits##_t Items __attribute__((vector_size(sizeof(__m256i))));                \
        Items items = (Items)_mm256_loadu_si256((const void *)(x + at));                           \
        unsigned found = (unsigned)_mm256_movemask_epi8(                                           \
            (__m256i)((items & (uint##bits##_t)compared) == (uint##bits##_t)wanted));              \
        if (found || at == last)                                                                   \
            return (at + __builtin_ctz(found | 1U << 31)) / ((bits) / 8);                          \
    }
    const int64_t last = bytes - (int64_t)sizeof(__m256i);
    int64_t at = 0;
    GP_DISPATCH_BITS(size, FIND)
#undef FIND
}
#endif

static int64_t greatest_key(const void *x, gp_dtype dtype, uint64_t flip, int64_t from,
                            int64_t to) {
    if (!gp_is_float(dtype))
        return greatest_integer_key(x, gp_dtype_size(dtype), flip, from, to);
#ifdef __AVX2__
    if (dtype == GP_F64 && to - from >= 4)
        return greatest_float64((const double *)x + from, gp_bits_double(flip), to - from);
    if (dtype == GP_F32 && to - from >= 8)
        return greatest_float32((const float *)x + from, gp_bits_float((uint32_t)flip), to - from);
#endif
    const gp_rank_masks masks = gp_rank_masks_of(dtype);
#define SEARCH(bits)                                                                               \
    do {                                                                                           \
        typedef int##bits##_t Item;                                                                \
        enum { LANES = 2 * GP_CACHE_LINE / sizeof(Item) };                                         \
        const Item *items = x;                                                                     \
        Item low = INT##bits##_MAX, high = INT##bits##_MIN, lows[LANES], highs[LANES];             \
        int64_t i = from;                                                                          \
        if (to - from >= 4 * LANES) {                                                              \
            for (int lane = 0; lane < LANES; lane++)                                               \
                lows[lane] = low, highs[lane] = high;                                              \
            for (; i + LANES <= to; i += LANES) {                                                  \
                gp_prefetch_ahead(items + i, sizeof lows);                                         \
                GP_KEPT_AS_A_LOOP for (int lane = 0; lane < LANES; lane++) {                       \
                    Item rank = GP_RANK_AS(Item, items[i + lane], masks);                          \
                    WIDEN(lows[lane], highs[lane], rank, rank);                                    \
                }                                                                                  \
            }                                                                                      \
            GP_KEPT_AS_A_LOOP for (int lane = 0; lane < LANES; lane++)                             \
                WIDEN(low, high, lows[lane], highs[lane]);                                         \
        }                                                                                          \
        for (; i < to; i++) {                                                                      \
            Item rank = GP_RANK_AS(Item, items[i], masks);                                         \
            WIDEN(low, high, rank, rank);                                                          \
        }                                                                                          \
        return gp_key_between(low, high, dtype, flip);                                             \
    } while (0)
#define WIDEN(low, high, least, most)                                                              \
    ((low) = (least) < (low) ? (least) : (low), (high) = (most) > (high) ? (most) : (high))
    GP_DISPATCH_BITS(gp_dtype_size(dtype), SEARCH)
#undef WIDEN
#undef SEARCH
}

/* The place of the first item from `from` on that has the key; at most that of the last. */
static int64_t first_with_key(const void *x, gp_dtype dtype, uint64_t flip, int64_t key,
                              int64_t from, int64_t to) {
#ifdef __AVX2__
    const int size = gp_dtype_size(dtype);
    bool is_nan = gp_is_float(dtype) && key == (int64_t)gp_value_bits(dtype);
    if (!is_nan && (to - from) * size >= (int64_t)sizeof(__m256i))
        return from +
               first_with_bits((const char *)x + from * size, size, gp_key_item(key, dtype, flip),
                               key == 0 && gp_is_float(dtype) ? gp_value_bits(dtype) : UINT64_MAX,
                               (to - from) * size);
#endif
#define FIND(name, Key)                                                                            \
    do {                                                                                           \
        typedef Key Item;                                                                          \
        const Item *items = x;                                                                     \
        for (int group = sizeof(Item) < 4 ? 64 : 32; from + group < to; from += group) {           \
            Item found = 0;                                                                        \
            GP_KEPT_AS_A_LOOP for (int i = 0; i < group; i++) found |=                             \
                gp_key_##name(items[from + i], (Item)flip) == (Item)key;                           \
            if (found)                                                                             \
                break;                                                                             \
        }                                                                                          \
        while (from < to - 1 && gp_key_##name(items[from], (Item)flip) != (Item)key)               \
            from++;                                                                                \
    } while (0)
    GP_DISPATCH_KEY(dtype, FIND)
#undef FIND
    return from;
}

/* The place of the first that is true; or `count`. */
static int64_t first_true(const uint8_t *flags, int64_t count) {
    int64_t from = 0;
    for (uint64_t word; from < gp_min(count - 7, GP_CACHE_LINE); from += sizeof word) {
        memcpy(&word, flags + from, sizeof word);
        if (word)
            return from + __builtin_ctzll(word) / 8;
    }
    for (; from + SKIPPED_BYTES <= count; from += SKIPPED_BYTES) {
        uint8_t any = 0;
        gp_prefetch_ahead(flags + from, SKIPPED_BYTES);
        GP_KEPT_AS_A_LOOP for (int i = 0; i < SKIPPED_BYTES; i++) any |= flags[from + i];
        if (any)
            break;
    }
    for (uint64_t word; from + 8 <= count; from += sizeof word) {
        memcpy(&word, flags + from, sizeof word);
        if (word)
            break;
    }
    while (from < count && !flags[from])
        from++;
    return from;
}

/* Only one of the two values can beat the first item. */
static gp_extreme search_bools(const uint8_t *flags, int64_t count, bool wants_false) {
    const uint8_t *found = wants_false ? memchr(flags, 0, (size_t)count) : NULL;
    int64_t place = !wants_false ? first_true(flags, count) : found ? found - flags : count;
    return place < count ? (gp_extreme){1, place} : (gp_extreme){0, 0};
}

/* Finds the first block that has the greatest key, and then the item. */
gp_extreme GP_CPU(search)(const gp_reduction *reduction, const void *x, int64_t count) {
    gp_dtype dtype = reduction->dtype;
    uint64_t flip = gp_reduction_flip(reduction);
    if (dtype == GP_BOOL && count > 0)
        return search_bools(x, count, flip);
    int64_t block = SEARCH_BLOCK_BYTES / gp_dtype_size(dtype);
    int64_t unbeatable = (int64_t)(gp_sign_bit(dtype) - 1);
    gp_extreme best = gp_extreme_of_nothing();
    for (int64_t from = 0, to; from < count && best.key != unbeatable; from = to) {
        to = gp_min(from + block, count);
        best = gp_extreme_merge(best, (gp_extreme){greatest_key(x, dtype, flip, from, to), from});
    }
    if (gp_finds_index(reduction) && count > 0)
        best.index =
            first_with_key(x, dtype, flip, best.key, best.index, gp_min(best.index + block, count));
    return best;
}
