/* When a Hessenberg matrix splits, and what is done when it does not. */
#ifndef ISOBIT_LINALG_EIG_CONVERGENCE_H
#define ISOBIT_LINALG_EIG_CONVERGENCE_H

#include "linalg/eig/blocks.h"
#include "linalg/eig/sweep.h"

/* Whether the element left of the diagonal in row k may be dropped: it must be small beside its
 * neighbours, and by the test of Ahues and Tisseur it must hardly move the eigenvalue. */
static inline bool is_negligible(strided_matrix h, span rows, int64_t k) {
    real below = taxicab_modulus(ENTRY(h, k, k - 1)), last = taxicab_modulus(ENTRY(h, k, k));
    real nearby = taxicab_modulus(ENTRY(h, k - 1, k - 1)) + last;
    if (nearby == 0) {
        if (k - 2 >= rows.start) nearby += taxicab_modulus(ENTRY(h, k - 1, k - 2));
        if (k + 1 < rows.end) nearby += taxicab_modulus(ENTRY(h, k + 1, k));
    }
    if (below > REAL_EPSILON * nearby) return false;
    real above = taxicab_modulus(ENTRY(h, k - 1, k));
    real gap = taxicab_modulus(ENTRY(h, k - 1, k - 1) - ENTRY(h, k, k));
    real off = real_greater(below, above), on = real_greater(last, gap), total = off + on;
    return real_lesser(below, above) * (off / total) <=
           real_greater(NEGLIGIBLE, REAL_EPSILON * (real_lesser(last, gap) * (on / total)));
}

/* The last unreduced block of `rows`. Zeroes the element that sets it apart. */
static inline span split_off_active_block(strided_matrix h, span rows) {
    for (int64_t k = rows.end - 1; k > rows.start; k--) {
        if (taxicab_modulus(ENTRY(h, k, k - 1)) <= NEGLIGIBLE || is_negligible(h, rows, k)) {
            ENTRY(h, k, k - 1) = 0;
            return (span){k, rows.end};
        }
    }
    return rows;
}

/* In a steeply graded block the bulges can underflow, and never bring their shifts to the end. This
 * drops what is negligible beside the block as a whole, which is still backward stable. */
static inline void split_by_norm(strided_matrix h, span active) {
    real largest = 0;
    for (int64_t k = active.start + 1; k < active.end; k++)
        largest = real_greater(largest, real_greater(taxicab_modulus(ENTRY(h, k, k)),
                                                     taxicab_modulus(ENTRY(h, k, k - 1))));
    for (int64_t k = active.start + 1; k < active.end; k++)
        if (taxicab_modulus(ENTRY(h, k, k - 1)) <= REAL_EPSILON * largest) ENTRY(h, k, k - 1) = 0;
}

/* Wilkinson's ad hoc shifts, which break a cycle: at a distance from the diagonal element of `row`
 * that is given by the subdiagonal from row `from` on. */
static inline bulge_shifts exceptional_shifts(strided_matrix h, int64_t row, int64_t from) {
    real distance = 0;
    for (int64_t k = from; k < from + BULGE_SHIFTS; k++) distance += modulus(ENTRY(h, k, k - 1));
    element centre = ENTRY(h, row, row) + (real)0.75 * distance;
    return (bulge_shifts){centre, centre, real_sqrt((real)0.4375) * distance};
}

#endif
