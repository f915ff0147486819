#include "topology/range.h"

#include <inttypes.h>

#include "runtime/error.h"

/* About how many lengths are searched in the time that one coordinate is classified. */
#define CLASSIFYING_COST 2.0

/* A resident cloud cannot be read here, and may have anything. */
static unsigned classify_cloud(const isobit_pairing *p, const isobit_cloud *cloud) {
    const isobit_distance_definition *definition = definition_in(p->precision);
    if (cloud->resident) return HAS_TINY | HAS_VAST;
    if (cloud->step == p->coordinates * isobit_element_size(p->precision))
        return definition->classify(cloud->data, cloud->count * p->coordinates);
    unsigned found = 0;
    for (int64_t i = 0; p->coordinates && i < cloud->count; i++)
        found |= definition->classify(point_at(cloud, i), p->coordinates);
    return found;
}

void isobit_note_extremes(isobit_pairing *p) {
    double n = (double)p->x.count, m = (double)p->y.count;
    bool pays = p->metric == ISOBIT_METRIC_EUCLIDEAN &&
                CLASSIFYING_COST * (n + m) * (double)p->coordinates < n * m;
    p->extremes = pays ? classify_cloud(p, &p->x) | classify_cloud(p, &p->y)
                       : HAS_TINY | HAS_VAST | HAS_NON_FINITE;
}

isobit_status isobit_refuse_point(const isobit_pairing *p, const char *name, int64_t point) {
    return ISOBIT_FAIL(ISOBIT_ERROR_ARGUMENT, "point %" PRId64 " of %s has a NaN or an infinity%s",
                       point, name,
                       p->centred ? ", or is constant and has no correlation"
                       : p->metric == ISOBIT_METRIC_COSINE ? ", or is zero and has no direction"
                                                           : "");
}

static isobit_status require_finite(isobit_pairing *p, const char *name,
                                    const isobit_cloud *cloud) {
    p->extremes |= classify_cloud(p, cloud);
    for (int64_t i = 0; p->extremes & HAS_NON_FINITE; i++)
        if (definition_in(p->precision)->classify(point_at(cloud, i), p->coordinates) &
            HAS_NON_FINITE)
            return isobit_refuse_point(p, name, i);
    return ISOBIT_OK;
}

static isobit_status refuse_range(const char *fault) {
    return ISOBIT_FAIL(ISOBIT_ERROR_ARGUMENT, "%s: use f64 rather than f32, or scale the points",
                       fault);
}

/* In the other metrics, a length is never smaller than a difference. */
static bool may_underflow(const isobit_pairing *p) {
    return (p->metric == ISOBIT_METRIC_SQEUCLIDEAN || p->metric == ISOBIT_METRIC_COSINE) &&
           (p->extremes & HAS_TINY);
}

isobit_status isobit_check_range(isobit_pairing *p, double threshold) {
    isobit_status status = require_finite(p, "x", &p->x);
    if (!status && !p->within) status = require_finite(p, "y", &p->y);
    if (!status && may_underflow(p) && threshold > 0 &&
        threshold < isobit_type_of(p->precision)->smallest_normal)
        return refuse_range("distances as small as the threshold underflow");
    return status;
}

isobit_status isobit_check_extent(const isobit_pairing *p) {
    if (!may_underflow(p) || !p->x.count) return ISOBIT_OK;
    isobit_pairing differences = *p;
    differences.metric = ISOBIT_METRIC_MANHATTAN;
    bool differ = false;
    for (int64_t i = 0; i < p->y.count; i++) {
        if (defined_distance(p, 0, i) >= isobit_type_of(p->precision)->smallest_normal)
            return ISOBIT_OK;
        differ = differ || defined_distance(&differences, 0, i) > 0;
    }
    return differ ? refuse_range("the distances between the points underflow") : ISOBIT_OK;
}

isobit_status isobit_check_overflow(const isobit_pairing *p, double threshold, bool complete) {
    if (complete || threshold <= isobit_type_of(p->precision)->largest) return ISOBIT_OK;
    return refuse_range("a distance between the points overflows");
}
