/* One variant's functions for the members of direct_kernels that solve. */
#ifndef ISOBIT_DROPIN_DIRECT_SOLVE_H
#define ISOBIT_DROPIN_DIRECT_SOLVE_H

#include <isobit/solve.h>
#include <stdbool.h>

#include "numerics/variant.h"

bool VARIANT(isobit_direct_lu)(const isobit_lu_args *args, bool factoring);
bool VARIANT(isobit_direct_cholesky)(const isobit_cholesky_args *args, bool factoring);
bool VARIANT(isobit_direct_triangular)(const isobit_triangular_args *args, bool solving);
bool VARIANT(isobit_direct_sweep_in_lanes)(const isobit_triangular_args *args, bool solving);
bool VARIANT(isobit_direct_invert)(const isobit_invert_args *args);
bool VARIANT(isobit_direct_qr)(const isobit_matrix *operand, void *tau, bool factoring);

#endif
