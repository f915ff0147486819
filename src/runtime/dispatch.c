#include "runtime/dispatch.h"

#include <inttypes.h>
#include <stdio.h>

#include "runtime/float_mode.h"

enum { LINE_BYTES = 768 };

static inline __attribute__((always_inline)) const isobit_kernel *
choose_kernel(const isobit_backend_entry *backend, const isobit_request *request,
              const isobit_conditions *conditions) {
    isobit_backend named = conditions->settings.backend;
    if (named != ISOBIT_BACKEND_AUTO && named != backend->id) return NULL;
    if (backend->dispatch != ISOBIT_DISPATCH_OFFERED) return NULL;
    if (!isobit_backend_reads(backend, request->place)) return NULL;
    const isobit_request wanted = *request;
    const isobit_kernel *end = backend->kernels + backend->kernel_count;
    for (const isobit_kernel *kernel = backend->kernels; kernel < end; kernel++) {
        if (!isobit_kernel_serves(kernel, &wanted) || !kernel->run[wanted.precision] ||
            !isobit_kernel_runs_on(kernel, conditions->isas) ||
            !isobit_kernel_is_allowed(kernel, &conditions->settings) ||
            !isobit_kernel_pays(kernel, request, conditions))
            continue;
        if ((backend->set_up || backend->system) && !isobit_is_ready(backend, conditions))
            return NULL;
        if (isobit_check_kernel_gates(kernel, &conditions->settings, NULL)) continue;
        if (!kernel->refuses || !kernel->refuses(request)) return kernel;
    }
    return NULL;
}

const isobit_kernel *isobit_choose_kernel(const isobit_backend_entry *backend,
                                          const isobit_request *request,
                                          const isobit_conditions *conditions) {
    return choose_kernel(backend, request, conditions);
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

static isobit_status fail_named(const isobit_request *request, const isobit_conditions *conditions,
                                isobit_status status, const char *refusal) {
    const isobit_backend_entry *backend = isobit_find_backend(conditions->settings.backend);
    char reason[LINE_BYTES] = "";
    if (!refusal) isobit_describe_refusal(backend, request, conditions, reason, sizeof reason);
    return ISOBIT_FAIL(status, "the %s backend was named but cannot run this %s: %s", backend->name,
                       isobit_find_formula(request->formula)->name, refusal ? refusal : reason);
}

static isobit_status fail_resident(const isobit_request *request,
                                   const isobit_conditions *conditions, isobit_status status,
                                   const char *refusal) {
    const isobit_backend_entry *cuda = isobit_find_backend(ISOBIT_BACKEND_CUDA);
    char reason[LINE_BYTES] = "";
    if (!refusal) isobit_describe_refusal(cuda, request, conditions, reason, sizeof reason);
    return ISOBIT_FAIL(status,
                       "this %s has arrays on a GPU, but the cuda backend cannot run it: %s",
                       isobit_find_formula(request->formula)->name, refusal ? refusal : reason);
}

static inline isobit_status run_kernel(isobit_thread_state *thread,
                                       const isobit_backend_entry *backend,
                                       const isobit_kernel *kernel, const isobit_request *request,
                                       const void *call, const char **refusal) {
    isobit_context context = {.conditions = &thread->conditions,
                              .place = request->place,
                              .threads_used = 1,
                              .refusal = "no memory for its workspace",
                              .progress = thread->progress,
                              .progress_user = thread->progress_user};
    isobit_status status = kernel->run[request->precision](call, &context);
    if (status == ISOBIT_CANCELLED) return ISOBIT_FAIL(status, "the call was cancelled");
    bool declined = status == ISOBIT_ERROR_MEMORY || status == ISOBIT_ERROR_BACKEND;
    if (status && !declined) return status;
    *refusal = context.refusal;
    if (status == ISOBIT_OK)
        thread->last_run = (isobit_run){.formula = request->formula,
                                        .precision = request->precision,
                                        .backend = backend->id,
                                        .isa = kernel->isa,
                                        .fidelity = kernel->fidelity,
                                        .threads = context.threads_used};
    if (thread->conditions.settings.trace == ISOBIT_SWITCH_ON)
        trace(request, backend, status ? NULL : &thread->last_run, *refusal);
    return status;
}

isobit_status isobit_dispatch_call(const isobit_request *request, const void *call) {
    isobit_thread_state *thread = isobit_this_thread();
    isobit_status status = ISOBIT_ERROR_BACKEND;
    const char *refusal = NULL;
    for (uint32_t left = thread->candidates; left; left &= left - 1) {
        const isobit_backend_entry *entry = isobit_backends[__builtin_ctz(left)];
        const isobit_kernel *kernel = choose_kernel(entry, request, &thread->conditions);
        if (!kernel) continue;
        status = run_kernel(thread, entry, kernel, request, call, &refusal);
        if (status != ISOBIT_ERROR_MEMORY && status != ISOBIT_ERROR_BACKEND) return status;
    }
    if (thread->conditions.settings.backend != ISOBIT_BACKEND_AUTO)
        return fail_named(request, &thread->conditions, status, refusal);
    if (request->place.resident)
        return fail_resident(request, &thread->conditions, status, refusal);
    return ISOBIT_FAIL(status, "%s: %s", isobit_find_formula(request->formula)->name, refusal);
}

isobit_status isobit_dispatch_checked(isobit_formula formula, isobit_precision precision,
                                      const int64_t *shape, isobit_place place, const void *call) {
    isobit_request request = {formula, precision, shape, place};
    isobit_float_mode mode = isobit_enter_float_mode();
    isobit_status status = isobit_dispatch_call(&request, call);
    isobit_leave_float_mode(mode);
    return status;
}

isobit_status isobit_dispatch_to(isobit_backend backend, const isobit_request *request,
                                 const void *call) {
    isobit_thread_state *thread = isobit_this_thread();
    const isobit_backend_entry *entry = isobit_find_backend(backend);
    const isobit_kernel *kernel = entry->kernels; /* such a backend ends with a scalar kernel */
    while (!kernel->run[request->precision] || !isobit_kernel_serves(kernel, request) ||
           !isobit_kernel_runs_on(kernel, thread->conditions.isas))
        kernel++;

    isobit_backend *named = &thread->conditions.settings.backend, saved = *named;
    if (saved != ISOBIT_BACKEND_AUTO && saved != backend)
        return fail_named(request, &thread->conditions, ISOBIT_ERROR_BACKEND,
                          "dispatch: a plan runs on fused or the reference, and the interpreter on "
                          "the reference");
    if (saved == backend && entry->dispatch == ISOBIT_DISPATCH_ELECTED)
        *named = ISOBIT_BACKEND_AUTO;
    const char *refusal = NULL;
    isobit_run before = thread->last_run;
    thread->last_run = (isobit_run){0}; /* so that the kernel sees only its own calls there */
    isobit_status status = run_kernel(thread, entry, kernel, request, call, &refusal);
    if (status) thread->last_run = before;
    *named = saved;
    return status;
}
