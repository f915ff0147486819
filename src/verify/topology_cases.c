/* The cases of topology. tests/python/test_topology_definition.py holds the references to exact
 * arithmetic and to GUDHI. */
#include <math.h>
#include <stdlib.h>
#include <string.h>

#include "runtime/error.h"
#include "verify/cases.h"
#include "verify/seeded.h"

enum {
    GRID = 1,    /* small integers, which give ties and duplicates */
    TINY = 2,    /* squares are subnormal */
    SPECIAL = 4, /* with NaNs and infinities */
    DETAILS = 8, /* with simplices and cocycles */
    GIVEN = 16,  /* the values are the distances below the diagonal */
    BIRTHS = 32  /* the first of them are also the points' births */
};

/* Without m, the pairs are those within x. */
typedef struct parameters {
    int64_t n, m, coordinates;
    isobit_metric metric;
    unsigned flags;
    double threshold;
    int32_t max_dim;
    int64_t modulus, k;
} parameters;

static const seeded_case distances_cases[] = {
    CASE("euclidean", 19, 37, 3, ISOBIT_METRIC_EUCLIDEAN, .flags = 0),
    CASE("condensed", 41, 0, 5, ISOBIT_METRIC_SQEUCLIDEAN, .flags = 0),
    CASE("runs", 3, 5, 600, ISOBIT_METRIC_EUCLIDEAN, .flags = 0),
    CASE("manhattan", 7, 9, 300, ISOBIT_METRIC_MANHATTAN, .flags = 0),
    CASE("cosine", 13, 18, 7, ISOBIT_METRIC_COSINE, .flags = 0),
    CASE("subnormal", 7, 9, 4, ISOBIT_METRIC_SQEUCLIDEAN, .flags = TINY),
    CASE("special", 13, 17, 6, ISOBIT_METRIC_EUCLIDEAN, .flags = SPECIAL),
    CASE("chebyshev", 13, 17, 6, ISOBIT_METRIC_CHEBYSHEV, .flags = SPECIAL),
    CASE("correlation", 13, 18, 7, ISOBIT_METRIC_CORRELATION, .flags = 0),
};

static const seeded_case edges_cases[] = {
    CASE("space", 110, 0, 3, ISOBIT_METRIC_EUCLIDEAN, .threshold = 0.5),
    CASE("ties", 70, 0, 2, ISOBIT_METRIC_MANHATTAN, .flags = GRID, .threshold = 1),
    CASE("across", 13, 35, 14, ISOBIT_METRIC_COSINE, .threshold = 0.75),
    CASE("chebyshev", 70, 0, 3, ISOBIT_METRIC_CHEBYSHEV, .threshold = 0.5),
};

static const seeded_case h0_cases[] = {
    CASE("space", 110, 0, 3, ISOBIT_METRIC_EUCLIDEAN, .threshold = INFINITY),
    CASE("ties", 70, 0, 3, ISOBIT_METRIC_SQEUCLIDEAN, .flags = GRID, .threshold = 1),
};

static const seeded_case rips_cases[] = {
    CASE("cloud", 16, 0, 4, ISOBIT_METRIC_EUCLIDEAN, .threshold = INFINITY, .max_dim = 2,
         .modulus = 2),
    CASE("cocycles", 30, 0, 3, ISOBIT_METRIC_EUCLIDEAN, .flags = DETAILS, .threshold = 1,
         .max_dim = 2, .modulus = 5),
    CASE("ties", 12, 0, 11, ISOBIT_METRIC_EUCLIDEAN, .flags = GRID | GIVEN | DETAILS,
         .threshold = 3, .max_dim = 3, .modulus = 3),
    CASE("births", 14, 0, 13, ISOBIT_METRIC_EUCLIDEAN, .flags = GIVEN | BIRTHS | DETAILS,
         .threshold = 0.75, .max_dim = 2, .modulus = 3),
};

static const seeded_case nearest_cases[] = {
    CASE("space", 90, 0, 3, ISOBIT_METRIC_EUCLIDEAN, .k = 5),
    CASE("ties", 70, 0, 2, ISOBIT_METRIC_CHEBYSHEV, .flags = GRID, .k = 50),
    CASE("across", 13, 35, 14, ISOBIT_METRIC_CORRELATION, .k = 3),
};

static const seeded_case greedy_cases[] = {
    CASE("space", 110, 0, 3, ISOBIT_METRIC_EUCLIDEAN, .k = 20),
    CASE("ties", 50, 0, 2, ISOBIT_METRIC_MANHATTAN, .flags = GRID, .k = 50),
};

