/* Every Maxwell pass on the host twin, against the reference. */
#include <math.h>
#include <stdio.h>

#include "cuda_fixture.h"
#include "wave/passes.h"
#include "wave_fixture.h"

enum { ARENA_BYTES = 32 << 20, MAX_BUFFERS = 40 };

static _Alignas(ISOBIT_CACHE_LINE) char arena_block[ARENA_BYTES];
static wave_arena arena = {arena_block, 0};

typedef enum result {
    FIRST,
    REST,
    PICTURES,
    STATE,
    TRACES,
    EPS_R,
    SIGMA,
    CURRENTS,
    BORN,
    RESULTS
} result;

typedef struct results {
    char *arrays[RESULTS];
    int64_t bytes[RESULTS];
} results;

/* A sample, and how its passes are run. */
typedef struct trial {
    sample sample;
    isobit_wave_keeping keeping;
    int64_t cut, pictures[2], picture_count;
    bool wants[RESULTS];
    results expected;
} trial;

static const isobit_wave_field picture_fields[] = {ISOBIT_WAVE_FIELD_HY, ISOBIT_WAVE_FIELD_EZ};

static results carve_results(const trial *it) {
    const isobit_wave_problem *p = &it->sample.problem;
    isobit_wave_details details = {.struct_size = sizeof details};
    CHECK_OK(isobit_wave_describe(p, &details));
    int64_t size = isobit_element_size(p->precision), cells = it->sample.cells * size;
    int64_t each_sample = p->shots * p->receivers * size;
    results out = {.bytes = {each_sample * it->cut, each_sample * (p->nt - it->cut),
                             p->shots * it->picture_count * 2 * cells, details.state_bytes,
                             each_sample * p->nt, cells, cells,
                             p->shots * p->sources * p->nt * size, each_sample * p->nt}};
    for (int i = 0; i < RESULTS; i++) {
        out.arrays[i] = wave_carve(&arena, out.bytes[i], 1);
        CHECK(arena.used <= ARENA_BYTES);
        memset(out.arrays[i], 0x5A, (size_t)out.bytes[i]);
    }
    return out;
}

static isobit_status run_first(const trial *it, const results *out) {
    return isobit_wave_forward(
        &it->sample.problem,
        &(isobit_wave_forward_args){.struct_size = sizeof(isobit_wave_forward_args),
                                    .traces = out->arrays[FIRST],
                                    .stop = it->cut,
                                    .final_state = out->arrays[STATE],
                                    .state_bytes = out->bytes[STATE]});
}

static isobit_wave_forward_args rest_args(const trial *it, const results *out) {
    return (isobit_wave_forward_args){.struct_size = sizeof(isobit_wave_forward_args),
                                      .traces = out->arrays[REST],
                                      .start = it->cut,
                                      .snapshot_count = it->picture_count,
                                      .snapshot_field_count = 2,
                                      .snapshot_samples = it->pictures,
                                      .snapshot_fields = picture_fields,
                                      .snapshots = out->arrays[PICTURES],
                                      .initial_state = out->arrays[STATE],
                                      .final_state = out->arrays[STATE],
                                      .state_bytes = out->bytes[STATE]};
}

static isobit_status run_rest(const trial *it, const results *out) {
    isobit_wave_forward_args args = rest_args(it, out);
    return isobit_wave_forward(&it->sample.problem, &args);
}

static isobit_status run_linearize(const trial *it, const results *out,
                                   isobit_wave_linearization **made) {
    return isobit_wave_linearize(&it->sample.problem, &it->keeping, out->arrays[TRACES], NULL,
                                 made);
}

static isobit_status run_backward(const trial *it, const results *out,
                                  const isobit_wave_linearization *made) {
    return isobit_wave_backward(made, it->sample.weights,
                                it->wants[EPS_R] ? out->arrays[EPS_R] : NULL,
                                it->wants[SIGMA] ? out->arrays[SIGMA] : NULL,
                                it->wants[CURRENTS] ? out->arrays[CURRENTS] : NULL);
}

