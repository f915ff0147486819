/* NumPy's loops of matmul and vecdot call BLAS once for each member of a stack. These give the
 * library the whole stack, for the same bits. They take only layouts that NumPy gives to BLAS. */
#include <isobit/gemm.h>

#include "exec/numpy/stacks.h"
#include "numerics/elements.h"

/* Past this, NumPy may cut a sum or keep it from BLAS. */
#define LONGEST_AXIS (INT64_C(1) << 29)
enum { FEWEST_PRODUCTS = 32 };

static isobit_status multiply(const void *args) { return isobit_gemm(args); }

/* From bytes to elements. False if they are not whole. */
static bool find_strides(isobit_precision type, intptr_t row, intptr_t column, intptr_t member,
                         isobit_strides *strides) {
    const int64_t size = isobit_element_size(type);
    *strides = (isobit_strides){row / size, column / size, member / size};
    return (row | column | member) % size == 0;
}

static bool is_by_rows(isobit_strides it, int64_t columns) {
    return it.column == 1 && it.row >= columns && it.row < LONGEST_AXIS;
}

static bool suits_blas(isobit_strides it, int64_t rows, int64_t columns) {
    return is_by_rows(it, columns) || is_by_rows((isobit_strides){it.column, it.row, 0}, rows);
}

static isobit_gemm_args stack_of(const stack_loop *loop, char **operands, const intptr_t *sizes) {
    return (isobit_gemm_args){.struct_size = sizeof(isobit_gemm_args),
                              .precision = loop->type,
                              .batch = sizes[0],
                              .alpha = 1,
                              .a = operands[0],
                              .b = operands[1],
                              .c = operands[2]};
}

/* With a size of 1 NumPy has other routes, and with A times its transpose too. */
bool isobit_numpy_matmul_stack(const stack_loop *loop, char **operands, const intptr_t *sizes,
                               const intptr_t *steps) {
    if (sizes[0] < FEWEST_PRODUCTS || operands[0] == operands[1]) return false;
    isobit_gemm_args it = stack_of(loop, operands, sizes);
    it.m = sizes[1], it.k = sizes[2], it.n = sizes[3];
    for (int axis = 1; axis <= 3; axis++)
        if (sizes[axis] < 2 || sizes[axis] >= LONGEST_AXIS) return false;
    return find_strides(loop->type, steps[3], steps[4], steps[0], &it.a_strides) &&
           find_strides(loop->type, steps[5], steps[6], steps[1], &it.b_strides) &&
           find_strides(loop->type, steps[7], steps[8], steps[2], &it.c_strides) &&
           suits_blas(it.a_strides, it.m, it.k) && suits_blas(it.b_strides, it.k, it.n) &&
           is_by_rows(it.c_strides, it.n) && it.c_strides.batch >= it.m * it.c_strides.row &&
           isobit_numpy_serve_stack(multiply, &it);
}

bool isobit_numpy_vecdot_stack(const stack_loop *loop, char **operands, const intptr_t *sizes,
                               const intptr_t *steps) {
    const int64_t size = isobit_element_size(loop->type);
    if (sizes[0] < FEWEST_PRODUCTS || sizes[1] < 2 || sizes[1] >= LONGEST_AXIS ||
        steps[2] != size || steps[3] != size || steps[4] != size)
        return false;
    isobit_gemm_args it = stack_of(loop, operands, sizes);
    it.m = it.n = 1, it.k = sizes[1], it.c_strides = (isobit_strides){1, 1, 1};
    if (!find_strides(loop->type, size, size, steps[0], &it.a_strides) ||
        !find_strides(loop->type, size, size, steps[1], &it.b_strides) ||
        !isobit_numpy_serve_stack(multiply, &it))
        return false;
    for (int64_t i = 0; i < it.batch; i++) /* NumPy adds each to +0 */
        store_real(loop->type, it.c, i, load_real(loop->type, it.c, i) + 0.0);
    return true;
}
