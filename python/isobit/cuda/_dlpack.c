/* Reads and makes DLPack capsules of CUDA memory. Built on the stable ABI. */
#define Py_LIMITED_API 0x030B0000
#include <Python.h>

#include <isobit/cuda.h>
#include <stdatomic.h>
#include <stdlib.h>

#include "_dlpack.h"

static const char LEGACY[] = "dltensor", VERSIONED[] = "dltensor_versioned";
static const char MEMORY[] = "isobit.memory";

/* A buffer, shared by an Array and its exports. The count is not Python's, so that a consumer can
 * let go on any thread, without the GIL, and after the interpreter has ended. */
typedef struct memory {
    _Atomic int64_t users;
    isobit_buffer *buffer;
    void (*free_buffer)(isobit_buffer *);
} memory;

static void let_go(memory *it) {
    if (atomic_fetch_sub(&it->users, 1) > 1) return;
    it->free_buffer(it->buffer);
    free(it);
}

/* Freeing waits for the device, so other threads may run. */
static void destroy_memory(PyObject *capsule) {
    memory *it = PyCapsule_GetPointer(capsule, MEMORY);
    PyThreadState *thread = PyEval_SaveThread();
    let_go(it);
    PyEval_RestoreThread(thread);
}

/* own(buffer, isobit_buffer_free): the buffer's owner. Both are given by their addresses. */
static PyObject *own(PyObject *module, PyObject *arguments) {
    (void)module;
    PyObject *buffer = NULL, *function = NULL;
    if (!PyArg_ParseTuple(arguments, "O!O!", &PyLong_Type, &buffer, &PyLong_Type, &function))
        return NULL;
    memory *it = malloc(sizeof *it);
    if (!it) return PyErr_NoMemory();
    atomic_init(&it->users, 1);
    it->buffer = PyLong_AsVoidPtr(buffer);
    *(void **)&it->free_buffer = PyLong_AsVoidPtr(function);
    PyObject *capsule = PyCapsule_New(it, MEMORY, destroy_memory);
    if (!capsule) let_go(it);
    return capsule;
}

typedef struct exported {
    union {
        dl_legacy legacy;
        dl_versioned versioned;
    } as;
    int64_t axes[]; /* the shape, then the strides */
} exported;

static void delete_legacy(dl_legacy *self) { let_go(self->manager_ctx), free(self); }
static void delete_versioned(dl_versioned *self) { let_go(self->manager_ctx), free(self); }

/* A consumer that takes the tensor renames the capsule. */
static void destroy_unless_taken(PyObject *capsule) {
    if (PyCapsule_IsValid(capsule, LEGACY))
        delete_legacy(PyCapsule_GetPointer(capsule, LEGACY));
    else if (PyCapsule_IsValid(capsule, VERSIONED))
        delete_versioned(PyCapsule_GetPointer(capsule, VERSIONED));
}

/* export(owner, address, device, (code, bits), shape, versioned): a capsule of a C-order array. */
static PyObject *export(PyObject *module, PyObject *arguments) {
    (void)module;
    PyObject *owner = NULL, *address = NULL, *shape = NULL;
    dl_tensor tensor = {.device.device_type = DL_CUDA, .dtype.lanes = 1};
    int versioned = 0;
    if (!PyArg_ParseTuple(arguments, "OO!i(bb)O!p", &owner, &PyLong_Type, &address,
                          &tensor.device.device_id, &tensor.dtype.code, &tensor.dtype.bits,
                          &PyTuple_Type, &shape, &versioned))
        return NULL;
    memory *held = PyCapsule_GetPointer(owner, MEMORY);
    if (!held) return NULL;
    tensor.ndim = (int32_t)PyTuple_Size(shape);
    exported *it = malloc(sizeof *it + 2 * (size_t)tensor.ndim * sizeof(int64_t));
    if (!it) return PyErr_NoMemory();
    tensor.shape = it->axes, tensor.strides = it->axes + tensor.ndim;
    int64_t count = 1;
    for (int32_t axis = tensor.ndim - 1; axis >= 0; axis--) {
        tensor.shape[axis] = PyLong_AsLongLong(PyTuple_GetItem(shape, axis));
        tensor.strides[axis] = count ? count : 1;
        count *= tensor.shape[axis];
    }
    tensor.data = count ? PyLong_AsVoidPtr(address) : NULL;
    if (versioned)
        it->as.versioned = (dl_versioned){{DL_MAJOR, 0}, held, delete_versioned, 0, tensor};
    else
        it->as.legacy = (dl_legacy){tensor, held, delete_legacy};
    PyObject *capsule = PyCapsule_New(it, versioned ? VERSIONED : LEGACY, destroy_unless_taken);
    if (capsule)
        atomic_fetch_add(&held->users, 1);
    else
        free(it);
    return capsule;
}

static PyObject *tuple_of(const int64_t *values, int32_t count) {
    PyObject *tuple = PyTuple_New(count);
    for (int32_t i = 0; tuple && i < count; i++) {
        PyObject *item = PyLong_FromLongLong(values[i]);
        if (!item || PyTuple_SetItem(tuple, i, item)) Py_CLEAR(tuple);
    }
    return tuple;
}

/* describe(capsule): (address, (type, device), (code, bits, lanes), shape, strides or None, whether
 * writes reach the producer's array). The tensor is not taken: it lasts as long as the capsule. */
static PyObject *describe(PyObject *module, PyObject *capsule) {
    (void)module;
    const dl_tensor *tensor = NULL;
    uint64_t flags = 0;
    if (PyCapsule_IsValid(capsule, LEGACY)) {
        tensor = &((const dl_legacy *)PyCapsule_GetPointer(capsule, LEGACY))->dl_tensor;
    } else if (PyCapsule_IsValid(capsule, VERSIONED)) {
        const dl_versioned *managed = PyCapsule_GetPointer(capsule, VERSIONED);
        if (managed->version.major != DL_MAJOR)
            return PyErr_Format(PyExc_BufferError, "its DLPack version is %u, not %d",
                                managed->version.major, DL_MAJOR);
        tensor = &managed->dl_tensor, flags = managed->flags;
    } else {
        return PyErr_Format(PyExc_BufferError, "__dlpack__ gave no unused DLPack capsule");
    }
    return Py_BuildValue(
        "K(ii)(iii)NNN", (unsigned long long)((uintptr_t)tensor->data + tensor->byte_offset),
        tensor->device.device_type, tensor->device.device_id, tensor->dtype.code,
        tensor->dtype.bits, tensor->dtype.lanes, tuple_of(tensor->shape, tensor->ndim),
        tensor->strides ? tuple_of(tensor->strides, tensor->ndim) : Py_NewRef(Py_None),
        PyBool_FromLong(!(flags & (DL_READ_ONLY | DL_IS_COPIED))));
}

static PyMethodDef methods[] = {
    {"describe", describe, METH_O, NULL},
    {"export", export, METH_VARARGS, NULL},
    {"own", own, METH_VARARGS, NULL},
    {NULL, NULL, 0, NULL},
};

static PyModuleDef definition = {PyModuleDef_HEAD_INIT, .m_name = "isobit.cuda._dlpack",
                                 .m_methods = methods};

PyMODINIT_FUNC PyInit__dlpack(void);
PyMODINIT_FUNC PyInit__dlpack(void) { return PyModuleDef_Init(&definition); }
