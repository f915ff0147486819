/* Runs an expression a step at a time, on blocks that stay in cache. */
#include "maps/functions.h"
#include "numerics/elements.h"
#include "runtime/sizes.h"
#include "tensor/expression.h"
#include "tensor/formulas.h"

#if !ISOBIT_IS_SCALAR
#include "numerics/vector/transpose.h"
#endif

#define HAS_HALF_VECTORS (!ISOBIT_IS_SCALAR && ISOBIT_REAL_BITS == 32)
#if HAS_HALF_VECTORS
#include "numerics/vector/half.h"
#endif

isobit_kernel_fn VARIANT(isobit_run_expression);

static isobit_transfer_fn *const load_elements = VARIANT_FOR(isobit_load_elements, scalar);
static isobit_transfer_fn *const store_elements = VARIANT_FOR(isobit_store_elements, scalar);

enum { CHAINS = 32, GROUP = 4 * LANES, BLOCK = 2048 / sizeof(real), TASK_WORK = 1 << 16 };
enum { LONGEST_TURNED_LINE = 1 << 17 };

typedef struct job {
    const isobit_expression_call *call;
    int64_t block, blocks_per_line, blocks, blocks_per_task;
    int64_t register_length; /* a multiple of CHAINS */
    int64_t scratch_length;  /* without the tiles */
    int64_t tile_axis; /* the lines that lie side by side in each array that is turned, or 0 */
    bool is_turned[ISOBIT_EXPRESSION_MAX_ARRAYS];
    bool stores_directly;
    bool is_fixed[ISOBIT_EXPRESSION_MAX_STEPS]; /* whether a step is one number throughout */
} job;

typedef struct block {
    int64_t line, first, count;
    const isobit_lines *arrays;
} block;

/* Element i is at p[i & reach], so one that is uniform has a reach of 0, and a GROUP
 * of equal elements. */
typedef struct value {
    const real *p;
    int64_t reach;
} value;

INLINE vec read_value(value x, int64_t i) { return vload(x.p + (i & x.reach)); }

INLINE char *line_of(const isobit_lines *array, block at) {
    return array->data + isobit_offset_of(&array->across, at.line);
}

INLINE bool is_dense(const isobit_lines *array, isobit_precision type) {
    return array->type == type && isobit_layout_has_step(&array->along, isobit_element_size(type));
}

/* Gives where the block is: in place if it may be, or else in `to`. */
static const real *load(const isobit_lines *array, block at, bool may_stay, real *to) {
    if (!at.count) return to;
    char *line = line_of(array, at);
    int64_t whole = at.count - at.count % LANES, done = 0;
    if (is_dense(array, REAL_TYPE)) {
        const real *from = (const real *)line + at.first;
        if (may_stay &&
            (whole == at.count || (uintptr_t)(from + whole) + sizeof(vec) <= array->readable_end))
            return from;
        for (; done < whole; done += LANES) vstore(to + done, vload(from + done));
        if (done < at.count) vstore(to + done, vload_part(from + done, at.count - done));
        return to;
    }
#if HAS_HALF_VECTORS
    if (is_dense(array, ISOBIT_BF16))
        for (; done < whole; done += LANES)
            vstore(to + done, vload_bf16(line + 2 * (at.first + done)));
    if (is_dense(array, ISOBIT_F16))
        for (; done < whole; done += LANES)
            vstore(to + done, vload_f16(line + 2 * (at.first + done)));
#endif
    if (whole < at.count) vstore(to + whole, vzero());
    isobit_elements rest = {array->type, line, &array->along, at.first + done, at.count - done};
    load_elements(rest, to + done, 1);
    return to;
}

static void store(const isobit_lines *array, block at, value x, real *spare) {
    if (!array->data) return;
    char *line = line_of(array, at);
    if (isobit_layout_has_step(&array->along, 0)) {
        store_real(array->type, line, 0, *x.p);
        return;
    }
    int64_t whole = at.count - at.count % LANES, done = 0;
    if (is_dense(array, REAL_TYPE)) {
        real *to = (real *)line + at.first;
        for (; done < whole; done += LANES) vstore(to + done, vcanonical(read_value(x, done)));
        if (done < at.count)
            vstore_part(to + done, vcanonical(read_value(x, done)), at.count - done);
        return;
    }
#if HAS_HALF_VECTORS
    if (is_dense(array, ISOBIT_BF16))
        for (; done < whole; done += LANES)
            vstore_bf16(line + 2 * (at.first + done), vcanonical(read_value(x, done)));
#endif
    for (int64_t i = done; i < at.count; i += LANES)
        vstore(spare + i, vcanonical(read_value(x, i)));
    isobit_elements rest = {array->type, line, &array->along, at.first + done, at.count - done};
    store_elements(rest, spare + done, 1);
}

