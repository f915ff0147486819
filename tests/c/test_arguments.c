/* Refused calls, overlapping operands, and structs from older and newer callers. */
#include <stdlib.h>

#include "dense/view.h"
#include "gemm_fixture.h"

#define REFUSED(change, status, words)                                                             \
    do {                                                                                           \
        isobit_gemm_args args = it.args;                                                           \
        (change);                                                                                  \
        CHECK_FAILS(isobit_gemm(&args), status, words);                                            \
        CHECK(memcmp(it.c.first, it.before, it.c.bytes) == 0);                                     \
    } while (0)

static void a_refusal_names_its_cause_and_leaves_c(void) {
    fixture it = random_product(ISOBIT_F32, 4, 5, 6, 1, ROWS, ROWS, ROWS);
    compute_expected(&it);
    REFUSED(args.m = -1, ISOBIT_ERROR_ARGUMENT, "m is negative");
    REFUSED(args.k = INT64_MIN, ISOBIT_ERROR_ARGUMENT, "k is negative");
    REFUSED(args.batch = -3, ISOBIT_ERROR_ARGUMENT, "batch is negative");
    REFUSED(args.n = INT64_MAX, ISOBIT_ERROR_LIMIT, "2^48");
    REFUSED(args.a_strides.row = INT64_MAX, ISOBIT_ERROR_LIMIT, "strides of A overflow");
    REFUSED(args.b_strides.row = INT64_MIN, ISOBIT_ERROR_LIMIT, "strides of B overflow");
    REFUSED(args.c_strides.row = -(INT64_C(1) << 54), ISOBIT_ERROR_LIMIT, "strides of C overflow");
    REFUSED(args.a = NULL, ISOBIT_ERROR_ARGUMENT, "A is a null pointer");
    REFUSED(args.c = NULL, ISOBIT_ERROR_ARGUMENT, "C is a null pointer");
    REFUSED(args.batch = 0, ISOBIT_ERROR_ARGUMENT, "set it to 1");
    REFUSED(args.c_strides.row = 4, ISOBIT_ERROR_ARGUMENT, "overlap itself");
    REFUSED(args.c_strides.column = 0, ISOBIT_ERROR_ARGUMENT, "overlap itself");
    REFUSED(args.precision = 0, ISOBIT_ERROR_ARGUMENT, "precision");
    REFUSED(args.part = 3, ISOBIT_ERROR_ARGUMENT, "part");
    REFUSED(args.struct_size = 0, ISOBIT_ERROR_ARGUMENT, "struct_size");
    CHECK_FAILS(isobit_gemm(NULL), ISOBIT_ERROR_ARGUMENT, "null");

    isobit_packed *packed = NULL;
    CHECK_FAILS(isobit_pack(ISOBIT_F32, 0, 6, 5, it.b.data, 5, 1, &packed), ISOBIT_ERROR_ARGUMENT,
                "operand");
    CHECK_FAILS(isobit_pack(ISOBIT_F32, ISOBIT_OPERAND_B, INT64_C(1) << 40, INT64_C(1) << 40,
                            it.b.data, 0, 0, &packed),
                ISOBIT_ERROR_LIMIT, "overflows");
    CHECK_OK(isobit_pack(ISOBIT_F32, ISOBIT_OPERAND_B, 6, 5, it.b.data, 5, 1, &packed));
    it.args.packed = packed;
    REFUSED(args.k = 5, ISOBIT_ERROR_ARGUMENT, "the packed B is 6 x 5, but the call needs 5 x 5");
    REFUSED(args.precision = ISOBIT_F64, ISOBIT_ERROR_ARGUMENT, "another precision");
    isobit_packed_free(packed);
    free_fixture(&it);
}

static void a_stride_along_one_element_is_ignored(void) {
    double a[] = {1, 2, 3}, c = 0;
    CHECK_OK(isobit_gemm_f64(1, 1, 3, 1, a, INT64_MIN, 1, a, 1, INT64_MAX, 0, &c, INT64_MIN, 0));
    CHECK(c == 14);
}

