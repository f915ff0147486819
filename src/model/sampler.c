/* Probabilities become integers before they are added, so no sum has an order, and nothing needs
 * sorting. */
#include "model/sampler.h"

#include <math.h>
#include <string.h>

#include "maps/maps.h"
#include "model/digest.h"
#include "numerics/half.h"
#include "runtime/check.h"
#include "runtime/dispatch.h"

#define UNIT_MASS 0x1p38F /* the likeliest token's; 2^24 of them cannot overflow */
enum { ID_BITS = 24, KEY_BITS = 31 + ID_BITS, DIGIT_BITS = 11, DIGITS = 1 << DIGIT_BITS };

/* Keys differ, and rise as tokens get less likely: the distance below the peak, and then the id. */
typedef struct candidate {
    uint64_t key, mass;
} candidate;

int64_t isobit_sampler_scratch_bytes(int64_t vocabulary) {
    return vocabulary * (int64_t)(2 * sizeof(candidate) + 2 * sizeof(float));
}

static isobit_status check_range(const char *name, float value, float least, float most) {
    if (isfinite(value) && value >= least && value <= most) return ISOBIT_OK;
    return ISOBIT_FAIL(ISOBIT_ERROR_ARGUMENT, "%s is %g, but must be finite, and from %g to %g",
                       name, value, least, most);
}

isobit_status isobit_check_sampling(const isobit_model *model, const isobit_sampling *it) {
    isobit_status status = check_range("temperature", it->temperature, 0, INFINITY);
    if (!status) status = check_range("top_p", it->top_p, 0, 1);
    if (!status) status = check_range("min_p", it->min_p, 0, 1);
    if (!status) status = check_range("repetition_penalty", it->repetition_penalty, 0, INFINITY);
    if (!status)
        status = check_range("frequency_penalty", it->frequency_penalty, -INFINITY, INFINITY);
    if (!status)
        status = check_range("presence_penalty", it->presence_penalty, -INFINITY, INFINITY);
    if (!status) status = isobit_check_size("top_k", it->top_k);
    if (!status)
        status = isobit_check_tokens(model, "bias_tokens", it->bias_tokens, it->bias_count);
    if (status) return status;
    isobit_extent biases = {"biases", it->biases, it->bias_count * (int64_t)sizeof(float)};
    status = isobit_check_extents(&biases, 1, 0, NULL);
    for (int64_t i = 0; !status && i < it->bias_count; i++)
        status = check_range("a bias", it->biases[i], -INFINITY, INFINITY);
    return status;
}

static float reduce(isobit_worker *worker, isobit_formula formula, const float *x, int64_t count) {
    float result = NAN;
    isobit_reduce_call call = {formula, ISOBIT_F32, 1, count, 1, x, &result, NULL, NULL};
    isobit_request request = {formula, ISOBIT_F32, (int64_t[]){1, count, 1}, ISOBIT_ON_HOST};
    isobit_dispatch_child((isobit_parent){worker, 0}, &request, &call);
    return result;
}

float isobit_log_partition(isobit_worker *worker, const logit_row *row) {
    return reduce(worker, ISOBIT_FORMULA_LOGSUMEXP, row->logits, row->vocabulary);
}

void isobit_find_likeliest(const logit_row *row, int64_t count, int32_t *tokens) {
    const float *logits = row->logits;
    for (int32_t token = 0; count && token < row->vocabulary; token++) {
        if (token >= count && logits[token] <= logits[tokens[count - 1]]) continue;
        int64_t at = isobit_min(token, count - 1);
        for (; at > 0 && logits[token] > logits[tokens[at - 1]]; at--) tokens[at] = tokens[at - 1];
        tokens[at] = token;
    }
}

/* The logits with penalties and biases: themselves, or a copy. */
static const float *adjust(const isobit_sampling *it, const logit_row *row, float *copy,
                           float *counts) {
    const bool repels = it->repetition_penalty != 0 && it->repetition_penalty != 1;
    const bool counting = it->frequency_penalty != 0 || it->presence_penalty != 0;
    if (!repels && !counting && !it->bias_count) return row->logits;
    const int32_t *output = row->tokens + row->prompt_length, *end = row->tokens + row->length;
    memcpy(copy, row->logits, (size_t)row->vocabulary * sizeof *copy);
    for (const int32_t *token = row->tokens; repels && token < end; token++) {
        float logit = row->logits[*token];
        copy[*token] = logit > 0 ? logit / it->repetition_penalty : logit * it->repetition_penalty;
    }
    if (counting) {
        for (const int32_t *token = output; token < end; token++) counts[*token] = 0;
        for (const int32_t *token = output; token < end; token++) counts[*token]++;
        for (const int32_t *token = output; token < end; token++) {
            if (counts[*token] == 0) continue;
            copy[*token] -= counts[*token] * it->frequency_penalty + it->presence_penalty;
            counts[*token] = 0;
        }
    }
    for (int64_t i = 0; i < it->bias_count; i++) copy[it->bias_tokens[i]] += it->biases[i];
    return copy;
}

