/* One table of groups, on the host or a GPU: their records, and unless the keys are codes already,
   a hash table. It grows, and widens its windows, by moving to a new block of memory.

   One thread at a time may use it, and no kernel may be using one that moves. */
#ifndef GP_GROUP_TABLE_H
#define GP_GROUP_TABLE_H

#include "exec/call.h"

enum { GP_HASHED = -1, GP_ABSENT = -1 };

typedef struct {
    gp_field field;    /* with its usual window, and no offset */
    int values, valid; /* which of a batch's columns it reads; or GP_ABSENT */
} gp_field_recipe;

/* What all the tables of one grouping have in common. */
typedef struct {
    int64_t groups; /* if the one key is a code; or GP_HASHED */
    int key_count, key_words;
    gp_key_column keys[GP_MOST_KEYS];
    int field_count;
    gp_field_recipe *fields;
} gp_group_recipe;

/* It never changes. A table keeps its earlier ones, to which chunks in flight may refer. */
typedef struct gp_record_layout {
    struct gp_record_layout *earlier;
    int64_t words;
    gp_field fields[];
} gp_record_layout;

typedef struct {
    const gp_group_recipe *recipe;
    const gp_kernels *kernels;
    gp_stream *stream; /* if it lies on a GPU */
    gp_record_layout *layout;
    void *block; /* NULL until it is first needed */
    int64_t block_bytes;
    gp_key_table index;
    gp_records records;
    int64_t count; /* of groups. On a GPU, as of the last gp_group_table_inspect. */
} gp_group_table;

/* Sets each key's word and shift. */
void gp_group_recipe_pack_keys(gp_group_recipe *recipe);

/* With the usual windows, or with `windows` if that is not NULL. The caller frees it. */
gp_status gp_record_layout_new(const gp_group_recipe *recipe, const gp_window *windows,
                               gp_record_layout **layout);

/* An empty one, with room for about `rows` groups if that takes little memory. */
gp_status gp_group_table_open(gp_group_table *table, int64_t rows);
void gp_group_table_free(gp_group_table *table);

/* Empties one on the host. */
void gp_group_table_clear(gp_group_table *table);

/* Waits for a GPU's table, and brings `count` up to date. */
gp_status gp_group_table_inspect(gp_group_table *table);

/* After a kernel has reported trouble: gives the table what any kernel has lacked so far, and waits
   for it. It has no more groups than `rows`. */
gp_status gp_group_table_mend(gp_group_table *table, int64_t rows);

/* Fails, with the key that a kernel has reported. */
gp_status gp_group_table_refuse_key(const gp_group_table *table);

gp_status gp_too_many_groups(const gp_group_table *table);

/* On the host: makes room for so many groups in all, and for the windows of `other`. */
gp_status gp_group_table_reserve(gp_group_table *table, int64_t groups,
                                 const gp_record_layout *other);

/* The columns that give these packed keys back as they are. */
void gp_columns_of_words(gp_group_locate_args *args, const uint64_t *words, int key_words);

/* Fills the slots of a table that has only keys. */
gp_status gp_group_table_reindex(gp_group_table *table);

static inline gp_records gp_records_from(gp_records records, int64_t code) {
    return (gp_records){records.words + code * records.pitch, records.pitch};
}

/* Gives it the keys and records of `from`, whose windows it has, as unused codes from `code` on. */
gp_status gp_group_table_copy(const gp_group_table *table, int64_t code,
                              const gp_group_table *from);

/* Adds records of that layout to the table's, of which `args` gives the rest. */
gp_status gp_group_table_add_records(const gp_group_table *table, const gp_record_layout *layout,
                                     gp_group_merge_args args);

/* On the host, adds groups from elsewhere: a row of `keys`, whose `codes` it fills, for each of
 * `records`. */
gp_status gp_group_table_absorb(gp_group_table *table, gp_group_locate_args *keys,
                                const gp_record_layout *layout, gp_group_merge_args records);

#endif
