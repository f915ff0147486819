/* Kernels on contiguous vectors, and a matrix times a vector. Lengths may be 0. */
#ifndef ISOBIT_LINALG_VECTORS_H
#define ISOBIT_LINALG_VECTORS_H

#include "linalg/matrix.h"

/* y += alpha x */
DECLARE_KERNEL(void, isobit_add_scaled, int64_t n, element alpha, const element *x, element *y);
#define add_scaled(run, ...) KERNEL(run, isobit_add_scaled)(__VA_ARGS__)

/* x = alpha x */
DECLARE_KERNEL(void, isobit_scale_vector, int64_t n, element alpha, element *x);
#define scale_vector(run, ...) KERNEL(run, isobit_scale_vector)(__VA_ARGS__)

DECLARE_KERNEL(void, isobit_swap_vectors, int64_t n, element *x, element *y);
#define swap_vectors(run, ...) KERNEL(run, isobit_swap_vectors)(__VA_ARGS__)

/* x^H y */
DECLARE_KERNEL(element, isobit_inner_product, int64_t n, const element *x, const element *y);
#define inner_product(run, ...) KERNEL(run, isobit_inner_product)(__VA_ARGS__)

/* The Euclidean length, with no needless overflow or underflow. */
DECLARE_KERNEL(real, isobit_vector_norm, int64_t n, const element *x);
#define vector_norm(run, ...) KERNEL(run, isobit_vector_norm)(__VA_ARGS__)

/* From 0, the first element of the largest taxicab_modulus. */
DECLARE_KERNEL(int64_t, isobit_largest_index, int64_t n, const element *x);
#define largest_index(run, ...) KERNEL(run, isobit_largest_index)(__VA_ARGS__)

/* y += alpha A x, as add_scaled of each column in turn by times(alpha, x[j]). */
DECLARE_KERNEL(void, isobit_add_columns, element alpha, matrix a, const element *x, element *y);
#define add_columns(run, ...) KERNEL(run, isobit_add_columns)(__VA_ARGS__)

/* y = A^H x. An element of y does not depend on the other columns. */
DECLARE_KERNEL(void, isobit_inner_products, matrix a, const element *x, element *y);
#define inner_products(run, ...) KERNEL(run, isobit_inner_products)(__VA_ARGS__)

#endif
