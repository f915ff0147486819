/* Lines whose terms are adjacent. A run is one chain, so lanes hold different runs, which are
 * transposed in registers. What rounds nothing is folded along the line instead. */
#include "backends/simd/maps/line_ops.h"

/* NOLINTNEXTLINE(misc-redundant-expression): with AVX-512, a line is one vector */
enum { VECTORS = LINE / LANES, SHORTEST_FOLD = 4 * LANES, FOLD_PIECE = 64 * ISOBIT_RUN };

/* Runs of one length, which wait until there is one for each lane. */
typedef struct queue {
    int64_t count, length;
    const real *starts[LINE];
    real shifts[LINE], *places[LINE];
    real copies[LINE][ISOBIT_RUN + LINE]; /* of strided runs */
} queue;

/* Lanes read too briefly each for the CPU's own prefetcher, so what follows is fetched. */
INLINE void reduce_queue_by(line_op op, const queue *it, real *to) {
    const int64_t length = it->length;
    const real *starts[LINE];
    vec results[VECTORS], shifts[VECTORS];
    UNROLL(i, LINE) starts[i] = it->starts[i];
    UNROLL(v, VECTORS) results[v] = start_of(op), shifts[v] = vload(it->shifts + v * LANES);
    const real *ahead = starts[LINE - 1] + length;
    int64_t l = 0;
    KEEP_ROLLED
    for (; l + CHUNK <= length; l += CHUNK, ahead += CHUNK * LINE) {
        UNROLL(c, CHUNK) __builtin_prefetch(ahead + c * LINE);
        UNROLL(v, VECTORS) {
            vec terms[CHUNK];
            vload_columns(starts + v * LANES, l, terms);
            UNROLL(c, CHUNK) results[v] = combine(op, results[v], terms[c], shifts[v]);
        }
    }
    UNROLL(v, VECTORS) { /* a last chunk moves back to fit */
        vec terms[CHUNK] = {0};
        if (l == length) break;
        if (l) vload_columns(starts + v * LANES, length - CHUNK, terms);
        KEEP_ROLLED
        for (int64_t i = l; i < length; i++) {
            vec term = l ? terms[CHUNK - length + i] : vload_column(starts + v * LANES, i);
            results[v] = combine(op, results[v], term, shifts[v]);
        }
    }
    UNROLL(v, VECTORS) vstore(to + v * LANES, vcanonical(results[v]));
}

#define QUEUE_CASE(OP, ...)                                                                        \
    case LINE_##OP: reduce_queue_by(LINE_##OP, it, to); break;
static void reduce_queue(line_op op, const queue *it, real *to) {
    switch (op) { EACH_LINE_OP(QUEUE_CASE) }
}

static bool empty_queue(line_op op, queue *it, isobit_worker *worker) {
    const int64_t count = it->count;
    real results[LINE];
    if (!count) return true;
    for (int64_t i = count; i < LINE; i++)
        it->starts[i] = it->starts[count - 1], it->shifts[i] = it->shifts[count - 1];
    reduce_queue(op, it, results);
    for (int64_t i = 0; i < count; i++) *it->places[i] = results[i];
    it->count = 0;
    return isobit_advance(worker, count * it->length);
}

/* A term may be taken twice, so the last vector moves back to fit. */
INLINE real fold_by(line_op op, const real *x, int64_t length) {
    enum { CHAINS = 4 };
    vec chains[CHAINS];
    UNROLL(v, CHAINS) chains[v] = vload(x + length - (v + 1) * LANES);
    KEEP_ROLLED
    for (int64_t l = 0; l + CHAINS * LANES < length; l += CHAINS * LANES)
        UNROLL(v, CHAINS) chains[v] = combine(op, chains[v], vload(x + l + v * LANES), vzero());
    vec all = combine(op, combine(op, chains[0], chains[1], vzero()),
                      combine(op, chains[2], chains[3], vzero()), vzero());
    UNROLL(half, __builtin_ctz(LANES)) all = combine(op, veven(all, all), vodd(all, all), vzero());
    return vcanonical(all)[0];
}

