/* Zeros, NaNs, infinities, subnormals and the caller's float mode, on every route. */
#include <fenv.h>
#include <float.h>
#include <math.h>

#include "gemm_fixture.h"
#include "runtime/sizes.h"

/* Between them they take each route, with whole and partial tiles. */
static const struct {
    int64_t m, n, k;
    storage_order b_order;
} shapes[] = {{1, 1, 1, ROWS},    {5, 7, 3, ROWS},       {12, 64, 8, ROWS},     {13, 67, 300, ROWS},
              {1, 99, 300, ROWS}, {1, 35, 512, COLUMNS}, {3, 21, 300, COLUMNS}, {1, 1, 4500, ROWS}};

static void on_each_shape(void (*body)(fixture *it)) {
    EACH_PRECISION(precision) {
        for (int i = 0; i < ISOBIT_COUNT(shapes); i++) {
            fixture it = random_product(precision, shapes[i].m, shapes[i].n, shapes[i].k, 1, ROWS,
                                        shapes[i].b_order, ROWS);
            body(&it);
            free_fixture(&it);
        }
    }
}

static bool is_single(const fixture *it) { return it->args.precision == ISOBIT_F32; }

/* Every path gives `value` in every element, by its bits; any NaN stands for the canonical one. */
static void expect_everywhere(fixture *it, double value) {
    compute_expected(it);
    float narrow = (float)value;
    uint32_t nan32 = 0x7FC00000;
    uint64_t nan64 = 0x7FF8000000000000;
    const void *bits = is_single(it) ? (isnan(value) ? (void *)&nan32 : &narrow)
                                     : (isnan(value) ? (void *)&nan64 : &value);
    size_t size = (size_t)isobit_element_size(it->args.precision);
    for (size_t at = 0; at < it->c.bytes; at += size)
        CHECK(memcmp(it->expected + at, bits, size) == 0);
    check_paths(it, 3);
}

