/* GEMM's cases. tests/python/test_definition.py derives the same order from exact arithmetic. */
#include <math.h>
#include <stdlib.h>

#include "runtime/error.h"
#include "verify/cases.h"
#include "verify/seeded.h"

enum {
    A_TRANSPOSED = 1,
    B_TRANSPOSED = 2,
    C_TRANSPOSED = 4,
    B_PACKED = 8,
    LOWER = 16,
    TINY = 32,    /* products and sums are subnormal */
    SPECIAL = 64, /* with NaNs, infinities and zeros of both signs */
    /* These act in the complex types alone, which ignore B_PACKED. */
    A_CONJUGATED = 128,
    B_CONJUGATED = 256,
    COMPLEX_ALPHA = 512,
    COMPLEX_BETA = 1024
};

typedef struct parameters {
    int64_t m, n, k, batch;
    double alpha, beta;
    unsigned flags;
} parameters;

static const seeded_case cases[] = {
    CASE("tiny", 3, 5, 7, 1, 1, 0, 0),
    CASE("ragged", 37, 83, 301, 1, 1, 0, 0),
    CASE("scaled", 20, 70, 530, 1, -0.7, 1.3,
         A_TRANSPOSED | A_CONJUGATED | COMPLEX_ALPHA | COMPLEX_BETA),
    CASE("transposed", 29, 45, 270, 1, 0.3, 1,
         B_TRANSPOSED | C_TRANSPOSED | B_CONJUGATED | COMPLEX_BETA),
    CASE("row", 1, 277, 777, 1, 1, 0, 0),
    CASE("column", 150, 1, 777, 1, 2, -1, A_CONJUGATED | B_CONJUGATED),
    CASE("dot", 1, 1, 140001, 1, 1, 0, A_CONJUGATED),
    CASE("groups", 3, 5, 66000, 1, 1.5, 0.5, COMPLEX_ALPHA),
    CASE("batch", 9, 17, 33, 11, 1, 0.25, COMPLEX_ALPHA | COMPLEX_BETA),
    CASE("packed", 16, 100, 600, 1, 1, 0, B_PACKED),
    CASE("triangle", 50, 50, 260, 1, 1, 1, B_TRANSPOSED | LOWER | B_CONJUGATED),
    CASE("subnormal", 7, 19, 300, 1, 1, 0, TINY),
    CASE("special", 23, 35, 9, 1, 1, 1, SPECIAL),
    CASE("no terms", 5, 9, 0, 1, 1, -2, SPECIAL | COMPLEX_BETA),
    CASE("tiles", 67, 130, 275, 1, 1, 0, 0),
};

typedef struct operands {
    isobit_gemm_args args;
    unsigned flags;
    _Alignas(double) char storage[];
} operands;

enum { SEED_A = 1, SEED_B = 2, SEED_C = 3 };

/* Uniform in [-1, 1), with every bit of the precision in use. Each step is exact. */
static double seeded_value(const operands *own, uint64_t seed, int64_t index) {
    static const double specials[] = {NAN, INFINITY, -INFINITY, 0.0, -0.0};
    int digits = isobit_type_of(own->args.precision)->significand_bits;
    uint64_t bits = seeded_bits(seed, index);
    if ((own->flags & SPECIAL) && bits % 128 < 5) return specials[bits % 128];
    double value = 2 * (double)(bits >> 1 >> (63 - digits)) / (double)(UINT64_C(1) << digits) - 1;
    return own->flags & TINY ? value * underflowing_scale(isobit_part_type(own->args.precision))
                             : value;
}

static void fill(const operands *own, void *data, uint64_t seed, int64_t count) {
    const isobit_precision part_type = isobit_part_type(own->args.precision);
    for (int64_t i = 0; i < count * (part_type == own->args.precision ? 1 : 2); i++)
        store_real(part_type, data, i, seeded_value(own, seed, i));
}

static isobit_strides compact(int64_t rows, int64_t columns, bool transposed) {
    return (isobit_strides){transposed ? 1 : columns, transposed ? rows : 1, rows * columns};
}

