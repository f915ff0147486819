/* One variant's products for dropin/direct.h. They have one run of terms, so each sum is a single
 * chain, and they raise no flag in a padding lane. */
#ifndef ISOBIT_DROPIN_DIRECT_PRODUCTS_H
#define ISOBIT_DROPIN_DIRECT_PRODUCTS_H

#include "dense/element_result.h"
#include "linalg/vector/elementwise.h"

bool VARIANT(isobit_multiply_if_tiny)(const isobit_gemm_args *p);

#endif
