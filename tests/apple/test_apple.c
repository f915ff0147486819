/* accelerate and metal, from the public calls down to the stand-ins and the kernels' text. Set-up
 * happens once in a process, so each scenario has a child of its own. */
#include <float.h>
#include <math.h>
#include <pthread.h>
#include <stdlib.h>
#include <unistd.h>

#include "../c/gemm_fixture.h"
#include "backends/metal/device.h"
#include "maps/envelope.h"
#include "numerics/elements.h"
#include "stand_ins.h"

#define ACCELERATE ISOBIT_BACKEND_ACCELERATE
#define METAL ISOBIT_BACKEND_METAL
#define GATE(name) ISOBIT_BIT(ISOBIT_GATE_##name)
#define ON ISOBIT_SWITCH_ON
#define OFF ISOBIT_SWITCH_OFF
#define AUTO ISOBIT_SWITCH_AUTO

static bool in_pairs; /* whether a job claims so much work that a launch takes two threadgroups */
static useconds_t delay;

/* NOLINTBEGIN(bugprone-reserved-identifier) */
__typeof__(isobit_metal_run_job) __real_isobit_metal_run_job, __wrap_isobit_metal_run_job;
isobit_status __wrap_isobit_metal_run_job(metal_job *job, void *arguments, size_t bytes,
                                          int64_t groups, int64_t work, isobit_context *context) {
    if (delay) usleep(delay);
    return __real_isobit_metal_run_job(job, arguments, bytes, groups,
                                       in_pairs ? INT64_C(1) << 35 : work, context);
}
/* NOLINTEND(bugprone-reserved-identifier) */

static void (*scenario)(void);

static void run_balanced(void) {
    scenario();
    stand_in_check_balance();
}

static void on_a_new_mac(void (*body)(void)) {
    scenario = body;
    check_in_child(run_balanced);
}

static void allow(isobit_backend backend, isobit_switch nax) {
    isobit_settings settings = {.struct_size = sizeof settings,
                                .threads = 3,
                                .backend = backend,
                                .fidelity = ISOBIT_FIDELITY_ENVELOPE,
                                .metal = ON,
                                .nax = nax};
    CHECK_OK(isobit_set_overrides(&settings));
}

static void plant(const char *faults) { setenv("STAND_IN_FAIL", faults, 1); }

static bool has_status(isobit_backend backend, uint64_t gates, const char *words) {
    isobit_readiness readiness = {.struct_size = sizeof readiness};
    CHECK_OK(isobit_backend_status(backend, &readiness));
    note("wanted '%s'; gates %#x: %s", words, (unsigned)readiness.gates, readiness.detail);
    return readiness.gates == gates && strstr(readiness.detail, words);
}

/* Any order sums small whole numbers exactly, so the result must have the reference's bits. */
static void round_matrix(const matrix *it) {
    for (int64_t member = 0; member < it->batch; member++)
        for (int64_t i = 0; i < it->rows; i++)
            for (int64_t j = 0; j < it->columns; j++)
                set(it, member, i, j, floor(30 * get(it, member, i, j)));
}

static fixture whole_product(isobit_precision precision, int64_t m, int64_t n, int64_t k,
                             int64_t batch, storage_order order) {
    fixture it = random_product(precision, m, n, k, batch, order, order, order);
    round_matrix(&it.a), round_matrix(&it.b), round_matrix(&it.c);
    it.args.alpha = 2, it.args.beta = random_bits() % 2 ? 3 : 0;
    if (it.args.beta == 0) fill_matrix(&it.c, NAN);
    return it;
}

/* Who took a small product, which must be right. */
static isobit_run multiply(void) {
    float a[] = {1, 2, 3, 4}, c[] = {1, 1, 1, 1};
    CHECK_OK(isobit_gemm_f32(2, 2, 2, 1, a, 2, 1, a, 2, 1, 1, c, 2, 1));
    CHECK(c[0] == 8 && c[1] == 11 && c[2] == 16 && c[3] == 23);
    return last_run();
}

