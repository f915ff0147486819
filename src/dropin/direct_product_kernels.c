#include "dropin/direct_products.h"
#include "numerics/order.h"

/* Up to this many multiply-adds, a product is quicker here: real ones in scalars or as one row, and
 * those of elements in strips of vectors. */
#define MOST_SCALAR_WORK 640
#define MOST_STRIP_WORK ((PARTS == 1 ? 192 : 256) * PER_VECTOR)
#define MOST_ROW_WORK (PARTS == 1 || VECTOR_IS_LINE ? PARTS * 24576 : 6400)

#define OUT_OF_LINE __attribute__((noinline)) static void

/* How the sums end. As a copy, it cannot alias C. */
typedef struct ending {
    element alpha, beta;
    bool conjugate_a, conjugate_b;
} ending;

INLINE ending ending_of(const isobit_gemm_args *p) {
    return (ending){make_element((real)p->alpha, (real)p->alpha_imaginary),
                    make_element((real)p->beta, (real)p->beta_imaginary), p->conjugate_a,
                    p->conjugate_b};
}

INLINE void store_element(ending how, part_sums sums, element *c) {
    const element total = join_sums(sums, how.conjugate_a, how.conjugate_b);
    *c = canonical_element(add_scaled_total(how.alpha, total, how.beta, c));
}

/* join_sums, add_turned and add_scaled_total, for vectors. */
INLINE vec join_lanes(ending how, const vec by_part[PARTS]) {
    if (PARTS == 1) return by_part[0];
    vec straight = by_part[0], crossed = by_part[PARTS - 1];
    if (how.conjugate_b) straight = vconjugate(straight), crossed = vconjugate(crossed);
    if (how.conjugate_a) return straight - vtimes_i(crossed);
    return straight + vtimes_i(crossed);
}

INLINE vec add_turned_lanes(vec sum, real y, vec x) {
    if (PARTS == 1 || y == 0) return sum;
    return vfma(vsplat(y), vtimes_i(x), sum);
}

INLINE vec finish_lanes(ending how, vec totals, const element *c, int64_t count) {
    const vec alpha = vsplat(real_part(how.alpha));
    vec sum;
    if (how.beta == 0) {
        sum = alpha * totals;
    } else {
        const vec old = pad_quietly(vload_elements(c, count), count);
        sum = add_turned_lanes(vsplat(real_part(how.beta)) * old, imaginary_part(how.beta), old);
        sum = vfma(alpha, totals, sum);
    }
    return vcanonical(add_turned_lanes(sum, imaginary_part(how.alpha), totals));
}

/* Elements (i, j) and on, of which there are `width`. */
INLINE void multiply_scalars(int width, const isobit_gemm_args *p, ending how, int64_t i,
                             int64_t j) {
    const isobit_strides as = p->a_strides, bs = p->b_strides, cs = p->c_strides;
    const element *a = (const element *)p->a + i * as.row;
    const element *b = (const element *)p->b + j * bs.column;
    part_sums sums[4] = {0};
    for (int64_t l = 0; l < p->k; l++) {
        UNROLL(w, width) {
            const element x = a[l * as.column], y = b[l * bs.row + w * bs.column];
            sums[w].rr = real_fma(real_part(x), real_part(y), sums[w].rr);
            if (PARTS == 1) continue;
            sums[w].ri = real_fma(real_part(x), imaginary_part(y), sums[w].ri);
            sums[w].ir = real_fma(imaginary_part(x), real_part(y), sums[w].ir);
            sums[w].ii = real_fma(imaginary_part(x), imaginary_part(y), sums[w].ii);
        }
    }
    UNROLL(w, width) {
        store_element(how, sums[w], (element *)p->c + i * cs.row + (j + w) * cs.column);
    }
}

OUT_OF_LINE multiply_in_scalars(const isobit_gemm_args *restrict p) {
    enum { WIDTH = 4 / PARTS };
    const ending how = ending_of(p);
    for (int64_t i = 0; i < p->m; i++) {
        const int64_t end = p->part == ISOBIT_PART_LOWER ? isobit_min(i + 1, p->n) : p->n;
        int64_t j = p->part == ISOBIT_PART_UPPER ? i : 0;
        for (; j + WIDTH <= end; j += WIDTH) multiply_scalars(WIDTH, p, how, i, j);
        for (; j < end; j++) multiply_scalars(1, p, how, i, j);
    }
}

