/* libisobit_blas: BLAS under its usual names. routine_table.h lists the routines, products.c turns
 * each to an isobit product, and serve.c runs that. */
#ifndef ISOBIT_DROPIN_H
#define ISOBIT_DROPIN_H

#include <isobit/isobit.h>
#include <stdbool.h>

#include "dropin/routine_row.h"
#include "dropin/routine_table.h"

BLAS_ROUTINES(BLAS_DECLARE_ROUTINE)

/* In a library that dlopen loads, glibc allocates a thread-local at a thread's first use, and
 * aborts if it cannot. In this model the few bytes come with the thread. */
#ifdef __GLIBC__
#define BLAS_THREAD_LOCAL _Thread_local __attribute__((tls_model("initial-exec")))
#else
#define BLAS_THREAD_LOCAL _Thread_local
#endif

/* Computes a valid product, always with the reference's bits. Fills in the fields of `args` that
 * are the same for every routine. */
void blas_serve(const blas_caller *caller, isobit_gemm_args *args);

/* Whether this thread is inside a parallel region of any OpenMP runtime in the process. */
bool blas_in_openmp_region(void);

/* How many products the drop-in has served on this thread. Its presence marks the drop-in. */
ISOBIT_API int64_t isobit_blas_served(void);

#endif