static void check_refused(isobit_status status, const char *words) {
    float a[] = {1, 2, 3, 4}, c[] = {5, 5, 5, 5};
    CHECK_FAILS(isobit_gemm_f32(2, 2, 2, 1, a, 2, 1, a, 2, 1, 1, c, 2, 1), status, words);
    CHECK(c[0] == 5 && c[3] == 5);
}

static void multiply_on_metal(void) {
    for (int trial = 0; trial < scaled(60); trial++) {
        int64_t m = random_between(1, 140), n = random_between(1, 140);
        int64_t k = trial % 6 ? random_between(0, 40) : random_between(250, 290);
        fixture it = whole_product(ISOBIT_F32, m, n, k, trial % 4 ? 1 : 3, ANY_LAYOUT);
        it.args.part = (isobit_part)(trial % 5 < 3 ? 0 : random_between(1, 2));
        if (trial % 8 == 0) (trial % 16 ? &it.args.a_strides : &it.args.b_strides)->batch = 0;
        if (k && trial % 7 == 0) set(&it.a, 0, m - 1, k - 1, trial % 2 ? INFINITY : -NAN);
        isobit_packed *packed = NULL;
        if (trial % 9 == 3)
            CHECK_OK(isobit_pack(ISOBIT_F32, ISOBIT_OPERAND_A, m, k, it.a.data, it.a.strides.row,
                                 it.a.strides.column, &packed));
        if (trial % 9 == 6)
            CHECK_OK(isobit_pack(ISOBIT_F32, ISOBIT_OPERAND_B, k, n, it.b.data, it.b.strides.row,
                                 it.b.strides.column, &packed));
        it.args.packed = packed;
        compute_expected(&it);
        in_pairs = random_bits() % 2;
        for (isobit_switch nax = OFF; nax <= ON; nax++) {
            allow(METAL, nax);
            check_product(&it);
            CHECK(last_run().isa == (nax == ON ? ISOBIT_ISA_NAX : ISOBIT_ISA_AUTO));
        }
        isobit_packed_free(packed);
        free_fixture(&it);
    }
    CHECK(stand_in_launches("isobit_gemm_tiles") > 1 && stand_in_launches("isobit_gemm_nax") > 1);
    CHECK(stand_in_compilations("isobit_gemm_tiles") == 1);
}

static void metal_multiplies_in_any_layout(void) { on_a_new_mac(multiply_on_metal); }

static void multiply_on_accelerate(void) {
    int taken = 0;
    for (int trial = 0; trial < 200; trial++) {
        fixture it = whole_product(trial % 2 ? ISOBIT_F32 : ISOBIT_F64, random_between(1, 20),
                                   random_between(1, 20), random_between(1, 20), 2, ANY_LAYOUT);
        if (trial % 7 == 0) set(&it.a, 0, 0, 0, NAN);
        compute_expected(&it);
        allow(ISOBIT_BACKEND_AUTO, AUTO);
        check_product(&it);
        taken += last_run().backend == ACCELERATE;
        free_fixture(&it);
    }
    CHECK(taken > 20 && taken < 180);
}

static void accelerate_leads_where_cblas_can_express_the_product(void) {
    on_a_new_mac(multiply_on_accelerate);
    setenv("STAND_IN_OS", "12.7", 1); /* it has only the plain names */
    on_a_new_mac(multiply_on_accelerate);
    unsetenv("STAND_IN_OS");
    plant("cblas_sgemm");
    on_a_new_mac(multiply_on_accelerate);
    unsetenv("STAND_IN_FAIL");
}

