/* QR, its Q, and systems of full rank. An unblocked routine is its blocked one without `lwork`. */
#include "dropin/direct.h"
#include "dropin/lapack.h"

/* clang-format off */
#define QR_ROUTINES(ROUTINE)                                                                       \
    ROUTINE(geqrf, FORTRAN, ALL(sgeqrf, dgeqrf, cgeqrf, zgeqrf), VOID, MATRIX, (OUT, tau),         \
            (OUT, work), (INT, lwork), (OUT, info))                                                \
    ROUTINE(geqr2, FORTRAN, ALL(sgeqr2, dgeqr2, cgeqr2, zgeqr2), VOID, MATRIX, (OUT, tau),         \
            (OUT, work), (OUT, info))                                                              \
    ROUTINE(geqp3, FORTRAN, REAL(sgeqp3, dgeqp3), VOID, MATRIX, (OUT, jpvt), (OUT, tau),           \
            (OUT, work), (INT, lwork), (OUT, info))                                                \
    ROUTINE(complex_geqp3, FORTRAN, COMPLEX(cgeqp3, zgeqp3), VOID, MATRIX, (OUT, jpvt),            \
            (OUT, tau), (OUT, work), (INT, lwork), (OUT, rwork), (OUT, info))                      \
    ROUTINE(orgqr, FORTRAN, ALL(sorgqr, dorgqr, cungqr, zungqr), VOID, FORMED, (INT, lwork),       \
            (OUT, info))                                                                           \
    ROUTINE(org2r, FORTRAN, ALL(sorg2r, dorg2r, cung2r, zung2r), VOID, FORMED, (OUT, info))        \
    ROUTINE(ormqr, FORTRAN, ALL(sormqr, dormqr, cunmqr, zunmqr), VOID, APPLIED, (INT, lwork),      \
            (OUT, info))                                                                           \
    ROUTINE(orm2r, FORTRAN, ALL(sorm2r, dorm2r, cunm2r, zunm2r), VOID, APPLIED, (OUT, info))       \
    ROUTINE(gels, FORTRAN, ALL(sgels, dgels, cgels, zgels), VOID, (TRANS, trans), (INT, m),        \
            (INT, n), (INT, nrhs), (OUT, a), (INT, lda), (OUT, b), (INT, ldb), (OUT, work),        \
            (INT, lwork), (OUT, info))
#define MATRIX (INT, m), (INT, n), (OUT, a), (INT, lda)
#define FORMED (INT, m), (INT, n), (INT, k), (OUT, a), (INT, lda), (IN, tau), (OUT, work)
#define APPLIED (SIDE, side), (TRANS, trans), (INT, m), (INT, n), (INT, k), (IN, a), (INT, lda),   \
                (IN, tau), (OUT, c), (INT, ldc), (OUT, work)
/* clang-format on */

BLAS_EXPORT(QR_ROUTINES)

static bool is_adjoint(const blas_caller *caller, char trans) {
    return is_letter(trans, is_complex(caller) ? 'C' : 'T');
}

static double work_of(int64_t m, int64_t n, int64_t k) {
    return 2 * (double)m * (double)n * (double)k;
}

/* With `jpvt` NULL, for geqrf. */
static void factor(const blas_caller *caller, const blas_geqp3_args *call, int64_t least,
                   int position) {
    const int64_t m = call->m, n = call->n, k = isobit_min(m, n);
    int bad = m < 0                                       ? 1
              : n < 0                                     ? 2
              : is_too_short(call->lda, m)                ? 4
              : is_too_little(call->lwork, k ? least : 1) ? position
                                                          : VALID;
    if (!lapack_accept(caller, bad, call->info) ||
        lapack_answers_query(caller, call->work, call->lwork, least))
        return;
    isobit_qr_args args = {sizeof args, caller->precision, 1, blas_matrix(call->a, m, n, call->lda),
                           .tau = blas_matrix(call->tau, k, 1, k)};
    if (!call->jpvt && IS_DONE_DIRECTLY(caller, qr, &args.a, call->tau, true)) return;
    lapack_indices pivots;
    if (call->jpvt) {
        lapack_open_indices(caller, call->jpvt, n, true, &pivots);
        args.pivots = pivots.vector;
    }
    blas_service service;
    blas_begin(caller, work_of(m, n, k), &service);
    bool done = lapack_end(caller, &service, isobit_qr(&args), 0, call->info);
    if (call->jpvt) lapack_close_indices(caller, &pivots, done);
}

#define SAME_MATRIX(call)                                                                          \
    .m = (call)->m, .n = (call)->n, .a = (call)->a, .lda = (call)->lda,                            \
    .tau = (void *)(call)->tau, .info = (call)->info

void blas_geqrf(const blas_caller *caller, blas_geqrf_args *call) {
    factor(caller, &(blas_geqp3_args){SAME_MATRIX(call), .work = call->work, .lwork = call->lwork},
           call->n, 7);
}

