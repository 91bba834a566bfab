/* Reductions of one contiguous run, as loops that the compiler vectorises. */
#include "cpu/kernels/isa.h"

enum {
    SUM_BLOCK = 1 << 15, /* so many 16-bit items add up in 32 bits */
    PRODUCT_LANES = GP_VECTOR_BYTES / 4,
};

static __int128 integer_sum(const void *x, gp_dtype dtype, int64_t from, int64_t to) {
#define SUM(Item, Sum)                                                                             \
    do {                                                                                           \
        Sum sum = 0;                                                                               \
        for (int64_t i = from; i < to; i++)                                                        \
            sum += ((const Item *)x)[i];                                                           \
        return sum;                                                                                \
    } while (0)
    switch (dtype) {
    case GP_I8:
        SUM(int8_t, int32_t);
    case GP_I16:
        SUM(int16_t, int32_t);
    case GP_I32:
        SUM(int32_t, int64_t);
    case GP_U8:
        SUM(uint8_t, uint32_t);
    case GP_U16:
        SUM(uint16_t, uint32_t);
    case GP_U32:
        SUM(uint32_t, uint64_t);
    default:
        break;
    }
#undef SUM
    /* The high halves have room to add up, and with the wrapped sum they give the low halves'. */
    uint64_t bias = dtype == GP_I64 ? gp_sign_bit(GP_I64) : 0, wrapped = 0, high = 0;
    for (int64_t i = from; i < to; i++) {
        uint64_t biased = ((const uint64_t *)x)[i] ^ bias;
        wrapped += biased;
        high += biased >> 32;
    }
    return ((__int128)high << 32) + (wrapped - (high << 32)) - (__int128)bias * (to - from);
}

int64_t GP_CPU(count_nonzero)(const void *x, gp_dtype dtype, int64_t count) {
    int64_t total = 0, i = 0;
    /* Counters as wide as the items keep every lane busy; bytes are emptied before they wrap. */
#define COUNT(bits)                                                                                \
    do {                                                                                           \
        typedef uint##bits##_t Items __attribute__((vector_size(GP_VECTOR_BYTES)));                \
        const uint##bits##_t *items = x, value_bits = (uint##bits##_t)gp_value_bits(dtype);        \
        enum { LANES = GP_VECTOR_BYTES * 8 / (bits) };                                             \
        while (count - i >= LANES) {                                                               \
            Items counts = {0}, loaded;                                                            \
            for (int64_t end = gp_min(count - LANES + 1, i + 255L * LANES); i < end; i += LANES) { \
                memcpy(&loaded, items + i, sizeof loaded);                                         \
                counts -= (Items)((loaded & value_bits) != 0);                                     \
            }                                                                                      \
            for (int lane = 0; lane < LANES; lane++)                                               \
                total += (int64_t)counts[lane];                                                    \
        }                                                                                          \
        for (; i < count; i++)                                                                     \
            total += (items[i] & value_bits) != 0;                                                 \
    } while (0)
    GP_DISPATCH_BITS(gp_dtype_size(dtype), COUNT)
#undef COUNT
    return total;
}