static void an_overlapping_c_gets_the_product_of_the_old_values(void) {
    for (int trial = 0; trial < scaled(60); trial++) {
        int64_t n = random_between(2, 70), big = 2 * n;
        matrix all = random_matrix(ISOBIT_F64, big, big, 1, ROWS);
        double *data = malloc(all.bytes), *old = malloc(all.bytes), *want = malloc(all.bytes);
        CHECK(data && old && want);
        memcpy(data, all.data, all.bytes);
        memcpy(old, data, all.bytes);
        memcpy(want, data, all.bytes);
        int64_t at[3];
        for (int i = 0; i < 3; i++) at[i] = random_between(0, 1) * n * big + random_between(0, n);
        if (trial % 3 == 0) at[2] = at[trial % 2];
        CHECK_OK(isobit_gemm_f64(n, n, n, 1, old + at[0], big, 1, old + at[1], 1, big, 2,
                                 want + at[2], big, 1));
        CHECK_OK(isobit_gemm_f64(n, n, n, 1, data + at[0], big, 1, data + at[1], 1, big, 2,
                                 data + at[2], big, 1));
        CHECK(memcmp((char *)data, (char *)want, all.bytes) == 0);
        free(data);
        free(old);
        free(want);
        free_matrix(&all);
    }
}

enum { ARENA = 256 };

/* Counts how often a random view visits each element of the arena. */
static isobit_view random_view(const float *arena, int visits[ARENA]) {
    isobit_view view = {(const char *)(arena + random_between(100, 140)),
                        sizeof(float),
                        random_between(1, 4),
                        random_between(1, 4),
                        random_between(1, 2),
                        {random_between(-12, 12), random_between(-3, 3), random_between(-40, 40)},
                        0,
                        0};
    CHECK_OK(isobit_measure_view(&view, "view"));
    memset(visits, 0, ARENA * sizeof *visits);
    for (int64_t member = 0; member < view.batch; member++)
        for (int64_t i = 0; i < view.rows; i++)
            for (int64_t j = 0; j < view.columns; j++)
                visits[(const float *)view.data - arena + member * view.strides.batch +
                       i * view.strides.row + j * view.strides.column]++;
    return view;
}

static void overlap_is_never_missed(void) {
    static float arena[ARENA];
    for (int trial = 0; trial < scaled(100000); trial++) {
        int x_visits[ARENA], y_visits[ARENA];
        isobit_view x = random_view(arena, x_visits), y = random_view(arena, y_visits);
        for (int i = 0; i < ARENA; i++) {
            if (x_visits[i] && y_visits[i]) CHECK(isobit_views_may_overlap(&x, &y));
            if (x_visits[i] > 1) CHECK(isobit_view_may_repeat(&x));
        }
    }
}

static void blocks_of_one_matrix_are_not_copied(void) {
    static float all[10][10];
    isobit_view left = {(const char *)&all[4][0], sizeof(float), 6, 4, 1, {10, 1, 0}, 0, 0};
    isobit_view right = {(const char *)&all[4][4], sizeof(float), 6, 6, 1, {10, 1, 0}, 0, 0};
    CHECK_OK(isobit_measure_view(&left, "left"));
    CHECK_OK(isobit_measure_view(&right, "right"));
    CHECK(!isobit_views_may_overlap(&left, &right) && !isobit_views_may_overlap(&right, &left));
}

static void structs_may_be_older_or_newer(void) {
    struct {
        isobit_settings known;
        int64_t future;
    } newer = {{.struct_size = sizeof newer, .threads = 5}, 0};
    CHECK_OK(isobit_set_overrides(&newer.known));
    newer.future = 1;
    CHECK_FAILS(isobit_set_overrides(&newer.known), ISOBIT_ERROR_ARGUMENT, "does not have");
    CHECK_OK(isobit_get_settings(&newer.known));
    CHECK(newer.known.threads == 5 && newer.future == 0 && newer.known.struct_size == sizeof newer);

    isobit_settings older = {.struct_size = offsetof(isobit_settings, backend), 3, .backend = 99};
    CHECK_OK(isobit_set_overrides(&older));
    older.threads = 0;
    CHECK_OK(isobit_get_settings(&older));
    CHECK(older.threads == 3 && older.backend == 99);
}

TEST_MAIN(TEST(a_refusal_names_its_cause_and_leaves_c), TEST(a_stride_along_one_element_is_ignored),
          TEST(an_overlapping_c_gets_the_product_of_the_old_values), TEST(overlap_is_never_missed),
          TEST(blocks_of_one_matrix_are_not_copied), TEST(structs_may_be_older_or_newer))
