// What a launch of the interpreter takes, and its three builds.
#pragma once

#include "kernels/evaluate/steps.cuh"
#include "kernels/reduce/outputs.cuh"

constexpr int MOST_THREADS = 256;
#ifndef BLK
#define BLK 4
#endif
#ifndef PREFETCH
#define PREFETCH 1
#endif

// It stores the values if there is an `out`, and otherwise adds them up.
struct Launch {
    uint32_t count;
    int slots;
    gp_dtype dtype;
    bool out_is_aligned;
    void *out;
    gp_accumulator accumulator;
    gp_partial *partial;
    Workspace *workspace;
    Entries entries;
};

struct Interpreter {
    void (*kernel)(Launch);
    int group_items, groups; // of a thread
};

// For programs with no 64-bit value; for any; and for those with too many slots for that.
Interpreter narrow_interpreter(), wide_interpreter(), deep_interpreter();
