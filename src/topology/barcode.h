/* Kernels add bars in any order, and the entry point arranges them for the caller. A function that
 * returns false has exhausted the budget. */
#ifndef ISOBIT_TOPOLOGY_BARCODE_H
#define ISOBIT_TOPOLOGY_BARCODE_H

#include "topology/calls.h"

/* With room for a bar for each point, so that too many points are refused at once. */
isobit_barcode *isobit_new_barcode(const isobit_rips_call *call);

/* `death_simplex` is NULL for a bar that never ends. */
bool isobit_add_bar(const isobit_rips_call *call, int32_t dim, double birth, double death,
                    const int32_t *birth_simplex, const int32_t *death_simplex);

/* Adds to the cocycle of the latest bar. */
bool isobit_add_term(const isobit_rips_call *call, const int32_t *simplex, uint64_t coefficient);

void isobit_forget_bars(const isobit_rips_call *call);

/* Notes that a higher threshold would change no bar. */
void isobit_mark_complete(const isobit_rips_call *call);

/* Notes that the threshold left a vertex out, which overrides that. */
void isobit_mark_cut(const isobit_rips_call *call);

/* Adds the bars above dimension 0 of a barcode whose lengths are places among `times`. */
bool isobit_adopt_ranked_bars(const isobit_rips_call *call, const isobit_barcode *ranked,
                              const double *times);

/* The least length at which some vertex is joined to all others by the call's edges, or INFINITY.
 * From there on the complex is a cone, so nothing is born and nothing lives: every kernel calls
 * this, which then marks the barcode as complete. */
bool isobit_find_enclosing_radius(const isobit_rips_call *call, double *radius);

bool isobit_arrange_bars(const isobit_rips_call *call);

/* Of arranged bars. */
bool isobit_is_complete(const isobit_barcode *barcode);

#endif
