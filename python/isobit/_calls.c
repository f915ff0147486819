/* The calls for which ctypes is too slow, and the watch for Ctrl-C. Built on the stable ABI, and
 * not linked to the library: `bind` receives its functions from isobit._library. */
#define Py_LIMITED_API 0x030B0000
#include <Python.h>

#include <isobit/isobit.h>
#include <stdbool.h>

#include "_operands.h"
#include "runtime/float_mode.h"

/* Below this many multiply-adds, releasing the GIL costs more than it frees. */
#define LONG_CALL 65536.0
#define LONG_MAP 4096 /* elements, likewise */

/* Between the library's calls for one batch, signals are checked after this many multiply-adds, of
 * which each call counts some more. */
#define SIGNAL_INTERVAL 1e8
#define CALL_COST 4096.0

#define OVERLAP (-1) /* in place of a status: the output must lie apart, and is untouched */

#define LIBRARY_FUNCTIONS(X)                                                                       \
    X(gemm)                                                                                        \
    X(map) X(array_map) X(array_binary_map) X(array_reduce) X(linear) X(distances) X(set_progress)
#define POINTER(name) static __typeof__(isobit_##name) *library_##name;
LIBRARY_FUNCTIONS(POINTER)

static PyObject *precisions; /* a dict, by dtype */

/* Zero, which the library refuses, for a dtype that it lacks. */
static isobit_precision precision_of(PyObject *dtype) {
    PyObject *member = PyDict_GetItem(precisions, dtype);
    return (isobit_precision)(member ? PyLong_AsLong(member) : 0);
}

/* An exception, from a signal handler or the callback, cancels the call and waits here. */
typedef struct watch {
    PyObject *callback, *type, *value, *traceback;
} watch;

/* Runs the signal handlers, and reports `fraction` unless it is negative. */
static bool look_for_stop(watch *watching, double fraction) {
    PyGILState_STATE state = PyGILState_Ensure();
    if (!watching->type) {
        if (PyErr_CheckSignals() == 0 && fraction >= 0 && watching->callback != Py_None)
            Py_XDECREF(PyObject_CallFunction(watching->callback, "d", fraction));
        PyErr_Fetch(&watching->type, &watching->value, &watching->traceback);
    }
    PyGILState_Release(state);
    return watching->type != NULL;
}

static int on_progress(double fraction, void *user) { return look_for_stop(user, fraction); }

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

/* A call that is worth it runs without the GIL, under watch. */
typedef struct long_call {
    watch watching;
    PyThreadState *thread; /* NULL in a short one */
} long_call;

static void begin_call(long_call *call, bool is_long, PyObject *callback) {
    call->thread = NULL;
    if (!is_long) return;
    start_watch(&call->watching, callback);
    call->thread = PyEval_SaveThread();
}

static void end_call(long_call *call) {
    if (!call->thread) return;
    PyEval_RestoreThread(call->thread);
    end_watch(&call->watching);
}

static PyObject *outcome(int status) { return PyErr_Occurred() ? NULL : PyLong_FromLong(status); }

static PyObject *address(PyObject *module, PyObject *object) {
    (void)module;
    operand x;
    if (!read_operands(&object, 1, &x)) return NULL;
    return PyLong_FromVoidPtr(x.data);
}

static PyObject *may_overlap(PyObject *module, PyObject *const *arguments, Py_ssize_t count) {
    (void)module;
    if (count != 2) return PyErr_Format(PyExc_TypeError, "may_overlap takes 2 arguments");
    operand x[2];
    if (!read_operands(arguments, 2, x)) return NULL;
    return PyBool_FromLong(extents_meet(&x[0], &x[1]));
}

enum { C, A, B, MATRICES };

/* A batch axis, with its stride in each matrix. */
typedef struct batch_axis {
    int64_t length, strides[MATRICES];
} batch_axis;

/* Lists the first `rank` axes of C, merged where all strides allow it and with the longest first.
 * Returns their number, which is 1 at least. */
static int merge_batch(const operand x[MATRICES], int rank, batch_axis axes[MOST_AXES]) {
    int count = 0;
    axes[0] = (batch_axis){.length = 1};
    for (int axis = 0; axis < rank; axis++) {
        batch_axis next = {.length = x[C].shape[axis]};
        if (next.length == 1) continue;
        bool follows = count > 0;
        for (int i = 0; i < MATRICES; i++) {
            next.strides[i] = step_of(&x[i], i == C ? axis : axis + x[i].rank - 2 - rank);
            follows = follows && axes[count - 1].strides[i] == next.strides[i] * next.length;
        }
        if (follows) next.length *= axes[--count].length;
        axes[count++] = next;
    }
    for (int axis = 1; axis < count; axis++) {
        batch_axis first = axes[0];
        if (axes[axis].length > first.length) axes[0] = axes[axis], axes[axis] = first;
    }
    return count ? count : 1;
}

