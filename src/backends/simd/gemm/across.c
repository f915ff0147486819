/* Very few rows against a B whose columns are contiguous: a matrix-vector product, row by row. The
 * order forbids vectors along a sum, so a vector's lanes go across a bundle of LANES columns
 * instead, and B is transposed in registers. A bundle has only one chain to a row, so with few rows
 * two bundles go side by side, to hide the latency of a multiply-add. */
#include "backends/simd/gemm/routes.h"

#define PAIR 2
#define SHORT_COLUMN_BYTES 8192 /* up to which the next bundles fit in L2 beside these */

/* What is fetched ahead: the next bundles as one stretch, or a few lines along each column. */
typedef enum fetching { NOTHING, BUNDLES_TO_L1, BUNDLES_TO_L2, ALONG_COLUMNS } fetching;

typedef struct operands {
    const real *a, *b;
    int64_t k, a_row, b_column;
    fetching fetches;
    bool fetches_staggered;
} operands;

typedef vec bundle_sums[PAIR][ACROSS_MAX_ROWS];

INLINE void add_chunk(int rows, int bundles, bundle_sums chains, const operands *at, const real *a,
                      const real *const b[PAIR], int64_t l) {
    UNROLL(u, bundles) {
        vec terms[CHUNK];
        vload_transposed(b[u] + l, at->b_column, terms);
        UNROLL(c, CHUNK)
            UNROLL(r, rows) {
                chains[u][r] = vfma(vsplat(a[r * at->a_row + l + c]), terms[c], chains[u][r]);
            }
    }
}

#if defined(__AVX512F__) && ISOBIT_REAL_BITS == 64
/* Chunks of two doubles take too many loads, so two are read at once and then parted. */
INLINE void add_two_chunks(int rows, int bundles, bundle_sums chains, const operands *at,
                           const real *a, const real *const b[PAIR]) {
    UNROLL(u, bundles) {
        vec terms[2 * CHUNK];
        UNROLL(c, CHUNK) {
            vec halves[2];
            UNROLL(h, 2) {
                const real *column = b[u] + (2 * h * CHUNK + c) * at->b_column;
                halves[h] = _mm512_insertf64x4(_mm512_castpd256_pd512(_mm256_loadu_pd(column)),
                                               _mm256_loadu_pd(column + CHUNK * at->b_column), 1);
            }
            terms[c] = _mm512_shuffle_f64x2(halves[0], halves[1], 0x88);
            terms[CHUNK + c] = _mm512_shuffle_f64x2(halves[0], halves[1], 0xDD);
        }
        vtranspose_chunks(terms);
        vtranspose_chunks(terms + CHUNK);
        UNROLL(l, 2 * CHUNK)
            UNROLL(r, rows) {
                chains[u][r] = vfma(vsplat(a[r * at->a_row + l]), terms[l], chains[u][r]);
            }
    }
}
#else
INLINE void add_two_chunks(int rows, int bundles, bundle_sums chains, const operands *at,
                           const real *a, const real *const b[PAIR]) {
    add_chunk(rows, bundles, chains, at, a, b, 0);
    add_chunk(rows, bundles, chains, at, a, b, CHUNK);
}
#endif

/* For a step of two chunks, which is half a line of each column: so the bundles take turns. */
INLINE void fetch_ahead(int bundles, const operands *at, const real *const b[PAIR],
                        const real *ahead, bool is_odd) {
    if (at->fetches == BUNDLES_TO_L1) {
        UNROLL_BY(i, bundles * LANES * 2 * CHUNK, LINE) __builtin_prefetch(ahead + i);
    } else if (at->fetches == BUNDLES_TO_L2) {
        UNROLL_BY(i, bundles * LANES * 2 * CHUNK, LINE) __builtin_prefetch(ahead + i, 0, 2);
    } else if (bundles == PAIR || is_odd) {
        const real *column = (is_odd ? b[0] : b[bundles - 1]) + 5 * LINE;
        KEEP_ROLLED
        for (int i = 0; i < LANES; i++, column += at->b_column) __builtin_prefetch(column, 0, 2);
    }
}

