/* What an operation tells the pipeline: its operands, and what to do with one chunk of them. */
#ifndef GP_JOB_H
#define GP_JOB_H

#include "runtime/stream.h"

enum { GP_MAX_INPUTS = 3 };

/* One call from the user, which may take several jobs. */
typedef struct {
    const gp_kernels *host_kernels;
    gp_gpu *gpu;       /* entered by the caller; NULL for the CPU */
    gp_stream *stream; /* orders the call; may be NULL if no operand is on the GPU */
    int threads;       /* 0: as many as affinity allows, up to `cpu_quota` */
    int cpu_quota;
    int64_t chunk_bytes; /* 0: automatic */
    bool fresh_output;   /* its pages have never been touched */
    /* Called now and then on the calling thread, with no lock held; may call the library again. */
    gp_status (*poll)(void *context, double fraction_done);
    void *poll_context;

    int64_t bytes_in, bytes_out, chunks;
    bool left_queued; /* work on `stream` may outlast the call */
} gp_call;

typedef struct {
    gp_view view;
    bool strided_ok; /* the kernel takes it as it lies, so staging keeps its axis order */
    bool per_row;    /* its last axes are broadcast, and the kernel wants one item for each row */
    bool collapse_broadcast; /* in a chunk, every axis along which it is broadcast has length 1 */
    bool promote;            /* to `promoted`, before the kernel sees it */
    gp_dtype promoted;
} gp_operand;

typedef enum {
    GP_TILED_OUTPUT,     /* has the inputs' shape; the kernel writes a chunk's part of it */
    GP_APPENDED_OUTPUT,  /* each chunk adds as many items as it leaves in its result_buffer, as an
                            int64 */
    GP_COMMITTED_OUTPUT, /* the kernel fills the result_buffer, and only `commit` touches the output
                          */
    GP_NO_OUTPUT,        /* the kernel adds to memory that the operation has set aside */
} gp_output_kind;

/* A box of the operands, in memory that the kernel can reach. */
typedef struct {
    int64_t index, items;
    int64_t first; /* the C-order position of its first item */
    int worker;    /* of the worker that carries it */
    gp_view inputs[GP_MAX_INPUTS], output;
    gp_view lines;     /* if the job resumes */
    bool non_temporal; /* too large to stay in the CPU's caches */
    void *scratch;
    void *result_buffer; /* the kernel's answer to the host, if the job commits or appends */
    const gp_kernels *kernels;
    const gp_context *context;
} gp_chunk;

/* An operation embeds this as the first member of its own state. */
typedef struct gp_job {
    int input_count;
    gp_operand inputs[GP_MAX_INPUTS], output; /* the inputs have one shape */
    gp_output_kind output_kind;
    bool in_c_order;      /* chunks must be consecutive runs of items; else they follow memory */
    bool commit_in_order; /* else as they finish */
    /* The output is collapse_broadcast, and many items go into each of its own. The plan leaves the
       order of the axes alone. */
    bool reduces;
    /* Items depend on those before them in their line. `lines` is on the host, has one item for
       each line, and is collapse_broadcast. The plan leaves the order of the axes alone. */
    bool scans;
    gp_operand lines;
    bool keeps_axes;      /* the plan neither reorders nor merges them */
    int most_cpu_workers; /* 0: no limit */
    int64_t record_bytes; /* of the result_buffer, for each line, or item of a committed output */
    int64_t (*scratch_bytes)(bool on_gpu, int64_t items, int64_t outputs);

    /* Sees only the chunk's output and result_buffer. Returns false to skip straight to `commit`.
     */
    bool (*wants)(const struct gp_job *job, const gp_chunk *chunk);
    gp_status (*run_chunk)(const struct gp_job *job, const gp_chunk *chunk);
    /* Takes in a finished chunk's result_buffer, one at a time. Returns false to skip the rest. */
    bool (*commit)(struct gp_job *job, const gp_chunk *chunk);
    /* A second launch, after the commit, which writes the tiled output. */
    gp_status (*resume)(const struct gp_job *job, const gp_chunk *chunk);

    int64_t appended; /* set by the pipeline, which goes on counting when the output is full */
    /* Set, with nothing done, if a chunk needs all the items of its outputs or lines, and cannot
       hold them. */
    bool declined;
} gp_job;

/* The view whose shape the chunks divide. */
static inline const gp_view *gp_job_shape(const gp_job *job) {
    return job->input_count ? &job->inputs[0].view : &job->output.view;
}

/* For a job that reduces or scans: the view that is broadcast along the axes that it runs down. */
static inline const gp_view *gp_job_lines(const gp_job *job) {
    return job->scans ? &job->lines.view : &job->output.view;
}

#endif
