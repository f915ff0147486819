/* The entry point of expressions: checks, the order of elements, and registers. */
#include "tensor/expression.h"

#include "runtime/array.h"
#include "runtime/dispatch.h"

/* Elementwise work goes by runs that each array has one step for, if they are this long. */
enum { SHORTEST_RUN = 32 };

static isobit_status check_count(const char *name, int64_t count, const void *list, int64_t least,
                                 int64_t most) {
    if (count < least || count > most)
        return ISOBIT_FAIL(count < least ? ISOBIT_ERROR_ARGUMENT : ISOBIT_ERROR_LIMIT,
                           "%s is %" PRId64 ", outside %" PRId64 " to %" PRId64, name, count, least,
                           most);
    if (count && !list) return ISOBIT_FAIL(ISOBIT_ERROR_ARGUMENT, "%s counts a null list", name);
    return ISOBIT_OK;
}

static isobit_status check_counts(const isobit_expression_args *it) {
    const int64_t arrays = ISOBIT_EXPRESSION_MAX_ARRAYS, steps = ISOBIT_EXPRESSION_MAX_STEPS;
    isobit_status status = check_count("rank", it->rank, it->shape, 0, ISOBIT_ARRAY_MAX_RANK);
    if (!status) status = check_count("line_rank", it->line_rank, it->shape, 0, it->rank);
    if (!status) status = check_count("step_count", it->step_count, it->steps, 1, steps);
    if (!status) status = check_count("output_count", it->output_count, it->outputs, 1, arrays);
    if (!status) status = check_count("output_count", it->output_count, it->results, 1, arrays);
    if (!status)
        status =
            check_count("input_count", it->input_count, it->inputs, 0, arrays - it->output_count);
    if (!status)
        status = check_count("constant_count", it->constant_count, it->constants, 0, steps);
    return status ? status : check_count("key_count", it->key_count, it->keys, 0, steps);
}

static bool is_below(int64_t index, int64_t count) { return index >= 0 && index < count; }

static bool is_valid(const isobit_expression_args *args, int64_t index) {
    isobit_step step = args->steps[index];
    if (step.term == ISOBIT_TERM_INPUT) return is_below(step.a, args->input_count);
    if (step.term == ISOBIT_TERM_CONSTANT) return is_below(step.a, args->constant_count);
    if (step.term == ISOBIT_TERM_UNIFORM) return is_below(step.a, args->key_count);
    int arity = isobit_arity(step.term);
    return arity && is_below(step.a, index) && (arity < 2 || is_below(step.b, index)) &&
           (arity < 3 || is_below(step.c, index));
}

static isobit_status check_steps(const isobit_expression_args *args) {
    for (int64_t i = 0; i < args->step_count; i++)
        if (!is_valid(args, i))
            return ISOBIT_FAIL(ISOBIT_ERROR_ARGUMENT,
                               "step %" PRId64 " has no term, or reads what is not there", i);
    for (int64_t i = 0; i < args->output_count; i++)
        if (!is_below(args->results[i], args->step_count))
            return ISOBIT_FAIL(ISOBIT_ERROR_ARGUMENT, "result %" PRId64 " is no step", i);
    return ISOBIT_OK;
}

static bool has_term(const isobit_expression_args *args, isobit_term term) {
    for (int64_t i = 0; i < args->step_count; i++)
        if (args->steps[i].term == term) return true;
    return false;
}

static bool fits_as_output(const isobit_expression_args *args, const isobit_checked_array *y) {
    bool whole = y->rank == args->rank, by_lines = whole;
    for (int64_t i = 0; i < y->rank && (whole || by_lines); i++) {
        whole &= y->shape[i] == args->shape[i];
        by_lines &= y->shape[i] == (i < args->rank - args->line_rank ? args->shape[i] : 1);
    }
    return whole || by_lines;
}

