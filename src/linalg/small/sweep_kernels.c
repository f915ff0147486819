/* The sweeps of triangular/sweep.h, an element at a time. */
#include "linalg/small/small.h"
#include "linalg/triangular/division.h"

INLINE element add_terms(const element *t, int64_t term, const element *x, int64_t step,
                         int64_t count) {
    element sum = 0;
    for (int64_t k = 0; k < count; k++) sum = add_element_product(sum, t[k * term], x[k * step]);
    return sum;
}

/* The latest unknown, which all else waits for, stays in a register. */
INLINE void solve(sweep by, element *x, int64_t step) {
    element latest = 0;
    for (int64_t i = 0; i < by.order; i++) {
        const element *t = by.origin + i * by.row;
        element sum = add_terms(t, by.term, x, step, i - 1);
        if (i) sum = add_element_product(sum, t[(i - 1) * by.term], latest);
        latest = x[i * step] - sum;
        if (!by.unit) latest = quotient(latest, t[i * by.term]);
        x[i * step] = latest;
    }
}

INLINE void multiply_in_place(sweep by, element *x, int64_t step) {
    for (int64_t i = by.order - 1; i >= 0; i--) {
        const element sum = add_terms(by.origin + i * by.row, by.term, x, step, i + !by.unit);
        x[i * step] = by.unit ? sum + x[i * step] : sum;
    }
}

INLINE void conjugate_all(int64_t n, element *x, int64_t step) {
    for (int64_t i = 0; i < n; i++) x[i * step] = conjugate(x[i * step]);
}

void VARIANT(isobit_sweep_scalars)(sweep_kind kind, isobit_side side, const triangle *t,
                                   const matrix *b) {
    const sweep by = sweep_of(side, *t);
    const bool conjugated = PARTS == 2 && (t->reading & ISOBIT_CONJUGATED);
    for (int64_t j = 0; j < count_sides(side, *b); j++) {
        int64_t step = 0;
        element *x = first_unknown(side, *b, j, by.backward, &step);
        if (conjugated) conjugate_all(by.order, x, step);
        if (kind == SOLVING)
            solve(by, x, step);
        else
            multiply_in_place(by, x, step);
        if (conjugated) conjugate_all(by.order, x, step);
    }
}
