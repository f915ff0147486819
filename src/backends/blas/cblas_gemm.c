/* An isobit product as a call to cblas_?gemm. */
#include <math.h>

#include "backends/blas/cblas.h"
#include "dense/blas_form.h"
#include "numerics/nan.h"

enum { ROW_MAJOR = 101, PLAIN = 111, TRANSPOSED = 112 };

/* Why CBLAS cannot express the product, or NULL. */
static const char *layout_refusal(const cblas_library *library, const isobit_product *p) {
    if (p->packed_columns) return "CBLAS cannot read a packed operand";
    if (!isobit_product_is_whole(p)) return "CBLAS has no product for one triangle";
    if (((uintptr_t)p->a | (uintptr_t)p->b | (uintptr_t)p->c) % isobit_element_size(p->precision))
        return "CBLAS needs aligned elements";
    isobit_product copy = *p;
    isobit_blas_operand operands[3];
    return isobit_to_blas_form(&copy, library->max_size, operands)
               ? NULL
               : "CBLAS cannot express these strides";
}

static void make_nans_canonical(const isobit_product *p) {
    for (int64_t i = 0; i < p->m; i++) {
        if (p->precision == ISOBIT_F32) {
            float *row = (float *)p->c + i * p->c_strides.row;
            for (int64_t j = 0; j < p->n; j++) row[j] = isnan(row[j]) ? ISOBIT_NAN_F32 : row[j];
        } else {
            double *row = (double *)p->c + i * p->c_strides.row;
            for (int64_t j = 0; j < p->n; j++) row[j] = isnan(row[j]) ? ISOBIT_NAN_F64 : row[j];
        }
    }
}

void isobit_cblas_multiply(const cblas_library *library, const isobit_product *product) {
    isobit_product p = *product;
    isobit_blas_operand it[3];
    isobit_to_blas_form(&p, library->max_size, it);
    int op_a = it[0].transposed ? TRANSPOSED : PLAIN, op_b = it[1].transposed ? TRANSPOSED : PLAIN;
    cblas_int m = (cblas_int)p.m, n = (cblas_int)p.n, k = (cblas_int)p.k;
    cblas_int lda = (cblas_int)it[0].leading, ldb = (cblas_int)it[1].leading;
    cblas_int ldc = (cblas_int)it[2].leading;
    if (p.precision == ISOBIT_F32)
        library->sgemm(ROW_MAJOR, op_a, op_b, m, n, k, (float)p.alpha, p.a, lda, p.b, ldb,
                       (float)p.beta, p.c, ldc);
    else
        library->dgemm(ROW_MAJOR, op_a, op_b, m, n, k, p.alpha, p.a, lda, p.b, ldb, p.beta, p.c,
                       ldc);
    make_nans_canonical(&p);
}

const char *isobit_cblas_refuses(const cblas_library *library, const isobit_request *request) {
    for (int i = 0; i < 3; i++)
        if (request->shape[i] > library->max_size) return "past the library's 32-bit integers";
    return NULL;
}

isobit_status isobit_cblas_gemm(const cblas_library *library, const isobit_product *whole,
                                isobit_context *context) {
    if (whole->batch == 0 || whole->k == 0)
        return ISOBIT_SCALAR_VARIANT(isobit_reference_gemm, whole->precision)(whole, context);
    context->refusal = layout_refusal(library, whole);
    if (context->refusal) return ISOBIT_ERROR_BACKEND;
    context->threads_used = 0;
    context->total_work = isobit_product_work(whole);
    isobit_worker worker = {.context = context};
    for (int64_t member = 0; member < whole->batch; member++) {
        isobit_product p = *whole;
        isobit_select_member(&p, member);
        isobit_cblas_multiply(library, &p);
        if (!isobit_advance(&worker, p.m * p.n * p.k)) return ISOBIT_CANCELLED;
    }
    return ISOBIT_OK;
}
