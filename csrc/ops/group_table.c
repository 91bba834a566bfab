#include "ops/group_table.h"

#include "runtime/pages.h"
#include "runtime/staging_pool.h"

#include <stdlib.h>

enum {
    FIRST_GROUPS_ON_GPU = 1 << 16,
    FIRST_GROUPS_ON_HOST = 1 << 12,
    FIRST_WORDS_PER_GROUP = 16,            /* longer records begin with fewer groups */
    FEWEST_GROUPS_FOR_SHORTCUTS = 1 << 12, /* so that a table for a few rows stays small */
    GROWTH = 4,
    ALIGNMENT = 128,
    SECTOR_WORDS = 4,
    WORD = sizeof(int64_t),
};

void gp_group_recipe_pack_keys(gp_group_recipe *recipe) {
    int used = 0;
    recipe->key_words = recipe->key_count > 0;
    for (gp_key_column *key = recipe->keys; key < recipe->keys + recipe->key_count; key++) {
        int bits = 8 * key->order.itemsize;
        if (used + bits > 64) {
            recipe->key_words++;
            used = 0;
        }
        used += bits;
        key->word = recipe->key_words - 1;
        key->shift = 64 - used;
    }
}

static gp_status no_host_memory(void) {
    gp_fail(GP_NO_MEMORY, "no host memory to describe a table of groups");
    return GP_NO_MEMORY; /* which the static analyser can then see */
}

/* Sums come last, since their last words are seldom touched. */
static void place_fields(gp_record_layout *layout, int count) {
    layout->words = 0;
    for (int sums = 0; sums < 2; sums++)
        for (gp_field *field = layout->fields; field < layout->fields + count; field++)
            if (gp_is_sum(field->kind) == sums) {
                field->offset = layout->words;
                layout->words += field->columns * field->window.words;
            }
}

gp_status gp_record_layout_new(const gp_group_recipe *recipe, const gp_window *windows,
                               gp_record_layout **layout) {
    gp_record_layout *own = *layout =
        calloc(1, sizeof *own + (size_t)recipe->field_count * sizeof *own->fields);
    if (!own)
        return no_host_memory();
    for (int i = 0; i < recipe->field_count; i++) {
        own->fields[i] = recipe->fields[i].field;
        own->fields[i].window = windows ? windows[i] : own->fields[i].window;
    }
    place_fields(own, recipe->field_count);
    return GP_OK;
}

static bool is_hashed(const gp_group_table *table) {
    return table->recipe->groups == GP_HASHED;
}

static const gp_context *context_of(const gp_group_table *table) {
    return table->stream ? &table->stream->context : NULL;
}

static int64_t status_words(const gp_group_table *table) {
    return GP_FIELD_NEEDS + GP_NEEDS_PER_FIELD * table->recipe->field_count;
}

/* Kernels number a field's cells in 32 bits. */
static int64_t most_groups(const gp_group_table *table) {
    int64_t columns = 1;
    for (int i = 0; i < table->recipe->field_count; i++)
        columns = gp_max(columns, table->layout->fields[i].columns);
    return INT32_MAX / columns;
}

gp_status gp_too_many_groups(const gp_group_table *table) {
    return gp_fail(GP_NO_MEMORY, "a table holds at most %lld groups, with values of this shape",
                   (long long)most_groups(table));
}

/* Where a GPU fetches each record from its memory, they begin at sectors, so as to touch fewer. */
static int64_t pitch_for(const gp_group_table *table, int64_t capacity) {
    int64_t words = table->layout->words;
    bool is_aligned = table->stream && words > 2 && capacity * words > GP_MOST_CACHED_WORDS;
    return is_aligned ? gp_round_up(words, SECTOR_WORDS) : words;
}

