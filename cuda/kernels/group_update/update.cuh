// What the two kernels of an update share.
#pragma once

#include "common/common.cuh"

using Args = gp_group_update_args;
using Key = unsigned long long;

// For all the threads of a block. The report is across the link, so only one of them reads it.
__device__ __forceinline__ bool lacks_codes(const Args &args) {
    return __syncthreads_or(args.are_numbered && threadIdx.x == 0 && args.report->is_full);
}

// For each field that finds rows, once its greatest keys are queued.
gp_status launch_first_rows(const gp_context *context, const Args *args);