static isobit_status run_born(const trial *it, const results *out) {
    const isobit_wave_problem *p = &it->sample.problem;
    return isobit_wave_born(p, it->wants[EPS_R] ? p->eps_r : NULL,
                            it->wants[SIGMA] ? p->sigma : NULL,
                            it->wants[CURRENTS] ? p->currents : NULL, out->arrays[BORN]);
}

static void run_all(const trial *it, const results *out) {
    isobit_wave_linearization *made = NULL;
    CHECK_OK(run_first(it, out));
    CHECK_OK(run_rest(it, out));
    CHECK_OK(run_linearize(it, out, &made));
    CHECK_OK(run_backward(it, out, made));
    isobit_wave_linearization_free(made);
    CHECK_OK(run_born(it, out));
}

static void check_results(const trial *it, const results *got, result first, result last) {
    for (result i = first; i <= last; i++) {
        note("result %d, %d-D, order %d", (int)i, it->sample.problem.axes,
             it->sample.problem.order);
        CHECK(memcmp(got->arrays[i], it->expected.arrays[i], (size_t)got->bytes[i]) == 0);
    }
}

static void compute_expected(trial *it) {
    const isobit_wave_problem *p = &it->sample.problem;
    it->cut = random_between(1, p->nt);
    it->picture_count = isobit_min(2, p->nt - it->cut);
    it->pictures[0] = it->cut, it->pictures[1] = p->nt - 1;
    use(ISOBIT_BACKEND_REFERENCE, ISOBIT_ISA_AUTO, 1);
    it->expected = carve_results(it);
    run_all(it, &it->expected);
}

static void choose_trial(trial *it, int64_t room) {
    arena.used = 0;
    choose_sample(&it->sample, &arena, room);
    it->keeping = (isobit_wave_keeping){.struct_size = sizeof it->keeping,
                                        .storage = (isobit_wave_storage)random_between(2, 4),
                                        .bf16 = it->sample.bf16,
                                        .on_host = one_in(3)};
    for (result i = EPS_R; i <= CURRENTS; i++) it->wants[i] = !one_in(5);
}

/* A 2-D problem at order 2 with every array, several shots and a few samples. */
static void small_trial(trial *it, isobit_wave_storage storage, bool on_host) {
    const isobit_wave_problem *p = &it->sample.problem;
    do choose_trial(it, 30);
    while (p->axes != 2 || p->order != 2 || p->shots < 2 || p->nt < 6 || p->nt > 8 || !p->sigma ||
           !p->mu_r || !p->poles || !p->conductors || it->sample.cells < 12);
    for (int side = 0; side < 4; side++) it->sample.problem.layers[side].width = 1;
    it->keeping.storage = storage, it->keeping.on_host = on_host;
    it->wants[EPS_R] = it->wants[SIGMA] = it->wants[CURRENTS] = true;
    int64_t used = arena.used;
    do {
        arena.used = used;
        compute_expected(it);
    } while (it->picture_count < 2);
}

static isobit_buffer *buffers[MAX_BUFFERS];
static int buffer_count;

static void *on_gpu(const void *data, int64_t bytes) {
    CHECK(buffer_count < MAX_BUFFERS);
    if (!data) return NULL;
    return isobit_buffer_address(buffers[buffer_count++] = resident_copy(data, (size_t)bytes));
}

static void free_buffers(void) {
    while (buffer_count) isobit_buffer_free(buffers[--buffer_count]);
}

