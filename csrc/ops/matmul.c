/* A kernel takes aligned device operands as they lie. Any other goes through panels on the GPU,
   two at a time, so that copies overlap the product of the panels before. */
#include "ops/ops.h"

#include "exec/formula.h"
#include "runtime/staging_pool.h"

enum { PANELS_BYTES = 384 << 20, LEAST_BYTES = 256, SCRATCH_BYTES = 16 << 20, SHORTEST_CUT = 256 };
enum { M, N, K, AXES };
enum { A, B, OUT, OPERANDS };
static const int AXES_OF[OPERANDS][2] = {{M, K}, {K, N}, {M, N}};

typedef struct {
    const gp_view *whole;
    bool in_place;
    char *buffers[2];
    int newest;
    gp_view box, panel; /* the newest: of the operand, and as the kernel sees it */
} operand;

typedef struct {
    gp_call *call;
    gp_dtype dtype;
    operand operands[OPERANDS];
    int64_t lengths[AXES], cuts[AXES];
    int64_t scratch_bytes, work_bytes;
    void *scratch;
    bool crosses_link;
} product;

static int64_t panel_bytes(const product *p, int which) {
    if (p->operands[which].in_place)
        return 0;
    int64_t items = p->cuts[AXES_OF[which][0]] * p->cuts[AXES_OF[which][1]];
    return gp_round_up(gp_min(items, INT64_MAX / 64) * gp_dtype_size(p->dtype), 16);
}

static int buffer_count(const product *p, int which) {
    const int *axes = AXES_OF[which];
    return p->cuts[axes[0]] < p->lengths[axes[0]] || p->cuts[axes[1]] < p->lengths[axes[1]] ? 2 : 1;
}

static int64_t buffer_bytes(const product *p, int which) {
    return buffer_count(p, which) * panel_bytes(p, which);
}

/* Its length so far; or 0 if no panel has that axis, so that a cut would save nothing. */
static int64_t cuttable(const product *p, int axis) {
    for (int which = 0; which < OPERANDS; which++)
        if (!p->operands[which].in_place &&
            (AXES_OF[which][0] == axis || AXES_OF[which][1] == axis))
            return p->cuts[axis];
    return 0;
}

/* An input that fits whole is best left so, since it then crosses the link once. */
static int axis_to_cut(const product *p, int64_t budget) {
    int64_t m = cuttable(p, M), n = cuttable(p, N), k = cuttable(p, K);
    if (buffer_count(p, B) == 1 && panel_bytes(p, B) <= budget / 3 * 2 && m > SHORTEST_CUT)
        return M;
    if (buffer_count(p, A) == 1 && panel_bytes(p, A) <= budget / 3 * 2 && n > SHORTEST_CUT)
        return N;
    return k > gp_max(m, n) ? K : m >= n ? M : N;
}

static void cut(product *p, int64_t budget) {
    memcpy(p->cuts, p->lengths, sizeof p->cuts);
    while ((p->work_bytes = buffer_bytes(p, A) + buffer_bytes(p, B) + buffer_bytes(p, OUT)) >
           budget) {
        int axis = axis_to_cut(p, budget);
        p->cuts[axis] = gp_ceil_div(p->cuts[axis], 2);
        if (p->cuts[axis] > SHORTEST_CUT) /* whole tiles */
            p->cuts[axis] = gp_round_up(p->cuts[axis], SHORTEST_CUT / 2);
    }
    int64_t slices = p->cuts[K] / GP_SHORTEST_SLICE, most = gp_min(SCRATCH_BYTES, budget / 4);
    int64_t slice_bytes = gp_min(p->cuts[M] * p->cuts[N], most) * gp_dtype_size(p->dtype);
    slices = gp_min(slices, most / slice_bytes);
    p->scratch_bytes = slices > 1 ? gp_round_up(slices * slice_bytes, 16) : 0;
    p->work_bytes += p->scratch_bytes;
}

static gp_status copy_panel(const product *p, const gp_view *from, const gp_view *to) {
    gp_call step = *p->call;
    step.poll = NULL;
    step.fresh_output &= to->strides[0] == to->shape[1] * to->itemsize;
    if (!gp_is_resident(from) || to->space != GP_DEVICE)
        step.stream = NULL; /* or it would wait for the kernel that it is meant to overlap */
    return gp_copy(&step, from, to);
}

/* Returns false if the operand's newest panel is already the one at `starts`. */
static bool advance(product *p, int which, const int64_t *starts, const int64_t *before) {
    operand *own = &p->operands[which];
    const int *axes = AXES_OF[which];
    if (before && starts[axes[0]] == before[axes[0]] && starts[axes[1]] == before[axes[1]])
        return false;
    gp_view_assign(&own->box, own->whole);
    for (int side = 0; side < 2; side++) {
        int axis = axes[side];
        own->box.data += starts[axis] * own->box.strides[side];
        own->box.shape[side] = gp_min(p->cuts[axis], p->lengths[axis] - starts[axis]);
    }
    gp_view_assign(&own->panel, &own->box);
    if (!own->in_place) {
        own->newest = !own->newest;
        own->panel.data = own->buffers[own->newest];
        own->panel.space = GP_DEVICE;
        own->panel.swapped = false;
        gp_view_pack(&own->panel, true);
    }
    return true;
}

static bool mirrors(const gp_view *a, const gp_view *b) {
    return gp_views_start_together(a, b) && a->shape[0] == b->shape[1] &&
           a->shape[1] == b->shape[0] && a->strides[0] == b->strides[1] &&
           a->strides[1] == b->strides[0];
}

