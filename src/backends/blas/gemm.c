#include <pthread.h>

#include "backends/blas/cblas.h"
#include "runtime/system.h"

static cblas_library library;

static void open_library(void) {
#ifdef __APPLE__ /* a bare name would also be looked for in the current folder */
    static const char *const usual[] = {"@rpath/libopenblas.0.dylib",
                                        "/opt/homebrew/opt/openblas/lib/libopenblas.0.dylib",
                                        "/usr/local/opt/openblas/lib/libopenblas.0.dylib", NULL};
#else
    static const char *const usual[] = {"libopenblas.so.0", "libmkl_rt.so.3", "libmkl_rt.so.2",
                                        "libblis.so.4", NULL};
#endif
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
    return isobit_cblas_refuses(&library, request);
}

isobit_status isobit_blas_gemm(const void *call, isobit_context *context) {
    return isobit_cblas_gemm(&library, call, context);
}