/* Taking candidates by rising key, the key of the one with which their number, or their mass,
 * reaches `goal`. It is a radix selection, and the goal must be within reach. */
static uint64_t find_cutoff(const candidate *from, int64_t count, bool by_mass, uint64_t goal,
                            candidate *room) {
    for (int shift = KEY_BITS - DIGIT_BITS; count > 1; shift -= DIGIT_BITS, from = room) {
        uint64_t amounts[DIGITS] = {0}, digit = 0;
        for (int64_t i = 0; i < count; i++)
            amounts[(from[i].key >> shift) % DIGITS] += by_mass ? from[i].mass : 1;
        while (amounts[digit] < goal) goal -= amounts[digit++];
        int64_t kept = 0;
        for (int64_t i = 0; i < count; i++)
            if ((from[i].key >> shift) % DIGITS == digit) room[kept++] = from[i];
        count = kept;
    }
    return from->key;
}

/* Keeps those up to a key that have some mass, and returns their sum. */
static uint64_t keep(candidate *all, int64_t *count, uint64_t last_key, uint64_t least_mass) {
    uint64_t total = 0;
    int64_t kept = 0;
    for (int64_t i = 0; i < *count; i++) {
        if (all[i].key > last_key || all[i].mass < least_mass) continue;
        total += all[i].mass;
        all[kept++] = all[i];
    }
    *count = kept;
    return total;
}

/* Applies top-k, top-p and min-p to candidates of the mass `total`, and returns what is left. */
static uint64_t filter(const isobit_sampling *it, candidate *all, int64_t count, uint64_t total,
                       candidate *room) {
    if (it->top_k && it->top_k < count)
        total = keep(all, &count, find_cutoff(all, count, false, (uint64_t)it->top_k, room), 0);
    uint64_t goal = (uint64_t)ceil((double)it->top_p * (double)total);
    if (goal && goal < total)
        total = keep(all, &count, find_cutoff(all, count, true, goal, room), 0);
    if (it->min_p != 0) total = keep(all, &count, UINT64_MAX, (uint64_t)(it->min_p * UNIT_MASS));
    return total;
}

int32_t isobit_sample(isobit_worker *worker, const isobit_sampling *it, const logit_row *row) {
    const int64_t vocabulary = row->vocabulary;
    candidate *all = worker->scratch, *room = all + vocabulary;
    float *weights = (float *)(room + vocabulary);
    const float *logits = adjust(it, row, weights + vocabulary, weights);
    const float peak = reduce(worker, ISOBIT_FORMULA_MAX, logits, vocabulary);
    if (!isfinite(peak)) return -1;
    if (it->temperature == 0) {
        int32_t token = 0;
        while (logits[token] != peak) token++;
        return token;
    }

    for (int64_t i = 0; i < vocabulary; i++) weights[i] = (logits[i] - peak) / it->temperature;
    isobit_map_call call = {ISOBIT_FORMULA_EXP, ISOBIT_F32, vocabulary, .x = weights, .y = weights};
    isobit_request request = {ISOBIT_FORMULA_EXP, ISOBIT_F32, &vocabulary, ISOBIT_ON_HOST};
    if (isobit_dispatch_child((isobit_parent){worker, 0}, &request, &call)) return -1;
    int64_t count = 0;
    uint64_t total = 0;
    for (int64_t i = 0; i < vocabulary; i++) {
        uint64_t mass = (uint64_t)(int64_t)(weights[i] * UNIT_MASS);
        uint64_t distance = bits_of_float(fabsf(peak - logits[i]));
        all[count] = (candidate){distance << ID_BITS | (uint64_t)i, mass};
        count += mass > 0, total += mass;
    }
    total = filter(it, all, count, total, room);

    __extension__ typedef unsigned __int128 double_word;
    uint64_t draw = isobit_mix(isobit_mix(it->seed, 0), (uint64_t)row->length);
    uint64_t left = (uint64_t)((double_word)draw * total >> 64);
    for (; left >= all->mass; all++) left -= all->mass;
    return (int32_t)(all->key % (1 << ID_BITS));
}
