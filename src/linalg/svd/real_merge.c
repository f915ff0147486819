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

enum {
    PANEL = 32, /* secular vectors that are made together; it decides the bits of undo_merge */
    STRIP = 80  /* rows of a basis that are replaced together, to save memory */
};

/* The rows in which a column of the bases is not zero. The middle row counts as an upper one. */
enum { UPPER = 1, LOWER = 2, BOTH = UPPER | LOWER };

typedef struct column_rotation {
    int64_t to, from;
    rotation by;
} column_rotation;

struct merger {
    real *d, *z; /* by column, and scaled */
    unsigned char *reach;
    int64_t n, middle;
    column_rotation *rotations; /* one that takes column n is V's alone */
    int64_t rotation_count;
    int64_t *kept, kept_count; /* the columns that stay, by ascending d; the first is the middle */
    int64_t *deflated, deflated_count; /* the others, likewise */
    int64_t *moved_to;                 /* for each column, where it will be if it was deflated */
    /* The kept columns as the products take them: those with upper rows alone, both, and lower
     * alone. The equation's poles and the solution's w have that order too. */
    int64_t *columns, upper_end, lower_start;
    secular_equation equation;
    secular_solution solution;
};

/* Moves all of z[from] to z[to], by a rotation of their columns. */
static void gather_z(merger *m, int64_t to, int64_t from) {
    m->reach[to] |= m->reach[from];
    m->rotations[m->rotation_count++] =
        (column_rotation){to, from, make_rotation(m->z[to], m->z[from], &m->z[to])};
}

/* The rows of `v` that meet the middle row of B: the upper half's last, and the lower's first. */
typedef struct facing_rows {
    real_matrix v;
    int64_t upper, lower;
} facing_rows;

static void form_z(merger *m, facing_rows at, real diagonal, real above) {
    for (int64_t j = 0; j < at.v.columns; j++) {
        const bool is_upper = j <= m->middle;
        m->z[j] = is_upper ? diagonal * AT(at.v, at.upper, j) : above * AT(at.v, at.lower, j);
        m->reach[j] = is_upper ? UPPER : LOWER;
    }
    /* The halves' null vectors give the middle column and the whole's null vector. */
    if (at.v.columns > m->n) gather_z(m, m->middle, m->n);
}

static void add_deflated(merger *m, int64_t column) {
    int64_t at = m->deflated_count++;
    for (; at > 0 && m->d[m->deflated[at - 1]] > m->d[column]; at--)
        m->deflated[at] = m->deflated[at - 1];
    m->deflated[at] = column;
}

/* `ascending` lists the columns other than the middle one. */
static void deflate(merger *m, const int64_t *ascending, real tolerance) {
    m->kept[m->kept_count++] = m->middle;
    for (int64_t i = 0; i < m->n - 1; i++) {
        const int64_t j = ascending[i], before = m->kept[m->kept_count - 1];
        if (real_abs(m->z[j]) <= tolerance) {
            add_deflated(m, j);
        } else if (m->kept_count > 1 && m->d[j] - m->d[before] <= tolerance) {
            gather_z(m, j, before);
            add_deflated(m, before);
            m->kept[m->kept_count - 1] = j;
        } else {
            m->kept[m->kept_count++] = j;
        }
    }
}

/* The new vectors take the first columns, so deflated ones there move to the places of kept ones.
 */
static void plan_moves(linalg_run *run, merger *m) {
    m->moved_to = TAKE(run, int64_t, m->n);
    for (int64_t i = 0, free = 0; i < m->deflated_count; i++) {
        const int64_t j = m->moved_to[m->deflated[i]] = m->deflated[i];
        if (j >= m->kept_count) continue;
        while (m->kept[free] < m->kept_count) free++;
        m->moved_to[j] = m->kept[free++];
    }
}

