/* Expressions as operands. */
#ifndef GP_FORMULAS_H
#define GP_FORMULAS_H

#include "python/step.h"

/* `bound` is (program, constants, arrays, shape), where `program` is (code, slots, is_wide, dtype).
   It must outlive the step. Returns false with an exception set. */
bool gp_py_step_formula(gp_py_step *step, PyObject *bound, gp_view *view);

/* What pygpuprim/_expr/assembly.py needs to write programs. */
int gp_py_add_program_constants(PyObject *module);

#endif
