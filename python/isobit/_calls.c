/* The calls for which ctypes is too slow, and the watch for Ctrl-C. Built on the stable ABI, and
 * not linked to the library: `bind` receives its functions from isobit.native. */
#define Py_LIMITED_API 0x030B0000
#include <Python.h>

#include <isobit/isobit.h>
#include <stdbool.h>

#include "runtime/float_mode.h"

/* Below this many multiply-adds, releasing the GIL costs more than it frees. */
#define LONG_CALL 65536.0
#define LONG_MAP 4096 /* elements, likewise */

static isobit_status (*library_gemm)(const isobit_gemm_args *);
static isobit_status (*library_map)(isobit_formula, isobit_precision, int64_t, const void *,
                                    void *);
static isobit_status (*library_pow)(isobit_precision, int64_t, const void *, int64_t, const void *,
                                    int64_t, void *);
static void (*library_set_progress)(isobit_progress_fn, void *);

/* An exception, from a signal handler or the callback, cancels the call and waits here. */
typedef struct watch {
    PyObject *callback, *type, *value, *traceback;
} watch;

static int on_progress(double fraction, void *user) {
    watch *watching = user;
    PyGILState_STATE state = PyGILState_Ensure();
    if (!watching->type) {
        if (PyErr_CheckSignals() == 0 && watching->callback != Py_None)
            Py_XDECREF(PyObject_CallFunction(watching->callback, "d", fraction));
        PyErr_Fetch(&watching->type, &watching->value, &watching->traceback);
    }
    PyGILState_Release(state);
    return watching->type != NULL;
}

/* `callback` is False where there is nothing to watch for, and None if only for signals. */
static void start_watch(watch *watching, PyObject *callback) {
    *watching = (watch){.callback = callback};
    library_set_progress(callback == Py_False ? NULL : on_progress, watching);
}

/* The exception that cancelled the call replaces any other. */
static void end_watch(watch *watching) {
    library_set_progress(NULL, NULL);
    if (watching->type) PyErr_Restore(watching->type, watching->value, watching->traceback);
}

/* watched(progress, function, arguments): calls a ctypes function of the library. */
static PyObject *watched(PyObject *module, PyObject *const *arguments, Py_ssize_t count) {
    (void)module;
    if (count != 3) return PyErr_Format(PyExc_TypeError, "watched takes 3 arguments");
    watch watching;
    start_watch(&watching, arguments[0]);
    PyObject *result = PyObject_CallObject(arguments[1], arguments[2]);
    if (watching.type) Py_CLEAR(result);
    end_watch(&watching);
    return result;
}

static isobit_status run_gemm(const isobit_gemm_args *args, PyObject *callback) {
    if (args->batch == 0) return ISOBIT_OK;
    if ((double)args->batch * (double)args->m * (double)args->n * (double)(args->k + 1) < LONG_CALL)
        return library_gemm(args);
    watch watching;
    start_watch(&watching, callback);
    PyThreadState *thread = PyEval_SaveThread();
    isobit_status status = library_gemm(args);
    PyEval_RestoreThread(thread);
    end_watch(&watching);
    return status;
}

/* A missing batch axis, or one of length 1, is broadcast. */
static bool read_strides(const Py_buffer *view, isobit_strides *strides) {
    int64_t elements[3] = {0, 0, 0};
    for (int axis = 0; axis < view->ndim; axis++) {
        if (view->shape[axis] <= 1) continue;
        if (view->len && (view->strides[axis] & (view->itemsize - 1))) return false;
        elements[3 - view->ndim + axis] = view->strides[axis] >> (view->itemsize == 4 ? 2 : 3);
    }
    *strides = (isobit_strides){elements[1], elements[2], elements[0]};
    return true;
}

/* gemm(a, b, c, packed, progress): c = a @ b, for buffers of two or three dimensions whose shapes
 * and types the caller has checked. Returns the status. */
static PyObject *gemm(PyObject *module, PyObject *const *arguments, Py_ssize_t count) {
    (void)module;
    if (count != 5) return PyErr_Format(PyExc_TypeError, "gemm takes 5 arguments");
    const isobit_packed *packed = PyLong_AsVoidPtr(arguments[3]);
    if (!packed && PyErr_Occurred()) return NULL;
    Py_buffer views[3];
    int held = 0;
    while (held < 3 && PyObject_GetBuffer(arguments[held], &views[held], PyBUF_STRIDES) == 0)
        held++;

    isobit_status status = ISOBIT_ERROR_ARGUMENT;
    if (held == 3) {
        const Py_buffer *a = &views[0], *b = &views[1], *c = &views[2];
        isobit_gemm_args args = {.struct_size = sizeof args,
                                 .precision = c->itemsize == 4 ? ISOBIT_F32 : ISOBIT_F64,
                                 .m = c->shape[c->ndim - 2],
                                 .n = c->shape[c->ndim - 1],
                                 .k = a->shape[a->ndim - 1],
                                 .batch = c->ndim == 3 ? c->shape[0] : 1,
                                 .alpha = 1,
                                 .a = a->buf,
                                 .b = b->buf,
                                 .c = c->buf,
                                 .packed = packed};
        if (read_strides(a, &args.a_strides) && read_strides(b, &args.b_strides) &&
            read_strides(c, &args.c_strides))
            status = run_gemm(&args, arguments[4]);
    }
    while (held > 0) PyBuffer_Release(&views[--held]);
    return PyErr_Occurred() ? NULL : PyLong_FromLong(status);
}

