/* Runs calls of the library for a caller who cannot be told of a failure. */
#include <pthread.h>
#include <stdio.h>

#include "dropin/direct.h"

BLAS_THREAD_LOCAL int64_t blas_served;

int64_t isobit_blas_served(void) { return blas_served; }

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

static bool needs_other_path(const isobit_settings *settings) {
    return settings->backend != ISOBIT_BACKEND_AUTO ||
           settings->fidelity != ISOBIT_FIDELITY_IDENTICAL;
}

/* Whatever must see every call keeps the gate shut here, and does its work in begin_with_settings.
 * It runs on a thread whose settings are the process's. */
static void open_gate_unless_watched(void) {
    isobit_settings settings = {.struct_size = sizeof settings};
    isobit_get_settings(&settings);
    if (settings.trace != ISOBIT_SWITCH_ON && !needs_other_path(&settings)) blas_open_gate();
}

__attribute__((noinline)) static void begin_with_settings(const blas_caller *caller, double work,
                                                          blas_service *service) {
    static pthread_once_t once = PTHREAD_ONCE_INIT;
    if (!__atomic_load_n(isobit_overriding_threads(), __ATOMIC_RELAXED))
        pthread_once(&once, open_gate_unless_watched);
    isobit_settings settings = {.struct_size = sizeof settings};
    isobit_get_settings(&settings);
    if (settings.trace == ISOBIT_SWITCH_ON) fprintf(stderr, "isobit: serving %s\n", caller->symbol);
    if (work < ALWAYS_ONE_THREAD && !needs_other_path(&settings)) return;

    service->saved = (isobit_settings){.struct_size = sizeof service->saved};
    isobit_get_overrides(&service->saved);
    isobit_settings own = service->saved;
    own.threads = blas_thread_limit(caller, own.threads);
    if (needs_other_path(&settings)) {
        /* Identical fidelity keeps the call from a vendor BLAS, which could call back in here. A
         * named backend could refuse, so only the reference stays named. */
        own.fidelity = ISOBIT_FIDELITY_IDENTICAL;
        if (settings.backend != ISOBIT_BACKEND_REFERENCE) own.backend = ISOBIT_BACKEND_AUTO;
    } else if (!own.threads || own.threads == settings.threads) {
        return;
    }
    service->overridden = true;
    isobit_set_overrides(&own);
}

void blas_begin(const blas_caller *caller, double work, blas_service *service) {
    blas_served++;
    isobit_take_exceptions(); /* those of the program's own calls of the library */
    service->overridden = false;
    if (work >= ALWAYS_ONE_THREAD || !is_gate_open()) begin_with_settings(caller, work, service);
}

bool blas_end(const blas_caller *caller, const blas_service *service, isobit_status status) {
    if (status) fprintf(stderr, "isobit: %s failed: %s\n", caller->symbol, isobit_last_error());
    if (service->overridden) isobit_set_overrides(&service->saved);
    isobit_raise_exceptions((uint32_t)isobit_take_exceptions());
    return !status;
}

bool isobit_blas_serve_stack(bool by_wheels_names, isobit_status (*run)(const void *),
                             const void *job) {
    static const blas_caller callers[] = {
        {.integer_bytes = sizeof(int32_t), .symbol = "numpy.linalg"},
        {.integer_bytes = sizeof(int64_t), .symbol = "scipy_openblas's numpy.linalg"}};
    blas_service service;
    blas_begin(&callers[by_wheels_names], ALWAYS_ONE_THREAD, &service);
    return blas_end(&callers[by_wheels_names], &service, run(job));
}

void blas_multiply(const blas_caller *caller, isobit_gemm_args *args) {
    if (is_gate_open() && blas_direct[caller->precision].multiply(args)) {
        blas_served++;
        return;
    }
    args->struct_size = sizeof *args;
    args->precision = caller->precision;
    args->batch = 1;
    blas_service service;
    blas_begin(caller, (double)args->m * (double)args->n * (double)args->k, &service);
    isobit_status status = isobit_gemm(args);
    if (status == ISOBIT_ERROR_MEMORY) status = multiply_by_elements(args);
    blas_end(caller, &service, status);
}
