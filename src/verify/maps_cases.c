/* The seeded cases of the maps and reductions, and their pinned digests. The digests are public
 * API, under numerics version 1: add cases, never change one. */
#include <math.h>
#include <stdlib.h>
#include <string.h>

#include "cli/trials.h"
#include "maps/envelope.h"
#include "runtime/error.h"
#include "runtime/sizes.h"

typedef struct parameters {
    isobit_formula formula;
    int64_t outer, length, inner;
    double low, span; /* with no span: any bits at all, after the special values */
} parameters;

typedef struct trial {
    parameters of;
    isobit_precision precision;
    int64_t count;
    double storage[]; /* x, the exponents, y */
} trial;

enum { SEED_X = 1, SEED_EXPONENT = 2, TIMED_COUNT = 65536 };

/* pow meets each pair of special values. */
static void fill_any(const trial *it, void *array, uint64_t seed) {
    static const double specials[] = {NAN, INFINITY, -INFINITY, 0.0, -0.0,
                                      1,   -1,       -3,        0.5, 0x1p-140};
    const int64_t kinds = ISOBIT_COUNT(specials), size = isobit_element_size(it->precision);
    for (int64_t i = 0; i < it->count; i++) {
        uint64_t bits = seeded_bits(seed, i);
        memcpy((char *)array + i * size, &bits, (size_t)size);
        if (i < (it->of.formula == ISOBIT_FORMULA_POW ? kinds * kinds : kinds))
            store_real(it->precision, array, i, specials[seed == SEED_X ? i % kinds : i / kinds]);
    }
}

static void *create(const void *given, isobit_precision precision) {
    const parameters *p = given;
    int64_t count = p->outer * p->length * p->inner;
    trial *it = malloc(sizeof *it + 3 * (size_t)count * sizeof(double));
    if (!it) return NULL;
    *it = (trial){*p, precision, count};
    if (p->span != 0) {
        fill_seeded(precision, it->storage, count, SEED_X, p->low, p->span);
        if (p->formula == ISOBIT_FORMULA_POW)
            fill_seeded(precision, it->storage + count, count, SEED_EXPONENT, -16, 32);
    } else {
        fill_any(it, it->storage, SEED_X);
        fill_any(it, it->storage + count, SEED_EXPONENT);
    }
    return it;
}

static isobit_status run(void *state, trial_output *output) {
    trial *it = state;
    const parameters *p = &it->of;
    void *x = it->storage, *y = it->storage + 2 * it->count;
    bool reduces = isobit_is_reduction(p->formula) && p->formula != ISOBIT_FORMULA_SOFTMAX;
    *output = (trial_output){y, (reduces ? p->outer * p->inner : it->count) *
                                    isobit_element_size(it->precision)};
    if (isobit_is_reduction(p->formula))
        return isobit_reduce(p->formula, it->precision, p->outer, p->length, p->inner, x, y);
    if (p->formula == ISOBIT_FORMULA_POW)
        return isobit_pow(it->precision, it->count, x, 1, it->storage + it->count, 1, y);
    return isobit_map(p->formula, it->precision, it->count, x, y);
}

/* Reductions have no envelope kernel. */
static bool within_envelope(const void *state) {
    const trial *it = state;
    return !isobit_is_reduction(it->of.formula) &&
           isobit_map_within_envelope(&(isobit_map_call){it->of.formula, it->precision, it->count,
                                                         it->storage, it->storage + it->count, 1, 1,
                                                         (void *)(it->storage + 2 * it->count)});
}

#define CASE(name, FORMULA, f32, f64, ...)                                                         \
    {                                                                                              \
        name, {f32, f64}, &(const parameters) { ISOBIT_FORMULA_##FORMULA, __VA_ARGS__ }            \
    }

#define SUITE(name, TIMED, ...)                                                                    \
    static const trial_case name##_cases[] = {__VA_ARGS__};                                        \
    const trial_suite name##_trials = {                                                            \
        name##_cases,   ISOBIT_COUNT(name##_cases), TIMED, "G/s", TIMED_COUNT, create, run,        \
        within_envelope};

