#include "exec/runner.h"

#include "base/trace.h"

#include <stdlib.h>

static bool host_needs_answer(const gp_job *job) {
    return job->commit || job->output_kind == GP_APPENDED_OUTPUT;
}

static gp_status obtain_memory(gp_lane *lane, gp_slot_need need) {
    const gp_plan *plan = lane->plan;
    gp_card *card = lane->call->card;
    bool streamed = plan->mode == GP_STREAMED;
    if (streamed || plan->pinned_bytes) {
        GP_TRY(gp_ring_take(card, plan->pinned_bytes, streamed ? plan->work_bytes : 0, need,
                            &lane->slot));
        if (!lane->slot)
            return GP_OK;
        lane->pinned = lane->slot->pinned;
    }
    lane->open = true;
    if (streamed) {
        lane->work = lane->slot->work;
        lane->chunk.launch = &lane->slot->stream->launch;
    } else if (plan->mode == GP_RESIDENT) {
        lane->chunk.launch = &lane->call->stream->launch;
        void *work = NULL;
        if (plan->work_bytes)
            GP_TRY(gp_allocate_or_trim(card, lane->chunk.launch->stream, plan->work_bytes, &work));
        lane->work = work;
    } else if (plan->work_bytes) {
        lane->work = aligned_alloc(64, (size_t)plan->work_bytes);
        if (!lane->work)
            return gp_fail(GP_NO_MEMORY, "cannot allocate %lld bytes of work memory",
                           (long long)plan->work_bytes);
    }
    return GP_OK;
}

gp_status gp_lane_open(gp_lane *lane, gp_slot_need need) {
    const gp_plan *plan = lane->plan;
    bool on_cpu = plan->mode == GP_ON_CPU;
    lane->open = lane->busy = false;
    lane->slot = NULL;
    lane->work = lane->pinned = NULL;
    lane->chunk.kernels = on_cpu ? lane->call->host_kernels : gp_gpu.kernels;
    lane->chunk.launch = NULL;
    lane->chunk.mailbox = NULL;
    GP_TRY(obtain_memory(lane, need));
    if (!lane->open || !host_needs_answer(lane->job))
        return GP_OK;
    if (plan->mailbox_offset >= 0)
        lane->chunk.mailbox = (on_cpu ? lane->work : lane->pinned) + plan->mailbox_offset;
    else if (on_cpu)
        lane->chunk.mailbox = lane->cpu_mailbox;
    else
        return gp_mailbox_take(&lane->chunk.mailbox);
    return GP_OK;
}

gp_status gp_lane_close(gp_lane *lane) {
    const gp_plan *plan = lane->plan;
    if (!lane->open)
        return GP_OK;
    lane->open = false;
    if (plan->mode == GP_ON_CPU) {
        free(lane->work);
        return GP_OK;
    }
    gp_status status = gp_lane_wait(lane);
    if (lane->chunk.mailbox && plan->mailbox_offset < 0)
        gp_mailbox_return(lane->chunk.mailbox);
    if (lane->slot)
        gp_ring_return(lane->slot);
    if (plan->mode == GP_RESIDENT && lane->work)
        gp_card_release(lane->call->card, lane->chunk.launch->stream, lane->work, plan->work_bytes);
    return status;
}

/* The gapless twin of `box` at `data`. */
static void packed_twin(gp_view *twin, const gp_view *box, bool keep_order, char *data,
                        gp_space space) {
    gp_view_assign(twin, box);
    gp_view_pack(twin, keep_order);
    twin->data = data;
    twin->space = space;
    twin->swapped = false;
}

static gp_space work_space(const gp_lane *lane) {
    return lane->plan->mode == GP_ON_CPU ? GP_PAGEABLE : GP_DEVICE;
}

/* `view` must be gapless and aligned. */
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

/* Copies within the host or within the card. One side is an operand's box, the other its twin. */
static gp_status copy(gp_lane *lane, const char *stage, const gp_view *to, const gp_view *from,
                      bool bypass_cache) {
    gp_copy_args args;
    gp_view_assign(&args.to, to);
    gp_view_assign(&args.from, from);
    args.bypass_cache = bypass_cache && !from->swapped;
    gp_views_simplify_copy(&args.to, &args.from);
    bool on_card = to->space == GP_DEVICE;
    lane->busy |= on_card && lane->slot;

    gp_trace_push(stage);
    if (to->swapped)
        swap_bytes(from);
    gp_status status =
        (on_card ? gp_gpu.kernels : lane->call->host_kernels)->copy(lane->chunk.launch, &args);
    if (from->swapped)
        swap_bytes(to);
    gp_trace_pop();
    return status;
}

