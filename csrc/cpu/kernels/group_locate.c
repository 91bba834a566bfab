/* Keys to codes. A block's hashes are made first, in vectors, and its slots fetched together.

   While keys arrive in order, each is the last group's or a new one, and the slots stay empty. The
   first that is out of order fills them. */
#include "cpu/kernels/isa.h"
#include "cpu/kernels/touch.h"

enum { BLOCK = 256, CACHED_GROUPS = 1 << 10, FULL = -2 };

typedef struct {
    uint64_t words[GP_MOST_KEYS][BLOCK], hashes[BLOCK];
    int64_t first, count;
} block;

GP_INLINE void pack_key(uint64_t *restrict words, const gp_key_column *column, gp_dtype dtype,
                        int64_t first, int64_t count) {
    gp_key_column key = *column;
    int size = gp_dtype_size(dtype);
    gp_prefetch_ahead((const char *)key.items + first * key.step * size, (int)count * size);
    if (key.step == 1)
        for (int64_t i = 0; i < count; i++)
            words[i] |= gp_group_key(gp_load_bits(key.items, size, first + i), &key.order, dtype)
                        << key.shift;
    else
        for (int64_t i = 0; i < count; i++)
            words[i] |= gp_group_key(gp_load_bits(key.items, size, (first + i) * key.step),
                                     &key.order, dtype)
                        << key.shift;
}

static void pack_rows(block *restrict own, const gp_group_locate_args *args) {
    int64_t count = own->count;
    memset(own->words, 0, (size_t)args->table.key_words * sizeof own->words[0]);
    for (const gp_key_column *key = args->keys; key < args->keys + args->key_count; key++) {
#define PACK(dtype) pack_key(own->words[key->word], key, dtype, own->first, count)
        GP_DISPATCH_DTYPE(key->dtype, PACK)
#undef PACK
    }
}

static void hash_rows(block *restrict own, int key_words) {
    int64_t count = own->count;
    for (int64_t i = 0; i < count; i++)
        own->hashes[i] = gp_hash_with(0, own->words[0][i]);
    for (int word = 1; word < key_words; word++)
        for (int64_t i = 0; i < count; i++)
            own->hashes[i] = gp_hash_with(own->hashes[i], own->words[word][i]);
}

static bool has_key_of(const gp_key_table *table, int64_t code, const block *own, int64_t i) {
    for (int word = 0; word < table->key_words; word++)
        if (table->keys[code * table->key_words + word] != own->words[word][i])
            return false;
    return true;
}

GP_INLINE int32_t code_of(const gp_key_table *table, gp_locate_mode mode, const block *own,
                          int64_t i) {
    uint64_t hash = own->hashes[i];
    uint32_t at = gp_first_slot(table, hash);
    for (; table->slots[at].number; at = gp_next_slot(table, at)) {
        int32_t code = (int32_t)table->slots[at].number - 1;
        if (table->slots[at].hash == hash &&
            (table->key_words == 1 || has_key_of(table, code, own, i)))
            return code;
    }
    if (mode == GP_FINDS_KEYS)
        return GP_NO_CODE;
    int64_t code = table->status[GP_GROUP_COUNT]++;
    if (code >= table->capacity)
        return FULL;
    table->slots[at] = (gp_slot){hash, (uint32_t)code + 1};
    for (int word = 0; word < table->key_words; word++)
        table->keys[code * table->key_words + word] = own->words[word][i];
    return (int32_t)code;
}

/* Most rows find their key in its first slot. Returns false if the table is full. */
static bool find_codes(const gp_group_locate_args *args, const block *own,
                       int32_t *restrict codes) {
    const gp_key_table table = args->table;
    const uint8_t *mask = args->mask ? args->mask + own->first : NULL;
    uint32_t firsts[BLOCK];
    int64_t count = own->count;
    for (int64_t i = 0; i < count; i++)
        firsts[i] = gp_first_slot(&table, own->hashes[i]);
    bool is_large = args->mode == GP_REINDEXES || table.status[GP_GROUP_COUNT] > CACHED_GROUPS;
    for (int64_t i = 0; is_large && i < count; i++)
        gp_touch(&table.slots[firsts[i]]);
    uint16_t missed[BLOCK];
    int misses = 0;
    for (int64_t i = 0; i < count; i++) {
        gp_slot slot = table.slots[firsts[i]];
        codes[i] = (int32_t)slot.number - 1;
        missed[misses] = (uint16_t)i;
        misses += (slot.hash != own->hashes[i]) | (slot.number == 0) | (table.key_words > 1);
    }
    for (int miss = 0; miss < misses; miss++) {
        int i = missed[miss];
        codes[i] = !mask || mask[i] ? code_of(&table, args->mode, own, i) : GP_NO_CODE;
        if (codes[i] == FULL)
            return false;
    }
    for (int64_t i = 0; mask && i < count; i++)
        codes[i] = mask[i] ? codes[i] : GP_NO_CODE;
    return true;
}

static bool is_in_order(const block *own) {
    uint64_t falls = 0;
    for (int64_t i = 1; i < own->count; i++)
        falls |= own->words[0][i] < own->words[0][i - 1];
    return !falls;
}