/* Each array goes to the GPU with a chance of one in `odds`. */
static void check_resident(const trial *it, int64_t odds) {
    trial moved = *it;
    isobit_wave_problem *p = &moved.sample.problem;
    results got = carve_results(it), there = got;
    int64_t cells = got.bytes[EPS_R], sources = p->shots * p->sources,
            receivers = p->shots * p->receivers;
#define MOVE(array, bytes) ((array) = one_in(odds) ? on_gpu(array, bytes) : (array))
    MOVE(p->eps_r, cells), MOVE(p->sigma, cells), MOVE(p->mu_r, cells);
    MOVE(p->conductors, it->sample.cells);
    MOVE(p->pole_times, p->poles * 8), MOVE(p->pole_strengths, p->poles * cells);
    MOVE(p->source_points, sources * p->axes * 8), MOVE(p->source_fields, sources * 4);
    MOVE(p->receiver_points, receivers * p->axes * 8), MOVE(p->receiver_fields, receivers * 4);
    MOVE(p->currents, got.bytes[CURRENTS]), MOVE(moved.sample.weights, got.bytes[TRACES]);
    int first_result = buffer_count;
    for (int i = 0; i < RESULTS; i++) MOVE(there.arrays[i], got.bytes[i]);
    isobit_wave_details details[2] = {{.struct_size = sizeof *details},
                                      {.struct_size = sizeof *details}};
    CHECK_OK(isobit_wave_describe(&it->sample.problem, &details[0]));
    CHECK_OK(isobit_wave_describe(p, &details[1]));
    CHECK(memcmp((char *)&details[0], (char *)&details[1], sizeof *details) == 0);
    run_all(&moved, &there);
    for (int i = 0; i < RESULTS; i++)
        if (there.arrays[i] != got.arrays[i])
            CHECK_OK(isobit_buffer_read(buffers[first_result++], 0, got.arrays[i], got.bytes[i]));
    check_results(it, &got, FIRST, BORN);
    free_buffers();
}

static void check_on_host(const trial *it) {
    results got = carve_results(it);
    run_all(it, &got);
    CHECK(last_run().backend == ISOBIT_BACKEND_CUDA);
    check_results(it, &got, FIRST, BORN);
}

static trial failing;
static char *state_at_cut;

static isobit_status resume_in_place(void) {
    static results got;
    if (!got.arrays[STATE]) got = carve_results(&failing);
    memcpy(got.arrays[STATE], state_at_cut, (size_t)got.bytes[STATE]);
    isobit_status status = run_rest(&failing, &got);
    if (status)
        CHECK(memcmp(got.arrays[STATE], state_at_cut, (size_t)got.bytes[STATE]) == 0);
    else
        check_results(&failing, &got, REST, STATE);
    return status;
}

/* The linearization outlives a failure of its backward pass, and serves the next call. */
static isobit_status take_gradient(void) {
    static results got;
    static isobit_wave_linearization *made;
    if (!got.arrays[STATE]) got = carve_results(&failing);
    isobit_status status = made ? ISOBIT_OK : run_linearize(&failing, &got, &made);
    if (!status) status = run_backward(&failing, &got, made);
    if (!status) check_results(&failing, &got, TRACES, CURRENTS);
    if (status == ISOBIT_ERROR_BACKEND) return status;
    int64_t calls_to_error = stand_in.calls_to_error;
    stand_in.calls_to_error = 0;
    isobit_wave_linearization_free(made);
    made = NULL, stand_in.calls_to_error = calls_to_error;
    return status;
}

static isobit_status scatter(void) {
    static results got;
    if (!got.arrays[STATE]) got = carve_results(&failing);
    isobit_status status = run_born(&failing, &got);
    if (!status) check_results(&failing, &got, BORN, BORN);
    return status;
}

static void a_failure_leaves_the_inputs_intact(void) {
    small_trial(&failing, ISOBIT_WAVE_STORAGE_CHECKPOINTS, false);
    results first = carve_results(&failing);
    CHECK_OK(run_first(&failing, &first));
    state_at_cut = first.arrays[STATE];
    check_failures(resume_in_place);
    check_failures(take_gradient);
    if (scaled(1) < 2) return;
    check_failures(scatter);
    failing.keeping.on_host = true;
    for (int storage = ISOBIT_WAVE_STORAGE_MEMORY; storage <= ISOBIT_WAVE_STORAGE_DISK; storage++) {
        failing.keeping.storage = (isobit_wave_storage)storage;
        check_failures(take_gradient);
    }
}

static void pinned_cases(void) {
    check_pinned_cases(ISOBIT_FORMULA_MAXWELL_TM);
    check_pinned_cases(ISOBIT_FORMULA_MAXWELL_3D);
}

