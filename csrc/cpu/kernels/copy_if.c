/* Stream compaction of items or rows, without branches: with AVX2, by a table of shuffles. Where
   few are kept, the others are not read. */
#include "cpu/kernels/isa.h"

enum { SPARSE_BYTES = 512, SPARSE_NUMBERS = 32 }; /* for each item that is kept */

#ifdef __AVX2__
/* For each set of eight flags, the positions of those that are set, a byte each. */
#define PLACE(m, bit)                                                                              \
    ((uint64_t)((m) >> (bit) & 1) * (bit) << 8 * __builtin_popcount((m) & ((1 << (bit)) - 1)))
#define PLACES1(m)                                                                                 \
    PLACE(m, 1) | PLACE(m, 2) | PLACE(m, 3) | PLACE(m, 4) | PLACE(m, 5) | PLACE(m, 6) | PLACE(m, 7)
#define PLACES4(m) PLACES1(m), PLACES1((m) + 1), PLACES1((m) + 2), PLACES1((m) + 3)
#define PLACES16(m) PLACES4(m), PLACES4((m) + 4), PLACES4((m) + 8), PLACES4((m) + 12)
#define PLACES64(m) PLACES16(m), PLACES16((m) + 16), PLACES16((m) + 32), PLACES16((m) + 48)
static const uint64_t set_positions[256] = {PLACES64(0), PLACES64(64), PLACES64(128),
                                            PLACES64(192)};

GP_INLINE unsigned set_among_32(const uint8_t *flags) {
    __m256i bytes = _mm256_loadu_si256((const void *)flags);
    return ~(unsigned)_mm256_movemask_epi8(_mm256_cmpeq_epi8(bytes, _mm256_setzero_si256()));
}

/* The positions of both halves of each item. */
GP_INLINE __m128i halves(__m128i positions) {
    __m128i doubled = _mm_add_epi8(positions, positions);
    return _mm_unpacklo_epi8(doubled, _mm_add_epi8(doubled, _mm_set1_epi8(1)));
}

/* Keeps some of eight items, or of four 8-byte ones. Stores a whole vector. */
GP_INLINE char *keep_vector(char *out, const char *x, int64_t itemsize, unsigned flags) {
    __m128i positions = _mm_cvtsi64_si128((int64_t)set_positions[flags]);
    if (itemsize == 1)
        _mm_storel_epi64((void *)out,
                         _mm_shuffle_epi8(_mm_loadl_epi64((const void *)x), positions));
    else if (itemsize == 2)
        _mm_storeu_si128((void *)out,
                         _mm_shuffle_epi8(_mm_loadu_si128((const void *)x), halves(positions)));
    else
        _mm256_storeu_si256(
            (void *)out, _mm256_permutevar8x32_epi32(
                             _mm256_loadu_si256((const void *)x),
                             _mm256_cvtepu8_epi32(itemsize == 4 ? positions : halves(positions))));
    return out + __builtin_popcount(flags) * itemsize;
}
#endif

GP_INLINE char *keep_items(char *out, const char *x, int64_t itemsize, const uint8_t *flags,
                           int64_t count) {
    int64_t i = 0;
#ifdef __AVX2__
    for (int step = itemsize == 8 ? 4 : 8; i + 32 <= count; i += 32) {
        unsigned set = set_among_32(flags + i);
        for (int offset = 0; offset < 32 * itemsize; offset += GP_CACHE_LINE)
            __builtin_prefetch(x + (i + GP_MASK_BLOCK) * itemsize + offset);
        for (int part = 0; part < 32; part += step)
            out = keep_vector(out, x + (i + part) * itemsize, itemsize,
                              set >> part & ((1U << step) - 1));
    }
#endif
    for (; i < count; i++) { /* always storing spares a branch that random flags would mispredict */
        memcpy(out, x + i * itemsize, (size_t)itemsize);
        out += flags[i] ? itemsize : 0;
    }
    return out;
}

/* Lists the flags that are set, and returns how many; or -1 as soon as that is over `most`. */
static int64_t list_few(uint16_t *restrict places, const uint8_t *flags, int64_t count,
                        int64_t most) {
    int64_t found = 0, i = 0;
#ifdef __x86_64__
    for (; i + 64 <= count; i += 64) {
        uint64_t clear = 0;
        for (int part = 0; part < 64; part += 16)
            clear |= (uint64_t)_mm_movemask_epi8(_mm_cmpeq_epi8(
                         _mm_loadu_si128((const void *)(flags + i + part)), _mm_setzero_si128()))
                     << part;
        if (~clear && found + __builtin_popcountll(~clear) > most)
            return -1;
        for (uint64_t set = ~clear; set; set &= set - 1)
            places[found++] = (uint16_t)(i + __builtin_ctzll(set));
    }
#endif
    for (; i < count && found <= most; i++) {
        places[found] = (uint16_t)i;
        found += flags[i] != 0;
    }
    return found <= most ? found : -1;
}