#define SHAPE_TEST(name)                                                                           \
    static void name##_on(fixture *it);                                                            \
    static void name(void) { on_each_shape(name##_on); }                                           \
    static void name##_on(fixture *it)

SHAPE_TEST(beta_zero_does_not_read_c) {
    fill_matrix(&it->a, 2);
    fill_matrix(&it->b, 3);
    fill_matrix(&it->c, NAN);
    expect_everywhere(it, 6 * (double)it->args.k);
}

SHAPE_TEST(alpha_zero_does_not_read_a_or_b) {
    it->args.a = it->args.b = NULL;
    it->args.alpha = 0;
    fill_matrix(&it->c, NAN);
    expect_everywhere(it, 0);
    it->args.beta = -2;
    expect_everywhere(it, NAN);
    fill_matrix(&it->c, 0);
    expect_everywhere(it, -0.0);
}

SHAPE_TEST(no_terms_scale_c_whatever_alpha_is) {
    it->args.k = 0;
    it->args.alpha = INFINITY;
    it->args.beta = 0.5;
    fill_matrix(&it->c, 3);
    expect_everywhere(it, 1.5);
}

SHAPE_TEST(an_empty_c_needs_no_pointers) {
    int64_t *sizes[] = {&it->args.m, &it->args.n};
    it->args.a = it->args.b = it->args.c = NULL;
    for (int i = 0; i < 2; i++) {
        int64_t size = *sizes[i];
        *sizes[i] = 0;
        CHECK_OK(isobit_gemm(&it->args));
        *sizes[i] = size;
    }
}

SHAPE_TEST(a_sum_starts_from_plus_zero) {
    fill_matrix(&it->a, -0.0);
    fill_matrix(&it->b, 1);
    expect_everywhere(it, 0);
    it->args.alpha = -1;
    expect_everywhere(it, -0.0);
}

/* Padding the terms with zeros would turn this to +0. */
SHAPE_TEST(underflow_keeps_its_sign) {
    double tiny = is_single(it) ? 1e-30 : 1e-200;
    fill_matrix(&it->a, -tiny);
    fill_matrix(&it->b, tiny);
    expect_everywhere(it, -0.0);
}

SHAPE_TEST(subnormals_are_kept) {
    double least = is_single(it) ? FLT_TRUE_MIN : DBL_TRUE_MIN;
    fill_matrix(&it->a, least);
    fill_matrix(&it->b, 3);
    expect_everywhere(it, 3 * (double)it->args.k * least);
}

SHAPE_TEST(infinities_and_nans_are_canonical) {
    fill_matrix(&it->a, INFINITY);
    fill_matrix(&it->b, -1);
    expect_everywhere(it, -INFINITY);
    fill_matrix(&it->b, 0);
    expect_everywhere(it, NAN);
    memset(it->a.first, 0xFF, it->a.bytes); /* negative, with a payload */
    expect_everywhere(it, NAN);
}

SHAPE_TEST(a_nan_stays_in_its_row) {
    set(&it->a, 0, it->args.m - 1, it->args.k - 1, NAN);
    compute_expected(it);
    check_paths(it, 3);
    CHECK_OK(isobit_gemm(&it->args));
    for (int64_t i = 0; i < it->args.m; i++)
        for (int64_t j = 0; j < it->args.n; j++)
            CHECK((isnan(get(&it->c, 0, i, j)) != 0) == (i == it->args.m - 1));
}

#if defined(__x86_64__)
static uint64_t read_control(void) { return __builtin_ia32_stmxcsr(); }
static void write_control(uint64_t value) { __builtin_ia32_ldmxcsr((unsigned)value); }
#define FLUSH_TO_ZERO 0x8040 /* FTZ and DAZ */
#define TRAP_MASKS 0x0780    /* all but underflow and inexact */
#elif defined(__aarch64__)
static uint64_t read_control(void) {
    uint64_t value = 0;
    __asm__ volatile("mrs %0, fpcr" : "=r"(value));
    return value;
}
static void write_control(uint64_t value) { __asm__ volatile("msr fpcr, %0" : : "r"(value)); }
#define FLUSH_TO_ZERO (1U << 24)
#define TRAP_MASKS 0
#endif

static void check_in_hostile_mode(fixture *it) {
    static const int roundings[] = {FE_UPWARD, FE_DOWNWARD, FE_TOWARDZERO};
    compute_expected(it);
    uint64_t usual = read_control();
    fesetround(roundings[random_bits() % 3]);
    feclearexcept(FE_ALL_EXCEPT);
    write_control((read_control() | FLUSH_TO_ZERO) & ~(uint64_t)TRAP_MASKS);
    uint64_t hostile = read_control();
    check_paths(it, 3);
    use(ISOBIT_BACKEND_REFERENCE, ISOBIT_ISA_AUTO, 1);
    check_product(it);
    CHECK(read_control() == hostile);
    CHECK(fetestexcept(FE_ALL_EXCEPT) == 0);
    fesetround(FE_TONEAREST);
    write_control(usual);
}

/* First in the list, so that the pool's threads are born in the hostile mode. */
static void threads_ignore_the_callers_mode(void) {
    fixture it = random_product(ISOBIT_F32, 90, 130, 150, 1, ROWS, ROWS, ROWS);
    for (int round = 0; round < scaled(10); round++) check_in_hostile_mode(&it);
    free_fixture(&it);
}

SHAPE_TEST(the_callers_mode_changes_nothing_and_is_restored) {
    it->args.alpha = 0.1; /* inexact in f32 */
    check_in_hostile_mode(it);
    it->args.alpha = is_single(it) ? 0x1p-130 : 0x1p-1030;
    check_in_hostile_mode(it);
    it->args.alpha = 1;
    fill_matrix(&it->a, is_single(it) ? 0x1p-140 : 0x1p-1060);
    set(&it->b, 0, 0, 0, INFINITY);
    check_in_hostile_mode(it);
}

static void a_subnormal_alpha_survives_flush_to_zero(void) {
    float one = 1, c = 0;
    uint64_t usual = read_control();
    write_control(usual | FLUSH_TO_ZERO);
    CHECK_OK(isobit_gemm_f32(1, 1, 1, FLT_TRUE_MIN, &one, 1, 1, &one, 1, 1, 0, &c, 1, 1));
    write_control(usual);
    CHECK(c == FLT_TRUE_MIN);
}

TEST_MAIN(TEST(threads_ignore_the_callers_mode), TEST(beta_zero_does_not_read_c),
          TEST(alpha_zero_does_not_read_a_or_b), TEST(no_terms_scale_c_whatever_alpha_is),
          TEST(an_empty_c_needs_no_pointers), TEST(a_sum_starts_from_plus_zero),
          TEST(underflow_keeps_its_sign), TEST(subnormals_are_kept),
          TEST(infinities_and_nans_are_canonical), TEST(a_nan_stays_in_its_row),
          TEST(the_callers_mode_changes_nothing_and_is_restored),
          TEST(a_subnormal_alpha_survives_flush_to_zero))
