/* Complex dot products. As in dot.c, lanes hold different runs of one, or one of each of a batch.
 */
#include "backends/simd/gemm/complex_lanes.h"
#include "backends/simd/gemm/routes.h"

/* The lanes of one operand, and the distance between their terms. */
typedef struct operand {
    const element *base;
    int64_t step;
    lane_offsets lanes;
} operand;

/* (xr yr, xi yi) and (xr yi, xi yr), for each element. */
typedef struct chains {
    vec straight, crossed;
} chains;

INLINE void add_term(chains *sums, vec x, vec y) {
    sums->straight = vfma(x, y, sums->straight);
    sums->crossed = vfma(x, vswap_pairs(y), sums->crossed);
}

/* Continues the chains with terms `l` to `end`. Lanes read too briefly each for the CPU's own
 * prefetcher, so what lies `ahead` of them is fetched. */
INLINE chains add_terms(chains sums, const operand *x, const operand *y, int64_t l, int64_t end,
                        int64_t ahead) {
    const int64_t lines_end = x->step == 1 && y->step == 1 ? end - (end - l) % PER_LINE : l;
    KEEP_ROLLED
    for (; l < lines_end; l += PER_LINE) {
        vec xs[PER_LINE], ys[PER_LINE];
        load_line_across(x->base + l, &x->lanes, xs);
        load_line_across(y->base + l, &y->lanes, ys);
        UNROLL(i, PER_LINE) add_term(&sums, xs[i], ys[i]);
        if (!ahead) continue;
        UNROLL(i, PER_VECTOR) {
            __builtin_prefetch(x->base + ahead + l * PER_VECTOR + i * PER_LINE, 0, 2);
            __builtin_prefetch(y->base + ahead + l * PER_VECTOR + i * PER_LINE, 0, 2);
        }
    }
    KEEP_ROLLED
    for (; l < end; l++)
        add_term(&sums, load_across(x->base + l * x->step, &x->lanes),
                 load_across(y->base + l * y->step, &y->lanes));
    return sums;
}

static chains continue_chains(chains sums, const operand *x, const operand *y, int64_t l,
                              int64_t end) {
    return add_terms(sums, x, y, l, end, 0);
}

/* A lane's sums, by the part of x, as emit_sums takes them. */
INLINE element sums_of_lane(const chains *sums, int64_t lane, int x_part) {
    const real same = sums->straight[PARTS * lane + x_part];
    const real other = sums->crossed[PARTS * lane + x_part];
    return x_part ? make_element(other, same) : make_element(same, other);
}

INLINE void add_lanes(element totals[PARTS], const chains *sums, int64_t first, int64_t end) {
    for (int64_t lane = first; lane < end; lane++)
        UNROLL(part, PARTS) totals[part] += sums_of_lane(sums, lane, (int)part);
}

INLINE operand runs_of(const element *base, int64_t step, int64_t runs) {
    return (operand){base, step, spread_lanes(ISOBIT_RUN * step, runs)};
}

/* Up to PER_VECTOR runs, of which the last may be short. Its lane is read when it ends, and then
 * repeats the first. */
static void add_runs(element totals[PARTS], const element *x, int64_t x_step, const element *y,
                     int64_t y_step, int64_t terms) {
    const int64_t whole = terms / ISOBIT_RUN, rest = terms % ISOBIT_RUN;
    operand xs = runs_of(x, x_step, whole + 1), ys = runs_of(y, y_step, whole + 1);
    const chains early = continue_chains((chains){vzero(), vzero()}, &xs, &ys, 0, rest);
    xs = runs_of(x, x_step, whole), ys = runs_of(y, y_step, whole);
    const chains late = continue_chains(early, &xs, &ys, rest, ISOBIT_RUN);
    add_lanes(totals, &late, 0, whole);
    if (rest) add_lanes(totals, &early, whole, whole + 1);
}