static void random_problems(void) {
    for (int index = 0; index < scaled(40); index++) {
        trial it;
        choose_trial(&it, index % 4 ? 200 : 1500);
        compute_expected(&it);
        use_cuda();
        check_on_host(&it);
        use_cuda();
        check_resident(&it, 1 + index % 2);
    }
}

/* Rows of several strips, with a gap in their slab, and many points on few cells of one row. */
static void long_rows_with_crowded_points(void) {
    for (int index = 0; index < 4; index++) {
        trial it;
        isobit_wave_problem *p = &it.sample.problem;
        do choose_trial(&it, 400);
        while (p->axes != 3 || p->shape[2] < 36 || (p->order == 2) != index % 2 || p->nt < 4 ||
               p->sources < 6 || (p->precision == ISOBIT_F32) != index / 2);
        p->layers[4].width = 17, p->layers[5].width = 19;
        for (int i = 0; i < MAX_POINTS; i++) {
            int64_t *point = it.sample.points + 3 * i;
            point[0] = point[1] = 0, point[2] = random_between(13, 15);
        }
        compute_expected(&it);
        EACH_ORDER() check_on_host(&it);
    }
}

static void empty_surveys(void) {
    for (int empty = 0; empty < 4; empty++) {
        trial it;
        small_trial(&it, ISOBIT_WAVE_STORAGE_MEMORY, false);
        isobit_wave_problem *p = &it.sample.problem;
        *(int64_t *[]){&p->shots, &p->sources, &p->receivers, &p->nt}[empty] = 0;
        it.cut = p->nt, it.picture_count = 0;
        it.expected = carve_results(&it);
        run_all(&it, &it.expected);
        use_cuda();
        check_on_host(&it);
        check_resident(&it, 1);
    }
}

/* Waves that fall below the flush and below the subnormals, and currents that jump between them. */
static void extreme_currents(void) {
    static const double sizes[2][4] = {{0, 1e-44, -1e-20, 1e30}, {-0.0, 5e-324, 1e-200, -1e100}};
    for (int index = 0; index < 8; index++) {
        trial it;
        small_trial(&it, (isobit_wave_storage)(2 + index % 2), false);
        const isobit_wave_problem *p = &it.sample.problem;
        const double *own = sizes[p->precision == ISOBIT_F64];
        for (int64_t i = 0; i < p->shots * p->sources * p->nt; i++)
            store_real(p->precision, (void *)p->currents, i,
                       own[i % p->nt * 4 / p->nt * (index + 4) / 9 % 4]);
        for (int64_t i = 0; i < p->receivers * p->nt; i++)
            store_real(p->precision, (void *)it.sample.weights, i, own[index / 2]);
        compute_expected(&it);
        use_cuda();
        check_on_host(&it);
    }
}

static void fields_of_several_windows_on_the_host(void) {
    for (int storage = ISOBIT_WAVE_STORAGE_MEMORY; storage <= ISOBIT_WAVE_STORAGE_DISK; storage++) {
        trial it;
        small_trial(&it, (isobit_wave_storage)storage, true);
        it.sample.problem.substeps = 13;
        compute_expected(&it);
        use_cuda();
        check_on_host(&it);
    }
}

static int64_t step_launches(const trial *it) {
    bool single = it->sample.problem.precision == ISOBIT_F32;
    return stand_in_launches_of(single ? "maxwell_tm_step_f32" : "maxwell_tm_step_f64");
}

/* With less memory the field goes to the host, then the shots go one by one, then each is stepped
 * in place, and at last the call is declined. */
