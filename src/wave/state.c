#include "wave/state.h"

#include <math.h>
#include <string.h>

#include "runtime/check.h"
#include "wave/resident.h"

#define MAGIC "isobitWV"

/* Version 2 adds the flags. A state that has none is written as version 1. */
enum { FORMAT_VERSION = 2 };
enum { TE = 1, LAYERS_INSIDE = 2 };

typedef struct header {
    char magic[8];
    int64_t version;
    int32_t element_bytes, flags;
    int64_t shots, poles, shape[3], widths[6];
    double spacing[3], step;
} header;

static header header_for(const wave_model *model) {
    const isobit_wave_problem *p = &model->problem;
    int32_t flags = (p->te ? TE : 0) | (p->layers_inside ? LAYERS_INSIDE : 0);
    header own = {.version = flags ? FORMAT_VERSION : 1,
                  .element_bytes = (int32_t)model->grid.element_bytes,
                  .flags = flags,
                  .shots = p->shots,
                  .poles = p->poles,
                  .step = wave_step(p)};
    memcpy(own.magic, MAGIC, sizeof own.magic);
    for (int side = 0; side < 2 * p->axes; side++) {
        own.widths[side] = p->layers[side].width;
        own.shape[side / 2] = p->shape[side / 2];
        own.spacing[side / 2] = p->spacing[side / 2];
    }
    return own;
}

int isobit_wave_list_parts(const wave_grid *grid, wave_part parts[WAVE_MAX_PARTS]) {
    int count = 0;
    for (int half = 0; half < 2; half++) {
        for (int c = 0; c < 3; c++) {
            if (wave_has_component(grid->mode, half, c))
                parts[count++] = (wave_part){grid->fields[half][c], WAVE_WHOLE};
            for (int axis = 0; axis < 3; axis++)
                if (wave_has_term(grid->mode, half, c, axis))
                    parts[count++] = (wave_part){grid->memory[half][c][axis], axis};
        }
    }
    for (int i = 0; i < grid->poles * grid->electric; i++)
        parts[count++] = (wave_part){grid->polarization + i * grid->size, WAVE_WHOLE};
    return count;
}

int64_t isobit_wave_part_values(const wave_grid *grid, wave_part part) {
    if (part.slab_axis == WAVE_WHOLE) return grid->cells;
    const wave_axis *axis = &grid->axes[part.slab_axis];
    return grid->cells / axis->length * (axis->length - axis->model);
}

int64_t isobit_wave_shot_values(const wave_grid *grid) {
    wave_part parts[WAVE_MAX_PARTS];
    int64_t values = 0;
    for (int i = isobit_wave_list_parts(grid, parts) - 1; i >= 0; i--)
        values += isobit_wave_part_values(grid, parts[i]);
    return values;
}

int64_t isobit_wave_shot_offset(const wave_grid *grid, int64_t shot) {
    int64_t shot_bytes =
        (int64_t)sizeof(int64_t) + isobit_wave_shot_values(grid) * grid->element_bytes;
    return wave_plus(sizeof(header), wave_times(shot, shot_bytes));
}

int64_t isobit_wave_state_bytes(const wave_model *model) {
    return isobit_wave_shot_offset(&model->grid, model->problem.shots);
}

static bool are_equal(const double *a, const double *b, int count) {
    for (int i = 0; i < count; i++)
        if (a[i] != b[i]) return false;
    return true;
}

static const char *first_difference(const header *a, const header *b) {
    if (a->element_bytes != b->element_bytes) return "precision";
    if (a->flags != b->flags) return "mode or place of the layers";
    if (a->shots != b->shots) return "number of shots";
    if (a->poles != b->poles) return "number of poles";
    if (memcmp(a->shape, b->shape, sizeof a->shape) != 0) return "shape";
    if (memcmp(a->widths, b->widths, sizeof a->widths) != 0) return "CPML width";
    if (!are_equal(a->spacing, b->spacing, 3)) return "spacing";
    return a->step == b->step ? NULL : "dt / substeps";
}

static bool shot_is_sound(const wave_grid *grid, const char *saved) {
    int64_t exponent;
    memcpy(&exponent, saved, sizeof exponent);
    if (exponent < -WAVE_MAX_EXPONENT || exponent > WAVE_SILENT) return false;
    double largest = exponent == WAVE_SILENT ? 0 : WAVE_LARGEST_SAVED;
    for (int64_t i = isobit_wave_shot_values(grid) - 1; i >= 0; i--)
        if (!(fabs(load_real(grid->precision, saved + sizeof exponent, i)) <= largest))
            return false;
    return true;
}

