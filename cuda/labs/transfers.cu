// Copies across the link. The loop is here so that Python's cost for each call is not measured.
#include "labs/lab.cuh"

namespace {

cudaError_t whole(cudaStream_t stream, void *to, const void *from, size_t bytes) {
    return cudaMemcpyAsync(to, from, bytes, cudaMemcpyDefault, stream);
}

// Rows that start `pitch` bytes apart arrive with no gaps. Each copy pays the cost of a call.
cudaError_t row_by_row(cudaStream_t stream, char *to, const char *from, size_t pitch,
                       size_t row_bytes, size_t rows) {
    for (size_t row = 0; row < rows; row++)
        RETURN_IF_FAILED(whole(stream, to + row * row_bytes, from + row * pitch, row_bytes));
    return cudaSuccess;
}

// The same in one call: the copy engine itself steps over the gaps.
cudaError_t all_rows(cudaStream_t stream, char *to, const char *from, size_t pitch,
                     size_t row_bytes, size_t rows) {
    return cudaMemcpy2DAsync(to, row_bytes, from, pitch, row_bytes, rows, cudaMemcpyDefault,
                             stream);
}

} // namespace

const gp_lab_step gp_lab_transfers[] = {
    step<whole>("transfers.whole"),
    step<row_by_row>("transfers.row_by_row"),
    step<all_rows>("transfers.all_rows"),
    {},
};
