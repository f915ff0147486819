/* The Hermitian matrix times a vector, fused with a rank-2 update. Each element below the squares
 * on the diagonal is read once, and serves both its row and its column. */
#define ANY_FMA_FORM
#include "linalg/eigh/tridiagonalize.h"
#include "numerics/vector/elements.h"

/* The columns that go down together, without and with an update. They decide no rounding. */
#define READ_GROUP (VECTOR_IS_LINE ? QUARTET : ISOBIT_IS_SCALAR ? 1 : QUARTET / PARTS)
#define UPDATE_GROUP (VECTOR_IS_LINE ? QUARTET / PARTS : ISOBIT_IS_SCALAR ? 1 : 2 / PARTS)

typedef struct column_state {
    multiplier x, of_v, of_w;
    line_sum sum;
} column_state;

/* One line of each column of a group. The square on the diagonal serves its columns alone. */
INLINE void sweep_line(const hermitian_sweep *sweep, element *columns, int64_t row, int group,
                       bool update, column_state *states, element *y, bool serve_rows) {
    UNROLL(part, LINE_VECTORS) {
        const int64_t i = row + part * PER_VECTOR;
        const vec x = vload((const real *)(sweep->x + i));
        const vec v = update ? vload((const real *)(sweep->v + i)) : x;
        const vec w = update ? vload((const real *)(sweep->w + i)) : x;
        vec total = serve_rows ? vload((const real *)(y + i)) : x;
        UNROLL(c, group) {
            real *place = (real *)(columns + c * sweep->a.leading + i);
            vec a = vload(place);
            if (update) {
                /* The change is mostly the smaller, so the element is rounded once. */
                a += vadd_product(vadd_product(vzero(), states[c].of_v, v), states[c].of_w, w);
                vstore(place, a);
            } else {
                PIN(a);
            }
            add_to_line(&states[c].sum, part, a, x);
            if (serve_rows) total = vadd_product(total, states[c].x, a);
        }
        if (serve_rows) vstore((real *)(y + i), total);
    }
}

/* Leaves in `terms` a line for each part of each column's sum. */
INLINE void sweep_group(const hermitian_sweep *sweep, int64_t j, int group, bool update, element *y,
                        vec *terms) {
    column_state states[QUARTET];
    UNROLL(c, group) {
        states[c] = (column_state){.x = vmultiplier(sweep->x[j + c])};
        if (!update) continue;
        states[c].of_v = vmultiplier(conjugate(sweep->w[j + c]));
        states[c].of_w = vmultiplier(conjugate(sweep->v[j + c]));
    }
    element *columns = COLUMN(sweep->a, j);
    sweep_line(sweep, columns, stair_top(j), group, update, states, y, false);
    for (int64_t row = stair_top(j) + STAIR; row < sweep->a.rows; row += STAIR)
        sweep_line(sweep, columns, row, group, update, states, y, true);
    UNROLL(c, group) {
        UNROLL(part, LINE_VECTORS) {
            vec *to = terms + c * PARTS * LINE_VECTORS + part;
            to[0] = states[c].sum.straight[part];
            if (PARTS == 2) to[LINE_VECTORS] = vconjugate(states[c].sum.crossed[part]);
        }
    }
}

/* Adds neighbours until each of LINE lines is one number, and adds those to a line of y. */
INLINE void add_folded(vec terms[LINE * LINE_VECTORS], element *y) {
    UNROLL(level, BY_PRECISION(4, 3)) {
        for (int i = 0; i < LINE * LINE_VECTORS >> (level + 1); i++)
            terms[i] = veven(terms[2 * i], terms[2 * i + 1]) + vodd(terms[2 * i], terms[2 * i + 1]);
    }
    UNROLL(part, LINE_VECTORS) {
        vstore((real *)y + part * LANES, vload((real *)y + part * LANES) + terms[part]);
    }
}

INLINE void sweep_stair(const hermitian_sweep *sweep, int64_t top, int group, bool update,
                        element *y) {
    vec terms[LINE * LINE_VECTORS];
    const int64_t first = sweep->first & -QUARTET;
    KEEP_ROLLED
    for (int64_t j = top; j < top + STAIR; j += group) {
        vec *own = terms + (j - top) * PARTS * LINE_VECTORS;
        if (j >= first && j < sweep->a.columns) {
            sweep_group(sweep, j, group, update, y, own);
            continue;
        }
        UNROLL(i, group * PARTS * LINE_VECTORS) {
            own[i] = vzero();
        }
    }
    add_folded(terms, y + top);
}

void VARIANT(isobit_sweep_hermitian)(const hermitian_sweep *given, int64_t start, int64_t end,
                                     element *y) {
    const hermitian_sweep sweep = *given;
    for (int64_t i = start; i < sweep.a.rows; i += PER_VECTOR) vstore((real *)(y + i), vzero());
    for (int64_t at = 0; start + at < end; at += STAIR) {
        const int64_t top = sweep.backwards ? end - STAIR - at : start + at;
        if (sweep.v)
            sweep_stair(&sweep, top, UPDATE_GROUP, true, y);
        else
            sweep_stair(&sweep, top, READ_GROUP, false, y);
    }
}
