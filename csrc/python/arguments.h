/* Python's objects as the core's types. Those that return false have set an exception. */
#ifndef GP_ARGUMENTS_H
#define GP_ARGUMENTS_H

#include "python/binding.h"

#define GP_FAST_CALL(name, function)                                                               \
    {name, (PyCFunction)(void (*)(void))(function), METH_FASTCALL, NULL}

bool gp_py_has_arguments(Py_ssize_t given, Py_ssize_t expected);

/* Borrowed, so the object must keep it. `*cached` starts as NULL, and holds the name afterwards.
   Returns NULL with an exception set. */
PyObject *gp_py_attribute(PyObject *object, PyObject **cached, const char *name);

gp_dtype gp_py_dtype(PyArray_Descr *descr);
void gp_py_describe_items(gp_view *view, PyArray_Descr *descr);

/* Borrowed: those of a DeviceArray, or None for an Expr. */
PyObject *gp_py_fields(PyObject *operand);
bool gp_py_view_fields(PyObject *fields, gp_view *view, gp_buffer **buffer);

/* Of a NumPy array, for which `*buffer` is NULL, or of a DeviceArray. */
bool gp_py_view(PyObject *array, gp_view *view, gp_buffer **buffer);

/* `ranges` is bytes: a low and a span, as uint64, for each range. Or it is None, for which
   `*predicate` is NULL rather than `room`. */
bool gp_py_read_predicate(PyObject *ranges, gp_predicate *room, const gp_predicate **predicate);

/* `op` is from REDUCE_OPS. `option` is None; or (ddof, too_few_is_nan); or `initial`, as a NumPy
   scalar of the dtype. */
gp_reduction gp_py_reduction(PyObject *op, gp_dtype dtype, gp_dtype result_dtype, PyObject *option);

#endif
