/* Runs a program, block by block. A move changes only a pointer, and each result is written once:
   to the output, to its slot, or to one of two buffers that take turns as the accumulator. */
#include "cpu/kernels/evaluate.h"

/* The padding takes what a gather writes past the end, and keeps buffers in different cache sets.
 */
enum { BUFFER_BYTES = 8 * GP_BLOCK + 5 * GP_CACHE_LINE };
enum { ACCUMULATORS = 2, CONSTANTS = 3 /* as many as `choose` takes */ };

typedef struct {
    const gp_expression *x;
    char *accumulators, *slots;
    int lines_per_step; /* to prefetch */
    gp_block_reader readers[GP_MAX_ARRAYS];
    _Alignas(GP_CACHE_LINE) uint64_t constants[CONSTANTS][GP_GROUP];
} machine;

static int64_t scratch_bytes(const gp_expression *x) {
    return (int64_t)BUFFER_BYTES * (ACCUMULATORS + x->program.slots + 2 * x->array_count);
}

static bool is_one_run(const gp_view *array) {
    return array->ndim == 1 && array->strides[0] == array->itemsize;
}

static void start(machine *m, const gp_expression *x, int64_t count, char *scratch) {
    m->x = x;
    m->accumulators = scratch;
    m->slots = scratch + ACCUMULATORS * BUFFER_BYTES;
    int64_t bytes = 0;
    for (int i = 0; i < x->array_count; i++) {
        bytes += is_one_run(&x->arrays[i]) ? GP_BLOCK * x->arrays[i].itemsize : 0;
        m->readers[i].array = &x->arrays[i];
        m->readers[i].buffer = m->slots + (x->program.slots + 2 * i) * BUFFER_BYTES;
        GP_CPU(open_array)(&m->readers[i], count, m->accumulators);
    }
    m->lines_per_step = (int)gp_ceil_div(bytes / GP_CACHE_LINE, x->program.length);
}

/* Each instruction fetches its share of a later block, so that memory is busy during them all. */
typedef struct {
    const gp_view *array, *last;
    int64_t first;
    const char *next, *end;
} prefetcher;

GP_INLINE void prefetch(prefetcher *own, int lines) {
    while (lines > 0) {
        for (; own->next < own->end && lines > 0; own->next += GP_CACHE_LINE, lines--)
            __builtin_prefetch(own->next, 0, HINT);
        if (lines == 0 || own->array == own->last)
            return;
        const gp_view *array = own->array++;
        if (is_one_run(array)) {
            own->next = array->data + own->first * array->itemsize;
            own->end = own->next + GP_BLOCK * array->itemsize;
        }
    }
}

static gp_block repeated(uint64_t *group, uint64_t bits, int itemsize) {
    uint64_t word = bits * (itemsize == 1 ? 0x0101010101010101 : itemsize == 4 ? 0x100000001 : 1);
    for (int i = 0; i < GP_GROUP; i++)
        group[i] = word;
    return (gp_block){group, 0};
}

static void within(uint8_t *flags, gp_block x, const uint64_t *words, int itemsize, int64_t count) {
    GP_CPU(test_ranges)(x.data, itemsize, count, (const gp_range *)(words + 1), (int)words[0],
                        flags);
}

/* Returns where the result is: at `out`, unless that is NULL. */
static void *run_block(machine *m, int64_t first, int64_t count, void *out) {
    const gp_program *program = &m->x->program;
    const void *arrays[GP_MAX_ARRAYS];
    for (int i = 0; i < m->x->array_count; i++)
        arrays[i] = GP_CPU(read_block)(&m->readers[i], first, count, m->accumulators);

    int64_t groups = (count + GP_GROUP - 1) / GP_GROUP;
    gp_block accumulator = {m->accumulators, GP_GROUP}, flags = accumulator;
    prefetcher ahead = {m->x->arrays, m->x->arrays + m->x->array_count, first + AHEAD * GP_BLOCK,
                        NULL, NULL};
    void *result = NULL;
    for (int pc = 0, turn = 0, constant = 0; pc < program->length; pc++) {
        const gp_instruction *own = &program->code[pc];
        prefetch(&ahead, m->lines_per_step);
        gp_block source = accumulator;
        if (own->source == GP_FROM_ARRAY)
            source = (gp_block){arrays[own->index], GP_GROUP};
        else if (own->source == GP_FROM_SLOT)
            source = (gp_block){m->slots + own->index * BUFFER_BYTES, GP_GROUP};
        else if (own->source == GP_FROM_CONSTANT)
            source = repeated(m->constants[constant++ % CONSTANTS], program->constants[own->index],
                              own->itemsize);
        if (own->opcode == GP_OP_take || own->opcode == GP_OP_test) {
            *(own->opcode == GP_OP_take ? &accumulator : &flags) = source;
            continue;
        }

        result = own->is_kept                       ? m->slots + own->slot * BUFFER_BYTES
                 : out && pc == program->length - 1 ? out
                                                    : m->accumulators + (turn ^= 1) * BUFFER_BYTES;
        if (own->opcode == GP_OP_choose)
            GP_CPU(choose)(result, flags, accumulator, source, own->itemsize, groups);
        else if (own->opcode == GP_OP_within)
            within(result, accumulator, program->constants + own->index, own->itemsize,
                   groups * GP_GROUP);
        else
            GP_CPU(operations)[own->opcode](result, accumulator, source, groups);
        accumulator = (gp_block){result, GP_GROUP};
    }
    return result;
}

