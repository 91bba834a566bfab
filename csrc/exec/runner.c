#include "exec/runner.h"

#include "base/check.h"
#include "base/trace.h"
#include "exec/segments.h"
#include "math/bits.h"

#include <stdlib.h>

enum { LEAST_UPLOAD_BYTES = 2 << 20 };

static bool host_needs_answer(const gp_job *job) {
    return job->type->commit || job->appended;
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
        GP_ASSERT(runner->staging->pinned.bytes >= plan->pinned_bytes);
        runner->pinned = runner->staging->pinned.data;
    }
    runner->open = true;
    int count = plan->operand_count;
    runner->chunk.operands = GP_SMALL_ARRAY_NEW(runner->few_views, count);
    if (!runner->chunk.operands)
        return gp_fail(GP_NO_MEMORY, "no host memory for a chunk of %d operands", count);
    if (streamed) {
        GP_ASSERT(runner->staging->work_bytes >= plan->work_bytes);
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
    runner->chunk.kernels = gp_plan_kernels(plan, runner->call);
    runner->chunk.sources = &plan->sources;
    runner->chunk.on_gpu = !on_cpu;
    runner->chunk.context = NULL;
    runner->chunk.result_buffer = NULL;
    GP_TRY(obtain_memory(runner, need));
    if (!runner->open)
        return GP_OK;
    runner->chunk.scratch = plan->scratch_bytes ? runner->work + plan->scratch_offset : NULL;
    if (!host_needs_answer(runner->job))
        return GP_OK;
    if (plan->result_buffer_offset >= 0)
        runner->chunk.result_buffer =
            (on_cpu ? runner->work : runner->pinned) + plan->result_buffer_offset;
    else if (on_cpu)
        runner->chunk.result_buffer = runner->cpu_result_buffer;
    else
        return gp_result_buffer_take(runner->call->gpu, &runner->chunk.result_buffer);
    return GP_OK;
}

