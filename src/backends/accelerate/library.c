#include <pthread.h>

#include "backends/accelerate/accelerate.h"
#include "backends/blas/cblas.h"
#include "runtime/system.h"

static cblas_library library;

static void open_library(void) {
    static const char *const names[] = {
        "/System/Library/Frameworks/Accelerate.framework/Accelerate", NULL};
    isobit_open_cblas(names, &library);
    if (!library.failed_gates)
        isobit_open_vforce(library.handle, library.detail, sizeof library.detail);
}

/* Its threads are libdispatch's, which crashes in a child if any code in the parent used it. */
uint32_t isobit_accelerate_set_up(const char **detail) {
    if (isobit_is_forked()) {
        *detail = "Accelerate is not safe in a forked child";
        return ISOBIT_BIT(ISOBIT_GATE_FORKED);
    }
    static pthread_once_t once = PTHREAD_ONCE_INIT;
    pthread_once(&once, open_library);
    *detail = library.detail;
    return library.failed_gates;
}

const char *isobit_accelerate_refuses_gemm(const isobit_request *request) {
    return isobit_cblas_refuses(&library, request);
}

isobit_status isobit_accelerate_gemm(const void *call, isobit_context *context) {
    return isobit_cblas_gemm(&library, call, context);
}
