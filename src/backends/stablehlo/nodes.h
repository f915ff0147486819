/* Translates a node on its own. */
#ifndef ISOBIT_STABLEHLO_NODES_H
#define ISOBIT_STABLEHLO_NODES_H

#include "backends/stablehlo/ops.h"

/* Any node but an input or a parameter. `values` has its operands. */
tensor isobit_hlo_node(module *m, const node *it, const tensor *values);

#endif
