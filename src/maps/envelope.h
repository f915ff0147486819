/* Maps at envelope fidelity. Vendors differ on subnormals, special values and huge angles, so their
 * results count only for ordinary numbers, and the definition gives the rest. */
#ifndef ISOBIT_MAPS_ENVELOPE_H
#define ISOBIT_MAPS_ENVELOPE_H

#include "maps/maps.h"
#include "runtime/registry.h"

/* The bound of docs/apple.md: the loosest that Metal specifies for these functions, pow's. */
#define ISOBIT_MAP_ENVELOPE_ULPS 16

ISOBIT_DECLARE_VARIANTS(isobit_map_range_fn, isobit_map_range, scalar, ISOBIT_REAL_TYPES)

/* Stores elements `begin` to `end` of y, given a vendor's results for them, from rough[0] on. */
typedef void isobit_store_vendor_results_fn(const isobit_map_call *call, int64_t begin, int64_t end,
                                            const void *rough);
ISOBIT_DECLARE_VARIANTS(isobit_store_vendor_results_fn, isobit_store_vendor_results, scalar,
                        ISOBIT_REAL_TYPES)

/* Whether y is within the bound. It must lie apart from the inputs. */
bool isobit_map_within_envelope(const isobit_map_call *call);

/* Holds a kernel to the bound on a few known inputs. */
bool isobit_map_passes_self_check(isobit_kernel_fn *kernel, isobit_formula formula,
                                  isobit_precision precision);

#endif
