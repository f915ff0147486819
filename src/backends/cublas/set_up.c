/* Opens cuBLAS, and holds it to a known answer before it serves. */
#include <pthread.h>
#include <stdio.h>

#include "backends/cublas/cublas.h"
#include "backends/cuda/libraries.h"
#include "numerics/elements.h"

isobit_cublas_api isobit_cublas;

static uint32_t failed_gates;
static char found[512];

enum { M = 64, N = 128, K = 32 }; /* large enough that cuBLAS would choose TF32 if it might */

/* The sums are exact in f32 in any order, but B's 14 bits are more than TF32's 11. */
static int64_t a_at(int64_t index) { return index * index % 17 - 8; }
static int64_t b_at(int64_t index) { return index * 7919 % 16381; }

static bool gives_known_answer(isobit_cuda_job *job, isobit_precision precision) {
    char *a = isobit_cuda_host_scratch(job, sizeof(double[M][K]));
    char *b = isobit_cuda_host_scratch(job, sizeof(double[K][N]));
    char *c = isobit_cuda_host_scratch(job, sizeof(double[M][N]));
    if (job->status) return false;
    for (int i = 0; i < M * K; i++) store_real(precision, a, i, (double)a_at(i));
    for (int i = 0; i < K * N; i++) store_real(precision, b, i, (double)b_at(i));
    int64_t size = isobit_element_size(precision);
    isobit_product p = {.m = M,
                        .n = N,
                        .k = K,
                        .batch = 1,
                        .precision = precision,
                        .alpha = 1,
                        .a = isobit_cuda_input(job, a, M * K * size, size),
                        .a_strides = {K, 1, 0},
                        .b = isobit_cuda_input(job, b, K * N * size, size),
                        .b_strides = {1, K, 0},
                        .c = isobit_cuda_scratch(job, M * N * size),
                        .c_strides = {N, 1, 0}};
    isobit_cublas_multiply(job, p);
    isobit_cuda_copy(job, c, p.c, M * N * size);
    if (!isobit_cuda_sync(job)) return false;
    for (int i = 0; i < M * N; i++) {
        int64_t expected = 0;
        for (int l = 0; l < K; l++) expected += a_at(i / N * K + l) * b_at(i % N * K + l);
        if (load_real(precision, c, i) != (double)expected) return false;
    }
    return true;
}

static uint32_t open_and_check(void) {
    static const char *const names[] = {CUBLAS_FUNCTIONS(FUNCTION_NAME) NULL};
    int newest = (int)isobit_min(isobit_driver.toolkit, ISOBIT_NEWEST_TOOLKIT);
    void *library = NULL;
    for (int major = newest; major >= ISOBIT_OLDEST_TOOLKIT && !library; major--)
        library = isobit_open_toolkit_library("cublas", major);
    if (!library)
        return FAIL_GATE(found, LIBRARY,
                         "no libcublas.so.%d: install it, as with `pip install isobit[cuda%d]`",
                         newest, newest);
    const char *missing = isobit_bind_symbols(library, names, &isobit_cublas);
    if (missing) return FAIL_GATE(found, LIBRARY, "cuBLAS has no %s", missing);

    isobit_conditions conditions = {.settings.cuda = ISOBIT_SWITCH_ON};
    isobit_context context = {.conditions = &conditions};
    isobit_cuda_job job = isobit_cuda_begin(&context);
    job.stream = NULL; /* the caller's may be another device's */
    bool right = true;
    for (isobit_precision type = 1; (int)type < ISOBIT_TYPE_SLOTS && right; type++)
        right = !isobit_backend_serves(ISOBIT_BACKEND_CUBLAS, ISOBIT_FORMULA_GEMM, type) ||
                gives_known_answer(&job, type);
    if (isobit_cuda_end(&job))
        return FAIL_GATE(found, DEVICE, "the self-check did not run: %s", context.refusal);
    if (!right)
        return FAIL_GATE(found, SELF_CHECK,
                         "it gave a wrong answer to a known product, as TF32 would");
    int version = 0;
    isobit_cublas.cublasGetVersion_v2(NULL, &version);
    snprintf(found, sizeof found, "%s, cuBLAS %d.%d.%d", isobit_cuda_identity(), version / 10000,
             version / 100 % 100, version % 100);
    return 0;
}

static void set_up_once(void) { failed_gates = open_and_check(); }

uint32_t isobit_cublas_set_up(const char **detail) {
    static pthread_once_t once = PTHREAD_ONCE_INIT;
    uint32_t gates = isobit_cuda_set_up(detail);
    if (gates) return gates;
    pthread_once(&once, set_up_once);
    *detail = found;
    return failed_gates;
}

const char *isobit_cublas_identity(void) { return found; }
