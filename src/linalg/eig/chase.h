/* Chases one bulge through a small Hessenberg matrix, for kernels.
 *
 * The matrix is stored by rows, since most of the work is on the rows right of the bulge. The bulge
 * itself stays in registers, so the next reflector never waits for that work. */
#ifndef ISOBIT_LINALG_EIG_CHASE_H
#define ISOBIT_LINALG_EIG_CHASE_H

#include <string.h>

#include "linalg/eig/blocks.h"
#include "linalg/eig/short_reflector.h"

/* A copy whose columns are padded with zeros to an odd number of whole cache lines. */
static inline matrix take_padded_copy(linalg_run *run, matrix a, isobit_reading reading) {
    int64_t lines = isobit_divide_up(a.rows, PER_LINE) | 1;
    matrix copy = {TAKE(run, element, lines * PER_LINE * a.columns), a.rows, a.columns,
                   lines * PER_LINE};
    for (int64_t j = 0; j < a.columns; j++)
        vstore((real *)&AT(copy, (a.rows - 1) & -PER_VECTOR, j), vzero());
    copy_matrix(run, a, reading, copy);
    return copy;
}

typedef struct chase_area {
    strided_matrix h; /* by_rows of a padded copy */
    int64_t end;      /* of the active block */
    span kept;        /* the first row to update, and the end of the columns */
    matrix z;         /* a padded copy too */
} chase_area;

/* Before step k: the rows from k on, in the columns from k - 1 on. */
typedef struct bulge {
    element columns[BULGE_ROWS][BULGE_ROWS];
} bulge;

/* A multiple of the first column of the shifts' polynomial in the block from k on. */
INLINE void first_column(strided_matrix h, int64_t k, const bulge_shifts *shifts,
                         element x[BULGE_ROWS]) {
    element first = ENTRY(h, k, k) - shifts->first, below = ENTRY(h, k + 1, k);
#if ISOBIT_IS_COMPLEX
    x[0] = first, x[1] = below;
#else
    real second = ENTRY(h, k, k) - shifts->second, imaginary = shifts->imaginary;
    real size = real_greater(real_abs(second) + real_abs(imaginary) + real_abs(below), NEGLIGIBLE);
    below /= size;
    x[0] = below * ENTRY(h, k, k + 1) + first * (second / size) + imaginary * (imaginary / size);
    x[1] = below * (first + (ENTRY(h, k + 1, k + 1) - shifts->second));
    x[2] = below * ENTRY(h, k + 2, k + 1);
#endif
}

/* Moves a bulge from the matrix to registers; with `shifts`, starts one. */
INLINE bulge lift_bulge(const chase_area *area, int64_t k, const bulge_shifts *shifts) {
    bulge b = {0};
    UNROLL(j, BULGE_ROWS) {
        UNROLL(i, BULGE_ROWS) {
            if (k + i >= area->end || k + j > area->end || (shifts && (j == 0 || i > j))) continue;
            b.columns[j][i] = ENTRY(area->h, k + i, k + j - 1);
            if (i > j) ENTRY(area->h, k + i, k + j - 1) = 0;
        }
    }
    if (shifts) first_column(area->h, k, shifts, b.columns[0]);
    return b;
}

INLINE void park_bulge(const chase_area *area, int64_t k, const bulge *b) {
    UNROLL(j, BULGE_ROWS) {
        UNROLL(i, BULGE_ROWS) {
            if (k + i < area->end && k + j <= area->end)
                ENTRY(area->h, k + i, k + j - 1) = b->columns[j][i];
        }
    }
}

INLINE void reflect_in_memory(const vector_reflector *r, int order, element *x, int64_t stride,
                              const vmask *kept) {
    vec v[BULGE_ROWS];
    UNROLL(i, order) {
        v[i] = vload((real *)(x + i * stride));
    }
    reflect_vectors(r, order, v);
    UNROLL(i, order) {
        vstore((real *)(x + i * stride), kept ? (vec)((vmask)v[i] & *kept) : v[i]);
    }
}

