// CUB's sum and selection behind C names, so that the benchmark times them on its own arrays.
// Each returns the scratch bytes it needs if `scratch` is null, and -1 on an error.
#include <cub/device/device_reduce.cuh>
#include <cub/device/device_select.cuh>

struct Above {
    float threshold;
    __device__ bool operator()(float value) const { return value > threshold; }
};

template <typename Item>
static int64_t sum(void *scratch, size_t bytes, const Item *x, int count, Item *out,
                   cudaStream_t stream) {
    return cub::DeviceReduce::Sum(scratch, bytes, x, out, count, stream) == cudaSuccess
               ? int64_t(bytes)
               : -1;
}

extern "C" int64_t sum_float32(void *scratch, size_t bytes, const float *x, int count, float *out,
                               cudaStream_t stream) {
    return sum(scratch, bytes, x, count, out, stream);
}

extern "C" int64_t sum_float64(void *scratch, size_t bytes, const double *x, int count, double *out,
                               cudaStream_t stream) {
    return sum(scratch, bytes, x, count, out, stream);
}

extern "C" int64_t select_above(void *scratch, size_t bytes, const float *x, int count,
                                float threshold, float *out, int *kept, cudaStream_t stream) {
    return cub::DeviceSelect::If(scratch, bytes, x, out, kept, count, Above{threshold}, stream) ==
                   cudaSuccess
               ? int64_t(bytes)
               : -1;
}
