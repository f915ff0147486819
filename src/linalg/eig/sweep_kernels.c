/* A stage of a sweep. Outside its window the reflectors are applied as they are, to strips that
 * stay in L1. That takes fewer operations than their product would, and runs at about GEMM's rate.
 */
#include "linalg/eig/chase.h"

void VARIANT(isobit_chase_chain)(linalg_run *run, const chain_stage *stage, matrix h) {
    const workspace_mark mark = run->workspace;
    const span window = stage_window(stage);
    const int64_t top = window.start, size = window.end - top;
    const matrix block = BLOCK(h, top, top, size, size);
    const matrix rows = take_padded_copy(run, block, ISOBIT_TRANSPOSED);
    const chase_area area = {by_rows(rows), size, {0, size}, {0}};
    for (int64_t b = 0; b < stage->bulges; b++) {
        const span steps = bulge_steps(stage, b);
        if (steps.start == steps.end) continue;
        chase_bulge(&area, (span){steps.start - top, steps.end - top},
                    steps.start == stage->active.start ? &stage->shifts[b] : NULL,
                    stage->reflectors + b * stage->steps);
    }
    copy_matrix(run, rows, ISOBIT_TRANSPOSED, block);
    release(run, mark);
}

/* Enough vectors of rows to hide the latency of a step. */
#define STRIP_VECTORS (REGISTERS >= 32 ? 6 : 3)
#define STRIP_ROWS (STRIP_VECTORS * PER_VECTOR)

/* Each step loads one column, and stores one. */
INLINE void reflect_along_strip(const short_reflector *reflectors, int64_t count, int vectors,
                                element *column, int64_t leading) {
    vec x[STRIP_VECTORS][BULGE_ROWS];
    UNROLL(v, vectors) {
        UNROLL(j, BULGE_SHIFTS) {
            x[v][j] = vload((real *)(column + j * leading + v * PER_VECTOR));
        }
    }
    for (int64_t k = 0; k < count; k++, column += leading) {
        const vector_reflector r = spread_reflector(&reflectors[k]);
        const element *entering = column + BULGE_SHIFTS * leading;
        UNROLL(v, vectors) {
            x[v][BULGE_SHIFTS] = vload((const real *)(entering + v * PER_VECTOR));
            reflect_vectors(&r, BULGE_ROWS, x[v]);
            vstore((real *)(column + v * PER_VECTOR), x[v][0]);
            UNROLL(j, BULGE_SHIFTS) {
                x[v][j] = x[v][j + 1];
            }
        }
    }
    UNROLL(v, vectors) {
        UNROLL(j, BULGE_SHIFTS) {
            vstore((real *)(column + j * leading + v * PER_VECTOR), x[v][j]);
        }
    }
}

INLINE void prefetch_columns(matrix a, int64_t start, int64_t end) {
    for (int64_t j = start; j < isobit_min(end, a.columns); j++) {
        for (int64_t i = 0; i < a.rows; i += PER_LINE) __builtin_prefetch(&AT(a, i, j), 1, 2);
        __builtin_prefetch(&AT(a, a.rows - 1, j), 1, 2);
    }
}

/* Meanwhile it fetches `next`. */
static void reflect_strip(const chain_stage *stage, matrix strip, matrix next) {
    const int64_t top = stage_window(stage).start;
    const int64_t share = next.rows ? isobit_divide_up(next.columns, stage->bulges) : 0;
    for (int64_t b = 0; b < stage->bulges; b++) {
        const span steps = bulge_steps(stage, b);
        const short_reflector *reflectors = stage->reflectors + b * stage->steps;
        const int64_t count = steps.end - steps.start;
        prefetch_columns(next, b * share, (b + 1) * share);
        if (count == 0) continue;
        element *first = COLUMN(strip, steps.start - top);
        if (STRIP_VECTORS > 3 && strip.rows <= 3 * PER_VECTOR)
            reflect_along_strip(reflectors, count, 3, first, strip.leading);
        else
            reflect_along_strip(reflectors, count, STRIP_VECTORS, first, strip.leading);
    }
}

static matrix strip_of(matrix c, isobit_side side, int64_t at) {
    const int64_t length = side == ISOBIT_LEFT ? c.columns : c.rows;
    if (at >= length) return (matrix){0};
    const int64_t count = isobit_min(STRIP_ROWS, length - at);
    return side == ISOBIT_LEFT ? BLOCK(c, 0, at, c.rows, count) : BLOCK(c, at, 0, count, c.columns);
}

/* Columns that are a multiple of this apart compete for a few sets of L1. */
#define CONFLICTING_BYTES 1024

/* In a copy, a column of zeros after the strip lets a real bulge's last step be like the others. */
void VARIANT(isobit_apply_chain)(linalg_run *run, const chain_stage *stage, isobit_side side,
                                 matrix c) {
    const workspace_mark mark = run->workspace;
    const bool is_left = side == ISOBIT_LEFT;
    const int64_t size = is_left ? c.rows : c.columns, length = is_left ? c.columns : c.rows;
    const isobit_reading reading = is_left ? ISOBIT_ADJOINT : ISOBIT_AS_IS;
    const bool in_place = !is_left && stage_window(stage).end < stage->active.end &&
                          c.leading * sizeof(element) % CONFLICTING_BYTES;
    matrix strip = {TAKE(run, element, (size + 1) * STRIP_ROWS), 0, size, STRIP_ROWS};
    memset(COLUMN(strip, size), 0, STRIP_ROWS * sizeof(element));
    for (int64_t at = 0; at < length; at += STRIP_ROWS) {
        const matrix part = strip_of(c, side, at), next = strip_of(c, side, at + STRIP_ROWS);
        strip.rows = isobit_min(STRIP_ROWS, length - at);
        if (in_place && strip.rows == STRIP_ROWS) {
            reflect_strip(stage, part, next);
            continue;
        }
        if (strip.rows < STRIP_ROWS) memset(strip.data, 0, size * STRIP_ROWS * sizeof(element));
        copy_matrix(run, part, reading, strip);
        reflect_strip(stage, strip, next);
        copy_matrix(run, strip, reading, part);
    }
    release(run, mark);
}
