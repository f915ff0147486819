/* GEMM's kernels give the reference's bits, on host and resident data in any layout. */
#include <math.h>

#include "cli/command.h"
#include "cuda_fixture.h"
#include "gemm_fixture.h"

static isobit_status multiply_in_place(void) {
    static fixture it;
    if (!it.before) {
        isobit_backend backend = current_settings().backend;
        it = random_product(ISOBIT_F32, 20, 30, 40, 1, ANY_LAYOUT, ROWS, ROWS);
        it.args.beta = 2;
        compute_expected(&it);
        use(backend, ISOBIT_ISA_AUTO, 1);
    }
    isobit_status status = isobit_gemm(&it.args);
    CHECK(memcmp(it.c.first, status ? it.before : it.expected, it.c.bytes) == 0);
    memcpy(it.c.first, it.before, it.c.bytes);
    return status;
}

static void a_failure_leaves_the_operands_intact(void) { check_failures(multiply_in_place); }

static void pinned_cases(void) { check_pinned_cases(ISOBIT_FORMULA_GEMM); }

static isobit_buffer *move_to_device(const matrix *it, const void **data) {
    isobit_buffer *buffer = resident_copy(it->first, it->bytes);
    *data = (char *)isobit_buffer_address(buffer) + (it->data - it->first);
    return buffer;
}

/* `mask` says which of A, B and C are resident. */
static void check_resident(fixture *it, int64_t mask) {
    isobit_gemm_args args = it->args;
    isobit_buffer *a = mask & 1 ? move_to_device(&it->a, &args.a) : NULL;
    isobit_buffer *b = mask & 2 ? move_to_device(&it->b, &args.b) : NULL;
    isobit_buffer *c = mask & 4 ? move_to_device(&it->c, (const void **)&args.c) : NULL;
    int64_t copied = stand_in.uploaded_bytes + stand_in.downloaded_bytes;
    CHECK_OK(isobit_gemm(&args));
    if (a && b && c && !args.packed)
        CHECK(stand_in.uploaded_bytes + stand_in.downloaded_bytes == copied && stand_in.queued);
    CHECK(c ? holds(c, it->expected, it->c.bytes)
            : memcmp(it->c.first, it->expected, it->c.bytes) == 0);
    memcpy(it->c.first, it->before, it->c.bytes);
    isobit_buffer_free(a), isobit_buffer_free(b), isobit_buffer_free(c);
}

static void check_everywhere(fixture *it) {
    compute_expected(it);
    use_cuda();
    check_product(it);
    use_cuda();
    check_resident(it, random_bits() % 2 ? 7 : random_between(1, 6));
    free_fixture(it);
}

static void check_random_product(int64_t m, int64_t n, int64_t k, int64_t batch) {
    static const double factors[] = {0, 1, -1, 0.3};
    isobit_precision precision = random_bits() % 2 ? ISOBIT_F32 : ISOBIT_F64;
    fixture it = random_product(precision, m, n, k, batch, ANY_LAYOUT, ANY_LAYOUT, ANY_LAYOUT);
    if (random_bits() % 2) it.args.alpha = factors[random_between(1, 3)];
    if (random_bits() % 2) it.args.beta = factors[random_between(0, 3)];
    if (random_bits() % 4 == 0) it.args.part = (isobit_part)random_between(1, 2);
    if (random_bits() % 20 == 0) it.args.a_strides.column = 0;
    if (random_bits() % 4 == 0) it.args.a_strides.batch = 0;
    isobit_packed *packed = NULL;
    if (batch == 1 && random_bits() % 5 == 0) {
        CHECK_OK(isobit_pack(precision, ISOBIT_OPERAND_B, k, n, it.b.data, it.b.strides.row,
                             it.b.strides.column, &packed));
        it.args.packed = packed;
    }
    check_everywhere(&it);
    isobit_packed_free(packed);
}

