/* Updates of parameters, which are outputs that overlap arguments. Most are computed apart and then
 * copied, so that a cancelled run changes none. The elementwise steps that close a plan write
 * theirs in place instead, and are not cancelled. */
#include "graph/plan.h"

#define MOST_CLOSING_WORK 0x1p34 /* a fraction of a second */

enum { NOT_OUTPUT, OUTPUT };

/* Outputs are in no shared buffer, so those of one size can go through their steps together. */
static void count_followers(isobit_plan *plan, const int64_t *marks) {
    const node **nodes = plan->program.nodes;
    for (int64_t i = plan->step_count - 2; i >= plan->closing_step; i--) {
        plan_step *own = &plan->steps[i], *next = own + 1;
        if (marks[own->value] == OUTPUT && marks[next->value] == OUTPUT &&
            nodes[own->value]->count == nodes[next->value]->count)
            own->followers = next->followers + 1;
    }
}

void isobit_plan_updates(isobit_plan *plan) {
    const program *it = &plan->program;
    double work = 0;
    for (plan->closing_step = plan->step_count; plan->closing_step > 0; plan->closing_step--) {
        const plan_step *own = &plan->steps[plan->closing_step - 1];
        if (!own->is_elementwise || (work += own->work) > MOST_CLOSING_WORK) break;
    }
    int64_t *last = plan->last_step;
    for (int64_t i = 0; i < it->output_count; i++) last[plan->home[it->outputs[i]]] = OUTPUT;
    count_followers(plan, last);
    for (int64_t i = 0; i < it->argument_count; i++)
        last[it->arguments[i]] = last[it->arguments[i]] == OUTPUT ? INT64_MAX : -1;
    for (int64_t i = 0; i < plan->step_count; i++) {
        const plan_step *own = &plan->steps[i];
        for (int64_t k = 0; k < own->write_count; k++) last[own->writes[k]] = i;
        for (int64_t k = 0; k < own->read_count; k++) {
            int64_t home = plan->home[own->reads[k]];
            if (!plan->member_of[home]) last[home] = isobit_max(last[home], i);
        }
    }
}

/* An argument of the output's own size is read element for element, if at all, by its step. */
bool isobit_updates_in_place(const graph_call *call, int64_t output) {
    const isobit_plan *plan = call->plan;
    const program *it = call->program;
    const isobit_extent *own = &call->extents[output];
    const int64_t home = plan->home[it->outputs[output]], step = plan->last_step[home];
    bool may = plan->member_of[home] && step >= plan->closing_step;
    for (int64_t i = 0; may && i < it->argument_count; i++) {
        const int64_t value = it->arguments[i];
        isobit_extent argument = {"", call->at[value], bytes_of(it, value)};
        if (isobit_extents_overlap(&argument, own))
            may = argument.first == own->first && argument.bytes == own->bytes &&
                  plan->last_step[value] <= step;
    }
    return may;
}
