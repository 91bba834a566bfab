/* The CPU's kernels, once for each instruction set. */
#ifndef GP_DISPATCH_H
#define GP_DISPATCH_H

#include "backend/kernels.h"

typedef struct {
    const char *name;
    const gp_kernels *kernels;
} gp_instruction_set;

enum { GP_MAX_INSTRUCTION_SETS = 3 };

/* Lists the ones this machine runs, the best last. Returns how many. */
int gp_instruction_sets(gp_instruction_set *sets);

#endif