GP_INLINE char *keep_block(char *out, const char *x, int64_t itemsize, const uint8_t *flags,
                           int64_t count) {
    uint16_t places[GP_MASK_BLOCK];
    int64_t few = list_few(places, flags, count, count * itemsize / SPARSE_BYTES);
    for (int64_t i = 0; i < few; i++)
        memcpy(out + i * itemsize, x + places[i] * itemsize, (size_t)itemsize);
    return few >= 0 ? out + few * itemsize : keep_items(out, x, itemsize, flags, count);
}

/* Copying a fixed size, more than the row if need be, is again free of branches. */
static char *keep_rows(char *out, const char *x, int64_t row_bytes, const uint8_t *mask,
                       int64_t rows) {
    int64_t row = 0;
    if (row_bytes <= GP_APPEND_SLACK)
        for (; (rows - row) * row_bytes >= GP_APPEND_SLACK; row++) {
            memcpy(out, x + row * row_bytes, GP_APPEND_SLACK);
            out += mask[row] ? row_bytes : 0;
        }
    for (; row < rows; row++)
        if (mask[row])
            out = (char *)memcpy(out, x + row * row_bytes, (size_t)row_bytes) + row_bytes;
    return out;
}

static char *keep_flagged(char *out, const gp_copy_if_args *args) {
    const uint8_t *mask = gp_filter_mask(&args->filter);
    uint8_t tested[GP_MASK_BLOCK];
    for (int64_t from = 0; from < args->count; from += GP_MASK_BLOCK) {
        const char *x = (const char *)args->x + from * args->itemsize;
        int64_t count = gp_min(GP_MASK_BLOCK, args->count - from);
        bool tests = args->filter.has_predicate;
        if (tests && mask)
            memcpy(tested, mask + from, (size_t)count);
        if (tests)
            GP_CPU(mask_items)(x, args->itemsize, count, &args->filter.predicate, tested, mask);
#define KEEP(bits) out = keep_block(out, x, (bits) / 8, tests ? tested : mask + from, count)
        GP_DISPATCH_BITS(args->itemsize, KEEP)
#undef KEEP
    }
    return out;
}

/* Flag i stands for the number `first + i`. */
static char *keep_many_numbers(char *out, int64_t first, const uint8_t *flags, int64_t count) {
    int64_t i = 0;
#ifdef __AVX2__
    for (; i + 32 <= count; i += 32) {
        unsigned set = set_among_32(flags + i);
        for (int part = 0; part < 32; part += 8, set >>= 8) {
            __m128i positions = _mm_cvtsi64_si128((int64_t)set_positions[set & 255]);
            __m256i base = _mm256_set1_epi64x(first + i + part);
            _mm256_storeu_si256((void *)out,
                                _mm256_add_epi64(base, _mm256_cvtepu8_epi64(positions)));
            _mm256_storeu_si256(
                (void *)(out + 32),
                _mm256_add_epi64(base, _mm256_cvtepu8_epi64(_mm_srli_si128(positions, 4))));
            out += __builtin_popcount(set & 255) * sizeof first;
        }
    }
#endif
    for (; i < count; i++) {
        memcpy(out, &(int64_t){first + i}, sizeof first);
        out += flags[i] ? sizeof first : 0;
    }
    return out;
}

static char *keep_numbers(char *out, const gp_copy_if_args *args) {
    uint16_t places[GP_MASK_BLOCK];
    for (int64_t from = 0; from < args->count; from += GP_MASK_BLOCK) {
        const uint8_t *flags = gp_filter_mask(&args->filter) + from;
        int64_t count = gp_min(GP_MASK_BLOCK, args->count - from),
                first = args->first_number + from;
        int64_t few = list_few(places, flags, count, count / SPARSE_NUMBERS);
        for (int64_t i = 0; i < few; i++, out += sizeof first)
            memcpy(out, &(int64_t){first + places[i]}, sizeof first);
        if (few < 0)
            out = keep_many_numbers(out, first, flags, count);
    }
    return out;
}

int64_t GP_CPU(copy_if_scratch_bytes)(const gp_copy_if_args *args) {
    (void)args;
    return 0;
}

gp_status GP_CPU(copy_if)(const gp_context *context, const gp_copy_if_args *args) {
    (void)context;
    char *end = !args->x ? keep_numbers(args->out, args)
                : args->row_items == 1
                    ? keep_flagged(args->out, args)
                    : keep_rows(args->out, args->x, args->row_items * args->itemsize,
                                gp_filter_mask(&args->filter), args->count / args->row_items);
    *args->kept = (end - (char *)args->out) / args->itemsize;
    return GP_OK;
}
