/* GEMM for the kernels of other formulas. */
#ifndef ISOBIT_DENSE_GEMM_H
#define ISOBIT_DENSE_GEMM_H

#include <isobit/gemm.h>

#include "runtime/context.h"

/* isobit_gemm, with its checks, as a child call: see isobit_dispatch_child. */
isobit_status isobit_gemm_child(isobit_parent parent, const isobit_gemm_args *args);

#endif
