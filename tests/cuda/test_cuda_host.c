/* The host's side of the cuda backend: who takes a call, buffers, streams and failures. Each test
 * runs in a child, since a process opens the driver once. */
#include <pthread.h>
#include <stdlib.h>

#include "backends/cuda/job.h"
#include "cli/command.h"
#include "cuda_fixture.h"
#include "gemm_fixture.h"
#include "runtime/resident.h"

static const float squares[] = {1, 4, 9, 16}, roots[] = {1, 2, 3, 4};

static isobit_status take_roots(const void *x, void *y) {
    return isobit_map(ISOBIT_FORMULA_SQRT, ISOBIT_F32, 4, x, y);
}

/* Large enough that it goes to the GPU by itself when the CPU has one thread. */
static fixture large_product(void) {
    fixture it = random_product(ISOBIT_F64, 1024, 1024, 1024, 1, ROWS, ROWS, ROWS);
    it.args.beta = 1;
    isobit_settings off = {.struct_size = sizeof off, .cuda = ISOBIT_SWITCH_OFF};
    CHECK_OK(isobit_set_overrides(&off));
    memcpy(it.before, it.c.first, it.c.bytes);
    CHECK_OK(isobit_gemm(&it.args));
    memcpy(it.expected, it.c.first, it.c.bytes);
    memcpy(it.c.first, it.before, it.c.bytes);
    use(ISOBIT_BACKEND_AUTO, ISOBIT_ISA_AUTO, 1);
    return it;
}

static isobit_offer cuda_offer(int64_t size, int64_t threads) {
    use(ISOBIT_BACKEND_AUTO, ISOBIT_ISA_AUTO, threads);
    isobit_offer offer = {.struct_size = sizeof offer};
    for (int32_t position = 0; offer.backend != ISOBIT_BACKEND_CUDA; position++)
        CHECK_OK(isobit_explain(ISOBIT_FORMULA_GEMM, ISOBIT_F64, (int64_t[]){size, size, size}, 3,
                                position, &offer));
    return offer;
}

static void host_data_goes_only_where_the_copies_pay(void) {
    float y[4];
    CHECK_OK(take_roots(squares, y));
    CHECK(last_run().backend != ISOBIT_BACKEND_CUDA && stand_in.memory_bytes == 0); /* not opened */
    CHECK(strstr(cuda_offer(100, 1).reason, "size: "));
    CHECK(cuda_offer(1024, 1).verdict == ISOBIT_VERDICT_TAKES);
    CHECK(cuda_offer(1024, 64).verdict == ISOBIT_VERDICT_DECLINES);
    CHECK(cuda_offer(32768, 64).verdict == ISOBIT_VERDICT_TAKES);
}

static void out_of_memory_declines_the_call(void) {
    fixture it = large_product();
    CHECK(!cuda_gates());
    stand_in.memory_bytes = 20 << 20;
    check_product(&it);
    CHECK(stand_in.peak_bytes > 8 << 20 && last_run().backend != ISOBIT_BACKEND_CUDA);
    CHECK(!cuda_gates() && stand_in.allocations == 0);
    isobit_buffer *buffer = NULL;
    CHECK_FAILS(isobit_buffer_create(0, 21 << 20, &buffer), ISOBIT_ERROR_MEMORY, "out of memory");
}

static void a_fault_poisons_the_backend_and_the_chain_goes_on(void) {
    fixture it = large_product();
    isobit_buffer *buffer = resident_copy(squares, sizeof squares);
    stand_in.calls_to_error = 9, stand_in.error = ISOBIT_CUDA_ERROR_ILLEGAL_ADDRESS;
    check_product(&it);
    CHECK(!stand_in.calls_to_error && last_run().backend != ISOBIT_BACKEND_CUDA);
    CHECK(cuda_gates() == ISOBIT_BIT(ISOBIT_GATE_POISONED));

    float y[4] = {0};
    CHECK_FAILS(take_roots(isobit_buffer_address(buffer), y), ISOBIT_ERROR_BACKEND, "poisoned");
    CHECK_FAILS(isobit_buffer_read(buffer, 0, y, 4), ISOBIT_ERROR_BACKEND, "ILLEGAL_ADDRESS");
    isobit_buffer_free(buffer);
}

