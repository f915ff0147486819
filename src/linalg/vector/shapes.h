/* What the calls of isobit/vector.h touch, in any type. */
#ifndef ISOBIT_LINALG_VECTOR_SHAPES_H
#define ISOBIT_LINALG_VECTOR_SHAPES_H

#include <isobit/vector.h>
#include <stdbool.h>

/* Up to this order, a Hermitian product is summed in one piece. It fixes bits. */
enum { ONE_PIECE_ORDER = 256 };

/* An operation on vectors, with all its arguments in registers. */
typedef void vector_operation_fn(int64_t n, isobit_vector x, isobit_vector y, void *other);

/* A variant's, by their members. */
typedef struct vector_operations {
    vector_operation_fn *of[ISOBIT_VECTOR_WIDE_DOT + 1];
} vector_operations;

/* `other` is the result, or alpha, or for a combination `both` of its factors. */
static inline void operate_on_vectors(const vector_operations *kernels,
                                      const isobit_vector_args *args) {
    const void *both[] = {args->alpha, args->beta};
    void *other = args->operation == ISOBIT_VECTOR_COMBINE ? (void *)both
                  : args->operation >= ISOBIT_VECTOR_NORM  ? args->result
                                                           : (void *)args->alpha;
    kernels->of[args->operation](args->n, args->x, args->y, other);
}

/* Among threads. Those that only move data are not, since BLAS's callers shift a vector with them.
 */
static inline bool may_be_shared(isobit_vector_operation operation) {
    return operation >= ISOBIT_VECTOR_SCALE && operation <= ISOBIT_VECTOR_TRANSFORM;
}

static inline bool is_update(isobit_matrix_vector_operation operation) {
    return operation >= ISOBIT_GENERAL_UPDATE;
}

/* Whether x runs along the stored rows, and y along the columns; or else the other way. */
static inline bool x_has_an_element_per_row(const isobit_matrix_vector_args *args) {
    return is_update(args->operation) || (args->reading & ISOBIT_TRANSPOSED);
}

static inline int64_t x_length(const isobit_matrix_vector_args *args) {
    return x_has_an_element_per_row(args) ? args->rows : args->columns;
}

static inline int64_t y_length(const isobit_matrix_vector_args *args) {
    return x_has_an_element_per_row(args) ? args->columns : args->rows;
}

static inline double stored_elements(const isobit_matrix_vector_args *args) {
    double height = args->storage == ISOBIT_STORED_BAND ? (double)(args->below + args->above + 1)
                    : args->triangle                    ? (double)args->rows / 2
                                                        : (double)args->rows;
    return height * (double)args->columns;
}

#endif
