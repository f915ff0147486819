#include "runtime/dispatch.h"

#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "numerics/unroll.h"
#include "runtime/float_mode.h"

enum { LINE_BYTES = 768 };

/* Where a formula's kernels start in a manifest, plus one, so that a call need not search it. It is
 * zero until a call has looked. */
enum { REMEMBERED_BACKENDS = 16, REMEMBERED_FORMULAS = 256 };
static _Atomic uint16_t first_rows[REMEMBERED_BACKENDS][REMEMBERED_FORMULAS];

INLINE int first_row(int position, isobit_formula formula) {
    if (position >= REMEMBERED_BACKENDS || (int)formula >= REMEMBERED_FORMULAS) return 0;
    int row = atomic_load_explicit(&first_rows[position][formula], memory_order_relaxed);
    if (row) return row - 1;
    const isobit_backend_entry *backend = isobit_backends[position];
    while (row < backend->kernel_count && backend->kernels[row].formula != formula) row++;
    atomic_store_explicit(&first_rows[position][formula], (uint16_t)(row + 1),
                          memory_order_relaxed);
    return row;
}

INLINE const isobit_kernel *choose_kernel(const isobit_backend_entry *backend, int from_row,
                                          const isobit_request *request,
                                          const isobit_conditions *conditions) {
    isobit_backend named = conditions->settings.backend;
    if (named != ISOBIT_BACKEND_AUTO && named != backend->id) return NULL;
    if (backend->dispatch != ISOBIT_DISPATCH_OFFERED) return NULL;
    if (!isobit_backend_reads(backend, request->place)) return NULL;
    const isobit_request wanted = *request;
    const isobit_kernel *end = backend->kernels + backend->kernel_count;
    for (const isobit_kernel *kernel = backend->kernels + from_row; kernel < end; kernel++) {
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
    return choose_kernel(backend, 0, request, conditions);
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

/* Who makes a call: a thread from outside, or a worker of another call. */
typedef struct caller {
    const isobit_conditions *conditions;
    isobit_thread_state *thread; /* one of these two is set */
    isobit_child *child;
} caller;

INLINE isobit_context context_for(caller from, isobit_place place) {
    const isobit_context *parent = from.child ? from.child->parent.worker->context : NULL;
    return (isobit_context){.conditions = from.conditions,
                            .place = place,
                            .threads_used = 1,
                            .refusal = "no memory for its workspace",
                            .child = from.child,
                            .progress = parent ? parent->progress : from.thread->progress,
                            .progress_user =
                                parent ? parent->progress_user : from.thread->progress_user};
}

static bool is_refusal(isobit_status status) {
    return status == ISOBIT_ERROR_MEMORY || status == ISOBIT_ERROR_BACKEND;
}

/* What a call ends with, once its kernel has returned. Sets the message where the kernel cannot. */
static isobit_status outcome(isobit_context *context, isobit_status status) {
    if (context->child_failed) {
        status = isobit_stopped(context);
        isobit_set_error("%s", context->child_error ? context->child_error
                                                    : "no memory for a failure's message");
        free(context->child_error);
    }
    return status == ISOBIT_CANCELLED ? ISOBIT_FAIL(status, "the call was cancelled") : status;
}

INLINE void count_threads(const isobit_child *child, const isobit_context *own) {
    isobit_context *parent = child->parent.worker->context;
    if (!child->parent.worker->in_team && own->threads_used > parent->threads_used)
        parent->threads_used = own->threads_used;
}

/* False if the kernel declined, and then `refusal` says why. */
INLINE bool run_kernel(caller from, const isobit_backend_entry *backend,
                       const isobit_kernel *kernel, const isobit_request *request, const void *call,
                       isobit_status *status, const char **refusal) {
    isobit_context context = context_for(from, request->place);
    *status = kernel->run[request->precision](call, &context);
    if (*status || context.child_failed) {
        *status = outcome(&context, *status);
        if (context.child_failed || !is_refusal(*status)) return true;
        *refusal = context.refusal;
        if (from.conditions->settings.trace == ISOBIT_SWITCH_ON)
            trace(request, backend, NULL, *refusal);
        return false;
    }
    isobit_run unrecorded,
        *run = from.child || from.thread->is_shared ? &unrecorded : &from.thread->last_run;
    *run = (isobit_run){.formula = request->formula,
                        .precision = request->precision,
                        .backend = backend->id,
                        .isa = kernel->isa,
                        .fidelity = kernel->fidelity,
                        .threads = context.threads_used};
    if (from.child) count_threads(from.child, &context);
    if (from.conditions->settings.trace == ISOBIT_SWITCH_ON) trace(request, backend, run, NULL);
    return true;
}

INLINE isobit_status offer(caller from, const isobit_request *request, const void *call) {
    isobit_status status = ISOBIT_ERROR_BACKEND;
    const char *refusal = NULL;
    for (uint32_t left = from.conditions->candidates; left; left &= left - 1) {
        const int position = __builtin_ctz(left);
        const isobit_backend_entry *entry = isobit_backends[position];
        const isobit_kernel *kernel =
            choose_kernel(entry, first_row(position, request->formula), request, from.conditions);
        if (kernel && run_kernel(from, entry, kernel, request, call, &status, &refusal))
            return status;
    }
    if (from.conditions->settings.backend != ISOBIT_BACKEND_AUTO)
        return fail_named(request, from.conditions, status, refusal);
    if (request->place.resident) return fail_resident(request, from.conditions, status, refusal);
    return ISOBIT_FAIL(status, "%s: %s", isobit_find_formula(request->formula)->name, refusal);
}

isobit_status isobit_dispatch_call(const isobit_request *request, const void *call) {
    isobit_thread_state *thread = isobit_this_thread();
    return offer((caller){&thread->conditions, thread, NULL}, request, call);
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

    isobit_conditions conditions = thread->conditions;
    if (conditions.settings.backend != ISOBIT_BACKEND_AUTO &&
        conditions.settings.backend != backend)
        return fail_named(request, &conditions, ISOBIT_ERROR_BACKEND,
                          "dispatch: a plan runs on fused or the reference, and the interpreter on "
                          "the reference");
    if (entry->dispatch == ISOBIT_DISPATCH_ELECTED)
        conditions.settings.backend = ISOBIT_BACKEND_AUTO;
    isobit_status status = ISOBIT_OK;
    const char *refusal = NULL;
    run_kernel((caller){&conditions, thread, NULL}, entry, kernel, request, call, &status,
               &refusal);
    return status;
}

isobit_status isobit_run_under(const isobit_conditions *conditions, isobit_kernel_fn *kernel,
                               const void *call) {
    isobit_context context =
        context_for((caller){conditions, isobit_this_thread(), NULL}, ISOBIT_ON_HOST);
    return outcome(&context, kernel(call, &context));
}

/* The worker itself, or the one whose task made its context. */
static isobit_worker *own_worker(isobit_worker *worker) {
    return worker->context->within ? worker->context->within : worker;
}

isobit_status isobit_fail_parent(isobit_worker *worker, isobit_status status) {
    isobit_context *context = own_worker(worker)->context;
    if (status && isobit_stop(context, status)) {
        context->child_error = strdup(isobit_last_error());
        context->child_failed = true;
    }
    return status;
}

/* `alone` is room for the child's conditions, if they differ from the parent's. */
static caller start_child(isobit_child *child, isobit_parent parent, isobit_conditions *alone) {
    isobit_worker *worker = own_worker(parent.worker);
    *child = (isobit_child){{worker, parent.work}, 0};
    if (!worker->in_team) return (caller){worker->context->conditions, NULL, child};
    *alone = *worker->context->conditions;
    alone->settings.threads = 1;
    return (caller){alone, NULL, child};
}

static isobit_status end_child(const isobit_child *child, isobit_status status) {
    isobit_worker *worker = child->parent.worker;
    if (status) return isobit_fail_parent(worker, status);
    isobit_advance(worker, (int64_t)(child->parent.work - child->reported));
    return isobit_stopped(worker->context);
}

isobit_status isobit_dispatch_child(isobit_parent parent, const isobit_request *request,
                                    const void *call) {
    isobit_status stopped = isobit_stopped(parent.worker->context);
    if (stopped) return stopped;
    isobit_child child;
    isobit_conditions alone;
    isobit_status status = offer(start_child(&child, parent, &alone), request, call);
    return end_child(&child, status);
}

isobit_status isobit_run_child(isobit_parent parent, isobit_kernel_fn *kernel, const void *call) {
    isobit_status status = isobit_stopped(parent.worker->context);
    if (status) return status;
    isobit_child child;
    isobit_conditions alone;
    isobit_context context =
        context_for(start_child(&child, parent, &alone), parent.worker->context->place);
    status = outcome(&context, kernel(call, &context));
    if (is_refusal(status) && !context.child_failed) isobit_set_error("%s", context.refusal);
    count_threads(&child, &context);
    return end_child(&child, status);
}