static void a_fault_in_queued_work_shows_later(void) {
    isobit_buffer *buffer = resident_copy(squares, sizeof squares);
    CHECK_OK(take_roots(isobit_buffer_address(buffer), isobit_buffer_address(buffer)));
    stand_in.calls_to_error = 2, stand_in.error = ISOBIT_CUDA_ERROR_ILLEGAL_ADDRESS;
    CHECK_FAILS(isobit_cuda_wait(0), ISOBIT_ERROR_DEVICE, "ILLEGAL_ADDRESS in a kernel");
}

static int lasting_error;

static void is_poisoned_by_the_error(void) {
    CHECK(!cuda_gates());
    stand_in.calls_to_error = 2, stand_in.error = lasting_error;
    CHECK(isobit_cuda_wait(0) == ISOBIT_ERROR_DEVICE);
    CHECK(cuda_gates() == ISOBIT_BIT(ISOBIT_GATE_POISONED));
}

static void each_error_that_ends_a_context_is_a_fault(void) {
    static const int errors[] = {ISOBIT_CUDA_ERROR_ECC_UNCORRECTABLE, ISOBIT_CUDA_ERROR_CONTAINED,
                                 ISOBIT_CUDA_ERROR_MPS_CLIENT_TERMINATED,
                                 ISOBIT_CUDA_ERROR_EXTERNAL_DEVICE};
    for (int i = 0; i < ISOBIT_COUNT(errors); i++) {
        lasting_error = errors[i];
        check_in_child(is_poisoned_by_the_error);
    }
}

static void a_failed_job_still_waits(void) {
    isobit_context context = {.conditions = &isobit_this_thread()->conditions};
    isobit_cuda_job job = isobit_cuda_begin(&context);
    isobit_cuda_input(&job, squares, sizeof squares, 1);
    CHECK(!isobit_cuda_elements(&job, ISOBIT_F64, INT64_C(1) << 31, INT64_C(1) << 30, 8));
    CHECK(stand_in.queued == 1 && !isobit_cuda_sync(&job) && stand_in.queued == 0);
    CHECK(isobit_cuda_end(&job) == ISOBIT_ERROR_MEMORY);
}

static void workspace_goes_back_to_the_device(void) {
    use_cuda();
    CHECK_OK(take_roots(squares, (float[4]){0}));
    CHECK(stand_in.pooled_bytes == 0);

    isobit_buffer *buffer = resident_copy(squares, sizeof squares);
    float *there = isobit_buffer_address(buffer);
    CHECK_OK(isobit_dot_f32(3, there, 1, there, 1, there + 3));
    CHECK(stand_in.queued > 0 && stand_in.pooled_bytes > 0); /* it did not wait */
    isobit_context context = {.conditions = &isobit_this_thread()->conditions};
    isobit_cuda_job job = isobit_cuda_begin(&context);
    CHECK(isobit_cuda_available(&job) == stand_in.memory_bytes - (int64_t)sizeof squares);
    CHECK_OK(isobit_cuda_end(&job));
}

static void a_gpu_unknown_to_nvrtc_gets_code_that_it_can_run(void) {
    setenv("STAND_IN_ARCH", "103", true);
    CHECK(!cuda_gates());
}

static void small_products_stay_on_the_cpu_beside_buffers(void) {
    float c[4], expected[] = {37, 68, 153, 292};
    isobit_buffer *buffer = resident_copy(squares, sizeof squares);
    const float *operands[] = {squares, isobit_buffer_address(buffer)};
    for (int i = 0; i < 4; i++) {
        memset(c, 0, sizeof c);
        CHECK_OK(
            isobit_gemm_f32(2, 2, 2, 1, operands[i % 2], 2, 1, operands[i / 2], 2, 1, 0, c, 2, 1));
        CHECK(memcmp((char *)c, (char *)expected, sizeof c) == 0);
        CHECK((last_run().backend == ISOBIT_BACKEND_CUDA) == (i > 0));
    }
}

static isobit_buffer *inherited;

