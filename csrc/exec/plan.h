/* How a job is cut into chunks, and by which way each operand reaches the kernel. */
#ifndef GP_PLAN_H
#define GP_PLAN_H

#include "exec/job.h"

enum { GP_LEAST_CHUNK_MEMORY = 4096 }; /* room for a chunk of one item */

typedef enum {
    GP_ON_CPU,   /* chunks on the thread pool */
    GP_STREAMED, /* some operand is on the host: chunks through the staging pool, on the thread pool
                  */
    GP_RESIDENT, /* all are on the GPU: queued on the caller's stream, in one chunk if possible */
} gp_mode;

typedef enum {
    GP_IN_PLACE, /* the kernel uses it where it lies */
    GP_PACKED,   /* copied to or from work memory by the back end that computes */
    GP_DIRECT,   /* pinned, so the GPU's copy engines move it */
    GP_STAGED,   /* copied by the CPU to or from a staging, which the copy engines move */
    GP_MAPPED,   /* the kernel writes the staging itself, since only it knows the length */
} gp_route;

typedef struct {
    gp_route route;
    int64_t work_offset, promoted_offset, pinned_offset;
} gp_operand_plan;

typedef struct {
    gp_mode mode;
    int workers;
    int64_t most_bytes;
    int64_t items, outputs, chunks;
    int64_t tile[GP_MAX_AXES];
    gp_operand_plan inputs[GP_MAX_INPUTS], output;
    int64_t scratch_offset, work_bytes, pinned_bytes; /* for one chunk */
    int64_t
        result_buffer_offset; /* in pinned memory, or the CPU's work memory; -1 for a small one */
    bool non_temporal;
} gp_plan;

/* Simplifies the job's views as a side effect. They must not be empty. On a GPU, a chunk takes
   at most `most_bytes` of each kind of memory. */
void gp_plan_job(gp_plan *plan, gp_job *job, const gp_call *call, int64_t most_bytes);

/* For a job that reduces or scans: whether the items of a line fall in more than one chunk. */
bool gp_plan_splits_lines(const gp_plan *plan, const gp_job *job);

/* The part of an input, or of an output of its shape, in chunk `index`. Returns its C-order
 * position. */
int64_t gp_plan_box(const gp_plan *plan, const gp_operand *operand, int64_t index, gp_view *box);

#endif
