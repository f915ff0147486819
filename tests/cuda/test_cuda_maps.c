/* The maps' kernels give the reference's bits, for any input bits, length and alignment. */
#include <stdlib.h>

#include "cli/command.h"
#include "cuda_fixture.h"
#include "maps/maps.h"
#include "numerics/elements.h"
#include "runtime/registry.h"
#include "runtime/sizes.h"

#define MEMBER_OF(MEMBER, ...) ISOBIT_FORMULA_##MEMBER,
static const isobit_formula maps[] = {ISOBIT_GPU_MAPS(MEMBER_OF) ISOBIT_FORMULA_POW};

static isobit_status square_root_in_place(void) {
    float x[] = {1, 4, 9, 16};
    isobit_status status = isobit_map(ISOBIT_FORMULA_SQRT, ISOBIT_F32, 4, x, x);
    for (int i = 1; i <= 4; i++) CHECK(x[i - 1] == (float)(status ? i * i : i));
    return status;
}

static void a_failure_leaves_the_input_intact(void) { check_failures(square_root_in_place); }

static void pinned_cases(void) {
    for (int i = 0; i < ISOBIT_COUNT(maps); i++) check_pinned_cases(maps[i]);
}

/* Half are any bits at all, and half lie where the functions have their branches. */
static char *random_operand(isobit_precision precision, int64_t count) {
    int64_t size = isobit_element_size(precision);
    char *data = malloc((size_t)(count * size));
    CHECK(data);
    for (int64_t i = 0; i < count; i++) {
        uint64_t bits = random_bits();
        memcpy(data + i * size, &bits, (size_t)size);
        if (i % 2) store_real(precision, data, i, (double)random_between(-4000, 4000) / 256);
    }
    return data;
}

static isobit_status apply(isobit_formula formula, isobit_precision precision, int64_t count,
                           const char *x, const char *exponent, int64_t steps, char *y) {
    if (formula != ISOBIT_FORMULA_POW) return isobit_map(formula, precision, count, x, y);
    return isobit_pow(precision, count, x, steps % 2, exponent, steps / 2, y);
}

static void check_random_map(isobit_formula formula, isobit_precision precision) {
    int64_t count = random_between(1, 2100), steps = random_between(0, 3);
    size_t size = (size_t)isobit_element_size(precision), shift = size * (random_bits() % 4);
    size_t bytes = (size_t)count * size + shift;
    char *x = random_operand(precision, count + 3), *exponent = random_operand(precision, count);
    char *got = calloc(bytes, 1), *expected = calloc(bytes, 1);
    CHECK(got && expected);
    note("%s of %d", NAME(FORMULA, formula), (int)count);
    use(ISOBIT_BACKEND_REFERENCE, ISOBIT_ISA_AUTO, 1);
    CHECK_OK(apply(formula, precision, count, x + shift, exponent, steps, expected + shift));

    use_cuda();
    isobit_buffer *input = resident_copy(x, bytes), *output = resident_copy(got, bytes);
    CHECK_OK(apply(formula, precision, count, (char *)isobit_buffer_address(input) + shift,
                   exponent, steps, (char *)isobit_buffer_address(output) + shift));
    CHECK(holds(output, expected, bytes));
    use_cuda();
    CHECK_OK(apply(formula, precision, count, x + shift, exponent, steps, got + shift));
    CHECK(memcmp(got, expected, bytes) == 0);
    isobit_buffer_free(input), isobit_buffer_free(output);
    free(x), free(exponent), free(got), free(expected);
}

static void random_maps(void) {
    for (int i = 0; i < scaled(12); i++)
        for (int map = 0; map < ISOBIT_COUNT(maps); map++)
            check_random_map(maps[map], i % 2 ? ISOBIT_F32 : ISOBIT_F64);
}

/* Whatever maps and reductions the CPU gains. */
static void the_other_maps_and_the_reductions_are_declined(void) {
    float x[4] = {1, 2, 3, 4}, y[4] = {0};
    use_cuda();
    for (isobit_formula formula = 1; isobit_find_formula(formula); formula++) {
        bool is_listed = false;
        for (int i = 0; i < ISOBIT_COUNT(maps); i++) is_listed |= maps[i] == formula;
        if (is_listed || isobit_formula_form(formula) == ISOBIT_FORM_OWN) continue;
        CHECK(!isobit_backend_serves(ISOBIT_BACKEND_CUDA, formula, ISOBIT_F32));
        if (isobit_is_unary_map(formula))
            CHECK_FAILS(isobit_map(formula, ISOBIT_F32, 4, x, y), ISOBIT_ERROR_BACKEND,
                        "no kernel");
        if (isobit_is_reduction(formula))
            CHECK_FAILS(isobit_reduce(formula, ISOBIT_F32, 1, 4, 1, x, y), ISOBIT_ERROR_BACKEND,
                        "no kernel");
    }
}

static void every_kernel_ran(void) { check_modules_were_covered("maps"); }

TEST_MAIN(TEST(a_failure_leaves_the_input_intact), TEST(pinned_cases), TEST(random_maps),
          TEST(the_other_maps_and_the_reductions_are_declined), TEST(every_kernel_ran))
