/* Random problems give the reference's bits on every instruction set, thread count and tiling, with
 * each storage, and when a run is cut in two. Tiny caches make tiny tiles. */
#include <stdlib.h>

#include "check.h"
#include "runtime/settings.h"
#include "wave/grid.h"

enum { MAX_POINTS = 64, ARENA_BYTES = 16 << 20 };

typedef struct sample {
    isobit_wave_problem problem;
    int64_t points[MAX_POINTS * 3], cells;
    isobit_wave_field fields[MAX_POINTS];
    const void *weights;
    int32_t bf16;
} sample;

static wave_arena arena;

static void *random_array(const sample *it, int64_t count, double low, double range) {
    void *data = wave_carve(&arena, count, sizeof(double));
    for (int64_t i = 0; i < count; i++)
        store_real(it->problem.precision, data, i,
                   low + range * (double)(random_bits() >> 44) / 0x1p20);
    return data;
}

static bool one_in(int64_t count) { return random_between(1, count) == 1; }

static void choose_grid(sample *it) {
    isobit_wave_problem *p = &it->problem;
    p->precision = one_in(2) ? ISOBIT_F32 : ISOBIT_F64;
    p->axes = one_in(2) ? 2 : 3;
    p->order = one_in(2) ? 2 : 2 * (int32_t)random_between(2, 4);
    p->average = one_in(3);
    int64_t room = is_reduced_run() ? 400 : 2500;
    it->cells = 1;
    for (int n = 0, first = (int)random_between(0, 2); n < p->axes; n++) {
        int a = (first + n) % p->axes;
        p->shape[a] = random_between(1, isobit_clamp(room / it->cells, 1, p->axes == 2 ? 70 : 40));
        p->spacing[a] = (double)random_between(8, 12) / 1000;
        for (int side = 2 * a; side < 2 * a + 2; side++)
            p->layers[side].width = random_between(0, p->axes == 2 && one_in(4) ? 18 : 2);
        it->cells *= p->shape[a];
    }
}

static void choose_materials(sample *it) {
    static const double times[] = {2e-11, 3e-10};
    isobit_wave_problem *p = &it->problem;
    p->eps_r = random_array(it, it->cells, 1, 3);
    if (!one_in(4)) p->sigma = random_array(it, it->cells, 0, 0.1);
    if (one_in(3)) p->mu_r = random_array(it, it->cells, 1, 1);
    p->poles = one_in(3) ? random_between(1, 2) : 0;
    p->pole_times = times;
    p->pole_strengths = random_array(it, p->poles * it->cells, 0, 3);
    char *conductors = wave_carve(&arena, it->cells, 1);
    for (int64_t i = 0; i < it->cells; i++) conductors[i] = (char)one_in(20);
    if (one_in(3)) p->conductors = conductors;
}

static void choose_survey(sample *it) {
    isobit_wave_problem *p = &it->problem;
    p->shots = one_in(4) ? random_between(2, 3) : 1;
    p->sources = random_between(1, 8);
    p->receivers = random_between(1, 8);
    p->nt = random_between(1, p->axes == 2 ? 20 : 8);
    p->dt = one_in(6) ? 3e-11 : 1e-11;
    p->substeps = ISOBIT_WAVE_FEWEST_SUBSTEPS;
    for (int i = 0; i < MAX_POINTS; i++) {
        for (int a = 0; a < p->axes; a++)
            it->points[i * p->axes + a] = random_between(0, p->shape[a] - 1);
        it->fields[i] =
            p->axes == 2 ? ISOBIT_WAVE_FIELD_EZ : (isobit_wave_field)random_between(1, 3);
    }
    p->source_points = it->points;
    p->source_fields = it->fields;
    p->receiver_points = it->points + p->axes; /* so most lie on a source */
    p->receiver_fields = it->fields + 1;
    void *currents = random_array(it, p->shots * p->sources * p->nt, -1, 2);
    if (one_in(4)) store_real(p->precision, currents, p->nt / 2, 1e15); /* a change of scale */
    p->currents = currents;
    it->weights = random_array(it, p->shots * p->receivers * p->nt, -1, 2);
    it->bf16 = one_in(4);
}

