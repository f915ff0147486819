/* Wave passes report from all their long steps, and lose nothing when they are cancelled. The clock
 * makes every report due, as in test_progress.c. */
#include "check.h"

enum { SIDE = 2, SHOTS = 3, SOURCES = 200, NT = 4 };

static float currents[SHOTS * SOURCES * NT], traces[SHOTS * NT];

static isobit_wave_problem problem_with(int64_t shots, int64_t sources) {
    static const int64_t points[SHOTS * SOURCES * 2];
    static const float eps_r[SIDE * SIDE] = {1, 2, 3, 4};
    for (int i = 0; i < SHOTS * SOURCES * NT; i++) currents[i] = (float)(1 + i % 7);
    return (isobit_wave_problem){.struct_size = sizeof(isobit_wave_problem),
                                 .precision = ISOBIT_F32,
                                 .axes = 2,
                                 .order = 2,
                                 .shape = {SIDE, SIDE},
                                 .spacing = {0.01, 0.01},
                                 .dt = 1e-11,
                                 .substeps = 2,
                                 .eps_r = eps_r,
                                 .shots = shots,
                                 .sources = sources,
                                 .receivers = 1,
                                 .nt = NT,
                                 .source_points = points,
                                 .receiver_points = points,
                                 .currents = currents};
}

static int count_down(double fraction, void *left) {
    (void)fraction;
    return --*(int *)left == 0;
}

/* The grid gives far fewer reports than these. A backward pass resamples each way. */
static void resampling_can_be_cancelled_at_any_source(void) {
    isobit_wave_problem p = problem_with(1, SOURCES);
    isobit_wave_linearization *linearization = NULL;
    CHECK_OK(isobit_wave_linearize(&p, NULL, traces, NULL, &linearization));
    int left = SOURCES;
    isobit_set_progress(count_down, &left);
    CHECK_FAILS(
        isobit_wave_forward(
            &p, &(isobit_wave_forward_args){sizeof(isobit_wave_forward_args), .traces = traces}),
        ISOBIT_CANCELLED, "cancelled");
    left = 2 * SOURCES;
    CHECK_FAILS(isobit_wave_born(&p, NULL, NULL, currents, traces), ISOBIT_CANCELLED, "cancelled");
    left = 2 * SOURCES;
    CHECK_FAILS(isobit_wave_backward(linearization, currents, NULL, NULL, currents + SOURCES * NT),
                ISOBIT_CANCELLED, "cancelled");
    isobit_set_progress(NULL, NULL);
    isobit_wave_linearization_free(linearization);
}

static void cancel_at_each_report(isobit_backend backend) {
    static char start[4096], end[sizeof start], state[sizeof start];
    isobit_wave_problem p = problem_with(SHOTS, 1);
    isobit_wave_details details = {.struct_size = sizeof details};
    CHECK_OK(isobit_wave_describe(&p, &details));
    CHECK(details.state_bytes <= (int64_t)sizeof start);
    isobit_wave_forward_args args = {sizeof args, traces, .stop = 2, .final_state = start,
                                     .state_bytes = details.state_bytes};
    use(backend, ISOBIT_ISA_AUTO, 1);
    CHECK_OK(isobit_wave_forward(&p, &args));
    args.start = 2, args.stop = NT, args.initial_state = start, args.final_state = end;
    CHECK_OK(isobit_wave_forward(&p, &args));
    CHECK(memcmp(start, end, sizeof start) != 0);

    args.initial_state = args.final_state = memcpy(state, start, sizeof state);
    int reports = 0;
    for (isobit_status status = ISOBIT_CANCELLED; status == ISOBIT_CANCELLED;) {
        int left = ++reports;
        isobit_set_progress(count_down, &left);
        status = isobit_wave_forward(&p, &args);
        isobit_set_progress(NULL, NULL);
        CHECK(memcmp(state, status == ISOBIT_CANCELLED ? start : end, sizeof state) == 0);
    }
    CHECK(reports > SHOTS);
}

static void a_cancelled_run_leaves_the_state_that_it_would_replace(void) {
    cancel_at_each_report(ISOBIT_BACKEND_REFERENCE);
    cancel_at_each_report(ISOBIT_BACKEND_AUTO);
}

TEST_MAIN(TEST(resampling_can_be_cancelled_at_any_source),
          TEST(a_cancelled_run_leaves_the_state_that_it_would_replace))
