/* A matrix with vectors, in any storage. Each stored element is read once.
 *
 * The columns of a triangle are counted from the longest, so an upper triangle is a lower one seen
 * backwards. A full or packed one is taken GROUP columns at a time: a small triangle in scalars,
 * and a sweep over the other rows. A band is taken by single columns.
 *
 * The text has A and A^H alone. The other two readings conjugate the vectors on the way in and out.
 */
#include <string.h>

#include "dense/element_result.h"
#include "linalg/vector/elementwise.h"

/* These fix bits. A sweep over fewer reals than SHORT_SWEEP is plain chains, and any other sums in
 * lines. */
#define GROUP (4 / PARTS)
#define SHORT_SWEEP 13

/* Past this, a triangle comes from afar, and its columns are too short for the CPU's prefetcher. */
#define CACHED_ORDER (sizeof(element) == 4 ? 1700 : sizeof(element) == 8 ? 1200 : 850)

/* Element (i, j) is base[j * leading + curve * j (j + 1) / 2 + i]. */
typedef struct layout {
    element *base;
    int64_t leading, curve;
    int64_t rows, below, above;
    bool upper, unit;
} layout;

INLINE layout layout_of(const isobit_matrix_vector_args *args) {
    const bool upper = args->triangle == ISOBIT_PART_UPPER;
    layout a = {.base = args->a,
                .leading = args->leading,
                .rows = args->rows,
                .below = upper ? 0 : args->rows,
                .above = args->triangle == ISOBIT_PART_LOWER ? 0 : args->columns,
                .upper = upper,
                .unit = args->unit_diagonal};
    if (args->storage == ISOBIT_STORED_PACKED)
        a.leading = upper ? 0 : a.rows, a.curve = upper ? 1 : -1;
    if (args->storage == ISOBIT_STORED_BAND)
        a.base += args->above, a.leading--, a.below = args->below, a.above = args->above;
    return a;
}

INLINE element *column_of(const layout *a, int64_t j) {
    return a->base + j * a->leading + a->curve * (j * (j + 1) >> 1);
}

INLINE int64_t first_row(const layout *a, int64_t j) { return isobit_max(0, j - a->above); }
INLINE int64_t end_row(const layout *a, int64_t j) { return isobit_min(a->rows, j + a->below + 1); }

/* Some columns, and the rows of them that a sweep takes. Column c has its diagonal in row
 * `diagonal + c * direction`. */
typedef struct group {
    const element *columns[GROUP];
    int64_t first, end, diagonal, direction;
    int64_t ahead; /* from an element to one that a later sweep takes, or 0 */
} group;

INLINE group group_at(int width, const layout *a, int64_t position, bool backwards) {
    const int64_t j = a->upper ? a->rows - 1 - position : position;
    group it = {.first = a->upper ? first_row(a, j) : j + width,
                .end = a->upper ? j - width + 1 : end_row(a, j),
                .diagonal = j,
                .direction = a->upper ? -1 : 1};
    UNROLL(c, width) {
        it.columns[c] = column_of(a, j + c * it.direction);
    }
    if (width == GROUP && a->rows > CACHED_ORDER)
        it.ahead = GROUP * (it.columns[GROUP - 1] - it.columns[GROUP - 2]) * (backwards ? -1 : 1);
    return it;
}

INLINE int64_t row_of(const group *it, int64_t c) { return it->diagonal + c * it->direction; }

/* A sweep scatters: y += each column times its factor. Or it gathers: sums = each column^H x. */
enum { SCATTER = 1, GATHER = 2 };

INLINE void sweep_line(int width, int does, const group *it, int64_t i, int64_t count,
                       const multiplier by[], element *y, const element *x, line_sum sums[]) {
    UNROLL(v, LINE_VECTORS) {
        const int64_t at = i + v * PER_VECTOR, left = count - v * PER_VECTOR;
        if (left <= 0) continue;
        vec from_x = vzero(), total = vzero();
        if (does & GATHER) from_x = vload_elements(x + at, left);
        if (does & SCATTER) total = vload_elements(y + at, left);
        UNROLL(c, width) {
            vec a = vload_elements(it->columns[c] + at, left);
            if (does & GATHER) add_to_line(&sums[c], v, a, from_x);
            if (count < PER_LINE) a = pad_quietly(a, left);
            if (does & SCATTER) total = vadd_product(total, by[c], a);
        }
        if (does & SCATTER) vstore_elements(y + at, total, left);
    }
}