INLINE uint64_t split_mix(uint64_t key, int64_t index) {
    uint64_t z = key + (uint64_t)(index + 1) * UINT64_C(0x9E3779B97F4A7C15);
    z = (z ^ z >> 30) * UINT64_C(0xBF58476D1CE4E5B9);
    z = (z ^ z >> 27) * UINT64_C(0x94D049BB133111EB);
    return z ^ z >> 31;
}

/* It may write one element past the count. */
static void draw(uint64_t key, int64_t first, int64_t count, real *to) {
#if ISOBIT_REAL_BITS == 64
    for (int64_t i = 0; i < count; i++) to[i] = (real)(split_mix(key, first + i) >> 11) * 0x1p-53;
#else
    int64_t i = 0;
    if (first % 2) to[i++] = (real)((uint32_t)split_mix(key, first / 2) >> 8) * 0x1p-24F;
    for (int64_t pair = (first + i) / 2; i < count; i += 2) {
        uint64_t bits = split_mix(key, pair++);
        to[i] = (real)(int32_t)(bits >> 40) * 0x1p-24F;
        to[i + 1] = (real)(int32_t)((uint32_t)bits >> 8) * 0x1p-24F;
    }
#endif
}

INLINE vec fold(bool adds, vec a, vec b) {
    if (adds) return a + b;
    return maximum(a, b);
}

INLINE vec fold_line(bool adds, value x, int64_t count) {
    const vec none = NUMBER(adds ? 0 : -INFINITY);
    vec chains[CHAINS / LANES];
    UNROLL(c, CHAINS / LANES) {
        chains[c] = none;
    }
    int64_t i = 0;
    for (; i + CHAINS <= count; i += CHAINS)
        UNROLL(c, CHAINS / LANES) {
            chains[c] = fold(adds, chains[c], read_value(x, i + c * LANES));
        }
    UNROLL(c, CHAINS / LANES) {
        int64_t left = count - i - c * LANES;
        if (left <= 0) continue;
        vec terms = read_value(x, i + c * LANES);
#if !ISOBIT_IS_SCALAR
        terms = vselect(vlane_numbers() < NUMBER(left), terms, none);
#endif
        chains[c] = fold(adds, chains[c], terms);
    }
    for (int64_t half = CHAINS / LANES / 2; half; half /= 2)
        for (int64_t c = 0; c < half; c++) chains[c] = fold(adds, chains[c], chains[c + half]);
    vec all = chains[0];
#if !ISOBIT_IS_SCALAR
    /* Each level folds the second half into the first, and doubles the lanes of each result. */
    UNROLL(level, __builtin_ctz(LANES)) {
        all = fold(adds, vzip_low(all, all), vzip_high(all, all));
    }
#endif
    return all;
}

INLINE vec truth(vmask where) { return vselect(where, NUMBER(1), vzero()); }

/* Long division, in digits small enough that each product and difference is exact. */
INLINE vec exact_fmod(vec x, vec y) {
    const real base = BY_PRECISION(0x1p20F, 0x1p49);
    const vmask is_defined = (vabs(x) < NUMBER(INFINITY)) & (vabs(y) > vzero()),
                divides = is_defined & (vabs(y) < NUMBER(INFINITY));
    const vec unit = vselect(divides, vabs(y), NUMBER(1));
    vec rest = vselect(divides, vabs(x), vzero());
    while (!vall(rest < unit)) {
        const vec least = rest * NUMBER(1 / base);
        vec place = unit;
        while (!vall(least <= place)) place = vselect(least <= place, place, place * NUMBER(base));
        const vec digit = (rest / place + NUMBER(ROUNDER)) - NUMBER(ROUNDER);
        rest = vfma(-digit, place, rest);
        rest = vselect(rest < vzero(), rest + place, rest);
    }
    return vselect(divides, copy_sign(rest, x), vselect(is_defined, x, NUMBER(NAN)));
}

/* What a step reads, and the memory that it fetches on the way for the next block. */
typedef struct operands {
    value a, b, c;
    const real *ahead;
} operands;

