/* The fast pass of a correctly rounded sum, over contiguous runs or a few rows. */
#include "cpu/kernels/two_sum.h"

#include "base/fp_env.h"

enum {
    LANES = GP_VECTOR_BYTES / 8,
    CHAINS = 4, /* independent sums, to cover the latency of an add */
    STEP = LANES * CHAINS,
    BLOCK = 1024, /* items between looks at the inexact flag */
};

typedef double doubles __attribute__((vector_size(GP_VECTOR_BYTES)));
typedef int64_t integers __attribute__((vector_size(GP_VECTOR_BYTES)));

/* In each lane the exact sum is hi + lo, give or take the rounding errors of `lo`, whose magnitudes
   add up in `slack`. On ordinary data there are none, which is what decides ties. */
typedef struct {
    doubles hi, lo, slack;
} lane_sums;

GP_INLINE doubles difference(doubles a, doubles b, double one) {
#if defined(__AVX512F__)
    return _mm512_fnmadd_pd(b, _mm512_set1_pd(one), a);
#elif defined(__AVX2__)
    return _mm256_fnmadd_pd(b, _mm256_set1_pd(one), a);
#else
    return a - b * one;
#endif
}

GP_INLINE doubles sum_error(doubles a, doubles b, doubles sum) {
    return GP_SHARED_SUM_ERROR(a, b, sum, difference, gp_hidden_one());
}

GP_INLINE doubles magnitude(doubles values) {
    return (doubles)((integers)values & INT64_MAX);
}

GP_INLINE void add_error(lane_sums *sums, doubles error) {
    doubles lo = sums->lo + error, lost = sum_error(sums->lo, error, lo);
    sums->lo = lo;
    sums->slack += magnitude(lost);
}

GP_INLINE void add(lane_sums *sums, doubles values) {
    doubles hi = sums->hi + values, error = sum_error(sums->hi, values, hi);
    sums->hi = hi;
    add_error(sums, error);
}

GP_INLINE doubles load(const void *x, gp_dtype dtype, int64_t i) {
    doubles values;
    if (dtype == GP_F64) {
        memcpy(&values, (const double *)x + i, sizeof values);
        return values;
    }
#if defined(__AVX512F__)
    return _mm512_cvtps_pd(dtype == GP_F32 ? _mm256_loadu_ps((const float *)x + i)
                                           : _mm256_cvtph_ps(_mm_loadu_si128(
                                                 (const void *)((const uint16_t *)x + i))));
#elif defined(__AVX2__)
    return _mm256_cvtps_pd(
        dtype == GP_F32 ? _mm_loadu_ps((const float *)x + i)
                        : _mm_cvtph_ps(_mm_loadl_epi64((const void *)((const uint16_t *)x + i))));
#else
    return (doubles){gp_load_double(x, dtype, i), gp_load_double(x, dtype, i + 1)};
#endif
}

/* Items, of which those that a mask drops count as zero. All but the addresses is a constant. */
typedef struct {
    const void *x;
    gp_dtype dtype;
    bool has_mask;
    const uint8_t *mask;
} run;

GP_INLINE doubles load_kept(run items, int64_t i) {
    doubles values = load(items.x, items.dtype, i);
    if (!items.has_mask)
        return values;
#if defined(__AVX512F__)
    __m128i flags = _mm_loadl_epi64((const void *)(items.mask + i));
    return _mm512_maskz_mov_pd((__mmask8)_mm_test_epi8_mask(flags, flags), values);
#elif defined(__AVX2__)
    int32_t four;
    memcpy(&four, items.mask + i, sizeof four);
    integers flags = (integers)_mm256_cvtepu8_epi64(_mm_cvtsi32_si128(four));
    return (doubles)((integers)values & (flags != 0));
#else
    return (doubles)((integers)values & (integers){-!!items.mask[i], -!!items.mask[i + 1]});
#endif
}

GP_INLINE void prefetch_step(run items, int64_t i) {
    int size = gp_dtype_size(items.dtype);
    gp_prefetch_ahead((const char *)items.x + i * size, STEP * size);
    if (items.has_mask)
        gp_prefetch_ahead(items.mask + i, 1);
}

/* Sums in double of narrower floats, or of rounding errors, are nearly always exact, and the CPU
   says when they were not. */
GP_INLINE bool add_if_exact(lane_sums *sums, run items, int64_t from, int64_t to) {
    /* The empty statements pin arithmetic to its side of each use of the flag. */
    __asm__ volatile("" : "+m"(*sums) : : "memory");
    if (gp_fp_was_inexact())
        gp_fp_reset();
    __asm__ volatile("" : : : "memory");
    doubles chains[CHAINS] = {{0}};
    for (int64_t i = from; i < to; i += STEP) {
        prefetch_step(items, i);
        for (int64_t chain = 0; chain < CHAINS; chain++)
            chains[chain] += load_kept(items, i + chain * LANES);
    }
    doubles total = (chains[0] + chains[1]) + (chains[2] + chains[3]);
    __asm__ volatile("" : "+m"(total) : : "memory");
    if (gp_fp_was_inexact())
        return false;
    add(sums, total);
    return true;
}

