/* The cases of a transformer's formulas. tests/python/test_attention.py holds their references to
 * independent answers. */
#include <math.h>
#include <stdlib.h>

#include "numerics/half.h"
#include "verify/cases.h"
#include "verify/seeded.h"

/* SPECIAL puts a NaN, an infinity, and very large and very small numbers among the inputs. */
enum { WEIGHT = 1, BIAS = 2, UP = 4, CAUSAL = 8, HALVES = 16, SPECIAL = 32 };

/* A row is `heads` of `size`. `member` is the norm, the pairing or the nonlinearity. */
typedef struct parameters {
    int64_t rows, heads, size;
    unsigned flags;
    int member;
    int64_t pairs, keys, kv_heads, window;
} parameters;

static const seeded_case normalize_cases[] = {
    CASE("rms", 3, 1, 576, WEIGHT, .member = ISOBIT_ROW_NORM_RMS),
    CASE("layer", 5, 1, 77, WEIGHT | BIAS, .member = ISOBIT_ROW_NORM_LAYER),
    CASE("short", 4, 1, 3, 0, .member = ISOBIT_ROW_NORM_LAYER),
    CASE("threads", 70, 1, 250, BIAS, .member = ISOBIT_ROW_NORM_RMS),
    CASE("special", 40, 1, 19, WEIGHT | SPECIAL, .member = ISOBIT_ROW_NORM_LAYER),
};

static const seeded_case rotary_cases[] = {
    CASE("halves", 9, 3, 64, 0, ISOBIT_ROTARY_PAIRING_HALVES, .pairs = 32),
    CASE("adjacent", 9, 3, 64, 0, ISOBIT_ROTARY_PAIRING_ADJACENT, .pairs = 32),
    CASE("halves part", 5, 2, 47, SPECIAL, ISOBIT_ROTARY_PAIRING_HALVES, .pairs = 19),
    CASE("adjacent part", 5, 2, 47, SPECIAL, ISOBIT_ROTARY_PAIRING_ADJACENT, .pairs = 21),
};

static const seeded_case glu_cases[] = {
    CASE("silu", 3, 1, 203, UP | SPECIAL, .member = ISOBIT_NONLINEARITY_SILU),
    CASE("gelu", 3, 1, 203, SPECIAL, .member = ISOBIT_NONLINEARITY_GELU),
    CASE("gelu tanh", 3, 1, 203, UP | SPECIAL, .member = ISOBIT_NONLINEARITY_GELU_TANH),
};

static const seeded_case attention_cases[] = {
    CASE("prompt", 37, 6, 16, CAUSAL | HALVES, .keys = 37, .kv_heads = 2),
    CASE("decoding", 1, 4, 64, CAUSAL | HALVES, .keys = 700, .kv_heads = 1),
    CASE("across blocks", 7, 1, 35, CAUSAL, .keys = 260, .kv_heads = 1),
    CASE("window", 4, 5, 8, CAUSAL, .keys = 330, .kv_heads = 1, .window = 270),
    CASE("unmasked", 8, 2, 32, 0, .keys = 21, .kv_heads = 2),
    CASE("special", 40, 2, 5, CAUSAL | SPECIAL, .keys = 60, .kv_heads = 2, .window = 3),
};

enum { X, SECOND, THIRD, Y, ARRAYS };

typedef struct operands {
    isobit_formula formula;
    const parameters *of;
    float *arrays[ARRAYS];
    int64_t positions[];
} operands;

static void fill(float *array, int64_t count, uint64_t seed, const parameters *p) {
    static const float specials[] = {NAN, INFINITY, -INFINITY, 0x1p70F, -0x1p-130F, -100, -0.0F};
    fill_seeded(ISOBIT_F32, array, count, seed, -4, 8);
    for (int64_t i = 0; p->flags & SPECIAL && i < ISOBIT_COUNT(specials); i++)
        array[seeded_bits(seed + ARRAYS, i) % (uint64_t)count] = specials[i];
    for (int64_t i = 0; p->flags & HALVES && seed != X && i < count; i++) {
        uint16_t half = float_to_f16(array[i]);
        memcpy((char *)array + 2 * i, &half, sizeof half);
    }
}

