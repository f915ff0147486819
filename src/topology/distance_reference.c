/* The definition of a distance, bit for bit. Compiled once per precision, without contraction. The
 * terms are added in the order of every dense sum: chains over runs, runs in groups, then groups.
 * No term is negative, so starting each sum from +0 changes nothing. */
#include "numerics/order.h"
#include "numerics/real.h"
#include "topology/calls.h"

static real magnitude(real x) { return (real)fabs(x); }

static real sum_terms(isobit_metric metric, const real *x, const real *y, int64_t y_step,
                      int64_t count, real scale) {
    real total = 0;
    for (int64_t c = 0; c < count;) {
        real group = 0;
        for (int64_t group_end = isobit_min(c + ISOBIT_GROUP, count); c < group_end;) {
            real run = 0;
            for (int64_t run_end = isobit_min(c + ISOBIT_RUN, count); c < run_end; c++) {
                real difference = (x[c] - y[c * y_step]) * scale;
                run = metric == ISOBIT_METRIC_MANHATTAN ? run + magnitude(difference)
                                                        : real_fma(difference, difference, run);
            }
            group += run;
        }
        total += group;
    }
    return total;
}

/* A sum of squares that leaves the normal range is taken again, at another scale. */
static real root_of_sum(real sum, const real *x, const real *y, int64_t y_step, int64_t count) {
    if (!(sum < REAL_SMALLEST || sum > REAL_LARGEST)) return real_sqrt(sum);
    real scale = sum < 1 ? REAL_RESCALE : 1 / REAL_RESCALE;
    return real_sqrt(sum_terms(ISOBIT_METRIC_EUCLIDEAN, x, y, y_step, count, scale)) / scale;
}

static real largest_difference(const real *x, const real *y, int64_t y_step, int64_t count) {
    real largest = 0;
    for (int64_t c = 0; c < count; c++) {
        real size = magnitude(x[c] - y[c * y_step]);
        if (size > largest || isnan(size)) largest = size;
    }
    return largest;
}

/* For points of unit length, 1 - cos is half of the squared distance. */
static double distance(isobit_metric metric, const void *x, const void *y, int64_t y_step,
                       int64_t coordinates) {
    real sum = metric == ISOBIT_METRIC_CHEBYSHEV ? largest_difference(x, y, y_step, coordinates)
                                                 : sum_terms(metric, x, y, y_step, coordinates, 1);
    if (metric == ISOBIT_METRIC_EUCLIDEAN) sum = root_of_sum(sum, x, y, y_step, coordinates);
    if (metric == ISOBIT_METRIC_COSINE) sum *= (real)0.5;
    return real_canonical(sum);
}

/* Dividing by the largest coordinate first keeps the squares in range. The origin becomes NaN. */
static void scale_to_unit(void *point, int64_t coordinates) {
    real *x = point, largest = 0, origin = 0;
    for (int64_t c = 0; c < coordinates; c++)
        if (magnitude(x[c]) > largest) largest = magnitude(x[c]);
    for (int64_t c = 0; c < coordinates; c++) x[c] /= largest;
    real norm = real_sqrt(sum_terms(ISOBIT_METRIC_SQEUCLIDEAN, x, &origin, 0, coordinates, 1));
    for (int64_t c = 0; c < coordinates; c++) x[c] /= norm;
}

/* Measuring from the first coordinate keeps a large offset out of the mean, and takes a constant
 * point to the origin exactly. */
static void centre(void *point, int64_t coordinates) {
    real *x = point, first = x[0];
    double mean = 0;
    for (int64_t c = 0; c < coordinates; c++) {
        x[c] -= first;
        mean += x[c] / (double)coordinates;
    }
    for (int64_t c = 0; c < coordinates; c++) x[c] = (real)(x[c] - mean);
}

/* Differences are multiples of the last place of the smaller coordinate, and the vast ones are
 * those of which 2^48 squares might overflow. */
static unsigned classify(const void *values, int64_t count) {
    real tiny = real_sqrt(REAL_SMALLEST) / REAL_EPSILON;
    real vast = real_sqrt(REAL_LARGEST) * (real)0x1p-26;
    unsigned found = 0;
    for (int64_t c = 0; c < count; c++) {
        real size = magnitude(((const real *)values)[c]);
        found |= (((size > 0) & (size < tiny)) ? HAS_TINY : 0) | (size > vast ? HAS_VAST : 0) |
                 (size <= REAL_LARGEST ? 0 : HAS_NON_FINITE);
    }
    return found;
}

static bool is_out_of_range(real root) {
    return (root < real_sqrt(REAL_SMALLEST)) | (root > REAL_LARGEST);
}

/* Whole blocks are passed over without a branch, so that compilers use vectors. */
static int64_t find_out_of_range(const void *given, int64_t first, int64_t end) {
    enum { BLOCK = 32 };
    const real *roots = given;
    for (; first + BLOCK <= end; first += BLOCK) {
        int any = 0;
        for (int k = 0; k < BLOCK; k++) any |= is_out_of_range(roots[first + k]);
        if (any) break;
    }
    while (first < end && !is_out_of_range(roots[first])) first++;
    return first;
}

const isobit_distance_definition VARIANT(isobit_distance) = {distance, scale_to_unit, centre,
                                                             classify, find_out_of_range};
