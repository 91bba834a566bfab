/* The driver table, on the CUDA runtime. */
#include "launchers.h"

#include <dlfcn.h>
#include <stdio.h>

/* The runtime can only select a device, which creates a context there. Putting back exactly what a
   thread had, even nothing, takes these from the driver that the runtime has loaded. */
static int (*get_context)(void **cuda_context);
static int (*set_context)(void *cuda_context);
static int (*exchange_mode)(int *capture_mode);

static void ignore(cudaError_t code) {
    if (code != cudaSuccess)
        (void)cudaGetLastError();
}

static gp_status count(int *gpus) {
    cudaError_t code = cudaGetDeviceCount(gpus);
    if (code != cudaSuccess || *gpus == 0)
        return gp_cuda_unavailable(code == cudaSuccess ? cudaErrorNoDevice : code);
    void *driver = dlopen("libcuda.so.1", RTLD_NOW);
    if (driver) {
        *(void **)&get_context = dlsym(driver, "cuCtxGetCurrent");
        *(void **)&set_context = dlsym(driver, "cuCtxSetCurrent");
        *(void **)&exchange_mode = dlsym(driver, "cuThreadExchangeStreamCaptureMode");
    }
    return get_context && set_context && exchange_mode ? GP_OK
                                                       : gp_cuda_unavailable(cudaErrorStubLibrary);
}

static gp_status describe(int gpu, gp_gpu_facts *facts) {
    struct cudaDeviceProp found;
    GP_TRY(GP_CUDA(cudaGetDeviceProperties, &found, gpu));
    *facts = (gp_gpu_facts){.major = found.major,
                            .minor = found.minor,
                            .multiprocessors = found.multiProcessorCount,
                            .copy_engines = found.asyncEngineCount,
                            .bus_bits = found.memoryBusWidth,
                            .max_threads_per_block = found.maxThreadsPerBlock,
                            .shared_bytes_per_block = (int)found.sharedMemPerBlockOptin,
                            .memory_bytes = (int64_t)found.totalGlobalMem};
    memcpy(facts->max_grid, found.maxGridSize, sizeof facts->max_grid);
    (void)snprintf(facts->name, sizeof facts->name, "%s", found.name);
    return GP_CUDA(cudaDeviceGetAttribute, &facts->memory_khz, cudaDevAttrMemoryClockRate, gpu);
}

static void *swap_context(void *cuda_context) {
    void *previous = NULL;
    if (get_context(&previous) != 0 || previous != cuda_context)
        set_context(cuda_context);
    return previous;
}

static int exchange_capture_mode(int mode) {
    exchange_mode(&mode);
    return mode;
}

static int relax_capture(void) {
    return exchange_capture_mode(cudaStreamCaptureModeRelaxed);
}

static void restore_capture(int mode) {
    exchange_capture_mode(mode);
}

static gp_status require(int gpu, enum cudaDeviceAttr attribute, const char *feature) {
    int supported = 0;
    GP_TRY(GP_CUDA(cudaDeviceGetAttribute, &supported, attribute, gpu));
    return supported ? GP_OK : gp_fail(GP_NO_DEVICE, "cuda:%d does not support %s", gpu, feature);
}

static gp_status open_current(int gpu, void **cuda_context, void **pool) {
    cudaError_t code = cudaSetDevice(gpu);
    if (code == cudaSuccess)
        code = gp_cuda_probe();
    if (code != cudaSuccess)
        return gp_cuda_unavailable(code);
    get_context(cuda_context);

    struct cudaMemPoolProps properties = {
        .allocType = cudaMemAllocationTypePinned,
        .location = {.type = cudaMemLocationTypeDevice, .id = gpu}};
    cudaMemPool_t created;
    GP_TRY(GP_CUDA(cudaMemPoolCreate, &created, &properties));
    *pool = created;
    uint64_t keep_everything = UINT64_MAX;
    GP_TRY(GP_CUDA(cudaMemPoolSetAttribute, created, cudaMemPoolAttrReleaseThreshold,
                   &keep_everything));
    int no = 0; /* reusing memory that another stream has yet to free would make threads wait */
    return GP_CUDA(cudaMemPoolSetAttribute, created, cudaMemPoolReuseAllowInternalDependencies,
                   &no);
}

static gp_status open_gpu(int gpu, void **cuda_context, void **pool) {
    GP_TRY(require(gpu, cudaDevAttrMemoryPoolsSupported, "memory pools"));
    GP_TRY(require(gpu, cudaDevAttrCanUseHostPointerForRegisteredMem, "mapping host memory"));
    void *previous = swap_context(NULL);
    int mode = relax_capture();
    gp_status status = open_current(gpu, cuda_context, pool);
    restore_capture(mode);
    swap_context(previous);
    return status;
}

static gp_status synchronize(void) {
    return gp_cuda_status(cudaDeviceSynchronize(), "cudaDeviceSynchronize");
}

static gp_status allocate(void *pool, void *stream, int64_t bytes, void **data) {
    return GP_CUDA(cudaMallocFromPoolAsync, data, (size_t)bytes, pool, stream);
}

static void release(void *stream, void *data) {
    ignore(cudaFreeAsync(data, stream));
}

static int64_t pool_bytes(void *pool) {
    uint64_t bytes = 0;
    ignore(cudaMemPoolGetAttribute(pool, cudaMemPoolAttrReservedMemCurrent, &bytes));
    return (int64_t)bytes;
}

static void pool_trim(void *pool, int64_t bytes_to_keep) {
    ignore(cudaMemPoolTrimTo(pool, (size_t)bytes_to_keep));
}

