/* Runs a job: workers claim chunks from a counter, and on a GPU each keeps two in flight, so that
   it gathers or scatters one while the other uploads, computes and downloads. */
#ifndef GP_PIPELINE_H
#define GP_PIPELINE_H

#include "exec/job.h"

/* On an error or an interrupt: stops claiming, drains, releases, and reports the first error. */
gp_status gp_run_job(gp_call *call, const gp_job *job);

/* For a job that is no pass over the inputs: it adds nothing to the call's counts or progress. */
gp_status gp_run_uncounted(gp_call *call, const gp_job *job);

/* Stops every job for good, and waits a moment for their workers, since CUDA is about to unload. */
void gp_halt_jobs(void);

#endif
