/* Aggressive early deflation, after Braman, Byers and Mathias. When a trailing window is brought to
 * the Schur form, the one element that joins it to the rest spreads to a column, the spike. An
 * eigenvalue has converged if, moved to the end, it has a negligible part of that. */
#include "linalg/eig/blocks.h"
#include "linalg/qr/reflectors.h"

/* The search ends after this many eigenvalues in a row have failed. It fixes the bits. */
#define MOST_FAILURES 12

#define PRODUCT_LENGTH 512 /* the rows or columns of one product, which bounds its workspace */

static bool has_converged(const schur_problem *window, real joint, int64_t start, int64_t size) {
    eigenvalue value = block_eigenvalue(window->h, start, size);
    real magnitude = real_abs(value.re) + real_abs(value.im);
    real share = real_greater(taxicab_modulus(AT(window->z, 0, start)),
                              taxicab_modulus(AT(window->z, 0, start + size - 1)));
    return joint * share <=
           real_greater(NEGLIGIBLE, REAL_EPSILON * (magnitude == 0 ? joint : magnitude));
}

static bool move_to_end(linalg_run *run, const schur_problem *window, int64_t start, int64_t size,
                        int64_t end) {
    while (start + size < end) {
        int64_t lower = block_size_from(window->h, start + size);
        if (!swap_blocks(run, window, start, size, lower)) return false;
        start += lower;
    }
    return true;
}

/* Gathers the converged eigenvalues at the end, and returns the number of the others. */
static int64_t sort_out_converged(linalg_run *run, const schur_problem *window, real joint) {
    int64_t remaining = window->h.rows;
    for (int64_t untried = remaining, failures = 0; untried > 0 && failures < MOST_FAILURES;) {
        int64_t size = block_size_before(window->h, untried);
        untried -= size;
        if (!move_to_end(run, window, untried, size, remaining)) break;
        if (has_converged(window, joint, remaining - size, size))
            remaining -= size, failures = 0;
        else
            failures += size;
    }
    return remaining;
}

/* `bordered` is the window after a first row and column, which takes the spike. */
static void restore_hessenberg(linalg_run *run, matrix bordered, matrix z, element joint,
                               int64_t remaining) {
    for (int64_t i = 0; i < remaining; i++)
        AT(bordered, i + 1, 0) = times(conjugate(AT(z, 0, i)), joint);
    if (remaining < 2) return;
    const span active = {0, remaining + 1};
    element *tau = TAKE(run, element, remaining);
    reduce_to_hessenberg(run, bordered, active, tau);
    apply_reflectors(run, ISOBIT_RIGHT, false, hessenberg_reflectors(bordered, active), tau,
                     BLOCK(z, 0, 0, z.rows, remaining));
    clear_reflectors(bordered, active);
}

/* C = Z^H C, or C Z. */
static void transform(linalg_run *run, isobit_side side, matrix z, matrix c) {
    const bool is_left = side == ISOBIT_LEFT;
    const int64_t length = is_left ? c.columns : c.rows;
    const int64_t parts = isobit_divide_up(length, PRODUCT_LENGTH);
    for (int64_t i = 0; i < parts; i++) {
        const workspace_mark mark = run->workspace;
        int64_t at = i * length / parts, count = (i + 1) * length / parts - at;
        matrix part = is_left ? BLOCK(c, 0, at, c.rows, count) : BLOCK(c, at, 0, count, c.columns);
        matrix copy = take_matrix(run, part.rows, part.columns);
        copy_matrix(run, part, ISOBIT_AS_IS, copy);
        if (is_left)
            multiply(run, 1, z, ISOBIT_ADJOINT, copy, ISOBIT_AS_IS, 0, part);
        else
            multiply(run, 1, copy, ISOBIT_AS_IS, z, ISOBIT_AS_IS, 0, part);
        release(run, mark);
    }
}

static void transform_outside(linalg_run *run, const schur_problem *p, span active, matrix z) {
    const int64_t size = z.columns, top = active.end - size, first = first_kept_row(p, active);
    const int64_t after = end_of_kept_columns(p, active) - active.end;
    transform(run, ISOBIT_RIGHT, z, BLOCK(p->h, first, top, top - first, size));
    if (after) transform(run, ISOBIT_LEFT, z, BLOCK(p->h, top, active.end, size, after));
    transform(run, ISOBIT_RIGHT, z, BLOCK(p->z, 0, top, p->z.rows, size));
}

int64_t deflate_early(linalg_run *run, const schur_problem *p, span active, int64_t size,
                      eigenvalue *shifts) {
    const int64_t top = active.end - size;
    const matrix block = BLOCK(p->h, top, top, size, size);
    const bool is_joined = top > active.start;
    if (!is_joined && !p->whole)
        return iterate_small(run, &(schur_problem){block, BLOCK(block, 0, 0, 0, size), false}) ? -1
                                                                                               : 0;
    const workspace_mark mark = run->workspace;
    const matrix bordered = take_matrix(run, size + 1, size + 1);
    const schur_problem window = {BLOCK(bordered, 1, 1, size, size), take_matrix(run, size, size),
                                  true};
    set_diagonal_matrix(bordered, 0);
    set_diagonal_matrix(window.z, 1);
    copy_matrix(run, block, ISOBIT_AS_IS, window.h);
    int64_t remaining = iterate_to_schur_form(run, &window, (span){0, size}) ? -1 : 0;
    if (remaining == 0 && is_joined) {
        element *joint = &AT(p->h, top, top - 1);
        remaining = sort_out_converged(run, &window, taxicab_modulus(*joint));
        read_eigenvalues(window.h, (span){0, remaining}, shifts);
        if (remaining < size) {
            restore_hessenberg(run, bordered, window.z, *joint, remaining);
            *joint = AT(bordered, 1, 0);
        }
    }
    if (remaining >= 0 && remaining < size) {
        copy_matrix(run, window.h, ISOBIT_AS_IS, block);
        transform_outside(run, p, active, window.z);
    }
    release(run, mark);
    return remaining;
}
