/* Numbered tasks on the CPU's threads, for work that is no pass over arrays of one shape. */
#ifndef GP_TASKS_H
#define GP_TASKS_H

#include "exec/call.h"

typedef struct {
    gp_status (*run)(void *state, int64_t task, void *scratch);
    void *state;
    int64_t count, scratch_bytes;
} gp_tasks;

/* They stop for an error or an interrupt, as a job's chunks do. */
gp_status gp_run_tasks(gp_call *call, const gp_tasks *tasks);

#endif
