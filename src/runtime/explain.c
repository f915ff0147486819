/* Puts the dispatcher's decisions into words. */
#include <string.h>

#include "runtime/check.h"
#include "runtime/dispatch.h"

/* The backend's first kernel for the request among those that run on `isas`. */
static const isobit_kernel *first_kernel(const isobit_backend_entry *backend,
                                         const isobit_request *request, uint32_t isas) {
    for (int i = 0; i < backend->kernel_count; i++) {
        const isobit_kernel *kernel = &backend->kernels[i];
        if (isobit_kernel_serves(kernel, request) && isobit_kernel_runs_on(kernel, isas))
            return kernel;
    }
    return NULL;
}

void isobit_describe_refusal(const isobit_backend_entry *backend, const isobit_request *request,
                             const isobit_conditions *conditions, char *text, size_t capacity) {
    isobit_backend named = conditions->settings.backend;
    if (named != ISOBIT_BACKEND_AUTO && named != backend->id) {
        isobit_append(text, capacity, "override: the %s backend was named",
                      isobit_name(ISOBIT_NAMES_BACKEND, (int32_t)named));
        return;
    }
    if (backend->dispatch != ISOBIT_DISPATCH_OFFERED) {
        isobit_append(text, capacity, "dispatch: it serves plans, not single calls");
        return;
    }
    if (!first_kernel(backend, request, UINT32_MAX)) {
        isobit_append(text, capacity, "precision: it has no kernel for this formula in %s",
                      isobit_name(ISOBIT_NAMES_PRECISION, (int32_t)request->precision));
        return;
    }
    if (!isobit_backend_reads(backend, request->place)) {
        isobit_append(text, capacity, "%s",
                      request->place.strided && !backend->reads_strides
                          ? "layout: it takes only contiguous arrays of f32 or f64"
                          : "residency: it cannot read arrays in a GPU's buffer");
        return;
    }
    isobit_readiness readiness = isobit_check_gates(backend, conditions);
    const isobit_kernel *kernel = first_kernel(backend, request, conditions->isas);
    if (readiness.gates) {
        isobit_append_names(text, capacity, ISOBIT_NAMES_GATE, readiness.gates);
        isobit_append(text, capacity, ": %s", readiness.detail);
    } else if (!kernel && first_kernel(backend, request, conditions->profile->isas)) {
        isobit_append(text, capacity, "override: the instruction set cap excludes its kernels");
    } else if (!kernel) {
        isobit_append(text, capacity, "platform: no kernel for the usable instruction sets");
    } else if (!isobit_kernel_is_allowed(kernel, &conditions->settings)) {
        isobit_append(text, capacity,
                      "fidelity: its kernel is envelope, and only identical is allowed");
    } else if (!isobit_kernel_pays(kernel, request, conditions)) {
        isobit_append(text, capacity,
                      "size: on host data, the copies would cost more than it saves");
    } else {
        const char *why = kernel->refuses(request);
        isobit_append(text, capacity, "%s%s",
                      strstr(why, "self-check: ") == why ? "" : "size: ", why);
    }
}

static bool is_complex_formula(const isobit_request *request) {
    return isobit_type_of(request->precision)->is_complex &&
           isobit_backend_serves(ISOBIT_BACKEND_REFERENCE, request->formula, request->precision);
}

static isobit_status check_request(const isobit_request *request, int32_t shape_count) {
    const isobit_formula_entry *formula = NULL;
    isobit_status status = isobit_require_formula(request->formula, &formula);
    if (!status && !is_complex_formula(request))
        status = isobit_check_precision(request->precision);
    if (status) return status;
    if (!request->shape || shape_count != formula->shape_count)
        return ISOBIT_FAIL(ISOBIT_ERROR_ARGUMENT, "%s takes %d sizes (%s), not %d", formula->name,
                           formula->shape_count, formula->shape_names, shape_count);
    for (int32_t i = 0; i < shape_count && !status; i++)
        status = isobit_check_size("a size", request->shape[i]);
    return status;
}

static const isobit_backend_entry *find_taker(const isobit_request *request,
                                              const isobit_conditions *conditions) {
    const isobit_backend_entry *const *entry = isobit_backends;
    while (*entry && !isobit_choose_kernel(*entry, request, conditions)) entry++;
    return *entry;
}

/* A backend that is not ready has said it with its gates, or cannot tell. */
static void add_kernel_gates(isobit_offer *offer, const isobit_backend_entry *backend,
                             const isobit_request *request, const isobit_conditions *conditions) {
    const isobit_kernel *kernel = first_kernel(backend, request, conditions->isas);
    isobit_backend named = conditions->settings.backend;
    if (!kernel || !kernel->gates || (named != ISOBIT_BACKEND_AUTO && named != backend->id) ||
        !isobit_is_ready(backend, conditions))
        return;
    const char *detail = "";
    isobit_check_kernel_gates(kernel, &conditions->settings, &detail);
    isobit_append(offer->reason, sizeof offer->reason, "; %s", detail);
}

isobit_status isobit_explain(isobit_formula formula, isobit_precision precision,
                             const int64_t *shape, int32_t shape_count, int32_t position,
                             isobit_offer *offer) {
    isobit_request request = {formula, precision, shape, ISOBIT_ON_HOST};
    isobit_status status = check_request(&request, shape_count);
    if (status) return status;
    const isobit_backend_entry *backend = isobit_find_backend(isobit_chain(formula, position));
    if (!backend)
        return ISOBIT_FAIL(ISOBIT_ERROR_ARGUMENT, "the chain has no position %d", position);

    const isobit_conditions *conditions = &isobit_this_thread()->conditions;
    const isobit_kernel *kernel = isobit_choose_kernel(backend, &request, conditions);
    isobit_offer answer = {.backend = backend->id, .verdict = ISOBIT_VERDICT_DECLINES};
    if (kernel) {
        const isobit_backend_entry *taker = find_taker(&request, conditions);
        answer.isa = kernel->isa;
        answer.fidelity = kernel->fidelity;
        answer.verdict = taker == backend ? ISOBIT_VERDICT_TAKES : ISOBIT_VERDICT_NOT_REACHED;
        if (taker != backend)
            isobit_append(answer.reason, sizeof answer.reason, "%s comes first", taker->name);
        else
            isobit_append(answer.reason, sizeof answer.reason, "%s",
                          conditions->settings.backend == backend->id
                              ? "it was named"
                              : "the first in the chain that can");
    } else {
        isobit_describe_refusal(backend, &request, conditions, answer.reason, sizeof answer.reason);
    }
    add_kernel_gates(&answer, backend, &request, conditions);
    return isobit_export_struct(offer, &answer, sizeof answer);
}
