/* The kernel table of the pretend GPUs: the CPU's kernels, queued, on checked addresses. */
#include "fake.h"

#include <stdlib.h>

extern const gp_kernels gp_cpu_kernels_baseline;
#define CPU gp_cpu_kernels_baseline

static _Atomic int64_t extra_scratch_bytes;

/* Makes each kernel that has scratch ask for so much more, however small its chunk. */
EXPORTED void fake_demand_scratch(int64_t bytes) {
    extra_scratch_bytes = bytes;
}

/* About as much as a GPU's kernels ask for. It is only ever poisoned. */
static int64_t census_scratch_bytes(const gp_census_args *args) {
    (void)args;
    return extra_scratch_bytes;
}

static int64_t sort_scratch_bytes(const gp_sort_args *args) {
    return extra_scratch_bytes + args->length * (args->indices ? 16 : 8);
}

static int64_t copy_if_scratch_bytes(const gp_copy_if_args *args) {
    return extra_scratch_bytes + 64 + args->count / 256;
}

static int64_t cumsum_scratch_bytes(const gp_cumsum_args *args) {
    return extra_scratch_bytes + 16 + args->outer * args->rows * args->columns / 8;
}

static int64_t evaluate_scratch_bytes(const gp_evaluate_args *args) {
    return extra_scratch_bytes + (args->x.program.length > 8 ? 16 * args->x.program.length : 0);
}

static int64_t evaluate_sum_scratch_bytes(const gp_evaluate_sum_args *args) {
    return extra_scratch_bytes + (args->has_mask ? 16 * args->mask.program.length : 0);
}

static int64_t reduce_scratch_bytes(const gp_reduce_args *args) {
    int64_t items = args->outer * args->rows * args->columns;
    return extra_scratch_bytes + (gp_reduces_one_run(args) ? 0 : 16 + gp_min(items / 2, 1 << 20));
}

static void poison(void *scratch, int64_t bytes) {
    if (bytes && reachable(scratch) && reachable((char *)scratch + bytes - 1))
        memset(scratch, POISON, (size_t)bytes);
}

static void *host_memory(int64_t bytes) {
    void *memory = aligned_alloc(64, (size_t)gp_round_up(bytes + 1, 64));
    if (!memory)
        abort();
    return memory;
}

static bool reaches_mask(const gp_filter *filter) {
    return !filter->mask.data || reachable(filter->mask.data);
}

/* Each kernel of the list has a function here, which runs it if its addresses are good. */

static void run_copy(const gp_copy_args *args) {
    if (reachable(args->from.data) && reachable(args->to.data))
        CPU.copy(NULL, args);
}

/* The CPU's kernel needs room to spare, where a GPU's stops at the capacity. */
static void run_copy_if(const gp_copy_if_args *args) {
    if ((args->x && !reachable(args->x)) || !reachable(args->kept) || !reaches_mask(&args->filter))
        return;
    gp_copy_if_args roomy = *args;
    roomy.out = host_memory(args->count * args->itemsize + GP_APPEND_SLACK);
    CPU.copy_if(NULL, &roomy);
    memcpy(args->out, roomy.out, (size_t)(gp_min(*args->kept, args->capacity) * args->itemsize));
    poison(args->scratch, copy_if_scratch_bytes(args));
    free(roomy.out);
}

static void run_cumsum(const gp_cumsum_args *args) {
    if (!reachable(args->x) || !reachable(args->out ? args->out : args->totals) ||
        (args->carries && !reachable(args->carries)))
        return;
    poison(args->scratch, cumsum_scratch_bytes(args));
    gp_cumsum_args own = *args;
    own.scratch = host_memory(CPU.cumsum_scratch_bytes(args));
    CPU.cumsum(NULL, &own);
    free(own.scratch);
}

static bool reaches_arrays(const gp_expression *x) {
    for (int i = 0; i < x->array_count; i++) {
        char *start, *end;
        gp_view_bounds(&x->arrays[i], &start, &end);
        if (!reachable(start) || !reachable(end - 1))
            return false;
    }
    return true;
}

static void run_evaluate(gp_evaluate_args *args) {
    if (!reaches_arrays(&args->x) || !reachable(args->out))
        return;
    poison(args->scratch, evaluate_scratch_bytes(args));
    args->scratch = host_memory(CPU.evaluate_scratch_bytes(args));
    CPU.evaluate(NULL, args);
    free(args->scratch);
}

static void run_evaluate_sum(gp_evaluate_sum_args *args) {
    if (!reaches_arrays(&args->x) || (args->has_mask && !reaches_arrays(&args->mask)) ||
        !reachable(args->partial))
        return;
    poison(args->scratch, evaluate_sum_scratch_bytes(args));
    args->scratch = host_memory(CPU.evaluate_sum_scratch_bytes(args));
    CPU.evaluate_sum(NULL, args);
    free(args->scratch);
}

