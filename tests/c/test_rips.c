/* Rips persistence: every path against the reference, down to simplices and cocycles. */
#include <math.h>
#include <stdlib.h>

#include "topology/calls.h"
#include "topology_fixture.h"

static void check_array(const void *got, const void *expected, int64_t bytes) {
    CHECK(!got || !bytes || memcmp(got, expected, (size_t)bytes) == 0);
}

/* Compares what `got` has. Returns the bars above dimension 0. */
static int64_t check_same(const isobit_rips_args *args, const isobit_barcode *got,
                          const isobit_barcode *expected) {
    int64_t total = 0;
    for (int32_t dim = 0; dim <= args->max_dim; dim++) {
        isobit_bars a = {.struct_size = sizeof a}, b = a;
        CHECK_OK(isobit_barcode_bars(got, dim, &a));
        CHECK_OK(isobit_barcode_bars(expected, dim, &b));
        CHECK(a.count == b.count && a.intervals && a.complete == b.complete);
        CHECK(!a.birth_simplices == !args->simplices && !a.cocycle_starts == !args->cocycles);
        check_array(a.intervals, b.intervals, 2 * a.count * isobit_element_size(args->precision));
        check_array(a.birth_simplices, b.birth_simplices, 8 * a.count * (dim + 1));
        check_array(a.death_simplices, b.death_simplices, 8 * a.count * (dim + 2));
        check_array(a.cocycle_starts, b.cocycle_starts, 8 * (a.count + 1));
        check_array(a.cocycle_terms, b.cocycle_terms, 8 * b.cocycle_starts[b.count] * (dim + 2));
        total += dim ? a.count : 0;
    }
    return total;
}

/* Without simplices or cocycles, the fast path may collapse edges. It frees the input. */
static int64_t check_paths(isobit_rips_args args, isobit_backend judge) {
    note("input %d, %d points, dimension %d, threshold %g, modulus %d", args.input,
         (int)args.x.count, args.max_dim, args.threshold, (int)args.modulus);
    isobit_barcode *expected = NULL, *got = NULL;
    args.simplices = args.cocycles = 1;
    use(judge, ISOBIT_ISA_AUTO, 1);
    CHECK_OK(isobit_rips(&args, &expected));
    int64_t bars = check_same(&args, expected, expected);
    for (int32_t path = 0; next_simd_path(ISOBIT_FORMULA_RIPS, &path);) {
        for (int details = 0; details < 2; details++) {
            args.simplices = args.cocycles = details;
            CHECK_OK(isobit_rips(&args, &got));
            check_same(&args, got, expected);
            isobit_barcode_free(got);
        }
    }
    isobit_barcode_free(expected);
    free((void *)args.x.data);
    free((void *)args.ends);
    return bars;
}

static isobit_rips_args random_options(int64_t lowest_dim, int64_t highest_dim) {
    static const int64_t primes[] = {2, 2, 3, 7, INT32_MAX};
    isobit_rips_args args = {.struct_size = sizeof args,
                             .input = ISOBIT_RIPS_INPUT_POINTS,
                             .metric = ISOBIT_METRIC_EUCLIDEAN,
                             .threshold = INFINITY};
    args.precision = random_precision();
    args.max_dim = (int32_t)random_between(lowest_dim, highest_dim);
    args.modulus = primes[random_between(0, ISOBIT_COUNT(primes) - 1)];
    return args;
}

static isobit_rips_args with_cloud(isobit_rips_args args, int64_t count, int64_t coordinates,
                                   spread kind) {
    args.x = random_cloud(args.precision, count, args.coordinates = coordinates, kind);
    return args;
}

static void small_clouds(void) {
    int64_t bars = 0;
    for (int i = 0; i < scaled(300); i++) {
        isobit_rips_args args = random_options(0, 4);
        args.metric = (isobit_metric)random_between(1, 4);
        args.threshold =
            i % 3 == 1 ? (double)random_between(0, 12) / 4 : largest_threshold(args.precision);
        int64_t count = random_between(0, args.max_dim < 2 ? 40 : 15), width = random_between(1, 6);
        bars += check_paths(with_cloud(args, count, width, random_spread(args.metric)),
                            ISOBIT_BACKEND_REFERENCE);
    }
    CHECK(bars > 50 || is_reduced_run());
}

