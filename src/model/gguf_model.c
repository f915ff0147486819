/* A model from a GGUF file. Each key under the architecture's name may change what the model
 * computes, so one that is not known here is refused, unless it is zero. */
#include <isobit/gguf.h>
#include <stdlib.h>
#include <string.h>

#include "model/model.h"
#include "runtime/check.h"

#define ARCHITECTURE_KEY "general.architecture"

/* The numbers that are understood. All others are 0 if the file lacks them. */
#define KEYS(X)                                                                                    \
    X(CONTEXT, "context_length")                                                                   \
    X(WIDTH, "embedding_length")                                                                   \
    X(LAYERS, "block_count")                                                                       \
    X(INNER_WIDTH, "feed_forward_length")                                                          \
    X(HEADS, "attention.head_count")                                                               \
    X(KV_HEADS, "attention.head_count_kv")                                                         \
    X(KEY_SIZE, "attention.key_length")                                                            \
    X(VALUE_SIZE, "attention.value_length")                                                        \
    X(WINDOW, "attention.sliding_window")                                                          \
    X(CAUSAL, "attention.causal")                                                                  \
    X(POOLING, "pooling_type")                                                                     \
    X(ROTATED, "rope.dimension_count")                                                             \
    X(VOCABULARY, "vocab_size")                                                                    \
    X(RMS_EPSILON, "attention.layer_norm_rms_epsilon")                                             \
    X(LAYER_EPSILON, "attention.layer_norm_epsilon")                                               \
    X(BASE, "rope.freq_base")                                                                      \
    X(FACTOR, "rope.scaling.factor")                                                               \
    X(OLD_FACTOR, "rope.scale_linear")                                                             \
    X(ORIGINAL_CONTEXT, "rope.scaling.original_context_length")                                    \
    X(FINETUNED, "rope.scaling.finetuned")

#define KEY_MEMBER(key, name) KEY_##key,
#define KEY_NAME(key, name) name,
enum { KEYS(KEY_MEMBER) KEY_COUNT, REQUIRED_KEYS = KEY_KV_HEADS };
static const char *const key_names[] = {KEYS(KEY_NAME)};

typedef struct description {
    const model_architecture *architecture;
    bool given[KEY_COUNT], unscaled;
    double numbers[KEY_COUNT];
} description;

static bool is_text(const isobit_gguf_value *value, const char *text) {
    return value->type == ISOBIT_GGUF_STRING && value->count == (int64_t)strlen(text) &&
           memcmp(value->data, text, strlen(text)) == 0;
}

static int shown_length(const isobit_gguf_value *text) {
    return text->type != ISOBIT_GGUF_STRING ? 0 : text->count < 63 ? (int)text->count : 63;
}

static isobit_status read_key(description *it, const char *name, const isobit_gguf_value *value) {
    if (strcmp(name, "rope.scaling.type") == 0) {
        it->unscaled = is_text(value, "none");
        if (it->unscaled || is_text(value, "linear")) return ISOBIT_OK;
        return ISOBIT_FAIL(ISOBIT_ERROR_FORMAT, "the rotary scaling '%.*s' is not supported",
                           shown_length(value), (const char *)value->data);
    }
    bool is_real = value->type == ISOBIT_GGUF_F32 || value->type == ISOBIT_GGUF_F64;
    bool is_number = value->type != ISOBIT_GGUF_STRING && value->type != ISOBIT_GGUF_ARRAY;
    double number = is_real ? value->real : (double)value->integer;
    for (int key = 0; is_number && key < KEY_COUNT; key++) {
        if (strcmp(name, key_names[key]) != 0) continue;
        if (!(number >= 0 && number <= (double)ISOBIT_MAX_SIZE))
            return ISOBIT_FAIL(ISOBIT_ERROR_FORMAT, "the key '%.100s' is %g", value->key, number);
        it->given[key] = true, it->numbers[key] = number;
        return ISOBIT_OK;
    }
    if (is_number && number == 0) return ISOBIT_OK;
    return ISOBIT_FAIL(ISOBIT_ERROR_FORMAT,
                       "the key '%.100s' asks for a feature that is not supported", value->key);
}

