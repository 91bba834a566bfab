/* Words are made a batch at a time, by scalar multiplies, and then turned into items by SIMD. */
#include "cpu/kernels/isa.h"

enum { BATCH_WORDS = 256 };

/* `words` has `count` of them. Item i comes from draw `first + i`, and `first` begins a block. */
static void make_items(const gp_distribution *distribution, const uint64_t *restrict words,
                       int64_t count, uint64_t first, void *restrict items) {
    if (distribution->kind == GP_INTEGERS) {
#define INTEGERS(bits)                                                                             \
    for (int64_t i = 0; i < count; i++)                                                            \
    ((uint##bits##_t *)items)[i] = (uint##bits##_t)gp_bounded(distribution, words[i], first + i)
        GP_DISPATCH_BITS(gp_dtype_size(distribution->dtype), INTEGERS)
#undef INTEGERS
    } else if (distribution->kind == GP_NORMAL) {
        double normals[BATCH_WORDS] = {0};
        for (int64_t i = 0; i < count / 2; i++)
            gp_normal_pair(words[2 * i], words[2 * i + 1], &normals[2 * i]);
        if (distribution->dtype == GP_F64)
            memcpy(items, normals, (size_t)count * sizeof *normals);
        else
            for (int64_t i = 0; i < count / 2 * 2; i++)
                ((float *)items)[i] = (float)normals[i];
    } else if (distribution->dtype == GP_F64) {
        for (int64_t i = 0; i < count; i++)
            ((double *)items)[i] = gp_uniform_double(words[i]);
    } else {
        for (int64_t i = 0; i < count; i++) {
            ((float *)items)[2 * i] = gp_uniform_float((uint32_t)words[i]);
            ((float *)items)[2 * i + 1] = gp_uniform_float((uint32_t)(words[i] >> 32));
        }
    }
}

gp_status GP_CPU(random)(const gp_context *context, const gp_random_args *args) {
    (void)context;
    gp_distribution distribution = args->distribution;
    int64_t itemsize = gp_dtype_size(distribution.dtype);
    int64_t per_block = distribution.kind == GP_UNIFORM && distribution.dtype == GP_F32 ? 8 : 4;
    gp_random_block words[BATCH_WORDS / 4] = {0};
    for (int64_t done = 0; done < args->count;) {
        uint64_t draw = args->first + (uint64_t)done, block = draw / (uint64_t)per_block;
        int64_t skipped = (int64_t)(draw % (uint64_t)per_block);
        int64_t count = gp_min(args->count - done, BATCH_WORDS / 4 * per_block - skipped);
        int64_t blocks = gp_ceil_div(skipped + count, per_block);
        uint64_t items[BATCH_WORDS];
        for (int64_t i = 0; i < blocks; i++)
            words[i] = gp_block_at(distribution.key, distribution.kind, block + (uint64_t)i);
        make_items(&distribution, (const uint64_t *)words, 4 * blocks, draw - (uint64_t)skipped,
                   items);
        memcpy((char *)args->out + done * itemsize, (char *)items + skipped * itemsize,
               (size_t)(count * itemsize));
        done += count;
    }
    return GP_OK;
}
