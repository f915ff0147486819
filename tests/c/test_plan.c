/* The planners of GEMM and of Maxwell sweeps, on replayed machines. */
#include "backends/simd/gemm/gemm.h"
#include "backends/simd/wave/tiles.h"
#include "check.h"
#include "machines.h"

static int64_t random_size(void) { return random_between(1, INT64_C(1) << random_between(0, 18)); }

static isobit_strides random_order(int64_t rows, int64_t columns) {
    return random_bits() % 2 ? (isobit_strides){columns, 1, rows * columns}
                             : (isobit_strides){1, rows, rows * columns};
}

static gemm_plan plan_for(isobit_product *p, int64_t threads, int64_t vector_bytes) {
    static gemm_variant variant;
    variant.lanes = vector_bytes / isobit_element_size(p->precision);
    variant.tile_columns = variant.lanes * (vector_bytes == 32 ? 2 : 4);
    isobit_hardware profile = {.l1_bytes = random_between(0, 192) * ISOBIT_KIB,
                               .l2_bytes = random_between(0, 64) * 256 * ISOBIT_KIB};
    isobit_conditions conditions = {.profile = &profile, .settings.threads = threads};
    p->low = -ISOBIT_UNBOUNDED, p->high = ISOBIT_UNBOUNDED;
    p->a_strides = random_order(p->m, p->k);
    p->b_strides = random_order(p->k, p->n);
    p->c_strides = random_order(p->m, p->n);
    gemm_plan plan;
    isobit_plan_gemm(p, &variant, &conditions, &plan);
    return plan;
}

static void workspace_stays_under_16_mib_a_thread(void) {
    static const isobit_precision types[] = {ISOBIT_F32, ISOBIT_F64, ISOBIT_C64, ISOBIT_C128};
    for (int trial = 0; trial < scaled(200000); trial++) {
        isobit_product p = {random_size(),
                            random_size(),
                            8 * random_size() - 7,
                            1,
                            types[random_between(0, 3)],
                            1,
                            .beta = trial % 2};
        int64_t threads = INT64_C(1) << random_between(0, 8);
        gemm_plan plan = plan_for(&p, threads, 16 << random_between(0, 2));
        int64_t slots = plan.piece ? (plan.round_pieces + 2) * gemm_parts(&p) * p.m * p.n : 0;
        note("%ld x %ld x %ld", (long)p.m, (long)p.n, (long)p.k);
        CHECK(isobit_round_up(plan.scratch_bytes, ISOBIT_HUGE_PAGE) +
                  isobit_round_up(slots * isobit_element_size(p.precision), ISOBIT_HUGE_PAGE) <
              16 * ISOBIT_MIB);
        CHECK(plan.threads >= 1 && plan.threads <= threads);
        CHECK(plan.block_rows * plan.row_blocks >= plan.product.m);
        CHECK(plan.block_columns * plan.column_blocks >= plan.product.n);
    }
}

static void many_cores_all_get_work(void) {
    static const int64_t shapes[][3] = {{2048, 2048, 2048}, {1, 8192, 16384}, {64, 64, 1000000}};
    for (int trial = 0; trial < 60; trial++) {
        const int64_t *shape = shapes[trial % 3];
        isobit_product p = {shape[0], shape[1], shape[2], 1, ISOBIT_F32, .alpha = 1};
        gemm_plan plan = plan_for(&p, 32, 64);
        CHECK(plan.threads == 32);
        CHECK((plan.piece ? plan.round_pieces * plan.piece_parts
                          : plan.row_blocks * plan.column_blocks) >= 30);
    }
    isobit_product tiny = {20, 20, 20, 1, ISOBIT_F32, .alpha = 1};
    CHECK(plan_for(&tiny, 32, 64).threads == 1);
}

static const isobit_hardware *const machines[] = {&chiplet_server, &hybrid_laptop, &arm_server};

static gemm_plan square_on(const isobit_hardware *profile, int64_t threads, int64_t size) {
    static const gemm_variant variant = {.lanes = 8, .tile_columns = 16};
    isobit_strides rows = {size, 1, 0};
    isobit_product p = {size,
                        size,
                        size,
                        1,
                        ISOBIT_F32,
                        .alpha = 1,
                        .low = -ISOBIT_UNBOUNDED,
                        .high = ISOBIT_UNBOUNDED};
    p.a_strides = p.b_strides = p.c_strides = rows;
    gemm_plan plan;
    isobit_plan_gemm(&p, &variant, &(isobit_conditions){profile, .settings.threads = threads},
                     &plan);
    return plan;
}

static int64_t tasks_of(gemm_plan plan) { return plan.row_blocks * plan.column_blocks; }

static void products_suit_replayed_machines(void) {
    for (int trial = 0; trial < scaled(300); trial++) {
        const isobit_hardware *profile = machines[trial % 3];
        int64_t size = random_between(2000, 9000), threads = profile->cores;
        note("machine %d, size %ld", trial % 3, (long)size);
        gemm_plan plan = square_on(profile, threads, size);
        int64_t turns = isobit_divide_up(tasks_of(plan), threads);
        CHECK(plan.threads == threads && tasks_of(plan) >= turns * threads * 4 / 5);
        CHECK(profile != &hybrid_laptop || turns >= 3);
        CHECK(plan.blocking.a_stays || plan.blocking.width * plan.blocking.depth * 4 <=
                                           profile->l2_bytes / profile->cpus_per_l2 / 2);
    }
    CHECK(square_on(&chiplet_server, 192, 32).threads == 1);
}

static void sweeps_suit_replayed_machines(void) {
    for (int trial = 0; trial < scaled(600); trial++) {
        const isobit_hardware *profile = machines[trial % 3];
        bool large = trial % 4 < 2;
        isobit_wave_problem p = {.precision = ISOBIT_F32, .axes = 2 + trial % 2, .order = 2};
        if (!large) p.order = 2 * (int32_t)random_between(1, 4);
        for (int a = 0; a < p.axes; a++) {
            p.shape[a] = (large ? 300 + random_between(0, 200) : random_between(1, 99)) *
                         (p.axes == 2 ? 20 : 1);
            for (int end = 0; end < 2; end++) p.layers[2 * a + end].width = random_between(0, 20);
        }
        note("trial %d", trial);
        wave_grid grid = isobit_wave_lay_out(&p);
        wave_sweep sweep = {
            .grid = &grid, .medium = &(wave_medium){.retain = {NULL}}, .steps = 100};
        wave_tile_axis axes[2];
        int64_t steps = isobit_wave_plan_tiles(&sweep, 8, profile, profile->cores, axes);
        CHECK(steps >= 1 && (p.axes == 3 || axes[1].pieces == 1));
        for (const wave_tile_axis *it = axes; it < axes + 2; it++)
            CHECK(it->pieces <= 2 ||
                  it->last_cut - it->first_cut >= (it->pieces - 2) * 2 * steps * it->skew);
        int64_t wanted = profile->cores * (profile == &hybrid_laptop ? 2 : 1);
        CHECK(!large || (steps >= 3 && axes[0].pieces * axes[1].pieces >= wanted * 9 / 10));
    }
}

TEST_MAIN(TEST(workspace_stays_under_16_mib_a_thread), TEST(many_cores_all_get_work),
          TEST(products_suit_replayed_machines), TEST(sweeps_suit_replayed_machines))
