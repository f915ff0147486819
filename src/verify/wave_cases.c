/* The cases of the two Maxwell solvers. */
#include <stdlib.h>
#include <string.h>

#include "runtime/error.h"
#include "verify/cases.h"
#include "verify/seeded.h"
#include "wave/grid.h"

enum {
    DERIVATIVES = 1, /* the output goes on with the three gradients and Born's traces */
    MATERIALS = 2,   /* permeability and two poles; in 3-D, means of nodes */
    SUBSTEPS = 4,    /* and one current far above the others */
    BF16 = 8,        /* and checkpoints */
    MIDDLE = 16,     /* the points lie halfway along x, where threads meet */
    RESUMED = 32,    /* from a saved state, with a snapshot, and a change of scale in between */
    CONDUCTORS = 64,
    TE = 128,
    /* Materials per component, layers inside, magnetic loss, points on H and a resistance. The
     * output is the traces and a Hessian's product by all five arrays. */
    STAGGERED = 256
};

enum { SOURCES = 2, RECEIVERS = 3, POINTS = SOURCES + RECEIVERS, MAX_SHOTS = 2, POLES = 2 };

typedef struct parameters {
    int64_t shape[3], width, nt, shots;
    int32_t order;
    unsigned flags;
} parameters;

static const seeded_case cases_in_2d[] = {
    CASE("order 2", {7, 37}, 2, 14, 2, 2, DERIVATIVES),
    CASE("order 4, poles", {6, 9}, 2, 10, 1, 4, DERIVATIVES | MATERIALS),
    CASE("conductors", {4, 6}, 1, 6, 1, 2, MATERIALS | CONDUCTORS),
    CASE("order 8, images", {6, 9}, 0, 8, 1, 8, CONDUCTORS),
    CASE("TE", {5, 9}, 1, 8, 1, 2, DERIVATIVES | MATERIALS | TE),
    CASE("per component", {8, 9}, 1, 6, 1, 2, MATERIALS | STAGGERED),
    CASE("order 6, substeps", {5, 6}, 1, 8, 1, 6, DERIVATIVES | SUBSTEPS | BF16),
    CASE("order 8", {9, 20}, 3, 10, 1, 8, 0),
    CASE("among threads", {66, 30}, 1, 32, 1, 2, MIDDLE),
    CASE("resumed", {6, 9}, 2, 8, 1, 2, RESUMED),
};

static const seeded_case cases_in_3d[] = {
    CASE("order 2", {2, 2, 35}, 1, 6, 1, 2, DERIVATIVES),
    CASE("order 4, poles", {3, 2, 4}, 1, 5, 1, 4, DERIVATIVES | MATERIALS),
    CASE("order 6, bf16", {2, 2, 2}, 1, 4, 1, 6, DERIVATIVES | SUBSTEPS | BF16),
    CASE("conductors", {3, 2, 4}, 0, 4, 1, 2, MATERIALS | CONDUCTORS),
    CASE("order 6, images", {3, 3, 4}, 0, 4, 1, 6, CONDUCTORS),
    CASE("per component", {4, 4, 4}, 0, 4, 1, 2, MATERIALS | STAGGERED),
    CASE("order 8", {4, 3, 5}, 1, 5, 2, 8, 0),
    CASE("among threads", {30, 7, 11}, 0, 8, 1, 2, MIDDLE),
    CASE("resumed in 3-D", {3, 2, 4}, 1, 6, 1, 2, RESUMED),
};

typedef struct operands {
    isobit_wave_problem problem;
    unsigned flags;
    int64_t points[MAX_SHOTS * POINTS * 3];
    isobit_wave_field fields[MAX_SHOTS * POINTS];
    int64_t model_bytes, current_bytes, trace_bytes;
    char *output;
    double storage[];
} operands;

/* Fills the next part of the case's storage with multiples of `range` / 256, from `low` on. */
static void *seeded_array(const operands *own, wave_arena *arena, int64_t count, double low,
                          double range) {
    uint64_t seed = (uint64_t)arena->used;
    void *data = wave_carve(arena, count, sizeof(double));
    for (int64_t i = 0; i < count; i++)
        store_real(own->problem.precision, data, i,
                   low + range * (double)(seeded_bits(seed, i) >> 56) / 256);
    return data;
}

