/* The cases of the distances between diagrams. tests/python/test_diagram_distances.py holds the
 * reference to an assignment solver and to GUDHI. */
#include <math.h>
#include <stdlib.h>

#include "numerics/elements.h"
#include "verify/cases.h"
#include "verify/seeded.h"

enum { MOST_DIAGRAMS = 4 };

/* Of two diagrams, the matching is digested too. Each has `endless` bars that never end. */
typedef struct parameters {
    int64_t diagrams, bars, endless;
    isobit_metric metric;
    double order;
    bool has_ties;
} parameters;

static const seeded_case cases[] = {
    CASE("plain", 2, 90, 0, ISOBIT_METRIC_CHEBYSHEV, 1, false),
    CASE("ties", 2, 70, 2, ISOBIT_METRIC_MANHATTAN, 1, true),
    CASE("squares", 2, 40, 1, ISOBIT_METRIC_EUCLIDEAN, 2, false),
    CASE("matrix", MOST_DIAGRAMS, 9, 1, ISOBIT_METRIC_CHEBYSHEV, 2.5, false),
};

typedef struct operands {
    isobit_formula formula;
    isobit_matching_args args;
    int64_t starts[MOST_DIAGRAMS + 1], output_count;
    double storage[];
} operands;

static void *create(isobit_formula formula, isobit_precision precision, const void *given) {
    const parameters *p = given;
    int64_t values = 2 * p->diagrams * (p->bars + p->diagrams);
    operands *own = calloc(1, sizeof *own + (size_t)(2 * values) * sizeof(double));
    if (!own) return NULL;
    for (int64_t d = 0, k = 0; d < p->diagrams; own->starts[++d] = k) {
        for (int64_t bar = 0; bar < p->bars + d; bar++, k++) {
            uint64_t bits = seeded_bits(9, k), steps = p->has_ties ? 8 : 1 << 20;
            double birth = (double)(bits % steps) - 3, life = (double)((bits >> 32) % steps);
            store_real(precision, own->storage, 2 * k, birth / 16);
            store_real(precision, own->storage, 2 * k + 1,
                       bar < p->endless ? INFINITY : (birth + life) / 16);
        }
    }
    bool is_pair = p->diagrams == 2;
    own->formula = formula;
    own->output_count = is_pair ? 1 + p->bars : p->diagrams * (p->diagrams - 1) / 2;
    own->args = (isobit_matching_args){sizeof own->args,
                                       precision,
                                       p->metric,
                                       {own->storage, own->starts, is_pair ? 1 : p->diagrams},
                                       {own->storage, own->starts + 1, 1},
                                       is_pair ? ISOBIT_PAIRS_ACROSS : ISOBIT_PAIRS_WITHIN,
                                       p->order,
                                       own->storage + values,
                                       is_pair ? (int64_t *)(own->storage + values + 1) : NULL,
                                       0};
    return own;
}

static isobit_status run(void *state, case_output *output) {
    const operands *own = state;
    *output = (case_output){own->args.out, 8 * own->output_count};
    return (own->formula == ISOBIT_FORMULA_BOTTLENECK ? isobit_bottleneck
                                                      : isobit_wasserstein)(&own->args);
}

#define SUITE(FORMULA)                                                                             \
    {                                                                                              \
        .formula = (FORMULA), CASES(cases),                                                        \
        .timed = CASE("300 bars", 2, 300, 0, ISOBIT_METRIC_CHEBYSHEV, 1, false),                   \
        .rate_unit = "calls/s", .work = 1e9, .create = create, .run = run                          \
    }

const case_suite matching_suites[] = {
    SUITE(ISOBIT_FORMULA_BOTTLENECK), SUITE(ISOBIT_FORMULA_WASSERSTEIN), {0}};
