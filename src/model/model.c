/* Checks a model's description, and makes room for its tensors. */
#include "model/model.h"

#include <stdlib.h>
#include <string.h>

#include "attention/rows.h"
#include "quant/packed.h"
#include "runtime/check.h"
#include "runtime/sizes.h"
#include "runtime/system.h"

enum { NAME_BYTES = 64 };

static isobit_status check_sizes(const isobit_model_config *it) {
    const struct {
        const char *name;
        int64_t value, least, most;
    } sizes[] = {{"vocabulary", it->vocabulary, 1, 1 << 24},
                 {"context", it->context, 1, MAX_POSITION},
                 {"number of layers", it->layers, 1, 4096},
                 {"width", it->width, 1, 1 << 20},
                 {"inner width", it->inner_width, 1, 1 << 20},
                 {"number of heads", it->heads, 1, 4096},
                 {"number of key heads", it->kv_heads, 1, 4096},
                 {"head size", it->head_size, 1, ISOBIT_MAX_HEAD_SIZE},
                 {"window", it->window, 0, ISOBIT_MAX_SIZE},
                 {"number of full layers", it->full_layers, 0, ISOBIT_MAX_SIZE}};
    for (int i = 0; i < ISOBIT_COUNT(sizes); i++)
        if (sizes[i].value < sizes[i].least || sizes[i].value > sizes[i].most)
            return ISOBIT_FAIL(ISOBIT_ERROR_LIMIT,
                               "the model's %s is %" PRId64 ", outside %" PRId64 " to %" PRId64,
                               sizes[i].name, sizes[i].value, sizes[i].least, sizes[i].most);
    if (it->heads % it->kv_heads == 0) return ISOBIT_OK;
    return ISOBIT_FAIL(ISOBIT_ERROR_FORMAT,
                       "%" PRId64 " query heads cannot share %" PRId64 " key heads evenly",
                       it->heads, it->kv_heads);
}

isobit_status isobit_check_pooling(isobit_embedding_pooling pooling) {
    if ((unsigned)pooling <= ISOBIT_EMBEDDING_POOLING_NONE) return ISOBIT_OK;
    return ISOBIT_FAIL(ISOBIT_ERROR_ARGUMENT, "pooling is %d, which names none", (int)pooling);
}

static isobit_status settle_config(isobit_model_config *it, bool is_decoder) {
    isobit_status status = check_sizes(it);
    if (!status) status = isobit_check_pooling(it->pooling);
    if (!status) status = isobit_check_nonlinearity(it->nonlinearity);
    if (status) return status;
    if (!isobit_is_finite_and_not_negative(it->epsilon))
        return ISOBIT_FAIL(ISOBIT_ERROR_FORMAT, "the norms' epsilon is negative or not finite");
    if (!it->pooling)
        it->pooling = is_decoder ? ISOBIT_EMBEDDING_POOLING_LAST : ISOBIT_EMBEDDING_POOLING_MEAN;
    if (it->window >= it->context || it->full_layers >= it->layers) it->window = 0;
    if (!it->window) it->full_layers = 0;
    if (!is_decoder) {
        it->pairing = ISOBIT_ROTARY_PAIRING_HALVES;
        return it->window ? ISOBIT_FAIL(ISOBIT_ERROR_FORMAT, "an encoder takes no window")
                          : ISOBIT_OK;
    }
    if (it->pairing != ISOBIT_ROTARY_PAIRING_HALVES &&
        it->pairing != ISOBIT_ROTARY_PAIRING_ADJACENT)
        return ISOBIT_FAIL(ISOBIT_ERROR_ARGUMENT, "a decoder needs a pairing, but has %d",
                           (int)it->pairing);
    if (it->head_size % 2)
        return ISOBIT_FAIL(ISOBIT_ERROR_FORMAT, "rotary embedding needs an even head size");
    return ISOBIT_OK;
}

void isobit_name_tensor(int64_t set, tensor_role role, char *name, size_t capacity) {
    name[0] = 0;
    if (set) isobit_append(name, capacity, "blk.%" PRId64 ".", set - 1);
    isobit_append(name, capacity, "%s", isobit_roles[role].name);
}

model_tensor *isobit_find_tensor(isobit_model *model, const char *name, tensor_role *role) {
    int64_t set = 0;
    if (strncmp(name, "blk.", 4) == 0) {
        char *end = NULL;
        long long layer = strtoll(name + 4, &end, 10);
        if (end == name + 4 || *end != '.' || layer < 0 || layer >= model->config.layers)
            return NULL;
        set = layer + 1, name = end + 1;
    }
    for (*role = set ? FIRST_LAYER_ROLE : 0; *role < (set ? ROLES : FIRST_LAYER_ROLE); ++*role)
        if (strcmp(name, isobit_roles[*role].name) == 0) return &model->sets[set][*role];
    return NULL;
}

