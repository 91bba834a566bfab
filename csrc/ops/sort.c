/* A GPU sorts in one step. On the CPU, threads share out short lines. They share a long one by its
   leading digit, and then its buckets, of which a long one is shared in turn. */
#include "ops/order.h"

#include "backend/radix.h"
#include "exec/tasks.h"
#include "runtime/pages.h"
#include "runtime/staging_pool.h"

#include <stdlib.h>

enum {
    TASK_ITEMS = 1 << 15, /* fewer do not repay waking a thread */
    MOST_PARTS = 64,
    DIGITS = 1 << GP_DIGIT_BITS,
};

static gp_status sort_on_gpu(gp_call *call, gp_sort_args args) {
    const gp_context *context = &call->stream->context;
    int64_t bytes = gp_driver.kernels->sort_scratch_bytes(&args);
    if (bytes)
        GP_TRY(gp_allocate_or_trim(call->gpu, context->stream, bytes, &args.scratch));
    call->left_queued = true;
    gp_status status = gp_driver.kernels->sort(context, &args);
    if (bytes)
        gp_gpu_release(call->gpu, context->stream, args.scratch, bytes);
    return status;
}

typedef struct {
    const gp_kernels *kernels;
    const gp_sort_args *args;
    int64_t lines_each;
} short_lines;

static gp_status sort_some_lines(void *state, int64_t task, void *scratch) {
    const short_lines *all = state;
    gp_sort_args args = *all->args;
    int64_t line = task * all->lines_each, first = line * args.length;
    args.lines = gp_min(all->lines_each, args.lines - line);
    args.x = (const char *)args.x + first * args.order.itemsize;
    args.values = args.values ? (char *)args.values + first * args.order.itemsize : NULL;
    args.indices = args.indices ? args.indices + first : NULL;
    args.scratch = scratch;
    return all->kernels->sort(NULL, &args);
}

/* One level of the radix sort, with a task for each part of the run. */
typedef struct {
    const gp_kernels *kernels;
    gp_status (*kernel)(const gp_context *, const gp_sort_run_args *);
    gp_sort_run_args whole;
    gp_run target;
    int64_t part_items, longest_task;
    uint64_t ranges[MOST_PARTS][2];
    bool are_in_order[MOST_PARTS];
    int64_t starts[DIGITS + 1];
    int64_t tables[][DIGITS];
} level;

static gp_status run_on_part(void *state, int64_t part, void *scratch) {
    (void)scratch;
    level *own = state;
    gp_sort_run_args args = own->whole;
    args.first_index = part * own->part_items;
    args.from = gp_run_from(args.from, args.first_index, args.order.itemsize);
    args.to = own->target;
    args.room = own->whole.count;
    args.count = gp_min(own->part_items, args.room - args.first_index);
    args.range = own->ranges[part];
    args.is_in_order = &own->are_in_order[part];
    args.table = own->tables[part];
    return own->kernel(NULL, &args);
}

static bool is_in_order(const level *own, int64_t parts) {
    for (int64_t part = 0; part < parts; part++)
        if (!own->are_in_order[part] || (part && own->ranges[part][0] < own->ranges[part - 1][1]))
            return false;
    return true;
}

/* Of a run that is in order already. */
static gp_status finish_part(void *state, int64_t part, void *scratch) {
    const level *own = state;
    gp_sort_run_args args = own->whole;
    int64_t first = args.first_index = part * own->part_items;
    args.from = gp_run_from(args.from, first, args.order.itemsize);
    args.to = gp_run_from(args.to, first, args.order.itemsize);
    args.count = gp_min(own->part_items, args.count - first);
    args.table = scratch;
    return own->kernels->sort_run(NULL, &args);
}

static gp_sort_run_args bucket_of(const level *own, int64_t digit) {
    gp_sort_run_args bucket = own->whole;
    int64_t first = own->starts[digit];
    int size = bucket.order.itemsize;
    bucket.from = gp_run_from(own->target, first, size);
    bucket.to = gp_run_from(bucket.to, first, size);
    bucket.spare = gp_run_from(bucket.spare, first, size);
    bucket.count = own->starts[digit + 1] - first;
    return bucket;
}

static gp_status sort_bucket(void *state, int64_t digit, void *scratch) {
    const level *own = state;
    gp_sort_run_args bucket = bucket_of(own, digit);
    bucket.table = scratch;
    return bucket.count > own->longest_task ? GP_OK : own->kernels->sort_run(NULL, &bucket);
}

static void share_range(level *own, int64_t parts) {
    uint64_t *range = own->ranges[0];
    for (int64_t part = 1; part < parts; part++) {
        range[0] = own->ranges[part][0] < range[0] ? own->ranges[part][0] : range[0];
        range[1] = own->ranges[part][1] > range[1] ? own->ranges[part][1] : range[1];
    }
    for (int64_t part = 1; part < parts; part++)
        memcpy(own->ranges[part], range, sizeof own->ranges[part]);
    own->whole.shift = (int)gp_max(0, gp_bit_length((range[1] - range[0]) | 1) - GP_DIGIT_BITS);
}