static void run_find_bins(const gp_find_bins_args *args) {
    if (reachable(args->x) && reachable(args->bins.edges) && reachable(args->codes))
        CPU.find_bins(NULL, args);
}

static bool reaches_if_given(const void *address) {
    return !address || reachable(address);
}

static void run_group_locate(const gp_group_locate_args *args) {
    /* A table that is still poisoned has no empty slot, so a search of it would never end. */
    if (!reachable(args->table.status) || args->table.status[GP_GROUP_COUNT] < 0) {
        faults++;
        return;
    }
    for (int i = 0; i < args->key_count; i++)
        if (!reachable(args->keys[i].items))
            return;
    if (reachable(args->table.slots) && reaches_if_given(args->mask) &&
        reaches_if_given(args->codes) && reaches_if_given(args->ranks) &&
        reaches_if_given(args->report))
        CPU.group_locate(NULL, args);
}

static void run_group_update(const gp_group_update_args *args) {
    for (int i = 0; i < args->field_count; i++)
        if (!reaches_if_given(args->fields[i].values) || !reaches_if_given(args->fields[i].valid))
            return;
    if (reaches_if_given(args->codes) && reaches_if_given(args->mask) && reachable(args->status) &&
        reachable(args->report))
        CPU.group_update(NULL, args);
}

static void run_group_merge(const gp_group_merge_args *args) {
    if (reachable(args->to.words) && reachable(args->from.words))
        CPU.group_merge(NULL, args);
}

static void run_group_finish(const gp_group_finish_args *args) {
    if (reachable(args->records.words) && reaches_if_given(args->order) && reachable(args->out))
        CPU.group_finish(NULL, args);
}

static void run_histogram(const gp_histogram_args *args) {
    if (reachable(args->x) && reachable(args->counts) && reachable(args->bins.edges) &&
        reaches_mask(&args->filter))
        CPU.histogram(NULL, args);
}

static bool reaches_parts(const gp_line_parts *parts) {
    int64_t last = parts->lines * parts->length - 1;
    return reachable((const char *)parts->x + last * parts->order.itemsize) &&
           (!parts->mask || reachable(parts->mask + last));
}

static void run_census(gp_census_args *args) {
    if (!reaches_parts(&args->parts) || !reachable(args->splitters) || !reachable(args->counts) ||
        (args->capacity && !reachable(args->kept)))
        return;
    args->scratch = host_memory(CPU.census_scratch_bytes(args));
    CPU.census(NULL, args);
    free(args->scratch);
}

static void run_group_maxima(const gp_group_maxima_args *args) {
    if (reaches_parts(&args->parts) && reachable(args->maxima) &&
        (!args->occupied || reachable(args->occupied)))
        CPU.group_maxima(NULL, args);
}

static void sort_on_host(gp_sort_args args) {
    args.scratch = host_memory(CPU.sort_scratch_bytes(&args));
    CPU.sort(NULL, &args);
    free(args.scratch);
}

static void store_as_its_key_stands(void *to, int64_t i, const void *from, int64_t place,
                                    const gp_order *order) {
    uint64_t bits = gp_load_bits(from, order->itemsize, place);
    bits = gp_order_item64(gp_order_key64(bits, order, order->infinity), order, order->infinity);
    memcpy((char *)to + i * order->itemsize, &bits, (size_t)order->itemsize);
}

/* It takes the caller at its promise, as a GPU may. */
static void run_sort(const gp_sort_args *args) {
    if (!reachable(args->x) || !reachable(args->values ? args->values : args->indices))
        return;
    poison(args->scratch, sort_scratch_bytes(args));
    sort_on_host(*args);
    int64_t items =
        args->values && args->promise == GP_KEYS_SUFFICE ? args->lines * args->length : 0;
    for (int64_t i = 0; i < items; i++)
        store_as_its_key_stands(args->values, i, args->values, i, &args->order);
}

static void run_take(const gp_take_args *args) {
    if (reachable(args->x) && reachable(args->out) && (!args->indices || reachable(args->indices)))
        CPU.take(NULL, args);
}

static int by_word(const void *a, const void *b) {
    return (*(const uint64_t *)a > *(const uint64_t *)b) -
           (*(const uint64_t *)a < *(const uint64_t *)b);
}

static int sort_words(void *words, intptr_t count, void *unused) {
    (void)unused;
    qsort(words, (size_t)count, sizeof(uint64_t), by_word);
    return 0;
}

