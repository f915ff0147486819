/* Manifests, chains and the choice of kernel. It holds for any build, on any machine. */
#include "check.h"
#include "cli/command.h"
#include "runtime/dispatch.h"
#include "verify/cases.h"

#define EACH_BACKEND(b) for (isobit_backend b = ISOBIT_BACKEND_REFERENCE; NAME(BACKEND, b); (b)++)
#define EACH_FORMULA(f) for (isobit_formula f = 1; NAME(FORMULA, f); (f)++)

static const int64_t shape[] = {1, 1, 1};

static isobit_manifest manifest_of(isobit_backend backend) {
    isobit_manifest manifest = {.struct_size = sizeof manifest};
    CHECK_OK(isobit_backend_manifest(backend, &manifest));
    return manifest;
}

static isobit_status multiply(void) {
    float x = 2, y = 0;
    return isobit_dot_f32(1, &x, 1, &x, 1, &y);
}

static void chains_hold_the_offered_backends_that_cover_the_formula(void) {
    EACH_FORMULA(formula) {
        int32_t length = 0;
        while (isobit_chain(formula, length)) length++;
        CHECK(isobit_chain(formula, length - 1) == ISOBIT_BACKEND_REFERENCE);
        CHECK(find_cases(formula)->case_count > 0);
        EACH_BACKEND(backend) {
            isobit_coverage coverage = {.struct_size = sizeof coverage};
            CHECK_OK(isobit_backend_coverage(backend, formula, &coverage));
            int appearances = 0;
            for (int32_t i = 0; i < length; i++) appearances += isobit_chain(formula, i) == backend;
            CHECK(appearances ==
                  (coverage.fidelity && manifest_of(backend).dispatch == ISOBIT_DISPATCH_OFFERED));
            for (isobit_precision precision = 0; precision <= ISOBIT_F64 + 1; precision++) {
                int32_t serves = isobit_backend_serves(backend, formula, precision);
                CHECK(serves == (int32_t)(coverage.precisions >> precision & 1));
                CHECK(serves <=
                      isobit_backend_serves(ISOBIT_BACKEND_REFERENCE, formula, precision));
            }
        }
    }
}

static void every_backend_answers_every_question(void) {
    EACH_BACKEND(backend) {
        isobit_manifest manifest = manifest_of(backend);
        isobit_readiness readiness = {.struct_size = sizeof readiness};
        CHECK_OK(isobit_backend_status(backend, &readiness));
        CHECK(*manifest.summary && *manifest.claim && *manifest.needs && *manifest.verification);
        CHECK((readiness.gates >> ISOBIT_GATE_NOT_COMPILED & 1) != (uint64_t)manifest.compiled);
        CHECK(!readiness.gates || *readiness.detail);
    }
    CHECK(isobit_backend_serves(ISOBIT_BACKEND_SIMD, ISOBIT_FORMULA_GEMM, ISOBIT_F64));
    isobit_manifest manifest = {.struct_size = sizeof manifest};
    CHECK_FAILS(isobit_backend_manifest(ISOBIT_BACKEND_AUTO, &manifest), ISOBIT_ERROR_ARGUMENT,
                "not a concrete backend");
}

static void explain_agrees_with_what_runs(void) {
    for (int trial = 0; trial < 200; trial++) {
        isobit_settings settings = {.struct_size = sizeof settings,
                                    .backend = (isobit_backend)random_between(1, 4),
                                    .isa = (isobit_isa)random_between(1, 6),
                                    .fidelity = (isobit_fidelity)random_between(1, 2)};
        CHECK_OK(isobit_set_overrides(&settings));
        isobit_offer taker = {0};
        for (int32_t position = 0; isobit_chain(ISOBIT_FORMULA_GEMM, position); position++) {
            isobit_offer offer = {.struct_size = sizeof offer};
            CHECK_OK(isobit_explain(ISOBIT_FORMULA_GEMM, ISOBIT_F32, shape, 3, position, &offer));
            CHECK(*offer.reason);
            if (offer.verdict != ISOBIT_VERDICT_TAKES) continue;
            CHECK(!taker.backend);
            taker = offer;
        }
        CHECK(multiply() == (taker.backend ? ISOBIT_OK : ISOBIT_ERROR_BACKEND));
        isobit_run run = last_run();
        if (taker.backend)
            CHECK(run.backend == taker.backend && run.isa == taker.isa &&
                  run.fidelity == taker.fidelity && run.fidelity <= settings.fidelity);
    }
}