#define A vload(in.a.p + (i & in.a.reach) + k)
#define B vload(in.b.p + (i & in.b.reach) + k)
#define C vload(in.c.p + (i & in.c.reach) + k)
#define LONG(TERM, result)                                                                         \
    case ISOBIT_TERM_##TERM:                                                                       \
        for (const int64_t k = 0; i < count; i += LANES) {                                         \
            __builtin_prefetch(in.ahead + i);                                                      \
            vstore(to + i, result);                                                                \
        }                                                                                          \
        break
#define SHORT(TERM, result)                                                                        \
    case ISOBIT_TERM_##TERM:                                                                       \
        for (; i + GROUP <= count; i += GROUP) {                                                   \
            UNROLL_BY(k, GROUP, 64 / sizeof(real)) {                                               \
                __builtin_prefetch(in.ahead + i + k);                                              \
            }                                                                                      \
            UNROLL_BY(k, GROUP, LANES) {                                                           \
                vstore(to + i + k, result);                                                        \
            }                                                                                      \
        }                                                                                          \
        for (const int64_t k = 0; i < count; i += LANES) vstore(to + i, result);                   \
        break

INLINE void compute(isobit_term term, operands in, int64_t count, real *to) {
    int64_t i = 0;
    switch (term) {
        LONG(SQRT, vsqrt(A));
        LONG(EXP, map_exp(A));
        LONG(EXPM1, map_expm1(A));
        LONG(LOG, map_log(A));
        LONG(LOG1P, map_log1p(A));
        LONG(TANH, map_tanh(A));
        LONG(SIGMOID, map_sigmoid(A));
        LONG(ERF, map_erf(A));
        LONG(SIN, map_sin(A));
        LONG(COS, map_cos(A));
        LONG(DIVIDE, A / B);
        LONG(POW, map_pow(A, B));
        LONG(FMOD, exact_fmod(A, B));
        SHORT(NEGATE, -A);
        SHORT(ABS, vabs(A));
        SHORT(ADD, A + B);
        SHORT(SUBTRACT, A - B);
        SHORT(MULTIPLY, A * B);
        SHORT(MAX, maximum(A, B));
        SHORT(MIN, fold_min(A, B));
        SHORT(LESS, truth(A < B));
        SHORT(EQUAL, truth(A == B));
        SHORT(FMA, vfma(A, B, C));
        SHORT(SELECT, vselect(A == vzero(), C, B));
    default: break;
    }
}

/* A sum of finite numbers is seldom a NaN, and then only costs a second pass. */
static void make_nans_canonical(real *p, int64_t count) {
    vec sums[GROUP / LANES] = {0};
    int64_t i = 0;
    for (; i + GROUP <= count; i += GROUP)
        UNROLL(k, GROUP / LANES) {
            sums[k] = sums[k] + vload(p + i + k * LANES);
        }
    vec sum = (sums[0] + sums[1]) + (sums[2] + sums[3]);
    if (!vall(vabs(sum) <= NUMBER(INFINITY))) i = 0;
    for (; i < count; i += LANES) vstore(p + i, vcanonical(vload(p + i)));
}

/* An input that is a result as it stands may be overwritten by an earlier output. */
static bool may_stay(const isobit_expression_args *args, int64_t step) {
    for (int64_t i = 1; i < args->output_count; i++)
        if (args->results[i] == step) return false;
    return true;
}

INLINE void spread(real *to, vec v) {
    UNROLL_BY(k, GROUP, LANES) {
        vstore(to + k, v);
    }
}

/* `scratch` has a group for each step, and then the registers and a spare one. `values` keeps those
 * of the steps that are the same in every block. */
