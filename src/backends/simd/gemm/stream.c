/* Few rows against a B whose rows are contiguous. B is read once, along its rows, which is what
 * memory delivers fastest. A patch of it sits in registers while the chains, which wait in cache
 * between patches, pass through. Storing a chain and going on from it changes no bit. */
#include <string.h>

#include "backends/simd/gemm/routes.h"

#define PATCH_TERMS 4
#define PATCH_VECTORS (REGISTERS == 32 ? 4 : 3)
#define LONE_ROW_TERMS (8 / PARTS)
#define LONE_ROW_VECTORS (4 / PARTS)

/* `factors` holds A's `terms` values for each row; `count` is the length of a last, partial vector,
 * or LANES. */
INLINE void add_patch(int terms, int vectors, int64_t count, int64_t rows, real *chains,
                      int64_t chains_row, const real *factors, const real *b, int64_t b_row) {
    vec patch[PATCH_TERMS][PATCH_VECTORS];
    UNROLL(l, terms)
        UNROLL(v, vectors) {
            const real *from = b + l * b_row + v * LANES;
            patch[l][v] = count == LANES ? vload(from) : vload_part(from, count);
            if (v * LANES % LINE == 0) __builtin_prefetch(from + 2 * terms * b_row, 0, 2);
        }
    KEEP_ROLLED
    for (int64_t i = 0; i < rows; i++, chains += chains_row, factors += terms) {
        vec sums[PATCH_VECTORS];
        UNROLL(v, vectors) {
            sums[v] = vload(chains + v * LANES);
        }
        UNROLL(l, terms) {
            vec factor = vsplat(factors[l]);
            UNROLL(v, vectors) {
                sums[v] = vfma(factor, patch[l][v], sums[v]);
            }
        }
        UNROLL(v, vectors) {
            vstore(chains + v * LANES, sums[v]);
        }
    }
}

INLINE void add_terms(int terms, const isobit_product *p, int64_t term, real *factors, real *chains,
                      int64_t chains_row) {
    const int64_t m = PARTS * p->m, n = PARTS * p->n, b_row = PARTS * p->b_strides.row;
    const element *a = (const element *)p->a + term * p->a_strides.column;
    const real *b = (const real *)p->b + term * b_row;
    for (int64_t i = 0; i < p->m; i++)
        UNROLL(l, terms) {
            const real *parts = (const real *)(a + i * p->a_strides.row + l * p->a_strides.column);
            UNROLL(part, PARTS) factors[(PARTS * i + part) * terms + l] = parts[part];
        }
    int64_t j = 0;
    for (; j + PATCH_VECTORS * LANES <= n; j += PATCH_VECTORS * LANES)
        add_patch(terms, PATCH_VECTORS, LANES, m, chains + j, chains_row, factors, b + j, b_row);
    for (; j + LANES <= n; j += LANES)
        add_patch(terms, 1, LANES, m, chains + j, chains_row, factors, b + j, b_row);
    if (j < n) add_patch(terms, 1, n - j, m, chains + j, chains_row, factors, b + j, b_row);
}

INLINE void add_to_lone_row(int vectors, int64_t count, vec factors[][PARTS], real *chains,
                            int64_t chains_row, const real *b, int64_t b_row) {
    vec sums[LONE_ROW_VECTORS][PARTS];
    UNROLL(v, vectors)
        UNROLL(part, PARTS) sums[v][part] = vload(chains + part * chains_row + v * LANES);
    UNROLL(l, LONE_ROW_TERMS)
        UNROLL(v, vectors) {
            const real *from = b + l * b_row + v * LANES;
            vec term = count == LANES ? vload(from) : vload_part(from, count);
            UNROLL(part, PARTS) sums[v][part] = vfma(factors[l][part], term, sums[v][part]);
        }
    UNROLL(v, vectors)
        UNROLL(part, PARTS) vstore(chains + part * chains_row + v * LANES, sums[v][part]);
}

/* With one row it is the factors that stay in registers. */
static void add_terms_to_lone_row(const isobit_product *p, int64_t term, real *chains,
                                  int64_t chains_row) {
    const int64_t n = PARTS * p->n, b_row = PARTS * p->b_strides.row;
    const element *a = (const element *)p->a + term * p->a_strides.column;
    const real *b = (const real *)p->b + term * b_row;
    vec factors[LONE_ROW_TERMS][PARTS];
    UNROLL(l, LONE_ROW_TERMS)
        UNROLL(part, PARTS) {
            factors[l][part] = vsplat(((const real *)(a + l * p->a_strides.column))[part]);
        }
    int64_t j = 0;
    KEEP_ROLLED
    for (; j + LONE_ROW_VECTORS * LANES <= n; j += LONE_ROW_VECTORS * LANES)
        add_to_lone_row(LONE_ROW_VECTORS, LANES, factors, chains + j, chains_row, b + j, b_row);
    for (; j + LANES <= n; j += LANES)
        add_to_lone_row(1, LANES, factors, chains + j, chains_row, b + j, b_row);
    if (j < n) add_to_lone_row(1, n - j, factors, chains + j, chains_row, b + j, b_row);
}

/* The first run's chains become the sums; each later run's are added to them. */
static void stream_columns(const isobit_product *p, real *factors, real *sums) {
    /* An odd number of lines, so that the rows fall in different cache sets. */
    int64_t chains_row = (isobit_divide_up(p->n, PER_LINE) | 1) * LINE;
    int64_t length = PARTS * p->m * chains_row;
    for (int64_t start = 0; start < p->k; start += ISOBIT_RUN) {
        real *chains = start ? sums + length : sums;
        memset(chains, 0, (size_t)length * sizeof(real));
        int64_t l = start, end = isobit_min(start + ISOBIT_RUN, p->k);
        for (; p->m == 1 && l + LONE_ROW_TERMS <= end; l += LONE_ROW_TERMS)
            add_terms_to_lone_row(p, l, chains, chains_row);
        for (; l + PATCH_TERMS <= end; l += PATCH_TERMS)
            add_terms(PATCH_TERMS, p, l, factors, chains, chains_row);
        for (; l < end; l++) add_terms(1, p, l, factors, chains, chains_row);
        if (start) VARIANT(isobit_gemm_variant).add(sums, chains, length / PARTS);
    }
    destination to = final_destination(p);
    emit_sums(&to, 0, (const element *)sums, chains_row, p->m, p->n);
}

void route_stream(const isobit_product *p, const gemm_blocking *blocking, isobit_worker *worker) {
    char *scratch = worker->scratch;
    for (int64_t j = 0; j < p->n; j += blocking->width) {
        isobit_product part = *p;
        isobit_select_block(&part, 0, p->m, j, blocking->width);
        stream_columns(&part, (real *)(scratch + blocking->a_offset),
                       (real *)(scratch + blocking->sums_offset));
        if (!isobit_advance(worker, part.m * part.n * part.k)) return;
    }
}
