/* The merge of divide and conquer: the eigenproblem of D + rho z z^T, deflated as by Dongarra and
 * Sorensen, and the product of its vectors with the halves'. */
#include <string.h>

#include "linalg/eigh/tridiagonal.h"
#include "linalg/rotations.h"
#include "linalg/secular/secular.h"

#define TOLERANCE (2 * REAL_EPSILON) /* relative to the norm */
#define WORK_PER_THREAD 2e5
#define SECULAR_ROWS 16 /* that cost a product as much as making its secular vector does */
enum { MOST_PANEL_ROOTS = 384 };

/* The halves of the rows in which a column is not known to be zero. */
enum { TOP = 1, BOTTOM = 2, BOTH = 3 };

typedef struct column_rotation {
    int64_t kept, deflated;
    rotation by;
} column_rotation;

/* Columns are numbered through both halves. */
typedef struct deflation {
    int64_t kept_count, deflated_count, rotation_count;
    int64_t *kept, *deflated; /* each by ascending value */
    column_rotation *rotations;
    unsigned char *reach;
} deflation;

/* One half of the rows of the columns that reach it: first the kept, and then the deflated. */
typedef struct gathered_half {
    real_matrix columns;
    int64_t *slots; /* by column */
    int64_t kept_count;
} gathered_half;

typedef struct merge {
    int64_t n;
    deflation deflation;
    secular_equation equation;
    secular_solution solution;
    int64_t
        *sources; /* of each value in order: a root, or kept_count plus a deflated one's place */
    gathered_half halves[2];
    real_matrix vectors;
    int64_t first;   /* the number of the value whose vector is the first of `vectors` */
    int64_t *bounds; /* of each panel of values */
} merge;

/* The last row of the first half's vectors, and the first row of the second's. */
static real *take_coupling_vector(linalg_run *run, const solved_halves *halves) {
    const real_matrix top = halves->vectors[0], bottom = halves->vectors[1];
    const real sign = halves->coupling < 0 ? -1 : 1;
    real *z = TAKE(run, real, top.columns + bottom.columns);
    for (int64_t j = 0; j < top.columns; j++) z[j] = AT(top, top.rows - 1, j);
    for (int64_t j = 0; j < bottom.columns; j++) z[top.columns + j] = sign * AT(bottom, 0, j);
    return z;
}

static void add_deflated(deflation *it, const real *d, int64_t column) {
    int64_t at = it->deflated_count++;
    for (; at > 0 && d[it->deflated[at - 1]] > d[column]; at--)
        it->deflated[at] = it->deflated[at - 1];
    it->deflated[at] = column;
}

/* Moves all of z in the last kept column to `column`, which takes its place. */
static void rotate_away(deflation *it, real *d, real *z, int64_t column) {
    const int64_t previous = it->kept[--it->kept_count];
    const rotation by = make_rotation(z[column], z[previous], &z[column]);
    const real moved = by.s * by.s * (d[column] - d[previous]);
    d[column] -= moved, d[previous] += moved;
    it->reach[column] = it->reach[previous] = it->reach[column] | it->reach[previous];
    it->rotations[it->rotation_count++] = (column_rotation){column, previous, by};
    add_deflated(it, d, previous);
}

/* A column is an eigenvector already if its z is negligible, or can be made so by a rotation that
 * leaves a negligible element off the diagonal. */
static void deflate(deflation *it, int64_t n, const int64_t *order, real *d, real *z, real rho,
                    real norm) {
    const real scale = normalizing_scale(norm);
    const real tolerance = real_greater(TOLERANCE * norm, REAL_SMALLEST) * scale;
    for (int64_t i = 0; i < n; i++) {
        const int64_t column = order[i];
        if (rho * scale * real_abs(z[column]) <= tolerance) {
            add_deflated(it, d, column);
            continue;
        }
        if (it->kept_count) {
            const int64_t previous = it->kept[it->kept_count - 1];
            const real x = z[column], y = z[previous], gap = (d[column] - d[previous]) * scale;
            if (real_abs(gap * x * y) <= tolerance * (x * x + y * y)) rotate_away(it, d, z, column);
        }
        it->kept[it->kept_count++] = column;
    }
}

