/* The inverse X from the factors, by X L = L^-T D^-1, a step's columns at a time from the last to
 * the first. Below a block of steps, that is X21 = -X22 L21 L11^-1. */
#include <string.h>

#include "linalg/ldl/ldl.h"
#include "linalg/triangular/triangular.h"

/* One step's columns within a block, whose rows start at `first`. They come with the terms of the
 * rows below the block. Both triangles of `x` are filled in. */
static void border_inverse(linalg_run *run, const ldl_factors *f, int64_t start, int64_t end,
                           span later, int64_t first, matrix l, matrix x) {
    const int64_t size = end - start;
    const int64_t rows[] = {row_of(f, start) - first, row_of(f, end - 1) - first};
    later.first -= first;
    element pivot_inverse[2][2] = {{1, 0}, {0, 1}};
    divide_by_pivot(f, start, pivot_inverse[0], pivot_inverse[1], size, 1);
    for (int64_t r = 0; r < size; r++) {
        const int64_t k = rows[r];
        element *column = &AT(x, later.first, k);
        for (int64_t i = 0; i < later.count; i++) { /* more accurate than adding columns */
            column[i] -=
                mirrored_product(run, f->s.hermitian, later.count,
                                 &AT(x, later.first, later.first + i), &AT(l, later.first, k));
            AT(x, k, later.first + i) = mirror_image(f->s, column[i]);
        }
        for (int64_t c = 0; c <= r; c++) {
            const element within = mirrored_product(run, f->s.hermitian, later.count, column,
                                                    &AT(l, later.first, rows[c]));
            const element value = pivot_inverse[r][c] + (AT(x, k, rows[c]) - within);
            AT(x, rows[c], k) = mirror_image(f->s, value);
            AT(x, k, rows[c]) = r == c ? on_diagonal(f->s, value) : value;
        }
    }
}

static void invert_block(linalg_run *run, const ldl_factors *f, int64_t start, int64_t end) {
    const symmetric s = f->s;
    const workspace_mark mark = run->workspace;
    const span own = rows_between(f, start, end), rest = rows_from(f, end);
    const matrix block = gather_block(run, f, start, end);
    const matrix l11 = rows_in(block, own), l21 = rows_in(block, rest);
    const matrix x11 = take_matrix(run, own.count, own.count);
    if (rest.count) {
        const symmetric x22 = {square_in(s.stored, rest), s.part, s.hermitian};
        const matrix x21 = BLOCK(s.stored, rest.first, own.first, rest.count, own.count);
        multiply_symmetric(run, ISOBIT_LEFT, -1, x22, l21, 0, x21);
        solve_triangular(run, ISOBIT_RIGHT, (triangle){l11, s.part, ISOBIT_AS_IS, true}, x21);
        multiply_part(run, s.part, -1, x21, mirror_reading(s), l21, ISOBIT_AS_IS, 0, x11);
    } else {
        set_diagonal_matrix(x11, 0);
    }
    for (int64_t next = end, place = 0; next > start; next = place) {
        place = next - step_size(f, next - 1);
        border_inverse(run, f, place, next, rows_between(f, next, end), own.first, l11, x11);
    }
    for (int64_t place = start; place < end; place++) {
        const int64_t k = row_of(f, place);
        const span rows = rows_between(f, place, end);
        memcpy(&AT(s.stored, rows.first, k), &AT(x11, rows.first - own.first, k - own.first),
               rows.count * sizeof(element));
    }
    for (int64_t last = end - 1; last >= start; last -= step_size(f, last)) {
        const int64_t partner = row_of(f, partner_row(f, last));
        if (partner != last) exchange_places(run, f, start, last, partner);
    }
    release(run, mark);
}

void invert_ldl(linalg_run *run, const ldl_factors *f) {
    const workspace_mark mark = run->workspace;
    const int64_t *starts = NULL, blocks = cut_into_blocks(run, f, &starts);
    for (int64_t i = blocks; i-- > 0;) invert_block(run, f, starts[i], starts[i + 1]);
    release(run, mark);
}