static void finds_the_gpu_gated(void) {
    CHECK(cuda_gates() == ISOBIT_BIT(ISOBIT_GATE_FORKED));
    fixture it = large_product();
    check_product(&it);
    float y[4];
    CHECK_FAILS(take_roots(isobit_buffer_address(inherited), y), ISOBIT_ERROR_BACKEND, "forked");
    isobit_buffer_free(inherited);
}

static void opens_the_gpu(void) { CHECK(!cuda_gates()); }

static void only_a_child_forked_after_opening_is_gated(void) {
    CHECK_OK(take_roots(squares, (float[4]){0}));
    check_in_child(opens_the_gpu);
    inherited = resident_copy(squares, sizeof squares);
    check_in_child(finds_the_gpu_gated);
    CHECK(!cuda_gates() && holds(inherited, squares, sizeof squares));
}

static void work_is_queued_on_the_threads_stream(void) {
    isobit_buffer *buffer = resident_copy(squares, sizeof squares);
    void *stream = NULL, *there = isobit_buffer_address(buffer);
    CHECK(cuStreamCreate(&stream, 1) == 0);
    isobit_cuda_set_stream(stream);
    CHECK_OK(take_roots(there, there));
    CHECK(stand_in.queued == 1 && stand_in.last_stream == stream);
    isobit_cuda_set_stream(NULL);
    CHECK(holds(buffer, squares, sizeof squares));
    isobit_cuda_set_stream(stream);
    CHECK(holds(buffer, roots, sizeof roots));

    isobit_cuda_set_stream(&stream);
    CHECK_FAILS(take_roots(there, there), ISOBIT_ERROR_BACKEND, "INVALID_HANDLE");
    CHECK(!cuda_gates());
}

static void buffers_check_their_arguments(void) {
    isobit_buffer *buffer = resident_copy(squares, sizeof squares), *other = NULL;
    char *there = isobit_buffer_address(buffer);
    float y[4];
    const isobit_status bad = ISOBIT_ERROR_ARGUMENT;
    CHECK_FAILS(isobit_buffer_read(buffer, 4, y, sizeof y), bad, "not within");
    CHECK_FAILS(isobit_buffer_write(buffer, -1, y, 1), bad, "not within");
    CHECK_FAILS(isobit_buffer_write(NULL, 0, y, 1), bad, "null");
    CHECK_FAILS(isobit_buffer_create(0, -1, &other), bad, "negative");
    CHECK_FAILS(isobit_buffer_create(1, 8, &other), ISOBIT_ERROR_BACKEND, "no such GPU");
    CHECK_FAILS(isobit_buffer_wrap(0, y, sizeof y, &other), bad, "not on that GPU");
    CHECK_FAILS(take_roots(there + 4, y), bad, "does not fit");
    CHECK_FAILS(isobit_gemm_f32(2, 2, 2, 1, y, 2, 1, y, 2, 1, 0, (float *)there, 3, 1), bad,
                "C does not fit");
    CHECK_FAILS(isobit_map(ISOBIT_FORMULA_EXP, ISOBIT_F32, 2, there + 1, y), bad, "not aligned");
    CHECK(!other && holds(buffer, squares, sizeof squares));

    CHECK_OK(isobit_buffer_create(0, 0, &other));
    CHECK(isobit_buffer_address(other));
    isobit_buffer_free(other), isobit_buffer_free(NULL);
    CHECK(stand_in.allocations == 1);
}

static void what_runs_on_the_cpu_refuses_resident_arrays(void) {
    isobit_buffer *buffer = resident_copy(squares, sizeof squares);
    float *there = isobit_buffer_address(buffer), y[4];
    isobit_packed *packed = NULL;
    CHECK_FAILS(isobit_reduce(ISOBIT_FORMULA_SUM, ISOBIT_F32, 1, 4, 1, there, y),
                ISOBIT_ERROR_ARGUMENT, "x is on a GPU");
    CHECK_FAILS(isobit_pack(ISOBIT_F32, ISOBIT_OPERAND_B, 2, 2, there, 2, 1, &packed),
                ISOBIT_ERROR_ARGUMENT, "is on a GPU");
    CHECK_FAILS(isobit_gemm((void *)there), ISOBIT_ERROR_ARGUMENT, "the struct is on a GPU");
    CHECK_FAILS(isobit_last_run((void *)there), ISOBIT_ERROR_ARGUMENT, "the struct is on a GPU");
    use(ISOBIT_BACKEND_REFERENCE, ISOBIT_ISA_AUTO, 1);
    CHECK_FAILS(take_roots(there, y), ISOBIT_ERROR_BACKEND, "residency");
}

