/* Every path of the quantized product against the reference, between guard pages. */
#include <math.h>
#include <stdlib.h>

#include "linear_fixture.h"
#include "runtime/settings.h"

/* With and without the CPU's 8-bit dot product, from stored and from packed weights. */
static void check_isa(const layer *it, const isobit_linear_args *other, isobit_isa isa,
                      int64_t threads) {
    use(ISOBIT_BACKEND_SIMD, isa, threads);
    isobit_conditions *conditions = &isobit_this_thread()->conditions;
    const isobit_hardware *own = conditions->profile;
    isobit_hardware profile = *own;
    conditions->profile = &profile;
    for (profile.byte_dot = isa == ISOBIT_ISA_AVX2 ? 0 : own->byte_dot; profile.byte_dot >= 0;
         profile.byte_dot--) {
        check_once(it, &it->args);
        check_once(it, other);
        CHECK(last_run().isa == isa && last_run().formula == ISOBIT_FORMULA_LINEAR);
    }
    conditions->profile = own;
}

/* The second call of each path packs the weights, and at random uses an engine's other options. */
static void check_layer(layer *it, int64_t threads) {
    expect_reference(it);
    isobit_linear_args other = it->args;
    isobit_packed_weights *packed = NULL;
    use(ISOBIT_BACKEND_REFERENCE, ISOBIT_ISA_AUTO, threads);
    CHECK_OK(isobit_pack_weights(other.kind, other.blocks, 1, other.n, other.k, &packed));
    other.packed = packed, other.blocks = NULL;
    if (random_bits() % 2) use(ISOBIT_BACKEND_AUTO, ISOBIT_ISA_AUTO, threads);
    void *quantized =
        other.k % SEGMENT == 0 && random_bits() % 3 == 0 ? quantized_copy(&other) : NULL;
    other.quantized = quantized;
    char *workspace = NULL;
    if (random_bits() % 3 == 0) {
        CHECK_OK(isobit_linear_workspace_bytes(other.m, other.k, &other.workspace_bytes));
        workspace = malloc((size_t)other.workspace_bytes + 1);
        other.workspace = workspace + 1;
    }
    const isobit_isa *isas = identical_isas();
    if (!*isas || other.m * other.n * other.k < 30000) {
        use(ISOBIT_BACKEND_REFERENCE, ISOBIT_ISA_AUTO, 1);
        check_once(it, &other);
    }
    for (; *isas; isas++) check_isa(it, &other, *isas, threads);
    free(workspace), free(quantized);
    isobit_packed_weights_free(packed);
}

/* Rows of x in turn: one, a few, and enough for every height of tile and for GEMM's route. */
static void each_kind_and_route(void) {
    EACH_KIND(kind) {
        bool tuned = isobit_find_kind(kind)->words_end;
        for (int round = 0; round < scaled(12) + tuned * 2; round++) {
            int64_t m = round % 3 == 0   ? 1
                        : round % 3 == 1 ? random_between(2, 11)
                                         : random_between(25, 35);
            int64_t most = is_reduced_run() ? (m == 1 ? 600 : 256 / m) : 1400;
            layer it = random_layer(kind, m,
                                    random_between(round < 3 ? 17 : 1, is_reduced_run() ? 20 : 70),
                                    random_length(kind, most));
            if (round % 4 >= 2) it.args.activations = ISOBIT_ACTIVATIONS_F32;
            if (is_reduced_run() && m > 24 && it.args.k > 32) it.args.m = 3;
            check_layer(&it, random_between(1, 3));
            free_layer(&it);
        }
    }
}

static void ranges_of_rows(void) {
    static const isobit_kind kinds[] = {ISOBIT_KIND_Q4_0, ISOBIT_KIND_F16, ISOBIT_KIND_Q8_1};
    for (int round = 0; round < scaled(150); round++) {
        layer it = random_layer(kinds[round % 3], round % 2 ? 1 : random_between(2, 40),
                                random_between(1, 150), 64);
        isobit_range range = {random_between(0, it.args.n), 0};
        range.end = random_between(range.begin, it.args.n);
        it.args.range = &range;
        check_layer(&it, 1);
        for (int64_t j = 0; j < it.args.n; j++) {
            const char *element = it.expected + (it.y.data - it.y.first) + 4 * j;
            CHECK((memcmp(element, "\x55\x55\x55\x55", 4) != 0) ==
                  (j >= range.begin && j < range.end));
        }
        free_layer(&it);
    }
}