/* The library takes one batch axis, so this steps through the others. */
static isobit_status run_batch(isobit_gemm_args *args, const operand x[MATRICES],
                               const batch_axis *axes, int rank, PyObject *callback) {
    int64_t calls = 1;
    for (int axis = 1; axis < rank; axis++) calls *= axes[axis].length;
    double each = (double)args->batch * (double)args->m * (double)args->n * (double)(args->k + 1);
    double unwatched = 0;
    long_call call;
    begin_call(&call, (double)calls * each >= LONG_CALL || any_resident(x, MATRICES), callback);
    isobit_status status = ISOBIT_OK;
    for (int64_t index = 0; index < calls && !status; index++) {
        char *data[MATRICES] = {x[C].data, x[A].data, x[B].data};
        int64_t rest = index;
        for (int axis = rank - 1; axis > 0; rest /= axes[axis--].length)
            for (int i = 0; i < MATRICES; i++)
                data[i] += rest % axes[axis].length * axes[axis].strides[i] * x[i].itemsize;
        args->c = data[C], args->a = data[A], args->b = data[B];
        status = library_gemm(args);
        unwatched += each + CALL_COST;
        if (calls > 1 && call.thread && unwatched > SIGNAL_INTERVAL) {
            unwatched = 0;
            if (look_for_stop(&call.watching, -1)) status = ISOBIT_CANCELLED;
        }
    }
    end_call(&call);
    return status;
}

static int multiply(const operand x[MATRICES], isobit_gemm_args *args, PyObject *callback) {
    if (!has_whole_steps(x, MATRICES)) return ISOBIT_ERROR_ARGUMENT;
    const operand *a = &x[A], *b = &x[B], *c = &x[C];
    bool has_rows = a->rank > 1, has_columns = b->rank > 1; /* a vector lacks one of them */
    int batch_rank = c->rank - has_rows - has_columns;
    batch_axis axes[MOST_AXES];
    int rank = merge_batch(x, batch_rank, axes);
    for (int axis = 0; axis < rank; axis++)
        if (!axes[axis].length) return ISOBIT_OK;
    if (rank > 1 && (extents_meet(c, a) || extents_meet(c, b))) return OVERLAP;
    args->m = has_rows ? a->shape[a->rank - 2] : 1;
    args->n = has_columns ? b->shape[b->rank - 1] : 1;
    args->k = a->shape[a->rank - 1];
    if (rank > 1 && !(args->m && args->n)) return ISOBIT_OK;
    args->batch = axes->length;
    args->a_strides =
        (isobit_strides){step_of(a, a->rank - 2), step_of(a, a->rank - 1), axes->strides[A]};
    args->b_strides = (isobit_strides){step_of(b, b->rank - 1 - has_columns),
                                       has_columns ? step_of(b, b->rank - 1) : 0, axes->strides[B]};
    args->c_strides = (isobit_strides){has_rows ? step_of(c, batch_rank) : 0,
                                       has_columns ? step_of(c, c->rank - 1) : 0, axes->strides[C]};
    return (int)run_batch(args, x, axes, rank, callback);
}

/* gemm(dtype, progress, c, a, b, packed): c = a @ b by NumPy's rules, for arrays whose shapes
 * and types the caller has checked. Returns the status, or OVERLAP. */
static PyObject *gemm(PyObject *module, PyObject *const *arguments, Py_ssize_t count) {
    (void)module;
    if (count != 6) return PyErr_Format(PyExc_TypeError, "gemm takes 6 arguments");
    isobit_gemm_args args = {.struct_size = sizeof args,
                             .precision = precision_of(arguments[0]),
                             .alpha = 1,
                             .packed = PyLong_AsVoidPtr(arguments[5])};
    operand x[MATRICES];
    if (PyErr_Occurred() || !read_operands(arguments + 2, MATRICES, x)) return NULL;
    int status = multiply(x, &args, arguments[1]);
    return outcome(status);
}

enum { MOST_ARRAYS = 3 };

/* The arrays of a map or a reduction, of which the first is the result. */
typedef struct array_call {
    isobit_formula formula;
    int count;
    operand operands[MOST_ARRAYS];
    isobit_array arrays[MOST_ARRAYS];
    int64_t axes[MOST_ARRAYS][2][MOST_AXES];
    long_call running;
} array_call;

/* Fills in the library's description of one array, and returns its number of elements. */
static double describe(array_call *call, int index, isobit_precision precision) {
    const operand *x = &call->operands[index];
    int64_t *shape = call->axes[index][0], *strides = call->axes[index][1];
    double elements = 1;
    for (int axis = 0; axis < x->rank; axis++) {
        shape[axis] = x->shape[axis], strides[axis] = step_of(x, axis);
        elements *= (double)shape[axis];
    }
    call->arrays[index] =
        (isobit_array){sizeof(isobit_array), x->data, precision, x->rank, shape, strides};
    return elements;
}

/* From (formula, dtype, progress, y, x...), with `count` arrays. If this is true the library can be
 * called, and `finish` must follow. */
