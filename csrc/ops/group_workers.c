#include "ops/group_workers.h"

#include "exec/tasks.h"

#include <stdlib.h>

enum {
    CHUNKS_DEALT_IN_A_ROW = 31,
    MOST_SHARES = 4, /* of a chunk's rows in one partition, which would otherwise hold others up */
    TASK_WORDS = 1 << 15,
    WORD = sizeof(int64_t),
};

gp_status gp_group_workers_new(const gp_group_table *like, gp_group_workers **workers) {
    gp_group_workers *own = *workers = aligned_alloc(_Alignof(gp_group_workers), sizeof *own);
    if (!own)
        return gp_fail(GP_NO_MEMORY, "no host memory for the threads' tables of groups");
    gp_group_part part = {*like, .lock = PTHREAD_MUTEX_INITIALIZER};
    for (int i = 0; i < GP_MOST_GROUP_WORKERS; i++)
        own->own[i] = part;
    for (int i = 0; i < GP_PARTITIONS; i++)
        own->partitions[i] = part;
    own->has_spilled = false;
    return GP_OK;
}

void gp_group_workers_free(gp_group_workers *workers) {
    for (int i = 0; workers && i < GP_MOST_GROUP_WORKERS; i++)
        gp_group_table_free(&workers->own[i].table);
    for (int i = 0; workers && i < GP_PARTITIONS; i++)
        gp_group_table_free(&workers->partitions[i].table);
    free(workers);
}

/* Rows, or a table's groups, in the order of their partitions. */
typedef struct deal {
    gp_status (*hand_over)(const struct deal *, int64_t first, int64_t count, gp_group_table *to);
    const gp_group_table *table; /* the worker's own */
    const gp_group_rows *rows;
    void *memory;
    int32_t *places, *codes; /* where each came from; and room for its code */
    uint64_t *words;         /* the groups' keys; or each of the rows' columns in turn */
    const void **items;      /* room for those of each column */
    int64_t starts[GP_PARTITIONS + 1];
} deal;

/* By the low bits of the hash, since slots go by the high ones. Each has room for `words`. */
static gp_status begin_deal(deal *own, gp_group_locate_args *keys, int64_t words) {
    int64_t count = keys->rows, next[GP_PARTITIONS] = {0};
    own->words = own->memory = malloc((size_t)(count * (words + 1) + words) * WORD);
    if (!own->memory)
        return gp_fail(GP_NO_MEMORY, "no host memory to partition %lld keys", (long long)count);
    own->items = (const void **)(own->words + count * words);
    own->places = (int32_t *)(own->items + words);
    keys->codes = own->codes = own->places + count;
    keys->mode = GP_HASHES;
    GP_TRY(own->table->kernels->group_locate(NULL, keys));
    const uint8_t *mask = keys->mask;
    for (int64_t i = 0; i < count; i++)
        next[(unsigned)own->codes[i] % GP_PARTITIONS] += !mask || mask[i];
    for (int i = 0; i < GP_PARTITIONS; i++) {
        own->starts[i + 1] = own->starts[i] + next[i];
        next[i] = own->starts[i];
    }
    for (int64_t i = 0; i < count; i++)
        if (!mask || mask[i])
            own->places[next[(unsigned)own->codes[i] % GP_PARTITIONS]++] = (int32_t)i;
    return GP_OK;
}

/* A partition that is in use is left for a second round. */
static gp_status hand_out(const deal *own, gp_group_workers *workers, int worker) {
    bool is_done[GP_PARTITIONS] = {false};
    workers->has_spilled = true;
    for (int turn = 0; turn < 2 * GP_PARTITIONS; turn++) {
        int i = (turn + 37 * worker) % GP_PARTITIONS;
        gp_group_part *part = &workers->partitions[i];
        int64_t count = own->starts[i + 1] - own->starts[i];
        if (is_done[i] || count == 0 ||
            (turn < GP_PARTITIONS ? pthread_mutex_trylock : pthread_mutex_lock)(&part->lock) != 0)
            continue;
        gp_status status = own->hand_over(own, own->starts[i], count, &part->table);
        pthread_mutex_unlock(&part->lock);
        GP_TRY(status);
        is_done[i] = true;
    }
    return GP_OK;
}

