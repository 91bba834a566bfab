#include "ops/group_workers.h"

#include "exec/tasks.h"

#include <stdlib.h>

enum { TASK_WORDS = 1 << 15, WORD = sizeof(int64_t) };

gp_status gp_group_workers_new(const gp_group_table *like, gp_group_workers **workers) {
    gp_group_workers *own = *workers = aligned_alloc(_Alignof(gp_group_workers), sizeof *own);
    if (!own)
        return gp_fail(GP_NO_MEMORY, "no host memory for the threads' tables of groups");
    gp_group_part part = {*like, PTHREAD_MUTEX_INITIALIZER};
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

/* A table's groups, in the order of their partitions. */
typedef struct {
    const gp_group_table *from;
    uint64_t *keys;
    int32_t *from_codes, *to_codes;
    int64_t starts[GP_PARTITIONS + 1];
} deal;

/* By the low bits of the hash, since slots go by the high ones. */
static void sort_by_partition(deal *own) {
    const gp_key_table *index = &own->from->index;
    int64_t count = own->from->count, next[GP_PARTITIONS] = {0};
    int32_t *partitions = own->to_codes;
    for (int64_t code = 0; code < count; code++) {
        uint64_t hash = 0;
        for (int word = 0; word < index->key_words; word++)
            hash = gp_hash_with(hash, index->keys[code * index->key_words + word]);
        next[partitions[code] = (int32_t)(hash % GP_PARTITIONS)]++;
    }
    own->starts[0] = 0;
    for (int i = 0; i < GP_PARTITIONS; i++) {
        own->starts[i + 1] = own->starts[i] + next[i];
        next[i] = own->starts[i];
    }
    for (int64_t code = 0; code < count; code++) {
        int64_t place = next[partitions[code]]++;
        own->from_codes[place] = (int32_t)code;
        for (int word = 0; word < index->key_words; word++)
            own->keys[place * index->key_words + word] =
                index->keys[code * index->key_words + word];
    }
}

static gp_status hand_over(const deal *own, int partition, gp_group_table *to) {
    int64_t first = own->starts[partition], count = own->starts[partition + 1] - first;
    int key_words = own->from->index.key_words;
    gp_group_locate_args keys = {GP_ADDS_KEYS, .rows = count, .codes = own->to_codes + first};
    gp_columns_of_words(&keys, own->keys + first * key_words, key_words);
    gp_group_merge_args records = {
        .from = own->from->records, .from_codes = own->from_codes + first, .count = count};
    return count ? gp_group_table_absorb(to, &keys, own->from->layout, records) : GP_OK;
}

/* A partition that is in use is left for a second round. */
static gp_status hand_out(const deal *own, gp_group_workers *workers, int worker) {
    bool is_done[GP_PARTITIONS] = {false};
    for (int turn = 0; turn < 2 * GP_PARTITIONS; turn++) {
        int i = (turn + 37 * worker) % GP_PARTITIONS;
        gp_group_part *part = &workers->partitions[i];
        if (is_done[i] ||
            (turn < GP_PARTITIONS ? pthread_mutex_trylock : pthread_mutex_lock)(&part->lock) != 0)
            continue;
        gp_status status = hand_over(own, i, &part->table);
        pthread_mutex_unlock(&part->lock);
        GP_TRY(status);
        is_done[i] = true;
    }
    return GP_OK;
}

gp_status gp_group_workers_spill(gp_group_workers *workers, int worker) {
    gp_group_table *table = &workers->own[worker].table;
    if (table->count == 0)
        return GP_OK;
    int64_t key_words = table->count * table->index.key_words;
    deal own = {table, .keys = malloc((size_t)(key_words + table->count) * WORD)};
    if (!own.keys)
        return gp_fail(GP_NO_MEMORY, "no host memory to partition %lld groups",
                       (long long)table->count);
    own.from_codes = (int32_t *)(own.keys + key_words);
    own.to_codes = own.from_codes + table->count;
    sort_by_partition(&own);
    workers->has_spilled = true;
    gp_status status = hand_out(&own, workers, worker);
    free(own.keys);
    gp_group_table_clear(table);
    return status;
}

typedef struct {
    gp_group_workers *workers;
    gp_group_table *whole;
    int64_t starts[GP_PARTITIONS], groups_each;
} gathering;

static gp_status spill_for_good(void *state, int64_t worker, void *scratch) {
    (void)scratch;
    gp_group_workers *workers = ((gathering *)state)->workers;
    GP_TRY(gp_group_workers_spill(workers, (int)worker));
    gp_group_table_free(&workers->own[worker].table);
    return GP_OK;
}

static gp_records records_from(const gp_group_table *table, int64_t code) {
    return (gp_records){table->records.words + code * table->records.pitch, table->records.pitch};
}

static gp_status append_partition(void *state, int64_t partition, void *scratch) {
    (void)scratch;
    const gathering *all = state;
    gp_group_table *part = &all->workers->partitions[partition].table;
    int64_t first = all->starts[partition], key_words = all->whole->index.key_words;
    if (part->count == 0)
        return GP_OK;
    memcpy(all->whole->index.keys + first * key_words, part->index.keys,
           (size_t)(part->count * key_words) * WORD);
    GP_TRY(gp_group_table_add_records(all->whole, part->layout,
                                      (gp_group_merge_args){records_from(all->whole, first),
                                                            part->records, .count = part->count}));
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
                (gp_group_merge_args){records_from(all->whole, first), records_from(own, first),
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
