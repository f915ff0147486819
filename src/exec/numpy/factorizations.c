/* numpy.linalg's own loops copy one matrix at a time, by columns, and call LAPACK on it. These give
 * the library many at once, for the same bits. What does not suit them goes to NumPy's. */
#include <fenv.h>
#include <isobit/solve.h>
#include <math.h>
#include <stdlib.h>
#include <string.h>

#include "exec/numpy/stacks.h"
#include "numerics/elements.h"
#include "numerics/unroll.h"
#include "runtime/sizes.h"

enum { FEWEST_MEMBERS = 8, LEAST_LONE_ORDER = 48, MOST_MEMBERS = 1024 };
#define CHUNK_BYTES (512 * ISOBIT_KIB) /* of the members that are copied and solved together */

/* Steps are in bytes. */
typedef struct stack {
    char *data;
    int64_t member, row, column;
} stack;

/* y is the factor of a, or solves a y = b. Without b, that is the identity. */
typedef struct chunk {
    const stack_loop *loop;
    int64_t count, order, columns, size;
    stack a, b, y;
} chunk;

INLINE void copy_sized(size_t size, stack to, stack from, int64_t count, int64_t rows,
                       int64_t columns) {
    for (int64_t m = 0; m < count; m++, to.data += to.member, from.data += from.member)
        for (int64_t j = 0; j < columns; j++)
            for (int64_t i = 0; i < rows; i++)
                memcpy(to.data + i * to.row + j * to.column,
                       from.data + i * from.row + j * from.column, size);
}

static void copy_stack(const chunk *it, stack to, stack from, int64_t columns) {
    if (it->size == sizeof(float))
        copy_sized(sizeof(float), to, from, it->count, it->order, columns);
    else if (it->size == sizeof(double))
        copy_sized(sizeof(double), to, from, it->count, it->order, columns);
    else
        copy_sized(2 * sizeof(double), to, from, it->count, it->order, columns);
}

/* As NumPy's loops do: the result is all NaN, and the flag becomes a LinAlgError. */
static void mark_failures(const chunk *it, const int64_t *info) {
    const isobit_precision part = isobit_part_type(it->loop->type);
    for (int64_t m = 0; m < it->count; m++) {
        if (!info[m]) continue;
        feraiseexcept(FE_INVALID);
        for (int64_t i = 0; i < it->order; i++)
            for (int64_t j = 0; j < it->columns; j++) {
                char *to = it->y.data + m * it->y.member + i * it->y.row + j * it->y.column;
                store_real(part, to, 0, NAN);
                if (isobit_type_of(it->loop->type)->is_complex) store_real(part, to, 1, NAN);
            }
    }
}

/* The result is factored where it lies, by rows. So the library sees the other triangle. */
static isobit_status factor(const void *job) {
    const chunk *it = job;
    const int64_t n = it->order, size = it->size;
    const bool lower = it->loop->routine == CHOLESKY_LO;
    for (int64_t m = 0; m < it->count; m++) {
        char *y = it->y.data + m * it->y.member;
        const char *a = it->a.data + m * it->a.member;
        for (int64_t i = 0; i < n; i++, y += n * size, a += it->a.row) {
            const int64_t first = lower ? 0 : i, length = lower ? i + 1 : n - i;
            memcpy(y + first * size, a + first * size, (size_t)(length * size));
            memset(y + (lower ? length : 0) * size, 0, (size_t)((n - length) * size));
        }
    }
    int64_t info[MOST_MEMBERS];
    const isobit_status status =
        isobit_cholesky(&(isobit_cholesky_args){sizeof(isobit_cholesky_args),
                                                it->loop->type,
                                                lower ? ISOBIT_PART_UPPER : ISOBIT_PART_LOWER,
                                                it->count,
                                                {it->y.data, n, n, n, it->y.member / size},
                                                .info = info});
    if (!status) mark_failures(it, info);
    return status;
}

