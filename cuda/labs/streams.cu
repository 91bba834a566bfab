// A long kernel of one block. It leaves nearly all of the GPU free, so kernels like it run side
// by side unless their streams forbid it.
#include "labs/lab.cuh"

namespace {

constexpr int THREADS = 256;

__global__ void iterate(const unsigned *in, int count, unsigned multiplier, unsigned increment,
                        int rounds, unsigned *out) {
    for (int i = threadIdx.x; i < count; i += THREADS) {
        unsigned item = in[i];
        for (int round = 0; round < rounds; round++)
            item = item * multiplier + increment;
        out[i] = item;
    }
}

// `stream` may be cudaStreamLegacy, which all threads share, or cudaStreamPerThread.
cudaError_t launch(cudaStream_t stream, const unsigned *in, int count, unsigned multiplier,
                   unsigned increment, int rounds, unsigned *out) {
    iterate<<<1, THREADS, 0, stream>>>(in, count, multiplier, increment, rounds, out);
    return cudaGetLastError();
}

} // namespace

const gp_lab_step gp_lab_streams[] = {step<launch>("streams.iterate"), {}};
