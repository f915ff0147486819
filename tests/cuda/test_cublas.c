/* The cublas backend's calls, against a stand-in. Small integers make any order of a sum exact. */
#include <math.h>
#include <stdlib.h>

#include "cli/command.h"
#include "cuda_fixture.h"
#include "gemm_fixture.h"

static void allow_envelope(isobit_backend backend) {
    isobit_settings settings = {
        .struct_size = sizeof settings, .backend = backend, .fidelity = ISOBIT_FIDELITY_ENVELOPE};
    CHECK_OK(isobit_set_overrides(&settings));
}

static void fill_with_integers(const matrix *it) {
    for (int64_t index = 0; index < it->batch * it->rows * it->columns; index++)
        set(it, index / it->columns / it->rows, index / it->columns % it->rows, index % it->columns,
            (double)random_between(1, 9));
}

static fixture integer_product(int64_t m, int64_t n, int64_t k, int64_t batch,
                               storage_order order) {
    fixture it = random_product(random_bits() % 2 ? ISOBIT_F32 : ISOBIT_F64, m, n, k, batch, order,
                                order, order);
    fill_with_integers(&it.a), fill_with_integers(&it.b), fill_with_integers(&it.c);
    if (k && random_bits() % 4 == 0) set(&it.a, 0, 0, 0, -NAN);
    it.args.alpha = 2, it.args.beta = (double)random_between(0, 1) * 3;
    compute_expected(&it);
    return it;
}

static void fails_its_self_check(void) {
    setenv("STAND_IN_TF32", "1", true);
    isobit_readiness readiness = {.struct_size = sizeof readiness};
    CHECK_OK(isobit_backend_status(ISOBIT_BACKEND_CUBLAS, &readiness));
    CHECK(readiness.gates == ISOBIT_BIT(ISOBIT_GATE_SELF_CHECK) &&
          strstr(readiness.detail, "TF32"));
}

static void a_library_that_uses_tf32_never_serves(void) { check_in_child(fails_its_self_check); }

static isobit_status multiply_in_place(void) {
    static fixture it;
    isobit_backend backend = current_settings().backend;
    if (!it.before) {
        it = integer_product(5, 6, 7, 1, ROWS);
        int64_t calls = stand_in.calls_to_error;
        stand_in.calls_to_error = 0; /* not in the set-up */
        isobit_backend_status(ISOBIT_BACKEND_CUBLAS,
                              &(isobit_readiness){sizeof(isobit_readiness), 0, ""});
        stand_in.calls_to_error = calls;
    }
    allow_envelope(backend == ISOBIT_BACKEND_AUTO ? backend : ISOBIT_BACKEND_CUBLAS);
    isobit_status status = isobit_gemm(&it.args);
    CHECK(status || memcmp(it.c.first, it.expected, it.c.bytes) == 0);
    CHECK(!status || it.args.beta == 0 || memcmp(it.c.first, it.before, it.c.bytes) == 0);
    memcpy(it.c.first, it.before, it.c.bytes);
    return status;
}

static void a_failure_leaves_the_operands_intact(void) { check_failures(multiply_in_place); }

static void any_layout_is_right_or_declined(void) {
    int served = 0, count = scaled(300);
    for (int i = 0; i < count; i++) {
        fixture it =
            integer_product(random_between(1, 9), random_between(1, 9), random_between(0, 9),
                            random_between(1, 3), i % 3 == 0 ? ANY_LAYOUT : (storage_order)(i % 2));
        allow_envelope(ISOBIT_BACKEND_CUBLAS);
        isobit_status status = isobit_gemm(&it.args);
        CHECK(!status || (i % 3 == 0 && strstr(isobit_last_error(), "strides")));
        CHECK(memcmp(it.c.first, status ? it.before : it.expected, it.c.bytes) == 0);
        served += !status && i % 3 == 0;
        free_fixture(&it);
    }
    CHECK(served > count / 30 || is_reduced_run());
}

static void resident_data_goes_to_cublas_only_where_envelope_is_allowed(void) {
    float x[] = {1, 2, 3, 4};
    isobit_buffer *buffer = resident_copy(x, sizeof x);
    float *there = isobit_buffer_address(buffer);
    CHECK_OK(isobit_gemm_f32(2, 2, 2, 1, there, 2, 1, x, 2, 1, 0, there, 2, 1));
    CHECK(last_run().backend == ISOBIT_BACKEND_CUDA &&
          holds(buffer, (float[]){7, 10, 15, 22}, sizeof x));

    allow_envelope(ISOBIT_BACKEND_AUTO);
    void *stream = NULL;
    CHECK(cuStreamCreate(&stream, 1) == 0);
    isobit_cuda_set_stream(stream);
    CHECK_OK(isobit_gemm_f32(2, 2, 2, 1, there, 2, 1, there, 2, 1, 0, there, 2, 1));
    CHECK(last_run().backend == ISOBIT_BACKEND_CUBLAS &&
          last_run().fidelity == ISOBIT_FIDELITY_ENVELOPE);
    CHECK(holds(buffer, (float[]){199, 290, 435, 634}, sizeof x));

    CHECK_OK(isobit_gemm_f32(2, 2, 2, 1, x + 3, -2, -1, x, 2, 1, 0, there, 2, 1));
    CHECK(last_run().backend == ISOBIT_BACKEND_CUDA &&
          holds(buffer, (float[]){13, 20, 5, 8}, sizeof x));
    isobit_cuda_set_stream(NULL);
    isobit_buffer_free(buffer);
}

TEST_MAIN(TEST(a_library_that_uses_tf32_never_serves), TEST(a_failure_leaves_the_operands_intact),
          TEST(any_layout_is_right_or_declined),
          TEST(resident_data_goes_to_cublas_only_where_envelope_is_allowed))
