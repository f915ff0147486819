/* The cases of cubical persistence. tests/python/test_cubical.py holds the reference to GUDHI. */
#include <math.h>
#include <stdlib.h>

#include "numerics/elements.h"
#include "verify/cases.h"
#include "verify/seeded.h"

enum { VERTICES = 1, SUPERLEVEL = 2, TIES = 4 /* few values, one of which never enters */ };

typedef struct parameters {
    int64_t images;
    int32_t rank;
    int64_t shape[3];
    unsigned flags;
} parameters;

static const seeded_case cases[] = {
    CASE("signals", 3, 1, {40}, TIES),
    CASE("cells", 1, 2, {13, 19}, 0),
    CASE("vertices", 2, 2, {11, 9}, VERTICES | SUPERLEVEL | TIES),
    CASE("volume", 1, 3, {5, 6, 7}, TIES),
    CASE("lattice", 1, 3, {7, 5, 6}, VERTICES),
};

/* There is room for two bars a pixel. */
typedef struct operands {
    isobit_cubical_args args;
    int64_t pixels;
    int64_t storage[];
} operands;

static void *create(isobit_formula formula, isobit_precision precision, const void *given) {
    (void)formula;
    const parameters *p = given;
    int64_t pixels = p->images;
    for (int32_t axis = 0; axis < p->rank; axis++) pixels *= p->shape[axis];
    operands *own = malloc(sizeof *own + (size_t)(10 * pixels) * sizeof(int64_t));
    if (!own) return NULL;
    *own =
        (operands){{sizeof own->args,
                    precision,
                    p->flags & VERTICES ? ISOBIT_CONSTRUCTION_VERTICES : ISOBIT_CONSTRUCTION_CELLS,
                    own->storage,
                    p->images,
                    {p->shape[0], p->shape[1], p->shape[2]},
                    p->rank,
                    p->rank - 1,
                    (p->flags & SUPERLEVEL) != 0,
                    0},
                   pixels};
    for (int64_t i = 0; i < pixels; i++) {
        uint64_t bits = seeded_bits(7, i);
        double value = (double)(bits >> 40) * 0x1p-23 - 1;
        if (p->flags & TIES) value = bits % 8 ? (double)(bits % 8) - 4 : INFINITY;
        store_real(precision, own->storage, i, p->flags & SUPERLEVEL ? -value : value);
    }
    return own;
}

/* A result too large for the room is wrong, and its digest will say so. */
static isobit_status run(void *state, case_output *output) {
    operands *own = state;
    isobit_image_bars *bars = NULL;
    isobit_status status = isobit_cubical(&own->args, &bars);
    int64_t count = isobit_image_bars_count(bars), diagrams = own->args.images * own->args.rank;
    int64_t *counts = own->storage + own->pixels, *pixels = counts + diagrams;
    *output = (case_output){counts, 0};
    if (!status && count <= 2 * own->pixels) {
        status = isobit_image_bars_copy(bars, counts, pixels + 2 * count, pixels);
        output->bytes = 8 * diagrams + 2 * count * (8 + isobit_element_size(own->args.precision));
    }
    isobit_image_bars_free(bars);
    return status;
}

const case_suite cubical_suites[] = {
    {.formula = ISOBIT_FORMULA_CUBICAL,
     CASES(cases),
     .timed = CASE("128x128", 1, 2, {128, 128}, 0),
     .rate_unit = "Mpixels/s",
     .work = 1e3 * 128 * 128,
     .create = create,
     .run = run},
    {0},
};
