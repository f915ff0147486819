/* A plan as text: its steps, or a module for another runtime. */
#include <stdlib.h>

#include "graph/groups.h"
#include "graph/plan.h"
#include "runtime/registry.h"

static void write_reason(text *to, const isobit_elector *elector, const plan_step *own,
                         int64_t shared) {
    if (elector && own->fusion)
        elector->write_election(to, own);
    else
        isobit_write(to, "one node: %s",
                     elector ? "fused covers no group here" : "fused is not compiled");
    if (own->packed) isobit_write(to, "; its weights are packed");
    if (shared)
        isobit_write(to, "; %%%" PRId64 " is observed or used elsewhere, so it is not fused away",
                     shared);
}

isobit_status isobit_plan_print(const isobit_plan *plan, char *bytes, int64_t capacity,
                                int64_t *length) {
    text to;
    if (!plan) return ISOBIT_FAIL(ISOBIT_ERROR_ARGUMENT, "plan is a null pointer");
    isobit_status status = isobit_start_text(bytes, capacity, length, &to);
    if (status) return status;
    const program *it = &plan->program;
    int64_t *next = calloc(2 * (size_t)it->count, sizeof *next),
            *first = next + it->count; /* of a step's members */
    if (!next) return ISOBIT_FAIL(ISOBIT_ERROR_MEMORY, "no memory for the listing");
    for (int64_t value = it->count - 1; value > 0; value--) {
        if (!it->nodes[value] || plan->is_fixed[value]) continue;
        next[value] = first[plan->member_of[value]];
        first[plan->member_of[value]] = value;
    }
    isobit_write(&to,
                 "plan %s: %" PRId64 " nodes in %" PRId64 " steps, %" PRId64 " bytes of buffers\n",
                 isobit_name(ISOBIT_NAMES_PRECISION, (int32_t)it->precision), it->node_count,
                 plan->step_count, plan->buffer_bytes);
    for (int64_t i = 0; i < plan->step_count; i++) {
        isobit_write(&to, "step %" PRId64 ": ", i + 1);
        int64_t shared = 0;
        for (int64_t value = first[plan->steps[i].value]; value && !shared; value = next[value])
            shared = isobit_find_group(it, value).shared;
        if (plan->member_of[plan->home[shared]] != plan->home[shared]) shared = 0;
        write_reason(&to, plan->elector, &plan->steps[i], shared);
        for (int64_t value = first[plan->steps[i].value]; value; value = next[value]) {
            isobit_write(&to, "\n    ");
            isobit_write_node(&to, value, it->nodes[value]);
        }
        isobit_write(&to, "\n");
    }
    free(next);
    *length = to.length;
    return ISOBIT_OK;
}

isobit_status isobit_plan_emit_stablehlo(const isobit_plan *plan, char *bytes, int64_t capacity,
                                         int64_t *length) {
    text to;
    if (!plan) return ISOBIT_FAIL(ISOBIT_ERROR_ARGUMENT, "plan is a null pointer");
    isobit_status status = isobit_start_text(bytes, capacity, length, &to);
    if (status) return status;
    const isobit_translator *translator = isobit_find_backend(ISOBIT_BACKEND_STABLEHLO)->translator;
    if (!translator)
        return ISOBIT_FAIL(ISOBIT_ERROR_BACKEND,
                           "the stablehlo backend is not compiled: this build leaves it out");
    status = translator->write(&to, &plan->program);
    if (!status) *length = to.length;
    return status;
}