/* Copies across the link. The plan has seen to it that the two make rows at an even pitch. */
static gp_status transfer(const gp_lane *lane, const gp_view *to, const gp_view *from) {
    gp_view target, source, *both[] = {&target, &source};
    gp_view_assign(&target, to);
    gp_view_assign(&source, from);
    gp_views_follow_memory(both, 2);
    gp_views_merge_axes(both, 2);
    int last = target.ndim - 1;
    bool gapless_rows =
        target.strides[last] == to->itemsize && source.strides[last] == to->itemsize;
    gp_transfer rows = {target.data,
                        source.data,
                        to->itemsize * (gapless_rows ? target.shape[last] : 1),
                        gapless_rows && last == 0 ? 1 : target.shape[0],
                        target.strides[0],
                        source.strides[0]};
    gp_trace_push(to->space == GP_DEVICE ? "upload" : "download");
    gp_status status = gp_gpu.transfer(lane->chunk.launch->stream, &rows);
    gp_trace_pop();
    return status;
}

/* `seen` holds the operand's box, and is left as what the kernel reads. */
static gp_status fetch(gp_lane *lane, const gp_operand *operand, const gp_leg *leg, gp_view *seen) {
    if (leg->route != GP_IN_PLACE) {
        gp_view box, staged;
        gp_view_assign(&box, seen);
        packed_twin(seen, &box, operand->any_strides, lane->work + leg->work_offset,
                    work_space(lane));
        if (leg->route == GP_PACKED) {
            GP_TRY(copy(lane, "gather", seen, &box, false));
        } else if (leg->route == GP_DIRECT) {
            GP_TRY(transfer(lane, seen, &box));
        } else {
            packed_twin(&staged, &box, operand->any_strides, lane->pinned + leg->pinned_offset,
                        GP_PINNED);
            /* The copy engines read it soon, and do so faster from the CPU's cache. */
            GP_TRY(copy(lane, "gather", &staged, &box, false));
            GP_TRY(transfer(lane, seen, &staged));
        }
    }
    if (!operand->promote)
        return GP_OK;
    gp_promote_args args = {operand->promoted, seen->dtype, lane->work + leg->promoted_offset,
                            seen->data, gp_view_items(seen)};
    seen->data = args.to;
    seen->dtype = operand->promoted;
    seen->itemsize = gp_dtype_size(operand->promoted);
    gp_view_pack(seen, false);
    return lane->chunk.kernels->promote(lane->chunk.launch, &args);
}

static void prefault(const gp_lane *lane, const gp_view *box) {
    if (!lane->prefault)
        return;
    char *start, *end;
    gp_view_bounds(box, &start, &end);
    gp_trace_push("prefault");
    gp_prefault_past(lane->prefault, end);
    gp_trace_pop();
}

/* Chooses where the kernel writes. */
static void aim(gp_lane *lane) {
    const gp_operand *output = &lane->job->output;
    const gp_leg *leg = &lane->plan->output;
    gp_chunk *chunk = &lane->chunk;
    gp_view box;
    if (lane->job->output_kind != GP_APPENDED_OUTPUT) {
        gp_plan_box(lane->plan, output, chunk->index, &box);
    } else {
        gp_view_assign(&box, &output->view);
        if (leg->route != GP_IN_PLACE) {
            box.ndim = 1;
            box.shape[0] = chunk->items;
        }
    }
    chunk->output_is_far = leg->route == GP_IN_PLACE && lane->plan->output_is_far;
    if (leg->route == GP_IN_PLACE) {
        gp_view_assign(&chunk->output, &box);
        prefault(lane, &box);
    } else if (leg->route == GP_MAPPED) {
        packed_twin(&chunk->output, &box, false, lane->pinned + leg->pinned_offset, GP_PINNED);
    } else {
        packed_twin(&chunk->output, &box, output->any_strides, lane->work + leg->work_offset,
                    work_space(lane));
    }
}

