/* The part of _calls.c that spares the commonest calls their checks in Python. Each takes arrays on
 * the host that have `dtype`, and gives a new result. It gives None for anything unusual or wrong,
 * which the general path then takes, or explains. */

typedef struct result_shape {
    int rank;
    npy_intp sizes[MOST_AXES];
} result_shape;

/* Makes an array, and reads it as `y`. */
static PyObject *new_result(const result_shape *shape, PyObject *dtype, operand *y) {
    PyObject *array = PyArray_NewFromDescr(&PyArray_Type, (PyArray_Descr *)Py_NewRef(dtype),
                                           shape->rank, shape->sizes, NULL, NULL, 0, NULL);
    if (array) read_array((PyArrayObject *)array, y);
    return array;
}

/* A result with no axes becomes a scalar. */
static PyObject *deliver(PyObject *result, int status) {
    if (status || PyErr_Occurred()) Py_CLEAR(result);
    if (result) return PyArray_Return((PyArrayObject *)result);
    return PyErr_Occurred() ? NULL : Py_NewRef(Py_None);
}

static bool is_in_c_order(PyObject *x) {
    return PyArray_Check(x) && PyArray_IS_C_CONTIGUOUS((PyArrayObject *)x);
}

static bool find_product_shape(const operand *a, const operand *b, result_shape *shape) {
    if (!a->rank || !b->rank || a->shape[a->rank - 1] != b->shape[b->rank - 1 - (b->rank > 1)])
        return false;
    int most = a->rank > b->rank ? a->rank : b->rank;
    for (shape->rank = 0; shape->rank < most - 2; shape->rank++) {
        int i = shape->rank - (most - a->rank), j = shape->rank - (most - b->rank);
        Py_ssize_t first = i < 0 ? 1 : a->shape[i], second = j < 0 ? 1 : b->shape[j];
        if (first != second && first != 1 && second != 1) return false;
        shape->sizes[shape->rank] = first == 1 ? second : first;
    }
    if (a->rank > 1) shape->sizes[shape->rank++] = a->shape[a->rank - 2];
    if (b->rank > 1) shape->sizes[shape->rank++] = b->shape[b->rank - 1];
    return true;
}

/* plain_product(dtype, progress, a, b, packed) */
static PyObject *plain_product(PyObject *module, PyObject *const *arguments, Py_ssize_t count) {
    (void)module;
    if (count != 5) return PyErr_Format(PyExc_TypeError, "plain_product takes 5 arguments");
    isobit_gemm_args args = {.struct_size = sizeof args,
                             .precision = precision_of(arguments[0]),
                             .alpha = 1,
                             .packed = PyLong_AsVoidPtr(arguments[4])};
    operand x[MATRICES];
    result_shape shape;
    if (PyErr_Occurred() || !read_operands(arguments + 2, 2, x + A)) return NULL;
    PyObject *c =
        find_product_shape(&x[A], &x[B], &shape) ? new_result(&shape, arguments[0], &x[C]) : NULL;
    return deliver(c, c && (is_empty(&x[C]) || multiply(x, &args, arguments[1])));
}

/* plain_map(formula, dtype, progress, x), for an x in C order. */
static PyObject *plain_map(PyObject *module, PyObject *const *arguments, Py_ssize_t count) {
    (void)module;
    if (count != 4) return PyErr_Format(PyExc_TypeError, "plain_map takes 4 arguments");
    const long formula = PyLong_AsLong(arguments[0]);
    operand all[2], *x = &all[1];
    if (PyErr_Occurred() || !read_operands(arguments + 3, 1, x)) return NULL;
    result_shape shape;
    for (shape.rank = 0; shape.rank < x->rank; shape.rank++)
        shape.sizes[shape.rank] = x->shape[shape.rank];
    PyObject *y = is_in_c_order(arguments[3]) ? new_result(&shape, arguments[1], all) : NULL;
    if (!y) return deliver(NULL, 0);
    int64_t elements = 1;
    for (int axis = 0; axis < x->rank; axis++) elements *= x->shape[axis];
    const isobit_precision precision = precision_of(arguments[1]);
    long_call call;
    begin_call(&call, elements >= LONG_MAP, arguments[2]);
    isobit_status status =
        library_map((isobit_formula)formula, precision, elements, x->data, all->data);
    end_call(&call);
    return deliver(y, (int)status);
}

/* plain_reduction(formula, dtype, progress, x, axis, kept): `axis` is an int or None. `kept` is
 * what the result has of it: 0 for nothing, 1 for a length of 1, or 2 for all. */