/* As zeros. */
static gp_status allocate(gp_group_table *table, int64_t capacity) {
    int key_words = is_hashed(table) ? table->recipe->key_words : 0;
    int64_t slot_bytes = key_words ? 2 * (int64_t)sizeof(gp_slot) : 0;
    int64_t pitch = pitch_for(table, capacity);
    bool has_shortcuts = table->stream && key_words && capacity >= FEWEST_GROUPS_FOR_SHORTCUTS;
    int64_t shortcuts = gp_round_up(status_words(table) * WORD, ALIGNMENT);
    int64_t slots =
        gp_round_up(shortcuts + has_shortcuts * GP_SHORTCUTS * (int64_t)sizeof(int32_t), ALIGNMENT);
    int64_t keys = slots + capacity * slot_bytes;
    int64_t records = gp_round_up(keys + capacity * key_words * WORD, ALIGNMENT);
    int64_t bytes = records + capacity * pitch * WORD + ALIGNMENT;
    int64_t each = slot_bytes + (key_words + pitch) * WORD;
    const gp_stream *stream = table->stream;
    void *block = stream ? NULL : gp_table_memory(bytes);
    gp_status status = block ? GP_OK : GP_NO_MEMORY;
    if (stream)
        status = gp_allocate_or_trim(stream->gpu, stream->context.stream, bytes, &block);
    if (status == GP_NO_MEMORY) {
        gp_error cause = stream ? *gp_last_error() : (gp_error){.message = "the host has too few"};
        return gp_fail(status, "a table of %lld groups needs %lld bytes, at %lld each; %s",
                       (long long)capacity, (long long)bytes, (long long)each, cause.message);
    }
    GP_TRY(status);
    char *start = (char *)block + -(uintptr_t)block % ALIGNMENT;
    table->block = block;
    table->block_bytes = bytes;
    table->index = (gp_key_table){(gp_slot *)(start + slots),
                                  (uint64_t *)(start + keys),
                                  key_words,
                                  capacity,
                                  (int64_t *)start,
                                  has_shortcuts ? (int32_t *)(start + shortcuts) : NULL};
    table->records = (gp_records){(int64_t *)(start + records), pitch};
    return stream ? gp_driver.zero(stream->context.stream, block, bytes) : GP_OK;
}

/* For `wanted` groups, or as few as `least` if memory is short. */
static gp_status allocate_up_to(gp_group_table *table, int64_t wanted, int64_t least) {
    least = gp_min(least, most_groups(table));
    for (wanted = gp_min(wanted, most_groups(table));; wanted = gp_max(least, wanted / 2)) {
        gp_status status = allocate(table, wanted);
        if (status != GP_NO_MEMORY || wanted <= least)
            return status;
    }
}

static void release(gp_group_table *table) {
    const gp_stream *stream = table->stream;
    if (!stream)
        gp_free_table_memory(table->block, table->block_bytes);
    else if (table->block)
        gp_gpu_release(stream->gpu, stream->context.stream, table->block, table->block_bytes);
    table->block = NULL;
}

gp_status gp_group_table_open(gp_group_table *table, int64_t rows) {
    if (!table->layout)
        GP_TRY(gp_record_layout_new(table->recipe, NULL, &table->layout));
    if (!is_hashed(table))
        return allocate(table, table->count = table->recipe->groups);
    int64_t groups = table->stream ? FIRST_GROUPS_ON_GPU : FIRST_GROUPS_ON_HOST;
    groups /= 1 + table->layout->words / FIRST_WORDS_PER_GROUP;
    return allocate_up_to(table, gp_max(1, gp_min(rows, groups)), 1);
}

void gp_group_table_free(gp_group_table *table) {
    release(table);
    for (gp_record_layout *layout; (layout = table->layout); free(layout))
        table->layout = layout->earlier;
    table->count = 0;
}

void gp_group_table_clear(gp_group_table *table) {
    memset(table->index.slots, 0, gp_slot_count(&table->index) * sizeof(gp_slot));
    memset(table->records.words, 0, (size_t)(table->count * table->records.pitch * WORD));
    table->count = table->index.status[GP_GROUP_COUNT] = 0;
}

