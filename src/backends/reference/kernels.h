/* The definitions, as kernels. */
#ifndef ISOBIT_REFERENCE_KERNELS_H
#define ISOBIT_REFERENCE_KERNELS_H

#include "runtime/registry.h"

isobit_kernel_fn isobit_reference_gemm; /* allocates nothing */
isobit_kernel_fn isobit_reference_linear;
isobit_kernel_fn isobit_reference_map, isobit_reference_reduce, isobit_reference_window_product,
    isobit_reference_window_reduce, isobit_reference_batch_norm, isobit_reference_graph;
isobit_kernel_fn isobit_reference_distances, isobit_reference_edges, isobit_reference_h0,
    isobit_reference_rips;
isobit_kernel_fn isobit_reference_maxwell;

#endif
