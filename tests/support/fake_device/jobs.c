/* Jobs that no primitive makes, for tests/runtime/test_jobs.py. */
#include "fake.h"

#include "exec/pipeline.h"

#include <stdlib.h>

extern const gp_kernels gp_cpu_kernels_baseline;

/* Output k is the inputs' total, plus k times the first input. */
static gp_status add_up(const gp_job *job, const gp_chunk *chunk) {
    const gp_view *inputs = chunk->operands;
    for (int k = 0; k < job->outputs; k++) {
        void *out = chunk->operands[job->inputs + k].data;
        for (int i = 0; i < job->inputs; i++) {
            gp_saxpy_args args = {
                GP_I64, i ? 1 : (uint64_t)k, inputs[i].data, i ? out : inputs[0].data,
                out,    chunk->items};
            GP_TRY(chunk->kernels->saxpy(chunk->context, &args));
        }
    }
    return GP_OK;
}

static const gp_job_type ADDING = {.run_chunk = add_up};

static gp_status run(gp_call *call, const gp_job *job) {
    size_t bytes = (size_t)(job->inputs + job->outputs) * sizeof(gp_operand);
    void *before = malloc(bytes);
    if (!before)
        abort();
    memcpy(before, job->operands, bytes);
    gp_status status = gp_run_job(call, job);
    bool changed = memcmp(before, job->operands, bytes) != 0;
    free(before);
    return changed ? gp_fail(GP_BAD_VALUE, "the engine changed the job") : status;
}

static gp_status run_on_gpu(gp_call *call, const gp_job *job) {
    void *previous;
    GP_TRY(gp_gpu_open(0, &call->gpu));
    GP_TRY(gp_gpu_enter(call->gpu, &previous));
    gp_status status = run(call, job);
    gp_gpu_leave(call->gpu, previous);
    return status;
}

/* In the order of FLAWS in the tests. */
enum { NONE, OTHER_SHAPE, DERIVED_OUTPUT, ON_NO_GPU, APPENDS_TO_TWO, NO_LINES, NO_KERNEL };

static void spoil(gp_job *job, int flaw) {
    static const gp_job_type IDLE = {0};
    static int64_t appended;
    gp_operand *operand = &job->operands[flaw == DERIVED_OUTPUT ? job->inputs : 1];
    operand->view.shape[0] -= flaw == OTHER_SHAPE;
    operand->view.space = flaw == ON_NO_GPU        ? GP_DEVICE
                          : flaw == DERIVED_OUTPUT ? GP_DERIVED
                                                   : GP_PAGEABLE;
    job->appended = flaw == APPENDS_TO_TWO ? &appended : NULL;
    job->tiling.whole_lines = flaw == NO_LINES;
    job->type = flaw == NO_KERNEL ? &IDLE : &ADDING;
}

/* `table` has a column for each operand, if `by_columns`, and else a row. Returns the error, or
 * NULL.
 */
EXPORTED const char *fake_add_up(int64_t *table, int64_t items, int inputs, int outputs,
                                 bool by_columns, bool on_gpu, int flaw) {
    int count = inputs + outputs;
    gp_operand *operands = calloc((size_t)count, sizeof *operands);
    if (!operands)
        abort();
    for (int i = 0; i < count; i++) {
        gp_view_of_array(&operands[i].view, table + (by_columns ? i : i * items), GP_I64, items);
        operands[i].view.strides[0] *= by_columns ? count : 1;
    }
    gp_job job = {&ADDING, NULL, operands, inputs, .outputs = outputs};
    spoil(&job, flaw);
    gp_call call = {.host_kernels = &gp_cpu_kernels_baseline, .threads = 3};
    gp_status status = on_gpu ? run_on_gpu(&call, &job) : run(&call, &job);
    free(operands);
    return status == GP_OK ? NULL : gp_last_error()->message;
}

/* Breaks an invariant of the core: that no more memory is released than is in use. */
EXPORTED void fake_break_invariant(void) {
    gp_gpu gpu = {0};
    gp_gpu_release(&gpu, NULL, NULL, 1);
}
