#include "exec/job.h"

void gp_job_permute(gp_job *job, const int *order, const bool *reversed) {
    for (int i = 0; i < gp_job_tiled_operands(job); i++)
        gp_view_permute(&job->operands[i].view, order, reversed);
    if (job->tiling.lines)
        gp_view_permute(job->tiling.lines, order, reversed);
}

void gp_job_merge_axes(gp_job *job) {
    int count = gp_job_tiled_operands(job);
    gp_view *lines = job->tiling.lines;
    if (gp_job_shape(job)->ndim == 1 && gp_job_shape(job)->shape[0] > 1)
        return;
    bool apart[GP_MAX_AXES] = {0};
    for (int i = 0; i < count; i++)
        gp_view_mark_gaps(&job->operands[i].view, apart);
    if (lines) {
        gp_view_mark_gaps(lines, apart);
        gp_view_join_axes(lines, apart);
    }
    for (int i = 0; i < count; i++)
        gp_view_join_axes(&job->operands[i].view, apart);
}

void gp_job_simplify(gp_job *job) {
    int leader = gp_job_tiled_operands(job) > job->inputs ? job->inputs : 0;
    int order[GP_MAX_AXES];
    bool reversed[GP_MAX_AXES];
    if (!job->tiling.c_order && gp_view_forward_order(&job->operands[leader].view, order, reversed))
        gp_job_permute(job, order, reversed);
    gp_job_merge_axes(job);
}

void gp_chunk_box(const gp_chunk *chunk, const gp_operand *operand, gp_view *box) {
    const gp_view *whole = &operand->view;
    gp_view_assign(box, whole);
    bool collapses = operand->broadcast != GP_REPEAT_BROADCAST;
    for (int axis = whole->ndim - 1; axis >= 0; axis--) {
        bool broadcast =
            whole->strides[axis] == 0 && (axis > 0 || operand->broadcast != GP_COLLAPSE_COLUMNS);
        collapses = collapses && (broadcast || operand->broadcast != GP_COLLAPSE_ROWS);
        box->data += chunk->start[axis] * whole->strides[axis];
        box->shape[axis] = collapses && broadcast ? 1 : chunk->shape[axis];
    }
}

int64_t gp_chunk_line_count(const gp_job *job, const gp_chunk *chunk) {
    const gp_view *lines = job->tiling.lines;
    if (!lines)
        return chunk->items;
    int64_t count = 1;
    for (int axis = 0; axis < lines->ndim; axis++)
        count *= lines->strides[axis] ? chunk->shape[axis] : 1;
    return count;
}

void gp_lines_of_chunk(const gp_job *job, const gp_chunk *chunk, gp_chunk_lines *lines) {
    const gp_view *all = job->tiling.lines;
    gp_view_assign(&lines->box, all);
    lines->first = 0;
    lines->count = 1;
    for (int axis = 0; axis < all->ndim; axis++) {
        int64_t stride = all->strides[axis];
        /* Along an axis that has been reversed, line 0 is at the far end. */
        lines->first += (chunk->start[axis] - (stride < 0 ? all->shape[axis] - 1 : 0)) * stride;
        lines->box.shape[axis] = stride ? chunk->shape[axis] : 1;
        lines->count *= lines->box.shape[axis];
    }
}
