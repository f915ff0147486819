/* The differential stationary qd transform of B^T B - x, with two derivatives. Each lane has its
 * own x. Derivatives are by x's relative change, so that their range is not that of x. */
#define ANY_FMA_FORM
#include "linalg/svd/bidiagonal.h"
#include "numerics/vector/elements.h"

enum { MOST_CHAINS = 4 }; /* they hide the latency of a division */

typedef struct qd_chain {
    vec point, shift, slope, bend; /* the shift that a pivot gets, and its derivatives */
    vec below, first, second;      /* the sums of 1 / (x - eigenvalue) and its square, scaled */
} qd_chain;

/* A pivot is zero or at least an ulp of q, so `nonzero` changes only the first kind. */
INLINE void pass_row(qd_chain *c, vec q, vec e, vec nonzero) {
    const vec pivot = (q + c->shift) + nonzero, inverse = vsplat(1) / pivot;
    const vec rate = c->slope * inverse, squared = rate * rate, weight = e * (q * inverse);
    const vec term = vfma(-c->bend, inverse, squared);
    c->below += (vec)((pivot < vzero()) & (vmask)vsplat(1));
    c->first += rate, c->second += term;
    c->shift = vfma(c->shift * inverse, e, -c->point);
    c->slope = vfma(weight, rate, -c->point);
    c->bend = -weight * (term + squared);
}

INLINE void probe_lanes(int count, bidiagonal squares, const probes *at, int64_t first) {
    qd_chain chains[MOST_CHAINS];
    UNROLL(v, count) {
        const vec point = vload(at->points + first + v * LANES);
        chains[v] = (qd_chain){point, -point, -point, vzero(), vzero(), vzero(), vzero()};
    }
    for (int64_t i = 0; i < squares.n; i++) {
        const vec q = vsplat(squares.d[i]), e = vsplat(squares.e[i]);
        const vec nonzero = q * vsplat(REAL_EPSILON * REAL_EPSILON);
        UNROLL(v, count) {
            pass_row(&chains[v], q, e, nonzero);
        }
    }
    const vec n = vsplat((real)squares.n);
    UNROLL(v, count) {
        const qd_chain *c = &chains[v];
        const vec spread = vsqrt((n - vsplat(1)) * vabs(n * c->second - c->first * c->first));
        const int64_t to = first + v * LANES;
        vstore(at->below + to, c->below);
        vstore(at->down + to, c->point - c->point * (n / (c->first + spread)));
        vstore(at->up + to, c->point - c->point * (n / (c->first - spread)));
    }
}

void VARIANT(isobit_probe_spectrum)(bidiagonal squares, const probes *at, int64_t first,
                                    int64_t end) {
    for (; end - first > 2 * LANES; first += MOST_CHAINS * LANES)
        probe_lanes(MOST_CHAINS, squares, at, first);
    if (first < end) probe_lanes(2, squares, at, first);
}