static void add_adjacent_runs(element totals[PARTS], const element *x, const element *y) {
    const operand xs = runs_of(x, 1, PER_VECTOR), ys = runs_of(y, 1, PER_VECTOR);
    const chains sums =
        add_terms((chains){vzero(), vzero()}, &xs, &ys, 0, ISOBIT_RUN, PER_VECTOR * ISOBIT_RUN);
    add_lanes(totals, &sums, 0, PER_VECTOR);
}

static void add_lone_run(element totals[PARTS], const element *x, int64_t x_step, const element *y,
                         int64_t y_step, int64_t terms) {
    real sums[PARTS][PARTS] = {{0}};
    for (int64_t l = 0; l < terms; l++)
        UNROLL(i, PARTS)
            UNROLL(j, PARTS) {
                sums[i][j] = scalar_fma(((const real *)(x + l * x_step))[i],
                                        ((const real *)(y + l * y_step))[j], sums[i][j]);
            }
    UNROLL(i, PARTS) totals[i] += make_element(sums[i][0], sums[i][1]);
}

/* -0 plus the first run is that run. */
static void multiply_one(const isobit_product *p) {
    const int64_t x_step = p->a_strides.column, y_step = p->b_strides.row;
    element totals[PARTS + PER_VECTOR] = {0};
    totals[0] = totals[1] = make_element((real)-0.0, (real)-0.0);
    for (int64_t l = 0; l < p->k; l += PER_VECTOR * ISOBIT_RUN) {
        const element *x = (const element *)p->a + l * x_step;
        const element *y = (const element *)p->b + l * y_step;
        const int64_t terms = isobit_min(PER_VECTOR * ISOBIT_RUN, p->k - l);
        if (terms <= ISOBIT_RUN)
            add_lone_run(totals, x, x_step, y, y_step, terms);
        else if (terms == PER_VECTOR * ISOBIT_RUN && x_step == 1 && y_step == 1)
            add_adjacent_runs(totals, x, y);
        else
            add_runs(totals, x, x_step, y, y_step, terms);
    }
    destination to = final_destination(p);
    emit_sums(&to, 0, totals, PARTS, 1, 1);
}

void route_dot(const isobit_product *p, const gemm_blocking *blocking, isobit_worker *worker) {
    (void)blocking;
    for (int64_t i = 0; i < p->m; i++)
        for (int64_t j = 0; j < p->n; j++) {
            isobit_product one = *p;
            isobit_select_block(&one, i, 1, j, 1);
            multiply_one(&one);
        }
    isobit_advance(worker, p->m * p->n * p->k);
}

void route_dots(const isobit_product *p, const gemm_blocking *blocking, isobit_worker *worker) {
    (void)blocking;
    const int64_t x_lane = p->a_strides.batch, y_lane = p->b_strides.batch;
    destination to = final_destination(p);
    if (p->batch > 1) to.out_column = p->c_strides.batch;
    to.low = -ISOBIT_UNBOUNDED, to.high = ISOBIT_UNBOUNDED;
    for (int64_t first = 0; first < p->batch; first += PER_VECTOR) {
        const int64_t count = isobit_min(PER_VECTOR, p->batch - first);
        const operand x = {(const element *)p->a + first * x_lane, 1, spread_lanes(x_lane, count)};
        const operand y = {(const element *)p->b + first * y_lane, 1, spread_lanes(y_lane, count)};
        chains total = {vsplat((real)-0.0), vsplat((real)-0.0)};
        for (int64_t l = 0; l < p->k; l += ISOBIT_RUN) {
            chains run = continue_chains((chains){vzero(), vzero()}, &x, &y, l,
                                         isobit_min(l + ISOBIT_RUN, p->k));
            total.straight += run.straight, total.crossed += run.crossed;
        }
        const vmask is_imaginary = (vec)(signs_of_part(1) | (vmask)vsplat(1)) < vzero();
        const vec sums[PARTS] = {vselect(is_imaginary, vswap_pairs(total.crossed), total.straight),
                                 vselect(is_imaginary, total.straight, vswap_pairs(total.crossed))};
        emit_sums(&to, first, (const element *)sums, PARTS * PER_VECTOR, 1, count);
        if (!isobit_advance(worker, count * p->k)) return;
    }
}