static int by_half_word(const void *a, const void *b) {
    return (*(const uint32_t *)a > *(const uint32_t *)b) -
           (*(const uint32_t *)a < *(const uint32_t *)b);
}

static int sort_half_words(void *words, intptr_t count, void *unused) {
    (void)unused;
    qsort(words, (size_t)count, sizeof(uint32_t), by_half_word);
    return 0;
}

static void run_splitters(const gp_splitters_args *args) {
    if (reaches_parts(&args->parts) && reachable(args->ranks) && reachable(args->items))
        for (int64_t i = 0; i < args->parts.lines * args->count; i++)
            gp_store_splitter(args, i);
}

static int64_t *order_of(const gp_line_parts *parts, gp_order order) {
    int64_t *sorted = host_memory(8 * parts->lines * parts->length);
    sort_on_host((gp_sort_args){order, GP_ANY_ITEMS, parts->x, parts->lines, parts->length,
                                .indices = sorted, .word_sorts = {sort_half_words, sort_words}});
    return sorted;
}

/* The CPU has no kernels of its own for the next two. */
static void run_select_ranks(const gp_select_ranks_args *args) {
    const gp_line_parts *parts = &args->parts;
    if (!reaches_parts(parts) || !reachable(args->ranks) || !reachable(args->items))
        return;
    int64_t *sorted = order_of(parts, parts->order);
    for (int64_t i = 0; i < parts->lines * args->count; i++) {
        int64_t line = i / args->count, start = line * parts->length;
        int64_t place = start + sorted[start + gp_selected_rank(args, line, i % args->count)];
        store_as_its_key_stands(args->items, i, parts->x, place, &parts->order);
    }
    free(sorted);
}

static void run_top_k(const gp_top_k_args *args) {
    const gp_line_parts *parts = &args->parts;
    if (!reaches_parts(parts) || !reachable(args->indices))
        return;
    gp_order reversed = parts->order;
    reversed.flip ^= reversed.ones;
    int64_t *sorted = order_of(parts, reversed);
    for (int64_t line = 0; line < parts->lines; line++) {
        int64_t found = 0, start = line * parts->length, *best = args->indices + line * args->k;
        for (int64_t i = start; i < start + parts->length && found < args->k; i++)
            if (!parts->mask || parts->mask[start + sorted[i]])
                best[found++] = sorted[i];
        while (found < args->k)
            best[found++] = -1;
        if (args->by_position)
            sort_words(best, args->k, NULL);
    }
    free(sorted);
}

static void run_unpack_bits(const gp_unpack_bits_args *args) {
    if (reachable(args->bits) && reachable(args->out + gp_round_up(args->count, 8) - 1))
        CPU.unpack_bits(NULL, args);
}

static char *item_at(const gp_matrix *matrix, gp_dtype dtype, int64_t row, int64_t column) {
    return (char *)matrix->data +
           (row * matrix->row + column * matrix->column) * gp_dtype_size(dtype);
}

/* The CPU has no kernel of its own for this. */
static void run_matmul(const gp_matmul_args *args) {
    if (!reachable(args->out.data) ||
        (args->k > 0 && !(reachable(args->a.data) && reachable(args->b.data))))
        return;
    gp_dtype dtype = args->dtype;
    for (int64_t i = 0; i < args->m; i++)
        for (int64_t j = 0; j < args->n; j++) {
            char *out = item_at(&args->out, dtype, i, j);
            double sum = args->adds_to_out ? gp_load_double(out, dtype, 0) : 0;
            for (int64_t k = 0; k < args->k; k++)
                sum += gp_load_double(item_at(&args->a, dtype, i, k), dtype, 0) *
                       gp_load_double(item_at(&args->b, dtype, k, j), dtype, 0);
            gp_store_bits(out, dtype, gp_narrow(sum, dtype));
        }
    poison(args->scratch, args->scratch_bytes);
}

static void run_random(const gp_random_args *args) {
    if (reachable(args->out))
        CPU.random(NULL, args);
}

/* The CPU's kernel takes only even strides, so it gets a copy. Returns that. */
static char *make_even(gp_reduce_args *args) {
    int64_t outputs = args->outer * args->columns, items = outputs * args->rows;
    int64_t size = gp_dtype_size(args->sink.reduction.dtype);
    char *values = host_memory(items * (size + 1)), *flags = values + items * size;
    for (int64_t i = 0; i < items; i++) {
        gp_place at = gp_place_of_row(args, gp_place_of_output(args, i % outputs), i / outputs);
        memcpy(values + i * size, (const char *)args->x.data + at.x * size, (size_t)size);
        flags[i] = (char)(args->filter.mask.data && gp_filter_mask(&args->filter)[at.mask]);
    }
    args->x = (gp_strided){values, args->columns, outputs, 1};
    if (args->filter.mask.data)
        args->filter.mask = (gp_strided){flags, args->columns, outputs, 1};
    args->kept.count = args->reduced.count = 0;
    return values;
}

