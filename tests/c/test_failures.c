/* Failed allocations and threads that cannot start. The linker routes those calls through here. */
#include <errno.h>
#include <pthread.h>
#include <stdatomic.h>

#include "gemm_fixture.h"
#include "verify/seeded_model.h"

static atomic_int allocations_left = INT32_MAX, threads_left = INT32_MAX, threads_started;

/* NOLINTBEGIN(bugprone-reserved-identifier) */
void *__real_malloc(size_t bytes);
void *__wrap_malloc(size_t bytes);
void *__real_calloc(size_t count, size_t size);
void *__wrap_calloc(size_t count, size_t size);
int __real_posix_memalign(void **memory, size_t alignment, size_t bytes);
int __wrap_posix_memalign(void **memory, size_t alignment, size_t bytes);
int __real_pthread_create(pthread_t *, const pthread_attr_t *, void *(*)(void *), void *);
int __wrap_pthread_create(pthread_t *, const pthread_attr_t *, void *(*)(void *), void *);

void *__wrap_malloc(size_t bytes) { return allocations_left-- > 0 ? __real_malloc(bytes) : NULL; }

void *__wrap_calloc(size_t count, size_t size) {
    return allocations_left-- > 0 ? __real_calloc(count, size) : NULL;
}

int __wrap_posix_memalign(void **memory, size_t alignment, size_t bytes) {
    return allocations_left-- > 0 ? __real_posix_memalign(memory, alignment, bytes) : ENOMEM;
}

int __wrap_pthread_create(pthread_t *thread, const pthread_attr_t *attributes,
                          void *(*start)(void *), void *argument) {
    if (threads_left-- <= 0) return EAGAIN;
    threads_started++;
    return __real_pthread_create(thread, attributes, start, argument);
}
/* NOLINTEND(bugprone-reserved-identifier) */

static fixture product;
static int allowance;

/* A new process has no cached workspace, and no pool. */
static void in_fresh_process(int64_t m, int64_t n, int64_t k, void (*body)(void)) {
    if (!*identical_isas()) return; /* the reference uses neither */
    product = random_product(ISOBIT_F32, m, n, k, 1, ROWS, COLUMNS, ROWS);
    product.args.beta = 2;
    compute_expected(&product);
    for (allowance = 0; allowance < 4; allowance++) check_in_child(body);
    free_fixture(&product);
}

static void multiply_with_few_threads(void) {
    threads_left = allowance;
    use(ISOBIT_BACKEND_AUTO, ISOBIT_ISA_AUTO, 1);
    check_product(&product);
    CHECK(threads_started == 0);
    use(ISOBIT_BACKEND_AUTO, ISOBIT_ISA_AUTO, 6);
    check_product(&product);
    CHECK(last_run().threads == allowance + 1);
    threads_left = 10;
    check_product(&product);
    CHECK(last_run().threads == 6);
}

static void the_pool_starts_lazily_with_the_threads_it_can_get(void) {
    in_fresh_process(100, 200, 300, multiply_with_few_threads);
}

static void multiply_with_little_memory(void) {
    use(ISOBIT_BACKEND_AUTO, ISOBIT_ISA_AUTO, 3);
    allocations_left = allowance;
    check_product(&product);
    if (allowance == 0) CHECK(last_run().backend == ISOBIT_BACKEND_REFERENCE);
    if (allowance >= 2) CHECK(last_run().backend == ISOBIT_BACKEND_SIMD);
}

static void without_workspace_a_call_goes_down_the_chain(void) {
    in_fresh_process(60, 90, 300, multiply_with_little_memory);
    in_fresh_process(9, 20, 9000, multiply_with_little_memory); /* splits the terms */
}

static void name_simd_with_no_memory(void) {
    use(ISOBIT_BACKEND_SIMD, ISOBIT_ISA_AUTO, 3);
    allocations_left = 0;
    CHECK_FAILS(isobit_gemm(&product.args), ISOBIT_ERROR_MEMORY, "no memory for its workspace");
    CHECK(memcmp(product.c.first, product.before, product.c.bytes) == 0);
    allocations_left = 100;
    check_product(&product);
    allocations_left = 0; /* the workspace is kept */
    check_product(&product);
}

static void a_named_backend_without_workspace_leaves_c(void) {
    in_fresh_process(60, 90, 300, name_simd_with_no_memory);
}

static void copies_that_fail_are_refusals(void) {
    float square[4] = {1, 2, 3, 4};
    isobit_packed *packed = NULL;
    for (int allowed = 0; allowed < 2; allowed++) {
        allocations_left = allowed;
        CHECK_FAILS(isobit_pack(ISOBIT_F32, ISOBIT_OPERAND_B, 2, 2, square, 2, 1, &packed),
                    ISOBIT_ERROR_MEMORY, "no memory");
        allocations_left = allowed;
        CHECK_FAILS(isobit_gemm_f32(2, 2, 2, 1, square, 2, 1, square, 2, 1, 0, square, 2, 1),
                    ISOBIT_ERROR_MEMORY, "overlaps");
        CHECK(!packed && square[0] == 1 && square[3] == 4);
    }
    allocations_left = INT32_MAX;
}

