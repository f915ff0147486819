/* The seeded cases of the topology formulas, and their pinned digests. The digests are public API,
 * under numerics version 1: add cases, never change one. tests/python/test_topology_definition.py
 * holds the references to exact arithmetic and to GUDHI. */
#include "cli/trials.h"

#include <math.h>
#include <stdlib.h>

#include "runtime/error.h"
#include "topology/calls.h"

enum {
    GRID = 1,    /* small integers, which give ties and duplicates */
    TINY = 2,    /* squares are subnormal */
    SPECIAL = 4, /* with NaNs and infinities */
    DETAILS = 8, /* with simplices and cocycles */
    GIVEN = 16   /* the values are the distances below the diagonal */
};

/* Without m, the pairs are those within x. */
typedef struct parameters {
    int64_t n, m, coordinates;
    isobit_metric metric;
    unsigned flags;
    double threshold;
    int32_t max_dim;
    int64_t modulus;
} parameters;

#define CASE(name, f32, f64, rows, columns, d, METRIC, ...)                                        \
    {                                                                                              \
        name, {f32, f64}, &(const parameters) {                                                    \
            .n = (rows), .m = (columns), .coordinates = (d), .metric = ISOBIT_METRIC_##METRIC,     \
            __VA_ARGS__                                                                            \
        }                                                                                          \
    }

static const trial_case distances_cases[] = {
    CASE("euclidean", 0x27250c8dd926067cU, 0xac6a7c38db9349dfU, 19, 37, 3, EUCLIDEAN, .flags = 0),
    CASE("condensed", 0x090605ef145e86efU, 0xb165dd888b3639bfU, 41, 0, 5, SQEUCLIDEAN, .flags = 0),
    CASE("runs", 0x93815a087ee40fb8U, 0xc6cba741791e65c4U, 3, 5, 600, EUCLIDEAN, .flags = 0),
    CASE("manhattan", 0xf2734c0dd7109b5aU, 0xefc3991c09f9ba91U, 7, 9, 300, MANHATTAN, .flags = 0),
    CASE("cosine", 0xf050c07111828311U, 0xb70898df9c532ae2U, 13, 18, 7, COSINE, .flags = 0),
    CASE("subnormal", 0xe8da241cbbaccf3aU, 0x36bb30f919342e91U, 7, 9, 4, SQEUCLIDEAN,
         .flags = TINY),
    CASE("special", 0x3ab56defd6fab668U, 0xad4624b9dc912189U, 13, 17, 6, EUCLIDEAN,
         .flags = SPECIAL),
};

static const trial_case edges_cases[] = {
    CASE("space", 0x105ec2d257e2e729U, 0x7de184b0ae4efe79U, 110, 0, 3, EUCLIDEAN, .threshold = 0.5),
    CASE("ties", 0x391a2701af53d9c9U, 0x172e00166ed362d9U, 70, 0, 2, MANHATTAN, .flags = GRID,
         .threshold = 1),
    CASE("across", 0x7d6f6f6613258406U, 0x5de169922fd30063U, 13, 35, 14, COSINE, .threshold = 0.75),
};

static const trial_case h0_cases[] = {
    CASE("space", 0x8af69129cdea416fU, 0x3b0969d821a8a9b7U, 110, 0, 3, EUCLIDEAN,
         .threshold = INFINITY),
    CASE("ties", 0xefcf57dc31941e13U, 0x0e2cbe647f6332a3U, 70, 0, 3, SQEUCLIDEAN, .flags = GRID,
         .threshold = 1),
};

static const trial_case rips_cases[] = {
    CASE("cloud", 0x304ccf19014f5b46U, 0xb62b050934bf7333U, 16, 0, 4, EUCLIDEAN,
         .threshold = INFINITY, .max_dim = 2, .modulus = 2),
    CASE("cocycles", 0x39b732410bc3b0c9U, 0xad095a5205bd3fb6U, 30, 0, 3, EUCLIDEAN,
         .flags = DETAILS, .threshold = 1, .max_dim = 2, .modulus = 5),
    CASE("ties", 0x2bd86b85856a8b84U, 0xdf37690d350f211cU, 12, 0, 11, EUCLIDEAN,
         .flags = GRID | GIVEN | DETAILS, .threshold = 3, .max_dim = 3, .modulus = 3),
};

typedef struct trial {
    parameters given;
    isobit_precision precision;
    isobit_points x, y;
    char *output;
    int64_t bytes, capacity;
    double storage[];
} trial;

/* Uniform in [-1, 1), and exact in f32. */
static double seeded_value(unsigned flags, isobit_precision precision, int64_t index) {
    static const double specials[] = {NAN, INFINITY, -INFINITY};
    uint64_t bits = seeded_bits(5, index);
    if ((flags & SPECIAL) && bits % 64 < 3) return specials[bits % 64];
    if (flags & GRID) return (double)(bits % 6);
    double value = (double)(bits >> 40) * 0x1p-23 - 1;
    return flags & TINY ? value * (precision == ISOBIT_F32 ? 0x1p-67 : 0x1p-515) : value;
}

static void *create(const void *given, isobit_precision precision) {
    const parameters *p = given;
    int64_t values = (p->n + p->m) * p->coordinates, room = p->n * (p->m ? p->m : 256);
    trial *it = malloc(sizeof *it + (size_t)(values + room) * sizeof(double));
    if (!it) return NULL;
    char *data = (char *)it->storage;
    *it = (trial){
        *p,
        precision,
        {data, p->n, p->coordinates, 1},
        {data + p->n * p->coordinates * isobit_element_size(precision), p->m, p->coordinates, 1},
        (char *)(it->storage + values),
        0,
        room * (int64_t)sizeof(double)};
    for (int64_t i = 0; i < values; i++)
        store_real(precision, data, i, seeded_value(p->flags, precision, i));
    return it;
}

