/* The definition of GEMM, bit for bit. Compiled once per type, without contraction: each
 * operator and each fma rounds once, to nearest even. */
#include "dense/element_result.h"
#include "dense/product.h"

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

/* A complex sum is made of four real ones. */
static element element_sum(const isobit_product *p, int64_t i, int64_t j, isobit_worker *worker) {
    part_sums sums = {.rr = total_sum(p, i, j, worker)};
    if (PARTS == 2) {
        sums.ri = sum_of_parts(p, 0, 1, i, j, worker);
        sums.ir = sum_of_parts(p, 1, 0, i, j, worker);
        sums.ii = sum_of_parts(p, 1, 1, i, j, worker);
    }
    return join_sums(sums, p->conjugate_a, p->conjugate_b);
}

/* The entry point turns alpha = 0 to k = 0. */
static element result(const isobit_product *p, int64_t i, int64_t j, const element *c,
                      isobit_worker *worker) {
    const element alpha = make_element((real)p->alpha, (real)p->alpha_imaginary);
    const element beta = make_element((real)p->beta, (real)p->beta_imaginary);
    if (p->k == 0) return scaled_element(beta, c);
    return add_scaled_total(alpha, element_sum(p, i, j, worker), beta, c);
}

static void multiply_member(const isobit_product *p, isobit_worker *worker) {
    for (int64_t i = 0; i < p->m; i++) {
        for (int64_t j = isobit_max(0, i + p->low); j < p->n && j <= i + p->high; j++) {
            element *c = (element *)p->c + i * p->c_strides.row + j * p->c_strides.column;
            *c = canonical_element(result(p, i, j, c, worker));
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