static void graphs_refuse_resident_arrays(void) {
    float *there = isobit_buffer_address(resident_copy(squares, sizeof squares)), y[4];
    const isobit_status bad = ISOBIT_ERROR_ARGUMENT;
    isobit_graph *graph = NULL;
    isobit_plan *plan = NULL;
    int64_t x = 0, root = 0;
    CHECK_OK(isobit_graph_create(ISOBIT_F32, &graph));
    isobit_node_args leaf = {.struct_size = sizeof leaf, .rank = 1, .shape = {2}, .data = there};
    for (leaf.op = ISOBIT_OP_PARAMETER; leaf.op <= ISOBIT_OP_INDEX_CONSTANT; leaf.op++)
        CHECK_FAILS(isobit_graph_add(graph, &leaf, &x), bad, "data is on a GPU");
    leaf.op = ISOBIT_OP_INPUT, leaf.data = NULL;
    CHECK_OK(isobit_graph_add(graph, &leaf, &x));
    CHECK_OK(isobit_graph_apply(graph, ISOBIT_OP_ADD, x, x, &root));
    CHECK_OK(isobit_plan_create(graph, &root, 1, &plan));
    isobit_binding input = {x, there}, output = {root, y};
    CHECK_FAILS(isobit_graph_evaluate(graph, &input, 1, &output, 1), bad, "an input is on a GPU");
    CHECK_FAILS(isobit_plan_run(plan, &input, 1, &output, 1), bad, "an input is on a GPU");
    input.data = y, output.data = there;
    CHECK_FAILS(isobit_plan_run(plan, &input, 1, &output, 1), bad, "an output is on a GPU");
    isobit_plan_free(plan), isobit_graph_free(graph);
}

/* Each range is resident while some buffer holds all of it. */
static void wrapped_buffers_may_overlap(void) {
    enum { BYTES = 256, BUFFERS = 12 };
    isobit_buffer *owner = NULL, *parts[BUFFERS] = {0};
    int64_t begins[BUFFERS], ends[BUFFERS];
    void *context = NULL, *memory = NULL;
    CHECK_OK(isobit_buffer_create(0, 1, &owner));
    CHECK(!cuDevicePrimaryCtxRetain(&context, 0) && !cuCtxPushCurrent_v2(context) &&
          !cuMemAlloc_v2(&memory, BYTES));
    for (int trial = 0; trial < 2000; trial++) {
        int64_t at = random_between(0, BUFFERS - 1), first = random_between(0, BYTES - 8);
        isobit_buffer_free(parts[at]);
        begins[at] = random_between(0, BYTES - 1);
        ends[at] = begins[at] + random_between(0, (BYTES - begins[at]) / 2);
        CHECK_OK(
            isobit_buffer_wrap(0, (char *)memory + begins[at], ends[at] - begins[at], &parts[at]));
        bool within = false, touches = false;
        for (int i = 0; i < BUFFERS; i++) {
            within |= parts[i] && begins[i] <= first && first + 8 <= ends[i];
            touches |= parts[i] && begins[i] < ends[i] && begins[i] < first + 8 && first < ends[i];
        }
        isobit_place place = ISOBIT_ON_HOST;
        isobit_status status =
            isobit_locate(&(isobit_extent){"x", (char *)memory + first, 8}, 1, &place);
        CHECK(place.resident == within && (status != ISOBIT_OK) == (touches && !within));
    }
}