static void multiply_in_the_callers_workspace(void) {
    static const uint8_t blocks[40 * 34];
    static float x[30 * 32], y[30 * 40];
    static char workspace[2 << 20];
    isobit_linear_args args = {.struct_size = sizeof args,
                               .kind = ISOBIT_KIND_Q8_0,
                               .m = 30,
                               .n = 40,
                               .k = 32,
                               .blocks = blocks,
                               .x = x,
                               .y = y,
                               .workspace_bytes = sizeof workspace};
    use(ISOBIT_BACKEND_SIMD, ISOBIT_ISA_AUTO, 1);
    allocations_left = 0;
    args.activations = allowance % 2 ? ISOBIT_ACTIVATIONS_INT8 : ISOBIT_ACTIVATIONS_F32;
    CHECK_FAILS(isobit_linear(&args), ISOBIT_ERROR_MEMORY, "no memory for its workspace");
    isobit_packed_weights *packed = NULL;
    CHECK_FAILS(isobit_pack_weights(args.kind, blocks, 1, 40, 32, &packed), ISOBIT_ERROR_MEMORY,
                "no memory");
    allocations_left = 0;
    CHECK_OK(
        isobit_quantize_activations(30, 32, x, 0, workspace + -(uintptr_t)workspace % 8, 1 << 20));
    args.workspace = workspace;
    CHECK_OK(isobit_linear(&args));
    CHECK(allocations_left == 0);
}

static void a_call_with_a_workspace_allocates_nothing(void) {
    in_fresh_process(1, 1, 1, multiply_in_the_callers_workspace);
}

/* Fails each allocation in turn, from recording to the first run. Later runs need none. */
static void plans_survive_each_failure_and_then_allocate_nothing(void) {
    static float x[2 * 4 * 6 * 6], y[2 * 4 * 6 * 6];
    isobit_status status = ISOBIT_ERROR_MEMORY;
    for (int allowed = 0; status; allowed++) {
        isobit_graph *graph = NULL;
        isobit_plan *plan = NULL;
        isobit_binding input = {0, x}, output = {0, y};
        int64_t weights = 0;
        allocations_left = allowed;
        status = isobit_graph_create(ISOBIT_F32, &graph);
        isobit_node_args args = {sizeof args, ISOBIT_OP_INPUT, .rank = 4, .shape = {2, 4, 6, 6}};
        if (!status) status = isobit_graph_add(graph, &args, &input.value);
        args = (isobit_node_args){sizeof args, ISOBIT_OP_CONSTANT, .rank = 4, .shape = {4, 4, 1, 1},
                                  .data = x};
        if (!status) status = isobit_graph_add(graph, &args, &weights);
        if (!status)
            status = isobit_graph_apply(graph, ISOBIT_OP_CONVOLUTION, input.value, weights,
                                        &output.value);
        if (!status)
            status = isobit_graph_apply(graph, ISOBIT_OP_TANH, output.value, 0, &output.value);
        if (!status)
            status = isobit_graph_gradients(graph, output.value, output.value, &input.value, 1,
                                            &output.value);
        if (!status) status = isobit_graph_evaluate(graph, &input, 1, &output, 1);
        if (!status) status = isobit_plan_create(graph, &output.value, 1, &plan);
        isobit_graph_free(graph);
        CHECK(status == ISOBIT_OK || status == ISOBIT_ERROR_MEMORY);
        for (int run = 0; plan && run < 2; run++) {
            allocations_left = 1000;
            CHECK_OK(isobit_plan_run(plan, &input, 1, &output, 1));
            CHECK(allowed > 10 && (run == 0 || allocations_left == 1000));
        }
        isobit_plan_free(plan);
    }
    allocations_left = INT32_MAX;
}

enum { ORDER = 420 }; /* whose workspace is more than a thread keeps */
static double symmetric[ORDER * ORDER], values[ORDER], vectors[ORDER * ORDER];

static isobit_status decompose(void) {
    int64_t info = 0;
    return isobit_eigh(&(isobit_eigh_args){
        sizeof(isobit_eigh_args), ISOBIT_F64, .triangle = ISOBIT_PART_LOWER, .count = 1,
        .a = {symmetric, ORDER, ORDER, .leading = ORDER}, .values = {values, ORDER, .columns = 1},
        .vectors = {vectors, ORDER, ORDER, .leading = ORDER}, .info = &info});
}

