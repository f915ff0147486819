/* Seeded models of each architecture. A decoder's case pins its fingerprint, a prompt's logits, and
 * the events of scoring that prompt and sampling from it. An encoder's pins an embedding. */
#include <stdlib.h>

#include "verify/cases.h"
#include "verify/seeded_model.h"

typedef struct parameters {
    const char *architecture;
    isobit_kind quantize;
    isobit_precision cache_type;
    int64_t width, head_size, window, length;
} parameters;

enum { VOCABULARY = 50, LAYERS = 2, HEADS = 4, GENERATED = 4, MOST_TOKENS = 64 };

static const seeded_case cases[] = {
    CASE("llama Q8_0", "llama", ISOBIT_KIND_Q8_0, ISOBIT_F16, 32, 8, 0, 31),
    CASE("qwen2 window", "qwen2", 0, ISOBIT_F32, 24, 6, 5, 9),
    CASE("qwen3", "qwen3", 0, ISOBIT_F16, 16, 16, 0, 6),
    CASE("bert", "bert", 0, 0, 32, 8, 0, 9),
};

typedef struct operands {
    const parameters *of;
    int32_t tokens[MOST_TOKENS];
    struct results {
        uint64_t fingerprint, digest;
        int32_t tokens[MOST_TOKENS + GENERATED], second_likeliest[MOST_TOKENS + GENERATED];
        float logprobs[MOST_TOKENS + GENERATED], values[MOST_TOKENS * VOCABULARY];
    } results;
} operands;

static void *create(isobit_formula formula, isobit_precision precision, const void *given) {
    (void)formula, (void)precision;
    operands *own = calloc(1, sizeof *own);
    if (!own) return NULL;
    own->of = given;
    fill_seeded_tokens(own->tokens, MOST_TOKENS, 1, VOCABULARY);
    return own;
}

static isobit_status generate(operands *own, const isobit_model *model) {
    isobit_engine_options options = {sizeof options, own->of->cache_type, 20, 128};
    isobit_sampling sampling = {
        sizeof sampling,   1.25F,    0.5F, 0.25F, 1.5F, .top_k = 30, .top_p = 0.875F,
        .min_p = 0.03125F, .seed = 7};
    isobit_prompt prompt = {sizeof prompt,
                            own->tokens,
                            own->of->length,
                            GENERATED,
                            1,
                            2,
                            &sampling,
                            .logits = own->results.values};
    isobit_event event = {.struct_size = sizeof event};
    isobit_engine *engine = NULL;
    int64_t request = 0;
    isobit_status status = isobit_engine_create(model, &options, &engine);
    if (!status) status = isobit_engine_add(engine, &prompt, &request);
    while (!status && event.kind < ISOBIT_EVENT_KIND_LENGTH) {
        status = isobit_engine_step(engine);
        if (!status) status = isobit_engine_next_event(engine, &event);
        if (event.kind != ISOBIT_EVENT_KIND_SCORED && event.kind != ISOBIT_EVENT_KIND_GENERATED)
            continue;
        own->results.tokens[event.position] = event.token;
        own->results.second_likeliest[event.position] = event.top_tokens[1];
        own->results.logprobs[event.position] = event.logprob;
    }
    own->results.digest = event.digest;
    isobit_engine_free(engine);
    return status;
}

static isobit_status run(void *state, case_output *output) {
    operands *own = state;
    const parameters *p = own->of;
    *output = (case_output){&own->results, sizeof own->results};
    isobit_rotary_scale rotary = {sizeof rotary, .base = 1000};
    isobit_model_config config = {.struct_size = sizeof config,
                                  .architecture = p->architecture,
                                  .vocabulary = VOCABULARY,
                                  .context = MOST_TOKENS + GENERATED,
                                  .layers = LAYERS,
                                  .width = p->width,
                                  .inner_width = 2 * p->width,
                                  .heads = HEADS,
                                  .kv_heads = p->cache_type ? HEADS / 2 : HEADS,
                                  .head_size = p->head_size,
                                  .window = p->window,
                                  .epsilon = 0x1p-17F,
                                  .nonlinearity = p->cache_type ? ISOBIT_NONLINEARITY_SILU
                                                                : ISOBIT_NONLINEARITY_GELU,
                                  .pairing = ISOBIT_ROTARY_PAIRING_ADJACENT,
                                  .rotary = &rotary};
    isobit_model *model = NULL;
    isobit_model_info info = {.struct_size = sizeof info};
    isobit_embed_args embed = {sizeof embed,   1,
                               &p->length,     own->tokens,
                               .normalize = 1, .embeddings = own->results.values};
    isobit_status status = create_seeded_model(&config, p->quantize, &model);
    if (!status) status = isobit_model_get_info(model, &info);
    if (!status) status = info.generates ? generate(own, model) : isobit_model_embed(model, &embed);
    own->results.fingerprint = info.fingerprint;
    isobit_model_free(model);
    return status;
}

const case_suite model_suites[] = {
    {.formula = ISOBIT_FORMULA_MODEL,
     CASES(cases),
     .timed = CASE("llama Q8_0 loaded and run", "llama", ISOBIT_KIND_Q8_0, ISOBIT_F16, 128, 32, 0,
                   MOST_TOKENS),
     .rate_unit = "GFLOP/s",
     .work = 2.0 * (MOST_TOKENS + GENERATED) * LAYERS * 9 * 128 * 128,
     .create = create,
     .run = run},
    {0},
};
