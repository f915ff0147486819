/* Inverses and condition numbers from LU, Cholesky and a triangle. */
#include <math.h>

#include "dropin/direct.h"
#include "dropin/lapack.h"

/* clang-format off */
#define INVERSE_ROUTINES(ROUTINE)                                                                  \
    ROUTINE(getri, FORTRAN, ALL(sgetri, dgetri, cgetri, zgetri), VOID, SQUARE, (IN, ipiv),         \
            (OUT, work), (INT, lwork), (OUT, info))                                                \
    ROUTINE(potri, FORTRAN, ALL(spotri, dpotri, cpotri, zpotri), VOID, (UPLO, uplo), SQUARE,       \
            (OUT, info))                                                                           \
    ROUTINE(lauum, FORTRAN, ALL(slauum, dlauum, clauum, zlauum), VOID, (UPLO, uplo), SQUARE,       \
            (OUT, info))                                                                           \
    ROUTINE(trtri, FORTRAN, ALL(strtri, dtrtri, ctrtri, ztrtri), VOID, (UPLO, uplo), (DIAG, diag), \
            SQUARE, (OUT, info))                                                                   \
    ROUTINE(gecon, FORTRAN, ALL(sgecon, dgecon, cgecon, zgecon), VOID, (LETTER, norm), SQUARE,     \
            (IN, anorm), ESTIMATE)                                                                 \
    ROUTINE(pocon, FORTRAN, ALL(spocon, dpocon, cpocon, zpocon), VOID, (UPLO, uplo), SQUARE,       \
            (IN, anorm), ESTIMATE)                                                                 \
    ROUTINE(trcon, FORTRAN, ALL(strcon, dtrcon, ctrcon, ztrcon), VOID, (LETTER, norm),             \
            (UPLO, uplo), (DIAG, diag), SQUARE, ESTIMATE)
#define SQUARE (INT, n), (OUT, a), (INT, lda)
#define ESTIMATE (OUT, rcond), (OUT, work), (OUT, more_work), (OUT, info)
/* clang-format on */

BLAS_EXPORT(INVERSE_ROUTINES)

#define A_OF(call) blas_matrix((call)->a, (call)->n, (call)->n, (call)->lda)

/* The first bad one of n, which has that position, and lda. */
static int check_square(isobit_matrix a, int position) {
    return a.rows < 0 ? position : is_too_short(a.leading, a.rows) ? position + 2 : VALID;
}

/* The same after uplo, at that position, and diag. */
static int check_triangle(char uplo, char diag, isobit_matrix a, int position) {
    return !triangle_of(uplo)                               ? position
           : !is_letter(diag, 'U') && !is_letter(diag, 'N') ? position + 1
                                                            : check_square(a, position + 2);
}

static isobit_factors triangle_factors(char diag) {
    return is_letter(diag, 'U') ? ISOBIT_FACTORS_UNIT_TRIANGLE : ISOBIT_FACTORS_TRIANGLE;
}

static void invert(const blas_caller *caller, isobit_invert_args args, void *info) {
    int64_t outcome = 0;
    args.struct_size = sizeof args, args.precision = caller->precision;
    args.count = 1, args.info = &outcome;
    if (IS_DONE_DIRECTLY(caller, invert, &args)) return;
    const double n = (double)args.a.rows;
    blas_service service;
    blas_begin(caller, n * n * n, &service);
    isobit_status status = isobit_invert(&args);
    lapack_end(caller, &service, status, outcome, info);
    if (outcome < 0) lapack_accept(caller, 4, info);
}

void blas_getri(const blas_caller *caller, blas_getri_args *call) {
    int bad = check_square(A_OF(call), 1);
    if (bad == VALID && is_too_little(call->lwork, call->n)) bad = 6;
    if (!lapack_accept(caller, bad, call->info) ||
        lapack_answers_query(caller, call->work, call->lwork, call->n))
        return;
    lapack_indices pivots;
    lapack_open_indices(caller, call->ipiv, call->n, true, &pivots);
    invert(caller,
           (isobit_invert_args){
               .factors = ISOBIT_FACTORS_LU, .a = A_OF(call), .pivots = pivots.vector},
           call->info);
    lapack_close_indices(caller, &pivots, false);
}

