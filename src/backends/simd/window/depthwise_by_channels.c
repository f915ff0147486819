/* One plane a group, with the channels last and in the lanes. All is read in place. */
#include "backends/simd/window/routes.h"
#include "numerics/vector/transpose.h"

enum { VECTORS = 4, BLOCK = VECTORS * LANES, TASK_PIXELS = 512 };

/* A task is some rows, counted through all images, for a block of channels. */
typedef struct job {
    const isobit_window_call *call;
    real *to;
    int64_t taps, blocks, rows, task_rows;
} job;

typedef struct block {
    int64_t channel, width, first, end;
} block;

static block block_of(const job *it, int64_t task) {
    const int64_t channel = task % it->blocks * BLOCK, first = task / it->blocks * it->task_rows;
    return (block){channel, isobit_min(BLOCK, it->call->channels - channel), first,
                   isobit_min(first + it->task_rows, it->rows)};
}

INLINE vec load_part_of(const real *p, int64_t v, int64_t width) {
    return v * LANES < width ? load_some(p + v * LANES, width - v * LANES) : vzero();
}

/* Gives each tap the block's channels of the pixel under it, or zeros for padding.
 * Returns how many taps there are. */
INLINE int64_t find_pixels(const isobit_window_call *call, const real *image, int64_t row,
                           int64_t column, const real **pixels) {
    static const real zeros[BLOCK];
    const isobit_window *it = &call->window;
    int64_t taps = 0;
    for (int64_t down = 0; down < it->size[0]; down++)
        for (int64_t across = 0; across < it->size[1]; across++) {
            int64_t i = row * it->stride[0] + down * it->dilation[0] - it->padding[0];
            int64_t j = column * it->stride[1] + across * it->dilation[1] - it->padding[1];
            bool inside =
                (uint64_t)i < (uint64_t)call->height && (uint64_t)j < (uint64_t)call->width;
            pixels[taps++] = inside ? image + (i * call->width + j) * call->channels : zeros;
        }
    return taps;
}

INLINE const real *image_of(const isobit_window_call *call, int64_t row, int64_t channel) {
    return (const real *)call->x + row / call->rows * call->height * call->width * call->channels +
           channel;
}

INLINE void multiply_row(const job *it, const real *weights, int64_t row, int64_t channel,
                         int64_t width) {
    const isobit_window_call *call = it->call;
    const real *image = image_of(call, row, channel), *pixels[ISOBIT_RUN];
    real *y = (real *)call->y + row * call->columns * call->channels + channel;
    vec bias[VECTORS];
    UNROLL(v, VECTORS) {
        bias[v] =
            call->bias ? load_part_of((const real *)call->bias + channel, v, width) : NUMBER(-0.0);
    }
    for (int64_t j = 0, i = row % call->rows; j < call->columns; j++, y += call->channels) {
        find_pixels(call, image, i, j, pixels);
        vec sums[VECTORS] = {0};
        for (int64_t t = 0; t < it->taps; t++)
            UNROLL(v, VECTORS) {
                sums[v] = vfma(vload(weights + t * BLOCK + v * LANES),
                               load_part_of(pixels[t], v, width), sums[v]);
            }
        UNROLL(v, VECTORS) {
            if (v * LANES < width)
                store_some(y + v * LANES, vcanonical(sums[v] + bias[v]), width - v * LANES);
        }
    }
}

/* Each product is rounded, and then added to its pixel of x in the order of the taps. */
INLINE void spread_row(const job *it, const real *weights, int64_t row, int64_t channel,
                       int64_t width) {
    const isobit_window_call *call = it->call;
    const isobit_window *window = &call->window;
    const int64_t pitch = call->channels, stride = window->stride[1];
    real *x = (real *)call->by_x + row * call->width * pitch + channel;
    for (int64_t j = 0; j < call->width; j++)
        for (int64_t c = 0; c < width; c += LANES)
            store_some(x + j * pitch + c, vzero(), width - c);
    for (int64_t down = 0; down < window->size[0]; down++) {
        const int64_t place = isobit_window_place(call, 0, down, row % call->height);
        if (place < 0) continue;
        const real *y = (const real *)call->y +
                        (row / call->height * call->rows + place) * call->columns * pitch + channel;
        for (int64_t across = 0; across < window->size[1]; across++) {
            const real *tap = weights + (down * window->size[1] + across) * BLOCK;
            const int64_t shift = across * window->dilation[1] - window->padding[1];
            const int64_t end =
                isobit_min(isobit_divide_up(call->width - shift, stride), call->columns);
            for (int64_t j = isobit_max(isobit_divide_up(-shift, stride), 0); j < end; j++)
                UNROLL(v, VECTORS) {
                    real *total = x + (j * stride + shift) * pitch;
                    vec term = vload(tap + v * LANES) * load_part_of(y + j * pitch, v, width);
                    if (v * LANES < width)
                        store_some(total + v * LANES, load_part_of(total, v, width) + term,
                                   width - v * LANES);
                }
        }
    }
}

