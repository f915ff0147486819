/* The cases of maps and reductions. A new one gets those of its form, and needs no line here. */
#include <math.h>
#include <stdlib.h>
#include <string.h>

#include "maps/envelope.h"
#include "runtime/error.h"
#include "runtime/sizes.h"
#include "verify/cases.h"
#include "verify/seeded.h"

typedef struct parameters {
    int64_t outer, length, inner;
    double low, span; /* with no span: any bits at all, after the special values */
} parameters;

typedef struct operands {
    parameters of;
    isobit_formula formula;
    isobit_precision precision;
    int64_t count;
    double storage[]; /* x, the exponents, y */
} operands;

enum { SEED_X = 1, SEED_EXPONENT = 2, TIMED_COUNT = 65536 };

static bool is_binary(const operands *own) {
    return isobit_formula_form(own->formula) == ISOBIT_FORM_BINARY_MAP;
}

/* A binary map meets each pair of special values. */
static void fill_any(const operands *own, void *array, uint64_t seed) {
    static const double specials[] = {NAN, INFINITY, -INFINITY, 0.0, -0.0,
                                      1,   -1,       -3,        0.5, 0x1p-140};
    const int64_t kinds = ISOBIT_COUNT(specials), size = isobit_element_size(own->precision);
    for (int64_t i = 0; i < own->count; i++) {
        uint64_t bits = seeded_bits(seed, i);
        memcpy((char *)array + i * size, &bits, (size_t)size);
        if (i < (is_binary(own) ? kinds * kinds : kinds))
            store_real(own->precision, array, i, specials[seed == SEED_X ? i % kinds : i / kinds]);
    }
}

static void *create(isobit_formula formula, isobit_precision precision, const void *given) {
    const parameters *p = given;
    int64_t count = p->outer * p->length * p->inner;
    operands *own = malloc(sizeof *own + 3 * (size_t)count * sizeof(double));
    if (!own) return NULL;
    *own = (operands){*p, formula, precision, count};
    if (p->span != 0) {
        fill_seeded(precision, own->storage, count, SEED_X, p->low, p->span);
        if (is_binary(own))
            fill_seeded(precision, own->storage + count, count, SEED_EXPONENT, -16, 32);
    } else {
        fill_any(own, own->storage, SEED_X);
        fill_any(own, own->storage + count, SEED_EXPONENT);
    }
    return own;
}

static isobit_status run(void *state, case_output *output) {
    operands *own = state;
    const parameters *p = &own->of;
    void *x = own->storage, *y = own->storage + 2 * own->count;
    bool reduces = isobit_formula_form(own->formula) == ISOBIT_FORM_REDUCTION;
    *output = (case_output){y, (reduces ? p->outer * p->inner : own->count) *
                                   isobit_element_size(own->precision)};
    if (isobit_is_reduction(own->formula))
        return isobit_reduce(own->formula, own->precision, p->outer, p->length, p->inner, x, y);
    if (!is_binary(own)) return isobit_map(own->formula, own->precision, own->count, x, y);
    isobit_array arrays[3];
    for (int i = 0; i < ISOBIT_COUNT(arrays); i++)
        arrays[i] = (isobit_array){
            sizeof arrays[i], own->storage + i * own->count, own->precision, 1, &own->count, NULL};
    return isobit_array_binary_map(own->formula, &arrays[0], &arrays[1], &arrays[2]);
}

/* Reductions have no envelope kernel. */
static bool within_envelope(const void *state) {
    const operands *own = state;
    return !isobit_is_reduction(own->formula) &&
           isobit_map_within_envelope(&(isobit_map_call){
               own->formula, own->precision, own->count, own->storage, own->storage + own->count, 1,
               1, (void *)(own->storage + 2 * own->count), NULL});
}

#define ORDINARY(low, span) CASE("ordinary", 1, 101, 1, low, span)
#define ANY_BITS CASE("any bits", 1, 75, 1, 0, 0)
#define EDGES CASE("edges", 1, 99, 1, -1024, 2048)
#define NEAR_ZERO CASE("near zero", 1, 101, 1, -1, 2)
#define ANY_PAIRS CASE("any bits", 1, 150, 1, 0, 0)
#define LINES                                                                                      \
    CASE("rows", 19, 11, 1, -4, 8), CASE("columns", 1, 270, 3, -4, 8),                             \
        CASE("any bits", 20, 2, 1, 0, 0)
#define GROUPS CASE("groups", 1, 66000, 1, 0, 1)

#define SUITE(subject, TIMED, ...)                                                                 \
    {                                                                                              \
        subject, CASES(((const seeded_case[]){__VA_ARGS__})),                                      \
            .timed = TIMED, .rate_unit = "G/s", .work = TIMED_COUNT, .create = create, .run = run, \
            .within_envelope = within_envelope                                                     \
    }

/* Its ordinary and timed inputs lie in [low, low + span). */
#define MAP(subject, low, span, ...)                                                               \
    SUITE(subject, CASE("65536", 1, TIMED_COUNT, 1, low, span), ORDINARY(low, span), __VA_ARGS__)
#define REDUCTION(subject, ...) SUITE(subject, CASE("256x256x1", 256, 256, 1, -4, 8), __VA_ARGS__)

const case_suite maps_suites[] = {
    MAP(.form = ISOBIT_FORM_MAP, -16, 32, ANY_BITS, EDGES, NEAR_ZERO),
    MAP(.form = ISOBIT_FORM_BINARY_MAP, -16, 32, ANY_PAIRS, NEAR_ZERO),
    REDUCTION(.form = ISOBIT_FORM_REDUCTION, LINES, GROUPS),
    REDUCTION(.form = ISOBIT_FORM_NORMALIZATION, LINES),

    /* Those that were pinned on cases of their own. */
    MAP(.formula = ISOBIT_FORMULA_EXP, -16, 32, ANY_BITS, EDGES),
    MAP(.formula = ISOBIT_FORMULA_LOG, 0, 8, ANY_BITS),
    MAP(.formula = ISOBIT_FORMULA_LOG1P, -1, 4, ANY_BITS),
    MAP(.formula = ISOBIT_FORMULA_EXPM1, -4, 8, ANY_BITS, EDGES),
    MAP(.formula = ISOBIT_FORMULA_SQRT, 0, 8, ANY_BITS),
    MAP(.formula = ISOBIT_FORMULA_TANH, -4, 8, ANY_BITS),
    MAP(.formula = ISOBIT_FORMULA_SIN, -64, 128, ANY_BITS),
    MAP(.formula = ISOBIT_FORMULA_COS, -64, 128, ANY_BITS),
    MAP(.formula = ISOBIT_FORMULA_ERF, -4, 8, ANY_BITS),
    MAP(.formula = ISOBIT_FORMULA_POW, 0, 8, ANY_PAIRS),
    REDUCTION(.formula = ISOBIT_FORMULA_MAX, LINES),
    REDUCTION(.formula = ISOBIT_FORMULA_LOGSUMEXP, LINES),
    {0},
};
