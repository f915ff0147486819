#include "linalg/qr/rows.h"

#include "linalg/qr/blocks.h"
#include "linalg/qr/reflectors.h"

void factor_lq(linalg_run *run, matrix a, element *tau) {
    const int64_t m = a.rows;
    const workspace_mark mark = run->workspace;
    const matrix room = take_matrix(run, a.columns, isobit_min(m, LQ_PANEL));
    for (int64_t first = 0; first < m; first += LQ_PANEL) {
        const int64_t count = isobit_min(LQ_PANEL, m - first), length = a.columns - first;
        const matrix panel = BLOCK(a, first, first, count, length);
        const matrix turned = BLOCK(room, 0, 0, length, count);
        copy_matrix(run, panel, ISOBIT_ADJOINT, turned);
        factor_qr(run, turned, tau + first);
        copy_matrix(run, turned, ISOBIT_ADJOINT, panel);
        apply_reflectors(run, ISOBIT_RIGHT, false, turned, tau + first,
                         BLOCK(a, first + count, first, m - first - count, length));
    }
    release(run, mark);
}

matrix reduce_to_l(linalg_run *run, matrix a, element *tau, bool keeps_q) {
    const int64_t m = a.rows;
    factor_lq(run, a, tau);
    const matrix stored = BLOCK(a, 0, 0, m, m), l = keeps_q ? take_matrix(run, m, m) : stored;
    if (keeps_q) copy_matrix(run, stored, ISOBIT_AS_IS, l);
    for (int64_t j = 1; j < m; j++) set_diagonal_matrix(BLOCK(l, 0, j, j, 1), 0);
    return l;
}

void apply_row_reflectors(linalg_run *run, bool adjoint, matrix rows, const element *tau,
                          matrix c) {
    if (rows.rows == 0) return;
    const workspace_mark mark = run->workspace;
    const int64_t turned = isobit_max(32, block_width(isobit_min(c.rows, c.columns))); /* at once */
    const matrix room = take_matrix(run, rows.columns, isobit_min(rows.rows, turned));
    const int64_t last = (rows.rows - 1) / turned * turned;
    for (int64_t done = 0; done <= last; done += turned) {
        const int64_t first = adjoint ? done : last - done;
        const int64_t count = isobit_min(turned, rows.rows - first);
        const matrix v = BLOCK(room, 0, 0, rows.columns - first, count);
        copy_matrix(run, BLOCK(rows, first, first, count, v.rows), ISOBIT_ADJOINT, v);
        apply_reflectors(run, ISOBIT_LEFT, adjoint, v, tau + first,
                         BLOCK(c, first, 0, v.rows, c.columns));
    }
    release(run, mark);
}
