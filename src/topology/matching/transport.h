/* The network simplex, for transport with whole costs in which one node, the root, takes and gives
 * any amount. Sources are the nodes 1 to `sources`, and sinks are the rest. The caller offers arcs,
 * and may offer more once those are exhausted. */
#ifndef ISOBIT_TOPOLOGY_TRANSPORT_H
#define ISOBIT_TOPOLOGY_TRANSPORT_H

#include "topology/budget.h"

enum { ROOT = 0 };

typedef struct arc {
    int32_t tail, head;
    int64_t cost;
} arc;

/* A node's arc to its parent leaves it if it is a source, and enters it otherwise. */
typedef struct basis_node {
    int32_t parent, size, flow, previous;
} basis_node;

typedef struct transport {
    int32_t sources, nodes;
    int64_t *potentials;
    basis_node *basis;
    int32_t *next;          /* in preorder, around a ring */
    int32_t *walked, *step; /* the nodes of a subtree in that order, and the place of each there */
    isobit_list arcs;
} transport;

/* With every node a child of the root. The caller then gives each a positive flow, and the
 * potential that makes its arc's reduced cost 0. Close it also after a failure. */
bool isobit_open_transport(transport *it, int32_t sources, int32_t sinks, isobit_budget *budget);
void isobit_close_transport(transport *it, isobit_budget *budget);

static inline int64_t reduced_cost(const transport *it, arc of) {
    return of.cost - it->potentials[of.tail] + it->potentials[of.head];
}

/* Pivots until no arc has a negative reduced cost. False if the call has stopped. */
bool isobit_improve_transport(transport *it, isobit_worker *worker);

#endif
