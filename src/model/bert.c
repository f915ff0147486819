/* BERT: embedded positions, and a layer norm of the state itself after each addition. */
#include "model/pass.h"

/* A norm's bias has the role after its weight's. */
static void normalize(isobit_pass *pass, const float *update_bias, const model_tensor *weight,
                      float *to) {
    isobit_add_and_normalize(pass, (isobit_residual_norm){update_bias, ISOBIT_ROW_NORM_LAYER,
                                                          isobit_vector_of(weight),
                                                          isobit_vector_of(weight + 1), to});
}

void isobit_forward_bert(isobit_pass *pass) {
    const int64_t layers = pass->model->config.layers;
    isobit_look_up(pass);
    normalize(pass, NULL, &pass->model->sets[0][ROLE_EMBEDDING_NORM], pass->state);
    for (int64_t layer = 0; layer < layers; layer++) {
        const model_tensor *own = isobit_layer(pass->model, layer);
        isobit_attend(pass, layer, pass->state);
        normalize(pass, isobit_vector_of(&own[ROLE_MIXER_BIAS]), &own[ROLE_MIXED_NORM],
                  pass->state);
        isobit_feed_forward(pass, layer, pass->state);
        normalize(pass, isobit_vector_of(&own[ROLE_DOWN_BIAS]), &own[ROLE_LAYER_NORM],
                  layer + 1 < layers ? pass->state : pass->normed);
    }
}
