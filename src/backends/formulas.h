/* Every family's rows. */
#ifndef ISOBIT_BACKENDS_FORMULAS_H
#define ISOBIT_BACKENDS_FORMULAS_H

#include "attention/formulas.h"
#include "dense/formulas.h"
#include "graph/formulas.h"
#include "linalg/formulas.h"
#include "maps/maps.h"
#include "model/formulas.h"
#include "quant/formulas.h"
#include "rounded/formulas.h"
#include "tensor/formulas.h"
#include "topology/formulas.h"
#include "wave/formulas.h"
#include "window/formulas.h"

/* clang-format off */
/* Those with kernels in the simd backend. */
#define ISOBIT_TUNED_FORMULAS(X) \
    ISOBIT_DENSE_FORMULAS(X) \
    ISOBIT_QUANT_FORMULAS(X) \
    ISOBIT_MAPS_FORMULAS(X) \
    ISOBIT_WINDOW_FORMULAS(X) \
    ISOBIT_TENSOR_FORMULAS(X) \
    ISOBIT_TOPOLOGY_FORMULAS(X) \
    ISOBIT_WAVE_FORMULAS(X) \
    ISOBIT_ATTENTION_FORMULAS(X) \
    ISOBIT_MODEL_FORMULAS(X) \
    ISOBIT_LINALG_FORMULAS(X) \
    ISOBIT_ROUNDED_FORMULAS(X)
/* clang-format on */

#define ISOBIT_ALL_FORMULAS(X) ISOBIT_TUNED_FORMULAS(X) ISOBIT_GRAPH_FORMULAS(X)

#endif
