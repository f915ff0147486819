/* The kernels of linalg/vectors.h that reduce a vector, and the operations that have a result. */
#include <string.h>

#include "linalg/vector/elementwise.h"
#include "numerics/vector/bits.h"
#include "runtime/float_mode.h"

/* These fix bits. A sum is cut into blocks, and the blocks are added pairwise. One sum alone is
 * spread over several lines, to hide the latency. */
#define CHAIN_LENGTH 64
#define SPREAD (4 / PARTS)
#define SUM_BLOCK (CHAIN_LENGTH * SPREAD * PER_LINE)

/* NOLINTBEGIN(misc-no-recursion): each level halves the length */

/* Where to cut a sum of more than one block. */
INLINE int64_t first_half(int64_t n, int64_t block) { return (n + block) / (2 * block) * block; }

/* x y; or, of each part of x, the square of it times a scale, or its magnitude. */
typedef enum terms { PRODUCTS, SQUARES, MAGNITUDES } terms;

/* Up to a line of them. */
INLINE void add_terms(line_sum *sum, const element *x, const element *y, int64_t count, terms kind,
                      real scale) {
    UNROLL(v, LINE_VECTORS) {
        vec from_x = vload_elements(x + v * PER_VECTOR, count - v * PER_VECTOR);
        if (kind == SQUARES) {
            if (scale != 1) from_x *= vsplat(scale);
            sum->straight[v] = vfma(from_x, from_x, sum->straight[v]);
        } else if (kind == MAGNITUDES) {
            sum->straight[v] += vabs(from_x);
        } else {
            add_to_line(sum, v, from_x, vload_elements(y + v * PER_VECTOR, count - v * PER_VECTOR));
        }
    }
}

INLINE line_sum sum_block(int64_t n, const element *x, const element *y, terms kind, real scale) {
    enum { MOST = 4 };
    const int64_t spread = kind == PRODUCTS ? SPREAD : MOST;
    line_sum sums[MOST] = {0};
    int64_t i = 0;
    if (n >= 2 * spread * PER_LINE) {
        for (; i + spread * PER_LINE <= n; i += spread * PER_LINE) {
            UNROLL(s, spread) {
                add_terms(&sums[s], x + i + s * PER_LINE, y + i + s * PER_LINE, PER_LINE, kind,
                          scale);
            }
        }
        UNROLL(v, LINE_VECTORS) {
            sums[0].straight[v] += sums[1].straight[v];
            sums[0].crossed[v] += sums[1].crossed[v];
            if (spread == MOST) sums[0].straight[v] += sums[2].straight[v] + sums[3].straight[v];
        }
    }
    for (; i + PER_LINE <= n; i += PER_LINE) add_terms(sums, x + i, y + i, PER_LINE, kind, scale);
    if (i < n) add_terms(sums, x + i, y + i, n - i, kind, scale);
    return sums[0];
}

__attribute__((noinline)) static element long_inner_product(int64_t n, const element *x,
                                                            const element *y) {
    int64_t half = first_half(n, SUM_BLOCK);
    element first = VARIANT(isobit_inner_product)(half, x, y);
    return first + VARIANT(isobit_inner_product)(n - half, x + half, y + half);
}

element VARIANT(isobit_inner_product)(int64_t n, const element *x, const element *y) {
    if (n > SUM_BLOCK) return long_inner_product(n, x, y);
    line_sum sum = sum_block(n, x, y, PRODUCTS, 1);
    return end_line_sum(&sum, true);
}

#define SIDE_BY_SIDE (LINE_VECTORS * PARTS <= REGISTERS / 8 ? 4 : 2) /* columns */
#define COLUMN_BLOCK (2 * CHAIN_LENGTH * PER_LINE)

INLINE void column_products(int columns, matrix a, int64_t j, const element *x, element *y) {
    line_sum sums[4] = {0};
    int64_t i = 0;
    for (; i + PER_LINE <= a.rows; i += PER_LINE) {
        UNROLL(c, columns) {
            add_terms(&sums[c], &AT(a, i, j + c), x + i, PER_LINE, PRODUCTS, 1);
        }
    }
    if (i < a.rows) {
        UNROLL(c, columns) {
            add_terms(&sums[c], &AT(a, i, j + c), x + i, a.rows - i, PRODUCTS, 1);
        }
    }
    UNROLL(c, columns) {
        y[j + c] = end_line_sum(&sums[c], true);
    }
}

