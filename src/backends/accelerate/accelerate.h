/* Apple's Accelerate, opened at run time: CBLAS for products, and vForce for maps. */
#ifndef ISOBIT_BACKENDS_ACCELERATE_H
#define ISOBIT_BACKENDS_ACCELERATE_H

#include "maps/formulas.h"
#include "runtime/registry.h"

#define VFORCE_MAPS(X) ISOBIT_VFORCE_MAPS(X) X(POW, pow, BINARY_MAP)

uint32_t isobit_accelerate_set_up(const char **detail);
const char *isobit_accelerate_refuses_gemm(const isobit_request *request);
const char *isobit_accelerate_refuses_map(const isobit_request *request);
isobit_kernel_fn isobit_accelerate_gemm, isobit_accelerate_map;

/* Binds and checks vForce. Appends the functions that will not serve to `detail`. */
void isobit_open_vforce(void *library, char *detail, size_t capacity);

#endif