static void run_block(const job *own, block at, bool is_first, value *values, real *scratch) {
    const isobit_expression_call *call = own->call;
    const isobit_expression_args *args = call->args;
    const isobit_lines *outputs = at.arrays + args->input_count;
    real *registers = scratch + isobit_round_up(args->step_count * GROUP, CHAINS);
    real *direct = NULL; /* where the last step goes, if that is straight to the only output */
    if (own->stores_directly && at.count % LANES == 0)
        direct = (real *)line_of(outputs, at) + at.first;
    const real *streams[ISOBIT_EXPRESSION_MAX_STEPS];
    int64_t stream_count = 0, fetched = 0;

    for (int64_t i = 0; i < args->step_count; i++) {
        if (!is_first && own->is_fixed[i]) continue;
        const isobit_step step = args->steps[i];
        const bool uniform = call->is_uniform[i];
        real *to =
            uniform ? scratch + i * GROUP : registers + call->register_of[i] * own->register_length;
        if (direct && i == args->step_count - 1) to = direct;
        values[i] = (value){to, uniform ? 0 : -1};
        if (step.term == ISOBIT_TERM_INPUT) {
            const isobit_lines *array = &at.arrays[step.a];
            if (uniform)
                spread(to, NUMBER(load_real(array->type, line_of(array, at), 0)));
            else if ((values[i].p = load(array, at, may_stay(args, i), to)) != to)
                streams[stream_count++] = values[i].p + at.count;
        } else if (step.term == ISOBIT_TERM_CONSTANT) {
            spread(to, NUMBER(args->constants[step.a]));
        } else if (step.term == ISOBIT_TERM_UNIFORM) {
            vstore(to + at.count - at.count % LANES, vzero());
            draw(args->keys[step.a], at.line * call->length + at.first, at.count, to);
        } else if (step.term == ISOBIT_TERM_LINE_SUM) {
            spread(to, fold_line(true, values[step.a], at.count));
        } else if (step.term == ISOBIT_TERM_LINE_MAX) {
            spread(to, fold_line(false, values[step.a], at.count));
        } else {
            int arity = isobit_arity(step.term);
            operands in = {values[step.a], values[arity > 1 ? step.b : step.a],
                           values[arity > 2 ? step.c : step.a], to};
            if (!uniform && at.count <= BLOCK && fetched < stream_count)
                in.ahead = streams[fetched++];
            compute(step.term, in, uniform ? 1 : at.count, to);
            if (uniform) spread(to, vload(to));
        }
    }
    if (direct) make_nans_canonical(direct, at.count);
    for (int64_t i = 0; i < args->output_count && !direct; i++)
        store(&outputs[i], at, values[args->results[i]],
              registers + call->registers * own->register_length);
}

static void find_shortcuts(job *own) {
    const isobit_expression_call *call = own->call;
    const isobit_expression_args *args = call->args;
    for (int64_t i = 0; i < args->step_count; i++) {
        const isobit_step step = args->steps[i];
        const int32_t read[] = {step.a, step.b, step.c};
        own->is_fixed[i] = call->is_uniform[i];
        if (step.term == ISOBIT_TERM_INPUT)
            own->is_fixed[i] &= isobit_layout_has_step(&call->arrays[step.a].across, 0);
        for (int j = 0; j < isobit_arity(step.term); j++)
            /* NOLINTNEXTLINE(clang-analyzer-core.uninitialized.*): no arity is over 3 */
            own->is_fixed[i] &= own->is_fixed[read[j]];
    }
    const int64_t last = args->step_count - 1;
    const isobit_lines *output = &call->arrays[args->input_count];
    own->stores_directly = args->output_count == 1 && args->results[0] == last && output->data &&
                           isobit_arity(args->steps[last].term) && !call->is_uniform[last] &&
                           (is_dense(output, REAL_TYPE) || own->is_turned[args->input_count]);
}

#if !ISOBIT_IS_SCALAR
/* An array whose neighbouring lines are adjacent, such as a transposed one, is turned to and from a
 * tile of LINE lines. Gives how many there are. */
static int64_t find_turned(job *own) {
    const isobit_expression_call *call = own->call;
    int64_t count = 0;
    if (call->length < CHUNK || own->block > LONGEST_TURNED_LINE) return 0;
    for (int64_t i = 0; i < call->args->input_count + call->args->output_count; i++) {
        const isobit_lines *it = &call->arrays[i];
        if (!it->data || it->type != REAL_TYPE || !it->across.rank || it->along.rank != 1) continue;
        const isobit_axis side = it->across.axes[it->across.rank - 1];
        if (side.step != sizeof(real) || side.length < LANES ||
            it->along.axes[0].step <= side.step ||
            (own->tile_axis && own->tile_axis != side.length))
            continue;
        own->is_turned[i] = true, own->tile_axis = side.length, count++;
    }
    return count;
}