SUITE(exp, CASE("65536", EXP, 0xc596cc54aae0ede2U, 0xeb2777c46bc46c16U, 1, TIMED_COUNT, 1, -16, 32),
      CASE("ordinary", EXP, 0x7d89d075d5b78b12U, 0x3afb502473c4aed8U, 1, 101, 1, -16, 32),
      CASE("any bits", EXP, 0x43e7235a78deed92U, 0x729fa7292539cb27U, 1, 75, 1, 0, 0),
      CASE("edges", EXP, 0x501e9929dd1b1098U, 0x86c39ae8fc4203efU, 1, 99, 1, -1024, 2048))
SUITE(log, CASE("65536", LOG, 0x9a9580d662e000f4U, 0x79a048fa4580fb5eU, 1, TIMED_COUNT, 1, 0, 8),
      CASE("ordinary", LOG, 0xf9b77755e82e3bbaU, 0x6f8493323dcfd30bU, 1, 101, 1, 0, 8),
      CASE("any bits", LOG, 0x2da878224a6b8171U, 0x18d5205523883c90U, 1, 75, 1, 0, 0))
SUITE(log1p,
      CASE("65536", LOG1P, 0xaae016d659904927U, 0x46d0e3d7acf3c93cU, 1, TIMED_COUNT, 1, -1, 4),
      CASE("ordinary", LOG1P, 0x691fb13c935e7d8cU, 0x2f8e7208ab0ed7bdU, 1, 101, 1, -1, 4),
      CASE("any bits", LOG1P, 0x31e77486d72c0eb8U, 0x84aaf6fd5bf32743U, 1, 75, 1, 0, 0))
SUITE(expm1,
      CASE("65536", EXPM1, 0xe38c7a8fa05aa6cdU, 0xb515a691987428b3U, 1, TIMED_COUNT, 1, -4, 8),
      CASE("ordinary", EXPM1, 0x7cb63afa686fd8f5U, 0x6c82273f4d846196U, 1, 101, 1, -4, 8),
      CASE("any bits", EXPM1, 0xed3aef126f75e216U, 0x3682cb8999e2b009U, 1, 75, 1, 0, 0),
      CASE("edges", EXPM1, 0xe711b6754c05234aU, 0xc00f439b622aef0fU, 1, 99, 1, -1024, 2048))
SUITE(sqrt, CASE("65536", SQRT, 0xe1d9a4cab09af296U, 0x01867815909edf23U, 1, TIMED_COUNT, 1, 0, 8),
      CASE("ordinary", SQRT, 0xe0f4b12bb3125e4bU, 0xbcdd0573f8b6aff5U, 1, 101, 1, 0, 8),
      CASE("any bits", SQRT, 0x2ec5f0a11d30d898U, 0xdd52031e6392a969U, 1, 75, 1, 0, 0))
SUITE(tanh, CASE("65536", TANH, 0x55006f10655f30ebU, 0xaeacb952182e0a9aU, 1, TIMED_COUNT, 1, -4, 8),
      CASE("ordinary", TANH, 0x015dfc87f2532029U, 0x250655877db9cdd1U, 1, 101, 1, -4, 8),
      CASE("any bits", TANH, 0x352bdb6e93cced06U, 0x83a1ea30d2f71697U, 1, 75, 1, 0, 0))
SUITE(sin,
      CASE("65536", SIN, 0x8f81dbe796bb69b2U, 0x6053975c7c84dd22U, 1, TIMED_COUNT, 1, -64, 128),
      CASE("ordinary", SIN, 0xe4cd94356a70af71U, 0xc38a6f4a34331b01U, 1, 101, 1, -64, 128),
      CASE("any bits", SIN, 0x747cd68ef83ae51bU, 0x22c2673e73501ab1U, 1, 75, 1, 0, 0))
