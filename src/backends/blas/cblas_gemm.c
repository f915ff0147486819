/* An isobit product as a call to cblas_?gemm. */
#include "backends/blas/cblas.h"
#include "dense/blas_form.h"

/* Why CBLAS cannot express the product, or NULL. */
static const char *layout_refusal(const cblas_library *library, const isobit_product *p) {
    if (p->packed_columns) return "CBLAS cannot read a packed operand";
    if (!isobit_product_is_whole(p)) return "CBLAS has no product for one triangle";
    if (((uintptr_t)p->a | (uintptr_t)p->b | (uintptr_t)p->c) &
        (isobit_element_size(p->precision) - 1))
        return "CBLAS needs aligned elements";
    isobit_product copy = *p;
    isobit_blas_operand operands[3];
    return isobit_to_blas_form(&copy, library->max_size, operands)
               ? NULL
               : "CBLAS cannot express these strides";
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
        ISOBIT_SCALAR_VARIANT(isobit_cblas_multiply, p.precision)(library, &p);
        if (!isobit_advance(&worker, p.m * p.n * p.k)) return ISOBIT_CANCELLED;
    }
    return ISOBIT_OK;
}
