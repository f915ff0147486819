#include "verify/seeded_model.h"

#include <stdlib.h>
#include <string.h>

#include "model/model.h"
#include "numerics/half.h"
#include "runtime/digest.h"
#include "runtime/error.h"
#include "verify/seeded.h"

enum { MOST_TENSORS = 64, NAME_BYTES = 64, TOKEN_TYPES = 2 };

/* Norms' weights are near 1, and all else near 0. */
static isobit_status load_seeded(isobit_model *model, const isobit_model_tensor *it) {
    const int64_t count = it->shape[0] * it->shape[1];
    const uint64_t seed = isobit_digest(it->name, (int64_t)strlen(it->name));
    float *values = malloc((size_t)count * sizeof *values);
    if (!values) return ISOBIT_FAIL(ISOBIT_ERROR_MEMORY, "no memory for seeded weights");
    fill_seeded(ISOBIT_F32, values, count, seed, strstr(it->name, "norm.weight") ? 1 : -0.25, 0.5);
    for (int64_t i = 0; it->kind != ISOBIT_KIND_F32 && i < count; i++) {
        uint16_t half = (it->kind == ISOBIT_KIND_F16 ? float_to_f16 : float_to_bf16)(values[i]);
        memcpy((char *)values + 2 * i, &half, sizeof half);
    }
    isobit_status status = isobit_model_load_tensor(
        model, it->name, values, isobit_kind_bytes(isobit_find_kind(it->kind), count));
    free(values);
    return status;
}

isobit_status create_seeded_model(const isobit_model_config *config, isobit_kind quantize,
                                  isobit_model **model) {
    static const isobit_kind kinds[] = {ISOBIT_KIND_F32, ISOBIT_KIND_F16, ISOBIT_KIND_BF16};
    const model_architecture *architecture = NULL;
    isobit_status status = isobit_find_architecture(config->architecture, &architecture);
    if (status) return status;
    isobit_model_tensor tensors[MOST_TENSORS];
    char names[MOST_TENSORS][NAME_BYTES];
    int64_t count = 0;
    for (int64_t set = 0; set <= config->layers; set++) {
        for (tensor_role role = 0; role < ROLES && count < MOST_TENSORS; role++) {
            if (!isobit_is_required(architecture, set, role)) continue;
            const role_entry *entry = &isobit_roles[role];
            isobit_name_tensor(set, role, names[count], NAME_BYTES);
            tensors[count] =
                (isobit_model_tensor){names[count],
                                      kinds[(set + (role == ROLE_VALUE)) % 3],
                                      2,
                                      {isobit_axis_length(config, entry->rows, TOKEN_TYPES),
                                       isobit_axis_length(config, entry->columns, 0)}};
            count++;
        }
    }
    *model = NULL;
    status = isobit_model_create(config, tensors, count, quantize, model);
    for (int64_t i = 0; !status && i < count; i++) status = load_seeded(*model, &tensors[i]);
    if (status) isobit_model_free(*model), *model = NULL;
    return status;
}

void fill_seeded_tokens(int32_t *tokens, int64_t count, uint64_t seed, int64_t vocabulary) {
    for (int64_t i = 0; i < count; i++)
        tokens[i] = (int32_t)(seeded_bits(seed, i) % (uint64_t)vocabulary);
}
