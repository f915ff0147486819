/* The kernels behind isobit/vector.h, for checked calls. They need no run, so the drop-in has a
 * copy of this folder's kernels for its smallest calls. Each makes its own NaNs canonical, and
 * raises no flag in a padding lane. */
#ifndef ISOBIT_LINALG_VECTOR_OPERATIONS_H
#define ISOBIT_LINALG_VECTOR_OPERATIONS_H

#include "linalg/vector/shapes.h"
#include "linalg/vectors.h"

static inline element *element_at(isobit_vector v, int64_t i) {
    return (element *)v.data + i * v.increment;
}

DECLARE_KERNEL(const vector_operations *, isobit_vector_operations, void);

/* Those of them that have a result. */
vector_operation_fn VARIANT(isobit_store_norm), VARIANT(isobit_store_sum_of_magnitudes),
    VARIANT(isobit_store_largest_index), VARIANT(isobit_store_wide_dot);

/* y = alpha x + beta y, as ISOBIT_VECTOR_COMBINE. */
DECLARE_KERNEL(void, isobit_combine_vectors, int64_t n, element alpha, isobit_vector x,
               element beta, isobit_vector y);

/* `workspace` has room for rows + columns elements. */
DECLARE_KERNEL(void, isobit_operate_on_matrix, const isobit_matrix_vector_args *args,
               element *workspace);

/* An update of the columns from `first` up to `end`, with the same workspace. */
DECLARE_KERNEL(void, isobit_update_columns, const isobit_matrix_vector_args *args, int64_t first,
               int64_t end, element *workspace);

/* A Hermitian product in three steps. The first gives x as the second takes it, which may be in
 * `room`. The second sets `sums` to the share of A x that comes from some of the stored columns,
 * counted from the longest, and from a multiple of four. The third is given the total. */
DECLARE_KERNEL(const element *, isobit_begin_product, const isobit_matrix_vector_args *args,
               element *room);
DECLARE_KERNEL(void, isobit_sum_hermitian_columns, const isobit_matrix_vector_args *args,
               int64_t first, int64_t end, const element *x, element *sums);
DECLARE_KERNEL(void, isobit_end_product, const isobit_matrix_vector_args *args, element *sums);

#endif
