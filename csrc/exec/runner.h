/* The journey of one chunk: gather, upload, kernel, download, scatter. A runner is the memory and
   the stream for that, and carries one chunk at a time. */
#ifndef GP_RUNNER_H
#define GP_RUNNER_H

#include "exec/plan.h"
#include "runtime/pages.h"
#include "runtime/staging_pool.h"

typedef struct {
    const gp_call *call;
    const gp_job *job;
    const gp_plan *plan;
    gp_prefault *prefaults; /* for each output; NULL unless they are fresh */

    bool open;
    bool busy; /* its stream may have work that uses its memory, or the host operands */
    gp_staging *staging;
    char *work, *pinned;
    gp_chunk chunk;
    gp_view few_views[GP_SMALL_ARRAY];
    int64_t position; /* of its appended items, in C order, once it is committed */
    _Alignas(16) char cpu_result_buffer[GP_RESULT_BUFFER_BYTES];
} gp_runner;

/* The first four members must be set. Leaves the runner closed if no staging buffer is free. */
gp_status gp_runner_open(gp_runner *runner, gp_staging_need need);

/* Queues everything for chunk `index`; the CPU does it at once. */
gp_status gp_runner_submit(gp_runner *runner, int64_t index);

/* Queues the job's `resume`, and what follows it. */
gp_status gp_runner_resume(gp_runner *runner);

/* Waits for the chunk, unless it can stay queued. */
gp_status gp_runner_wait(gp_runner *runner);

/* Moves the chunk's part of each output into place. */
gp_status gp_runner_deliver(gp_runner *runner);

/* Moves `items` of an appended output into place. */
gp_status gp_runner_append(gp_runner *runner, int64_t items);

/* Drains the runner, after an error too, and gives its memory back. */
gp_status gp_runner_close(gp_runner *runner);

#endif