/* Sets all of `it` up to its sources, and replaces the halves' values by those of the whole. */
static void find_values(linalg_run *run, const solved_halves *halves, merge *it) {
    const int64_t n = it->n, cut = halves->vectors[0].columns;
    real *d = halves->d, *z = take_coupling_vector(run, halves);
    int64_t *numbers = TAKE(run, int64_t, n), *order = TAKE(run, int64_t, n);
    deflation *split = &it->deflation;
    *split = (deflation){.kept = TAKE(run, int64_t, n),
                         .deflated = TAKE(run, int64_t, n),
                         .rotations = TAKE(run, column_rotation, n),
                         .reach = TAKE(run, unsigned char, n)};
    for (int64_t j = 0; j < n; j++) numbers[j] = j, split->reach[j] = j < cut ? TOP : BOTTOM;
    merge_ascending(d, numbers, cut, numbers + cut, n - cut, order);
    const real rho = real_abs(halves->coupling);
    const real norm = real_greater(real_greater(-d[order[0]], d[order[n - 1]]), 2 * rho);
    deflate(split, n, order, d, z, rho, norm);

    const int64_t kept = split->kept_count;
    const real scale = normalizing_scale(norm), unit = 1 / scale;
    real *poles = TAKE(run, real, kept), *kept_z = TAKE(run, real, kept);
    real *values = TAKE(run, real, n);
    for (int64_t i = 0; i < kept; i++)
        poles[i] = d[split->kept[i]] * scale, kept_z[i] = z[split->kept[i]];
    it->equation = (secular_equation){kept, poles, kept_z, rho * scale, false};
    it->solution = find_secular_roots(run, &it->equation, values);
    for (int64_t i = 0; i < kept; i++) values[i] *= unit;
    for (int64_t i = kept; i < n; i++) values[i] = d[split->deflated[i - kept]];
    it->sources = order;
    merge_ascending(values, numbers, kept, numbers + kept, n - kept, it->sources);
    for (int64_t j = 0; j < n; j++) d[j] = values[it->sources[j]];
}

/* Orders the kept columns, and with them the rows of the secular vectors, as TOP, BOTH, BOTTOM.
 * Then each half's product takes one stretch of those rows, and no zeros. */
static void group_by_reach(linalg_run *run, merge *it) {
    deflation *split = &it->deflation;
    const int64_t count = split->kept_count;
    int64_t counts[BOTH + 1] = {0};
    for (int64_t i = 0; i < count; i++) counts[split->reach[split->kept[i]]]++;
    int64_t next[] = {[TOP] = 0, [BOTH] = counts[TOP], [BOTTOM] = count - counts[BOTTOM]};
    int64_t *kept = TAKE(run, int64_t, count);
    real *poles = TAKE(run, real, count), *w = TAKE(run, real, count);
    for (int64_t i = 0; i < count; i++) {
        const int64_t to = next[split->reach[split->kept[i]]]++;
        kept[to] = split->kept[i], poles[to] = it->equation.d[i], w[to] = it->solution.w[i];
    }
    split->kept = kept, it->equation.d = poles, it->solution.w = w;
}

static int64_t give_slots(const deflation *split, int half, const int64_t *columns, int64_t count,
                          int64_t next, int64_t *slots) {
    for (int64_t i = 0; i < count; i++) {
        slots[columns[i]] = next;
        next += split->reach[columns[i]] >> half & 1;
    }
    return next;
}

static gathered_half lay_out_half(linalg_run *run, const merge *it, int half, int64_t rows) {
    const deflation *split = &it->deflation;
    int64_t *slots = TAKE(run, int64_t, it->n);
    const int64_t kept = give_slots(split, half, split->kept, split->kept_count, 0, slots);
    const int64_t all =
        give_slots(split, half, split->deflated, split->deflated_count, kept, slots);
    return (gathered_half){take_real_matrix(run, rows, all), slots, kept};
}

/* Zeros for NULL. Columns of one element are common enough to spare them the call. */
static void set_column(real *to, const real *from, int64_t rows) {
    if (rows == 1)
        *to = from ? *from : 0;
    else if (from)
        memcpy(to, from, rows * sizeof(real));
    else
        memset(to, 0, rows * sizeof(real));
}

typedef struct gather_job {
    const merge *merge;
    const solved_halves *halves;
} gather_job;

/* The first half keeps its first rows, and the second its last. */
static void gather_half(linalg_run *run, const void *given, int64_t half) {
    const gather_job *job = given;
    const deflation *split = &job->merge->deflation;
    const gathered_half to = job->merge->halves[half];
    const real_matrix from = job->halves->vectors[half];
    const int64_t rows = to.columns.rows, top = half ? from.rows - rows : 0;
    const int64_t n = job->merge->n, first = half ? n - from.columns : 0;
    for (int64_t j = 0; j < from.columns; j++)
        set_column(COLUMN(to.columns, to.slots[first + j]), &AT(from, top, j), rows);
    for (int64_t j = half ? 0 : from.columns; j < (half ? first : n); j++)
        if (split->reach[j] == BOTH) set_column(COLUMN(to.columns, to.slots[j]), NULL, rows);
    for (int64_t i = 0; i < split->rotation_count; i++) {
        const column_rotation turn = split->rotations[i];
        if (split->reach[turn.deflated] >> half & 1)
            rotate_pair(run, to.columns, to.slots[turn.kept], to.slots[turn.deflated], turn.by);
    }
}

