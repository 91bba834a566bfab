/* The sources of a job are the arrays that its derived inputs read. Each is fetched once for a
   chunk, however many expressions read it, and whether or not it is an input itself. */
#ifndef GP_SOURCES_H
#define GP_SOURCES_H

#include "exec/job.h"

struct gp_sources {
    gp_operand *operands; /* those that are not inputs; in a chunk they follow the job's own */
    int count;
    /* For each input that is derived, the number among a chunk's operands of each of its arrays. */
    int (*numbers)[GP_MAX_ARRAYS];
    bool exist; /* some input is derived, though perhaps from nothing else */
};

/* Whatever it returns, they must be freed. */
gp_status gp_sources_find(gp_sources *sources, const gp_job *job);
void gp_sources_free(gp_sources *sources);

/* Describes a derived input to a kernel that is to compute a box of this shape: the chunk's, or
   less where the input is broadcast. The chunk's sources must have been fetched. */
void gp_chunk_expression(const gp_job *job, const gp_chunk *chunk, int input, const int64_t *shape,
                         gp_expression *expression);

/* Computes a derived input into the chunk's operand `to`, which is contiguous. */
gp_status gp_chunk_evaluate(const gp_job *job, const gp_chunk *chunk, int input, int to);
int64_t gp_evaluation_scratch_bytes(const gp_job *job, const gp_chunk *largest, int input, int to);

#endif
