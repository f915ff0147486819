/* Distances and edges give the reference's bits, on host and resident data in any layout. */
#include <math.h>
#include <stdio.h>
#include <stdlib.h>

#include "cli/command.h"
#include "cuda_fixture.h"
#include "topology/calls.h"
#include "topology_fixture.h"

enum { X = 1, Y = 2, OUT = 4 };

/* Without m, the pairs are those within x. A block holds a cloud, whatever its strides are. */
typedef struct problem {
    isobit_edges_args args;
    void *blocks[2];
    size_t bytes[2];
    isobit_buffer *buffers[2];
} problem;

static int64_t size_of(const problem *it) { return isobit_element_size(it->args.precision); }
static bool is_within(const problem *it) { return it->args.pairs == ISOBIT_PAIRS_WITHIN; }
static isobit_points *cloud_of(problem *it, int side) { return side ? &it->args.y : &it->args.x; }

static problem make_problem(isobit_precision precision, isobit_metric metric, int64_t n, int64_t m,
                            int64_t coordinates, spread kind) {
    problem it = {.args = {.struct_size = sizeof it.args,
                           .precision = precision,
                           .metric = metric,
                           .coordinates = coordinates,
                           .pairs = m ? ISOBIT_PAIRS_ACROSS : ISOBIT_PAIRS_WITHIN,
                           .threshold = largest_threshold(precision)}};
    for (int side = 0; side < 2; side++) {
        isobit_points *cloud = cloud_of(&it, side);
        *cloud = random_cloud(precision, side ? m : n, coordinates, kind);
        it.blocks[side] = (void *)cloud->data;
        it.bytes[side] = (size_t)(cloud->count * coordinates * size_of(&it));
        if (!it.bytes[side] || random_bits() % 4) continue;
        cloud->data = (char *)cloud->data + (cloud->count - 1) * cloud->row * size_of(&it);
        cloud->row = -cloud->row;
    }
    note("metric %d in f%d, %d x %d x %d, spread %d", (int)metric, (int)size_of(&it) * 8, (int)n,
         (int)m, (int)coordinates, (int)kind);
    return it;
}

static problem random_problem(int64_t n, int64_t m, int64_t coordinates) {
    isobit_precision precision = random_precision();
    isobit_metric metric = (isobit_metric)random_between(1, 4);
    return make_problem(precision, metric, n, m, coordinates, random_spread(metric));
}

static void free_problem(problem *it) {
    for (int side = 0; side < 2; side++)
        free(it->blocks[side]), isobit_buffer_free(it->buffers[side]);
}

static void set_coordinate(problem *it, int side, int64_t point, int64_t c, double value) {
    const isobit_points *cloud = cloud_of(it, side);
    store_real(it->args.precision, (void *)cloud->data, point * cloud->row + c * cloud->column,
               value);
}

/* The arguments, with the clouds of `mask` on the device. */
static isobit_edges_args placed(problem *it, int64_t mask) {
    problem moved = *it;
    for (int side = 0; side < 2; side++) {
        if (!(mask >> side & 1)) continue;
        isobit_buffer_free(it->buffers[side]);
        it->buffers[side] = resident_copy(it->blocks[side], it->bytes[side]);
        isobit_points *cloud = cloud_of(&moved, side);
        cloud->data = (char *)isobit_buffer_address(it->buffers[side]) +
                      ((const char *)cloud->data - (char *)it->blocks[side]);
    }
    return moved.args;
}

static isobit_status measure(isobit_edges_args it, void *out, int64_t out_row) {
    isobit_distances_args args = {sizeof args, it.precision, it.metric, it.coordinates, it.x,
                                  it.y,        it.pairs,     out,       out_row};
    return isobit_distances(&args);
}

static void use_reference(void) { use(ISOBIT_BACKEND_REFERENCE, ISOBIT_ISA_AUTO, 1); }
static int64_t copied_bytes(void) { return stand_in.uploaded_bytes + stand_in.downloaded_bytes; }

