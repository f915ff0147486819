/* Eigenvectors in batches, from the last to the first, since a batch needs no later column of Z. */
#include "linalg/eig/eigenvectors.h"

#include <string.h>

#include "linalg/eig/blocks.h"
#include "linalg/vectors.h"

/* These fix the bits. */
#define BATCH_COLUMNS 64
#define LARGEST_TINY 4
#define PANEL_ROWS 32

/* About `most` rows before `end`, in whole blocks. */
static span rows_before(matrix t, int64_t end, int64_t most) {
    int64_t start = isobit_max(0, end - most);
    return (span){start - (start && block_size_from(t, start - 1) == 2), end};
}

static substitution prepare_batch(linalg_run *run, matrix t, span batch) {
    int64_t count = 0;
    for (int64_t i = batch.start; i < batch.end; i += block_size_from(t, i)) count++;
    const int64_t room = isobit_round_up(count, SUBSTITUTION_GROUP),
                  total = room * (3 + 2 * batch.end);
    real *re = TAKE(run, real, total), *im = re + room, *starts = im + room;
    memset(re, 0, total * sizeof(real));
    for (int64_t lane = 0, i = batch.start; lane < count; lane++, i += block_size_from(t, i)) {
        eigenvalue value = block_eigenvalue(t, i, block_size_from(t, i));
        re[lane] = value.re, im[lane] = value.im, starts[lane] = (real)i;
    }
    const matrix x = {(element *)(starts + room), 2 * count / PARTS, batch.end, 2 * room / PARTS};
    return (substitution){t, count, re, im, starts, x};
}

/* Drops the imaginary parts of real vectors, which leaves a row of x for each column of the batch.
 */
static matrix pack_vectors(const substitution *s, span batch) {
    const matrix x = s->x;
    int64_t kept = 0;
    for (int64_t from = 0; PARTS == 1 && from < x.rows; from++) {
        if (from % 2 && s->im[from / 2] == 0) continue;
        for (int64_t i = 0; kept < from && i < x.columns; i++) AT(x, kept, i) = AT(x, from, i);
        kept++;
    }
    return BLOCK(x, 0, 0, batch.end - batch.start, x.columns);
}

/* Of the columns of Z that X has, the last become those of Z X^T. */
static void transform_back(linalg_run *run, matrix z, matrix x) {
    const matrix vectors = take_matrix(run, z.rows, x.rows);
    multiply(run, 1, BLOCK(z, 0, 0, z.rows, x.columns), ISOBIT_AS_IS, x, ISOBIT_TRANSPOSED, 0,
             vectors);
    copy_matrix(run, vectors, ISOBIT_AS_IS, BLOCK(z, 0, x.columns - x.rows, z.rows, x.rows));
}

static void transform_tiny(matrix z, matrix x) {
    for (int64_t i = 0; i < z.rows; i++) {
        element row[LARGEST_TINY] = {0};
        for (int64_t k = 0; k < z.rows; k++) row[k] = AT(z, i, k);
        for (int64_t j = 0; j < z.rows; j++) {
            element sum = 0;
            for (int64_t k = 0; k < z.rows; k++) sum += times(row[k], AT(x, j, k));
            AT(z, i, j) = sum;
        }
    }
}

static void find_batch(linalg_run *run, matrix t, matrix z, span batch) {
    const workspace_mark mark = run->workspace;
    const substitution s = prepare_batch(run, t, batch);
    for (span rows = {batch.end, batch.end}; rows.start > 0;) {
        rows = rows_before(t, rows.start, PANEL_ROWS);
        const int64_t height = rows.end - rows.start, solved = batch.end - rows.end;
        if (solved)
            multiply(run, 1, BLOCK(s.x, 0, rows.end, s.x.rows, solved), ISOBIT_AS_IS,
                     BLOCK(t, rows.start, rows.end, height, solved), ISOBIT_TRANSPOSED, 0,
                     BLOCK(s.x, 0, rows.start, s.x.rows, height));
        substitute(run, &s, rows);
    }
    const matrix x = pack_vectors(&s, batch);
    if (z.rows <= LARGEST_TINY)
        transform_tiny(z, x);
    else
        transform_back(run, z, x);
    release(run, mark);
}

static void reverse_columns(linalg_run *run, matrix z) {
    for (int64_t j = 0; j < z.columns / 2; j++)
        swap_vectors(run, z.rows, COLUMN(z, j), COLUMN(z, z.columns - 1 - j));
}

/* T^H with its rows and columns reversed, which is a Schur form again. */
static void flip(matrix t) {
    const int64_t last = t.rows - 1;
    for (int64_t j = 0; j <= last; j++) {
        for (int64_t i = 0; i <= isobit_min(j + 1, last - j); i++) {
            element held = AT(t, i, j);
            AT(t, i, j) = conjugate(AT(t, last - j, last - i));
            AT(t, last - j, last - i) = conjugate(held);
        }
    }
}

/* The left vectors are the right ones of the flipped form. Reversing a real pair's columns turns x
 * to i conj(x), which is the vector that is wanted. */
void find_eigenvectors(linalg_run *run, isobit_side side, matrix t, matrix z) {
    if (side == ISOBIT_LEFT) {
        flip(t);
        reverse_columns(run, z);
    }
    for (span batch = {t.rows, t.rows}; batch.start > 0;) {
        batch = rows_before(t, batch.start, BATCH_COLUMNS);
        find_batch(run, t, z, batch);
    }
    if (side == ISOBIT_LEFT) reverse_columns(run, z);
}
