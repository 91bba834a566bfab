#include "exec/plan.h"

#include "exec/routes.h"
#include "exec/tiles.h"
#include "runtime/pages.h"
#include "runtime/staging_pool.h"

/* Chunk sizes count the bytes of the widest operand, and suit a job of up to USUAL_OPERANDS. */
enum {
    USUAL_OPERANDS = 3,
    SMALLEST_CHUNK = 256 << 10, /* less work than this does not repay waking a thread */
    CPU_CHUNK = 1 << 20,
    CPU_PACKED_CHUNK = 256 << 10, /* the work memory stays in a core's L2 */
    CPU_RUN_CHUNK = 64 << 10,
    STAGED_CHUNK = 2 << 20, /* smaller ones spend the link's time in driver calls */
    SMALLEST_STREAMED_CHUNK = 1 << 20,
    DIRECT_CHUNK = 8 << 20,
    RESIDENT_CHUNK = 32 << 20,         /* what is evaluated stays in the L2 cache */
    RESIDENT_PACKED_CHUNK = 256 << 20, /* smaller ones spend their time between kernels */
    CHUNKS_PER_WORKER = 4,             /* evens out the end of a short call */
    DIRECT_WORKERS = 3,                /* they only queue copies */
    NON_TEMPORAL_BYTES = 16 << 20,
    FEWEST_CROSSED_ROWS = 64,
    MOST_REPEATS = 128,
    RESIDENT_INPUT_CHUNKS = 16, /* in one chunk, where only a small output for each line crosses */
};

typedef struct {
    gp_plan *plan;
    const gp_job *job;
    const gp_call *call;
    int64_t item_bytes, bytes;        /* that chunk sizes count, for an item and for the job */
    int64_t most_bytes, staged_bytes; /* the latter of a chunk's inputs */
    bool has_resident_inputs;
    gp_chunk largest;
} planner;

static bool has_shape_of(const gp_view *view, const gp_view *other) {
    bool same = view->ndim == other->ndim;
    for (int axis = 0; same && axis < view->ndim; axis++)
        same = view->shape[axis] == other->shape[axis];
    return same;
}

/* NULL if there is none. Any is a fault in the operation, not in what the user passed. */
static const char *flaw_of(const gp_job *job, const gp_call *call) {
    if (!job->type->run_chunk || gp_job_tiled_operands(job) < 1 || gp_job_shape(job)->ndim < 1)
        return "it has nothing to run, or no axis to cut";
    if (job->appended && job->outputs != 1)
        return "it appends, but not to one output";
    if (job->type->resume && !job->type->commit)
        return "it resumes without a commit";
    const gp_view *lines = job->tiling.lines;
    if (lines ? !has_shape_of(lines, gp_job_shape(job)) : job->tiling.whole_lines)
        return "its lines do not have its shape";
    for (int i = 0; i < job->inputs + job->outputs; i++) {
        const gp_operand *operand = &job->operands[i];
        if (i < gp_job_tiled_operands(job) && !has_shape_of(&operand->view, gp_job_shape(job)))
            return "its operands differ in shape";
        if (operand->view.space == GP_DERIVED && i >= job->inputs)
            return "an output is derived";
        if (operand->view.space == GP_DEVICE && !call->gpu)
            return "an operand is on a GPU, but the call is not";
    }
    return NULL;
}

static gp_status refuse(const char *flaw) {
    return gp_fail(GP_BAD_VALUE, "internal error: a job is not valid, since %s", flaw);
}

void gp_plan_locate(const gp_plan *plan, const gp_job *job, int64_t index, gp_chunk *chunk) {
    const gp_view *whole = gp_job_shape(job);
    chunk->index = index;
    chunk->first = 0;
    chunk->items = 1;
    int64_t items_per_step = 1;
    for (int axis = whole->ndim - 1; axis >= 0; axis--) {
        int64_t length = whole->shape[axis], tile = plan->tile[axis], start = 0;
        if (tile < length) {
            int64_t tiles = gp_ceil_div(length, tile);
            start = index % tiles * tile;
            index /= tiles;
        }
        chunk->start[axis] = start;
        chunk->shape[axis] = gp_min(tile, length - start);
        chunk->items *= chunk->shape[axis];
        chunk->first += start * items_per_step;
        items_per_step *= length;
    }
}

const gp_kernels *gp_plan_kernels(const gp_plan *plan, const gp_call *call) {
    return plan->mode == GP_ON_CPU ? call->host_kernels : gp_driver.kernels;
}

