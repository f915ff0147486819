/* Every identical path gives the reference's bits, whatever the shape, layout and thread count. */
#include <math.h>

#include "gemm_fixture.h"
#include "runtime/sizes.h"

typedef struct range {
    int64_t low, high;
} range;

static void check_packed(fixture *it, isobit_operand operand, int64_t threads) {
    bool is_a = operand == ISOBIT_OPERAND_A;
    const matrix *source = is_a ? &it->a : &it->b;
    isobit_packed *packed = NULL;
    CHECK_OK(isobit_pack(source->precision, operand, source->rows, source->columns, source->data,
                         source->strides.row, source->strides.column, &packed));
    it->args.packed = packed;
    *(is_a ? &it->args.a : &it->args.b) = NULL;
    check_paths(it, threads);
    if (it->args.m * it->args.n * it->args.k < 100000) {
        use(ISOBIT_BACKEND_REFERENCE, ISOBIT_ISA_AUTO, 1);
        check_product(it);
    }
    isobit_packed_free(packed);
}

static void check_random_product(int64_t m, int64_t n, int64_t k, int64_t batch) {
    static const double factors[] = {0, 1, -1, 0.3, 0, 1};
    isobit_precision precision = random_bits() % 2 ? ISOBIT_F32 : ISOBIT_F64;
    fixture it = random_product(precision, m, n, k, batch, ANY_LAYOUT, ANY_LAYOUT, ANY_LAYOUT);
    if (random_bits() % 2) it.args.alpha = factors[random_between(1, 3)];
    if (random_bits() % 2) it.args.beta = factors[random_between(0, 5)];
    if (random_bits() % 4 == 0) it.args.part = (isobit_part)random_between(1, 2);
    if (random_bits() % 30 == 0) it.args.a_strides.column = 0;
    if (random_bits() % 30 == 0) it.args.b_strides.column = 0;
    int64_t shared = random_between(0, 4); /* ISOBIT_OPERAND_A or B: one for the whole batch */
    if (shared == ISOBIT_OPERAND_A) it.args.a_strides.batch = 0;
    if (shared == ISOBIT_OPERAND_B) it.args.b_strides.batch = 0;
    compute_expected(&it);
    check_paths(&it, 1);
    check_paths(&it, random_between(2, 7));
    if ((shared == ISOBIT_OPERAND_A && it.args.a_strides.column) ||
        (shared == ISOBIT_OPERAND_B && it.args.b_strides.column))
        check_packed(&it, (isobit_operand)shared, random_between(1, 7));
    free_fixture(&it);
}

/* m and n trade places half the time. A reduced run halves shapes that would take too long. */
static void check_shapes(int count, range m_range, range n_range, range k_range, range batches) {
    for (int i = 0; i < scaled(count); i++) {
        int64_t m = random_between(m_range.low, m_range.high);
        int64_t n = random_between(n_range.low, n_range.high);
        int64_t k = random_between(k_range.low, k_range.high);
        if (k > 256 && random_bits() % 4 == 0) k -= k % 256;
        while (is_reduced_run() && m * n * k > 2000000) *(m > n ? &m : &n) /= 2;
        bool swap = random_bits() % 2;
        check_random_product(swap ? n : m, swap ? m : n, k,
                             random_between(batches.low, batches.high));
    }
}

#define SHAPES(name, count, m0, m1, n0, n1, k0, k1, batch0, batch1)                                \
    static void name(void) {                                                                       \
        check_shapes(count, (range){m0, m1}, (range){n0, n1}, (range){k0, k1},                     \
                     (range){batch0, batch1});                                                     \
    }

SHAPES(tiny_products, 3000, 1, 14, 1, 70, 1, 20, 1, 1)
SHAPES(narrow_products, 400, 8, 40, 1, 34, 1, 40, 1, 1)
SHAPES(small_products, 400, 1, 70, 1, 130, 1, 140, 1, 1)
SHAPES(several_runs, 200, 1, 40, 1, 140, 250, 800, 1, 1)
SHAPES(several_blocks, 24, 100, 330, 200, 520, 200, 600, 1, 1)
SHAPES(wide_products, 12, 7, 40, 1024, 2100, 200, 600, 1, 1)
SHAPES(tall_products_of_many_runs, 16, 260, 400, 5, 32, 600, 3200, 1, 1)
SHAPES(matrix_times_vector, 200, 1, 1, 1, 300, 1, 2600, 1, 1)
SHAPES(few_rows, 60, 2, 17, 256, 1400, 200, 1100, 1, 1)
SHAPES(long_sums, 40, 1, 9, 1, 40, 2000, 9000, 1, 2)
SHAPES(several_groups, 24, 1, 4, 1, 18, 65500, 140000, 1, 1)
SHAPES(dots, 40, 1, 1, 1, 1, 1, 300000, 1, 1)
SHAPES(batches, 300, 1, 20, 1, 40, 1, 50, 2, 40)
SHAPES(batches_of_several_runs, 30, 1, 30, 20, 90, 200, 600, 2, 5)
SHAPES(tall_products_with_a_tiny_b, 200, 128, 700, 1, 20, 1, 9, 1, 1)
SHAPES(long_sums_of_few_elements, 80, 1, 4, 1, 7, 500, 12000, 1, 1)
SHAPES(batches_of_dots, 100, 1, 1, 1, 1, 1, 700, 4, 70)

