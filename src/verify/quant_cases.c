/* The quantized product's seeded cases and their pinned digests. The digests are public API, under
 * numerics version 1: add cases, never change one. tests/python/test_linear_definition.py derives
 * the same order from exact arithmetic. */
#include <math.h>
#include <stdlib.h>

#include "cli/trials.h"
#include "quant/seeded.h"
#include "runtime/error.h"

enum { F32_MODE = 1, PACKED = 2, SPECIAL = 4 /* with a NaN, an infinity, zeros and tiny values */ };

typedef struct parameters {
    isobit_kind kind;
    int64_t m, n, k;
    unsigned flags;
} parameters;

#define CASE(name, digest, kind, ...)                                                              \
    {                                                                                              \
        name, {digest, 0}, &(const parameters) { ISOBIT_KIND_##kind, __VA_ARGS__ }                 \
    }

static const trial_case cases[] = {
    CASE("Q4_0 row", 0x13d062ec31b80842U, Q4_0, 1, 19, 800, 0),
    CASE("Q4_0", 0x3cfdbed671a2a9ddU, Q4_0, 5, 17, 288, PACKED),
    CASE("Q4_1", 0x08e2d16205f6c5daU, Q4_1, 2, 17, 288, 0),
    CASE("Q5_0", 0xc63aa73fe72defacU, Q5_0, 3, 16, 96, PACKED),
    CASE("Q5_1", 0x28be9af0cd1709f7U, Q5_1, 1, 17, 288, 0),
    CASE("Q8_0", 0x482823794cd3683fU, Q8_0, 9, 17, 96, 0),
    CASE("Q2_K", 0x59eb19ecd014b4a8U, Q2_K, 2, 9, 512, 0),
    CASE("Q3_K", 0x8d359106162e20acU, Q3_K, 1, 17, 256, PACKED),
    CASE("Q4_K row", 0xefff418c738a5171U, Q4_K, 1, 17, 768, PACKED),
    CASE("Q4_K", 0x71c4942bb17f0420U, Q4_K, 4, 17, 256, 0),
    CASE("Q5_K", 0x4262487c01d91f72U, Q5_K, 2, 17, 256, 0),
    CASE("Q6_K", 0x1251934c0251e8b5U, Q6_K, 2, 16, 512, PACKED),
    CASE("IQ4_NL", 0xad9647dae5e666f0U, IQ4_NL, 1, 17, 288, 0),
    CASE("IQ4_XS", 0xd010d7505017c74eU, IQ4_XS, 2, 17, 256, PACKED),
    CASE("MXFP4", 0xfc67a4c5c8a26045U, MXFP4, 3, 17, 64, PACKED),
    CASE("NVFP4", 0x2d52e4c3f059526aU, NVFP4, 2, 5, 320, 0),
    CASE("IQ1_M", 0x814717cd10b3e08bU, IQ1_M, 1, 3, 512, 0),
    CASE("IQ3_S", 0xc2329e2f03efeef9U, IQ3_S, 2, 3, 256, 0),
    CASE("TQ1_0", 0x3017fdbc4b6d00d7U, TQ1_0, 1, 3, 256, 0),
    CASE("F16", 0x05e270c2e7294b4dU, F16, 1, 17, 601, 0),
    CASE("BF16", 0x86cb0282acf3c736U, BF16, 5, 17, 77, PACKED),
    CASE("Q4_K f32", 0x5495a4203f1b5ebfU, Q4_K, 2, 7, 512, F32_MODE),
    CASE("Q8_0 f32", 0x58f72e1cbe1aafd8U, Q8_0, 26, 17, 32, F32_MODE),
    CASE("groups", 0x43a97173e3017125U, Q8_0, 1, 1, 66080, 0),
    CASE("special", 0x25488cedb78b2c91U, Q4_1, 8, 5, 96, SPECIAL),
    /* A GPU has kernels of its own for each kind's tiles, and for its decoding. */
    CASE("Q4_0 tile", 0x8d0224d8f92db085U, Q4_0, 9, 3, 288, 0),
    CASE("Q4_0 f32", 0xef9ed07dfe310ba3U, Q4_0, 1, 3, 64, F32_MODE),
    CASE("Q4_1 tile", 0x87fd9a06d09794d4U, Q4_1, 9, 3, 288, 0),
    CASE("Q4_1 f32", 0x4fb5ac79efe3c732U, Q4_1, 1, 3, 64, F32_MODE),
    CASE("Q5_0 tile", 0x209de3a2fa8d3527U, Q5_0, 9, 3, 288, 0),
    CASE("Q5_0 f32", 0x48da7cda87cbde20U, Q5_0, 1, 3, 64, F32_MODE),
    CASE("Q5_1 tile", 0x2d3462b6193819f7U, Q5_1, 9, 3, 288, 0),
    CASE("Q5_1 f32", 0x447f2d8b85a4f347U, Q5_1, 1, 3, 64, F32_MODE),
    CASE("IQ4_NL tile", 0x6d32f68ee303ef55U, IQ4_NL, 9, 3, 288, 0),
    CASE("IQ4_NL f32", 0xd0096ff690bcbc34U, IQ4_NL, 1, 3, 64, F32_MODE),
    CASE("MXFP4 tile", 0x00f8699cf8489ba0U, MXFP4, 9, 3, 288, 0),
    CASE("MXFP4 f32", 0xc0629ce1a8579295U, MXFP4, 1, 3, 64, F32_MODE),
    CASE("Q2_K tile", 0x02579d59dc3566ebU, Q2_K, 9, 3, 256, 0),
    CASE("Q2_K f32", 0x3b4981d6128f2b5cU, Q2_K, 1, 3, 256, F32_MODE),
    CASE("Q3_K tile", 0xc876c5432ec4ead7U, Q3_K, 9, 3, 256, 0),
    CASE("Q3_K f32", 0x5de97c8f91f3a815U, Q3_K, 1, 3, 256, F32_MODE),
    CASE("Q4_K tile", 0x3e9f3660f2501d7fU, Q4_K, 9, 3, 512, 0),
    CASE("Q5_K tile", 0x97dd0bd6da570679U, Q5_K, 9, 3, 256, 0),
    CASE("Q5_K f32", 0x729b2828a75ad28fU, Q5_K, 1, 3, 256, F32_MODE),
    CASE("Q6_K tile", 0xd6e29fa505354ccbU, Q6_K, 9, 3, 256, 0),
    CASE("Q6_K f32", 0xa9dbdebe00bd9654U, Q6_K, 1, 3, 256, F32_MODE),
    CASE("IQ4_XS tile", 0xc9e1fb8b5a59945aU, IQ4_XS, 9, 3, 256, 0),
    CASE("IQ4_XS f32", 0xb4be0d8058ba87c0U, IQ4_XS, 1, 3, 256, F32_MODE),
    CASE("NVFP4 tile", 0xb26ea756fc103381U, NVFP4, 9, 3, 256, 0),
    CASE("NVFP4 f32", 0x2611d090d8b9fb06U, NVFP4, 1, 3, 256, F32_MODE),
    CASE("IQ3_S tile", 0x5da49af2eb62d0b4U, IQ3_S, 9, 3, 256, 0),
    CASE("IQ3_S f32", 0xf58e7b264f2f410bU, IQ3_S, 1, 3, 256, F32_MODE),
    CASE("F32 aligned", 0xe24c87207bcc31c4U, F32, 2, 6, 328, 0),
    CASE("F16 aligned", 0xfb7b850ca2b7c9e1U, F16, 2, 6, 328, 0),
    CASE("BF16 aligned", 0x548771c905e951f0U, BF16, 2, 6, 328, 0),
};

typedef struct trial {
    isobit_linear_args args;
    unsigned flags;
    float storage[];
} trial;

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

static void *create(const void *given, isobit_precision precision) {
    (void)precision;
    const parameters *p = given;
    int64_t floats = p->m * (p->k + p->n);
    int64_t bytes = isobit_kind_bytes(isobit_find_kind(p->kind), p->n * p->k);
    trial *it = malloc(sizeof *it + (size_t)floats * sizeof(float) + (size_t)bytes);
    if (!it) return NULL;
    it->flags = p->flags;
    it->args = (isobit_linear_args){.struct_size = sizeof it->args,
                                    .kind = p->kind,
                                    .activations = p->flags & F32_MODE ? ISOBIT_ACTIVATIONS_F32
                                                                       : ISOBIT_ACTIVATIONS_INT8,
                                    .m = p->m,
                                    .n = p->n,
                                    .k = p->k,
                                    .blocks = it->storage + floats,
                                    .x = it->storage,
                                    .y = it->storage + p->m * p->k};
    for (int64_t i = 0; i < p->m * p->k; i++) it->storage[i] = seeded_activation(p, i);
    seeded_weights(p->kind, SEED_W, p->n * p->k, (uint8_t *)(it->storage + floats));
    return it;
}

static isobit_status run(void *state, trial_output *output) {
    const trial *it = state;
    isobit_linear_args args = it->args;
    *output = (trial_output){args.y, args.m * args.n * (int64_t)sizeof(float)};
    isobit_packed_weights *packed = NULL;
    isobit_status status = ISOBIT_OK;
    if (it->flags & PACKED)
        status = isobit_pack_weights(args.kind, args.blocks, 1, args.n, args.k, &packed);
    args.packed = packed;
    if (!status) status = isobit_linear(&args);
    isobit_packed_weights_free(packed);
    return status;
}

const trial_suite linear_trials = {
    .cases = cases,
    .case_count = ISOBIT_COUNT(cases),
    .timed = CASE("Q4_K 64x1024x1024", 0xade78ad703405c03U, Q4_K, 64, 1024, 1024, 0),
    .rate_unit = "GFLOP/s",
    .work = 2.0 * 64 * 1024 * 1024,
    .create = create,
    .run = run,
};
