/* The factorization, a panel at a time. Within a panel, a column gets the updates of the earlier
 * steps only when it is a candidate for a pivot. The rest gets them in one product afterwards. */
#include <string.h>

#include "linalg/ldl/ldl.h"
#include "linalg/vectors.h"

#define PANEL_PLACES (48 / PARTS)                 /* or one more; it decides bits */
#define GROWTH_BALANCE ((real)0.6403882032022076) /* (1 + sqrt(17)) / 8 */

/* The columns of L, and of L D, for the steps so far. Their rows are A's, and are exchanged. */
typedef struct panel {
    const ldl_factors *f;
    matrix l, ld;
    int64_t place; /* the next to eliminate */
} panel;

static void copy_rows(element *to, const element *from, span rows) {
    memcpy(to + rows.first, from + rows.first, rows.count * sizeof(element));
}

void exchange_places(linalg_run *run, const ldl_factors *f, int64_t start, int64_t place,
                     int64_t later) {
    const symmetric s = f->s;
    const matrix a = s.stored;
    const int64_t k = row_of(f, place), r = row_of(f, later);
    const span before = rows_between(f, start, place), between = rows_between(f, place + 1, later);
    const span after = rows_from(f, later + 1);
    swap_rows(BLOCK(a, 0, before.first, a.rows, before.count), k, r);
    swap_elements(&AT(a, k, k), &AT(a, r, r));
    AT(a, r, k) = mirror_image(s, AT(a, r, k));
    for (int64_t i = between.first; i < between.first + between.count; i++) {
        const element kept = mirror_image(s, AT(a, i, k));
        AT(a, i, k) = mirror_image(s, AT(a, r, i)), AT(a, r, i) = kept;
    }
    swap_vectors(run, after.count, &AT(a, after.first, k), &AT(a, after.first, r));
}

/* The column of a place, as the panel's steps have left it. */
static void form_column(linalg_run *run, const panel *at, int64_t place, element *column) {
    const symmetric s = at->f->s;
    const int64_t k = row_of(at->f, place);
    const span in_row = rows_between(at->f, at->place, place), rows = rows_from(at->f, at->place);
    for (int64_t i = in_row.first; i < in_row.first + in_row.count; i++)
        column[i] = mirror_image(s, AT(s.stored, k, i));
    copy_rows(column, COLUMN(s.stored, k), rows_from(at->f, place));
    element factors[PANEL_PLACES];
    for (int64_t j = 0; j < at->l.columns; j++) factors[j] = mirror_image(s, AT(at->ld, k, j));
    if (at->l.columns) add_columns(run, -1, rows_in(at->l, rows), factors, column + rows.first);
    column[k] = on_diagonal(s, column[k]);
}

typedef struct step {
    int64_t size, partner; /* a place */
} step;

/* Leaves the step's columns after those of L D, before any exchange. */
static step choose_step(linalg_run *run, const panel *at) {
    const ldl_factors *f = at->f;
    const int64_t k = row_of(f, at->place);
    const span rows = rows_from(f, at->place), others = rows_from(f, at->place + 1);
    const step in_place = {1, at->place};
    element *column = COLUMN(at->ld, at->l.columns), *rival = COLUMN(at->ld, at->l.columns + 1);
    form_column(run, at, at->place, column);
    if (others.count == 0) return in_place;
    const int64_t r = others.first + largest_index(run, others.count, column + others.first);
    const real diagonal = taxicab_modulus(column[k]), largest = taxicab_modulus(column[r]);
    if (!(diagonal < GROWTH_BALANCE * largest)) return in_place;

    form_column(run, at, row_of(f, r), rival);
    const element rival_diagonal = rival[r];
    rival[k] = mirror_image(f->s, column[r]); /* its own may have been rounded to zero */
    rival[r] = 0;
    const real rival_largest =
        taxicab_modulus(rival[rows.first + largest_index(run, rows.count, rival + rows.first)]);
    rival[r] = rival_diagonal;
    if (diagonal > 0 && diagonal >= GROWTH_BALANCE * largest * (largest / rival_largest))
        return in_place;
    if (!(taxicab_modulus(rival_diagonal) >= GROWTH_BALANCE * rival_largest))
        return (step){2, row_of(f, r)};
    copy_rows(column, rival, rows);
    return (step){1, row_of(f, r)};
}