static void shots_share_launches_as_memory_allows(void) {
    trial it;
    small_trial(&it, ISOBIT_WAVE_STORAGE_MEMORY, false);
    use_cuda();
    results got = carve_results(&it);
    int64_t plenty = stand_in.memory_bytes, steps = 0;
    bool on_gpu_once = false, on_host_once = false, apart = false, in_place = false;
    for (stand_in.memory_bytes = 4 << 20;; stand_in.memory_bytes -= stand_in.memory_bytes / 8) {
        isobit_wave_linearization *made = NULL;
        isobit_wave_needs used = {.struct_size = sizeof used};
        int64_t before = step_launches(&it);
        isobit_status status = isobit_wave_linearize(&it.sample.problem, &it.keeping,
                                                     got.arrays[TRACES], &used, &made);
        if (status) {
            CHECK(status == ISOBIT_ERROR_MEMORY && !made);
            break;
        }
        int64_t launches = step_launches(&it) - before;
        if (!steps) CHECK(launches == (steps = made->plan.steps));
        CHECK(used.gpu_bytes == stand_in.allocated_bytes);
        on_gpu_once |= used.gpu_bytes > 0, on_host_once |= used.gpu_bytes == 0;
        apart |= launches > steps, in_place |= launches == 0;
        status = run_backward(&it, &got, made);
        CHECK(!status || (status == ISOBIT_ERROR_MEMORY && !used.gpu_bytes));
        check_results(&it, &got, TRACES, status ? TRACES : CURRENTS);
        isobit_wave_linearization_free(made);
        if (!run_first(&it, &got) && !run_rest(&it, &got)) check_results(&it, &got, FIRST, STATE);
        if (!run_born(&it, &got)) check_results(&it, &got, BORN, BORN);
        got = carve_results(&it);
    }
    stand_in.memory_bytes = plenty;
    CHECK(on_gpu_once && on_host_once && apart && in_place);
}

static trial shared_trial;
static isobit_wave_linearization *shared_linearization;

static void check_backward(void) {
    results got = carve_results(&shared_trial);
    CHECK_OK(run_backward(&shared_trial, &got, shared_linearization));
    check_results(&shared_trial, &got, EPS_R, CURRENTS);
}

static void backward_on_the_cpu(void) {
    use(ISOBIT_BACKEND_AUTO, ISOBIT_ISA_AUTO, 1);
    check_backward();
    CHECK(last_run().backend != ISOBIT_BACKEND_CUDA);
    isobit_wave_linearization_free(shared_linearization);
}

static void any_backend_takes_any_linearization(void) {
    for (int index = 0; index < 9; index++) {
        small_trial(&shared_trial, (isobit_wave_storage)(2 + index % 3), index / 3 == 1);
        results got = carve_results(&shared_trial);
        if (index < 6)
            use_cuda();
        else
            use(ISOBIT_BACKEND_AUTO, ISOBIT_ISA_AUTO, 1);
        CHECK_OK(run_linearize(&shared_trial, &got, &shared_linearization));
        CHECK((shared_linearization->resident != NULL) == (index < 2));
        check_in_child(backward_on_the_cpu);
        use_cuda();
        check_backward();
        backward_on_the_cpu();
    }
}

static void fields_stay_on_the_gpu(void) {
    trial it;
    small_trial(&it, ISOBIT_WAVE_STORAGE_MEMORY, false);
    results there = carve_results(&it);
    use_cuda();
    for (int i = 0; i < RESULTS; i++) there.arrays[i] = on_gpu(there.arrays[i], there.bytes[i]);
    it.wants[CURRENTS] = false;
    int64_t before = stand_in.downloaded_bytes;
    run_all(&it, &there);
    wave_model model = {.problem = it.sample.problem,
                        .grid = isobit_wave_lay_out(&it.sample.problem)};
    wave_arena coefficients = {0};
    model.problem.substeps = 1;
    isobit_wave_carve_model(&model, &coefficients);
    CHECK(stand_in.downloaded_bytes - before <
          coefficients.used); /* which the linearization keeps */
    free_buffers();
}