static void a_named_backend_never_falls_back(void) {
    use(ISOBIT_BACKEND_SIMD, ISOBIT_ISA_SCALAR, 1);
    CHECK_FAILS(multiply(), ISOBIT_ERROR_BACKEND, "the simd backend was named");
    const char *why = isobit_last_error();
    CHECK(strstr(why, "override") || strstr(why, "platform") || strstr(why, "not compiled"));
    use(ISOBIT_BACKEND_AUTO, ISOBIT_ISA_SCALAR, 1);
    CHECK_OK(multiply());
    CHECK(last_run().backend == ISOBIT_BACKEND_REFERENCE);
}

static isobit_status never_runs(const void *call, isobit_context *context) {
    (void)call, (void)context;
    return ISOBIT_ERROR_BACKEND;
}

static isobit_kernel_fn *const never_run[ISOBIT_TYPE_SLOTS] = {
    [ISOBIT_F32] = never_runs, [ISOBIT_F64] = never_runs};

/* The real table with every kernel compiled in, so that any machine can be replayed on any. */
static isobit_isa replayed_choice(uint32_t isas, isobit_isa cap, isobit_fidelity fidelity,
                                  const char *words) {
    isobit_backend_entry simd = *isobit_find_backend(ISOBIT_BACKEND_SIMD);
    static isobit_kernel kernels[1024];
    CHECK(simd.kernel_count <= ISOBIT_COUNT(kernels));
    for (int i = 0; i < simd.kernel_count; i++)
        kernels[i] = simd.kernels[i], kernels[i].run = never_run;
    simd.kernels = kernels, simd.compiled = true;
    isobit_hardware profile = {.isas = isas | ISOBIT_BIT(ISOBIT_ISA_SCALAR), .cores = 1};
    isobit_settings variables = {.isa = ISOBIT_ISA_SCALAR, .fidelity = fidelity};
    isobit_settings overrides = {.isa = cap};
    isobit_conditions conditions = isobit_derive_conditions(&profile, &variables, &overrides);
    isobit_request request = {ISOBIT_FORMULA_GEMM, ISOBIT_F32, shape, ISOBIT_ON_HOST};
    const isobit_kernel *kernel = isobit_choose_kernel(&simd, &request, &conditions);
    if (kernel) return kernel->isa;
    char reason[256] = "";
    isobit_describe_refusal(&simd, &request, &conditions, reason, sizeof reason);
    CHECK(strstr(reason, words) == reason);
    return 0;
}

static void the_choice_is_a_function_of_profile_and_settings(void) {
    uint32_t avx = ISOBIT_BIT(ISOBIT_ISA_AVX), avx2 = avx | ISOBIT_BIT(ISOBIT_ISA_AVX2);
    uint32_t avx512 = avx2 | ISOBIT_BIT(ISOBIT_ISA_AVX512), neon = ISOBIT_BIT(ISOBIT_ISA_NEON);
    isobit_fidelity envelope = ISOBIT_FIDELITY_ENVELOPE;
    CHECK(replayed_choice(avx512, ISOBIT_ISA_AUTO, 0, "") == ISOBIT_ISA_AVX512);
    CHECK(replayed_choice(avx512, ISOBIT_ISA_AVX2, 0, "") == ISOBIT_ISA_AVX2);
    CHECK(replayed_choice(avx2, ISOBIT_ISA_AUTO, envelope, "") == ISOBIT_ISA_AVX2);
    CHECK(replayed_choice(avx, ISOBIT_ISA_AUTO, envelope, "") == ISOBIT_ISA_AVX);
    CHECK(replayed_choice(neon, ISOBIT_ISA_AUTO, 0, "") == ISOBIT_ISA_NEON);
    CHECK(replayed_choice(avx, ISOBIT_ISA_AUTO, 0, "fidelity") == 0);
    CHECK(replayed_choice(0, ISOBIT_ISA_AUTO, envelope, "platform") == 0);
    CHECK(replayed_choice(avx512, ISOBIT_ISA_DEFAULT, 0, "override") == 0);
}

static void bad_overrides_change_nothing(void) {
    use(ISOBIT_BACKEND_REFERENCE, ISOBIT_ISA_AUTO, 3);
    isobit_settings bad = {.struct_size = sizeof bad, .threads = ISOBIT_MAX_THREADS + 1};
    CHECK_FAILS(isobit_set_overrides(&bad), ISOBIT_ERROR_ARGUMENT, "threads");
    bad.threads = 0, bad.isa = 77;
    CHECK_FAILS(isobit_set_overrides(&bad), ISOBIT_ERROR_ARGUMENT, "isa 77");
    CHECK(current_settings().threads == 3);
}

TEST_MAIN(TEST(chains_hold_the_offered_backends_that_cover_the_formula),
          TEST(every_backend_answers_every_question), TEST(explain_agrees_with_what_runs),
          TEST(a_named_backend_never_falls_back),
          TEST(the_choice_is_a_function_of_profile_and_settings),
          TEST(bad_overrides_change_nothing))
