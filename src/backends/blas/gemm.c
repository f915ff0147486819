#include <pthread.h>

#include "backends/blas/cblas.h"
#include "backends/reference/kernels.h"
#include "runtime/system.h"

static cblas_library library;

static void open_library(void) {
    static const char *const usual[] = {"libopenblas.so.0", "libmkl_rt.so.3", "libmkl_rt.so.2",
                                        "libblis.so.4", NULL};
    const char *const chosen[] = {isobit_variable("ISOBIT_BLAS_LIBRARY"), NULL};
    isobit_open_cblas(chosen[0] ? chosen : usual, &library);
}

uint32_t isobit_blas_set_up(const char **detail) {
    static pthread_once_t once = PTHREAD_ONCE_INIT;
    pthread_once(&once, open_library);
    *detail = library.detail;
    return library.failed_gates;
}

const char *isobit_blas_refuses(const isobit_request *request) {
    for (int i = 0; i < 3; i++)
        if (request->shape[i] > library.max_size) return "past the library's 32-bit integers";
    return NULL;
}

isobit_status isobit_blas_gemm(const void *call, isobit_context *context) {
    const isobit_product *whole = call;
    if (whole->batch == 0 || whole->k == 0) return isobit_reference_gemm(call, context);
    context->refusal = isobit_cblas_refusal(&library, whole);
    if (context->refusal) return ISOBIT_ERROR_BACKEND;
    context->threads_used = 0;
    context->total_work = isobit_product_work(whole);
    isobit_worker worker = {context, NULL, true, 0};
    for (int64_t member = 0; member < whole->batch; member++) {
        isobit_product p = *whole;
        isobit_select_member(&p, member);
        isobit_cblas_multiply(&library, &p);
        if (!isobit_advance(&worker, p.m * p.n * p.k)) return ISOBIT_CANCELLED;
    }
    return ISOBIT_OK;
}
