/* Symmetric and Hermitian indefinite systems. Each Hermitian routine has its twin's arguments. */
#include "dropin/lapack.h"

/* clang-format off */
#define LDL_ROUTINES(ROUTINE)                                                                      \
    ROUTINE(sytrf, FORTRAN, ALL(ssytrf, dsytrf, csytrf, zsytrf), VOID, FACTORS, WORK)              \
    ROUTINE(hetrf, FORTRAN, COMPLEX(chetrf, zhetrf), VOID, FACTORS, WORK)                          \
    ROUTINE(sytrs, FORTRAN, ALL(ssytrs, dsytrs, csytrs, zsytrs), VOID, SYSTEM, (OUT, info))        \
    ROUTINE(hetrs, FORTRAN, COMPLEX(chetrs, zhetrs), VOID, SYSTEM, (OUT, info))                    \
    ROUTINE(sysv, FORTRAN, ALL(ssysv, dsysv, csysv, zsysv), VOID, SYSTEM, WORK)                    \
    ROUTINE(hesv, FORTRAN, COMPLEX(chesv, zhesv), VOID, SYSTEM, WORK)                              \
    ROUTINE(sytri, FORTRAN, ALL(ssytri, dsytri, csytri, zsytri), VOID, FACTORS, (OUT, work),       \
            (OUT, info))                                                                           \
    ROUTINE(hetri, FORTRAN, COMPLEX(chetri, zhetri), VOID, FACTORS, (OUT, work), (OUT, info))      \
    ROUTINE(sycon, FORTRAN, REAL(ssycon, dsycon), VOID, ESTIMATE, (OUT, iwork), (OUT, info))       \
    ROUTINE(complex_sycon, FORTRAN, COMPLEX(csycon, zsycon), VOID, ESTIMATE, (OUT, info))          \
    ROUTINE(hecon, FORTRAN, COMPLEX(checon, zhecon), VOID, ESTIMATE, (OUT, info))
#define FACTORS (UPLO, uplo), (INT, n), (OUT, a), (INT, lda), (OUT, ipiv)
#define SYSTEM (UPLO, uplo), (INT, n), (INT, nrhs), (OUT, a), (INT, lda), (OUT, ipiv), (OUT, b),   \
               (INT, ldb)
#define WORK (OUT, work), (INT, lwork), (OUT, info)
#define ESTIMATE FACTORS, (IN, anorm), (OUT, rcond), (OUT, work)
/* clang-format on */

BLAS_EXPORT(LDL_ROUTINES)

typedef enum ldl_step { FACTORING, SOLVING, INVERTING, ESTIMATING } ldl_step;

/* The arguments of any of the routines. */
typedef struct ldl_call {
    ldl_step step;
    bool hermitian, has_b;
    char uplo;
    int64_t n, nrhs, lda, ldb, lwork;
    void *a, *ipiv, *b, *work, *rcond, *info;
    const void *anorm;
} ldl_call;

/* With a B, `nrhs` comes before A, and B and `ldb` before the workspace. */
static int check(const blas_caller *caller, const ldl_call *call) {
    return !triangle_of(call->uplo)                                         ? 1
           : call->n < 0                                                    ? 2
           : call->nrhs < 0                                                 ? 3
           : is_too_short(call->lda, call->n)                               ? 4 + call->has_b
           : call->has_b && is_too_short(call->ldb, call->n)                ? 8
           : call->step == FACTORING && is_too_little(call->lwork, 1)       ? 7 + 3 * call->has_b
           : call->step == ESTIMATING && load_part(caller, call->anorm) < 0 ? 6
                                                                            : VALID;
}

static isobit_status run_step(const ldl_call *call, const isobit_ldl_args *args) {
    if (call->step == FACTORING) return isobit_ldl(args);
    if (call->step == SOLVING) return isobit_ldl_solve(args);
    if (call->step == INVERTING) return isobit_ldl_invert(args);
    return isobit_ldl_condition(&(isobit_ldl_condition_args){
        sizeof(isobit_ldl_condition_args), args->precision, args->triangle, args->hermitian, 1,
        args->a, args->pivots, blas_matrix(call->anorm, 1, 1, 1), blas_matrix(call->rcond, 1, 1, 1),
        args->info});
}

/* A query is told n, which callers take for the least. */
static void serve(const blas_caller *caller, const ldl_call *call) {
    const int64_t n = call->n;
    if (!lapack_accept(caller, check(caller, call), call->info) ||
        lapack_answers_query(caller, call->work, call->lwork, n))
        return;
    lapack_indices pivots;
    lapack_open_indices(caller, call->ipiv, n, call->step != FACTORING, &pivots);
    int64_t outcome = 0;
    isobit_ldl_args args = {sizeof args,
                            caller->precision,
                            triangle_of(call->uplo),
                            call->hermitian,
                            1,
                            blas_matrix(call->a, n, n, call->lda),
                            pivots.vector,
                            .info = &outcome};
    if (call->has_b) args.b = blas_matrix(call->b, n, call->nrhs, call->ldb);
    blas_service service;
    blas_begin(caller, (double)n * (double)n * (double)(n + call->nrhs), &service);
    const isobit_status status = run_step(call, &args);
    const bool done = lapack_end(caller, &service, status, outcome, call->info);
    lapack_close_indices(caller, &pivots, done && call->step == FACTORING);
    if (outcome < 0) lapack_accept(caller, 5 + call->has_b, call->info);
}

#define DEFINE_ROUTINE(stem, STEP, is_hermitian, ...)                                              \
    void blas_##stem(const blas_caller *caller, blas_##stem##_args *call) {                        \
        serve(caller,                                                                              \
              &(ldl_call){STEP, is_hermitian, .uplo = call->uplo, .n = call->n, .a = call->a,      \
                          .lda = call->lda, .ipiv = call->ipiv, .info = call->info, __VA_ARGS__}); \
    }
#define WITH_B .has_b = true, .nrhs = call->nrhs, .b = call->b, .ldb = call->ldb
#define WITH_WORK .work = call->work, .lwork = call->lwork
#define WITH_NORM .anorm = call->anorm, .rcond = call->rcond

DEFINE_ROUTINE(sytrf, FACTORING, false, WITH_WORK)
DEFINE_ROUTINE(hetrf, FACTORING, true, WITH_WORK)
DEFINE_ROUTINE(sysv, FACTORING, false, WITH_B, WITH_WORK)
DEFINE_ROUTINE(hesv, FACTORING, true, WITH_B, WITH_WORK)
DEFINE_ROUTINE(sytrs, SOLVING, false, WITH_B)
DEFINE_ROUTINE(hetrs, SOLVING, true, WITH_B)
DEFINE_ROUTINE(sytri, INVERTING, false, .has_b = false)
DEFINE_ROUTINE(hetri, INVERTING, true, .has_b = false)
DEFINE_ROUTINE(sycon, ESTIMATING, false, WITH_NORM)
DEFINE_ROUTINE(complex_sycon, ESTIMATING, false, WITH_NORM)
DEFINE_ROUTINE(hecon, ESTIMATING, true, WITH_NORM)
