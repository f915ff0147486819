/* The quantized product's cases. tests/python/test_linear_definition.py derives the same order from
 * exact arithmetic. */
#include <math.h>
#include <stdlib.h>

#include "runtime/error.h"
#include "verify/cases.h"
#include "verify/seeded.h"
#include "verify/seeded_weights.h"

enum { F32_MODE = 1, PACKED = 2, SPECIAL = 4 /* with a NaN, an infinity, zeros and tiny values */ };

typedef struct parameters {
    isobit_kind kind;
    int64_t m, n, k;
    unsigned flags;
} parameters;

static const seeded_case cases[] = {
    CASE("Q4_0 row", ISOBIT_KIND_Q4_0, 1, 19, 800, 0),
    CASE("Q4_0", ISOBIT_KIND_Q4_0, 5, 17, 288, PACKED),
    CASE("Q4_1", ISOBIT_KIND_Q4_1, 2, 17, 288, 0),
    CASE("Q5_0", ISOBIT_KIND_Q5_0, 3, 16, 96, PACKED),
    CASE("Q5_1", ISOBIT_KIND_Q5_1, 1, 17, 288, 0),
    CASE("Q8_0", ISOBIT_KIND_Q8_0, 9, 17, 96, 0),
    CASE("Q2_K", ISOBIT_KIND_Q2_K, 2, 9, 512, 0),
    CASE("Q3_K", ISOBIT_KIND_Q3_K, 1, 17, 256, PACKED),
    CASE("Q4_K row", ISOBIT_KIND_Q4_K, 1, 17, 768, PACKED),
    CASE("Q4_K", ISOBIT_KIND_Q4_K, 4, 17, 256, 0),
    CASE("Q5_K", ISOBIT_KIND_Q5_K, 2, 17, 256, 0),
    CASE("Q6_K", ISOBIT_KIND_Q6_K, 2, 16, 512, PACKED),
    CASE("IQ4_NL", ISOBIT_KIND_IQ4_NL, 1, 17, 288, 0),
    CASE("IQ4_XS", ISOBIT_KIND_IQ4_XS, 2, 17, 256, PACKED),
    CASE("MXFP4", ISOBIT_KIND_MXFP4, 3, 17, 64, PACKED),
    CASE("NVFP4", ISOBIT_KIND_NVFP4, 2, 5, 320, 0),
    CASE("IQ1_M", ISOBIT_KIND_IQ1_M, 1, 3, 512, 0),
    CASE("IQ3_S", ISOBIT_KIND_IQ3_S, 2, 3, 256, 0),
    CASE("TQ1_0", ISOBIT_KIND_TQ1_0, 1, 3, 256, 0),
    CASE("F16", ISOBIT_KIND_F16, 1, 17, 601, 0),
    CASE("BF16", ISOBIT_KIND_BF16, 5, 17, 77, PACKED),
    CASE("Q4_K f32", ISOBIT_KIND_Q4_K, 2, 7, 512, F32_MODE),
    CASE("Q8_0 f32", ISOBIT_KIND_Q8_0, 26, 17, 32, F32_MODE),
    CASE("groups", ISOBIT_KIND_Q8_0, 1, 1, 66080, 0),
    CASE("special", ISOBIT_KIND_Q4_1, 8, 5, 96, SPECIAL),
    /* A GPU has kernels of its own for each kind's tiles, and for its decoding. */
    CASE("Q4_0 tile", ISOBIT_KIND_Q4_0, 9, 3, 288, 0),
    CASE("Q4_0 f32", ISOBIT_KIND_Q4_0, 1, 3, 64, F32_MODE),
    CASE("Q4_1 tile", ISOBIT_KIND_Q4_1, 9, 3, 288, 0),
    CASE("Q4_1 f32", ISOBIT_KIND_Q4_1, 1, 3, 64, F32_MODE),
    CASE("Q5_0 tile", ISOBIT_KIND_Q5_0, 9, 3, 288, 0),
    CASE("Q5_0 f32", ISOBIT_KIND_Q5_0, 1, 3, 64, F32_MODE),
    CASE("Q5_1 tile", ISOBIT_KIND_Q5_1, 9, 3, 288, 0),
    CASE("Q5_1 f32", ISOBIT_KIND_Q5_1, 1, 3, 64, F32_MODE),
    CASE("IQ4_NL tile", ISOBIT_KIND_IQ4_NL, 9, 3, 288, 0),
    CASE("IQ4_NL f32", ISOBIT_KIND_IQ4_NL, 1, 3, 64, F32_MODE),
    CASE("MXFP4 tile", ISOBIT_KIND_MXFP4, 9, 3, 288, 0),
    CASE("MXFP4 f32", ISOBIT_KIND_MXFP4, 1, 3, 64, F32_MODE),
    CASE("Q2_K tile", ISOBIT_KIND_Q2_K, 9, 3, 256, 0),
    CASE("Q2_K f32", ISOBIT_KIND_Q2_K, 1, 3, 256, F32_MODE),
    CASE("Q3_K tile", ISOBIT_KIND_Q3_K, 9, 3, 256, 0),
    CASE("Q3_K f32", ISOBIT_KIND_Q3_K, 1, 3, 256, F32_MODE),
    CASE("Q4_K tile", ISOBIT_KIND_Q4_K, 9, 3, 512, 0),
    CASE("Q5_K tile", ISOBIT_KIND_Q5_K, 9, 3, 256, 0),
    CASE("Q5_K f32", ISOBIT_KIND_Q5_K, 1, 3, 256, F32_MODE),
    CASE("Q6_K tile", ISOBIT_KIND_Q6_K, 9, 3, 256, 0),
    CASE("Q6_K f32", ISOBIT_KIND_Q6_K, 1, 3, 256, F32_MODE),
    CASE("IQ4_XS tile", ISOBIT_KIND_IQ4_XS, 9, 3, 256, 0),
    CASE("IQ4_XS f32", ISOBIT_KIND_IQ4_XS, 1, 3, 256, F32_MODE),
    CASE("NVFP4 tile", ISOBIT_KIND_NVFP4, 9, 3, 256, 0),
    CASE("NVFP4 f32", ISOBIT_KIND_NVFP4, 1, 3, 256, F32_MODE),
    CASE("IQ3_S tile", ISOBIT_KIND_IQ3_S, 9, 3, 256, 0),
    CASE("IQ3_S f32", ISOBIT_KIND_IQ3_S, 1, 3, 256, F32_MODE),
    CASE("F32 aligned", ISOBIT_KIND_F32, 2, 6, 328, 0),
    CASE("F16 aligned", ISOBIT_KIND_F16, 2, 6, 328, 0),
    CASE("BF16 aligned", ISOBIT_KIND_BF16, 2, 6, 328, 0),
};

