#include "runtime/context.h"
#include "runtime/float_mode.h"
#include "runtime/system.h"

#define REPORT_SECONDS 0.05

void isobit_report(isobit_worker *worker) {
    isobit_context *context = worker->context;
    if (!context->progress) return;
    int64_t done = worker->unreported + atomic_fetch_add(&context->work_done, worker->unreported);
    worker->unreported = 0;
    if (!worker->is_caller || atomic_load(&context->cancelled)) return;
    double now = isobit_now();
    if (context->next_report == 0) context->next_report = now + REPORT_SECONDS;
    if (now < context->next_report) return;

    double fraction = (double)done < context->total_work ? (double)done / context->total_work : 1;
    isobit_float_mode ours = isobit_enter_float_mode(); /* the callback may change the mode */
    if (context->progress(fraction, context->progress_user))
        atomic_store(&context->cancelled, true);
    isobit_leave_float_mode(ours);
    context->next_report = isobit_now() + REPORT_SECONDS;
}