static void lay_out(linalg_run *run, merger *m) {
    const int64_t count = m->kept_count;
    int64_t sizes[BOTH + 1] = {0};
    for (int64_t i = 0; i < count; i++) sizes[m->reach[m->kept[i]]]++;
    int64_t next[] = {[UPPER] = 0, [BOTH] = sizes[UPPER], [LOWER] = sizes[UPPER] + sizes[BOTH]};
    m->columns = TAKE(run, int64_t, count), m->upper_end = next[LOWER], m->lower_start = next[BOTH];
    real *d = TAKE(run, real, count), *w = TAKE(run, real, count);
    for (int64_t i = 0; i < count; i++) {
        const int64_t at = next[m->reach[m->kept[i]]]++;
        m->columns[at] = m->kept[i];
        d[at] = m->equation.d[i], w[at] = m->solution.w[i];
    }
    m->equation.d = d, m->solution.w = w;
}

/* The middle column is never deflated. Its z, and the gap to the next pole, are raised instead. */
static void solve_kept(linalg_run *run, merger *m, real tolerance, real *roots) {
    const int64_t count = m->kept_count;
    real *d = TAKE(run, real, count), *z = TAKE(run, real, count);
    for (int64_t i = 0; i < count; i++) d[i] = m->d[m->kept[i]], z[i] = m->z[m->kept[i]];
    z[0] = with_sign_of(real_greater(real_abs(z[0]), tolerance / 2), z[0]);
    if (count > 1) d[1] = real_greater(d[1], tolerance / 2);
    m->equation = (secular_equation){count, d, z, 1, true};
    m->solution = find_secular_roots(run, &m->equation, roots);
}

static void deflate_in_order(linalg_run *run, merger *m, int64_t *order, real tolerance) {
    const workspace_mark mark = run->workspace;
    const int64_t second = m->middle + 1;
    int64_t *ascending = TAKE(run, int64_t, m->n);
    for (int64_t i = second; i < m->n; i++) order[i] += second;
    merge_ascending(m->d, order, m->middle, order + second, m->n - second, ascending);
    deflate(m, ascending, tolerance);
    release(run, mark);
}

static void store_values(linalg_run *run, const merger *m, real scale, real *d, int64_t *order) {
    const workspace_mark mark = run->workspace;
    int64_t *roots = TAKE(run, int64_t, m->n), *others = roots + m->kept_count;
    for (int64_t i = 0; i < m->kept_count; i++) d[i] /= scale, roots[i] = i;
    for (int64_t i = 0; i < m->deflated_count; i++) {
        others[i] = m->moved_to[m->deflated[i]];
        d[others[i]] = m->d[m->deflated[i]] / scale;
    }
    merge_ascending(d, roots, m->kept_count, others, m->deflated_count, order);
    release(run, mark);
}

/* Gives the whole's values and their order, and leaves in the workspace what the vectors need. */
static const merger *merge_values(linalg_run *run, bidiagonal b, int64_t middle, int64_t *order,
                                  facing_rows facing) {
    const int64_t n = b.n;
    merger *m = TAKE(run, merger, 1);
    *m = (merger){.d = TAKE(run, real, n),
                  .z = TAKE(run, real, n + 1),
                  .reach = TAKE(run, unsigned char, n + 1),
                  .n = n,
                  .middle = middle,
                  .rotations = TAKE(run, column_rotation, n),
                  .kept = TAKE(run, int64_t, n),
                  .deflated = TAKE(run, int64_t, n)};
    const real largest = real_greater(
        largest_part(run, (real_matrix){b.d, n, 1, n}, ISOBIT_PART_ALL), real_abs(b.e[middle]));
    const real scale = normalizing_scale(largest), tolerance = TOLERANCE * (largest * scale);
    for (int64_t j = 0; j < n; j++) m->d[j] = j == middle ? 0 : b.d[j] * scale;
    form_z(m, facing, b.d[middle] * scale, b.e[middle] * scale);
    deflate_in_order(run, m, order, tolerance);
    solve_kept(run, m, tolerance, b.d);
    lay_out(run, m);
    plan_moves(run, m);
    store_values(run, m, scale, b.d, order);
    return m;
}

