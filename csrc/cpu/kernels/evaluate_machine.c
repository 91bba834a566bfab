/* Runs a program on a block. A move changes only a pointer, and each result is written once: to the
   output, to its slot, or to one of two buffers that take turns as the accumulator. */
#include "cpu/kernels/evaluate.h"

/* The padding takes what a gather writes past the end, and keeps buffers in different cache sets.
 */
enum { BUFFER_BYTES = 8 * GP_BLOCK + 5 * GP_CACHE_LINE };
enum { NARROW_BLOCK_BYTES = 4 * GP_BLOCK };
enum { ACCUMULATORS = 2, BUFFERS_PER_ARRAY = 3 /* its reader's two, and one for chosen items */ };
enum { BLOCKS_AHEAD = 2, LINES_IN_FLIGHT = 16 /* a longer burst of prefetches stalls a core */ };

int64_t GP_CPU(machine_bytes)(const gp_expression *x) {
    return (int64_t)BUFFER_BYTES *
           (ACCUMULATORS + x->program.slots + BUFFERS_PER_ARRAY * x->array_count);
}

static bool is_one_run(const gp_view *array) {
    return array->ndim == 1 && array->strides[0] == array->itemsize;
}

static void start(gp_machine *m, const gp_expression *x, int64_t count, char *scratch) {
    int block = m->narrow_operations ? NARROW_BLOCK_BYTES / (int)x->arrays[0].itemsize : GP_BLOCK;
    m->x = x;
    m->accumulators = scratch;
    m->slots = scratch + ACCUMULATORS * BUFFER_BYTES;
    m->item_bytes = 0;
    for (int i = 0; i < x->array_count; i++) {
        m->item_bytes += is_one_run(&x->arrays[i]) ? (int)x->arrays[i].itemsize : 0;
        m->readers[i].array = &x->arrays[i];
        m->readers[i].buffer = m->slots + (x->program.slots + BUFFERS_PER_ARRAY * i) * BUFFER_BYTES;
        gp_dtype dtype = x->arrays[i].dtype;
        m->readers[i].size = gp_dtype_size(m->narrow_operations ? dtype : gp_computed_dtype(dtype));
        GP_CPU(open_array)(&m->readers[i], count, block, m->accumulators);
    }
    int lines_per_step = m->item_bytes * (block / GP_CACHE_LINE) / m->length;
    m->block = lines_per_step > LINES_IN_FLIGHT && !m->narrow_operations ? block / 2 : block;
}

void GP_CPU(start_machine)(gp_machine *m, const gp_expression *x, int64_t count, char *scratch) {
    m->narrow_operations = NULL;
    m->length = x->program.length;
    start(m, x, count, scratch);
}

bool GP_CPU(start_narrow_machine)(gp_machine *m, const gp_expression *x, int64_t count,
                                  char *scratch) {
    m->narrow_operations = GP_CPU(narrow_operations)(x);
    m->length = GP_CPU(narrow_length)(&x->program);
    if (m->narrow_operations)
        start(m, x, count, scratch);
    return m->narrow_operations != NULL;
}

/* Each instruction fetches its share of a later block, so that memory is busy during them all. */
typedef struct {
    const gp_view *array, *last;
    int64_t first, count;
    int lines_per_step;
    const char *next, *end;
} prefetcher;

GP_INLINE void prefetch(prefetcher *own) {
    for (int lines = own->lines_per_step;;) {
        for (; own->next < own->end && lines > 0; own->next += GP_CACHE_LINE, lines--)
            __builtin_prefetch(own->next);
        if (lines == 0 || own->array == own->last)
            return;
        const gp_view *array = own->array++;
        if (is_one_run(array)) {
            own->next = array->data + own->first * array->itemsize;
            own->end = own->next + own->count * array->itemsize;
        }
    }
}

static gp_block repeated(uint64_t *group, uint64_t bits, int itemsize) {
    uint64_t ones = UINT64_MAX >> (64 - 8 * itemsize);
    uint64_t word = (bits & ones) * (itemsize == 1   ? 0x0101010101010101
                                     : itemsize == 2 ? 0x1000100010001
                                     : itemsize == 4 ? 0x100000001
                                                     : 1);
    for (int i = 0; i < GP_GROUP; i++)
        group[i] = word;
    return (gp_block){group, 0};
}

static void within(uint8_t *flags, gp_block x, const uint64_t *words, int itemsize, int64_t count) {
    uint16_t narrowed[GP_BLOCK];
    if (itemsize < 4) {
        GP_CPU(write_block)(narrowed, itemsize == 1 ? GP_U8 : GP_U16, x.data, count);
        x.data = narrowed;
    }
    GP_CPU(test_ranges)(x.data, itemsize, count, (const gp_range *)(words + 1), (int)words[0],
                        flags);
}

