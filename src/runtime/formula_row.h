/* A family lists its formulas in its formulas.h, each once, as
 *
 *     X(MEMBER, name, FORM, TYPES, size count, "size names", reference kernel, simd kernel)
 *
 * MEMBER and FORM end the names of an isobit_formula and an isobit_form. TYPES is a list of
 * numerics/types.h. The sizes are those that a request carries. The kernels are stems of
 * numerics/variant.h, and formulas may share them.
 *
 * The registry, the manifests of reference and simd, and verify's cases follow from the rows. */
#ifndef ISOBIT_RUNTIME_FORMULA_ROW_H
#define ISOBIT_RUNTIME_FORMULA_ROW_H

#include "numerics/variant.h"
#include "runtime/registry.h"

#define ISOBIT_DECLARE_REFERENCE(MEMBER, name, FORM, TYPES, count, sizes, reference, simd)         \
    ISOBIT_DECLARE_VARIANTS(isobit_kernel_fn, reference, scalar, TYPES)

#endif
