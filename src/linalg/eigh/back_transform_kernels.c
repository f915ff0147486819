/* A strip of vectors is transposed, so that each has a lane, and stays in the cache while all the
 * reflectors pass. A bundle's products with the strip stay in registers between the pass that sums
 * them and the pass that subtracts them. A row of a complex strip has its real parts first. */
#define ANY_FMA_FORM
#include "linalg/eigh/back_transform.h"
#include "numerics/vector/elements.h"
#include "numerics/vector/transpose.h"

#define TILE_VECTORS (ISOBIT_IS_SCALAR ? PARTS : REGISTERS / 8)
enum { RUN_ROWS = 128 }; /* of one chain of a sum; it decides roundings */

typedef vec tile[BUNDLE][TILE_VECTORS];

/* sum += a x, or conj(a) x, for rows of `width` vectors in each part. */
INLINE void add_row(int width, vec *sum, element a, bool conjugated, const vec *x) {
    const vec re = vsplat(real_part(a)), im = vsplat(imaginary_part(a));
    UNROLL(c, width * PARTS) {
        sum[c] = vfma(re, x[c], sum[c]);
        PIN(sum[c]);
    }
    UNROLL(c, width * (PARTS - 1)) {
        sum[c] = vfma(conjugated ? im : -im, x[width + c], sum[c]);
        sum[width + c] = vfma(conjugated ? -im : im, x[c], sum[width + c]);
        PIN(sum[c]);
        PIN(sum[width + c]);
    }
}

#define EACH_OF_TILE(r, c, width)                                                                  \
    UNROLL(r, BUNDLE)                                                                              \
        UNROLL(c, (width)*PARTS)

/* totals = V^H strip */
INLINE void project(int width, const reflector_bundle *bundle, int64_t n, const vec *strip,
                    tile totals) {
    for (int64_t top = bundle->top; top < n; top += RUN_ROWS) {
        tile sums;
        EACH_OF_TILE(r, c, width) sums[r][c] = vzero();
        for (int64_t i = top, end = isobit_min(top + RUN_ROWS, n); i < end; i++) {
            UNROLL(r, BUNDLE) {
                add_row(width, sums[r], bundle->v[r][i], true, strip + i * width * PARTS);
            }
        }
        if (top > bundle->top) EACH_OF_TILE(r, c, width) sums[r][c] += totals[r][c];
        EACH_OF_TILE(r, c, width) totals[r][c] = sums[r][c];
        __asm__("" : : "r"(totals) : "memory"); /* they wait there, and leave the registers free */
    }
}

/* The last reflector acts first, and changes the products of those before it. The update goes
 * upwards, to start on the rows that are still in L1, and rounds each element of the strip once. */
INLINE void apply_bundle(int width, const reflector_bundle *bundle, int64_t n, vec *strip) {
    tile products, factors;
    project(width, bundle, n, strip, products);
    UNROLL(step, BUNDLE) {
        const int64_t r = BUNDLE - 1 - step;
        vec product[TILE_VECTORS];
        UNROLL(c, width * PARTS) {
            product[c] = products[r][c], factors[r][c] = vzero();
        }
        UNROLL(done, step) {
            const int64_t s = BUNDLE - 1 - done;
            add_row(width, product, bundle->overlaps[s][r], false, factors[s]);
        }
        add_row(width, factors[r], bundle->minus_tau[r], false, product);
    }
    for (int64_t i = n - 1; i >= bundle->top; i--) {
        vec change[TILE_VECTORS], *place = strip + i * width * PARTS;
        UNROLL(c, width * PARTS) {
            change[c] = vzero();
        }
        UNROLL(r, BUNDLE) {
            add_row(width, change, bundle->v[r][i], false, factors[r]);
        }
        UNROLL(c, width * PARTS) {
            place[c] += change[c];
        }
    }
}

static void apply_bundles(int64_t width, const reflector_bundle *bundles, int64_t count, int64_t n,
                          vec *strip) {
    for (int64_t index = count - 1; index >= 0; index--) {
        const reflector_bundle *bundle = &bundles[index];
        UNROLL(less, TILE_VECTORS / PARTS) {
            if (width == less + 1) apply_bundle((int)less + 1, bundle, n, strip);
        }
    }
}

void VARIANT(isobit_transform_strip)(const reflector_bundle *bundles, int64_t count, matrix vectors,
                                     real *strip) {
    const int64_t n = vectors.rows, most = TILE_VECTORS / PARTS * LANES;
    const real_matrix parts = parts_of(vectors);
    for (int64_t j = 0; j < vectors.columns; j += most) {
        const int64_t columns = isobit_min(most, vectors.columns - j);
        const int64_t width = isobit_divide_up(columns, LANES), part = width * LANES;
        for (int64_t i = 0; i < n; i++)
            for (int64_t at = columns & -LANES; at < PARTS * part; at += LANES)
                vstore(strip + i * PARTS * part + at, vzero());
        transpose_matrix(COLUMN(parts, j), parts.leading, columns, n, strip, PARTS * part);
        apply_bundles(width, bundles, count, n, (vec *)strip);
        transpose_matrix(strip, part, parts.rows, columns, COLUMN(parts, j), parts.leading);
    }
}
