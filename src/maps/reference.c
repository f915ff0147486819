/* The definitions of the maps and reductions, bit for bit. The functions are in functions.h. */

#include "maps/range.h"
#include "numerics/elements.h"
#include "numerics/ordered_sum.h"

enum { PIECE = 4096, MAP_WORK = 32 };

DEFINE_MAP_RANGE(VARIANT(isobit_map_range))

isobit_status VARIANT(isobit_reference_map)(const void *given, isobit_context *context) {
    const isobit_map_call *call = given;
    isobit_worker worker = {.context = context};
    context->total_work = (double)call->count * MAP_WORK;
    for (int64_t i = 0; i < call->count; i += PIECE) {
        int64_t count = isobit_min(PIECE, call->count - i);
        map_any_range(VARIANT(isobit_map_range), call, i, i + count);
        if (!isobit_advance(&worker, count * MAP_WORK)) return ISOBIT_CANCELLED;
    }
    return ISOBIT_OK;
}

typedef struct line {
    const isobit_reduce_call *call;
    int64_t index;
    isobit_worker *worker;
} line;

#define EACH_TERM(l, of)                                                                           \
    for (int64_t l = 0; (l) < (of).call->length && isobit_advance((of).worker, 1); (l)++)

/* Element l of this line in an array whose lines have `length`, in elements if it is contiguous. */
static int64_t flat_place(line of, int64_t l, int64_t length) {
    int64_t inner = of.call->inner;
    return (of.index / inner * length + l) * inner + of.index % inner;
}

static char *strided_place(line of, int64_t l, const isobit_strided_lines *array) {
    return array->data + isobit_offset_of(&array->starts, of.index) +
           isobit_offset_of(&array->terms, l);
}

static real term(line of, int64_t l) {
    const isobit_strided_lines *x = of.call->strided_x;
    if (x) return (real)load_real(x->type, strided_place(of, l, x), 0);
    return ((const real *)of.call->x)[flat_place(of, l, of.call->length)];
}

/* Result l of the line's `count`. */
static void store(line of, int64_t l, int64_t count, real result) {
    const isobit_strided_lines *y = of.call->strided_y;
    if (y)
        store_real(y->type, strided_place(of, l, y), 0, result);
    else
        ((real *)of.call->y)[flat_place(of, l, count)] = real_canonical(result);
}

#define DEFINE_FOLD(MEMBER, name, ...)                                                             \
    static real name##_of(line of) {                                                               \
        real result = empty_##name();                                                              \
        EACH_TERM(l, of) result = fold_##name(result, term(of, l));                                \
        return result;                                                                             \
    }
ISOBIT_EXACT_FOLDS(DEFINE_FOLD)

static real sum_of(line of) {
    ordered_sum sum = start_sum();
    EACH_TERM(l, of) add_term(&sum, term(of, l));
    return end_sum(&sum);
}

static real sum_of_exps(line of, real shift) {
    ordered_sum sum = start_sum();
    EACH_TERM(l, of) add_term(&sum, map_exp(term(of, l) - shift));
    return end_sum(&sum);
}

static real logsumexp_of(line of) {
    real shift = shift_for(max_of(of));
    return map_log(sum_of_exps(of, shift)) + shift;
}

static void store_softmax(line of) {
    real shift = shift_for(max_of(of)), sum = sum_of_exps(of, shift);
    EACH_TERM(l, of) store(of, l, of.call->length, map_exp(term(of, l) - shift) / sum);
}

#define STORE_REDUCTION(name) store(of, 0, 1, name##_of(of))
#define STORE_NORMALIZATION(name) store_##name(of)
#define REDUCTION_CASE(MEMBER, name, FORM, ...)                                                    \
    case ISOBIT_FORMULA_##MEMBER: STORE_##FORM(name); break;

isobit_status VARIANT(isobit_reference_reduce)(const void *given, isobit_context *context) {
    const isobit_reduce_call *call = given;
    isobit_worker worker = {.context = context};
    int64_t lines = call->outer * call->inner;
    if (isobit_formula_form(call->formula) == ISOBIT_FORM_NORMALIZATION && !call->length) lines = 0;
    context->total_work = isobit_reduce_work(call);
    for (line of = {call, 0, &worker}; of.index < lines && isobit_advance(&worker, 0); of.index++) {
        switch (call->formula) {
            ISOBIT_REDUCTIONS(REDUCTION_CASE)
        default: break;
        }
    }
    return isobit_stopped(context);
}