/* Several tasks, passes, groups and rounds. */
static void large_shapes(void) {
    static const struct {
        isobit_kind kind;
        int64_t m, n, k;
    } shapes[] = {{ISOBIT_KIND_Q5_K, 1, 1500, 1024}, {ISOBIT_KIND_Q4_0, 530, 210, 32},
                  {ISOBIT_KIND_BF16, 530, 420, 9},   {ISOBIT_KIND_F16, 1, 17, 66600},
                  {ISOBIT_KIND_Q6_K, 3, 17, 65792},  {ISOBIT_KIND_F32, 26, 3, 65539},
                  {ISOBIT_KIND_Q8_0, 125, 1, 66560}, {ISOBIT_KIND_Q4_1, 0, 5, 32},
                  {ISOBIT_KIND_Q4_1, 3, 20, 0},      {ISOBIT_KIND_F32, 37, 150, 4100},
                  {ISOBIT_KIND_F16, 13, 130, 8452},  {ISOBIT_KIND_Q8_0, 5, 40, 15648}};
    for (int i = 0; i < ISOBIT_COUNT(shapes) && !is_reduced_run(); i++) {
        layer it = random_layer(shapes[i].kind, shapes[i].m, shapes[i].n, shapes[i].k);
        check_layer(&it, 3);
        free_layer(&it);
    }
}

static void extreme_codes(void) {
    EACH_KIND(kind) {
        const isobit_kind_entry *entry = isobit_find_kind(kind);
        if (!entry->split) continue;
        layer it = extreme_layer(kind);
        check_layer(&it, 1);
        it.args.m = 1;
        check_layer(&it, 1);
        free_layer(&it);
    }
}

/* Unfiltered bytes reach every row of each grid, and scales that are not moderate. */
static void arbitrary_blocks(void) {
    EACH_KIND(kind) {
        const isobit_kind_entry *entry = isobit_find_kind(kind);
        if (!entry->split) continue;
        layer it = random_layer(kind, 1, is_reduced_run() ? 16 : 1024, entry->block_values);
        for (int64_t i = 0; i < it.args.n * entry->block_bytes; i++)
            it.blocks[i] = (uint8_t)random_bits();
        check_layer(&it, 1);
        it.args.activations = ISOBIT_ACTIVATIONS_F32;
        check_layer(&it, 1);
        free_layer(&it);
    }
}

static void special_activations(void) {
    static const isobit_kind kinds[] = {ISOBIT_KIND_Q4_1, ISOBIT_KIND_Q8_0, ISOBIT_KIND_MXFP4};
    for (int i = 0; i < ISOBIT_COUNT(kinds); i++) {
        layer it = special_layer(kinds[i]);
        check_layer(&it, 1);
        for (int64_t j = 0; j < it.args.n; j++) {
            for (int64_t row = 0; row < 8; row++)
                CHECK(isfinite(get(&it.y, 0, row, j)) == (row != 2 && row != 3));
            CHECK(get(&it.y, 0, 1, j) == 0 && get(&it.y, 0, 6, j) == 0);
        }
        free_layer(&it);
    }
}

static void experts(void) {
    enum { EXPERTS = 3, N = 19, K = 64 };
    layer it = random_layer(ISOBIT_KIND_Q5_0, 2, (int64_t)EXPERTS * N, K);
    check_layer(&it, 1);
    isobit_packed_weights *packed = NULL;
    CHECK_OK(isobit_pack_weights(it.args.kind, it.blocks, EXPERTS, N, K, &packed));
    for (int round = 0; round < 2; round++) {
        memset(it.y.first, 0x55, it.y.bytes);
        for (int64_t expert = 0; expert < EXPERTS; expert++) {
            isobit_linear_args args = it.args;
            args.n = N, args.experts = EXPERTS, args.expert = expert,
            args.packed = round ? packed : NULL;
            args.y = (float *)(it.y.data + 4 * expert * N);
            CHECK_OK(isobit_linear(&args));
        }
        CHECK(memcmp(it.y.first, it.expected, it.y.bytes) == 0);
    }
    isobit_packed_weights_free(packed);
    free_layer(&it);
}

/* Tasks start and end inside rows. One row is too short to be shared. */
static void dequantizing_on_threads(void) {
    enum { N = 5, K = 7 * 256, COUNT = 61 };
    static float values[COUNT][K], alone[K];
    layer it = random_layer(ISOBIT_KIND_Q4_K, 1, N, K);
    int64_t indices[COUNT];
    for (int i = 0; i < COUNT; i++) indices[i] = random_between(0, N - 1);
    use(ISOBIT_BACKEND_AUTO, ISOBIT_ISA_AUTO, 3);
    CHECK_OK(isobit_dequantize_rows(it.args.kind, it.blocks, N, K, indices, COUNT, values[0]));
    for (int i = 0; i < COUNT; i++) {
        CHECK_OK(isobit_dequantize_rows(it.args.kind, it.blocks, N, K, indices + i, 1, alone));
        CHECK(memcmp((const char *)alone, (const char *)values[i], sizeof alone) == 0);
    }
    free_layer(&it);
}

