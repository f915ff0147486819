/* The questions that the source and the build answer alone. */
#include <string.h>

#include "runtime/dispatch.h"

isobit_status isobit_require_backend(isobit_backend backend, const isobit_backend_entry **entry) {
    *entry = isobit_find_backend(backend);
    if (*entry) return ISOBIT_OK;
    return ISOBIT_FAIL(ISOBIT_ERROR_ARGUMENT, "%d is not a concrete backend", (int)backend);
}

isobit_status isobit_require_formula(isobit_formula formula, const isobit_formula_entry **entry) {
    *entry = isobit_find_formula(formula);
    if (*entry) return ISOBIT_OK;
    return ISOBIT_FAIL(ISOBIT_ERROR_ARGUMENT, "formula %d is unknown", (int)formula);
}

static isobit_coverage coverage_of(const isobit_backend_entry *backend, isobit_formula formula) {
    isobit_coverage coverage = {0};
    for (int i = 0; i < backend->kernel_count; i++) {
        const isobit_kernel *kernel = &backend->kernels[i];
        if (kernel->formula != formula) continue;
        coverage.precisions |= kernel->precisions;
        if (coverage.fidelity != ISOBIT_FIDELITY_IDENTICAL) coverage.fidelity = kernel->fidelity;
    }
    return coverage;
}

/* In the chain of its first formula, leaving out the backends of other systems. */
static const char *fallback_of(const isobit_backend_entry *backend) {
    if (backend->dispatch == ISOBIT_DISPATCH_ELECTED)
        return isobit_find_backend(ISOBIT_BACKEND_REFERENCE)->name;
    const isobit_backend_entry *next = NULL;
    bool passed = false;
    for (int32_t i = 0; (next = isobit_find_backend(isobit_chain(backend->kernels->formula, i)));
         i++) {
        if (passed &&
            (!next->system || (backend->system && !strcmp(backend->system, next->system))))
            return next->name;
        passed |= next == backend;
    }
    return NULL;
}

isobit_status isobit_backend_manifest(isobit_backend backend, isobit_manifest *manifest) {
    const isobit_backend_entry *entry = NULL;
    isobit_status status = isobit_require_backend(backend, &entry);
    if (status) return status;
    isobit_manifest answer = {.summary = entry->summary,
                              .claim = entry->claim,
                              .dispatch = entry->dispatch,
                              .compiled = entry->compiled,
                              .needs = entry->needs,
                              .verification =
                                  entry->verification ? entry->verification : "isobit verify",
                              .fallback = fallback_of(entry)};
    return isobit_export_struct(manifest, &answer, sizeof answer);
}

isobit_status isobit_backend_coverage(isobit_backend backend, isobit_formula formula,
                                      isobit_coverage *coverage) {
    const isobit_backend_entry *entry = NULL;
    const isobit_formula_entry *known = NULL;
    isobit_status status = isobit_require_backend(backend, &entry);
    if (!status) status = isobit_require_formula(formula, &known);
    if (status) return status;
    isobit_coverage answer = coverage_of(entry, formula);
    return isobit_export_struct(coverage, &answer, sizeof answer);
}

int32_t isobit_backend_serves(isobit_backend backend, isobit_formula formula,
                              isobit_precision precision) {
    const isobit_backend_entry *entry = isobit_find_backend(backend);
    return entry && isobit_name(ISOBIT_NAMES_PRECISION, (int32_t)precision) &&
           (coverage_of(entry, formula).precisions & ISOBIT_BIT(precision));
}

isobit_backend isobit_chain(isobit_formula formula, int32_t position) {
    for (const isobit_backend_entry *const *entry = isobit_backends; *entry; entry++)
        if ((*entry)->dispatch == ISOBIT_DISPATCH_OFFERED &&
            coverage_of(*entry, formula).precisions && position-- == 0)
            return (*entry)->id;
    return ISOBIT_BACKEND_DEFAULT;
}

int32_t isobit_path_count(void) {
    int32_t count = 0;
    for (const isobit_backend_entry *const *entry = isobit_backends; *entry; entry++)
        count += (*entry)->kernel_count;
    return count;
}

isobit_status isobit_get_path(int32_t index, isobit_path *path) {
    int32_t rest = index;
    for (const isobit_backend_entry *const *entry = isobit_backends; *entry && rest >= 0; entry++) {
        if (rest < (*entry)->kernel_count) {
            const isobit_kernel *kernel = &(*entry)->kernels[rest];
            isobit_path answer = {.backend = (*entry)->id,
                                  .formula = kernel->formula,
                                  .isa = kernel->isa,
                                  .fidelity = kernel->fidelity,
                                  .evidence = kernel->evidence,
                                  .precisions = kernel->precisions};
            return isobit_export_struct(path, &answer, sizeof answer);
        }
        rest -= (*entry)->kernel_count;
    }
    return ISOBIT_FAIL(ISOBIT_ERROR_ARGUMENT, "there is no path %d", index);
}