static uint64_t integer_product(const void *x, gp_dtype dtype, int64_t count) {
    uint64_t products[4] = {1, 1, 1, 1};
    int64_t i = 0;
#define MULTIPLY(Item)                                                                             \
    do {                                                                                           \
        for (; i + 4 <= count; i += 4)                                                             \
            for (int chain = 0; chain < 4; chain++)                                                \
                products[chain] *= (uint64_t)((const Item *)x)[i + chain];                         \
        for (; i < count; i++)                                                                     \
            products[0] *= (uint64_t)((const Item *)x)[i];                                         \
    } while (0)
#define MULTIPLY_BITS(bits)                                                                        \
    if (gp_is_signed(dtype))                                                                       \
        MULTIPLY(int##bits##_t);                                                                   \
    else                                                                                           \
        MULTIPLY(uint##bits##_t)
    GP_DISPATCH_BITS(gp_dtype_size(dtype), MULTIPLY_BITS)
#undef MULTIPLY_BITS
#undef MULTIPLY
    return products[0] * products[1] * products[2] * products[3];
}

/* The product of at most GP_FACTORS_PER_RESCALE items in each lane. */
GP_INLINE gp_product multiply_block(const void *x, gp_dtype dtype, int64_t from, int64_t to) {
    double hi[PRODUCT_LANES], lo[PRODUCT_LANES] = {0};
    int64_t exponent[PRODUCT_LANES] = {0}, saw[PRODUCT_LANES] = {0}, i = from;
    for (int lane = 0; lane < PRODUCT_LANES; lane++)
        hi[lane] = 1;
    for (; i + PRODUCT_LANES <= to; i += PRODUCT_LANES) {
        GP_KEPT_AS_A_LOOP for (int lane = 0; lane < PRODUCT_LANES; lane++) {
            gp_product next =
                gp_product_times((gp_product){hi[lane], lo[lane], exponent[lane], saw[lane]},
                                 gp_load_double(x, dtype, i + lane));
            hi[lane] = next.hi;
            lo[lane] = next.lo;
            exponent[lane] = next.exponent;
            saw[lane] = next.saw;
        }
    }
    gp_product product = gp_product_of_nothing();
    for (; i < to; i++)
        product = gp_product_times(product, gp_load_double(x, dtype, i));
    product = gp_product_rescale(product);
    for (int lane = 0; lane < PRODUCT_LANES; lane++)
        product = gp_product_merge(product, gp_product_rescale((gp_product){
                                                hi[lane], lo[lane], exponent[lane], saw[lane]}));
    return product;
}

static gp_product float_product(const void *x, gp_dtype dtype, int64_t count) {
    gp_product product = gp_product_of_nothing();
    int64_t block = (int64_t)GP_FACTORS_PER_RESCALE * PRODUCT_LANES;
    for (int64_t from = 0; from < count; from += block) {
        int64_t to = gp_min(from + block, count);
        product =
            gp_product_merge(product, dtype == GP_F64   ? multiply_block(x, GP_F64, from, to)
                                      : dtype == GP_F32 ? multiply_block(x, GP_F32, from, to)
                                                        : multiply_block(x, GP_F16, from, to));
    }
    return product;
}

/* For `any` or `all`, it counts only until that is decided. */
static int64_t deciding_count(const void *x, gp_dtype dtype, int64_t count, bool needs_all) {
    int64_t total = 0, size = gp_dtype_size(dtype), block = GP_FIRST_BLOCK_BYTES / size;
    for (int64_t from = 0; from < count && total == (needs_all ? from : 0); block *= 4) {
        block = gp_min(block, count - from);
        total += GP_CPU(count_nonzero)((const char *)x + from * size, dtype, block);
        from += block;
    }
    return total;
}

gp_partial GP_CPU(reduce_flat)(const gp_reduction *reduction, const void *x, int64_t count,
                               int64_t first) {
    gp_dtype dtype = reduction->dtype;
    gp_reduce_op op = reduction->op;
    gp_partial partial = gp_partial_of_nothing(reduction->accumulator);
    partial.count = count;
    switch (reduction->accumulator) {
    case GP_FLOAT_SUM:
        partial.enclosure = GP_CPU(enclose)(x, NULL, dtype, count);
        break;
    case GP_INTEGER_SUM:
        for (int64_t from = 0; from < count; from += SUM_BLOCK)
            partial.total += integer_sum(x, dtype, from, gp_min(from + SUM_BLOCK, count));
        break;
    case GP_NONZERO_COUNT:
        partial.total = op == GP_ANY || op == GP_ALL || op == GP_PROD
                            ? deciding_count(x, dtype, count, op != GP_ANY)
                            : GP_CPU(count_nonzero)(x, dtype, count);
        break;
    case GP_FLOAT_PRODUCT:
        partial.product = float_product(x, dtype, count);
        break;
    case GP_INTEGER_PRODUCT:
        partial.wrapped_product = integer_product(x, dtype, count);
        break;
    default:
        partial.extreme = GP_CPU(search)(reduction, x, count);
        partial.extreme.index += first;
    }
    return partial;
}
