/* Batches of general products, as MKL and OpenBLAS have them. Members that lie at even steps, as
 * those of a tensor do, become one call, whose threads then share the members. */
#include "dropin/lapack.h"
#include "dropin/products.h"

/* clang-format off */
#define BATCH_ROUTINES(ROUTINE)                                                                    \
    ROUTINE(gemm_batch, BOTH, ALL(sgemm_batch, dgemm_batch, cgemm_batch, zgemm_batch), VOID,       \
            (ORDER, order), (IN, trans_a), (IN, trans_b), (IN, m), (IN, n), (IN, k), (IN, alpha),  \
            (IN, a), (IN, lda), (IN, b), (IN, ldb), (IN, beta), (IN, c), (IN, ldc), (INT, groups), \
            (IN, counts))                                                                          \
    ROUTINE(gemm_batch_strided, BOTH,                                                              \
            ALL(sgemm_batch_strided, dgemm_batch_strided, cgemm_batch_strided,                     \
                zgemm_batch_strided), VOID,                                                        \
            (ORDER, order), (TRANS, trans_a), (TRANS, trans_b), (INT, m), (INT, n), (INT, k),      \
            (SCALAR, alpha), (IN, a), (INT, lda), (INT, a_step), (IN, b), (INT, ldb),              \
            (INT, b_step), (SCALAR, beta), (OUT, c), (INT, ldc), (INT, c_step), (INT, count))
/* clang-format on */

BLAS_EXPORT(BATCH_ROUTINES)

/* The library refuses outputs that interleave, and an overlap that it has no memory to copy for. */
static void multiply_members(const blas_caller *caller, isobit_gemm_args args, int64_t count) {
    if (count > 1) {
        args.struct_size = sizeof args, args.precision = caller->precision, args.batch = count;
        blas_service service;
        blas_begin(caller, (double)args.m * (double)args.n * (double)args.k * (double)count,
                   &service);
        const isobit_status status = isobit_gemm(&args);
        const bool is_refused = status == ISOBIT_ERROR_ARGUMENT || status == ISOBIT_ERROR_MEMORY;
        blas_end(caller, &service, is_refused ? ISOBIT_OK : status);
        if (!is_refused) return;
    }
    const int64_t size = isobit_element_size(caller->precision);
    for (int64_t member = 0; member < count; member++) {
        isobit_gemm_args one = args;
        one.a = (const char *)args.a + member * args.a_strides.batch * size;
        one.b = (const char *)args.b + member * args.b_strides.batch * size;
        one.c = (char *)args.c + member * args.c_strides.batch * size;
        blas_multiply(caller, &one);
    }
}

/* A step follows each leading dimension, which moves gemm's later positions. */
void blas_gemm_batch_strided(const blas_caller *caller, blas_gemm_batch_strided_args *call) {
    general_product product = GENERAL_PRODUCT(call, call->m);
    int bad = check_general_product(caller, &product, 0);
    bad += (bad > 8) + (bad > 10);
    if (bad == VALID && call->count < 0) bad = 17;
    isobit_gemm_args args;
    if (!blas_accept(caller, bad) || !pose_general_product(caller, &product, &args)) return;
    if (call->order == 'R') SWAP(call->a_step, call->b_step);
    args.a_strides.batch = call->b_step, args.b_strides.batch = call->a_step;
    args.c_strides.batch = call->c_step;
    multiply_members(caller, args, call->count);
}

static char trans_of_group(const blas_caller *caller, const void *options, int64_t group) {
    if (!caller->is_cblas) return ((const char *)options)[group];
    return blas_letter(((const int *)options)[group], 111, "NTCR", 4);
}

/* Without its matrices. */
static general_product product_of_group(const blas_caller *caller, const blas_gemm_batch_args *call,
                                        int64_t group) {
    const int64_t scalar = group * isobit_element_size(caller->precision);
    return (general_product){.order = call->order,
                             .trans_a = trans_of_group(caller, call->trans_a, group),
                             .trans_b = trans_of_group(caller, call->trans_b, group),
                             .m = load_integer(caller, call->m, group),
                             .n = load_integer(caller, call->n, group),
                             .k = load_integer(caller, call->k, group),
                             .alpha = (const char *)call->alpha + scalar,
                             .beta = (const char *)call->beta + scalar,
                             .lda = load_integer(caller, call->lda, group),
                             .ldb = load_integer(caller, call->ldb, group),
                             .ldc = load_integer(caller, call->ldc, group)};
}

static int64_t bytes_between(void *const *members, int64_t i) {
    return (int64_t)((uintptr_t)members[i + 1] - (uintptr_t)members[i]);
}

/* Cuts `count` down to the members that lie at one step of whole elements, and gives that step. */
static int64_t find_step(void *const *members, int64_t size, int64_t *count) {
    const int64_t bytes = *count > 1 ? bytes_between(members, 0) : 0;
    int64_t even = 1;
    while (bytes % size == 0 && even < *count && bytes_between(members, even - 1) == bytes) even++;
    *count = even;
    return bytes / size;
}

/* The arrays are those of the posed product. A stretch is kept short of a whole long batch, so that
 * one array that is even does not get scanned again for each break in another. */
static void multiply_group(const blas_caller *caller, isobit_gemm_args args, void *const *a,
                           void *const *b, void *const *c, int64_t left) {
    enum { MOST_MEMBERS = 4096 };
    const int64_t size = isobit_element_size(caller->precision);
    for (int64_t count = 0; left > 0; left -= count, a += count, b += count, c += count) {
        count = isobit_min(left, MOST_MEMBERS);
        args.a_strides.batch = find_step(a, size, &count);
        args.b_strides.batch = find_step(b, size, &count);
        args.c_strides.batch = find_step(c, size, &count);
        args.a = *a, args.b = *b, args.c = *c;
        multiply_members(caller, args, count);
    }
}

/* Every group is checked before any is written. */
void blas_gemm_batch(const blas_caller *caller, blas_gemm_batch_args *call) {
    int bad = !call->order ? BAD_ORDER : call->groups < 0 ? 14 : VALID;
    for (int64_t group = 0; group < call->groups && bad == VALID; group++) {
        general_product product = product_of_group(caller, call, group);
        bad = check_general_product(caller, &product, 0);
        if (bad == VALID && load_integer(caller, call->counts, group) < 0) bad = 15;
    }
    if (!blas_accept(caller, bad)) return;
    if (call->order == 'R') SWAP(call->a, call->b);
    for (int64_t group = 0, first = 0; group < call->groups; group++) {
        general_product product = product_of_group(caller, call, group);
        const int64_t count = load_integer(caller, call->counts, group);
        isobit_gemm_args args;
        check_general_product(caller, &product, 0);
        if (pose_general_product(caller, &product, &args))
            multiply_group(caller, args, (void *const *)call->b + first,
                           (void *const *)call->a + first, (void *const *)call->c + first, count);
        first += count;
    }
}
