/* The nodes that no formula serves: arithmetic, and those that move elements. */
#ifndef ISOBIT_GRAPH_PLAIN_H
#define ISOBIT_GRAPH_PLAIN_H

#include "graph/node.h"

/* `second` is NULL for a single operand. The result has at least one element. */
typedef void plain_fn(const node *it, const node *first, const node *second, const void *a,
                      const void *b, void *result);

plain_fn isobit_plain_node_f32, isobit_plain_node_f64;

#endif