/* Rows may have gaps and run backwards. Afterwards the threshold is one of the distances. */
static void check_distances(problem *it, int64_t mask) {
    int64_t n = it->args.x.count, row = it->args.y.count + (int64_t)(random_bits() % 2) * 3;
    int64_t count = is_within(it) ? n * (n - 1) / 2 : n * row, first = 0;
    if (!is_within(it) && n && random_bits() % 4 == 0)
        first = (count - row) * size_of(it), row = -row;
    size_t bytes = (size_t)(count * size_of(it));
    char *expected = malloc(2 * bytes + 1), *got = expected + bytes;
    CHECK(expected);
    memset(expected, 0x55, 2 * bytes);
    use_reference();
    CHECK_OK(measure(it->args, expected + first, row));

    use_cuda();
    isobit_edges_args args = placed(it, mask);
    isobit_buffer *out = mask & OUT ? resident_copy(got, bytes) : NULL;
    int64_t copied = copied_bytes();
    CHECK_OK(measure(args, (out ? (char *)isobit_buffer_address(out) : got) + first, row));
    if (mask == (X | Y | OUT)) CHECK(copied_bytes() == copied);
    CHECK(out ? holds(out, expected, bytes) : memcmp(got, expected, bytes) == 0);
    if (count)
        it->args.threshold =
            fmin(load_real(it->args.precision, expected, random_between(0, count - 1)),
                 largest_threshold(it->args.precision));
    isobit_buffer_free(out);
    free(expected);
}

/* Frees both. */
static void check_same_edges(isobit_edge_list *expected, isobit_edge_list *got) {
    int64_t count = isobit_edge_list_count(expected);
    CHECK(isobit_edge_list_count(got) == count);
    int64_t *words = calloc((size_t)(6 * count + 1), sizeof *words);
    CHECK(words);
    CHECK_OK(isobit_edge_list_copy(expected, words, words + 2 * count));
    CHECK_OK(isobit_edge_list_copy(got, words + 3 * count, words + 5 * count));
    CHECK(memcmp(words, words + 3 * count, (size_t)(3 * count) * sizeof *words) == 0);
    free(words);
    isobit_edge_list_free(expected), isobit_edge_list_free(got);
}

static isobit_edge_list *reference_edges(const problem *it) {
    isobit_edges_args args = it->args;
    isobit_edge_list *edges = NULL;
    args.memory_limit = 0;
    use_reference();
    CHECK_OK(isobit_edges(&args, &edges));
    return edges;
}

/* If `tight`, the limit is little more than the edges, so that they come in bands and windows. */
static void check_edges(problem *it, int64_t mask, bool tight) {
    isobit_edge_list *expected = reference_edges(it), *got = NULL;
    it->args.memory_limit = tight ? 16 * isobit_edge_list_count(expected) + 128 : 0;
    use_cuda();
    isobit_edges_args args = placed(it, mask);
    CHECK_OK(isobit_edges(&args, &got));
    check_same_edges(expected, got);
}

static void check_problem(problem it) {
    check_distances(&it, 0);
    check_distances(&it, random_bits() % 2 ? X | Y | OUT : random_between(1, 6));
    check_edges(&it, 0, false);
    it.args.threshold = nextafter(it.args.threshold, 0) * (random_bits() % 2 ? 1 : 1 - 0x1p-23);
    check_edges(&it, random_between(1, 3), random_bits() % 2);
    free_problem(&it);
}

static problem *failing_problem(void) {
    static problem it;
    if (!it.blocks[0]) it = make_problem(ISOBIT_F32, ISOBIT_METRIC_COSINE, 9, 5, 3, UNIFORM);
    return &it;
}

static isobit_status measure_or_fail(void) {
    float expected[45], got[45];
    isobit_backend backend = current_settings().backend;
    use_reference();
    CHECK_OK(measure(failing_problem()->args, expected, 5));
    use(backend, ISOBIT_ISA_AUTO, 1);
    isobit_status status = measure(failing_problem()->args, got, 5);
    for (int i = 0; i < 45 && !status; i++) CHECK(got[i] == expected[i]);
    return status;
}