INLINE void sweep(int width, int does, const group *it, const element factors[], element *y,
                  const element *x, element sums[]) {
    int64_t i = it->first;
    if ((it->end - i) * width * PARTS < SHORT_SWEEP) {
        UNROLL(c, width) {
            if (does & GATHER) sums[c] = 0;
        }
        for (; i < it->end; i++) {
            UNROLL(c, width) {
                const element a = it->columns[c][i];
                if (does & GATHER) sums[c] = add_element_product(sums[c], conjugate(a), x[i]);
                if (does & SCATTER) y[i] = add_element_product(y[i], factors[c], a);
            }
        }
        return;
    }
    multiplier by[GROUP];
    line_sum lines[GROUP] = {0};
    UNROLL(c, width) {
        by[c] = vmultiplier(does & SCATTER ? factors[c] : 0);
    }
    for (; it->ahead && i + PER_LINE <= it->end; i += PER_LINE) {
        UNROLL(c, width) {
            __builtin_prefetch(it->columns[c] + i + it->ahead);
        }
        sweep_line(width, does, it, i, PER_LINE, by, y, x, lines);
    }
    for (; i + PER_LINE <= it->end; i += PER_LINE)
        sweep_line(width, does, it, i, PER_LINE, by, y, x, lines);
    if (i < it->end) sweep_line(width, does, it, i, it->end - i, by, y, x, lines);
    UNROLL(c, width) {
        if (does & GATHER) sums[c] = end_line_sum(&lines[c], true);
    }
}

/* The steps of the operations on a triangle, which add to y or work in it. */

INLINE void hermitian_step(int width, const layout *a, int64_t position, const element *x,
                           element *y) {
    const group it = group_at(width, a, position, false);
    element own[GROUP], sums[GROUP];
    UNROLL(c, width) {
        own[c] = x[row_of(&it, c)];
    }
    sweep(width, SCATTER | GATHER, &it, own, y, x, sums);
    UNROLL(c, width) {
        element sum = times_real(own[c], real_part(it.columns[c][row_of(&it, c)]));
        UNROLL(r, width) {
            if (r < c) sum = add_element_product(sum, it.columns[r][row_of(&it, c)], own[r]);
            if (r > c)
                sum = add_element_product(sum, conjugate(it.columns[c][row_of(&it, r)]), own[r]);
        }
        y[row_of(&it, c)] += sum + sums[c];
    }
}

/* Element (r, c) of the group's small triangle, or with `adjoint` of its adjoint. */
INLINE element corner(const group *it, bool adjoint, int64_t r, int64_t c) {
    return adjoint ? conjugate(it->columns[r][row_of(it, c)]) : it->columns[c][row_of(it, r)];
}

INLINE void product_step(int width, const layout *a, int64_t position, bool adjoint, element *y) {
    const group it = group_at(width, a, position, !adjoint);
    element own[GROUP], sums[GROUP];
    UNROLL(c, width) {
        own[c] = y[row_of(&it, c)];
    }
    sweep(width, adjoint ? GATHER : SCATTER, &it, own, y, y, sums);
    UNROLL(r, width) {
        element sum = a->unit ? own[r] : times(corner(&it, adjoint, r, r), own[r]);
        UNROLL(c, width) {
            if (adjoint ? c > r : c < r)
                sum = add_element_product(sum, corner(&it, adjoint, r, c), own[c]);
        }
        y[row_of(&it, r)] = adjoint ? sum + sums[r] : sum;
    }
}