#define FOLD_CASE(OP, ...)                                                                         \
    if (op == LINE_##OP) return fold_by(LINE_##OP, x, length);
static real fold(line_op op, const real *x, int64_t length) {
    ISOBIT_EXACT_FOLDS(FOLD_CASE)
    return REAL_NAN;
}

/* A unit is one of a line's `pieces`: a run, or a longer stretch of a fold. */
typedef struct job {
    const lines *of;
    line_op op;
    const real *shifts;
    real *to; /* outer x pieces */
    int64_t pieces, units, task_units;
} job;

/* The last piece of a line takes what is left. */
static void fold_units(const void *given, int64_t task, isobit_worker *worker) {
    const job *it = given;
    const int64_t first = task * it->task_units, length = it->of->length;
    const int64_t end = isobit_min(first + it->task_units, it->units);
    int64_t piece = first % it->pieces;
    const real *x = it->of->x + first / it->pieces * length + piece * FOLD_PIECE;
    for (int64_t unit = first, terms = 0; unit < end; unit++, x += terms) {
        terms = ++piece < it->pieces ? FOLD_PIECE : length - (piece - 1) * FOLD_PIECE;
        if (piece == it->pieces) piece = 0;
        it->to[unit] = fold(it->op, x, terms);
        if (!isobit_advance(worker, terms)) return;
    }
}

static const real *strided_run(const isobit_strided_lines *of, int64_t line, int64_t term,
                               queue *into) {
    isobit_elements run = isobit_terms_of(of, line, term, into->length);
    if (of->type == REAL_TYPE && isobit_layout_has_step(&of->terms, sizeof(real)))
        return (const real *)run.data + term;
    VARIANT_FOR(isobit_load_elements, scalar)(run, into->copies[into->count], 1);
    return into->copies[into->count];
}

/* Whole runs and the last ones of their lines queue apart. */
static void queue_units(const void *given, int64_t task, isobit_worker *worker) {
    const job it = *(const job *)given;
    const lines of = *it.of;
    queue queues[2];
    queues[0].count = queues[1].count = 0;
    queues[0].length = ISOBIT_RUN, queues[1].length = of.length % ISOBIT_RUN;
    const int64_t first = task * it.task_units, end = isobit_min(first + it.task_units, it.units);
    int64_t unit = first;
    for (; of.length < ISOBIT_RUN && !of.strided && unit + LINE <= end;
         unit += LINE) { /* at once */
        for (int64_t i = 0; i < LINE; i++) queues[1].starts[i] = of.x + (unit + i) * of.length;
        for (int64_t i = 0; i < LINE; i++)
            queues[1].shifts[i] = it.shifts ? it.shifts[unit + i] : 0;
        reduce_queue(it.op, &queues[1], it.to + unit);
        if (!isobit_advance(worker, LINE * of.length)) return;
    }
    int64_t line = unit / it.pieces, term = unit % it.pieces * ISOBIT_RUN;
    for (; unit < end; unit++) {
        queue *own = &queues[term + ISOBIT_RUN > of.length];
        int64_t lane = own->count;
        own->starts[lane] =
            of.strided ? strided_run(of.strided, line, term, own) : of.x + line * of.length + term;
        own->shifts[lane] = it.shifts ? it.shifts[line] : 0;
        own->places[lane] = it.to + unit;
        if ((own->count = lane + 1) == LINE && !empty_queue(it.op, own, worker)) return;
        if ((term += ISOBIT_RUN) >= of.length) term = 0, line++;
    }
    if (empty_queue(it.op, &queues[0], worker)) empty_queue(it.op, &queues[1], worker);
}

/* Adding from +0 is starting from the first term, since no run of these sums is -0. */
static real combine_pieces(line_op op, const real *pieces, int64_t count) {
    if (op < LINE_SUM) {
        vec all = start_of(op);
        for (int64_t i = 0; i < count; i++) all = combine(op, all, vsplat(pieces[i]), vzero());
        return vcanonical(all)[0];
    }
    real total = 0;
    for (int64_t i = 0; i < count;) {
        real group = 0;
        for (int64_t end = isobit_min(i + ISOBIT_RUN, count); i < end; i++) group += pieces[i];
        total += group;
    }
    return real_canonical(total);
}

isobit_status reduce_adjacent(const lines *it, line_op op, const real *shifts, real *y,
                              int64_t threads, isobit_context *context) {
    bool folds = op < LINE_SUM && !it->strided && it->length >= SHORTEST_FOLD;
    int64_t pieces =
        folds ? isobit_max(it->length / FOLD_PIECE, 1) : isobit_divide_up(it->length, ISOBIT_RUN);
    job work = {it, op, shifts, pieces > 1 ? it->runs : y, pieces, it->outer * pieces, 0};
    work.task_units =
        threads == 1 ? work.units
                     : isobit_round_up(isobit_divide_up(work.units, 4 * threads), folds ? 1 : LINE);
    isobit_status status =
        isobit_run_tasks(context, folds ? fold_units : queue_units, &work,
                         isobit_divide_up(work.units, work.task_units), threads, 0);
    for (int64_t line = 0; !status && pieces > 1 && line < it->outer; line++)
        y[line] = combine_pieces(op, work.to + line * pieces, pieces);
    return status;
}
