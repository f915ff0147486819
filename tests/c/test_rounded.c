/* Every path of the correctly rounded functions against the reference, between guard pages. The
 * reference meets MPFR in tests/python; this part also runs on emulated CPUs. */
#include <fenv.h>
#include <math.h>

#include "gemm_fixture.h"
#include "numerics/types.h"
#include "rounded/functions.h"

static matrix random_arguments(isobit_precision precision, int64_t count) {
    static const double scales[] = {2, 20, 300, 3000, 1e-9, 1e30, 1e-305, 1e305};
    static const double specials[] = {NAN, INFINITY, -INFINITY, 0.0, -0.0, 1e-42, 1, -1, -2};
    double scale = scales[random_bits() % ISOBIT_COUNT(scales)];
    int64_t rarity = random_bits() % 2 ? 2 : 40;
    matrix it = random_matrix(precision, 1, count, 1, ROWS);
    for (int part = 0; part < 1 + isobit_type_of(precision)->is_complex; part++) {
        matrix parts = part_of(&it, part);
        for (int64_t i = 0; i < count; i++)
            set(&parts, 0, 0, i,
                random_between(1, rarity) == 1 ? specials[random_bits() % ISOBIT_COUNT(specials)]
                                               : scale * get(&parts, 0, 0, i));
    }
    return it;
}

/* Gives the exceptions. A step of 0 repeats the first element. */
static uint32_t apply(isobit_rounded_function function, const matrix *a, const matrix *b,
                      int64_t b_step, const matrix *y) {
    int64_t size = isobit_element_size(y->precision);
    const void *second = isobit_facts_of(function).arguments == 2 ? b->data : NULL;
    uint32_t raised = UINT32_MAX;
    CHECK_OK(isobit_rounded_run(function, y->precision, y->columns, a->data, size, second,
                                b_step * size, y->data, size, &raised));
    return raised;
}

static void note_first_difference(isobit_rounded_function function, isobit_isa isa, const matrix *a,
                                  const matrix *expected, const matrix *y) {
    const int64_t size = isobit_element_size(y->precision);
    const matrix given = part_of(a, 0), due = part_of(expected, 0), got = part_of(y, 0);
    for (int64_t i = y->columns - 1; i >= 0; i--)
        if (memcmp((char *)expected->data + i * size, (char *)y->data + i * size, size) != 0)
            note("function %d, type %d, isa %d: real parts %a to %a, not %a", (int)function,
                 (int)y->precision, (int)isa, get(&given, 0, 0, i), get(&got, 0, 0, i),
                 get(&due, 0, 0, i));
}

/* The kernels run in place, and under another rounding mode, which must change nothing. */
static void check_function(isobit_rounded_function function, isobit_precision precision) {
    int64_t count = random_between(1, random_bits() % 8 ? 100 : 1200);
    int64_t b_step = random_between(0, 1);
    note("function %d on %d elements", (int)function, (int)count);
    matrix a = random_arguments(precision, count), b = random_arguments(precision, count);
    matrix expected = random_arguments(precision, count), y = random_arguments(precision, count);
    use(ISOBIT_BACKEND_REFERENCE, ISOBIT_ISA_AUTO, 1);
    uint32_t due = apply(function, &a, &b, b_step, &expected);
    for (const isobit_isa *isa = identical_isas(); *isa; isa++) {
        use(ISOBIT_BACKEND_SIMD, *isa, 1);
        memcpy(y.first, a.first, a.bytes);
        fesetround(FE_UPWARD);
        feclearexcept(FE_ALL_EXCEPT);
        uint32_t raised = apply(function, &y, &b, b_step, &y);
        CHECK(!fetestexcept(FE_ALL_EXCEPT) && fegetround() == FE_UPWARD);
        fesetround(FE_TONEAREST);
        note_first_difference(function, *isa, &a, &expected, &y);
        CHECK(raised == due);
        CHECK(memcmp(expected.first, y.first, y.bytes) == 0);
    }
    free_matrix(&a), free_matrix(&b), free_matrix(&expected), free_matrix(&y);
}

static void every_path_gives_the_references_bits_and_exceptions(void) {
    for (int round = 0; round < 2 + scaled(60); round++)
        for (isobit_rounded_function it = 1; (int)it < ISOBIT_ROUNDED_SLOTS; it++) {
            EACH_PRECISION(precision) check_function(it, precision);
            if (isobit_takes_complex(it)) check_function(it, round % 2 ? ISOBIT_C64 : ISOBIT_C128);
        }
}

TEST_MAIN(TEST(every_path_gives_the_references_bits_and_exceptions))
