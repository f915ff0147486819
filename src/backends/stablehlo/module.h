/* A program as a StableHLO module, in MLIR's text form. */
#ifndef ISOBIT_STABLEHLO_MODULE_H
#define ISOBIT_STABLEHLO_MODULE_H

#include "graph/backend.h"

extern const isobit_translator isobit_stablehlo_translator;

#endif
