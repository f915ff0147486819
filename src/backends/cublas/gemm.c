/* An isobit product as a call to cuBLAS. */
#include "backends/cuda/gemm.h"

#include <pthread.h>
#include <stdio.h>

#include "backends/cublas/cublas.h"
#include "backends/cuda/kernels.h"
#include "dense/blas_form.h"

static const char bad_strides[] = "cuBLAS cannot express these strides";

/* cuBLAS hides the driver's error, so waiting shows whether the device has faulted. */
static bool check(isobit_cuda_job *job, int error) {
    if (!error || !isobit_cuda_sync(job)) return !job->status;
    char reason[64];
    snprintf(reason, sizeof reason, "cuBLAS failed with status %d", error);
    if (error == ISOBIT_CUBLAS_STATUS_ALLOC_FAILED)
        isobit_cuda_fail(job, ISOBIT_ERROR_MEMORY, "the GPU is out of memory");
    else
        isobit_cuda_fail(job, ISOBIT_ERROR_BACKEND, reason);
    return false;
}

/* The default math mode keeps f32 off the TF32 units. */
static void *handle_for(isobit_cuda_job *job) {
    static void *handles[ISOBIT_MAX_GPUS];
    void **handle = &handles[job->device->index], *made = NULL;
    if (!*handle && check(job, isobit_cublas.cublasCreate_v2(&made))) *handle = made;
    if (*handle) check(job, isobit_cublas.cublasSetMathMode(*handle, ISOBIT_CUBLAS_DEFAULT_MATH));
    if (!job->status) check(job, isobit_cublas.cublasSetStream_v2(*handle, job->stream));
    return job->status ? NULL : *handle;
}

/* Gives cuBLAS's status. It stores by columns, so it is asked for the transposed product. */
typedef int multiply_fn(void *handle, const isobit_product *p, const isobit_blas_operand it[3]);

/* NOLINTBEGIN(bugprone-macro-parentheses) */
#define DEFINE_MULTIPLY(name, real, single, batched)                                               \
    static int name(void *handle, const isobit_product *p, const isobit_blas_operand it[3]) {      \
        int op_a = it[0].transposed ? ISOBIT_CUBLAS_OP_T : ISOBIT_CUBLAS_OP_N;                     \
        int op_b = it[1].transposed ? ISOBIT_CUBLAS_OP_T : ISOBIT_CUBLAS_OP_N;                     \
        int m = (int)p->m, n = (int)p->n, k = (int)p->k;                                           \
        int lda = (int)it[0].leading, ldb = (int)it[1].leading, ldc = (int)it[2].leading;          \
        const real *a = (const real *)p->a, *b = (const real *)p->b;                               \
        real alpha = (real)p->alpha, beta = (real)p->beta, *c = (real *)p->c;                      \
        if (p->batch == 1)                                                                         \
            return isobit_cublas.single(handle, op_b, op_a, n, m, k, &alpha, b, ldb, a, lda,       \
                                        &beta, c, ldc);                                            \
        return isobit_cublas.batched(handle, op_b, op_a, n, m, k, &alpha, b, ldb,                  \
                                     p->b_strides.batch, a, lda, p->a_strides.batch, &beta, c,     \
                                     ldc, p->c_strides.batch, (int)p->batch);                      \
    }
/* NOLINTEND(bugprone-macro-parentheses) */

DEFINE_MULTIPLY(multiply_f32, float, cublasSgemm_v2, cublasSgemmStridedBatched)
DEFINE_MULTIPLY(multiply_f64, double, cublasDgemm_v2, cublasDgemmStridedBatched)

#define MULTIPLY_ROW(TYPE, suffix, stem) [TYPE] = stem##_##suffix,

void isobit_cublas_multiply(isobit_cuda_job *job, isobit_product p) {
    static multiply_fn *const by_type[ISOBIT_TYPE_SLOTS] = {
        ISOBIT_REAL_TYPES(MULTIPLY_ROW, multiply)};
    static pthread_mutex_t mutex = PTHREAD_MUTEX_INITIALIZER; /* a handle holds one stream */
    isobit_blas_operand operands[3];
    if (!isobit_to_blas_form(&p, INT32_MAX, operands))
        isobit_cuda_fail(job, ISOBIT_ERROR_BACKEND, bad_strides);
    if (job->status) return;
    pthread_mutex_lock(&mutex);
    void *handle = handle_for(job);
    if (handle) check(job, by_type[p.precision](handle, &p, operands));
    pthread_mutex_unlock(&mutex);
}

const char *isobit_cublas_refuses(const isobit_request *request) {
    for (int i = 0; i < 3; i++)
        if (request->shape[i] > INT32_MAX) return "past cuBLAS's 32-bit integers";
    return NULL;
}

static const char *refusal(isobit_product p) {
    isobit_blas_operand operands[3];
    if (p.packed_columns) return "cuBLAS cannot read a packed operand";
    if (!isobit_product_is_whole(&p)) return "cuBLAS has no product for one triangle";
    if (p.batch > INT32_MAX || (p.a_strides.batch | p.b_strides.batch | p.c_strides.batch) < 0)
        return bad_strides;
    return isobit_to_blas_form(&p, INT32_MAX, operands) ? NULL : bad_strides;
}

isobit_status isobit_cublas_gemm(const void *call, isobit_context *context) {
    isobit_product p = *(const isobit_product *)call;
    if (!p.batch || !p.k) return isobit_cuda_gemm(call, context);
    context->refusal = refusal(p);
    if (context->refusal) return ISOBIT_ERROR_BACKEND;
    isobit_cuda_job job = isobit_cuda_begin(context);
    isobit_cuda_bring_product(&job, &p);
    isobit_cublas_multiply(&job, p);
    bool written = !job.status && isobit_is_resident(p.c);

    p.k = 0, p.beta = 1; /* 1 x C makes its NaNs canonical */
    isobit_cuda_multiply(&job, p);
    isobit_status status = isobit_cuda_end(&job);
    return status && written ? ISOBIT_ERROR_DEVICE : status; /* no other backend may start over */
}
