/* How a job is cut into chunks, and by which route each operand reaches the kernel. */
#ifndef GP_PLAN_H
#define GP_PLAN_H

#include "base/small_array.h"
#include "exec/sources.h"

enum { GP_REGION_ALIGNMENT = 256 };
enum { GP_LEAST_CHUNK_MEMORY = 4096 }; /* however short memory is, a chunk may take this much */

typedef enum {
    GP_ON_CPU,   /* chunks on the thread pool */
    GP_STREAMED, /* some operand is on the host: chunks through staging buffers, on the threads */
    GP_RESIDENT, /* all are on the GPU: queued on the caller's stream, in one chunk if possible */
} gp_mode;

typedef enum {
    GP_IN_PLACE,  /* the kernel uses it where it lies */
    GP_PACKED,    /* copied to or from work memory by the back end that computes */
    GP_DIRECT,    /* pinned, so the GPU's copy engines move it */
    GP_STAGED,    /* copied by the CPU to or from a pinned buffer, which the copy engines move */
    GP_AS_BITS,   /* the same for an input of bools, which cross the link eight to a byte */
    GP_MAPPED,    /* the kernel writes the pinned buffer itself, since only it knows the length */
    GP_EVALUATED, /* derived, and computed into work memory from its sources */
} gp_route;

typedef struct {
    bool pinned;
    gp_route route;
    int64_t work_offset, pinned_offset;
} gp_operand_plan;

/* A chunk has two kinds of memory, laid out so. An operand that is in place takes none.

     work, where the kernel runs:  | input | ... | source | ... | evaluated | ... | output | ... |
   scratch | pinned:                       | input | ... | source | ... | result buffer | | output |
   ...               |

   The inputs have left the pinned memory before the kernel starts, so the outputs reuse it. On the
   CPU, the result buffer comes last in the work memory. */
typedef struct {
    gp_mode mode;
    int workers;
    int64_t items, lines, chunks;
    int64_t tile[GP_MAX_AXES];
    gp_sources sources;
    int operand_count; /* the job's, and then the sources */
    gp_operand_plan *operands, few_operands[GP_SMALL_ARRAY];
    int64_t scratch_offset, scratch_bytes;
    int64_t result_buffer_offset; /* -1 for a small one, which lies elsewhere */
    int64_t work_bytes, pinned_bytes;
    bool non_temporal;
} gp_plan;

/* Checks the job, which must not be empty, and changes nothing but the plan. On a GPU, a chunk
   takes at most `most_bytes` of each kind of memory, unless even the smallest needs about that
   much. Whatever it returns, the plan must be freed. */
gp_status gp_plan_job(gp_plan *plan, const gp_job *job, const gp_call *call, int64_t most_bytes);
void gp_plan_free(gp_plan *plan);

static inline const gp_operand *gp_plan_operand(const gp_plan *plan, const gp_job *job, int i) {
    int own = job->inputs + job->outputs;
    return i < own ? &job->operands[i] : &plan->sources.operands[i - own];
}

/* Whether operand `i` is read from memory: an input that is not derived, or a source. */
static inline bool gp_is_fetched(const gp_job *job, int i) {
    return i < job->inputs ? job->operands[i].view.space != GP_DERIVED
                           : i >= job->inputs + job->outputs;
}

/* Sets the place and the shape of chunk `index`. */
void gp_plan_locate(const gp_plan *plan, const gp_job *job, int64_t index, gp_chunk *chunk);

/* The back end that computes. */
const gp_kernels *gp_plan_kernels(const gp_plan *plan, const gp_call *call);

#endif
