/* How a call whose work is not known in advance reports progress, and stops without memory. */
#ifndef ISOBIT_TOPOLOGY_STAGES_H
#define ISOBIT_TOPOLOGY_STAGES_H

#include "topology/budget.h"

/* A call's work is not known in advance, so each stage is given a share of this. Inside a task,
 * stages also count their real operations: too few to move the share, but enough to let the caller
 * cancel. */
#define WHOLE_CALL (INT64_C(1) << 56)

/* From here to end_stages, running out of memory stops the call. */
static inline void begin_stages(isobit_budget *budget, isobit_context *context) {
    context->total_work = (double)WHOLE_CALL;
    budget->context = context;
}

/* The kernel's status. A lack of scratch must not pass the call on, since its lists have changed.
 */
static inline isobit_status end_stages(isobit_budget *budget) {
    isobit_status status = isobit_stopped(budget->context);
    budget->context = NULL;
    if (status != ISOBIT_ERROR_MEMORY) return status;
    isobit_exhaust_budget(budget);
    return ISOBIT_ERROR_LIMIT;
}

#endif
