#include "exec/runner.h"

#include "base/trace.h"

#include <stdlib.h>

static bool host_needs_answer(const gp_job *job) {
    return job->commit || job->output_kind == GP_APPENDED_OUTPUT;
}

static gp_status obtain_memory(gp_runner *runner, gp_staging_need need) {
    const gp_plan *plan = runner->plan;
    gp_gpu *gpu = runner->call->gpu;
    bool streamed = plan->mode == GP_STREAMED;
    if (streamed || plan->pinned_bytes) {
        GP_TRY(gp_staging_take(gpu, plan->pinned_bytes, streamed ? plan->work_bytes : 0, need,
                               &runner->staging));
        if (!runner->staging)
            return GP_OK;
        runner->pinned = runner->staging->pinned;
    }
    runner->open = true;
    if (streamed) {
        runner->work = runner->staging->work;
        runner->chunk.context = &runner->staging->stream->context;
    } else if (plan->mode == GP_RESIDENT) {
        runner->chunk.context = &runner->call->stream->context;
        void *work = NULL;
        if (plan->work_bytes)
            GP_TRY(
                gp_allocate_or_trim(gpu, runner->chunk.context->stream, plan->work_bytes, &work));
        runner->work = work;
    } else if (plan->work_bytes) {
        runner->work = aligned_alloc(64, (size_t)plan->work_bytes);
        if (!runner->work)
            return gp_fail(GP_NO_MEMORY, "cannot allocate %lld bytes of work memory",
                           (long long)plan->work_bytes);
    }
    return GP_OK;
}

gp_status gp_runner_open(gp_runner *runner, gp_staging_need need) {
    const gp_plan *plan = runner->plan;
    bool on_cpu = plan->mode == GP_ON_CPU;
    runner->open = runner->busy = false;
    runner->staging = NULL;
    runner->work = runner->pinned = NULL;
    runner->chunk.kernels = on_cpu ? runner->call->host_kernels : gp_driver.kernels;
    runner->chunk.context = NULL;
    runner->chunk.result_buffer = NULL;
    GP_TRY(obtain_memory(runner, need));
    if (!runner->open || !host_needs_answer(runner->job))
        return GP_OK;
    if (plan->result_buffer_offset >= 0)
        runner->chunk.result_buffer =
            (on_cpu ? runner->work : runner->pinned) + plan->result_buffer_offset;
    else if (on_cpu)
        runner->chunk.result_buffer = runner->cpu_result_buffer;
    else
        return gp_result_buffer_take(&runner->chunk.result_buffer);
    return GP_OK;
}

gp_status gp_runner_close(gp_runner *runner) {
    const gp_plan *plan = runner->plan;
    if (!runner->open)
        return GP_OK;
    runner->open = false;
    if (plan->mode == GP_ON_CPU) {
        free(runner->work);
        return GP_OK;
    }
    gp_status status = gp_runner_wait(runner);
    if (runner->chunk.result_buffer && plan->result_buffer_offset < 0)
        gp_result_buffer_return(runner->chunk.result_buffer);
    if (runner->staging)
        gp_staging_return(runner->staging);
    if (plan->mode == GP_RESIDENT && runner->work)
        gp_gpu_release(runner->call->gpu, runner->chunk.context->stream, runner->work,
                       plan->work_bytes);
    return status;
}

/* The contiguous twin of `box` at `data`. */
static void packed_twin(gp_view *twin, const gp_view *box, bool keep_order, char *data,
                        gp_space space) {
    gp_view_assign(twin, box);
    gp_view_pack(twin, keep_order);
    twin->data = data;
    twin->space = space;
    twin->swapped = false;
}

static gp_space work_space(const gp_runner *runner) {
    return runner->plan->mode == GP_ON_CPU ? GP_PAGEABLE : GP_DEVICE;
}

