/* From a call's diagrams to the solvers' problems, and from their matchings to distances. */
#include "topology/matching/matching.h"

/* Scaled to under this power of two, a difference has a square however vast or small it is. */
enum { TOP_EXPONENT = 499 };

/* A diagram by birth and death, the bars that never end last. */
typedef struct sorted_diagram {
    plane_point *bars;
    int32_t *origins;
    int32_t count, ending;
} sorted_diagram;

static plane_point load_bar(const isobit_matching_call *call, const isobit_diagrams *of,
                            int64_t bar) {
    return (plane_point){load_real(call->precision, of->bars, 2 * bar) + 0.0,
                         load_real(call->precision, of->bars, 2 * bar + 1) + 0.0};
}

static bool sort_diagram(const isobit_matching_call *call, const isobit_diagrams *of,
                         int64_t diagram, sorted_diagram *it) {
    int64_t first = of->starts[diagram];
    int32_t count = it->count = (int32_t)(of->starts[diagram + 1] - first), endless = 0;
    it->bars = isobit_take(call->budget, count, sizeof *it->bars);
    it->origins = isobit_take(call->budget, count, sizeof *it->origins);
    isobit_edge *keyed = isobit_take(call->budget, count, sizeof *keyed);
    bool fits = it->bars && it->origins && keyed;
    for (int32_t k = 0; fits && k < count; k++) {
        plane_point bar = load_bar(call, of, first + k);
        keyed[bar.death < INFINITY ? it->ending++ : count - ++endless] =
            (isobit_edge){{order_bits(bar.birth), (uint64_t)k}};
    }
    if (fits) isobit_sort_edges(keyed, it->ending, BY_LENGTH, NULL);
    if (fits) isobit_sort_edges(keyed + it->ending, endless, BY_LENGTH, NULL);
    for (int32_t k = 0, end = 0; k < it->ending; k = end) {
        while (end < it->ending && keyed[end].word[0] == keyed[k].word[0]) end++;
        for (int32_t tied = k; tied < end; tied++)
            keyed[tied].word[0] = order_bits(load_bar(call, of, first + edge_j(keyed[tied])).death);
        isobit_sort_edges(keyed + k, end - k, BY_LENGTH, NULL);
    }
    for (int32_t k = 0; fits && k < count; k++) {
        it->origins[k] = edge_j(keyed[k]);
        it->bars[k] = load_bar(call, of, first + it->origins[k]);
    }
    isobit_give(call->budget, keyed);
    return fits;
}

/* An order of diagrams, so that a distance does not depend on which came first. */
static bool comes_after(const sorted_diagram *a, const sorted_diagram *b) {
    if (a->ending != b->ending) return a->ending > b->ending;
    for (int32_t k = 0; k < a->ending; k++) {
        if (a->bars[k].birth != b->bars[k].birth) return a->bars[k].birth > b->bars[k].birth;
        if (a->bars[k].death != b->bars[k].death) return a->bars[k].death > b->bars[k].death;
    }
    return false;
}

/* Returns the power of two that it multiplied by. */
static int scale_diagrams(const sorted_diagram both[2]) {
    double largest = 0;
    int exponent = 0;
    for (const sorted_diagram *it = both; it < both + 2; it++)
        for (int32_t k = 0; k < it->count; k++)
            largest = length_across(ISOBIT_METRIC_CHEBYSHEV, largest,
                                    length_across(ISOBIT_METRIC_CHEBYSHEV, fabs(it->bars[k].birth),
                                                  k < it->ending ? fabs(it->bars[k].death) : 0));
    frexp(largest, &exponent);
    int power = (int)isobit_min(TOP_EXPONENT - exponent, 1023);
    double factor = ldexp(1, power);
    for (const sorted_diagram *it = both; it < both + 2; it++)
        for (int32_t k = 0; k < it->count; k++)
            it->bars[k] = (plane_point){it->bars[k].birth * factor, it->bars[k].death * factor};
    return power;
}

/* Terms are divided by the largest, or for the first two orders by a power of two near it. */
static double norm_of(const double *lengths, int64_t count, double order) {
    double unit = 0, sum = 0;
    for (int64_t k = 0; k < count; k++) unit = lengths[k] > unit ? lengths[k] : unit;
    if (order == INFINITY || unit == 0) return unit;
    if (order == 1 || order == 2) unit = ldexp(1, ilogb(unit));
    for (int64_t k = 0; k < count; k++) sum += power_of(lengths[k] / unit, order);
    return unit * (order == 2 ? sqrt(sum) : power_of(sum, 1 / order));
}

