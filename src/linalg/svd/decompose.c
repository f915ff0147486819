/* The SVD of a member. A wide matrix is decomposed through its adjoint. */
#include "linalg/qr/rows.h"
#include "linalg/svd/operands.h"
#include "linalg/svd/reduction.h"
#include "linalg/vectors.h"

#define ELEMENTS_PER_THREAD 4e3

enum { TILE = 32 };

/* Room for n x n reals, at the top of the first columns. */
static real_matrix real_corner(matrix a, int64_t n) {
    return a.data ? BLOCK(parts_of(a), 0, 0, n, n) : (real_matrix){0};
}

/* Turns those reals into elements, with zeros below them. */
static void widen_corner(matrix a, int64_t n) {
    for (int64_t j = 0; PARTS == 2 && j < n; j++) {
        real *parts = COLUMN(parts_of(a), j);
        for (int64_t i = n - 1; i >= 0; i--) parts[2 * i] = parts[i], parts[2 * i + 1] = 0;
    }
    if (a.rows > n) set_diagonal_matrix(BLOCK(a, n, 0, a.rows - n, n), 0);
}

typedef struct both_sides {
    const bidiagonal_form *form;
    matrix u, v;
} both_sides;

/* Turns the bidiagonal's left (0) or right (1) vectors into A's. */
static void finish_side(linalg_run *run, const void *given, int64_t side) {
    const both_sides *sides = given;
    const matrix vectors = side ? sides->v : sides->u;
    const int64_t n = sides->form->b.n;
    if (!vectors.data) return;
    widen_corner(vectors, n);
    (side ? apply_right_factor : apply_left_factor)(run, sides->form,
                                                    BLOCK(vectors, 0, 0, vectors.rows, n));
    if (vectors.columns > n)
        form_left_complement(run, sides->form,
                             BLOCK(vectors, 0, n, vectors.rows, vectors.columns - n));
}

/* Where the singular values go, and how they are to be found. */
typedef struct wanted_values {
    real *data;
    bool saves_memory;
} wanted_values;

/* For m >= n. V is n x n, and is there if U is. Only with `needs_v` is it finished. */
static bool decompose_tall(linalg_run *run, matrix a, wanted_values s, matrix u, matrix v,
                           bool needs_v) {
    const int64_t n = a.columns;
    bidiagonal_form form = bidiagonalize(run, a, s.data, v.data, (matrix){0});
    form.b.saves_memory = s.saves_memory;
    if (!decompose_bidiagonal(run, form.b, real_corner(u, n), real_corner(v, n))) return false;
    /* Two threads do better with a side each than by sharing both, if the sides are alike. */
    const bool by_sides = u.data && needs_v && 4 * a.rows <= 5 * n &&
                          useful_threads(run, (double)(n * n), ELEMENTS_PER_THREAD) == 2;
    run_tasks(run, finish_side, &(both_sides){&form, u, needs_v ? v : (matrix){0}}, 2,
              1 + by_sides);
    return true;
}

static void fix_phases(linalg_run *run, matrix u, matrix v, int64_t pairs) {
    for (int64_t j = 0; j < v.columns; j++) {
        const element factor = fix_phase(run, v.rows, COLUMN(v, j));
        if (u.data && j < pairs && factor != 1) scale_vector(run, u.rows, factor, COLUMN(u, j));
    }
    for (int64_t j = pairs; j < u.columns; j++) fix_phase(run, u.rows, COLUMN(u, j));
}

static void replace_by_adjoint(linalg_run *run, matrix a) {
    const int64_t n = a.rows, side = isobit_min(n, TILE);
    const matrix room = take_matrix(run, side, side);
    for (int64_t j = 0; j < n; j += TILE) {
        for (int64_t i = j; i < n; i += TILE) {
            const int64_t rows = isobit_min(TILE, n - i), columns = isobit_min(TILE, n - j);
            const matrix lower = BLOCK(a, i, j, rows, columns),
                         upper = BLOCK(a, j, i, columns, rows);
            const matrix held = BLOCK(room, 0, 0, rows, columns);
            copy_matrix(run, lower, ISOBIT_AS_IS, held);
            if (i > j) copy_matrix(run, upper, ISOBIT_ADJOINT, lower);
            copy_matrix(run, held, ISOBIT_ADJOINT, upper);
        }
    }
}

/* V is formed in the place of its adjoint. */
static bool decompose_directly(linalg_run *run, matrix a, wanted_values s, matrix u, matrix vh) {
    const int64_t n = a.columns;
    const matrix v = vh.data || !u.data ? vh : take_matrix(run, n, n);
    if (!decompose_tall(run, a, s, u, v, v.data)) return false;
    fix_phases(run, u, v, n);
    if (vh.data) replace_by_adjoint(run, vh);
    return true;
}

/* That of `a`, if it has the shape of the adjoint and no gaps. */
static matrix turned_room(linalg_run *run, matrix a, int64_t rows, int64_t columns) {
    if (a.data && a.leading == a.rows && a.rows == columns)
        return (matrix){a.data, rows, columns, rows};
    return take_matrix(run, rows, columns);
}

/* A^H = V S U^H. A thin V^H lends its room to A^H, and then A lends its own to V. */
static bool decompose_adjoint(linalg_run *run, matrix a, wanted_values s, matrix u, matrix vh) {
    const int64_t m = a.rows, n = a.columns;
    const bool any_vectors = u.data || vh.data, is_full = vh.rows == n;
    if (!any_vectors && m > LQ_PANEL) /* which spares the room for A^H */
        return decompose_directly(run, reduce_to_l(run, a, TAKE(run, element, m), false), s, u, vh);
    const matrix turned = turned_room(run, vh, n, m);
    copy_matrix(run, a, ISOBIT_ADJOINT, turned);
    const matrix v = is_full || !any_vectors ? vh : turned_room(run, a, n, m);
    const matrix inner = u.data || !any_vectors ? u : take_matrix(run, m, m);
    if (!decompose_tall(run, turned, s, v, inner, u.data)) return false;
    fix_phases(run, u, v, m);
    if (is_full)
        replace_by_adjoint(run, vh);
    else if (vh.data)
        copy_matrix(run, v, ISOBIT_ADJOINT, vh);
    return true;
}

linalg_task_fn VARIANT(isobit_svd_member);
void VARIANT(isobit_svd_member)(linalg_run *run, const void *given, int64_t member) {
    const isobit_svd_args *args = given;
    const matrix a = member_of(args->a, member);
    const matrix u = member_of(args->u, member), vh = member_of(args->vh, member);
    if (args->s.rows == 0) {
        set_diagonal_matrix(u, 1);
        set_diagonal_matrix(vh, 1);
        return;
    }
    const real_matrix s = values_of(args->s, member);
    const real largest = largest_part(run, a, ISOBIT_PART_ALL);
    int64_t outcome = outcome_of(largest);
    if (!outcome) {
        const real scale = scale_safely(run, a, largest);
        if (!(a.rows >= a.columns ? decompose_directly : decompose_adjoint)(
                run, a, (wanted_values){s.data, args->saves_memory}, u, vh))
            outcome = ISOBIT_SVD_NOT_CONVERGED;
        unscale_values(s, scale);
    }
    if ((args->info[member] = outcome))
        fill_with_nan(s), fill_with_nan(parts_of(u)), fill_with_nan(parts_of(vh));
}