/* The secular vectors of one side. */
typedef struct secular_basis {
    const merger *m;
    secular_solution solution;
    int64_t middle_row;  /* for the left vectors; -1 for the right ones */
    real_matrix vectors; /* all of them; or with no data, each use makes them anew */
} secular_basis;

static secular_basis right_basis(const merger *m) {
    return (secular_basis){m, m->solution, -1, {0}};
}

/* A left vector is B times the right one: d_i times each element, and -1 in the middle. */
static secular_basis left_basis(linalg_run *run, const merger *m) {
    secular_basis basis = right_basis(m);
    basis.solution.w = TAKE(run, real, m->kept_count);
    for (int64_t i = 0; i < m->kept_count; i++) {
        basis.solution.w[i] = m->solution.w[i] * m->equation.d[i];
        if (m->columns[i] == m->middle) basis.middle_row = i;
    }
    return basis;
}

/* Those from `first` on, in the first columns of `room`. */
static real_matrix make_panel(linalg_run *run, const secular_basis *basis, int64_t first,
                              real_matrix room) {
    const real_matrix panel = BLOCK(room, 0, 0, room.rows, isobit_min(PANEL, room.rows - first));
    const bool is_right = basis->middle_row < 0;
    secular_vectors(run, &basis->m->equation, &basis->solution, first, is_right, panel);
    if (is_right) return panel;
    for (int64_t j = 0; j < panel.columns; j++) AT(panel, basis->middle_row, j) = -1;
    normalize_columns(run, panel);
    return panel;
}

static void store_panel(linalg_run *run, const void *given, int64_t task) {
    const secular_basis *basis = given;
    const real_matrix all = basis->vectors;
    make_panel(run, basis, task * PANEL, BLOCK(all, 0, task * PANEL, all.rows, PANEL));
}

static void rotate_side(linalg_run *run, const merger *m, real_matrix side) {
    for (int64_t i = 0; i < m->rotation_count; i++) {
        const column_rotation turn = m->rotations[i];
        if (turn.from < side.columns) rotate_pair(run, side, turn.to, turn.from, turn.by);
    }
}

static void copy_column(real_matrix from, int64_t i, real_matrix to, int64_t j) {
    memcpy(COLUMN(to, j), COLUMN(from, i), to.rows * sizeof(real));
}

/* Replaces some rows of a rotated side, in which only the kept columns from `first` to before `end`
 * are not zero. */
static void multiply_rows(linalg_run *run, const secular_basis *basis, real_matrix rows,
                          int64_t first, int64_t end) {
    const workspace_mark mark = run->workspace;
    const merger *m = basis->m;
    const int64_t count = m->kept_count;
    const real_matrix gathered = take_real_matrix(run, rows.rows, end - first);
    for (int64_t i = first; i < end; i++) copy_column(rows, m->columns[i], gathered, i - first);
    for (int64_t i = 0; i < m->deflated_count; i++) {
        const int64_t from = m->deflated[i], to = m->moved_to[from];
        if (to != from) copy_column(rows, from, rows, to);
    }
    const real_matrix room = take_real_matrix(run, count, basis->vectors.data ? 0 : PANEL);
    for (int64_t j = 0; j < count;) {
        const real_matrix some =
            basis->vectors.data ? basis->vectors : make_panel(run, basis, j, room);
        multiply(run, 1, gathered, ISOBIT_AS_IS, BLOCK(some, first, 0, end - first, some.columns),
                 ISOBIT_AS_IS, 0, BLOCK(rows, 0, j, rows.rows, some.columns));
        j += some.columns;
    }
    release(run, mark);
}

typedef struct side_job {
    secular_basis basis;
    real_matrix side;
    int64_t height, upper_strips;
} side_job;

