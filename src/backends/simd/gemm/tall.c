/* Many rows against a B that stays in registers or L1, as when points are rotated. */
#include "backends/simd/gemm/routes.h"

enum { BLOCK_ROWS = 20 * TILE_ROWS, INTERLEAVED_ROWS = 16384 };

/* Compilers give a loop with such constant strides vectors across its rows, and the shuffles or
 * structured loads that each instruction set has for that. */
INLINE void multiply_interleaved(int n, int k, const isobit_product *p) {
    const real *restrict a = (const real *)p->a;
    real *restrict c = (real *)p->c, factors[INTERLEAVED_MOST][INTERLEAVED_MOST];
    UNROLL(l, k)
        UNROLL(j, n) {
            factors[l][j] = ((const real *)p->b)[l * p->b_strides.row + j * p->b_strides.column];
        }
    for (int64_t i = 0, m = p->m; i < m; i++) {
        real terms[INTERLEAVED_MOST];
        UNROLL(l, k) terms[l] = a[i * k + l];
        UNROLL(j, n) {
            real sum = 0;
            UNROLL(l, k) sum = scalar_fma(terms[l], factors[l][j], sum);
            c[i * n + j] = sum == sum ? sum : REAL_NAN;
        }
    }
}

#define DEFINE_SHAPE(n, k)                                                                         \
    static void interleaved_##n##x##k(const isobit_product *p) { multiply_interleaved(n, k, p); }
#define NAME_SHAPE(n, k) interleaved_##n##x##k,
#define WIDTHS(X, k) X(1, k) X(2, k) X(3, k) X(4, k)
#define SHAPES(X) WIDTHS(X, 1) WIDTHS(X, 2) WIDTHS(X, 3) WIDTHS(X, 4)
SHAPES(DEFINE_SHAPE)

void route_tall(const isobit_product *p, const gemm_blocking *blocking, isobit_worker *worker) {
    static void (*const shapes[])(const isobit_product *) = {SHAPES(NAME_SHAPE)};
    const bool interleaved = gemm_is_interleaved(p);
    const int64_t rows = interleaved ? INTERLEAVED_ROWS : BLOCK_ROWS;
    (void)blocking;
    for (int64_t i = 0; i < p->m; i += rows) {
        isobit_product part = *p;
        isobit_select_block(&part, i, rows, 0, p->n);
        (interleaved ? shapes[(p->k - 1) * INTERLEAVED_MOST + p->n - 1] : multiply_small)(&part);
        if (!isobit_advance(worker, part.m * part.n * part.k)) return;
    }
}
