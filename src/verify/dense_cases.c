/* GEMM's seeded cases and their pinned digests. The digests are public API, under numerics version
 * 1: add cases, never change one. tests/python/test_definition.py derives the same order from exact
 * arithmetic. */
#include <float.h>
#include <math.h>
#include <stdlib.h>

#include "cli/trials.h"
#include "dense/product.h"
#include "runtime/error.h"

enum {
    A_TRANSPOSED = 1,
    B_TRANSPOSED = 2,
    C_TRANSPOSED = 4,
    B_PACKED = 8,
    LOWER = 16,
    TINY = 32,   /* products and sums are subnormal */
    SPECIAL = 64 /* with NaNs, infinities and zeros of both signs */
};

typedef struct parameters {
    int64_t m, n, k, batch;
    double alpha, beta;
    unsigned flags;
} parameters;

#define CASE(name, f32, f64, ...)                                                                  \
    {                                                                                              \
        name, {f32, f64}, &(const parameters) { __VA_ARGS__ }                                      \
    }

static const trial_case cases[] = {
    CASE("tiny", 0xd7a622be50f3b899U, 0xc3c2d9611e006812U, 3, 5, 7, 1, 1, 0, 0),
    CASE("ragged", 0x6acd2cc513d429ebU, 0x34e6b46d4eb99517U, 37, 83, 301, 1, 1, 0, 0),
    CASE("scaled", 0xb325ae1820d18334U, 0x840d14e0feeb4b38U, 20, 70, 530, 1, -0.7, 1.3,
         A_TRANSPOSED),
    CASE("transposed", 0xe2669eda5a177ac0U, 0x8fb69f5858f2fa1dU, 29, 45, 270, 1, 0.3, 1,
         B_TRANSPOSED | C_TRANSPOSED),
    CASE("row", 0x9a06fcc2ed364a56U, 0x96f3735ed5470b86U, 1, 277, 777, 1, 1, 0, 0),
    CASE("column", 0xf9950f39a87c6586U, 0x43522b51fc1a7fc9U, 150, 1, 777, 1, 2, -1, 0),
    CASE("dot", 0xabc0ea9fa0bec759U, 0xf58a76b43d68fc60U, 1, 1, 140001, 1, 1, 0, 0),
    CASE("groups", 0x2170663cbec2917dU, 0x8452e3de3c37f154U, 3, 5, 66000, 1, 1.5, 0.5, 0),
    CASE("batch", 0x2fc00c24ae37e5dfU, 0x3306ffe8c34fa987U, 9, 17, 33, 11, 1, 0.25, 0),
    CASE("packed", 0x6bbb4248cc31bf43U, 0x2cdecb1c02c2760dU, 16, 100, 600, 1, 1, 0, B_PACKED),
    CASE("triangle", 0xce1e3c1c8da793e2U, 0x72763c2f4d1e554cU, 50, 50, 260, 1, 1, 1,
         B_TRANSPOSED | LOWER),
    CASE("subnormal", 0x4ead462398018289U, 0x4a64225c305da43aU, 7, 19, 300, 1, 1, 0, TINY),
    CASE("special", 0x6e26a49290ca6adaU, 0x9e535d4a78d73450U, 23, 35, 9, 1, 1, 1, SPECIAL),
    CASE("no terms", 0x0157ccf455e97021U, 0x56b355e9129bdc26U, 5, 9, 0, 1, 1, -2, SPECIAL),
    CASE("tiles", 0x876f0c01c2785d26U, 0x378355df1fb54befU, 67, 130, 275, 1, 1, 0, 0),
};

typedef struct trial {
    isobit_gemm_args args;
    unsigned flags;
    double storage[];
} trial;

enum { SEED_A = 1, SEED_B = 2, SEED_C = 3 };

/* Uniform in [-1, 1), with every bit of the precision in use. Each step is exact. */
static double seeded_value(const trial *it, uint64_t seed, int64_t index) {
    static const double specials[] = {NAN, INFINITY, -INFINITY, 0.0, -0.0};
    bool single = it->args.precision == ISOBIT_F32;
    uint64_t bits = seeded_bits(seed, index);
    if ((it->flags & SPECIAL) && bits % 128 < 5) return specials[bits % 128];
    double value = single ? (double)(bits >> 40) * 0x1p-23 - 1 : (double)(bits >> 11) * 0x1p-52 - 1;
    return it->flags & TINY ? value * (single ? 0x1p-67 : 0x1p-515) : value;
}

static void fill(const trial *it, void *data, uint64_t seed, int64_t count) {
    for (int64_t i = 0; i < count; i++) {
        if (it->args.precision == ISOBIT_F32)
            ((float *)data)[i] = (float)seeded_value(it, seed, i);
        else
            ((double *)data)[i] = seeded_value(it, seed, i);
    }
}

