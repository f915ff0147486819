/* LU on a copy whose columns are whole vectors. Its rows never move, since a vector cannot be
 * loaded from the stores of an interchange until they retire. */
#define ANY_FMA_FORM
#include "linalg/lu/pivots.h"
#include "linalg/small/small.h"

#define MOST_VECTORS (2 * LINE_VECTORS)

/* The orders of geometry, which come in the longest stacks, have code without loops. */
#define MOST_SPECIAL 4
#define IS_SPECIAL(n, order) (PARTS == 1 && !ISOBIT_IS_SCALAR && (n) == (order))

typedef union small_column {
    vec vectors[MOST_VECTORS];
    element elements[SMALL_ORDER];
} small_column;

/* Where the interchanges would have put the rows. */
typedef struct row_order {
    int32_t row_at[SMALL_ORDER], place_of[SMALL_ORDER];
} row_order;

INLINE void start_order(row_order *order) {
    UNROLL(i, SMALL_ORDER) {
        order->row_at[i] = order->place_of[i] = (int32_t)i;
    }
}

/* Of the largest, the first by place. A ceiling is infinite for a row that may be chosen. */
INLINE int64_t choose_row(int vectors, int64_t n, const vec column[], const vec ceilings[],
                          const row_order *order, vec *size) {
    vec sizes[MOST_VECTORS], largest = vzero();
    UNROLL(v, vectors) {
        sizes[v] = vlesser(vgreater(vpivot_sizes(column[v]), vzero()), ceilings[v]);
        largest = v ? vgreater(sizes[v], largest) : sizes[v];
    }
    *size = largest = vlargest_size(largest, n);
    uint32_t lanes = 0;
    UNROLL(v, vectors) {
        lanes |= equal_lanes(sizes[v], largest) << v * LANES;
    }
    int64_t row = __builtin_ctz(lanes) / PARTS;
    lanes &= FIRST_PARTS & UINT32_MAX >> (32 - n * PARTS);
    while (__builtin_expect(lanes &= lanes - 1, 0)) {
        const int64_t tied = __builtin_ctz(lanes) / PARTS;
        if (order->place_of[tied] < order->place_of[row]) row = tied;
    }
    return row;
}

/* Returns the place that it came from. */
INLINE int64_t move_to(row_order *order, int64_t row, int64_t place) {
    const int32_t from = order->place_of[row], displaced = order->row_at[place];
    order->row_at[from] = displaced, order->place_of[displaced] = from;
    order->row_at[place] = (int32_t)row;
    return from;
}

INLINE vec row_numbers(int64_t vector) {
    vec numbers = vzero();
    UNROLL(i, LANES) {
        numbers[i] = (real)(int)(vector * PER_VECTOR + i / PARTS);
    }
    return numbers;
}

/* A real pivot's size is known long before its row, and so before its sign. */
INLINE void divide_by_pivot(int vectors, const vec column[], const element *pivot, vec size,
                            vec negated[]) {
    if (PARTS == 1 && __builtin_expect(size[0] > 0, true)) {
        const vmask sign = ~(vmask)vsplat(real_part(*pivot)) & (vmask)vsplat((real)-0.0);
        UNROLL(v, vectors) {
            negated[v] = (vec)((vmask)(column[v] / size) ^ sign);
        }
        return;
    }
    const divisor by = vpivot(pivot);
    UNROLL(v, vectors) {
        negated[v] = -vover(column[v], by);
    }
}

