/* One task: a block of y, in passes over a few panels each. A pass sums one group at a time into
 * `totals`, by the route that suits its number of rows. */
#include "backends/simd/linear/in_place.h"
#include "backends/simd/linear/panels.h"

#define ROWS_AHEAD 6     /* of y, that are fetched while one is stored */
#define MOST_FEW_ROWS 24 /* up to which f32 activations are not worth GEMM's tiles */

#define GEMM_VARIANT VARIANT_FOR(isobit_gemm_variant, ISOBIT_WITHOUT_BYTE_DOT)
extern const gemm_variant GEMM_VARIANT;

typedef struct scratch {
    uint8_t rows[STORED_SPAN_BYTES], panels[STORED_SPAN_BYTES];
    staged_segment staged[RUN_SEGMENTS];
    float decoded[ISOBIT_RUN * F32_PASS_COLUMNS];
    float totals[F32_PASS_ROWS * F32_PASS_COLUMNS];
} scratch;

/* A pass takes `strips` of `width` columns, `stride` apart, and cut off at `end`. The totals go
 * strip after strip, and in a strip row after row. */
typedef struct pass {
    const linear_round *round;
    panel_reader reader;
    scratch *own;
    int64_t row, rows, column, end, strips, width, stride;
} pass;

_Static_assert(sizeof(scratch) <= LINEAR_SCRATCH_BYTES, "the workspace is part of the API");

/* Adds at least the run at `start` to the totals, and returns how many terms it took. */
typedef int64_t route_fn(const pass *at, int64_t start, int64_t terms);

static const isobit_activation *activations_at(const pass *at, int64_t start) {
    return at->round->quantized + isobit_activation_index(at->round->rows, at->row, start);
}

static const real *x_at(const pass *at, int64_t start) {
    const isobit_linear_call *call = at->round->call;
    return (const real *)call->x + (at->round->first_row + at->row) * call->x_row + start;
}

static real *y_at(const pass *at) {
    const isobit_linear_call *call = at->round->call;
    return (real *)call->y + (at->round->first_row + at->row) * call->y_row + at->column;
}

static span read_run(const pass *at, int64_t column, int64_t start, int64_t terms) {
    return read_panel(&at->reader, column, start, isobit_min(terms, ISOBIT_RUN), at->own->panels);
}

static void decode_run(const pass *at, const span *w, float *panel) {
    const kind_kernels *kernels = at->reader.kernels;
    if (kernels) {
        kernels->stage(w, 0, at->own->staged);
        expand_staged(kernels->form(), at->own->staged, w->terms / SEGMENT, panel);
    } else {
        widen_span(at->reader.floats, w, panel);
    }
}

static void multiply_bundle(const pass *at, const bundle *w, int64_t start) {
    if (at->round->call->int8)
        at->reader.kernels->one_row(w, activations_at(at, start), at->own->totals);
    else
        one_row_floats(at->reader.floats, w, x_at(at, start), at->own->totals);
}

static int64_t one_row_packed(const pass *at, int64_t start, int64_t terms) {
    bundle w = {.count = at->strips};
    for (int64_t i = 0; i < w.count; i++)
        w.spans[i] = packed_panel(&at->reader, at->column + i * at->stride, start, terms);
    multiply_bundle(at, &w, start);
    return terms;
}

static int64_t one_row_stored(const pass *at, int64_t start, int64_t terms) {
    bundle w = {.count = isobit_clamp(terms / ISOBIT_RUN, 1, STREAMS), .successive = true};
    span all = read_panel(&at->reader, at->column, start, isobit_min(terms, w.count * ISOBIT_RUN),
                          at->own->panels);
    for (int64_t i = 0; i < w.count; i++)
        w.spans[i] = (span){all.bytes + i * at->reader.run_bytes,
                            stored_ahead(&at->reader, at->column, start + i * ISOBIT_RUN),
                            isobit_min(terms, ISOBIT_RUN)};
    multiply_bundle(at, &w, start);
    return all.terms;
}

/* Staging is too brief to wait for memory, so the tiles fetch the strip's next run, or the next
 * strip's first. Stored rows are fetched as they are gathered. */
static lookahead next_run(const pass *at, int64_t column, int64_t start) {
    const isobit_linear_call *call = at->round->call;
    lookahead ahead = {0};
    if (column >= call->rows_in_panels) return ahead;
    start += ISOBIT_RUN;
    if (start >= call->k) start = 0, column += at->strips * DOT_COLUMNS;
    const uint8_t *first = call->weights + column * call->row_bytes +
                           PANEL_ROWS * isobit_kind_bytes(call->kind, start);
    look_at(&ahead, first, DOT_COLUMNS / PANEL_ROWS, at->reader.run_bytes,
            PANEL_ROWS * call->row_bytes, isobit_divide_up(at->rows, DOT_ROWS) * RUN_SEGMENTS);
    return ahead;
}