/* Rounding errors are so small that a bound on the error of their own sum nearly always serves. */
GP_INLINE void add_roughly(lane_sums *sums, const doubles *errors, int64_t count) {
    doubles totals[CHAINS] = {{0}}, magnitudes[CHAINS] = {{0}};
    for (int64_t i = 0; i < count; i += CHAINS)
        for (int chain = 0; chain < CHAINS; chain++) {
            totals[chain] += errors[i + chain];
            magnitudes[chain] += magnitude(errors[i + chain]);
        }
    for (int chain = 0; chain < CHAINS; chain++) {
        add(sums, totals[chain]);
        sums->slack += magnitudes[chain] * (0x1p-53 * BLOCK / STEP);
    }
}

/* TwoSum splits a block into sums and their errors. Returns whether those added up exactly. */
GP_INLINE bool add_in_two_parts(lane_sums *sums, run items, int64_t from, int64_t count,
                                bool may_be_exact) {
    doubles chains[CHAINS] = {{0}}, errors[BLOCK / LANES];
    for (int64_t i = 0; i < count; i += STEP) {
        prefetch_step(items, from + i);
        for (int64_t chain = 0; chain < CHAINS; chain++) {
            doubles values = load_kept(items, from + i + chain * LANES),
                    sum = chains[chain] + values;
            errors[i / LANES + chain] = sum_error(chains[chain], values, sum);
            chains[chain] = sum;
        }
    }
    for (int chain = 0; chain < CHAINS; chain++)
        add(sums, chains[chain]);
    if (may_be_exact && add_if_exact(sums, (run){errors, GP_F64, false, NULL}, 0, count))
        return true;
    add_roughly(sums, errors, count / LANES);
    return false;
}

/* The sum of the items that are not finite; only called when the sum as a whole is not. */
GP_INLINE double sum_specials(run items, int64_t count) {
    doubles specials = {0};
    for (int64_t i = 0; i < count; i += LANES) {
        doubles values = load_kept(items, i);
        specials += (doubles)((integers)values & (values * 0 != 0));
    }
    double special = 0;
    for (int lane = 0; lane < LANES; lane++)
        special += specials[lane];
    return special;
}

GP_INLINE gp_enclosure enclose(run items, int64_t count) {
    lane_sums sums = {{0}, {0}, {0}};
    int64_t body = count - count % STEP;
    bool is_exact = true; /* widely spread data is likely to stay so */
    for (int64_t from = 0; from < body; from += BLOCK) {
        int64_t to = gp_min(from + BLOCK, body);
        if (items.dtype == GP_F64 || !is_exact || !add_if_exact(&sums, items, from, to))
            is_exact = add_in_two_parts(&sums, items, from, to - from, is_exact);
    }

    gp_enclosure sum = {0, 0, 0, 0};
    for (int lane = 0; lane < LANES; lane++) {
        gp_enclosure_accumulate(&sum, sums.hi[lane]);
        gp_enclosure_widen(&sum, sums.lo[lane], sums.lo[lane]);
        double slack = 2 * sums.slack[lane]; /* the sum of the magnitudes was itself rounded */
        if (slack != 0)
            gp_enclosure_widen(&sum, -slack, slack);
    }
    if (!gp_is_finite(sum.hi))
        sum.special = sum_specials(items, body);
    for (int64_t i = body; i < count; i++)
        if (!items.has_mask || items.mask[i])
            gp_enclosure_add(&sum, gp_load_double(items.x, items.dtype, i));
    return sum;
}

GP_INLINE gp_enclosure enclose_as(gp_dtype dtype, const void *x, const uint8_t *mask,
                                  int64_t count) {
    return mask ? enclose((run){x, dtype, true, mask}, count)
                : enclose((run){x, dtype, false, NULL}, count);
}

gp_enclosure GP_CPU(enclose)(const void *x, const uint8_t *mask, gp_dtype dtype, int64_t count) {
    if (dtype == GP_F64)
        return enclose_as(GP_F64, x, mask, count);
    return dtype == GP_F32 ? enclose_as(GP_F32, x, mask, count)
                           : enclose_as(GP_F16, x, mask, count);
}

