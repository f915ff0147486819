/* Llama and its kin: an RMS norm before attention, and another before a gated network. */
#include "model/pass.h"

static void normalize(isobit_pass *pass, const float *update_bias, const model_tensor *weight) {
    isobit_add_and_normalize(pass,
                             (isobit_residual_norm){update_bias, ISOBIT_ROW_NORM_RMS,
                                                    isobit_vector_of(weight), NULL, pass->normed});
}

void isobit_forward_decoder(isobit_pass *pass) {
    const float *update_bias = NULL;
    isobit_look_up(pass);
    for (int64_t layer = 0; layer < pass->model->config.layers; layer++) {
        const model_tensor *own = isobit_layer(pass->model, layer);
        normalize(pass, update_bias, &own[ROLE_ATTENTION_NORM]);
        isobit_attend(pass, layer, pass->normed);
        normalize(pass, isobit_vector_of(&own[ROLE_MIXER_BIAS]), &own[ROLE_NETWORK_NORM]);
        isobit_feed_forward(pass, layer, pass->normed);
        update_bias = isobit_vector_of(&own[ROLE_DOWN_BIAS]);
    }
    normalize(pass, update_bias, &pass->model->sets[0][ROLE_OUTPUT_NORM]);
}