gp_status gp_runner_close(gp_runner *runner) {
    const gp_plan *plan = runner->plan;
    if (!runner->open)
        return GP_OK;
    runner->open = false;
    gp_small_array_free(runner->chunk.operands, runner->few_views);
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
    gp_view target, source;
    gp_view_assign(&target, to);
    gp_view_assign(&source, from);
    gp_views_follow_memory(&target, &source);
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

static gp_status gather(gp_runner *runner, const gp_view *to, const gp_view *box) {
    if (box->space != GP_SEGMENTED)
        return copy(runner, "gather", to, box, false);
    gp_trace_push("gather");
    gp_status status = gp_segments_gather(runner->call->host_kernels, to, box);
    gp_trace_pop();
    return status;
}

/* Most chunks of a segmented operand lie in one segment, where the CPU can read them. */
static bool found_in_place(gp_view *box) {
    return box->space == GP_SEGMENTED && gp_view_is_contiguous(box) && gp_segments_resolve(box);
}

/* `bits` may be `bools`. */
static void pack_bits(uint8_t *bits, const char *bools, int64_t count) {
    for (int64_t i = 0; i < count; i += 8) {
        uint64_t word = 0;
        if (i + 8 <= count)
            memcpy(&word, bools + i, 8);
        else
            memcpy(&word, bools + i, (size_t)(count - i));
        bits[i / 8] = gp_bits_of_bools(gp_normal_bools(word));
    }
}

static gp_status upload_as_bits(gp_runner *runner, const gp_view *to, const gp_view *staged,
                                const gp_view *box) {
    bool lies_packed =
        box->space != GP_SEGMENTED && gp_view_is_contiguous(box) && gp_view_is_contiguous(staged);
    if (!lies_packed)
        GP_TRY(gather(runner, staged, box));
    int64_t count = gp_view_items(box), bytes = gp_ceil_div(count, 8);
    pack_bits((uint8_t *)staged->data, lies_packed ? box->data : staged->data, count);
    gp_view sent, arrived;
    gp_view_of_array(&sent, staged->data, GP_U8, bytes);
    gp_view_of_array(&arrived, to->data + 8 * bytes, GP_U8, bytes);
    arrived.space = GP_DEVICE;
    GP_TRY(transfer(runner, &arrived, &sent));
    gp_unpack_bits_args args = {(const uint8_t *)arrived.data, (uint8_t *)to->data, count};
    return gp_driver.kernels->unpack_bits(runner->chunk.context, &args);
}

static gp_status send_upload(const gp_runner *runner, gp_transfer *pending) {
    if (pending->row_bytes == 0)
        return GP_OK;
    gp_trace_push("upload");
    gp_status status = gp_driver.transfer(runner->chunk.context->stream, pending);
    gp_trace_pop();
    pending->row_bytes = 0;
    return status;
}

/* Threads take turns in the driver, so small inputs that lie side by side go in one call. */
static gp_status join_upload(const gp_runner *runner, gp_transfer *pending, char *to,
                             const char *from, int64_t bytes) {
    int64_t offset = gp_round_up(pending->row_bytes, GP_REGION_ALIGNMENT);
    if (offset == 0 || to != (char *)pending->to + offset ||
        from != (const char *)pending->from + offset) {
        GP_TRY(send_upload(runner, pending));
        *pending = (gp_transfer){to, from, .rows = 1};
        offset = 0;
    }
    pending->row_bytes = pending->to_pitch = pending->from_pitch = offset + bytes;
    return pending->row_bytes < LEAST_UPLOAD_BYTES ? GP_OK : send_upload(runner, pending);
}

/* Turns operand `i` of the chunk from its box into what the kernel reads, once `pending` is sent.
 */
static gp_status fetch(gp_runner *runner, int i, gp_transfer *pending) {
    const gp_operand *operand = gp_plan_operand(runner->plan, runner->job, i);
    const gp_operand_plan *own = &runner->plan->operands[i];
    gp_view box, staged, *seen = &runner->chunk.operands[i];
    if (own->route == GP_IN_PLACE || (own->route == GP_PACKED && found_in_place(seen)))
        return GP_OK;
    gp_view_assign(&box, seen);
    packed_twin(seen, &box, operand->strided_ok && own->route != GP_EVALUATED,
                runner->work + own->work_offset, work_space(runner));
    GP_ASSERT(own->work_offset + gp_view_bytes(seen) <= runner->plan->scratch_offset);
    if (own->route == GP_EVALUATED) {
        gp_trace_push("evaluate");
        gp_status status = gp_chunk_evaluate(runner->job, &runner->chunk, i, i);
        gp_trace_pop();
        return status;
    }
    if (own->route == GP_PACKED)
        return gather(runner, seen, &box);
    if (own->route == GP_DIRECT)
        return transfer(runner, seen, &box);
    GP_ASSERT(own->pinned_offset + gp_view_bytes(seen) <= runner->plan->pinned_bytes);
    packed_twin(&staged, &box, operand->strided_ok, runner->pinned + own->pinned_offset, GP_PINNED);
    if (own->route == GP_AS_BITS)
        return upload_as_bits(runner, seen, &staged, &box);
    /* The copy engines read it soon, and do so faster from the CPU's cache. */
    GP_TRY(gather(runner, &staged, &box));
    return join_upload(runner, pending, seen->data, staged.data, gp_view_bytes(seen));
}

/* Before writing `box`, of operand `i`. */
static void prefault(const gp_runner *runner, int i, const gp_view *box) {
    gp_prefault *own = runner->prefaults ? &runner->prefaults[i - runner->job->inputs] : NULL;
    if (!own || !own->start)
        return;
    char *start, *end;
    gp_view_bounds(box, &start, &end);
    gp_trace_push("prefault");
    gp_prefault_past(own, end);
    gp_trace_pop();
}

/* Chooses where the kernel writes operand `i`. */
static void bind_output(gp_runner *runner, int i) {
    const gp_operand *output = &runner->job->operands[i];
    const gp_operand_plan *own = &runner->plan->operands[i];
    gp_chunk *chunk = &runner->chunk;
    gp_view box, *seen = &chunk->operands[i];
    if (!runner->job->appended) {
        gp_chunk_box(chunk, output, &box);
    } else {
        gp_view_assign(&box, &output->view);
        if (own->route != GP_IN_PLACE) {
            box.ndim = 1;
            box.shape[0] = chunk->items;
        }
    }
    chunk->non_temporal &= own->route == GP_IN_PLACE;
    if (own->route == GP_IN_PLACE) {
        gp_view_assign(seen, &box);
        prefault(runner, i, &box);
    } else if (own->route == GP_MAPPED) {
        packed_twin(seen, &box, false, runner->pinned + own->pinned_offset, GP_PINNED);
    } else {
        packed_twin(seen, &box, output->strided_ok, runner->work + own->work_offset,
                    work_space(runner));
    }
}

static void staged_output(const gp_runner *runner, int i, gp_view *staged) {
    gp_view_assign(staged, &runner->chunk.operands[i]);
    staged->data = runner->pinned + runner->plan->operands[i].pinned_offset;
    staged->space = GP_PINNED;
}

static void note_write(const gp_runner *runner, const gp_view *output) {
    if (runner->call->has_written && runner->call->gpu && output->space != GP_DEVICE)
        *runner->call->has_written = true;
}

/* Queues the steps of a tiled output that follow the kernel on its stream. */
static gp_status send_back(gp_runner *runner, int i) {
    gp_route route = runner->plan->operands[i].route;
    if (route == GP_IN_PLACE)
        return GP_OK;
    gp_view to, *written = &runner->chunk.operands[i];
    if (route == GP_STAGED) {
        staged_output(runner, i, &to);
    } else {
        gp_chunk_box(&runner->chunk, &runner->job->operands[i], &to);
        note_write(runner, &to);
    }
    if (route != GP_PACKED)
        return transfer(runner, &to, written);
    prefault(runner, i, &to);
    return copy(runner, "scatter", &to, written, runner->plan->non_temporal);
}

/* What a kernel may assume. */
static inline bool suits_kernels(const gp_job *job, const gp_chunk *chunk) {
    for (int i = 0; i < gp_job_tiled_operands(job); i++) {
        const gp_view *seen = &chunk->operands[i];
        if (job->operands[i].unevaluated)
            continue;
        if (seen->swapped || (seen->space == GP_DEVICE) != chunk->on_gpu)
            return false;
        if (!job->operands[i].strided_ok &&
            (!gp_view_is_contiguous(seen) ||
             (uintptr_t)seen->data % (uintptr_t)gp_item_alignment(seen)))
            return false;
    }
    return chunk->items > 0;
}

static gp_status compute(gp_runner *runner, gp_status (*step)(const gp_job *, const gp_chunk *),
                         bool writes_outputs) {
    const gp_job *job = runner->job;
    GP_ASSERT(suits_kernels(job, &runner->chunk));
    gp_trace_push("kernel");
    gp_status status = step(job, &runner->chunk);
    gp_trace_pop();
    GP_TRY(status);
    for (int i = job->inputs; writes_outputs && i < gp_job_tiled_operands(job); i++)
        GP_TRY(send_back(runner, i));
    return GP_OK;
}

gp_status gp_runner_submit(gp_runner *runner, int64_t index) {
    const gp_job *job = runner->job;
    const gp_plan *plan = runner->plan;
    gp_chunk *chunk = &runner->chunk;
    GP_ASSERT(runner->open && index < plan->chunks);
    runner->busy =
        plan->mode == GP_STREAMED || (plan->mode == GP_RESIDENT && host_needs_answer(job));
    gp_plan_locate(plan, job, index, chunk);
    chunk->non_temporal = plan->non_temporal;
    for (int i = job->inputs; i < job->inputs + job->outputs; i++)
        bind_output(runner, i);
    for (int i = 0; i < job->inputs; i++)
        gp_chunk_box(chunk, &job->operands[i], &chunk->operands[i]);
    if (job->type->wants && !job->type->wants(job, chunk))
        return GP_OK;
    for (int i = job->inputs + job->outputs; i < plan->operand_count; i++)
        gp_chunk_box(chunk, gp_plan_operand(plan, job, i), &chunk->operands[i]);
    gp_transfer pending = {.row_bytes = 0};
    for (int i = 0; i < plan->operand_count; i++)
        if (gp_is_fetched(job, i))
            GP_TRY(fetch(runner, i, &pending));
    GP_TRY(send_upload(runner, &pending));
    for (int i = 0; plan->sources.exist && i < job->inputs; i++)
        if (!gp_is_fetched(job, i))
            GP_TRY(fetch(runner, i, &pending));
    return compute(runner, job->type->run_chunk, !job->type->resume);
}

gp_status gp_runner_resume(gp_runner *runner) {
    runner->busy = runner->plan->mode != GP_ON_CPU;
    return compute(runner, runner->job->type->resume, true);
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
    const gp_job *job = runner->job;
    for (int i = job->inputs; i < gp_job_tiled_operands(job); i++) {
        if (runner->plan->operands[i].route != GP_STAGED)
            continue;
        GP_ASSERT(!runner->busy);
        gp_view box, staged;
        gp_chunk_box(&runner->chunk, &job->operands[i], &box);
        staged_output(runner, i, &staged);
        note_write(runner, &box);
        prefault(runner, i, &box);
        GP_TRY(copy(runner, "scatter", &box, &staged, runner->plan->non_temporal));
    }
    return GP_OK;
}

gp_status gp_runner_append(gp_runner *runner, int64_t items) {
    int i = runner->job->inputs;
    GP_ASSERT(items >= 0 && items <= runner->chunk.items);
    if (runner->plan->operands[i].route == GP_IN_PLACE)
        return GP_OK;
    const gp_view *written = &runner->chunk.operands[i];
    char *next = written->data;
    for (int64_t position = runner->position, end = position + items; position < end;) {
        gp_view box, kept;
        gp_view_assign(&box, &runner->job->operands[i].view);
        gp_view_run(&box, position, end - position);
        packed_twin(&kept, &box, false, next, written->space);
        note_write(runner, &box);
        prefault(runner, i, &box);
        GP_TRY(copy(runner, "scatter", &box, &kept, runner->plan->non_temporal));
        position += gp_view_items(&box);
        next += gp_view_bytes(&box);
    }
    return GP_OK;
}