/* From row `first` on. Returns false if the table is full. */
static bool append_in_order(const gp_group_locate_args *args, const block *own, int64_t first,
                            int32_t *restrict codes) {
    const gp_key_table table = args->table;
    const uint8_t *mask = args->mask ? args->mask + own->first : NULL;
    int64_t groups = table.status[GP_GROUP_COUNT];
    uint64_t last = groups ? table.keys[groups - 1] : 0;
    if (groups && !mask && own->words[0][0] == last && own->words[0][own->count - 1] == last) {
        for (int64_t i = 0, count = own->count; i < count; i++)
            codes[i] = (int32_t)(groups - 1);
        return true;
    }
    for (int64_t i = first, count = own->count; i < count; i++) {
        if (mask && !mask[i]) {
            codes[i] = GP_NO_CODE;
            continue;
        }
        groups += (own->words[0][i] != last) | (groups == 0);
        if (groups > table.capacity)
            break;
        table.keys[groups - 1] = last = own->words[0][i];
        codes[i] = (int32_t)(groups - 1);
    }
    table.status[GP_GROUP_COUNT] = groups;
    return groups <= table.capacity;
}

/* Of the first `count` rows. Returns whether all that are selected have a group. */
static bool find_in_order(const gp_group_locate_args *args, const block *own, int64_t count,
                          int32_t *restrict codes) {
    const uint64_t *keys = args->table.keys;
    int64_t groups = args->table.status[GP_GROUP_COUNT], code = 0;
    bool has_all = true;
    for (int64_t i = 0; i < count; i++) {
        uint64_t key = own->words[0][i];
        code += code + 1 < groups && keys[code + 1] == key;
        if (groups && keys[code] != key) {
            code = 0;
            for (int64_t span = groups, half; (half = span / 2) > 0; span -= half)
                code += keys[code + half] <= key ? half : 0;
        }
        bool is_found = groups && keys[code] == key;
        bool is_selected = !args->mask || args->mask[own->first + i];
        codes[i] = is_found && is_selected ? (int32_t)code : GP_NO_CODE;
        has_all &= is_found || !is_selected;
    }
    return has_all;
}

/* Rows come again once a full table has grown. */
static int64_t count_earlier_keys(const gp_key_table *table, const block *own) {
    int64_t groups = table->status[GP_GROUP_COUNT], count = 0;
    while (groups && count < own->count && own->words[0][count] < table->keys[groups - 1])
        count++;
    return count;
}

/* With the groups that have come in order. */
static void fill_slots(const gp_key_table *table) {
    int64_t groups = table->status[GP_GROUP_COUNT];
    table->status[GP_GROUP_COUNT] = 0;
    table->status[GP_HAS_SLOTS] = true;
    gp_group_locate_args args = {GP_REINDEXES, *table, .mask = NULL};
    block own;
    int32_t codes[BLOCK];
    for (own.first = 0; own.first < groups; own.first += BLOCK) {
        own.count = gp_min(BLOCK, groups - own.first);
        memcpy(own.words[0], table->keys + own.first, (size_t)own.count * sizeof *table->keys);
        hash_rows(&own, 1);
        find_codes(&args, &own, codes);
    }
}

/* Returns false if the table is full. */
static bool locate_block(const gp_group_locate_args *args, block *own, int32_t *codes) {
    const gp_key_table *table = &args->table;
    if (table->status[GP_GROUP_COUNT] > table->capacity)
        return false;
    if (table->key_words == 1 && !table->status[GP_HAS_SLOTS]) {
        if (args->mode == GP_FINDS_KEYS) {
            find_in_order(args, own, own->count, codes);
            return true;
        }
        int64_t earlier = count_earlier_keys(table, own);
        if (is_in_order(own) && find_in_order(args, own, earlier, codes))
            return append_in_order(args, own, earlier, codes);
        fill_slots(table);
    }
    hash_rows(own, table->key_words);
    return find_codes(args, own, codes);
}

gp_status GP_CPU(group_locate)(const gp_context *context, const gp_group_locate_args *args) {
    (void)context;
    if (args->mode == GP_REINDEXES) /* they then arrive in the order of their codes */
        args->table.status[GP_GROUP_COUNT] = 0;
    block own;
    int32_t room[BLOCK];
    for (own.first = 0; own.first < args->rows; own.first += BLOCK) {
        int64_t count = own.count = gp_min(BLOCK, args->rows - own.first);
        int32_t *codes = args->codes && !args->ranks ? (int32_t *)args->codes + own.first : room;
        pack_rows(&own, args);
        if (args->mode == GP_HASHES) {
            hash_rows(&own, args->table.key_words);
            for (int64_t i = 0; i < count; i++)
                codes[i] = (int32_t)(own.hashes[i] & INT32_MAX);
        } else if (!locate_block(args, &own, codes)) {
            args->report->is_full = true;
            break;
        }
        for (int64_t i = 0; args->ranks && i < count; i++)
            gp_store_code(args, own.first + i, codes[i]);
    }
    return GP_OK;
}
