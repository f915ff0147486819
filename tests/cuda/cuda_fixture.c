#include "cuda_fixture.h"

#include <stdlib.h>
#include <sys/mman.h>

#include "cli/command.h"
#include "numerics/types.h"
#include "verify/cases.h"

__attribute__((constructor)) static void choose_stand_ins(void) {
    setenv("ISOBIT_CUDA", "on", true);
    setenv("ISOBIT_CUDA_PATH", STAND_IN_FOLDER, true);
    setenv("XDG_CACHE_HOME", STAND_IN_FOLDER "/cache", true);
    setenv("XDG_STATE_HOME", STAND_IN_FOLDER "/state", true);
}

void use_cuda(void) {
    static int turn;
    stand_in.descending = turn % 2;
    stand_in.architecture = turn / 2 % 3 == 2 ? 75 : 90;
    turn++;
    use(ISOBIT_BACKEND_CUDA, ISOBIT_ISA_AUTO, 1);
}

isobit_buffer *resident_copy(const void *data, size_t bytes) {
    isobit_buffer *buffer = NULL;
    CHECK_OK(isobit_buffer_create(0, (int64_t)bytes, &buffer));
    CHECK_OK(isobit_buffer_write(buffer, 0, data, (int64_t)bytes));
    return buffer;
}

bool holds(const isobit_buffer *buffer, const void *expected, size_t bytes) {
    void *got = malloc(bytes + 1);
    CHECK_OK(isobit_buffer_read(buffer, 0, got, (int64_t)bytes));
    bool same = got && memcmp(got, expected, bytes) == 0;
    free(got);
    return same;
}

void check_pinned_cases(isobit_formula formula) {
    const case_suite *suite = find_cases(formula);
    for (isobit_precision precision = 1; NAME(PRECISION, precision); precision++) {
        if (!isobit_backend_serves(ISOBIT_BACKEND_REFERENCE, formula, precision)) continue;
        if (isobit_type_of(precision)->is_complex) continue; /* no GPU kernel is */
        for (int i = 0; i < suite->case_count; i++) {
            EACH_ORDER() {
                case_instance it = {formula, precision, .of = &suite->cases[i]};
                note("%s %s '%s'", NAME(FORMULA, formula), NAME(PRECISION, precision), it.of->name);
                uint64_t pinned = 0;
                CHECK_OK(open_case(&it));
                isobit_status status = run_case(&it);
                if (status != ISOBIT_ERROR_BACKEND || !strstr(isobit_last_error(), "feature: ")) {
                    CHECK_OK(status);
                    CHECK(last_run().backend == ISOBIT_BACKEND_CUDA);
                    CHECK(find_pinned_digest(&it, &pinned) && output_digest(&it) == pinned);
                }
                close_case(&it);
            }
        }
    }
}

void check_modules_were_covered(const char *module_start) {
    const char *idle = stand_in_idle_kernel(module_start);
    note("%s never ran", idle ? idle : "no kernel");
    CHECK(!idle || is_reduced_run());
    CHECK(stand_in.allocations == 0 && stand_in.pushed_contexts == 0);
}

static isobit_status (*failing_call)(void);
static int64_t failing_position;
static bool *reached; /* shared with the children */

uint64_t cuda_gates(void) {
    isobit_readiness readiness = {.struct_size = sizeof readiness};
    CHECK_OK(isobit_backend_status(ISOBIT_BACKEND_CUDA, &readiness));
    return readiness.gates;
}

static isobit_status call_with_error(int64_t position, int error) {
    note("error %d at the driver's call %d", error, (int)position);
    stand_in.calls_to_error = position, stand_in.error = error;
    isobit_status status = failing_call();
    *reached = stand_in.calls_to_error == 0;
    stand_in.calls_to_error = 0;
    CHECK(stand_in.pushed_contexts == 0);
    return status;
}

static void run_out_of_memory_at_each_call(void) {
    use_cuda();
    CHECK(!cuda_gates());
    for (int64_t position = 1; position == 1 || *reached; position += 1 + position / 32) {
        isobit_status status = call_with_error(position, ISOBIT_CUDA_ERROR_OUT_OF_MEMORY);
        CHECK(status == ISOBIT_OK || (*reached && status == ISOBIT_ERROR_MEMORY));
        CHECK(stand_in.allocations == 0 && !cuda_gates());
    }
}

/* A fault while workspace is released is too late to matter to the call. */
static void fault_at_one_call(void) {
    use_cuda();
    CHECK(!cuda_gates());
    isobit_status status = call_with_error(failing_position, ISOBIT_CUDA_ERROR_ILLEGAL_ADDRESS);
    if (status == ISOBIT_OK) return;
    CHECK(status == ISOBIT_ERROR_BACKEND && strstr(isobit_last_error(), "ILLEGAL_ADDRESS"));
    CHECK(cuda_gates() == ISOBIT_BIT(ISOBIT_GATE_POISONED));
    use(ISOBIT_BACKEND_AUTO, ISOBIT_ISA_AUTO, 1);
    CHECK_OK(failing_call());
}

void check_failures(isobit_status (*call)(void)) {
    failing_call = call;
    reached = mmap(NULL, 1, PROT_READ | PROT_WRITE, MAP_SHARED | MAP_ANONYMOUS, -1, 0);
    check_in_child(run_out_of_memory_at_each_call);
    for (failing_position = 1; failing_position == 1 || *reached;
         failing_position += 1 + failing_position / 32)
        check_in_child(fault_at_one_call);
    CHECK(failing_position > 4);
    munmap(reached, 1);
}
