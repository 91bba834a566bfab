/* The memory behind a device array, and the record of who used it last, which orders the work of
   different streams on it. Callers hold the GIL, unless a function says otherwise, and enter the
   GPU.

   Invariants:
   - A read follows the last write. A write follows the last write and every read.
   - Memory is reused, and an owner released, only after every recorded use has ended.

   A buffer's life, where "shared" means that it has a partner stream:

     allocate --> private --lend--> shared <--borrow        (settle: the partner becomes the
                     |                |                      legacy default stream)
                     +------drop------+
                            |
       pooled:   freed in stream order, behind all its uses and its partner
       managed, or lent to streams unseen:   the caller first waits for the GPU
       borrowed: on the dropped list until its uses end; gp_buffers_reap then releases the owner */
#ifndef GP_BUFFER_H
#define GP_BUFFER_H

#include "runtime/pinned.h"
#include "runtime/stream.h"

typedef enum { GP_POOLED, GP_MANAGED, GP_BORROWED } gp_buffer_kind;

typedef struct gp_use {
    gp_stream *stream;
    void *event; /* fires when the stream's latest use of the buffer ends */
    struct gp_use *next;
} gp_use;

typedef struct gp_buffer {
    gp_gpu *gpu;
    gp_buffer_kind kind;
    void *data;
    int64_t bytes;
    gp_owner owner;     /* of borrowed memory */
    gp_pinned stand_in; /* for managed memory that the host could not touch while kernels run */
    gp_use *write, *reads;
    /* Where another library that shares the memory works, or NULL. We cannot see its uses, so each
       of ours follows this stream, and this stream follows each of ours. */
    void *partner_stream;
    bool used_unseen; /* lent to streams that we cannot follow */
    struct gp_buffer *next_dropped;
} gp_buffer;

/* Does not need the GIL. Pooled memory is usable in the order of `stream`. */
gp_status gp_buffer_allocate(gp_stream *stream, gp_buffer_kind kind, int64_t bytes,
                             gp_buffer **buffer);

/* Takes over `owner` on success. */
gp_status gp_buffer_borrow(gp_gpu *gpu, gp_owner owner, int64_t bytes, void *partner_stream,
                           gp_buffer **buffer);

/* Work that is queued between these two is ordered with every other use. `*followed` starts as NULL
   at either end of a piece of work, and spares its buffers a second wait for the same partner. */
gp_status gp_buffer_begin(gp_buffer *buffer, gp_stream *stream, bool writes, void **followed);
gp_status gp_buffer_end(gp_buffer *buffer, gp_stream *stream, bool writes, void **followed);

/* Queues moving part of a managed buffer to a GPU, or for -1 to the host. */
gp_status gp_buffer_prefetch(gp_buffer *buffer, gp_stream *stream, void *start, int64_t bytes,
                             int gpu);

/* Orders another library's stream after all work so far, and shares the memory from now on. NULL
   orders nothing. */
gp_status gp_buffer_lend(gp_buffer *buffer, void *consumer_stream);

/* Stops using the partner's stream, which may not outlive the call that met it, in favour of the
   legacy default stream. */
gp_status gp_buffer_settle(gp_buffer *buffer);

/* Whether gp_buffer_drop must be preceded by gp_buffer_await, which does not need the GIL. */
bool gp_buffer_must_await(const gp_buffer *buffer);
void gp_buffer_await(const gp_buffer *buffer);

/* Queued work may still use the memory. A borrowed one's owner is kept until that has ended. */
void gp_buffer_drop(gp_buffer *buffer);

/* Releases the owners whose work has ended. Enters GPUs itself. */
void gp_buffers_reap(void);

#endif
