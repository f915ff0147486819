/* Sizes past 32 bits. It needs 9 GiB of memory. */
#include <stdlib.h>

#include "check.h"

static void c_has_more_than_2_to_the_31_elements(void) {
    const int64_t n = 46341;
    float *a = malloc(2 * n * sizeof *a), *c = malloc((size_t)(n * n) * sizeof *c);
    CHECK(a && c);
    for (int64_t i = 0; i < n; i++) a[2 * i] = (float)(i % 4001), a[2 * i + 1] = (float)(i % 997);
    for (int round = 1; round <= 2; round++) {
        use(round == 1 ? ISOBIT_BACKEND_AUTO : ISOBIT_BACKEND_REFERENCE, ISOBIT_ISA_AUTO, 3);
        CHECK_OK(isobit_gemm_f32(n, n, 2, (float)round, a, 2, 1, a, 1, 2, 0, c, n, 1));
        for (int64_t i = 0; i < n; i++)
            for (int64_t j = 0; j < n; j++) /* one rounding, of an exact integer */
                CHECK(c[i * n + j] ==
                      (float)(round * (i % 4001 * (j % 4001) + i % 997 * (j % 997))));
    }
    free(a);
    free(c);
}

static void k_is_more_than_2_to_the_32(void) {
    const int64_t k = (INT64_C(1) << 32) + 77;
    double one = 1, sum = 0;
    use(ISOBIT_BACKEND_AUTO, ISOBIT_ISA_AUTO, 3);
    CHECK_OK(isobit_dot_f64(k, &one, 0, &one, 0, &sum));
    CHECK(sum == (double)k);
}

TEST_MAIN(TEST(c_has_more_than_2_to_the_31_elements), TEST(k_is_more_than_2_to_the_32))
