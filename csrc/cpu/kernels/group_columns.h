/* Wide rows of one group are added up in vectors first, so that their cells are touched once. */
#ifndef GP_GROUP_COLUMNS_H
#define GP_GROUP_COLUMNS_H

#include "cpu/kernels/isa.h"

enum { GP_FEWEST_SUMMED_COLUMNS = 8, GP_MOST_SUMMED_ROWS = 128 };

/* Some columns of some rows, and the first of their cells. */
typedef struct {
    const int64_t *starts; /* the number of each row's first item among the field's values */
    int64_t rows, first_column, columns;
    int64_t *cells;
} gp_column_block;

bool GP_CPU(sums_columns)(const gp_field_update *update);

/* Returns how many columns it has added. It stops short of any float that is not a usual one. */
int64_t GP_CPU(add_column_sums)(const gp_field_update *update, const gp_column_block *block);

#endif
