/* isobit matmul: the product of two .npy files, by NumPy's rules for shapes and broadcasting. */
#include <inttypes.h>
#include <stdlib.h>

#include "cli/command.h"
#include "io/npy.h"
#include "numerics/elements.h"
#include "runtime/check.h"
#include "runtime/profile.h"
#include "runtime/sizes.h"

/* An array seen as a stack of matrices, with its batch axes aligned to the result's. */
typedef struct stack {
    int64_t rows, columns;
    isobit_strides strides;
    int64_t batch_sizes[ISOBIT_NPY_MAX_RANK], batch_strides[ISOBIT_NPY_MAX_RANK];
} stack;

/* A vector is a row on the left and a column on the right. */
static stack as_stack(const isobit_npy_array *array, int batch_rank, bool left) {
    stack it = {.rows = 1, .columns = 1, .strides = {1, 1, 0}};
    int last = array->rank - 1;
    if (array->rank == 1) {
        *(left ? &it.columns : &it.rows) = array->shape[0];
    } else {
        it.rows = array->shape[last - 1], it.strides.row = isobit_npy_stride(array, last - 1);
        it.columns = array->shape[last], it.strides.column = isobit_npy_stride(array, last);
    }
    for (int axis = 0; axis < batch_rank; axis++) {
        int own = axis - batch_rank + array->rank - 2;
        it.batch_sizes[axis] = own < 0 ? 1 : array->shape[own];
        it.batch_strides[axis] = it.batch_sizes[axis] == 1 ? 0 : isobit_npy_stride(array, own);
    }
    return it;
}

static isobit_status mismatch(const isobit_npy_array *a, const isobit_npy_array *b,
                              const char *problem) {
    char shapes[512] = "";
    isobit_describe_shape(a, shapes, sizeof shapes);
    isobit_append(shapes, sizeof shapes, " and ");
    isobit_describe_shape(b, shapes, sizeof shapes);
    return ISOBIT_FAIL(ISOBIT_ERROR_ARGUMENT, "the shapes %s %s", shapes, problem);
}

static isobit_status allocate(isobit_npy_array *array) {
    array->data = NULL;
    isobit_status status =
        isobit_count_elements("the shape", array->shape, array->rank, &array->count);
    if (status) return status;
    int64_t bytes = array->count * isobit_element_size(array->precision);
    int64_t memory = isobit_profile()->memory_bytes;
    array->data = memory && bytes > memory ? NULL : malloc((size_t)isobit_max(bytes, 1));
    if (array->data) return ISOBIT_OK;
    return ISOBIT_FAIL(ISOBIT_ERROR_MEMORY, "no memory for an array of %" PRId64 " bytes", bytes);
}

static isobit_status widen(isobit_npy_array *array, isobit_precision precision) {
    if (array->precision == precision) return ISOBIT_OK;
    isobit_npy_array narrow = *array;
    array->precision = precision;
    isobit_status status = allocate(array);
    for (int64_t i = 0; !status && i < array->count; i++)
        store_real(precision, array->data, i, load_real(narrow.precision, narrow.data, i));
    free(narrow.data);
    return status;
}

/* The last batch axis goes to the library, and this loops over the others. */
static isobit_status multiply_stacks(const isobit_npy_array *a, const stack *left,
                                     const isobit_npy_array *b, const stack *right,
                                     isobit_npy_array *c, int batch_rank) {
    int inner = batch_rank - 1;
    int64_t size = isobit_element_size(c->precision);
    isobit_gemm_args args = {.struct_size = sizeof args,
                             .precision = c->precision,
                             .m = c->count ? left->rows : 0,
                             .n = right->columns,
                             .k = left->columns,
                             .batch = c->count && batch_rank ? c->shape[inner] : 1,
                             .alpha = 1,
                             .a_strides = left->strides,
                             .b_strides = right->strides,
                             .c_strides = {right->columns, 1, left->rows * right->columns}};
    if (batch_rank) {
        args.a_strides.batch = left->batch_strides[inner];
        args.b_strides.batch = right->batch_strides[inner];
    }
    int64_t per_call = args.batch * args.m * args.n, calls = per_call ? c->count / per_call : 1;
    isobit_status status = ISOBIT_OK;
    for (int64_t call = 0; call < calls && !status; call++) {
        int64_t a_offset = 0, b_offset = 0;
        for (int64_t axis = inner - 1, rest = call; rest > 0; rest /= c->shape[axis--]) {
            a_offset += rest % c->shape[axis] * left->batch_strides[axis];
            b_offset += rest % c->shape[axis] * right->batch_strides[axis];
        }
        args.a = (const char *)a->data + size * a_offset;
        args.b = (const char *)b->data + size * b_offset;
        args.c = (char *)c->data + size * call * per_call;
        status = isobit_gemm(&args);
    }
    return status;
}

static isobit_status multiply(isobit_npy_array *a, isobit_npy_array *b, isobit_npy_array *c) {
    if (a->rank == 0 || b->rank == 0) return mismatch(a, b, "include a scalar");
    int batch_rank = (int)isobit_max(0, isobit_max(a->rank, b->rank) - 2);
    stack left = as_stack(a, batch_rank, true), right = as_stack(b, batch_rank, false);
    if (left.columns != right.rows) return mismatch(a, b, "differ in their inner size");
    for (int axis = 0; axis < batch_rank; axis++) {
        int64_t x = left.batch_sizes[axis], y = right.batch_sizes[axis];
        if (x != y && x != 1 && y != 1) return mismatch(a, b, "do not broadcast");
        c->shape[c->rank++] = x == 1 ? y : x;
    }
    if (a->rank > 1) c->shape[c->rank++] = left.rows;
    if (b->rank > 1) c->shape[c->rank++] = right.columns;

    bool b_is_wider = isobit_element_size(b->precision) > isobit_element_size(a->precision);
    c->precision = (b_is_wider ? b : a)->precision;
    isobit_status status = widen(a, c->precision);
    if (!status) status = widen(b, c->precision);
    if (!status) status = allocate(c);
    return status ? status : multiply_stacks(a, &left, b, &right, c, batch_rank);
}

static int run(const invocation *call) {
    const char *output = call->options[0];
    if (!output) return usage_error(call->command, "the output file is missing");
    isobit_npy_array a = {0}, b = {0}, c = {0};
    isobit_status status = isobit_read_npy(call->operands[0], &a);
    if (!status) status = isobit_read_npy(call->operands[1], &b);
    if (!status) status = multiply(&a, &b, &c);
    if (!status) status = isobit_write_npy(output, &c);
    char shape[256] = "";
    isobit_describe_shape(&c, shape, sizeof shape);
    if (!status) say_what_ran(output, shape);
    free(a.data);
    free(b.data);
    free(c.data);
    return status ? library_failure() : EXIT_DONE;
}

const command matmul_command = {
    .name = "matmul",
    .arguments = "A.npy B.npy -o C.npy",
    .summary = "Multiplies two float32 or float64 arrays, as NumPy's `@` does.",
    .run = run,
    .min_operands = 2,
    .max_operands = 2,
    .options = {{"output", 'o', true}},
};
