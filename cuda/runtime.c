/* The driver table, on the CUDA runtime. */
#include "backend/capabilities.h"
#include "launchers.h"

#include <dlfcn.h>
#include <stdio.h>

/* The runtime can only select a device, which creates a context there. Putting back exactly what a
   thread had, even nothing, takes these from the driver that the runtime has loaded. */
static int (*get_context)(void **cuda_context);
static int (*set_context)(void *cuda_context);
static int (*exchange_mode)(int *capture_mode);
/* These two are in every driver, and together say what cudaStreamGetDevice does in later ones. */
static int (*get_stream_context)(void *stream, void **cuda_context);
static int (*get_context_gpu)(int *gpu);

#define FIRST_WITH_STREAM_GET_DEVICE 12080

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
        *(void **)&get_stream_context = dlsym(driver, "cuStreamGetCtx");
        *(void **)&get_context_gpu = dlsym(driver, "cuCtxGetDevice");
    }
    return get_context && set_context && exchange_mode && get_stream_context && get_context_gpu
               ? GP_OK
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
                            .pci_domain = found.pciDomainID,
                            .pci_bus = found.pciBusID,
                            .pci_device = found.pciDeviceID,
                            .max_threads_per_block = found.maxThreadsPerBlock,
                            .shared_bytes_per_block = (int)found.sharedMemPerBlockOptin,
                            .memory_bytes = (int64_t)found.totalGlobalMem};
    memcpy(facts->max_grid, found.maxGridSize, sizeof facts->max_grid);
    (void)snprintf(facts->name, sizeof facts->name, "%s", found.name);
    /* Only estimates of time use these two, and can do without. */
    ignore(cudaDeviceGetAttribute(&facts->clock_khz, cudaDevAttrClockRate, gpu));
    ignore(cudaDeviceGetAttribute(&facts->float32s_per_float64,
                                  cudaDevAttrSingleToDoublePrecisionPerfRatio, gpu));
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

static bool has(int gpu, enum cudaDeviceAttr attribute) {
    int supported = 0;
    ignore(cudaDeviceGetAttribute(&supported, attribute, gpu));
    return supported;
}

static gp_status find_lacking(int gpu, int *capabilities) {
    int driver = 0;
    GP_TRY(GP_CUDA(cudaDriverGetVersion, &driver));
    bool registers = has(gpu, cudaDevAttrHostRegisterSupported) &&
                     has(gpu, cudaDevAttrCanUseHostPointerForRegisteredMem);
    bool is_new = gp_min(driver, CUDART_VERSION) >= FIRST_WITH_STREAM_GET_DEVICE;
    int shared = 0;
    GP_TRY(GP_CUDA(cudaDeviceGetAttribute, &shared, cudaDevAttrMaxSharedMemoryPerBlockOptin, gpu));
    *capabilities = (registers ? 0 : GP_HOST_REGISTER) |
                    (has(gpu, cudaDevAttrMemoryPoolsSupported) ? 0 : GP_MEMORY_POOLS) |
                    (has(gpu, cudaDevAttrConcurrentManagedAccess) ? 0 : GP_CONCURRENT_MANAGED) |
                    (is_new ? 0 : GP_NEW_ENTRY_POINTS) |
                    (shared > GP_LEAST_SHARED_BYTES ? 0 : GP_LARGE_SHARED_MEMORY);
    return GP_OK;
}

static gp_status open_current(int gpu, void **cuda_context, void **pool) {
    cudaError_t code = cudaSetDevice(gpu);
    if (code == cudaSuccess)
        code = gp_cuda_probe();
    if (code != cudaSuccess)
        return gp_cuda_unavailable(code);
    get_context(cuda_context);
    if (!pool)
        return GP_OK;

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

static gp_status allocate_unpooled(int64_t bytes, void **data) {
    return GP_CUDA(cudaMalloc, data, (size_t)bytes);
}

static void release_unpooled(void *data) {
    ignore(cudaFree(data));
}

static void release_managed(void *data) {
    release_unpooled(data);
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

static gp_status allocate_pinned(int64_t bytes, void **data) {
    return GP_CUDA(cudaHostAlloc, data, (size_t)bytes, cudaHostAllocPortable | cudaHostAllocMapped);
}

static void release_pinned(void *data) {
    ignore(cudaFreeHost(data));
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
#if CUDART_VERSION >= FIRST_WITH_STREAM_GET_DEVICE
    if (stream != GP_LEGACY_STREAM)
        return GP_CUDA(cudaStreamGetDevice, stream, gpu);
#else
    (void)stream, (void)gpu;
#endif
    return GP_OK;
}

static gp_status stream_gpu_by_context(void *stream, int *gpu) {
    void *cuda_context = NULL;
    GP_TRY(gp_cuda_status(get_stream_context(stream, &cuda_context), "cuStreamGetCtx"));
    void *previous = swap_context(cuda_context);
    int code = get_context_gpu(gpu);
    swap_context(previous);
    return gp_cuda_status(code, "cuCtxGetDevice");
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
const gp_fallback_table gp_fallbacks = GP_FALLBACK_TABLE;
