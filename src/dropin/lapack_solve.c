/* Factors and solutions by LU, Cholesky and a triangle. */
#include "dropin/direct.h"
#include "dropin/lapack.h"

/* clang-format off */
#define SOLVE_ROUTINES(ROUTINE)                                                                    \
    ROUTINE(getrf, FORTRAN, ALL(sgetrf, dgetrf, cgetrf, zgetrf), VOID, (INT, m), (INT, n),         \
            (OUT, a), (INT, lda), (OUT, ipiv), (OUT, info))                                        \
    ROUTINE(gesv, FORTRAN, ALL(sgesv, dgesv, cgesv, zgesv), VOID, SYSTEM, (OUT, ipiv), SIDES)      \
    ROUTINE(getrs, FORTRAN, ALL(sgetrs, dgetrs, cgetrs, zgetrs), VOID, (TRANS, trans), SYSTEM,     \
            (IN, ipiv), SIDES)                                                                     \
    ROUTINE(potrf, FORTRAN, ALL(spotrf, dpotrf, cpotrf, zpotrf), VOID, (UPLO, uplo), (INT, n),     \
            (OUT, a), (INT, lda), (OUT, info))                                                     \
    ROUTINE(posv, FORTRAN, ALL(sposv, dposv, cposv, zposv), VOID, (UPLO, uplo), SYSTEM, SIDES)     \
    ROUTINE(potrs, FORTRAN, ALL(spotrs, dpotrs, cpotrs, zpotrs), VOID, (UPLO, uplo), SYSTEM,       \
            SIDES)                                                                                 \
    ROUTINE(trtrs, FORTRAN, ALL(strtrs, dtrtrs, ctrtrs, ztrtrs), VOID, (UPLO, uplo),               \
            (TRANS, trans), (DIAG, diag), SYSTEM, SIDES)
#define SYSTEM (INT, n), (INT, nrhs), (OUT, a), (INT, lda)
#define SIDES (OUT, b), (INT, ldb), (OUT, info)
/* clang-format on */

BLAS_EXPORT(SOLVE_ROUTINES)

#define A_OF(call) blas_matrix((call)->a, (call)->n, (call)->n, (call)->lda)
#define B_OF(call) blas_matrix((call)->b, (call)->n, (call)->nrhs, (call)->ldb)

/* The first bad one of n, nrhs, lda and ldb, where n and ldb have these positions. */
#define CHECK_SYSTEM(call, n_at, ldb_at)                                                           \
    ((call)->n < 0                          ? (n_at)                                               \
     : (call)->nrhs < 0                     ? (n_at) + 1                                           \
     : is_too_short((call)->lda, (call)->n) ? (n_at) + 3                                           \
     : is_too_short((call)->ldb, (call)->n) ? (ldb_at)                                             \
                                            : VALID)

static double work_of(isobit_matrix a, isobit_matrix b) {
    return (double)a.rows * (double)a.columns * ((double)a.columns / 3 + (double)b.columns);
}

INLINE void serve_lu(const blas_caller *caller, bool factoring, isobit_reading reading,
                     isobit_matrix a, const void *ipiv, isobit_matrix b, void *info) {
    lapack_indices pivots;
    lapack_open_indices(caller, ipiv, isobit_min(a.rows, a.columns), !factoring, &pivots);
    int64_t outcome = 0;
    isobit_lu_args args = {sizeof args, caller->precision, reading, 1,
                           a,           pivots.vector,     b,       &outcome};
    if (IS_DONE_DIRECTLY(caller, lu, &args, factoring)) {
        store_integer(caller, info, 0, outcome);
        lapack_close_indices(caller, &pivots, factoring);
        return;
    }
    blas_service service;
    blas_begin(caller, work_of(a, b), &service);
    isobit_status status = factoring ? isobit_lu(&args) : isobit_lu_solve(&args);
    bool done = lapack_end(caller, &service, status, outcome, info);
    lapack_close_indices(caller, &pivots, done && factoring);
    if (outcome < 0) lapack_accept(caller, 6, info);
}

