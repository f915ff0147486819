/* Random problems give the reference's bits on every instruction set, thread count and tiling, with
 * each storage, and when a run is cut in two. Tiny caches make tiny tiles. */
#include <stdlib.h>

#include "runtime/settings.h"
#include "wave_fixture.h"

enum { ARENA_BYTES = 64 << 20 };

static wave_arena arena;

/* By mu_r and the poles only for some problems, since kernels differ without them. */
static isobit_wave_parameters carve_gradients(const sample *it, wave_arena *out) {
    const isobit_wave_problem *p = &it->problem;
    isobit_wave_parameters gradients = {.struct_size = sizeof gradients};
    gradients.eps_r = wave_carve(out, it->cells, sizeof(double));
    gradients.sigma = wave_carve(out, it->cells, sizeof(double));
    gradients.currents = wave_carve(out, p->shots * p->sources * p->nt, sizeof(double));
    if (p->sources % 2) gradients.mu_r = wave_carve(out, it->cells, sizeof(double));
    if (p->receivers % 2)
        gradients.pole_strengths = wave_carve(out, p->poles * it->cells, sizeof(double));
    return gradients;
}

/* Every result, one after another: the final state, traces, gradients, Born's traces and a
 * Hessian's product. */
static wave_arena run_all(const sample *it, isobit_wave_storage storage, int64_t cut) {
    const isobit_wave_problem *p = &it->problem;
    isobit_wave_details details = {.struct_size = sizeof details};
    CHECK_OK(isobit_wave_describe(p, &details));
    int64_t traces = p->shots * p->receivers * p->nt;
    void *ignored = wave_carve(&arena, traces, sizeof(double));
    wave_arena out = {arena.block + arena.used, 0};
    void *state = wave_carve(&out, details.state_bytes, 1);
    void *recorded = wave_carve(&out, traces, sizeof(double)),
         *born = wave_carve(&out, traces, sizeof(double));
    isobit_wave_parameters gradients = carve_gradients(it, &out),
                           products = carve_gradients(it, &out);
    wave_carve(&arena, out.used, 1);
    CHECK(out.block && arena.used <= ARENA_BYTES);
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

    isobit_wave_keeping keeping = {.struct_size = sizeof keeping,
                                   .storage = storage,
                                   .bf16 = it->bf16,
                                   .by_mu_r = gradients.mu_r != NULL,
                                   .by_pole_strengths = gradients.pole_strengths != NULL};
    isobit_wave_linearization *linearization = NULL;
    CHECK_OK(isobit_wave_linearize(p, &keeping, recorded, NULL, &linearization));
    CHECK_OK(isobit_wave_vjp(linearization, it->weights, &gradients));
    isobit_wave_linearization_free(linearization);
    isobit_wave_parameters changes = {
        sizeof changes,      (void *)p->eps_r, (void *)p->sigma,
        (void *)p->currents, (void *)p->mu_r,  p->nt % 2 ? (void *)p->pole_strengths : NULL};
    CHECK_OK(isobit_wave_jvp(p, &changes, born));
    if (p->nt % 3 == 0) CHECK_OK(isobit_wave_hvp(p, it->weights, &changes, &products));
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

static void compare_paths(const sample *it) {
    use(ISOBIT_BACKEND_REFERENCE, ISOBIT_ISA_AUTO, 1);
    wave_arena expected = run_all(it, ISOBIT_WAVE_STORAGE_MEMORY, it->problem.nt);
    compare_on(it, expected, ISOBIT_ISA_AUTO, random_between(2, 9));
    compare_on(it, expected, ISOBIT_ISA_AVX2, random_between(1, 3));
}

static void every_path_has_the_references_bits(void) {
    arena.block = aligned_alloc(ISOBIT_CACHE_LINE, ARENA_BYTES);
    CHECK(arena.block);
    for (int index = 0; index < scaled(60) + 2; index++) {
        arena.used = 0;
        sample it;
        (index % 3 ? choose_rich_sample : choose_sample)(&it, &arena,
                                                         is_reduced_run() ? 400 : 2500);
        note("problem %d", index);
        compare_paths(&it);
    }
    free(arena.block);
}

/* It has a kernel of its own, which few random problems reach. */
static void tm_with_one_pole_has_them_too(void) {
    arena.block = aligned_alloc(ISOBIT_CACHE_LINE, ARENA_BYTES);
    CHECK(arena.block);
    for (int index = 0; index < 4; index++) {
        sample it;
        const isobit_wave_problem *p = &it.problem;
        do {
            arena.used = 0;
            choose_rich_sample(&it, &arena, 400);
        } while (p->axes != 2 || p->te || p->order != 2 || p->poles != 1 || p->mu_r || p->sigma_m ||
                 p->per_component != index % 2 || p->shape[0] < 8);
        note("problem %d", index);
        compare_paths(&it);
    }
    free(arena.block);
}

TEST_MAIN(TEST(every_path_has_the_references_bits), TEST(tm_with_one_pole_has_them_too))