static gp_status fetch_inputs(product *p, const int64_t *starts, const int64_t *before) {
    operand *a = &p->operands[A], *b = &p->operands[B];
    if (advance(p, A, starts, before) && !a->in_place)
        GP_TRY(copy_panel(p, &a->box, &a->panel));
    if (!advance(p, B, starts, before) || b->in_place)
        return GP_OK;
    /* As in X.T @ X. With m and n whole, the two inputs move on together. */
    if (!a->in_place && buffer_count(p, OUT) == 1 && mirrors(&a->box, &b->box)) {
        b->panel.data = a->panel.data;
        b->panel.strides[0] = a->panel.strides[1];
        b->panel.strides[1] = a->panel.strides[0];
        return GP_OK;
    }
    return copy_panel(p, &b->box, &b->panel);
}

static gp_matrix matrix_of(const gp_view *view) {
    return (gp_matrix){view->data, view->strides[0] / view->itemsize,
                       view->strides[1] / view->itemsize};
}

static gp_status multiply_panels(const product *p, bool adds_to_out) {
    const gp_view *a = &p->operands[A].panel, *b = &p->operands[B].panel;
    gp_matmul_args args = {p->dtype,
                           a->shape[0],
                           b->shape[1],
                           a->shape[1],
                           matrix_of(a),
                           matrix_of(b),
                           matrix_of(&p->operands[OUT].panel),
                           adds_to_out,
                           p->scratch,
                           p->scratch_bytes};
    return gp_driver.kernels->matmul(&p->call->stream->context, &args);
}

static gp_status await_kernels(const product *p) {
    return p->crosses_link ? gp_driver.stream_synchronize(p->call->stream->context.stream) : GP_OK;
}

static gp_status run_panels(product *p) {
    gp_call *call = p->call;
    operand *out = &p->operands[OUT];
    int64_t counts[AXES], steps = 1, starts[AXES], before[AXES];
    for (int axis = 0; axis < AXES; axis++) {
        counts[axis] = p->cuts[axis] ? gp_ceil_div(p->lengths[axis], p->cuts[axis]) : 1;
        if (__builtin_mul_overflow(steps, counts[axis], &steps))
            return gp_fail(GP_BAD_VALUE, "the product is too large for the memory that is free");
    }
    GP_TRY(await_kernels(p)); /* the copies have streams of their own */
    for (int64_t step = 0; step < steps; step++, call->chunks++) {
        starts[K] = step % counts[K] * p->cuts[K];
        starts[N] = step / counts[K] % counts[N] * p->cuts[N];
        starts[M] = step / counts[K] / counts[N] * p->cuts[M];
        GP_TRY(fetch_inputs(p, starts, step ? before : NULL));
        GP_TRY(await_kernels(p));

        operand finished = *out;
        bool is_new = advance(p, OUT, starts, step ? before : NULL);
        GP_TRY(multiply_panels(p, !is_new));
        if (is_new && step > 0 && !out->in_place)
            GP_TRY(copy_panel(p, &finished.panel, &finished.box));
        if (step > 0 && call->poll)
            GP_TRY(call->poll(call->poll_context, (double)step / (double)steps));
        memcpy(before, starts, sizeof before);
    }
    GP_TRY(await_kernels(p));
    return out->in_place ? GP_OK : copy_panel(p, &out->panel, &out->box);
}

static gp_status run_in_work_memory(product *p) {
    if (p->work_bytes == 0)
        return run_panels(p);
    void *stream = p->call->stream->context.stream, *work;
    GP_TRY(gp_allocate_or_trim(p->call->gpu, stream, p->work_bytes, &work));
    p->scratch = work;
    char *next = (char *)work + p->scratch_bytes;
    for (int which = 0; which < OPERANDS; which++) {
        p->operands[which].buffers[0] = next;
        next += buffer_bytes(p, which);
        p->operands[which].buffers[1] = next - panel_bytes(p, which);
    }
    gp_status status = run_panels(p);
    gp_gpu_release(p->call->gpu, stream, work, p->work_bytes);
    return status;
}

gp_status gp_matmul(gp_call *call, const gp_view *a, const gp_view *b, const gp_view *out) {
    if (gp_view_items(out) == 0)
        return GP_OK;
    product p = {.call = call,
                 .dtype = out->dtype,
                 .operands = {{.whole = a}, {.whole = b}, {.whole = out}},
                 .lengths = {a->shape[0], b->shape[1], a->shape[1]}};
    for (int which = 0; which < OPERANDS; which++) {
        const gp_view *view = p.operands[which].whole;
        p.crosses_link |= !gp_is_resident(view);
        p.operands[which].in_place =
            gp_view_items(view) == 0 ||
            (view->space == GP_DEVICE && gp_view_alignment(view, view->itemsize) == view->itemsize);
    }
    call->left_queued = true;
    int64_t budget = gp_min(PANELS_BYTES, gp_gpu_room(call->gpu) / 4);
    if (call->chunk_bytes)
        budget = gp_min(budget / 6, call->chunk_bytes) * 6;
    for (;; budget = p.work_bytes / 4) {
        cut(&p, gp_max(budget, LEAST_BYTES));
        gp_status status = run_in_work_memory(&p);
        if (status != GP_NO_MEMORY || budget <= LEAST_BYTES)
            return status;
    }
}