int64_t isobit_axis_length(const isobit_model_config *it, tensor_axis axis, int64_t given) {
    const int64_t lengths[] = {[AXIS_ONE] = 1,
                               [AXIS_ANY] = isobit_clamp(given, 1, 1 << 16),
                               [AXIS_VOCABULARY] = it->vocabulary,
                               [AXIS_CONTEXT] = it->context,
                               [AXIS_WIDTH] = it->width,
                               [AXIS_INNER] = it->inner_width,
                               [AXIS_QUERIES] = it->heads * it->head_size,
                               [AXIS_KEYS] = it->kv_heads * it->head_size,
                               [AXIS_HEAD] = it->head_size,
                               [AXIS_PAIRS] = it->head_size / 2};
    return lengths[axis];
}

static isobit_status declare(isobit_model *model, const isobit_model_tensor *given,
                             isobit_kind quantize) {
    const model_architecture *architecture = model->architecture;
    if (!given->name) return ISOBIT_FAIL(ISOBIT_ERROR_ARGUMENT, "a tensor has no name");
    tensor_role role = 0;
    model_tensor *it = isobit_find_tensor(model, given->name, &role);
    if (!it || !((architecture->required | architecture->optional) >> role & 1))
        return ISOBIT_FAIL(ISOBIT_ERROR_FORMAT,
                           "the tensor '%.100s' belongs to a feature that is not supported in %s",
                           given->name, architecture->name);
    if (it->given)
        return ISOBIT_FAIL(ISOBIT_ERROR_FORMAT, "the tensor '%.100s' comes twice", given->name);
    const role_entry *entry = &isobit_roles[role];
    int64_t rows = given->rank == 2 ? given->shape[0] : 1, columns = given->shape[given->rank == 2];
    it->rows = isobit_axis_length(&model->config, entry->rows, rows);
    it->columns = isobit_axis_length(&model->config, entry->columns, columns);
    if (given->rank < 1 || given->rank > 2 || rows != it->rows || columns != it->columns)
        return ISOBIT_FAIL(ISOBIT_ERROR_FORMAT,
                           "the tensor '%.100s' should be %" PRId64 " x %" PRId64
                           ", but has rank %d and is %" PRId64 " x %" PRId64,
                           given->name, it->rows, it->columns, given->rank, rows, columns);
    int64_t row_bytes = 0;
    isobit_status status = isobit_measure_rows(given->kind, rows, columns, &row_bytes);
    if (status)
        return ISOBIT_FAIL(status, "the tensor '%.100s': %s", given->name, isobit_last_error());
    it->given = it->kind = isobit_find_kind(given->kind);
    if (entry->use == USE_VECTOR) it->kind = isobit_find_kind(ISOBIT_KIND_F32);
    if (entry->use == USE_MATRIX && quantize && it->given->widen && columns % Q8_0_VALUES == 0)
        it->kind = isobit_find_kind(quantize);
    if (entry->use == USE_MATRIX && (role != ROLE_TOKEN_EMBEDDING || architecture->is_decoder))
        it->rows_in_panels = isobit_rows_in_panels(it->kind, rows);
    model->parameters += rows * columns;
    model->missing++;
    return ISOBIT_OK;
}

static isobit_status check_complete(const isobit_model *model) {
    for (int64_t set = 0; set <= model->config.layers; set++) {
        for (tensor_role role = 0; role < ROLES; role++) {
            if (model->sets[set][role].given || !isobit_is_required(model->architecture, set, role))
                continue;
            char name[NAME_BYTES];
            isobit_name_tensor(set, role, name, sizeof name);
            return ISOBIT_FAIL(ISOBIT_ERROR_FORMAT, "the model lacks the tensor '%s'", name);
        }
    }
    return ISOBIT_OK;
}

/* Returns the size of all tensors, and with `weights`, places them there. A matrix that could run
 * as one with the matrix before it follows that with no gap. */
static int64_t lay_out(isobit_model *model, uint8_t *weights) {
    int64_t end = 0;
    for (int64_t set = 0; set <= model->config.layers; set++) {
        for (tensor_role role = 0; role < ROLES; role++) {
            model_tensor *it = &model->sets[set][role];
            if (!it->kind) continue;
            if (role != ROLE_KEY && role != ROLE_VALUE && role != ROLE_UP)
                end = isobit_round_up(end, ISOBIT_CACHE_LINE);
            if (weights) it->bytes = weights + end;
            end += isobit_tensor_bytes(it);
        }
    }
    return end;
}

