/* The register tile of a complex product. Its first STRIP_ROWS rows hold the sums with A's real
 * parts, and the others those with its imaginary parts. The last vector of a row has `last` reals.
 */
#ifndef ISOBIT_SIMD_GEMM_COMPLEX_TILE_H
#define ISOBIT_SIMD_GEMM_COMPLEX_TILE_H

#include "backends/simd/gemm/tile.h"

#define FOR_SUMS(r, part, v, rows, vectors)                                                        \
    UNROLL(r, rows)                                                                                \
        UNROLL(part, PARTS)                                                                        \
            UNROLL(v, vectors)

/* Steps count elements here, and reals in the cursor, whose `a3` is the first imaginary part. */
INLINE term_cursor start_complex_tile(int vectors, tile sums, const element *a, int64_t a_row,
                                      int64_t a_step, const element *b, int64_t b_step,
                                      int64_t b_panel) {
    term_cursor at = start_tile(TILE_ROWS, vectors, sums, (const real *)a, PARTS * a_row,
                                PARTS * a_step, (const real *)b, PARTS * b_step, PARTS * b_panel);
    at.a3 = at.a + 1;
    return at;
}

INLINE void add_complex_term(int rows, int vectors, int64_t last, tile sums, term_cursor *at) {
    vec row[TILE_VECTORS];
    UNROLL(v, vectors) {
        const real *b = at->b + v * LANES / LINE * at->b_panel + v * LANES % LINE;
        row[v] = v + 1 < vectors || last == LANES ? vload(b) : vload_part(b, last);
    }
    UNROLL(r, rows)
        UNROLL(part, PARTS) {
            vec factor = vsplat(at->a[r * at->a_row + part]), *chains = sums[part * STRIP_ROWS + r];
            UNROLL(v, vectors) chains[v] = vfma(factor, row[v], chains[v]);
        }
    at->a += at->a_step, at->b += at->b_step;
}

/* Adds the tile to the sums that lie at `earlier`. */
INLINE void add_to_sums(int rows, int vectors, int64_t last, tile sums, const element *earlier,
                        int64_t row) {
    FOR_SUMS(r, part, v, rows, vectors) {
        const real *from = (const real *)(earlier + r * row) + part * row;
        vec *sum = &sums[part * STRIP_ROWS + r][v];
        *sum = load_tile_vector(from, v, vectors, last) + *sum;
    }
}

/* Makes the results in the tile's first rows. */
INLINE void finish_complex_tile(int rows, int vectors, int64_t last, tile sums,
                                const isobit_product *p, const element *c, int64_t c_row) {
    vec(*totals)[TILE_VECTORS] = sums + STRIP_ROWS;
    const vmask none = (vmask)vzero(), reals = signs_of_part(0), imaginaries = signs_of_part(1);
    const vmask straight_signs = p->conjugate_b ? imaginaries : none;
    const vmask crossed_signs =
        (p->conjugate_a == p->conjugate_b ? reals : none) | (p->conjugate_a ? imaginaries : none);
    FOR_TILE(r, v, rows, vectors) {
        totals[r][v] = (vec)((vmask)sums[r][v] ^ straight_signs) +
                       (vec)((vmask)vswap_pairs(totals[r][v]) ^ crossed_signs);
    }
    const multiplier alpha = vmultiplier(make_element((real)p->alpha, (real)p->alpha_imaginary));
    if (p->beta == 0 && p->beta_imaginary == 0) {
        FOR_TILE(r, v, rows, vectors) sums[r][v] = alpha.re * totals[r][v];
    } else {
        const multiplier beta = vmultiplier(make_element((real)p->beta, (real)p->beta_imaginary));
        const bool beta_is_real = p->beta_imaginary == 0;
        FOR_TILE(r, v, rows, vectors) {
            vec old = load_tile_vector((const real *)(c + r * c_row), v, vectors, last);
            vec scaled = beta.re * old;
            if (!beta_is_real) scaled = vfma(beta.im, vswap_pairs(old), scaled);
            sums[r][v] = vfma(alpha.re, totals[r][v], scaled);
        }
    }
    if (p->alpha_imaginary != 0)
        FOR_TILE(r, v, rows, vectors) {
            sums[r][v] = vfma(alpha.im, vswap_pairs(totals[r][v]), sums[r][v]);
        }
    FOR_TILE(r, v, rows, vectors) sums[r][v] = vcanonical(sums[r][v]);
}

INLINE void store_sums(int rows, int vectors, int64_t last, tile sums, element *out, int64_t row) {
    UNROLL(part, PARTS) {
        store_tile(rows, vectors, last, sums + part * STRIP_ROWS, (real *)out + part * row,
                   PARTS * row);
    }
}

/* Delivers the tile to adjacent columns of a destination, from (row, column) on. */
INLINE void emit_tile(int rows, int vectors, int64_t last, tile sums, const destination *to,
                      int64_t row, int64_t column) {
    element *out = to->out + row * to->out_row + column;
    if (to->earlier)
        add_to_sums(rows, vectors, last, sums, to->earlier + row * to->earlier_row + column,
                    to->earlier_row);
    if (to->finish && !to->product->keeps_sums) {
        finish_complex_tile(rows, vectors, last, sums, to->product, out, to->out_row);
        store_tile(rows, vectors, last, sums, (real *)out, PARTS * to->out_row);
        return;
    }
    if (to->finish && to->beta != 0) add_to_sums(rows, vectors, last, sums, out, to->out_row);
    store_sums(rows, vectors, last, sums, out, to->out_row);
}

#endif
