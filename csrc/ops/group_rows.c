#include "ops/group_rows.h"

enum { MANY_ROWS = 1 << 22, SCOUTED_ROWS = 1 << 12 };

void gp_group_rows_keys(const gp_group_rows *rows, const gp_group_table *table,
                        gp_group_locate_args *args) {
    args->table = table->index;
    args->key_count = table->recipe->key_count;
    for (int i = 0; i < args->key_count; i++) {
        args->keys[i] = table->recipe->keys[i];
        args->keys[i].items = rows->items[rows->batch->keys[i]];
    }
    args->mask = gp_items_of(rows, rows->batch->mask);
    args->rows = rows->rows;
}

static gp_status make_codes(const gp_group_rows *rows, const gp_group_table *table,
                            gp_group_report *report) {
    const gp_group_batch *batch = rows->batch;
    if (batch->bins)
        return table->kernels->find_bins(
            rows->context,
            &(gp_find_bins_args){table->recipe->keys[0].dtype, rows->items[batch->keys[0]],
                                 rows->rows, *batch->bins, rows->codes});
    gp_group_locate_args args = {GP_ADDS_KEYS, .codes = rows->codes, .report = report};
    gp_group_rows_keys(rows, table, &args);
    args.table.shortcuts = rows->skips_shortcuts ? NULL : args.table.shortcuts;
    /* In an empty table, all of a GPU's threads would contend for the slots of the common keys. */
    if (table->stream && rows->first_row == 0 && rows->rows >= MANY_ROWS) {
        args.rows = SCOUTED_ROWS;
        GP_TRY(table->kernels->group_locate(rows->context, &args));
        args.rows = rows->rows;
    }
    return table->kernels->group_locate(rows->context, &args);
}

static bool has_column(const gp_group_rows *rows, int column) {
    return column == GP_ABSENT || rows->batch->columns[column];
}

/* Whether the field has anything left to take from the rows. */
static bool describe_field(const gp_group_rows *rows, const gp_group_table *table,
                           const gp_record_layout *added, int number, gp_field_update *update) {
    const gp_field_recipe *recipe = &table->recipe->fields[number];
    const gp_field *field = &table->layout->fields[number];
    if (!has_column(rows, recipe->values) || !has_column(rows, recipe->valid) ||
        (added && added->fields[number].window.words == field->window.words))
        return false;
    *update = (gp_field_update){
        *field, gp_items_of(rows, recipe->values), gp_items_of(rows, recipe->valid),
        .needs = table->index.status + GP_FIELD_NEEDS + GP_NEEDS_PER_FIELD * number};
    if (added) {
        gp_window window = added->fields[number].window;
        update->added = gp_positions_in(window.words, field->dtype, field->kind == GP_SQUARES);
        update->added.low += 64 * (window.first - field->window.first);
    }
    return true;
}

static gp_status update_fields(const gp_group_rows *rows, const gp_group_table *table,
                               const gp_record_layout *added, gp_group_update_args *args,
                               bool takes_wide) {
    int count = table->recipe->field_count;
    args->field_count = 0;
    for (int i = 0; i < count; i++) {
        if ((table->layout->fields[i].columns > 1) == takes_wide)
            args->field_count +=
                describe_field(rows, table, added, i, &args->fields[args->field_count]);
        if (args->field_count == GP_FIELDS_PER_LAUNCH || (args->field_count && i == count - 1)) {
            GP_TRY(table->kernels->group_update(rows->context, args));
            args->field_count = 0;
        }
    }
    return GP_OK;
}

gp_status gp_group_rows_launch(const gp_group_rows *rows, const gp_group_table *table,
                               gp_group_progress *progress) {
    const gp_group_batch *batch = rows->batch;
    const gp_group_recipe *recipe = table->recipe;
    const gp_record_layout *added = progress->report.is_full ? NULL : progress->added;
    *progress = (gp_group_progress){.added = table->layout};
    if (!added && rows->codes)
        GP_TRY(make_codes(rows, table, &progress->report));
    bool is_hashed = recipe->groups == GP_HASHED,
         keys_are_codes = !rows->codes && recipe->key_count;
    gp_group_update_args args = {.codes =
                                     keys_are_codes ? rows->items[batch->keys[0]] : rows->codes,
                                 .code_dtype = keys_are_codes ? recipe->keys[0].dtype : GP_I32,
                                 .mask = is_hashed ? NULL : gp_items_of(rows, batch->mask),
                                 .masks_items = rows->width && batch->mask != GP_ABSENT &&
                                                batch->columns[batch->mask]->ndim > 1,
                                 .rows = rows->rows,
                                 .width = 1,
                                 .first_row = rows->first_row,
                                 .row_numbers = rows->row_numbers,
                                 .records = table->records,
                                 .groups = table->index.capacity,
                                 .least_groups = table->count,
                                 .are_numbered = is_hashed,
                                 .status = table->index.status,
                                 .report = &progress->report};
    if (!batch->repeats_rows && rows->first_column == 0)
        GP_TRY(update_fields(rows, table, added, &args, false));
    args.width = rows->width;
    args.first_column = rows->first_column;
    return rows->width ? update_fields(rows, table, added, &args, true) : GP_OK;
}

gp_status gp_group_rows_settle(const gp_group_rows *rows, gp_group_table *table,
                               gp_group_progress *progress) {
    while (gp_has_trouble(progress)) {
        if (progress->report.has_bad_key)
            return gp_group_table_refuse_key(table);
        GP_TRY(gp_group_table_mend(table, rows->most_groups));
        GP_TRY(gp_group_rows_launch(rows, table, progress));
        if (table->stream)
            GP_TRY(gp_driver.stream_synchronize(rows->context->stream));
    }
    return GP_OK;
}

gp_status gp_group_rows_add(const gp_group_rows *rows, gp_group_table *table) {
    if (!table->block)
        GP_TRY(gp_group_table_open(table, rows->most_groups));
    gp_group_progress progress = {.added = NULL};
    GP_TRY(gp_group_rows_launch(rows, table, &progress));
    GP_TRY(gp_group_rows_settle(rows, table, &progress));
    return gp_group_table_inspect(table);
}