static isobit_status check_arrays(const isobit_expression_args *args, isobit_checked_array *arrays,
                                  int64_t *count) {
    isobit_checked_array all;
    all.extent.name = "the expression", all.rank = (int32_t)args->rank, all.shape = args->shape;
    isobit_status status = isobit_count_elements("the shape", args->shape, args->rank, &all.count);
    for (int64_t i = 0; i < args->input_count + args->output_count && !status; i++) {
        bool is_input = i < args->input_count;
        const isobit_array *given =
            is_input ? &args->inputs[i] : &args->outputs[i - args->input_count];
        status = isobit_check_array(is_input ? "an input" : "an output", given, &arrays[i]);
        if (!status) status = isobit_require_host("an array", arrays[i].data);
        if (!status) status = isobit_check_accumulators(&arrays[i], &arrays[0]);
        if (!status && !is_input) status = isobit_check_output(&arrays[i]);
        if (!status && !is_input && !fits_as_output(args, &arrays[i]))
            status = ISOBIT_FAIL(ISOBIT_ERROR_ARGUMENT, "an output has another shape");
        if (!status) status = isobit_broadcast(&arrays[i], &all);
    }
    *count = all.count;
    return status;
}

/* The first of the last axes, in this order, that every array covers with one step; or 0 if those
 * are too few elements. */
static int64_t start_of_run(const isobit_checked_array *arrays, int64_t count,
                            const int32_t *order) {
    int64_t length = 1, fastest = -1;
    for (int64_t j = arrays->rank - 1; j >= 0; length *= arrays->shape[order[j--]]) {
        if (arrays->shape[order[j]] == 1) continue;
        if (fastest < 0) fastest = order[j];
        for (int64_t i = 0; i < count; i++)
            if ((uint64_t)arrays[i].steps[order[j]] != (uint64_t)arrays[i].steps[fastest] * length)
                return length < SHORTEST_RUN ? 0 : j + 1;
    }
    return 0;
}

/* Lines may be taken in any order. They follow that of the array with the most elements of its own.
 */
static void order_lines(const isobit_checked_array *arrays, int64_t count, int64_t axes,
                        int32_t *order) {
    const isobit_checked_array *largest = arrays;
    for (int64_t i = 1; i < count; i++)
        if (arrays[i].extent.bytes > largest->extent.bytes) largest = &arrays[i];
    int32_t all[ISOBIT_ARRAY_MAX_RANK];
    isobit_order_axes(largest, all);
    /* NOLINTNEXTLINE(clang-analyzer-core.UndefinedBinaryOperatorResult): there is an output */
    for (int32_t j = 0; j < largest->rank; j++)
        if (all[j] < axes) *order++ = all[j];
}

/* The end of an array that overlaps no output, or else 0. */
static uintptr_t readable_end(const isobit_expression_args *args,
                              const isobit_checked_array *arrays, int64_t index) {
    const uintptr_t first = (uintptr_t)arrays[index].extent.first,
                    end = first + arrays[index].extent.bytes;
    for (int64_t i = args->input_count; i < args->input_count + args->output_count; i++) {
        const uintptr_t written = (uintptr_t)arrays[i].extent.first;
        if (written < end && first < written + arrays[i].extent.bytes) return 0;
    }
    return end;
}

static void lay_out(isobit_expression_call *call, const isobit_checked_array *arrays) {
    const isobit_expression_args *args = call->args;
    int64_t count = args->input_count + args->output_count;
    call->whole_lines = args->line_rank || has_term(args, ISOBIT_TERM_LINE_SUM) ||
                        has_term(args, ISOBIT_TERM_LINE_MAX);
    int32_t order[ISOBIT_ARRAY_MAX_RANK];
    for (int32_t j = 0; j < args->rank; j++) order[j] = j;
    if (!call->whole_lines && !args->key_count)
        isobit_order_axes(&arrays[args->input_count], order);
    if (call->whole_lines && !args->key_count)
        order_lines(arrays, count, args->rank - args->line_rank, order);
    int64_t start =
        call->whole_lines ? args->rank - args->line_rank : start_of_run(arrays, count, order);

    call->lines = call->length = 1;
    for (int64_t j = 0; j < args->rank; j++)
        *(j < start ? &call->lines : &call->length) *= args->shape[order[j]];
    for (int64_t i = 0; i < count; i++) {
        isobit_lines *it = &call->arrays[i];
        it->type = arrays[i].type, it->data = arrays[i].extent.bytes ? arrays[i].data : NULL;
        it->readable_end = readable_end(args, arrays, i);
        it->across.rank = it->along.rank = 0;
        for (int64_t j = 0; j < args->rank; j++)
            isobit_append_axis(j < start ? &it->across : &it->along, args->shape[order[j]],
                               arrays[i].steps[order[j]]);
    }
}

