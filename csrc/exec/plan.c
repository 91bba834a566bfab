#include "exec/plan.h"

#include "base/threads.h"
#include "exec/tiles.h"
#include "runtime/pages.h"
#include "runtime/staging_pool.h"

/* Chunk sizes count the bytes of the widest operand. */
enum {
    SMALLEST_CHUNK = 256 << 10, /* less work than this does not repay waking a thread */
    CPU_CHUNK = 1 << 20,
    CPU_PACKED_CHUNK = 256 << 10, /* the work memory stays in a core's L2 */
    STAGED_CHUNK = 2 << 20,       /* smaller ones spend the link's time in driver calls */
    SMALLEST_STREAMED_CHUNK = 1 << 20,
    DIRECT_CHUNK = 8 << 20,
    RESIDENT_CHUNK = 32 << 20,
    /* Merging a chunk's partial results costs as much as reading tens of rows. */
    REDUCED_ROWS = 1024,
    SCANNED_ROWS = 64,
    CPU_REDUCED_CHUNK = 4 << 20,
    RESIDENT_REDUCED_CHUNK = 256 << 20,
    CHUNKS_PER_WORKER = 4, /* evens out the end of a short call */
    DIRECT_WORKERS = 3,    /* they only queue copies */
    NON_TEMPORAL_BYTES = 16 << 20,
    SHORTEST_ENGINE_ROW = 1024,
    REGION_ALIGNMENT = 256,
};

int64_t gp_plan_box(const gp_plan *plan, const gp_operand *operand, int64_t index, gp_view *box) {
    const gp_view *whole = &operand->view;
    gp_view_assign(box, whole);
    int64_t position = 0, items_per_step = 1;
    bool repeats = operand->per_row;
    for (int axis = whole->ndim - 1; axis >= 0; axis--) {
        int64_t length = whole->shape[axis], tile = plan->tile[axis];
        if (tile < length) {
            int64_t tiles = gp_ceil_div(length, tile), start = index % tiles * tile;
            index /= tiles;
            box->data += start * whole->strides[axis];
            box->shape[axis] = gp_min(tile, length - start);
            position += start * items_per_step;
        }
        items_per_step *= length;
        repeats = repeats && whole->strides[axis] == 0;
        if (repeats || (operand->collapse_broadcast && whole->strides[axis] == 0))
            box->shape[axis] = 1;
    }
    return position;
}

static bool output_is_cut(const gp_job *job) {
    return job->output_kind == GP_TILED_OUTPUT || job->output_kind == GP_COMMITTED_OUTPUT;
}

/* The operands that the tiles cut, the one whose memory order matters most first. */
static int tiled_views(gp_job *job, gp_view **views) {
    int count = 0;
    if (output_is_cut(job))
        views[count++] = &job->output.view;
    for (int i = 0; i < job->input_count; i++)
        views[count++] = &job->inputs[i].view;
    return count;
}

static int64_t widest_item(const gp_job *job) {
    int64_t widest = job->reduces ? 1 : job->output.view.itemsize;
    for (int i = 0; i < job->input_count; i++) {
        const gp_operand *input = &job->inputs[i];
        widest =
            gp_max(widest, input->promote ? gp_dtype_size(input->promoted) : input->view.itemsize);
    }
    return widest;
}

/* The memory that a kernel fills for each item of a reduced output. */
static int64_t reduced_item(const gp_job *job) {
    return job->output_kind == GP_COMMITTED_OUTPUT ? job->record_bytes : job->output.view.itemsize;
}

static void choose_tile(gp_plan *plan, const gp_job *job, int64_t chunk_bytes) {
    const gp_view *whole = gp_job_shape(job);
    int64_t items = gp_max(1, chunk_bytes / widest_item(job));
    int64_t outputs = job->reduces ? chunk_bytes / reduced_item(job) : items;
    plan->chunks = 1;
    if (items >= plan->items && outputs >= plan->outputs) {
        memcpy(plan->tile, whole->shape, (size_t)whole->ndim * sizeof *plan->tile);
        return;
    }
    if (!job->reduces && !job->scans)
        gp_tile_elementwise(plan->tile, job, items);
    else if (plan->mode == GP_RESIDENT) /* only outputs that are whole can stay queued */
        gp_tile_by_lines(plan->tile, job, items, outputs, INT64_MAX);
    else
        gp_tile_by_lines(plan->tile, job, items, outputs,
                         gp_min(job->scans ? SCANNED_ROWS : REDUCED_ROWS, items / 16));
    for (int axis = 0; axis < whole->ndim; axis++)
        plan->chunks *= gp_ceil_div(whole->shape[axis], plan->tile[axis]);
}