typedef struct operands {
    parameters given;
    isobit_precision precision;
    isobit_points x, y;
    char *output;
    int64_t bytes, capacity;
    double storage[];
} operands;

/* Uniform in [-1, 1), and exact in f32. */
static double seeded_value(unsigned flags, isobit_precision precision, int64_t index) {
    static const double specials[] = {NAN, INFINITY, -INFINITY};
    uint64_t bits = seeded_bits(5, index);
    if ((flags & SPECIAL) && bits % 64 < 3) return specials[bits % 64];
    if (flags & GRID) return (double)(bits % 6);
    double value = (double)(bits >> 40) * 0x1p-23 - 1;
    return flags & TINY ? value * underflowing_scale(precision) : value;
}

static void *create(isobit_formula formula, isobit_precision precision, const void *given) {
    (void)formula;
    const parameters *p = given;
    int64_t values = (p->n + p->m) * p->coordinates, room = p->n * (p->m ? p->m : 256);
    operands *own = malloc(sizeof *own + (size_t)(values + room) * sizeof(double));
    if (!own) return NULL;
    char *data = (char *)own->storage;
    *own = (operands){
        *p,
        precision,
        {data, p->n, p->coordinates, 1},
        {data + p->n * p->coordinates * isobit_element_size(precision), p->m, p->coordinates, 1},
        (char *)(own->storage + values),
        0,
        room * (int64_t)sizeof(double)};
    for (int64_t i = 0; i < values; i++)
        store_real(precision, data, i, seeded_value(p->flags, precision, i));
    return own;
}

static isobit_pairs pairs_of(const operands *own) {
    return own->given.m ? ISOBIT_PAIRS_ACROSS : ISOBIT_PAIRS_WITHIN;
}

static isobit_status run_distances(void *state, case_output *output) {
    const operands *own = state;
    const parameters *p = &own->given;
    int64_t count = p->m ? p->n * p->m : p->n * (p->n - 1) / 2;
    *output = (case_output){own->output, count * isobit_element_size(own->precision)};
    isobit_distances_args args = {sizeof args,    own->precision, p->metric,
                                  p->coordinates, own->x,         own->y,
                                  pairs_of(own),  own->output,    p->m};
    args.x.data =
        place_input(own->x.data, p->n * p->coordinates * isobit_element_size(own->precision));
    return isobit_distances(&args);
}

/* A result too large for the room is wrong, and its digest will say so. */
static isobit_status run_edge_list(isobit_status (*function)(const isobit_edges_args *,
                                                             isobit_edge_list **),
                                   const operands *own, case_output *output) {
    const parameters *p = &own->given;
    isobit_edges_args args = {sizeof args,    own->precision, p->metric,
                              p->coordinates, own->x,         own->y,
                              pairs_of(own),  p->threshold,   0};
    isobit_edge_list *edges = NULL;
    isobit_status status = function(&args, &edges);
    int64_t count = isobit_edge_list_count(edges);
    int64_t bytes = count * (16 + isobit_element_size(own->precision));
    *output = (case_output){own->output, bytes <= own->capacity ? bytes : 0};
    if (output->bytes)
        isobit_edge_list_copy(edges, (int64_t *)own->output, own->output + 16 * count);
    isobit_edge_list_free(edges);
    return status;
}

static isobit_status run_edges(void *state, case_output *output) {
    return run_edge_list(isobit_edges, state, output);
}

static isobit_status run_h0(void *state, case_output *output) {
    return run_edge_list(isobit_h0, state, output);
}

static isobit_status run_nearest(void *state, case_output *output) {
    const operands *own = state;
    const parameters *p = &own->given;
    int64_t *indices = (int64_t *)own->output, count = p->n * p->k;
    *output = (case_output){indices, count * (8 + isobit_element_size(own->precision))};
    return isobit_nearest(&(isobit_nearest_args){sizeof(isobit_nearest_args), own->precision,
                                                 p->metric, p->coordinates, own->x, own->y,
                                                 pairs_of(own), p->k, indices, indices + count, 0});
}

static isobit_status run_greedy(void *state, case_output *output) {
    const operands *own = state;
    const parameters *p = &own->given;
    int64_t *indices = (int64_t *)own->output;
    *output = (case_output){indices, p->k * (8 + isobit_element_size(own->precision))};
    return isobit_greedy(&(isobit_greedy_args){sizeof(isobit_greedy_args), own->precision,
                                               p->metric, p->coordinates, own->x, p->k, 1, indices,
                                               indices + p->k, 0});
}

