/* One call to cblas_?gemm, compiled for each type. */
#include "backends/blas/cblas.h"
#include "dense/blas_form.h"
#include "numerics/real.h"

enum { ROW_MAJOR = 101, PLAIN = 111, TRANSPOSED = 112 };

typedef void gemm_fn(int order, int trans_a, int trans_b, cblas_int m, cblas_int n, cblas_int k,
                     real alpha, const void *a, cblas_int lda, const void *b, cblas_int ldb,
                     real beta, void *c, cblas_int ldc);

void VARIANT(isobit_cblas_multiply)(const cblas_library *library, const isobit_product *product) {
    isobit_product p = *product;
    isobit_blas_operand it[3];
    isobit_to_blas_form(&p, library->max_size, it);
    gemm_fn *gemm = (gemm_fn *)library->gemm[REAL_TYPE];
    gemm(ROW_MAJOR, it[0].transposed ? TRANSPOSED : PLAIN, it[1].transposed ? TRANSPOSED : PLAIN,
         (cblas_int)p.m, (cblas_int)p.n, (cblas_int)p.k, (real)p.alpha, p.a,
         (cblas_int)it[0].leading, p.b, (cblas_int)it[1].leading, (real)p.beta, p.c,
         (cblas_int)it[2].leading);
    for (int64_t i = 0; i < p.m; i++) {
        real *row = (real *)p.c + i * p.c_strides.row;
        for (int64_t j = 0; j < p.n; j++) row[j] = real_canonical(row[j]);
    }
}