static long double exact(isobit_formula formula, long double x, long double exponent) {
#define EXACT(FORMULA, name, ...)                                                                  \
    if (formula == ISOBIT_FORMULA_##FORMULA) return name##l(x);
    ISOBIT_GPU_MAPS(EXACT)
    return powl(x, exponent);
}

static void check_value(isobit_precision precision, double got, long double wanted) {
    const isobit_type *type = isobit_type_of(precision);
    double rounded = round_real(precision, (double)wanted);
    CHECK(isnan(rounded) ? isnan(got) && !signbit(got) : !signbit(got) == !signbit(rounded));
    if (isnan(rounded) || got == rounded) return;
    int scale = ilogbl(fmaxl(fabsl(wanted), type->smallest_normal));
    CHECK(fabsl(got - wanted) <=
          ldexpl(ISOBIT_MAP_ENVELOPE_ULPS, scale + 1 - type->significand_bits));
}

static double random_input(isobit_precision precision) {
    static const double specials[] = {NAN, INFINITY, 0, 1, 2, 3, 0.5, 1e-40, 1e-310, 88.7, 709.7};
    int64_t kind = random_between(0, 9), reach = ilogb(isobit_type_of(precision)->largest) + 5;
    double unit = 1 + (double)(random_bits() >> 12) * 0x1p-52;
    double size = kind == 0   ? specials[random_between(0, ISOBIT_COUNT(specials) - 1)]
                  : kind == 1 ? ldexp(unit, (int)random_between(-reach - 20, reach))
                              : ldexp(unit, (int)random_between(kind == 2 ? -28 : -4, 5));
    return random_bits() % 3 ? size : -size;
}

static void check_map(isobit_formula formula, isobit_precision precision, int64_t count,
                      int64_t x_step, int64_t exponent_step, bool in_place, int misalignment) {
    size_t bytes = (size_t)count * sizeof(double) + 8;
    char *memory = malloc(3 * bytes), *x = memory + misalignment, *exponents = x + bytes;
    CHECK(memory);
    char *y = exponents + bytes;
    for (int64_t i = 0; i < count; i++) {
        store_real(precision, x, i, random_input(precision));
        store_real(precision, exponents, i, random_input(precision));
    }
    const char *input = in_place ? memcpy(y, x, bytes - 8) : x;
    CHECK_OK(formula == ISOBIT_FORMULA_POW
                 ? isobit_pow(precision, count, input, x_step, exponents, exponent_step, y)
                 : isobit_map(formula, precision, count, input, y));
    for (int64_t i = 0; i < count; i++) {
        double value = load_real(precision, x, i * x_step), got = load_real(precision, y, i);
        double exponent = load_real(precision, exponents, i * exponent_step);
        note("formula %d, precision %d: %a, %a gave %a", formula, precision, value, exponent, got);
        check_value(precision, got, exact(formula, value, exponent));
    }
    free(memory);
}

static void check_maps(isobit_backend backend, isobit_precision precision, int misalignment) {
    allow(backend, AUTO);
    for (isobit_formula f = 1; isobit_find_formula(f); f++) {
        if (f == ISOBIT_FORMULA_GEMM || !isobit_backend_serves(backend, f, precision)) continue;
        check_map(f, precision, 0, 1, 1, false, 0);
        check_map(f, precision, scaled(f == ISOBIT_FORMULA_POW ? 70001 : 9001), 1, 1, false, 0);
        in_pairs = true;
        check_map(f, precision, 1100, 1, 1, true, misalignment);
        in_pairs = false;
    }
    for (int trial = 0; trial < scaled(30); trial++)
        check_map(ISOBIT_FORMULA_POW, precision, 1100, trial % 3 == 0, trial % 3 == 1, false,
                  misalignment);
}

static void apply_maps(void) {
    check_maps(ACCELERATE, ISOBIT_F32, 0);
    check_maps(ACCELERATE, ISOBIT_F64, 0);
    check_maps(METAL, ISOBIT_F32, 1);
}

static void maps_keep_the_bound_against_libm(void) { on_a_new_mac(apply_maps); }

static void the_envelope_of_maps_has_an_edge(void) {
    float x[] = {1}, y[] = {0};
    isobit_map_call call = {ISOBIT_FORMULA_SQRT, ISOBIT_F32, 1, x, NULL, 1, 0, y, NULL};
    static const struct {
        float x, y;
        bool within;
    } cases[] = {{1, 1 + 18 * FLT_EPSILON, true},
                 {1, 1 + 19 * FLT_EPSILON, false},
                 {1, NAN, false},
                 {-1, 0, false},
                 {-0.0F, 0, false},
                 {0x1p-140F, 0, false},
                 {INFINITY, FLT_MAX, false},
                 {0, FLT_TRUE_MIN, false}};
    for (int i = 0; i < ISOBIT_COUNT(cases); i++) {
        x[0] = cases[i].x, y[0] = cases[i].y;
        CHECK(isobit_map_within_envelope(&call) == cases[i].within);
    }
}

enum { SIDE = 1024, LARGE = 1 << 22 };
static float large[LARGE];

static void walk_the_chain(void) {
    CHECK(multiply().fidelity == ISOBIT_FIDELITY_IDENTICAL);
    CHECK(!stand_in_is_open("Accelerate") && !stand_in_is_open("libobjc"));
    allow(ISOBIT_BACKEND_AUTO, AUTO);
    CHECK(multiply().backend == ACCELERATE);
    CHECK_OK(isobit_map(ISOBIT_FORMULA_ERF, ISOBIT_F32, 100, large, large));
    CHECK(last_run().fidelity == ISOBIT_FIDELITY_IDENTICAL && !stand_in_is_open("libobjc"));

    CHECK(has_status(METAL, 0, "passed its self-check"));
    plant("idle isobit_gemm_tiles,idle isobit_map_elements"); /* too large for the twin */
    CHECK_OK(isobit_map(ISOBIT_FORMULA_ERF, ISOBIT_F32, LARGE, large, large));
    CHECK(last_run().backend == METAL);
    CHECK_OK(isobit_gemm_f32(SIDE, SIDE, SIDE, 1, large, 0, 1, large, SIDE, 1, 0,
                             large + SIDE * SIDE, SIDE, 1));
    CHECK(last_run().backend == METAL);
}

static void metal_takes_large_calls_that_accelerate_declines(void) { on_a_new_mac(walk_the_chain); }

static void decline(void) {
    setenv("STAND_IN_BYTES", "100000", 1);
    allow(METAL, OFF);
    double wide = 1;
    CHECK_FAILS(isobit_dot_f64(1, &wide, 1, &wide, 1, &wide), ISOBIT_ERROR_BACKEND, "precision");
    float y = 5;
    CHECK_FAILS(isobit_dot_f32(LARGE, large, 1, large, 1, &y), ISOBIT_ERROR_BACKEND, "too thin");
    CHECK_FAILS(isobit_dot_f32(1 << 25, large, 0, large, 0, &y), ISOBIT_ERROR_BACKEND, "2^24");
    CHECK_FAILS(isobit_dot_f32(400, large, 1, large, 1, &y), ISOBIT_ERROR_BACKEND, "largest buf");
    CHECK_FAILS(isobit_map(ISOBIT_FORMULA_EXP, ISOBIT_F32, 25001, large, large),
                ISOBIT_ERROR_BACKEND, "largest buffer");
    static const float flushed[][2] = {
        {0x1p-127F, 0x1p100F}, {0x1p100F, 0x1p-127F}, {0x1p-50F, 0x1p-51F}};
    for (int i = 0; i < ISOBIT_COUNT(flushed); i++)
        CHECK_FAILS(isobit_dot_f32(1, flushed[i], 1, flushed[i] + 1, 1, &y), ISOBIT_ERROR_BACKEND,
                    "flush");
    CHECK(y == 5);
    CHECK_OK(isobit_dot_f32(1, flushed[2], 1, flushed[2], 1, &y));
    CHECK(y == 0x1p-100F);

    plant("newBufferWithLength:options:");
    setenv("STAND_IN_AFTER", "2", 1);
    check_refused(ISOBIT_ERROR_MEMORY, "no memory");
    unsetenv("STAND_IN_FAIL");
    CHECK(multiply().backend == METAL);

    allow(ACCELERATE, OFF);
    CHECK_FAILS(isobit_map(ISOBIT_FORMULA_EXP, ISOBIT_F32, 1, (char *)large + 1, &y),
                ISOBIT_ERROR_BACKEND, "aligned");
}

static void a_declined_call_changes_nothing(void) { on_a_new_mac(decline); }

static const struct fault {
    isobit_backend backend;
    uint32_t gates;
    const char *name, *words;
} * fault,
    set_up_faults[] = {
        {ACCELERATE, GATE(LIBRARY), "Accelerate", "Accelerate.framework"},
        {ACCELERATE, GATE(LIBRARY), "cblas_dgemm,cblas_dgemm$NEWLAPACK", "has no cblas_sgemm"},
        {ACCELERATE, GATE(SELF_CHECK), "wrong cblas_sgemm", "wrong answer"},
        {ACCELERATE, GATE(SELF_CHECK), "wrong cblas_dgemm", "wrong answer"},
        {METAL, GATE(LIBRARY), "libobjc", "libobjc"},
        {METAL, GATE(LIBRARY), "Foundation", "Foundation.framework"},
        {METAL, GATE(LIBRARY), "CoreGraphics", "CoreGraphics.framework"},
        {METAL, GATE(LIBRARY), "Metal", "Metal.framework"},
        {METAL, GATE(LIBRARY), "sel_registerName", "no function sel_registerName"},
        {METAL, GATE(LIBRARY), "objc_getClass", "no function objc_getClass"},
        {METAL, GATE(LIBRARY), "objc_msgSend", "no function objc_msgSend"},
        {METAL, GATE(LIBRARY), "objc_msgSend_stret", "no function objc_msgSend_stret"},
        {METAL, GATE(LIBRARY), "MTLCopyAllDevices", "no function MTLCopyAllDevices"},
        {METAL, GATE(LIBRARY), "MTLCreateSystemDefaultDevice", "no function MTLCreateSystem"},
        {METAL, GATE(LIBRARY), "NSAutoreleasePool", "no class NSAutoreleasePool"},
        {METAL, GATE(LIBRARY), "NSString", "no class NSString"},
        {METAL, GATE(LIBRARY), "MTLCompileOptions", "no class MTLCompileOptions"},
        {METAL, 0, "listed device", "passed its self-check"},
        {METAL, GATE(DEVICE), "listed device,default device", "no GPU"},
        {METAL, GATE(DEVICE), "supportsFamily:", "no SIMD-group matrices"},
        {METAL, GATE(DEVICE), "newCommandQueue", "no command queue"},
        {METAL, GATE(SELF_CHECK), "stringWithUTF8String:", "did not compile"},
        {METAL, GATE(SELF_CHECK), "compile ordinary", "did not compile: error: planted"},
        {METAL, GATE(SELF_CHECK), "newFunctionWithName:", "the library lacks it"},
        {METAL, GATE(SELF_CHECK), "pipeline isobit_gemm_tiles", "isobit_gemm_tiles: planted"},
        {METAL, GATE(SELF_CHECK), "pipeline isobit_map_elements", "isobit_map_elements: planted"},
        {METAL, GATE(SELF_CHECK), "threadExecutionWidth", "groups of 32"},
        {METAL, GATE(SELF_CHECK), "maxTotalThreadsPerThreadgroup", "128 threads"},
        {METAL, GATE(SELF_CHECK), "newBufferWithLength:options:", "no memory"},
        {METAL, GATE(SELF_CHECK), "contents", "no memory"},
        {METAL, GATE(SELF_CHECK), "run isobit_gemm_tiles", "the GPU failed: planted"},
        {METAL, GATE(SELF_CHECK), "idle isobit_gemm_tiles", "wrong answer"},
        {METAL, GATE(SELF_CHECK), "idle isobit_map_elements", "from exp"},
        {METAL, GATE(SELF_CHECK) | GATE(POISONED), "run isobit_map_elements", "the GPU failed"},
};

static void fail_to_set_up(void) {
    plant(fault->name);
    allow(fault->backend, OFF);
    CHECK(has_status(fault->backend, fault->gates, fault->words));
    unsetenv("STAND_IN_FAIL");
    if (!fault->gates) return;
    check_refused(ISOBIT_ERROR_BACKEND, fault->words);
    allow(ISOBIT_BACKEND_AUTO, OFF);
    CHECK(multiply().backend != fault->backend);
}

static void each_failure_of_set_up_is_a_gate(void) {
    for (fault = set_up_faults; fault < set_up_faults + ISOBIT_COUNT(set_up_faults); fault++)
        on_a_new_mac(fail_to_set_up);
}

static void lose_functions(void) {
    plant("vvtanhf,wrong vvpow");
    allow(ACCELERATE, OFF);
    CHECK(has_status(ACCELERATE, 0, "but not vvtanhf, vvpow") && multiply().backend == ACCELERATE);
    double wide = 2;
    CHECK_FAILS(isobit_map(ISOBIT_FORMULA_TANH, ISOBIT_F32, 1, large, large), ISOBIT_ERROR_BACKEND,
                "tanh: self-check: ");
    CHECK_FAILS(isobit_pow(ISOBIT_F64, 1, &wide, 1, &wide, 1, &wide), ISOBIT_ERROR_BACKEND,
                "pow: self-check: ");
    CHECK_OK(isobit_map(ISOBIT_FORMULA_TANH, ISOBIT_F64, 1, &wide, &wide));
}

static void a_missing_or_wrong_vforce_function_costs_only_itself(void) {
    on_a_new_mac(lose_functions);
}

static void fail_in_a_named_call(void) {
    allow(METAL, strstr(fault->name, "nax") ? ON : OFF);
    multiply();
    plant(fault->name);
    check_refused(ISOBIT_ERROR_BACKEND, fault->words);
    unsetenv("STAND_IN_FAIL");
    CHECK(has_status(METAL, fault->gates, fault->words));
    check_refused(ISOBIT_ERROR_BACKEND, "poisoned");
}

/* In place, and in the second launch. */
static void fail_in_the_chain(void) {
    allow(ISOBIT_BACKEND_AUTO, OFF);
    CHECK(has_status(METAL, 0, "passed"));
    plant("run isobit_map_elements");
    setenv("STAND_IN_AFTER", "1", 1);
    in_pairs = true;
    float half = 0.5F, expected = 0;
    for (int i = 0; i < LARGE; i++) large[i] = half;
    CHECK_OK(isobit_map(ISOBIT_FORMULA_ERF, ISOBIT_F32, LARGE, large, large));
    CHECK(last_run().fidelity == ISOBIT_FIDELITY_IDENTICAL);
    CHECK_OK(isobit_map(ISOBIT_FORMULA_ERF, ISOBIT_F32, 1, &half, &expected));
    CHECK(large[0] == expected && large[LARGE - 1] == expected);
    CHECK(has_status(METAL, GATE(POISONED), "the GPU failed: planted"));
}

static void a_runtime_error_poisons_metal_and_the_call_goes_on(void) {
    static const struct fault faults[] = {
        {METAL, GATE(POISONED), "commandBuffer", "took no commands"},
        {METAL, GATE(POISONED), "computeCommandEncoder", "took no commands"},
        {METAL, GATE(POISONED), "run isobit_gemm_tiles", "the GPU failed: planted"},
        {METAL, GATE(POISONED), "run isobit_gemm_nax", "the GPU failed: planted"}};
    for (fault = faults; fault < faults + ISOBIT_COUNT(faults); fault++)
        on_a_new_mac(fail_in_a_named_call);
    on_a_new_mac(fail_in_the_chain);
}

static const struct mac {
    const char *os, *gpu, *faults;
    isobit_switch nax;
    const char *words;
} * mac,
    macs[] = {
        {"26.2", "applegpu_g17s", "", OFF, "NAX is off (override)"},
        {"26.1", "applegpu_g17s", "", ON, "NAX is off (OS)"},
        {"14.0", "applegpu_g13", "", AUTO, "NAX is off (OS)"},
        {"11.0", "applegpu_g13", "", AUTO, "NAX is off (OS)"},
        {"26.2", "applegpu_g17s", "compile nax", ON, "(no library): the kernels did not compile"},
        {"26.2", "applegpu_g16s", "compile nax", AUTO, "NAX is off (no library)"},
        {"26.2", "applegpu_g17s", "", ON, "NAX is active"},
        {"27.0", "applegpu_g17p", "", ON, "NAX is active (forced)"},
        {"26.2", "applegpu_g18p", "", AUTO, "NAX is off (unmeasured)"},
        {"26.2", "applegpu_g17p", "", AUTO, "NAX is off (generation)"},
        {"26.2", "applegpu_g17s", "pipeline isobit_gemm_nax", ON, "NAX is off (pipeline error)"},
        {"26.2", "applegpu_g17s", "relaxed matmul2d", ON, "(self-check): a wrong answer"},
        {"26.2", "applegpu_g17s", "run isobit_gemm_nax", ON, "(self-check): the GPU failed"},
};

static void decide_on_nax(void) {
    setenv("STAND_IN_OS", mac->os, 1), setenv("STAND_IN_GPU", mac->gpu, 1);
    plant(mac->faults);
    allow(METAL, mac->nax);
    isobit_isa expected = strstr(mac->words, "active") ? ISOBIT_ISA_NAX : ISOBIT_ISA_AUTO;
    CHECK(multiply().isa == expected);
    CHECK(mac->nax == ON || stand_in_compilations("isobit_gemm_nax") == 0);
    CHECK(has_status(METAL, 0, mac->words));
    unsetenv("STAND_IN_FAIL"); /* a failure is for good */
    CHECK(multiply().isa == expected && has_status(METAL, 0, mac->words));
}

static void without_nax_the_ordinary_kernel_serves(void) {
    for (mac = macs; mac < macs + ISOBIT_COUNT(macs); mac++) on_a_new_mac(decide_on_nax);
}

static void be_a_forked_child(void) {
    CHECK(has_status(METAL, GATE(FORKED), "fork") && has_status(ACCELERATE, GATE(FORKED), "fork"));
    CHECK(isobit_device_count() == 0);
    check_refused(ISOBIT_ERROR_BACKEND, "forked");
    allow(ISOBIT_BACKEND_AUTO, ON);
    CHECK(multiply().backend != ACCELERATE);
}

static void *multiply_often(void *nax) {
    allow(METAL, *(const isobit_switch *)nax);
    for (int i = 0; i < 5; i++) CHECK(multiply().backend == METAL);
    return NULL;
}

static void share_and_fork(void) {
    static isobit_switch settings[] = {ON, OFF, ON, AUTO};
    pthread_t threads[ISOBIT_COUNT(settings)];
    for (int i = 0; i < ISOBIT_COUNT(threads); i++)
        CHECK(pthread_create(&threads[i], NULL, multiply_often, &settings[i]) == 0);
    for (int i = 0; i < ISOBIT_COUNT(threads); i++) CHECK(pthread_join(threads[i], NULL) == 0);
    allow(METAL, ON);
    check_in_child(be_a_forked_child);
    CHECK(multiply().backend == METAL);
}

static void threads_share_the_gpu_and_a_child_goes_without(void) { on_a_new_mac(share_and_fork); }

static int stop(double fraction, void *user) { return (void)fraction, (void)user, 1; }

static void cancel(void) {
    allow(METAL, OFF);
    multiply();
    int before = stand_in_launches("isobit_map_elements");
    in_pairs = true, delay = 60000;
    isobit_set_progress(stop, NULL);
    CHECK(isobit_map(ISOBIT_FORMULA_EXP, ISOBIT_F32, 1000, large, large) == ISOBIT_CANCELLED);
    CHECK(stand_in_launches("isobit_map_elements") == before + 1 && large[0] == 0);
    CHECK(has_status(METAL, 0, "passed"));
}

static void a_call_stops_between_launches(void) { on_a_new_mac(cancel); }

TEST_MAIN(TEST(metal_multiplies_in_any_layout),
          TEST(accelerate_leads_where_cblas_can_express_the_product),
          TEST(maps_keep_the_bound_against_libm), TEST(the_envelope_of_maps_has_an_edge),
          TEST(metal_takes_large_calls_that_accelerate_declines),
          TEST(a_declined_call_changes_nothing), TEST(each_failure_of_set_up_is_a_gate),
          TEST(a_missing_or_wrong_vforce_function_costs_only_itself),
          TEST(a_runtime_error_poisons_metal_and_the_call_goes_on),
          TEST(without_nax_the_ordinary_kernel_serves),
          TEST(threads_share_the_gpu_and_a_child_goes_without), TEST(a_call_stops_between_launches))
