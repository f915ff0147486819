/* Level 2 of BLAS, but for gemv. Read by columns, a row-major matrix is its transpose. */
#include "dropin/arguments.h"
#include "dropin/direct.h"

/* clang-format off */
#define HERMITIAN  (ORDER, order), (UPLO, uplo), (INT, n)
#define TRIANGULAR (ORDER, order), (UPLO, uplo), (TRANS, trans), (DIAG, diag), (INT, n)
#define FULL_A     (OUT, a), (INT, lda)
#define VECTOR_X   (OUT, x), (INT, incx)
#define VECTOR_Y   (OUT, y), (INT, incy)
#define LEVEL_2_ROUTINES(ROUTINE)                                                                  \
    ROUTINE(gbmv, BOTH, ALL(sgbmv, dgbmv, cgbmv, zgbmv), VOID,                                     \
            (ORDER, order), (TRANS, trans), (INT, m), (INT, n), (INT, kl), (INT, ku),              \
            (SCALAR, alpha), FULL_A, VECTOR_X, (SCALAR, beta), VECTOR_Y)                           \
    ROUTINE(hemv, BOTH, ALL(ssymv, dsymv, chemv, zhemv), VOID,                                     \
            HERMITIAN, (SCALAR, alpha), FULL_A, VECTOR_X, (SCALAR, beta), VECTOR_Y)                \
    ROUTINE(hbmv, BOTH, ALL(ssbmv, dsbmv, chbmv, zhbmv), VOID,                                     \
            HERMITIAN, (INT, k), (SCALAR, alpha), FULL_A, VECTOR_X, (SCALAR, beta), VECTOR_Y)      \
    ROUTINE(hpmv, BOTH, ALL(sspmv, dspmv, chpmv, zhpmv), VOID,                                     \
            HERMITIAN, (SCALAR, alpha), (OUT, a), VECTOR_X, (SCALAR, beta), VECTOR_Y)              \
    ROUTINE(trmv, BOTH, ALL(strmv, dtrmv, ctrmv, ztrmv), VOID, TRIANGULAR, FULL_A, VECTOR_X)       \
    ROUTINE(trsv, BOTH, ALL(strsv, dtrsv, ctrsv, ztrsv), VOID, TRIANGULAR, FULL_A, VECTOR_X)       \
    ROUTINE(tbmv, BOTH, ALL(stbmv, dtbmv, ctbmv, ztbmv), VOID,                                     \
            TRIANGULAR, (INT, k), FULL_A, VECTOR_X)                                                \
    ROUTINE(tbsv, BOTH, ALL(stbsv, dtbsv, ctbsv, ztbsv), VOID,                                     \
            TRIANGULAR, (INT, k), FULL_A, VECTOR_X)                                                \
    ROUTINE(tpmv, BOTH, ALL(stpmv, dtpmv, ctpmv, ztpmv), VOID, TRIANGULAR, (OUT, a), VECTOR_X)     \
    ROUTINE(tpsv, BOTH, ALL(stpsv, dtpsv, ctpsv, ztpsv), VOID, TRIANGULAR, (OUT, a), VECTOR_X)     \
    ROUTINE(geru, BOTH, ALL(sger, dger, cgeru, zgeru), VOID,                                       \
            (ORDER, order), (INT, m), (INT, n), (SCALAR, alpha), VECTOR_X, VECTOR_Y, FULL_A)       \
    ROUTINE(gerc, BOTH, COMPLEX(cgerc, zgerc), VOID,                                               \
            (ORDER, order), (INT, m), (INT, n), (SCALAR, alpha), VECTOR_X, VECTOR_Y, FULL_A)       \
    ROUTINE(her, BOTH, ALL(ssyr, dsyr, cher, zher), VOID,                                          \
            HERMITIAN, (PART, alpha), VECTOR_X, FULL_A)                                            \
    ROUTINE(hpr, BOTH, ALL(sspr, dspr, chpr, zhpr), VOID,                                          \
            HERMITIAN, (PART, alpha), VECTOR_X, (OUT, a))                                          \
    ROUTINE(her2, BOTH, ALL(ssyr2, dsyr2, cher2, zher2), VOID,                                     \
            HERMITIAN, (SCALAR, alpha), VECTOR_X, VECTOR_Y, FULL_A)                                \
    ROUTINE(hpr2, BOTH, ALL(sspr2, dspr2, chpr2, zhpr2), VOID,                                     \
            HERMITIAN, (SCALAR, alpha), VECTOR_X, VECTOR_Y, (OUT, a))
