/* The definition of a distance, bit for bit. Compiled once per precision, without contraction. The
 * terms are added in the order of every dense sum: chains over runs, runs in groups, then groups.
 * No term is negative, so starting each sum from +0 changes nothing. */
#include "numerics/order.h"
#include "numerics/real.h"
#include "topology/calls.h"

static real magnitude(real x) { return (real)fabs(x); }

static real sum_terms(isobit_metric metric, const real *x, const real *y, int64_t y_step,
                      int64_t count) {
    real total = 0;
    for (int64_t c = 0; c < count;) {
        real group = 0;
        for (int64_t group_end = isobit_min(c + ISOBIT_GROUP, count); c < group_end;) {
            real run = 0;
            for (int64_t run_end = isobit_min(c + ISOBIT_RUN, count); c < run_end; c++) {
                real difference = x[c] - y[c * y_step];
                run = metric == ISOBIT_METRIC_MANHATTAN ? run + magnitude(difference)
                                                        : real_fma(difference, difference, run);
            }
            group += run;
        }
        total += group;
    }
    return total;
}

/* For points of unit length, 1 - cos is half of the squared distance. */
double VARIANT(isobit_distance)(isobit_metric metric, const void *x, const void *y, int64_t y_step,
                                int64_t coordinates) {
    real sum = sum_terms(metric, x, y, y_step, coordinates);
    if (metric == ISOBIT_METRIC_EUCLIDEAN) sum = real_sqrt(sum);
    if (metric == ISOBIT_METRIC_COSINE) sum *= (real)0.5;
    return real_canonical(sum);
}

/* Dividing by the largest coordinate first keeps the squares in range. The origin becomes NaN. */
void VARIANT(isobit_scale_to_unit)(void *point, int64_t coordinates) {
    real *x = point, largest = 0, origin = 0;
    for (int64_t c = 0; c < coordinates; c++)
        if (magnitude(x[c]) > largest) largest = magnitude(x[c]);
    for (int64_t c = 0; c < coordinates; c++) x[c] /= largest;
    real norm = real_sqrt(sum_terms(ISOBIT_METRIC_SQEUCLIDEAN, x, &origin, 0, coordinates));
    for (int64_t c = 0; c < coordinates; c++) x[c] /= norm;
}
