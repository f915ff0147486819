/* One variant's kernels for dropin/direct.h. Its products have one run of terms, so each sum is a
 * single chain. Its other kernels are those of linalg/vector. */
#include "dense/element_result.h"
#include "dropin/direct.h"
#include "dropin/direct_solve.h"
#include "linalg/vector/elementwise.h"
#include "numerics/order.h"

/* Up to this many real multiply-adds, a product is quicker here: in scalars, or in vectors. */
#define MOST_SCALAR_WORK 640
#define MOST_VECTOR_WORK (PARTS == 1 ? 192 * LANES : 0)

INLINE void add_term(part_sums *sums, element a, element b) {
    sums->rr = real_fma(real_part(a), real_part(b), sums->rr);
    if (PARTS == 1) return;
    sums->ri = real_fma(real_part(a), imaginary_part(b), sums->ri);
    sums->ir = real_fma(imaginary_part(a), real_part(b), sums->ir);
    sums->ii = real_fma(imaginary_part(a), imaginary_part(b), sums->ii);
}

/* A loop of calls overlaps their chains as far as their instructions fit in the CPU's window. */
INLINE element dot(int64_t n, isobit_vector x, isobit_vector y, bool conjugated) {
    part_sums sums = {0};
    const element *a = x.data, *b = y.data;
    if (x.increment == 1 && y.increment == 1) {
        for (; n >= 8; n -= 8, a += 8, b += 8) {
            UNROLL(i, 8) {
                add_term(&sums, a[i], b[i]);
            }
        }
    }
    for (int64_t i = 0; i < n; i++) add_term(&sums, a[i * x.increment], b[i * y.increment]);
    return canonical_element(join_sums(sums, conjugated, false));
}

static void plain_dot(int64_t n, isobit_vector x, isobit_vector y, void *result) {
    *(element *)result = dot(n, x, y, false);
}

static void conjugate_dot(int64_t n, isobit_vector x, isobit_vector y, void *result) {
    *(element *)result = dot(n, x, y, true);
}

/* Elements (i, j) and on, of which there are `width`. */
INLINE void multiply_scalars(int width, const isobit_gemm_args *p, element alpha, element beta,
                             int64_t i, int64_t j) {
    const isobit_strides as = p->a_strides, bs = p->b_strides, cs = p->c_strides;
    const element *a = (const element *)p->a + i * as.row;
    const element *b = (const element *)p->b + j * bs.column;
    part_sums sums[4] = {0};
    for (int64_t l = 0; l < p->k; l++) {
        UNROLL(w, width) {
            add_term(&sums[w], a[l * as.column], b[l * bs.row + w * bs.column]);
        }
    }
    UNROLL(w, width) {
        element *c = (element *)p->c + i * cs.row + (j + w) * cs.column;
        const element total = join_sums(sums[w], p->conjugate_a, p->conjugate_b);
        *c = canonical_element(add_scaled_total(alpha, total, beta, c));
    }
}

__attribute__((noinline)) static void multiply_in_scalars(const isobit_gemm_args *given) {
    enum { WIDTH = 4 / PARTS };
    const isobit_gemm_args *restrict p = given;
    const element alpha = make_element((real)p->alpha, (real)p->alpha_imaginary);
    const element beta = make_element((real)p->beta, (real)p->beta_imaginary);
    for (int64_t i = 0; i < p->m; i++) {
        int64_t j = 0;
        for (; j + WIDTH <= p->n; j += WIDTH) multiply_scalars(WIDTH, p, alpha, beta, i, j);
        for (; j < p->n; j++) multiply_scalars(1, p, alpha, beta, i, j);
    }
}

