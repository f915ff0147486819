/* The implicit QL method with Wilkinson's shift, for the leaves of divide and conquer. */
#define ANY_FMA_FORM
#include "linalg/eigh/tridiagonal.h"
#include "linalg/rotations.h"
#include "numerics/vector/elements.h"

enum { STALLED_SWEEPS = 12, MOST_SWEEPS = 240 }; /* for one value */
enum { LEAF_VECTORS = (MOST_LEAF_ORDER + LANES - 1) / LANES };

typedef struct leaf {
    vec q[MOST_LEAF_ORDER][LEAF_VECTORS];
    real d[MOST_LEAF_ORDER], e[MOST_LEAF_ORDER];
    int height; /* the vectors of a column that are in use */
} leaf;

/* Columns i and i + 1 become c x - s y and s x + c y. It hides behind the next rotation's roots. */
INLINE void rotate_neighbours(leaf *it, int64_t i, real c, real s) {
    UNROLL(v, LEAF_VECTORS) {
        if (v >= it->height) continue;
        const vec x = it->q[i][v], y = it->q[i + 1][v];
        it->q[i][v] = vfma(vsplat(-s), y, vsplat(c) * x);
        it->q[i + 1][v] = vfma(vsplat(c), y, vsplat(s) * x);
    }
}

/* Of Jacobi's rotation for rows i and i + 1. The eigenvalue nearer to d[i] is d[i] - tangent e[i].
 */
INLINE real jacobi_tangent(const leaf *it, int64_t i) {
    const real half_gap = (it->d[i + 1] - it->d[i]) / 2, e = it->e[i];
    return e / (half_gap + with_sign_of(real_hypot(half_gap, e), half_gap));
}

static void solve_pair(leaf *it, int64_t i) {
    const real tangent = jacobi_tangent(it, i), c = 1 / real_sqrt(real_fma(tangent, tangent, 1));
    it->d[i] = real_fma(-tangent, it->e[i], it->d[i]);
    it->d[i + 1] = real_fma(tangent, it->e[i], it->d[i + 1]);
    rotate_neighbours(it, i, c, tangent * c);
}

/* Chases the shift from the last row of a block up to its first. */
static void sweep_block(leaf *it, int64_t first, int64_t last) {
    real *d = it->d, *e = it->e;
    real pivot = real_fma(jacobi_tangent(it, first), e[first], d[last] - d[first]);
    real c = 1, s = 1, moved = 0;
    for (int64_t i = last - 1; i >= first; i--) {
        const real bulge = s * e[i], beside = c * e[i], below = d[i + 1] - moved;
        const real squares = real_fma(pivot, pivot, bulge * bulge);
        if (squares >= REAL_SMALLEST / REAL_EPSILON && squares <= REAL_LARGEST) {
            e[i + 1] = real_sqrt(squares);
            c = pivot / e[i + 1], s = bulge / e[i + 1];
        } else {
            const rotation by = make_rotation(pivot, bulge, &e[i + 1]);
            c = by.c, s = by.s;
        }
        const real mixed = real_fma(d[i] - below, s, c * (2 * beside));
        moved = s * mixed;
        d[i + 1] = below + moved;
        pivot = real_fma(c, mixed, -beside);
        rotate_neighbours(it, i, c, s);
    }
    d[first] -= moved;
    e[first] = pivot, e[last] = 0;
}

/* Where the block from `first` on ends: at a subdiagonal element that is negligible, or tiny. */
INLINE int64_t block_end(const leaf *it, int64_t first, int64_t last, real tiny) {
    int64_t i = first;
    while (i < last && real_abs(it->e[i]) > tiny &&
           !is_negligible_between(it->e[i], it->d[i], it->d[i + 1]))
        i++;
    return i;
}

static void reverse_block(leaf *it, int64_t first, int64_t last) {
    for (int64_t i = first, j = last; i < j; i++, j--) {
        const real d = it->d[i], e = it->e[i];
        it->d[i] = it->d[j], it->d[j] = d;
        it->e[i] = it->e[j - 1], it->e[j - 1] = e;
        for (int v = 0; v < it->height; v++) {
            const vec q = it->q[i][v];
            it->q[i][v] = it->q[j][v], it->q[j][v] = q;
        }
    }
}

/* A graded block keeps its small values only if they are the first to come out. Where sizes swing
 * wildly, the bulge can underflow on its way and take the shift with it. So after a stall, whatever
 * is below the rounding of the largest element is dropped, and the chase turns round. */
static bool solve_block(leaf *it, int64_t first, int64_t last) {
    if (real_abs(it->d[last]) < real_abs(it->d[first])) reverse_block(it, first, last);
    real largest = real_abs(it->d[last]);
    for (int64_t i = first; i < last; i++)
        largest = real_greater(largest, real_greater(real_abs(it->d[i]), real_abs(it->e[i])));
    real tiny = REAL_SMALLEST;
    for (int sweeps = 0; first < last;) {
        const int64_t end = block_end(it, first, last, tiny);
        if (end == first + 1) solve_pair(it, first);
        if (end <= first + 1) {
            first = end + 1, sweeps = 0;
        } else if (++sweeps % STALLED_SWEEPS) {
            sweep_block(it, first, end);
        } else {
            if (sweeps > MOST_SWEEPS) return false;
            tiny = real_greater(tiny, largest * (REAL_EPSILON / 2));
            reverse_block(it, first, end);
        }
    }
    return true;
}

/* Equal values keep their order. */
static void store_sorted(const leaf *it, int64_t n, real *d, real_matrix vectors) {
    for (int64_t j = 0; j < n; j++) {
        int64_t rank = 0;
        for (int64_t i = 0; i < j; i++) rank += it->d[i] <= it->d[j];
        for (int64_t i = j + 1; i < n; i++) rank += it->d[i] < it->d[j];
        d[rank] = it->d[j];
        for (int64_t v = 0; v < it->height; v++)
            vstore_elements(&AT(vectors, v * LANES, rank), it->q[j][v], vectors.rows - v * LANES);
    }
}

INLINE vec one_in_lane(int64_t lane) {
    return vselect(vlane_numbers() == vsplat((real)lane), vsplat(1), vzero());
}

bool VARIANT(isobit_solve_leaf)(int64_t n, real *d, const real *e, bool ends_only,
                                real_matrix vectors) {
    leaf it;
    it.height = (int)isobit_divide_up(vectors.rows, LANES);
    for (int64_t j = 0; j < n; j++) {
        it.d[j] = d[j], it.e[j] = j + 1 < n ? e[j] : 0;
        UNROLL(v, LEAF_VECTORS) {
            it.q[j][v] = ends_only ? vzero() : one_in_lane(j - v * LANES);
        }
    }
    if (ends_only) it.q[0][0] += one_in_lane(0), it.q[n - 1][0] += one_in_lane(1);
    bool converged = true;
    for (int64_t first = 0, last = 0; first < n; first = last + 1) {
        last = block_end(&it, first, n - 1, 0);
        converged &= solve_block(&it, first, last);
    }
    store_sorted(&it, n, d, vectors);
    return converged;
}
