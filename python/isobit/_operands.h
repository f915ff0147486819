/* An array as the extension reads it: NumPy's, a DLPack capsule of the host's memory, or a
 * `View` of a GPU's. */
#ifndef ISOBIT_PYTHON_OPERANDS_H
#define ISOBIT_PYTHON_OPERANDS_H

#include <Python.h>
#define NPY_NO_DEPRECATED_API NPY_1_7_API_VERSION
#include <numpy/arrayobject.h>
#include <stdbool.h>
#include <stdint.h>

#include "cuda/_dlpack.h"

#define MOST_AXES 64
_Static_assert(NPY_MAXDIMS <= MOST_AXES, "an operand holds every axis of an array");

typedef struct operand {
    char *data;
    int rank;
    bool resident; /* on a GPU */
    bool is_read_only;
    Py_ssize_t itemsize;
    Py_ssize_t shape[MOST_AXES], strides[MOST_AXES]; /* the strides count bytes */
} operand;

static inline Py_ssize_t integer_attribute(PyObject *object, const char *name) {
    PyObject *value = PyErr_Occurred() ? NULL : PyObject_GetAttrString(object, name);
    Py_ssize_t integer = value ? PyLong_AsSsize_t(value) : -1;
    Py_XDECREF(value);
    return integer;
}

static inline void read_axes(PyObject *view, const char *name, int rank, Py_ssize_t *values) {
    PyObject *tuple = PyErr_Occurred() ? NULL : PyObject_GetAttrString(view, name);
    for (int axis = 0; axis < rank && !PyErr_Occurred(); axis++) {
        PyObject *item = PyTuple_GetItem(tuple, axis);
        if (item) values[axis] = PyLong_AsSsize_t(item);
    }
    Py_XDECREF(tuple);
}

static inline bool read_view(PyObject *view, operand *x) {
    x->data = (char *)integer_attribute(view, "address"); // NOLINT(performance-no-int-to-ptr)
    x->itemsize = integer_attribute(view, "itemsize");
    x->rank = (int)integer_attribute(view, "ndim");
    if (x->rank > MOST_AXES)
        PyErr_Format(PyExc_ValueError, "a tensor has %d axes, of %d at most", x->rank, MOST_AXES);
    read_axes(view, "shape", x->rank, x->shape);
    read_axes(view, "strides", x->rank, x->strides);
    return !PyErr_Occurred();
}

/* The capsule stays unused, and so keeps its tensor. */
static inline bool read_capsule(PyObject *capsule, operand *x) {
    const dl_legacy *managed = PyCapsule_GetPointer(capsule, "dltensor");
    if (!managed) return false;
    const dl_tensor *it = &managed->dl_tensor;
    if (it->ndim > MOST_AXES)
        return PyErr_SetString(PyExc_ValueError, "a tensor has too many axes"), false;
    x->data = it->data ? (char *)it->data + it->byte_offset : NULL;
    x->rank = it->ndim, x->itemsize = it->dtype.bits / 8;
    for (int64_t axis = x->rank - 1, dense = 1; axis >= 0; dense *= it->shape[axis--]) {
        x->shape[axis] = it->shape[axis];
        x->strides[axis] = (it->strides ? it->strides[axis] : dense) * x->itemsize;
    }
    return true;
}

/* The axes are copied, since another thread may reshape the array while a call runs. */
static inline void read_array(PyArrayObject *array, operand *x) {
    x->data = PyArray_BYTES(array), x->rank = PyArray_NDIM(array);
    x->itemsize = PyArray_ITEMSIZE(array);
    x->resident = false, x->is_read_only = !PyArray_ISWRITEABLE(array);
    for (int axis = 0; axis < x->rank; axis++)
        x->shape[axis] = PyArray_DIM(array, axis), x->strides[axis] = PyArray_STRIDE(array, axis);
}

/* False, with an exception set, if it is none of the three. */
static inline bool read_operand(PyObject *object, operand *x) {
    if (PyArray_Check(object)) return read_array((PyArrayObject *)object, x), true;
    x->resident = !PyCapsule_CheckExact(object), x->is_read_only = false;
    return x->resident ? read_view(object, x) : read_capsule(object, x);
}

static inline bool read_operands(PyObject *const *objects, int count, operand *x) {
    for (int i = 0; i < count; i++)
        if (!read_operand(objects[i], &x[i])) return false;
    return true;
}

static inline bool any_resident(const operand *x, int count) {
    for (int i = 0; i < count; i++)
        if (x[i].resident) return true;
    return false;
}

static inline bool is_empty(const operand *x) {
    for (int axis = 0; axis < x->rank; axis++)
        if (!x->shape[axis]) return true;
    return false;
}

/* The library counts strides in elements, whose sizes are powers of two. */
static inline bool has_whole_steps(const operand *x, int count) {
    for (const operand *end = x + count; x < end; x++)
        for (int axis = 0; axis < x->rank; axis++)
            if (x->strides[axis] & (x->itemsize - 1) && x->shape[axis] > 1 && !is_empty(x))
                return false;
    return true;
}

/* A stride in elements. An axis before the first, or of length 1, is broadcast. */
static inline int64_t step_of(const operand *x, int axis) {
    if (axis < 0 || x->shape[axis] <= 1) return 0;
    return x->strides[axis] >> __builtin_ctzl((unsigned long)x->itemsize);
}

typedef struct extent {
    uintptr_t begin, end;
} extent;

static inline extent extent_of(const operand *x) {
    extent bytes = {(uintptr_t)x->data, (uintptr_t)x->data + (uintptr_t)x->itemsize};
    for (int axis = 0; axis < x->rank; axis++) {
        uintptr_t reach = (uintptr_t)x->strides[axis] * (uintptr_t)(x->shape[axis] - 1);
        *(x->strides[axis] < 0 ? &bytes.begin : &bytes.end) += reach;
    }
    return bytes;
}

/* False only if they share no byte. */
static inline bool extents_meet(const operand *x, const operand *y) {
    if (is_empty(x) || is_empty(y)) return false;
    extent first = extent_of(x), second = extent_of(y);
    return first.begin < second.end && second.begin < first.end;
}

#endif