static int64_t item_bytes(const gp_plan *plan, const gp_job *job) {
    int64_t widest = 1, all = 0;
    for (int i = 0; i < plan->operand_count; i++) {
        const gp_operand *operand = gp_plan_operand(plan, job, i);
        const gp_view *view = &operand->view;
        /* Some have an item only for each line, or row, or column. */
        if (i >= job->inputs && operand->broadcast != GP_REPEAT_BROADCAST &&
            (!gp_is_fetched(job, i) || gp_view_distinct_items(view) < plan->items))
            continue;
        widest = gp_max(widest, view->itemsize);
        all += operand->unevaluated ? 0 : view->itemsize;
    }
    return gp_max(widest, all / USUAL_OPERANDS);
}

/* One that is read across the order of the job's axes; or NULL. */
static const gp_view *crossing_input(const gp_plan *plan, const gp_job *job, int64_t items) {
    const gp_view *whole = gp_job_shape(job);
    for (int i = 0; i < plan->operand_count && !job->tiling.c_order; i++) {
        const gp_view *view = &gp_plan_operand(plan, job, i)->view;
        if (!gp_is_fetched(job, i) || !gp_view_runs_across(view))
            continue;
        /* Enough whole rows serve a GPU as well as a square, and leave the output contiguous. */
        int64_t rows = items;
        for (int axis = gp_view_fastest_axis(view) + 1; axis < whole->ndim; axis++)
            rows /= whole->shape[axis];
        if (plan->mode != GP_RESIDENT || !plan->sources.exist || rows < FEWEST_CROSSED_ROWS)
            return view;
    }
    return NULL;
}

/* The axis along which a source from the host repeats a long row; or -1. */
static int repeating_axis(const gp_plan *plan, const gp_job *job, int64_t items) {
    for (int i = 0; i < plan->sources.count && plan->mode == GP_STREAMED && !job->tiling.c_order;
         i++) {
        const gp_view *view = &plan->sources.operands[i].view;
        int64_t row_items = 1;
        for (int axis = view->ndim - 1; axis >= 0 && view->space != GP_DEVICE; axis--) {
            if (view->strides[axis] == 0 && row_items > items)
                return axis;
            row_items *= view->strides[axis] ? view->shape[axis] : 1;
        }
    }
    return -1;
}

static void choose_tile(const planner *p, int64_t chunk_bytes) {
    gp_plan *plan = p->plan;
    const gp_tiling *tiling = &p->job->tiling;
    const gp_view *whole = gp_job_shape(p->job);
    int64_t items = gp_max(1, chunk_bytes / p->item_bytes);
    if (plan->mode == GP_STREAMED && p->has_resident_inputs && tiling->line_bytes)
        items = gp_min(items, plan->items) * RESIDENT_INPUT_CHUNKS;
    if (plan->sources.exist)
        items = gp_min(items, GP_MOST_EVALUATED);
    int64_t lines = tiling->line_bytes ? chunk_bytes / tiling->line_bytes : items;
    plan->chunks = 1;
    if (items >= plan->items && lines >= plan->lines) {
        memcpy(plan->tile, whole->shape, (size_t)whole->ndim * sizeof *plan->tile);
        return;
    }
    /* A chunk takes a part of many repetitions, so that the part crosses the link once for all. */
    int repeating = repeating_axis(plan, p->job, items);
    int64_t repeats =
        repeating < 0 ? 1 : gp_min(whole->shape[repeating], gp_min(items, MOST_REPEATS));
    items /= repeats;
    if (!tiling->lines)
        gp_tile_elementwise(plan->tile, whole, crossing_input(plan, p->job, items), items);
    else if (tiling->min_lines)
        gp_tile_across_lines(plan->tile, p->job, items);
    else if (p->has_resident_inputs) /* only lines that are whole can stay queued */
        gp_tile_by_lines(plan->tile, p->job, items, lines, INT64_MAX);
    else
        gp_tile_by_lines(plan->tile, p->job, items, lines, gp_min(tiling->min_rows, items / 16));
    if (repeating >= 0)
        plan->tile[repeating] = gp_max(plan->tile[repeating], repeats);
    for (int axis = 0; axis < whole->ndim; axis++)
        plan->chunks *= gp_ceil_div(whole->shape[axis], plan->tile[axis]);
}

static int64_t reserve(int64_t *used, int64_t bytes) {
    int64_t offset = *used;
    *used += gp_round_up(bytes, GP_REGION_ALIGNMENT);
    return offset;
}

