/* The GEMM planner, on replayed machines. */
#include "backends/simd/gemm/gemm.h"
#include "check.h"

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
    for (int trial = 0; trial < scaled(200000); trial++) {
        isobit_product p = {random_size(),
                            random_size(),
                            8 * random_size() - 7,
                            1,
                            (isobit_precision)random_between(1, 2),
                            1,
                            .beta = trial % 2};
        int64_t threads = INT64_C(1) << random_between(0, 8);
        gemm_plan plan = plan_for(&p, threads, 16 << random_between(0, 2));
        int64_t slots = plan.piece ? (plan.round_pieces + 2) * p.m * p.n : 0;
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
        CHECK((plan.piece ? plan.round_pieces : plan.row_blocks * plan.column_blocks) >= 30);
    }
    isobit_product tiny = {20, 20, 20, 1, ISOBIT_F32, .alpha = 1};
    CHECK(plan_for(&tiny, 32, 64).threads == 1);
}

TEST_MAIN(TEST(workspace_stays_under_16_mib_a_thread), TEST(many_cores_all_get_work))