static void *run(gp_machine *m, const void *const *arrays, int64_t count, void *out,
                 prefetcher ahead) {
    const gp_program *program = &m->x->program;
    int64_t groups = (count + GP_GROUP - 1) / GP_GROUP;
    gp_block accumulator = {m->accumulators, GP_GROUP}, flags = accumulator;
    void *result = NULL;
    for (int pc = 0, turn = 0, constant = 0; pc < m->length; pc++) {
        const gp_instruction *own = &program->code[pc];
        int itemsize =
            m->narrow_operations && own->itemsize == 4 ? m->readers[0].size : own->itemsize;
        prefetch(&ahead);
        gp_block source = accumulator;
        if (own->source == GP_FROM_ARRAY)
            source = (gp_block){arrays[own->index], GP_GROUP};
        else if (own->source == GP_FROM_SLOT)
            source = (gp_block){m->slots + own->index * BUFFER_BYTES, GP_GROUP};
        else if (own->source == GP_FROM_CONSTANT)
            source = repeated(m->constants[constant++ % GP_LIVE_CONSTANTS],
                              program->constants[own->index], itemsize);
        if (own->opcode == GP_OP_take || own->opcode == GP_OP_test) {
            *(own->opcode == GP_OP_take ? &accumulator : &flags) = source;
            continue;
        }

        result = own->is_kept                 ? m->slots + own->slot * BUFFER_BYTES
                 : out && pc == m->length - 1 ? out
                                              : m->accumulators + (turn ^= 1) * BUFFER_BYTES;
        if (own->opcode == GP_OP_choose)
            GP_CPU(choose)(result, flags, accumulator, source, itemsize, groups);
        else if (own->opcode == GP_OP_within)
            within(result, accumulator, program->constants + own->index, own->itemsize,
                   groups * GP_GROUP);
        else if (m->narrow_operations && m->narrow_operations[own->opcode])
            m->narrow_operations[own->opcode](result, accumulator, source, groups);
        else
            GP_CPU(operations)[own->opcode](result, accumulator, source, groups);
        accumulator = (gp_block){result, GP_GROUP};
    }
    return result;
}

void *GP_CPU(run_block)(gp_machine *m, int64_t first, int64_t count, void *out) {
    const gp_expression *x = m->x;
    const void *arrays[GP_MAX_ARRAYS];
    for (int i = 0; i < x->array_count; i++)
        arrays[i] = GP_CPU(read_block)(&m->readers[i], first, count, m->accumulators);
    int lines = m->item_bytes * (int)count / GP_CACHE_LINE;
    prefetcher ahead = {x->arrays, x->arrays + x->array_count, first + BLOCKS_AHEAD * count, count,
                        .lines_per_step = lines / m->length + 1};
    return run(m, arrays, count, out, ahead);
}

int64_t GP_CPU(run_one_operation)(gp_machine *m, int64_t count, char *out) {
    const gp_instruction *code = m->x->program.code;
    if (m->length != 2 || code[0].source != GP_FROM_ARRAY || code[1].opcode == GP_OP_within)
        return 0;
    const bool has_two = code[1].source == GP_FROM_ARRAY;
    const gp_view *x = &m->x->arrays[code[0].index],
                  *y = has_two ? &m->x->arrays[code[1].index] : x;
    const int size = m->readers[code[0].index].size;
    if (!is_one_run(x) || !is_one_run(y) || x->dtype != y->dtype || x->dtype == GP_BOOL ||
        x->itemsize != size)
        return 0;
    gp_block_operation *operation = GP_CPU(operations)[code[1].opcode];
    if (m->narrow_operations && m->narrow_operations[code[1].opcode])
        operation = m->narrow_operations[code[1].opcode];
    gp_block b = {y->data, GP_GROUP};
    if (code[1].source == GP_FROM_CONSTANT)
        b = repeated(m->constants[0], m->x->program.constants[code[1].index], size);
    const int step = GP_GROUP * (size < 4 ? 4 / size : 1),
              out_size = gp_dtype_size(m->x->program.dtype);
    int64_t first = 0;
    for (; first + step <= count; first += step) {
        gp_block a = {x->data + first * size, GP_GROUP};
        b.data = b.step ? y->data + first * size : b.data;
        gp_prefetch_ahead(a.data, step * size);
        if (has_two)
            gp_prefetch_ahead(b.data, step * size);
        operation(out + first * out_size, a, b, step / GP_GROUP);
    }
    return first;
}

void GP_CPU(prefetch_items)(const gp_machine *m, const gp_few_items *few) {
    for (const gp_view *array = m->x->arrays; array < m->x->arrays + m->x->array_count; array++)
        for (int k = 0; k < few->count && is_one_run(array); k++)
            __builtin_prefetch(array->data + (few->first + few->places[k]) * array->itemsize);
}

void GP_CPU(choose_items)(gp_machine *m, const gp_few_items *few, int earlier) {
    for (int i = 0; i < m->x->array_count; i++) {
        const void *from =
            GP_CPU(read_block)(&m->readers[i], few->first, few->length, m->accumulators);
        void *to = m->readers[i].buffer + 2 * BUFFER_BYTES;
#define PICK(bits)                                                                                 \
    for (int k = 0; k < few->count; k++)                                                           \
    ((uint##bits##_t *)to)[earlier + k] = ((const uint##bits##_t *)from)[few->places[k]]
        GP_DISPATCH_BITS(m->readers[i].size, PICK)
#undef PICK
    }
}

void GP_CPU(run_chosen)(gp_machine *m, int count, void *out) {
    const void *arrays[GP_MAX_ARRAYS];
    for (int i = 0; i < m->x->array_count; i++)
        arrays[i] = m->readers[i].buffer + 2 * BUFFER_BYTES;
    run(m, arrays, count, out, (prefetcher){.lines_per_step = 0});
}
