/* The definition of GEMM, bit for bit. Compiled once per type, without contraction: each
 * operator and each fma rounds once, to nearest even. */
#include "dense/product.h"
#include "numerics/element.h"

/* A run is one chain of fused multiply-adds that starts from +0. */
static real run_sum(const isobit_product *p, int64_t i, int64_t j, int64_t start) {
    int64_t length = isobit_min(ISOBIT_RUN, p->k - start);
    int64_t a_step = PARTS * p->a_strides.column, b_step = PARTS * p->b_strides.row;
    const real *a = (const real *)p->a + PARTS * i * p->a_strides.row + start * a_step;
    const real *b = (const real *)p->b + PARTS * j * p->b_strides.column + start * b_step;
    if (p->packed_columns) {
        b_step = ISOBIT_PANEL_BYTES / (int64_t)sizeof(real);
        b += isobit_packed_offset(start, length, p->packed_first + j, p->packed_columns, b_step);
    }
    real sum = 0;
    for (int64_t l = 0; l < length; l++) sum = real_fma(a[l * a_step], b[l * b_step], sum);
    return sum;
}

/* A group starts from its first run and adds the others in order. */
static real group_sum(const isobit_product *p, int64_t i, int64_t j, int64_t start) {
    int64_t end = isobit_min(start + ISOBIT_GROUP, p->k);
    real sum = run_sum(p, i, j, start);
    for (int64_t l = start + ISOBIT_RUN; l < end; l += ISOBIT_RUN) sum += run_sum(p, i, j, l);
    return sum;
}

/* The total starts from its first group and adds the others in order. */
static real total_sum(const isobit_product *p, int64_t i, int64_t j, isobit_worker *worker) {
    real sum = group_sum(p, i, j, 0);
    for (int64_t l = ISOBIT_GROUP; l < p->k && isobit_advance(worker, ISOBIT_GROUP);
         l += ISOBIT_GROUP)
        sum += group_sum(p, i, j, l);
    return sum;
}

/* The sum for one part, real (0) or imaginary (1), of each operand. */
static real sum_of_parts(const isobit_product *p, int a_part, int b_part, int64_t i, int64_t j,
                         isobit_worker *worker) {
    isobit_product parts = *p;
    parts.a += a_part * sizeof(real), parts.b += b_part * sizeof(real);
    return total_sum(&parts, i, j, worker);
}

/* A complex sum is made of four real ones. Conjugation changes only their signs. */
static element element_sum(const isobit_product *p, int64_t i, int64_t j, isobit_worker *worker) {
    real rr = total_sum(p, i, j, worker);
    if (PARTS == 1) return rr;
    real ri = sum_of_parts(p, 0, 1, i, j, worker), ir = sum_of_parts(p, 1, 0, i, j, worker);
    real ii = sum_of_parts(p, 1, 1, i, j, worker);
    return make_element(p->conjugate_a == p->conjugate_b ? rr - ii : rr + ii,
                        (p->conjugate_b ? -ri : ri) + (p->conjugate_a ? -ir : ir));
}

/* sum + i y x, for the imaginary part y of a factor. It is left out if it is zero. */
static element add_turned(element sum, real y, element x) {
    if (PARTS == 1 || y == 0) return sum;
    return make_element(real_fma(-y, imaginary_part(x), real_part(sum)),
                        real_fma(y, real_part(x), imaginary_part(sum)));
}

/* A zero factor drops its whole term, NaNs and all. (The entry point turns alpha = 0 to k = 0.) */
static element result(const isobit_product *p, int64_t i, int64_t j, const element *c,
                      isobit_worker *worker) {
    const real alpha = (real)p->alpha, beta = (real)p->beta;
    const bool reads_c = beta != 0 || p->beta_imaginary != 0;
    element sum = reads_c ? add_turned(times_real(*c, beta), (real)p->beta_imaginary, *c) : 0;
    if (p->k == 0) return sum;
    const element total = element_sum(p, i, j, worker);
    sum = reads_c ? make_element(real_fma(alpha, real_part(total), real_part(sum)),
                                 real_fma(alpha, imaginary_part(total), imaginary_part(sum)))
                  : times_real(total, alpha);
    return add_turned(sum, (real)p->alpha_imaginary, total);
}

static void multiply_member(const isobit_product *p, isobit_worker *worker) {
    for (int64_t i = 0; i < p->m; i++) {
        for (int64_t j = isobit_max(0, i + p->low); j < p->n && j <= i + p->high; j++) {
            element *c = (element *)p->c + i * p->c_strides.row + j * p->c_strides.column;
            element value = result(p, i, j, c, worker);
            *c = make_element(real_canonical(real_part(value)),
                              real_canonical(imaginary_part(value)));
            if (!isobit_advance(worker, isobit_min(p->k, ISOBIT_GROUP) + 1)) return;
        }
    }
}

/* It allocates nothing. */
isobit_status VARIANT(isobit_reference_gemm)(const void *call, isobit_context *context) {
    const isobit_product *whole = call;
    isobit_worker worker = {.context = context};
    context->total_work =
        (double)whole->batch * (double)whole->m * (double)whole->n * (double)(whole->k + 1);
    for (int64_t member = 0; member < whole->batch; member++) {
        isobit_product p = *whole;
        isobit_select_member(&p, member);
        multiply_member(&p, &worker);
        if (isobit_stopped(context)) return isobit_stopped(context);
    }
    return ISOBIT_OK;
}