/* Points lie close together, so that a few steps connect them. */
static void place_points(operands *own) {
    isobit_wave_problem *p = &own->problem;
    for (int i = 0; i < p->shots * POINTS; i++) {
        for (int a = 0; a < p->axes; a++)
            own->points[i * p->axes + a] =
                (int64_t)(seeded_bits(1, 3 * i + a) % (uint64_t)isobit_min(p->shape[a], 5));
        if (own->flags & MIDDLE) own->points[i * p->axes] += p->shape[0] / 2 - 2;
        own->fields[i] =
            p->axes == 2 && !p->te ? ISOBIT_WAVE_FIELD_EZ : ISOBIT_WAVE_FIELD_EX + i % p->axes;
        if (!(own->flags & STAGGERED)) continue;
        for (int a = 0; a < p->axes; a++)
            own->points[i * p->axes + a] = 1 + own->points[i * p->axes + a] % 2;
        if (i % 2) own->fields[i] = i % 4 == 1 ? ISOBIT_WAVE_FIELD_HX : ISOBIT_WAVE_FIELD_HY;
    }
    p->source_points = own->points;
    p->source_fields = own->fields;
    p->receiver_points = own->points + p->shots * SOURCES * p->axes;
    p->receiver_fields = own->fields + p->shots * SOURCES;
}

static void add_materials(operands *own, wave_arena *arena, int64_t cells) {
    static const double times[POLES] = {0x1p-36, 0x1p-33};
    isobit_wave_problem *p = &own->problem;
    p->mu_r = seeded_array(own, arena, cells, 1, 2);
    p->poles = POLES;
    p->pole_times = times;
    p->pole_strengths = seeded_array(own, arena, POLES * cells, 0, 4);
    p->average = !p->per_component;
    if (!(own->flags & STAGGERED)) return;
    static const double resistances[SOURCES] = {50, 0};
    p->source_resistances = resistances;
    p->sigma_m = seeded_array(own, arena, cells, 0, 0x1p14);
}

static void add_conductors(operands *own, wave_arena *arena, int64_t cells) {
    char *conductors = wave_carve(arena, cells, 1);
    for (int64_t i = 0; i < cells; i++) conductors[i] = (char)(i >= cells - 3);
    own->problem.conductors = conductors;
}

static void *create(isobit_formula formula, isobit_precision precision, const void *given) {
    (void)formula;
    const parameters *c = given;
    int64_t cells = c->shape[0] * c->shape[1] * (c->shape[2] ? c->shape[2] : 1);
    if (c->flags & STAGGERED) cells *= 3; /* enough for any material */
    int64_t samples = c->shots * c->nt, bytes = isobit_element_size(precision);
    operands *own =
        malloc(sizeof *own + (size_t)(12 * cells + 2 * POINTS * samples + 96) * sizeof(double));
    if (!own) return NULL;
    *own = (operands){.problem = {.struct_size = sizeof own->problem,
                                  .precision = precision,
                                  .axes = c->shape[2] ? 3 : 2,
                                  .order = c->order,
                                  .shape = {c->shape[0], c->shape[1], c->shape[2]},
                                  .spacing = {0x1p-7, 0x1.4p-7, 0x1.8p-7},
                                  .dt = c->flags & SUBSTEPS ? 0x1p-35 : 0x1.8p-37,
                                  .substeps = ISOBIT_WAVE_FEWEST_SUBSTEPS,
                                  .shots = c->shots,
                                  .sources = SOURCES,
                                  .receivers = RECEIVERS,
                                  .nt = c->nt,
                                  .te = (c->flags & TE) != 0,
                                  .per_component = (c->flags & STAGGERED) != 0,
                                  .layers_inside = (c->flags & STAGGERED) != 0},
                      .flags = c->flags,
                      .model_bytes = cells * bytes,
                      .current_bytes = SOURCES * samples * bytes,
                      .trace_bytes = RECEIVERS * samples * bytes};
    isobit_wave_problem *p = &own->problem;
    for (int side = 0; side < 6; side++) p->layers[side].width = c->width + (side == 1);
    place_points(own);
    wave_arena arena = {(char *)own->storage, 0};
    p->eps_r = seeded_array(own, &arena, cells, 1, 4);
    p->sigma = seeded_array(own, &arena, cells, 0, 0.125);
    void *currents = seeded_array(own, &arena, SOURCES * samples, -1, 2);
    if (c->flags & SUBSTEPS) store_real(precision, currents, c->nt - 2, 0x1p45);
    if (c->flags & RESUMED) store_real(precision, currents, c->nt - 2, 0x1p70);
    p->currents = currents;
    if (c->flags & MATERIALS) add_materials(own, &arena, cells);
    if (c->flags & CONDUCTORS) add_conductors(own, &arena, cells);
    own->output = arena.block + arena.used;
    return own;
}

