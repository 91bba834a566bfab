#include "ops/ops.h"

#include "exec/pipeline.h"

typedef struct {
    gp_job job;
    const gp_predicate *predicate;
} copy_if_job;

static gp_status run_chunk(const gp_job *job, const gp_chunk *chunk) {
    const gp_predicate *predicate = ((const copy_if_job *)job)->predicate;
    gp_copy_if_args args = {.x = chunk->inputs[0].data,
                            .itemsize = chunk->inputs[0].itemsize,
                            .count = chunk->items,
                            .row_items = 1,
                            .ordered = job->commit_in_order,
                            .out = chunk->output.data,
                            .capacity = gp_view_items(&chunk->output),
                            .kept = chunk->result_buffer,
                            .scratch = chunk->scratch};
    if (predicate) {
        args.predicate = *predicate;
    } else {
        args.mask = (const uint8_t *)chunk->inputs[1].data;
        args.row_items = chunk->items / gp_view_items(&chunk->inputs[1]);
    }
    return chunk->kernels->copy_if(chunk->context, &args);
}

static int64_t scratch_bytes(bool on_gpu, int64_t items, int64_t outputs) {
    (void)outputs;
    return on_gpu ? gp_copy_if_scratch_bytes(items) : 0;
}

/* Restates x and out in the words that kernels move, and repeats the mask along each row. Returns
   the number of words in a row. */
static int64_t select_rows(gp_job *job, const gp_view *mask) {
    gp_view *x = &job->inputs[0].view, *out = &job->output.view;
    if (x->swapped == out->swapped) {
        x->swapped = out->swapped = false;
        int64_t word = 8;
        while (x->itemsize % word)
            word /= 2;
        gp_view_split_items(x, word);
        gp_view_split_items(out, word);
    }
    gp_operand *repeated = &job->inputs[job->input_count++];
    gp_view_assign(&repeated->view, mask);
    repeated->per_row = true;
    repeated->view.ndim = x->ndim;
    int64_t row_words = 1;
    for (int axis = mask->ndim; axis < x->ndim; axis++) {
        repeated->view.shape[axis] = x->shape[axis];
        repeated->view.strides[axis] = 0;
        row_words *= x->shape[axis];
    }
    return row_words;
}

gp_status gp_copy_if(gp_call *call, const gp_view *x, const gp_predicate *predicate,
                     const gp_view *mask, bool ordered, const gp_view *out, int64_t *kept_bytes) {
    copy_if_job own = {{.input_count = 1,
                        .output_kind = GP_APPENDED_OUTPUT,
                        .scratch_bytes = scratch_bytes,
                        .run_chunk = run_chunk},
                       predicate};
    gp_view_assign(&own.job.inputs[0].view, x);
    gp_view_assign(&own.job.output.view, out);
    if (!predicate && select_rows(&own.job, mask) > 1)
        ordered = true; /* or the pieces of a row could part */
    own.job.in_c_order = own.job.commit_in_order = ordered;
    gp_status status = gp_run_job(call, &own.job);
    *kept_bytes = own.job.appended * own.job.output.view.itemsize;
    return status;
}
