/* The labs' extension: one function, which runs a named step on a GPU. */
#include "python/binding.h"

#include "errors.h"
#include "labs/steps.h"

#include <dlfcn.h>

static const gp_lab_step *const tables[] = {
    gp_lab_bench,  gp_lab_coalescing, gp_lab_copy_if,   gp_lab_launch,    gp_lab_matmul,
    gp_lab_reduce, gp_lab_streams,    gp_lab_transfers, gp_lab_transpose, gp_lab_unified};

/* From the driver, since the runtime cannot give a thread back its lack of a context. */
static int (*get_context)(void **context);
static int (*set_context)(void *context);

/* errors.c reports a lost GPU here. The core, which keeps the GPUs, finds out at its next call.
 */
void gp_gpu_lose_current(void) {}

static const gp_lab_step *find_step(const char *name) {
    for (size_t i = 0; i < sizeof tables / sizeof tables[0]; i++)
        for (const gp_lab_step *step = tables[i]; step->name; step++)
            if (strcmp(step->name, name) == 0)
                return step;
    return NULL;
}

static gp_status run_on_gpu(const gp_lab_step *step, int gpu, void *stream,
                            const int64_t *arguments) {
    if (!get_context || !set_context)
        return gp_cuda_unavailable(cudaErrorStubLibrary);
    void *previous = NULL;
    get_context(&previous);
    cudaError_t code = cudaSetDevice(gpu);
    gp_status status = code == cudaSuccess
                           ? gp_cuda_status(step->run(stream, arguments), step->name)
                           : gp_cuda_unavailable(code);
    set_context(previous);
    return status;
}

/* run(name, gpu, stream, arguments): the arguments are a tuple of sizes and addresses. */
static PyObject *run(PyObject *module, PyObject *args) {
    (void)module;
    const char *name;
    int gpu;
    unsigned long long stream;
    PyObject *given;
    if (!PyArg_ParseTuple(args, "siKO!", &name, &gpu, &stream, &PyTuple_Type, &given))
        return NULL;
    const gp_lab_step *step = find_step(name);
    if (!step)
        return PyErr_Format(PyExc_ValueError, "there is no step named '%s'", name);
    if (PyTuple_Size(given) != step->arity)
        return PyErr_Format(PyExc_TypeError, "'%s' takes %d arguments, not %zd", name, step->arity,
                            PyTuple_Size(given));
    int64_t arguments[GP_LAB_MAX_ARGUMENTS];
    for (int i = 0; i < step->arity; i++) {
        arguments[i] = PyLong_AsLongLong(PyTuple_GetItem(given, i));
        if (arguments[i] == -1 && PyErr_Occurred())
            return NULL;
    }
    gp_status status;
    GP_WITHOUT_GIL(status = run_on_gpu(step, gpu, (void *)(uintptr_t)stream, arguments));
    return gp_py_none_or_raise(status);
}

static PyMethodDef functions[] = {{"run", run, METH_VARARGS, NULL}, {NULL, NULL, 0, NULL}};

static struct PyModuleDef definition = {
    PyModuleDef_HEAD_INIT,
    .m_name = "pygpuprim.labs._kernels",
    .m_doc = "The teaching kernels. Private: it trusts the addresses that it is given.",
    .m_size = -1,
    .m_methods = functions,
};

PyMODINIT_FUNC PyInit__kernels(void) {
    if (gp_py_import_errors() < 0)
        return NULL;
    void *driver = dlopen("libcuda.so.1", RTLD_NOW);
    if (driver) {
        *(void **)&get_context = dlsym(driver, "cuCtxGetCurrent");
        *(void **)&set_context = dlsym(driver, "cuCtxSetCurrent");
    }
    return PyModule_Create(&definition);
}
