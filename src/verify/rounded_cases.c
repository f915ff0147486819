/* The cases of the correctly rounded functions. Each runs every function that takes its type, and
 * its output ends with the exceptions that each raised. */
#include <math.h>
#include <stdlib.h>

#include "rounded/functions.h"
#include "verify/cases.h"
#include "verify/seeded.h"

typedef struct parameters {
    int64_t count, stride;
    double low, span;             /* with no span: any bits at all, after the special values */
    isobit_rounded_function only; /* or 0 */
} parameters;

typedef struct operands {
    parameters of;
    isobit_precision precision;
    int64_t bytes;  /* of each argument */
    char storage[]; /* the two arguments, and the output */
} operands;

enum { PINNED_FUNCTIONS = ISOBIT_ROUNDED_ATAN2, TIMED_COUNT = 65536 };

/* Every pair of special values meets: as two arguments, or as the parts of a complex one. */
static void fill_any(const operands *own, void *array, int which) {
    static const double specials[] = {NAN, INFINITY, -INFINITY, 0.0, -0.0, 1, -1, -3, 0x1p-140};
    const int64_t kinds = ISOBIT_COUNT(specials);
    isobit_precision part = isobit_part_type(own->precision);
    int64_t size = isobit_element_size(part), parts = part == own->precision ? 1 : 2;
    for (int64_t i = 0; i < own->bytes / size; i++) {
        uint64_t bits = seeded_bits(which + 1, i);
        memcpy((char *)array + i * size, &bits, (size_t)size);
        int64_t pair = i / parts;
        if (pair < kinds * kinds)
            store_real(part, array, i,
                       specials[(which + i % parts) % 2 ? pair / kinds : pair % kinds]);
    }
}

static void *create(isobit_formula formula, isobit_precision precision, const void *given) {
    const parameters *p = given;
    int64_t bytes = p->count * p->stride * isobit_element_size(precision);
    operands *own = malloc(sizeof *own + (2 + (p->only ? 1 : PINNED_FUNCTIONS)) * (bytes + 4));
    if (!own) return (void)formula, NULL;
    *own = (operands){*p, precision, bytes};
    isobit_precision part = isobit_part_type(precision);
    for (int which = 0; which < 2; which++) {
        void *array = own->storage + which * bytes;
        if (p->span == 0)
            fill_any(own, array, which);
        else
            fill_seeded(part, array, bytes / isobit_element_size(part), which + 1, p->low, p->span);
    }
    return own;
}

static isobit_status run(void *state, case_output *output) {
    operands *own = state;
    const parameters *p = &own->of;
    char *first = own->storage + 2 * own->bytes, *next = first;
    isobit_array a = {sizeof a, own->storage, own->precision, 1, &p->count, &p->stride};
    isobit_array b = a, y = a;
    b.data = own->storage + own->bytes, y.strides = NULL;
    uint32_t raised[PINNED_FUNCTIONS] = {0};
    isobit_status status = ISOBIT_OK;
    int done = 0;
    for (isobit_rounded_function it = 1; (int)it <= PINNED_FUNCTIONS && !status; it++) {
        if (p->only && it != p->only) continue;
        if (isobit_type_of(own->precision)->is_complex && !isobit_takes_complex(it)) continue;
        y.data = next, next += own->bytes / p->stride;
        bool is_binary = isobit_facts_of(it).arguments == 2;
        status = isobit_array_rounded(it, &a, is_binary ? &b : NULL, &y, &raised[done++]);
    }
    memcpy(next, raised, done * sizeof *raised);
    *output = (case_output){first, next - first + done * (int64_t)sizeof *raised};
    return status;
}

static const seeded_case cases[] = {
    CASE("near zero", 101, 1, -1, 2, 0), CASE("positive", 101, 1, 0, 32, 0),
    CASE("strided", 290, 3, -8, 16, 0),  CASE("edges", 99, 1, -1024, 2048, 0),
    CASE("any bits", 150, 1, 0, 0, 0),   CASE("threads", 20000, 1, -16, 32, ISOBIT_ROUNDED_EXP),
};

const case_suite rounded_suites[] = {
    {ISOBIT_FORMULA_ROUNDED, CASES(cases),
     .timed = CASE("exp 65536", TIMED_COUNT, 1, -16, 32, ISOBIT_ROUNDED_EXP), .rate_unit = "G/s",
     .work = TIMED_COUNT, .create = create, .run = run},
    {0},
};
