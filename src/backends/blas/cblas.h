/* A system CBLAS, opened at run time. */
#ifndef ISOBIT_BACKENDS_BLAS_CBLAS_H
#define ISOBIT_BACKENDS_BLAS_CBLAS_H

#include "dense/product.h"
#include "numerics/variant.h"
#include "runtime/registry.h"

/* Linux gives every integer argument eight bytes, so one signature suits a library of either
 * width, even a 64-bit one under the plain names. Apple's arm64 ABI packs them on the stack. */
#ifdef __APPLE__
typedef int32_t cblas_int;
#else
typedef int64_t cblas_int;
#endif

typedef struct cblas_library {
    void *handle;
    void *gemm[ISOBIT_TYPE_SLOTS];
    int64_t max_size; /* of its integers */
    uint32_t failed_gates;
    char detail[400];
} cblas_library;

/* Opens the first of `names` (ending with NULL) that loads, binds it and checks it. */
void isobit_open_cblas(const char *const *names, cblas_library *library);

/* A product that CBLAS can express, with k > 0. */
typedef void cblas_multiply_fn(const cblas_library *library, const isobit_product *p);
ISOBIT_DECLARE_VARIANTS(cblas_multiply_fn, isobit_cblas_multiply, scalar, ISOBIT_REAL_TYPES)

/* A backend's kernel, and its refusal by size, on any such library. */
isobit_status isobit_cblas_gemm(const cblas_library *library, const isobit_product *whole,
                                isobit_context *context);
const char *isobit_cblas_refuses(const cblas_library *library, const isobit_request *request);

/* The `blas` backend's own library. */
uint32_t isobit_blas_set_up(const char **detail);
const char *isobit_blas_refuses(const isobit_request *request);
isobit_status isobit_blas_gemm(const void *call, isobit_context *context);

#endif