/* The pass's block of y, whose rows are too short for the CPU to fetch as they are delivered. */
static lookahead own_results(const pass *at, int64_t segments) {
    lookahead ahead;
    look_at(&ahead, y_at(at), at->rows, at->strips * DOT_COLUMNS * F32_BYTES,
            at->round->call->y_row * F32_BYTES, isobit_divide_up(at->rows, DOT_ROWS) * segments);
    return ahead;
}

static int64_t int8_tiles(const pass *at, int64_t start, int64_t terms) {
    const bool is_last = terms <= ISOBIT_RUN;
    terms = isobit_min(terms, ISOBIT_RUN);
    for (int64_t i = 0; i < at->strips; i++) {
        int64_t column = at->column + i * DOT_COLUMNS;
        for (int64_t lane = 0; lane < DOT_COLUMNS;
             lane += PANEL_ROWS) { /* a missing panel repeats */
            span w = read_run(at, column + lane < at->end ? column + lane : column, start, terms);
            at->reader.kernels->stage(&w, lane / LANES, at->own->staged);
        }
        at->reader.kernels->tiles(at->own->staged, terms / SEGMENT, activations_at(at, start),
                                  at->rows, at->own->totals + i * DOT_COLUMNS * at->rows,
                                  is_last && i == 1 ? own_results(at, terms / SEGMENT)
                                                    : next_run(at, column, start));
    }
    return terms;
}

static int64_t f32_few_rows(const pass *at, int64_t start, int64_t terms) {
    span w[FEW_ROWS_PANELS] = {0};
    terms = isobit_min(terms, ISOBIT_RUN);
    for (int64_t i = 0; i < at->strips; i++) {
        w[i] = read_panel(&at->reader, at->column + i * at->stride, start, terms,
                          at->own->panels + i * at->reader.run_bytes);
        if (!at->reader.kernels) continue;
        float *decoded = at->own->decoded + i * ISOBIT_RUN * PANEL_ROWS;
        decode_run(at, &w[i], decoded);
        w[i].bytes = w[i].ahead = (const uint8_t *)decoded;
    }
    multiply_floats(at->reader.floats, w, at->strips, x_at(at, start), at->round->call->x_row,
                    at->rows, at->own->totals);
    return terms;
}

/* With beta = 1, GEMM adds the run's sum to the total: fma(1, sum, 1 * total). */
static int64_t f32_gemm(const pass *at, int64_t start, int64_t terms) {
    terms = isobit_min(terms, ISOBIT_RUN);
    int64_t columns = isobit_min(at->width, isobit_round_up(at->end - at->column, PANEL_ROWS));
    for (int64_t j = 0; j < columns; j += PANEL_ROWS) {
        span w = read_run(at, at->column + j, start, terms);
        decode_run(at, &w, at->own->decoded + j * terms);
    }

    isobit_product p = {.m = at->rows,
                        .n = columns,
                        .k = terms,
                        .batch = 1,
                        .precision = ISOBIT_F32,
                        .alpha = 1,
                        .beta = 1,
                        .a = (const char *)x_at(at, start),
                        .b = (const char *)at->own->decoded,
                        .c = (char *)at->own->totals,
                        .a_strides = {at->round->call->x_row, 1, 0},
                        .c_strides = {at->width, 1, 0},
                        .low = -ISOBIT_UNBOUNDED,
                        .high = ISOBIT_UNBOUNDED,
                        .packed_columns = columns};
    gemm_blocking blocking = {.route = ROUTE_TILED, .width = columns, .depth = ISOBIT_RUN};
    isobit_worker quiet = {.context = &(isobit_context){0},
                           .scratch = at->own->decoded}; /* it needs no scratch */
    GEMM_VARIANT.routes[ROUTE_TILED](&p, &blocking, &quiet);
    return terms;
}

/* The usual case of `deliver`, with no store but to y: each would queue behind those that miss. */
__attribute__((noinline)) static void store_tiles(const float *totals, int64_t rows, int64_t strips,
                                                  real *y, int64_t y_row) {
    for (int64_t i = 0; i < rows; i++, y += y_row, totals += DOT_COLUMNS) {
        for (int64_t strip = 0; strip < strips; strip++) {
            UNROLL_BY(j, DOT_COLUMNS, LINE) {
                __builtin_prefetch(y + ROWS_AHEAD * y_row + strip * DOT_COLUMNS + j, 1, 3);
            }
            UNROLL_BY(j, DOT_COLUMNS, LANES) {
                vstore(y + strip * DOT_COLUMNS + j,
                       vcanonical(vload(totals + strip * rows * DOT_COLUMNS + j)));
            }
        }
    }
}

