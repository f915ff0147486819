/* What only a C caller of the wave functions can get wrong, or see. */
#include <fenv.h>
#include <math.h>

#include "check.h"

enum { NX = 6, NY = 5, NT = 12 };

static float eps_r[NX * NY], currents[NT], traces[NT];

static isobit_wave_problem small_problem(void) {
    static const int64_t points[] = {2, 2, 3, 2};
    for (int i = 0; i < NX * NY; i++) eps_r[i] = 1 + (float)(i % 3);
    for (int n = 0; n < NT; n++) currents[n] = (float)(n % 4), traces[n] = 7;
    return (isobit_wave_problem){.struct_size = sizeof(isobit_wave_problem),
                                 .precision = ISOBIT_F32,
                                 .axes = 2,
                                 .order = 2,
                                 .shape = {NX, NY},
                                 .spacing = {0.01, 0.01},
                                 .dt = 1e-11,
                                 .layers = {{.width = 2}, {.width = 3}},
                                 .eps_r = eps_r,
                                 .shots = 1,
                                 .sources = 1,
                                 .receivers = 1,
                                 .nt = NT,
                                 .source_points = points,
                                 .receiver_points = points + 2,
                                 .currents = currents};
}

static const isobit_wave_forward_args plain = {.struct_size = sizeof plain, .traces = traces};

#define CHECK_REFUSED(change, status, words)                                                       \
    do {                                                                                           \
        isobit_wave_problem p = small_problem();                                                   \
        isobit_wave_forward_args args = plain;                                                     \
        change;                                                                                    \
        CHECK_FAILS(isobit_wave_forward(&p, &args), status, words);                                \
        CHECK(traces[0] == 7 && traces[NT - 1] == 7);                                              \
    } while (0)

static void refusals_leave_the_traces(void) {
    CHECK_REFUSED(p.eps_r = NULL, ISOBIT_ERROR_ARGUMENT, "eps_r is null");
    CHECK_REFUSED(p.currents = NULL, ISOBIT_ERROR_ARGUMENT, "currents is null");
    CHECK_REFUSED(p.source_points = NULL, ISOBIT_ERROR_ARGUMENT, "source_points is null");
    CHECK_REFUSED(p.poles = 1, ISOBIT_ERROR_ARGUMENT, "pole_times is null");
    CHECK_REFUSED(p.axes = 4, ISOBIT_ERROR_ARGUMENT, "4 axes");
    CHECK_REFUSED(p.struct_size = 0, ISOBIT_ERROR_ARGUMENT, "struct_size");
    CHECK_REFUSED(p.substeps = -2, ISOBIT_ERROR_ARGUMENT, "substeps is -2");
    CHECK_REFUSED(p.shape[0] = p.shape[1] = INT64_C(1) << 40, ISOBIT_ERROR_LIMIT, "2^40 cells");
    CHECK_REFUSED(p.shots = p.nt = INT64_C(1) << 40, ISOBIT_ERROR_LIMIT, "2^48 samples");
    CHECK_REFUSED(p.layers[0].width = INT64_C(1) << 37, ISOBIT_ERROR_MEMORY, "this machine has");
    CHECK_REFUSED(args.traces = NULL, ISOBIT_ERROR_ARGUMENT, "traces is null");
    CHECK_REFUSED(args.stop = NT + 1, ISOBIT_ERROR_ARGUMENT, "stop (13)");
    CHECK_REFUSED(args.snapshot_count = 1, ISOBIT_ERROR_ARGUMENT, "null");
    CHECK_REFUSED(args.final_state = traces, ISOBIT_ERROR_ARGUMENT, "state_bytes is 0");

    isobit_wave_problem p = small_problem();
    isobit_wave_keeping keeping = {.struct_size = sizeof keeping, .storage = 9};
    isobit_wave_linearization *it = NULL;
    CHECK_FAILS(isobit_wave_linearize(&p, &keeping, traces, NULL, &it), ISOBIT_ERROR_ARGUMENT,
                "storage 9");
    keeping = (isobit_wave_keeping){
        .struct_size = sizeof keeping, .storage = ISOBIT_WAVE_STORAGE_DISK, .folder = "/no/such"};
    CHECK_FAILS(isobit_wave_linearize(&p, &keeping, traces, NULL, &it), ISOBIT_ERROR_IO,
                "/no/such");
    CHECK(!it && traces[0] == 7);
    CHECK_FAILS(isobit_wave_backward(it, traces, NULL, NULL, NULL), ISOBIT_ERROR_ARGUMENT, "null");
}

static bool have_same_bits(const void *a, const void *b, size_t bytes) {
    return memcmp(a, b, bytes) == 0;
}

static void a_linearization_stands_alone_and_gives_any_one_gradient(void) {
    isobit_wave_problem p = small_problem();
    isobit_wave_linearization *it = NULL;
    float all[2][NX * NY], one[NX * NY], by_current[2][NT];
    CHECK_OK(isobit_wave_linearize(&p, NULL, traces, NULL, &it));
    CHECK_OK(isobit_wave_backward(it, traces, all[0], all[1], by_current[0]));
    for (int n = 0; n < NT; n++) currents[n] = eps_r[n] = NAN;
    CHECK_OK(isobit_wave_backward(it, traces, NULL, one, NULL));
    CHECK_OK(isobit_wave_backward(it, traces, NULL, NULL, by_current[1]));
    isobit_wave_linearization_free(it);
    CHECK(one[2 * NY + 2] != 0 && have_same_bits(one, all[1], sizeof one));
    CHECK(by_current[0][1] != 0 && have_same_bits(by_current[0], by_current[1], sizeof traces));
}

static void the_rounding_mode_changes_nothing(void) {
    isobit_wave_problem p = small_problem();
    float expected[NT];
    double pulses[2][NT];
    for (int upward = 0; upward < 2; upward++) {
        memcpy(expected, traces, sizeof traces);
        fesetround(upward ? FE_UPWARD : FE_TONEAREST);
        CHECK_OK(isobit_wave_forward(&p, &plain));
        CHECK_OK(isobit_wave_ricker(1e10, 5e-11, 1e-11, NT, pulses[upward]));
    }
    CHECK(fegetround() == FE_UPWARD);
    fesetround(FE_TONEAREST);
    CHECK(traces[NT - 1] != 0 && have_same_bits(traces, expected, sizeof traces));
    CHECK(have_same_bits(pulses[0], pulses[1], sizeof pulses[0]));
}

TEST_MAIN(TEST(refusals_leave_the_traces),
          TEST(a_linearization_stands_alone_and_gives_any_one_gradient),
          TEST(the_rounding_mode_changes_nothing))