static void staged_output(const gp_lane *lane, gp_view *staged) {
    gp_view_assign(staged, &lane->chunk.output);
    staged->data = lane->pinned + lane->plan->output.pinned_offset;
    staged->space = GP_PINNED;
}

/* Queues the steps of a tiled output that follow the kernel on its stream. */
static gp_status send_back(gp_lane *lane) {
    gp_route route = lane->plan->output.route;
    if (route == GP_IN_PLACE)
        return GP_OK;
    gp_view to;
    if (route == GP_STAGED)
        staged_output(lane, &to);
    else
        gp_plan_box(lane->plan, &lane->job->output, lane->chunk.index, &to);
    if (route != GP_PACKED)
        return transfer(lane, &to, &lane->chunk.output);
    prefault(lane, &to);
    return copy(lane, "scatter", &to, &lane->chunk.output, lane->plan->output_is_far);
}

static gp_status compute(gp_lane *lane, gp_status (*launch)(const gp_job *, const gp_chunk *),
                         bool writes_output) {
    gp_trace_push("kernel");
    gp_status status = launch(lane->job, &lane->chunk);
    gp_trace_pop();
    return status == GP_OK && writes_output ? send_back(lane) : status;
}

gp_status gp_lane_submit(gp_lane *lane, int64_t index) {
    const gp_job *job = lane->job;
    const gp_plan *plan = lane->plan;
    gp_chunk *chunk = &lane->chunk;
    lane->busy = plan->mode == GP_STREAMED || (plan->mode == GP_RESIDENT && host_needs_answer(job));
    chunk->index = index;
    chunk->scratch = lane->work ? lane->work + plan->scratch_offset : NULL;
    for (int i = 0; i < job->input_count; i++)
        chunk->first = gp_plan_box(plan, &job->inputs[i], index, &chunk->inputs[i]);
    if (job->input_count == 0)
        chunk->first = gp_plan_box(plan, &job->output, index, &chunk->inputs[0]);
    chunk->items = gp_view_items(&chunk->inputs[0]);
    if (job->resume)
        gp_plan_box(plan, &job->lines, index, &chunk->lines);
    aim(lane);
    if (job->wants && !job->wants(job, chunk))
        return GP_OK;
    for (int i = 0; i < job->input_count; i++)
        GP_TRY(fetch(lane, &job->inputs[i], &plan->inputs[i], &chunk->inputs[i]));
    return compute(lane, job->launch, job->output_kind == GP_TILED_OUTPUT && !job->resume);
}

gp_status gp_lane_resume(gp_lane *lane) {
    lane->busy = lane->plan->mode != GP_ON_CPU;
    return compute(lane, lane->job->resume, true);
}

gp_status gp_lane_wait(gp_lane *lane) {
    if (!lane->busy)
        return GP_OK;
    gp_trace_push("wait");
    gp_status status = gp_gpu.stream_synchronize(lane->chunk.launch->stream);
    gp_trace_pop();
    lane->busy = status != GP_OK;
    return status;
}

gp_status gp_lane_deliver(gp_lane *lane) {
    if (lane->plan->output.route != GP_STAGED)
        return GP_OK;
    gp_view box, staged;
    gp_plan_box(lane->plan, &lane->job->output, lane->chunk.index, &box);
    staged_output(lane, &staged);
    prefault(lane, &box);
    return copy(lane, "scatter", &box, &staged, lane->plan->output_is_far);
}

gp_status gp_lane_append(gp_lane *lane, int64_t items) {
    if (lane->plan->output.route == GP_IN_PLACE)
        return GP_OK;
    char *next = lane->chunk.output.data;
    for (int64_t position = lane->position, end = position + items; position < end;) {
        gp_view box, kept;
        gp_view_assign(&box, &lane->job->output.view);
        gp_view_run(&box, position, end - position);
        packed_twin(&kept, &box, false, next, lane->chunk.output.space);
        prefault(lane, &box);
        GP_TRY(copy(lane, "scatter", &box, &kept, lane->plan->output_is_far));
        position += gp_view_items(&box);
        next += gp_view_bytes(&box);
    }
    return GP_OK;
}