static isobit_status read_keys(const isobit_gguf *file, int64_t count, description *it) {
    isobit_gguf_value value = {.struct_size = sizeof value};
    if (isobit_gguf_find_metadata(file, ARCHITECTURE_KEY, &value) || !shown_length(&value))
        return ISOBIT_FAIL(ISOBIT_ERROR_FORMAT,
                           "the file is no model: it has no " ARCHITECTURE_KEY);
    char name[64] = "";
    memcpy(name, value.data, (size_t)shown_length(&value));
    isobit_status status = isobit_find_architecture(name, &it->architecture);
    size_t length = strlen(name);
    for (int64_t i = 0; !status && i < count; i++) {
        status = isobit_gguf_get_metadata(file, i, &value);
        if (!status && strncmp(value.key, name, length) == 0 && value.key[length] == '.')
            status = read_key(it, value.key + length + 1, &value);
    }
    for (int key = 0; !status && key < REQUIRED_KEYS; key++)
        if (!it->given[key])
            return ISOBIT_FAIL(ISOBIT_ERROR_FORMAT, "the file lacks the key '%s.%s'", name,
                               key_names[key]);
    return status;
}

static int64_t integer_or(const description *it, int key, int64_t otherwise) {
    return it->given[key] ? (int64_t)it->numbers[key] : otherwise;
}

/* For a key that has one supported value. */
static isobit_status require(const description *it, int key, int64_t value) {
    if (integer_or(it, key, value) == value) return ISOBIT_OK;
    return ISOBIT_FAIL(ISOBIT_ERROR_FORMAT,
                       "the key '%s.%s' is %g, but only %" PRId64 " is supported",
                       it->architecture->name, key_names[key], it->numbers[key], value);
}

static isobit_status describe(const description *it, int64_t vocabulary,
                              isobit_rotary_scale *rotary, isobit_model_config *config) {
    static const isobit_embedding_pooling poolings[] = {
        ISOBIT_EMBEDDING_POOLING_DEFAULT, ISOBIT_EMBEDDING_POOLING_MEAN,
        ISOBIT_EMBEDDING_POOLING_FIRST, ISOBIT_EMBEDDING_POOLING_LAST};
    const model_architecture *architecture = it->architecture;
    int epsilon = architecture->is_decoder ? KEY_RMS_EPSILON : KEY_LAYER_EPSILON;
    if (!it->given[epsilon])
        return ISOBIT_FAIL(ISOBIT_ERROR_FORMAT, "the file lacks the key '%s.%s'",
                           architecture->name, key_names[epsilon]);
    int64_t pooling = integer_or(it, KEY_POOLING, 0);
    if (pooling >= ISOBIT_COUNT(poolings))
        return ISOBIT_FAIL(ISOBIT_ERROR_FORMAT,
                           "the pooling type %" PRId64 ", as of a reranker, is not supported",
                           pooling);
    int64_t width = integer_or(it, KEY_WIDTH, 0), heads = integer_or(it, KEY_HEADS, 0);
    *rotary = (isobit_rotary_scale){
        .struct_size = sizeof *rotary,
        .base = it->given[KEY_BASE] ? it->numbers[KEY_BASE] : 10000,
        .factor =
            it->unscaled ? 0 : it->numbers[it->given[KEY_FACTOR] ? KEY_FACTOR : KEY_OLD_FACTOR]};
    *config =
        (isobit_model_config){.struct_size = sizeof *config,
                              .architecture = architecture->name,
                              .vocabulary = vocabulary,
                              .context = integer_or(it, KEY_CONTEXT, 0),
                              .layers = integer_or(it, KEY_LAYERS, 0),
                              .width = width,
                              .inner_width = integer_or(it, KEY_INNER_WIDTH, 0),
                              .heads = heads,
                              .kv_heads = integer_or(it, KEY_KV_HEADS, heads),
                              .head_size = integer_or(it, KEY_KEY_SIZE, heads ? width / heads : 0),
                              .window = integer_or(it, KEY_WINDOW, 0),
                              .epsilon = (float)it->numbers[epsilon],
                              .nonlinearity = architecture->gguf_nonlinearity,
                              .pooling = poolings[pooling],
                              .pairing = architecture->gguf_pairing,
                              .rotary = rotary};
    isobit_status status = require(it, KEY_VALUE_SIZE, config->head_size);
    if (!status) status = require(it, KEY_ROTATED, config->head_size);
    return status ? status : require(it, KEY_CAUSAL, architecture->is_decoder);
}

