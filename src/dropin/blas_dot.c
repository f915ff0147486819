/* The dot products that are one isobit product. */
#include <string.h>

#include "dropin/arguments.h"
#include "dropin/direct.h"
#include "dropin/lapack.h"
#include "dropin/libraries.h"
#include "numerics/order.h"

/* From this many adjacent terms on, the library has runs enough to fill its vectors. */
enum { LEAST_IN_LANES = 16 * ISOBIT_RUN };

static inline bool suits_direct_dot(int64_t n, int64_t incx, int64_t incy) {
    return (incx | incy) >= 0 &&
           (uint64_t)n - 1 < (incx == 1 && incy == 1 ? LEAST_IN_LANES - 1 : ISOBIT_RUN);
}

INLINE bool takes_shortcut(int64_t n, int64_t incx, int64_t incy) {
    const uint64_t hindrances =
        (uint64_t)((incx ^ 1) | (incy ^ 1)) | ((uint64_t)n - 1) / ISOBIT_RUN;
    return __builtin_expect(!hindrances, true) && blas_is_in_standard_mode() && goes_directly();
}

INLINE void store_adjacent_dot(isobit_precision type, bool conjugated, int64_t n, const void *x,
                               const void *y, void *sum) {
    blas_direct[type].dot[conjugated](n, (isobit_vector){(void *)x, 1},
                                      (isobit_vector){(void *)y, 1}, sum);
}

/* clang-format off */
/* NumPy makes a call for each result of convolve and vecdot, so a symbol goes straight to its
 * kernel, with its arguments in registers. */
#undef BLAS_SHORTCUT
#define BLAS_SHORTCUT(stem, member, type, ...)                                                     \
    const blas_##stem##_args call = {BLAS_EACH(__VA_ARGS__)};                                      \
    if (takes_shortcut(call.n, call.incx, call.incy)) { SHORTCUT_##stem(member, type) }
#define SHORTCUT_dot(member, type)                                                                 \
    if ((member) == ISOBIT_F32) return blas_direct[member].adjacent_dot_f32(call.n, call.x, call.y); \
    return (type)blas_direct[member].adjacent_dot_f64(call.n, call.x, call.y);
#define SHORTCUT_dotu(member, type)     type sum; STORE_DOT(member, false, &sum); return sum;
#define SHORTCUT_dotc(member, type)     type sum; STORE_DOT(member, true, &sum); return sum;
#define SHORTCUT_dotu_sub(member, type) STORE_DOT(member, false, call.sum); return;
#define SHORTCUT_dotc_sub(member, type) STORE_DOT(member, true, call.sum); return;
#define STORE_DOT(member, conjugated, sum)                                                         \
    store_adjacent_dot(member, conjugated, call.n, call.x, call.y, sum)

/* The names that only OpenBLAS has, so that a complex result is returned. The others end the file. */
#define BLAS_INTERFACE_RETURNING(X, ...)                                                           \
    BLAS_INTERFACE_CBLAS(X, __VA_ARGS__)                                                           \
    X(FORTRAN, scipy_, _, int32_t, __VA_ARGS__) X(FORTRAN, scipy_, _64_, int64_t, __VA_ARGS__)

#define OPERANDS (INT, n), (IN, x), (INT, incx), (IN, y), (INT, incy)
#define DOT_ROUTINES(ROUTINE)                                                                      \
    ROUTINE(dot, BOTH, REAL(sdot, ddot), ELEMENT, OPERANDS)                                        \
    ROUTINE(dotu, RETURNING, COMPLEX(cdotu, zdotu), ELEMENT, OPERANDS)                             \
    ROUTINE(dotc, RETURNING, COMPLEX(cdotc, zdotc), ELEMENT, OPERANDS)                             \
    ROUTINE(dotu_sub, CBLAS, COMPLEX(cdotu_sub, zdotu_sub), VOID, OPERANDS, (OUT, sum))            \
    ROUTINE(dotc_sub, CBLAS, COMPLEX(cdotc_sub, zdotc_sub), VOID, OPERANDS, (OUT, sum))
/* clang-format on */

BLAS_EXPORT(DOT_ROUTINES)

__attribute__((noinline)) static void dot_in_library(const blas_caller *caller, int64_t n,
                                                     isobit_vector x, isobit_vector y,
                                                     bool conjugated, void *sum) {
    if (n <= 0) {
        memset(sum, 0, isobit_element_size(caller->precision));
        return;
    }
    blas_multiply(caller, &(isobit_gemm_args){.m = 1,
                                              .n = 1,
                                              .k = n,
                                              .alpha = 1,
                                              .a = blas_vector(caller, x.data, n, x.increment).data,
                                              .a_strides = {1, x.increment, 0},
                                              .b = blas_vector(caller, y.data, n, y.increment).data,
                                              .b_strides = {y.increment, 1, 0},
                                              .c = sum,
                                              .conjugate_a = conjugated});
}

#define DEFINE_DOT(stem, conjugated, sum)                                                          \
    void blas_##stem(const blas_caller *caller, blas_##stem##_args *call) {                        \
        const isobit_vector x = {(void *)call->x, call->incx}, y = {(void *)call->y, call->incy};  \
        if (suits_direct_dot(call->n, x.increment, y.increment) && goes_directly())                \
            blas_direct[caller->precision].dot[conjugated](call->n, x, y, call->sum);              \
        else                                                                                       \
            dot_in_library(caller, call->n, x, y, conjugated, call->sum);                          \
    }

DEFINE_DOT(dot, false, result)
DEFINE_DOT(dotu, false, result)
DEFINE_DOT(dotc, true, result)
DEFINE_DOT(dotu_sub, false, sum)
DEFINE_DOT(dotc_sub, true, sum)

/* A complex dot product under a plain Fortran name, in its caller's convention. */
#define DEFINE_FORTRAN_DOT(name, suffix, integer, member, type, stem)                              \
    ISOBIT_API type name##suffix(void *a, void *b, void *c, void *d, void *e, void *f);            \
    type name##suffix(void *a, void *b, void *c, void *d, void *e, void *f) {                      \
        static const blas_caller caller = {member, false, sizeof(integer), #name, #name #suffix};  \
        type sum = 0;                                                                              \
        void *result = &sum;                                                                       \
        if (blas_passes_result_first(__builtin_return_address(0), caller.symbol))                  \
            result = a, a = b, b = c, c = d, d = e, e = f;                                         \
        enter_##stem(&caller, &(blas_##stem##_args){load_integer(&caller, a, 0), b,                \
                                                    load_integer(&caller, c, 0), d,                \
                                                    load_integer(&caller, e, 0), result});         \
        return sum;                                                                                \
    }
#define DEFINE_FORTRAN_DOTS(suffix, integer)                                                       \
    DEFINE_FORTRAN_DOT(cdotu, suffix, integer, ISOBIT_C64, float _Complex, dotu)                   \
    DEFINE_FORTRAN_DOT(cdotc, suffix, integer, ISOBIT_C64, float _Complex, dotc)                   \
    DEFINE_FORTRAN_DOT(zdotu, suffix, integer, ISOBIT_C128, double _Complex, dotu)                 \
    DEFINE_FORTRAN_DOT(zdotc, suffix, integer, ISOBIT_C128, double _Complex, dotc)

DEFINE_FORTRAN_DOTS(_, int32_t)
DEFINE_FORTRAN_DOTS(_64_, int64_t)