/* Here a unit of work is one block of each line of a tile. */
static void run_tiles(const void *given, int64_t task, isobit_worker *worker) {
    const job *own = given;
    const isobit_expression_call *call = own->call;
    const int64_t inputs = call->args->input_count, count = inputs + call->args->output_count;
    const int64_t size = sizeof(real), pitch = own->register_length + LINE,
                  abreast = isobit_divide_up(own->tile_axis, LINE);
    isobit_lines arrays[ISOBIT_EXPRESSION_MAX_ARRAYS];
    for (int64_t i = 0; i < count; i++)
        arrays[i] = !own->is_turned[i] ? call->arrays[i]
                                       : (isobit_lines){REAL_TYPE,
                                                        UINTPTR_MAX,
                                                        NULL,
                                                        {1, {{call->lines, pitch * size}}},
                                                        {1, {{call->length, size}}}};
    value values[ISOBIT_EXPRESSION_MAX_STEPS];
    const int64_t first = task * own->blocks_per_task,
                  end = isobit_min(first + own->blocks_per_task, own->blocks);
    for (int64_t unit = first; unit < end; unit++) {
        const int64_t beside = unit % abreast * LINE,
                      lines = isobit_min(LINE, own->tile_axis - beside);
        block at = {unit / abreast / own->blocks_per_line * own->tile_axis + beside,
                    unit / abreast % own->blocks_per_line * own->block, 0, arrays};
        at.count = isobit_min(own->block, call->length - at.first);
        real *tiles[ISOBIT_EXPRESSION_MAX_ARRAYS] = {0},
             *next = (real *)worker->scratch + own->scratch_length;
        for (int64_t i = 0; i < count; i++) {
            if (!own->is_turned[i]) continue;
            const int64_t step = call->arrays[i].along.axes[0].step / size;
            tiles[i] = next, next += LINE * pitch;
            arrays[i].data = (char *)tiles[i] - (at.line * pitch + at.first) * size;
            if (i < inputs)
                transpose_matrix((real *)line_of(&call->arrays[i], at) + at.first * step, step,
                                 at.count, lines, tiles[i], pitch);
        }
        for (block each = at; each.line < at.line + lines; each.line++)
            run_block(own, each, unit == first && each.line == at.line, values, worker->scratch);
        for (int64_t i = inputs; i < count; i++) {
            if (!own->is_turned[i]) continue;
            const int64_t step = call->arrays[i].along.axes[0].step / size;
            transpose_matrix(tiles[i], pitch, lines, at.count,
                             (real *)line_of(&call->arrays[i], at) + at.first * step, step);
        }
    }
    isobit_advance(worker, (end - first) * own->block);
}
#endif

static void run_task(const void *given, int64_t task, isobit_worker *worker) {
    const job *own = given;
    int64_t first = task * own->blocks_per_task;
    int64_t count = isobit_min(own->blocks_per_task, own->blocks - first);
    block at = {first / own->blocks_per_line, first % own->blocks_per_line * own->block, 0,
                own->call->arrays};
    value values[ISOBIT_EXPRESSION_MAX_STEPS];
    for (int64_t i = 0; i < count; i++) {
        at.count = isobit_min(own->block, own->call->length - at.first);
        run_block(own, at, i == 0, values, worker->scratch);
        if ((at.first += own->block) >= own->call->length) at.first = 0, at.line++;
    }
    isobit_advance(worker, count * own->block);
}

isobit_status VARIANT(isobit_run_expression)(const void *checked, isobit_context *context) {
    const isobit_expression_call *call = checked;
    int64_t steps = call->args->step_count;
    job own = {.call = call, .block = isobit_max(call->length, 1), .blocks_per_line = 1};
    if (!call->whole_lines && call->length > BLOCK)
        own.block = BLOCK, own.blocks_per_line = isobit_divide_up(call->length, BLOCK);
    own.blocks = call->lines * own.blocks_per_line;
    own.register_length = isobit_round_up(own.block + 1, CHAINS);
    int64_t scratch = own.scratch_length =
        isobit_round_up(steps * GROUP, CHAINS) + (call->registers + 1) * own.register_length;
    int64_t block_work = own.block * (steps + 1);
    isobit_task_fn run = run_task;
#if !ISOBIT_IS_SCALAR
    const int64_t turned = find_turned(&own);
    if (turned) {
        own.blocks = own.blocks / own.tile_axis * isobit_divide_up(own.tile_axis, LINE);
        scratch += turned * LINE * (own.register_length + LINE);
        run = run_tiles, block_work *= LINE;
    }
#endif
    find_shortcuts(&own);
    own.blocks_per_task = isobit_divide_up(TASK_WORK, block_work);
    int64_t tasks = isobit_divide_up(own.blocks, own.blocks_per_task);
    int64_t threads = isobit_useful_threads(context, (double)tasks, 1);
    if (tasks > 8 * threads) { /* a thread then streams through long stretches of memory */
        own.blocks_per_task *= isobit_min(tasks / (4 * threads), 64);
        tasks = isobit_divide_up(own.blocks, own.blocks_per_task);
    }
    context->total_work = (double)own.blocks * (double)own.block;
    return isobit_run_tasks(context, run, &own, tasks, threads, scratch * (int64_t)sizeof(real));
}
