/* Masked attention and its gradients. A block of queries lies across the lanes, with a row for each
 * key or coordinate. So every sum runs down a lane, and keys and values are read where they lie. */
#include <string.h>

#include "maps/functions.h"
#include "runtime/sizes.h"
#include "tensor/formulas.h"
#include "tensor/masked_attention.h"

isobit_kernel_fn VARIANT(isobit_run_masked_attention);

/* The terms of a long sum are taken a stretch at a time, which then stays in L1. */
enum { QUERIES = 32, STRETCH = 96, THREAD_WORK = 1 << 17 };

typedef isobit_masked_attention_call attention;

typedef struct matrix {
    real *p;
    int64_t row, column;
} matrix;

INLINE matrix transposed(matrix m) { return (matrix){m.p, m.column, m.row}; }
INLINE real *at(matrix m, int64_t row, int64_t column) {
    return m.p + row * m.row + column * m.column;
}
INLINE matrix from(matrix m, int64_t row, int64_t column) {
    return (matrix){at(m, row, column), m.row, m.column};
}
INLINE matrix from_optional(matrix m, int64_t row, int64_t column) {
    return m.p ? from(m, row, column) : m;
}

/* Up to ROWS rows by VECTORS vectors of c. The columns of b and c are adjacent. */
INLINE void tile(const int64_t ROWS, const int64_t VECTORS, int64_t rows, int64_t terms, matrix a,
                 matrix b, matrix c, bool adds) {
    vec sums[8][2];
    const real *lines[8];
    UNROLL(r, ROWS) {
        int64_t row = isobit_min(r, rows - 1);
        lines[r] = at(a, row, 0);
        UNROLL(v, VECTORS) {
            sums[r][v] = adds ? vload(c.p + row * c.row + v * LANES) : vzero();
        }
    }
    for (int64_t t = 0, along = 0; t < terms; t++, along += a.column, b.p += b.row) {
        vec lanes[2];
        UNROLL(v, VECTORS) {
            lanes[v] = vload(b.p + v * LANES);
        }
        UNROLL(r, ROWS) {
            vec factor = vsplat(lines[r][along]);
            UNROLL(v, VECTORS) {
                sums[r][v] = vfma(factor, lanes[v], sums[r][v]);
            }
        }
    }
    UNROLL(r, ROWS) {
        if (r < rows)
            UNROLL(v, VECTORS) {
                vstore(c.p + r * c.row + v * LANES, sums[r][v]);
            }
    }
}

static void multiply_stretch(int64_t rows, int64_t columns, int64_t terms, matrix a, matrix b,
                             matrix c, bool adds) {
    int64_t j = 0;
    for (; j + LANES < columns; j += 2 * LANES)
        for (int64_t i = 0; i < rows;) {
            int64_t left = rows - i;
            if (left <= 4 || left == 8) {
                tile(4, 2, left, terms, from(a, i, 0), from(b, 0, j), from(c, i, j), adds);
                i += 4;
            } else {
                tile(6, 2, left, terms, from(a, i, 0), from(b, 0, j), from(c, i, j), adds);
                i += 6;
            }
        }
    for (int64_t i = 0; j < columns && i < rows; i += 8)
        tile(8, 1, rows - i, terms, from(a, i, 0), from(b, 0, j), from(c, i, j), adds);
}

/* c = a b, or its chains go on from c. The rows of b and c are padded to whole vectors. */
static void multiply(int64_t rows, int64_t columns, int64_t terms, matrix a, matrix b, matrix c,
                     bool adds) {
    for (int64_t i = 0; i < rows && !terms && !adds; i++)
        for (int64_t j = 0; j < columns; j += LANES) vstore(at(c, i, j), vzero());
    for (int64_t t = 0; t < terms; t += STRETCH)
        multiply_stretch(rows, columns, isobit_min(STRETCH, terms - t), from(a, 0, t),
                         from(b, t, 0), c, adds || t);
}

/* to = factor * x. */
static void copy(int64_t rows, int64_t columns, matrix x, real factor, matrix to) {
    int64_t whole_rows = 0, whole_columns = 0;
    if (x.column == 1 && to.column == 1) {
        whole_rows = rows, whole_columns = columns - columns % LANES;
        for (int64_t i = 0; i < rows; i++)
            for (int64_t j = 0; j < whole_columns; j += LANES)
                vstore(at(to, i, j), vcanonical(vload(at(x, i, j)) * vsplat(factor)));
    }
#if !ISOBIT_IS_SCALAR
    else if (x.column == 1 && to.row == 1) {
        whole_rows = rows - rows % LANES, whole_columns = columns - columns % CHUNK;
        for (int64_t i = 0; i < whole_rows; i += LANES)
            for (int64_t j = 0; j < whole_columns; j += CHUNK) {
                vec turned[CHUNK];
                vload_transposed(at(x, i, j), x.row, turned);
                UNROLL(c, CHUNK) {
                    vstore(at(to, i, j + c), vcanonical(turned[c] * vsplat(factor)));
                }
            }
    }
#endif
    for (int64_t i = 0; i < rows; i++)
        for (int64_t j = i < whole_rows ? whole_columns : 0; j < columns; j++)
            *at(to, i, j) = real_canonical(*at(x, i, j) * factor);
}

