/* Level 1 of BLAS, but for the dot products that are GEMM's. No routine here has a bad argument. */
#include "dropin/arguments.h"
#include "dropin/direct.h"
#include "dropin/givens.h"

/* clang-format off */
#define X_READ    (IN, x), (INT, incx)
#define X_AND_Y   (OUT, x), (INT, incx), (OUT, y), (INT, incy)
#define SHORTCUT_ROUTINES(ROUTINE)                                                                 \
    ROUTINE(copy, BOTH, ALL(scopy, dcopy, ccopy, zcopy), VOID, (INT, n), X_AND_Y)                  \
    ROUTINE(swap, BOTH, ALL(sswap, dswap, cswap, zswap), VOID, (INT, n), X_AND_Y)                  \
    ROUTINE(nrm2, BOTH, ALL(snrm2, dnrm2, scnrm2, dznrm2), PART, (INT, n), X_READ)                 \
    ROUTINE(asum, BOTH, ALL(sasum, dasum, scasum, dzasum), PART, (INT, n), X_READ)
#define LEVEL_1_ROUTINES(ROUTINE)                                                                  \
    ROUTINE(scal, BOTH, ALL(sscal, dscal, cscal, zscal), VOID,                                     \
            (INT, n), (SCALAR, alpha), (OUT, x), (INT, incx))                                      \
    ROUTINE(real_scal, BOTH, COMPLEX(csscal, zdscal), VOID,                                        \
            (INT, n), (PART, alpha), (OUT, x), (INT, incx))                                        \
    ROUTINE(axpy, BOTH, ALL(saxpy, daxpy, caxpy, zaxpy), VOID, (INT, n), (SCALAR, alpha), X_AND_Y) \
    ROUTINE(axpby, BOTH, ALL(saxpby, daxpby, caxpby, zaxpby), VOID,                                \
            (INT, n), (SCALAR, alpha), X_READ, (SCALAR, beta), (OUT, y), (INT, incy))              \
    ROUTINE(rot, BOTH, ALL(srot, drot, csrot, zdrot), VOID,                                        \
            (INT, n), X_AND_Y, (PART, c), (PART, s))                                               \
    ROUTINE(rotm, BOTH, REAL(srotm, drotm), VOID, (INT, n), X_AND_Y, (IN, h))                      \
    ROUTINE(rotg, BOTH, ALL(srotg, drotg, crotg, zrotg), VOID,                                     \
            (OUT, a), (OUT, b), (OUT, c), (OUT, s))                                                \
    ROUTINE(rotmg, BOTH, REAL(srotmg, drotmg), VOID,                                               \
            (OUT, d1), (OUT, d2), (OUT, x), (PART, y), (OUT, h))                                   \
    ROUTINE(iamax, BOTH, ALL(isamax, idamax, icamax, izamax), INDEX, (INT, n), X_READ)             \
    ROUTINE(cabs1, BOTH, COMPLEX(scabs1, dcabs1), PART, (IN, x))                                   \
    ROUTINE(dsdot, BOTH, SINGLE(dsdot), DOUBLE, (INT, n), X_AND_Y)                                 \
    ROUTINE(sdsdot, BOTH, SINGLE(sdsdot), PART, (INT, n), (SCALAR, start), X_AND_Y)
/* clang-format on */

BLAS_EXPORT(LEVEL_1_ROUTINES)

/* These are so short that a symbol goes straight to its kernel. Moving data needs no float mode,
 * and numpy.linalg copies each column of each member of a stack, in and out. */
#undef BLAS_SHORTCUT
#define BLAS_SHORTCUT(stem, member, type, ...)                                                     \
    const blas_##stem##_args call = {BLAS_EACH(__VA_ARGS__)};                                      \
    if ((uint64_t)call.n < ALWAYS_ONE_THREAD) {                                                    \
        SHORTCUT_##stem(blas_direct[member].vector.of, type)                                       \
    }
#define SHORTCUT_copy(kernels, type) MOVE((kernels)[ISOBIT_VECTOR_COPY])
#define SHORTCUT_swap(kernels, type) MOVE((kernels)[ISOBIT_VECTOR_SWAP])
#define SHORTCUT_nrm2(kernels, type) REDUCE((kernels)[ISOBIT_VECTOR_NORM], type)
#define SHORTCUT_asum(kernels, type) REDUCE((kernels)[ISOBIT_VECTOR_SUM_OF_MAGNITUDES], type)
#define MOVE(kernel)                                                                               \
    if ((call.incx | call.incy) >= 0 && goes_directly()) {                                         \
        kernel(call.n, (isobit_vector){call.x, call.incx}, (isobit_vector){call.y, call.incy},     \
               NULL);                                                                              \
        return;                                                                                    \
    }
#define REDUCE(kernel, type)                                                                       \
    if (call.incx == 1 && blas_is_in_standard_mode() && goes_directly()) {                         \
        type sum;                                                                                  \
        kernel(call.n, (isobit_vector){(void *)call.x, 1}, (isobit_vector){0}, &sum);              \
        return sum;                                                                                \
    }

BLAS_EXPORT(SHORTCUT_ROUTINES)

/* It takes its arguments as a vector_operation_fn does. */
__attribute__((noinline)) static void serve_in_library(const blas_caller *caller,
                                                       isobit_vector_operation operation, int64_t n,
                                                       isobit_vector x, isobit_vector y,
                                                       void *other) {
    isobit_vector_args args = {sizeof args, caller->precision, operation, n, other, NULL, x, y,
                               other};
    if (operation == ISOBIT_VECTOR_COMBINE)
        args.alpha = ((const void **)other)[0], args.beta = ((const void **)other)[1];
    blas_service service;
    blas_begin(caller, (double)n, &service);
    isobit_status status = isobit_apply_vector(&args);
    if (status == ISOBIT_ERROR_MEMORY) {
        blas_plain_kernels(caller->precision).vector.of[operation](n, x, y, other);
        status = ISOBIT_OK;
    }
    blas_end(caller, &service, status);
}

