/* The formula of a whole graph, as rows that runtime/formula_row.h describes. */
#ifndef ISOBIT_GRAPH_FORMULAS_H
#define ISOBIT_GRAPH_FORMULAS_H

#include "runtime/formula_row.h"

/* clang-format off */
#define ISOBIT_GRAPH_FORMULAS(X) \
    X(GRAPH, graph, OWN, ISOBIT_REAL_TYPES, 1, "NODES", isobit_reference_graph, none)
/* clang-format on */

ISOBIT_GRAPH_FORMULAS(ISOBIT_DECLARE_REFERENCE)

#endif
