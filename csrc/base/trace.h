/* Named ranges for Nsight. Without a profiler attached each costs one load and a branch. */
#ifndef GP_TRACE_H
#define GP_TRACE_H

void gp_trace_push(const char *name);
void gp_trace_pop(void);

#endif