/* Only a call that threads may share gains from the library. */
INLINE void serve(const blas_caller *caller, isobit_vector_operation operation, int64_t n,
                  isobit_vector x, isobit_vector y, const void *other) {
    if (n <= 0) return;
    if ((n < ALWAYS_ONE_THREAD || !may_be_shared(operation)) && goes_directly())
        blas_direct[caller->precision].vector.of[operation](n, x, y, (void *)other);
    else
        serve_in_library(caller, operation, n, x, y, (void *)other);
}

/* These read the `call` of a routine. */
#define X blas_vector(caller, call->x, call->n, call->incx)
#define Y blas_vector(caller, call->y, call->n, call->incy)
#define NONE ((isobit_vector){0})
#define SERVE(OPERATION, x, y, other) serve(caller, ISOBIT_VECTOR_##OPERATION, call->n, x, y, other)

void blas_copy(const blas_caller *caller, blas_copy_args *call) { SERVE(COPY, X, Y, NULL); }
void blas_swap(const blas_caller *caller, blas_swap_args *call) { SERVE(SWAP, X, Y, NULL); }
void blas_axpy(const blas_caller *caller, blas_axpy_args *call) { SERVE(ADD, X, Y, call->alpha); }

void blas_axpby(const blas_caller *caller, blas_axpby_args *call) {
    const void *both[] = {call->alpha, call->beta};
    SERVE(COMBINE, X, Y, (const void *)both);
}

void blas_scal(const blas_caller *caller, blas_scal_args *call) {
    if (call->incx > 0) SERVE(SCALE, NONE, X, call->alpha);
}

void blas_real_scal(const blas_caller *caller, blas_real_scal_args *call) {
    if (call->incx > 0) SERVE(SCALE_BY_REAL, NONE, X, call->alpha);
}

/* A 2 x 2 matrix by rows, in either real type. */
typedef union transform {
    float f32[4];
    double f64[4];
} transform;

INLINE transform transform_in(isobit_precision type, double a, double b, double c, double d) {
    if (type == ISOBIT_F64) return (transform){.f64 = {a, b, c, d}};
    return (transform){.f32 = {(float)a, (float)b, (float)c, (float)d}};
}

void blas_rot(const blas_caller *caller, blas_rot_args *call) {
    const isobit_precision type = isobit_part_type(caller->precision);
    const double c = load_real(type, call->c, 0), s = load_real(type, call->s, 0);
    const transform by = transform_in(type, c, s, -s, c);
    SERVE(TRANSFORM, X, Y, &by);
}

void blas_rotm(const blas_caller *caller, blas_rotm_args *call) {
    const isobit_precision type = caller->precision;
    const double form = load_real(type, call->h, 0);
    if (form == GIVENS_IDENTITY) return;
    const bool unit_diagonal = form == GIVENS_UNIT_DIAGONAL, unit_cross = form > 0;
    const transform by = transform_in(type, unit_diagonal ? 1 : load_real(type, call->h, 1),
                                      unit_cross ? 1 : load_real(type, call->h, 3),
                                      unit_cross ? -1 : load_real(type, call->h, 2),
                                      unit_diagonal ? 1 : load_real(type, call->h, 4));
    SERVE(TRANSFORM, X, Y, &by);
}

/* Counts and traces a routine that calls no formula. */
static void note_served(const blas_caller *caller) {
    if (goes_directly()) return;
    blas_service service;
    blas_begin(caller, 0, &service);
    blas_end(caller, &service, ISOBIT_OK);
}

void blas_rotg(const blas_caller *caller, blas_rotg_args *call) {
    static make_givens_fn *const by_type[ISOBIT_TYPE_SLOTS] =
        ISOBIT_VARIANTS(isobit_make_givens, scalar, ISOBIT_ALL_TYPES);
    note_served(caller);
    by_type[caller->precision](call->a, call->b, call->c, call->s);
}

void blas_rotmg(const blas_caller *caller, blas_rotmg_args *call) {
    note_served(caller);
    ISOBIT_SCALAR_VARIANT(isobit_make_modified_givens, caller->precision)
    (call->d1, call->d2, call->x, call->y, call->h);
}

void blas_nrm2(const blas_caller *caller, blas_nrm2_args *call) {
    SERVE(NORM, X, NONE, call->result);
}

void blas_asum(const blas_caller *caller, blas_asum_args *call) {
    if (call->incx > 0) SERVE(SUM_OF_MAGNITUDES, X, NONE, call->result);
}

void blas_cabs1(const blas_caller *caller, blas_cabs1_args *call) {
    serve(caller, ISOBIT_VECTOR_SUM_OF_MAGNITUDES, 1, blas_vector(caller, call->x, 1, 1), NONE,
          call->result);
}

void blas_iamax(const blas_caller *caller, blas_iamax_args *call) {
    if (call->n <= 0 || call->incx <= 0) return;
    SERVE(LARGEST_INDEX, X, NONE, call->result);
    *(int64_t *)call->result -= caller->is_cblas;
}

void blas_dsdot(const blas_caller *caller, blas_dsdot_args *call) {
    SERVE(WIDE_DOT, X, Y, call->result);
}

void blas_sdsdot(const blas_caller *caller, blas_sdsdot_args *call) {
    double sum = 0;
    SERVE(WIDE_DOT, X, Y, &sum);
    store_real(ISOBIT_F32, call->result, 0, load_real(ISOBIT_F32, call->start, 0) + sum);
}
