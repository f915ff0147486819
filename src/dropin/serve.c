/* Runs a product for a caller who cannot be told of a failure. */
#include <pthread.h>
#include <stdio.h>

#include "dropin/dropin.h"
#include "runtime/sizes.h"
#include "runtime/system.h"
#include "runtime/variables.h"

/* Multiply-adds below which no product is threaded, so that the thread count needs no thought. */
#define ALWAYS_ONE_THREAD 8192.0

static BLAS_THREAD_LOCAL int64_t served;
static int64_t openblas_threads;

int64_t isobit_blas_served(void) { return served; }

/* Like OpenBLAS, it takes no more threads from that variable than there are cores. */
static void read_variables(void) {
    if (isobit_parse_threads(isobit_variable("ISOBIT_THREADS"))) return;
    isobit_hardware hardware = {.struct_size = sizeof hardware};
    isobit_get_hardware(&hardware);
    openblas_threads = isobit_min(isobit_threads_variable("OPENBLAS_NUM_THREADS"), hardware.cores);
}

/* Zero keeps the library's own count. */
static int64_t thread_limit(const isobit_settings *overrides) {
    static pthread_once_t once = PTHREAD_ONCE_INIT;
    pthread_once(&once, read_variables);
    if (blas_in_openmp_region()) return 1;
    return overrides->threads ? overrides->threads : openblas_threads;
}

/* The library copies an input that C may overlap, and refuses the call if it cannot. No valid BLAS
 * call has such an overlap, and for a single element the library can tell so. */
static isobit_status multiply_by_elements(const isobit_gemm_args *args) {
    int64_t size = isobit_element_size(args->precision);
    isobit_gemm_args one = *args;
    one.m = one.n = 1;
    one.part = ISOBIT_PART_ALL;
    isobit_status status = ISOBIT_OK;
    for (int64_t i = 0; i < args->m; i++) {
        int64_t end = args->part == ISOBIT_PART_LOWER ? i + 1 : args->n;
        for (int64_t j = args->part == ISOBIT_PART_UPPER ? i : 0; j < end && !status; j++) {
            one.a = (const char *)args->a + size * i * args->a_strides.row;
            one.b = (const char *)args->b + size * j * args->b_strides.column;
            one.c = (char *)args->c + size * (i * args->c_strides.row + j * args->c_strides.column);
            status = isobit_gemm(&one);
        }
    }
    return status;
}

void blas_begin(const blas_caller *caller, double work, blas_service *service) {
    served++;
    isobit_settings settings = {.struct_size = sizeof settings};
    isobit_get_settings(&settings);
    if (settings.trace == ISOBIT_SWITCH_ON) fprintf(stderr, "isobit: serving %s\n", caller->symbol);
    service->overridden = work >= ALWAYS_ONE_THREAD || settings.backend != ISOBIT_BACKEND_AUTO ||
                          settings.fidelity != ISOBIT_FIDELITY_IDENTICAL;
    if (!service->overridden) return;
    /* Identical fidelity keeps the call from a vendor BLAS, which could call back in here. A named
     * backend could refuse, so only the reference stays named. */
    service->saved = (isobit_settings){.struct_size = sizeof service->saved};
    isobit_get_overrides(&service->saved);
    isobit_settings own = service->saved;
    own.threads = thread_limit(&own);
    own.fidelity = ISOBIT_FIDELITY_IDENTICAL;
    if (settings.backend != ISOBIT_BACKEND_REFERENCE) own.backend = ISOBIT_BACKEND_AUTO;
    isobit_set_overrides(&own);
}

bool blas_end(const blas_caller *caller, const blas_service *service, isobit_status status) {
    if (status) fprintf(stderr, "isobit: %s failed: %s\n", caller->symbol, isobit_last_error());
    if (service->overridden) isobit_set_overrides(&service->saved);
    return !status;
}

void blas_multiply(const blas_caller *caller, isobit_gemm_args *args) {
    args->struct_size = sizeof *args;
    args->precision = caller->precision;
    args->batch = 1;
    blas_service service;
    blas_begin(caller, (double)args->m * (double)args->n * (double)args->k, &service);
    isobit_status status = isobit_gemm(args);
    if (status == ISOBIT_ERROR_MEMORY) status = multiply_by_elements(args);
    blas_end(caller, &service, status);
}
