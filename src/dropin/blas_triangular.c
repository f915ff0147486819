/* Products and solutions with a triangle and a matrix. */
#include "dropin/arguments.h"
#include "dropin/direct.h"

/* clang-format off */
#define TRIANGULAR_ROUTINES(ROUTINE)                                                               \
    ROUTINE(trsm, BOTH, ALL(strsm, dtrsm, ctrsm, ztrsm), VOID, PARAMETERS)                         \
    ROUTINE(trmm, BOTH, ALL(strmm, dtrmm, ctrmm, ztrmm), VOID, PARAMETERS)
#define PARAMETERS (ORDER, order), (SIDE, side), (UPLO, uplo), (TRANS, trans), (DIAG, diag),       \
                   (INT, m), (INT, n), (SCALAR, alpha), (IN, a), (INT, lda), (OUT, b), (INT, ldb)
/* clang-format on */

BLAS_EXPORT(TRIANGULAR_ROUTINES)

/* Read by rows, every matrix is transposed, so the side and the triangle change. */
static void serve(const blas_caller *caller, const blas_trsm_args *call, bool solving) {
    const bool by_rows = call->order == 'R', left = is_letter(call->side, 'L') != by_rows;
    const bool lower = is_letter(call->uplo, 'L') != by_rows, unit = is_letter(call->diag, 'U');
    const int64_t m = by_rows ? call->n : call->m, n = by_rows ? call->m : call->n;
    const int64_t order = left ? m : n;
    int bad = !call->order                                                 ? BAD_ORDER
              : !is_letter(call->side, 'L') && !is_letter(call->side, 'R') ? 1
              : !triangle_of(call->uplo)                                   ? 2
              : !is_trans_letter(caller, call->trans)                      ? 3
              : !unit && !is_letter(call->diag, 'N')                       ? 4
              : m < 0                                                      ? 5
              : n < 0                                                      ? 6
              : is_too_short(call->lda, order)                             ? 9
              : is_too_short(call->ldb, m)                                 ? 11
                                                                           : VALID;
    if (bad != VALID) {
        blas_report(caller, bad);
        return;
    }
    if (m == 0 || n == 0) return;
    const isobit_precision part = isobit_part_type(caller->precision);
    isobit_triangular_args args = {sizeof args,
                                   caller->precision,
                                   left ? ISOBIT_LEFT : ISOBIT_RIGHT,
                                   lower ? ISOBIT_PART_LOWER : ISOBIT_PART_UPPER,
                                   reading_of(call->trans),
                                   unit,
                                   1,
                                   load_real(part, call->alpha, 0),
                                   is_complex(caller) ? load_real(part, call->alpha, 1) : 0,
                                   blas_matrix(call->a, order, order, call->lda),
                                   .b = blas_matrix(call->b, m, n, call->ldb)};
    if (IS_DONE_DIRECTLY(caller, triangular, &args, solving)) return;
    blas_service service;
    blas_begin(caller, (double)m * (double)n * (double)order / 2, &service);
    blas_end(caller, &service,
             solving ? isobit_triangular_solve(&args) : isobit_triangular_multiply(&args));
}

void blas_trsm(const blas_caller *caller, blas_trsm_args *call) { serve(caller, call, true); }

void blas_trmm(const blas_caller *caller, blas_trmm_args *call) {
    serve(caller,
          &(blas_trsm_args){call->order, call->side, call->uplo, call->trans, call->diag, call->m,
                            call->n, call->alpha, call->a, call->lda, call->b, call->ldb, NULL},
          false);
}
