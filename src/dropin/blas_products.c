/* The products of level 3 with general, symmetric and Hermitian matrices. */
#include "dropin/direct.h"
#include "dropin/products.h"

/* clang-format off */
#define PRODUCT_ROUTINES(ROUTINE)                                                                  \
    ROUTINE(gemm, BOTH, ALL(sgemm, dgemm, cgemm, zgemm), VOID, (ORDER, order), (TRANS, trans_a),   \
            (TRANS, trans_b), (INT, m), (INT, n), (INT, k), GEMM_OPERANDS)                         \
    ROUTINE(gemmt, BOTH, ALL(sgemmt, dgemmt, cgemmt, zgemmt), VOID, GEMMT)                         \
    ROUTINE(gemmtr, BOTH, ALL(sgemmtr, dgemmtr, cgemmtr, zgemmtr), VOID, GEMMT)                    \
    ROUTINE(symm, BOTH, ALL(ssymm, dsymm, csymm, zsymm), VOID, SYMM)                               \
    ROUTINE(hemm, BOTH, COMPLEX(chemm, zhemm), VOID, SYMM)                                         \
    ROUTINE(syrk, BOTH, ALL(ssyrk, dsyrk, csyrk, zsyrk), VOID, UPDATE, (SCALAR, alpha), (IN, a),   \
            (INT, lda), (SCALAR, beta), (OUT, c), (INT, ldc))                                      \
    ROUTINE(herk, BOTH, COMPLEX(cherk, zherk), VOID, UPDATE, (PART, alpha), (IN, a), (INT, lda),   \
            (PART, beta), (OUT, c), (INT, ldc))                                                    \
    ROUTINE(syr2k, BOTH, ALL(ssyr2k, dsyr2k, csyr2k, zsyr2k), VOID, UPDATE, GEMM_OPERANDS)         \
    ROUTINE(her2k, BOTH, COMPLEX(cher2k, zher2k), VOID, UPDATE, (SCALAR, alpha), (IN, a),          \
            (INT, lda), (IN, b), (INT, ldb), (PART, beta), (OUT, c), (INT, ldc))
#define GEMMT (ORDER, order), (UPLO, uplo), (TRANS, trans_a), (TRANS, trans_b), (INT, n), (INT, k), \
              GEMM_OPERANDS
#define SYMM (ORDER, order), (SIDE, side), (UPLO, uplo), (INT, m), (INT, n), GEMM_OPERANDS
#define UPDATE (ORDER, order), (UPLO, uplo), (TRANS, trans), (INT, n), (INT, k)
/* clang-format on */

BLAS_EXPORT(PRODUCT_ROUTINES)

/* The fields that two routines' arguments share. */
#define A_AND_C(call)                                                                              \
    .order = (call)->order, .uplo = (call)->uplo, .n = (call)->n, .alpha = (call)->alpha,          \
    .a = (call)->a, .lda = (call)->lda, .beta = (call)->beta, .c = (call)->c, .ldc = (call)->ldc
#define AND_B(call) .b = (call)->b, .ldb = (call)->ldb

/* The triangle in a matrix's memory, as it is read by columns or else by rows. */
static isobit_part triangle_in(char order, char uplo, bool by_rows) {
    return is_letter(uplo, 'L') != ((order == 'R') != by_rows) ? ISOBIT_PART_LOWER
                                                               : ISOBIT_PART_UPPER;
}

void blas_gemm(const blas_caller *caller, blas_gemm_args *call) {
    general_product product = GENERAL_PRODUCT(call, call->m);
    isobit_gemm_args args;
    if (blas_accept(caller, check_general_product(caller, &product, 0)) &&
        pose_general_product(caller, &product, &args))
        blas_multiply(caller, &args);
}

/* `uplo` comes first, and there is no m, so the positions up to n's are one more than gemm's. */
void blas_gemmt(const blas_caller *caller, blas_gemmt_args *call) {
    general_product product = GENERAL_PRODUCT(call, call->n);
    int bad = check_general_product(caller, &product, 1);
    if (bad != BAD_ORDER) bad = !triangle_of(call->uplo) ? 1 : bad + (bad > 0 && bad < 4);
    isobit_gemm_args args;
    if (!blas_accept(caller, bad) || !pose_general_product(caller, &product, &args)) return;
    args.part = triangle_in(call->order, call->uplo, true);
    blas_multiply(caller, &args);
}

void blas_gemmtr(const blas_caller *caller, blas_gemmtr_args *call) {
    blas_gemmt(caller, &(blas_gemmt_args){A_AND_C(call), AND_B(call), .k = call->k,
                                          .trans_a = call->trans_a, .trans_b = call->trans_b});
}