INLINE void add_run(int rows, int bundles, bundle_sums sums, const operands *at, int64_t column,
                    int64_t start) {
    enum { STEP = 2 * CHUNK };
    bundle_sums chains;
    const real *a = at->a + start, *b[PAIR];
    UNROLL(u, bundles) {
        b[u] = at->b + (column + u * LANES) * at->b_column + start;
        UNROLL(r, rows) {
            chains[u][r] = vzero();
        }
    }
    int64_t left = isobit_min(ISOBIT_RUN, at->k - start);
    const real *ahead = b[0] - start + bundles * LANES * (at->b_column + start);
    KEEP_ROLLED
    for (; left >= STEP; left -= STEP, a += STEP, ahead += bundles * LANES * STEP) {
        if (at->fetches) fetch_ahead(bundles, at, b, ahead, left / STEP % 2);
        add_two_chunks(rows, bundles, chains, at, a, b);
        UNROLL(u, bundles) {
            ADVANCE(b[u], STEP);
        }
    }
    int64_t l = 0;
    if (left >= CHUNK) add_chunk(rows, bundles, chains, at, a, b, 0), l = CHUNK;
    KEEP_ROLLED
    for (; l < left; l++)
        UNROLL(u, bundles) {
            vec term = vgather(b[u] + l, at->b_column);
            UNROLL(r, rows) {
                chains[u][r] = vfma(vsplat(a[r * at->a_row + l]), term, chains[u][r]);
            }
        }
    UNROLL(u, bundles)
        UNROLL(r, rows) {
            sums[u][r] += chains[u][r];
        }
}

/* Adds one row's first `runs` runs to a pair of bundles whose columns share L1 sets, and so would
 * evict each other if read in step. Here each chunk of lanes starts at a different run and wraps
 * around; the run sums wait in `waiting` to be added in order. */
static void add_staggered_runs(bundle_sums sums, const operands *at, int64_t column, int64_t runs,
                               real *waiting) {
    const int64_t b_column = at->b_column;
    const bool far = at->fetches_staggered && runs >= 8;
    const real *ahead = at->b + (column + PAIR * LANES) * b_column;
    int64_t run[PAIR][CHUNKS];
    UNROLL(u, PAIR)
        UNROLL(h, CHUNKS) {
            run[u][h] = (u * CHUNKS + h) % runs;
        }
    for (int64_t turn = 0; turn < runs; turn++) {
        const real *a[PAIR][CHUNKS], *b[PAIR][CHUNKS];
        vec chains[PAIR] = {0};
        UNROLL(u, PAIR)
            UNROLL(h, CHUNKS) {
                a[u][h] = at->a + run[u][h] * ISOBIT_RUN;
                b[u][h] =
                    at->b + (column + u * LANES + h * CHUNK) * b_column + run[u][h] * ISOBIT_RUN;
            }
        KEEP_ROLLED
        for (int64_t start = 0; start < ISOBIT_RUN; start += LINE) {
            UNROLL_BY(l, LINE, CHUNK)
                UNROLL(u, PAIR) {
                    vec terms[CHUNK], factors[CHUNK];
                    UNROLL(c, CHUNK) {
                        terms[c] = vload_chunks(b[u], c * b_column + l);
                    }
                    vtranspose_chunks(terms);
                    vspread_chunks(vload_chunks(a[u], start + l), factors);
                    UNROLL(c, CHUNK) {
                        chains[u] = vfma(factors[c], terms[c], chains[u]);
                    }
                }
            if (at->fetches == BUNDLES_TO_L2)
                UNROLL(i, PAIR * LANES) __builtin_prefetch(ahead + i * LINE, 0, 2);
            else if (far)
                UNROLL(u, PAIR)
                    UNROLL(h, CHUNKS)
                        UNROLL(c, CHUNK) {
                            __builtin_prefetch(b[u][h] + c * b_column + 5 * LINE, 0, 2);
                        }
            UNROLL(u, PAIR)
                UNROLL(h, CHUNKS) {
                    ADVANCE(b[u][h], LINE);
                }
            ahead += PAIR * LANES * LINE;
        }
        UNROLL(u, PAIR) {
            real lanes[LANES];
            vstore(lanes, chains[u]);
            UNROLL(h, CHUNKS) {
                __builtin_memcpy(waiting + (run[u][h] * PAIR + u) * LANES + h * CHUNK,
                                 lanes + h * CHUNK, CHUNK * sizeof(real));
                if (++run[u][h] == runs) run[u][h] = 0;
            }
        }
    }
    for (int64_t i = 0; i < runs; i++)
        UNROLL(u, PAIR) {
            sums[u][0] += vload(waiting + (i * PAIR + u) * LANES);
        }
}

