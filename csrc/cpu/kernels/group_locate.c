/* Keys to codes. A block's hashes are made first, in vectors, and its slots fetched together.
 */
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

static void hash_rows(block *restrict own, const gp_group_locate_args *args) {
    int64_t count = own->count;
    memset(own->words, 0, (size_t)args->table.key_words * sizeof own->words[0]);
    memset(own->hashes, 0, sizeof own->hashes);
    for (const gp_key_column *key = args->keys; key < args->keys + args->key_count; key++) {
#define PACK(dtype) pack_key(own->words[key->word], key, dtype, own->first, count)
        GP_DISPATCH_DTYPE(key->dtype, PACK)
#undef PACK
    }
    for (int word = 0; word < args->table.key_words; word++)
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

gp_status GP_CPU(group_locate)(const gp_context *context, const gp_group_locate_args *args) {
    (void)context;
    if (args->mode == GP_REINDEXES) /* they then arrive in the order of their codes */
        args->table.status[GP_GROUP_COUNT] = 0;
    block own;
    int32_t room[BLOCK];
    for (own.first = 0; own.first < args->rows; own.first += BLOCK) {
        int64_t count = own.count = gp_min(BLOCK, args->rows - own.first);
        int32_t *codes = args->codes && !args->ranks ? (int32_t *)args->codes + own.first : room;
        hash_rows(&own, args);
        if (args->mode == GP_HASHES) {
            for (int64_t i = 0; i < count; i++)
                codes[i] = (int32_t)(own.hashes[i] & INT32_MAX);
        } else if (!find_codes(args, &own, codes)) {
            args->report->is_full = true;
            break;
        }
        for (int64_t i = 0; args->ranks && i < count; i++)
            gp_store_code(args, own.first + i, codes[i]);
    }
    return GP_OK;
}
