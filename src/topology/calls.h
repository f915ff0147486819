/* Checked topology calls, as backends receive them. */
#ifndef ISOBIT_TOPOLOGY_CALLS_H
#define ISOBIT_TOPOLOGY_CALLS_H

#include <isobit/topology.h>

#include "numerics/elements.h"
#include "numerics/variant.h"
#include "runtime/sizes.h"
#include "topology/edge.h"

/* The highest dimension of homology, where the graph has the degrees to reach it. */
#define ISOBIT_MAX_DIM 62

/* Points whose coordinates are adjacent, `step` bytes from one point to the next.
 *
 * A `resident` cloud is on a GPU, and just as the caller gave it: its coordinates are `column`
 * elements apart, and what is said below of scaling and checks is left to the backend. */
typedef struct isobit_cloud {
    const char *data;
    int64_t count, step, column;
    bool resident;
} isobit_cloud;

/* With `within`, y is x and only the pairs i < j count. For the cosine, the points have been
 * scaled to unit length. */
typedef struct isobit_pairing {
    isobit_precision precision;
    isobit_metric metric;
    int64_t coordinates;
    isobit_cloud x, y;
    bool within;
} isobit_pairing;

typedef struct isobit_distances_call {
    isobit_pairing points;
    char *out;
    int64_t out_row;
} isobit_distances_call;

/* For edges and h0. The points are finite, and the threshold is finite and exact in the precision.
 * `edges` starts empty. */
typedef struct isobit_edges_call {
    isobit_pairing points;
    double threshold;
    isobit_budget *budget;
    isobit_list *edges;
} isobit_edges_call;

/* Without `from_points`, graph.edges holds the given pairs that the threshold joins, each once,
 * with i < j, and graph.points has only its precision and counts. A kernel may change the list. */
typedef struct isobit_rips_call {
    isobit_edges_call graph;
    bool from_points;
    int32_t max_dim;
    uint32_t modulus;
    bool simplices, cocycles;
    isobit_barcode *barcode;
} isobit_rips_call;

static inline const char *point_at(const isobit_cloud *cloud, int64_t i) {
    return cloud->data + i * cloud->step;
}

/* The place of (i, j) in the output, in elements. */
static inline int64_t distance_place(const isobit_distances_call *call, int64_t i, int64_t j) {
    if (!call->points.within) return i * call->out_row + j;
    return i * (2 * call->points.x.count - i - 1) / 2 + j - i - 1;
}

static inline bool is_prime(int64_t number) {
    for (int64_t divisor = 2; divisor * divisor <= number; divisor++)
        if (number % divisor == 0) return false;
    return number >= 2;
}

/* The inverse of a non-zero value modulo a prime, by Fermat's little theorem. */
static inline uint64_t modular_inverse(uint64_t value, uint64_t prime) {
    uint64_t result = 1;
    for (uint64_t power = prime - 2; power; power /= 2, value = value * value % prime)
        if (power & 1) result = result * value % prime;
    return result;
}

/* The definitions. The coordinates of y are `y_step` elements apart. */
typedef double isobit_distance_fn(isobit_metric metric, const void *x, const void *y,
                                  int64_t y_step, int64_t coordinates);
typedef void isobit_scale_fn(void *point, int64_t coordinates);
ISOBIT_DECLARE_VARIANTS(isobit_distance_fn, isobit_distance, scalar, ISOBIT_REAL_TYPES)
ISOBIT_DECLARE_VARIANTS(isobit_scale_fn, isobit_scale_to_unit, scalar, ISOBIT_REAL_TYPES)

static inline isobit_distance_fn *distance_in(isobit_precision precision) {
    return ISOBIT_SCALAR_VARIANT(isobit_distance, precision);
}

/* Refuses a dimension past ISOBIT_MAX_DIM. */
isobit_status isobit_refuse_dimension(void);

#endif
