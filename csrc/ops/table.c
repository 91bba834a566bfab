#include "ops/table.h"

#include "base/check.h"
#include "ops/ops.h"
#include "runtime/pages.h"

#include <stdlib.h>

enum { MOST_PRIVATE_WORDS = 1 << 27 }; /* of all the private tables together */

static int64_t bytes_of(int64_t length) {
    return gp_max(length, 1) * (int64_t)sizeof(int64_t);
}

static gp_status allocate_on_host(int64_t length, int64_t **words) {
    *words = gp_host_allocate((size_t)bytes_of(length), true);
    return *words ? GP_OK
                  : gp_fail(GP_NO_MEMORY, "no host memory for a table of %lld bytes",
                            (long long)bytes_of(length));
}

gp_status gp_table_place(gp_call *call, gp_aggregate *aggregate) {
    if (!call->gpu || aggregate->stream)
        return GP_OK;
    if (aggregate->has_begun || !call->stream)
        return gp_fail(GP_BAD_VALUE, "a table on a GPU must begin there, and with a stream");
    aggregate->stream = gp_stream_retain(call->stream);
    return GP_OK;
}

/* Another table must save more than it costs to merge. */
void gp_table_limit_workers(const gp_table *table, gp_aggregate *aggregate, int64_t items) {
    int64_t extra = gp_min(items, MOST_PRIVATE_WORDS) / gp_max(table->length, 1);
    aggregate->max_cpu_workers = (int)gp_min(1 + extra, GP_MOST_PRIVATE_TABLES);
}

gp_status gp_table_clear(const gp_table *table, gp_call *call) {
    call->left_queued = true;
    return gp_driver.zero(call->stream->context.stream, table->words, bytes_of(table->length));
}

gp_status gp_table_of_chunk(gp_table *table, const gp_chunk *chunk, int64_t **words) {
    *words = table->words;
    if (chunk->on_gpu || chunk->worker == 0)
        return GP_OK;
    GP_ASSERT(chunk->worker < GP_MOST_PRIVATE_TABLES);
    int64_t **own = &table->private_words[chunk->worker]; /* which no other worker touches */
    if (!*own)
        GP_TRY(allocate_on_host(table->length, own));
    *words = *own;
    return GP_OK;
}

void gp_table_collect(gp_table *table, gp_aggregate *aggregate,
                      void (*add)(gp_aggregate *aggregate, const int64_t *words)) {
    for (int worker = 1; worker < GP_MOST_PRIVATE_TABLES; worker++) {
        int64_t *words = table->private_words[worker];
        if (!words)
            continue;
        if (add)
            add(aggregate, words);
        free(words);
        table->private_words[worker] = NULL;
    }
}

gp_status gp_table_read(const gp_table *table, gp_call *call, const gp_aggregate *aggregate,
                        int64_t first, const gp_view *out) {
    GP_ASSERT(first >= 0 && first + gp_view_items(out) <= table->length && out->dtype == GP_I64);
    gp_view words;
    gp_view_of_array_like(&words, table->words + first, out);
    words.space = aggregate->stream ? GP_DEVICE : GP_PAGEABLE;
    return gp_deliver(call, &words, out);
}