/* Whether every box shaped like this first one, or cut short by an edge, is contiguous in C order.
 */
static bool boxes_are_contiguous(const gp_view *box, const gp_view *whole) {
    int64_t stride = box->itemsize;
    for (int axis = box->ndim - 1; axis >= 0; axis--) {
        if (box->shape[axis] == 1)
            continue;
        if (box->strides[axis] != stride)
            return false;
        stride = box->shape[axis] == whole->shape[axis] ? stride * box->shape[axis] : INT64_MIN;
    }
    return true;
}

static bool suits_kernel(const gp_operand *operand, const gp_view *box) {
    const gp_view *whole = &operand->view;
    return !whole->swapped &&
           (operand->strided_ok || (boxes_are_contiguous(box, whole) &&
                                    gp_view_alignment(whole, whole->itemsize) == whole->itemsize));
}

/* The copy engines move contiguous rows at an even pitch, and are slow on short ones. */
static bool suits_copy_engines(const gp_operand *operand, const gp_view *box) {
    int order[GP_MAX_AXES], long_axes = 0;
    gp_view_axis_order(box, order);
    int64_t row_bytes = box->itemsize;
    for (int place = box->ndim - 1; place >= 0; place--) {
        int axis = operand->strided_ok ? order[place] : place;
        int64_t stride = box->strides[axis];
        if (box->shape[axis] == 1)
            continue;
        if (long_axes == 0 ? stride != row_bytes : stride < row_bytes || stride > INT32_MAX)
            return false;
        if (++long_axes > 2 || (stride != row_bytes && row_bytes < SHORTEST_ENGINE_ROW))
            return false;
        row_bytes *= box->shape[axis];
    }
    return true;
}

static gp_route route_of(const gp_plan *plan, const gp_operand *operand, const gp_view *box) {
    if (plan->mode == GP_ON_CPU || box->space == GP_DEVICE)
        return suits_kernel(operand, box) ? GP_IN_PLACE : GP_PACKED;
    bool direct = box->space == GP_PINNED && !box->swapped && suits_copy_engines(operand, box);
    return direct ? GP_DIRECT : GP_STAGED;
}

static gp_route appended_route(const gp_plan *plan, const gp_operand *output) {
    if (plan->mode == GP_STREAMED && output->view.space != GP_DEVICE)
        return GP_MAPPED;
    bool starts_at_zero = plan->mode == GP_RESIDENT && plan->chunks == 1;
    return starts_at_zero && suits_kernel(output, &output->view) ? GP_IN_PLACE : GP_PACKED;
}

static int64_t reserve(int64_t *used, int64_t bytes) {
    int64_t offset = *used;
    *used += gp_round_up(bytes, REGION_ALIGNMENT);
    return offset;
}

static void place(gp_plan *plan, gp_operand_plan *operand_plan, int64_t bytes,
                  int64_t *pinned_bytes) {
    if (operand_plan->route != GP_IN_PLACE && operand_plan->route != GP_MAPPED)
        operand_plan->work_offset = reserve(&plan->work_bytes, bytes);
    if (operand_plan->route == GP_STAGED || operand_plan->route == GP_MAPPED)
        operand_plan->pinned_offset = reserve(pinned_bytes, bytes);
}