/* Chooses an operand's route and memory, and describes it as the kernel will see it. */
static void place(planner *p, int i, int64_t *pinned_bytes) {
    gp_plan *plan = p->plan;
    const gp_operand *operand = gp_plan_operand(plan, p->job, i);
    gp_operand_plan *own = &plan->operands[i];
    gp_view *seen = &p->largest.operands[i];
    int64_t slack = 0;
    if (!p->job->appended || i != p->job->inputs) {
        gp_chunk_box(&p->largest, operand, seen);
        own->route = gp_route_of(plan->mode, operand, own->pinned, seen);
    } else {
        gp_view_assign(seen, &operand->view);
        seen->ndim = 1;
        seen->shape[0] = p->largest.items;
        own->route = gp_appended_route(plan, operand);
        slack = plan->mode == GP_ON_CPU ? GP_APPEND_SLACK : 0;
    }
    if (own->route == GP_STAGED && seen->dtype == GP_BOOL && gp_is_fetched(p->job, i))
        own->route = GP_AS_BITS;
    if (own->route != GP_IN_PLACE) {
        int64_t bytes = gp_view_bytes(seen) + slack;
        if (own->route != GP_MAPPED) /* bits arrive after the bools that they become */
            own->work_offset = reserve(
                &plan->work_bytes, own->route == GP_AS_BITS ? 9 * gp_ceil_div(bytes, 8) : bytes);
        if (own->route == GP_STAGED || own->route == GP_AS_BITS || own->route == GP_MAPPED)
            own->pinned_offset = reserve(pinned_bytes, bytes);
        gp_view_pack(seen, operand->strided_ok && own->route != GP_EVALUATED);
    }
}

/* Inputs are evaluated before the job's own kernels run, so all share the scratch memory. */
static int64_t scratch_bytes(const planner *p) {
    const gp_job *job = p->job;
    int64_t most = job->type->scratch_bytes ? job->type->scratch_bytes(job, &p->largest) : 0;
    for (int i = 0; i < job->inputs; i++)
        if (p->plan->operands[i].route == GP_EVALUATED)
            most = gp_max(most, gp_evaluation_scratch_bytes(job, &p->largest, i, i));
    return most;
}

static void lay_out(planner *p, int64_t chunk_bytes) {
    gp_plan *plan = p->plan;
    const gp_job *job = p->job;
    choose_tile(p, chunk_bytes);
    gp_plan_locate(plan, job, 0, &p->largest);
    int64_t pinned_in = 0, pinned_out = 0;
    plan->work_bytes = 0;
    for (int i = 0; i < plan->operand_count; i++)
        if (gp_is_fetched(job, i))
            place(p, i, &pinned_in);
    for (int i = 0; i < job->inputs + job->outputs; i++)
        if (!gp_is_fetched(job, i))
            place(p, i, &pinned_out);
    plan->pinned_bytes = gp_max(pinned_in, pinned_out);
    p->staged_bytes = pinned_in;

    plan->scratch_bytes = scratch_bytes(p);
    plan->scratch_offset = reserve(&plan->work_bytes, plan->scratch_bytes);
    int64_t result_bytes = gp_chunk_line_count(job, &p->largest) * job->result_bytes;
    plan->result_buffer_offset = -1;
    if (result_bytes > GP_RESULT_BUFFER_BYTES)
        plan->result_buffer_offset = reserve(
            plan->mode == GP_ON_CPU ? &plan->work_bytes : &plan->pinned_bytes, result_bytes);
}

static bool packs_an_operand(const gp_plan *plan) {
    return plan->scratch_offset > 0;
}

/* `largest`, or less if that would leave workers idle. */
static int64_t shared_chunk(const planner *p, int workers, int64_t largest) {
    int64_t chunk = largest;
    int64_t smallest = p->plan->mode == GP_ON_CPU ? SMALLEST_CHUNK : SMALLEST_STREAMED_CHUNK;
    while (chunk > smallest && p->bytes < chunk * workers * CHUNKS_PER_WORKER)
        chunk /= 2;
    return chunk;
}