void blas_geqr2(const blas_caller *caller, blas_geqr2_args *call) {
    factor(caller, &(blas_geqp3_args){SAME_MATRIX(call), .lwork = INT64_MAX}, 0, 0);
}

void blas_geqp3(const blas_caller *caller, blas_geqp3_args *call) {
    factor(caller, call, 3 * call->n + 1, 8);
}

void blas_complex_geqp3(const blas_caller *caller, blas_complex_geqp3_args *call) {
    factor(caller,
           &(blas_geqp3_args){SAME_MATRIX(call), .jpvt = call->jpvt, .work = call->work,
                              .lwork = call->lwork},
           call->n + 1, 8);
}

void blas_orgqr(const blas_caller *caller, blas_orgqr_args *call) {
    const int64_t m = call->m, n = call->n, k = call->k;
    int bad = m < 0                           ? 1
              : n < 0 || n > m                ? 2
              : k < 0 || k > n                ? 3
              : is_too_short(call->lda, m)    ? 5
              : is_too_little(call->lwork, n) ? 8
                                              : VALID;
    if (!lapack_accept(caller, bad, call->info) ||
        lapack_answers_query(caller, call->work, call->lwork, n))
        return;
    isobit_form_q_args args = {sizeof args, caller->precision, 1,
                               blas_matrix(call->a, m, n, call->lda),
                               blas_matrix(call->tau, k, 1, k)};
    if (k == n && IS_DONE_DIRECTLY(caller, qr, &args.a, args.tau.data, false)) return;
    blas_service service;
    blas_begin(caller, work_of(m, n, k), &service);
    lapack_end(caller, &service, isobit_form_q(&args), 0, call->info);
}

void blas_org2r(const blas_caller *caller, blas_org2r_args *call) {
    blas_orgqr(caller, &(blas_orgqr_args){SAME_MATRIX(call), .k = call->k, .lwork = INT64_MAX});
}

void blas_ormqr(const blas_caller *caller, blas_ormqr_args *call) {
    const bool left = is_letter(call->side, 'L'), adjoint = is_adjoint(caller, call->trans);
    const int64_t m = call->m, n = call->n, k = call->k, order = left ? m : n, least = left ? n : m;
    int bad = !left && !is_letter(call->side, 'R')       ? 1
              : !adjoint && !is_letter(call->trans, 'N') ? 2
              : m < 0                                    ? 3
              : n < 0                                    ? 4
              : k < 0 || k > order                       ? 5
              : is_too_short(call->lda, order)           ? 7
              : is_too_short(call->ldc, m)               ? 10
              : is_too_little(call->lwork, least)        ? 12
                                                         : VALID;
    if (!lapack_accept(caller, bad, call->info) ||
        lapack_answers_query(caller, call->work, call->lwork, least))
        return;
    isobit_apply_q_args args = {sizeof args,
                                caller->precision,
                                left ? ISOBIT_LEFT : ISOBIT_RIGHT,
                                adjoint ? ISOBIT_ADJOINT : ISOBIT_AS_IS,
                                1,
                                blas_matrix(call->a, order, k, call->lda),
                                blas_matrix(call->tau, k, 1, k),
                                blas_matrix(call->c, m, n, call->ldc)};
    blas_service service;
    blas_begin(caller, work_of(m, n, k), &service);
    lapack_end(caller, &service, isobit_apply_q(&args), 0, call->info);
}

void blas_orm2r(const blas_caller *caller, blas_orm2r_args *call) {
    blas_ormqr(caller, &(blas_ormqr_args){SAME_MATRIX(call), .side = call->side,
                                          .trans = call->trans, .k = call->k, .c = call->c,
                                          .ldc = call->ldc, .lwork = INT64_MAX});
}

void blas_gels(const blas_caller *caller, blas_gels_args *call) {
    const bool adjoint = is_adjoint(caller, call->trans);
    const int64_t m = call->m, n = call->n, k = isobit_min(m, n), rows = isobit_max(m, n);
    const int64_t least = k + isobit_max(k, call->nrhs);
    int bad = !adjoint && !is_letter(call->trans, 'N') ? 1
              : m < 0                                  ? 2
              : n < 0                                  ? 3
              : call->nrhs < 0                         ? 4
              : is_too_short(call->lda, m)             ? 6
              : is_too_short(call->ldb, rows)          ? 8
              : is_too_little(call->lwork, least)      ? 10
                                                       : VALID;
    if (!lapack_accept(caller, bad, call->info) ||
        lapack_answers_query(caller, call->work, call->lwork, least))
        return;
    int64_t info = 0;
    isobit_qr_solve_args args = {sizeof args,
                                 caller->precision,
                                 adjoint ? ISOBIT_ADJOINT : ISOBIT_AS_IS,
                                 1,
                                 blas_matrix(call->a, m, n, call->lda),
                                 blas_matrix(call->b, rows, call->nrhs, call->ldb),
                                 &info};
    blas_service service;
    blas_begin(caller, work_of(rows, k + call->nrhs, k), &service);
    isobit_status status = isobit_qr_solve(&args);
    lapack_end(caller, &service, status, info, call->info);
}
