/* The exported names, compiled once per precision. Each routine enters the float mode first, since
 * widening a subnormal alpha, or comparing it with zero, depends on the mode. */
#include "dropin/dropin.h"
#include "numerics/real.h"
#include "runtime/float_mode.h"

#if ISOBIT_REAL_BITS == 32
#define LETTER s
#define CAPITAL "S"
#define PRECISION ISOBIT_F32
#else
#define LETTER d
#define CAPITAL "D"
#define PRECISION ISOBIT_F64
#endif

/* CBLAS's enums as Fortran's letters; 0 for a bad value. */
static char letter_of(int value, int first, const char *letters) {
    for (; *letters; letters++)
        if (value == first++) return *letters;
    return 0;
}

#define ORDER(value) letter_of(value, 101, "RC")
#define TRANS(value) letter_of(value, 111, "NTCN") /* OpenBLAS adds CblasConjNoTrans */
#define UPLO(value) letter_of(value, 121, "UL")

/* Reading through volatile keeps the widening after the change of mode. */
#define SCALAR(pointer) (*(const volatile real *)(pointer))

#define EXPORT(result, name, ...)                                                                  \
    ISOBIT_API result name(__VA_ARGS__);                                                           \
    result name(__VA_ARGS__)

#define SERVE(routine, ROUTINE, ...)                                                               \
    static const blas_caller caller = {__func__, CAPITAL ROUTINE, PRECISION};                      \
    isobit_float_mode mode = isobit_enter_float_mode();                                            \
    blas_##routine(&caller, __VA_ARGS__);                                                          \
    isobit_leave_float_mode(mode)

#define PASTE(prefix, letter, routine, suffix) prefix##letter##routine##suffix
#define NAMED(prefix, letter, routine, suffix) PASTE(prefix, letter, routine, suffix)

/* NOLINTBEGIN(bugprone-macro-parentheses): `integer` is a type */
#define DEFINE_CBLAS(prefix, suffix, integer)                                                      \
    EXPORT(void, NAMED(prefix, LETTER, gemm, suffix), int order, int trans_a, int trans_b,         \
           integer m, integer n, integer k, real alpha, const real *a, integer lda, const real *b, \
           integer ldb, real beta, real *c, integer ldc) {                                         \
        volatile real scalars[] = {alpha, beta};                                                   \
        SERVE(gemm, "GEMM ", ORDER(order), TRANS(trans_a), TRANS(trans_b), m, n, k, scalars[0], a, \
              lda, b, ldb, scalars[1], c, ldc);                                                    \
    }                                                                                              \
    EXPORT(void, NAMED(prefix, LETTER, gemv, suffix), int order, int trans, integer m, integer n,  \
           real alpha, const real *a, integer lda, const real *x, integer incx, real beta,         \
           real *y, integer incy) {                                                                \
        volatile real scalars[] = {alpha, beta};                                                   \
        SERVE(gemv, "GEMV ", ORDER(order), TRANS(trans), m, n, scalars[0], a, lda, x, incx,        \
              scalars[1], y, incy);                                                                \
    }                                                                                              \
    EXPORT(void, NAMED(prefix, LETTER, syrk, suffix), int order, int uplo, int trans, integer n,   \
           integer k, real alpha, const real *a, integer lda, real beta, real *c, integer ldc) {   \
        volatile real scalars[] = {alpha, beta};                                                   \
        SERVE(syrk, "SYRK ", ORDER(order), UPLO(uplo), TRANS(trans), n, k, scalars[0], a, lda,     \
              scalars[1], c, ldc);                                                                 \
    }                                                                                              \
    EXPORT(real, NAMED(prefix, LETTER, dot, suffix), integer n, const real *x, integer incx,       \
           const real *y, integer incy) {                                                          \
        real result = 0;                                                                           \
        SERVE(dot, "DOT  ", n, x, incx, y, incy, &result);                                         \
        return result;                                                                             \
    }

/* Fortran also passes each string's length, after the other arguments, where it can be ignored. */
#define DEFINE_FORTRAN(prefix, suffix, integer)                                                    \
    EXPORT(void, NAMED(prefix, LETTER, gemm, suffix), const char *trans_a, const char *trans_b,    \
           const integer *m, const integer *n, const integer *k, const real *alpha, const real *a, \
           const integer *lda, const real *b, const integer *ldb, const real *beta, real *c,       \
           const integer *ldc) {                                                                   \
        SERVE(gemm, "GEMM ", 'C', *trans_a, *trans_b, *m, *n, *k, SCALAR(alpha), a, *lda, b, *ldb, \
              SCALAR(beta), c, *ldc);                                                              \
    }                                                                                              \
    EXPORT(void, NAMED(prefix, LETTER, gemv, suffix), const char *trans, const integer *m,         \
           const integer *n, const real *alpha, const real *a, const integer *lda, const real *x,  \
           const integer *incx, const real *beta, real *y, const integer *incy) {                  \
        SERVE(gemv, "GEMV ", 'C', *trans, *m, *n, SCALAR(alpha), a, *lda, x, *incx, SCALAR(beta),  \
              y, *incy);                                                                           \
    }                                                                                              \
    EXPORT(void, NAMED(prefix, LETTER, syrk, suffix), const char *uplo, const char *trans,         \
           const integer *n, const integer *k, const real *alpha, const real *a,                   \
           const integer *lda, const real *beta, real *c, const integer *ldc) {                    \
        SERVE(syrk, "SYRK ", 'C', *uplo, *trans, *n, *k, SCALAR(alpha), a, *lda, SCALAR(beta), c,  \
              *ldc);                                                                               \
    }                                                                                              \
    EXPORT(real, NAMED(prefix, LETTER, dot, suffix), const integer *n, const real *x,              \
           const integer *incx, const real *y, const integer *incy) {                              \
        real result = 0;                                                                           \
        SERVE(dot, "DOT  ", *n, x, *incx, y, *incy, &result);                                      \
        return result;                                                                             \
    }
/* NOLINTEND(bugprone-macro-parentheses) */

DEFINE_CBLAS(cblas_, , int32_t)
DEFINE_FORTRAN(, _, int32_t)

/* 64-bit integers: OpenBLAS (in NumPy 1 and Julia), then Netlib and MKL. */
DEFINE_CBLAS(cblas_, 64_, int64_t)
DEFINE_FORTRAN(, _64_, int64_t)
DEFINE_CBLAS(cblas_, _64, int64_t)

/* SciPy's wheels, then NumPy 2's. */
DEFINE_CBLAS(scipy_cblas_, , int32_t)
DEFINE_FORTRAN(scipy_, _, int32_t)
DEFINE_CBLAS(scipy_cblas_, 64_, int64_t)
DEFINE_FORTRAN(scipy_, _64_, int64_t)
