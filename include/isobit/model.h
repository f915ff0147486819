/* A language model's weights, packed for the kernels. A loaded model is immutable, so threads and
 * engines may share it. engine.h generates with it. */
#ifndef ISOBIT_MODEL_H
#define ISOBIT_MODEL_H

#include <isobit/attention.h>
#include <isobit/quant.h>

typedef struct isobit_model isobit_model;

/* Opens a GGUF file and copies its weights, after which the file is not needed. `quantize` is 0 to
 * keep them as they are stored, or ISOBIT_KIND_Q8_0 for each matrix of plain numbers whose rows are
 * whole blocks. It reports progress, and may be cancelled. An architecture, a key or a tensor that
 * this version cannot honour is refused by name, with ISOBIT_ERROR_FORMAT. */
ISOBIT_API isobit_status isobit_model_open(const char *path, isobit_kind quantize,
                                           isobit_model **model);
ISOBIT_API void isobit_model_free(isobit_model *model);

/* How the last layer's states become one embedding. The default is the model's own; or else the
 * mean for an encoder, and the last for a decoder. */
typedef enum isobit_embedding_pooling {
    ISOBIT_EMBEDDING_POOLING_DEFAULT = 0,
    ISOBIT_EMBEDDING_POOLING_MEAN = 1,
    ISOBIT_EMBEDDING_POOLING_FIRST = 2,
    ISOBIT_EMBEDDING_POOLING_LAST = 3,
    ISOBIT_EMBEDDING_POOLING_NONE = 4 /* an embedding for each token */
} isobit_embedding_pooling;

typedef struct isobit_model_config {
    size_t struct_size;
    const char *architecture; /* by GGUF's name: "llama", "qwen2", "qwen3" or "bert" */
    int64_t vocabulary, context, layers;
    int64_t width, inner_width; /* of the states, and of the feed-forward network */
    int64_t heads, kv_heads, head_size;
    int64_t window, full_layers; /* if there is a window, the first `full_layers` go without it */
    float epsilon;               /* of the norms */
    isobit_nonlinearity nonlinearity;
    isobit_embedding_pooling pooling;
    isobit_rotary_pairing pairing;     /* for which the rows of Q and K are ordered */
    const isobit_rotary_scale *rotary; /* these two are ignored where positions are embedded */
} isobit_model_config;

typedef struct isobit_model_tensor {
    const char *name; /* GGUF's, such as "blk.0.attn_q.weight" */
    isobit_kind kind;
    int32_t rank;     /* 1 or 2 */
    int64_t shape[2]; /* slowest axis first */
} isobit_model_tensor;

/* For weights from elsewhere: creates a model with room for these tensors. Then load each of them
 * once, from any threads and in any order. Its blocks are copied, so one tensor at a time need be
 * in memory. The model is ready when the last one is loaded. */
ISOBIT_API isobit_status isobit_model_create(const isobit_model_config *config,
                                             const isobit_model_tensor *tensors, int64_t count,
                                             isobit_kind quantize, isobit_model **model);
ISOBIT_API isobit_status isobit_model_load_tensor(isobit_model *model, const char *name,
                                                  const void *blocks, int64_t bytes);

typedef struct isobit_model_info {
    size_t struct_size;
    const char *architecture;
    int64_t vocabulary, context, layers, width;
    int64_t generates; /* 0 for an encoder, which only embeds */
    int64_t parameters, weight_bytes;
    /* A digest of the weights as they are held, and of all else in the model that affects a result.
     * It guards against accidents, not attackers. */
    uint64_t fingerprint;
} isobit_model_info;

ISOBIT_API isobit_status isobit_model_get_info(const isobit_model *model, isobit_model_info *info);

/* A sequence's embedding depends on its own tokens alone. Keys and values are kept in f32. */
typedef struct isobit_embed_args {
    size_t struct_size;
    int64_t count;
    const int64_t *lengths; /* of each sequence: 1 to the model's context */
    const int32_t *tokens;  /* of one sequence after another */
    isobit_embedding_pooling pooling;
    int32_t normalize; /* if not 0, each embedding is scaled to length 1 */
    float *embeddings; /* `width` for each sequence, or without pooling for each token */
} isobit_embed_args;

ISOBIT_API isobit_status isobit_model_embed(const isobit_model *model,
                                            const isobit_embed_args *args);

#endif