static isobit_pairs pairs_of(const trial *it) {
    return it->given.m ? ISOBIT_PAIRS_ACROSS : ISOBIT_PAIRS_WITHIN;
}

static isobit_status run_distances(void *state, trial_output *output) {
    const trial *it = state;
    const parameters *p = &it->given;
    int64_t count = p->m ? p->n * p->m : p->n * (p->n - 1) / 2;
    *output = (trial_output){it->output, count * isobit_element_size(it->precision)};
    isobit_distances_args args = {sizeof args,    it->precision, p->metric,
                                  p->coordinates, it->x,         it->y,
                                  pairs_of(it),   it->output,    p->m};
    args.x.data =
        place_input(it->x.data, p->n * p->coordinates * isobit_element_size(it->precision));
    return isobit_distances(&args);
}

/* A result too large for the room is wrong, and its digest will say so. */
static isobit_status run_edge_list(isobit_status (*function)(const isobit_edges_args *,
                                                             isobit_edge_list **),
                                   const trial *it, trial_output *output) {
    const parameters *p = &it->given;
    isobit_edges_args args = {sizeof args,  it->precision, p->metric, p->coordinates, it->x, it->y,
                              pairs_of(it), p->threshold,  0};
    isobit_edge_list *edges = NULL;
    isobit_status status = function(&args, &edges);
    int64_t count = isobit_edge_list_count(edges);
    int64_t bytes = count * (16 + isobit_element_size(it->precision));
    *output = (trial_output){it->output, bytes <= it->capacity ? bytes : 0};
    if (output->bytes) isobit_edge_list_copy(edges, (int64_t *)it->output, it->output + 16 * count);
    isobit_edge_list_free(edges);
    return status;
}

static isobit_status run_edges(void *state, trial_output *output) {
    return run_edge_list(isobit_edges, state, output);
}

static isobit_status run_h0(void *state, trial_output *output) {
    return run_edge_list(isobit_h0, state, output);
}

static void emit(trial *it, const void *data, int64_t bytes) {
    if (!data || it->bytes + bytes > it->capacity) return;
    memcpy(it->output + it->bytes, data, (size_t)bytes);
    it->bytes += bytes;
}

static isobit_status run_rips(void *state, trial_output *output) {
    trial *it = state;
    const parameters *p = &it->given;
    isobit_rips_args args = {.struct_size = sizeof args,
                             .precision = it->precision,
                             .input = p->flags & GIVEN ? ISOBIT_RIPS_INPUT_LOWER
                                                       : ISOBIT_RIPS_INPUT_POINTS,
                             .x = it->x,
                             .coordinates = p->coordinates,
                             .metric = p->metric,
                             .max_dim = p->max_dim,
                             .threshold = p->threshold,
                             .modulus = p->modulus,
                             .simplices = (p->flags & DETAILS) != 0,
                             .cocycles = (p->flags & DETAILS) != 0};
    isobit_barcode *barcode = NULL;
    isobit_status status = isobit_rips(&args, &barcode);
    it->bytes = 0;
    for (int32_t dim = 0; !status && dim <= p->max_dim; dim++) {
        isobit_bars bars = {.struct_size = sizeof bars};
        status = isobit_barcode_bars(barcode, dim, &bars);
        emit(it, &bars.count, sizeof bars.count);
        emit(it, bars.intervals, 2 * bars.count * isobit_element_size(it->precision));
        emit(it, bars.birth_simplices, 8 * bars.count * (dim + 1));
        emit(it, bars.death_simplices, 8 * bars.count * (dim + 2));
        emit(it, bars.cocycle_starts, 8 * (bars.count + 1));
        if (bars.cocycle_starts)
            emit(it, bars.cocycle_terms, 8 * bars.cocycle_starts[bars.count] * (dim + 2));
    }
    isobit_barcode_free(barcode);
    *output = (trial_output){it->output, it->bytes};
    return status;
}

#define SUITE(formula, unit, amount, ...)                                                          \
    const trial_suite formula##_trials = {.cases = formula##_cases,                                \
                                          .case_count = ISOBIT_COUNT(formula##_cases),             \
                                          .timed = __VA_ARGS__,                                    \
                                          .rate_unit = (unit),                                     \
                                          .work = (amount),                                        \
                                          .create = create,                                        \
                                          .run = run_##formula}

/* A rate is shown in billions, so a thousand times the work gives millions. */
SUITE(distances, "Mpairs/s", 1e3 * 512 * 512,
      CASE("512x512x64", 0xf676fccbc44d6171U, 0xbfcbf6588d89f4b0U, 512, 512, 64, EUCLIDEAN,
           .flags = 0));
SUITE(edges, "Mpairs/s", 1e3 * 4000 * 3999 / 2,
      CASE("4000x3", 0xd2566c36345c86fcU, 0x0e307055f8a4d5d5U, 4000, 0, 3, EUCLIDEAN,
           .threshold = 0.25));
SUITE(h0, "Mpairs/s", 1e3 * 4000 * 3999 / 2,
      CASE("4000x3", 0x2b8f184fbb27bb63U, 0x129552232c4f7ef7U, 4000, 0, 3, EUCLIDEAN,
           .threshold = INFINITY));
SUITE(rips, "calls/s", 1e9,
      CASE("48 points, dimension 2", 0x02021c61da3eb172U, 0x240ab9ce3ea1e096U, 48, 0, 3, EUCLIDEAN,
           .threshold = INFINITY, .max_dim = 2, .modulus = 2));
