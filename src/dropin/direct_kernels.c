/* One variant's kernels for dropin/direct.h: its dot products, and the table of them all. */
#include "dropin/direct.h"
#include "dropin/direct_products.h"
#include "dropin/direct_solve.h"

/* A chain cannot be made shorter, but the CPU overlaps the chains of as many calls as fit in its
 * window. So here every instruction counts. A complex term takes three, with its sums in pairs. */
typedef struct chain {
    real sum;
    vec by_real, by_imaginary;
} chain;

INLINE void extend_chain(chain *it, const element *a, const element *b) {
    if (PARTS == 1) {
        it->sum = real_fma(real_part(*a), real_part(*b), it->sum);
        return;
    }
    const vec pair = vrepeat(b);
    it->by_real = vfma(vsplat(((const real *)a)[0]), pair, it->by_real);
    it->by_imaginary = vfma(vsplat(((const real *)a)[PARTS - 1]), pair, it->by_imaginary);
}

INLINE void extend_chain_by(int terms, chain *it, const element **a, const element **b) {
    UNROLL(i, terms) {
        extend_chain(it, *a + i, *b + i);
    }
    ADVANCE(*a, terms);
    ADVANCE(*b, terms);
}

INLINE chain chain_of_adjacent(int64_t n, const element *a, const element *b) {
    chain it = {0};
    for (; n >= 32; n -= 32) extend_chain_by(32, &it, &a, &b);
    if (n == 0) return it;
    if (n >= 4) {
        if (n & 16) extend_chain_by(16, &it, &a, &b);
        if (n & 8) extend_chain_by(8, &it, &a, &b);
        if (n & 4) extend_chain_by(4, &it, &a, &b);
    }
    if (n & 2) extend_chain_by(2, &it, &a, &b);
    if (n & 1) extend_chain(&it, a, b);
    return it;
}

INLINE void store_dot(int64_t n, isobit_vector x, isobit_vector y, bool conjugated, void *result) {
    chain it = {0};
    if (PARTS == 2 && x.increment == 1 && y.increment == 1)
        it = chain_of_adjacent(n, x.data, y.data);
    else
        for (int64_t i = 0; i < n; i++) extend_chain(&it, element_at(x, i), element_at(y, i));
    const part_sums sums = {PARTS == 1 ? it.sum : it.by_real[0], it.by_real[1], it.by_imaginary[0],
                            it.by_imaginary[1]};
    const element sum = join_sums(sums, conjugated, false);
    vec parts = vzero(); /* stored at once, since the caller may load them so */
    parts[0] = real_part(sum), parts[1] = imaginary_part(sum);
    store_lanes(result, parts, true);
}

static void plain_dot(int64_t n, isobit_vector x, isobit_vector y, void *result) {
    store_dot(n, x, y, false, result);
}

#if ISOBIT_IS_COMPLEX
static void conjugate_dot(int64_t n, isobit_vector x, isobit_vector y, void *result) {
    store_dot(n, x, y, true, result);
}
#else
/* Out of line, so that it is a branch: a selection would lengthen the chain. */
__attribute__((cold, noinline)) static real canonical_nan(void) {
    __asm__ volatile("");
    return REAL_NAN;
}

static real adjacent_dot(int64_t n, const void *x, const void *y) {
    const real sum = chain_of_adjacent(n, x, y).sum;
    return isnan(sum) ? canonical_nan() : sum;
}
#endif

static void operate_on_matrix(const isobit_matrix_vector_args *args) {
    _Alignas(ISOBIT_CACHE_LINE) element workspace[2 * ONE_PIECE_ORDER];
    VARIANT(isobit_operate_on_matrix)(args, workspace);
}

find_direct_kernels_fn VARIANT(isobit_direct_kernels);
void VARIANT(isobit_direct_kernels)(direct_kernels *kernels) {
    *kernels = (direct_kernels) {
#if ISOBIT_IS_COMPLEX
        .dot = {plain_dot, conjugate_dot},
#else
        .dot = {plain_dot}, .TYPED(adjacent_dot) = adjacent_dot,
#endif
        .multiply = VARIANT(isobit_multiply_if_tiny), .matrix_vector = operate_on_matrix,
        .vector = *VARIANT(isobit_vector_operations)(), .lu = VARIANT(isobit_direct_lu),
        .cholesky = VARIANT(isobit_direct_cholesky),
        .triangular = VARIANT(isobit_direct_triangular),
    };
}
