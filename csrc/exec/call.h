/* Where the core's work for one call runs, and what its jobs have done so far. */
#ifndef GP_CALL_H
#define GP_CALL_H

#include "base/threads.h"
#include "runtime/stream.h"

typedef struct {
    const gp_kernels *host_kernels;
    gp_gpu *gpu;       /* entered by the caller; NULL for the CPU */
    gp_stream *stream; /* orders the call; may be NULL if no operand is on the GPU */
    int threads;       /* 0: as many as affinity allows, up to `cpu_quota` */
    int cpu_quota;
    int64_t chunk_bytes; /* 0: automatic */
    bool fresh_output;   /* its pages have never been touched */
    bool aside;          /* jobs are not passes over the inputs, so they make no progress */
    /* Called now and then on the calling thread, with no lock held; may call the library again. The
       fraction is of the pass under way, or negative for a job that is aside. */
    gp_status (*poll)(void *context, double fraction_done);
    void *poll_context;

    int64_t passes, bytes_in, bytes_out, chunks;
    bool left_queued;         /* work on `stream` may outlast the call */
    atomic_bool *has_written; /* if not NULL, set before a GPU's results reach a host output */
} gp_call;

static inline int gp_call_threads(const gp_call *call) {
    return call->threads ? call->threads : (int)gp_min(gp_allowed_cpus(), call->cpu_quota);
}

#endif