static isobit_status create(const isobit_gguf *file, const isobit_gguf_info *info,
                            isobit_kind quantize, isobit_model **model) {
    description it = {0};
    isobit_gguf_tensor tensor = {.struct_size = sizeof tensor};
    isobit_rotary_scale rotary;
    isobit_model_config config;
    isobit_status status = read_keys(file, info->metadata_count, &it);
    if (status) return status;
    const char *embedding = isobit_roles[ROLE_TOKEN_EMBEDDING].name;
    if (isobit_gguf_find_tensor(file, embedding, &tensor))
        return ISOBIT_FAIL(ISOBIT_ERROR_FORMAT, "the model lacks the tensor '%s'", embedding);
    status = describe(&it, tensor.rows, &rotary, &config);
    if (status) return status;

    isobit_model_tensor *all = calloc((size_t)info->tensor_count, sizeof *all);
    if (!all) return ISOBIT_FAIL(ISOBIT_ERROR_MEMORY, "no memory for the list of tensors");
    for (int64_t i = 0; !status && i < info->tensor_count; i++) {
        status = isobit_gguf_get_tensor(file, i, &tensor);
        all[i] = (isobit_model_tensor){
            tensor.name, tensor.kind, tensor.rank, {tensor.shape[0], tensor.shape[1]}};
    }
    if (!status) status = isobit_model_create(&config, all, info->tensor_count, quantize, model);
    free(all);
    return status;
}

typedef struct opening {
    const isobit_gguf *file;
    isobit_kind quantize;
    isobit_model **model;
} opening;

static isobit_status open_model(const void *call, isobit_context *context) {
    const opening *it = call;
    isobit_gguf_info info = {.struct_size = sizeof info};
    isobit_status status = isobit_gguf_get_info(it->file, &info);
    if (!status) status = create(it->file, &info, it->quantize, it->model);
    if (status) return status;
    isobit_worker worker = {.context = context};
    context->total_work = (double)(*it->model)->parameters;
    for (int64_t i = 0; !status && i < info.tensor_count; i++) {
        isobit_gguf_tensor tensor = {.struct_size = sizeof tensor};
        status = isobit_gguf_get_tensor(it->file, i, &tensor);
        if (!status)
            status = isobit_load_tensor(&worker, *it->model, tensor.name, tensor.data, tensor.bytes,
                                        true);
    }
    return status;
}

isobit_status isobit_model_open(const char *path, isobit_kind quantize, isobit_model **model) {
    if (!model) return ISOBIT_FAIL(ISOBIT_ERROR_ARGUMENT, "model is a null pointer");
    isobit_gguf *file = NULL;
    isobit_model *opened = NULL;
    isobit_status status = isobit_gguf_open(path, &file);
    if (status) return status;
    status = isobit_run_loader(open_model, &(opening){file, quantize, &opened});
    isobit_gguf_close(file);
    if (!status) {
        *model = opened;
        return ISOBIT_OK;
    }
    isobit_model_free(opened);
    return ISOBIT_FAIL(status, "%.200s: %s", path, isobit_last_error());
}
