/* The best items of lines that are held whole. On the CPU, threads share out the lines. */
#include "ops/order.h"

#include "backend/best_places.h"
#include "base/check.h"
#include "exec/tasks.h"

enum { TASK_ITEMS = 1 << 16 }; /* fewer do not repay waking a thread */

typedef struct {
    const gp_kernels *kernels;
    gp_best_places_args args;
    int64_t lines_each;
} all_lines;

static gp_status search_some_lines(void *state, int64_t task, void *scratch) {
    const all_lines *all = state;
    gp_best_places_args args = all->args;
    gp_line_parts *parts = &args.parts;
    int64_t line = task * all->lines_each;
    parts->lines = gp_min(all->lines_each, parts->lines - line);
    parts->x = (const char *)parts->x + line * parts->length * parts->order.itemsize;
    args.indices += line * args.k;
    args.scratch = scratch;
    return all->kernels->best_places(NULL, &args);
}

gp_status gp_top_k(gp_call *call, const gp_top_k_args *args, gp_word_sorts word_sorts) {
    if (call->gpu) {
        call->left_queued = true;
        return gp_driver.kernels->top_k(&call->stream->context, args);
    }
    GP_ASSERT(args->by_position && !args->parts.mask);
    all_lines all = {call->host_kernels,
                     {args->parts, args->k, args->indices, word_sorts, NULL},
                     gp_ceil_div(TASK_ITEMS, args->parts.length)};
    return gp_run_tasks(
        call, &(gp_tasks){search_some_lines, &all, gp_ceil_div(args->parts.lines, all.lines_each),
                          2 * gp_best_places_words(&all.args) * (int64_t)sizeof(int64_t)});
}
