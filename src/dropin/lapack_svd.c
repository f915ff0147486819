/* The SVD, and least squares by it. Each pair of routines has one algorithm behind it.
 *
 * LAPACK's least `lwork` depends on the path that it takes. Here it is the least of any path. */
#include <stdlib.h>
#include <string.h>

#include "dropin/lapack.h"

/* clang-format off */
#define SVD_ROUTINES(ROUTINE)                                                                      \
    ROUTINE(gesdd, FORTRAN, REAL(sgesdd, dgesdd), VOID, (LETTER, jobz), DECOMPOSED, (OUT, iwork),  \
            (OUT, info))                                                                           \
    ROUTINE(complex_gesdd, FORTRAN, COMPLEX(cgesdd, zgesdd), VOID, (LETTER, jobz), DECOMPOSED,     \
            (OUT, rwork), (OUT, iwork), (OUT, info))                                               \
    ROUTINE(gesvd, FORTRAN, REAL(sgesvd, dgesvd), VOID, (LETTER, jobu), (LETTER, jobvt),           \
            DECOMPOSED, (OUT, info))                                                               \
    ROUTINE(complex_gesvd, FORTRAN, COMPLEX(cgesvd, zgesvd), VOID, (LETTER, jobu),                 \
            (LETTER, jobvt), DECOMPOSED, (OUT, rwork), (OUT, info))                                \
    ROUTINE(gelsd, FORTRAN, REAL(sgelsd, dgelsd), VOID, SOLVED, (OUT, iwork), (OUT, info))         \
    ROUTINE(complex_gelsd, FORTRAN, COMPLEX(cgelsd, zgelsd), VOID, SOLVED, (OUT, rwork),           \
            (OUT, iwork), (OUT, info))                                                             \
    ROUTINE(gelss, FORTRAN, REAL(sgelss, dgelss), VOID, SOLVED, (OUT, info))                       \
    ROUTINE(complex_gelss, FORTRAN, COMPLEX(cgelss, zgelss), VOID, SOLVED, (OUT, rwork),           \
            (OUT, info))
#define DECOMPOSED (INT, m), (INT, n), (OUT, a), (INT, lda), (OUT, s), (OUT, u), (INT, ldu),       \
                   (OUT, vt), (INT, ldvt), (OUT, work), (INT, lwork)
#define SOLVED (INT, m), (INT, n), (INT, nrhs), (OUT, a), (INT, lda), (OUT, b), (INT, ldb),        \
               (OUT, s), (PART, rcond), (OUT, rank), (OUT, work), (INT, lwork)
/* clang-format on */

BLAS_EXPORT(SVD_ROUTINES)

static double work_of(int64_t m, int64_t n) {
    return 4 * (double)m * (double)n * (double)isobit_min(m, n);
}

/* For a routine whose vectors replace A. With no memory its data is NULL, which the library
 * refuses.
 */
static isobit_matrix copy_of(const blas_caller *caller, isobit_matrix a) {
    const int64_t size = isobit_element_size(caller->precision);
    char *copy = malloc(a.rows * a.columns * size);
    for (int64_t j = 0; copy && j < a.columns; j++)
        memcpy(copy + j * a.rows * size, (char *)a.data + j * a.leading * size, a.rows * size);
    return blas_matrix(copy, a.rows, a.columns, a.rows);
}

static bool is_job(char job) {
    return is_letter(job, 'A') || is_letter(job, 'S') || is_letter(job, 'O') || is_letter(job, 'N');
}

/* How many of a side's vectors go to an array of their own. */
static int64_t vectors_apart(char job, int64_t length, int64_t k) {
    return is_letter(job, 'A') ? length : is_letter(job, 'S') ? k : 0;
}

/* Positions are gesvd's. */
static int check_sizes(const blas_gesvd_args *call, int64_t least) {
    const int64_t m = call->m, n = call->n, k = isobit_min(m, n);
    const bool has_u = is_letter(call->jobu, 'A') || is_letter(call->jobu, 'S');
    return m < 0                                                        ? 3
           : n < 0                                                      ? 4
           : is_too_short(call->lda, m)                                 ? 6
           : is_too_short(call->ldu, has_u ? m : 1)                     ? 9
           : is_too_short(call->ldvt, vectors_apart(call->jobvt, n, k)) ? 11
           : is_too_little(call->lwork, least)                          ? 13
                                                                        : VALID;
}