/* In whole aligned vectors. What the first one covers of the bulge, and left of it, becomes 0. */
INLINE void reflect_rows_after_bulge(const chase_area *area, int64_t k, int order,
                                     const short_reflector *r) {
    const vector_reflector spread = spread_reflector(r);
    const int64_t skipped = (k + order) & (PER_VECTOR - 1);
    const vmask kept = vlane_numbers() >= vsplat((real)(skipped * PARTS));
    element *row = &ENTRY(area->h, k, 0);
    if (k + order >= area->kept.end) return;
    reflect_in_memory(&spread, order, row + k + order - skipped, area->h.down, &kept);
    for (int64_t j = k + order - skipped + PER_VECTOR; j < area->kept.end; j += PER_VECTOR)
        reflect_in_memory(&spread, order, row + j, area->h.down, NULL);
}

INLINE void reflect_columns_above_bulge(const chase_area *area, int64_t k, int order,
                                        const short_reflector *r) {
    for (int64_t i = area->kept.start; i < k; i++)
        reflect_elements(r, order, &ENTRY(area->h, i, k), 1);
    const vector_reflector spread = spread_reflector(r);
    for (int64_t i = 0; i < area->z.rows; i += PER_VECTOR)
        reflect_in_memory(&spread, order, &AT(area->z, i, k), area->z.leading, NULL);
}

/* Applies `right` to the bulge, which moves on by a step, and gives what it leaves in row k. */
INLINE void move_bulge(const chase_area *area, int64_t k, int order, const short_reflector *right,
                       bulge *b, element finished[BULGE_ROWS]) {
    element block[BULGE_ROWS][BULGE_ROWS + 1] = {{0}}; /* by columns, from (k, k) */
    const short_reflector left = for_columns(*right);
    UNROLL(j, order) {
        UNROLL(i, order) {
            block[j][i] = j < BULGE_SHIFTS ? b->columns[j + 1][i] : ENTRY(area->h, k + i, k + j);
        }
        reflect_elements(&left, order, block[j], 1);
    }
    if (k + order < area->end) block[order - 1][order] = ENTRY(area->h, k + order, k + order - 1);
    UNROLL(i, order + 1) {
        element row[BULGE_ROWS];
        UNROLL(j, order) {
            row[j] = block[j][i];
        }
        reflect_elements(right, order, row, 1);
        UNROLL(j, order) {
            *(i ? &b->columns[j][i - 1] : &finished[j]) = row[j];
        }
    }
}

typedef struct step {
    short_reflector reflector;
    element image; /* of the bulge's first column */
} step;

INLINE step plan_step(const bulge *b) {
    step next = {0};
    next.reflector = make_short_reflector(b->columns[0], &next.image);
    return next;
}

/* The next step is planned before the loops, so that its root and divisions overlap them. */
INLINE void take_step(const chase_area *area, int64_t k, int order, bool is_first, bool is_last,
                      bulge *b, step *planned) {
    const step now = *planned;
    const short_reflector left = for_columns(now.reflector);
    element finished[BULGE_ROWS];
    move_bulge(area, k, order, &now.reflector, b, finished);
    if (!is_last) *planned = plan_step(b);
    reflect_rows_after_bulge(area, k, order, &left);
    if (!is_first) ENTRY(area->h, k, k - 1) = now.image;
    UNROLL(j, order) {
        ENTRY(area->h, k, k + j) = finished[j];
    }
    reflect_columns_above_bulge(area, k, order, &now.reflector);
}

/* Takes `steps`, of a new bulge if `shifts` is given. Stores the reflectors if `record` is. */
INLINE void chase_bulge(const chase_area *area, span steps, const bulge_shifts *shifts,
                        short_reflector *record) {
    bulge b = lift_bulge(area, steps.start, shifts);
    step planned = plan_step(&b);
    int64_t k = steps.start;
    for (; k < isobit_min(steps.end, area->end - BULGE_SHIFTS); k++) {
        if (record) record[k - steps.start] = planned.reflector;
        take_step(area, k, BULGE_ROWS, shifts && k == steps.start, k + 1 == steps.end, &b,
                  &planned);
    }
    if (BULGE_ROWS > 2 && k < steps.end) {
        if (record) record[k - steps.start] = planned.reflector;
        take_step(area, k, 2, false, true, &b, &planned);
    }
    park_bulge(area, steps.end, &b);
}

#endif
