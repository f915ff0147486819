/* The one list of architectures. */
#include <string.h>

#include "model/model.h"
#include "runtime/error.h"

#define ROLE_ROW(role, name, use, rows, columns) {name, USE_##use, AXIS_##rows, AXIS_##columns},
const role_entry isobit_roles[ROLES] = {MODEL_ROLES(ROLE_ROW) LAYER_ROLES(ROLE_ROW)};

#define TRANSFORMER                                                                                \
    (HAS(TOKEN_EMBEDDING) | HAS(QUERY) | HAS(KEY) | HAS(VALUE) | HAS(MIXER) | HAS(UP) | HAS(DOWN))
#define DECODER                                                                                    \
    (TRANSFORMER | HAS(ATTENTION_NORM) | HAS(NETWORK_NORM) | HAS(GATE) | HAS(OUTPUT_NORM))
#define HEAD_BIASES (HAS(QUERY_BIAS) | HAS(KEY_BIAS) | HAS(VALUE_BIAS))
#define BIASES (HEAD_BIASES | HAS(MIXER_BIAS) | HAS(UP_BIAS) | HAS(DOWN_BIAS))
#define DECODER_OPTIONS (HAS(OUTPUT) | HAS(ROTARY_DIVISORS) | BIASES | HAS(GATE_BIAS))
#define BERT                                                                                       \
    (TRANSFORMER | BIASES | HAS(POSITION_EMBEDDING) | HAS(TYPE_EMBEDDING) | HAS(EMBEDDING_NORM) |  \
     HAS(EMBEDDING_NORM_BIAS) | HAS(MIXED_NORM) | HAS(MIXED_NORM_BIAS) | HAS(LAYER_NORM) |         \
     HAS(LAYER_NORM_BIAS))

static const model_architecture architectures[] = {
    {"llama", DECODER, DECODER_OPTIONS, true, ISOBIT_ROTARY_PAIRING_ADJACENT,
     ISOBIT_NONLINEARITY_SILU, isobit_forward_decoder},
    {"qwen2", DECODER | HEAD_BIASES, DECODER_OPTIONS, true, ISOBIT_ROTARY_PAIRING_HALVES,
     ISOBIT_NONLINEARITY_SILU, isobit_forward_decoder},
    {"qwen3", DECODER | HAS(QUERY_NORM) | HAS(KEY_NORM), DECODER_OPTIONS, true,
     ISOBIT_ROTARY_PAIRING_HALVES, ISOBIT_NONLINEARITY_SILU, isobit_forward_decoder},
    {"bert", BERT, 0, false, ISOBIT_ROTARY_PAIRING_HALVES, ISOBIT_NONLINEARITY_GELU,
     isobit_forward_bert},
};

isobit_status isobit_find_architecture(const char *name, const model_architecture **found) {
    char known[128] = "";
    for (int i = 0; i < ISOBIT_COUNT(architectures); i++) {
        *found = &architectures[i];
        if (strcmp(name, architectures[i].name) == 0) return ISOBIT_OK;
        isobit_append(known, sizeof known, "%s%s", i ? ", " : "", architectures[i].name);
    }
    return ISOBIT_FAIL(ISOBIT_ERROR_FORMAT,
                       "the architecture '%.64s' is not supported; these are: %s", name, known);
}
