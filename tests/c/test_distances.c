/* Distances, edges and h0: every path against the reference, and the refusals. */
#include <fenv.h>
#include <math.h>
#include <stdlib.h>

#include "topology/calls.h"
#include "topology_fixture.h"

static isobit_distances_args random_call(int64_t most_points, int64_t coordinates) {
    isobit_distances_args args = {.struct_size = sizeof args,
                                  .precision = random_precision(),
                                  .metric = (isobit_metric)random_between(1, 4),
                                  .coordinates = coordinates,
                                  .pairs = (isobit_pairs)random_between(1, 2)};
    spread kind = random_spread(args.metric);
    args.x = random_cloud(args.precision, random_between(0, most_points), coordinates, kind);
    args.y = random_bits() % 3
                 ? random_cloud(args.precision, random_between(0, most_points), coordinates, kind)
                 : args.x;
    note("f%d metric %d pairs %d spread %d: %d x %d x %d", 32 * (int)args.precision, args.metric,
         args.pairs, kind, (int)args.x.count, (int)args.y.count, (int)coordinates);
    return args;
}

static void free_points(const isobit_distances_args *args) {
    if (args->y.data != args->x.data) free((void *)args->y.data);
    free((void *)args->x.data);
}

/* The gaps between rows must stay as they were, whatever the caller's rounding mode. */
static void check_distances(isobit_distances_args args) {
    int64_t n = args.x.count;
    args.out_row = args.y.count + random_between(0, 2);
    size_t bytes =
        (size_t)((args.pairs == ISOBIT_PAIRS_WITHIN ? n * (n - 1) / 2 : n * args.out_row) *
                 isobit_element_size(args.precision));
    char *expected = memset(malloc(bytes + 1), 7, bytes), *got = malloc(bytes + 1);
    use(ISOBIT_BACKEND_REFERENCE, ISOBIT_ISA_AUTO, 1);
    args.out = expected;
    CHECK_OK(isobit_distances(&args));
    for (int32_t path = 0; next_simd_path(ISOBIT_FORMULA_DISTANCES, &path);) {
        args.out = memset(got, 7, bytes);
        fesetround(FE_UPWARD);
        CHECK_OK(isobit_distances(&args));
        fesetround(FE_TONEAREST);
        CHECK(memcmp(got, expected, bytes) == 0);
    }
    free(expected);
    free(got);
    free_points(&args);
}

static void distances_have_the_references_bits(void) {
    for (int i = 0; i < scaled(300); i++) check_distances(random_call(70, random_between(0, 9)));
    for (int i = 0; i < scaled(40); i++) check_distances(random_call(45, random_between(90, 600)));
    for (int i = 0; i < scaled(4); i++)
        check_distances(random_call(is_reduced_run() ? 2 : 9, 65536 + 300));
    for (int i = 0; i < 4 && !is_reduced_run(); i++) check_distances(random_call(500, 200));
}

typedef isobit_status list_fn(const isobit_edges_args *args, isobit_edge_list **edges);

/* The ends and then the lengths, in one block. */
static char *listed(list_fn *function, const isobit_edges_args *args, size_t *bytes) {
    isobit_edge_list *edges = NULL;
    CHECK_OK(function(args, &edges));
    int64_t count = isobit_edge_list_count(edges);
    *bytes = (size_t)(count * (16 + isobit_element_size(args->precision)));
    char *block = malloc(*bytes + 1);
    isobit_edge_list_copy(edges, (int64_t *)block, block + 16 * count);
    isobit_edge_list_free(edges);
    return block;
}