static isobit_status map_views(isobit_formula formula, const Py_buffer views[3]) {
    const Py_buffer *y = &views[0];
    isobit_precision precision = y->itemsize == 4 ? ISOBIT_F32 : ISOBIT_F64;
    int64_t count = y->len / y->itemsize;
    if (formula == ISOBIT_FORMULA_POW)
        return library_pow(precision, count, views[1].buf, 1, views[2].buf, 1, y->buf);
    return library_map(formula, precision, count, views[1].buf, y->buf);
}

static isobit_status run_map(isobit_formula formula, const Py_buffer views[3], PyObject *callback) {
    if (views->len / views->itemsize < LONG_MAP) return map_views(formula, views);
    watch watching;
    start_watch(&watching, callback);
    PyThreadState *thread = PyEval_SaveThread();
    isobit_status status = map_views(formula, views);
    PyEval_RestoreThread(thread);
    end_watch(&watching);
    return status;
}

/* map(formula, progress, y, x[, exponent]), for buffers whose shapes and types the caller has found
 * equal. Returns the status, which is an error unless they are in C order and y can be written. */
static PyObject *map(PyObject *module, PyObject *const *arguments, Py_ssize_t count) {
    (void)module;
    isobit_formula formula = count ? (isobit_formula)PyLong_AsLong(arguments[0]) : 0;
    if (count != 4 + (formula == ISOBIT_FORMULA_POW))
        return PyErr_Format(PyExc_TypeError, "map takes 4 arguments, or 5 for pow");
    Py_buffer views[3];
    int held = 0;
    bool plain = true;
    for (; held < count - 2; held++) {
        if (PyObject_GetBuffer(arguments[2 + held], &views[held], PyBUF_STRIDES)) break;
        plain = plain && PyBuffer_IsContiguous(&views[held], 'C') && !views->readonly;
    }
    isobit_status status = ISOBIT_ERROR_ARGUMENT;
    if (held == count - 2 && plain) status = run_map(formula, views, arguments[1]);
    while (held > 0) PyBuffer_Release(&views[--held]);
    return PyErr_Occurred() ? NULL : PyLong_FromLong(status);
}

static PyObject *in_standard_mode(PyObject *module, PyObject *function) {
    (void)module;
    isobit_float_mode mode = isobit_enter_float_mode();
    PyObject *result = PyObject_CallNoArgs(function);
    isobit_leave_float_mode(mode);
    return result;
}

static PyObject *bind(PyObject *module, PyObject *arguments) {
    PyObject *addresses[4];
    if (!PyArg_ParseTuple(arguments, "OOOO", addresses, addresses + 1, addresses + 2,
                          addresses + 3))
        return NULL;
    *(void **)&library_gemm = PyLong_AsVoidPtr(addresses[0]);
    *(void **)&library_map = PyLong_AsVoidPtr(addresses[1]);
    *(void **)&library_pow = PyLong_AsVoidPtr(addresses[2]);
    *(void **)&library_set_progress = PyLong_AsVoidPtr(addresses[3]);
    return PyErr_Occurred() ? NULL : Py_NewRef(module);
}

static PyMethodDef methods[] = {
    {"bind", bind, METH_VARARGS, NULL},
    {"gemm", (PyCFunction)(void (*)(void))gemm, METH_FASTCALL, NULL},
    {"map", (PyCFunction)(void (*)(void))map, METH_FASTCALL, NULL},
    {"in_standard_mode", in_standard_mode, METH_O, NULL},
    {"watched", (PyCFunction)(void (*)(void))watched, METH_FASTCALL, NULL},
    {NULL, NULL, 0, NULL},
};

static PyModuleDef definition = {PyModuleDef_HEAD_INIT, .m_name = "isobit._calls",
                                 .m_methods = methods};

PyMODINIT_FUNC PyInit__calls(void);
PyMODINIT_FUNC PyInit__calls(void) { return PyModuleDef_Init(&definition); }
