/* Stands in for this folder in a build without CUDA. With no GPU, nothing else is ever called. */
#include "backend/capabilities.h"
#include "base/trace.h"

static gp_status count(int *gpus) {
    *gpus = 0;
    return gp_fail(GP_NO_DEVICE, "pygpuprim was built for the CPU alone (PYGPUPRIM_CUDA=0)");
}

const gp_driver_table gp_driver = {.count = count};
const gp_fallback_table gp_fallbacks = {0};

void gp_trace_push(const char *name) {
    (void)name;
}

void gp_trace_pop(void) {}
