/* Adding rows to a table. The kernels run in the hope that it has room for their keys, and words
   for their terms. If they report otherwise, it is mended and they do the rest, while the rows are
   still at hand. So nothing is read twice. */
#ifndef GP_GROUP_ROWS_H
#define GP_GROUP_ROWS_H

#include "ops/group_table.h"

/* Its columns are inputs of any kind, and NULL where this batch lacks one. Without wide fields,
   which have several columns, they have one shape, and each item is a row. Otherwise those of one
   axis have an item for each row, and all others have one shape. */
typedef struct {
    const gp_view *const *columns;
    int count;
    int keys[GP_MOST_KEYS], mask; /* which may be GP_ABSENT */
    const gp_bins *bins;          /* if not NULL, the one key's bin is its code */
    int64_t first_row;
    bool repeats_rows; /* for wide fields of another shape, so the others have had them */
} gp_group_batch;

/* Some of a batch, where the kernels can reach it. */
typedef struct {
    const gp_group_batch *batch;
    const gp_context *context;
    const void **items; /* of each column, contiguous; NULL for one that is absent */
    int64_t rows, first_row;
    const int32_t *row_numbers;  /* as in gp_group_update_args */
    int64_t width, first_column; /* of the wide columns; a width of 0 if there are none */
    int32_t *codes;              /* room for them, if they must be made */
    int64_t most_groups;         /* that the table could need so far */
    bool skips_shortcuts;
} gp_group_rows;

/* How far they have got. It begins as zeros, and for a GPU lies in a result buffer. */
typedef struct {
    gp_group_report report;
    const gp_record_layout *added; /* the layout with which the fields were updated */
} gp_group_progress;

static inline bool gp_has_trouble(const gp_group_progress *own) {
    return own->report.is_full || own->report.lacks_words || own->report.has_bad_key;
}

static inline const void *gp_items_of(const gp_group_rows *rows, int column) {
    return column == GP_ABSENT ? NULL : rows->items[column];
}

/* Fills in all but the mode, the codes and the report. */
void gp_group_rows_keys(const gp_group_rows *rows, const gp_group_table *table,
                        gp_group_locate_args *args);

/* Queues whatever is left to do. */
gp_status gp_group_rows_launch(const gp_group_rows *rows, const gp_group_table *table,
                               gp_group_progress *progress);

/* Once no kernel is using the table: mends it and launches again, until there is no trouble. */
gp_status gp_group_rows_settle(const gp_group_rows *rows, gp_group_table *table,
                               gp_group_progress *progress);

/* Both, on the host, to a table that may have no memory yet. */
gp_status gp_group_rows_add(const gp_group_rows *rows, gp_group_table *table);

#endif