static void plan_for_cpu(planner *p) {
    gp_plan *plan = p->plan;
    const gp_tiling *tiling = &p->job->tiling;
    int64_t chosen = p->call->chunk_bytes;
    plan->workers = chosen || p->bytes >= 4L * SMALLEST_CHUNK ? gp_call_threads(p->call) : 1;
    if (tiling->max_cpu_workers)
        plan->workers = (int)gp_min(plan->workers, tiling->max_cpu_workers);
    int64_t largest = tiling->cpu_chunk_bytes ? tiling->cpu_chunk_bytes : CPU_CHUNK;
    lay_out(p, chosen ? chosen : shared_chunk(p, plan->workers, largest));
    if (chosen || !packs_an_operand(plan) || p->bytes <= CPU_PACKED_CHUNK)
        return;
    /* Only a narrow operand, such as a mask, is packed. */
    if (plan->scratch_offset <= gp_min(CPU_PACKED_CHUNK, p->largest.items * p->item_bytes / 4))
        return;
    /* A smaller chunk may lie within one run of a sliced array, and so need no packing. That would
       not repay cutting many lines shorter. */
    bool may_shrink =
        !plan->sources.exist && (!tiling->lines || gp_view_distinct_items(tiling->lines) == 1);
    for (int64_t chunk = CPU_PACKED_CHUNK; may_shrink && chunk >= CPU_RUN_CHUNK; chunk /= 2) {
        lay_out(p, chunk);
        if (!packs_an_operand(plan))
            return;
    }
    lay_out(p, CPU_PACKED_CHUNK);
}

/* Halves the chunk until it fits `most_work`, a staging buffer, and a share of the GPU's room. */
static gp_status lay_out_within(planner *p, int64_t chunk_bytes, int64_t most_work) {
    gp_plan *plan = p->plan;
    lay_out(p, 0);
    if (plan->work_bytes > most_work || plan->pinned_bytes > GP_STAGING_PINNED_BYTES)
        return gp_fail(GP_NO_MEMORY,
                       "one item of %d operands needs %lld bytes on the GPU and %lld pinned, which "
                       "is more than a staging buffer holds",
                       plan->operand_count, (long long)plan->work_bytes,
                       (long long)plan->pinned_bytes);
    /* Below twice what one item needs, smaller chunks would cost much and save little. So that one
       always fits, and the loop ends. If it is more than there is, the allocation says so. */
    int64_t share = gp_max(gp_gpu_room(p->call->gpu) / 8, GP_LEAST_CHUNK_MEMORY);
    int64_t work = gp_min(most_work, gp_max(gp_min(share, p->most_bytes), 2 * plan->work_bytes));
    int64_t pinned = gp_min(GP_STAGING_PINNED_BYTES, gp_max(p->most_bytes, 2 * plan->pinned_bytes));
    for (;; chunk_bytes /= 2) {
        lay_out(p, chunk_bytes);
        if (plan->work_bytes <= work && plan->pinned_bytes <= pinned)
            return GP_OK;
    }
}

static gp_status plan_streamed(planner *p) {
    gp_plan *plan = p->plan;
    plan->workers = (int)gp_min(gp_call_threads(p->call), GP_SHARED_STAGINGS / 2);
    int64_t chosen = p->call->chunk_bytes;
    int64_t chunk = chosen ? chosen : shared_chunk(p, plan->workers, STAGED_CHUNK);
    GP_TRY(lay_out_within(p, chunk, GP_STAGING_WORK_BYTES));
    /* Where only inputs cross, they set the pace, and are fastest while they stay in the caches. */
    if (!chosen && p->job->outputs == 0 && p->staged_bytes > STAGED_CHUNK * 3 / 2)
        GP_TRY(lay_out_within(p, chunk / 2, GP_STAGING_WORK_BYTES));
    if (plan->pinned_bytes || chosen)
        return GP_OK;
    int workers = (int)gp_min(plan->workers, DIRECT_WORKERS);
    GP_TRY(lay_out_within(p, shared_chunk(p, workers, DIRECT_CHUNK), GP_STAGING_WORK_BYTES));
    if (!plan->pinned_bytes)
        plan->workers = workers;
    return GP_OK;
}

static int64_t resident_chunk_bytes(const planner *p) {
    if (p->job->tiling.resident_chunk_bytes)
        return p->job->tiling.resident_chunk_bytes;
    for (int i = 0; i < p->plan->operand_count; i++)
        if (p->plan->operands[i].route == GP_PACKED)
            return RESIDENT_PACKED_CHUNK;
    return RESIDENT_CHUNK;
}

