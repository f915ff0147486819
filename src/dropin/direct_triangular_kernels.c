/* Small sweeps with several right-hand sides, and the smallest inverses, with the library's bits.
 */
#include "dense/element_result.h"
#include "dropin/direct_solve.h"
#include "linalg/small/small.h"
#include "linalg/triangular/division.h"

/* Two orders, and the elements of a B that is copied one by one: past them the library is quicker.
 */
enum { MOST_SWEPT = 16, MOST_INVERTED = 6, MOST_TRANSPOSED = 100 };
enum { PANEL_VECTORS = 2 };

typedef vec panel[MOST_SWEPT][PANEL_VECTORS];

INLINE void sweep_unknown(int vectors, bool solving, const sweep *by, int64_t i, panel x) {
    const element *t = by->origin + i * by->row;
    vec sums[PANEL_VECTORS] = {0};
    for (int64_t k = 0; k < i; k++, t += by->term)
        UNROLL(v, vectors) sums[v] = vadd_product(sums[v], vmultiplier(*t), x[k][v]);
    UNROLL(v, vectors) {
        if (by->unit)
            x[i][v] = solving ? x[i][v] - sums[v] : sums[v] + x[i][v];
        else if (solving)
            x[i][v] = vover(x[i][v] - sums[v], vdivisor(*t));
        else
            x[i][v] = vadd_product(sums[v], vmultiplier(*t), x[i][v]);
    }
}

/* Lanes hold `count` sides that lie `apart`. The spare ones repeat the last, and so raise no flag
 * of their own. */
INLINE void sweep_sides(int vectors, bool solving, const sweep *by, element *b, int64_t step,
                        int64_t apart, int64_t count) {
    const int64_t n = by->order, width = (int64_t)vectors * PER_VECTOR;
    const bool is_whole = apart == 1 && count == width;
    panel x;
    for (int64_t j = 0; j < width && !is_whole; j++) {
        const element *side = b + isobit_min(j, count - 1) * apart;
        for (int64_t i = 0; i < n; i++) ((element *)x[i])[j] = side[i * step];
    }
    for (int64_t i = 0; i < n && is_whole; i++)
        UNROLL(v, vectors) x[i][v] = vload((const real *)(b + i * step) + v * LANES);
    for (int64_t i = 0; i < n; i++) sweep_unknown(vectors, solving, by, solving ? i : n - 1 - i, x);
    for (int64_t i = 0; i < n; i++) {
        element *to = is_whole ? b + i * step : (element *)x[i];
        UNROLL(v, vectors) vstore((real *)to + v * LANES, vcanonical(x[i][v]));
        for (int64_t j = 0; j < count && !is_whole; j++) b[i * step + j * apart] = to[j];
    }
}

/* In a complex type the library's entry is no large share of the time. */
bool VARIANT(isobit_direct_sweep_in_lanes)(const isobit_triangular_args *args, bool solving) {
    if (PARTS == 2) return false;
    const matrix a = {args->a.data, args->a.rows, args->a.rows, args->a.leading};
    const matrix b = {args->b.data, args->b.rows, args->b.columns, args->b.leading};
    const triangle t = {a, args->triangle, args->reading, args->unit_diagonal};
    const bool left = args->side == ISOBIT_LEFT;
    if (!b.rows || isobit_max(b.rows, b.columns) > MOST_SWEPT ||
        (left && b.rows * b.columns > MOST_TRANSPOSED) || args->alpha != 1 ||
        first_zero_on_diagonal(t))
        return false;
    const sweep by = sweep_of(args->side, t);
    const int64_t sides = count_sides(args->side, b), apart = left ? b.leading : 1;
    for (int64_t j = 0, count = 0, step = 0; j < sides; j += count) {
        element *first = first_unknown(args->side, b, j, by.backward, &step);
        count = isobit_min(sides - j, (int64_t)PANEL_VECTORS * PER_VECTOR);
        if (count > PER_VECTOR)
            sweep_sides(PANEL_VECTORS, solving, &by, first, step, apart, count);
        else
            sweep_sides(1, solving, &by, first, step, apart, count);
    }
    return true;
}

/* The steps of invert_triangular and invert_lu, for one leaf. */
bool VARIANT(isobit_direct_invert)(const isobit_invert_args *args) {
    const bool is_lu = args->factors == ISOBIT_FACTORS_LU;
    const matrix a = {args->a.data, args->a.rows, args->a.rows, args->a.leading};
    const int64_t n = a.rows, *pivots = args->pivots.data;
    const triangle t = {a, is_lu ? ISOBIT_PART_UPPER : args->triangle, ISOBIT_AS_IS,
                        args->factors == ISOBIT_FACTORS_UNIT_TRIANGLE};
    if (!n || n > MOST_INVERTED || args->factors == ISOBIT_FACTORS_CHOLESKY ||
        first_zero_on_diagonal(t))
        return false;
    int64_t sources[MOST_INVERTED] = {0, 1, 2, 3, 4, 5}; /* of the columns */
    for (int64_t j = n - 1; is_lu && j >= 0; j--) {
        if (pivots[j] < 1 || pivots[j] > n) return false;
        const int64_t held = sources[j];
        sources[j] = sources[pivots[j] - 1], sources[pivots[j] - 1] = held;
    }
    element room[MOST_INVERTED * MOST_INVERTED] = {0};
    const matrix x = {room, n, n, n};
    for (int64_t j = 0; j < n; j++) AT(x, j, j) = 1;
    VARIANT(isobit_sweep_scalars)(SOLVING, ISOBIT_RIGHT, &t, &x);
    if (is_lu) {
        for (int64_t j = 0; j < n; j++)
            for (int64_t i = j + 1; i < n; i++) AT(x, i, j) = 0;
        const triangle lower = {a, ISOBIT_PART_LOWER, ISOBIT_AS_IS, true};
        VARIANT(isobit_sweep_scalars)(SOLVING, ISOBIT_RIGHT, &lower, &x);
    }
    for (int64_t j = 0; j < n; j++) {
        const int64_t first = is_lu ? 0 : first_stored(t, j);
        for (int64_t i = first; i < (is_lu ? n : first + count_stored(t, j)); i++)
            AT(a, i, j) = canonical_element(AT(x, i, sources[j]));
    }
    return true;
}