static void lay_out(gp_plan *plan, const gp_job *job, int64_t chunk_bytes) {
    choose_tile(plan, job, chunk_bytes);
    plan->work_bytes = plan->pinned_bytes = 0;
    int64_t chunk_items = 0;
    gp_view box;
    for (int i = 0; i < job->input_count; i++) {
        const gp_operand *input = &job->inputs[i];
        gp_plan_box(plan, input, 0, &box);
        int64_t items = gp_view_items(&box);
        chunk_items = gp_max(chunk_items, items);
        plan->inputs[i].route = route_of(plan, input, &box);
        place(plan, &plan->inputs[i], items * box.itemsize, &plan->pinned_bytes);
        if (input->promote)
            plan->inputs[i].promoted_offset =
                reserve(&plan->work_bytes, items * gp_dtype_size(input->promoted));
    }

    int64_t chunk_outputs = chunk_items;
    if (output_is_cut(job)) {
        gp_plan_box(plan, &job->output, 0, &box);
        chunk_outputs = gp_view_items(&box);
    }
    int64_t bytes = chunk_outputs * job->output.view.itemsize;
    if (job->output_kind == GP_APPENDED_OUTPUT) {
        plan->output.route = appended_route(plan, &job->output);
        bytes += plan->mode == GP_ON_CPU ? GP_COPY_IF_SLACK : 0;
    } else {
        plan->output.route =
            job->output_kind == GP_TILED_OUTPUT ? route_of(plan, &job->output, &box) : GP_IN_PLACE;
    }
    /* The inputs have left the staging before the kernel starts, so the output reuses it. */
    int64_t pinned_bytes = 0;
    place(plan, &plan->output, bytes, &pinned_bytes);
    plan->pinned_bytes = gp_max(plan->pinned_bytes, pinned_bytes);

    if (job->scans) {
        gp_plan_box(plan, &job->lines, 0, &box);
        chunk_outputs = gp_view_items(&box);
    }
    plan->scratch_offset = plan->work_bytes;
    if (job->scratch_bytes)
        reserve(&plan->work_bytes,
                job->scratch_bytes(plan->mode != GP_ON_CPU, chunk_items, chunk_outputs));
    bytes = chunk_outputs * job->record_bytes;
    plan->result_buffer_offset = -1;
    if (bytes > GP_RESULT_BUFFER_BYTES)
        plan->result_buffer_offset =
            reserve(plan->mode == GP_ON_CPU ? &plan->work_bytes : &plan->pinned_bytes, bytes);
}

static int thread_count(const gp_call *call) {
    return call->threads ? call->threads : (int)gp_min(gp_allowed_cpus(), call->cpu_quota);
}

/* `largest`, or less if that would leave workers idle. */
static int64_t shared_chunk(const gp_plan *plan, int64_t bytes, int workers, int64_t largest) {
    int64_t chunk = largest,
            smallest = plan->mode == GP_ON_CPU ? SMALLEST_CHUNK : SMALLEST_STREAMED_CHUNK;
    while (chunk > smallest && bytes / chunk < (int64_t)workers * CHUNKS_PER_WORKER)
        chunk /= 2;
    return chunk;
}

static void plan_for_cpu(gp_plan *plan, const gp_job *job, const gp_call *call, int64_t bytes) {
    plan->workers = call->chunk_bytes || bytes >= 4L * SMALLEST_CHUNK ? thread_count(call) : 1;
    if (job->most_cpu_workers)
        plan->workers = (int)gp_min(plan->workers, job->most_cpu_workers);
    int64_t largest = job->reduces && plan->outputs > 1 ? CPU_REDUCED_CHUNK : CPU_CHUNK;
    lay_out(plan, job,
            call->chunk_bytes ? call->chunk_bytes
                              : shared_chunk(plan, bytes, plan->workers, largest));
    if (!call->chunk_bytes && plan->scratch_offset && bytes > CPU_PACKED_CHUNK)
        lay_out(plan, job, CPU_PACKED_CHUNK);
}

/* Halves the chunk until a staging, and a share of what the memory limit leaves, can hold it. */
static void lay_out_within(gp_plan *plan, const gp_job *job, const gp_call *call,
                           int64_t chunk_bytes, int64_t work_bytes) {
    work_bytes = gp_min(work_bytes, gp_max(gp_gpu_room(call->gpu) / 8, GP_LEAST_CHUNK_MEMORY));
    for (;; chunk_bytes /= 2) {
        lay_out(plan, job, chunk_bytes);
        if (plan->work_bytes <= work_bytes && plan->pinned_bytes <= GP_STAGING_PINNED_BYTES &&
            gp_max(plan->work_bytes, plan->pinned_bytes) <= plan->most_bytes)
            return;
    }
}

