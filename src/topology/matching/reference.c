/* The definition of the searches: each looks at every bar. */
#include "topology/formulas.h"
#include "topology/matching/matching.h"

static bool open_search(bar_search *it, isobit_budget *budget) {
    it->index = it->weights = isobit_take(budget, it->count, sizeof *it->weights);
    return it->index != NULL;
}

static void refresh(const bar_search *it) { (void)it; }

static void hide(const bar_search *it, int32_t bar) { it->weights[bar] = -INFINITY; }

static double value_of(const bar_search *it, plane_point from, int32_t bar) {
    return cost_of(it->rule, length_between(it->rule->metric, from, it->bars[bar])) -
           it->weights[bar];
}

static int cheapest(const bar_search *it, plane_point from, double bound, int most,
                    found_bar *found) {
    int count = 0;
    for (int32_t bar = 0; bar < it->count; bar++) {
        found_bar own = {value_of(it, from, bar), bar};
        if (own.value < bound) count = insert_found(found, count, most, own);
    }
    return count;
}

static int32_t any_within(const bar_search *it, plane_point from, double bound, bool last) {
    for (int32_t k = 0; k < it->count; k++) {
        int32_t bar = last ? it->count - 1 - k : k;
        if (value_of(it, from, bar) <= bound) return bar;
    }
    return -1;
}

isobit_status VARIANT(isobit_reference_matching)(const void *call, isobit_context *context) {
    static const search_kernels kernels = {open_search, refresh, hide, cheapest, any_within};
    return isobit_match_diagrams(call, &kernels, 1, context);
}