static void *create(isobit_formula formula, isobit_precision precision, const void *given) {
    (void)formula;
    const parameters *p = given;
    int64_t a_count = p->batch * p->m * p->k, b_count = p->batch * p->k * p->n;
    int64_t c_count = p->batch * p->m * p->n;
    const int64_t size = isobit_element_size(precision);
    operands *own = malloc(sizeof *own + (size_t)((a_count + b_count + c_count) * size));
    if (!own) return NULL;
    own->flags = p->flags;
    own->args = (isobit_gemm_args){.struct_size = sizeof own->args,
                                   .precision = precision,
                                   .part = p->flags & LOWER ? ISOBIT_PART_LOWER : ISOBIT_PART_ALL,
                                   .m = p->m,
                                   .n = p->n,
                                   .k = p->k,
                                   .batch = p->batch,
                                   .alpha = p->alpha,
                                   .beta = p->beta,
                                   .a = own->storage,
                                   .a_strides = compact(p->m, p->k, p->flags & A_TRANSPOSED),
                                   .b = own->storage + size * a_count,
                                   .b_strides = compact(p->k, p->n, p->flags & B_TRANSPOSED),
                                   .c = own->storage + size * (a_count + b_count),
                                   .c_strides = compact(p->m, p->n, p->flags & C_TRANSPOSED),
                                   .alpha_imaginary = p->flags & COMPLEX_ALPHA ? 0.6 : 0,
                                   .beta_imaginary = p->flags & COMPLEX_BETA ? -0.9 : 0,
                                   .conjugate_a = !!(p->flags & A_CONJUGATED),
                                   .conjugate_b = !!(p->flags & B_CONJUGATED)};
    fill(own, own->storage, SEED_A, a_count);
    fill(own, own->storage + size * a_count, SEED_B, b_count);
    fill(own, own->args.c, SEED_C, c_count);
    return own;
}

static isobit_status run(void *state, case_output *output) {
    const operands *own = state;
    isobit_gemm_args args = own->args;
    int64_t count = args.batch * args.m * args.n;
    *output = (case_output){args.c, count * isobit_element_size(args.precision)};
    if (args.beta != 0) fill(own, args.c, SEED_C, count);
    isobit_packed *packed = NULL;
    isobit_status status = ISOBIT_OK;
    if ((own->flags & B_PACKED) && !isobit_type_of(args.precision)->is_complex)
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

/* The bound of docs/contract.md, which holds for any order. The check's own f64 sum obeys it too,
 * so the two may be twice that apart. */
static bool element_within_envelope(const operands *own, int64_t member, int64_t i, int64_t j) {
    const isobit_gemm_args *args = &own->args;
    const isobit_type *type = isobit_type_of(args->precision);
    int64_t at = place(args->c_strides, member, i, j);
    double got = load_real(args->precision, args->c, at), before = seeded_value(own, SEED_C, at);
    if (args->part == ISOBIT_PART_LOWER && j > i) return got == before;
    double sum = args->beta == 0 ? 0 : args->beta * before, magnitude = fabs(sum);
    for (int64_t l = 0; l < args->k; l++) {
        double term = args->alpha *
                      load_real(args->precision, args->a, place(args->a_strides, member, i, l)) *
                      load_real(args->precision, args->b, place(args->b_strides, member, l, j));
        sum += term;
        magnitude += fabs(term);
    }
    if (!isfinite(sum)) return isnan(sum) ? isnan(got) : got == sum;
    double steps = (double)args->k + 3, unit = ldexp(1, -type->significand_bits);
    double smallest = 2 * unit * type->smallest_normal;
    double bound =
        steps * unit / (1 - steps * unit) * magnitude + steps * smallest * (1 + fabs(args->alpha));
    return fabs(got - sum) <= 2 * bound;
}

static bool within_envelope(const void *state) {
    const operands *own = state;
    for (int64_t member = 0; member < own->args.batch; member++)
        for (int64_t i = 0; i < own->args.m; i++)
            for (int64_t j = 0; j < own->args.n; j++)
                if (!element_within_envelope(own, member, i, j)) return false;
    return true;
}

const case_suite dense_suites[] = {
    {.formula = ISOBIT_FORMULA_GEMM,
     CASES(cases),
     .timed = CASE("512x512x512", 512, 512, 512, 1, 1, 0, 0),
     .rate_unit = "GFLOP/s",
     .work = 2.0 * 512 * 512 * 512,
     .create = create,
     .run = run,
     .within_envelope = within_envelope},
    {0},
};