/* Fails each allocation in turn. Under ASan, this also shows that the workspace is freed. */
static void a_factorization_without_workspace_says_so(void) {
    static double expected[ORDER * ORDER];
    for (int i = 0; i < ORDER * ORDER; i++) symmetric[i] = (double)random_between(-99, 99);
    use(ISOBIT_BACKEND_AUTO, ISOBIT_ISA_AUTO, 3);
    CHECK_OK(decompose());
    memcpy(expected, vectors, sizeof vectors);
    int allowed = 0;
    for (isobit_status status = ISOBIT_ERROR_WORKSPACE; status; allowed++) {
        memset(vectors, 0, sizeof vectors);
        allocations_left = allowed;
        status = decompose();
        allocations_left = INT32_MAX;
        if (status) CHECK_FAILS(status, ISOBIT_ERROR_WORKSPACE, "no memory");
    }
    CHECK(allowed > 1);
    for (int i = 0; i < ORDER * ORDER; i++) CHECK(vectors[i] == expected[i]);
}

/* Of one request, whose first step may make `allowed` allocations. */
static uint64_t generate_with_allowance(const isobit_model *model, int allowed) {
    isobit_prompt prompt = {sizeof prompt, (int32_t[]){1, 2, 3}, 3, .max_tokens = 2};
    isobit_event event = {.struct_size = sizeof event};
    isobit_engine *engine = NULL;
    int64_t request = 0;
    CHECK_OK(isobit_engine_create(model, NULL, &engine));
    CHECK_OK(isobit_engine_add(engine, &prompt, &request));
    allocations_left = allowed;
    isobit_status status = isobit_engine_step(engine);
    allocations_left = INT32_MAX;
    if (status || !allowed) CHECK(status && strstr(isobit_last_error(), "no memory"));
    while (event.kind != ISOBIT_EVENT_KIND_LENGTH) {
        CHECK_OK(isobit_engine_step(engine));
        CHECK_OK(isobit_engine_next_event(engine, &event));
    }
    isobit_engine_free(engine);
    return event.digest;
}

static void *generate_with_little_memory(void *model) {
    use(ISOBIT_BACKEND_AUTO, ISOBIT_ISA_AUTO, 1);
    uint64_t digest = generate_with_allowance(model, allowance);
    CHECK(digest == generate_with_allowance(model, INT32_MAX));
    return NULL;
}

/* A new thread has no cached workspace. */
static void a_step_without_workspace_loses_no_request(void) {
    isobit_rotary_scale rotary = {sizeof rotary, .base = 100};
    isobit_model_config config = {sizeof config,
                                  "llama",
                                  50,
                                  8,
                                  1,
                                  8,
                                  8,
                                  2,
                                  1,
                                  4,
                                  .nonlinearity = ISOBIT_NONLINEARITY_SILU,
                                  .pairing = ISOBIT_ROTARY_PAIRING_HALVES,
                                  .rotary = &rotary};
    isobit_model *model = NULL;
    CHECK_OK(create_seeded_model(&config, 0, &model));
    for (allowance = 0; allowance < 4; allowance++) {
        pthread_t thread;
        CHECK(__real_pthread_create(&thread, NULL, generate_with_little_memory, model) == 0);
        pthread_join(thread, NULL);
    }
    isobit_model_free(model);
}

static void *call_without_any_memory(void *unused) {
    float x = 0, y = 0;
    isobit_settings overrides = {.struct_size = sizeof overrides, .threads = 1};
    allocations_left = 0;
    CHECK_OK(isobit_map(ISOBIT_FORMULA_EXP, ISOBIT_F32, 1, &x, &y));
    CHECK(y == 1 && !last_run().formula);
    CHECK_FAILS(isobit_set_overrides(&overrides), ISOBIT_ERROR_MEMORY, "no memory");
    allocations_left = INT32_MAX;
    CHECK_OK(isobit_map(ISOBIT_FORMULA_EXP, ISOBIT_F32, 1, &x, &y));
    CHECK(last_run().formula == ISOBIT_FORMULA_EXP && !*isobit_last_error());
    return unused;
}

static void a_new_thread_without_memory_has_the_defaults(void) {
    pthread_t thread;
    CHECK(__real_pthread_create(&thread, NULL, call_without_any_memory, NULL) == 0);
    pthread_join(thread, NULL);
}

TEST_MAIN(TEST(a_call_with_a_workspace_allocates_nothing),
          TEST(a_new_thread_without_memory_has_the_defaults),
          TEST(the_pool_starts_lazily_with_the_threads_it_can_get),
          TEST(without_workspace_a_call_goes_down_the_chain),
          TEST(a_named_backend_without_workspace_leaves_c), TEST(copies_that_fail_are_refusals),
          TEST(a_step_without_workspace_loses_no_request),
          TEST(a_factorization_without_workspace_says_so),
          TEST(plans_survive_each_failure_and_then_allocate_nothing))