__attribute__((noinline)) static void long_inner_products(matrix a, const element *x, element *y) {
    enum { WIDTH = 4 };
    int64_t half = first_half(a.rows, COLUMN_BLOCK);
    for (int64_t j = 0; j < a.columns; j += WIDTH) {
        int64_t width = isobit_min(WIDTH, a.columns - j);
        element rest[WIDTH];
        VARIANT(isobit_inner_products)(BLOCK(a, 0, j, half, width), x, y + j);
        VARIANT(isobit_inner_products)(BLOCK(a, half, j, a.rows - half, width), x + half, rest);
        for (int64_t c = 0; c < width; c++) y[j + c] += rest[c];
    }
}

void VARIANT(isobit_inner_products)(matrix a, const element *x, element *y) {
    if (a.rows > COLUMN_BLOCK) {
        long_inner_products(a, x, y);
        return;
    }
    int64_t j = 0;
    for (; j + SIDE_BY_SIDE <= a.columns; j += SIDE_BY_SIDE)
        column_products(SIDE_BY_SIDE, a, j, x, y);
    if (SIDE_BY_SIDE > 2 && j + 2 <= a.columns) column_products(2, a, j, x, y), j += 2;
    if (j < a.columns) column_products(1, a, j, x, y);
}

INLINE real sum_parts_of_block(int64_t n, const element *x, terms kind, real scale) {
    line_sum sum = sum_block(n, x, x, kind, scale);
    element parts = fold_line(sum.straight);
    return PARTS == 1 ? real_part(parts) : real_part(parts) + imaginary_part(parts);
}

__attribute__((noinline)) static real sum_parts_of_copy(int64_t n, isobit_vector x, terms kind,
                                                        real scale) {
    element room[SUM_BLOCK];
    const element *block = contiguous(n, x, false, room);
    if (kind == MAGNITUDES) return sum_parts_of_block(n, block, MAGNITUDES, 1);
    if (scale == 1) return sum_parts_of_block(n, block, SQUARES, 1);
    return sum_parts_of_block(n, block, SQUARES, scale);
}

__attribute__((noinline)) static real sum_any_parts(int64_t n, isobit_vector x, terms kind,
                                                    real scale) {
    if (n <= SUM_BLOCK) return sum_parts_of_copy(n, x, kind, scale);
    int64_t half = first_half(n, SUM_BLOCK);
    real first = sum_any_parts(half, x, kind, scale);
    x.data = element_at(x, half);
    return first + sum_any_parts(n - half, x, kind, scale);
}

/* NOLINTEND(misc-no-recursion) */

INLINE real sum_parts(int64_t n, isobit_vector x, terms kind) {
    if (n > SUM_BLOCK || x.increment != 1) return sum_any_parts(n, x, kind, 1);
    return sum_parts_of_block(n, x.data, kind, 1);
}

INLINE real norm(int64_t n, isobit_vector x) {
    real squares = sum_parts(n, x, SQUARES);
    if (isgreaterequal(squares, REAL_SMALLEST / REAL_EPSILON) && islessequal(squares, REAL_LARGEST))
        return real_sqrt(squares);
    real scale = isgreater(squares, 1) ? 1 / REAL_RESCALE : REAL_RESCALE;
    return real_sqrt(sum_any_parts(n, x, SQUARES, scale)) / scale;
}

real VARIANT(isobit_vector_norm)(int64_t n, const element *x) {
    return norm(n, (isobit_vector){(element *)x, 1});
}

INLINE vec taxicab_moduli(const element *x, int64_t count) {
    vec v = vabs(vload_elements(x, count));
    if (PARTS == 2) v += vswap_pairs(v);
    return v;
}

/* In every lane. NaNs are passed over. */
INLINE vec largest_modulus(int64_t n, const element *x) {
    vec largest[4] = {0};
    int64_t i = 0;
    if (n >= 4 * PER_VECTOR) {
        for (; i + 4 * PER_VECTOR <= n; i += 4 * PER_VECTOR) {
            UNROLL(v, 4) {
                vec moduli = taxicab_moduli(x + i + v * PER_VECTOR, PER_VECTOR);
                largest[v] = vgreater(moduli, largest[v]);
            }
        }
        largest[0] = vgreater(vgreater(largest[0], largest[1]), vgreater(largest[2], largest[3]));
    }
    vec all = largest[0];
    for (; i < n; i += PER_VECTOR) all = vgreater(taxicab_moduli(x + i, n - i), all);
    UNROLL(step, __builtin_ctz(LANES)) {
        all = vgreater(vzip_low(all, all), vzip_high(all, all));
    }
    return all;
}

int64_t VARIANT(isobit_largest_index)(int64_t n, const element *x) {
    enum { PIECE = 128 * PER_LINE }; /* only the best one is read twice */
    if (n <= 1 || isnan(taxicab_modulus(x[0]))) return 0;
    vec largest = vzero();
    int64_t at = 0;
    for (int64_t first = 0; first < n; first += PIECE) {
        vec found = largest_modulus(isobit_min(PIECE, n - first), x + first);
        if (found[0] > largest[0]) largest = found, at = first;
    }
    uint32_t lanes = 0;
    while (!(lanes = lane_bits(taxicab_moduli(x + at, n - at) == largest))) at += PER_VECTOR;
    return at + __builtin_ctz(lanes) / PARTS;
}