static isobit_strides compact(int64_t rows, int64_t columns, bool transposed) {
    return (isobit_strides){transposed ? 1 : columns, transposed ? rows : 1, rows * columns};
}

static void *create(const void *given, isobit_precision precision) {
    const parameters *p = given;
    int64_t a_count = p->batch * p->m * p->k, b_count = p->batch * p->k * p->n;
    int64_t c_count = p->batch * p->m * p->n;
    trial *it = malloc(sizeof *it + (size_t)(a_count + b_count + c_count) * sizeof(double));
    if (!it) return NULL;
    it->flags = p->flags;
    it->args = (isobit_gemm_args){.struct_size = sizeof it->args,
                                  .precision = precision,
                                  .part = p->flags & LOWER ? ISOBIT_PART_LOWER : ISOBIT_PART_ALL,
                                  .m = p->m,
                                  .n = p->n,
                                  .k = p->k,
                                  .batch = p->batch,
                                  .alpha = p->alpha,
                                  .beta = p->beta,
                                  .a = it->storage,
                                  .a_strides = compact(p->m, p->k, p->flags & A_TRANSPOSED),
                                  .b = it->storage + a_count,
                                  .b_strides = compact(p->k, p->n, p->flags & B_TRANSPOSED),
                                  .c = it->storage + a_count + b_count,
                                  .c_strides = compact(p->m, p->n, p->flags & C_TRANSPOSED)};
    fill(it, it->storage, SEED_A, a_count);
    fill(it, it->storage + a_count, SEED_B, b_count);
    fill(it, it->args.c, SEED_C, c_count);
    return it;
}

static isobit_status run(void *state, trial_output *output) {
    const trial *it = state;
    isobit_gemm_args args = it->args;
    int64_t count = args.batch * args.m * args.n;
    *output = (trial_output){args.c, count * isobit_element_size(args.precision)};
    if (args.beta != 0) fill(it, args.c, SEED_C, count);
    isobit_packed *packed = NULL;
    isobit_status status = ISOBIT_OK;
    if (it->flags & B_PACKED)
        status = isobit_pack(args.precision, ISOBIT_OPERAND_B, args.k, args.n, args.b,
                             args.b_strides.row, args.b_strides.column, &packed);
    args.packed = packed;
    if (!status) status = isobit_gemm(&args);
    isobit_packed_free(packed);
    return status;
}

static int64_t place(isobit_strides strides, int64_t member, int64_t row, int64_t column) {
    return member * strides.batch + row * strides.row + column * strides.column;
}

static double stored(const trial *it, const void *data, int64_t index) {
    return it->args.precision == ISOBIT_F32 ? ((const float *)data)[index]
                                            : ((const double *)data)[index];
}

/* The bound of docs/contract.md, which holds for any order. The check's own f64 sum obeys it too,
 * so the two may be twice that apart. */
static bool element_within_envelope(const trial *it, int64_t member, int64_t i, int64_t j) {
    const isobit_gemm_args *args = &it->args;
    bool single = args->precision == ISOBIT_F32;
    int64_t at = place(args->c_strides, member, i, j);
    double got = stored(it, args->c, at), before = seeded_value(it, SEED_C, at);
    if (args->part == ISOBIT_PART_LOWER && j > i) return got == before;
    double sum = args->beta == 0 ? 0 : args->beta * before, magnitude = fabs(sum);
    for (int64_t l = 0; l < args->k; l++) {
        double term = args->alpha * stored(it, args->a, place(args->a_strides, member, i, l)) *
                      stored(it, args->b, place(args->b_strides, member, l, j));
        sum += term;
        magnitude += fabs(term);
    }
    if (!isfinite(sum)) return isnan(sum) ? isnan(got) : got == sum;
    double steps = (double)args->k + 3, unit = (single ? FLT_EPSILON : DBL_EPSILON) / 2;
    double bound = steps * unit / (1 - steps * unit) * magnitude +
                   steps * (single ? FLT_TRUE_MIN : DBL_TRUE_MIN) * (1 + fabs(args->alpha));
    return fabs(got - sum) <= 2 * bound;
}

static bool within_envelope(const void *state) {
    const trial *it = state;
    for (int64_t member = 0; member < it->args.batch; member++)
        for (int64_t i = 0; i < it->args.m; i++)
            for (int64_t j = 0; j < it->args.n; j++)
                if (!element_within_envelope(it, member, i, j)) return false;
    return true;
}

const trial_suite gemm_trials = {
    .cases = cases,
    .case_count = ISOBIT_COUNT(cases),
    .timed =
        CASE("512x512x512", 0xf3a6ab6f4fc06cfdU, 0x0873c9c9d57b404eU, 512, 512, 512, 1, 1, 0, 0),
    .rate_unit = "GFLOP/s",
    .work = 2.0 * 512 * 512 * 512,
    .create = create,
    .run = run,
    .within_envelope = within_envelope,
};
