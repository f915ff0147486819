/* From a row of logits to a token and its log-probability. docs/engine.md defines each step. */
#ifndef ISOBIT_MODEL_SAMPLER_H
#define ISOBIT_MODEL_SAMPLER_H

#include <isobit/engine.h>

#include "model/model.h"

isobit_status isobit_check_sampling(const isobit_model *model, const isobit_sampling *sampling);

typedef struct logit_row {
    const float *logits;
    int64_t vocabulary;
    /* The sequence so far, and how much of it is the prompt. */
    const int32_t *tokens;
    int64_t length, prompt_length;
} logit_row;

int64_t isobit_sampler_scratch_bytes(int64_t vocabulary);

/* The token that comes next, or -1 if the adjusted logits have no finite maximum. It uses the
 * worker's scratch. */
int32_t isobit_sample(isobit_worker *worker, const isobit_sampling *sampling, const logit_row *row);

/* The logarithm of the sum of the logits' exponentials. A log-probability is a logit less this. */
float isobit_log_partition(isobit_worker *worker, const logit_row *row);

/* The `count` tokens with the highest logits, in order. Of equals, the lowest id comes first. */
void isobit_find_likeliest(const logit_row *row, int64_t count, int32_t *tokens);

#endif
