/* Brings tensors to the form in which a model holds them, a panel at a time. Q and K are reordered
 * for pairs of halves, so that a model has the same bits from a GGUF file as from the checkpoint
 * that the file was converted from. */
#include <string.h>

#include "model/digest.h"
#include "model/model.h"
#include "numerics/half.h"
#include "quant/packed.h"
#include "runtime/check.h"
#include "runtime/dispatch.h"
#include "runtime/float_mode.h"
#include "runtime/sizes.h"
#include "runtime/system_mapping.h"

enum { TASK_VALUES = 1 << 18, ROUND_BYTES = 4 << 20 };

typedef struct loading {
    const char *name;
    model_tensor *tensor;
    tensor_use use;
    const uint8_t *blocks;
    bool mapped;
    int64_t paired_head; /* the size of a head that has adjacent pairs, or 0 */
    int64_t first_row, end_row, task_rows;
    _Atomic uint64_t *digest; /* the sum of the panels', in any order */
} loading;

static int64_t source_index(const loading *it, int64_t index) {
    if (!it->paired_head) return index;
    int64_t within = index % it->paired_head, pairs = it->paired_head / 2;
    return index - within + within % pairs * 2 + within / pairs;
}

static int64_t stored_panel_bytes(const model_tensor *tensor) {
    return isobit_round_up(PANEL_ROWS * isobit_kind_bytes(tensor->kind, tensor->columns),
                           ISOBIT_CACHE_LINE);
}

static isobit_status convert_row(const loading *it, int64_t row, uint8_t *to, float *values) {
    const model_tensor *tensor = it->tensor;
    int64_t given_bytes = isobit_kind_bytes(tensor->given, tensor->columns);
    const uint8_t *from = it->blocks + source_index(it, row) * given_bytes;
    if (tensor->kind == tensor->given) {
        memcpy(to, from, (size_t)given_bytes);
        return ISOBIT_OK;
    }
    isobit_decode(tensor->given, from, tensor->columns, values);
    if (!isobit_quantize(tensor->kind->id, values, 1, tensor->columns, to)) return ISOBIT_OK;
    return ISOBIT_FAIL(ISOBIT_ERROR_FORMAT,
                       "row %" PRId64 " of the tensor '%.100s' has a value that %s cannot hold",
                       source_index(it, row), it->name, tensor->kind->name);
}

static void load_panels(const void *job, int64_t task, isobit_worker *worker) {
    const loading *it = job;
    const model_tensor *tensor = it->tensor;
    const int64_t row_bytes = isobit_kind_bytes(tensor->kind, tensor->columns);
    uint8_t *stored = worker->scratch;
    float *values = (float *)(stored + stored_panel_bytes(tensor));
    int64_t row = it->first_row + task * it->task_rows;
    for (int64_t end = isobit_min(row + it->task_rows, it->end_row); row < end; row += PANEL_ROWS) {
        int64_t rows = isobit_min(PANEL_ROWS, end - row);
        for (int64_t i = 0; i < rows; i++)
            if (isobit_fail_parent(worker,
                                   convert_row(it, row + i, stored + i * row_bytes, values)))
                return;
        *it->digest += isobit_extend_digest((uint64_t)row, stored, rows * row_bytes);
        if (row < tensor->rows_in_panels)
            isobit_pack_panel(tensor->kind, stored, row_bytes, tensor->bytes + row * row_bytes);
        else
            memcpy(tensor->bytes + row * row_bytes, stored, (size_t)(rows * row_bytes));
        if (!isobit_advance(worker, rows * tensor->columns)) return;
    }
}

static void load_vector(const void *job, int64_t task, isobit_worker *worker) {
    (void)task;
    const loading *it = job;
    const model_tensor *tensor = it->tensor;
    float *given = worker->scratch, *held = (float *)tensor->bytes;
    isobit_decode(tensor->given, it->blocks, tensor->columns, given);
    for (int64_t i = 0; i < tensor->columns; i++) held[i] = given[source_index(it, i)];
    *it->digest = isobit_extend_digest(0, held, isobit_tensor_bytes(tensor));
}

static isobit_status load(const void *job, isobit_context *context) {
    loading it = *(const loading *)job;
    const model_tensor *tensor = it.tensor;
    int64_t scratch_bytes = stored_panel_bytes(tensor) + tensor->columns * F32_BYTES;
    if (it.use == USE_VECTOR)
        return isobit_run_tasks(context, load_vector, &it, 1, 1, scratch_bytes);

    int64_t given_bytes = isobit_kind_bytes(tensor->given, tensor->columns);
    int64_t round_rows = isobit_round_up(isobit_divide_up(ROUND_BYTES, given_bytes), PANEL_ROWS);
    it.task_rows = isobit_round_up(isobit_divide_up(TASK_VALUES, tensor->columns), PANEL_ROWS);
    context->total_work = (double)(tensor->rows * tensor->columns);
    for (; it.first_row < tensor->rows && !isobit_stopped(context); it.first_row = it.end_row) {
        it.end_row = isobit_min(it.first_row + round_rows, tensor->rows);
        isobit_run_tasks(context, load_panels, &it,
                         isobit_divide_up(it.end_row - it.first_row, it.task_rows),
                         isobit_max_threads(context), scratch_bytes);
        if (it.mapped) isobit_release_mapped(it.blocks, it.end_row * given_bytes);
    }
    return isobit_stopped(context);
}

