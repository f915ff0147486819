/* Very few rows against a B whose columns are contiguous: a matrix-vector product, row by row. The
 * order forbids vectors along a sum, so a vector's lanes go across LANES sums instead, and B is
 * transposed in registers. */
#include "backends/simd/gemm/routes.h"

#define MAX_BUNDLES 2

typedef vec bundle_sums[ACROSS_MAX_ROWS][MAX_BUNDLES];

INLINE void add_chunk(int rows, int64_t bundle, bundle_sums chains, const real *a, int64_t a_row,
                      const real *b, int64_t b_column) {
    vec terms[CHUNK];
    vload_transposed(b, b_column, terms);
    UNROLL(l, CHUNK) {
        UNROLL(r, rows) {
            chains[r][bundle] = vfma(vsplat(a[r * a_row + l]), terms[l], chains[r][bundle]);
        }
    }
}

/* A bundle is LANES columns. Each finishes a cache line before the next bundle starts, since
 * columns a power of two apart evict each other. */
INLINE void sum_run(int rows, int bundles, bundle_sums chains, const real *a, int64_t a_row,
                    const real *b, int64_t b_column, int64_t length) {
    UNROLL(r, rows) {
        UNROLL(u, bundles) { chains[r][u] = vzero(); }
    }
    int64_t l = 0;
    for (; l + LINE <= length; l += LINE) {
        UNROLL(u, bundles) {
            const real *from = b + u * LANES * b_column + l;
            UNROLL_BY(c, LINE, CHUNK) {
                add_chunk(rows, u, chains, a + l + c, a_row, from + c, b_column);
            }
        }
    }
    UNROLL(u, bundles) {
        const real *from = b + u * LANES * b_column;
        int64_t rest = l;
        for (; rest + CHUNK <= length; rest += CHUNK)
            add_chunk(rows, u, chains, a + rest, a_row, from + rest, b_column);
        for (; rest < length; rest++) {
            vec term = vgather(from + rest, b_column);
            UNROLL(r, rows) {
                chains[r][u] = vfma(vsplat(a[r * a_row + rest]), term, chains[r][u]);
            }
        }
    }
}

/* Computes bundles * LANES columns from `column` on, and delivers all but the first `skip`. */
INLINE void sum_columns(int rows, int bundles, const isobit_product *p, const real *a,
                        int64_t a_row, int64_t column, int64_t skip) {
    real sums[ACROSS_MAX_ROWS + 1][MAX_BUNDLES * LANES];
    const real *b = (const real *)p->b + column * p->b_strides.column;
    for (int64_t start = 0; start < p->k; start += ISOBIT_RUN) {
        bundle_sums chains;
        sum_run(rows, bundles, chains, a + start, a_row, b + start, p->b_strides.column,
                isobit_min(ISOBIT_RUN, p->k - start));
        UNROLL(r, rows) {
            UNROLL(u, bundles) {
                real *sum = &sums[r][u * LANES];
                if (start) chains[r][u] = vload(sum) + chains[r][u];
                vstore(sum, chains[r][u]);
            }
        }
    }
    destination to = final_destination(p);
    emit_sums(&to, column + skip, &sums[0][skip], MAX_BUNDLES * LANES, rows,
              bundles * LANES - skip);
}

/* The last bundle moves back to end at the last column, so n must be at least LANES. */
INLINE void sum_rows(int rows, const isobit_product *p, const real *a, int64_t a_row,
                     isobit_worker *worker) {
    const int bundles = rows <= 2 ? MAX_BUNDLES : 1;
    int64_t j = 0;
    for (; j + bundles * LANES <= p->n; j += bundles * LANES) {
        sum_columns(rows, bundles, p, a, a_row, j, 0);
        if (!isobit_advance(worker, rows * bundles * LANES * p->k)) return;
    }
    for (; j < p->n; j += LANES) {
        int64_t column = isobit_min(j, p->n - LANES);
        sum_columns(rows, 1, p, a, a_row, column, j - column);
    }
}

void route_across(const isobit_product *p, const gemm_blocking *blocking,
                  isobit_worker *worker) {
    const real *a = (const real *)p->a;
    int64_t a_row = p->a_strides.row;
    if (blocking->pack_a) {
        real *copy = (real *)((char *)worker->scratch + blocking->a_offset);
        for (int64_t i = 0; i < p->m; i++)
            for (int64_t l = 0; l < p->k; l++)
                copy[i * p->k + l] = a[i * a_row + l * p->a_strides.column];
        a = copy, a_row = p->k;
    }
    if (p->n < LANES) {
        route_dot(p, blocking, worker);
        return;
    }
    switch (p->m) {
    case 1: sum_rows(1, p, a, a_row, worker); break;
    case 2: sum_rows(2, p, a, a_row, worker); break;
    case 3: sum_rows(3, p, a, a_row, worker); break;
    default: sum_rows(4, p, a, a_row, worker); break;
    }
}
