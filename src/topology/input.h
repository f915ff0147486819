/* Checks on what callers pass, which bring it to the forms of calls.h. The float mode is set. */
#ifndef ISOBIT_TOPOLOGY_INPUT_H
#define ISOBIT_TOPOLOGY_INPUT_H

#include "dense/view.h"
#include "topology/calls.h"

/* Refuses a count outside 0 to ISOBIT_MAX_POINTS, and memory that cannot hold the rows. An empty
 * view spans nothing. */
isobit_status isobit_view_points(const char *name, isobit_points points, int64_t columns,
                                 isobit_precision precision, isobit_view *view);

/* Completes `pairing`, which has its precision, metric and coordinates. The caller frees the
 * copies, also after a failure. `place` is as for isobit_locate. */
isobit_status isobit_pair_points(isobit_pairing *pairing, isobit_points x, isobit_points y,
                                 isobit_pairs pairs, void *copies[2], isobit_place *place);

/* Rounds to the precision, and makes an infinite threshold the largest finite one. */
isobit_status isobit_round_threshold(double given, isobit_precision precision, double *threshold);

/* Fills graph->edges from distances that were given. Sets `cut` if the threshold left out a finite
 * one. With births, the edges are as births.h has them. */
isobit_status isobit_list_given_edges(const isobit_rips_args *args, const isobit_edges_call *graph,
                                      bool *cut);

#endif
