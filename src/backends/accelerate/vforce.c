/* The maps through vForce. It has no threads of its own, so ours share the pieces. */
#include <stdio.h>
#include <string.h>

#include "backends/accelerate/accelerate.h"
#include "maps/envelope.h"
#include "runtime/system.h"

enum { BLOCK = 1024, PIECE = 16 * BLOCK, MAP_WORK = 32 };

typedef void unary_fn(void *y, const void *x, const int *count);
typedef void power_fn(void *y, const void *exponent, const void *base, const int *count);

#define UNBOUND(FORMULA, ...) [ISOBIT_FORMULA_##FORMULA] = {NULL},
static void *functions[][ISOBIT_TYPE_SLOTS] = {VFORCE_MAPS(UNBOUND)};

/* A block of an operand. One number is repeated in `spare`. */
static const void *operand(const void *data, int64_t step, int64_t begin, int count, int64_t size,
                           void *spare) {
    if (step) return (const char *)data + begin * size;
    for (int i = 0; i < count; i++) memcpy((char *)spare + i * size, data, (size_t)size);
    return spare;
}

/* The results go to scratch first: y may be x, which the check of them reads. */
static void map_piece(const void *job, int64_t task, isobit_worker *worker) {
    const isobit_map_call *call = job;
    void *function = functions[call->formula][call->precision];
    int64_t size = isobit_element_size(call->precision);
    int64_t end = isobit_min((task + 1) * PIECE, call->count);
    double *rough = worker->scratch, *spare = rough + BLOCK;
    for (int64_t begin = task * PIECE; begin < end; begin += BLOCK) {
        int count = (int)isobit_min(BLOCK, end - begin);
        const void *x = operand(call->x, call->x_step, begin, count, size, spare);
        if (call->formula == ISOBIT_FORMULA_POW)
            ((power_fn *)function)(
                rough,
                operand(call->exponent, call->exponent_step, begin, count, size, spare + BLOCK), x,
                &count);
        else
            ((unary_fn *)function)(rough, x, &count);
        ISOBIT_SCALAR_VARIANT(isobit_store_vendor_results, call->precision)
        (call, begin, begin + count, rough);
    }
    isobit_advance(worker, (end - task * PIECE) * MAP_WORK);
}

isobit_status isobit_accelerate_map(const void *given, isobit_context *context) {
    const isobit_map_call *call = given;
    if (((uintptr_t)call->x | (uintptr_t)call->exponent) &
        (isobit_element_size(call->precision) - 1)) {
        context->refusal = "vForce needs aligned elements";
        return ISOBIT_ERROR_BACKEND;
    }
    context->total_work = (double)call->count * MAP_WORK;
    return isobit_run_tasks(context, map_piece, call, isobit_divide_up(call->count, PIECE),
                            isobit_useful_threads(context, (double)call->count, PIECE),
                            3 * BLOCK * (int64_t)sizeof(double));
}

const char *isobit_accelerate_refuses_map(const isobit_request *request) {
    if (functions[request->formula][request->precision]) return NULL;
    return "self-check: vForce lacks this function, or it gave a wrong answer";
}

/* vForce promises no accuracy, so one function that fails must not cost the others, or GEMM. */
void isobit_open_vforce(void *library, char *detail, size_t capacity) {
#define MEMBER(FORMULA, ...) ISOBIT_FORMULA_##FORMULA,
    static const isobit_formula formulas[] = {VFORCE_MAPS(MEMBER)};
    static const char *const suffixes[ISOBIT_TYPE_SLOTS] = {[ISOBIT_F32] = "f", [ISOBIT_F64] = ""};
    const char *separator = ", but not ";
    for (int i = 0; i < ISOBIT_COUNT(formulas); i++) {
        for (isobit_precision precision = 1; (int)precision < ISOBIT_TYPE_SLOTS; precision++) {
            if (!suffixes[precision]) continue;
            char name[16];
            snprintf(name, sizeof name, "vv%s%s", isobit_find_formula(formulas[i])->name,
                     suffixes[precision]);
            void **function = &functions[formulas[i]][precision];
            *function = isobit_find_symbol(library, name);
            if (*function &&
                isobit_map_passes_self_check(isobit_accelerate_map, formulas[i], precision))
                continue;
            *function = NULL;
            isobit_append(detail, capacity, "%s%s", separator, name);
            separator = ", ";
        }
    }
}