/* Computes `bundles` from `column` on, and delivers all but the first `skip` columns. */
INLINE void sum_bundles(int rows, int bundles, const operands *at, const destination *to,
                        int64_t column, int64_t skip, real *waiting) {
    bundle_sums sums; /* -0 plus the first run is that run */
    UNROLL(u, bundles)
        UNROLL(r, rows) {
            sums[u][r] = vsplat((real)-0.0);
        }
    int64_t start = 0;
    if (rows == 1 && bundles == PAIR && waiting) {
        add_staggered_runs(sums, at, column, at->k / ISOBIT_RUN, waiting);
        start = at->k / ISOBIT_RUN * ISOBIT_RUN;
    }
    for (; start < at->k; start += ISOBIT_RUN) add_run(rows, bundles, sums, at, column, start);

    if (rows == 1 && !skip && to->out_column == 1 && to->beta == 0 && to->low <= column &&
        column + bundles * LANES - 1 <= to->high) {
        UNROLL(u, bundles) {
            vstore(to->out + column + u * LANES, vcanonical(vsplat(to->alpha) * sums[u][0]));
        }
        return;
    }
    real spilled[ACROSS_MAX_ROWS + 1][PAIR * LANES];
    UNROLL(u, bundles)
        UNROLL(r, rows) {
            vstore(&spilled[r][u * LANES], sums[u][r]);
        }
    emit_sums(to, column + skip, &spilled[0][skip], PAIR * LANES, rows, bundles * LANES - skip);
}

/* The last bundle moves back to end at the last column. */
INLINE void sum_rows(int rows, const isobit_product *p, const gemm_blocking *blocking,
                     const operands *at, isobit_worker *worker) {
    destination to = final_destination(p);
    bool crowded = blocking->crowded && p->k >= 2 * ISOBIT_RUN;
    real *waiting = crowded ? (real *)((char *)worker->scratch + blocking->sums_offset) : NULL;
    bool paired = rows == 1 || (rows == 2 && !crowded);
    int64_t j = 0;
    for (; paired && j + PAIR * LANES <= p->n; j += PAIR * LANES) {
        sum_bundles(rows, PAIR, at, &to, j, 0, waiting);
        if (!isobit_advance(worker, rows * PAIR * LANES * p->k)) return;
    }
    for (; j < p->n && isobit_advance(worker, rows * LANES * p->k); j += LANES) {
        int64_t column = isobit_min(j, p->n - LANES);
        sum_bundles(rows, 1, at, &to, column, j - column, NULL);
    }
}

static fetching choose_fetching(const isobit_product *p, const gemm_blocking *blocking) {
    if (blocking->far) return BUNDLES_TO_L1;
    if (!blocking->cold) return NOTHING;
    const bool is_short = p->k * (int64_t)sizeof(real) <= SHORT_COLUMN_BYTES;
    if (is_short && p->b_strides.column == p->k) return BUNDLES_TO_L2;
    return PAIR * LANES > 16 ? ALONG_COLUMNS : NOTHING; /* the CPU itself follows 16 streams */
}

void route_across(const isobit_product *p, const gemm_blocking *blocking, isobit_worker *worker) {
    if (p->n < LANES) {
        route_dot(p, blocking, worker);
        return;
    }
    operands at = {(const real *)p->a,         (const real *)p->b,  p->k,
                   p->a_strides.row,           p->b_strides.column, choose_fetching(p, blocking),
                   blocking->fetches_staggered};
    if (blocking->pack_a) {
        real *copy = (real *)((char *)worker->scratch + blocking->a_offset);
        for (int64_t i = 0; i < p->m; i++)
            for (int64_t l = 0; l < p->k; l++)
                copy[i * p->k + l] = at.a[i * at.a_row + l * p->a_strides.column];
        at.a = copy, at.a_row = p->k;
    }
    switch (p->m) {
    case 1: sum_rows(1, p, blocking, &at, worker); break;
    case 2: sum_rows(2, p, blocking, &at, worker); break;
    case 3: sum_rows(3, p, blocking, &at, worker); break;
    default: sum_rows(4, p, blocking, &at, worker); break;
    }
}