static void run_rows(const void *given, int64_t task, isobit_worker *worker) {
    const job *it = given;
    const isobit_window_call *call = it->call;
    const block own = block_of(it, task);
    real *weights = worker->scratch;
    for (int64_t i = 0; i < it->taps * BLOCK; i += LANES) vstore(weights + i, vzero());
    transpose_matrix((const real *)call->weights + own.channel * it->taps, it->taps, own.width,
                     it->taps, weights, BLOCK);
    for (int64_t row = own.first; row < own.end; row++) {
        if (call->by_x && own.width == BLOCK)
            spread_row(it, weights, row, own.channel, BLOCK);
        else if (call->by_x)
            spread_row(it, weights, row, own.channel, own.width);
        else if (own.width == BLOCK)
            multiply_row(it, weights, row, own.channel, BLOCK);
        else
            multiply_row(it, weights, row, own.channel, own.width);
        if (!isobit_advance(worker, call->columns * own.width * it->taps)) return;
    }
}

isobit_status depthwise_by_channels(const isobit_window_call *call, isobit_context *context) {
    job it = {call,
              NULL,
              isobit_window_terms(call),
              isobit_divide_up(call->channels, BLOCK),
              call->images * (call->by_x ? call->height : call->rows),
              isobit_divide_up(TASK_PIXELS, call->columns)};
    return isobit_run_tasks(
        context, run_rows, &it, it.blocks * isobit_divide_up(it.rows, it.task_rows),
        threads_for_product(call, context), it.taps * BLOCK * (int64_t)sizeof(real));
}

/* A task is one image. Each tap has a sum for the run, one for the group, and the total. */
static void sum_image(const void *given, int64_t task, isobit_worker *worker) {
    const job *it = given;
    const isobit_window_call *call = it->call;
    const block own = block_of(it, task);
    const int64_t count = it->taps * VECTORS, all = call->rows * call->columns;
    const real *image = image_of(call, own.first, own.channel), *pixels[ISOBIT_RUN];
    const real *y =
        (const real *)call->y + own.first * call->columns * call->channels + own.channel;
    vec *runs = worker->scratch, *groups = runs + count, *totals = groups + count;
    for (int64_t i = 0; i < count; i++) runs[i] = vzero(), groups[i] = totals[i] = NUMBER(-0.0);
    for (int64_t i = 0, done = 0; i < call->rows; i++) {
        for (int64_t j = 0; j < call->columns; j++) {
            const int64_t taps = find_pixels(call, image, i, j, pixels);
            for (int64_t v = 0; v * LANES < own.width; v++) {
                const vec factor = load_part_of(y + done * call->channels, v, own.width);
                for (int64_t t = 0; t < taps; t++)
                    runs[t * VECTORS + v] =
                        vfma(factor, load_part_of(pixels[t], v, own.width), runs[t * VECTORS + v]);
            }
            done++;
            if (done % ISOBIT_RUN == 0 || done == all) carry(runs, groups, count, 0);
            if (done % ISOBIT_GROUP == 0 || done == all) carry(groups, totals, count, (real)-0.0);
        }
        if (!isobit_advance(worker, call->columns * own.width * it->taps)) return;
    }
    transpose_matrix((const real *)totals, BLOCK, it->taps, own.width,
                     it->to + (own.first / call->rows * call->channels + own.channel) * it->taps,
                     it->taps);
}

isobit_status depthwise_weight_gradient(const isobit_window_call *call, real *to,
                                        isobit_context *context) {
    job it = {call,
              to,
              isobit_window_terms(call),
              isobit_divide_up(call->channels, BLOCK),
              call->images * call->rows,
              call->rows};
    return isobit_run_tasks(context, sum_image, &it, it.blocks * call->images,
                            threads_for_product(call, context),
                            3 * it.taps * BLOCK * (int64_t)sizeof(real));
}
