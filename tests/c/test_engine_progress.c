/* A request's events are those that it gets alone, whatever else the engine goes through. The
 * clock is replaced by one that makes every report of progress due. */
#include <pthread.h>
#include <sched.h>
#include <stdatomic.h>

#include "check.h"
#include "verify/seeded_model.h"

enum { VOCABULARY = 40, LONGEST = 100, REQUESTS = 8 };

static const isobit_rotary_scale rotary = {sizeof rotary, .base = 100};
static const isobit_model_config config = {.struct_size = sizeof config,
                                           .architecture = "qwen3",
                                           .vocabulary = VOCABULARY,
                                           .context = 128,
                                           .layers = 2,
                                           .width = 32,
                                           .inner_width = 32,
                                           .heads = 3,
                                           .kv_heads = 1,
                                           .head_size = 10,
                                           .window = 50,
                                           .full_layers = 1,
                                           .nonlinearity = ISOBIT_NONLINEARITY_SILU,
                                           .pairing = ISOBIT_ROTARY_PAIRING_HALVES,
                                           .rotary = &rotary};

typedef struct workload {
    isobit_model *model;
    isobit_engine *engine;
    int32_t tokens[2][LONGEST];
    isobit_sampling sampling;
    isobit_prompt prompts[REQUESTS];
    uint64_t solo[REQUESTS];
    atomic_bool over;
} workload;

static isobit_engine *make_engine(const isobit_model *model, int64_t batch, int64_t cache) {
    isobit_engine *engine = NULL;
    isobit_engine_options options = {sizeof options, 0, (int32_t)batch, cache};
    CHECK_OK(isobit_engine_create(model, &options, &engine));
    return engine;
}

/* Steps until `count` requests from `first` on are over. Returns how many steps were cancelled. */
static int finish(isobit_engine *engine, int64_t first, int64_t count, uint64_t *digests) {
    int cancelled = 0;
    for (int64_t left = count; left;) {
        isobit_status status = isobit_engine_step(engine);
        CHECK(status == ISOBIT_OK || status == ISOBIT_CANCELLED);
        cancelled += status == ISOBIT_CANCELLED;
        isobit_event event = {.struct_size = sizeof event};
        while (!isobit_engine_next_event(engine, &event) && event.kind)
            if (event.kind == ISOBIT_EVENT_KIND_LENGTH && event.request < first + count)
                digests[event.request - first] = event.digest, left--;
    }
    return cancelled;
}

static void start(workload *it, int64_t batch) {
    CHECK_OK(create_seeded_model(&config, ISOBIT_KIND_Q8_0, &it->model));
    it->sampling = (isobit_sampling){sizeof it->sampling, .temperature = 2, .top_p = 0.9F};
    for (int i = 0; i < 2; i++)
        fill_seeded_tokens(it->tokens[i], LONGEST, random_bits(), VOCABULARY);
    it->engine = make_engine(it->model, batch, 160);
    for (int i = 0; i < REQUESTS; i++) {
        it->prompts[i] =
            (isobit_prompt){sizeof(isobit_prompt), it->tokens[i % 2], random_between(20, LONGEST),
                            random_between(1, 40), i % 3 ? 0 : 9,     .sampling = &it->sampling};
        int64_t request = 0;
        isobit_engine *alone = make_engine(it->model, 0, 128);
        CHECK_OK(isobit_engine_add(alone, &it->prompts[i], &request));
        finish(alone, request, 1, &it->solo[i]);
        isobit_engine_free(alone);
        CHECK_OK(isobit_engine_add(it->engine, &it->prompts[i], &request));
    }
}

static int check_solo_answers(workload *it) {
    uint64_t digests[REQUESTS];
    int cancelled = finish(it->engine, 1, REQUESTS, digests);
    CHECK(memcmp(digests, it->solo, sizeof digests) == 0);
    return cancelled;
}

static void end(workload *it) {
    isobit_engine_info info = {.struct_size = sizeof info};
    CHECK_OK(isobit_engine_get_info(it->engine, &info));
    CHECK(info.requests == 0 && info.held_tokens == 0);
    isobit_engine_free(it->engine);
    isobit_model_free(it->model);
}

static void *come_and_go(void *given) {
    workload *it = given;
    for (int64_t turn = 0, previous = 0, request = 0;; turn++, previous = request) {
        bool over = it->over;
        if (!over) CHECK_OK(isobit_engine_add(it->engine, &it->prompts[turn % REQUESTS], &request));
        sched_yield();
        CHECK_OK(isobit_engine_cancel(it->engine, previous));
        if (over) return NULL;
    }
}

