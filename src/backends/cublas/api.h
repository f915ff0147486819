/* The parts of cuBLAS that the backend calls, in the manner of cuda/api.h. */
#ifndef ISOBIT_BACKENDS_CUBLAS_API_H
#define ISOBIT_BACKENDS_CUBLAS_API_H

#include "backends/cuda/api.h"

#define CUBLAS_CONSTANTS(X)                                                                        \
    X(CUBLAS_STATUS_ALLOC_FAILED, 3)                                                               \
    X(CUBLAS_OP_N, 0)                                                                              \
    X(CUBLAS_OP_T, 1)                                                                              \
    X(CUBLAS_DEFAULT_MATH, 0)

enum { CUBLAS_CONSTANTS(DEFINE_CONSTANT) };

/* clang-format off */
/* NOLINTBEGIN(bugprone-macro-parentheses) */
#define CUBLAS_GEMMS(X, single, batched, real)                                                     \
    X(single, void *handle, int op_a, int op_b, int m, int n, int k, const real *alpha,            \
      const real *a, int lda, const real *b, int ldb, const real *beta, real *c, int ldc)          \
    X(batched, void *handle, int op_a, int op_b, int m, int n, int k, const real *alpha,           \
      const real *a, int lda, long long a_step, const real *b, int ldb, long long b_step,          \
      const real *beta, real *c, int ldc, long long c_step, int count)
/* NOLINTEND(bugprone-macro-parentheses) */

#define CUBLAS_FUNCTIONS(X)                                                                        \
    X(cublasCreate_v2, void **handle)                                                              \
    X(cublasGetVersion_v2, void *handle, int *version)                                             \
    X(cublasSetMathMode, void *handle, int mode)                                                   \
    X(cublasSetStream_v2, void *handle, void *stream)                                              \
    CUBLAS_GEMMS(X, cublasSgemm_v2, cublasSgemmStridedBatched, float)                              \
    CUBLAS_GEMMS(X, cublasDgemm_v2, cublasDgemmStridedBatched, double)
/* clang-format on */

typedef struct isobit_cublas_api {
    CUBLAS_FUNCTIONS(FUNCTION_FIELD)
} isobit_cublas_api;

#endif
