/* First each run is reduced, with a vector's lanes on different runs or lines; then the runs of
 * each line are combined in order. */
#include "backends/simd/maps/lines.h"

#define STRIP (4 * LANES) /* neighbouring lines that are followed together */

typedef struct job {
    lines of;
    line_op op;
    const real *shifts;
    real *to; /* outer x runs x inner */
    int64_t runs, units, task_units;
    bool across_runs; /* with adjacent terms: the lanes are runs of one line, not one run of several
                       */
} job;

#define START_OF_FOLD(MEMBER, name, ...)                                                           \
    if (op == LINE_##MEMBER) return empty_##name();
INLINE vec start_of(line_op op) {
    ISOBIT_EXACT_FOLDS(START_OF_FOLD)
    return vzero();
}

#define COMBINE_FOLD(MEMBER, name, ...)                                                            \
    if (op == LINE_##MEMBER) return fold_##name(so_far, x);
INLINE vec combine(line_op op, vec so_far, vec x, vec shift) {
    ISOBIT_EXACT_FOLDS(COMBINE_FOLD)
    if (op == LINE_SUM) return so_far + x;
    vec centred = x - shift;
    if (op == LINE_SUM_OF_EXPS) return so_far + map_exp(centred);
    return so_far + centred * centred;
}

/* Up to STRIP neighbouring lines, over `length` terms that lie `step` apart. */
INLINE void reduce_strip(line_op op, const real *x, int64_t length, int64_t step, int64_t count,
                         const real *shifts, real *to) {
    vec results[STRIP / LANES], shift[STRIP / LANES];
    int64_t vectors = isobit_divide_up(count, LANES);
    for (int64_t v = 0; v < vectors; v++) {
        results[v] = start_of(op);
        shift[v] =
            op >= LINE_SUM_OF_EXPS ? load_some(shifts + v * LANES, count - v * LANES) : vzero();
    }
    for (; length > 0; length--, x += step) {
        KEEP_ROLLED
        for (int64_t v = 0; v < vectors; v++)
            results[v] =
                combine(op, results[v], load_some(x + v * LANES, count - v * LANES), shift[v]);
    }
    for (int64_t v = 0; v < vectors; v++)
        store_some(to + v * LANES, vcanonical(results[v]), count - v * LANES);
}

/* Up to LANES stretches of adjacent terms, `stride` apart. They are transposed into a strip. */
static void transpose_stretches(const real *x, int64_t stride, int64_t count, int64_t length,
                                real *strip) {
    int64_t l = 0;
    for (; count == LANES && l + CHUNK <= length; l += CHUNK) {
        vec terms[CHUNK];
        vload_transposed(x + l, stride, terms);
        UNROLL(c, CHUNK) {
            vstore(strip + (l + c) * STRIP, terms[c]);
        }
    }
    for (int64_t i = 0; i < count; i++)
        for (int64_t rest = l; rest < length; rest++)
            strip[rest * STRIP + i] = x[i * stride + rest];
}

#define STRIP_CASE(OP, ...)                                                                        \
    case LINE_##OP: reduce_strip(LINE_##OP, x, length, step, count, shifts, to); break;
static void reduce_strip_by(line_op op, const real *x, int64_t length, int64_t step, int64_t count,
                            const real *shifts, real *to) {
    switch (op) {
        ISOBIT_EXACT_FOLDS(STRIP_CASE)
        STRIP_CASE(SUM, )
        STRIP_CASE(SUM_OF_EXPS, )
        STRIP_CASE(SUM_OF_SQUARES, )
    }
}

/* Stretch i starts at term `term + i * term_step` of line `line + i * line_step`. */
typedef struct stretches {
    int64_t line, line_step, term, term_step, count, length;
} stretches;

static void reduce_stretches(const job *it, stretches at, const real *shifts, real *to) {
    real strip[ISOBIT_RUN * STRIP];
    if (it->of.strided) {
        for (int64_t i = 0; i < at.count; i++) VARIANT_FOR(isobit_load_elements, scalar)
        (isobit_terms_of(it->of.strided, at.line + i * at.line_step, at.term + i * at.term_step,
                         at.length),
         strip + i, STRIP);
    } else {
        const real *x = it->of.x + at.line * it->of.length + at.term;
        int64_t stride = at.line_step * it->of.length + at.term_step;
        for (int64_t i = 0; i < at.count; i += LANES)
            transpose_stretches(x + i * stride, stride, isobit_min(LANES, at.count - i), at.length,
                                strip + i);
    }
    reduce_strip_by(it->op, strip, at.length, STRIP, at.count, shifts, to);
}

/* A unit is a strip of neighbouring lines, and one of their runs. */
static int64_t reduce_spaced_unit(const job *it, int64_t unit) {
    int64_t inner = it->of.inner, strips = isobit_divide_up(inner, STRIP);
    int64_t first = unit % strips * STRIP, run = unit / strips % it->runs,
            slab = unit / strips / it->runs;
    int64_t length = isobit_min(ISOBIT_RUN, it->of.length - run * ISOBIT_RUN),
            count = isobit_min(STRIP, inner - first);
    reduce_strip_by(it->op, it->of.x + (slab * it->of.length + run * ISOBIT_RUN) * inner + first,
                    length, inner, count, it->shifts ? it->shifts + slab * inner + first : NULL,
                    it->to + (slab * it->runs + run) * inner + first);
    return length * count;
}

/* A unit is one run of each of STRIP lines. */
static int64_t reduce_short_unit(const job *it, int64_t unit) {
    int64_t first = unit / it->runs * STRIP, run = unit % it->runs;
    int64_t length = isobit_min(ISOBIT_RUN, it->of.length - run * ISOBIT_RUN),
            count = isobit_min(STRIP, it->of.outer - first);
    real results[STRIP];
    reduce_stretches(it, (stretches){first, 1, run * ISOBIT_RUN, 0, count, length},
                     it->shifts ? it->shifts + first : NULL, results);
    for (int64_t i = 0; i < count; i++) it->to[(first + i) * it->runs + run] = results[i];
    return length * count;
}

/* A unit is STRIP runs of one line. A last run that is short goes alone. */
static int64_t reduce_long_unit(const job *it, int64_t unit) {
    int64_t strips = isobit_divide_up(it->runs, STRIP), line = unit / strips,
            run = unit % strips * STRIP;
    int64_t terms = isobit_min(STRIP * ISOBIT_RUN, it->of.length - run * ISOBIT_RUN),
            whole = terms / ISOBIT_RUN;
    int64_t last = (run + whole) * ISOBIT_RUN, rest = terms % ISOBIT_RUN;
    real shifts[STRIP], *to = it->to + line * it->runs + run;
    for (int64_t i = 0; i < STRIP; i++) shifts[i] = it->shifts ? it->shifts[line] : 0;
    reduce_stretches(it, (stretches){line, 0, run * ISOBIT_RUN, ISOBIT_RUN, whole, ISOBIT_RUN},
                     shifts, to);
    if (rest && it->of.strided)
        reduce_stretches(it, (stretches){line, 0, last, 0, 1, rest}, shifts, to + whole);
    else if (rest)
        reduce_strip_by(it->op, it->of.x + line * it->of.length + last, rest, 1, 1, shifts,
                        to + whole);
    return terms;
}

static void reduce_units(const void *given, int64_t task, isobit_worker *worker) {
    const job *it = given;
    int64_t (*reduce_unit)(const job *, int64_t) = it->of.inner > 1  ? reduce_spaced_unit
                                                   : it->across_runs ? reduce_long_unit
                                                                     : reduce_short_unit;
    int64_t end = isobit_min((task + 1) * it->task_units, it->units);
    for (int64_t unit = task * it->task_units; unit < end; unit++)
        if (!isobit_advance(worker, reduce_unit(it, unit))) return;
}

/* Adding from +0 is starting from the first term, since no run of these sums is -0. */
static void combine_runs(const job *it, real *y) {
    line_op op = it->op < LINE_SUM ? it->op : LINE_SUM;
    int64_t inner = it->of.inner;
    for (int64_t slab = 0; slab < it->of.outer; slab++) {
        for (int64_t first = 0; first < inner; first += STRIP) {
            real *runs = it->to + slab * it->runs * inner + first;
            int64_t count = isobit_min(STRIP, inner - first), groups = 0;
            for (int64_t run = 0; run < it->runs; run += ISOBIT_RUN, groups++) /* in place */
                reduce_strip_by(op, runs + run * inner, isobit_min(ISOBIT_RUN, it->runs - run),
                                inner, count, NULL, runs + groups * inner);
            reduce_strip_by(op, runs, groups, inner, count, NULL, y + slab * inner + first);
        }
    }
}

isobit_status reduce_lines(const lines *it, line_op op, const real *shifts, real *y,
                           isobit_context *context) {
    int64_t runs = isobit_divide_up(it->length, ISOBIT_RUN);
    job work = {*it,  op, shifts, runs > 1 ? it->runs : y,
                runs, 0,  0,      runs >= STRIP || runs > it->outer};
    if (it->inner > 1)
        work.units = it->outer * runs * isobit_divide_up(it->inner, STRIP);
    else
        work.units = work.across_runs ? it->outer * isobit_divide_up(runs, STRIP)
                                      : isobit_divide_up(it->outer, STRIP) * runs;
    int64_t threads = threads_for_pass(context, it->outer * it->length * it->inner *
                                                    (op == LINE_SUM_OF_EXPS ? 4 : 1));
    work.task_units = isobit_divide_up(work.units, threads == 1 ? 1 : 4 * threads);
    isobit_status status = isobit_run_tasks(
        context, reduce_units, &work, isobit_divide_up(work.units, work.task_units), threads, 0);
    if (!status && runs > 1) combine_runs(&work, y);
    return status;
}
