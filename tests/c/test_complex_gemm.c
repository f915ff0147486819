/* Complex products: the reference against its definition, and every path against the reference. */
#include <math.h>

#include "gemm_fixture.h"
#include "runtime/sizes.h"

typedef struct range {
    int64_t low, high;
} range;

#define FOR_ELEMENTS(it, member, i, j)                                                             \
    for (int64_t member = 0; (member) < (it).batch; (member)++)                                    \
        for (int64_t i = 0; (i) < (it).rows; (i)++)                                                \
            for (int64_t j = 0; (j) < (it).columns; (j)++)

static fixture random_complex_product(int64_t m, int64_t n, int64_t k, int64_t batch) {
    static const double factors[] = {0, 0, 1, -1, 0.3};
    fixture it = random_product(random_bits() % 2 ? ISOBIT_C64 : ISOBIT_C128, m, n, k, batch,
                                ANY_LAYOUT, ANY_LAYOUT, ANY_LAYOUT);
    it.args.conjugate_a = random_bits() % 2 != 0, it.args.conjugate_b = random_bits() % 2 != 0;
    if (random_bits() % 4 == 0) return it;
    it.args.alpha = factors[random_between(1, 4)], it.args.beta = factors[random_between(0, 4)];
    it.args.alpha_imaginary = factors[random_between(it.args.alpha == 0, 4)];
    it.args.beta_imaginary = factors[random_between(0, 4)];
    return it;
}

/* Parts of up to 20 make every step exact in both types. */
static void round_to_integers(const matrix *it) {
    for (int part = 0; part < 2; part++) {
        matrix parts = part_of(it, part);
        FOR_ELEMENTS(parts, member, i, j)
        set(&parts, member, i, j, (double)random_between(-20, 20));
    }
}

static double _Complex value_at(const matrix *it, int64_t i, int64_t j, bool conjugated) {
    matrix re = part_of(it, 0), im = part_of(it, 1);
    double _Complex value = get(&re, 0, i, j);
    __imag__ value = conjugated ? -get(&im, 0, i, j) : get(&im, 0, i, j);
    return value;
}

static void products_of_integers_are_exact(void) {
    for (int trial = 0; trial < scaled(60); trial++) {
        fixture it = random_complex_product(random_between(1, 7), random_between(1, 9),
                                            random_between(0, 600), 1);
        round_to_integers(&it.a), round_to_integers(&it.b), round_to_integers(&it.c);
        double _Complex alpha = it.args.alpha = (double)random_between(-2, 2), exact[7][9];
        double _Complex beta = it.args.beta = (double)random_between(-2, 2);
        __imag__ alpha = it.args.alpha_imaginary = (double)random_between(-2, 2);
        __imag__ beta = it.args.beta_imaginary = (double)random_between(-2, 2);
        FOR_ELEMENTS(it.c, member, i, j) {
            exact[i][j] = beta * value_at(&it.c, i, j, false);
            for (int64_t l = 0; l < it.args.k; l++)
                exact[i][j] += alpha * value_at(&it.a, i, l, it.args.conjugate_a) *
                               value_at(&it.b, l, j, it.args.conjugate_b);
        }
        use(ISOBIT_BACKEND_REFERENCE, ISOBIT_ISA_AUTO, 1);
        CHECK_OK(isobit_gemm(&it.args));
        FOR_ELEMENTS(it.c, member, i, j) CHECK(value_at(&it.c, i, j, false) == exact[i][j]);
        free_fixture(&it);
    }
}

/* Real GEMM of one part of each operand. */
static matrix product_of_parts(const fixture *it, int a_part, int b_part) {
    matrix a = part_of(&it->a, a_part), b = part_of(&it->b, b_part);
    matrix c = random_matrix(a.precision, a.rows, b.columns, 1, ROWS);
    isobit_gemm_args args = it->args;
    args.precision = a.precision;
    args.a = a.data, args.b = b.data, args.c = c.data;
    args.a_strides = a.strides, args.b_strides = b.strides, args.c_strides = c.strides;
    CHECK_OK(isobit_gemm(&args));
    return c;
}

/* A sum of two f32 that is rounded to f64 first still rounds correctly. */
static void a_sum_is_four_real_ones(void) {
    for (int trial = 0; trial < scaled(40); trial++) {
        fixture it = random_complex_product(2, 3, trial ? random_between(1, 900) : 66000, 1);
        it.args.alpha = 1, it.args.alpha_imaginary = it.args.beta = it.args.beta_imaginary = 0;
        use(ISOBIT_BACKEND_REFERENCE, ISOBIT_ISA_AUTO, 1);
        CHECK_OK(isobit_gemm(&it.args));
        matrix sums[4];
        for (int s = 0; s < 4; s++) sums[s] = product_of_parts(&it, s / 2, s % 2);
        double a_sign = it.args.conjugate_a ? -1 : 1, b_sign = it.args.conjugate_b ? -1 : 1;
        FOR_ELEMENTS(it.c, member, i, j) {
            double re = get(&sums[0], 0, i, j) - a_sign * b_sign * get(&sums[3], 0, i, j);
            double im = b_sign * get(&sums[1], 0, i, j) + a_sign * get(&sums[2], 0, i, j);
            if (it.args.precision == ISOBIT_C64) re = (float)re, im = (float)im;
            double _Complex got = value_at(&it.c, i, j, false);
            CHECK(__real__ got == re && __imag__ got == im);
        }
        for (int s = 0; s < 4; s++) free_matrix(&sums[s]);
        free_fixture(&it);
    }
}