/* Through a result buffer, since a worker that has a staging buffer must not wait for another. */
static gp_status read_status(const gp_group_table *table, int64_t *words, int64_t count) {
    if (!table->stream) {
        memcpy(words, table->index.status, (size_t)count * WORD);
        return GP_OK;
    }
    void *pinned, *stream = table->stream->context.stream;
    GP_TRY(gp_result_buffer_take(table->stream->gpu, &pinned));
    gp_status status = GP_OK;
    for (int64_t done = 0, step = GP_RESULT_BUFFER_BYTES / WORD; done < count; done += step) {
        int64_t bytes = gp_min(step, count - done) * WORD;
        status = gp_driver.transfer(
            stream, &(gp_transfer){pinned, table->index.status + done, bytes, 1, bytes, bytes});
        if (status == GP_OK)
            status = gp_driver.stream_synchronize(stream);
        if (status != GP_OK)
            break;
        memcpy(words + done, pinned, (size_t)bytes);
    }
    gp_result_buffer_return(pinned);
    return status;
}

gp_status gp_group_table_inspect(gp_group_table *table) {
    return is_hashed(table) ? read_status(table, &table->count, GP_GROUP_COUNT + 1) : GP_OK;
}

gp_status gp_group_table_refuse_key(const gp_group_table *table) {
    int64_t words[GP_FIELD_NEEDS] = {0};
    GP_TRY(read_status(table, words, GP_FIELD_NEEDS));
    int64_t key = words[GP_BAD_KEY];
    bool negative = key < 0 && gp_is_signed(table->recipe->keys[0].dtype);
    return gp_fail(
        GP_BAD_VALUE, "key %s%llu is out of range for num_groups=%lld; only -1 is skipped",
        negative ? "-" : "", negative ? -(unsigned long long)key : (unsigned long long)key,
        (long long)table->recipe->groups);
}

void gp_columns_of_words(gp_group_locate_args *args, const uint64_t *words, int key_words) {
    args->key_count = key_words;
    for (int word = 0; word < key_words; word++)
        args->keys[word] = (gp_key_column){
            gp_order_of(GP_U64, false, false), GP_U64, word, 0, words + word, key_words};
}

gp_status gp_group_table_reindex(gp_group_table *table) {
    gp_group_locate_args args = {GP_REINDEXES, table->index, .rows = table->count};
    gp_columns_of_words(&args, table->index.keys, table->index.key_words);
    return table->count ? table->kernels->group_locate(context_of(table), &args) : GP_OK;
}

gp_status gp_group_table_add_records(const gp_group_table *table, const gp_record_layout *layout,
                                     gp_group_merge_args args) {
    for (int i = 0; i < table->recipe->field_count && args.count > 0; i++) {
        args.to_field = table->layout->fields[i];
        args.from_field = layout->fields[i];
        GP_TRY(table->kernels->group_merge(context_of(table), &args));
    }
    return GP_OK;
}

static gp_status copy_words(const gp_group_table *table, void *to, void *from, int64_t words) {
    gp_copy_args args = {.non_temporal = false};
    gp_view_of_array(&args.to, to, GP_U64, words);
    gp_view_of_array(&args.from, from, GP_U64, words);
    args.to.space = args.from.space = table->stream ? GP_DEVICE : GP_PAGEABLE;
    gp_views_simplify_copy(&args.to, &args.from);
    return words ? table->kernels->copy(context_of(table), &args) : GP_OK;
}

gp_status gp_group_table_copy(const gp_group_table *table, int64_t code,
                              const gp_group_table *from) {
    int64_t key_words = table->index.key_words;
    GP_TRY(copy_words(table, table->index.keys + code * key_words, from->index.keys,
                      from->count * key_words));
    gp_records to = gp_records_from(table->records, code);
    return to.pitch == from->records.pitch && table->layout->words == from->layout->words
               ? copy_words(table, to.words, from->records.words, from->count * to.pitch)
               : gp_group_table_add_records(
                     table, from->layout,
                     (gp_group_merge_args){to, from->records, .count = from->count});
}

static bool widen(gp_window *window, int first, int end) {
    gp_window old = *window;
    window->first = (int)gp_min(old.first, first);
    window->words = (int)gp_max(old.first + old.words, end) - window->first;
    return window->words != old.words;
}

/* A copy of the table's layout, to be widened and then passed to `move`. */
static gp_status draft_layout(const gp_group_table *table, gp_record_layout **draft) {
    GP_TRY(gp_record_layout_new(table->recipe, NULL, draft));
    for (int i = 0; i < table->recipe->field_count; i++)
        (*draft)->fields[i].window = table->layout->fields[i].window;
    return GP_OK;
}