/* Every result, one after another: the final state, traces, gradients and Born's traces. */
static wave_arena run_all(const sample *it, isobit_wave_storage storage, int64_t cut) {
    const isobit_wave_problem *p = &it->problem;
    isobit_wave_details details = {.struct_size = sizeof details};
    CHECK_OK(isobit_wave_describe(p, &details));
    int64_t traces = p->shots * p->receivers * p->nt, currents = p->shots * p->sources * p->nt;
    void *ignored = wave_carve(&arena, traces, sizeof(double));
    wave_arena out = {arena.block + arena.used, 0};
    void *state = wave_carve(&out, details.state_bytes, 1), *parts[5];
    const int64_t counts[] = {traces, it->cells, it->cells, currents, traces};
    for (int i = 0; i < 5; i++) parts[i] = wave_carve(&out, counts[i], sizeof(double));
    wave_carve(&arena, out.used, 1);
    CHECK(arena.used <= ARENA_BYTES);
    memset(out.block, 0, (size_t)out.used);

    isobit_wave_forward_args args = {.struct_size = sizeof args,
                                     .traces = ignored,
                                     .stop = cut,
                                     .final_state = state,
                                     .state_bytes = details.state_bytes};
    CHECK_OK(isobit_wave_forward(p, &args));
    args.start = cut;
    args.stop = 0;
    args.initial_state = state;
    CHECK_OK(isobit_wave_forward(p, &args));

    isobit_wave_keeping keeping = {sizeof keeping, storage, it->bf16, 0, NULL};
    isobit_wave_linearization *linearization = NULL;
    CHECK_OK(isobit_wave_linearize(p, &keeping, parts[0], NULL, &linearization));
    CHECK_OK(isobit_wave_backward(linearization, it->weights, parts[1], parts[2], parts[3]));
    isobit_wave_linearization_free(linearization);
    CHECK_OK(isobit_wave_born(p, p->eps_r, p->sigma, p->currents, parts[4]));
    return out;
}

static void compare_on(const sample *it, wave_arena expected, isobit_isa isa, int64_t threads) {
    use(ISOBIT_BACKEND_AUTO, isa, threads);
    isobit_conditions *conditions = &isobit_this_thread()->conditions;
    const isobit_hardware *real_profile = conditions->profile;
    isobit_hardware profile = *real_profile;
    profile.cores = 1;
    profile.l1_bytes = INT64_C(32) << random_between(0, 4);
    profile.l2_bytes = 256;
    profile.l3_bytes = INT64_C(8192) << random_between(0, 8);
    conditions->profile = &profile;
    isobit_wave_storage last = is_reduced_run() ? ISOBIT_WAVE_STORAGE_CHECKPOINTS /* no disk */
                                                : ISOBIT_WAVE_STORAGE_DISK;
    int64_t used = arena.used;
    wave_arena got = run_all(it, (isobit_wave_storage)random_between(1, last),
                             random_between(1, it->problem.nt));
    conditions->profile = real_profile;
    CHECK(memcmp(got.block, expected.block, (size_t)expected.used) == 0);
    arena.used = used;
}

static void every_path_has_the_references_bits(void) {
    arena.block = aligned_alloc(ISOBIT_CACHE_LINE, ARENA_BYTES);
    CHECK(arena.block);
    for (int index = 0; index < scaled(60) + 2; index++) {
        arena.used = 0;
        sample it = {.problem.struct_size = sizeof it.problem};
        choose_grid(&it);
        choose_materials(&it);
        choose_survey(&it);
        note("problem %d", index);
        use(ISOBIT_BACKEND_REFERENCE, ISOBIT_ISA_AUTO, 1);
        wave_arena expected = run_all(&it, ISOBIT_WAVE_STORAGE_MEMORY, it.problem.nt);
        compare_on(&it, expected, ISOBIT_ISA_AUTO, random_between(2, 9));
        compare_on(&it, expected, ISOBIT_ISA_AVX2, random_between(1, 3));
    }
    free(arena.block);
}

TEST_MAIN(TEST(every_path_has_the_references_bits))