/* In a real type: `height` rows from i, and up to a vector of columns from j. */
INLINE void multiply_strip(int height, const isobit_gemm_args *p, const element *b, int64_t b_row,
                           int64_t i, int64_t j) {
    const isobit_strides as = p->a_strides;
    const int64_t count = isobit_min(p->n - j, PER_VECTOR), c_row = p->c_strides.row;
    const real *a = (const real *)p->a + i * as.row;
    element *c = (element *)p->c + i * c_row + j;
    vec sums[4] = {0};
    for (int64_t l = 0; l < p->k; l++) {
        const vec from_b = pad_quietly(vload_part((const real *)b + l * b_row + j, count), count);
        UNROLL(r, height) {
            sums[r] = vfma(vsplat(a[r * as.row + l * as.column]), from_b, sums[r]);
        }
    }
    const vec alpha = vsplat((real)p->alpha), beta = vsplat((real)p->beta);
    UNROLL(r, height) {
        if (p->beta == 0)
            sums[r] *= alpha;
        else
            sums[r] = vfma(alpha, sums[r],
                           beta * pad_quietly(vload_elements(c + r * c_row, count), count));
    }
    UNROLL(r, height) {
        vstore_elements(c + r * c_row, vcanonical(sums[r]), count);
    }
}

enum { MOST_COPIED = 256 };

__attribute__((noinline)) static void multiply_in_vectors(const isobit_gemm_args *p) {
    element rows[MOST_COPIED];
    const isobit_strides bs = p->b_strides;
    const element *b = p->b;
    int64_t b_row = bs.row;
    if (bs.column != 1) {
        for (int64_t l = 0; l < p->k; l++)
            for (int64_t j = 0; j < p->n; j++) rows[l * p->n + j] = b[l * bs.row + j * bs.column];
        b = rows, b_row = p->n;
    }
    for (int64_t j = 0; j < p->n; j += PER_VECTOR) {
        int64_t i = 0;
        for (; i + 4 <= p->m; i += 4) multiply_strip(4, p, b, b_row, i, j);
        if (p->m - i == 3) multiply_strip(3, p, b, b_row, i, j);
        if (p->m - i == 2) multiply_strip(2, p, b, b_row, i, j);
        if (p->m - i == 1) multiply_strip(1, p, b, b_row, i, j);
    }
}

/* For strides that are not negative. */
INLINE bool lies_apart(const void *input, int64_t rows, int64_t columns, isobit_strides strides,
                       uintptr_t c, uintptr_t c_last) {
    const uintptr_t first = (uintptr_t)input;
    return first > c_last ||
           first + sizeof(element) * ((rows - 1) * strides.row + (columns - 1) * strides.column) <
               c;
}

static bool multiply_if_tiny(const isobit_gemm_args *p) {
    const isobit_strides as = p->a_strides, bs = p->b_strides, cs = p->c_strides;
    const int64_t m = p->m, n = p->n, k = p->k;
    if ((uint64_t)((m - 1) | (n - 1) | (k - 1)) >= ISOBIT_RUN || p->part ||
        (as.row | as.column | bs.row | bs.column | cs.row | cs.column) < 0 ||
        (p->alpha == 0 && p->alpha_imaginary == 0))
        return false;
    const uintptr_t c = (uintptr_t)p->c;
    const uintptr_t c_last = c + sizeof(element) * ((m - 1) * cs.row + (n - 1) * cs.column);
    if (!lies_apart(p->a, m, k, as, c, c_last) || !lies_apart(p->b, k, n, bs, c, c_last))
        return false;
    const bool has_vectors = cs.column == 1 && (bs.column == 1 || (m > 3 && k * n <= MOST_COPIED));
    if (has_vectors && n > 1 && m * isobit_round_up(n, LANES) * k <= MOST_VECTOR_WORK)
        multiply_in_vectors(p);
    else if (m * n * k * PARTS * PARTS <= MOST_SCALAR_WORK)
        multiply_in_scalars(p);
    else
        return false;
    return true;
}

static void operate_on_matrix(const isobit_matrix_vector_args *args) {
    _Alignas(ISOBIT_CACHE_LINE) element workspace[2 * ONE_PIECE_ORDER];
    VARIANT(isobit_operate_on_matrix)(args, workspace);
}

const direct_kernels VARIANT(isobit_direct_kernels) = {
    .dot = {plain_dot, PARTS == 1 ? plain_dot : conjugate_dot},
    .multiply = multiply_if_tiny,
    .vector = VARIANT(isobit_operate_on_vectors),
    .matrix_vector = operate_on_matrix,
    .lu = VARIANT(isobit_direct_lu),
    .cholesky = VARIANT(isobit_direct_cholesky),
    .triangular = VARIANT(isobit_direct_triangular),
};
