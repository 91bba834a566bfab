#ifndef GP_GROUP_FLOATS_H
#define GP_GROUP_FLOATS_H

#include "cpu/kernels/isa.h"

enum { GP_MOST_ADDED_FLOATS = 256 };

/* Adds the usual float32s or float64s and the zeros, each to its cell, and clears their `bits`,
   which has room for the most. Returns whether there are others. */
bool GP_CPU(add_usual_floats)(const gp_field_update *update, int64_t *const *cells, uint64_t *bits,
                              int count);

#endif
