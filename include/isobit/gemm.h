/* The matrix product C = alpha A B + beta C, with A m x k, B k x n and C m x n.
 *
 * Strides count elements and may be negative, or zero for an input: element (i, j) is at
 * data[i * row + j * column]. To transpose an operand, swap its two strides. Data may lie at
 * any address.
 *
 * With beta = 0, C is not read. With alpha = 0 or k = 0, A and B are not read. C may overlap A or
 * B, and then gets the result of their values at entry; it must not overlap itself. */
#ifndef ISOBIT_GEMM_H
#define ISOBIT_GEMM_H

#include <isobit/core.h>

ISOBIT_API isobit_status isobit_gemm_f32(int64_t m, int64_t n, int64_t k, float alpha,
                                         const float *a, int64_t a_row, int64_t a_column,
                                         const float *b, int64_t b_row, int64_t b_column,
                                         float beta, float *c, int64_t c_row, int64_t c_column);
ISOBIT_API isobit_status isobit_gemm_f64(int64_t m, int64_t n, int64_t k, double alpha,
                                         const double *a, int64_t a_row, int64_t a_column,
                                         const double *b, int64_t b_row, int64_t b_column,
                                         double beta, double *c, int64_t c_row, int64_t c_column);

/* y = alpha A x + beta y, with A m x k: GEMM with n = 1. */
ISOBIT_API isobit_status isobit_gemv_f32(int64_t m, int64_t k, float alpha, const float *a,
                                         int64_t a_row, int64_t a_column, const float *x,
                                         int64_t x_stride, float beta, float *y, int64_t y_stride);
ISOBIT_API isobit_status isobit_gemv_f64(int64_t m, int64_t k, double alpha, const double *a,
                                         int64_t a_row, int64_t a_column, const double *x,
                                         int64_t x_stride, double beta, double *y,
                                         int64_t y_stride);

/* The dot product of k terms: GEMM with m = n = 1. */
ISOBIT_API isobit_status isobit_dot_f32(int64_t k, const float *x, int64_t x_stride, const float *y,
                                        int64_t y_stride, float *result);
ISOBIT_API isobit_status isobit_dot_f64(int64_t k, const double *x, int64_t x_stride,
                                        const double *y, int64_t y_stride, double *result);

/* A copy of one operand, laid out for the kernels. It is immutable, so threads may share it, and
 * it serves under any settings with the bits of the plain operand. */
typedef struct isobit_packed isobit_packed;

typedef enum isobit_operand { ISOBIT_OPERAND_A = 1, ISOBIT_OPERAND_B = 2 } isobit_operand;

/* Packs a rows x columns matrix for use as `operand`. Release it with isobit_packed_free. */
ISOBIT_API isobit_status isobit_pack(isobit_precision precision, isobit_operand operand,
                                     int64_t rows, int64_t columns, const void *data,
                                     int64_t row_stride, int64_t column_stride,
                                     isobit_packed **packed);
ISOBIT_API void isobit_packed_free(isobit_packed *packed);

/* Which part of C a product reads and writes. The triangles include the diagonal. */
typedef enum isobit_part {
    ISOBIT_PART_ALL = 0,
    ISOBIT_PART_LOWER = 1,
    ISOBIT_PART_UPPER = 2
} isobit_part;

typedef struct isobit_strides {
    int64_t row, column, batch;
} isobit_strides;

typedef struct isobit_gemm_args {
    size_t struct_size;
    isobit_precision precision;
    isobit_part part;
    int64_t m, n, k;
    int64_t batch;      /* the number of products: at least 1 */
    double alpha, beta; /* rounded to `precision` first */
    const void *a;
    isobit_strides a_strides;
    const void *b;
    isobit_strides b_strides;
    void *c;
    isobit_strides c_strides;
    const isobit_packed *packed; /* if set, stands in for the operand it was packed as */
    /* For c64 and c128, and ignored in the real types. */
    double alpha_imaginary, beta_imaginary;
    int32_t conjugate_a, conjugate_b; /* non-zero to read the operand's conjugate */
} isobit_gemm_args;

/* The general form: batches, a packed operand, one triangle of C. */
ISOBIT_API isobit_status isobit_gemm(const isobit_gemm_args *args);

#endif