INLINE int64_t largest_index_from_1(int64_t n, isobit_vector x) {
    if (n == 0) return 0;
    if (x.increment == 1 && n > 4) return VARIANT(isobit_largest_index)(n, x.data) + 1;
    int64_t at = 0;
    real largest = taxicab_modulus(*element_at(x, 0));
    for (int64_t i = 1; i < n; i++) {
        real size = taxicab_modulus(*element_at(x, i));
        if (isgreater(size, largest)) largest = size, at = i;
    }
    return at + 1;
}

/* The products are exact. Term i goes to chain i % 16, and the chains are added in order. */
INLINE double wide_dot(int64_t n, isobit_vector x, isobit_vector y) {
    enum { CHAINS = 16, WIDTH = 2 };
    typedef float narrow __attribute__((vector_size(WIDTH * sizeof(float))));
    typedef double wide __attribute__((vector_size(WIDTH * sizeof(double))));
    const float *xs = x.data, *ys = y.data;
    double chains[CHAINS] = {0}, total = 0;
    int64_t i = 0;
    if (x.increment == 1 && y.increment == 1 && n >= CHAINS) {
        wide sums[CHAINS / WIDTH] = {0};
        for (; i + CHAINS <= n; i += CHAINS) {
            UNROLL(v, CHAINS / WIDTH) {
                narrow from_x, from_y;
                memcpy(&from_x, xs + i + v * WIDTH, sizeof from_x);
                memcpy(&from_y, ys + i + v * WIDTH, sizeof from_y);
                sums[v] +=
                    __builtin_convertvector(from_x, wide) * __builtin_convertvector(from_y, wide);
            }
        }
        memcpy(chains, sums, sizeof chains);
    }
    for (; i < n; i++)
        chains[i % CHAINS] += (double)real_part(*element_at(x, i)) * real_part(*element_at(y, i));
    for (i = 0; i < isobit_min(n, CHAINS); i++) total += chains[i];
    return isnan(total) ? ISOBIT_NAN_F64 : total;
}

/* Whether no square of a part can overflow or underflow, nor a sum of one block of them. */
INLINE bool has_plain_squares(int64_t n, const element *x) {
    const vmask least = (vmask)vsplat(BY_PRECISION(0x1p-51F, 0x1p-485));
    const vmask most = (vmask)vsplat(BY_PRECISION(0x1p56F, 0x1p504));
    vmask wild = (vmask)vzero();
    for (int64_t i = 0; i < n; i += PER_VECTOR) {
        const vmask size = (vmask)vabs(vload_elements(x + i, n - i));
        wild |= (size > most) | ((size < least) & (size > 0));
    }
    return !lane_bits(wild);
}

/* Plain squares may overflow or underflow where the length does not, so those flags are taken back.
 */
__attribute__((noinline)) static real norm_with_own_flags(int64_t n, isobit_vector x) {
    const isobit_float_mode mode = isobit_enter_float_mode();
    volatile real length = real_canonical(norm(n, x)); /* computed before the flags are read */
    const uint32_t raised = isobit_leave_float_mode(mode);
    if (isinf(length)) isobit_raise_exceptions(raised & FE_OVERFLOW);
    return length;
}

void VARIANT(isobit_store_norm)(int64_t n, isobit_vector x, isobit_vector y, void *result) {
    (void)y;
    if (n <= 4 * PER_LINE && x.increment == 1 && has_plain_squares(n, x.data))
        *(real *)result = real_sqrt(sum_parts_of_block(n, x.data, SQUARES, 1));
    else
        *(real *)result = norm_with_own_flags(n, x);
}

void VARIANT(isobit_store_sum_of_magnitudes)(int64_t n, isobit_vector x, isobit_vector y,
                                             void *result) {
    (void)y;
    *(real *)result = real_canonical(sum_parts(n, x, MAGNITUDES));
}

void VARIANT(isobit_store_largest_index)(int64_t n, isobit_vector x, isobit_vector y,
                                         void *result) {
    const int64_t index = largest_index_from_1(n, x);
    (void)y;
    memcpy(result, &index, sizeof index);
}

void VARIANT(isobit_store_wide_dot)(int64_t n, isobit_vector x, isobit_vector y, void *result) {
    const double sum = !ISOBIT_IS_COMPLEX && ISOBIT_REAL_BITS == 32 ? wide_dot(n, x, y) : 0;
    memcpy(result, &sum, sizeof sum);
}