#define CHECK_REFUSED(change, status, words)                                                       \
    do {                                                                                           \
        isobit_linear_args args = good;                                                            \
        change;                                                                                    \
        CHECK_FAILS(isobit_linear(&args), status, words);                                          \
    } while (0)

static void refusals_leave_y(void) {
    static const uint8_t blocks[4 * Q8_0_BYTES];
    static float x[2 * 64], y[2 * 2] = {7, 7, 7, 7};
    static int64_t buffer[256];
    const isobit_linear_args good = {.struct_size = sizeof good,
                                     .kind = ISOBIT_KIND_Q8_0,
                                     .activations = ISOBIT_ACTIVATIONS_INT8,
                                     .m = 2,
                                     .n = 2,
                                     .k = 64,
                                     .blocks = blocks,
                                     .x = x,
                                     .y = y};
    isobit_packed_weights *packed = NULL;
    CHECK_OK(isobit_pack_weights(ISOBIT_KIND_Q8_0, blocks, 1, 4, 32, &packed));
    CHECK_REFUSED(args.kind = (isobit_kind)4, ISOBIT_ERROR_FORMAT, "type id 4");
    CHECK_REFUSED(args.activations = 0, ISOBIT_ERROR_ARGUMENT, "neither int8 nor f32");
    CHECK_REFUSED(args.k = 48, ISOBIT_ERROR_ARGUMENT, "whole number of Q8_0 blocks");
    CHECK_REFUSED(args.m = -1, ISOBIT_ERROR_ARGUMENT, "negative");
    CHECK_REFUSED(args.m = INT64_C(1) << 47, ISOBIT_ERROR_LIMIT, "limit");
    CHECK_REFUSED(args.y_row = INT64_MAX, ISOBIT_ERROR_LIMIT, "y is past");
    CHECK_REFUSED(args.experts = INT64_C(1) << 48, ISOBIT_ERROR_LIMIT, "limit");
    CHECK_REFUSED(args.expert = 1, ISOBIT_ERROR_ARGUMENT, "no expert 1 among 1");
    CHECK_REFUSED(args.x_row = 63, ISOBIT_ERROR_ARGUMENT, "rows of x are 63 apart");
    CHECK_REFUSED(args.x = NULL, ISOBIT_ERROR_ARGUMENT, "x is a null");
    CHECK_REFUSED(args.blocks = NULL, ISOBIT_ERROR_ARGUMENT, "blocks is a null");
    CHECK_REFUSED(args.y = x + 127, ISOBIT_ERROR_ARGUMENT, "y overlaps x");
    CHECK_REFUSED(args.range = (&(isobit_range){1, 3}), ISOBIT_ERROR_ARGUMENT, "not a range");
    CHECK_REFUSED(args.packed = packed, ISOBIT_ERROR_ARGUMENT, "are Q8_0, 1 x 4 x 32");
    CHECK_REFUSED(args.workspace = buffer, ISOBIT_ERROR_ARGUMENT, "workspace has 0 bytes");
    CHECK_REFUSED(args.quantized = buffer, ISOBIT_ERROR_ARGUMENT, "was not written by");
    CHECK_FAILS(isobit_quantize_activations(2, 64, x, 0, buffer, 99), ISOBIT_ERROR_ARGUMENT,
                "has 99");
    CHECK_FAILS(isobit_quantize_activations(2, 33, x, 0, buffer, 99), ISOBIT_ERROR_ARGUMENT,
                "multiple");
    CHECK_OK(isobit_quantize_activations(1, 64, x, 0, buffer, sizeof buffer));
    CHECK_REFUSED(args.quantized = buffer, ISOBIT_ERROR_ARGUMENT, "activations are 1 x 64");
    CHECK(y[0] == 7 && y[1] == 7 && y[2] == 7 && y[3] == 7);
    isobit_packed_weights_free(packed);
}

TEST_MAIN(TEST(each_kind_and_route), TEST(ranges_of_rows), TEST(large_shapes), TEST(extreme_codes),
          TEST(arbitrary_blocks), TEST(special_activations), TEST(experts),
          TEST(dequantizing_on_threads), TEST(refusals_leave_y))
