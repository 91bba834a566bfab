// A program as the GPU's interpreter reads it: each instruction together with its constant, or with
// the address and the layout of its array.
#pragma once

#include "common/divisor.cuh"

// A thread holds its items as groups of consecutive ones, each of which fills 16 bytes of
// registers.
constexpr int GROUP_BYTES = 16;

// What a step reads. An array is `CONTIGUOUS` if it can be read as aligned groups; in `ROWS` that
// holds within each row, and `ONE_ROW` repeats such a row. In `COLUMNS` each group is one item
// repeated. In `RAGGED_ROWS`, which has two axes, a group may pass from one row to the next.
enum class Source : uint8_t {
    CONSTANT,
    SLOT,
    ACCUMULATOR,
    CONTIGUOUS,
    ROWS,
    ONE_ROW,
    COLUMNS,
    RAGGED_ROWS,
    STRIDED
};

// Ends a mask's program: only the items where it is true are added up.
constexpr int OP_SELECT = GP_OPCODES;
// A step that needs no second set of registers is done straight from its `route`, which is then its
// opcode, or one of these. Any other first fetches its source.
enum { TAKE_1_BYTE = OP_SELECT + 1, TAKE_4_BYTES, TAKE_8_BYTES, FETCH };
static_assert(FETCH <= UINT8_MAX);

constexpr bool LIGHT = true, HEAVY = false, ANGLE = false, QUOTIENT = false;

struct Step {
    uint8_t route, opcode;
    Source source;
    uint8_t dtype;    // of an array; or for `within`, the size of an item
    int8_t kept;      // the slot that the result goes to, or -1
    int16_t trailing; // how many entries follow it: its array's axes, last first, or its ranges
    uint64_t value;   // a constant, a slot or an address
};

// An axis of an array. The first has no divisor.
struct Axis {
    Divisor31 length;
    int64_t stride;
};

union alignas(16) Entry {
    Step step;
    Axis axis;
    gp_range range;
};
static_assert(sizeof(Entry) == 16);

// A short program lies among the kernel's parameters, where decoding it takes no thread's
// registers. A long one lies in scratch memory.
struct Entries {
    static constexpr int MOST_NEAR = 96;
    const Entry *far;
    int count;
    Entry near[MOST_NEAR];
};

constexpr int MOST_USUAL_SLOTS = 15; // with more, a program counts as long, and is deep

// 0 for a short program. That is the mask's, which may be NULL, and then `x`'s.
int64_t far_entry_bytes(const gp_expression *x, const gp_expression *mask);

// Queues the writing of them, if there is a `far`. A group has `group_items`.
gp_status make_entries(const gp_context *context, const gp_expression *x, const gp_expression *mask,
                       bool is_stored, int group_items, Entry *far, Entries *entries);
