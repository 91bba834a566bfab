#include "kernels/evaluate/steps.cuh"

namespace {

// A copy from pageable memory may wait for the stream, so far entries travel as parameters.
struct Parcel {
    static constexpr int MOST = 224;
    Entry entries[MOST];
    Entry *to;
    int count;
};

__global__ void __launch_bounds__(Parcel::MOST) deliver(const __grid_constant__ Parcel parcel) {
    if (int(threadIdx.x) < parcel.count)
        parcel.to[threadIdx.x] = parcel.entries[threadIdx.x];
}

struct Writer {
    const gp_context *context;
    Entries *entries;
    Parcel parcel;

    gp_status flush() {
        if (parcel.count == 0)
            return GP_OK;
        GP_TRY(launch_kernel(context, "program kernel", deliver, 1, Parcel::MOST, parcel));
        parcel.to += parcel.count;
        parcel.count = 0;
        return GP_OK;
    }

    template <typename Kind>
    gp_status add(const Kind &own) {
        int place = entries->count++;
        memcpy(entries->far ? &parcel.entries[parcel.count++] : &entries->near[place], &own,
               sizeof(Entry));
        return parcel.count == Parcel::MOST ? flush() : GP_OK;
    }
};

Source layout_of(const gp_view &array, int group_items) {
    int last = array.ndim - 1;
    if (last > 0 && array.shape[last] % group_items != 0)
        return last == 1 && array.shape[1] >= group_items - 1 ? Source::RAGGED_ROWS
                                                              : Source::STRIDED;
    if (array.strides[last] == 0)
        return Source::COLUMNS;
    uint64_t offsets = uintptr_t(array.data);
    for (int axis = 0; axis < last; axis++)
        offsets |= array.strides[axis];
    if (array.strides[last] != array.itemsize || offsets % (group_items * array.itemsize) != 0)
        return Source::STRIDED;
    if (last == 0)
        return Source::CONTIGUOUS;
    return last == 1 && array.strides[0] == 0 ? Source::ONE_ROW : Source::ROWS;
}

gp_status add_array(Writer &writer, Step step, const gp_view &array, int group_items) {
    step.source = layout_of(array, group_items);
    step.dtype = array.dtype;
    step.value = uintptr_t(array.data);
    step.trailing = int16_t(array.ndim);
    bool is_taken = step.opcode == GP_OP_take && step.source == Source::CONTIGUOUS;
    if (is_taken && array.itemsize != 2)
        step.route = array.itemsize == 1   ? TAKE_1_BYTE
                     : array.itemsize == 4 ? TAKE_4_BYTES
                                           : TAKE_8_BYTES;
    GP_TRY(writer.add(step));
    for (int axis = array.ndim - 1; axis >= 0; axis--)
        GP_TRY(writer.add(
            Axis{axis ? Divisor31::of(array.shape[axis]) : Divisor31(), array.strides[axis]}));
    return GP_OK;
}

gp_status add_ranges(Writer &writer, Step step, const uint64_t *words) {
    step.trailing = int16_t(words[0]);
    GP_TRY(writer.add(step));
    for (int i = 0; i < step.trailing; i++)
        GP_TRY(writer.add(gp_range{words[1 + 2 * i], words[2 + 2 * i]}));
    return GP_OK;
}

uint8_t route_of(const gp_instruction &own) {
#define IS_LIGHT(name, In, Out, arguments, kind) kind,
#define IS_NO_OPERATION(name) false,
    static constexpr bool LIGHT_ONES[] = {GP_MOVES(IS_NO_OPERATION) GP_OPERATIONS(IS_LIGHT)};
    bool is_direct =
        own.source == GP_FROM_NOWHERE || (own.source == GP_FROM_CONSTANT && LIGHT_ONES[own.opcode]);
    return is_direct ? own.opcode : FETCH;
}

// A store keeps only an item's low bits, so a last instruction that wraps to those is needless.
int stored_length(const gp_program &program) {
    int last = program.code[program.length - 1].opcode;
    int wrapped_bytes = last == GP_OP_to_i8_u32 || last == GP_OP_to_u8_u32     ? 1
                        : last == GP_OP_to_i16_u32 || last == GP_OP_to_u16_u32 ? 2
                                                                               : 0;
    return program.length - (wrapped_bytes == gp_dtype_size(program.dtype));
}

gp_status add_program(Writer &writer, const gp_expression &x, int length, int group_items) {
    const gp_program &program = x.program;
    for (const gp_instruction *own = program.code; own < program.code + length; own++) {
        Step step = {route_of(*own),
                     uint8_t(own->opcode),
                     Source::CONSTANT,
                     own->itemsize,
                     int8_t(own->is_kept ? own->slot : -1),
                     0,
                     own->index};
        if (own->source == GP_FROM_CONSTANT)
            step.value = program.constants[own->index];
        else if (own->source == GP_FROM_SLOT)
            step.source = Source::SLOT;
        else if (own->source == GP_FROM_ACCUMULATOR)
            step.source = Source::ACCUMULATOR;
        GP_TRY(own->source == GP_FROM_ARRAY
                   ? add_array(writer, step, x.arrays[own->index], group_items)
               : own->opcode == GP_OP_within
                   ? add_ranges(writer, step, program.constants + own->index)
                   : writer.add(step));
    }
    return GP_OK;
}

// A smaller chunk can join fewer of an array's axes, so this allows for them all.
int64_t most_entries(const gp_expression &x) {
    int64_t count = x.program.length;
    for (int i = 0; i < x.program.length; i++) {
        const gp_instruction &own = x.program.code[i];
        count += own.source == GP_FROM_ARRAY  ? x.most_axes
                 : own.opcode == GP_OP_within ? x.program.constants[own.index]
                                              : 0;
    }
    return count;
}

} // namespace

int64_t far_entry_bytes(const gp_expression *x, const gp_expression *mask) {
    int64_t count = most_entries(*x) + (mask ? most_entries(*mask) + 1 : 0);
    int slots = int(gp_max(x->program.slots, mask ? mask->program.slots : 0));
    return count > Entries::MOST_NEAR || slots > MOST_USUAL_SLOTS ? count * sizeof(Entry) : 0;
}

gp_status make_entries(const gp_context *context, const gp_expression *x, const gp_expression *mask,
                       bool is_stored, int group_items, Entry *far, Entries *entries) {
    Writer writer; // not cleared, since its parcel is large
    writer.context = context;
    writer.entries = entries;
    entries->far = writer.parcel.to = far;
    entries->count = writer.parcel.count = 0;
    if (mask) {
        GP_TRY(add_program(writer, *mask, mask->program.length, group_items));
        GP_TRY(writer.add(Step{OP_SELECT, OP_SELECT, Source::CONSTANT, 0, -1, 0, 0}));
    }
    int length = is_stored ? stored_length(x->program) : x->program.length;
    GP_TRY(add_program(writer, *x, length, group_items));
    return writer.flush();
}