static gp_status plan_resident(planner *p) {
    gp_plan *plan = p->plan;
    if (!p->call->stream)
        return refuse("it is to be queued, but the call has no stream");
    plan->workers = 1;
    lay_out(p, INT64_MAX);
    int64_t wanted = resident_chunk_bytes(p);
    bool packs = packs_an_operand(plan) || p->job->tiling.bounds_scratch;
    if (!packs && plan->pinned_bytes <= GP_STAGING_PINNED_BYTES && p->most_bytes == INT64_MAX &&
        (!p->job->tiling.line_bytes || plan->work_bytes <= gp_gpu_room(p->call->gpu) / 8))
        return GP_OK;
    bool packs_little = !p->job->tiling.bounds_scratch && plan->scratch_offset <= wanted;
    int64_t chunk = !packs || packs_little ? gp_max(p->bytes, wanted) : wanted;
    return lay_out_within(p, p->call->chunk_bytes ? p->call->chunk_bytes : chunk, INT64_MAX);
}

static bool splits_lines(const gp_plan *plan, const gp_view *lines) {
    for (int axis = 0; axis < lines->ndim; axis++)
        if (lines->strides[axis] == 0 && plan->tile[axis] < lines->shape[axis])
            return true;
    return false;
}

static void choose_mode(planner *p) {
    gp_plan *plan = p->plan;
    const gp_job *job = p->job;
    const gp_call *call = p->call;
    plan->mode = call->gpu ? GP_RESIDENT : GP_ON_CPU;
    p->has_resident_inputs = call->gpu != NULL;
    for (int i = 0; i < plan->operand_count; i++) {
        const gp_view *view = &gp_plan_operand(plan, job, i)->view;
        bool crosses = call->gpu && view->space != GP_DEVICE && view->space != GP_DERIVED;
        plan->operands[i].pinned = crosses && gp_is_pinned(view);
        if (crosses)
            plan->mode = GP_STREAMED;
        p->has_resident_inputs &= !(crosses && gp_is_fetched(job, i));
    }
}

static gp_status plan_chunks(planner *p) {
    gp_plan *plan = p->plan;
    const gp_job *job = p->job;
    const gp_tiling *tiling = &job->tiling;
    choose_mode(p);
    p->largest.kernels = gp_plan_kernels(plan, p->call);
    p->largest.sources = &plan->sources;
    plan->items = gp_view_items(gp_job_shape(job));
    p->item_bytes = item_bytes(plan, job);
    if (__builtin_mul_overflow(plan->items, p->item_bytes, &p->bytes))
        p->bytes = INT64_MAX;
    bool bounds_lines = tiling->lines && tiling->line_bytes;
    plan->lines = bounds_lines ? gp_view_distinct_items(tiling->lines) : plan->items;
    plan->non_temporal =
        plan->lines >= NON_TEMPORAL_BYTES / (bounds_lines ? tiling->line_bytes : p->item_bytes);
    if (plan->mode == GP_ON_CPU)
        plan_for_cpu(p);
    else
        GP_TRY(plan->mode == GP_STREAMED ? plan_streamed(p) : plan_resident(p));
    plan->workers = (int)gp_min(plan->workers, plan->chunks);
    return tiling->lines && tiling->whole_lines && splits_lines(plan, tiling->lines)
               ? GP_SPLITS_LINES
               : GP_OK;
}

gp_status gp_plan_job(gp_plan *plan, const gp_job *job, const gp_call *call, int64_t most_bytes) {
    plan->operands = NULL;
    plan->sources.exist = false;
    const char *flaw = flaw_of(job, call);
    if (flaw)
        return refuse(flaw);
    GP_TRY(gp_sources_find(&plan->sources, job));
    planner p; /* not cleared, since its chunk is large */
    p.plan = plan;
    p.job = job;
    p.call = call;
    p.most_bytes = most_bytes;
    int count = plan->operand_count = job->inputs + job->outputs + plan->sources.count;
    gp_view few_views[GP_SMALL_ARRAY];
    p.largest.operands = GP_SMALL_ARRAY_NEW(few_views, count);
    plan->operands = GP_SMALL_ARRAY_NEW(plan->few_operands, count);
    gp_status status = plan->operands && p.largest.operands
                           ? plan_chunks(&p)
                           : gp_fail(GP_NO_MEMORY, "no host memory to plan %d operands", count);
    gp_small_array_free(p.largest.operands, few_views);
    return status;
}

void gp_plan_free(gp_plan *plan) {
    gp_small_array_free(plan->operands, plan->few_operands);
    gp_sources_free(&plan->sources);
}