static bool start(array_call *call, PyObject *const *arguments, int count) {
    call->formula = (isobit_formula)PyLong_AsLong(arguments[0]);
    call->count = count;
    operand *x = call->operands;
    if (PyErr_Occurred() || !read_operands(arguments + 3, count, x)) return false;
    if (!has_whole_steps(x, count) || x->is_read_only) return false;
    isobit_precision precision = precision_of(arguments[1]);
    bool is_long = any_resident(x, count);
    for (int i = 0; i < count; i++) is_long |= describe(call, i, precision) >= LONG_MAP;
    begin_call(&call->running, is_long, arguments[2]);
    return true;
}

static PyObject *finish(array_call *call, isobit_status status) {
    end_call(&call->running);
    return outcome((int)status);
}

/* map(formula, dtype, progress, y, x) or (..., y, a, b), for arrays that the caller has found to be
 * of that type. Returns the status. */
static PyObject *map(PyObject *module, PyObject *const *arguments, Py_ssize_t count) {
    (void)module;
    if (count != 5 && count != 6)
        return PyErr_Format(PyExc_TypeError, "map takes 5 or 6 arguments");
    array_call call;
    if (!start(&call, arguments, (int)count - 3)) return outcome(ISOBIT_ERROR_ARGUMENT);
    const isobit_array *y = call.arrays;
    return finish(&call, call.count == 2 ? library_array_map(call.formula, y + 1, y)
                                         : library_array_binary_map(call.formula, y + 1, y + 2, y));
}

/* reduce(formula, dtype, progress, y, x, first_axis, axis_count), likewise. */
static PyObject *reduce(PyObject *module, PyObject *const *arguments, Py_ssize_t count) {
    (void)module;
    if (count != 7) return PyErr_Format(PyExc_TypeError, "reduce takes 7 arguments");
    int32_t first = (int32_t)PyLong_AsLong(arguments[5]),
            axes = (int32_t)PyLong_AsLong(arguments[6]);
    array_call call;
    if (!start(&call, arguments, 2)) return outcome(ISOBIT_ERROR_ARGUMENT);
    const isobit_array *y = call.arrays;
    return finish(&call, library_array_reduce(call.formula, y + 1, first, axes, y));
}

#include "_plain_calls.h"

static PyObject *in_standard_mode(PyObject *module, PyObject *function) {
    (void)module;
    isobit_float_mode mode = isobit_enter_float_mode();
    PyObject *result = PyObject_CallNoArgs(function);
    isobit_leave_float_mode(mode);
    return result;
}

static void *look_up(PyObject *address_of, const char *name) {
    PyObject *found = PyObject_CallFunction(address_of, "s", name);
    void *function = found ? PyLong_AsVoidPtr(found) : NULL;
    Py_XDECREF(found);
    return function;
}

/* bind(precisions, address_of): the second gives the library's functions by their names. */
static PyObject *bind(PyObject *module, PyObject *arguments) {
    PyObject *table = NULL, *address_of = NULL;
    if (!PyArg_ParseTuple(arguments, "O!O", &PyDict_Type, &table, &address_of)) return NULL;
    precisions = Py_NewRef(table);
#define BIND(name)                                                                                 \
    void *name##_found = look_up(address_of, "isobit_" #name);                                     \
    if (!name##_found) return NULL;                                                                \
    *(void **)&library_##name = name##_found;
    LIBRARY_FUNCTIONS(BIND)
    return Py_NewRef(module);
}

static PyMethodDef methods[] = {
    {"address", address, METH_O, NULL},
    {"may_overlap", (PyCFunction)(void (*)(void))may_overlap, METH_FASTCALL, NULL},
    {"bind", bind, METH_VARARGS, NULL},
    {"gemm", (PyCFunction)(void (*)(void))gemm, METH_FASTCALL, NULL},
    {"map", (PyCFunction)(void (*)(void))map, METH_FASTCALL, NULL},
    {"reduce", (PyCFunction)(void (*)(void))reduce, METH_FASTCALL, NULL},
    {"plain_product", (PyCFunction)(void (*)(void))plain_product, METH_FASTCALL, NULL},
    {"plain_map", (PyCFunction)(void (*)(void))plain_map, METH_FASTCALL, NULL},
    {"plain_reduction", (PyCFunction)(void (*)(void))plain_reduction, METH_FASTCALL, NULL},
    {"plain_linear", (PyCFunction)(void (*)(void))plain_linear, METH_FASTCALL, NULL},
    {"plain_distances", (PyCFunction)(void (*)(void))plain_distances, METH_FASTCALL, NULL},
    {"in_standard_mode", in_standard_mode, METH_O, NULL},
    {"watched", (PyCFunction)(void (*)(void))watched, METH_FASTCALL, NULL},
    {NULL, NULL, 0, NULL},
};

static PyModuleDef definition = {PyModuleDef_HEAD_INIT, .m_name = "isobit._calls",
                                 .m_methods = methods};

PyMODINIT_FUNC PyInit__calls(void);
PyMODINIT_FUNC PyInit__calls(void) {
    return _import_array() < 0 ? NULL : PyModuleDef_Init(&definition);
}
