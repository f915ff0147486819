#include "linalg/matrix.h"

#include <string.h>

#include "dense/gemm.h"
#include "runtime/dispatch.h"

static isobit_strides strides_of(matrix a, isobit_reading reading) {
    return reading & ISOBIT_TRANSPOSED ? (isobit_strides){1, a.leading, 0}
                                       : (isobit_strides){a.leading, 1, 0};
}

/* Posed as C^T = B^T A^T, whose rows are contiguous, as GEMM's kernels prefer. */
void multiply_part(linalg_run *run, isobit_part part, element alpha, matrix a,
                   isobit_reading read_a, matrix b, isobit_reading read_b, element beta, matrix c) {
    int64_t k = read_a & ISOBIT_TRANSPOSED ? a.rows : a.columns;
    if (c.rows == 0 || c.columns == 0 || (k == 0 && beta == 1)) return;
    isobit_gemm_args args = {.struct_size = sizeof args,
                             .precision = ELEMENT_TYPE,
                             .part = part == ISOBIT_PART_LOWER   ? ISOBIT_PART_UPPER
                                     : part == ISOBIT_PART_UPPER ? ISOBIT_PART_LOWER
                                                                 : ISOBIT_PART_ALL,
                             .m = c.columns,
                             .n = c.rows,
                             .k = k,
                             .batch = 1,
                             .alpha = real_part(alpha),
                             .beta = real_part(beta),
                             .a = b.data,
                             .a_strides = strides_of(b, read_b),
                             .b = a.data,
                             .b_strides = strides_of(a, read_a),
                             .c = c.data,
                             .c_strides = strides_of(c, ISOBIT_AS_IS),
                             .alpha_imaginary = imaginary_part(alpha),
                             .beta_imaginary = imaginary_part(beta),
                             .conjugate_a = (int32_t)(read_b & ISOBIT_CONJUGATED),
                             .conjugate_b = (int32_t)(read_a & ISOBIT_CONJUGATED)};
    double work = (double)c.rows * (double)c.columns * (double)k;
    isobit_gemm_child((isobit_parent){run->worker, part ? work / 2 : work}, &args);
    advance(run, 0);
}

void set_diagonal_matrix(matrix a, element diagonal) {
    for (int64_t j = 0; j < a.columns && a.rows; j++) {
        memset(COLUMN(a, j), 0, a.rows * sizeof(element));
        if (j < a.rows) AT(a, j, j) = diagonal;
    }
}

#if !ISOBIT_IS_COMPLEX
real normalizing_scale(real largest) {
    if (largest == 0) return 1;
    real_bits bits = 0;
    real within = real_lesser(real_greater(largest, REAL_SMALLEST), 1 / REAL_SMALLEST);
    memcpy(&bits, &within, sizeof bits);
    bits &= ~(real_bits)0 << BY_PRECISION(23, 52);
    memcpy(&within, &bits, sizeof bits);
    return 1 / within;
}
#endif