void blas_getrf(const blas_caller *caller, blas_getrf_args *call) {
    int bad = call->m < 0 ? 1 : call->n < 0 ? 2 : is_too_short(call->lda, call->m) ? 4 : VALID;
    if (lapack_accept(caller, bad, call->info))
        serve_lu(caller, true, ISOBIT_AS_IS, blas_matrix(call->a, call->m, call->n, call->lda),
                 call->ipiv, (isobit_matrix){0}, call->info);
}

void blas_gesv(const blas_caller *caller, blas_gesv_args *call) {
    if (lapack_accept(caller, CHECK_SYSTEM(call, 1, 7), call->info))
        serve_lu(caller, true, ISOBIT_AS_IS, A_OF(call), call->ipiv, B_OF(call), call->info);
}

void blas_getrs(const blas_caller *caller, blas_getrs_args *call) {
    int bad = is_trans_letter(caller, call->trans) ? CHECK_SYSTEM(call, 2, 8) : 1;
    if (lapack_accept(caller, bad, call->info) && call->nrhs)
        serve_lu(caller, false, reading_of(call->trans), A_OF(call), call->ipiv, B_OF(call),
                 call->info);
}

INLINE void serve_cholesky(const blas_caller *caller, bool factoring, char uplo, isobit_matrix a,
                           isobit_matrix b, void *info) {
    int64_t outcome = 0;
    isobit_cholesky_args args = {sizeof args, caller->precision, triangle_of(uplo), 1, a,
                                 b,           &outcome};
    if (IS_DONE_DIRECTLY(caller, cholesky, &args, factoring)) {
        store_integer(caller, info, 0, outcome);
        return;
    }
    blas_service service;
    blas_begin(caller, work_of(a, b), &service);
    isobit_status status = factoring ? isobit_cholesky(&args) : isobit_cholesky_solve(&args);
    lapack_end(caller, &service, status, outcome, info);
}

void blas_potrf(const blas_caller *caller, blas_potrf_args *call) {
    int bad = !triangle_of(call->uplo)           ? 1
              : call->n < 0                      ? 2
              : is_too_short(call->lda, call->n) ? 4
                                                 : VALID;
    if (lapack_accept(caller, bad, call->info))
        serve_cholesky(caller, true, call->uplo, A_OF(call), (isobit_matrix){0}, call->info);
}

void blas_posv(const blas_caller *caller, blas_posv_args *call) {
    if (lapack_accept(caller, triangle_of(call->uplo) ? CHECK_SYSTEM(call, 2, 7) : 1, call->info))
        serve_cholesky(caller, true, call->uplo, A_OF(call), B_OF(call), call->info);
}

void blas_potrs(const blas_caller *caller, blas_potrs_args *call) {
    if (lapack_accept(caller, triangle_of(call->uplo) ? CHECK_SYSTEM(call, 2, 7) : 1, call->info))
        serve_cholesky(caller, false, call->uplo, A_OF(call), B_OF(call), call->info);
}

void blas_trtrs(const blas_caller *caller, blas_trtrs_args *call) {
    const bool unit = is_letter(call->diag, 'U');
    int bad = !triangle_of(call->uplo)                ? 1
              : !is_trans_letter(caller, call->trans) ? 2
              : !unit && !is_letter(call->diag, 'N')  ? 3
                                                      : CHECK_SYSTEM(call, 4, 9);
    if (!lapack_accept(caller, bad, call->info)) return;
    int64_t outcome = 0;
    isobit_triangular_args args = {.struct_size = sizeof args,
                                   .precision = caller->precision,
                                   .triangle = triangle_of(call->uplo),
                                   .reading = reading_of(call->trans),
                                   .unit_diagonal = unit,
                                   .count = 1,
                                   .alpha = 1,
                                   .a = A_OF(call),
                                   .b = B_OF(call),
                                   .info = &outcome};
    if (IS_DONE_DIRECTLY(caller, triangular, &args, true)) return;
    blas_service service;
    blas_begin(caller, work_of(args.a, args.b), &service);
    isobit_status status = isobit_triangular_solve(&args);
    lapack_end(caller, &service, status, outcome, call->info);
}
