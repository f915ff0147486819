/* Rips persistence whose vertices have birth times. Those change only dimension 0, which is found
 * here. Kernels find the rest from the ranks of the edges' times, since a time may be negative. */
#ifndef ISOBIT_TOPOLOGY_BIRTHS_H
#define ISOBIT_TOPOLOGY_BIRTHS_H

#include "runtime/registry.h"
#include "topology/calls.h"

isobit_status isobit_check_births(const isobit_rips_args *args);

/* Adds the call's bars. Its edges are listed, with the order_bits of their times as lengths. */
isobit_status isobit_find_bars_with_births(const isobit_rips_call *call, const void *births,
                                           const isobit_request *request);

#endif
