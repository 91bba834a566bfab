/* An aggregate is a state that builds up from data: a reduction's partial results, or a
   histogram's counts. Any number of them can share a pass over the same columns, each can
   be fed batch after batch, and two of a kind can be merged.

     for each batch:   begin
                       for each pass:   for each chunk:   update, absorb
                                        next_pass
     at any time between batches:   merge, save, finish

   One thread at a time may use an aggregate, except that any number may read it: finish it, save
   it, or merge it into others. After an error in a batch or a merge, it can only be destroyed. */
#ifndef GP_AGGREGATE_H
#define GP_AGGREGATE_H

#include "ops/reduce_shape.h"

typedef struct gp_aggregate gp_aggregate;

/* Columns of one shape. */
typedef struct {
    const gp_view *const *columns;
    int count;
    uint64_t axes; /* a bit for each one that the reductions reduce */
} gp_batch;

enum { GP_NO_COLUMN = -1 };

/* Which columns of a batch an aggregate reads, and its filter. */
typedef struct {
    gp_aggregate *aggregate;
    int values, mask;
    const gp_predicate *predicate; /* on the values; may be NULL */
} gp_feed;

/* One chunk, as one aggregate sees it. */
typedef struct {
    const gp_job *job;
    const gp_chunk *chunk;
    const gp_reduce_shape *shape; /* if the aggregate has records */
    const gp_view *values, *mask; /* which may be NULL */
    const gp_predicate *predicate;
    void *records; /* between the kernel and the host: one for each output of the chunk */
    bool is_fused;
} gp_portion;

/* What to make of a state: the operation's results, from output number `first`, in C order. */
typedef struct {
    const gp_reduction *reduction;
    int64_t first;
    const gp_view *out;
    bool *too_few; /* if not NULL, is set when a result has too few items */
} gp_result;

/* The calling thread calls these, except where they say otherwise. */
typedef struct {
    /* Its kernel takes (outer, rows, columns), as in reduce_shape.h. Otherwise its columns come
       contiguous. */
    bool reduces_lines;

    /* Checks the batch, and makes ready for its first pass. */
    gp_status (*begin)(gp_call *call, const gp_batch *batch, const gp_feed *feed);
    /* Optional. Makes the coming pass in a way of its own, if no other aggregate takes part; or
       declines, with GP_SPLITS_LINES. */
    gp_status (*pass_alone)(gp_call *call, const gp_batch *batch, const gp_feed *feed);
    /* Optional. Whether the coming pass can take derived values, and a derived mask, unevaluated.
       If it is offered them so, the portion's `is_fused`. */
    bool (*fuses)(const gp_aggregate *aggregate);
    /* Optional. As in gp_job_type. */
    int64_t (*scratch_bytes)(const gp_aggregate *aggregate, const gp_portion *largest);
    /* Optional, on any worker. A chunk that no aggregate wants is not even fetched. */
    bool (*wants)(const gp_aggregate *aggregate, const gp_portion *portion);
    /* On many workers at once: queues the kernel, which fills the records or adds to a table. */
    gp_status (*update)(gp_aggregate *aggregate, const gp_portion *portion);
    /* If it has records; on one worker at a time. Takes them in, once the kernel has finished. */
    gp_status (*absorb)(gp_aggregate *aggregate, const gp_portion *portion);
    /* After each pass. Either sets `*again`, or makes the batch part of the state for good. */
    gp_status (*next_pass)(gp_call *call, gp_aggregate *aggregate, bool *again);

    /* On the host. The rows of `other` count as following its own. */
    gp_status (*merge)(gp_call *call, gp_aggregate *aggregate, const gp_aggregate *other);
    gp_status (*finish)(gp_call *call, const gp_aggregate *aggregate, const gp_result *result);

    /* The state as words on the host, which `load` puts into a new aggregate made alike. */
    int64_t (*saved_words)(const gp_aggregate *aggregate);
    gp_status (*save)(gp_call *call, const gp_aggregate *aggregate, int64_t *words);
    gp_status (*load)(gp_call *call, gp_aggregate *aggregate, const int64_t *words, int64_t count);

    /* Needs the GPU of `stream` entered, if there is one. */
    void (*destroy)(gp_aggregate *aggregate);
} gp_aggregate_type;

/* The first member of each kind's own struct. */
struct gp_aggregate {
    const gp_aggregate_type *type;
    gp_dtype dtype; /* of the values */
    /* If the state lies on a GPU: the stream of its first batch, which orders all use of it. */
    gp_stream *stream;

    /* What the coming pass must allow for. */
    int64_t record_bytes;
    bool absorbs_in_order, finds_index;
    int max_cpu_workers; /* 0: no limit */

    bool settled; /* no more of the batch could change the result */
    bool has_begun, spoiled;
};

/* Feeds one batch to the aggregates, which must differ. In each pass a column is read, and crosses
   the link, once; later passes read only what the aggregates that asked for them need. */
gp_status gp_accumulate(gp_call *call, const gp_batch *batch, const gp_feed *feeds, int count);

/* The methods of the same names, after the checks that all share. None counts as a pass. */
gp_status gp_aggregate_merge(gp_call *call, gp_aggregate *aggregate, const gp_aggregate *other);
gp_status gp_aggregate_finish(gp_call *call, const gp_aggregate *aggregate,
                              const gp_result *result);
gp_status gp_aggregate_save(gp_call *call, const gp_aggregate *aggregate, int64_t *words);
gp_status gp_aggregate_load(gp_call *call, gp_aggregate *aggregate, const int64_t *words,
                            int64_t count);
void gp_aggregate_destroy(gp_aggregate *aggregate);

/* Refuses an aggregate that is spoiled, or whose state the call cannot reach in order. */
gp_status gp_aggregate_check(const gp_call *call, const gp_aggregate *aggregate);

/* Refusals that every kind has use for. */
gp_status gp_aggregate_mismatch(void);
gp_status gp_aggregate_damaged(void);
gp_status gp_aggregate_lacks_result(void);

#endif
