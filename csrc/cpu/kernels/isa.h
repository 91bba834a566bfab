/* Every file in this folder is compiled once for each instruction set, named by GP_ISA. */
#ifndef GP_ISA_H
#define GP_ISA_H

#include "backend/kernels.h"

#ifdef __x86_64__
#include <immintrin.h>
#endif

#if defined(__AVX512F__)
#define GP_VECTOR_BYTES 64
#elif defined(__AVX2__)
#define GP_VECTOR_BYTES 32
#else
#define GP_VECTOR_BYTES 16
#endif

enum { GP_CACHE_LINE = 64 };
enum { GP_FIRST_BLOCK_BYTES = 512 }; /* of a scan that may end early */
enum { GP_MASK_BLOCK = 1024 };       /* items that stay in L1 while each range is tested on them */

#define GP_JOIN_(name, isa) gp_cpu_##name##_##isa
#define GP_JOIN(name, isa) GP_JOIN_(name, isa)
#define GP_CPU(name) GP_JOIN(name, GP_ISA)

/* Expands `LOOP(bits)` for an item of 1, 2, 4 or 8 bytes. */
#define GP_DISPATCH_BITS(itemsize, LOOP)                                                           \
    switch (itemsize) {                                                                            \
    case 1:                                                                                        \
        LOOP(8);                                                                                   \
        break;                                                                                     \
    case 2:                                                                                        \
        LOOP(16);                                                                                  \
        break;                                                                                     \
    case 4:                                                                                        \
        LOOP(32);                                                                                  \
        break;                                                                                     \
    default:                                                                                       \
        LOOP(64);                                                                                  \
    }

/* An output that is also an input is safe to vectorise, since each item depends on itself alone. */
#ifdef __clang__
#define GP_ITEMS_ARE_INDEPENDENT _Pragma("clang loop vectorize(assume_safety)")
#else
#define GP_ITEMS_ARE_INDEPENDENT _Pragma("GCC ivdep")
#endif

/* Once it has unrolled a short one, GCC no longer sees a loop to vectorise. */
#define GP_KEPT_AS_A_LOOP _Pragma("GCC unroll 1")

/* The hardware's own prefetcher stops at each 4 KiB boundary. */
GP_INLINE void gp_prefetch_ahead(const void *address, int bytes) {
    for (int offset = 0; offset < bytes; offset += GP_CACHE_LINE)
        __builtin_prefetch((const char *)address + 2048 + offset);
}

/* `mask` may be NULL. */
gp_enclosure GP_CPU(enclose)(const void *x, const uint8_t *mask, gp_dtype dtype, int64_t count);
/* The sum of each column, if double holds them all exactly; `room` has one for each. */
bool GP_CPU(sum_few_rows)(float *restrict results, const float *x, int64_t rows, int64_t pitch,
                          int64_t columns, double *restrict room);
/* Each run of doubles, which fills a vector, as GP_RUN_TERMS that have its sum, give or take twice
   what it adds to `slack[i]`. Term t of run i is `terms[t * runs + i]`. Returns false unless all
   are finite. */
enum { GP_RUN_TERMS = 2 * GP_VECTOR_BYTES / 8 };
bool GP_CPU(condense_runs)(double *restrict terms, double *restrict slack, const double *x,
                           int64_t runs, int64_t pitch, int64_t length);
gp_partial GP_CPU(reduce_flat)(const gp_reduction *reduction, const void *x, int64_t count,
                               int64_t first);
/* Of contiguous columns, which have at least one row. */
void GP_CPU(reduce_integer_extremes)(const gp_reduce_args *args);
/* Likewise `any` or `all`, into results. */
void GP_CPU(reduce_truths)(const gp_reduce_args *args);
gp_extreme GP_CPU(search)(const gp_reduction *reduction, const void *x, int64_t count);
int64_t GP_CPU(count_nonzero)(const void *x, gp_dtype dtype, int64_t count);
/* Sets `flags` where an item lies in one of the ranges, and clears them elsewhere. */
void GP_CPU(test_ranges)(const void *x, int64_t itemsize, int64_t count, const gp_range *ranges,
                         int range_count, uint8_t *flags);
/* Sets `flags` where an item passes the predicate; if `narrows`, only among those already set.
   Takes at most GP_MASK_BLOCK items. */
void GP_CPU(mask_items)(const void *x, int64_t itemsize, int64_t count,
                        const gp_predicate *predicate, uint8_t *flags, bool narrows);

#define GP_DECLARE_KERNEL(name)                                                                    \
    gp_status GP_CPU(name)(const gp_context *context, const gp_##name##_args *args);
#define GP_DECLARE_SCRATCH(name) int64_t GP_CPU(name##_scratch_bytes)(const gp_##name##_args *args);
GP_KERNELS(GP_DECLARE_KERNEL)
GP_CPU_KERNELS(GP_DECLARE_KERNEL)
GP_KERNELS_WITH_SCRATCH(GP_DECLARE_SCRATCH)

#endif