/* A graph on `active` points, scattered among `count`. Random lengths obey no triangle inequality,
 * and give many bars. Where `count` is large, the graph is sparse and the keys are wide. */
static isobit_rips_args with_graph(isobit_rips_args args, int64_t active, int64_t count,
                                   uint64_t percent) {
    void *lengths = malloc((size_t)(8 * active * active));
    int64_t *ends = malloc((size_t)(16 * active * active)), levels = random_bits() % 2 ? 5 : 10000;
    CHECK(lengths && ends);
    for (int64_t k = 0; k < active * active; k++) {
        if (k / active <= k % active || random_bits() % 100 >= percent) continue;
        ends[2 * args.entries + k % 2] = k / active * (count / active);
        ends[2 * args.entries + !(k % 2)] = k % active * (count / active);
        store_real(args.precision, lengths, args.entries++, (double)random_between(0, levels));
    }
    args.input = ISOBIT_RIPS_INPUT_SPARSE;
    args.x = (isobit_points){lengths, count, 0, 0};
    args.ends = ends;
    return args;
}

static void random_graphs(void) {
    int64_t bars = 0;
    for (int i = 0; i < scaled(90); i++) {
        isobit_rips_args args = random_options(1, i % 3 ? 5 : 16);
        int64_t active = random_between(5, args.max_dim < 3 ? 26 : 13);
        bars += check_paths(with_graph(args, active, i % 2 ? active : 300, 70 + i % 4 * 10),
                            ISOBIT_BACKEND_REFERENCE);
    }
    for (int i = 0; i < scaled(6); i++)
        bars += check_paths(with_graph(random_options(1, 3), 140, i % 2 ? 140 : 420, 14),
                            ISOBIT_BACKEND_REFERENCE);
    CHECK(bars > 0);
}

/* A few hubs among vertices of low degree, joined to each other. Those with odd numbers are joined
 * to a fifth of the rest, and so are hashed; the others to most. */
static isobit_rips_args with_hubs(isobit_rips_args args, int64_t count) {
    int64_t hubs = random_between(1, 4), first_hub = random_between(0, count - hubs), reach = 3;
    int64_t room = count * (hubs + reach), levels = random_bits() % 2 ? 5 : 10000;
    void *lengths = malloc((size_t)(8 * room));
    int64_t *ends = malloc((size_t)(16 * room));
    CHECK(lengths && ends);
    for (int64_t i = 0; i < count; i++) {
        for (int64_t j = 0; j < i; j++) {
            int at_hubs =
                (i >= first_hub && i < first_hub + hubs) + (j >= first_hub && j < first_hub + hubs);
            const int64_t hub = j >= first_hub && j < first_hub + hubs ? j : i;
            const uint64_t percent = at_hubs ? (hub % 2 ? 20 : 95) : i - j <= reach ? 60 : 0;
            if (at_hubs < 2 && random_bits() % 100 >= percent) continue;
            ends[2 * args.entries] = i, ends[2 * args.entries + 1] = j;
            double length = (double)random_between(at_hubs == 2 ? levels * 3 / 4 : 0, levels);
            store_real(args.precision, lengths, args.entries++, length);
        }
    }
    args.input = ISOBIT_RIPS_INPUT_SPARSE;
    args.x = (isobit_points){lengths, count, 0, 0};
    args.ends = ends;
    return args;
}

static void graphs_with_hubs(void) {
    int64_t bars = 0;
    for (int i = 0; i < scaled(16); i++)
        bars += check_paths(with_hubs(random_options(1 + i % 4, 1 + i % 4), i % 8 < 4 ? 300 : 900),
                            ISOBIT_BACKEND_REFERENCE);
    CHECK(bars > 0);
}

/* Too large for the reference, and large enough for threads and for each use of the collapse. One
 * thread with cocycles, which the other tests hold to the reference, is the judge. */
