/* The journey of one chunk: gather, upload, kernel, download, scatter. A lane is the memory and the
   stream for that, and carries one chunk at a time. */
#ifndef GP_LANE_H
#define GP_LANE_H

#include "exec/plan.h"
#include "runtime/pages.h"
#include "runtime/staging_pool.h"

typedef struct {
    const gp_call *call;
    const gp_job *job;
    const gp_plan *plan;
    gp_prefault *prefault; /* NULL unless the output is fresh */

    bool open;
    bool busy; /* its stream may have work that uses its memory, or the host operands */
    gp_slot *slot;
    char *work, *pinned;
    gp_chunk chunk;
    int64_t position; /* of its appended items, in C order, once it is committed */
    _Alignas(16) char cpu_mailbox[GP_MAILBOX_BYTES];
} gp_lane;

/* The first four members must be set. Leaves the lane closed if no slot is free. */
gp_status gp_lane_open(gp_lane *lane, gp_slot_need need);

/* Queues everything for chunk `index`; the CPU does it at once. */
gp_status gp_lane_submit(gp_lane *lane, int64_t index);

/* Queues the job's second launch, and what follows it. */
gp_status gp_lane_resume(gp_lane *lane);

/* Waits for the chunk, unless it can stay queued. */
gp_status gp_lane_wait(gp_lane *lane);

/* Moves a tiled output into place. */
gp_status gp_lane_deliver(gp_lane *lane);

/* Moves `items` of an appended output into place. */
gp_status gp_lane_append(gp_lane *lane, int64_t items);

/* Drains the lane, after an error too, and gives its memory back. */
gp_status gp_lane_close(gp_lane *lane);

#endif
