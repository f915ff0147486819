/* Very few complex rows against a B whose columns are contiguous. As in across.c, lanes hold a
 * bundle of different columns, and with few rows several bundles go side by side. */
#include "backends/simd/gemm/complex_lanes.h"
#include "backends/simd/gemm/routes.h"

#define PAIR 2
#define MOST_BUNDLES 4 /* for a lone row, whose two chains a bundle leave the FMAs waiting */

typedef vec bundle_sums[ACROSS_MAX_ROWS][PARTS][MOST_BUNDLES];

#define FOR_BUNDLES(r, part, u, rows, bundles)                                                     \
    UNROLL(r, rows)                                                                                \
        UNROLL(part, PARTS)                                                                        \
            UNROLL(u, bundles)

INLINE void add_term(int rows, bundle_sums chains, int64_t bundle, const element *a, int64_t a_row,
                     vec term) {
    UNROLL(r, rows)
        UNROLL(part, PARTS) {
            vec factor = vsplat(((const real *)(a + r * a_row))[part]);
            chains[r][part][bundle] = vfma(factor, term, chains[r][part][bundle]);
        }
}

INLINE void add_run(int rows, int bundles, bundle_sums sums, const isobit_product *p,
                    const element *b, const lane_offsets *columns, int64_t start) {
    const int64_t a_row = p->a_strides.row, a_step = p->a_strides.column;
    const int64_t bundle_step = PER_VECTOR * p->b_strides.column;
    const element *a = (const element *)p->a + start * a_step;
    bundle_sums chains;
    FOR_BUNDLES(r, part, u, rows, bundles) chains[r][part][u] = vzero();
    int64_t left = isobit_min(ISOBIT_RUN, p->k - start);
    b += start;
    if (bundles == MOST_BUNDLES) { /* they share each factor while it is in a register */
        const element *from[MOST_BUNDLES];
        UNROLL(u, bundles) from[u] = b + u * bundle_step;
        KEEP_ROLLED
        for (; left >= PER_CHUNK; left -= PER_CHUNK, a += PER_CHUNK * a_step)
            UNROLL(u, bundles) {
                vec terms[PER_CHUNK];
                load_chunk_across(from[u], columns, terms);
                UNROLL(l, PER_CHUNK) add_term(rows, chains, u, a + l * a_step, a_row, terms[l]);
                ADVANCE(from[u], PER_CHUNK);
            }
        b = from[0];
    }
    KEEP_ROLLED
    for (; left >= PER_LINE; left -= PER_LINE, a += PER_LINE * a_step) {
        UNROLL(u, bundles) {
            vec terms[PER_LINE];
            load_line_across(b + u * bundle_step, columns, terms);
            UNROLL(l, PER_LINE) add_term(rows, chains, u, a + l * a_step, a_row, terms[l]);
        }
        ADVANCE(b, PER_LINE);
    }
    KEEP_ROLLED
    for (; left > 0; left--, a += a_step, b++)
        UNROLL(u, bundles) {
            add_term(rows, chains, u, a, a_row, load_across(b + u * bundle_step, columns));
        }
    FOR_BUNDLES(r, part, u, rows, bundles) sums[r][part][u] += chains[r][part][u];
}

INLINE void sum_bundles(int rows, int bundles, const isobit_product *p, int64_t column,
                        int64_t count) {
    const lane_offsets columns = spread_lanes(p->b_strides.column, count);
    const element *b = (const element *)p->b + column * p->b_strides.column;
    bundle_sums sums; /* -0 plus the first run is that run */
    FOR_BUNDLES(r, part, u, rows, bundles) sums[r][part][u] = vsplat((real)-0.0);
    for (int64_t start = 0; start < p->k; start += ISOBIT_RUN)
        add_run(rows, bundles, sums, p, b, &columns, start);
    element spilled[ACROSS_MAX_ROWS + 1][PARTS][MOST_BUNDLES * PER_VECTOR];
    FOR_BUNDLES(r, part, u, rows, bundles) {
        vstore((real *)&spilled[r][part][u * PER_VECTOR], sums[r][part][u]);
    }
    destination to = final_destination(p);
    emit_sums(&to, column, (const element *)spilled, PARTS * MOST_BUNDLES * PER_VECTOR, rows,
              count);
}

INLINE void sum_rows(int rows, const isobit_product *p, bool crowded, isobit_worker *worker) {
    /* Measured: c128 loses by them, once B comes from beyond L2. */
    enum { WIDEST = MOST_BUNDLES * PER_VECTOR, WIDEST_PAYS = PER_CHUNK > 1 && !VECTOR_IS_LINE };
    int64_t j = 0;
    for (; WIDEST_PAYS && rows == 1 && !crowded && j + WIDEST <= p->n; j += WIDEST) {
        sum_bundles(rows, MOST_BUNDLES, p, j, WIDEST);
        if (!isobit_advance(worker, WIDEST * p->k)) return;
    }
    for (; rows <= 2 && j + PAIR * PER_VECTOR <= p->n; j += PAIR * PER_VECTOR) {
        sum_bundles(rows, PAIR, p, j, PAIR * PER_VECTOR);
        if (!isobit_advance(worker, rows * PAIR * PER_VECTOR * p->k)) return;
    }
    for (; j < p->n && isobit_advance(worker, rows * PER_VECTOR * p->k); j += PER_VECTOR)
        sum_bundles(rows, 1, p, j, isobit_min(PER_VECTOR, p->n - j));
}

void route_across(const isobit_product *p, const gemm_blocking *blocking, isobit_worker *worker) {
    switch (p->m) {
    case 1: sum_rows(1, p, blocking->crowded, worker); break;
    case 2: sum_rows(2, p, blocking->crowded, worker); break;
    case 3: sum_rows(3, p, blocking->crowded, worker); break;
    default: sum_rows(4, p, blocking->crowded, worker); break;
    }
}
