/* Lines whose terms lie apart. Lanes hold neighbouring lines, and a band of them goes through a
 * few terms at a time, so that memory is read in long stretches. */
#include "backends/simd/maps/line_ops.h"

#define BAND (4096 / (int64_t)sizeof(real))

INLINE void add_rows(line_op op, int rows, const real *x, int64_t step, int64_t count,
                     const vec *shifts, vec *results) {
    KEEP_ROLLED
    for (; count > 0; count -= LANES, x += LANES, shifts++, results++) {
        vec result = *results, shift = op >= LINE_SUM_OF_EXPS ? *shifts : vzero();
        if (count >= LANES)
            UNROLL(r, rows) result = combine(op, result, vload(x + r * step), shift);
        else
            UNROLL(r, rows) result = combine(op, result, vload_part(x + r * step, count), shift);
        *results = result;
    }
}

/* Up to BAND lines, over `length` terms that lie `step` apart. */
INLINE void reduce_band_by(line_op op, const real *x, int64_t length, int64_t step, int64_t count,
                           const real *shifts, real *to) {
    const int rows = op == LINE_SUM_OF_EXPS ? 1 : 8;
    vec results[BAND / LANES], shift[BAND / LANES];
    for (int64_t i = 0; i < count; i += LANES) {
        results[i / LANES] = start_of(op);
        if (op >= LINE_SUM_OF_EXPS) shift[i / LANES] = load_some(shifts + i, count - i);
    }
    for (; length >= rows; length -= rows, x += rows * step)
        add_rows(op, rows, x, step, count, shift, results);
    for (; rows > 1 && length > 0; length--, x += step)
        add_rows(op, 1, x, step, count, shift, results);
    for (int64_t i = 0; i < count; i += LANES)
        store_some(to + i, vcanonical(results[i / LANES]), count - i);
}

#define BAND_CASE(OP, ...)                                                                         \
    case LINE_##OP: reduce_band_by(LINE_##OP, x, length, step, count, shifts, to); break;
static void reduce_band(line_op op, const real *x, int64_t length, int64_t step, int64_t count,
                        const real *shifts, real *to) {
    switch (op) { EACH_LINE_OP(BAND_CASE) }
}

/* A unit is one run of a band. */
typedef struct job {
    const lines *of;
    line_op op;
    const real *shifts;
    real *to; /* outer x runs x inner */
    int64_t runs, band, bands, units, task_units;
} job;

static void reduce_units(const void *given, int64_t task, isobit_worker *worker) {
    const job *it = given;
    const int64_t inner = it->of->inner, end = isobit_min((task + 1) * it->task_units, it->units);
    for (int64_t unit = task * it->task_units; unit < end; unit++) {
        int64_t first = unit % it->bands * it->band, run = unit / it->bands % it->runs,
                slab = unit / it->bands / it->runs;
        int64_t length = isobit_min(ISOBIT_RUN, it->of->length - run * ISOBIT_RUN),
                count = isobit_min(it->band, inner - first);
        reduce_band(it->op, it->of->x + (slab * it->of->length + run * ISOBIT_RUN) * inner + first,
                    length, inner, count, it->shifts ? it->shifts + slab * inner + first : NULL,
                    it->to + (slab * it->runs + run) * inner + first);
        if (!isobit_advance(worker, length * count)) return;
    }
}

/* Adding from +0 is starting from the first term, since no run of these sums is -0. */
static void combine_runs(const job *it, real *y) {
    const line_op op = op_for_runs(it->op);
    const int64_t inner = it->of->inner;
    for (int64_t slab = 0; slab < it->of->outer; slab++) {
        for (int64_t first = 0; first < inner; first += BAND) {
            real *runs = it->to + slab * it->runs * inner + first;
            int64_t count = isobit_min(BAND, inner - first), groups = 0;
            for (int64_t run = 0; run < it->runs; run += ISOBIT_RUN, groups++) /* in place */
                reduce_band(op, runs + run * inner, isobit_min(ISOBIT_RUN, it->runs - run), inner,
                            count, NULL, runs + groups * inner);
            reduce_band(op, runs, groups, inner, count, NULL, y + slab * inner + first);
        }
    }
}

isobit_status reduce_spaced(const lines *it, line_op op, const real *shifts, real *y,
                            int64_t threads, isobit_context *context) {
    int64_t runs = isobit_divide_up(it->length, ISOBIT_RUN);
    int64_t bands =
        isobit_max(isobit_divide_up(it->inner, BAND), isobit_divide_up(threads, it->outer * runs));
    job work = {it,     op,
                shifts, runs > 1 ? it->runs : y,
                runs,   .band = isobit_round_up(isobit_divide_up(it->inner, bands), LINE)};
    work.bands = isobit_divide_up(it->inner, work.band);
    work.units = it->outer * runs * work.bands;
    work.task_units = isobit_divide_up(work.units, threads == 1 ? 1 : 4 * threads);
    isobit_status status = isobit_run_tasks(
        context, reduce_units, &work, isobit_divide_up(work.units, work.task_units), threads, 0);
    if (!status && runs > 1) combine_runs(&work, y);
    return status;
}