static void update_strip(linalg_run *run, const void *given, int64_t strip) {
    const side_job *job = given;
    const merger *m = job->basis.m;
    const bool is_upper = strip < job->upper_strips;
    const int64_t upper = m->middle + 1, end = is_upper ? upper : job->side.rows;
    const int64_t top =
        is_upper ? strip * job->height : upper + (strip - job->upper_strips) * job->height;
    multiply_rows(run, &job->basis,
                  BLOCK(job->side, top, 0, isobit_min(job->height, end - top), job->side.columns),
                  is_upper ? 0 : m->lower_start, is_upper ? m->upper_end : m->kept_count);
}

static void update_side(linalg_run *run, secular_basis basis, real_matrix side, bool saves_memory) {
    const workspace_mark mark = run->workspace;
    const int64_t count = basis.m->kept_count, upper = basis.m->middle + 1;
    const int64_t threads = useful_threads(run, (double)(count * count), ELEMENTS_PER_THREAD);
    rotate_side(run, basis.m, side);
    if (!saves_memory) {
        basis.vectors = take_real_matrix(run, count, count);
        run_tasks(run, store_panel, &basis, isobit_divide_up(count, PANEL), threads);
    }
    const int64_t height = saves_memory ? STRIP : side.rows;
    const side_job job = {basis, side, height, isobit_divide_up(upper, height)};
    run_tasks(run, update_strip, &job,
              job.upper_strips + isobit_divide_up(side.rows - upper, height),
              saves_memory ? threads : 1);
    release(run, mark);
}

void merge_bidiagonals(linalg_run *run, bidiagonal b, int64_t middle, int64_t *order, real_matrix u,
                       real_matrix v) {
    const workspace_mark mark = run->workspace;
    const merger *m = merge_values(run, b, middle, order, (facing_rows){v, middle, middle + 1});
    update_side(run, right_basis(m), v, b.saves_memory);
    if (u.data) update_side(run, left_basis(run, m), u, b.saves_memory);
    release(run, mark);
}

const merger *merge_implicitly(linalg_run *run, bidiagonal b, int64_t middle, int64_t *order,
                               real_matrix left, real_matrix ends) {
    const merger *m = merge_values(run, b, middle, order, (facing_rows){ends, 1, 0});
    const workspace_mark mark = run->workspace;
    for (int64_t j = 0; j < ends.columns; j++) AT(ends, j <= middle, j) = 0;
    const secular_basis bases[] = {left_basis(run, m), right_basis(m)};
    for (int side = 0; side < 2; side++) {
        rotate_side(run, m, side ? ends : left);
        multiply_rows(run, &bases[side], side ? ends : left, 0, m->kept_count);
    }
    release(run, mark);
    return m;
}

void undo_merge(linalg_run *run, const merger *m, real_matrix rows) {
    const workspace_mark mark = run->workspace;
    const int64_t count = m->kept_count;
    const secular_basis basis = right_basis(m);
    const real_matrix kept = take_real_matrix(run, rows.rows, count),
                      room = take_real_matrix(run, count, PANEL);
    for (int64_t j = 0; j < count; j += PANEL) {
        const real_matrix panel = make_panel(run, &basis, j, room);
        multiply(run, 1, BLOCK(rows, 0, j, rows.rows, panel.columns), ISOBIT_AS_IS, panel,
                 ISOBIT_TRANSPOSED, (real)(j > 0), kept);
    }
    for (int64_t i = 0; i < m->deflated_count; i++) {
        const int64_t from = m->deflated[i], to = m->moved_to[from];
        if (to != from) copy_column(rows, to, rows, from);
    }
    for (int64_t i = 0; i < count; i++) copy_column(kept, i, rows, m->columns[i]);
    for (int64_t i = m->rotation_count - 1; i >= 0; i--) {
        const column_rotation turn = m->rotations[i];
        rotate_pair(run, rows, turn.from, turn.to, turn.by);
    }
    release(run, mark);
}
