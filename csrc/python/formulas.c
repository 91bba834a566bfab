#include "python/formulas.h"

static bool read_program(PyObject *fields, PyObject *constants, gp_program *program,
                         gp_view *view) {
    char *code, *words;
    Py_ssize_t code_bytes, constant_bytes;
    if (PyBytes_AsStringAndSize(PyTuple_GetItem(fields, 0), &code, &code_bytes) < 0 ||
        PyBytes_AsStringAndSize(constants, &words, &constant_bytes) < 0)
        return false;
    gp_py_describe_items(view, (PyArray_Descr *)PyTuple_GetItem(fields, 3));
    *program = (gp_program){(const gp_instruction *)code,
                            (const uint64_t *)words,
                            (int)((size_t)code_bytes / sizeof *program->code),
                            (int)((size_t)constant_bytes / sizeof *program->constants),
                            (int)PyLong_AsLong(PyTuple_GetItem(fields, 1)),
                            PyTuple_GetItem(fields, 2) == Py_True,
                            view->dtype};
    return true;
}

bool gp_py_formula_view(PyObject *bound, gp_formula *formula, gp_view *view) {
    PyObject *shape = PyTuple_GetItem(bound, GP_PY_SHAPE);
    Py_ssize_t ndim = PyTuple_Size(shape);
    if (formula->array_count > GP_MAX_ARRAYS || ndim >= GP_MAX_AXES) {
        PyErr_SetString(PyExc_ValueError, "an expression has at most 32 arrays and 64 axes");
        return false;
    }
    if (!read_program(PyTuple_GetItem(bound, GP_PY_PROGRAM),
                      PyTuple_GetItem(bound, GP_PY_CONSTANTS), &formula->program, view))
        return false;
    view->ndim = (int)ndim;
    for (int axis = 0; axis < ndim; axis++)
        view->shape[axis] = PyLong_AsLongLong(PyTuple_GetItem(shape, axis));
    gp_status status = gp_formula_view(formula, view);
    if (status != GP_OK)
        gp_py_raise(status);
    return status == GP_OK;
}

int gp_py_add_program_constants(PyObject *module) {
    /* One string, since making hundreds would slow the import. */
#define MOVE(name) #name " "
#define OPERATION(name, In, ...) #name "_" #In " "
    static const char NAMES[] = GP_MOVES(MOVE) GP_OPERATIONS(OPERATION);
    return PyModule_AddStringConstant(module, "OPCODES", NAMES);
}