/* clang-format on */

BLAS_EXPORT(LEVEL_2_ROUTINES)

/* What any of them is given, as its caller gave it. */
typedef struct routine {
    isobit_matrix_vector_operation operation;
    isobit_storage storage;
    char order, uplo, trans, diag;
    int64_t m, n, kl, ku, lda; /* a triangle has n alone, and its band kl alone */
    const void *alpha, *beta;
    void *a;
    isobit_vector x, y;
    bool conjugate_x, conjugate_y;
} routine;

static inline bool has_triangle(const routine *it) {
    return it->operation != ISOBIT_BAND_PRODUCT && it->operation != ISOBIT_GENERAL_UPDATE;
}

static inline bool is_triangular(const routine *it) {
    return it->operation == ISOBIT_TRIANGULAR_PRODUCT ||
           it->operation == ISOBIT_TRIANGULAR_SOLUTION;
}

static inline bool has_y(const routine *it) {
    return !is_triangular(it) && it->operation != ISOBIT_HERMITIAN_UPDATE;
}

/* A transposed Hermitian matrix is the conjugate, so its updates take conjugate vectors. */
INLINE void pose_by_columns(const blas_caller *caller, routine *it) {
    if (!has_triangle(it)) {
        SWAP(it->m, it->n);
        SWAP(it->kl, it->ku);
    } else if (is_update(it->operation)) {
        it->conjugate_x = it->conjugate_y = true;
    }
    if (it->operation == ISOBIT_GENERAL_UPDATE ||
        (it->operation == ISOBIT_HERMITIAN_RANK_2_UPDATE && is_complex(caller))) {
        SWAP(it->x, it->y);
        SWAP(it->conjugate_x, it->conjugate_y);
    }
}

/* Goes through the arguments in Fortran's order, which all the routines share. */
INLINE int first_bad_argument(const blas_caller *caller, const routine *it) {
    const bool is_band = it->storage == ISOBIT_STORED_BAND, updates = is_update(it->operation);
    const bool has_lda = it->storage != ISOBIT_STORED_PACKED;
    int at = 0;
    if (!it->order) return BAD_ORDER;
    if (has_triangle(it) && (++at, !triangle_of(it->uplo))) return at;
    if ((is_triangular(it) || it->operation == ISOBIT_BAND_PRODUCT) &&
        (++at, !is_trans_letter(caller, it->trans)))
        return at;
    if (is_triangular(it) && (++at, !is_letter(it->diag, 'N') && !is_letter(it->diag, 'U')))
        return at;
    if (!has_triangle(it) && (++at, it->m < 0)) return at;
    if (++at, it->n < 0) return at;
    if (is_band && (++at, it->kl < 0)) return at;
    if (is_band && !has_triangle(it) && (++at, it->ku < 0)) return at;
    at += !is_triangular(it); /* alpha */
    const int64_t height = is_band ? it->kl + it->ku + 1 : has_triangle(it) ? it->n : it->m;
    const bool bad_lda = has_lda && is_too_short(it->lda, height);
    if (!updates && (at += 1 + has_lda, bad_lda)) return at;
    if (at += 2, it->x.increment == 0) return at;
    if (has_y(it) && (at += 2 + !updates, it->y.increment == 0)) return at;
    return bad_lda ? at + 2 : VALID;
}

__attribute__((noinline)) static void serve_in_library(const blas_caller *caller,
                                                       const isobit_matrix_vector_args *args) {
    blas_service service;
    blas_begin(caller, stored_elements(args), &service);
    isobit_status status = isobit_apply_matrix_vector(args);
    if (status == ISOBIT_ERROR_MEMORY && isobit_max(args->rows, args->columns) <= ONE_PIECE_ORDER) {
        blas_plain_kernels(caller->precision).matrix_vector(args);
        status = ISOBIT_OK;
    }
    blas_end(caller, &service, status);
}