static gp_status allocate_managed(int64_t bytes, void **data) {
    size_t free_bytes, total_bytes;
    GP_TRY(GP_CUDA(cudaMemGetInfo, &free_bytes, &total_bytes));
    if ((size_t)bytes > free_bytes)
        return gp_cuda_status(cudaErrorMemoryAllocation, "cudaMallocManaged");
    return GP_CUDA(cudaMallocManaged, data, (size_t)bytes, cudaMemAttachGlobal);
}

static void release_managed(void *data) {
    ignore(cudaFree(data));
}

static gp_status prefetch(void *stream, void *data, int64_t bytes, int gpu) {
#if CUDART_VERSION >= 13000
    struct cudaMemLocation target = {.type = gpu < 0 ? cudaMemLocationTypeHost
                                                     : cudaMemLocationTypeDevice,
                                     .id = gpu < 0 ? 0 : gpu};
    return GP_CUDA(cudaMemPrefetchAsync, data, (size_t)bytes, target, 0, stream);
#else
    return GP_CUDA(cudaMemPrefetchAsync, data, (size_t)bytes, gpu < 0 ? cudaCpuDeviceId : gpu,
                   stream);
#endif
}

static gp_status pin(void *data, int64_t bytes) {
    return GP_CUDA(cudaHostRegister, data, (size_t)bytes,
                   cudaHostRegisterPortable | cudaHostRegisterMapped);
}

static void unpin(void *data) {
    ignore(cudaHostUnregister(data));
}

static void locate(const void *address, gp_space *space, int *gpu) {
    struct cudaPointerAttributes found = {.type = cudaMemoryTypeUnregistered};
    ignore(cudaPointerGetAttributes(&found, address));
    *space = found.type == cudaMemoryTypeUnregistered ? GP_PAGEABLE
             : found.type == cudaMemoryTypeHost       ? GP_PINNED
                                                      : GP_DEVICE;
    *gpu = found.device;
}

static gp_status transfer(void *stream, const gp_transfer *t) {
    if (t->rows == 1)
        return GP_CUDA(cudaMemcpyAsync, t->to, t->from, (size_t)t->row_bytes, cudaMemcpyDefault,
                       stream);
    return GP_CUDA(cudaMemcpy2DAsync, t->to, (size_t)t->to_pitch, t->from, (size_t)t->from_pitch,
                   (size_t)t->row_bytes, (size_t)t->rows, cudaMemcpyDefault, stream);
}

static gp_status zero(void *stream, void *data, int64_t bytes) {
    return GP_CUDA(cudaMemsetAsync, data, 0, (size_t)bytes, stream);
}

static gp_status stream_create(void **stream) {
    return GP_CUDA(cudaStreamCreateWithFlags, (cudaStream_t *)stream, cudaStreamNonBlocking);
}

static void stream_destroy(void *stream) {
    ignore(cudaStreamDestroy(stream));
}

static gp_status stream_gpu(void *stream, int *gpu) {
#if CUDART_VERSION >= 12080
    if (stream != GP_LEGACY_STREAM)
        return GP_CUDA(cudaStreamGetDevice, stream, gpu);
#else
    (void)stream, (void)gpu;
#endif
    return GP_OK;
}

/* The legacy stream cannot be used either, while one that is ordered with it is capturing. */
static bool stream_is_capturing(void *stream) {
    enum cudaStreamCaptureStatus capture = cudaStreamCaptureStatusNone;
    cudaError_t code = cudaStreamIsCapturing(stream, &capture);
    ignore(code);
    return capture != cudaStreamCaptureStatusNone || code == cudaErrorStreamCaptureImplicit;
}

static gp_status stream_synchronize(void *stream) {
    return GP_CUDA(cudaStreamSynchronize, stream);
}

static gp_status queried(cudaError_t code, const char *call, bool *done) {
    *done = code == cudaSuccess;
    if (code != cudaErrorNotReady)
        return gp_cuda_status(code, call);
    ignore(code);
    return GP_OK;
}

static gp_status stream_query(void *stream, bool *done) {
    return queried(cudaStreamQuery(stream), "cudaStreamQuery", done);
}

static gp_status stream_wait(void *stream, void *event) {
    return GP_CUDA(cudaStreamWaitEvent, stream, event, 0);
}

static gp_status event_create(bool timed, void **event) {
    return GP_CUDA(cudaEventCreateWithFlags, (cudaEvent_t *)event,
                   timed ? cudaEventDefault : cudaEventDisableTiming);
}

static void event_destroy(void *event) {
    ignore(cudaEventDestroy(event));
}

static gp_status event_record(void *event, void *stream) {
    return GP_CUDA(cudaEventRecord, event, stream);
}

static gp_status event_synchronize(void *event) {
    return GP_CUDA(cudaEventSynchronize, event);
}

static gp_status event_query(void *event, bool *done) {
    return queried(cudaEventQuery(event), "cudaEventQuery", done);
}

static gp_status event_elapsed(void *earlier, void *later, float *milliseconds) {
    return GP_CUDA(cudaEventElapsedTime, milliseconds, earlier, later);
}

static gp_status busy_loop(const gp_context *context, const gp_busy_loop_args *args) {
    return gp_cuda_busy_loop(context, args);
}

#define KERNEL(name) .name = gp_cuda_##name,
#define SCRATCH(name) .name##_scratch_bytes = gp_cuda_##name##_scratch_bytes,
static const gp_kernels kernels = {GP_KERNELS(KERNEL) GP_GPU_KERNELS(KERNEL)
                                       GP_KERNELS_WITH_SCRATCH(SCRATCH)};

const gp_driver_table gp_driver = GP_DRIVER_TABLE(&kernels);
