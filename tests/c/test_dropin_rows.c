/* Each word of the drop-in's table, on routines that only show what reached them. */
#include <complex.h>

#include "check.h"
#include "dropin/routine_row.h"

/* clang-format off */
#define ROWS(ROUTINE)                                                                              \
    ROUTINE(trsm, BOTH, ALL(strsm, dtrsm, ctrsm, ztrsm), VOID,                                     \
            (ORDER, order), (SIDE, side), (UPLO, uplo), (TRANS, trans), (DIAG, diag), (INT, m),    \
            (INT, n), (SCALAR, alpha), (IN, a), (INT, lda), (OUT, b), (INT, ldb))                  \
    ROUTINE(real_scal, BOTH, COMPLEX(csscal, zdscal), VOID,                                        \
            (INT, n), (PART, alpha), (OUT, x), (INT, incx))                                        \
    ROUTINE(nrm2, BOTH, ALL(snrm2, dnrm2, scnrm2, dznrm2), PART, (INT, n), (IN, x), (INT, incx))   \
    ROUTINE(iamax, BOTH, REAL(isamax, idamax), INDEX, (INT, n), (IN, x), (INT, incx))              \
    ROUTINE(dotu, FORTRAN, COMPLEX(cdotu, zdotu), ELEMENT,                                         \
            (INT, n), (IN, x), (INT, incx), (IN, y), (INT, incy))                                  \
    ROUTINE(heevr, FORTRAN, COMPLEX(cheevr, zheevr), VOID,                                         \
            (LETTER, jobz), (LETTER, range), (UPLO, uplo), (INT, n), (OUT, a), (INT, lda),         \
            (PART, vl), (PART, vu), (INT, il), (INT, iu), (PART, abstol), (OUT, m), (OUT, w),      \
            (OUT, z), (INT, ldz), (OUT, isuppz), (OUT, work), (INT, lwork), (OUT, rwork),          \
            (INT, lrwork), (OUT, iwork), (INT, liwork), (OUT, info))
/* clang-format on */

BLAS_EXPORT(ROWS)

bool blas_probes_mode;

static blas_caller called;
static blas_trsm_args trsm;
static double scalar;

void blas_trsm(const blas_caller *caller, blas_trsm_args *call) {
    called = *caller;
    trsm = *call;
    memcpy(&scalar, call->alpha, sizeof scalar);
}

void blas_real_scal(const blas_caller *caller, blas_real_scal_args *call) {
    called = *caller;
    scalar = *(const float *)call->alpha;
}

void blas_nrm2(const blas_caller *caller, blas_nrm2_args *call) {
    called = *caller;
    *(float *)call->result = (float)call->n;
}

void blas_iamax(const blas_caller *caller, blas_iamax_args *call) {
    *(int64_t *)call->result = call->n - caller->is_cblas;
}

void blas_dotu(const blas_caller *caller, blas_dotu_args *call) {
    called = *caller;
    memcpy(call->result, call->y, sizeof(double complex));
}

void blas_heevr(const blas_caller *caller, blas_heevr_args *call) {
    int64_t info = call->liwork + call->range;
    memcpy(call->info, &info, caller->integer_bytes);
}

static void enums_and_letters_arrive_alike(void) {
    double a = 0, b = 0, alpha[2] = {1.5, 2};
    cblas_dtrsm(101, 142, 122, 113, 132, 2, -3, 0.25, &a, 4, &b, 5);
    CHECK(trsm.order == 'R' && trsm.side == 'R' && trsm.uplo == 'L' && trsm.trans == 'C');
    CHECK(trsm.diag == 'U' && trsm.m == 2 && trsm.n == -3 && trsm.lda == 4 && trsm.ldb == 5);
    CHECK(scalar == 0.25 && trsm.a == &a && trsm.b == &b && called.precision == ISOBIT_F64);

    scipy_cblas_ztrsm64_(100, 143, 120, 115, 0, INT64_C(1) << 40, 1, alpha, &a, 1, &b, 1);
    CHECK(!trsm.order && !trsm.side && !trsm.uplo && !trsm.trans && !trsm.diag);
    CHECK(trsm.m == INT64_C(1) << 40 && scalar == 1.5 && called.precision == ISOBIT_C128);
    CHECK(!strcmp(called.symbol, "scipy_cblas_ztrsm64_") && !strcmp(called.routine, "ztrsm"));

    int32_t sizes[] = {-7, 8};
    ctrsm_("l", "U", "n", "N", sizes, sizes + 1, alpha, &a, sizes, &b, sizes);
    CHECK(trsm.order == 'C' && trsm.side == 'l' && trsm.uplo == 'U' && trsm.m == -7 && trsm.n == 8);
    CHECK(trsm.alpha == alpha && called.precision == ISOBIT_C64 && !called.is_cblas);
}

static void parts_are_real_and_results_come_back(void) {
    double pair[2] = {3, 4};
    int32_t n = 6;
    cblas_csscal(1, 0.5F, pair, 1);
    CHECK(scalar == 0.5 && called.precision == ISOBIT_C64);
    CHECK(cblas_scnrm2_64(9, pair, 1) == 9 && !strcmp(called.routine, "scnrm2"));
    CHECK(cblas_idamax(n, pair, 1) == 5 && isamax_(&n, pair, &n) == 6);
    double complex sum = scipy_zdotu_(&n, NULL, &n, pair, &n);
    CHECK(creal(sum) == 3 && cimag(sum) == 4);
}

static void a_long_row_knows_the_width_of_its_integers(void) {
    int32_t n = 1, narrow[2] = {-1, -1};
    int64_t wide = -1, one = 1;
    cheevr_("V", "A", "L", &n, 0, &n, 0, 0, &n, &n, 0, 0, 0, 0, &n, 0, 0, &n, 0, &n, 0, &n, narrow);
    CHECK(narrow[0] == 'B' && narrow[1] == -1);
    zheevr_64_("V", "A", "L", &one, 0, &one, 0, 0, &one, &one, 0, 0, 0, 0, &one, 0, 0, &one, 0,
               &one, 0, &one, &wide);
    CHECK(wide == 'B');
}

TEST_MAIN(TEST(enums_and_letters_arrive_alike), TEST(parts_are_real_and_results_come_back),
          TEST(a_long_row_knows_the_width_of_its_integers))
