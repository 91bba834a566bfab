/* Between an expression's arrays, in any layout and dtype, and the interpreter's blocks. */
#include "cpu/kernels/copy.h"
#include "cpu/kernels/evaluate.h"

GP_INLINE void copy_run(char *restrict to, const char *restrict from, int64_t stride, int64_t count,
                        int size) {
    if (stride == size) {
        for (int64_t i = 0; i < count; i++)
            memcpy(to + i * size, from + i * size, (size_t)size);
    } else if (stride == 0) {
        /* Whole vectors, which may pass the end: rows are often only a few items long. */
        _Alignas(GP_VECTOR_BYTES) char repeated[GP_VECTOR_BYTES];
        for (int i = 0; i < GP_VECTOR_BYTES; i += size)
            memcpy(repeated + i, from, (size_t)size);
        for (int64_t i = 0; i < count * size; i += GP_VECTOR_BYTES)
            memcpy(to + i, repeated, GP_VECTOR_BYTES);
    } else {
        gp_copy_line(to, size, from, stride, count, size);
    }
}

GP_INLINE void gather_items(char *to, const gp_view *array, int64_t first, int64_t count,
                            int size) {
    int last = array->ndim - 1;
    int64_t width = array->shape[last], stride = array->strides[last];
    int64_t height = last ? array->shape[last - 1] : 1, pitch = last ? array->strides[last - 1] : 0;
    while (count > 0) {
        int64_t column = first % width, row = first / width % height;
        const char *start = array->data + gp_view_offset(array, first - column);
        for (int64_t down = 0; row < height && count > 0; row++, down += pitch, column = 0) {
            int64_t run = gp_min(width - column, count);
            copy_run(to, start + down + column * stride, stride, run, size);
            to += run * size;
            first += run;
            count -= run;
        }
    }
}

static void gather(char *to, const gp_view *array, int64_t first, int64_t count){
#define GATHER(bits) gather_items(to, array, first, count, (bits) / 8)
    GP_DISPATCH_BITS(array -> itemsize, GATHER)
#undef GATHER
}

#define CONVERT(To, From, value)                                                                   \
    do {                                                                                           \
        for (int64_t i = 0; i < count; i++) {                                                      \
            From item = ((const From *)from)[i];                                                   \
            ((To *)to)[i] = (To)(value);                                                           \
        }                                                                                          \
    } while (0)

static void widen(void *restrict to, const void *restrict from, gp_dtype dtype, int64_t count) {
    if (dtype == GP_BOOL)
        CONVERT(uint8_t, uint8_t, item != 0);
    else if (dtype == GP_F16)
        CONVERT(float, uint16_t, gp_half_to_float(item));
    else if (dtype == GP_I8)
        CONVERT(int32_t, int8_t, item);
    else if (dtype == GP_I16)
        CONVERT(int32_t, int16_t, item);
    else if (dtype == GP_U8)
        CONVERT(uint32_t, uint8_t, item);
    else
        CONVERT(uint32_t, uint16_t, item);
}

void GP_CPU(write_block)(void *restrict to, gp_dtype dtype, const void *restrict from,
                         int64_t count) {
    if (dtype == gp_computed_dtype(dtype))
        memcpy(to, from, (size_t)(count * gp_dtype_size(dtype)));
    else if (dtype == GP_F16)
        CONVERT(uint16_t, float, gp_float_to_half(item));
    else if (gp_dtype_size(dtype) == 1)
        CONVERT(uint8_t, uint32_t, item);
    else
        CONVERT(uint16_t, uint32_t, item);
}

/* The items where they lie, if they are contiguous there. */
static const char *contiguous_run(const gp_view *array, int64_t first, int64_t count) {
    int last = array->ndim - 1;
    if (array->strides[last] != array->itemsize)
        return NULL;
    if (last == 0)
        return array->data + first * array->itemsize;
    bool in_one_row = first % array->shape[last] + count <= array->shape[last];
    return in_one_row ? array->data + gp_view_offset(array, first) : NULL;
}

static bool is_given_as_it_is(const gp_block_reader *reader) {
    return reader->array->itemsize == reader->size && reader->array->dtype != GP_BOOL;
}

static void fill(char *to, const gp_block_reader *reader, int64_t first, int64_t count,
                 void *spare) {
    const gp_view *array = reader->array;
    if (is_given_as_it_is(reader)) {
        gather(to, array, first, count);
        return;
    }
    const char *run = contiguous_run(array, first, count);
    if (!run)
        gather(spare, array, first, count);
    widen(to, run ? run : spare, array->dtype, count);
}

void GP_CPU(open_array)(gp_block_reader *reader, int64_t count, int64_t block, void *spare) {
    const gp_view *array = reader->array;
    int64_t period = count / array->shape[0];
    reader->period = array->strides[0] == 0 && period <= block ? period : 0;
    if (!reader->period)
        return;
    int64_t end = gp_min(count, period + block);
    for (int64_t first = 0; first < end; first += block)
        fill(reader->buffer + first * reader->size, reader, first, gp_min(block, end - first),
             spare);
}

const void *GP_CPU(read_block)(const gp_block_reader *reader, int64_t first, int64_t count,
                               void *spare) {
    if (reader->period)
        return reader->buffer + first % reader->period * reader->size;
    bool usable = is_given_as_it_is(reader) && count % GP_GROUP == 0;
    const char *run = usable ? contiguous_run(reader->array, first, count) : NULL;
    if (!run)
        fill(reader->buffer, reader, first, count, spare);
    return run ? run : reader->buffer;
}