/* Some queries of one head, and the keys that they can see. */
typedef struct block {
    const attention *call;
    int64_t sample, head, first, queries, keys;
    real *free; /* the rest of the scratch */
} block;

static block block_of(const attention *call, int64_t sample, int64_t head, int64_t first,
                      real *scratch) {
    int64_t queries = isobit_min(QUERIES, call->queries - first);
    int64_t keys = call->causal ? isobit_min(first + queries, call->keys) : call->keys;
    return (block){call, sample, head, first, queries, keys, scratch};
}

static matrix head_of(const attention *call, int which, int64_t sample, int64_t head) {
    isobit_heads all = call->arrays[which];
    real *p = all.data ? (real *)all.data + sample * all.sample + head * all.head : NULL;
    return (matrix){p, all.row, all.column};
}

static matrix by_queries(const block *it, int which) {
    return from_optional(head_of(it->call, which, it->sample, it->head), it->first, 0);
}

static matrix by_keys(const block *it, int which) {
    return head_of(it->call, which, it->sample, it->head / (it->call->heads / it->call->key_heads));
}

static int64_t padded(int64_t columns) { return isobit_round_up(columns, QUERIES); }

static matrix take(real **scratch, int64_t rows, int64_t columns) {
    matrix m = {*scratch, padded(columns), 1};
    *scratch += rows * m.row;
    return m;
}

static matrix pack(block *it, int64_t rows, int64_t columns, matrix x, real factor) {
    matrix m = take(&it->free, rows, columns);
    for (int64_t i = 0; i < rows && columns % LANES; i++)
        vstore(at(m, i, columns - columns % LANES), vzero());
    if (x.row == 1)
        copy(columns, rows, transposed(x), factor, transposed(m));
    else
        copy(rows, columns, x, factor, m);
    return m;
}

/* The block's rows of an array, with the queries across the lanes. */
static matrix pack_across(block *it, int which, int64_t width, real factor) {
    return pack(it, width, it->queries, transposed(by_queries(it, which)), factor);
}

static void add_mask(block it, matrix scores) {
    matrix mask = by_queries(&it, AT_MASK);
    real *scratch = it.free;
    for (int64_t first = 0; first < it.keys; first += STRETCH, it.free = scratch) {
        int64_t count = isobit_min(STRETCH, it.keys - first);
        matrix terms = transposed(from_optional(mask, 0, first));
        if (mask.row) terms = pack(&it, count, it.queries, terms, 1);
        for (int64_t key = 0; key < count; key++)
            for (int64_t q = 0; q < it.queries; q += LANES) {
                real *score = at(scores, first + key, q);
                vec term = vsplat(*at(terms, key, q));
                if (mask.row) term = vload(at(terms, key, q));
                vstore(score, vload(score) + term);
            }
    }
}

static matrix score(block *it) {
    const attention *call = it->call;
    matrix q = pack_across(it, AT_Q, call->width, (real)call->scale);
    matrix scores = take(&it->free, it->keys, QUERIES);
    multiply(it->keys, it->queries, call->width, by_keys(it, AT_K), q, scores, false);
    if (call->arrays[AT_MASK].data) add_mask(*it, scores);
    for (int64_t key = it->first + 1; call->causal && key < it->keys; key++)
        for (int64_t query = 0; query < key - it->first; query++)
            *at(scores, key, query) = -INFINITY;
    return scores;
}

static vec peak_of(matrix scores, int64_t keys) {
    vec peaks[4] = {empty_max(), empty_max(), empty_max(), empty_max()};
    for (int64_t key = 0; key < keys; key += 4)
        UNROLL(i, 4) {
            peaks[i] = vgreater(vload(at(scores, isobit_min(key + i, keys - 1), 0)), peaks[i]);
        }
    return shift_for(maximum(maximum(peaks[0], peaks[1]), maximum(peaks[2], peaks[3]))) + vzero();
}

static void forward(block it) {
    const int64_t width = it.call->value_width;
    matrix weights = score(&it), y = take(&it.free, width, QUERIES);
    matrix sums = take(&it.free, 1, QUERIES), logsumexp = take(&it.free, 1, QUERIES);
    for (int64_t q = 0; q < it.queries; q += LANES) {
        vec peak = peak_of(from(weights, 0, q), it.keys), sum = vzero();
        for (int64_t key = 0; key < it.keys; key++) {
            vec weight = map_exp(vload(at(weights, key, q)) - peak);
            vstore(at(weights, key, q), weight);
            sum = sum + weight;
        }
        sum = vselect(sum == vzero(), NUMBER(1), sum);
        vstore(sums.p + q, sum), vstore(logsumexp.p + q, map_log(sum) + peak);
    }
    multiply(width, it.queries, it.keys, transposed(by_keys(&it, AT_V)), weights, y, false);
    for (int64_t i = 0; i < width; i++)
        for (int64_t q = 0; q < it.queries; q += LANES)
            vstore(at(y, i, q), vload(at(y, i, q)) / vload(sums.p + q) + vzero());
    copy(width, it.queries, y, 1, transposed(by_queries(&it, AT_Y)));
    copy(1, it.queries, logsumexp, 1, transposed(by_queries(&it, AT_LOGSUMEXP)));
}