static void plan_streamed(gp_plan *plan, const gp_job *job, const gp_call *call, int64_t bytes) {
    plan->workers = (int)gp_min(thread_count(call), GP_SHARED_STAGINGS / 2);
    int64_t chosen = call->chunk_bytes;
    lay_out_within(plan, job, call,
                   chosen ? chosen : shared_chunk(plan, bytes, plan->workers, STAGED_CHUNK),
                   GP_STAGING_WORK_BYTES);
    if (plan->pinned_bytes || chosen)
        return;
    int workers = (int)gp_min(plan->workers, DIRECT_WORKERS);
    lay_out_within(plan, job, call, shared_chunk(plan, bytes, workers, DIRECT_CHUNK),
                   GP_STAGING_WORK_BYTES);
    if (!plan->pinned_bytes)
        plan->workers = workers;
}

static void plan_resident(gp_plan *plan, const gp_job *job, const gp_call *call, int64_t bytes) {
    plan->workers = 1;
    lay_out(plan, job, INT64_MAX);
    bool must_pack = plan->scratch_offset > 0;
    if (must_pack || plan->pinned_bytes > GP_STAGING_PINNED_BYTES || plan->most_bytes < INT64_MAX ||
        (job->reduces && plan->work_bytes > gp_gpu_room(call->gpu) / 8)) {
        int64_t chunk = !must_pack || job->scans ? bytes
                        : job->reduces           ? RESIDENT_REDUCED_CHUNK
                                                 : RESIDENT_CHUNK;
        lay_out_within(plan, job, call, call->chunk_bytes ? call->chunk_bytes : chunk, INT64_MAX);
    }
}

static void note_if_pinned(gp_view *view) {
    if (view->space == GP_DEVICE || gp_view_items(view) == 0)
        return;
    char *start, *end;
    gp_view_bounds(view, &start, &end);
    gp_space first, last = GP_PAGEABLE;
    int gpu;
    gp_driver.locate(start, &first, &gpu);
    if (first == GP_PINNED)
        gp_driver.locate(end - 1, &last, &gpu);
    view->space = last == GP_PINNED ? GP_PINNED : GP_PAGEABLE;
}

void gp_plan_job(gp_plan *plan, gp_job *job, const gp_call *call, int64_t most_bytes) {
    plan->most_bytes = most_bytes;
    gp_view *views[GP_MAX_INPUTS + 2];
    int count = tiled_views(job, views);
    views[count] = &job->lines.view;
    if (!job->in_c_order && !job->reduces && !job->keeps_axes)
        gp_views_follow_memory(views, count);
    if (!job->keeps_axes)
        gp_views_merge_axes(views, count + job->scans);
    if (job->output_kind == GP_APPENDED_OUTPUT) {
        views[count] = &job->output.view;
        gp_views_merge_axes(&views[count++], 1);
    }

    plan->mode = call->gpu ? GP_RESIDENT : GP_ON_CPU;
    for (int i = job->output_kind == GP_COMMITTED_OUTPUT; call->gpu && i < count; i++) {
        note_if_pinned(views[i]);
        if (views[i]->space != GP_DEVICE)
            plan->mode = GP_STREAMED;
    }
    plan->items = gp_view_items(gp_job_shape(job));
    plan->outputs = job->reduces ? gp_view_distinct_items(&job->output.view) : plan->items;
    int64_t bytes = gp_min(plan->items, INT64_MAX / 16) * widest_item(job);
    plan->non_temporal =
        plan->outputs >= NON_TEMPORAL_BYTES / (job->reduces ? reduced_item(job) : widest_item(job));
    if (plan->mode == GP_ON_CPU)
        plan_for_cpu(plan, job, call, bytes);
    else if (plan->mode == GP_STREAMED)
        plan_streamed(plan, job, call, bytes);
    else
        plan_resident(plan, job, call, bytes);
    plan->workers = (int)gp_min(plan->workers, plan->chunks);
}

bool gp_plan_splits_lines(const gp_plan *plan, const gp_job *job) {
    const gp_view *lines = gp_job_lines(job);
    for (int axis = 0; axis < lines->ndim; axis++)
        if (lines->strides[axis] == 0 && plan->tile[axis] < lines->shape[axis])
            return true;
    return false;
}
