/* One variant's kernels for dropin/direct.h: its dot products, and the table of them all. */
#include <string.h>

#include "dropin/direct.h"
#include "dropin/direct_products.h"
#include "dropin/direct_solve.h"
#include "linalg/structured/symmetric.h"
#include "numerics/order.h"

/* A chain cannot be made shorter, but the CPU overlaps the chains of as many calls as fit in its
 * window. So here every instruction counts, and on x86 loads most: there A comes 16 bytes at a
 * time, and is taken apart in registers. */
#if defined(__FMA__) && !ISOBIT_IS_SCALAR && ISOBIT_IS_COMPLEX && ISOBIT_REAL_BITS == 32
typedef __m128 chain; /* the four sums */

INLINE void extend_by_doubled(chain *it, __m128 doubled, const element *b) {
    double pair = 0;
    memcpy(&pair, b, sizeof pair);
    *it = _mm_fmadd_ps(doubled, (__m128)_mm_set1_pd(pair), *it);
}

INLINE void extend_chain(chain *it, const element *a, const element *b) {
    const __m128 term = (__m128)_mm_loadu_si64(a);
    extend_by_doubled(it, _mm_unpacklo_ps(term, term), b);
}

INLINE void extend_by_chunk(chain *it, const element *a, const element *b) {
    const __m128 terms = _mm_loadu_ps((const real *)a);
    extend_by_doubled(it, _mm_unpacklo_ps(terms, terms), b);
    extend_by_doubled(it, _mm_unpackhi_ps(terms, terms), b + 1);
}

INLINE part_sums sums_of(chain it) { return (part_sums){it[0], it[1], it[2], it[3]}; }
#else
typedef struct chain {
    real sum;
    vec by_real, by_imaginary; /* a complex one has its sums in pairs */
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

INLINE void extend_by_chunk(chain *it, const element *a, const element *b) {
#if defined(__FMA__) && !ISOBIT_IS_SCALAR && !ISOBIT_IS_COMPLEX
    __typeof__((real)0 + 0) terms __attribute__((vector_size(16)));
    memcpy(&terms, a, sizeof terms);
    __asm__("" : "+x"(terms)); /* or the compiler loads each again */
    UNROLL(i, CHUNK) it->sum = real_fma(terms[i], b[i], it->sum);
#else
    UNROLL(i, CHUNK / PARTS) extend_chain(it, a + i, b + i);
#endif
}

INLINE part_sums sums_of(chain it) {
    return (part_sums){PARTS == 1 ? it.sum : it.by_real[0], it.by_real[1], it.by_imaginary[0],
                       it.by_imaginary[1]};
}
#endif

INLINE void extend_chain_by(int terms, chain *it, const element **a, const element **b) {
    if (terms < 4) {
        UNROLL(i, terms) extend_chain(it, *a + i, *b + i);
    } else {
        UNROLL_BY(i, terms, CHUNK / PARTS) extend_by_chunk(it, *a + i, *b + i);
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

enum { SIDE_BY_SIDE = 4, STEP = 4 }; /* runs, and terms */

/* Extends the first `runs` chains by their terms from `first` up to `end`. */
INLINE void extend_runs(int runs, chain chains[], const int64_t starts[], const element *a,
                        const element *b, int64_t first, int64_t end) {
    KEEP_ROLLED
    for (int64_t i = first; i < end; i += STEP)
        UNROLL(r, runs) {
            UNROLL_BY(l, STEP, CHUNK / PARTS) {
                extend_by_chunk(&chains[r], a + starts[r] + i + l, b + starts[r] + i + l);
            }
        }
}

INLINE void add_run(part_sums *total, chain run) {
    const part_sums sums = sums_of(run);
    total->rr += sums.rr;
    if (PARTS == 2) total->ri += sums.ri, total->ir += sums.ir, total->ii += sums.ii;
}

/* Of up to a group of adjacent terms. The last of the chains takes the last of their runs, which
 * may be short, and spare ones repeat another's. */
__attribute__((noinline)) static part_sums sum_runs(int64_t n, const element *a, const element *b) {
    enum { LAST = SIDE_BY_SIDE - 1, STRETCH = SIDE_BY_SIDE * ISOBIT_RUN };
    const real nothing = (real)-0.0; /* which plus the first run is that run */
    part_sums total = {nothing, nothing, nothing, nothing};
    for (; n > ISOBIT_RUN; n -= STRETCH, a += STRETCH, b += STRETCH) {
        const int64_t whole = (isobit_min(n, STRETCH) - 1) / ISOBIT_RUN;
        const int64_t rest = isobit_min(n, STRETCH) - whole * ISOBIT_RUN, shared = rest & -STEP;
        int64_t starts[SIDE_BY_SIDE];
        chain chains[SIDE_BY_SIDE];
        UNROLL(r, SIDE_BY_SIDE) {
            starts[r] = (r == LAST ? whole : isobit_min(r, whole - 1)) * ISOBIT_RUN;
            chains[r] = (chain){0};
        }
        extend_runs(SIDE_BY_SIDE, chains, starts, a, b, 0, shared);
        for (int64_t i = starts[LAST] + shared; i < starts[LAST] + rest; i++)
            extend_chain(&chains[LAST], a + i, b + i);
        extend_runs(LAST, chains, starts, a, b, shared, ISOBIT_RUN);
        UNROLL(r, SIDE_BY_SIDE) {
            if (r < whole || r == LAST) add_run(&total, chains[r]);
        }
        if (n <= STRETCH) return total;
    }
    chain it = {0};
    for (int64_t i = 0; i < n; i++) extend_chain(&it, a + i, b + i);
    add_run(&total, it);
    return total;
}

INLINE part_sums sum_terms(int64_t n, isobit_vector x, isobit_vector y) {
    if (__builtin_expect(n > ISOBIT_RUN, false)) return sum_runs(n, x.data, y.data);
    if (PARTS == 2 && x.increment == 1 && y.increment == 1)
        return sums_of(chain_of_adjacent(n, x.data, y.data));
    chain it = {0};
    for (int64_t i = 0; i < n; i++) extend_chain(&it, element_at(x, i), element_at(y, i));
    return sums_of(it);
}

INLINE void store_dot(int64_t n, isobit_vector x, isobit_vector y, bool conjugated, void *result) {
    const element sum = join_sums(sum_terms(n, x, y), conjugated, false);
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

static bool sweep_if_small(const isobit_triangular_args *args, bool solving) {
    return VARIANT(isobit_direct_triangular)(args, solving) ||
           VARIANT(isobit_direct_sweep_in_lanes)(args, solving);
}

static void fill_in(const isobit_symmetric_multiply_args *args, void *whole) {
    const int64_t n = args->a.rows;
    const symmetric a = {{args->a.data, n, n, args->a.leading}, args->triangle, args->hermitian};
    fill_in_elements(a, 0, 0, (matrix){whole, n, n, n});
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
        .cholesky = VARIANT(isobit_direct_cholesky), .triangular = sweep_if_small,
        .invert = VARIANT(isobit_direct_invert), .fill_in = fill_in,
        .qr = VARIANT(isobit_direct_qr),
    };
}