static void sprinkle_special_values(const matrix *it) {
    static const double specials[] = {NAN, -NAN, INFINITY, -INFINITY, 0.0, -0.0};
    for (int i = 0; i < 3; i++) {
        matrix parts = part_of(it, (int)(random_bits() % 2));
        set(&parts, 0, random_between(0, it->rows - 1), random_between(0, it->columns - 1),
            specials[random_between(0, 5)]);
    }
}

/* m and n trade places half the time. A reduced run halves shapes that would take too long. */
static void check_shapes(int count, range m_range, range n_range, range k_range, range batches) {
    for (int i = 0; i < scaled(count); i++) {
        int64_t m = random_between(m_range.low, m_range.high);
        int64_t n = random_between(n_range.low, n_range.high);
        int64_t k = random_between(k_range.low, k_range.high);
        if (k > 256 && random_bits() % 4 == 0) k -= k % 256;
        while (is_reduced_run() && m * n * k > 500000) *(m > n ? &m : &n) /= 2;
        bool swap = random_bits() % 2;
        fixture it = random_complex_product(swap ? n : m, swap ? m : n, k,
                                            random_between(batches.low, batches.high));
        if (random_bits() % 4 == 0) it.args.part = (isobit_part)random_between(1, 2);
        if (random_bits() % 30 == 0) it.args.a_strides.column = 0;
        if (random_bits() % 30 == 0) it.args.b_strides.column = 0;
        if (random_bits() % 5 == 0) it.args.a_strides.batch = 0;
        if (random_bits() % 5 == 0) it.args.b_strides.batch = 0;
        if (random_bits() % 8 == 0) sprinkle_special_values(random_bits() % 2 ? &it.a : &it.c);
        compute_expected(&it);
        check_paths(&it, 1);
        check_paths(&it, random_between(2, 7));
        free_fixture(&it);
    }
}

#define SHAPES(name, count, m0, m1, n0, n1, k0, k1, batch0, batch1)                                \
    static void name(void) {                                                                       \
        check_shapes(count, (range){m0, m1}, (range){n0, n1}, (range){k0, k1},                     \
                     (range){batch0, batch1});                                                     \
    }

SHAPES(tiny_products, 2000, 1, 8, 1, 40, 1, 20, 1, 1)
SHAPES(small_products, 200, 1, 40, 1, 70, 1, 140, 1, 1)
SHAPES(several_runs, 80, 1, 20, 1, 70, 250, 800, 1, 1)
SHAPES(several_blocks, 8, 50, 170, 100, 260, 200, 600, 1, 1)
SHAPES(tall_products_of_many_runs, 6, 260, 560, 3, 16, 600, 1600, 1, 1)
SHAPES(tall_products_with_a_tiny_b, 100, 128, 4000, 1, 20, 1, 9, 1, 1)
SHAPES(matrix_times_vector, 120, 1, 1, 1, 150, 1, 1300, 1, 1)
SHAPES(few_rows, 30, 2, 9, 128, 700, 200, 600, 1, 1)
SHAPES(long_sums, 40, 1, 5, 1, 20, 2000, 9000, 1, 2)
SHAPES(several_groups, 12, 1, 3, 1, 9, 65500, 140000, 1, 1)
SHAPES(short_dots, 100, 1, 1, 1, 1, 1, 5000, 1, 1)
SHAPES(long_dots, 12, 1, 1, 1, 1, 60000, 300000, 1, 1)
SHAPES(batches, 150, 1, 10, 1, 20, 1, 50, 2, 40)
SHAPES(batches_of_dots, 100, 1, 1, 1, 1, 1, 700, 2, 40)

static void an_output_may_overlap_an_input(void) {
    fixture it = random_product(ISOBIT_C128, 20, 20, 20, 1, ROWS, COLUMNS, ROWS);
    compute_expected(&it);
    it.args.c = it.a.data;
    CHECK_OK(isobit_gemm(&it.args));
    CHECK(memcmp(it.a.first, it.expected, it.a.bytes) == 0);
    free_fixture(&it);
}

static void packed_operands_are_refused(void) {
    fixture it = random_product(ISOBIT_C64, 2, 2, 2, 1, ROWS, ROWS, ROWS);
    isobit_packed *packed = NULL;
    CHECK_FAILS(isobit_pack(ISOBIT_C64, ISOBIT_OPERAND_B, 2, 2, it.b.data, 2, 1, &packed),
                ISOBIT_ERROR_ARGUMENT, "c64");
    CHECK_OK(isobit_pack(ISOBIT_F32, ISOBIT_OPERAND_B, 2, 2, it.b.data, 2, 1, &packed));
    it.args.packed = packed;
    CHECK_FAILS(isobit_gemm(&it.args), ISOBIT_ERROR_ARGUMENT, "c64 takes no packed operand");
    isobit_packed_free(packed);
    free_fixture(&it);
}

TEST_MAIN(TEST(products_of_integers_are_exact), TEST(a_sum_is_four_real_ones), TEST(tiny_products),
          TEST(small_products), TEST(several_runs), TEST(several_blocks),
          TEST(tall_products_of_many_runs), TEST(tall_products_with_a_tiny_b),
          TEST(matrix_times_vector), TEST(few_rows), TEST(long_sums), TEST(several_groups),
          TEST(short_dots), TEST(long_dots), TEST(batches), TEST(batches_of_dots),
          TEST(an_output_may_overlap_an_input), TEST(packed_operands_are_refused))
