/* A stand-in for cuBLAS, built as libcublas.so.13: its checks on arguments, and a plain product in
 * the stand-in driver's streams. With STAND_IN_TF32 set, it cuts f32 operands to 11 bits; with
 * STAND_IN_CUBLAS_CRASH, it ends the process. */
#include <stdlib.h>
#include <string.h>

#include "backends/cublas/api.h"
#include "numerics/elements.h"
#include "runtime/sizes.h"
#include "stand_in/cuda.h"

#pragma GCC visibility push(default)
CUBLAS_FUNCTIONS(DECLARE_FUNCTION)
/* The benchmarks' peer. Here it takes only bf16 operands with an f32 result. */
int cublasGemmEx(void *handle, int op_a, int op_b, int m, int n, int k, const float *alpha,
                 const void *a, int a_type, int lda, const void *b, int b_type, int ldb,
                 const float *beta, void *c, int c_type, int ldc, int compute_type, int algorithm);
#pragma GCC visibility pop

enum { INVALID_VALUE = 7, EXECUTION_FAILED = 13, NOT_SUPPORTED = 15, MAX_HANDLES = 8 };

static void *streams[MAX_HANDLES];

int cublasCreate_v2(void **handle) {
    static int count;
    if (getenv("STAND_IN_CUBLAS_CRASH")) _Exit(139);
    if (count == MAX_HANDLES) abort();
    *handle = &streams[count++];
    return 0;
}

int cublasGetVersion_v2(void *handle, int *version) {
    (void)handle;
    *version = 139900;
    return 0;
}

int cublasSetMathMode(void *handle, int mode) {
    return handle && mode == ISOBIT_CUBLAS_DEFAULT_MATH ? 0 : INVALID_VALUE;
}

int cublasSetStream_v2(void *handle, void *stream) {
    *(void **)handle = stream;
    return 0;
}

/* By columns, as it is stored. */
typedef struct matrix {
    const void *data;
    int64_t rows, columns, leading, step;
    int transposed;
    isobit_precision type;
} matrix;

typedef struct product {
    matrix a, b, c;
    int64_t k, count;
    double alpha, beta;
} product;

static matrix stored(const void *data, isobit_precision type, int op, int rows, int columns,
                     int leading, long long step) {
    return (matrix){data, op ? columns : rows, op ? rows : columns, leading, step, op, type};
}

static int64_t index_of(const matrix *it, int64_t member, int64_t i, int64_t j) {
    return member * it->step + (it->transposed ? i * it->leading + j : j * it->leading + i);
}

static double read_operand(const matrix *it, int64_t index, int coarse) {
    double value = load_real(it->type, it->data, index);
    uint64_t bits = 0;
    memcpy(&bits, &value, sizeof bits);
    if (coarse) bits &= ~UINT64_C(0) << 42;
    memcpy(&value, &bits, sizeof bits);
    return value;
}

static void multiply(const void *data) {
    const product *p = data;
    int coarse = p->c.type == ISOBIT_F32 && getenv("STAND_IN_TF32");
    for (int64_t output = 0; output < p->count * p->c.rows * p->c.columns; output++) {
        int64_t i = output % p->c.rows, j = output / p->c.rows % p->c.columns;
        int64_t member = output / p->c.rows / p->c.columns, at = index_of(&p->c, member, i, j);
        double sum = 0;
        for (int64_t l = 0; l < p->k; l++)
            sum += read_operand(&p->a, index_of(&p->a, member, i, l), coarse) *
                   read_operand(&p->b, index_of(&p->b, member, l, j), coarse);
        sum *= p->alpha;
        if (p->beta != 0) sum += p->beta * load_real(p->c.type, p->c.data, at);
        store_real(p->c.type, (void *)p->c.data, at, sum);
        int64_t size = isobit_element_size(p->c.type);
        if (sum != sum)
            memset((char *)p->c.data + at * size, 0xFF, (size_t)size); /* not canonical */
    }
}

static int submit(void *handle, product p) {
    const matrix *all[] = {&p.a, &p.b, &p.c};
    for (int i = 0; i < 3; i++) {
        const matrix *it = all[i];
        if (it->leading < isobit_max(it->rows, 1) || it->step < 0) return INVALID_VALUE;
        int64_t span = (p.count - 1) * it->step + (it->columns - 1) * it->leading + it->rows;
        int64_t size = isobit_element_size(it->type);
        if (!stand_in_is_on_device(it->data, (size_t)(span * size))) abort();
    }
    int error = stand_in_enqueue(*(void **)handle, multiply, &p, sizeof p);
    if (error == ISOBIT_CUDA_ERROR_OUT_OF_MEMORY) return ISOBIT_CUBLAS_STATUS_ALLOC_FAILED;
    return error ? EXECUTION_FAILED : 0;
}

/* NOLINTBEGIN(bugprone-macro-parentheses) */
#define DEFINE_GEMMS(single, batched, real, precision)                                             \
    int batched(void *handle, int op_a, int op_b, int m, int n, int k, const real *alpha,          \
                const real *a, int lda, long long a_step, const real *b, int ldb,                  \
                long long b_step, const real *beta, real *c, int ldc, long long c_step,            \
                int count) {                                                                       \
        return submit(handle, (product){stored(a, precision, op_a, m, k, lda, a_step),             \
                                        stored(b, precision, op_b, k, n, ldb, b_step),             \
                                        stored(c, precision, 0, m, n, ldc, c_step), k, count,      \
                                        *alpha, *beta});                                           \
    }                                                                                              \
    int single(void *handle, int op_a, int op_b, int m, int n, int k, const real *alpha,           \
               const real *a, int lda, const real *b, int ldb, const real *beta, real *c,          \
               int ldc) {                                                                          \
        return batched(handle, op_a, op_b, m, n, k, alpha, a, lda, 0, b, ldb, 0, beta, c, ldc, 0,  \
                       1);                                                                         \
    }
/* NOLINTEND(bugprone-macro-parentheses) */

DEFINE_GEMMS(cublasSgemm_v2, cublasSgemmStridedBatched, float, ISOBIT_F32)
DEFINE_GEMMS(cublasDgemm_v2, cublasDgemmStridedBatched, double, ISOBIT_F64)

int cublasGemmEx(void *handle, int op_a, int op_b, int m, int n, int k, const float *alpha,
                 const void *a, int a_type, int lda, const void *b, int b_type, int ldb,
                 const float *beta, void *c, int c_type, int ldc, int compute_type, int algorithm) {
    enum { R_32F = 0, R_16BF = 14, COMPUTE_32F = 68, GEMM_DEFAULT = -1 };
    if (a_type != R_16BF || b_type != R_16BF || c_type != R_32F || compute_type != COMPUTE_32F ||
        algorithm != GEMM_DEFAULT)
        return NOT_SUPPORTED;
    matrix left = stored(a, ISOBIT_BF16, op_a, m, k, lda, 0),
           right = stored(b, ISOBIT_BF16, op_b, k, n, ldb, 0);
    return submit(handle, (product){left, right, stored(c, ISOBIT_F32, 0, m, n, ldc, 0), k, 1,
                                    *alpha, *beta});
}
