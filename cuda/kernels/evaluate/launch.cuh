// What a launch of the interpreter takes, and its builds.
#pragma once

#include "kernels/evaluate/steps.cuh"
#include "kernels/reduce/outputs.cuh"

constexpr int MOST_THREADS = 256;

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

// For a short program with no 64-bit value; for any short one; for a long one; and for one with too
// many slots for that, which takes fewer items a thread.
Interpreter narrow_interpreter(), wide_interpreter(), long_interpreter(), deep_interpreter();