typedef struct operands {
    isobit_linear_args args;
    unsigned flags;
    float storage[];
} operands;

enum { SEED_X = 1, SEED_W = 2 };

/* Uniform in [-1, 1). In a special case, each of the first rows has one peculiarity. */
static float seeded_activation(const parameters *p, int64_t index) {
    float value = (float)(seeded_bits(SEED_X, index) >> 40) * 0x1p-23F - 1;
    if (!(p->flags & SPECIAL)) return value;
    int64_t row = index / p->k, column = index % p->k;
    if (row < 2 && column == 40) return row ? INFINITY : NAN;
    static const float factors[] = {1, 1, 0, 0x1p-121F, 0x1p-119F, 0x1p100F};
    return row < ISOBIT_COUNT(factors) ? value * factors[row] : value;
}

static void *create(isobit_formula formula, isobit_precision precision, const void *given) {
    (void)formula, (void)precision;
    const parameters *p = given;
    int64_t floats = p->m * (p->k + p->n);
    int64_t bytes = isobit_kind_bytes(isobit_find_kind(p->kind), p->n * p->k);
    operands *own = malloc(sizeof *own + (size_t)floats * sizeof(float) + (size_t)bytes);
    if (!own) return NULL;
    own->flags = p->flags;
    own->args = (isobit_linear_args){.struct_size = sizeof own->args,
                                     .kind = p->kind,
                                     .activations = p->flags & F32_MODE ? ISOBIT_ACTIVATIONS_F32
                                                                        : ISOBIT_ACTIVATIONS_INT8,
                                     .m = p->m,
                                     .n = p->n,
                                     .k = p->k,
                                     .blocks = own->storage + floats,
                                     .x = own->storage,
                                     .y = own->storage + p->m * p->k};
    for (int64_t i = 0; i < p->m * p->k; i++) own->storage[i] = seeded_activation(p, i);
    seeded_weights(p->kind, SEED_W, p->n * p->k, (uint8_t *)(own->storage + floats));
    return own;
}

static isobit_status run(void *state, case_output *output) {
    const operands *own = state;
    isobit_linear_args args = own->args;
    *output = (case_output){args.y, args.m * args.n * (int64_t)sizeof(float)};
    isobit_packed_weights *packed = NULL;
    isobit_status status = ISOBIT_OK;
    if (own->flags & PACKED)
        status = isobit_pack_weights(args.kind, args.blocks, 1, args.n, args.k, &packed);
    args.packed = packed;
    if (!status) status = isobit_linear(&args);
    isobit_packed_weights_free(packed);
    return status;
}

const case_suite quant_suites[] = {
    {.formula = ISOBIT_FORMULA_LINEAR,
     CASES(cases),
     .timed = CASE("Q4_K 64x1024x1024", ISOBIT_KIND_Q4_K, 64, 1024, 1024, 0),
     .rate_unit = "GFLOP/s",
     .work = 2.0 * 64 * 1024 * 1024,
     .create = create,
     .run = run},
    {0},
};
