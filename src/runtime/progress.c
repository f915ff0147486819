#include <unistd.h>

#include "runtime/context.h"
#include "runtime/float_mode.h"
#include "runtime/system.h"

#define REPORT_SECONDS 0.05

/* True to cancel. The callback may call the library, change the float mode, or fork; a child has
 * lost the other threads' share of the work. */
static bool run_callback(const isobit_context *context, double fraction) {
    pid_t process = getpid();
    isobit_float_mode ours = isobit_enter_float_mode();
    isobit_set_progress(NULL, NULL);
    int stop = context->progress(fraction, context->progress_user);
    isobit_set_progress(context->progress, context->progress_user);
    isobit_leave_float_mode(ours);
    return stop || getpid() != process;
}

/* NOLINTBEGIN(misc-no-recursion): it goes as deep as the calls are nested */
static void report_to_parent(isobit_context *context, double fraction) {
    isobit_child *child = context->child;
    isobit_worker *parent = child->parent.worker;
    int64_t more = (int64_t)(fraction * child->parent.work - child->reported);
    if (more > 0) parent->unreported += more, child->reported += (double)more;
    isobit_report(parent);
    isobit_stop(context, isobit_stopped(parent->context));
}

void isobit_report(isobit_worker *worker) {
    isobit_context *context = worker->context;
    if (!context->progress) return;
    int64_t done = worker->unreported + atomic_fetch_add(&context->work_done, worker->unreported);
    worker->unreported = 0;
    if (worker->index != 0 || isobit_stopped(context)) return;
    double fraction = (double)done < context->total_work ? (double)done / context->total_work : 1;
    if (context->child) {
        report_to_parent(context, fraction);
        return;
    }
    double now = isobit_now();
    if (context->next_report == 0) context->next_report = now + REPORT_SECONDS;
    if (now < context->next_report) return;

    if (run_callback(context, fraction)) isobit_stop(context, ISOBIT_CANCELLED);
    context->next_report = isobit_now() + REPORT_SECONDS;
}
/* NOLINTEND(misc-no-recursion) */
