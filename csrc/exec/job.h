/* What an operation tells the engine: its operands, how their space may be cut, and what runs on a
   chunk of it. The engine changes none of it. */
#ifndef GP_JOB_H
#define GP_JOB_H

#include "exec/call.h"
#include "exec/formula.h"

/* What a chunk holds of an operand along the axes where its stride is 0. */
typedef enum {
    GP_REPEAT_BROADCAST,   /* every repetition */
    GP_COLLAPSE_BROADCAST, /* one: each such axis has length 1 */
    GP_COLLAPSE_ROWS,      /* one along those that come last, so an item for each row */
    GP_COLLAPSE_COLUMNS,   /* one along all but the first, even if it is broadcast there too */
} gp_broadcast_rule;

typedef struct {
    gp_view view;
    bool strided_ok; /* else the kernel needs it contiguous, in C order */
    gp_broadcast_rule broadcast;
    /* A derived input is evaluated before the kernel sees it, unless the job sets this, and runs
       the program itself. */
    bool unevaluated;
} gp_operand;

/* Sizes of 0 leave the choice to the planner. */
typedef struct {
    bool c_order; /* chunks follow C order, rather than memory */
    /* NULL if the items are independent. Else it has the job's shape, and stride 0 along the axes
       that are reduced or scanned: a line is the items that share a place in it. */
    gp_view *lines;
    bool whole_lines; /* a plan that would cut a line is refused, with GP_SPLITS_LINES */
    int64_t min_rows; /* a chunk takes so many items of each line before it takes more lines */
    /* If not 0, the lines run along the last axes. A chunk is a run of them, at least so many, by a
       run of their items. */
    int64_t min_lines;
    int64_t line_bytes; /* what a kernel writes for each line, if that should bound their number */
    int64_t cpu_chunk_bytes, resident_chunk_bytes;
    bool bounds_scratch; /* which grows with the chunk, so even a resident job is cut */
    int max_cpu_workers;
} gp_tiling;

typedef struct gp_sources gp_sources;

/* A box of the job's space. */
typedef struct {
    int64_t index, items;
    int64_t first; /* the C-order position of its first item */
    int64_t start[GP_MAX_AXES], shape[GP_MAX_AXES];
    gp_view *operands; /* the job's, cut to the box, in memory that the kernel can reach */
    const gp_sources *sources;
    void *scratch;
    void *result_buffer; /* between the kernel and the host, if the job commits or appends */
    bool non_temporal;   /* the output is too large to stay in the CPU's caches */
    bool on_gpu;
    int worker;
    const gp_kernels *kernels;
    const gp_context *context;
} gp_chunk;

typedef struct gp_job gp_job;

/* What runs on a chunk. Workers call these at once on different chunks, except for `commit`. All
   but `run_chunk` are optional. */
typedef struct {
    /* For a chunk like this, or any smaller. The addresses in its operands mean nothing. */
    int64_t (*scratch_bytes)(const gp_job *job, const gp_chunk *largest);
    /* Before anything is fetched. Returning false skips straight to `commit`. */
    bool (*wants)(const gp_job *job, const gp_chunk *chunk);
    /* Queues kernels on the chunk's context; the CPU's run at once. */
    gp_status (*run_chunk)(const gp_job *job, const gp_chunk *chunk);
    /* Takes in a finished chunk's result buffer, under the job's lock. `*stop` skips the rest. */
    gp_status (*commit)(const gp_job *job, const gp_chunk *chunk, bool *stop);
    /* More kernels after the commit. If there are any, it is they that write the outputs. */
    gp_status (*resume)(const gp_job *job, const gp_chunk *chunk);
} gp_job_type;

struct gp_job {
    const gp_job_type *type;
    void *state;          /* the operation's own */
    gp_operand *operands; /* the inputs and then the outputs, all of one shape; the caller's */
    int inputs, outputs;
    gp_tiling tiling;
    bool commit_in_order; /* else as chunks finish */
    int64_t result_bytes; /* for each line; any chunk has GP_RESULT_BUFFER_BYTES at least */
    /* If not NULL, the one output has a shape of its own, and each chunk appends to it as many
       items as it leaves in its result buffer, as an int64. This counts them, even past the end. */
    int64_t *appended;
};

static inline void gp_operand_init(gp_operand *operand, const gp_view *view) {
    gp_view_assign(&operand->view, view);
    operand->strided_ok = operand->unevaluated = false;
    operand->broadcast = GP_REPEAT_BROADCAST;
}

/* What a kernel needs of an operand's addresses. Its items may be structs. */
static inline int64_t gp_item_alignment(const gp_view *view) {
    return gp_min(view->itemsize & -view->itemsize, 16);
}

/* The view whose shape the chunks divide. */
static inline const gp_view *gp_job_shape(const gp_job *job) {
    return &job->operands[0].view;
}

/* How many of the operands have that shape. */
static inline int gp_job_tiled_operands(const gp_job *job) {
    return job->inputs + (job->appended ? 0 : job->outputs);
}

/* An operation simplifies its views with these before it runs the job. They treat the operands and
   the lines alike, so that items still correspond. */

/* As gp_view_permute. */
void gp_job_permute(gp_job *job, const int *order, const bool *reversed);

/* Joins the axes that every view can, keeping C order. At least one axis remains. */
void gp_job_merge_axes(gp_job *job);

/* For a job whose items are independent: unless it keeps C order, turns the axes to follow the
   memory of its first output, or else of its first input. Then joins them. */
void gp_job_simplify(gp_job *job);

/* The part of an operand that lies in the chunk. */
void gp_chunk_box(const gp_chunk *chunk, const gp_operand *operand, gp_view *box);

/* How many lines a chunk touches. */
int64_t gp_chunk_line_count(const gp_job *job, const gp_chunk *chunk);

/* Those lines, for a job whose `lines` has no data and strides that number them from 0. */
typedef struct {
    gp_view box;
    int64_t first, count;
} gp_chunk_lines;

void gp_lines_of_chunk(const gp_job *job, const gp_chunk *chunk, gp_chunk_lines *lines);

/* The number of the chunk's line `i`, counting them in C order. */
static inline int64_t gp_line_number(const gp_chunk_lines *lines, int64_t i) {
    return lines->first + gp_view_offset(&lines->box, i);
}

#endif