INLINE void serve(const blas_caller *caller, routine it) {
    const bool by_rows = it.order == 'R';
    if (by_rows) pose_by_columns(caller, &it);
    const int bad = first_bad_argument(caller, &it);
    if (bad != VALID) {
        blas_report(caller, bad);
        return;
    }
    if (has_triangle(&it)) it.m = it.n;
    if (it.m == 0 || it.n == 0) return;
    const bool upper = has_triangle(&it) && is_letter(it.uplo, 'U') != by_rows;
    isobit_matrix_vector_args args = {.struct_size = sizeof args,
                                      .precision = caller->precision,
                                      .operation = it.operation,
                                      .storage = it.storage,
                                      .triangle = upper               ? ISOBIT_PART_UPPER
                                                  : has_triangle(&it) ? ISOBIT_PART_LOWER
                                                                      : 0,
                                      .reading =
                                          reading_of(it.trans) ^ (by_rows ? ISOBIT_TRANSPOSED : 0),
                                      .unit_diagonal = is_letter(it.diag, 'U'),
                                      .conjugate_x = it.conjugate_x,
                                      .conjugate_y = it.conjugate_y,
                                      .rows = it.m,
                                      .columns = it.n,
                                      .below = upper ? 0 : it.kl,
                                      .above = upper ? it.kl : it.ku,
                                      .alpha = it.alpha,
                                      .beta = it.beta,
                                      .a = it.a,
                                      .leading = it.lda};
    args.x = blas_vector(caller, it.x.data, x_length(&args), it.x.increment);
    args.y = blas_vector(caller, it.y.data, y_length(&args), it.y.increment);
    if (isobit_max(it.m, it.n) <= ONE_PIECE_ORDER &&
        (!is_update(it.operation) || it.m * it.n < ALWAYS_ONE_THREAD) && goes_directly())
        blas_direct[caller->precision].matrix_vector(&args);
    else
        serve_in_library(caller, &args);
}

/* Defines a routine by its operation, its storage, and the fields that not all have. */
#define DEFINE(stem, OPERATION, STORAGE, ...)                                                      \
    void blas_##stem(const blas_caller *caller, blas_##stem##_args *call) {                        \
        serve(caller,                                                                              \
              (routine){ISOBIT_##OPERATION, ISOBIT_STORED_##STORAGE, call->order, .n = call->n,    \
                        .a = call->a, .x = {call->x, call->incx}, __VA_ARGS__});                   \
    }

#define TRIANGLE .uplo = call->uplo
#define LETTERS TRIANGLE, .trans = call->trans, .diag = call->diag
#define LDA .lda = call->lda
#define K_AND_LDA .kl = call->k, LDA
#define ALPHA_AND_Y .alpha = call->alpha, .y = {call->y, call->incy}
#define BETA .beta = call->beta

DEFINE(gbmv, BAND_PRODUCT, BAND, .trans = call->trans, .m = call->m, .kl = call->kl, .ku = call->ku,
       LDA, ALPHA_AND_Y, BETA)
DEFINE(hemv, HERMITIAN_PRODUCT, FULL, TRIANGLE, LDA, ALPHA_AND_Y, BETA)
DEFINE(hbmv, HERMITIAN_PRODUCT, BAND, TRIANGLE, K_AND_LDA, ALPHA_AND_Y, BETA)
DEFINE(hpmv, HERMITIAN_PRODUCT, PACKED, TRIANGLE, ALPHA_AND_Y, BETA)
DEFINE(trmv, TRIANGULAR_PRODUCT, FULL, LETTERS, LDA)
DEFINE(tbmv, TRIANGULAR_PRODUCT, BAND, LETTERS, K_AND_LDA)
DEFINE(tpmv, TRIANGULAR_PRODUCT, PACKED, LETTERS)
DEFINE(trsv, TRIANGULAR_SOLUTION, FULL, LETTERS, LDA)
DEFINE(tbsv, TRIANGULAR_SOLUTION, BAND, LETTERS, K_AND_LDA)
DEFINE(tpsv, TRIANGULAR_SOLUTION, PACKED, LETTERS)
DEFINE(geru, GENERAL_UPDATE, FULL, .m = call->m, LDA, ALPHA_AND_Y)
DEFINE(gerc, GENERAL_UPDATE, FULL, .m = call->m, LDA, ALPHA_AND_Y, .conjugate_y = true)
DEFINE(her, HERMITIAN_UPDATE, FULL, TRIANGLE, LDA, .alpha = call->alpha)
DEFINE(hpr, HERMITIAN_UPDATE, PACKED, TRIANGLE, .alpha = call->alpha)
DEFINE(her2, HERMITIAN_RANK_2_UPDATE, FULL, TRIANGLE, LDA, ALPHA_AND_Y)
DEFINE(hpr2, HERMITIAN_RANK_2_UPDATE, PACKED, TRIANGLE, ALPHA_AND_Y)
