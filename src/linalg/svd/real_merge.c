/* Gu and Eisenstat's merge. In the bases of its two halves, B is diagonal but for its middle row z,
 * and has 0 on the diagonal there. Values that z hardly touches are deflated. The others become the
 * roots of a secular equation, whose vectors then multiply the bases. */
#include <string.h>

#include "linalg/rotations.h"
#include "linalg/secular/secular.h"
#include "linalg/svd/bidiagonal.h"
#include "linalg/vectors.h"

#define TOLERANCE (2 * REAL_EPSILON)
#define ELEMENTS_PER_THREAD 1e4

enum { COLUMNS_PER_TASK = 32 };

/* The rows in which a column of the bases is not zero. The middle row counts as an upper one. */
enum { UPPER = 1, LOWER = 2, BOTH = UPPER | LOWER };

typedef struct merger {
    real *d, *z; /* by column, and scaled */
    unsigned char *reach;
    int64_t n, middle;
    real_matrix u, v;
    int64_t *kept, kept_count; /* the columns that stay, by ascending d; the first is the middle */
    int64_t *deflated, deflated_count; /* the others, likewise */
} merger;

/* Moves all of z[from] to z[to], and gives the rotation of their columns that does so. */
static rotation gather_z(merger *m, int64_t to, int64_t from) {
    m->reach[to] |= m->reach[from];
    return make_rotation(m->z[to], m->z[from], &m->z[to]);
}

static void form_z(linalg_run *run, merger *m, real diagonal, real above) {
    for (int64_t j = 0; j < m->v.columns; j++) {
        const bool is_upper = j <= m->middle;
        m->z[j] = is_upper ? diagonal * AT(m->v, m->middle, j) : above * AT(m->v, m->middle + 1, j);
        m->reach[j] = is_upper ? UPPER : LOWER;
    }
    /* The halves' null vectors give the middle column and the whole's null vector. */
    if (m->v.columns > m->n) rotate_pair(run, m->v, m->middle, m->n, gather_z(m, m->middle, m->n));
}

static void add_deflated(merger *m, int64_t column) {
    int64_t at = m->deflated_count++;
    for (; at > 0 && m->d[m->deflated[at - 1]] > m->d[column]; at--)
        m->deflated[at] = m->deflated[at - 1];
    m->deflated[at] = column;
}

/* `ascending` lists the columns other than the middle one. */
static void deflate(linalg_run *run, merger *m, const int64_t *ascending, real tolerance) {
    m->kept[m->kept_count++] = m->middle;
    for (int64_t i = 0; i < m->n - 1; i++) {
        const int64_t j = ascending[i], before = m->kept[m->kept_count - 1];
        if (real_abs(m->z[j]) <= tolerance) {
            add_deflated(m, j);
        } else if (m->kept_count > 1 && m->d[j] - m->d[before] <= tolerance) {
            const rotation r = gather_z(m, j, before);
            if (m->u.data) rotate_pair(run, m->u, j, before, r);
            rotate_pair(run, m->v, j, before, r);
            add_deflated(m, before);
            m->kept[m->kept_count - 1] = j;
        } else {
            m->kept[m->kept_count++] = j;
        }
    }
}

/* The kept columns as the products take them: those with upper rows alone, both, and lower alone.
 */
typedef struct basis_layout {
    int64_t *columns;
    int64_t upper_end, lower_start;
    int64_t *moved_to; /* for each column, where it will be if it was deflated */
} basis_layout;

/* The new vectors take the first columns, so deflated ones there move to the places of kept ones.
 */
static void plan_moves(const merger *m, int64_t *moved_to) {
    for (int64_t i = 0, free = 0; i < m->deflated_count; i++) {
        const int64_t j = moved_to[m->deflated[i]] = m->deflated[i];
        if (j >= m->kept_count) continue;
        while (m->kept[free] < m->kept_count) free++;
        moved_to[j] = m->kept[free++];
    }
}

typedef struct secular_basis {
    secular_equation equation; /* with its poles, and the solution's w, in the layout's order */
    secular_solution solution;
    real_matrix vectors;
    int64_t middle_row; /* for the left vectors; -1 for the right ones */
} secular_basis;

static basis_layout lay_out(linalg_run *run, const merger *m, secular_basis *basis) {
    const int64_t count = m->kept_count;
    int64_t sizes[BOTH + 1] = {0};
    for (int64_t i = 0; i < count; i++) sizes[m->reach[m->kept[i]]]++;
    int64_t next[] = {[UPPER] = 0, [BOTH] = sizes[UPPER], [LOWER] = sizes[UPPER] + sizes[BOTH]};
    basis_layout layout = {TAKE(run, int64_t, count), next[LOWER], next[BOTH],
                           TAKE(run, int64_t, m->n)};
    real *d = TAKE(run, real, count), *w = TAKE(run, real, count);
    for (int64_t i = 0; i < count; i++) {
        const int64_t at = next[m->reach[m->kept[i]]]++;
        layout.columns[at] = m->kept[i];
        d[at] = basis->equation.d[i], w[at] = basis->solution.w[i];
    }
    basis->equation.d = d, basis->solution.w = w;
    plan_moves(m, layout.moved_to);
    return layout;
}

static void fill_columns(linalg_run *run, const void *given, int64_t task) {
    const secular_basis *basis = given;
    const int64_t n = basis->equation.n, first = task * COLUMNS_PER_TASK;
    const real_matrix some =
        BLOCK(basis->vectors, 0, first, n, isobit_min(COLUMNS_PER_TASK, n - first));
    const bool is_right = basis->middle_row < 0;
    secular_vectors(run, &basis->equation, &basis->solution, first, is_right, some);
    if (is_right) return;
    for (int64_t j = 0; j < some.columns; j++) AT(some, basis->middle_row, j) = -1;
    normalize_columns(run, some);
}