static void larger_clouds(void) {
    int32_t first = 0;
    for (int i = 0; i < scaled(12) && next_simd_path(ISOBIT_FORMULA_RIPS, &first); i++, first = 0) {
        isobit_rips_args args = random_options(1 + i % 3, 1 + i % 3);
        int64_t count = (i % 3 == 0 ? 300 : i % 3 == 1 ? 130 : 50) / (is_reduced_run() ? 2 : 1);
        if (i % 4 == 3) args.threshold = 0.8, count *= 3;
        CHECK(check_paths(with_cloud(args, count, 2 + i / 4 % 3, UNIFORM), ISOBIT_BACKEND_SIMD) >
              0);
    }
}

/* The cases that ask have too many simplices for the reference. */
static bool has_fast_path(void) { return next_simd_path(ISOBIT_FORMULA_RIPS, &(int32_t){0}); }

/* Few neighbours to a point, so that the collapse works on lists. */
static void sparse_clouds(void) {
    for (int i = 0; i < scaled(3) && has_fast_path(); i++) {
        isobit_rips_args args = random_options(3, 3);
        args.threshold = 0.11;
        CHECK(check_paths(with_cloud(args, 1000, 2, UNIFORM), ISOBIT_BACKEND_SIMD) > 0);
    }
}

/* Threads judge batches of the collapse, share the lists and take pivots from each other. */
static void many_threads_find_the_same_bars(void) {
    for (int i = 0; i < scaled(12) && has_fast_path(); i++) {
        isobit_rips_args args = random_options(2 + i % 2, 2 + i % 2);
        if (i % 3 == 0) args.threshold = 0.13;
        args = i % 3 == 0   ? with_cloud(args, 1000, 2, UNIFORM)
               : i % 3 == 1 ? with_cloud(args, 140 / (args.max_dim - 1), 3, UNIFORM)
                            : with_hubs(args, 2000);
        note("case %d", i);
        isobit_barcode *expected = NULL, *got = NULL;
        args.simplices = args.cocycles = 1;
        use(ISOBIT_BACKEND_AUTO, ISOBIT_ISA_AUTO, 1);
        CHECK_OK(isobit_rips(&args, &expected));
        args.simplices = i % 5 == 4, args.cocycles = 0;
        use(ISOBIT_BACKEND_AUTO, ISOBIT_ISA_AUTO, random_between(5, 16));
        CHECK_OK(isobit_rips(&args, &got));
        CHECK(check_same(&args, got, expected) > 0);
        isobit_barcode_free(expected);
        isobit_barcode_free(got);
        free((void *)args.x.data);
        free((void *)args.ends);
    }
}

/* Enough edges for threads to share the trim, and close the gaps that it leaves. */
static void threads_trim_to_the_cone(void) {
    for (int i = 0; i < scaled(4) && has_fast_path(); i++) {
        isobit_rips_args args =
            with_cloud(random_options(1, 1), random_between(300, 400), 8, UNIFORM);
        isobit_barcode *found[2];
        args.simplices = args.cocycles = 1;
        for (int many = 0; many < 2; many++) {
            use(ISOBIT_BACKEND_AUTO, ISOBIT_ISA_AUTO, many ? random_between(3, 9) : 1);
            CHECK_OK(isobit_rips(&args, &found[many]));
        }
        CHECK(check_same(&args, found[1], found[0]) > 0);
        isobit_barcode_free(found[0]);
        isobit_barcode_free(found[1]);
        free((void *)args.x.data);
    }
}