static void a_call_runs_on_the_gpu_of_its_arrays(void) {
    setenv("STAND_IN_DEVICES", "2", true);
    setenv("STAND_IN_ARCH", "90,87", true);
    isobit_device device = {.struct_size = sizeof device};
    CHECK(isobit_device_count() == 2);
    CHECK_OK(isobit_get_device(1, &device));
    CHECK(device.index == 1 && strcmp(device.architecture, "sm_87") == 0 &&
          device.memory_bytes > 0);
    CHECK_FAILS(isobit_get_device(2, &device), ISOBIT_ERROR_ARGUMENT, "no device 2");

    isobit_buffer *first = resident_copy(squares, sizeof squares), *second = NULL;
    CHECK_OK(isobit_buffer_create(1, sizeof roots, &second));
    CHECK_OK(take_roots(squares, isobit_buffer_address(second)));
    CHECK(holds(second, roots, sizeof roots));
    CHECK_FAILS(take_roots(isobit_buffer_address(first), isobit_buffer_address(second)),
                ISOBIT_ERROR_ARGUMENT, "x is on GPU 0, and another array on GPU 1");
}

static void *take_many_roots(void *unused) {
    use(ISOBIT_BACKEND_CUDA, ISOBIT_ISA_AUTO, 1);
    for (int i = 0; i < 30; i++) {
        isobit_buffer *buffer = resident_copy(squares, sizeof squares);
        float y[4];
        CHECK_OK(take_roots(isobit_buffer_address(buffer), y));
        CHECK(memcmp((char *)y, (const char *)roots, sizeof y) == 0);
        isobit_buffer_free(buffer);
    }
    return unused;
}

static void many_threads_open_and_use_the_gpu_at_once(void) {
    pthread_t threads[6];
    for (int i = 0; i < ISOBIT_COUNT(threads); i++)
        CHECK(pthread_create(&threads[i], NULL, take_many_roots, NULL) == 0);
    for (int i = 0; i < ISOBIT_COUNT(threads); i++) pthread_join(threads[i], NULL);
    CHECK(stand_in_launches_of("self_check") == 1 && stand_in.allocations == 0);
}

static int failing_call;

static void meets_an_error_while_it_opens(void) {
    stand_in.calls_to_error = failing_call, stand_in.error = ISOBIT_CUDA_ERROR_OUT_OF_MEMORY;
    uint64_t failed = cuda_gates();
    CHECK(failed == ISOBIT_BIT(ISOBIT_GATE_DEVICE) || (!failed && failing_call > 20));
    use(ISOBIT_BACKEND_CUDA, ISOBIT_ISA_AUTO, 1);
    stand_in.calls_to_error = 0;
    CHECK(take_roots(squares, (float[4]){0}) == (failed ? ISOBIT_ERROR_BACKEND : ISOBIT_OK));
    CHECK(stand_in.allocations == 0 && stand_in.pushed_contexts == 0);
}

static void an_error_in_the_set_up_is_a_gate(void) {
    for (failing_call = 1; failing_call < 32; failing_call++)
        check_in_child(meets_an_error_while_it_opens);
}

#define TESTS(X)                                                                                   \
    X(host_data_goes_only_where_the_copies_pay)                                                    \
    X(out_of_memory_declines_the_call)                                                             \
    X(a_fault_poisons_the_backend_and_the_chain_goes_on)                                           \
    X(a_fault_in_queued_work_shows_later)                                                          \
    X(each_error_that_ends_a_context_is_a_fault)                                                   \
    X(a_failed_job_still_waits)                                                                    \
    X(workspace_goes_back_to_the_device)                                                           \
    X(a_gpu_unknown_to_nvrtc_gets_code_that_it_can_run)                                            \
    X(small_products_stay_on_the_cpu_beside_buffers)                                               \
    X(graphs_refuse_resident_arrays)                                                               \
    X(only_a_child_forked_after_opening_is_gated)                                                  \
    X(work_is_queued_on_the_threads_stream)                                                        \
    X(buffers_check_their_arguments)                                                               \
    X(what_runs_on_the_cpu_refuses_resident_arrays)                                                \
    X(wrapped_buffers_may_overlap)                                                                 \
    X(a_call_runs_on_the_gpu_of_its_arrays)                                                        \
    X(many_threads_open_and_use_the_gpu_at_once)

#define DEFINE_PARENT(test)                                                                        \
    static void test##_in_child(void) { check_in_child(test); }
#define LIST_PARENT(test) {#test, test##_in_child},
TESTS(DEFINE_PARENT)
TEST_MAIN(TESTS(LIST_PARENT) TEST(an_error_in_the_set_up_is_a_gate))
