/* Expressions as operands. */
#ifndef GP_FORMULAS_H
#define GP_FORMULAS_H

#include "python/arguments.h"

#include "exec/formula.h"

/* An expression comes bound, as a tuple of these. Its program is (code, slots, is_wide, dtype). */
enum { GP_PY_PROGRAM, GP_PY_CONSTANTS, GP_PY_ARRAYS, GP_PY_SHAPE };

/* Completes a formula whose arrays have been read, and gives its view. `bound` must outlive both.
   Returns false with an exception set. */
bool gp_py_formula_view(PyObject *bound, gp_formula *formula, gp_view *view);

/* What pygpuprim/_expr/assembly.py needs to write programs. */
int gp_py_add_program_constants(PyObject *module);

#endif