/* The context and the pooling are left out: they change no logit. */
static uint64_t fingerprint_of(const isobit_model *model) {
    const isobit_model_config *it = &model->config;
    const int64_t numbers[] = {it->heads,       it->kv_heads,    it->head_size,
                               it->window,      it->full_layers, bits_of_float(it->epsilon),
                               it->nonlinearity};
    uint64_t digest = isobit_extend_digest(0, it->architecture, (int64_t)strlen(it->architecture));
    digest = isobit_extend_digest(digest, numbers, sizeof numbers);
    digest = isobit_extend_digest(digest, model->frequencies, it->head_size / 2 * F32_BYTES);
    uint64_t tensors = 0; /* a sum, so that the order of the roles is free to change */
    for (int64_t set = 0; set <= it->layers; set++) {
        for (tensor_role role = 0; role < ROLES; role++) {
            const model_tensor *tensor = &model->sets[set][role];
            if (!tensor->kind || role == ROLE_ROTARY_DIVISORS) continue;
            const char *name = isobit_roles[role].name;
            const int64_t facts[] = {set, tensor->kind->id, tensor->rows, tensor->columns};
            tensors +=
                isobit_extend_digest(isobit_extend_digest(tensor->digest, facts, sizeof facts),
                                     name, (int64_t)strlen(name));
        }
    }
    return isobit_mix(digest, tensors);
}

static void finish(isobit_model *model) {
    const float *divisors = isobit_vector_of(&model->sets[0][ROLE_ROTARY_DIVISORS]);
    for (int64_t i = 0; divisors && i < model->config.head_size / 2; i++)
        model->frequencies[i] /= divisors[i];
    model->fingerprint = fingerprint_of(model);
    model->ready = true;
}

static bool is_rotated(tensor_role role) {
    return role == ROLE_QUERY || role == ROLE_KEY || role == ROLE_QUERY_BIAS ||
           role == ROLE_KEY_BIAS || role == ROLE_QUERY_NORM || role == ROLE_KEY_NORM;
}

static isobit_status take_tensor(model_tensor *tensor, const char *name, int64_t bytes) {
    if (!tensor || !tensor->given)
        return ISOBIT_FAIL(ISOBIT_ERROR_ARGUMENT, "the model has no tensor '%.100s'", name);
    int64_t expected = tensor->rows * isobit_kind_bytes(tensor->given, tensor->columns);
    if (bytes != expected)
        return ISOBIT_FAIL(ISOBIT_ERROR_ARGUMENT,
                           "the tensor '%.100s' has %" PRId64 " bytes, but %" PRId64 " were given",
                           name, expected, bytes);
    if (!atomic_exchange(&tensor->taken, true)) return ISOBIT_OK;
    return ISOBIT_FAIL(ISOBIT_ERROR_ARGUMENT, "the tensor '%.100s' is loaded already", name);
}

isobit_status isobit_load_tensor(isobit_worker *worker, isobit_model *model, const char *name,
                                 const void *blocks, int64_t bytes, bool mapped) {
    tensor_role role = 0;
    model_tensor *tensor = isobit_find_tensor(model, name, &role);
    isobit_status status = take_tensor(tensor, name, bytes);
    if (status) return status;
    _Atomic uint64_t digest = 0;
    bool paired = is_rotated(role) && model->config.pairing == ISOBIT_ROTARY_PAIRING_ADJACENT;
    loading job = {name,
                   tensor,
                   isobit_roles[role].use,
                   blocks,
                   mapped,
                   paired ? model->config.head_size : 0,
                   .digest = &digest};
    status = isobit_run_child((isobit_parent){worker, (double)(tensor->rows * tensor->columns)},
                              load, &job);
    tensor->digest = digest;
    if (status)
        tensor->taken = false;
    else if (--model->missing == 0)
        finish(model);
    return status;
}

isobit_status isobit_run_loader(isobit_kernel_fn *kernel, const void *call) {
    isobit_float_mode mode = isobit_enter_float_mode();
    isobit_status status = isobit_run_under(&isobit_this_thread()->conditions, kernel, call);
    isobit_leave_float_mode(mode);
    return status;
}

typedef struct one_tensor {
    isobit_model *model;
    const char *name;
    isobit_extent blocks;
} one_tensor;

static isobit_status load_one(const void *call, isobit_context *context) {
    const one_tensor *it = call;
    context->progress = NULL;
    return isobit_load_tensor(&(isobit_worker){.context = context}, it->model, it->name,
                              it->blocks.first, it->blocks.bytes, false);
}

isobit_status isobit_model_load_tensor(isobit_model *model, const char *name, const void *blocks,
                                       int64_t bytes) {
    if (!model || !name)
        return ISOBIT_FAIL(ISOBIT_ERROR_ARGUMENT, "model or name is a null pointer");
    one_tensor call = {model, name, {"blocks", blocks, bytes}};
    isobit_status status = isobit_check_size("bytes", bytes);
    if (!status) status = isobit_check_extents(&call.blocks, 1, 0, NULL);
    return status ? status : isobit_run_loader(load_one, &call);
}