INLINE void solution_step(int width, const layout *a, int64_t position, bool adjoint, element *y) {
    const group it = group_at(width, a, position, adjoint);
    element negated[GROUP], sums[GROUP];
    if (adjoint) sweep(width, GATHER, &it, NULL, NULL, y, sums);
    UNROLL(done, width) {
        const int64_t r = adjoint ? width - 1 - done : done;
        element rest = adjoint ? y[row_of(&it, r)] - sums[r] : y[row_of(&it, r)];
        UNROLL(earlier, width) {
            const int64_t c = adjoint ? width - 1 - earlier : earlier;
            if (earlier < done)
                rest = add_element_product(rest, negated[c], corner(&it, adjoint, r, c));
        }
        if (!a->unit) rest = over(rest, corner(&it, adjoint, r, r));
        y[row_of(&it, r)] = rest;
        negated[r] = -rest;
    }
    if (!adjoint) sweep(width, SCATTER, &it, negated, y, NULL, NULL);
}

/* The columns before this position come in groups. */
INLINE int64_t grouped(const isobit_matrix_vector_args *args) {
    return args->storage == ISOBIT_STORED_BAND ? 0 : args->rows / GROUP * GROUP;
}

#define FORWARDS(args, first, end, step, ...)                                                      \
    do {                                                                                           \
        const layout a = layout_of(args);                                                          \
        int64_t at = (first), groups_end = isobit_min(grouped(args), end);                         \
        for (; at < groups_end; at += GROUP) step(GROUP, &a, at, __VA_ARGS__);                     \
        for (; at < (end); at++) step(1, &a, at, __VA_ARGS__);                                     \
    } while (0)

#define BACKWARDS(args, step, ...)                                                                 \
    do {                                                                                           \
        const layout a = layout_of(args);                                                          \
        int64_t at = a.rows, groups_end = grouped(args);                                           \
        for (; at > groups_end; at--) step(1, &a, at - 1, __VA_ARGS__);                            \
        for (; at > 0; at -= GROUP) step(GROUP, &a, at - GROUP, __VA_ARGS__);                      \
    } while (0)

INLINE bool conjugates_vectors(const isobit_matrix_vector_args *args) {
    return PARTS == 2 && (args->reading == ISOBIT_TRANSPOSED || args->reading == ISOBIT_CONJUGATED);
}

static void operate_with_triangle(const isobit_matrix_vector_args *args, element *room) {
    const int64_t n = args->rows;
    const bool adjoint = args->reading & ISOBIT_TRANSPOSED, conjugated = conjugates_vectors(args);
    element *y = contiguous(n, args->x, conjugated, room);
    if (args->operation == ISOBIT_TRIANGULAR_PRODUCT) {
        if (adjoint) FORWARDS(args, 0, n, product_step, true, y);
        if (!adjoint) BACKWARDS(args, product_step, false, y);
    } else {
        if (adjoint) BACKWARDS(args, solution_step, true, y);
        if (!adjoint) FORWARDS(args, 0, n, solution_step, false, y);
    }
    for (int64_t i = 0; i < n; i++)
        *element_at(args->x, i) = canonical_element(conjugated ? conjugate(y[i]) : y[i]);
}

static void sum_band(const isobit_matrix_vector_args *args, const element *x, element *sums) {
    const layout a = layout_of(args);
    const int64_t columns = isobit_min(args->columns, a.rows + a.above);
    memset(sums, 0, y_length(args) * sizeof(element));
    for (int64_t j = 0; j < columns; j++) {
        const group it = {{column_of(&a, j)}, .first = first_row(&a, j), .end = end_row(&a, j)};
        if (args->reading & ISOBIT_TRANSPOSED)
            sweep(1, GATHER, &it, NULL, NULL, x, &sums[j]);
        else
            sweep(1, SCATTER, &it, &x[j], sums, NULL, NULL);
    }
}

const element *VARIANT(isobit_begin_product)(const isobit_matrix_vector_args *args, element *room) {
    return contiguous(x_length(args), args->x, conjugates_vectors(args), room);
}