static PyObject *plain_reduction(PyObject *module, PyObject *const *arguments, Py_ssize_t count) {
    (void)module;
    if (count != 6) return PyErr_Format(PyExc_TypeError, "plain_reduction takes 6 arguments");
    int overflows = 0;
    const bool whole = arguments[4] == Py_None;
    long axis = whole ? 0 : PyLong_AsLongAndOverflow(arguments[4], &overflows);
    const long formula = PyLong_AsLong(arguments[0]), kept = PyLong_AsLong(arguments[5]);
    array_call call;
    operand *x = &call.operands[1];
    if (PyErr_Occurred() || !read_operands(arguments + 3, 1, x)) return NULL;
    if (axis < 0) axis += x->rank;
    if (overflows || axis < 0 || axis >= x->rank || is_empty(x) || !has_whole_steps(x, 1))
        return deliver(NULL, 0);
    const isobit_precision precision = precision_of(arguments[1]);
    const bool is_long = describe(&call, 1, precision) >= LONG_MAP;
    result_shape shape;
    shape.rank = 0;
    int64_t *sizes = call.axes[0][0];
    for (int i = 0; i < x->rank; i++) {
        bool is_reduced = whole || i == axis;
        sizes[i] = is_reduced && kept < 2 ? 1 : x->shape[i];
        if (kept || !is_reduced) shape.sizes[shape.rank++] = sizes[i];
    }
    PyObject *y = new_result(&shape, arguments[1], call.operands);
    if (!y) return deliver(NULL, 0);
    isobit_array to = {sizeof to, call.operands->data, precision, x->rank, sizes, NULL};
    begin_call(&call.running, is_long, arguments[2]);
    isobit_status status = library_array_reduce((isobit_formula)formula, &call.arrays[1],
                                                (int32_t)axis, whole ? x->rank : 1, &to);
    end_call(&call.running);
    return deliver(y, (int)status);
}

/* plain_linear(dtype, progress, x, weights, kind, activations, (n, k), experts, expert): `weights`
 * is the contiguous blocks, or the address of packed ones. */
static PyObject *plain_linear(PyObject *module, PyObject *const *arguments, Py_ssize_t count) {
    (void)module;
    if (count != 9) return PyErr_Format(PyExc_TypeError, "plain_linear takes 9 arguments");
    const bool is_packed = PyLong_CheckExact(arguments[3]);
    isobit_linear_args args = {.struct_size = sizeof args,
                               .kind = (isobit_kind)PyLong_AsLong(arguments[4]),
                               .activations = (isobit_activations)PyLong_AsLong(arguments[5]),
                               .m = 1,
                               .n = PyLong_AsLongLong(PyTuple_GetItem(arguments[6], 0)),
                               .k = PyLong_AsLongLong(PyTuple_GetItem(arguments[6], 1)),
                               .packed = is_packed ? PyLong_AsVoidPtr(arguments[3]) : NULL,
                               .experts = PyLong_AsLongLong(arguments[7]),
                               .expert = PyLong_AsLongLong(arguments[8])};
    operand all[3], *x = &all[1];
    if (PyErr_Occurred() || !read_operands(arguments + 2, 2 - is_packed, x)) return NULL;
    PyObject *y = NULL;
    if (x->rank && x->shape[x->rank - 1] == args.k && is_in_c_order(arguments[2])) {
        result_shape shape;
        for (shape.rank = 0; shape.rank < x->rank - 1; shape.rank++)
            args.m *= shape.sizes[shape.rank] = x->shape[shape.rank];
        shape.sizes[shape.rank++] = args.n;
        y = new_result(&shape, arguments[0], all);
    }
    if (!y) return deliver(NULL, 0);
    args.x = (void *)x->data, args.y = (void *)all->data,
    args.blocks = is_packed ? NULL : all[2].data;
    long_call call;
    begin_call(&call, (double)args.m * (double)args.n * (double)args.k >= LONG_CALL, arguments[1]);
    isobit_status status = library_linear(&args);
    end_call(&call);
    return deliver(y, (int)status);
}

static isobit_points points_in(const operand *x) {
    return (isobit_points){x->data, x->shape[0], step_of(x, 0), step_of(x, 1)};
}

/* plain_distances(dtype, progress, x, y, metric) */
static PyObject *plain_distances(PyObject *module, PyObject *const *arguments, Py_ssize_t count) {
    (void)module;
    if (count != 5) return PyErr_Format(PyExc_TypeError, "plain_distances takes 5 arguments");
    const long metric = PyLong_AsLong(arguments[4]);
    operand all[3], *x = &all[1], *y = &all[2];
    if (PyErr_Occurred() || !read_operands(arguments + 2, 2, x)) return NULL;
    bool is_plain =
        x->rank == 2 && y->rank == 2 && x->shape[1] == y->shape[1] && has_whole_steps(x, 2);
    PyObject *table = NULL;
    if (is_plain)
        table = new_result(&(result_shape){2, {x->shape[0], y->shape[0]}}, arguments[0], all);
    if (!table) return deliver(NULL, 0);
    isobit_distances_args args = {sizeof args,
                                  precision_of(arguments[0]),
                                  (isobit_metric)metric,
                                  x->shape[1],
                                  points_in(x),
                                  points_in(y),
                                  ISOBIT_PAIRS_ACROSS,
                                  all->data,
                                  y->shape[0]};
    long_call call;
    begin_call(&call,
               (double)x->shape[0] * (double)y->shape[0] * (double)(x->shape[1] + 1) >= LONG_CALL,
               arguments[1]);
    isobit_status status = library_distances(&args);
    end_call(&call);
    return deliver(table, (int)status);
}