/* An infinity gives NaNs and no error, as in LAPACK. */
static void decompose(const blas_caller *caller, const blas_gesvd_args *call, int bad,
                      int64_t least, bool is_gesvd) {
    const int64_t m = call->m, n = call->n, k = isobit_min(m, n);
    if (!lapack_accept(caller, bad, call->info) ||
        lapack_answers_query(caller, call->work, call->lwork, least) || k == 0)
        return;
    int64_t outcome = 0;
    isobit_svd_args args = {sizeof args,
                            caller->precision,
                            1,
                            blas_matrix(call->a, m, n, call->lda),
                            blas_matrix(call->s, k, 1, k),
                            .info = &outcome,
                            .saves_memory = is_gesvd};
    const int64_t left = vectors_apart(call->jobu, m, k), right = vectors_apart(call->jobvt, n, k);
    if (left) args.u = blas_matrix(call->u, m, left, call->ldu);
    if (right) args.vh = blas_matrix(call->vt, right, n, call->ldvt);
    if (is_letter(call->jobu, 'O')) args.u = blas_matrix(call->a, m, k, call->lda);
    if (is_letter(call->jobvt, 'O')) args.vh = blas_matrix(call->a, k, n, call->lda);
    const bool overwrites = is_letter(call->jobu, 'O') || is_letter(call->jobvt, 'O');
    const int64_t info_for_nan = is_gesvd ? 1 : -4;
    if (overwrites) args.a = copy_of(caller, args.a);
    blas_service service;
    blas_begin(caller, work_of(m, n), &service);
    const isobit_status status = isobit_svd(&args);
    lapack_end(caller, &service, status,
               outcome == ISOBIT_SVD_HAS_NAN ? info_for_nan : outcome == ISOBIT_SVD_NOT_CONVERGED,
               call->info);
    if (overwrites) free(args.a.data);
}

#define SAME_DECOMPOSED(call)                                                                      \
    .m = (call)->m, .n = (call)->n, .a = (call)->a, .lda = (call)->lda, .s = (call)->s,            \
    .u = (call)->u, .ldu = (call)->ldu, .vt = (call)->vt, .ldvt = (call)->ldvt,                    \
    .work = (call)->work, .lwork = (call)->lwork, .info = (call)->info

void blas_gesvd(const blas_caller *caller, blas_gesvd_args *call) {
    const int64_t least = (is_complex(caller) ? 3 : 5) * isobit_min(call->m, call->n);
    const bool both_overwrite = is_letter(call->jobu, 'O') && is_letter(call->jobvt, 'O');
    int bad = !is_job(call->jobu)                      ? 1
              : !is_job(call->jobvt) || both_overwrite ? 2
                                                       : check_sizes(call, least);
    decompose(caller, call, bad, least, true);
}

void blas_complex_gesvd(const blas_caller *caller, blas_complex_gesvd_args *call) {
    blas_gesvd(caller, &(blas_gesvd_args){call->jobu, call->jobvt, SAME_DECOMPOSED(call)});
}

/* With 'O', the side that has A's shape replaces it. A NaN counts as a bad A, but not for xerbla.
 */
void blas_gesdd(const blas_caller *caller, blas_gesdd_args *call) {
    blas_gesvd_args sides = {call->jobz, call->jobz, SAME_DECOMPOSED(call)};
    if (is_letter(call->jobz, 'O')) *(call->m >= call->n ? &sides.jobvt : &sides.jobu) = 'S';
    const int64_t least = (is_complex(caller) ? 3 : 8) * isobit_min(call->m, call->n);
    const int position = check_sizes(&sides, least);
    decompose(caller, &sides,
              !is_job(call->jobz) ? 1
              : position == VALID ? VALID
                                  : position - 1,
              least, false);
}

void blas_complex_gesdd(const blas_caller *caller, blas_complex_gesdd_args *call) {
    blas_gesdd(caller, &(blas_gesdd_args){call->jobz, SAME_DECOMPOSED(call)});
}

/* Gives whether there is a system to solve. */
static bool accept_system(const blas_caller *caller, const blas_gelss_args *call,
                          int64_t least_per_value) {
    const int64_t m = call->m, n = call->n, least = least_per_value * isobit_min(m, n);
    int bad = m < 0                                       ? 1
              : n < 0                                     ? 2
              : call->nrhs < 0                            ? 3
              : is_too_short(call->lda, m)                ? 5
              : is_too_short(call->ldb, isobit_max(m, n)) ? 7
              : is_too_little(call->lwork, least)         ? 12
                                                          : VALID;
    if (!lapack_accept(caller, bad, call->info) ||
        lapack_answers_query(caller, call->work, call->lwork, least))
        return false;
    store_integer(caller, call->rank, 0, 0);
    return least > 0;
}

