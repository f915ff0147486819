/* Continues a list of token ids: generate MODEL.gguf ID... */
#include <inttypes.h>
#include <isobit/isobit.h>
#include <stdio.h>
#include <stdlib.h>

static isobit_status print_tokens(isobit_engine *engine) {
    isobit_event event = {.struct_size = sizeof event};
    while (event.kind < ISOBIT_EVENT_KIND_LENGTH) {
        isobit_status status = isobit_engine_step(engine); /* which waits for events to be read */
        if (!status) status = isobit_engine_next_event(engine, &event);
        if (status) return status;
        if (event.kind == ISOBIT_EVENT_KIND_GENERATED)
            printf("%d %a\n", event.token, event.logprob);
    }
    printf("digest %016" PRIx64 "\n", event.digest);
    return ISOBIT_OK;
}

int main(int argc, char **argv) {
    enum { MOST_TOKENS = 256 };
    if (argc < 3 || argc > 2 + MOST_TOKENS) {
        puts("usage: generate MODEL.gguf ID...");
        return argc == 1 ? 0 : 2;
    }
    int32_t tokens[MOST_TOKENS];
    for (int i = 2; i < argc; i++) tokens[i - 2] = (int32_t)strtol(argv[i], NULL, 10);
    isobit_sampling sampling = {.struct_size = sizeof sampling, .temperature = 0.75F, .seed = 1};
    isobit_prompt prompt = {.struct_size = sizeof prompt,
                            .tokens = tokens,
                            .length = argc - 2,
                            .max_tokens = 16,
                            .sampling = &sampling};
    isobit_model *model = NULL;
    isobit_engine *engine = NULL;
    int64_t request = 0;
    isobit_status status = isobit_model_open(argv[1], 0, &model);
    if (!status) status = isobit_engine_create(model, NULL, &engine);
    if (!status) status = isobit_engine_add(engine, &prompt, &request);
    if (!status) status = print_tokens(engine);
    if (status) fprintf(stderr, "%s\n", isobit_last_error());
    isobit_engine_free(engine);
    isobit_model_free(model);
    return status != ISOBIT_OK;
}