static void *create(isobit_formula formula, isobit_precision precision, const void *given) {
    (void)precision;
    const parameters *p = given;
    int64_t count = p->size * (p->rows * p->heads + p->keys * p->kv_heads);
    operands *own = malloc(sizeof *own + (size_t)(p->rows * 8 + ARRAYS * count * 4));
    if (!own) return NULL;
    own->formula = formula, own->of = p;
    for (int64_t i = 0; i < p->rows; i++) own->positions[i] = i * i * i * i * i * 7 % 1000003;
    for (int i = 0; i < ARRAYS; i++) {
        own->arrays[i] = (float *)(own->positions + p->rows) + i * count;
        if (i != Y) fill(own->arrays[i], count, (uint64_t)i, p);
    }
    return own;
}

static isobit_status rotate(const operands *own) {
    const parameters *p = own->of;
    isobit_rotary_scale scale = {sizeof scale, 500000, 8, 8192, 1, 4};
    isobit_status status = isobit_rotary_frequencies(&scale, p->pairs, own->arrays[SECOND]);
    isobit_rotary_args args = {sizeof args,
                               p->rows,
                               p->heads,
                               p->size,
                               (isobit_rotary_pairing)p->member,
                               (int32_t)p->pairs,
                               own->positions,
                               own->arrays[SECOND],
                               .x = own->arrays[X],
                               .y = own->arrays[Y]};
    return status ? status : isobit_rotary(&args);
}

static isobit_status run(void *state, case_output *output) {
    const operands *own = state;
    const parameters *p = own->of;
    float *const *arrays = own->arrays;
    *output = (case_output){arrays[Y], p->rows * p->heads * p->size * (int64_t)sizeof(float)};
    if (own->formula == ISOBIT_FORMULA_ROTARY) return rotate(own);
    if (own->formula == ISOBIT_FORMULA_NORMALIZE)
        return isobit_normalize(&(isobit_normalize_args){
            sizeof(isobit_normalize_args), (isobit_row_norm)p->member, 0x1p-17F, p->rows, p->size,
            arrays[X], .weight = p->flags & WEIGHT ? arrays[SECOND] : NULL,
            .bias = p->flags & BIAS ? arrays[THIRD] : NULL, .y = arrays[Y]});
    if (own->formula == ISOBIT_FORMULA_GLU)
        return isobit_glu(&(isobit_glu_args){
            sizeof(isobit_glu_args), (isobit_nonlinearity)p->member, p->rows, p->size, arrays[X],
            .up = p->flags & UP ? arrays[SECOND] : NULL, .y = arrays[Y]});
    return isobit_attention(&(isobit_attention_args){
        sizeof(isobit_attention_args), 1, p->rows, p->keys, p->heads, p->kv_heads, p->size,
        p->flags & HALVES ? ISOBIT_F16 : ISOBIT_F32, 0.3F, p->flags & CAUSAL, p->window, arrays[X],
        arrays[SECOND], arrays[THIRD], .y = arrays[Y]});
}

#define ROW_SUITE(FORMULA, cases, ...)                                                             \
    {                                                                                              \
        .formula = ISOBIT_FORMULA_##FORMULA, CASES(cases),                                         \
        .timed = CASE("128x1024", 128, __VA_ARGS__), .rate_unit = "Gelements/s",                   \
        .work = 128 * 1024, .create = create, .run = run                                           \
    }

const case_suite attention_suites[] = {
    ROW_SUITE(NORMALIZE, normalize_cases, 1, 1024, WEIGHT, .member = ISOBIT_ROW_NORM_RMS),
    ROW_SUITE(ROTARY, rotary_cases, 16, 64, 0, ISOBIT_ROTARY_PAIRING_HALVES, .pairs = 32),
    ROW_SUITE(GLU, glu_cases, 1, 1024, UP, .member = ISOBIT_NONLINEARITY_SILU),
    {.formula = ISOBIT_FORMULA_ATTENTION,
     CASES(attention_cases),
     .timed = CASE("96x512 8 heads of 64", 96, 8, 64, HALVES, .keys = 512, .kv_heads = 2),
     .rate_unit = "GFLOP/s",
     .work = 4.0 * 96 * 512 * 8 * 64,
     .create = create,
     .run = run},
    {0},
};
