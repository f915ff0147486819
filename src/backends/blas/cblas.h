/* A system CBLAS, opened at run time. */
#ifndef ISOBIT_BACKENDS_BLAS_CBLAS_H
#define ISOBIT_BACKENDS_BLAS_CBLAS_H

#include "dense/product.h"
#include "runtime/registry.h"

/* Linux gives every integer argument eight bytes, so one signature suits a library of either
 * width, even a 64-bit one under the plain names. Apple's arm64 ABI packs them on the stack. */
#ifdef __APPLE__
typedef int32_t cblas_int;
#else
typedef int64_t cblas_int;
#endif

#define CBLAS_GEMM(name, real)                                                                     \
    void (*(name))(int order, int trans_a, int trans_b, cblas_int m, cblas_int n, cblas_int k,     \
                   real alpha, const void *a, cblas_int lda, const void *b, cblas_int ldb,         \
                   real beta, void *c, cblas_int ldc)

typedef struct cblas_library {
    void *handle;
    CBLAS_GEMM(sgemm, float);
    CBLAS_GEMM(dgemm, double);
    int64_t max_size; /* of its integers */
    uint32_t failed_gates;
    char detail[400];
} cblas_library;

/* Opens the first of `names` (ending with NULL) that loads, binds it and checks it. */
void isobit_open_cblas(const char *const *names, cblas_library *library);

/* A product that CBLAS can express, with k > 0. */
void isobit_cblas_multiply(const cblas_library *library, const isobit_product *p);

/* A backend's kernel, and its refusal by size, on any such library. */
isobit_status isobit_cblas_gemm(const cblas_library *library, const isobit_product *whole,
                                isobit_context *context);
const char *isobit_cblas_refuses(const cblas_library *library, const isobit_request *request);

/* The `blas` backend's own library. */
uint32_t isobit_blas_set_up(const char **detail);
const char *isobit_blas_refuses(const isobit_request *request);
isobit_status isobit_blas_gemm(const void *call, isobit_context *context);

#endif