/* Lengths that are even, skewed, mostly equal or in order, which strand edges in different ways. */
static void threads_sort_edges(void) {
    for (int i = 0; i < scaled(16); i++) {
        int64_t count = random_between(12000, 70000);
        isobit_edge *got = malloc(2 * (size_t)count * sizeof *got), *expected = got + count;
        CHECK(got);
        for (int64_t k = 0; k < count; k++) {
            uint64_t bits = random_bits();
            uint64_t keys[] = {bits, bits >> bits % 64, bits % 100 == 0,
                               (uint64_t)((count - k) % 5000)};
            got[k] = expected[k] =
                (isobit_edge){{keys[i % 4], i % 8 == 6 ? 0 : random_bits() % 4096}};
        }
        use(ISOBIT_BACKEND_AUTO, ISOBIT_ISA_AUTO, random_between(2, 16));
        isobit_sort_edges(got, count, BY_LENGTH,
                          &(isobit_context){.conditions = &isobit_this_thread()->conditions});
        qsort(expected, (size_t)count, sizeof *got, isobit_compare_edges);
        check_array(got, expected, count * (int64_t)sizeof *got);
        free(got);
    }
}

/* Wherever the memory runs out, the call says so and frees what it had. */
static void every_memory_limit_ends_cleanly(void) {
    for (int i = 0; i < scaled(8); i++) {
        isobit_rips_args args = i % 2 ? with_graph(random_options(3, 3), 14, 300, 80)
                                      : with_cloud(random_options(0, 3), 20, 3, UNIFORM);
        args.simplices = args.cocycles = i % 8 >= 6;
        use(i % 8 >= 4 && i % 8 < 6 ? ISOBIT_BACKEND_REFERENCE : ISOBIT_BACKEND_AUTO,
            ISOBIT_ISA_AUTO, 2);
        isobit_barcode *barcode = NULL;
        isobit_status status;
        for (args.memory_limit = 1; (status = isobit_rips(&args, &barcode));) {
            CHECK_FAILS(status, ISOBIT_ERROR_MEMORY, "threshold");
            CHECK(!barcode);
            args.memory_limit += 64 + args.memory_limit / (is_reduced_run() ? 4 : 40);
        }
        CHECK(args.memory_limit > 1);
        isobit_barcode_free(barcode);
        free((void *)args.x.data);
        free((void *)args.ends);
    }
}

static void bad_calls_are_refused(void) {
    const double lengths[] = {1, 2, 5, -1, NAN};
    const int64_t ends[] = {0, 1, 2, 1, 1, 0}, loop[] = {1, 1};
    const isobit_rips_args good = {.struct_size = sizeof good,
                                   .precision = ISOBIT_F64,
                                   .input = ISOBIT_RIPS_INPUT_SPARSE,
                                   .x = {lengths, 3, 0, 0},
                                   .ends = ends,
                                   .entries = 2,
                                   .threshold = INFINITY,
                                   .modulus = 2};
    isobit_rips_args args;
    isobit_barcode *barcode = NULL;
#define REFUSES(change, words)                                                                     \
    args = good, (change);                                                                         \
    CHECK_FAILS(isobit_rips(&args, &barcode), ISOBIT_ERROR_ARGUMENT, words)
    REFUSES(args.input = 0, "input");
    REFUSES(args.modulus = 9, "prime");
    REFUSES(args.max_dim = -1, "max_dim");
    REFUSES(args.threshold = NAN, "threshold");
    REFUSES(args.memory_limit = -1, "memory_limit");
    REFUSES(args.entries = 3, "two distances");
    REFUSES(args.x.count = 2, "outside");
    REFUSES(args.x.data = lengths + 2, "(2, 1) is -1");
    REFUSES(args.x.data = lengths + 4, "nan");
    REFUSES(args.ends = loop, "from itself");
    REFUSES(args.ends = NULL, "null");
    CHECK(!barcode);
    CHECK_OK(isobit_rips(&good, &barcode));
    isobit_bars bars = {.struct_size = sizeof bars};
    CHECK_FAILS(isobit_barcode_bars(barcode, 1, &bars), ISOBIT_ERROR_ARGUMENT, "outside");
    isobit_barcode_free(barcode);
}

TEST_MAIN(TEST(small_clouds), TEST(random_graphs), TEST(graphs_with_hubs), TEST(larger_clouds),
          TEST(sparse_clouds), TEST(many_threads_find_the_same_bars), TEST(threads_sort_edges),
          TEST(threads_trim_to_the_cone), TEST(every_memory_limit_ends_cleanly),
          TEST(bad_calls_are_refused))
