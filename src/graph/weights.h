/* Constant weights as GEMM's packed B, packed once however many steps use them. */
#ifndef ISOBIT_GRAPH_WEIGHTS_H
#define ISOBIT_GRAPH_WEIGHTS_H

#include "dense/packed.h"
#include "graph/program.h"

/* A value as `groups` matrices of terms x outputs, or with `by_outputs` as their transposes. */
typedef struct weight_matrices {
    int64_t value; /* 0 for none */
    int64_t groups, terms, outputs;
    bool by_outputs;
} weight_matrices;

/* The second operand of a matmul node, if that is one matrix; else none. */
weight_matrices isobit_product_weights(const program *it, const node *product);

/* A list, which is empty as NULL. */
typedef struct packed_weights packed_weights;

/* The weights at `data`, from the list or newly added to it. NULL without memory. */
const isobit_packed *isobit_pack_once(packed_weights **list, isobit_precision precision,
                                      const weight_matrices *weights, const char *data);
void isobit_free_packs(packed_weights *list);

#endif
