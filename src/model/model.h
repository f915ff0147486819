/* A model, and the architectures that it may have. */
#ifndef ISOBIT_MODEL_MODEL_H
#define ISOBIT_MODEL_MODEL_H

#include <isobit/model.h>

#include "model/roles.h"
#include "quant/kinds.h"
#include "runtime/registry.h"

typedef struct isobit_pass isobit_pass;

typedef struct model_architecture {
    const char *name;
    uint64_t required, optional; /* sets of roles */
    bool is_decoder;             /* causal, with rotary embedding and logits */
    /* What a GGUF file leaves unsaid. */
    isobit_rotary_pairing gguf_pairing;
    isobit_nonlinearity gguf_nonlinearity;
    void (*forward)(isobit_pass *pass); /* see pass.h */
} model_architecture;

void isobit_forward_decoder(isobit_pass *pass);
void isobit_forward_bert(isobit_pass *pass);

/* The error lists those that exist. */
isobit_status isobit_find_architecture(const char *name, const model_architecture **found);

/* Set 0 is the model's own tensors, and set i + 1 those of layer i. */
static inline bool isobit_is_required(const model_architecture *architecture, int64_t set,
                                      tensor_role role) {
    return (role >= FIRST_LAYER_ROLE) == (set > 0) && (architecture->required >> role & 1);
}

typedef struct model_tensor {
    const isobit_kind_entry *given, *kind; /* as it comes, and as it is held; NULL if absent */
    int64_t rows, columns;
    int64_t rows_in_panels; /* none, if no product reads it */
    uint8_t *bytes;
    uint64_t digest;
    atomic_bool taken; /* by a call that loads it */
} model_tensor;

typedef model_tensor tensor_set[ROLES];

struct isobit_model {
    const model_architecture *architecture;
    isobit_model_config config; /* with the defaults filled in, and no `rotary` */
    float frequencies[ISOBIT_MAX_HEAD_SIZE / 2];
    uint8_t *weights;
    int64_t parameters, weight_bytes;
    _Atomic int64_t missing; /* tensors that are yet to be loaded */
    uint64_t fingerprint;
    atomic_bool ready;
    tensor_set sets[];
};

static inline const model_tensor *isobit_layer(const isobit_model *model, int64_t layer) {
    return model->sets[layer + 1];
}

/* NULL for one that is absent. */
static inline const float *isobit_vector_of(const model_tensor *tensor) {
    return (const float *)tensor->bytes;
}

static inline int64_t isobit_tensor_bytes(const model_tensor *tensor) {
    return tensor->rows * isobit_kind_bytes(tensor->kind, tensor->columns);
}

/* AXIS_ANY has the `given` length, within reason. */
int64_t isobit_axis_length(const isobit_model_config *config, tensor_axis axis, int64_t given);

/* NULL for a name that no role has, or in a layer that the model lacks. */
model_tensor *isobit_find_tensor(isobit_model *model, const char *name, tensor_role *role);
void isobit_name_tensor(int64_t set, tensor_role role, char *name, size_t capacity);

/* Loads a tensor as a child of the worker's call, where it counts for its values. With `mapped`,
 * the blocks are in a file's mapping, and their pages are given back as they are read. */
isobit_status isobit_load_tensor(isobit_worker *worker, isobit_model *model, const char *name,
                                 const void *blocks, int64_t bytes, bool mapped);

/* Runs a kernel that loads tensors, in the float mode. */
isobit_status isobit_run_loader(isobit_kernel_fn *kernel, const void *call);

isobit_status isobit_check_pooling(isobit_embedding_pooling pooling);
isobit_status isobit_require_ready(const isobit_model *model);
isobit_status isobit_check_tokens(const isobit_model *model, const char *name,
                                  const int32_t *tokens, int64_t count);

#endif