/* Replaces some rows of a basis, in which only the layout's columns from `first` to before `end`
 * are not zero. */
static void multiply_rows(linalg_run *run, const merger *m, const basis_layout *layout,
                          real_matrix rows, real_matrix vectors, int64_t first, int64_t end) {
    const workspace_mark mark = run->workspace;
    const size_t bytes = rows.rows * sizeof(real);
    const real_matrix gathered = take_real_matrix(run, rows.rows, end - first);
    for (int64_t i = first; i < end; i++)
        memcpy(COLUMN(gathered, i - first), COLUMN(rows, layout->columns[i]), bytes);
    for (int64_t i = 0; i < m->deflated_count; i++) {
        const int64_t from = m->deflated[i], to = layout->moved_to[from];
        if (to != from) memcpy(COLUMN(rows, to), COLUMN(rows, from), bytes);
    }
    multiply(run, 1, gathered, ISOBIT_AS_IS, BLOCK(vectors, first, 0, end - first, vectors.columns),
             ISOBIT_AS_IS, 0, BLOCK(rows, 0, 0, rows.rows, vectors.columns));
    release(run, mark);
}

static void update_side(linalg_run *run, const merger *m, const basis_layout *layout,
                        const secular_basis *basis, real_matrix side) {
    const int64_t count = m->kept_count, upper = m->middle + 1;
    run_tasks(run, fill_columns, basis, isobit_divide_up(count, COLUMNS_PER_TASK),
              useful_threads(run, (double)(count * count), ELEMENTS_PER_THREAD));
    multiply_rows(run, m, layout, BLOCK(side, 0, 0, upper, side.columns), basis->vectors, 0,
                  layout->upper_end);
    multiply_rows(run, m, layout, BLOCK(side, upper, 0, side.rows - upper, side.columns),
                  basis->vectors, layout->lower_start, count);
}

/* A left vector is B times the right one: d_i times each element, and -1 in the middle. */
static void update_sides(linalg_run *run, const merger *m, const basis_layout *layout,
                         secular_basis basis) {
    basis.vectors = take_real_matrix(run, m->kept_count, m->kept_count);
    basis.middle_row = -1;
    update_side(run, m, layout, &basis, m->v);
    if (!m->u.data) return;
    for (int64_t i = 0; i < m->kept_count; i++) {
        basis.solution.w[i] *= basis.equation.d[i];
        if (layout->columns[i] == m->middle) basis.middle_row = i;
    }
    update_side(run, m, layout, &basis, m->u);
}

/* The middle column is never deflated. Its z, and the gap to the next pole, are raised instead. */
static secular_basis solve_kept(linalg_run *run, const merger *m, real tolerance, real *roots) {
    const int64_t count = m->kept_count;
    real *d = TAKE(run, real, count), *z = TAKE(run, real, count);
    for (int64_t i = 0; i < count; i++) d[i] = m->d[m->kept[i]], z[i] = m->z[m->kept[i]];
    z[0] = with_sign_of(real_greater(real_abs(z[0]), tolerance / 2), z[0]);
    if (count > 1) d[1] = real_greater(d[1], tolerance / 2);
    secular_basis basis = {.equation = {count, d, z, 1, true}};
    basis.solution = find_secular_roots(run, &basis.equation, roots);
    return basis;
}

static const int64_t *merge_orders(linalg_run *run, const merger *m, int64_t *order) {
    const int64_t second = m->middle + 1;
    int64_t *ascending = TAKE(run, int64_t, m->n);
    for (int64_t i = second; i < m->n; i++) order[i] += second;
    merge_ascending(m->d, order, m->middle, order + second, m->n - second, ascending);
    return ascending;
}

void merge_bidiagonals(linalg_run *run, bidiagonal b, int64_t middle, int64_t *order, real_matrix u,
                       real_matrix v) {
    const workspace_mark mark = run->workspace;
    const int64_t n = b.n;
    merger m = {.d = TAKE(run, real, n),
                .z = TAKE(run, real, n + 1),
                .reach = TAKE(run, unsigned char, n + 1),
                .n = n,
                .middle = middle,
                .u = u,
                .v = v,
                .kept = TAKE(run, int64_t, n),
                .deflated = TAKE(run, int64_t, n)};
    const real largest = real_greater(
        largest_part(run, (real_matrix){b.d, n, 1, n}, ISOBIT_PART_ALL), real_abs(b.e[middle]));
    const real scale = normalizing_scale(largest), tolerance = TOLERANCE * (largest * scale);
    for (int64_t j = 0; j < n; j++) m.d[j] = j == middle ? 0 : b.d[j] * scale;
    form_z(run, &m, b.d[middle] * scale, b.e[middle] * scale);
    deflate(run, &m, merge_orders(run, &m, order), tolerance);

    secular_basis basis = solve_kept(run, &m, tolerance, b.d);
    const basis_layout layout = lay_out(run, &m, &basis);
    update_sides(run, &m, &layout, basis);

    for (int64_t i = 0; i < m.kept_count; i++) b.d[i] /= scale, m.kept[i] = i;
    for (int64_t i = 0; i < m.deflated_count; i++) {
        const int64_t from = m.deflated[i], to = m.deflated[i] = layout.moved_to[from];
        b.d[to] = m.d[from] / scale;
    }
    merge_ascending(b.d, m.kept, m.kept_count, m.deflated, m.deflated_count, order);
    release(run, mark);
}
