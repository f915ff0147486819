/* libisobit_blas: BLAS routines as isobit products. symbols.c has the exported names, routines.c
 * turns each routine to a product, and serve.c runs it. */
#ifndef ISOBIT_DROPIN_H
#define ISOBIT_DROPIN_H

#include <isobit/isobit.h>
#include <stdbool.h>

typedef struct blas_caller {
    const char *symbol;  /* as called, for the trace */
    const char *routine; /* as xerbla expects it: "SGEMM " */
    isobit_precision precision;
} blas_caller;

/* The routines take Fortran's letters in either case, and an `order` of 'C' or 'R' (column or row
 * major). Any other letter is a bad argument. */
void blas_gemm(const blas_caller *caller, char order, char trans_a, char trans_b, int64_t m,
               int64_t n, int64_t k, double alpha, const void *a, int64_t lda, const void *b,
               int64_t ldb, double beta, void *c, int64_t ldc);
void blas_gemv(const blas_caller *caller, char order, char trans, int64_t m, int64_t n,
               double alpha, const void *a, int64_t lda, const void *x, int64_t incx, double beta,
               void *y, int64_t incy);
void blas_syrk(const blas_caller *caller, char order, char uplo, char trans, int64_t n, int64_t k,
               double alpha, const void *a, int64_t lda, double beta, void *c, int64_t ldc);
void blas_dot(const blas_caller *caller, int64_t n, const void *x, int64_t incx, const void *y,
              int64_t incy, void *result);

/* Computes a valid product, always with the reference's bits. Fills in the fields of `args` that
 * are the same for every routine. */
void blas_serve(const blas_caller *caller, isobit_gemm_args *args);

/* Whether this thread is inside a parallel region of any OpenMP runtime in the process. */
bool blas_in_openmp_region(void);

/* How many products the drop-in has served on this thread. Its presence marks the drop-in. */
ISOBIT_API int64_t isobit_blas_served(void);

#endif