/* Writes the block's gradient by q, and adds its part of those by k and v. */
static void backward(block it, matrix by_k, matrix by_v) {
    const attention *call = it.call;
    const int64_t width = call->width, value_width = call->value_width;
    matrix weights = score(&it), by_scores = take(&it.free, it.keys, QUERIES);
    matrix y = pack_across(&it, AT_Y, value_width, 1);
    matrix by_y = pack_across(&it, AT_BY_Y, value_width, 1);
    matrix logsumexp = pack_across(&it, AT_LOGSUMEXP, 1, 1);
    multiply(it.keys, it.queries, value_width, by_keys(&it, AT_V), by_y, by_scores, false);
    for (int64_t q = 0; q < it.queries; q += LANES) {
        vec mean = vzero(), shift = vload(logsumexp.p + q);
        for (int64_t i = 0; i < value_width; i++)
            mean = vfma(vload(at(y, i, q)), vload(at(by_y, i, q)), mean);
        for (int64_t key = 0; key < it.keys; key++) {
            vec weight = map_exp(vload(at(weights, key, q)) - shift);
            vstore(at(weights, key, q), weight);
            vstore(at(by_scores, key, q), weight * (vload(at(by_scores, key, q)) - mean));
        }
    }
    matrix by_q = take(&it.free, width, QUERIES);
    multiply(width, it.queries, it.keys, transposed(by_keys(&it, AT_K)), by_scores, by_q, false);
    copy(width, it.queries, by_q, (real)call->scale, transposed(by_queries(&it, AT_BY_Q)));
    multiply(it.keys, width, it.queries, by_scores,
             pack(&it, it.queries, width, by_queries(&it, AT_Q), (real)call->scale), by_k, true);
    multiply(it.keys, value_width, it.queries, weights,
             pack(&it, it.queries, value_width, by_queries(&it, AT_BY_Y), 1), by_v, true);
}

/* A head's last blocks go first, since they see the most keys if it is causal. */
static void forward_task(const void *job, int64_t task, isobit_worker *worker) {
    const attention *call = job;
    int64_t blocks = isobit_divide_up(call->queries, QUERIES), head = task / blocks;
    forward(block_of(call, head / call->heads, head % call->heads,
                     (blocks - 1 - task % blocks) * QUERIES, worker->scratch));
    isobit_advance(worker, QUERIES * call->keys * call->width);
}

static void backward_task(const void *job, int64_t task, isobit_worker *worker) {
    const attention *call = job;
    int64_t sample = task / call->key_heads, key_head = task % call->key_heads;
    int64_t group = call->heads / call->key_heads;
    real *scratch = worker->scratch;
    matrix by_k = take(&scratch, call->keys, call->width);
    matrix by_v = take(&scratch, call->keys, call->value_width);
    memset(by_k.p, 0, (size_t)(scratch - by_k.p) * sizeof(real));
    for (int64_t head = key_head * group; head < (key_head + 1) * group; head++)
        for (int64_t first = 0; first < call->queries; first += QUERIES) {
            backward(block_of(call, sample, head, first, scratch), by_k, by_v);
            if (!isobit_advance(worker, QUERIES * call->keys * call->width)) return;
        }
    copy(call->keys, call->width, by_k, 1, head_of(call, AT_BY_K, sample, key_head));
    copy(call->keys, call->value_width, by_v, 1, head_of(call, AT_BY_V, sample, key_head));
}

isobit_status VARIANT(isobit_run_masked_attention)(const void *checked, isobit_context *context) {
    const attention *call = checked;
    int64_t widths = padded(call->width) + padded(call->value_width);
    int64_t blocks = call->samples * call->heads * isobit_divide_up(call->queries, QUERIES);
    context->total_work = (double)blocks * QUERIES * (double)call->keys * (double)call->width;
    int64_t threads = isobit_useful_threads(context, context->total_work, THREAD_WORK);
    double scratch = (double)(QUERIES * (call->keys + 3 * widths + STRETCH + 2));
    if (call->backward) scratch += (double)call->keys * (double)(QUERIES + widths);
    if (scratch > 0x1p56) return ISOBIT_ERROR_MEMORY;
    return isobit_run_tasks(context, call->backward ? backward_task : forward_task, call,
                            call->backward ? call->samples * call->key_heads : blocks, threads,
                            (int64_t)scratch * (int64_t)sizeof(real));
}