/* It takes the layout. */
static gp_status move(gp_group_table *table, gp_record_layout *layout, int64_t wanted,
                      int64_t least) {
    gp_group_table old = *table;
    place_fields(layout, table->recipe->field_count);
    layout->earlier = table->layout;
    table->layout = layout;
    table->block = NULL;
    gp_status status = old.count >= most_groups(table) && least > old.count
                           ? gp_too_many_groups(table)
                           : allocate_up_to(table, wanted, least);
    if (status == GP_OK && old.block)
        status = gp_group_table_copy(table, 0, &old);
    if (status == GP_OK && is_hashed(table))
        status = gp_group_table_reindex(table);
    if (status != GP_OK) {
        release(table);
        free(layout);
        *table = old;
        return status;
    }
    release(&old);
    return table->stream ? gp_driver.stream_synchronize(table->stream->context.stream) : GP_OK;
}

static gp_status supply(gp_group_table *table, const int64_t *status, int64_t rows) {
    if (status[GP_BAD_KEY]) /* another chunk's, which a move would lose */
        return gp_group_table_refuse_key(table);
    int64_t capacity = table->index.capacity;
    bool is_full = is_hashed(table) && status[GP_GROUP_COUNT] > capacity, is_wider = false;
    table->count = is_hashed(table) ? gp_min(status[GP_GROUP_COUNT], capacity) : capacity;
    gp_record_layout *layout;
    GP_TRY(draft_layout(table, &layout));
    for (int i = 0; i < table->recipe->field_count; i++) {
        const int64_t *needs = status + GP_FIELD_NEEDS + GP_NEEDS_PER_FIELD * i;
        is_wider |=
            widen(&layout->fields[i].window, GP_DEPTH_OF_WORD_0 - (int)needs[GP_DEPTH_NEEDED],
                  (int)needs[GP_HEIGHT_NEEDED]);
    }
    if (is_full) /* at least doubling, since more batches may follow */
        return move(table, layout, gp_max(2 * capacity, gp_min(GROWTH * capacity, rows)),
                    capacity + 1 + capacity / 8);
    if (is_wider)
        return move(table, layout, capacity, capacity);
    free(layout);
    return GP_OK;
}

gp_status gp_group_table_mend(gp_group_table *table, int64_t rows) {
    int64_t *words = calloc((size_t)status_words(table), WORD);
    gp_status status = words ? read_status(table, words, status_words(table)) : no_host_memory();
    if (words && status == GP_OK)
        status = supply(table, words, rows);
    free(words);
    return status;
}

gp_status gp_group_table_reserve(gp_group_table *table, int64_t groups,
                                 const gp_record_layout *other) {
    if (!table->layout)
        GP_TRY(gp_record_layout_new(table->recipe, NULL, &table->layout));
    gp_record_layout *layout;
    GP_TRY(draft_layout(table, &layout));
    bool moves = !table->block;
    for (int i = 0; i < table->recipe->field_count; i++) {
        gp_window window = other->fields[i].window;
        moves |= widen(&layout->fields[i].window, window.first, window.first + window.words);
    }
    int64_t capacity = table->block ? table->index.capacity : 0;
    if (groups > capacity)
        return move(table, layout, gp_max(groups, GROWTH * capacity), groups);
    if (moves)
        return move(table, layout, gp_max(capacity, is_hashed(table)), capacity);
    free(layout);
    return GP_OK;
}

gp_status gp_group_table_absorb(gp_group_table *table, gp_group_locate_args *keys,
                                const gp_record_layout *layout, gp_group_merge_args records) {
    GP_TRY(gp_group_table_reserve(table, table->count + keys->rows, layout));
    gp_group_report report = {0};
    keys->table = table->index;
    keys->report = &report;
    GP_TRY(table->kernels->group_locate(NULL, keys));
    if (report.is_full)
        return gp_too_many_groups(table);
    GP_TRY(gp_group_table_inspect(table));
    records.to = table->records;
    records.to_codes = keys->codes;
    return gp_group_table_add_records(table, layout, records);
}