/* The output is the second half's traces, and then Ez at the last sample. */
static isobit_status run_in_halves(const operands *own, case_output *output) {
    isobit_wave_problem p = own->problem;
    p.eps_r = place_input(p.eps_r, own->model_bytes);
    isobit_wave_details details = {.struct_size = sizeof details};
    isobit_status status = isobit_wave_describe(&p, &details);
    void *state = status ? NULL : malloc((size_t)details.state_bytes);
    if (!state) return status ? status : ISOBIT_FAIL(ISOBIT_ERROR_MEMORY, "no memory for a state");
    isobit_wave_forward_args args = {.struct_size = sizeof args,
                                     .traces = own->output,
                                     .stop = p.nt / 2,
                                     .final_state = state,
                                     .state_bytes = details.state_bytes};
    status = isobit_wave_forward(&p, &args);

    args.start = args.stop, args.stop = p.nt, args.final_state = NULL;
    args.initial_state = place_input(state, details.state_bytes);
    args.snapshot_count = args.snapshot_field_count = 1;
    args.snapshot_samples = &(int64_t){p.nt - 1};
    args.snapshot_fields = &(isobit_wave_field){ISOBIT_WAVE_FIELD_EZ};
    args.snapshots = own->output + own->trace_bytes / 2;
    if (!status) status = isobit_wave_forward(&p, &args);
    free(state);
    output->bytes = own->trace_bytes / 2 + own->model_bytes;
    return status;
}

static isobit_status add_hessian_product(const operands *own, case_output *output) {
    const isobit_wave_problem *p = &own->problem;
    isobit_wave_parameters changes = {sizeof changes,   (void *)p->eps_r,
                                      (void *)p->sigma, (void *)p->currents,
                                      (void *)p->mu_r,  (void *)p->pole_strengths};
    char *cells = own->output + own->trace_bytes + own->current_bytes;
    isobit_wave_parameters products = {sizeof products,
                                       cells,
                                       cells + own->model_bytes,
                                       own->output + own->trace_bytes,
                                       cells + 2 * own->model_bytes,
                                       cells + 3 * own->model_bytes};
    memset(cells, 0, (size_t)((3 + POLES) * own->model_bytes)); /* 2-D has fewer components */
    output->bytes = cells + (3 + POLES) * own->model_bytes - own->output;
    return isobit_wave_hvp(p, own->output, &changes, &products);
}

/* The traces are their own weights, and the inputs their own changes. */
static isobit_status run(void *state, case_output *output) {
    const operands *own = state;
    const isobit_wave_problem *p = &own->problem;
    *output = (case_output){own->output, own->trace_bytes};
    if (own->flags & RESUMED) return run_in_halves(own, output);
    if (!(own->flags & DERIVATIVES)) {
        isobit_wave_forward_args args = {.struct_size = sizeof args, .traces = own->output};
        isobit_status status = isobit_wave_forward(p, &args);
        return status || !(own->flags & STAGGERED) ? status : add_hessian_product(own, output);
    }
    char *eps_r = own->output + own->trace_bytes, *sigma = eps_r + own->model_bytes;
    char *currents = sigma + own->model_bytes, *born = currents + own->current_bytes;
    output->bytes = born + own->trace_bytes - own->output;
    isobit_wave_keeping keeping = {.struct_size = sizeof keeping,
                                   .storage = own->flags & BF16 ? ISOBIT_WAVE_STORAGE_CHECKPOINTS
                                                                : ISOBIT_WAVE_STORAGE_MEMORY,
                                   .bf16 = (own->flags & BF16) != 0};
    isobit_wave_linearization *linearization = NULL;
    isobit_status status = isobit_wave_linearize(p, &keeping, own->output, NULL, &linearization);
    if (!status) status = isobit_wave_backward(linearization, own->output, eps_r, sigma, currents);
    isobit_wave_linearization_free(linearization);
    return status ? status : isobit_wave_born(p, p->eps_r, p->sigma, p->currents, born);
}

/* Every path is identical, so neither suite has an envelope. The work is in thousandths of a cell's
 * step, and counts the layers. */
const case_suite wave_suites[] = {
    {.formula = ISOBIT_FORMULA_MAXWELL_TM,
     CASES(cases_in_2d),
     .timed = CASE("256x256, 100 steps", {256, 256}, 10, 100, 1, 2, 0),
     .rate_unit = "Mcell/s",
     .work = 1e3 * 277 * 276 * 100,
     .create = create,
     .run = run},
    {.formula = ISOBIT_FORMULA_MAXWELL_3D,
     CASES(cases_in_3d),
     .timed = CASE("32x32x64, 24 steps", {32, 32, 64}, 4, 24, 1, 2, 0),
     .rate_unit = "Mcell/s",
     .work = 1e3 * 41 * 40 * 72 * 24,
     .create = create,
     .run = run},
    {0},
};
