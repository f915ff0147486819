/* How a call finds its kernel. */
#ifndef ISOBIT_RUNTIME_DISPATCH_H
#define ISOBIT_RUNTIME_DISPATCH_H

#include "runtime/registry.h"

/* Offers a checked call down its chain, and records and traces who took it. The caller has entered
 * the float mode. */
isobit_status isobit_dispatch_call(const isobit_request *request, const void *call);

/* The same, for an entry point that has not entered the float mode. */
isobit_status isobit_dispatch_checked(isobit_formula formula, isobit_precision precision,
                                      const int64_t *shape, isobit_place place, const void *call);

/* Runs a call on a backend that was chosen beforehand, with its best kernel for this thread. If
 * that is an elected backend, naming it does not bind the kernel's child calls. */
isobit_status isobit_dispatch_to(isobit_backend backend, const isobit_request *request,
                                 const void *call);

/* How a kernel, or one of its tasks, calls a formula. The child goes down its own chain, and reads
 * nothing of the thread that it is on:
 * - It has the parent's conditions, so a named backend binds it too. It has all the parent's
 *   threads, unless they are taking the parent's tasks: then it stays on its own.
 * - Its progress is the parent's share, and it stops soon after the parent is cancelled.
 * - It is traced, but only the outermost call becomes the last run.
 * - If it fails, the parent stops, and ends with the child's status and message whatever its kernel
 *   returns. So a task need not check, and a half-done call is never offered to another backend. */
isobit_status isobit_dispatch_child(isobit_parent parent, const isobit_request *request,
                                    const void *call);

/* The same, for a part of a kernel that is no formula, but counts its own work or runs tasks. */
isobit_status isobit_run_child(isobit_parent parent, isobit_kernel_fn *kernel, const void *call);

/* Ends a worker's call as a failed child does, with this thread's message. Returns `status`, which
 * may be ISOBIT_OK and then does nothing. */
isobit_status isobit_fail_parent(isobit_worker *worker, isobit_status status);

/* Gives a kernel that is no formula a context for child calls, under conditions other than the
 * thread's. It reports to the thread's callback, and leaves its last run alone. */
isobit_status isobit_run_under(const isobit_conditions *conditions, isobit_kernel_fn *kernel,
                               const void *call);

/* The kernel with which a backend would take a request, or NULL. */
const isobit_kernel *isobit_choose_kernel(const isobit_backend_entry *backend,
                                          const isobit_request *request,
                                          const isobit_conditions *conditions);

/* Appends why isobit_choose_kernel gave NULL. */
void isobit_describe_refusal(const isobit_backend_entry *backend, const isobit_request *request,
                             const isobit_conditions *conditions, char *text, size_t capacity);

isobit_readiness isobit_check_gates(const isobit_backend_entry *backend,
                                    const isobit_conditions *conditions);

/* Whether every gate passes. It runs no set-up that cannot change the answer. */
bool isobit_is_ready(const isobit_backend_entry *backend, const isobit_conditions *conditions);

/* The positions in isobit_backends that are worth offering a call, as a set. It runs no set-up, and
 * of the settings it reads only the fidelity and the GPUs' switches. */
uint32_t isobit_find_candidates(const isobit_conditions *conditions);

/* The switch at an offset within some settings. */
static inline isobit_switch *isobit_switch_at(const isobit_settings *settings, size_t offset) {
    return (isobit_switch *)((const char *)settings + offset);
}

static inline isobit_switch *isobit_switch_of(const isobit_gpu_entry *gpu,
                                              const isobit_settings *settings) {
    return isobit_switch_at(settings, gpu->setting);
}

/* The gates of its own that a kernel fails. Its backend is ready. `detail` may be NULL. */
static inline uint32_t isobit_check_kernel_gates(const isobit_kernel *kernel,
                                                 const isobit_settings *settings,
                                                 const char **detail) {
    const isobit_kernel_gates *gates = kernel->gates;
    return gates ? gates->check(*isobit_switch_at(settings, gates->setting), detail) : 0;
}

/* Each set of kernels' gates in a backend, as the first kernel that has it: the next after
 * `previous`, or the first for NULL. NULL ends them. */
const isobit_kernel *isobit_next_gated_kernel(const isobit_backend_entry *backend,
                                              const isobit_kernel *previous);

/* Look-ups that fail with a message. */
isobit_status isobit_require_backend(isobit_backend backend, const isobit_backend_entry **entry);
isobit_status isobit_require_formula(isobit_formula formula, const isobit_formula_entry **entry);

static inline bool isobit_kernel_serves(const isobit_kernel *kernel,
                                        const isobit_request *request) {
    return kernel->formula == request->formula &&
           (kernel->precisions & ISOBIT_BIT(request->precision));
}

static inline bool isobit_backend_reads(const isobit_backend_entry *backend, isobit_place place) {
    return (!place.resident || (backend->gpu && backend->gpu->reads_buffers)) &&
           (!place.strided || backend->reads_strides);
}

static inline bool isobit_kernel_pays(const isobit_kernel *kernel, const isobit_request *request,
                                      const isobit_conditions *conditions) {
    return !kernel->pays || request->place.resident ||
           conditions->settings.backend != ISOBIT_BACKEND_AUTO || kernel->pays(request, conditions);
}

static inline bool isobit_kernel_runs_on(const isobit_kernel *kernel, uint32_t isas) {
    return ((isas | ISOBIT_BIT(ISOBIT_ISA_AUTO)) & ISOBIT_BIT(kernel->isa)) || kernel->gates;
}

static inline bool isobit_kernel_is_allowed(const isobit_kernel *kernel,
                                            const isobit_settings *settings) {
    return kernel->fidelity == ISOBIT_FIDELITY_IDENTICAL ||
           settings->fidelity == ISOBIT_FIDELITY_ENVELOPE;
}

#endif
