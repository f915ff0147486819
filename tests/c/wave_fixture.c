#include "wave_fixture.h"

static void *random_array(const sample *it, wave_arena *arena, int64_t count, double low,
                          double range) {
    void *data = wave_carve(arena, count, sizeof(double));
    for (int64_t i = 0; i < count; i++)
        store_real(it->problem.precision, data, i,
                   low + range * (double)(random_bits() >> 44) / 0x1p20);
    return data;
}

bool one_in(int64_t count) { return random_between(1, count) == 1; }

static void choose_grid(sample *it, int64_t room) {
    isobit_wave_problem *p = &it->problem;
    p->precision = one_in(2) ? ISOBIT_F32 : ISOBIT_F64;
    p->axes = one_in(2) ? 2 : 3;
    p->order = 2 * (int32_t)(one_in(4) ? random_between(3, 4) : random_between(1, 2));
    p->average = one_in(3);
    it->cells = 1;
    for (int n = 0, first = (int)random_between(0, 2); n < p->axes; n++) {
        int a = (first + n) % p->axes;
        p->shape[a] = random_between(1, isobit_clamp(room / it->cells, 1, p->axes == 2 ? 70 : 40));
        p->spacing[a] = (double)random_between(8, 12) / 1000;
        for (int side = 2 * a; side < 2 * a + 2; side++)
            p->layers[side].width = random_between(0, p->axes == 2 && one_in(4) ? 18 : 2);
        it->cells *= p->shape[a];
    }
}

static void choose_materials(sample *it, wave_arena *arena) {
    static const double times[] = {2e-11, 3e-10};
    isobit_wave_problem *p = &it->problem;
    p->eps_r = random_array(it, arena, it->cells, 1, 3);
    if (!one_in(4)) p->sigma = random_array(it, arena, it->cells, 0, 0.1);
    if (one_in(3)) p->mu_r = random_array(it, arena, it->cells, 1, 1);
    p->poles = one_in(3) ? random_between(1, 2) : 0;
    p->pole_times = times;
    p->pole_strengths = random_array(it, arena, p->poles * it->cells, 0, 3);
    char *conductors = wave_carve(arena, it->cells, 1);
    for (int64_t i = 0; i < it->cells; i++) conductors[i] = (char)one_in(20);
    if (one_in(3)) p->conductors = conductors;
}

static void choose_survey(sample *it, wave_arena *arena) {
    isobit_wave_problem *p = &it->problem;
    p->shots = one_in(4) ? random_between(2, 3) : 1;
    p->sources = random_between(1, 8);
    p->receivers = random_between(1, 8);
    p->nt = random_between(1, p->axes == 2 ? 20 : 8);
    p->dt = one_in(6) ? 3e-11 : 1e-11;
    p->substeps = ISOBIT_WAVE_FEWEST_SUBSTEPS;
    for (int i = 0; i < MAX_POINTS; i++) {
        for (int a = 0; a < p->axes; a++)
            it->points[i * p->axes + a] = random_between(0, p->shape[a] - 1);
        it->fields[i] =
            p->axes == 2 ? ISOBIT_WAVE_FIELD_EZ : (isobit_wave_field)random_between(1, 3);
    }
    p->source_points = it->points;
    p->source_fields = it->fields;
    p->receiver_points = it->points + p->axes; /* so most lie on a source */
    p->receiver_fields = it->fields + 1;
    void *currents = random_array(it, arena, p->shots * p->sources * p->nt, -1, 2);
    if (one_in(4)) store_real(p->precision, currents, p->nt / 2, 1e15); /* a change of scale */
    p->currents = currents;
    it->weights = random_array(it, arena, p->shots * p->receivers * p->nt, -1, 2);
    it->bf16 = one_in(4);
}

void choose_sample(sample *it, wave_arena *arena, int64_t room) {
    *it = (sample){.problem.struct_size = sizeof it->problem};
    choose_grid(it, room);
    choose_materials(it, arena);
    choose_survey(it, arena);
    isobit_wave_problem *p = &it->problem;
    if (p->order == 2) return;
    p->conductors = NULL;
    for (int side = 0; side < 2 * p->axes; side++)
        p->layers[side].width = isobit_max(p->layers[side].width, 1);
}

/* Points keep clear of the layers, so that there are gradients. */
static void move_layers_inside(sample *it) {
    isobit_wave_problem *p = &it->problem;
    p->layers_inside = 1;
    it->cells = 1;
    for (int a = 0; a < p->axes; a++) {
        for (int i = 0; i < MAX_POINTS; i++)
            it->points[i * p->axes + a] += 1 + p->layers[2 * a].width;
        p->shape[a] += 1 + p->layers[2 * a].width + p->layers[2 * a + 1].width;
        it->cells *= p->shape[a];
    }
}

/* Repeats some rows of every material, so that their coefficients are shared. */
static void repeat_rows(const sample *it) {
    const isobit_wave_problem *p = &it->problem;
    const void *arrays[] = {p->eps_r,   p->sigma,      p->mu_r,
                            p->sigma_m, p->conductors, p->pole_strengths};
    int64_t length = p->shape[p->axes - 1], cells = it->cells / 3;
    for (int64_t at = length; at < cells; at += length) {
        if (one_in(3)) continue;
        for (int i = 0; i < ISOBIT_COUNT(arrays); i++) {
            int64_t bytes = arrays[i] == p->conductors ? 1 : isobit_element_size(p->precision);
            for (int64_t n = 0;
                 arrays[i] && n < 3 * (arrays[i] == p->pole_strengths ? p->poles : 1); n++) {
                char *row = (char *)arrays[i] + (n * cells + at) * bytes;
                memcpy(row, row - length * bytes, (size_t)(length * bytes));
            }
        }
    }
}

void choose_rich_sample(sample *it, wave_arena *arena, int64_t room) {
    *it = (sample){.problem.struct_size = sizeof it->problem};
    isobit_wave_problem *p = &it->problem;
    choose_grid(it, room);
    choose_survey(it, arena);
    p->te = p->axes == 2 && one_in(2);
    p->per_component = !p->average && one_in(2);
    if (one_in(3)) move_layers_inside(it);
    it->cells *= 3;
    choose_materials(it, arena);
    if (one_in(4)) p->sigma_m = random_array(it, arena, it->cells, 0, 1e4);
    if (p->per_component) repeat_rows(it);
    double *resistances = wave_carve(arena, MAX_POINTS, sizeof(double));
    for (int i = 0; i < MAX_POINTS; i++) {
        do it->fields[i] = (isobit_wave_field)random_between(1, 6);
        while (!wave_has_component(wave_mode_of(p), wave_half_of(it->fields[i]),
                                   wave_component_of(3 - p->axes, it->fields[i])));
        resistances[i] =
            wave_half_of(it->fields[i]) == WAVE_E ? (double)random_between(0, 2) * 50 : 0;
    }
    if (one_in(2)) p->source_resistances = resistances;
}