static void rows_of_a_few_adjacent_elements(void) {
    for (int shape = 0; shape < 32; shape++) {
        fixture it = random_product(shape < 16 ? ISOBIT_F32 : ISOBIT_F64, random_between(128, 300),
                                    shape % 4 + 1, shape / 4 % 4 + 1, 1, ROWS, ANY_LAYOUT, ROWS);
        set(&it.a, 0, 7, 0, -NAN);
        compute_expected(&it);
        check_paths(&it, 1);
        free_fixture(&it);
    }
}

static void products_with_their_own_transposes(void) {
    for (int trial = 0; trial < 1 + scaled(20); trial++) {
        int64_t n = random_between(60, is_reduced_run() ? 70 : 200);
        fixture it =
            random_product(trial % 2 ? ISOBIT_F32 : ISOBIT_F64, n, n,
                           random_between(32, is_reduced_run() ? 33 : 300), 1 + trial % 3 / 2,
                           ANY_LAYOUT, ROWS, trial % 4 ? ROWS : ANY_LAYOUT);
        isobit_strides a = it.args.a_strides;
        it.args.b = it.args.a, it.args.b_strides = (isobit_strides){a.column, a.row, a.batch};
        it.args.beta = trial % 5 == 4;
        compute_expected(&it);
        check_paths(&it, random_between(1, 3));
        free_fixture(&it);
    }
}

/* Shapes past the planner's caps on a block, and those that split the terms: by groups, or by
 * runs and stretches of columns at once. */
static void largest_plans(void) {
    static const int64_t shapes[][3] = {{2100, 40, 300}, {6200, 24, 260}, {1100, 1500, 260},
                                        {260, 2, 66000}, {2, 520, 66000}, {2, 3, 1200000},
                                        {1, 20000, 600}, {1, 2500, 770},  {2, 1300, 700}};
    for (int i = 0; i < ISOBIT_COUNT(shapes) && !is_reduced_run(); i++) {
        isobit_precision precision = i % 2 ? ISOBIT_F32 : ISOBIT_F64;
        fixture it = random_product(precision, shapes[i][0], shapes[i][1], shapes[i][2], 1, COLUMNS,
                                    ROWS, ROWS);
        it.args.beta = 0.5;
        compute_expected(&it);
        for (int64_t threads = 1; threads <= 7; threads++) check_paths(&it, threads);
        free_fixture(&it);
    }
}

/* The reference is under test here too: a row, alone and moved, against the same row in a batch. */
static void a_row_does_not_depend_on_its_batch_or_layout(void) {
    EACH_PRECISION(precision) {
        fixture all = random_product(precision, 9, 21, 530, 3, ROWS, ROWS, ROWS);
        CHECK_OK(isobit_gemm(&all.args));
        for (int trial = 0; trial < scaled(30); trial++) {
            int64_t member = random_between(0, 2), i = random_between(0, 8);
            fixture one = random_product(precision, 1, 21, 530, 1, ANY_LAYOUT, ANY_LAYOUT, ROWS);
            for (int64_t l = 0; l < 530; l++) {
                set(&one.a, 0, 0, l, get(&all.a, member, i, l));
                for (int64_t j = 0; j < 21; j++) set(&one.b, 0, l, j, get(&all.b, member, l, j));
            }
            compute_expected(&one);
            const char *row = all.c.data + (member * 9 + i) * 21 * isobit_element_size(precision);
            CHECK(memcmp(one.expected, row, one.c.bytes) == 0);
            free_fixture(&one);
        }
        free_fixture(&all);
    }
}

#define CHECK_SHORT_FORMS(real, suffix, PRECISION)                                                 \
    do {                                                                                           \
        fixture it = random_product(PRECISION, 37, 1, 700, 1, ANY_LAYOUT, ANY_LAYOUT, ROWS);       \
        compute_expected(&it);                                                                     \
        const void *a = it.a.data, *x = it.b.data;                                                 \
        isobit_strides as = it.a.strides;                                                          \
        real y[37], dot = 0;                                                                       \
        CHECK_OK(                                                                                  \
            isobit_gemv_##suffix(37, 700, 1, a, as.row, as.column, x, it.b.strides.row, 0, y, 1)); \
        CHECK(memcmp((char *)y, it.expected, sizeof y) == 0);                                      \
        CHECK_OK(isobit_dot_##suffix(700, a, as.column, x, it.b.strides.row, &dot));               \
        CHECK(dot == y[0]);                                                                        \
        free_fixture(&it);                                                                         \
    } while (0)

static void dot_and_gemv_are_gemm(void) {
    for (int trial = 0; trial < scaled(20); trial++) {
        CHECK_SHORT_FORMS(float, f32, ISOBIT_F32);
        CHECK_SHORT_FORMS(double, f64, ISOBIT_F64);
    }
}

TEST_MAIN(TEST(tiny_products), TEST(narrow_products), TEST(small_products), TEST(several_runs),
          TEST(several_blocks), TEST(wide_products), TEST(tall_products_of_many_runs),
          TEST(matrix_times_vector), TEST(few_rows), TEST(long_sums), TEST(several_groups),
          TEST(dots), TEST(batches), TEST(batches_of_several_runs),
          TEST(tall_products_with_a_tiny_b), TEST(long_sums_of_few_elements), TEST(batches_of_dots),
          TEST(rows_of_a_few_adjacent_elements), TEST(products_with_their_own_transposes),
          TEST(largest_plans), TEST(a_row_does_not_depend_on_its_batch_or_layout),
          TEST(dot_and_gemv_are_gemm))