static isobit_status list_or_fail(void) {
    isobit_backend backend = current_settings().backend;
    isobit_edge_list *expected = reference_edges(failing_problem()), *got = NULL;
    use(backend, ISOBIT_ISA_AUTO, 1);
    isobit_status status = isobit_edges(&failing_problem()->args, &got);
    if (status)
        isobit_edge_list_free(expected);
    else
        check_same_edges(expected, got);
    return status;
}

static void failures_decline_the_call(void) {
    check_failures(measure_or_fail);
    check_failures(list_or_fail);
}

static void pinned_cases(void) {
    check_pinned_cases(ISOBIT_FORMULA_DISTANCES);
    check_pinned_cases(ISOBIT_FORMULA_EDGES);
}

#define SHAPES(name, count, n0, n1, m0, m1, d0, d1)                                                \
    static void name(void) {                                                                       \
        for (int i = 0; i < scaled(count); i++) {                                                  \
            int64_t n = random_between(n0, n1), m = random_between(m0, m1);                        \
            int64_t coordinates = random_between(d0, d1);                                          \
            check_problem(random_problem(i % 3 == 1 ? m : n,                                       \
                                         i % 3 == 1 ? n                                            \
                                         : i % 3    ? 0                                            \
                                                    : m,                                              \
                                         coordinates));                                            \
        }                                                                                          \
    }

SHAPES(tiny_clouds, 60, 0, 9, 1, 40, 0, 9)
SHAPES(several_tiles, 18, 60, 200, 1, 140, 1, 70)
SHAPES(several_runs, 4, 65, 80, 65, 80, 250, 600)
SHAPES(few_tiles_split_by_runs, 12, 2, 20, 1, 70, 513, 1100)
SHAPES(several_stacks_of_tiles, 3, 520, 650, 65, 130, 2, 3)

/* By runs, and with a tight limit by groups. The cosine has a sum of its own. */
static void several_groups(void) {
    problem it =
        make_problem(random_precision(), ISOBIT_METRIC_COSINE, 8, 0, 65536 + 2500, UNIFORM);
    check_edges(&it, X, false);
    it.args.threshold = 1;
    check_edges(&it, 0, true);
    free_problem(&it);
}

static void special_values_pass_into_distances(void) {
    static const double specials[] = {NAN, -NAN, INFINITY, -INFINITY, -0.0};
    for (int i = 0; i < 8; i++) {
        problem it = make_problem(i % 2 ? ISOBIT_F32 : ISOBIT_F64, (isobit_metric)(i / 2 + 1), 12,
                                  9, 37, UNIFORM);
        for (int k = 0; k < 10; k++) set_coordinate(&it, k % 2, k / 2, k / 2 * 9, specials[k / 2]);
        for (int c = 0; c < 37; c++) set_coordinate(&it, 0, 11, c, 0);
        check_distances(&it, X | Y | OUT);
        free_problem(&it);
    }
}

/* The message is the host's, also when there is no pair to measure. */
static void the_first_flawed_point_is_refused(void) {
    for (int i = 0; i < 24; i++) {
        problem it = random_problem(30, 20, 40);
        int side = i % 2;
        for (int k = 0; k < 3; k++) {
            int64_t point = random_between(0, 19);
            if (it.args.metric == ISOBIT_METRIC_COSINE && i % 4 < 2)
                for (int c = 0; c < 40; c++) set_coordinate(&it, side, point, c, 0);
            else
                set_coordinate(&it, side, point, random_between(0, 39), i % 3 ? NAN : -INFINITY);
        }
        if (i % 5 == 0) cloud_of(&it, !side)->count = 0;
        isobit_edge_list *edges = NULL;
        char message[128];
        use_reference();
        CHECK_FAILS(isobit_edges(&it.args, &edges), ISOBIT_ERROR_ARGUMENT, "has a NaN");
        snprintf(message, sizeof message, "%s", isobit_last_error());
        use_cuda();
        isobit_edges_args args = placed(&it, X | Y);
        CHECK_FAILS(isobit_edges(&args, &edges), ISOBIT_ERROR_ARGUMENT, message);
        CHECK(!edges);
        free_problem(&it);
    }
}

