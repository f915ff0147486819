/* Cubical persistence, matchings, nearest points and subsamples: each fast path against its
 * reference, and the ways that a call ends early. */
#include <math.h>
#include <stdlib.h>

#include "check.h"
#include "numerics/elements.h"

enum { MOST_VALUES = 20000, MOST_BYTES = 64 * MOST_VALUES };

/* A random call. The same seed gives the same one. */
typedef struct trial {
    uint64_t seed;
    bool is_large;
    int64_t memory_limit;
    isobit_precision precision;
    double values[MOST_VALUES];
} trial;

typedef isobit_status call_fn(const trial *it, char *out);

static int64_t choose(const trial *it, int field, int64_t low, int64_t high) {
    return low + (int64_t)((it->seed >> 6 * field) % (uint64_t)(high - low + 1));
}

static isobit_status call_cubical(const trial *it, char *out) {
    int32_t rank = (int32_t)choose(it, 0, it->is_large ? 2 : 1, 3);
    int64_t most = !it->is_large ? 6 : rank == 3 ? 17 : 70, least = it->is_large ? most - 3 : 1;
    isobit_cubical_args args = {
        sizeof args,
        it->precision,
        (isobit_construction)choose(it, 1, 1, 2),
        it->values,
        it->is_large ? 1 : choose(it, 2, 1, 3),
        {choose(it, 3, least, most), choose(it, 4, least, most), choose(it, 5, least, most)},
        rank,
        (int32_t)choose(it, 6, 0, rank - 1),
        (int32_t)choose(it, 7, 0, 1),
        it->memory_limit};
    isobit_image_bars *bars = NULL;
    isobit_status status = isobit_cubical(&args, &bars);
    int64_t *counts = (int64_t *)out, *pixels = counts + 9;
    if (!status)
        CHECK_OK(isobit_image_bars_copy(bars, counts, pixels + 2 * isobit_image_bars_count(bars),
                                        pixels));
    isobit_image_bars_free(bars);
    return status;
}

static isobit_status call_matching(const trial *it, char *out) {
    static const isobit_metric metrics[] = {ISOBIT_METRIC_CHEBYSHEV, ISOBIT_METRIC_EUCLIDEAN,
                                            ISOBIT_METRIC_MANHATTAN};
    int64_t least = it->is_large ? 520 : 0, n = choose(it, 0, least, least + 40);
    int64_t starts[] = {0, n, n + choose(it, 1, least, least + 40), 2 * least + 90};
    bool is_pair = it->is_large || choose(it, 2, 0, 2);
    isobit_matching_args args = {sizeof args,
                                 it->precision,
                                 metrics[choose(it, 3, 0, 2)],
                                 {it->values, starts, is_pair ? 1 : 3},
                                 {it->values, starts + 1, 1},
                                 is_pair ? ISOBIT_PAIRS_ACROSS : ISOBIT_PAIRS_WITHIN,
                                 (double)choose(it, 4, 1, it->is_large ? 2 : 3),
                                 (double *)out,
                                 is_pair ? (int64_t *)out + 1 : NULL,
                                 it->memory_limit};
    return (choose(it, 5, 0, 1) ? isobit_bottleneck : isobit_wasserstein)(&args);
}

static isobit_status call_selection(const trial *it, char *out) {
    static const isobit_metric metrics[] = {ISOBIT_METRIC_CHEBYSHEV, ISOBIT_METRIC_EUCLIDEAN,
                                            ISOBIT_METRIC_MANHATTAN, ISOBIT_METRIC_SQEUCLIDEAN};
    int64_t width = choose(it, 0, 0, 1) ? choose(it, 1, 0, 4) : 15;
    int64_t n = it->is_large ? 1300 : choose(it, 2, 2, 90),
            k = choose(it, 3, 1, n > 60 ? 60 : n - 1);
    isobit_points all = {it->values, n, width, 1}, some = {it->values, n > 99 ? 99 : n, width, 1};
    isobit_metric metric = metrics[choose(it, 4, 0, 3)];
    int64_t *indices = (int64_t *)out;
    if (choose(it, 5, 0, 1))
        return isobit_greedy(&(isobit_greedy_args){sizeof(isobit_greedy_args), it->precision,
                                                   metric, width, all, k, n / 2, indices,
                                                   indices + k, it->memory_limit});
    return isobit_nearest(&(isobit_nearest_args){
        sizeof(isobit_nearest_args), it->precision, metric, width, some, all,
        (isobit_pairs)choose(it, 6, 1, 2), k, indices, indices + some.count * k, it->memory_limit});
}

static call_fn *const calls[] = {call_cubical, call_matching, call_selection};
static trial current;
static _Alignas(8) char got[MOST_BYTES], expected[MOST_BYTES];