/* `view` must be contiguous and aligned. */
static void swap_bytes(const gp_view *view) {
    int64_t items = gp_view_items(view);
#define SWAP_ALL(bits)                                                                             \
    for (int64_t i = 0; i < items; i++)                                                            \
    ((uint##bits##_t *)view->data)[i] = __builtin_bswap##bits(((uint##bits##_t *)view->data)[i])
    if (view->itemsize == 2)
        SWAP_ALL(16);
    else if (view->itemsize == 4)
        SWAP_ALL(32);
    else if (view->itemsize == 8)
        SWAP_ALL(64);
#undef SWAP_ALL
}

/* Copies within the host or within the GPU. One side is an operand's box, the other its twin. */
static gp_status copy(gp_runner *runner, const char *stage, const gp_view *to, const gp_view *from,
                      bool non_temporal) {
    gp_copy_args args;
    gp_view_assign(&args.to, to);
    gp_view_assign(&args.from, from);
    args.non_temporal = non_temporal && !from->swapped;
    gp_views_simplify_copy(&args.to, &args.from);
    bool on_gpu = to->space == GP_DEVICE;
    runner->busy |= on_gpu && runner->staging;

    gp_trace_push(stage);
    if (to->swapped)
        swap_bytes(from);
    gp_status status = (on_gpu ? gp_driver.kernels : runner->call->host_kernels)
                           ->copy(runner->chunk.context, &args);
    if (from->swapped)
        swap_bytes(to);
    gp_trace_pop();
    return status;
}

/* Copies across the link. The plan has seen to it that the two make rows at an even pitch. */
static gp_status transfer(const gp_runner *runner, const gp_view *to, const gp_view *from) {
    gp_view target, source, *both[] = {&target, &source};
    gp_view_assign(&target, to);
    gp_view_assign(&source, from);
    gp_views_follow_memory(both, 2);
    gp_views_merge_axes(both, 2);
    int last = target.ndim - 1;
    bool contiguous_rows =
        target.strides[last] == to->itemsize && source.strides[last] == to->itemsize;
    gp_transfer rows = {target.data,
                        source.data,
                        to->itemsize * (contiguous_rows ? target.shape[last] : 1),
                        contiguous_rows && last == 0 ? 1 : target.shape[0],
                        target.strides[0],
                        source.strides[0]};
    gp_trace_push(to->space == GP_DEVICE ? "upload" : "download");
    gp_status status = gp_driver.transfer(runner->chunk.context->stream, &rows);
    gp_trace_pop();
    return status;
}

/* `seen` holds the operand's box, and is left as what the kernel reads. */
static gp_status fetch(gp_runner *runner, const gp_operand *operand,
                       const gp_operand_plan *operand_plan, gp_view *seen) {
    if (operand_plan->route != GP_IN_PLACE) {
        gp_view box, staged;
        gp_view_assign(&box, seen);
        packed_twin(seen, &box, operand->strided_ok, runner->work + operand_plan->work_offset,
                    work_space(runner));
        if (operand_plan->route == GP_PACKED) {
            GP_TRY(copy(runner, "gather", seen, &box, false));
        } else if (operand_plan->route == GP_DIRECT) {
            GP_TRY(transfer(runner, seen, &box));
        } else {
            packed_twin(&staged, &box, operand->strided_ok,
                        runner->pinned + operand_plan->pinned_offset, GP_PINNED);
            /* The copy engines read it soon, and do so faster from the CPU's cache. */
            GP_TRY(copy(runner, "gather", &staged, &box, false));
            GP_TRY(transfer(runner, seen, &staged));
        }
    }
    if (!operand->promote)
        return GP_OK;
    gp_promote_args args = {operand->promoted, seen->dtype,
                            runner->work + operand_plan->promoted_offset, seen->data,
                            gp_view_items(seen)};
    seen->data = args.to;
    seen->dtype = operand->promoted;
    seen->itemsize = gp_dtype_size(operand->promoted);
    gp_view_pack(seen, false);
    return runner->chunk.kernels->promote(runner->chunk.context, &args);
}

static void prefault(const gp_runner *runner, const gp_view *box) {
    if (!runner->prefault)
        return;
    char *start, *end;
    gp_view_bounds(box, &start, &end);
    gp_trace_push("prefault");
    gp_prefault_past(runner->prefault, end);
    gp_trace_pop();
}

/* Chooses where the kernel writes. */
static void bind_output(gp_runner *runner) {
    const gp_operand *output = &runner->job->output;
    const gp_operand_plan *operand_plan = &runner->plan->output;
    gp_chunk *chunk = &runner->chunk;
    gp_view box;
    if (runner->job->output_kind != GP_APPENDED_OUTPUT) {
        gp_plan_box(runner->plan, output, chunk->index, &box);
    } else {
        gp_view_assign(&box, &output->view);
        if (operand_plan->route != GP_IN_PLACE) {
            box.ndim = 1;
            box.shape[0] = chunk->items;
        }
    }
    chunk->non_temporal = operand_plan->route == GP_IN_PLACE && runner->plan->non_temporal;
    if (operand_plan->route == GP_IN_PLACE) {
        gp_view_assign(&chunk->output, &box);
        prefault(runner, &box);
    } else if (operand_plan->route == GP_MAPPED) {
        packed_twin(&chunk->output, &box, false, runner->pinned + operand_plan->pinned_offset,
                    GP_PINNED);
    } else {
        packed_twin(&chunk->output, &box, output->strided_ok,
                    runner->work + operand_plan->work_offset, work_space(runner));
    }
}

static void staged_output(const gp_runner *runner, gp_view *staged) {
    gp_view_assign(staged, &runner->chunk.output);
    staged->data = runner->pinned + runner->plan->output.pinned_offset;
    staged->space = GP_PINNED;
}

/* Queues the steps of a tiled output that follow the kernel on its stream. */
static gp_status send_back(gp_runner *runner) {
    gp_route route = runner->plan->output.route;
    if (route == GP_IN_PLACE)
        return GP_OK;
    gp_view to;
    if (route == GP_STAGED)
        staged_output(runner, &to);
    else
        gp_plan_box(runner->plan, &runner->job->output, runner->chunk.index, &to);
    if (route != GP_PACKED)
        return transfer(runner, &to, &runner->chunk.output);
    prefault(runner, &to);
    return copy(runner, "scatter", &to, &runner->chunk.output, runner->plan->non_temporal);
}

static gp_status compute(gp_runner *runner,
                         gp_status (*run_chunk)(const gp_job *, const gp_chunk *),
                         bool writes_output) {
    gp_trace_push("kernel");
    gp_status status = run_chunk(runner->job, &runner->chunk);
    gp_trace_pop();
    return status == GP_OK && writes_output ? send_back(runner) : status;
}

gp_status gp_runner_submit(gp_runner *runner, int64_t index) {
    const gp_job *job = runner->job;
    const gp_plan *plan = runner->plan;
    gp_chunk *chunk = &runner->chunk;
    runner->busy =
        plan->mode == GP_STREAMED || (plan->mode == GP_RESIDENT && host_needs_answer(job));
    chunk->index = index;
    chunk->scratch = runner->work ? runner->work + plan->scratch_offset : NULL;
    for (int i = 0; i < job->input_count; i++)
        chunk->first = gp_plan_box(plan, &job->inputs[i], index, &chunk->inputs[i]);
    if (job->input_count == 0)
        chunk->first = gp_plan_box(plan, &job->output, index, &chunk->inputs[0]);
    chunk->items = gp_view_items(&chunk->inputs[0]);
    if (job->resume)
        gp_plan_box(plan, &job->lines, index, &chunk->lines);
    bind_output(runner);
    if (job->wants && !job->wants(job, chunk))
        return GP_OK;
    for (int i = 0; i < job->input_count; i++)
        GP_TRY(fetch(runner, &job->inputs[i], &plan->inputs[i], &chunk->inputs[i]));
    return compute(runner, job->run_chunk, job->output_kind == GP_TILED_OUTPUT && !job->resume);
}

gp_status gp_runner_resume(gp_runner *runner) {
    runner->busy = runner->plan->mode != GP_ON_CPU;
    return compute(runner, runner->job->resume, true);
}

gp_status gp_runner_wait(gp_runner *runner) {
    if (!runner->busy)
        return GP_OK;
    gp_trace_push("wait");
    gp_status status = gp_driver.stream_synchronize(runner->chunk.context->stream);
    gp_trace_pop();
    runner->busy = status != GP_OK;
    return status;
}

gp_status gp_runner_deliver(gp_runner *runner) {
    if (runner->plan->output.route != GP_STAGED)
        return GP_OK;
    gp_view box, staged;
    gp_plan_box(runner->plan, &runner->job->output, runner->chunk.index, &box);
    staged_output(runner, &staged);
    prefault(runner, &box);
    return copy(runner, "scatter", &box, &staged, runner->plan->non_temporal);
}

gp_status gp_runner_append(gp_runner *runner, int64_t items) {
    if (runner->plan->output.route == GP_IN_PLACE)
        return GP_OK;
    char *next = runner->chunk.output.data;
    for (int64_t position = runner->position, end = position + items; position < end;) {
        gp_view box, kept;
        gp_view_assign(&box, &runner->job->output.view);
        gp_view_run(&box, position, end - position);
        packed_twin(&kept, &box, false, next, runner->chunk.output.space);
        prefault(runner, &box);
        GP_TRY(copy(runner, "scatter", &box, &kept, runner->plan->non_temporal));
        position += gp_view_items(&box);
        next += gp_view_bytes(&box);
    }
    return GP_OK;
}
