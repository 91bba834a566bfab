/* Where a mask keeps much of a block, the rest of its values become zeros. Where it keeps little,
   only those items are read, and they are computed together with those of other blocks. */
#include "cpu/kernels/evaluate.h"

#include "math/bits.h"

enum { ADDED_BYTES = 8 << 10 }; /* so many at once repay setting up a sum */
enum { VALUES_BYTES = ADDED_BYTES + 8 * GP_BLOCK };

typedef struct {
    gp_reduction reduction;
    int itemsize;
    gp_machine machine;
    gp_few_items pending; /* of the last sparse block, while they are prefetched */
    int chosen;           /* items set aside in the machine */
    char *values;
    int64_t waiting; /* values yet to be added */
    gp_partial total;
} adder;

static void *room_of(const adder *own) {
    return own->values + own->waiting * own->itemsize;
}

static void add_waiting(adder *own) {
    gp_partial part = GP_CPU(reduce_flat)(&own->reduction, own->values, own->waiting, 0);
    gp_partial_merge(own->reduction.accumulator, &own->total, &part);
    own->waiting = 0;
}

static void note_values(adder *own, int64_t count) {
    own->waiting += count;
    if (own->waiting * own->itemsize >= ADDED_BYTES)
        add_waiting(own);
}

static void compute_chosen(adder *own) {
    GP_CPU(run_chosen)(&own->machine, own->chosen, room_of(own));
    note_values(own, own->chosen);
    own->chosen = 0;
}

static void choose_pending(adder *own) {
    if (own->pending.count == 0)
        return;
    if (own->chosen + own->pending.count > GP_BLOCK)
        compute_chosen(own);
    GP_CPU(choose_items)(&own->machine, &own->pending, own->chosen);
    own->chosen += own->pending.count;
}

static void add_sparse(adder *own, int64_t first, int64_t count, const uint8_t *flags) {
    choose_pending(own);
    gp_few_items *few = &own->pending;
    int kept = 0;
    for (int64_t start = 0; start < count; start += GP_GROUP) {
        uint64_t bits = 0;
        for (int i = 0; i < GP_GROUP; i += 8) {
            uint64_t word;
            memcpy(&word, flags + start + i, sizeof word);
            bits |= (uint64_t)gp_bits_of_bools(word) << i;
        }
        for (; bits; bits &= bits - 1)
            few->places[kept++] = (uint16_t)(start + __builtin_ctzll(bits));
    }
    few->first = first;
    few->length = count;
    few->count = kept;
    GP_CPU(prefetch_items)(&own->machine, few);
}

/* `flags` may be NULL. Returns how many items were selected. */
static int64_t add_block(adder *own, int64_t first, int64_t count, const uint8_t *flags) {
    static const uint64_t ZEROS[GP_GROUP];
    uint16_t kept = flags ? 0 : (uint16_t)count;
    for (int64_t i = 0; flags && i < count; i++)
        kept += flags[i];
    if (kept == 0)
        return 0;
    if (flags && kept * GP_SPARSE <= count && count >= GP_GROUP) {
        add_sparse(own, first, count, flags);
        return kept;
    }
    void *block = GP_CPU(run_block)(&own->machine, first, count, room_of(own));
    if (kept < count)
        GP_CPU(choose)(block, (gp_block){flags, GP_GROUP}, (gp_block){block, GP_GROUP},
                       (gp_block){ZEROS, 0}, own->itemsize, gp_ceil_div(count, GP_GROUP));
    note_values(own, count);
    return kept;
}

int64_t GP_CPU(evaluate_sum_scratch_bytes)(const gp_evaluate_sum_args *args) {
    return VALUES_BYTES + GP_CPU(machine_bytes)(&args->x) +
           (args->has_mask ? GP_CPU(machine_bytes)(&args->mask) : 0);
}

gp_status GP_CPU(evaluate_sum)(const gp_context *context, const gp_evaluate_sum_args *args) {
    (void)context;
    gp_dtype dtype = gp_computed_dtype(args->x.program.dtype);
    adder own = {.reduction = {.accumulator = args->accumulator, .dtype = dtype},
                 .itemsize = gp_dtype_size(dtype),
                 .values = args->scratch,
                 .total = gp_partial_of_nothing(args->accumulator)};
    char *scratch = own.values + VALUES_BYTES;
    gp_machine mask;
    GP_CPU(start_machine)(&own.machine, &args->x, args->count, scratch);
    if (args->has_mask)
        GP_CPU(start_machine)(&mask, &args->mask, args->count,
                              scratch + GP_CPU(machine_bytes)(&args->x));

    int64_t kept = 0;
    for (int64_t first = 0, count; first < args->count; first += count) {
        count = gp_block_length(args->has_mask ? &mask : &own.machine, args->count - first);
        kept += add_block(&own, first, count,
                          args->has_mask ? GP_CPU(run_block)(&mask, first, count, NULL) : NULL);
    }
    choose_pending(&own);
    if (own.chosen)
        compute_chosen(&own);
    if (own.waiting)
        add_waiting(&own);
    own.total.count = kept;
    *args->partial = own.total;
    return GP_OK;
}