/* Table by table, since the same digit of each falls in the same set of the cache. */
static void counts_to_places(level *own, int64_t parts) {
    int64_t *restrict starts = own->starts;
    for (int64_t part = 0; part < parts; part++)
        for (int digit = 0; digit < DIGITS; digit++) {
            int64_t count = own->tables[part][digit];
            own->tables[part][digit] = starts[digit + 1];
            starts[digit + 1] += count;
        }
    for (int digit = 0; digit < DIGITS; digit++)
        starts[digit + 1] += starts[digit];
    for (int64_t part = 0; part < parts; part++)
        for (int digit = 0; digit < DIGITS; digit++)
            own->tables[part][digit] += starts[digit];
}

/* Of integers in a small range, whose counts say it all. */
static gp_status fill_part(void *state, int64_t part, void *scratch) {
    (void)scratch;
    level *own = state;
    gp_fill_digits_args args = own->whole;
    args.first_index = part * own->part_items;
    args.count = gp_min(own->part_items, args.count - args.first_index);
    args.range = own->ranges[0];
    args.table = own->starts;
    return own->kernels->fill_digits(NULL, &args);
}

static gp_status sort_long_run(gp_call *call, const gp_sort_run_args *run, int64_t longest_task);

/* NOLINTNEXTLINE(misc-no-recursion) */
static gp_status sort_level(gp_call *call, level *own, int64_t parts) {
    gp_tasks each_part = {run_on_part, own, parts, 0};
    own->kernel = own->kernels->key_range;
    GP_TRY(gp_run_tasks(call, &each_part));
    if (is_in_order(own, parts))
        return own->whole.from.items == own->whole.to.items
                   ? GP_OK
                   : gp_run_tasks(call, &(gp_tasks){finish_part, own, parts,
                                                    own->part_items * (int64_t)sizeof(int64_t)});
    share_range(own, parts);
    own->kernel = own->kernels->count_digits;
    GP_TRY(gp_run_tasks(call, &each_part));
    counts_to_places(own, parts);
    if (own->whole.shift == 0 && !own->whole.to.indices && !own->whole.order.infinity)
        return gp_run_tasks(call, &(gp_tasks){fill_part, own, parts, 0});
    own->kernel = own->kernels->scatter_digits;
    GP_TRY(gp_run_tasks(call, &each_part));
    if (own->whole.shift == 0 && own->target.items == own->whole.to.items)
        return GP_OK;
    GP_TRY(gp_run_tasks(
        call, &(gp_tasks){sort_bucket, own, DIGITS, own->longest_task * (int64_t)sizeof(int64_t)}));
    for (int digit = 0; digit < DIGITS; digit++) {
        gp_sort_run_args bucket = bucket_of(own, digit);
        if (bucket.count > own->longest_task)
            GP_TRY(sort_long_run(call, &bucket, own->longest_task));
    }
    return call->poll ? call->poll(call->poll_context, -1) : GP_OK;
}

/* NOLINTNEXTLINE(misc-no-recursion): each level takes 11 bits of the key */
static gp_status sort_long_run(gp_call *call, const gp_sort_run_args *run, int64_t longest_task) {
    int64_t part_items = gp_max(TASK_ITEMS, gp_ceil_div(run->count, MOST_PARTS));
    int64_t parts = gp_ceil_div(run->count, part_items);
    level *own = calloc(1, sizeof *own + (size_t)parts * sizeof own->tables[0]);
    if (!own)
        return gp_fail(GP_NO_MEMORY, "no host memory for the tables of a sort");
    own->kernels = call->host_kernels;
    own->whole = *run;
    own->target = run->from.items == run->to.items ? run->spare : run->to;
    own->part_items = part_items;
    own->longest_task = longest_task;
    gp_status status = sort_level(call, own, parts);
    free(own);
    return status;
}

static gp_status sort_long_lines(gp_call *call, const gp_sort_args *args, int64_t longest_task) {
    int64_t length = args->length, size = args->order.itemsize;
    int64_t bytes = length * (args->indices ? 8 + 2 * size : size);
    char *spare = gp_host_allocate((size_t)bytes, false);
    if (!spare)
        return gp_fail(GP_NO_MEMORY, "a sort cannot allocate %lld bytes of work memory",
                       (long long)bytes);
    gp_status status = GP_OK;
    for (int64_t line = 0; line < args->lines && status == GP_OK; line++) {
        gp_sort_run_args run = gp_run_of_line(args, line);
        run.spare = (gp_run){spare, NULL};
        if (args->indices) {
            run.spare = (gp_run){spare + 8 * length, (int64_t *)spare};
            run.to.items = run.spare.items + length * size;
        }
        status = sort_long_run(call, &run, longest_task);
    }
    free(spare);
    return status;
}

gp_status gp_sort(gp_call *call, const gp_sort_args *args) {
    int64_t items = args->lines * args->length;
    if (items == 0)
        return GP_OK;
    if (call->gpu)
        return sort_on_gpu(call, *args);
    int64_t threads = gp_call_threads(call), share = threads > 1 ? items / (4 * threads) : items;
    int64_t longest_task = gp_max(8L * TASK_ITEMS, gp_min(share, GP_LONGEST_RUN));
    if (args->length > longest_task)
        return sort_long_lines(call, args, longest_task);
    short_lines all = {call->host_kernels, args, gp_ceil_div(TASK_ITEMS, args->length)};
    return gp_run_tasks(call,
                        &(gp_tasks){sort_some_lines, &all, gp_ceil_div(args->lines, all.lines_each),
                                    all.kernels->sort_scratch_bytes(args)});
}
