#include "runtime/dispatch.h"

#include <inttypes.h>
#include <stdio.h>

enum { LINE_BYTES = 768 };

const isobit_kernel *isobit_choose_kernel(const isobit_backend_entry *backend,
                                          const isobit_request *request,
                                          const isobit_conditions *conditions) {
    isobit_backend named = conditions->settings.backend;
    if (named != ISOBIT_BACKEND_AUTO && named != backend->id) return NULL;
    if (backend->dispatch != ISOBIT_DISPATCH_OFFERED) return NULL;
    for (int i = 0; i < backend->kernel_count; i++) {
        const isobit_kernel *kernel = &backend->kernels[i];
        if (!kernel->run || !isobit_kernel_serves(kernel, request) ||
            !isobit_kernel_runs_on(kernel, conditions->isas) ||
            !isobit_kernel_is_allowed(kernel, &conditions->settings) ||
            (kernel->refuses && kernel->refuses(request)))
            continue;
        const char *detail = NULL;
        return backend->set_up && backend->set_up(&detail) ? NULL : kernel;
    }
    return NULL;
}

static void trace(const isobit_request *request, const isobit_backend_entry *backend,
                  const isobit_run *run, const char *refusal) {
    const isobit_formula_entry *formula = isobit_find_formula(request->formula);
    char line[LINE_BYTES] = "";
    isobit_append(line, sizeof line, "%s %s ", formula->name,
                  isobit_name(ISOBIT_NAMES_PRECISION, (int32_t)request->precision));
    for (int32_t i = 0; i < formula->shape_count; i++)
        isobit_append(line, sizeof line, "%s%" PRId64, i ? "x" : "", request->shape[i]);
    if (run)
        fprintf(stderr, "isobit: %s: backend=%s isa=%s threads=%d fidelity=%s\n", line,
                backend->name, isobit_name(ISOBIT_NAMES_ISA, (int32_t)run->isa), run->threads,
                isobit_name(ISOBIT_NAMES_FIDELITY, (int32_t)run->fidelity));
    else
        fprintf(stderr, "isobit: %s: %s declined: %s\n", line, backend->name, refusal);
}

/* Only a named backend can leave a call untaken, since the reference ends every chain. */
static isobit_status fail_named(const isobit_request *request, const isobit_conditions *conditions,
                                isobit_status status, const char *refusal) {
    const isobit_backend_entry *backend = isobit_find_backend(conditions->settings.backend);
    char reason[LINE_BYTES] = "";
    if (!refusal) isobit_describe_refusal(backend, request, conditions, reason, sizeof reason);
    return ISOBIT_FAIL(status, "the %s backend was named but cannot run this %s: %s", backend->name,
                       isobit_find_formula(request->formula)->name, refusal ? refusal : reason);
}

isobit_status isobit_dispatch_call(const isobit_request *request, const void *call) {
    isobit_thread_state *thread = isobit_this_thread();
    const isobit_conditions *conditions = &thread->conditions;
    bool tracing = conditions->settings.trace == ISOBIT_SWITCH_ON;
    isobit_status status = ISOBIT_ERROR_BACKEND;
    const char *refusal = NULL;

    for (const isobit_backend_entry *const *entry = isobit_backends; *entry; entry++) {
        const isobit_kernel *kernel = isobit_choose_kernel(*entry, request, conditions);
        if (!kernel) continue;
        isobit_context context = {.conditions = conditions,
                                  .threads_used = 1,
                                  .refusal = "no memory for its workspace",
                                  .progress = thread->progress,
                                  .progress_user = thread->progress_user};
        status = kernel->run(call, &context);
        if (status == ISOBIT_CANCELLED) return ISOBIT_FAIL(status, "the call was cancelled");
        if (status == ISOBIT_OK) {
            thread->last_run = (isobit_run){.formula = request->formula,
                                            .precision = request->precision,
                                            .backend = (*entry)->id,
                                            .isa = kernel->isa,
                                            .fidelity = kernel->fidelity,
                                            .threads = context.threads_used};
            if (tracing) trace(request, *entry, &thread->last_run, NULL);
            return ISOBIT_OK;
        }
        refusal = context.refusal;
        if (tracing) trace(request, *entry, NULL, refusal);
    }
    return fail_named(request, conditions, status, refusal);
}