static isobit_status solve(const void *job) {
    const chunk *it = job;
    const int64_t n = it->order, k = it->columns, size = it->size;
    int64_t info[MOST_MEMBERS];
    int64_t *pivots = malloc((size_t)(it->count * n * ((int64_t)sizeof *pivots + (n + k) * size)));
    if (!pivots) return ISOBIT_ERROR_MEMORY;
    const stack a = {(char *)(pivots + it->count * n), n * n * size, size, n * size};
    const stack b = {a.data + it->count * a.member, n * k * size, size, n * size};
    copy_stack(it, a, it->a, n);
    if (it->b.data) {
        copy_stack(it, b, it->b, k);
    } else {
        memset(b.data, 0, (size_t)(it->count * b.member));
        for (int64_t m = 0; m < it->count; m++)
            for (int64_t i = 0; i < n; i++)
                store_real(isobit_part_type(it->loop->type),
                           b.data + m * b.member + i * (n + 1) * size, 0, 1);
    }
    const isobit_status status = isobit_lu(&(isobit_lu_args){sizeof(isobit_lu_args),
                                                             it->loop->type,
                                                             ISOBIT_AS_IS,
                                                             it->count,
                                                             {a.data, n, n, n, n * n},
                                                             {pivots, n, 1, n, n},
                                                             {b.data, n, k, n, n * k},
                                                             info});
    if (!status) {
        copy_stack(it, it->y, b, k);
        mark_failures(it, info);
    }
    free(pivots);
    return status;
}

/* After each operand's step to the next member come the steps within each operand. */
static chunk describe(const stack_loop *loop, char **operands, const intptr_t *sizes,
                      const intptr_t *steps) {
    const bool has_b = loop->routine == SOLVE || loop->routine == SOLVE1;
    const intptr_t *inner = steps + 2 + has_b;
    chunk it = {loop,
                sizes[0],
                sizes[1],
                sizes[1],
                isobit_element_size(loop->type),
                .a = {operands[0], steps[0], inner[0], inner[1]}};
    if (loop->routine == SOLVE1) {
        it.columns = 1;
        it.b = (stack){operands[1], steps[1], inner[2], 0};
        it.y = (stack){operands[2], steps[2], inner[3], 0};
    } else if (has_b) {
        it.columns = sizes[2];
        it.b = (stack){operands[1], steps[1], inner[2], inner[3]};
        it.y = (stack){operands[2], steps[2], inner[4], inner[5]};
    } else {
        it.y = (stack){operands[1], steps[1], inner[2], inner[3]};
    }
    return it;
}

static bool is_cholesky(const stack_loop *loop) { return loop->routine <= CHOLESKY_UP; }

static int64_t members_in_chunk(const chunk *it) {
    const int64_t columns = it->order + (is_cholesky(it->loop) ? 0 : it->columns);
    return isobit_clamp(CHUNK_BYTES / it->size / it->order / columns, 1, MOST_MEMBERS);
}

static bool suits(const chunk *it) {
    if (!it->order || !it->columns) return false;
    if (!is_cholesky(it->loop))
        return isobit_min(it->count, members_in_chunk(it)) >= FEWEST_MEMBERS;
    const int64_t row_bytes = it->order * it->size;
    return (it->count >= FEWEST_MEMBERS || it->order >= LEAST_LONE_ORDER) &&
           it->a.data != it->y.data && it->a.column == it->size && it->y.column == it->size &&
           it->y.row == row_bytes && (it->count == 1 || it->y.member == it->order * row_bytes);
}

bool isobit_numpy_factor_stack(const stack_loop *loop, char **operands, const intptr_t *sizes,
                               const intptr_t *steps, void *data) {
    chunk it = describe(loop, operands, sizes, steps);
    if (!suits(&it)) return false;
    for (int64_t left = sizes[0]; left > 0; left -= it.count) {
        it.count = isobit_min(left, members_in_chunk(&it));
        if (!isobit_numpy_serve_stack(is_cholesky(loop) ? factor : solve, &it))
            loop->original((char *[]){it.a.data, it.b.data ? it.b.data : it.y.data, it.y.data},
                           (intptr_t[]){it.count, it.order, it.columns}, steps, data);
        it.a.data += it.count * it.a.member, it.y.data += it.count * it.y.member;
        if (it.b.data) it.b.data += it.count * it.b.member;
    }
    return true;
}
