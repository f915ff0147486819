#include "wave/resident.h"

#include <stdlib.h>
#include <string.h>

#include "runtime/error.h"
#include "runtime/system.h"
#include "wave/passes.h"

isobit_status isobit_wave_locate(wave_inputs *inputs, const char *name, const void *data,
                                 int64_t bytes) {
    return isobit_locate(&(isobit_extent){name, data, data ? bytes : 0}, 1, &inputs->place);
}

isobit_status isobit_wave_read(void *to, const void *from, int64_t bytes) {
    isobit_place place = ISOBIT_ON_HOST;
    isobit_status status = isobit_locate(&(isobit_extent){"an array", from, bytes}, 1, &place);
    if (status) return status;
    if (place.resident)
        return isobit_buffer_read(&(isobit_buffer){(char *)from, bytes, place.device, false}, 0, to,
                                  bytes);
    memcpy(to, from, (size_t)bytes);
    return ISOBIT_OK;
}

isobit_status isobit_wave_fetch(wave_inputs *inputs, const char *name, const void **data,
                                int64_t bytes) {
    isobit_status status = isobit_wave_locate(inputs, name, *data, bytes);
    if (status || !*data || !isobit_is_resident(*data)) return status;
    void *copy = inputs->copies[inputs->count++] = isobit_allocate(bytes);
    if (!copy) return ISOBIT_FAIL(ISOBIT_ERROR_MEMORY, "no memory for a copy of %s", name);
    status = bytes ? isobit_wave_read(copy, *data, bytes) : ISOBIT_OK;
    *data = copy;
    return status;
}

#define FETCH(member, bytes)                                                                       \
    do {                                                                                           \
        const void *data = p->member;                                                              \
        isobit_status status = isobit_wave_fetch(inputs, #member, &data, bytes);                   \
        if (status) return status;                                                                 \
        p->member = data;                                                                          \
    } while (false)

isobit_status isobit_wave_fetch_problem(wave_inputs *inputs, wave_model *model) {
    isobit_wave_problem *p = &model->problem;
    int64_t sources = p->shots * p->sources, receivers = p->shots * p->receivers;
    int64_t point_bytes = p->axes * (int64_t)sizeof *p->source_points;
    int64_t field_bytes = sizeof *p->source_fields;
    FETCH(pole_times, p->poles * (int64_t)sizeof *p->pole_times);
    FETCH(source_points, sources * point_bytes);
    FETCH(source_fields, sources * field_bytes);
    FETCH(receiver_points, receivers * point_bytes);
    FETCH(receiver_fields, receivers * field_bytes);
    FETCH(currents, wave_current_bytes(model));
    FETCH(source_resistances, sources * (int64_t)sizeof *p->source_resistances);
    int64_t bytes = wave_material_bytes(model, WAVE_E),
            magnetic = wave_material_bytes(model, WAVE_H);
    const isobit_extent materials[] = {
        {"eps_r", p->eps_r, p->eps_r ? bytes : 0},
        {"sigma", p->sigma, p->sigma ? bytes : 0},
        {"mu_r", p->mu_r, p->mu_r ? magnetic : 0},
        {"sigma_m", p->sigma_m, p->sigma_m ? magnetic : 0},
        {"conductors", p->conductors, p->conductors ? bytes / model->grid.element_bytes : 0},
        {"pole_strengths", p->pole_strengths, p->pole_strengths ? p->poles * bytes : 0}};
    return isobit_locate(materials, ISOBIT_COUNT(materials), &inputs->place);
}

void isobit_wave_release_inputs(wave_inputs *inputs) {
    while (inputs->count) free(inputs->copies[--inputs->count]);
}