static gp_status hand_groups_over(const deal *own, int64_t first, int64_t count,
                                  gp_group_table *to) {
    int key_words = own->table->index.key_words;
    gp_group_locate_args keys = {GP_ADDS_KEYS, .rows = count, .codes = own->codes};
    gp_columns_of_words(&keys, own->words + first * key_words, key_words);
    gp_group_merge_args records = {
        .from = own->table->records, .from_codes = own->places + first, .count = count};
    return gp_group_table_absorb(to, &keys, own->table->layout, records);
}

static gp_status spill(gp_group_workers *workers, int worker) {
    gp_group_table *table = &workers->own[worker].table;
    if (table->count == 0)
        return GP_OK;
    int key_words = table->index.key_words;
    deal own = {hand_groups_over, .table = table};
    gp_group_locate_args keys = {.table = table->index, .rows = table->count};
    gp_columns_of_words(&keys, table->index.keys, key_words);
    gp_status status = begin_deal(&own, &keys, key_words);
    for (int64_t i = 0; status == GP_OK && i < own.starts[GP_PARTITIONS]; i++)
        for (int word = 0; word < key_words; word++)
            own.words[i * key_words + word] =
                table->index.keys[(int64_t)own.places[i] * key_words + word];
    if (status == GP_OK)
        status = hand_out(&own, workers, worker);
    free(own.memory);
    gp_group_table_clear(table);
    return status;
}

static gp_status hand_rows_over(const deal *own, int64_t first, int64_t count, gp_group_table *to) {
    gp_group_rows rows = *own->rows;
    for (int column = 0; column < rows.batch->count; column++)
        own->items[column] = (const char *)(own->words + column * rows.rows) +
                             first * rows.batch->columns[column]->itemsize;
    rows.items = own->items;
    rows.rows = count;
    rows.row_numbers = own->places + first;
    return gp_group_rows_add(&rows, to);
}

static void gather_column(void *to, const void *from, int64_t itemsize, const int32_t *places,
                          int64_t count) {
#define GATHER(Item)                                                                               \
    for (int64_t i = 0; itemsize == sizeof(Item) && i < count; i++)                                \
    ((Item *)to)[i] = ((const Item *)from)[places[i]]
    GATHER(uint8_t);
    GATHER(uint16_t);
    GATHER(uint32_t);
    GATHER(uint64_t);
#undef GATHER
}

/* Does nothing, and clears `*is_even`, if some key is frequent. */
static gp_status deal_rows(gp_group_workers *workers, int worker, const gp_group_rows *rows,
                           bool *is_even) {
    const gp_group_batch *batch = rows->batch;
    deal own = {hand_rows_over, &workers->own[worker].table, .rows = rows};
    gp_group_locate_args keys = {.codes = NULL};
    gp_group_rows_keys(rows, own.table, &keys);
    gp_status status = begin_deal(&own, &keys, batch->count);
    int64_t count = own.starts[GP_PARTITIONS];
    for (int i = 0; i < GP_PARTITIONS; i++)
        *is_even &= (own.starts[i + 1] - own.starts[i]) * GP_PARTITIONS <= MOST_SHARES * count;
    if (status == GP_OK && *is_even) {
        for (int column = 0; column < batch->count; column++)
            gather_column(own.words + column * rows->rows, rows->items[column],
                          batch->columns[column]->itemsize, own.places, count);
        status = hand_out(&own, workers, worker);
    }
    free(own.memory);
    return status;
}

gp_status gp_group_workers_add(gp_group_workers *workers, int worker, const gp_group_rows *rows,
                               bool spills) {
    gp_group_part *own = &workers->own[worker];
    if (own->chunks_to_deal > 0) {
        bool is_even = true;
        GP_TRY(deal_rows(workers, worker, rows, &is_even));
        own->chunks_to_deal = is_even ? own->chunks_to_deal - 1 : 0;
        if (is_even)
            return GP_OK;
    }
    GP_TRY(gp_group_rows_add(rows, &own->table));
    own->rows += rows->rows;
    if (!spills || own->table.count < GP_GROUPS_BEFORE_SPILL)
        return GP_OK;
    if (!rows->width && own->rows < 4 * own->table.count)
        own->chunks_to_deal = CHUNKS_DEALT_IN_A_ROW;
    own->rows = 0;
    return spill(workers, worker);
}

typedef struct {
    gp_group_workers *workers;
    gp_group_table *whole;
    int64_t starts[GP_PARTITIONS], groups_each;
} gathering;

static gp_status spill_for_good(void *state, int64_t worker, void *scratch) {
    (void)scratch;
    gp_group_workers *workers = ((gathering *)state)->workers;
    GP_TRY(spill(workers, (int)worker));
    gp_group_table_free(&workers->own[worker].table);
    return GP_OK;
}