/* One block holds all tensors, so that small ones lie in huge pages too. */
static isobit_status build(isobit_model *model, const isobit_model_tensor *tensors, int64_t count,
                           isobit_kind quantize) {
    isobit_status status = ISOBIT_OK;
    if (model->architecture->is_decoder)
        status = isobit_rotary_frequencies(model->config.rotary, model->config.head_size / 2,
                                           model->frequencies);
    model->config.rotary = NULL;
    for (int64_t i = 0; !status && i < count; i++) status = declare(model, &tensors[i], quantize);
    if (!status) status = check_complete(model);
    if (status) return status;
    model->weight_bytes = lay_out(model, NULL);
    model->weights = isobit_allocate(model->weight_bytes);
    if (!model->weights)
        return ISOBIT_FAIL(ISOBIT_ERROR_MEMORY, "no memory for %" PRId64 " bytes of weights",
                           model->weight_bytes);
    lay_out(model, model->weights);
    return ISOBIT_OK;
}

isobit_status isobit_model_create(const isobit_model_config *config,
                                  const isobit_model_tensor *tensors, int64_t count,
                                  isobit_kind quantize, isobit_model **model) {
    isobit_model_config own;
    const model_architecture *architecture = NULL;
    isobit_status status = isobit_import_struct(&own, sizeof own, config);
    if (status) return status;
    if (!own.architecture || !tensors || !model)
        return ISOBIT_FAIL(ISOBIT_ERROR_ARGUMENT,
                           "architecture, tensors or model is a null pointer");
    if (quantize && quantize != ISOBIT_KIND_Q8_0)
        return ISOBIT_FAIL(ISOBIT_ERROR_ARGUMENT, "weights can be quantized to Q8_0 only");
    status = isobit_find_architecture(own.architecture, &architecture);
    if (!status) status = settle_config(&own, architecture->is_decoder);
    if (status) return status;

    isobit_model *it = calloc(1, sizeof *it + (size_t)(own.layers + 1) * sizeof(tensor_set));
    if (!it) return ISOBIT_FAIL(ISOBIT_ERROR_MEMORY, "no memory for a model");
    it->architecture = architecture;
    it->config = own;
    it->config.architecture = architecture->name;
    status = build(it, tensors, count, quantize);
    if (status)
        isobit_model_free(it);
    else
        *model = it;
    return status;
}

void isobit_model_free(isobit_model *model) {
    if (model) free(model->weights);
    free(model);
}

isobit_status isobit_require_ready(const isobit_model *model) {
    if (!model) return ISOBIT_FAIL(ISOBIT_ERROR_ARGUMENT, "model is a null pointer");
    if (model->ready) return ISOBIT_OK;
    char name[NAME_BYTES] = "";
    for (int64_t set = 0; set <= model->config.layers; set++)
        for (tensor_role role = 0; role < ROLES; role++)
            if (model->sets[set][role].kind && !model->sets[set][role].taken)
                isobit_name_tensor(set, role, name, sizeof name);
    return ISOBIT_FAIL(ISOBIT_ERROR_ARGUMENT, "the model's tensors are not all loaded%s%s",
                       name[0] ? ": it waits for " : "", name);
}

isobit_status isobit_check_tokens(const isobit_model *model, const char *name,
                                  const int32_t *tokens, int64_t count) {
    isobit_status status = isobit_check_size(name, count);
    if (status) return status;
    isobit_extent extent = {name, tokens, count * (int64_t)sizeof *tokens};
    status = isobit_check_extents(&extent, 1, 0, NULL);
    for (int64_t i = 0; !status && i < count; i++)
        if (tokens[i] < 0 || tokens[i] >= model->config.vocabulary)
            return ISOBIT_FAIL(ISOBIT_ERROR_ARGUMENT,
                               "%s has the id %d at index %" PRId64
                               ", outside the vocabulary of %" PRId64,
                               name, tokens[i], i, model->config.vocabulary);
    return status;
}

isobit_status isobit_model_get_info(const isobit_model *model, isobit_model_info *info) {
    isobit_status status = isobit_require_ready(model);
    if (status) return status;
    const isobit_model_config *it = &model->config;
    isobit_model_info own = {.architecture = it->architecture,
                             .vocabulary = it->vocabulary,
                             .context = it->context,
                             .layers = it->layers,
                             .width = it->width,
                             .generates = model->architecture->is_decoder,
                             .parameters = model->parameters,
                             .weight_bytes = model->weight_bytes,
                             .fingerprint = model->fingerprint};
    return isobit_export_struct(info, &own, sizeof own);
}