void blas_potri(const blas_caller *caller, blas_potri_args *call) {
    const isobit_invert_args args = {
        .factors = ISOBIT_FACTORS_CHOLESKY, .triangle = triangle_of(call->uplo), .a = A_OF(call)};
    if (lapack_accept(caller, args.triangle ? check_square(args.a, 2) : 1, call->info))
        invert(caller, args, call->info);
}

void blas_lauum(const blas_caller *caller, blas_lauum_args *call) {
    const isobit_triangular_square_args args = {sizeof args, caller->precision,
                                                triangle_of(call->uplo), 1, A_OF(call)};
    if (!lapack_accept(caller, args.triangle ? check_square(args.a, 2) : 1, call->info)) return;
    const double n = (double)call->n;
    blas_service service;
    blas_begin(caller, n * n * n / 3, &service);
    lapack_end(caller, &service, isobit_triangular_square(&args), 0, call->info);
}

void blas_trtri(const blas_caller *caller, blas_trtri_args *call) {
    const isobit_invert_args args = {.factors = triangle_factors(call->diag),
                                     .triangle = triangle_of(call->uplo),
                                     .a = A_OF(call)};
    if (lapack_accept(caller, check_triangle(call->uplo, call->diag, args.a, 1), call->info))
        invert(caller, args, call->info);
}

static bool is_norm_letter(char norm) {
    return norm == '1' || is_letter(norm, 'O') || is_letter(norm, 'I');
}

static isobit_reading reading_for(char norm) {
    return is_letter(norm, 'I') ? ISOBIT_ADJOINT : ISOBIT_AS_IS;
}

static bool estimate(const blas_caller *caller, isobit_condition_args args, const void *anorm,
                     void *rcond, void *info) {
    args.struct_size = sizeof args, args.precision = caller->precision, args.count = 1;
    args.norm = blas_matrix(anorm, 1, 1, 1), args.reciprocal = blas_matrix(rcond, 1, 1, 1);
    blas_service service;
    blas_begin(caller, (double)args.a.rows * (double)args.a.rows, &service);
    return lapack_end(caller, &service, isobit_condition(&args), 0, info);
}

/* As in LAPACK 3.12, a norm that is not finite sets `info` without xerbla, and so does a NaN.
 * LAPACK's latdf, behind tgsyl, reads a near null vector from the second n elements of `work`. */
void blas_gecon(const blas_caller *caller, blas_gecon_args *call) {
    char *witness = (char *)call->work + call->n * isobit_element_size(caller->precision);
    const isobit_condition_args args = {.factors = ISOBIT_FACTORS_LU,
                                        .reading = reading_for(call->norm),
                                        .a = A_OF(call),
                                        .witness = blas_matrix(witness, call->n, 1, call->n)};
    const double norm = load_part(caller, call->anorm);
    int bad = is_norm_letter(call->norm) ? check_square(args.a, 2) : 1;
    if (!lapack_accept(caller, bad == VALID && norm < 0 ? 5 : bad, call->info) ||
        !estimate(caller, args, call->anorm, call->rcond, call->info) || call->n == 0)
        return;
    if (!isfinite(norm))
        store_integer(caller, call->info, 0, -5);
    else if (!isfinite(load_part(caller, call->rcond)))
        store_integer(caller, call->info, 0, 1);
}

void blas_pocon(const blas_caller *caller, blas_pocon_args *call) {
    const isobit_condition_args args = {
        .factors = ISOBIT_FACTORS_CHOLESKY, .triangle = triangle_of(call->uplo), .a = A_OF(call)};
    int bad = args.triangle ? check_square(args.a, 2) : 1;
    if (bad == VALID && load_part(caller, call->anorm) < 0) bad = 5;
    if (lapack_accept(caller, bad, call->info))
        estimate(caller, args, call->anorm, call->rcond, call->info);
}

void blas_trcon(const blas_caller *caller, blas_trcon_args *call) {
    const isobit_condition_args args = {.factors = triangle_factors(call->diag),
                                        .triangle = triangle_of(call->uplo),
                                        .reading = reading_for(call->norm),
                                        .a = A_OF(call)};
    int bad = is_norm_letter(call->norm) ? check_triangle(call->uplo, call->diag, args.a, 2) : 1;
    if (lapack_accept(caller, bad, call->info))
        estimate(caller, args, NULL, call->rcond, call->info);
}
