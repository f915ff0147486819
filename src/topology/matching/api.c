/* The entry points of the distances between diagrams. */
#include "runtime/check.h"
#include "runtime/dispatch.h"
#include "runtime/float_mode.h"
#include "topology/matching/matching.h"

#define MAX_ORDER 100

static isobit_status check_bars(isobit_precision precision, const char *name,
                                const isobit_diagrams *it, int64_t diagram) {
    int64_t first = it->starts[diagram], end = it->starts[diagram + 1];
    if (first < 0 || end < first || end > ISOBIT_MAX_SIZE)
        return ISOBIT_FAIL(ISOBIT_ERROR_ARGUMENT, "the starts of %s are out of order", name);
    if (end - first > MAX_DIAGRAM_BARS)
        return ISOBIT_FAIL(ISOBIT_ERROR_LIMIT, "a diagram of %s has over 2^24 bars", name);
    if (end > first && !it->bars)
        return ISOBIT_FAIL(ISOBIT_ERROR_ARGUMENT, "the bars of %s are a null pointer", name);
    for (int64_t k = first; k < end; k++) {
        double birth = load_real(precision, it->bars, 2 * k);
        double death = load_real(precision, it->bars, 2 * k + 1);
        if (!isfinite(birth) || !(birth <= death))
            return ISOBIT_FAIL(ISOBIT_ERROR_ARGUMENT,
                               "bar %" PRId64 " of diagram %" PRId64 " of %s is (%g, %g): it needs "
                               "a finite birth, and a death that is no earlier",
                               k - first, diagram, name, birth, death);
    }
    return ISOBIT_OK;
}

static isobit_status check_diagrams(isobit_precision precision, const char *name,
                                    const isobit_diagrams *it) {
    if (it->count < 0 || it->count > ISOBIT_MAX_POINTS)
        return ISOBIT_FAIL(ISOBIT_ERROR_ARGUMENT,
                           "%s has %" PRId64 " diagrams, outside 0 to 2^31 - 1", name, it->count);
    if (it->count && !it->starts)
        return ISOBIT_FAIL(ISOBIT_ERROR_ARGUMENT, "the starts of %s are a null pointer", name);
    isobit_status status = isobit_require_host(name, it->bars);
    if (!status) status = isobit_require_host(name, it->starts);
    for (int64_t d = 0; d < it->count && !status; d++) status = check_bars(precision, name, it, d);
    return status;
}

static isobit_status check_args(isobit_formula formula, const isobit_matching_args *args) {
    if (args->metric != ISOBIT_METRIC_CHEBYSHEV && args->metric != ISOBIT_METRIC_EUCLIDEAN &&
        args->metric != ISOBIT_METRIC_MANHATTAN)
        return ISOBIT_FAIL(ISOBIT_ERROR_ARGUMENT,
                           "the metric between bars is chebyshev, euclidean or manhattan");
    if (formula == ISOBIT_FORMULA_WASSERSTEIN && !(args->order >= 1 && args->order <= MAX_ORDER))
        return ISOBIT_FAIL(ISOBIT_ERROR_ARGUMENT, "the order is %g: it must be from 1 to %d",
                           args->order, MAX_ORDER);
    bool across = args->pairs == ISOBIT_PAIRS_ACROSS;
    if (!across && args->pairs != ISOBIT_PAIRS_WITHIN)
        return ISOBIT_FAIL(ISOBIT_ERROR_ARGUMENT, "pairs is %d, neither ACROSS nor WITHIN",
                           (int)args->pairs);
    if (args->partners && !(across && args->x.count == 1 && args->y.count == 1))
        return ISOBIT_FAIL(ISOBIT_ERROR_ARGUMENT, "partners need one diagram on each side");
    isobit_status status = isobit_check_precision(args->precision);
    if (!status) status = check_diagrams(args->precision, "x", &args->x);
    if (!status && across) status = check_diagrams(args->precision, "y", &args->y);
    if (!status) status = isobit_require_host("out", args->out);
    return status ? status : isobit_require_host("partners", args->partners);
}

static int64_t mean_bars(const isobit_diagrams *it) {
    return it->count ? (it->starts[it->count] - it->starts[0]) / it->count : 0;
}

/* The results wait in the budget, so that a call that exhausts it leaves the outputs untouched. */
static isobit_status compute(isobit_formula formula, const isobit_matching_args *args,
                             isobit_budget *budget) {
    bool within = args->pairs == ISOBIT_PAIRS_WITHIN;
    int64_t n = args->x.count, pairs = within ? n * (n - 1) / 2 : n * args->y.count;
    int64_t partners = args->partners ? mean_bars(&args->x) : 0;
    if (pairs && !args->out) return ISOBIT_FAIL(ISOBIT_ERROR_ARGUMENT, "out is a null pointer");
    isobit_matching_call call = {args->precision,
                                 args->metric,
                                 formula == ISOBIT_FORMULA_BOTTLENECK ? INFINITY : args->order,
                                 args->x,
                                 within ? args->x : args->y,
                                 within,
                                 isobit_take(budget, pairs, sizeof *call.out),
                                 partners ? isobit_take(budget, partners, sizeof *call.partners)
                                          : NULL,
                                 budget};
    int64_t shape[] = {mean_bars(&call.x), mean_bars(&call.y)};
    isobit_request request = {formula, args->precision, shape, ISOBIT_ON_HOST};
    isobit_status status = call.out && (call.partners || !partners)
                               ? isobit_dispatch_call(&request, &call)
                               : ISOBIT_ERROR_LIMIT;
    if (!status && pairs) memcpy(args->out, call.out, (size_t)pairs * sizeof *call.out);
    if (!status && partners)
        memcpy(args->partners, call.partners, (size_t)partners * sizeof *call.partners);
    isobit_give(budget, call.out);
    isobit_give(budget, call.partners);
    return status;
}

static isobit_status match(isobit_formula formula, const isobit_matching_args *args) {
    isobit_matching_args own;
    isobit_budget budget;
    isobit_float_mode mode = isobit_enter_float_mode();
    isobit_status status = isobit_import_struct(&own, sizeof own, args);
    if (!status) status = check_args(formula, &own);
    if (!status) status = isobit_open_budget(&budget, own.memory_limit);
    if (!status)
        status = isobit_close_budget(&budget, compute(formula, &own, &budget),
                                     "leave out the shortest bars");
    isobit_leave_float_mode(mode);
    return status;
}

isobit_status isobit_bottleneck(const isobit_matching_args *args) {
    return match(ISOBIT_FORMULA_BOTTLENECK, args);
}

isobit_status isobit_wasserstein(const isobit_matching_args *args) {
    return match(ISOBIT_FORMULA_WASSERSTEIN, args);
}