static void run_reduce(const gp_reduce_args *args) {
    if (!reachable(args->x.data) || !reaches_mask(&args->filter) ||
        !reachable(args->sink.results ? args->sink.results : args->sink.partials))
        return;
    poison(args->scratch, reduce_scratch_bytes(args));
    gp_reduce_args own = *args;
    char *copy = gp_is_uneven(args) ? make_even(&own) : NULL;
    own.scratch = host_memory(CPU.reduce_scratch_bytes(&own));
    CPU.reduce(NULL, &own);
    free(copy);
    free(own.scratch);
}

static void run_saxpy(const gp_saxpy_args *args) {
    if (reachable(args->x) && reachable(args->y) && reachable(args->out))
        CPU.saxpy(NULL, args);
}

/* As a GPU's threads do it, since the CPU's kernel takes only even strides. */
static void run_sum_exactly(const gp_sum_exactly_args *args) {
    if (!reachable(args->x.data) || !reaches_mask(&args->filter) ||
        !reachable(args->expansions ? (void *)args->expansions : args->requests))
        return;
    for (int64_t output = 0; output < args->outer * args->columns; output++)
        if (args->expansions)
            gp_expand_output(args, output);
        else if (args->requests[output].wanted)
            gp_sum_output_exactly(args, output, &args->requests[output].sum);
}

/* A launch copies its programs, which the caller is then free to drop. Returns the copy. */
static void *copy_program(gp_program *program) {
    size_t constant_bytes = (size_t)program->constant_count * sizeof *program->constants;
    size_t code_bytes = (size_t)program->length * sizeof *program->code;
    char *copy = host_memory((int64_t)(constant_bytes + code_bytes));
    program->constants = memcpy(copy, program->constants, constant_bytes);
    program->code = memcpy(copy + constant_bytes, program->code, code_bytes);
    return copy;
}

static void copy_none(void *args, void **copies) {
    (void)args, (void)copies;
}

static void copy_one(gp_evaluate_args *args, void **copies) {
    copies[0] = copy_program(&args->x.program);
}

static void copy_both(gp_evaluate_sum_args *args, void **copies) {
    copies[0] = copy_program(&args->x.program);
    copies[1] = args->has_mask ? copy_program(&args->mask.program) : NULL;
}

#define COPY_PROGRAMS(args, copies)                                                                \
    _Generic(args,                                                                                 \
        gp_evaluate_args *: copy_one,                                                              \
        gp_evaluate_sum_args *: copy_both,                                                         \
        default: copy_none)(args, copies)

#define EVERY_KERNEL(X) GP_KERNELS(X) GP_GPU_KERNELS(X)

#define DEFINE_KERNEL(name)                                                                        \
    static bool name##_has_run;                                                                    \
    typedef struct {                                                                               \
        void *workspace, *copies[2];                                                               \
        gp_##name##_args args;                                                                     \
    } name##_step;                                                                                 \
    static void step_##name(void *queued) {                                                        \
        name##_step *step = queued;                                                                \
        name##_has_run = true;                                                                     \
        if (reachable(step->workspace))                                                            \
            run_##name(&step->args);                                                               \
        free(step->copies[0]);                                                                     \
        free(step->copies[1]);                                                                     \
    }                                                                                              \
    static gp_status queue_##name(const gp_context *context, const gp_##name##_args *args) {       \
        MAY_FAIL(QUEUES);                                                                          \
        if (work_is_dropped())                                                                     \
            return GP_OK;                                                                          \
        name##_step step = {context->workspace, {NULL, NULL}, *args};                              \
        COPY_PROGRAMS(&step.args, step.copies);                                                    \
        queue_add(queue_of(context->stream), step_##name, &step, sizeof step);                     \
        return GP_OK;                                                                              \
    }
EVERY_KERNEL(DEFINE_KERNEL)

#define KERNEL(name) .name = queue_##name,
#define SCRATCH(name) .name##_scratch_bytes = name##_scratch_bytes,
const gp_kernels fake_kernels = {EVERY_KERNEL(KERNEL) GP_KERNELS_WITH_SCRATCH(SCRATCH)};

/* The name of a kernel that this process has never run, or NULL. */
EXPORTED const char *fake_unused_kernel(void) {
    LOCKED;
#define CHECK(name)                                                                                \
    if (!name##_has_run)                                                                           \
        return #name;
    EVERY_KERNEL(CHECK)
    return NULL;
}