static void a_damaged_resident_state_is_refused(void) {
    trial it;
    small_trial(&it, ISOBIT_WAVE_STORAGE_MEMORY, false);
    const isobit_wave_problem *p = &it.sample.problem;
    int64_t bytes = it.expected.bytes[STATE], size = isobit_element_size(p->precision);
    int64_t header = 144, last_shot = bytes - (bytes - header) / p->shots;
    const int64_t exponents[] = {1001, 1002, -1001, INT64_C(1) << 32};
    use_cuda();
    for (int damage = 0; damage < 7; damage++) {
        results got = carve_results(&it);
        char *state = memcpy(got.arrays[STATE], it.expected.arrays[STATE], (size_t)bytes);
        if (damage < 4)
            memcpy(state + last_shot, &exponents[damage], 8);
        else if (damage < 6)
            store_real(p->precision, state + bytes - size, 0, damage == 4 ? NAN : -0x1p101);
        else
            state[0] = '?';
        got.arrays[STATE] = on_gpu(state, bytes);
        CHECK_FAILS(run_rest(&it, &got), ISOBIT_ERROR_FORMAT,
                    damage < 6 ? "is damaged" : "not a state");
        CHECK(holds(buffers[0], state, (size_t)bytes) && got.arrays[REST][0] == 0x5A);
        free_buffers();
    }
}

#define CHECK_NEEDS_HOST(call) CHECK_FAILS(call, ISOBIT_ERROR_ARGUMENT, "must be on the host")

static void what_only_the_host_can_read_is_refused(void) {
    trial it;
    small_trial(&it, ISOBIT_WAVE_STORAGE_DISK, false);
    it.sample.problem.substeps = 4;
    const isobit_wave_problem *p = &it.sample.problem;
    results got = carve_results(&it);
    use_cuda();
    CHECK_OK(run_first(&it, &got));
    void *far = on_gpu(arena_block, 4096), *traces = got.arrays[TRACES];
    isobit_wave_details details = {.struct_size = sizeof details};
    isobit_wave_needs needs = {.struct_size = sizeof needs};
    isobit_wave_forward_args args = rest_args(&it, &got), bad[] = {args, args, args};
    isobit_wave_linearization *made = NULL;
    bad[0].snapshot_samples = far, bad[1].snapshot_fields = far, bad[2].field_snapshots = far;
    CHECK_NEEDS_HOST(isobit_wave_describe(far, &details));
    CHECK_NEEDS_HOST(isobit_wave_describe(p, far));
    CHECK_NEEDS_HOST(isobit_wave_estimate(far, NULL, &needs));
    CHECK_NEEDS_HOST(isobit_wave_estimate(p, far, &needs));
    CHECK_NEEDS_HOST(isobit_wave_estimate(p, NULL, far));
    CHECK_NEEDS_HOST(isobit_wave_forward(far, &args));
    CHECK_NEEDS_HOST(isobit_wave_forward(p, far));
    for (int i = 0; i < ISOBIT_COUNT(bad); i++) CHECK_NEEDS_HOST(isobit_wave_forward(p, &bad[i]));
    CHECK_NEEDS_HOST(isobit_wave_linearize(far, NULL, traces, NULL, &made));
    CHECK_NEEDS_HOST(isobit_wave_linearize(p, far, traces, NULL, &made));
    CHECK_NEEDS_HOST(isobit_wave_linearize(p, NULL, traces, far, &made));
    CHECK_NEEDS_HOST(isobit_wave_linearize(p, NULL, traces, NULL, far));
    it.keeping.folder = far;
    CHECK_NEEDS_HOST(run_linearize(&it, &got, &made));
    CHECK_NEEDS_HOST(isobit_wave_backward(far, traces, NULL, NULL, NULL));
    CHECK_NEEDS_HOST(isobit_wave_born(far, NULL, NULL, NULL, traces));
    CHECK_NEEDS_HOST(isobit_wave_ricker(1e9, 0, 1e-11, 4, far));
    free_buffers();
}