/* A row of U goes to A as it is found. Its lanes in the copy then hold nothing of use. */
INLINE int64_t factor(int vectors, matrix a, int64_t *pivots) {
    const int64_t n = a.rows;
    small_column copy[SMALL_ORDER];
    row_order order;
    start_order(&order);
    vec ceilings[MOST_VECTORS], column[MOST_VECTORS] = {0}, negated_l[MOST_VECTORS];
    for (int64_t j = n - 1; j >= 0; j--) {
        UNROLL(v, vectors) {
            copy[j].vectors[v] = column[v] =
                vload_elements(&AT(a, v * PER_VECTOR, j), n - v * PER_VECTOR);
        }
    }
    UNROLL(v, vectors) {
        ceilings[v] = vselect(row_numbers(v) < vsplat((real)n), vsplat(INFINITY), vsplat(-1));
    }
    int64_t first_zero = 0;
    for (int64_t k = 0;; k++) {
        vec size = vzero();
        const int64_t row =
            k == n - 1 ? order.row_at[k] : choose_row(vectors, n, column, ceilings, &order, &size);
        const element *pivot = &copy[k].elements[row];
        if (*pivot == 0 && !first_zero) first_zero = k + 1;
        AT(a, k, k) = *pivot;
        pivots[k] = move_to(&order, row, k) + 1;
        if (k == n - 1) break;
        const multiplier next = vmultiplier(AT(a, k, k + 1) = copy[k + 1].elements[row]);
        divide_by_pivot(vectors, column, pivot, size, negated_l);
        UNROLL(v, vectors) {
            copy[k].vectors[v] = -negated_l[v];
            copy[k + 1].vectors[v] = column[v] =
                vadd_product(copy[k + 1].vectors[v], next, negated_l[v]);
            ceilings[v] = vselect(row_numbers(v) == vsplat((real)row), vsplat(-1), ceilings[v]);
        }
        for (int64_t j = k + 2; j < n; j++) {
            const multiplier u = vmultiplier(AT(a, k, j) = copy[j].elements[row]);
            UNROLL(v, vectors) {
                copy[j].vectors[v] = vadd_product(copy[j].vectors[v], u, negated_l[v]);
            }
        }
    }
    for (int64_t i = 1; i < n; i++) {
        const int64_t row = order.row_at[i];
        for (int64_t j = 0; j < i; j++) AT(a, i, j) = copy[j].elements[row];
    }
    return first_zero;
}

__attribute__((noinline)) static int64_t factor_in_vectors(const matrix *a, int64_t *pivots) {
    if (a->rows <= PER_LINE) return factor(LINE_VECTORS, *a, pivots);
    return factor(MOST_VECTORS, *a, pivots);
}

/* The same steps without a vector, whose load would wait for the caller's stores to retire. So the
 * next call can start before this one ends. */
INLINE int64_t factor_in_scalars(int n, matrix a, int64_t *pivots) {
    int64_t first_zero = 0;
    UNROLL(k, n) {
        int64_t chosen = k;
        real largest = real_greater(taxicab_modulus(AT(a, k, k)), 0);
        UNROLL(i, n) {
            if (i <= k) continue;
            const real size = taxicab_modulus(AT(a, i, k));
            chosen += (i - chosen) & -(int64_t)(size > largest);
            largest = real_greater(size, largest);
        }
        pivots[k] = chosen + 1;
        element rows[MOST_SPECIAL][MOST_SPECIAL];
        UNROLL(i, n) {
            const int64_t from = i == k ? chosen : i + ((k - i) & -(int64_t)(i == chosen));
            UNROLL(j, n) {
                if (i >= k) rows[i][j] = AT(a, from, j);
            }
        }
        const bool is_zero = __builtin_expect(rows[k][k] == 0, false);
        if (is_zero && !first_zero) first_zero = k + 1;
        UNROLL(i, n) {
            if (i > k && !is_zero) rows[i][k] = quotient(rows[i][k], rows[k][k]);
            UNROLL(j, n) {
                if (i > k && j > k)
                    rows[i][j] = add_element_product(rows[i][j], rows[k][j], -rows[i][k]);
                if (i >= k) AT(a, i, j) = rows[i][j];
            }
        }
    }
    return first_zero;
}

int64_t VARIANT(isobit_factor_small_lu)(const matrix *a, int64_t *pivots) {
    if (IS_SPECIAL(a->rows, 3)) return factor_in_scalars(3, *a, pivots);
    if (IS_SPECIAL(a->rows, 4)) return factor_in_scalars(4, *a, pivots);
    return factor_in_vectors(a, pivots);
}

