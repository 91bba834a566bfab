#include "cpu/kernels/evaluate.h"

enum { NEGATED_BYTES = 512 }; /* between prefetches */

int64_t GP_CPU(evaluate_scratch_bytes)(const gp_evaluate_args *args) {
    return GP_CPU(machine_bytes)(&args->x);
}

/* A predicate's mask of a contiguous array needs no machine, which would widen narrow items. */
static bool tested_in_place(const gp_evaluate_args *args) {
    const gp_program *program = &args->x.program;
    const gp_view *array = &args->x.arrays[0];
    if (program->length != 2 || program->code[1].opcode != GP_OP_within ||
        args->x.array_count != 1 || array->itemsize != program->code[1].itemsize ||
        !gp_view_is_contiguous(array) || array->data == args->out)
        return false;
    const uint64_t *words = program->constants + program->code[1].index;
    for (int64_t first = 0; first < args->count; first += GP_MASK_BLOCK)
        GP_CPU(test_ranges)(array->data + first * array->itemsize, array->itemsize,
                            gp_min(GP_MASK_BLOCK, args->count - first),
                            (const gp_range *)(words + 1), (int)words[0],
                            (uint8_t *)args->out + first);
    return true;
}

/* Nor does the negation of bools, which is how a mask of nulls becomes a selection. */
static bool negated_in_place(const gp_evaluate_args *args) {
    const gp_program *program = &args->x.program;
    const gp_instruction *last = &program->code[program->length - 1];
    const gp_view *array = &args->x.arrays[0];
    if (program->length != 2 || last->opcode != GP_OP_bitwise_xor_b8 ||
        last->source != GP_FROM_CONSTANT || !(uint8_t)program->constants[last->index] ||
        args->x.array_count != 1 || array->dtype != GP_BOOL || !gp_view_is_contiguous(array))
        return false;
    const uint8_t *x = (const uint8_t *)array->data;
    uint8_t *out = args->out;
    for (int64_t first = 0, count = args->count; first < count; first += NEGATED_BYTES) {
        gp_prefetch_ahead(x + first, NEGATED_BYTES);
        const int64_t end = gp_min(first + NEGATED_BYTES, count);
        GP_ITEMS_ARE_INDEPENDENT
        for (int64_t i = first; i < end; i++)
            out[i] = !x[i];
    }
    return true;
}

gp_status GP_CPU(evaluate)(const gp_context *context, const gp_evaluate_args *args) {
    (void)context;
    if (tested_in_place(args) || negated_in_place(args))
        return GP_OK;
    gp_dtype dtype = args->x.program.dtype;
    gp_machine m;
    bool is_narrow = GP_CPU(start_narrow_machine)(&m, &args->x, args->count, args->scratch);
    if (!is_narrow)
        GP_CPU(start_machine)(&m, &args->x, args->count, args->scratch);
    bool has_final_items = is_narrow || dtype == gp_computed_dtype(dtype);
    int64_t first = has_final_items ? GP_CPU(run_one_operation)(&m, args->count, args->out) : 0;
    for (int64_t count; first < args->count; first += count) {
        count = gp_block_length(&m, args->count - first);
        char *out = (char *)args->out + first * gp_dtype_size(dtype);
        if (count >= GP_GROUP && has_final_items)
            GP_CPU(run_block)(&m, first, count, out);
        else if (has_final_items)
            memcpy(out, GP_CPU(run_block)(&m, first, count, NULL),
                   (size_t)(count * gp_dtype_size(dtype)));
        else
            GP_CPU(write_block)(out, dtype, GP_CPU(run_block)(&m, first, count, NULL), count);
    }
    return GP_OK;
}
