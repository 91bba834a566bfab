/* The table through which the core uses GPUs. Functions that release something cannot fail: there
   is nothing to do about it, and they must not hide the error that is being cleaned up after. */
#ifndef GP_DRIVER_H
#define GP_DRIVER_H

#include "backend/kernels.h"

/* The handle that CUDA, DLPack and the CUDA Array Interface give the legacy default stream. */
#define GP_LEGACY_STREAM ((void *)1)

typedef struct {
    char name[256];
    int major, minor, multiprocessors, copy_engines;
    int memory_khz, bus_bits;
    int clock_khz, float32s_per_float64; /* the latter in the same time */
    int pci_domain, pci_bus, pci_device;
    int max_threads_per_block, shared_bytes_per_block, max_grid[3];
    int64_t memory_bytes;
} gp_gpu_facts;

/* `rows` runs of `row_bytes`, between host and device memory in either direction. */
typedef struct {
    void *to;
    const void *from;
    int64_t row_bytes, rows, to_pitch, from_pitch;
} gp_transfer;

/* `rounds` steps of item = item * multiplier + increment. */
typedef struct {
    uint32_t *items;
    int64_t count;
    uint32_t multiplier, increment, rounds;
} gp_busy_loop_args;

typedef struct {
    const gp_kernels *kernels;

    gp_status (*count)(int *gpus);
    gp_status (*describe)(int gpu, gp_gpu_facts *facts);
    gp_status (*open_gpu)(int gpu, void **cuda_context, void **pool);
    /* Makes `cuda_context` this thread's, and returns the one it had. The calls below need it. */
    void *(*swap_context)(void *cuda_context);
    /* Lets this thread make any call while a graph is being captured. Returns its mode until now.
     */
    int (*relax_capture)(void);
    void (*restore_capture)(int mode);
    gp_status (*synchronize)(void);

    gp_status (*allocate)(void *pool, void *stream, int64_t bytes, void **data);
    void (*release)(void *stream, void *data);
    int64_t (*pool_bytes)(void *pool);
    void (*pool_trim)(void *pool, int64_t bytes_to_keep);
    gp_status (*allocate_managed)(int64_t bytes, void **data);
    void (*release_managed)(void *data);
    gp_status (*prefetch)(void *stream, void *data, int64_t bytes, int gpu); /* -1: the host */
    gp_status (*pin)(void *data, int64_t bytes); /* kernels then reach it at the same address */
    void (*unpin)(void *data);
    void (*locate)(const void *address, gp_space *space, int *gpu);
    gp_status (*transfer)(void *stream, const gp_transfer *transfer);
    gp_status (*zero)(void *stream, void *data, int64_t bytes);

    gp_status (*stream_create)(void **stream);
    void (*stream_destroy)(void *stream);
    gp_status (*stream_gpu)(void *stream, int *gpu); /* leaves `*gpu` if it cannot tell */
    bool (*stream_is_capturing)(void *stream);
    gp_status (*stream_synchronize)(void *stream);
    gp_status (*stream_query)(void *stream, bool *done);
    gp_status (*stream_wait)(void *stream, void *event);

    gp_status (*event_create)(bool timed, void **event);
    void (*event_destroy)(void *event);
    gp_status (*event_record)(void *event, void *stream);
    gp_status (*event_synchronize)(void *event);
    gp_status (*event_query)(void *event, bool *done);
    gp_status (*event_elapsed)(void *earlier, void *later, float *milliseconds);

    /* No primitive's kernel, but a load for the overlap demo and for tests. */
    gp_status (*busy_loop)(const gp_context *context, const gp_busy_loop_args *args);
} gp_driver_table;

/* Fills the table from functions named like its members. */
#define GP_DRIVER_TABLE(kernels)                                                                   \
    {kernels,                                                                                      \
     count,                                                                                        \
     describe,                                                                                     \
     open_gpu,                                                                                     \
     swap_context,                                                                                 \
     relax_capture,                                                                                \
     restore_capture,                                                                              \
     synchronize,                                                                                  \
     allocate,                                                                                     \
     release,                                                                                      \
     pool_bytes,                                                                                   \
     pool_trim,                                                                                    \
     allocate_managed,                                                                             \
     release_managed,                                                                              \
     prefetch,                                                                                     \
     pin,                                                                                          \
     unpin,                                                                                        \
     locate,                                                                                       \
     transfer,                                                                                     \
     zero,                                                                                         \
     stream_create,                                                                                \
     stream_destroy,                                                                               \
     stream_gpu,                                                                                   \
     stream_is_capturing,                                                                          \
     stream_synchronize,                                                                           \
     stream_query,                                                                                 \
     stream_wait,                                                                                  \
     event_create,                                                                                 \
     event_destroy,                                                                                \
     event_record,                                                                                 \
     event_synchronize,                                                                            \
     event_query,                                                                                  \
     event_elapsed,                                                                                \
     busy_loop}

/* Defined by whichever GPU back end is linked in. */
extern const gp_driver_table gp_driver;

#endif