SUITE(cos,
      CASE("65536", COS, 0xf6f056c16ce0c5c4U, 0x5dadfa779fee8482U, 1, TIMED_COUNT, 1, -64, 128),
      CASE("ordinary", COS, 0xafbf22e69425d1b3U, 0xd7cfbd706aa7e7f5U, 1, 101, 1, -64, 128),
      CASE("any bits", COS, 0xdcffa394058e0741U, 0x3af4c3848a5607ecU, 1, 75, 1, 0, 0))
SUITE(erf, CASE("65536", ERF, 0x24450b190213676fU, 0x62022045b27d141dU, 1, TIMED_COUNT, 1, -4, 8),
      CASE("ordinary", ERF, 0x7803bd14f7cae253U, 0x7acaa8a9bc621baaU, 1, 101, 1, -4, 8),
      CASE("any bits", ERF, 0x222919318336596dU, 0x090c54c979ddf178U, 1, 75, 1, 0, 0))
SUITE(pow, CASE("65536", POW, 0x9a75dc8edf1940fbU, 0xd2893282bf052e95U, 1, TIMED_COUNT, 1, 0, 8),
      CASE("ordinary", POW, 0x77cab6ec6f03df9dU, 0x08838a639afcdeffU, 1, 101, 1, 0, 8),
      CASE("any bits", POW, 0x6324934772cd891cU, 0x214b7c9dd72716cbU, 1, 150, 1, 0, 0))
SUITE(sum, CASE("256x256x1", SUM, 0x82a10b0db8c9b1b1U, 0xd1ba4937c8338ef1U, 256, 256, 1, -4, 8),
      CASE("rows", SUM, 0x82575dd3803280fbU, 0xd71824af7496b78dU, 19, 11, 1, -4, 8),
      CASE("columns", SUM, 0xfe3efc47c99f00e0U, 0xbf82dc0fd87c0287U, 1, 270, 3, -4, 8),
      CASE("any bits", SUM, 0x70de64a82003397fU, 0x750588f7e77f9b9aU, 20, 2, 1, 0, 0),
      CASE("groups", SUM, 0x76d7be41993e7f5cU, 0xf540f624ccd2bd50U, 1, 66000, 1, 0, 1))
SUITE(max, CASE("256x256x1", MAX, 0xbc62abd599900f70U, 0x78b5cabc9ef2a42bU, 256, 256, 1, -4, 8),
      CASE("rows", MAX, 0x4762699574ca6cc3U, 0x4fb57397e3cb949aU, 19, 11, 1, -4, 8),
      CASE("columns", MAX, 0xec887927826e1160U, 0x15b4adef14ff7ec1U, 1, 270, 3, -4, 8),
      CASE("any bits", MAX, 0xde435551817d26adU, 0xe601f5864d8e5194U, 20, 2, 1, 0, 0))
SUITE(logsumexp,
      CASE("256x256x1", LOGSUMEXP, 0xa8d06231a02acd61U, 0x1073e48181e232f5U, 256, 256, 1, -4, 8),
      CASE("rows", LOGSUMEXP, 0x7ed886b5cb9b6d07U, 0x7b3b608c0b83ee72U, 19, 11, 1, -4, 8),
      CASE("columns", LOGSUMEXP, 0x534bc0211b2eb31fU, 0x9045936905ad11fdU, 1, 270, 3, -4, 8),
      CASE("any bits", LOGSUMEXP, 0xb8c7ba79f67e1c92U, 0x7ba12825ca7193eeU, 20, 2, 1, 0, 0))
SUITE(softmax,
      CASE("256x256x1", SOFTMAX, 0x63290ab7e13319edU, 0xa212a33af9d80638U, 256, 256, 1, -4, 8),
      CASE("rows", SOFTMAX, 0x09e3b4e96a6de45aU, 0x4dbe4609d57c31d0U, 19, 11, 1, -4, 8),
      CASE("columns", SOFTMAX, 0x5563c197aaa255c8U, 0x8f82852f9b40ced5U, 1, 270, 3, -4, 8),
      CASE("any bits", SOFTMAX, 0xfc52a13f956fb498U, 0x8944666604250a36U, 20, 2, 1, 0, 0))
