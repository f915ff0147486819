/* One task: a block of y, in passes over a few panels each. A pass sums one group at a time into
 * `totals`, by the route that suits its number of rows. */
#include "backends/simd/linear/panels.h"

#define MOST_FEW_ROWS 24 /* up to which f32 activations are not worth GEMM's tiles */

#if defined(__AVX512F__)
#define GEMM_VARIANT isobit_gemm_variant_avx512_f32
#elif defined(__AVX2__)
#define GEMM_VARIANT isobit_gemm_variant_avx2_f32
#else
#define GEMM_VARIANT isobit_gemm_variant_neon_f32
#endif

typedef struct pass {
    const linear_round *round;
    panel_reader reader;
    int64_t row, rows, column, columns;
    int64_t width; /* `totals` holds strips of this many columns, each row after row */
    staged_segment *staged;
    float *decoded, *totals;
} pass;

typedef struct scratch {
    uint8_t reader[2 * RUN_PANEL_BYTES];
    staged_segment staged[RUN_SEGMENTS];
    float decoded[ISOBIT_RUN * F32_PASS_COLUMNS];
    float totals[F32_PASS_ROWS * F32_PASS_COLUMNS];
} scratch;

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

static int64_t int8_one_row(const pass *at, int64_t start, int64_t terms) {
    span w = read_panel(&at->reader, at->column, start, terms);
    at->reader.kernels->one_row(&w, activations_at(at, start), at->totals);
    return w.terms;
}

static int64_t int8_tiles(const pass *at, int64_t start, int64_t terms) {
    terms = isobit_min(terms, ISOBIT_RUN);
    for (int64_t j = 0; j < at->columns; j += DOT_COLUMNS) {
        for (int64_t lane = 0; lane < DOT_COLUMNS;
             lane += PANEL_ROWS) { /* a missing panel repeats */
            span w = read_panel(&at->reader, at->column + j + (j + lane < at->columns ? lane : 0),
                                start, terms);
            at->reader.kernels->stage(&w, lane / LANES, at->staged);
        }
        at->reader.kernels->tiles(at->staged, terms / SEGMENT, activations_at(at, start), at->rows,
                                  at->totals + j * at->rows);
    }
    return terms;
}

static void decode_run(const pass *at, const span *w, float *panel) {
    const kind_kernels *kernels = at->reader.kernels;
    if (kernels) {
        kernels->stage(w, 0, at->staged);
        expand_staged(kernels->form(), at->staged, w->terms / SEGMENT, panel);
    } else {
        widen_span(at->reader.floats, w, panel);
    }
}

static int64_t f32_few_rows(const pass *at, int64_t start, int64_t terms) {
    span w = read_panel(&at->reader, at->column, start,
                        at->reader.kernels ? isobit_min(terms, ISOBIT_RUN) : terms);
    if (at->reader.kernels) {
        decode_run(at, &w, at->decoded);
        w.bytes = w.ahead = (const uint8_t *)at->decoded;
    }
    multiply_floats(at->reader.floats, &w, x_at(at, start), at->round->call->x_row, at->rows,
                    at->totals);
    return w.terms;
}

/* With beta = 1, GEMM adds the run's sum to the total: fma(1, sum, 1 * total). */
static int64_t f32_gemm(const pass *at, int64_t start, int64_t terms) {
    terms = isobit_min(terms, ISOBIT_RUN);
    for (int64_t j = 0; j < at->columns; j += PANEL_ROWS) {
        span w = read_panel(&at->reader, at->column + j, start, terms);
        decode_run(at, &w, at->decoded + j * terms);
    }
    int64_t columns = isobit_round_up(at->columns, PANEL_ROWS);
    isobit_product p = {.m = at->rows,
                        .n = columns,
                        .k = terms,
                        .batch = 1,
                        .precision = ISOBIT_F32,
                        .alpha = 1,
                        .beta = 1,
                        .a = (const char *)x_at(at, start),
                        .b = (const char *)at->decoded,
                        .c = (char *)at->totals,
                        .a_strides = {at->round->call->x_row, 1, 0},
                        .c_strides = {at->width, 1, 0},
                        .low = -ISOBIT_UNBOUNDED,
                        .high = ISOBIT_UNBOUNDED,
                        .packed_columns = columns};
    gemm_blocking blocking = {.route = ROUTE_TILED, .width = columns, .depth = ISOBIT_RUN};
    isobit_worker quiet = {&(isobit_context){0}, at->decoded, false, 0}; /* it needs no scratch */
    GEMM_VARIANT.routes[ROUTE_TILED](&p, &blocking, &quiet);
    return terms;
}

/* Stores a group's sums in y, or adds them to the earlier groups'. */
static void deliver(const pass *at, bool first_group) {
    const isobit_linear_call *call = at->round->call;
    real *y = (real *)call->y + (at->round->first_row + at->row) * call->y_row + at->column;
    for (int64_t i = 0; i < at->rows; i++, y += call->y_row) {
        for (int64_t strip = 0; strip < at->columns; strip += at->width) {
            const float *totals = at->totals + strip * at->rows + i * at->width - strip;
            int64_t end = isobit_min(strip + at->width, at->columns);
            int64_t j = isobit_max(strip, call->begin - at->column);
            for (; first_group && j + LANES <= end; j += LANES)
                vstore(y + j, vcanonical(vload(totals + j)));
            for (; j < end; j++) y[j] = real_canonical(first_group ? totals[j] : y[j] + totals[j]);
        }
    }
}

/* -0 plus the first run is that run. */
static bool run_pass(const pass *at, route_fn *route, isobit_worker *worker) {
    const isobit_linear_call *call = at->round->call;
    int64_t count = at->rows * isobit_round_up(at->columns, at->width);
    for (int64_t group = 0; group < call->k; group += ISOBIT_GROUP) {
        for (int64_t i = 0; i < count; i += LANES) vstore(at->totals + i, vsplat(-0.0F));
        int64_t end = isobit_min(group + ISOBIT_GROUP, call->k);
        for (int64_t start = group, terms = 0; start < end; start += terms) {
            terms = route(at, start, end - start);
            if (!isobit_advance(worker, at->rows * at->columns * terms)) return false;
        }
        deliver(at, group == 0);
    }
    return true;
}

static void multiply(const linear_round *round, int64_t row, int64_t rows, int64_t column,
                     int64_t end, isobit_worker *worker) {
    scratch *own = worker->scratch;
    pass at = {round,        start_reader(round->call, own->reader),
               row,          rows,
               column,       0,
               PANEL_ROWS,   own->staged,
               own->decoded, own->totals};
    route_fn *route = round->call->int8 ? int8_one_row : f32_few_rows;
    int64_t step = PANEL_ROWS;
    if (round->call->int8 && round->rows > 1) {
        route = int8_tiles, at.width = DOT_COLUMNS;
        step = rows > 32 ? INT8_PASS_COLUMNS : DOT_COLUMNS;
    } else if (rows > MOST_FEW_ROWS) {
        route = f32_gemm,
        step = at.width = isobit_min(F32_PASS_COLUMNS, isobit_round_up(end - column, PANEL_ROWS));
    }
    at.reader.panels_ahead = step / PANEL_ROWS;
    for (; at.column < end; at.column += step) {
        at.columns = isobit_min(step, end - at.column);
        if (!run_pass(&at, route, worker)) return;
    }
}

const linear_variant VARIANT(isobit_linear_variant) = {quantize_row, multiply};
