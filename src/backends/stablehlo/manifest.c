#include "backends/rows.h"
#include "backends/stablehlo/module.h"

#define IS_COMPILED ISOBIT_WITH_STABLEHLO

/* The rows after the first are the groups that it emits as one operation. */
static const isobit_kernel kernels[] = {
    ROW(GRAPH, ISOBIT_REAL_TYPES, AUTO, ENVELOPE, UNTIMED, NULL),
    ROW(WINDOW_PRODUCT, ISOBIT_REAL_TYPES, AUTO, ENVELOPE, UNTIMED, NULL),
    ROW(WINDOW_REDUCE, ISOBIT_REAL_TYPES, AUTO, ENVELOPE, UNTIMED, NULL),
    ROW(BATCH_NORM, ISOBIT_REAL_TYPES, AUTO, ENVELOPE, UNTIMED, NULL),
};

const isobit_backend_entry isobit_stablehlo_backend = {
    .id = ISOBIT_BACKEND_STABLEHLO,
    .name = "stablehlo",
    .summary = "a plan as a module for XLA",
    .claim = "Its modules are compiled and run by XLA's CPU backend in the tests. They are not "
             "timed, nor tried on an accelerator.",
    .needs = "A runtime for its modules, such as JAX",
    .verification = "pytest tests/python/test_stablehlo.py",
    .dispatch = ISOBIT_DISPATCH_TRANSLATED,
    .compiled = IS_COMPILED,
    .translator = IF_COMPILED(&isobit_stablehlo_translator),
    .kernels = kernels,
    .kernel_count = ISOBIT_COUNT(kernels),
};