/* The latest unknown, which all else waits for, stays in a register. */
INLINE void solve_one(matrix lu, const int64_t *pivots, element *x) {
    const int64_t n = lu.rows;
    element latest = 0;
    for (int64_t i = 0; i < n; i++) {
        const element raised = x[pivots[i] - 1];
        x[pivots[i] - 1] = x[i];
        element sum = 0;
        for (int64_t k = 0; k < i - 1; k++) sum = add_element_product(sum, AT(lu, i, k), x[k]);
        if (i) sum = add_element_product(sum, AT(lu, i, i - 1), latest);
        x[i] = latest = raised - sum;
    }
    x[n - 1] = latest = quotient(latest, AT(lu, n - 1, n - 1));
    for (int64_t i = n - 2; i >= 0; i--) {
        element sum = 0;
        for (int64_t k = n - 1; k > i + 1; k--) sum = add_element_product(sum, AT(lu, i, k), x[k]);
        sum = add_element_product(sum, AT(lu, i, i + 1), latest);
        x[i] = latest = quotient(x[i] - sum, AT(lu, i, i));
    }
}

INLINE void solve_in_registers(int n, matrix lu, const int64_t *pivots, matrix b) {
    int64_t row_at[MOST_SPECIAL] = {0, 1, 2, 3}, from[MOST_SPECIAL];
    UNROLL(i, n) {
        from[i] = row_at[pivots[i] - 1];
        row_at[pivots[i] - 1] = row_at[i];
    }
    for (int64_t j = 0; j < b.columns; j++) {
        element x[MOST_SPECIAL];
        UNROLL(i, n) {
            element sum = 0;
            UNROLL(k, MOST_SPECIAL) {
                if (k >= i) continue;
                sum = add_element_product(sum, AT(lu, i, k), x[k]);
            }
            x[i] = AT(b, from[i], j) - sum;
        }
        UNROLL(done, n) {
            const int64_t i = n - 1 - done;
            element sum = 0;
            UNROLL(k, MOST_SPECIAL) {
                if (k >= done) continue;
                sum = add_element_product(sum, AT(lu, i, n - 1 - k), x[n - 1 - k]);
            }
            AT(b, i, j) = x[i] = quotient(x[i] - sum, AT(lu, i, i));
        }
    }
}

/* Lanes hold different right-hand sides. */
INLINE void subtract_rows(int vectors, matrix lu, int64_t i, int64_t first, int64_t step,
                          small_column *rows) {
    vec sums[MOST_VECTORS];
    UNROLL(v, vectors) {
        sums[v] = vzero();
    }
    for (int64_t k = first; k != i; k += step) {
        const multiplier by = vmultiplier(AT(lu, i, k));
        UNROLL(v, vectors) {
            sums[v] = vadd_product(sums[v], by, rows[k].vectors[v]);
        }
    }
    UNROLL(v, vectors) {
        vec x = rows[i].vectors[v] - sums[v];
        if (step < 0) x = vover(x, vdivisor(AT(lu, i, i)));
        rows[i].vectors[v] = x;
    }
}

INLINE void solve_several(int vectors, matrix lu, const int64_t *pivots, matrix b) {
    const int64_t n = lu.rows;
    small_column rows[SMALL_ORDER];
    row_order order;
    start_order(&order);
    for (int64_t i = 0; i < n; i++) {
        const int32_t row = order.row_at[pivots[i] - 1];
        order.row_at[pivots[i] - 1] = order.row_at[i];
        UNROLL(v, vectors) {
            rows[i].vectors[v] = vzero();
        }
        for (int64_t j = 0; j < b.columns; j++) rows[i].elements[j] = AT(b, row, j);
    }
    for (int64_t i = 1; i < n; i++) subtract_rows(vectors, lu, i, 0, 1, rows);
    for (int64_t i = n - 1; i >= 0; i--) {
        subtract_rows(vectors, lu, i, n - 1, -1, rows);
        for (int64_t j = 0; j < b.columns; j++) AT(b, i, j) = rows[i].elements[j];
    }
}

void VARIANT(isobit_solve_small_lu)(const matrix *factors, const int64_t *pivots, const matrix *b) {
    if (IS_SPECIAL(factors->rows, 3))
        solve_in_registers(3, *factors, pivots, *b);
    else if (IS_SPECIAL(factors->rows, 4))
        solve_in_registers(4, *factors, pivots, *b);
    else if (b->columns == 1)
        solve_one(*factors, pivots, b->data);
    else if (b->columns <= PER_LINE)
        solve_several(LINE_VECTORS, *factors, pivots, *b);
    else
        solve_several(MOST_VECTORS, *factors, pivots, *b);
}
