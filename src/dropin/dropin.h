/* libisobit_blas: BLAS and LAPACK under their usual names. A file for each group of routines checks
 * their arguments, and turns each to a call of the public API, which serve.c runs. */
#ifndef ISOBIT_DROPIN_H
#define ISOBIT_DROPIN_H

#include <isobit/isobit.h>
#include <stdbool.h>

#include "dropin/routine_row.h"

/* In a library that dlopen loads, glibc allocates a thread-local at a thread's first use, and
 * aborts if it cannot. In this model the few bytes come with the thread. */
#ifdef __GLIBC__
#define BLAS_THREAD_LOCAL _Thread_local __attribute__((tls_model("initial-exec")))
#else
#define BLAS_THREAD_LOCAL _Thread_local
#endif

/* Multiply-adds below which no call is threaded, so that the thread count needs no thought. */
enum { ALWAYS_ONE_THREAD = 8192 };

/* The thread's settings, while a call is served under others. */
typedef struct blas_service {
    bool overridden;
    isobit_settings saved;
} blas_service;

/* These two go around the calls of the public API that stand for one routine, which takes about
 * `work` multiply-adds. The second raises their floating-point exceptions, prints a failure, and
 * gives whether there was none. */
void blas_begin(const blas_caller *caller, double work, blas_service *service);
bool blas_end(const blas_caller *caller, const blas_service *service, isobit_status status);

/* Computes a valid product, always with the reference's bits. Fills in the fields of `args` that
 * are the same for every routine. */
void blas_multiply(const blas_caller *caller, isobit_gemm_args *args);

/* The most threads for a call, given the thread's override or 0. Zero keeps the library's count. */
int64_t blas_thread_limit(const blas_caller *caller, int64_t overridden);

/* How many calls the drop-in has served on this thread. Its presence marks the drop-in. */
ISOBIT_API int64_t isobit_blas_served(void);

/* For the numpy layer, which has a whole stack of matrices where LAPACK's names see one. It calls
 * `run` with the settings and the limit on threads that a routine would have under the wheels'
 * names, or the system's, and returns whether that succeeded. */
ISOBIT_API bool isobit_blas_serve_stack(bool by_wheels_names, isobit_status (*run)(const void *),
                                        const void *job);

#endif
