// CUB's primitives behind C names, so that the benchmark times them on its own arrays.
// Each returns the scratch bytes it needs if `scratch` is null, and -1 on an error.
#include <cub/device/device_histogram.cuh>
#include <cub/device/device_radix_sort.cuh>
#include <cub/device/device_reduce.cuh>
#include <cub/device/device_scan.cuh>
#include <cub/device/device_select.cuh>

struct Above {
    float threshold;
    __device__ bool operator()(float value) const { return value > threshold; }
};

static int64_t outcome(cudaError_t code, const size_t &bytes) {
    return code == cudaSuccess ? int64_t(bytes) : -1;
}

extern "C" int64_t sum_float32(void *scratch, size_t bytes, const float *x, int count, float *out,
                               cudaStream_t stream) {
    return outcome(cub::DeviceReduce::Sum(scratch, bytes, x, out, count, stream), bytes);
}

extern "C" int64_t sum_float64(void *scratch, size_t bytes, const double *x, int count, double *out,
                               cudaStream_t stream) {
    return outcome(cub::DeviceReduce::Sum(scratch, bytes, x, out, count, stream), bytes);
}

extern "C" int64_t select_above(void *scratch, size_t bytes, const float *x, int count,
                                float threshold, float *out, int *kept, cudaStream_t stream) {
    return outcome(
        cub::DeviceSelect::If(scratch, bytes, x, out, kept, count, Above{threshold}, stream),
        bytes);
}

extern "C" int64_t cumsum(void *scratch, size_t bytes, const float *x, int count, float *out,
                          cudaStream_t stream) {
    return outcome(cub::DeviceScan::InclusiveSum(scratch, bytes, x, out, count, stream), bytes);
}

extern "C" int64_t sort(void *scratch, size_t bytes, const float *x, int count, float *out,
                        cudaStream_t stream) {
    return outcome(cub::DeviceRadixSort::SortKeys(scratch, bytes, x, out, count, 0, 32, stream),
                   bytes);
}

extern "C" int64_t histogram(void *scratch, size_t bytes, const float *x, int count, int bins,
                             float low, float high, unsigned *counts, cudaStream_t stream) {
    return outcome(cub::DeviceHistogram::HistogramEven(scratch, bytes, x, counts, bins + 1, low,
                                                       high, count, stream),
                   bytes);
}
