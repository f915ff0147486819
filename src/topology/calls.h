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
    bool unscaled; /* for the cosine's table of distances, scaling is left to the backend too */
} isobit_cloud;

/* With `within`, y is x and only the pairs i < j count. For the cosine, the points have been
 * scaled to unit length, unless a cloud says otherwise. The correlation has become the cosine of
 * `centred` points. `extremes` has the HAS_ flags that may hold
 * for the coordinates. */
typedef struct isobit_pairing {
    isobit_precision precision;
    isobit_metric metric;
    int64_t coordinates;
    isobit_cloud x, y;
    bool within, defers_scaling, centred;
    unsigned extremes;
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

/* For nearest, which finds `count` points for each of x, and greedy, which takes `count` in all
 * from `first` on. The points are finite, and there are enough. */
typedef struct isobit_selection_call {
    isobit_pairing points;
    int64_t count, first;
    int64_t *indices;
    void *lengths;
    isobit_budget *budget;
} isobit_selection_call;

static inline const char *point_at(const isobit_cloud *cloud, int64_t i) {
    return cloud->data + i * cloud->step;
}

static inline int64_t count_pairs(const isobit_pairing *p) {
    return p->within ? p->x.count * (p->x.count - 1) / 2 : p->x.count * p->y.count;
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

/* What may be among some coordinates. The square of a difference can underflow only with a tiny
 * one, and a sum can overflow only with a vast one. */
enum { HAS_TINY = 1, HAS_VAST = 2, HAS_NON_FINITE = 4 };

/* The reference, in one precision. */
typedef struct isobit_distance_definition {
    /* The coordinates of y are `y_step` elements apart. */
    double (*distance)(isobit_metric metric, const void *x, const void *y, int64_t y_step,
                       int64_t coordinates);
    void (*scale_to_unit)(void *point, int64_t coordinates);
    void (*centre)(void *point, int64_t coordinates);
    unsigned (*classify)(const void *coordinates, int64_t count);
    /* Among roots of plain sums of squares, the first that is not its pair's distance because the
     * sum left the normal range, or `end`. */
    int64_t (*find_out_of_range)(const void *roots, int64_t first, int64_t end);
} isobit_distance_definition;

ISOBIT_DECLARE_VARIANTS(const isobit_distance_definition, isobit_distance, scalar,
                        ISOBIT_REAL_TYPES)

static inline const isobit_distance_definition *definition_in(isobit_precision precision) {
    return ISOBIT_SCALAR_VARIANT(isobit_distance, precision);
}

static inline double defined_distance(const isobit_pairing *p, int64_t i, int64_t j) {
    return definition_in(p->precision)
        ->distance(p->metric, point_at(&p->x, i), point_at(&p->y, j), 1, p->coordinates);
}

/* Points a cloud of the host at a copy with no gaps, for the caller to free; or gives NULL. */
void *isobit_copy_cloud(const isobit_pairing *p, isobit_cloud *cloud, bool scales);

/* Whether a kernel has to look out for sums of squares that the definition takes again. */
static inline bool may_rescale(const isobit_pairing *p) {
    return p->metric == ISOBIT_METRIC_EUCLIDEAN && p->extremes;
}

/* Whether the threshold leaves no pair out. */
static inline bool joins_all(const isobit_edges_call *call) {
    return call->threshold == isobit_type_of(call->points.precision)->largest;
}

/* Refuses a dimension past ISOBIT_MAX_DIM. */
isobit_status isobit_refuse_dimension(void);

#endif