static void find_uniform_steps(isobit_expression_call *call) {
    bool *uniform = call->is_uniform;
    for (int64_t i = 0; i < call->args->step_count; i++) {
        isobit_step step = call->args->steps[i];
        int arity = isobit_arity(step.term);
        if (step.term == ISOBIT_TERM_INPUT)
            uniform[i] =
                call->arrays[step.a].data && isobit_layout_has_step(&call->arrays[step.a].along, 0);
        else if (step.term == ISOBIT_TERM_LINE_SUM || step.term == ISOBIT_TERM_LINE_MAX)
            uniform[i] = true;
        else if (arity)
            uniform[i] =
                uniform[step.a] && (arity < 2 || uniform[step.b]) && (arity < 3 || uniform[step.c]);
        else
            uniform[i] = step.term == ISOBIT_TERM_CONSTANT;
    }
}

static isobit_status check_line_outputs(const isobit_expression_call *call) {
    const isobit_expression_args *args = call->args;
    for (int64_t i = 0; i < args->output_count && call->length != 1; i++) {
        const isobit_lines *output = &call->arrays[args->input_count + i];
        if (output->data && isobit_layout_has_step(&output->along, 0) &&
            !call->is_uniform[args->results[i]])
            return ISOBIT_FAIL(ISOBIT_ERROR_ARGUMENT,
                               "output %" PRId64 " has one place for a line whose values differ",
                               i);
    }
    return ISOBIT_OK;
}

/* A step that is not uniform takes the register that was freed last, which is still in cache. */
static void assign_registers(isobit_expression_call *call) {
    const isobit_expression_args *args = call->args;
    int16_t last_use[ISOBIT_EXPRESSION_MAX_STEPS];
    for (int16_t i = 0; i < args->step_count; i++) {
        const isobit_step step = args->steps[i];
        const int32_t read[] = {step.a, step.b, step.c};
        last_use[i] = -1;
        /* NOLINTNEXTLINE(clang-analyzer-core.uninitialized.*): no arity is over 3 */
        for (int j = 0; j < isobit_arity(step.term); j++) last_use[read[j]] = i;
    }
    for (int64_t i = 0; i < args->output_count; i++) last_use[args->results[i]] = -1;

    uint8_t freed[ISOBIT_EXPRESSION_MAX_STEPS];
    int64_t free_count = call->registers = 0;
    for (int64_t i = 0; i < args->step_count; i++) {
        const isobit_step step = args->steps[i];
        const int32_t read[] = {step.a, step.b, step.c};
        for (int j = 0; j < isobit_arity(step.term); j++) {
            /* NOLINTNEXTLINE(clang-analyzer-core.uninitialized.*): no arity is over 3 */
            if (last_use[read[j]] != i || call->is_uniform[read[j]]) continue;
            freed[free_count++] = call->register_of[read[j]];
            last_use[read[j]] = -1;
        }
        if (!call->is_uniform[i])
            call->register_of[i] = free_count ? freed[--free_count] : (uint8_t)call->registers++;
    }
}

isobit_status isobit_expression(const isobit_expression_args *given) {
    isobit_expression_args args;
    isobit_checked_array arrays[ISOBIT_EXPRESSION_MAX_ARRAYS];
    int64_t count = 0;
    isobit_status status = isobit_import_struct(&args, sizeof args, given);
    if (!status) status = check_counts(&args);
    if (!status) status = check_steps(&args);
    if (!status) status = check_arrays(&args, arrays, &count);
    if (status) return status;

    isobit_expression_call call;
    call.args = &args;
    lay_out(&call, arrays);
    find_uniform_steps(&call);
    if ((status = check_line_outputs(&call))) return status;
    assign_registers(&call);
    return isobit_dispatch_checked(ISOBIT_FORMULA_EXPRESSION,
                                   isobit_type_of(call.arrays[0].type)->accumulator, &count,
                                   ISOBIT_ON_HOST, &call);
}