__attribute__((noinline)) static void add_rows(double *restrict sums, const float *x, int64_t rows,
                                               int64_t pitch, int64_t columns) {
    for (int64_t column = 0; column < columns; column += STEP) {
        int64_t first = gp_min(column, columns - STEP); /* the last step may overlap */
        doubles chains[CHAINS] = {{0}};
        for (int64_t row = 0; row < rows; row++) {
            gp_prefetch_ahead(x + row * pitch + first, STEP * sizeof *x);
            for (int64_t chain = 0; chain < CHAINS; chain++)
                chains[chain] += load(x, GP_F32, row * pitch + first + chain * LANES);
        }
        for (int64_t chain = 0; chain < CHAINS; chain++)
            memcpy(sums + first + chain * LANES, &chains[chain], sizeof(doubles));
    }
}

bool GP_CPU(sum_few_rows)(float *restrict results, const float *x, int64_t rows, int64_t pitch,
                          int64_t columns, double *restrict room) {
    if (columns < STEP)
        return false;
    if (gp_fp_was_inexact())
        gp_fp_reset();
    add_rows(room, x, rows, pitch, columns);
    if (gp_fp_was_inexact())
        return false;
    __asm__ volatile("" : : : "memory");
    int any_nan = 0;
    for (int64_t i = 0; i < columns; i++) {
        results[i] = (float)room[i];
        any_nan |= results[i] != results[i]; /* NOLINT(misc-redundant-expression): vectorises */
    }
    return !any_nan; /* which must have the same bits on every device */
}

/* A chain for each of several runs, whose sums are held between blocks. */
GP_INLINE void condense_block(doubles *restrict his, doubles *restrict los,
                              doubles *restrict slacks, const double *const *runs, int64_t from,
                              int64_t to) {
    doubles chains[CHAINS], errors[BLOCK / LANES];
    integers lane;
    for (int i = 0; i < LANES; i++)
        lane[i] = i;
    memcpy(chains, his, sizeof chains);
    int64_t count = 0;
    for (int64_t i = from; i < to; i += LANES) {
        int64_t first = gp_min(i, to - LANES); /* the last vector overlaps */
        integers is_new = lane >= i - first;
        for (int chain = 0; chain < CHAINS; chain++) {
            doubles values = (doubles)((integers)load(runs[chain], GP_F64, first) & is_new);
            doubles sum = chains[chain] + values;
            __builtin_prefetch(runs[chain] + i + CHAINS * (runs[1] - runs[0]));
            errors[count++] = sum_error(chains[chain], values, sum);
            chains[chain] = sum;
        }
    }
    memcpy(his, chains, sizeof chains);
    __asm__ volatile("" : : "r"(his), "r"(errors) : "memory");
    gp_fp_reset();
    __asm__ volatile("" : : : "memory");
    memcpy(chains, los, sizeof chains);
    for (int64_t i = 0; i < count; i += CHAINS)
        for (int chain = 0; chain < CHAINS; chain++)
            chains[chain] += errors[i + chain];
    doubles sums[CHAINS];
    memcpy(sums, chains, sizeof chains);
    __asm__ volatile("" : : "r"(sums) : "memory");
    if (gp_fp_was_inexact()) { /* as in add_roughly */
        for (int chain = 0; chain < CHAINS; chain++)
            chains[chain] = magnitude(los[chain]);
        for (int64_t i = 0; i < count; i += CHAINS)
            for (int chain = 0; chain < CHAINS; chain++)
                chains[chain] += magnitude(errors[i + chain]);
        for (int chain = 0; chain < CHAINS; chain++)
            slacks[chain] += chains[chain] * (0x1p-53 * BLOCK / STEP);
    }
    memcpy(los, sums, sizeof sums);
}

bool GP_CPU(condense_runs)(double *restrict terms, double *restrict slack, const double *x,
                           int64_t runs, int64_t pitch, int64_t length) {
    for (int64_t first = 0; first < runs; first += CHAINS) {
        const double *own[CHAINS];
        for (int chain = 0; chain < CHAINS; chain++)
            own[chain] = x + gp_min(first + chain, runs - 1) * pitch;
        doubles his[CHAINS] = {{0}}, los[CHAINS] = {{0}}, slacks[CHAINS] = {{0}};
        for (int64_t from = 0; from < length; from += BLOCK / CHAINS)
            condense_block(his, los, slacks, own, from, gp_min(from + BLOCK / CHAINS, length));
        doubles doubts = {0}; /* a sum that is not finite has NaN for its error */
        for (int chain = 0; chain < CHAINS && first + chain < runs; chain++) {
            doubts += los[chain] * 0;
            for (int64_t lane = 0; lane < LANES; lane++) {
                terms[lane * runs + first + chain] = his[chain][lane];
                terms[(LANES + lane) * runs + first + chain] = los[chain][lane];
                slack[first + chain] += slacks[chain][lane];
            }
        }
        for (int lane = 0; lane < LANES; lane++)
            if (doubts[lane] != 0)
                return false;
    }
    return true;
}