void VARIANT(isobit_sum_hermitian_columns)(const isobit_matrix_vector_args *args, int64_t first,
                                           int64_t end, const element *x, element *sums) {
    memset(sums, 0, args->rows * sizeof(element));
    FORWARDS(args, first, end, hermitian_step, x, sums);
}

void VARIANT(isobit_end_product)(const isobit_matrix_vector_args *args, element *sums) {
    const int64_t n = y_length(args);
    const element *alpha = args->alpha, *beta = args->beta;
    if (*alpha != 0) contiguous(n, (isobit_vector){sums, 1}, conjugates_vectors(args), sums);
    VARIANT(isobit_combine_vectors)(n, *alpha, (isobit_vector){sums, 1}, *beta, args->y);
}

static void update_general(const isobit_matrix_vector_args *args, int64_t first, int64_t end,
                           element alpha, element *x) {
    const matrix a = {args->a, args->rows, args->columns, args->leading};
    const isobit_vector y = args->y;
    const bool conjugated = args->conjugate_y;
    for (int64_t j = first; j < end; j++) {
        element factor =
            times(alpha, conjugated ? conjugate(*element_at(y, j)) : *element_at(y, j));
        run_pass((pass){ADD, vmultiplier(factor), .x = x, .y = COLUMN(a, j)}, a.rows, 1, 1);
    }
}

/* `y` is NULL for a rank of one. */
/* NOLINTBEGIN(clang-analyzer-core.NullDereference): only an empty operand has no data */
static void update_hermitian(const isobit_matrix_vector_args *args, int64_t first, int64_t end,
                             element alpha, element *x, const element *y) {
    const layout a = layout_of(args);
    for (int64_t j = first; j < end; j++) {
        const int64_t top = first_row(&a, j), length = end_row(&a, j) - top;
        element *column = column_of(&a, j);
        if (y) {
            multiplier by_x = vmultiplier(times(alpha, conjugate(y[j])));
            multiplier by_y = vmultiplier(conjugate(times(alpha, x[j])));
            run_pass((pass){ADD_TWO, by_x, by_y, x + top, column + top, y + top}, length, 1, 1);
        } else {
            multiplier by = vmultiplier(times_real(conjugate(x[j]), real_part(alpha)));
            run_pass((pass){ADD, by, .x = x + top, .y = column + top}, length, 1, 1);
        }
        if (PARTS == 2) ((real *)&column[j])[1] = 0;
    }
}
/* NOLINTEND(clang-analyzer-core.NullDereference) */

void VARIANT(isobit_update_columns)(const isobit_matrix_vector_args *args, int64_t first,
                                    int64_t end, element *workspace) {
    const int64_t n = args->rows;
    const bool rank_1 = args->operation == ISOBIT_HERMITIAN_UPDATE;
    const element alpha = rank_1 ? *(const real *)args->alpha : *(const element *)args->alpha;
    if (alpha == 0) return;
    element *x = contiguous(n, args->x, args->conjugate_x, workspace);
    if (args->operation == ISOBIT_GENERAL_UPDATE)
        update_general(args, first, end, alpha, x);
    else
        update_hermitian(args, first, end, alpha, x,
                         rank_1 ? NULL : contiguous(n, args->y, args->conjugate_y, workspace + n));
}

static void multiply_vector(const isobit_matrix_vector_args *args, element *sums) {
    if (*(const element *)args->alpha != 0) {
        const element *x = VARIANT(isobit_begin_product)(args, sums + y_length(args));
        if (args->operation == ISOBIT_BAND_PRODUCT)
            sum_band(args, x, sums);
        else
            VARIANT(isobit_sum_hermitian_columns)(args, 0, args->rows, x, sums);
    }
    VARIANT(isobit_end_product)(args, sums);
}

void VARIANT(isobit_operate_on_matrix)(const isobit_matrix_vector_args *args, element *workspace) {
    if (is_update(args->operation))
        VARIANT(isobit_update_columns)(args, 0, args->columns, workspace);
    else if (args->operation >= ISOBIT_TRIANGULAR_PRODUCT)
        operate_with_triangle(args, workspace);
    else
        multiply_vector(args, workspace);
}