double isobit_matching_norm(const matching_problem *it, const double *more, int64_t more_count) {
    int64_t n = it->counts[0], m = it->counts[1];
    double *lengths = isobit_take(it->budget, n + m + more_count, sizeof *lengths);
    if (!lengths) return NAN;
    for (int64_t j = 0; j < m; j++) lengths[n + j] = length_to_diagonal(it->metric, it->bars[1][j]);
    for (int64_t i = 0; i < n; i++) {
        int32_t j = it->partners[i];
        lengths[i] = j == DIAGONAL ? length_to_diagonal(it->metric, it->bars[0][i])
                                   : length_between(it->metric, it->bars[0][i], it->bars[1][j]);
        if (j != DIAGONAL) lengths[n + j] = 0;
    }
    for (int64_t k = 0; k < more_count; k++) lengths[n + m + k] = more[k];
    double norm = norm_of(lengths, n + m + more_count, it->order);
    isobit_give(it->budget, lengths);
    return norm;
}

/* Bars that never end pair off by birth, which is best for every order. */
static void write_partners(const sorted_diagram *a, const sorted_diagram *b, const int32_t *found,
                           bool swapped, int64_t *partners) {
    for (int32_t k = 0; k < (swapped ? b : a)->count; k++) partners[k] = DIAGONAL;
    for (int32_t i = 0; i < a->count; i++) {
        int32_t j = i < a->ending ? found[i] : b->ending + i - a->ending;
        if (j == DIAGONAL || j >= b->count) continue;
        if (swapped)
            partners[b->origins[j]] = a->origins[i];
        else
            partners[a->origins[i]] = b->origins[j];
    }
}

static double measure_sorted(const sorted_diagram both[2], matching_problem *it,
                             int64_t *partners) {
    bool swapped = comes_after(&both[0], &both[1]);
    const sorted_diagram *a = &both[swapped], *b = &both[!swapped];
    int32_t endless = a->count - a->ending;
    bool is_finite = endless == b->count - b->ending;
    if (!is_finite && !partners) return INFINITY;
    int power = scale_diagrams(both);
    it->bars[0] = a->bars, it->counts[0] = a->ending;
    it->bars[1] = b->bars, it->counts[1] = b->ending;
    it->partners = isobit_take(it->budget, a->ending, sizeof *it->partners);
    double *shifts = isobit_take(it->budget, endless, sizeof *shifts), distance = INFINITY;
    for (int32_t i = 0; it->partners && i < a->ending; i++) it->partners[i] = DIAGONAL;
    if (it->partners && shifts &&
        (!a->ending ||
         (it->order == INFINITY ? isobit_solve_bottleneck : isobit_solve_wasserstein)(it))) {
        for (int32_t k = 0; is_finite && k < endless; k++)
            shifts[k] = fabs(a->bars[a->ending + k].birth - b->bars[b->ending + k].birth);
        if (is_finite) distance = isobit_matching_norm(it, shifts, endless) * ldexp(1, -power);
        if (partners) write_partners(a, b, it->partners, swapped, partners);
    }
    isobit_give(it->budget, it->partners);
    isobit_give(it->budget, shifts);
    return distance;
}

typedef struct matching_job {
    const isobit_matching_call *call;
    matching_problem blank;
} matching_job;

static void match_pair(const isobit_matching_call *call, matching_problem it, int64_t i, int64_t j,
                       int64_t place) {
    sorted_diagram both[2] = {{0}, {0}};
    if (sort_diagram(call, &call->x, i, &both[0]) && sort_diagram(call, &call->y, j, &both[1]))
        call->out[place] = measure_sorted(both, &it, call->partners);
    for (int side = 0; side < 2; side++) {
        isobit_give(call->budget, both[side].bars);
        isobit_give(call->budget, both[side].origins);
    }
    isobit_advance(it.worker, it.share);
}

static void match_in_task(const void *erased, int64_t task, isobit_worker *worker) {
    const matching_job *job = erased;
    const isobit_matching_call *call = job->call;
    int64_t m = call->y.count, i = task / m, j = task % m;
    if (call->within && j <= i) return;
    isobit_context context = isobit_task_context(worker);
    matching_problem it = job->blank;
    it.context = &context, it.worker = worker, it.threads = 1;
    match_pair(call, it, i, j, call->within ? i * (2 * m - i - 1) / 2 + j - i - 1 : task);
}

isobit_status isobit_match_diagrams(const isobit_matching_call *call, const search_kernels *kernels,
                                    int64_t threads, isobit_context *context) {
    int64_t n = call->x.count, pairs = call->within ? n * (n - 1) / 2 : n * call->y.count;
    if (!pairs) return ISOBIT_OK;
    isobit_worker worker = {.context = context};
    matching_job job = {call,
                        {.metric = call->metric,
                         .order = call->order,
                         .kernels = kernels,
                         .budget = call->budget,
                         .context = context,
                         .worker = &worker,
                         .threads = threads,
                         .share = WHOLE_CALL / pairs}};
    begin_stages(call->budget, context);
    if (pairs == 1)
        match_pair(call, job.blank, 0, call->within, 0);
    else
        isobit_run_tasks(context, match_in_task, &job, n * call->y.count, threads, 0);
    return end_stages(call->budget);
}