static void beside_a_thread_that_adds_and_cancels(void) {
    for (int round = 0; round < scaled(6); round++) {
        workload it = {0};
        use(ISOBIT_BACKEND_AUTO, ISOBIT_ISA_AUTO, 1);
        start(&it, random_between(1, 200));
        use(ISOBIT_BACKEND_AUTO, ISOBIT_ISA_AUTO, 3);
        pthread_t other;
        CHECK(pthread_create(&other, NULL, come_and_go, &it) == 0);
        check_solo_answers(&it);
        it.over = true;
        CHECK(pthread_join(other, NULL) == 0);
        end(&it);
    }
}

static int interrupt_sometimes(double fraction, void *user) {
    int *left = user;
    CHECK(fraction >= 0 && fraction <= 1);
    return *left > 0 && --*left % 16 == 0;
}

static void through_interrupted_steps(void) {
    workload it = {0};
    int left = 100;
    start(&it, 64);
    isobit_set_progress(interrupt_sometimes, &left);
    CHECK(check_solo_answers(&it) > 2);
    isobit_set_progress(NULL, NULL);
    end(&it);
}

static void a_model_is_ready_once_each_tensor_is_loaded(void) {
    static const char *const names[] = {
        "token_embd.weight",     "output_norm.weight",    "blk.0.attn_norm.weight",
        "blk.0.ffn_norm.weight", "blk.0.attn_q.weight",   "blk.0.attn_k.weight",
        "blk.0.attn_v.weight",   "blk.0.ffn_gate.weight", "blk.0.attn_output.weight",
        "blk.0.ffn_up.weight",   "blk.0.ffn_down.weight"};
    const float values[4] = {1, 2, 3, 4};
    isobit_model_config tiny = {sizeof tiny,
                                "llama",
                                2,
                                8,
                                1,
                                2,
                                2,
                                1,
                                1,
                                2,
                                .nonlinearity = ISOBIT_NONLINEARITY_SILU,
                                .pairing = ISOBIT_ROTARY_PAIRING_HALVES,
                                .rotary = &rotary};
    isobit_model_tensor tensors[ISOBIT_COUNT(names)];
    for (int i = 0; i < ISOBIT_COUNT(names); i++)
        tensors[i] = (isobit_model_tensor){
            names[i], ISOBIT_KIND_F32, strstr(names[i], "norm") ? 1 : 2, {2, 2}};
    isobit_model *model = NULL;
    isobit_engine *engine = NULL;
    CHECK_FAILS(isobit_model_create(&tiny, tensors, ISOBIT_COUNT(names), ISOBIT_KIND_Q4_0, &model),
                ISOBIT_ERROR_ARGUMENT, "Q8_0 only");
    CHECK_OK(isobit_model_create(&tiny, tensors, ISOBIT_COUNT(names), 0, &model));
    CHECK_FAILS(isobit_model_load_tensor(model, "output.weight", values, 16), ISOBIT_ERROR_ARGUMENT,
                "no tensor");
    CHECK_FAILS(isobit_model_load_tensor(model, names[0], values, 8), ISOBIT_ERROR_ARGUMENT,
                "16 bytes");
    for (int i = 0; i < ISOBIT_COUNT(names); i++) {
        CHECK_FAILS(isobit_engine_create(model, NULL, &engine), ISOBIT_ERROR_ARGUMENT, "waits for");
        CHECK_OK(isobit_model_load_tensor(model, names[i], values, 8 * tensors[i].rank));
    }
    CHECK_FAILS(isobit_model_load_tensor(model, names[0], values, 16), ISOBIT_ERROR_ARGUMENT,
                "already");
    CHECK_OK(isobit_engine_create(model, NULL, &engine));
    int64_t request = 0;
    isobit_prompt prompt = {sizeof prompt, (int32_t[]){1, 2}, .length = 2};
    CHECK_FAILS(isobit_engine_add(engine, &prompt, &request), ISOBIT_ERROR_ARGUMENT,
                "id 2 at index 1");
    isobit_engine_free(engine);
    isobit_model_free(model);
}

TEST_MAIN(TEST(beside_a_thread_that_adds_and_cancels), TEST(through_interrupted_steps),
          TEST(a_model_is_ready_once_each_tensor_is_loaded))