/* Whole groups, which can be used where they lie; and last, what is left. */
static int64_t block_length(int64_t remaining) {
    return remaining < GP_GROUP ? remaining : gp_min(GP_BLOCK, remaining - remaining % GP_GROUP);
}

int64_t GP_CPU(evaluate_scratch_bytes)(const gp_evaluate_args *args) {
    return scratch_bytes(&args->x);
}

gp_status GP_CPU(evaluate)(const gp_context *context, const gp_evaluate_args *args) {
    (void)context;
    gp_dtype dtype = args->x.program.dtype;
    machine m;
    start(&m, &args->x, args->count, args->scratch);
    for (int64_t first = 0, count; first < args->count; first += count) {
        count = block_length(args->count - first);
        char *out = (char *)args->out + first * gp_dtype_size(dtype);
        if (count >= GP_GROUP && dtype == gp_computed_dtype(dtype))
            run_block(&m, first, count, out);
        else
            GP_CPU(write_block)(out, dtype, run_block(&m, first, count, NULL), count);
    }
    return GP_OK;
}

/* Values are added several blocks at a time, which repays setting up the sum. */
enum { ADDED_BYTES = 16 << 10, SUM_SCRATCH_BYTES = ADDED_BYTES + 8 * GP_GROUP };

int64_t GP_CPU(evaluate_sum_scratch_bytes)(const gp_evaluate_sum_args *args) {
    return SUM_SCRATCH_BYTES + scratch_bytes(&args->x) +
           (args->has_mask ? scratch_bytes(&args->mask) : 0);
}

/* Turns the values that the mask drops into zeros, and returns how many it keeps. */
static int64_t select_block(void *values, int itemsize, const uint8_t *flags, int64_t count) {
    static const uint64_t ZEROS[GP_GROUP];
    GP_CPU(choose)(values, (gp_block){flags, GP_GROUP}, (gp_block){values, GP_GROUP},
                   (gp_block){ZEROS, 0}, itemsize, gp_ceil_div(count, GP_GROUP));
    uint16_t kept = 0;
    for (int64_t i = 0; i < count; i++)
        kept += flags[i];
    return kept;
}

gp_status GP_CPU(evaluate_sum)(const gp_context *context, const gp_evaluate_sum_args *args) {
    (void)context;
    gp_reduction adding = {.accumulator = args->accumulator,
                           .dtype = gp_computed_dtype(args->x.program.dtype)};
    int size = gp_dtype_size(adding.dtype);
    char *values = args->scratch, *scratch = values + SUM_SCRATCH_BYTES;
    machine of_values, of_mask;
    start(&of_values, &args->x, args->count, scratch);
    if (args->has_mask)
        start(&of_mask, &args->mask, args->count, scratch + scratch_bytes(&args->x));

    gp_partial total = gp_partial_of_nothing(args->accumulator);
    int64_t kept = 0, waiting = 0;
    for (int64_t first = 0, count; first < args->count; first += count) {
        count = block_length(args->count - first);
        const uint8_t *flags = args->has_mask ? run_block(&of_mask, first, count, NULL) : NULL;
        void *block = run_block(&of_values, first, count, values + waiting * size);
        kept += flags ? select_block(block, size, flags, count) : count;
        waiting += count;
        if ((waiting + GP_BLOCK) * size > ADDED_BYTES || first + count == args->count) {
            gp_partial part = GP_CPU(reduce_flat)(&adding, values, waiting, 0);
            gp_partial_merge(args->accumulator, &total, &part);
            waiting = 0;
        }
    }
    total.count = kept;
    *args->partial = total;
    return GP_OK;
}