static void emit(operands *own, const void *data, int64_t bytes) {
    if (!data || own->bytes + bytes > own->capacity) return;
    memcpy(own->output + own->bytes, data, (size_t)bytes);
    own->bytes += bytes;
}

static isobit_status run_rips(void *state, case_output *output) {
    operands *own = state;
    const parameters *p = &own->given;
    isobit_rips_args args = {.struct_size = sizeof args,
                             .precision = own->precision,
                             .input = p->flags & GIVEN ? ISOBIT_RIPS_INPUT_LOWER
                                                       : ISOBIT_RIPS_INPUT_POINTS,
                             .x = own->x,
                             .coordinates = p->coordinates,
                             .metric = p->metric,
                             .max_dim = p->max_dim,
                             .threshold = p->threshold,
                             .modulus = p->modulus,
                             .simplices = (p->flags & DETAILS) != 0,
                             .cocycles = (p->flags & DETAILS) != 0,
                             .births = p->flags & BIRTHS ? own->x.data : NULL};
    isobit_barcode *barcode = NULL;
    isobit_status status = isobit_rips(&args, &barcode);
    own->bytes = 0;
    for (int32_t dim = 0; !status && dim <= p->max_dim; dim++) {
        isobit_bars bars = {.struct_size = sizeof bars};
        status = isobit_barcode_bars(barcode, dim, &bars);
        emit(own, &bars.count, sizeof bars.count);
        emit(own, bars.intervals, 2 * bars.count * isobit_element_size(own->precision));
        emit(own, bars.birth_simplices, 8 * bars.count * (dim + 1));
        emit(own, bars.death_simplices, 8 * bars.count * (dim + 2));
        emit(own, bars.cocycle_starts, 8 * (bars.count + 1));
        if (bars.cocycle_starts)
            emit(own, bars.cocycle_terms, 8 * bars.cocycle_starts[bars.count] * (dim + 2));
    }
    isobit_barcode_free(barcode);
    *output = (case_output){own->output, own->bytes};
    return status;
}

/* A rate is shown in billions, so a thousand times the work gives millions. */
const case_suite topology_suites[] = {
    {.formula = ISOBIT_FORMULA_DISTANCES,
     CASES(distances_cases),
     .timed = CASE("512x512x64", 512, 512, 64, ISOBIT_METRIC_EUCLIDEAN, .flags = 0),
     .rate_unit = "Mpairs/s",
     .work = 1e3 * 512 * 512,
     .create = create,
     .run = run_distances},
    {.formula = ISOBIT_FORMULA_EDGES,
     CASES(edges_cases),
     .timed = CASE("4000x3", 4000, 0, 3, ISOBIT_METRIC_EUCLIDEAN, .threshold = 0.25),
     .rate_unit = "Mpairs/s",
     .work = 1e3 * 4000 * 3999 / 2,
     .create = create,
     .run = run_edges},
    {.formula = ISOBIT_FORMULA_H0,
     CASES(h0_cases),
     .timed = CASE("4000x3", 4000, 0, 3, ISOBIT_METRIC_EUCLIDEAN, .threshold = INFINITY),
     .rate_unit = "Mpairs/s",
     .work = 1e3 * 4000 * 3999 / 2,
     .create = create,
     .run = run_h0},
    {.formula = ISOBIT_FORMULA_RIPS,
     CASES(rips_cases),
     .timed = CASE("48 points, dimension 2", 48, 0, 3, ISOBIT_METRIC_EUCLIDEAN,
                   .threshold = INFINITY, .max_dim = 2, .modulus = 2),
     .rate_unit = "calls/s",
     .work = 1e9,
     .create = create,
     .run = run_rips},
    {.formula = ISOBIT_FORMULA_NEAREST,
     CASES(nearest_cases),
     .timed = CASE("4000x3", 4000, 0, 3, ISOBIT_METRIC_EUCLIDEAN, .k = 10),
     .rate_unit = "Mpoints/s",
     .work = 1e3 * 4000,
     .create = create,
     .run = run_nearest},
    {.formula = ISOBIT_FORMULA_GREEDY,
     CASES(greedy_cases),
     .timed = CASE("200 of 4000x3", 4000, 0, 3, ISOBIT_METRIC_EUCLIDEAN, .k = 200),
     .rate_unit = "Mpairs/s",
     .work = 1e3 * 4000 * 200,
     .create = create,
     .run = run_greedy},
    {0},
};