/* Stores a group's sums in y, or adds them to the earlier groups'. */
static void deliver(const pass *at, bool first_group) {
    const isobit_linear_call *call = at->round->call;
    if (first_group && at->rows > 1 && at->width == DOT_COLUMNS && at->stride == DOT_COLUMNS &&
        at->column >= call->begin && at->column + at->strips * DOT_COLUMNS <= at->end) {
        store_tiles(at->own->totals, at->rows, at->strips, y_at(at), call->y_row);
        return;
    }
    for (int64_t i = 0; i < at->rows; i++) {
        for (int64_t strip = 0; strip < at->strips; strip++) {
            int64_t column = at->column + strip * at->stride;
            const float *totals = at->own->totals + (strip * at->rows + i) * at->width;
            real *y = y_at(at) + i * call->y_row + strip * at->stride;
            int64_t j = isobit_max(0, call->begin - column),
                    end = isobit_min(at->width, at->end - column);
            for (; first_group && j + LANES <= end; j += LANES)
                vstore(y + j, vcanonical(vload(totals + j)));
            for (; j < end; j++) y[j] = real_canonical(first_group ? totals[j] : y[j] + totals[j]);
        }
    }
}

/* -0 plus the first run is that run. */
static bool run_pass(const pass *at, route_fn *route, isobit_worker *worker) {
    const isobit_linear_call *call = at->round->call;
    int64_t count = at->rows * at->strips * at->width;
    for (int64_t group = 0; group < call->k; group += ISOBIT_GROUP) {
        for (int64_t i = 0; i < count; i += LANES) vstore(at->own->totals + i, vsplat(-0.0F));
        int64_t end = isobit_min(group + ISOBIT_GROUP, call->k);
        for (int64_t start = group, terms = 0; start < end; start += terms) {
            terms = route(at, start, end - start);
            if (!isobit_advance(worker, count * terms)) return false;
        }
        deliver(at, group == 0);
    }
    return true;
}

static void multiply_block(const linear_round *round, int64_t row, int64_t rows, int64_t column,
                           int64_t end, isobit_worker *worker) {
    const isobit_linear_call *call = round->call;
    scratch *own = worker->scratch;
    pass at = {round,     start_reader(call, own->rows), own, row, rows, column, end, 1, PANEL_ROWS,
               PANEL_ROWS};
    route_fn *route = f32_few_rows;
    int64_t most_strips = 1, step = PANEL_ROWS, stop = end;
    if (round->rows == 1 && column < call->rows_in_panels && (call->int8 || !call->kind->split)) {
        route = one_row_packed, most_strips = round->streams; /* each has a share of the task */
        if (!call->int8) most_strips = STREAMS;               /* it needs their chains */
        at.stride = isobit_divide_up(end - column, most_strips * PANEL_ROWS) * PANEL_ROWS;
        at.reader.bytes_ahead *= 1 + STREAMS - most_strips; /* fewer streams look further */
        stop = column + at.stride;
    } else if (round->rows == 1 && (call->int8 || !call->kind->split)) {
        route = one_row_stored;
    } else if (call->int8) {
        route = int8_tiles, at.stride = at.width = DOT_COLUMNS;
        at.reader.bytes_ahead = 0;
        most_strips = rows > 32 ? INT8_PASS_COLUMNS / DOT_COLUMNS : 1;
        step = most_strips * DOT_COLUMNS;
    } else if (rows > MOST_FEW_ROWS) {
        route = f32_gemm;
        step = at.stride = at.width =
            isobit_min(F32_PASS_COLUMNS, isobit_round_up(end - column, PANEL_ROWS));
    } else {
        most_strips = FEW_ROWS_PANELS, step = most_strips * PANEL_ROWS;
    }
    at.reader.panels_ahead = step / PANEL_ROWS;
    for (; at.column < stop; at.column += step) {
        at.strips = isobit_min(most_strips, isobit_divide_up(end - at.column, at.stride));
        if (!run_pass(&at, route, worker)) return;
    }
}

static void multiply(const linear_round *round, int64_t row, int64_t rows, int64_t column,
                     int64_t end, isobit_worker *worker) {
    int64_t first_stored = isobit_clamp(round->call->rows_in_panels, column, end);
#ifdef __AVX2__
    if (column < first_stored)
        column = MULTIPLY_IN_PLACE(round, row, rows, column, first_stored, worker);
#endif
    if (column < first_stored) multiply_block(round, row, rows, column, first_stored, worker);
    if (first_stored < end) multiply_block(round, row, rows, first_stored, end, worker);
}

const linear_variant VARIANT(isobit_linear_variant) = {DOT_COLUMNS, quantize_row, multiply};