/* Up to this order, the drop-in itself poses a structured product as GEMM. */
enum { MOST_POSED_ORDER = 16 };

static void multiply_filled_in(const blas_caller *caller,
                               const isobit_symmetric_multiply_args *args) {
    _Alignas(ISOBIT_CACHE_LINE) double whole[2 * MOST_POSED_ORDER * MOST_POSED_ORDER];
    blas_direct[caller->precision].fill_in(args, whole);
    const isobit_matrix a = blas_matrix(whole, args->a.rows, args->a.rows, args->a.rows);
    const isobit_matrix left = args->side == ISOBIT_LEFT ? a : args->b;
    const isobit_matrix right = args->side == ISOBIT_LEFT ? args->b : a;
    blas_multiply(caller, &(isobit_gemm_args){.m = args->c.columns,
                                              .n = args->c.rows,
                                              .k = a.rows,
                                              .alpha = args->alpha,
                                              .beta = args->beta,
                                              .a = right.data,
                                              .a_strides = column_major(right.leading, true),
                                              .b = left.data,
                                              .b_strides = column_major(left.leading, true),
                                              .c = args->c.data,
                                              .c_strides = column_major(args->c.leading, true),
                                              .alpha_imaginary = args->alpha_imaginary,
                                              .beta_imaginary = args->beta_imaginary});
}

static void multiply_symmetric(const blas_caller *caller, const blas_symm_args *call,
                               bool hermitian) {
    const bool by_rows = call->order == 'R', left = is_letter(call->side, 'L') != by_rows;
    const int64_t m = by_rows ? call->n : call->m, n = by_rows ? call->m : call->n;
    const int64_t order = left ? m : n;
    int bad = !call->order                                                 ? BAD_ORDER
              : !is_letter(call->side, 'L') && !is_letter(call->side, 'R') ? 1
              : !triangle_of(call->uplo)                                   ? 2
              : m < 0                                                      ? 3
              : n < 0                                                      ? 4
              : is_too_short(call->lda, order)                             ? 7
              : is_too_short(call->ldb, m)                                 ? 9
              : is_too_short(call->ldc, m)                                 ? 12
                                                                           : VALID;
    if (!blas_accept(caller, bad)) return;
    isobit_symmetric_multiply_args args = {sizeof args,
                                           caller->precision,
                                           triangle_in(call->order, call->uplo, false),
                                           hermitian,
                                           left ? ISOBIT_LEFT : ISOBIT_RIGHT,
                                           1,
                                           .a = blas_matrix(call->a, order, order, call->lda),
                                           .b = blas_matrix(call->b, m, n, call->ldb),
                                           .c = blas_matrix(call->c, m, n, call->ldc)};
    LOAD_FACTORS(args, caller, call->alpha, call->beta, false);
    if (m == 0 || n == 0 || LEAVES_C_ALONE(args, order)) return;
    if (order <= MOST_POSED_ORDER && args.alpha != 0 && is_gate_open()) {
        multiply_filled_in(caller, &args);
        return;
    }
    blas_service service;
    blas_begin(caller, (double)m * (double)n * (double)order, &service);
    blas_end(caller, &service, isobit_symmetric_multiply(&args));
}

void blas_symm(const blas_caller *caller, blas_symm_args *call) {
    multiply_symmetric(caller, call, false);
}

void blas_hemm(const blas_caller *caller, blas_hemm_args *call) {
    multiply_symmetric(
        caller, &(blas_symm_args){A_AND_C(call), AND_B(call), .side = call->side, .m = call->m},
        true);
}

/* Whether A, read by columns, has a row for each term. */
static bool has_terms_down(const blas_syr2k_args *call) {
    return is_transposed(call->trans) != (call->order == 'R');
}

/* The first bad argument of an update, up to lda. */
static int check_update(const blas_caller *caller, const blas_syr2k_args *call, bool hermitian) {
    const bool is_known = is_complex(caller) ? is_letter(call->trans, 'N') ||
                                                   is_letter(call->trans, hermitian ? 'C' : 'T')
                                             : is_trans_letter(caller, call->trans);
    return !call->order                                                        ? BAD_ORDER
           : !triangle_of(call->uplo)                                          ? 1
           : !is_known                                                         ? 2
           : call->n < 0                                                       ? 3
           : call->k < 0                                                       ? 4
           : is_too_short(call->lda, has_terms_down(call) ? call->k : call->n) ? 7
                                                                               : VALID;
}