static gp_status append_partition(void *state, int64_t partition, void *scratch) {
    (void)scratch;
    const gathering *all = state;
    gp_group_table *part = &all->workers->partitions[partition].table;
    if (part->count > 0)
        GP_TRY(gp_group_table_copy(all->whole, all->starts[partition], part));
    gp_group_table_free(part);
    return GP_OK;
}

static gp_status gather_partitions(gp_call *call, gathering *all) {
    GP_TRY(gp_run_tasks(call, &(gp_tasks){spill_for_good, all, GP_MOST_GROUP_WORKERS, 0}));
    int64_t count = 0;
    for (int i = 0; i < GP_PARTITIONS; i++) {
        const gp_group_table *part = &all->workers->partitions[i].table;
        all->starts[i] = count;
        count += part->count;
        if (part->count) /* its windows first, while moving costs nothing */
            GP_TRY(gp_group_table_reserve(all->whole, 0, part->layout));
    }
    GP_TRY(gp_group_table_reserve(all->whole, count, all->whole->layout));
    if (count > all->whole->index.capacity)
        return gp_too_many_groups(all->whole);
    all->whole->count = count;
    return gp_run_tasks(call, &(gp_tasks){append_partition, all, GP_PARTITIONS, 0});
}

static gp_status add_range_of_codes(void *state, int64_t range, void *scratch) {
    (void)scratch;
    const gathering *all = state;
    int64_t first = range * all->groups_each;
    for (int i = 0; i < GP_MOST_GROUP_WORKERS; i++) {
        const gp_group_table *own = &all->workers->own[i].table;
        if (own->block)
            GP_TRY(gp_group_table_add_records(
                all->whole, own->layout,
                (gp_group_merge_args){gp_records_from(all->whole->records, first),
                                      gp_records_from(own->records, first),
                                      .count = gp_min(all->groups_each, own->count - first)}));
    }
    return GP_OK;
}

static gp_status gather_by_code(gp_call *call, gathering *all) {
    gp_group_table *whole = all->whole;
    for (int i = 0; i < GP_MOST_GROUP_WORKERS; i++)
        if (all->workers->own[i].table.block)
            GP_TRY(gp_group_table_reserve(whole, whole->count, all->workers->own[i].table.layout));
    all->groups_each = gp_ceil_div(TASK_WORDS, gp_max(whole->records.pitch, 1));
    return gp_run_tasks(
        call, &(gp_tasks){add_range_of_codes, all, gp_ceil_div(whole->count, all->groups_each), 0});
}

static gp_status absorb_whole_table(gp_group_table *whole, const gp_group_table *other) {
    gp_group_locate_args keys = {GP_ADDS_KEYS, .rows = other->count};
    keys.codes = malloc((size_t)other->count * sizeof(int32_t));
    if (!keys.codes)
        return gp_fail(GP_NO_MEMORY, "no host memory to merge %lld groups",
                       (long long)other->count);
    gp_columns_of_words(&keys, other->index.keys, other->index.key_words);
    gp_status status =
        gp_group_table_absorb(whole, &keys, other->layout,
                              (gp_group_merge_args){.from = other->records, .count = other->count});
    free(keys.codes);
    return status;
}

gp_status gp_group_workers_gather(gp_call *call, gp_group_workers *workers, gp_group_table *whole) {
    gathering all = {workers, .whole = whole};
    int tables = 0;
    int64_t groups = 0;
    gp_group_table *last = NULL;
    for (int i = 0; i < GP_MOST_GROUP_WORKERS; i++)
        if (workers->own[i].table.block) {
            last = &workers->own[i].table;
            tables++;
            groups += last->count;
        }
    if (workers->has_spilled ||
        (whole->recipe->groups == GP_HASHED && tables > 1 && groups > GP_GROUPS_BEFORE_SPILL))
        return gather_partitions(call, &all);
    if (!last)
        return gp_group_table_open(whole, 0);
    gp_group_table unused = *whole;
    *whole = *last;
    *last = unused;
    if (whole->recipe->groups != GP_HASHED)
        return tables > 1 ? gather_by_code(call, &all) : GP_OK;
    for (int i = 0; i < GP_MOST_GROUP_WORKERS; i++)
        if (workers->own[i].table.count)
            GP_TRY(absorb_whole_table(whole, &workers->own[i].table));
    return GP_OK;
}