static void edges_keep_to_the_memory_limit(void) {
    enum { N = 900, LIMIT = 1 << 16 };
    problem it = make_problem(ISOBIT_F32, ISOBIT_METRIC_EUCLIDEAN, N, 0, 2, UNIFORM);
    it.args.threshold = 0.1, it.args.memory_limit = LIMIT;
    isobit_edge_list *expected = reference_edges(&it), *got = NULL;
    use_cuda();
    isobit_edges_args args = placed(&it, X);
    int64_t before = stand_in.peak_bytes = stand_in.allocated_bytes;
    CHECK_OK(isobit_edges(&args, &got));
    CHECK(stand_in.peak_bytes > before && stand_in.peak_bytes - before <= LIMIT);
    CHECK(isobit_edge_list_count(got) > N);
    check_same_edges(expected, got);
    args.threshold = 0.2;
    CHECK_FAILS(isobit_edges(&args, &got), ISOBIT_ERROR_MEMORY, "lower the threshold");
    free_problem(&it);
}

static void tallies_span_several_chunks(void) {
    problem it = make_problem(ISOBIT_F64, ISOBIT_METRIC_MANHATTAN, 330, 900, 1, UNIFORM);
    it.args.threshold = 0.002;
    check_edges(&it, X | Y, false);
    free_problem(&it);
}

static int stop(double fraction, void *user) {
    *(double *)user = fraction;
    return 1;
}

/* The cloud grows until the call is long enough to report. */
static void a_call_can_be_stopped_between_bands(void) {
    isobit_status status = ISOBIT_OK;
    double fraction = -1;
    isobit_set_progress(stop, &fraction);
    for (int64_t n = 1024; !status && n <= 8192; n *= 2) {
        problem it = make_problem(ISOBIT_F32, ISOBIT_METRIC_MANHATTAN, n, 0, 1, UNIFORM);
        it.args.threshold = 0, it.args.memory_limit = 1024;
        isobit_edge_list *edges = NULL;
        use_cuda();
        status = isobit_edges(&it.args, &edges);
        isobit_edge_list_free(edges);
        free_problem(&it);
    }
    isobit_set_progress(NULL, NULL);
    CHECK(status == ISOBIT_CANCELLED && fraction > 0 && fraction <= 1);
}

static bool edges_went_to_the_gpu(const problem *it) {
    isobit_edge_list *expected = reference_edges(it), *got = NULL;
    use(ISOBIT_BACKEND_AUTO, ISOBIT_ISA_AUTO, 1);
    CHECK_OK(isobit_edges(&it->args, &got));
    check_same_edges(expected, got);
    return last_run().backend == ISOBIT_BACKEND_CUDA;
}

/* When the GPU gives up at its last copy, the next backend starts from an empty list. */
static void host_data_goes_only_if_that_pays(void) {
    static const int64_t shapes[][3] = {{250, 0, 150}, {250, 2, 150}, {60, 0, 150}, {900, 0, 12}};
    for (int i = 0; i < ISOBIT_COUNT(shapes); i++) {
        problem it = make_problem(ISOBIT_F64, ISOBIT_METRIC_EUCLIDEAN, shapes[i][0], shapes[i][1],
                                  shapes[i][2], GRID);
        it.args.threshold = i ? 2 : 17;
        CHECK(edges_went_to_the_gpu(&it) == !i);
        int64_t launches = stand_in_launches_of("pairs_write_f64");
        for (int64_t call = 1; !i && stand_in_launches_of("pairs_write_f64") == launches; call++) {
            stand_in.calls_to_error = call, stand_in.error = ISOBIT_CUDA_ERROR_OUT_OF_MEMORY;
            CHECK(!edges_went_to_the_gpu(&it));
        }
        free_problem(&it);
    }
}

