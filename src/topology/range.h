/* Points and lengths that the call's precision cannot hold. */
#ifndef ISOBIT_TOPOLOGY_RANGE_H
#define ISOBIT_TOPOLOGY_RANGE_H

#include "topology/calls.h"

/* Sets the pairing's `extremes` for a table of distances, which takes any points. */
void isobit_note_extremes(isobit_pairing *pairing);

/* Sets them for the other formulas. Refuses a point on the host that is not finite, and a
 * threshold, as the caller gave it, among lengths that underflow. */
isobit_status isobit_check_range(isobit_pairing *pairing, double threshold);

/* For a point that is not finite. */
isobit_status isobit_refuse_point(const isobit_pairing *pairing, const char *name, int64_t point);

/* Refuses a cloud whose points differ, but only by lengths that underflow. */
isobit_status isobit_check_extent(const isobit_pairing *pairing);

/* For a result from points that is not `complete`. Refuses it unless a threshold, as the caller
 * gave it, is the cause: otherwise a length has overflowed. */
isobit_status isobit_check_overflow(const isobit_pairing *pairing, double threshold, bool complete);

#endif