static double epsilon_of(const blas_caller *caller) {
    return 2 / (double)(INT64_C(1) << isobit_type_of(caller->precision)->significand_bits);
}

/* With `leaves_vectors`, V^H replaces the first rows of A. */
static void solve(const blas_caller *caller, const blas_gelss_args *call, double cutoff,
                  bool leaves_vectors) {
    const int64_t m = call->m, n = call->n, k = isobit_min(m, n);
    const isobit_matrix a = blas_matrix(call->a, m, n, call->lda),
                        s = blas_matrix(call->s, k, 1, k);
    int64_t rank = 0, outcome = 0;
    isobit_svd_args vectors = {sizeof vectors,
                               caller->precision,
                               1,
                               leaves_vectors ? copy_of(caller, a) : (isobit_matrix){0},
                               blas_matrix(call->work, k, 1, k),
                               .vh = blas_matrix(call->a, k, n, call->lda),
                               .info = &outcome,
                               .saves_memory = true};
    blas_service service;
    blas_begin(caller, work_of(m, n), &service);
    isobit_status status = isobit_least_squares(&(isobit_least_squares_args){
        sizeof(isobit_least_squares_args), caller->precision, 1, cutoff, a,
        blas_matrix(call->b, isobit_max(m, n), call->nrhs, call->ldb), s,
        blas_matrix(&rank, 1, 1, 1), &outcome});
    if (leaves_vectors && !status && !outcome) status = isobit_svd(&vectors);
    lapack_end(caller, &service, status, outcome != 0, call->info);
    store_integer(caller, call->rank, 0, rank);
    free(vectors.a.data);
}

#define SAME_SOLVED(call)                                                                          \
    .m = (call)->m, .n = (call)->n, .nrhs = (call)->nrhs, .a = (call)->a, .lda = (call)->lda,      \
    .b = (call)->b, .ldb = (call)->ldb, .s = (call)->s, .rcond = (call)->rcond,                    \
    .rank = (call)->rank, .work = (call)->work, .lwork = (call)->lwork, .info = (call)->info

static double rcond_of(const blas_caller *caller, const blas_gelss_args *call) {
    return load_real(isobit_part_type(caller->precision), call->rcond, 0);
}

void blas_gelss(const blas_caller *caller, blas_gelss_args *call) {
    const int64_t least_per_value = is_complex(caller) ? 3 : 5;
    if (!accept_system(caller, call, least_per_value)) return;
    const double rcond = rcond_of(caller, call);
    solve(caller, call, rcond >= 0 ? rcond : epsilon_of(caller), true);
    lapack_store_length(caller->precision, call->work,
                        least_per_value * isobit_min(call->m, call->n));
}

void blas_complex_gelss(const blas_caller *caller, blas_complex_gelss_args *call) {
    blas_gelss(caller, &(blas_gelss_args){SAME_SOLVED(call)});
}

/* As in LAPACK, any rcond that is not between 0 and 1 stands for the unit roundoff. */
void blas_gelsd(const blas_caller *caller, blas_gelsd_args *call) {
    const blas_gelss_args system = {SAME_SOLVED(call)};
    if (accept_system(caller, &system, is_complex(caller) ? 2 : 12)) {
        const double rcond = rcond_of(caller, &system);
        solve(caller, &system, rcond > 0 && rcond < 1 ? rcond : epsilon_of(caller) / 2, false);
    }
    if (load_integer(caller, call->info, 0) >= 0) store_integer(caller, call->iwork, 0, 1);
}

/* Callers share `rwork` with other routines, trusting that LAPACK asks for at least this much. */
void blas_complex_gelsd(const blas_caller *caller, blas_complex_gelsd_args *call) {
    blas_gelsd(caller, &(blas_gelsd_args){SAME_SOLVED(call), .iwork = call->iwork});
    if (load_integer(caller, call->info, 0) >= 0)
        lapack_store_length(isobit_part_type(caller->precision), call->rwork,
                            10 * isobit_min(call->m, call->n));
}