/* A B^T or A B^H on C's triangle, posed by rows, without its factors. */
static isobit_gemm_args pose_update(const blas_syr2k_args *call, bool hermitian, const void *b,
                                    int64_t ldb) {
    const bool down = has_terms_down(call);
    return (isobit_gemm_args){.part = triangle_in(call->order, call->uplo, true),
                              .m = call->n,
                              .n = call->n,
                              .k = call->k,
                              .a = b,
                              .a_strides = column_major(ldb, down),
                              .b = call->a,
                              .b_strides = column_major(call->lda, !down),
                              .c = call->c,
                              .c_strides = column_major(call->ldc, true),
                              .conjugate_a = hermitian && !down,
                              .conjugate_b = hermitian && down};
}

/* A real beta has kept the diagonal's imaginary parts from the real ones. */
static void make_diagonal_real(const blas_caller *caller, const blas_syr2k_args *call) {
    for (int64_t i = 0; i < call->n; i++)
        store_real(isobit_part_type(caller->precision), call->c, 2 * i * (call->ldc + 1) + 1, 0);
}

static void update_by_one(const blas_caller *caller, const blas_syr2k_args *call, bool hermitian) {
    const int bad = check_update(caller, call, hermitian);
    if (!blas_accept(caller, bad == VALID && is_too_short(call->ldc, call->n) ? 10 : bad)) return;
    isobit_gemm_args args = pose_update(call, hermitian, call->a, call->lda);
    args.alpha = load_part(caller, call->alpha), args.beta = load_part(caller, call->beta);
    if (!hermitian) LOAD_FACTORS(args, caller, call->alpha, call->beta, false);
    if (call->n == 0 || LEAVES_C_ALONE(args, call->k)) return;
    blas_multiply(caller, &args);
    if (hermitian) make_diagonal_real(caller, call);
}

/* The two products of isobit_symmetric_update, which count as one call. */
static void multiply_both_ways(const blas_caller *caller, const blas_syr2k_args *call,
                               const isobit_symmetric_update_args *update) {
    isobit_gemm_args args = pose_update(call, update->hermitian, call->b, call->ldb);
    args.alpha = update->alpha, args.alpha_imaginary = update->alpha_imaginary;
    args.beta = update->beta, args.beta_imaginary = update->beta_imaginary;
    blas_multiply(caller, &args);
    SWAP(args.a, args.b);
    args.a_strides = column_major(call->lda, update->transposed);
    args.b_strides = column_major(call->ldb, !update->transposed);
    if (update->hermitian) args.alpha_imaginary = -args.alpha_imaginary;
    args.beta = 1, args.beta_imaginary = 0;
    blas_multiply(caller, &args);
    blas_served--;
    if (update->hermitian) make_diagonal_real(caller, call);
}

static void update_by_two(const blas_caller *caller, const blas_syr2k_args *call, bool hermitian) {
    const bool down = has_terms_down(call);
    const int64_t n = call->n, rows = down ? call->k : n, columns = down ? n : call->k;
    int bad = check_update(caller, call, hermitian);
    if (bad == VALID)
        bad = is_too_short(call->ldb, rows) ? 9 : is_too_short(call->ldc, n) ? 12 : VALID;
    if (!blas_accept(caller, bad)) return;
    isobit_symmetric_update_args args = {sizeof args,
                                         caller->precision,
                                         triangle_in(call->order, call->uplo, false),
                                         hermitian,
                                         down,
                                         1,
                                         .a = blas_matrix(call->a, rows, columns, call->lda),
                                         .b = blas_matrix(call->b, rows, columns, call->ldb),
                                         .c = blas_matrix(call->c, n, n, call->ldc)};
    LOAD_FACTORS(args, caller, call->alpha, call->beta, hermitian);
    if (n == 0 || LEAVES_C_ALONE(args, call->k)) return;
    if (hermitian && call->order == 'R') args.alpha_imaginary = -args.alpha_imaginary;
    if (n <= MOST_POSED_ORDER && call->k > 0 && args.alpha != 0 && is_gate_open()) {
        multiply_both_ways(caller, call, &args);
        return;
    }
    blas_service service;
    blas_begin(caller, (double)n * (double)n * (double)call->k, &service);
    blas_end(caller, &service, isobit_symmetric_update(&args));
}

#define AS_SYR2K(call, ...)                                                                        \
    &(blas_syr2k_args) { A_AND_C(call), .trans = (call)->trans, .k = (call)->k, __VA_ARGS__ }

void blas_syrk(const blas_caller *caller, blas_syrk_args *call) {
    update_by_one(caller, AS_SYR2K(call, .b = NULL), false);
}

void blas_herk(const blas_caller *caller, blas_herk_args *call) {
    update_by_one(caller, AS_SYR2K(call, .b = NULL), true);
}

void blas_syr2k(const blas_caller *caller, blas_syr2k_args *call) {
    update_by_two(caller, call, false);
}

void blas_her2k(const blas_caller *caller, blas_her2k_args *call) {
    update_by_two(caller, AS_SYR2K(call, AND_B(call)), true);
}