/* Whether the pivot is neither zero nor NaN. */
static bool eliminate_one(linalg_run *run, const panel *at) {
    const int64_t k = row_of(at->f, at->place);
    const span rest = rows_from(at->f, at->place + 1);
    const element *column = COLUMN(at->ld, at->l.columns), pivot = column[k];
    element *multipliers = COLUMN(at->l, at->l.columns);
    if (pivot == 0)
        copy_rows(multipliers, column, rest);
    else
        find_multipliers(run, rest.count, column + rest.first, NULL, 0, 0, pivot,
                         multipliers + rest.first);
    AT(at->f->s.stored, k, k) = pivot;
    copy_rows(COLUMN(at->f->s.stored, k), multipliers, rest);
    return taxicab_modulus(pivot) > 0;
}

/* A row of multipliers times the pivot is that row of the columns, so this solves by its transpose.
 */
static void eliminate_two(linalg_run *run, const panel *at) {
    const symmetric s = at->f->s;
    const int64_t k = row_of(at->f, at->place), next = row_of(at->f, at->place + 1);
    const span rest = rows_from(at->f, at->place + 2);
    const element *x = COLUMN(at->ld, at->l.columns), *y = x + at->ld.leading;
    element *first = COLUMN(at->l, at->l.columns), *second = first + at->l.leading;
    const pair_inverse by = invert_pair(x[k], x[next], mirror_image(s, x[next]), y[next]);
    find_multipliers(run, rest.count, x + rest.first, y + rest.first, by.p, by.t, by.l,
                     first + rest.first);
    find_multipliers(run, rest.count, y + rest.first, x + rest.first, by.q, by.t, by.u,
                     second + rest.first);
    AT(s.stored, k, k) = x[k], AT(s.stored, next, k) = x[next], AT(s.stored, next, next) = y[next];
    copy_rows(COLUMN(s.stored, k), first, rest);
    copy_rows(COLUMN(s.stored, next), second, rest);
}

static bool take_step(linalg_run *run, panel *at) {
    const ldl_factors *f = at->f;
    const step chosen = choose_step(run, at);
    const int64_t last = at->place + chosen.size - 1, partner = row_of(f, chosen.partner);
    at->ld.columns = at->l.columns + chosen.size;
    if (chosen.partner != last) {
        exchange_places(run, f, last, last, chosen.partner);
        swap_rows(at->l, row_of(f, last), partner);
        swap_rows(at->ld, row_of(f, last), partner);
    }
    f->pivots[row_of(f, at->place)] = f->pivots[row_of(f, last)] =
        chosen.size == 1 ? partner + 1 : -(partner + 1);
    bool is_regular = true;
    if (chosen.size == 1)
        is_regular = eliminate_one(run, at);
    else
        eliminate_two(run, at);
    at->l.columns += chosen.size, at->place += chosen.size;
    return is_regular;
}

int64_t factor_ldl(linalg_run *run, const ldl_factors *f) {
    const int64_t n = f->s.stored.rows, width = isobit_min(n, PANEL_PLACES + 1);
    const workspace_mark mark = run->workspace;
    panel at = {f, take_matrix(run, n, width), take_matrix(run, n, width), 0};
    int64_t info = 0;
    while (at.place < n) {
        for (at.l.columns = 0; at.l.columns < PANEL_PLACES && at.place < n;)
            if (!take_step(run, &at) && !info) info = row_of(f, at.place - 1) + 1;
        const span rest = rows_from(f, at.place);
        multiply_part(run, f->s.part, -1, rows_in(at.l, rest), ISOBIT_AS_IS, rows_in(at.ld, rest),
                      mirror_reading(f->s), 1, square_in(f->s.stored, rest));
    }
    release(run, mark);
    return info;
}
