/* Small models with seeded weights, for the pinned cases and the tests. */
#ifndef ISOBIT_VERIFY_SEEDED_MODEL_H
#define ISOBIT_VERIFY_SEEDED_MODEL_H

#include <isobit/model.h>

/* It has the architecture's required tensors, with matrices of F16, BF16 or F32 by turns unless
 * they are quantized. The weights are part of the pinned digests. */
isobit_status create_seeded_model(const isobit_model_config *config, isobit_kind quantize,
                                  isobit_model **model);

void fill_seeded_tokens(int32_t *tokens, int64_t count, uint64_t seed, int64_t vocabulary);

#endif