/* The vectors of some roots, from `first` on. */
static void multiply_roots(linalg_run *run, const merge *it, int64_t first, real_matrix to) {
    const int64_t kept = it->equation.n;
    const real_matrix secular = take_real_matrix(run, kept, to.columns);
    secular_vectors(run, &it->equation, &it->solution, first, true, secular);
    for (int half = 0; half < 2; half++) {
        const real_matrix from = it->halves[half].columns;
        const int64_t terms = it->halves[half].kept_count;
        multiply(run, 1, BLOCK(from, 0, 0, from.rows, terms), ISOBIT_AS_IS,
                 BLOCK(secular, half ? kept - terms : 0, 0, terms, to.columns), ISOBIT_AS_IS, 0,
                 BLOCK(to, half ? to.rows - from.rows : 0, 0, from.rows, to.columns));
    }
}

static void store_deflated(const merge *it, int64_t column, real *to) {
    for (int half = 0; half < 2; half++) {
        const gathered_half *from = &it->halves[half];
        const bool reaches = it->deflation.reach[column] >> half & 1;
        set_column(to, reaches ? COLUMN(from->columns, from->slots[column]) : NULL,
                   from->columns.rows);
        to += from->columns.rows;
    }
}

/* The roots' vectors are made side by side, and then move apart to let the deflated ones in. */
static void make_panel(linalg_run *run, const void *given, int64_t panel) {
    const merge *it = given;
    const int64_t kept = it->equation.n, begin = it->bounds[panel], rows = it->vectors.rows;
    const int64_t *sources = it->sources + begin;
    const real_matrix to =
        BLOCK(it->vectors, 0, begin - it->first, rows, it->bounds[panel + 1] - begin);
    int64_t roots = 0, last_root = 0;
    for (int64_t j = 0; j < to.columns; j++)
        if (sources[j] < kept) roots++, last_root = sources[j];
    if (roots) multiply_roots(run, it, last_root + 1 - roots, BLOCK(to, 0, 0, rows, roots));
    for (int64_t j = to.columns - 1; j >= roots; j--) {
        if (sources[j] < kept)
            set_column(COLUMN(to, j), COLUMN(to, --roots), rows);
        else
            store_deflated(it, it->deflation.deflated[sources[j] - kept], COLUMN(to, j));
    }
    advance(run, to.columns * (rows + kept));
}

/* Panels have equal numbers of roots. How they are cut changes no bit. */
static void make_panels(linalg_run *run, merge *it, int64_t end) {
    const int64_t kept = it->equation.n;
    int64_t roots = 0;
    for (int64_t j = it->first; j < end; j++) roots += it->sources[j] < kept;
    const double work = (double)roots * (double)kept * (double)(it->vectors.rows + SECULAR_ROWS);
    const int64_t threads = useful_threads(run, work, WORK_PER_THREAD);
    const int64_t widest = it->vectors.rows > 2 ? MOST_PANEL_ROOTS : MOST_PANEL_ROOTS / 12;
    const int64_t panels = threads * isobit_max(1, isobit_divide_up(roots, threads * widest));
    it->bounds = TAKE(run, int64_t, panels + 1);
    it->bounds[0] = it->first, it->bounds[panels] = end;
    for (int64_t panel = 1, j = it->first, passed = 0; panel < panels; panel++) {
        while (passed < roots * panel / panels) passed += it->sources[j++] < kept;
        it->bounds[panel] = j;
    }
    run_tasks(run, make_panel, it, panels, threads);
}

void merge_halves(linalg_run *run, const solved_halves *halves, eigen_selection *selection,
                  real_matrix vectors) {
    const workspace_mark mark = run->workspace;
    const int64_t n = halves->vectors[0].columns + halves->vectors[1].columns;
    merge it = {.n = n, .vectors = vectors};
    find_values(run, halves, &it);
    if (selection) resolve_selection(selection, n, halves->d), it.first = selection->first;
    if (vectors.data) {
        group_by_reach(run, &it);
        for (int half = 0; half < 2; half++)
            it.halves[half] =
                lay_out_half(run, &it, half, halves->ends_only ? 1 : halves->vectors[half].rows);
        const int64_t threads =
            useful_threads(run, (double)(vectors.rows * n), WORK_PER_THREAD / 20);
        run_tasks(run, gather_half, &(gather_job){&it, halves}, 2, threads);
        make_panels(run, &it, selection ? it.first + selection->count : n);
    }
    release(run, mark);
}