static void bad_places_are_refused(void) {
    problem it = make_problem(ISOBIT_F32, ISOBIT_METRIC_EUCLIDEAN, 8, 8, 4, UNIFORM);
    float out[72];
    use(ISOBIT_BACKEND_AUTO, ISOBIT_ISA_AUTO, 1);
    isobit_edges_args args = placed(&it, X | Y), bad = args;
    void *x = isobit_buffer_address(it.buffers[0]);
    CHECK_FAILS(measure(it.args, x, 8), ISOBIT_ERROR_ARGUMENT, "out does not fit");
    CHECK_FAILS(measure(args, x, 8), ISOBIT_ERROR_ARGUMENT, "overlaps the points");
    bad.y = (isobit_points){x, 9, 4, 1};
    CHECK_FAILS(measure(bad, out, 9), ISOBIT_ERROR_ARGUMENT, "y does not fit");
    bad.y = (isobit_points){(char *)x + 2, 2, 4, 1};
    CHECK_FAILS(measure(bad, out, 2), ISOBIT_ERROR_ARGUMENT, "not aligned");
    use_reference();
    CHECK_FAILS(measure(args, out, 8), ISOBIT_ERROR_BACKEND, "reference backend was named");
    free_problem(&it);
}

static void the_rest_is_for_the_host(void) {
    problem it = make_problem(ISOBIT_F32, ISOBIT_METRIC_COSINE, 4, 0, 4, UNIFORM);
    isobit_edge_list *edges = reference_edges(&it), *merges = NULL;
    use(ISOBIT_BACKEND_AUTO, ISOBIT_ISA_AUTO, 1);
    isobit_edges_args args = placed(&it, X);
    void *resident = isobit_buffer_address(it.buffers[0]);
    CHECK_FAILS(isobit_edge_list_copy(edges, resident, NULL), ISOBIT_ERROR_ARGUMENT, "ends is on");
    CHECK_FAILS(isobit_edge_list_copy(edges, NULL, resident), ISOBIT_ERROR_ARGUMENT, "lengths is");
    CHECK_FAILS(isobit_h0(&args, &merges), ISOBIT_ERROR_ARGUMENT, "x is on a GPU");

    isobit_barcode *barcode = NULL;
    isobit_rips_args rips = {.struct_size = sizeof rips,
                             .precision = ISOBIT_F32,
                             .x = args.x,
                             .coordinates = 4,
                             .metric = args.metric,
                             .max_dim = 1,
                             .ends = resident,
                             .entries = 1,
                             .threshold = INFINITY,
                             .modulus = 2};
    for (int input = ISOBIT_RIPS_INPUT_POINTS; input <= ISOBIT_RIPS_INPUT_SPARSE; input++) {
        rips.input = (isobit_rips_input)input;
        CHECK_FAILS(isobit_rips(&rips, &barcode), ISOBIT_ERROR_ARGUMENT, "x is on a GPU");
    }
    rips.x = it.args.x;
    CHECK_FAILS(isobit_rips(&rips, &barcode), ISOBIT_ERROR_ARGUMENT, "ends is on a GPU");

    rips.input = ISOBIT_RIPS_INPUT_POINTS;
    int64_t launches = stand_in.launches;
    CHECK_OK(isobit_h0(&it.args, &merges));
    CHECK_OK(isobit_rips(&rips, &barcode));
    isobit_edge_list_free(merges), isobit_barcode_free(barcode), isobit_edge_list_free(edges);
    use_cuda();
    CHECK_FAILS(isobit_h0(&it.args, &merges), ISOBIT_ERROR_BACKEND, "cannot run this h0");
    CHECK_FAILS(isobit_rips(&rips, &barcode), ISOBIT_ERROR_BACKEND, "cannot run this rips");
    CHECK(stand_in.launches == launches);
    free_problem(&it);
}

static void every_kernel_ran(void) { check_modules_were_covered("pairs"); }

TEST_MAIN(TEST(failures_decline_the_call), TEST(pinned_cases), TEST(tiny_clouds),
          TEST(several_tiles), TEST(several_runs), TEST(few_tiles_split_by_runs),
          TEST(several_stacks_of_tiles), TEST(several_groups),
          TEST(special_values_pass_into_distances), TEST(the_first_flawed_point_is_refused),
          TEST(edges_keep_to_the_memory_limit), TEST(tallies_span_several_chunks),
          TEST(a_call_can_be_stopped_between_bands), TEST(host_data_goes_only_if_that_pays),
          TEST(bad_places_are_refused), TEST(the_rest_is_for_the_host), TEST(every_kernel_ran))