isobit_status isobit_wave_check_state(const wave_model *model, const void *saved, int64_t bytes) {
    header wanted = header_for(model), found = {0};
    isobit_status status =
        bytes < (int64_t)sizeof found ? ISOBIT_OK : isobit_wave_read(&found, saved, sizeof found);
    if (status) return status;
    if (memcmp(found.magic, MAGIC, sizeof found.magic) != 0)
        return ISOBIT_FAIL(ISOBIT_ERROR_FORMAT, "the initial state is not a state of a wave run");
    if (found.version != (found.flags ? FORMAT_VERSION : 1))
        return ISOBIT_FAIL(ISOBIT_ERROR_FORMAT,
                           "the state has format version %" PRId64
                           ", and this isobit reads 1, and %d with flags",
                           found.version, FORMAT_VERSION);
    const char *difference = first_difference(&found, &wanted);
    if (difference)
        return ISOBIT_FAIL(ISOBIT_ERROR_ARGUMENT, "the state comes from a run with another %s",
                           difference);
    if (bytes != isobit_wave_state_bytes(model))
        return ISOBIT_FAIL(ISOBIT_ERROR_FORMAT, "the state has %" PRId64 " bytes, not %" PRId64,
                           bytes, isobit_wave_state_bytes(model));
    if (isobit_is_resident(saved)) return ISOBIT_OK;
    for (int64_t shot = 0; shot < found.shots; shot++)
        if (!shot_is_sound(&model->grid,
                           (const char *)saved + isobit_wave_shot_offset(&model->grid, shot)))
            return isobit_wave_refuse_damaged(shot);
    return ISOBIT_OK;
}

isobit_status isobit_wave_refuse_damaged(int64_t shot) {
    return ISOBIT_FAIL(ISOBIT_ERROR_FORMAT, "the state of shot %" PRId64 " is damaged", shot);
}

typedef struct transfer {
    const wave_grid *grid;
    char *state, *saved;
    bool saving;
} transfer;

static void move_cells(transfer *move, wave_part array, int64_t i, int64_t j, int64_t from,
                       int64_t to) {
    const wave_grid *grid = move->grid;
    int64_t at = array.slab_axis == WAVE_WHOLE
                     ? wave_offset(grid, i, j, from)
                     : wave_slab_offset(grid, array.slab_axis, i, j, from);
    char *cells = move->state + (array.offset + at) * grid->element_bytes;
    size_t bytes = (size_t)((to - from) * grid->element_bytes);
    memcpy(move->saving ? move->saved : cells, move->saving ? cells : move->saved, bytes);
    move->saved += bytes;
}

static void move_row(transfer *move, wave_part array, int64_t i, int64_t j) {
    const wave_axis *axes = move->grid->axes;
    if (array.slab_axis == 2) {
        move_cells(move, array, i, j, 0, axes[2].before);
        move_cells(move, array, i, j, axes[2].before + axes[2].model, axes[2].length);
    } else if (array.slab_axis == WAVE_WHOLE ||
               wave_in_layer(&axes[array.slab_axis], array.slab_axis ? j : i)) {
        move_cells(move, array, i, j, 0, axes[2].length);
    }
}

static void move_values(transfer move) {
    wave_part parts[WAVE_MAX_PARTS];
    int count = isobit_wave_list_parts(move.grid, parts);
    for (int index = 0; index < count; index++)
        for (int64_t i = 0; i < move.grid->axes[0].length; i++)
            for (int64_t j = 0; j < move.grid->axes[1].length; j++)
                move_row(&move, parts[index], i, j);
}

void isobit_wave_load_state(wave_shot *shot, const void *saved) {
    const wave_grid *grid = &shot->model->grid;
    char *part = (char *)saved + isobit_wave_shot_offset(grid, shot->index);
    int64_t exponent;
    memcpy(&exponent, part, sizeof exponent);
    shot->exponent = (int32_t)exponent;
    move_values((transfer){grid, shot->state, part + sizeof exponent, false});
}

void isobit_wave_save_state(const wave_shot *shot, void *saved) {
    const wave_grid *grid = &shot->model->grid;
    char *part = (char *)saved + isobit_wave_shot_offset(grid, shot->index);
    int64_t exponent = shot->exponent;
    memcpy(part, &exponent, sizeof exponent);
    move_values((transfer){grid, shot->state, part + sizeof exponent, true});
}

void isobit_wave_save_header(const wave_model *model, void *saved) {
    header own = header_for(model);
    memcpy(saved, &own, sizeof own);
}
