#include "base/trace.h"

#include <nvtx3/nvToolsExt.h>

void gp_trace_push(const char *name) {
    nvtxRangePushA(name);
}

void gp_trace_pop(void) {
    nvtxRangePop();
}