/* `height` rows from i, and up to a vector of columns from j. */
INLINE void multiply_strip(int height, const isobit_gemm_args *p, const element *b, int64_t b_row,
                           int64_t i, int64_t j) {
    const isobit_strides as = p->a_strides;
    const int64_t count = isobit_min(p->n - j, PER_VECTOR), c_row = p->c_strides.row;
    const element *a = (const element *)p->a + i * as.row;
    element *c = (element *)p->c + i * c_row + j;
    vec sums[4][PARTS];
    UNROLL(r, height)
        UNROLL(part, PARTS) sums[r][part] = vzero();
    for (int64_t l = 0; l < p->k; l++) {
        const real *row = (const real *)(b + l * b_row + j);
        const vec from_b = pad_quietly(vload_part(row, PARTS * count), count);
        UNROLL(r, height)
            UNROLL(part, PARTS) {
                const real factor = ((const real *)(a + r * as.row + l * as.column))[part];
                sums[r][part] = vfma(vsplat(factor), from_b, sums[r][part]);
            }
    }
    const ending how = ending_of(p);
    UNROLL(r, height) {
        sums[r][0] = finish_lanes(how, join_lanes(how, sums[r]), c + r * c_row, count);
    }
    UNROLL(r, height) {
        vstore_elements(c + r * c_row, sums[r][0], count);
    }
}

enum { MOST_COPIED = 256 };

