/* The entry points of the correctly rounded functions. */
#include "maps/operands.h"
#include "numerics/nan.h"
#include "rounded/call.h"
#include "runtime/dispatch.h"
#include "runtime/float_mode.h"

static isobit_status check_function(isobit_rounded_function function, bool has_second) {
    isobit_function_facts facts = isobit_facts_of(function);
    if (!facts.name)
        return ISOBIT_FAIL(ISOBIT_ERROR_ARGUMENT, "%d is no rounded function", (int)function);
    if (facts.arguments != 1 + has_second)
        return ISOBIT_FAIL(ISOBIT_ERROR_ARGUMENT, "%s takes %s", facts.name,
                           has_second ? "one argument, so b must be NULL" : "two arguments");
    return ISOBIT_OK;
}

static uint32_t types_of(isobit_rounded_function function) {
    return isobit_takes_complex(function) ? ISOBIT_TYPE_SET(ISOBIT_ALL_TYPES)
                                          : ISOBIT_TYPE_SET(ISOBIT_REAL_TYPES);
}

static isobit_status dispatch(isobit_rounded_call call, isobit_place place, uint32_t *exceptions) {
    _Atomic uint32_t raised = 0;
    call.exceptions = &raised;
    isobit_status status = isobit_dispatch_checked(
        ISOBIT_FORMULA_ROUNDED, call.operands[MAP_Y].type, &call.count, place, &call);
    if (!status && exceptions) *exceptions = raised;
    return status;
}

isobit_status isobit_array_rounded(isobit_rounded_function function, const isobit_array *a,
                                   const isobit_array *b, const isobit_array *y,
                                   uint32_t *exceptions) {
    static const char *const names[] = {"y", "a", "b"};
    const isobit_array *given[] = {y, a, b};
    int count = b ? MAP_ARRAYS : MAP_SECOND;
    isobit_checked_array arrays[MAP_ARRAYS];
    isobit_strided operands[MAP_ARRAYS];
    isobit_place place = ISOBIT_ON_HOST;
    isobit_status status = check_function(function, b != NULL);
    if (!status)
        status = isobit_check_operands(types_of(function), names, given, count, arrays, &place);
    if (status) return status;
    place.strided = isobit_lay_out(arrays, count, operands);
    isobit_rounded_call call = {function, arrays[MAP_Y].count, operands, count, false, NULL};
    return dispatch(call, place, exceptions);
}

static isobit_extent extent_of(const isobit_strided *run) {
    isobit_axis axis = run->layout.axes[0];
    int64_t reach = (axis.length - 1) * axis.step;
    return (isobit_extent){"", run->data + isobit_min(reach, 0),
                           isobit_abs(reach) + isobit_element_size(run->type)};
}

/* Whether the order of a run's elements can change its results. */
static bool needs_order(const isobit_strided *operands, int count) {
    const isobit_strided *y = &operands[MAP_Y];
    isobit_extent written = extent_of(y);
    bool needs = isobit_abs(y->layout.axes[0].step) < isobit_element_size(y->type);
    for (const isobit_strided *x = &operands[MAP_X]; x < operands + count; x++) {
        isobit_extent read = extent_of(x);
        bool is_y = x->data == y->data && x->layout.axes[0].step == y->layout.axes[0].step;
        needs |= !is_y && isobit_extents_overlap(&read, &written);
    }
    return needs;
}

isobit_status isobit_rounded_run(isobit_rounded_function function, isobit_precision precision,
                                 int64_t count, const void *a, int64_t a_step, const void *b,
                                 int64_t b_step, void *y, int64_t y_step, uint32_t *exceptions) {
    int used = isobit_facts_of(function).arguments == 2 ? MAP_ARRAYS : MAP_SECOND;
    isobit_status status = check_function(function, b || (!count && used == MAP_ARRAYS));
    if (!status) status = isobit_check_size("count", count);
    if (status) return status;
    if (!isobit_type_is_in(precision, types_of(function))) {
        isobit_refuse_type(precision, types_of(function));
        return ISOBIT_ERROR_ARGUMENT;
    }
    if (count && (!a || !y))
        return ISOBIT_FAIL(ISOBIT_ERROR_ARGUMENT, "%s is a null pointer", a ? "y" : "a");

    const void *data[] = {y, a, b};
    const int64_t steps[] = {y_step, a_step, b_step};
    isobit_strided operands[MAP_ARRAYS];
    for (int i = 0; i < used; i++) {
        operands[i].type = precision, operands[i].data = (char *)data[i];
        operands[i].layout.rank = 1, operands[i].layout.axes[0] = (isobit_axis){count, steps[i]};
    }
    isobit_rounded_call call = {
        function, count, operands, used, count > 1 && needs_order(operands, used), NULL};
    isobit_place place = ISOBIT_ON_HOST;
    place.strided = true;
    return dispatch(call, place, exceptions);
}

static const isobit_scalars *fastest_scalars(void) {
    uint32_t isas = isobit_this_thread()->conditions.isas;
#if ISOBIT_WITH_SIMD && defined(__x86_64__)
    if (isas & ISOBIT_BIT(ISOBIT_ISA_AVX2)) return &isobit_scalars_avx2_f64;
#endif
    return (void)isas, &isobit_scalars_scalar_f64; /* which fuses where the baseline does */
}

#define DEFINE_SCALAR(entry, type, suffix)                                                         \
    type entry(isobit_rounded_function function, type a, type b) {                                 \
        if (!isobit_facts_of(function).name) return ISOBIT_NAN_F32;                                \
        uint32_t ignored = 0;                                                                      \
        isobit_float_mode mode = isobit_enter_float_mode();                                        \
        type y = fastest_scalars()->suffix[function](a, b, &ignored);                              \
        isobit_leave_float_mode(mode);                                                             \
        return y;                                                                                  \
    }

DEFINE_SCALAR(isobit_rounded_f64, double, f64)
DEFINE_SCALAR(isobit_rounded_f32, float, f32)