#define SHAPES(name, count, m0, m1, n0, n1, k0, k1, batches)                                       \
    static void name(void) {                                                                       \
        for (int i = 0; i < scaled(count); i++) {                                                  \
            int64_t m = random_between(m0, m1), n = random_between(n0, n1);                        \
            int64_t k = random_between(k0, k1);                                                    \
            check_random_product(i % 2 ? m : n, i % 2 ? n : m, k, random_between(1, batches));     \
        }                                                                                          \
    }

SHAPES(tiny_products, 120, 1, 20, 1, 70, 0, 40, 3)
SHAPES(several_runs, 16, 9, 70, 9, 140, 250, 800, 1)
SHAPES(large_tiles, 8, 129, 270, 129, 200, 1, 290, 1)
SHAPES(few_rows, 30, 1, 8, 1, 200, 1, 900, 2)
SHAPES(several_groups_of_few_rows, 3, 1, 3, 1, 5, 65500, 140000, 1)

/* These need no packing, and the last has more than one band of tiles. */
static void operands_that_suit_the_tiles(void) {
    static const int64_t shapes[][3] = {
        {132, 260, 32}, {68, 12, 528}, {600, 68, 16}, {1300, 132, 16}};
    for (int i = 0; i < 2 * ISOBIT_COUNT(shapes); i++) {
        const int64_t *shape = shapes[i / 2];
        fixture it = random_product(i % 2 ? ISOBIT_F32 : ISOBIT_F64, shape[0], shape[1], shape[2],
                                    1, COLUMNS, ROWS, ROWS);
        const char *pack = i % 2 ? "gemm_pack_f32" : "gemm_pack_f64";
        int64_t before = stand_in_launches_of(pack);
        check_everywhere(&it);
        CHECK(stand_in_launches_of(pack) == before);
    }
}

/* One tile splits by runs, and four by groups. They are slow on the twin, so only long runs have
 * them. */
static void tiles_of_several_groups(void) {
    for (int64_t batch = 1; batch <= 4 && scaled(1) > 1; batch += 3)
        check_random_product(9, 10, 65536 + 300, batch);
}

/* Each product underflows to -0, which padding with +0 would lose. */
static void padding_keeps_the_sign_of_zero(void) {
    EACH_PRECISION(precision) {
        for (int64_t m = 1; m < 20; m += 16) {
            double tiny = precision == ISOBIT_F32 ? 1e-30 : 1e-300;
            fixture it = random_product(precision, m, 12, 259, 1, ROWS, ROWS, ROWS);
            fill_matrix(&it.a, -tiny), fill_matrix(&it.b, tiny);
            use_cuda();
            CHECK_OK(isobit_gemm(&it.args));
            CHECK(get(&it.c, 0, 0, 11) == 0 && signbit(get(&it.c, 0, 0, 11)));
            check_everywhere(&it);
        }
    }
}

static void a_resident_result_may_overlap_its_operands(void) {
    enum { N = 80 };
    fixture it = random_product(ISOBIT_F32, N, N, N, 1, ROWS, ROWS, ROWS);
    it.args.b = it.a.data;
    compute_expected(&it);
    isobit_buffer *buffer = resident_copy(it.a.data, it.a.bytes);
    float *x = isobit_buffer_address(buffer);
    use_cuda();
    CHECK_OK(isobit_gemm_f32(N, N, N, 1, x, N, 1, x, N, 1, 0, x, N, 1));
    CHECK(holds(buffer, it.expected, it.c.bytes));
    isobit_buffer_free(buffer);
    free_fixture(&it);
}

static void every_kernel_ran(void) { check_modules_were_covered("gemm"); }

TEST_MAIN(TEST(a_failure_leaves_the_operands_intact), TEST(pinned_cases), TEST(tiny_products),
          TEST(several_runs), TEST(large_tiles), TEST(few_rows), TEST(several_groups_of_few_rows),
          TEST(operands_that_suit_the_tiles), TEST(tiles_of_several_groups),
          TEST(padding_keeps_the_sign_of_zero), TEST(a_resident_result_may_overlap_its_operands),
          TEST(every_kernel_ran))
