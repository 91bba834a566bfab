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
enum { GP_MASK_BLOCK = 1024 }; /* items that stay in L1 while each range is tested on them */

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

/* The hardware's own prefetcher stops at each 4 KiB boundary. */
GP_INLINE void gp_prefetch_ahead(const void *address, int bytes) {
    for (int offset = 0; offset < bytes; offset += GP_CACHE_LINE)
        __builtin_prefetch((const char *)address + 2048 + offset);
}

gp_enclosure GP_CPU(enclose)(const void *x, gp_dtype dtype, int64_t count);
/* The sum of each column, if double holds them all exactly; `room` has one for each. */
bool GP_CPU(sum_few_rows)(float *restrict results, const float *x, int64_t rows, int64_t pitch,
                          int64_t columns, double *restrict room);
gp_partial GP_CPU(reduce_flat)(const gp_reduction *reduction, const void *x, int64_t count,
                               int64_t first);
void GP_CPU(mask_items)(const void *x, int64_t itemsize, int64_t count,
                        const gp_predicate *predicate, uint8_t *flags);

gp_status GP_CPU(reduce)(const gp_context *context, const gp_reduce_args *args);
gp_status GP_CPU(sum_exactly)(const gp_context *context, const gp_reduce_args *args);
gp_status GP_CPU(saxpy)(const gp_context *context, const gp_saxpy_args *args);
gp_status GP_CPU(promote)(const gp_context *context, const gp_promote_args *args);
gp_status GP_CPU(copy)(const gp_context *context, const gp_copy_args *args);
gp_status GP_CPU(mask)(const gp_context *context, const gp_mask_args *args);
gp_status GP_CPU(copy_if)(const gp_context *context, const gp_copy_if_args *args);
gp_status GP_CPU(random)(const gp_context *context, const gp_random_args *args);
gp_status GP_CPU(cumsum)(const gp_context *context, const gp_cumsum_args *args);
gp_status GP_CPU(histogram)(const gp_context *context, const gp_histogram_args *args);
gp_status GP_CPU(group_sum)(const gp_context *context, const gp_group_sum_args *args);
gp_status GP_CPU(group_sum_finish)(const gp_context *context, const gp_group_sum_finish_args *args);

#endif
