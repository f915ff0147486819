/* A program as a StableHLO module, in MLIR's text form. */
#ifndef ISOBIT_STABLEHLO_MODULE_H
#define ISOBIT_STABLEHLO_MODULE_H

#include "graph/program.h"
#include "graph/text.h"

isobit_status isobit_write_stablehlo(text *to, const program *it);

#endif
