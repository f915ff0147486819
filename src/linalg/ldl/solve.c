/* Solutions from the factors: by their columns for a few right-hand sides, and else by blocks. */
#include <string.h>

#include "linalg/ldl/ldl.h"
#include "linalg/triangular/triangular.h"
#include "linalg/vectors.h"

#define FEW_SIDES 4 /* it decides bits */

void divide_by_pivot(const ldl_factors *f, int64_t place, element *x0, element *x1, int64_t count,
                     int64_t stride) {
    const symmetric s = f->s;
    const int64_t k = row_of(f, place);
    const element pivot = on_diagonal(s, AT(s.stored, k, k));
    if (step_size(f, place) == 1) {
        for (int64_t j = 0; j < count; j++) x0[j * stride] = over(x0[j * stride], pivot);
        return;
    }
    const int64_t next = row_of(f, place + 1);
    const element off = AT(s.stored, next, k);
    const pair_inverse by =
        invert_pair(pivot, mirror_image(s, off), off, on_diagonal(s, AT(s.stored, next, next)));
    for (int64_t j = 0; j < count; j++) {
        const element y0 = x0[j * stride], y1 = x1[j * stride];
        x0[j * stride] = over(times(by.t, times(by.p, y0) - y1), by.l);
        x1[j * stride] = over(times(by.t, times(by.q, y1) - y0), by.u);
    }
}

static void divide_by_pivots(const ldl_factors *f, matrix b) {
    for (int64_t place = 0, size = 0; place < b.rows; place += size) {
        size = step_size(f, place);
        divide_by_pivot(f, place, b.data + row_of(f, place), b.data + row_of(f, place + size - 1),
                        b.columns, b.leading);
    }
}

static void sweep_forward(linalg_run *run, const ldl_factors *f, matrix b) {
    for (int64_t place = 0, end = 0; place < b.rows; place = end) {
        end = place + step_size(f, place);
        const span rest = rows_from(f, end);
        swap_rows(b, row_of(f, end - 1), partner_row(f, place));
        for (int64_t k = 0; rest.count && place < end; place++) {
            k = row_of(f, place);
            for (int64_t j = 0; j < b.columns; j++)
                add_scaled(run, rest.count, -AT(b, k, j), &AT(f->s.stored, rest.first, k),
                           &AT(b, rest.first, j));
        }
        advance(run, rest.count * b.columns);
    }
}

static void sweep_backward(linalg_run *run, const ldl_factors *f, matrix b) {
    for (int64_t end = b.rows, start = 0; end > 0; end = start) {
        start = end - step_size(f, end - 1);
        const span rest = rows_from(f, end);
        for (int64_t place = start; rest.count && place < end; place++) {
            const int64_t k = row_of(f, place);
            for (int64_t j = 0; j < b.columns; j++)
                AT(b, k, j) -=
                    mirrored_product(run, f->s.hermitian, rest.count,
                                     &AT(f->s.stored, rest.first, k), &AT(b, rest.first, j));
        }
        swap_rows(b, row_of(f, end - 1), partner_row(f, start));
        advance(run, rest.count * b.columns);
    }
}

int64_t cut_into_blocks(linalg_run *run, const ldl_factors *f, const int64_t **starts) {
    const int64_t n = f->s.stored.rows;
    int64_t *list = TAKE(run, int64_t, n / STEP_BLOCK + 2), count = 0;
    for (int64_t place = 0; place < n; place += step_size(f, place))
        if (count == 0 || place >= list[count - 1] + STEP_BLOCK) list[count++] = place;
    list[count] = n;
    *starts = list;
    return count;
}

matrix gather_block(linalg_run *run, const ldl_factors *f, int64_t start, int64_t end) {
    const span own = rows_between(f, start, end);
    const matrix block = take_matrix(run, f->s.stored.rows, own.count);
    for (int64_t place = start, next = 0; place < end; place = next) {
        next = place + step_size(f, place);
        const span earlier = rows_between(f, start, place), rest = rows_from(f, next);
        const int64_t last = row_of(f, next - 1), partner = partner_row(f, place);
        if (partner != last)
            swap_rows(BLOCK(block, 0, earlier.first - own.first, block.rows, earlier.count), last,
                      partner);
        for (; place < next; place++) {
            const int64_t k = row_of(f, place);
            AT(block, last, k - own.first) = 0;
            memcpy(&AT(block, rest.first, k - own.first), &AT(f->s.stored, rest.first, k),
                   rest.count * sizeof(element));
        }
    }
    return block;
}

/* A block's exchanges, or their inverse. */
static void exchange_rows(const ldl_factors *f, int64_t start, int64_t end, bool backward,
                          matrix b) {
    int64_t rows[STEP_BLOCK + 1], partners[STEP_BLOCK + 1], count = 0;
    for (int64_t place = start; place < end; place++) {
        place += step_size(f, place) - 1;
        rows[count] = row_of(f, place), partners[count] = partner_row(f, place);
        count += rows[count] != partners[count];
    }
    for (int64_t j = 0; j < b.columns; j++)
        for (int64_t turn = 0; turn < count; turn++) {
            const int64_t i = backward ? count - 1 - turn : turn;
            swap_elements(&AT(b, rows[i], j), &AT(b, partners[i], j));
        }
}

static void sweep_block(linalg_run *run, const ldl_factors *f, const int64_t bounds[2],
                        bool backward, matrix b) {
    const workspace_mark mark = run->workspace;
    const span own = rows_between(f, bounds[0], bounds[1]), rest = rows_from(f, bounds[1]);
    const matrix block = gather_block(run, f, bounds[0], bounds[1]);
    const isobit_reading reading = backward ? mirror_reading(f->s) : ISOBIT_AS_IS;
    const triangle t = {rows_in(block, own), f->s.part, reading, true};
    if (backward) {
        multiply(run, -1, rows_in(block, rest), reading, rows_in(b, rest), ISOBIT_AS_IS, 1,
                 rows_in(b, own));
        solve_triangular(run, ISOBIT_LEFT, t, rows_in(b, own));
        exchange_rows(f, bounds[0], bounds[1], true, b);
    } else {
        exchange_rows(f, bounds[0], bounds[1], false, b);
        solve_triangular(run, ISOBIT_LEFT, t, rows_in(b, own));
        multiply(run, -1, rows_in(block, rest), reading, rows_in(b, own), ISOBIT_AS_IS, 1,
                 rows_in(b, rest));
    }
    release(run, mark);
}

void solve_ldl(linalg_run *run, const ldl_factors *f, matrix b) {
    if (b.columns == 0) return;
    if (b.columns <= FEW_SIDES) {
        sweep_forward(run, f, b);
        divide_by_pivots(f, b);
        sweep_backward(run, f, b);
        return;
    }
    const workspace_mark mark = run->workspace;
    const int64_t *starts = NULL, blocks = cut_into_blocks(run, f, &starts);
    for (int64_t i = 0; i < blocks; i++) sweep_block(run, f, starts + i, false, b);
    divide_by_pivots(f, b);
    for (int64_t i = blocks; i-- > 0;) sweep_block(run, f, starts + i, true, b);
    release(run, mark);
}