static void resident_arrays_are_checked(void) {
    trial it;
    small_trial(&it, ISOBIT_WAVE_STORAGE_MEMORY, false);
    isobit_wave_problem *p = &it.sample.problem;
    results got = carve_results(&it);
    use_cuda();
    char *state = got.arrays[STATE];
    got.arrays[STATE] = on_gpu(state, got.bytes[STATE] - 1);
    CHECK_FAILS(run_first(&it, &got), ISOBIT_ERROR_ARGUMENT, "final_state does not fit");
    got.arrays[STATE] = (char *)on_gpu(state, got.bytes[STATE] + 1) + 1;
    CHECK_FAILS(run_first(&it, &got), ISOBIT_ERROR_ARGUMENT, "not aligned");
    got.arrays[STATE] = state;
    void *sigma = (void *)p->sigma;
    p->sigma = on_gpu(sigma, got.bytes[SIGMA]);
    use(ISOBIT_BACKEND_REFERENCE, ISOBIT_ISA_AUTO, 1);
    CHECK_FAILS(run_first(&it, &got), ISOBIT_ERROR_BACKEND, "GPU");
    use_cuda();
    const double faults[] = {-1, NAN, INFINITY, 1e21};
    for (int i = 0; i < ISOBIT_COUNT(faults); i++) {
        store_real(p->precision, sigma, it.sample.cells - 1, faults[i]);
        char message[256];
        p->sigma = sigma;
        CHECK_FAILS(run_first(&it, &got), ISOBIT_ERROR_ARGUMENT, "sigma[");
        snprintf(message, sizeof message, "%s", isobit_last_error());
        p->sigma = on_gpu(sigma, got.bytes[SIGMA]);
        CHECK_FAILS(run_first(&it, &got), ISOBIT_ERROR_ARGUMENT, message);
    }
    free_buffers();
}

/* More cells than the scan has threads, with the extreme in the last. */
static void a_large_resident_model_is_scanned_whole(void) {
    enum { SIDE = 400 };
    static float eps_r[SIDE * SIDE];
    for (int i = 0; i < SIDE * SIDE; i++) eps_r[i] = (float)(SIDE * SIDE - i);
    isobit_wave_problem p = {.struct_size = sizeof p,
                             .precision = ISOBIT_F32,
                             .axes = 2,
                             .order = 2,
                             .shape = {SIDE, SIDE},
                             .spacing = {1, 1},
                             .dt = 1e-9,
                             .eps_r = eps_r};
    isobit_wave_details details = {.struct_size = sizeof details};
    use_cuda();
    CHECK_OK(isobit_wave_describe(&p, &details));
    double expected = details.max_step;
    int64_t before = stand_in.downloaded_bytes;
    p.eps_r = on_gpu(eps_r, sizeof eps_r);
    CHECK_OK(isobit_wave_describe(&p, &details));
    CHECK(details.max_step == expected &&
          stand_in.downloaded_bytes - before < (int64_t)sizeof eps_r / 4);
    free_buffers();
}

static int cancel_once_started(double fraction, void *seen) {
    *(double *)seen = fraction;
    return fraction > 0;
}

static void a_long_run_can_be_cancelled(void) {
    trial it;
    small_trial(&it, ISOBIT_WAVE_STORAGE_CHECKPOINTS, false);
    isobit_wave_problem *p = &it.sample.problem;
    p->sources = p->receivers = 0, p->nt = 200000;
    double seen = 0;
    isobit_wave_linearization *made = NULL;
    use_cuda();
    isobit_set_progress(cancel_once_started, &seen);
    CHECK(run_linearize(&it, &it.expected, &made) == ISOBIT_CANCELLED);
    isobit_set_progress(NULL, NULL);
    CHECK(seen > 0 && seen < 1 && !made);
}

static void every_kernel_ran(void) { check_modules_were_covered("maxwell"); }

TEST_MAIN(TEST(a_failure_leaves_the_inputs_intact), TEST(pinned_cases), TEST(random_problems),
          TEST(long_rows_with_crowded_points), TEST(empty_surveys),
          TEST(fields_of_several_windows_on_the_host), TEST(extreme_currents),
          TEST(shots_share_launches_as_memory_allows), TEST(any_backend_takes_any_linearization),
          TEST(fields_stay_on_the_gpu), TEST(a_damaged_resident_state_is_refused),
          TEST(what_only_the_host_can_read_is_refused), TEST(resident_arrays_are_checked),
          TEST(a_large_resident_model_is_scanned_whole), TEST(a_long_run_can_be_cancelled),
          TEST(every_kernel_ran))
