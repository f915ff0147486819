/* One batch on its way through a model, and the steps that architectures are written with. A batch
 * is a chunk of each of some sequences, and a row is one of their tokens. Each step is made of
 * formulas and single additions, and computes a row from its own sequence alone.
 *
 * A step that fails stops the worker's call, after which the others do nothing. */
#ifndef ISOBIT_MODEL_PASS_H
#define ISOBIT_MODEL_PASS_H

#include "attention/attention.h"
#include "model/model.h"

struct isobit_pass {
    const isobit_model *model;
    isobit_worker *worker;
    isobit_precision page_type;
    bool keeps_layers; /* or else all layers reuse the same heads of a page */

    int64_t rows, chunk_count;
    int32_t *tokens;
    int64_t *positions;
    isobit_attention_sequence *chunks;
    int64_t *outputs; /* how many of each chunk's last rows are wanted at the end */

    /* Rows of `width`. A forward pass ends with only the wanted rows, and their states in `normed`.
     */
    float *state, *update, *normed;
    int64_t heads_row, inner_row; /* the steps between rows of those two */
    float *heads;                 /* a row's queries, keys and values */
    float *mixed;                 /* attention's result */
    float *inner; /* a row's gates, if the model has them, and then its other inner values */
    void *quantized;
};

/* Returns the bytes that the pass's model needs for `rows`, and points the arrays into `memory`
 * unless that is NULL. It is aligned to a cache line, as is the size. */
int64_t isobit_lay_out_pass(isobit_pass *pass, int64_t rows, char *memory);

/* Adds the tokens of a sequence from position `begin` to `end`. */
void isobit_add_chunk(isobit_pass *pass, const int32_t *tokens, int64_t begin, int64_t end,
                      int64_t outputs, char *const *pages);

/* Runs `function` as the formula `model`, with the pass's worker set. It takes `tokens` through the
 * layers, and makes `logit_rows`. */
isobit_status isobit_dispatch_pass(isobit_pass *pass, int64_t tokens, int64_t logit_rows,
                                   void (*function)(void *job), void *job);

static inline isobit_slabs isobit_slabs_for(const isobit_pass *pass) {
    const isobit_model_config *it = &pass->model->config;
    return isobit_slabs_of(pass->page_type, it->head_size,
                           it->kv_heads * (pass->keeps_layers ? it->layers : 1));
}

/* Sets `state` to the tokens' embeddings, and `update` to those of their positions, or zeros. */
void isobit_look_up(isobit_pass *pass);

/* Adds `update`, with a bias, to `state`, and writes the norm of the sum to `to`. Either bias may
 * be absent. */
typedef struct isobit_residual_norm {
    const float *update_bias;
    isobit_row_norm norm;
    const float *weight, *bias;
    float *to;
} isobit_residual_norm;
void isobit_add_and_normalize(isobit_pass *pass, isobit_residual_norm step);

/* From x to `update`, less its bias. In the last layer this drops the rows that are not wanted. */
void isobit_attend(isobit_pass *pass, int64_t layer, const float *x);
void isobit_feed_forward(isobit_pass *pass, int64_t layer, const float *x);

/* y = x W^T, where W is `count` successive matrices. */
void isobit_project(isobit_pass *pass, const model_tensor *first, int64_t count, int64_t rows,
                    const float *x, int64_t x_row, float *y, int64_t y_row);

#endif