OUT_OF_LINE multiply_in_strips(const isobit_gemm_args *restrict p) {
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

/* A lone row is cut into bundles of LANES columns, of which the last moves back to fit. A bundle's
 * sums are a vector for each product of parts, and a group is as many bundles as make four. */
enum { GROUP = 4 / (PARTS * PARTS) };

typedef struct bundle {
    int64_t column;
    vec by[PARTS][PARTS]; /* A's part, and B's; or along B's rows, the halves of the bundle */
} bundle;

INLINE void add_along_rows(int bundles, const isobit_gemm_args *p, bundle group[]) {
    const element *a = p->a, *b = p->b;
    for (int64_t l = 0; l < p->k; l++, a += p->a_strides.column, b += p->b_strides.row)
        UNROLL(u, bundles)
            UNROLL(half, PARTS) {
                const vec from_b = vload((const real *)(b + group[u].column) + half * LANES);
                UNROLL(part, PARTS) {
                    vec *sum = &group[u].by[part][half];
                    *sum = vfma(vsplat(((const real *)a)[part]), from_b, *sum);
                }
            }
    UNROLL(part, 2 * (PARTS - 1)) {
        const vec first = group->by[part][0], second = group->by[part][PARTS - 1];
        group->by[part][0] = veven(first, second), group->by[part][PARTS - 1] = vodd(first, second);
    }
}

/* The chunk of each column's reals from `at` on, but for the first `skipped`. */
INLINE void add_chunk(int bundles, const isobit_gemm_args *p, bundle group[], int64_t at,
                      int64_t skipped) {
    const int64_t stride = PARTS * p->b_strides.column;
    const real *a = (const real *)p->a + at;
    UNROLL(u, bundles) {
        vec terms[CHUNK];
        vload_transposed((const real *)p->b + group[u].column * stride + at, stride, terms);
        UNROLL(c, CHUNK)
            UNROLL(part, PARTS) {
                vec *sum = &group[u].by[part][c % PARTS];
                if (c >= skipped) *sum = vfma(vsplat(a[c - c % PARTS + part]), terms[c], *sum);
            }
    }
}

INLINE void add_down_columns(int bundles, const isobit_gemm_args *p, bundle group[]) {
    const int64_t length = PARTS * p->k;
    int64_t at = 0;
    for (; at + CHUNK <= length; at += CHUNK) add_chunk(bundles, p, group, at, 0);
    if (at < length) add_chunk(bundles, p, group, length - CHUNK, at + CHUNK - length);
}

/* The columns from `first` up to `end`. In a real type they fill a vector at least. */
INLINE void multiply_group(int bundles, const isobit_gemm_args *p, int64_t first, int64_t end) {
    const ending how = ending_of(p);
    element *c = p->c;
    bundle group[GROUP] = {0};
    UNROLL(u, bundles) {
        group[u].column = u + 1 < bundles ? first + u * LANES : end - LANES;
    }
    if (p->b_strides.column == 1)
        add_along_rows(bundles, p, group);
    else
        add_down_columns(bundles, p, group);
#if ISOBIT_IS_COMPLEX
    const vec rr = group->by[0][0], ri = group->by[0][1], ir = group->by[1][0],
              ii = group->by[1][1];
    for (int64_t i = first - group->column; i < LANES; i++)
        store_element(how, (part_sums){rr[i], ri[i], ir[i], ii[i]}, c + group->column + i);
#else
    UNROLL(u, bundles) {
        group[u].by[0][0] = finish_lanes(how, group[u].by[0][0], c + group[u].column, LANES);
    }
    UNROLL(u, bundles) {
        vstore(c + group[u].column, group[u].by[0][0]);
    }
#endif
}

OUT_OF_LINE multiply_lone_row(const isobit_gemm_args *restrict p) {
    for (int64_t j = 0, width = 0; j < p->n; j += width) {
        const int64_t left = p->n - j;
        width = isobit_min(left, GROUP * LANES);
        if (GROUP > 1 && left > width && left <= width + LANES) width -= LANES;
        if (GROUP > 1 && width > 3 * LANES)
            multiply_group(GROUP, p, j, j + width);
        else if (GROUP > 1 && width > 2 * LANES)
            multiply_group(GROUP - 1, p, j, j + width);
        else if (GROUP > 1 && width > LANES)
            multiply_group(GROUP / 2, p, j, j + width);
        else
            multiply_group(1, p, j, j + width);
    }
}

/* For strides that are not negative. */
INLINE bool lies_apart(const void *input, int64_t rows, int64_t columns, isobit_strides strides,
                       uintptr_t c, uintptr_t c_last) {
    const uintptr_t first = (uintptr_t)input;
    const int64_t last = (rows - 1) * strides.row + (columns - 1) * strides.column;
    return first > c_last || first + sizeof(element) * last < c;
}

bool VARIANT(isobit_multiply_if_tiny)(const isobit_gemm_args *p) {
    const isobit_strides as = p->a_strides, bs = p->b_strides, cs = p->c_strides;
    const int64_t m = p->m, n = p->n, k = p->k;
    if ((uint64_t)((m - 1) | (n - 1) | (k - 1)) >= ISOBIT_RUN ||
        (as.row | as.column | bs.row | bs.column | cs.row | cs.column) < 0 ||
        (p->alpha == 0 && p->alpha_imaginary == 0))
        return false;
    const uintptr_t c = (uintptr_t)p->c;
    const uintptr_t c_last = c + sizeof(element) * ((m - 1) * cs.row + (n - 1) * cs.column);
    if (!lies_apart(p->a, m, k, as, c, c_last) || !lies_apart(p->b, k, n, bs, c, c_last))
        return false;
    const int64_t work = m * n * k * PARTS * PARTS;
    const bool has_whole_rows = cs.column == 1 && p->part == ISOBIT_PART_ALL;
    if (m == 1 && n >= LANES && work <= MOST_ROW_WORK && has_whole_rows &&
        (bs.column == 1 || (bs.row == 1 && as.column == 1 && PARTS * k >= CHUNK)))
        multiply_lone_row(p);
    else if (n > 1 && m * isobit_round_up(n, PER_VECTOR) * k <= MOST_STRIP_WORK && has_whole_rows &&
             (bs.column == 1 || (m > 3 && k * n <= MOST_COPIED)))
        multiply_in_strips(p);
    else if (work <= (p->part ? 2 : 1) * MOST_SCALAR_WORK)
        multiply_in_scalars(p);
    else
        return false;
    return true;
}