/* Each even value is at most the next, as in a bar. */
static void draw(bool is_large) {
    current.seed = random_bits(), current.is_large = is_large, current.memory_limit = 0;
    current.precision = random_bits() % 2 ? ISOBIT_F32 : ISOBIT_F64;
    int64_t steps = random_bits() % 2 ? 4 : 1 << 20;
    for (int64_t k = 0; k < (is_large ? MOST_VALUES : MOST_VALUES / 10); k += 2) {
        double a = (double)random_between(-steps, steps), b = (double)random_between(-steps, steps);
        store_real(current.precision, current.values, k, fmin(a, b));
        store_real(current.precision, current.values, k + 1, fmax(a, b));
    }
    note("seed %llx", (unsigned long long)current.seed);
}

static void fast_paths_have_the_references_bits(void) {
    for (int i = 0; i < scaled(300); i++) {
        call_fn *call = calls[i % 3];
        draw(i % 60 < 3);
        size_t bytes = current.is_large ? MOST_BYTES : MOST_BYTES / 8;
        memset(expected, 0, bytes);
        use(ISOBIT_BACKEND_REFERENCE, ISOBIT_ISA_AUTO, 1);
        CHECK_OK(call(&current, expected));
        for (int path = 0; path < 2; path++) {
            memset(got, 0, bytes);
            use(ISOBIT_BACKEND_AUTO, path ? ISOBIT_ISA_AUTO : ISOBIT_ISA_SCALAR, 1 + 3 * path);
            CHECK_OK(call(&current, got));
            CHECK(memcmp(got, expected, bytes) == 0);
        }
    }
}

static void a_memory_limit_leaves_the_outputs_untouched(void) {
    memset(expected, 0, MOST_BYTES);
    for (int i = 0; i < scaled(36); i++) {
        draw(false);
        use(i % 4 ? ISOBIT_BACKEND_AUTO : ISOBIT_BACKEND_REFERENCE, ISOBIT_ISA_AUTO, 2);
        memset(got, 0, 4096);
        current.memory_limit = 1;
        for (isobit_status status; (status = calls[i % 3](&current, got));) {
            CHECK_FAILS(status, ISOBIT_ERROR_MEMORY, "memory limit");
            CHECK(memcmp(got, expected, 4096) == 0);
            current.memory_limit += 32 + current.memory_limit / (is_reduced_run() ? 4 : 20);
        }
        CHECK(current.memory_limit > 1);
    }
}

static void bad_calls_are_refused(void) {
    double values[] = {0, 1, 2, 3}, out = 0;
    int64_t index = 0;
    isobit_image_bars *bars = NULL;
    isobit_cubical_args image = {sizeof image, ISOBIT_F64, ISOBIT_CONSTRUCTION_CELLS,
                                 values,       1,          {1 << 16, 1 << 16},
                                 .rank = 2};
    CHECK_FAILS(isobit_cubical(&image, &bars), ISOBIT_ERROR_LIMIT, "2e9");
    image.images = -1;
    CHECK_FAILS(isobit_cubical(&image, &bars), ISOBIT_ERROR_ARGUMENT, "images");
    image.max_dim = 2;
    CHECK_FAILS(isobit_cubical(&image, &bars), ISOBIT_ERROR_ARGUMENT, "max_dim");

    isobit_matching_args pair = {sizeof pair,
                                 ISOBIT_F64,
                                 ISOBIT_METRIC_CHEBYSHEV,
                                 {values, (int64_t[]){0, 2, 1}, 2},
                                 .pairs = ISOBIT_PAIRS_WITHIN,
                                 .out = &out};
    CHECK_FAILS(isobit_bottleneck(&pair), ISOBIT_ERROR_ARGUMENT, "out of order");
    pair.partners = &index;
    CHECK_FAILS(isobit_bottleneck(&pair), ISOBIT_ERROR_ARGUMENT, "one diagram on each side");

    isobit_greedy_args sample = {
        sizeof sample, ISOBIT_F64, ISOBIT_METRIC_EUCLIDEAN, 1, {values, 4, 1, 1}, 1, 4, &index,
        values + 3,    0};
    CHECK_FAILS(isobit_greedy(&sample), ISOBIT_ERROR_ARGUMENT, "first is 4");
    sample.first = 0;
    CHECK_FAILS(isobit_greedy(&sample), ISOBIT_ERROR_ARGUMENT, "overlaps");
    CHECK(!bars && out == 0 && values[3] == 3);
}

TEST_MAIN(TEST(fast_paths_have_the_references_bits),
          TEST(a_memory_limit_leaves_the_outputs_untouched), TEST(bad_calls_are_refused))