/* The threshold is mostly some pair's very distance. */
static void check_lists(isobit_formula formula, list_fn *function, isobit_distances_args given) {
    isobit_edges_args args = {sizeof args,
                              given.precision,
                              given.metric,
                              given.coordinates,
                              given.x,
                              given.y,
                              given.pairs,
                              largest_threshold(given.precision),
                              0};
    if (formula == ISOBIT_FORMULA_H0) args.pairs = ISOBIT_PAIRS_WITHIN;
    for (int64_t tries = random_between(0, 12); tries && given.x.count && given.y.count; tries--) {
        isobit_distances_args one = given;
        double length = 0;
        int64_t offset = random_between(0, given.y.count - 1) * given.y.row;
        one.y.data = (const char *)given.y.data + offset * isobit_element_size(given.precision);
        one.x.count = one.y.count = 1;
        one.pairs = ISOBIT_PAIRS_ACROSS;
        one.out = &length;
        CHECK_OK(isobit_distances(&one));
        args.threshold = fmin(args.threshold, load_real(given.precision, &length, 0));
    }
    size_t expected_bytes = 0, bytes = 0;
    use(ISOBIT_BACKEND_REFERENCE, ISOBIT_ISA_AUTO, 1);
    char *expected = listed(function, &args, &expected_bytes);
    for (int32_t path = 0; next_simd_path(formula, &path);) {
        char *got = listed(function, &args, &bytes);
        CHECK(bytes == expected_bytes && memcmp(got, expected, bytes) == 0);
        free(got);
    }
    free(expected);
    free_points(&given);
}

static void check_formula(isobit_formula formula, list_fn *function) {
    for (int i = 0; i < scaled(200); i++)
        check_lists(formula, function, random_call(120, random_between(0, 15)));
    for (int i = 0; i < scaled(12); i++)
        check_lists(formula, function,
                    random_call(is_reduced_run() ? 600 : 1500, random_between(1, 3)));
}

static void edges_are_the_references(void) { check_formula(ISOBIT_FORMULA_EDGES, isobit_edges); }

static void merges_are_the_references(void) { check_formula(ISOBIT_FORMULA_H0, isobit_h0); }

/* Unequal points at a length of 0, among repeats of them, with and without a tree. */
static void merges_of_lengths_that_underflow(void) {
    for (int i = 0; i < scaled(20); i++) {
        isobit_distances_args args = {.struct_size = sizeof args,
                                      .precision = ISOBIT_F32,
                                      .metric = ISOBIT_METRIC_SQEUCLIDEAN,
                                      .coordinates = i % 2 ? 2 : 14};
        args.x = random_cloud(ISOBIT_F32, 90, args.coordinates, GRID);
        float *x = (float *)args.x.data;
        for (int64_t point = 0; point < 90; point++)
            for (int64_t c = 0; c < args.coordinates; c++)
                x[point * args.x.row + c * args.x.column] *= c > 1 ? 0 : c ? 1 : 0x1p-76F;
        check_lists(ISOBIT_FORMULA_H0, isobit_h0, args);
    }
}

static void bad_distance_calls_leave_the_output_alone(void) {
    double x[] = {1e8, 1e8 + 1}, out[4] = {7, 7, 7, 7};
    isobit_points points = {x, 2, 1, 1};
    const isobit_distances_args good = {
        sizeof good, ISOBIT_F64, ISOBIT_METRIC_EUCLIDEAN, 1, points, points, ISOBIT_PAIRS_ACROSS,
        out,         2};
    isobit_distances_args args;
#define REFUSES(change, status, words)                                                             \
    args = good, (change);                                                                         \
    CHECK_FAILS(isobit_distances(&args), ISOBIT_ERROR_##status, words)
    REFUSES(args.metric = 0, ARGUMENT, "metric");
    REFUSES(args.pairs = 0, ARGUMENT, "pairs");
    REFUSES(args.coordinates = -1, ARGUMENT, "negative");
    REFUSES(args.y.data = NULL, ARGUMENT, "y is a null");
    REFUSES(args.x.count = INT64_C(1) << 31, LIMIT, "2^31");
    REFUSES(args.x.row = INT64_MAX, LIMIT, "overflow");
    REFUSES(args.out_row = 1, ARGUMENT, "overlap itself");
    REFUSES(args.x.data = out, ARGUMENT, "overlaps the points");
    CHECK(out[0] == 7 && out[1] == 7 && out[2] == 7 && out[3] == 7);
    CHECK_OK(isobit_distances(&good));
    CHECK(out[0] == 0 && out[1] == 1 && out[2] == 1 && out[3] == 0);
}

TEST_MAIN(TEST(distances_have_the_references_bits), TEST(edges_are_the_references),
          TEST(merges_are_the_references), TEST(merges_of_lengths_that_underflow),
          TEST(bad_distance_calls_leave_the_output_alone))
