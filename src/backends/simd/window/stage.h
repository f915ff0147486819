/* A task copies the rows of the image that it needs, with their padding. Every term of a sum is
 * then at a fixed offset from the window's corner, and nothing is unfolded. */
#ifndef ISOBIT_SIMD_WINDOW_STAGE_H
#define ISOBIT_SIMD_WINDOW_STAGE_H

#include "maps/range.h"
#include "window/window.h"

/* A staged row holds column c at c % phases * phase_length + c / phases. With as many phases as the
 * stride, the windows of neighbouring results are adjacent. */
typedef struct staging {
    int64_t phases, phase_length, row_length, channel_length;
    real fill;
    /* From one column to the next, here and in x. Both are 1 unless the channels are last. */
    int64_t pixel_length, x_pixel_length;
} staging;

INLINE int64_t rows_under(const isobit_window *window, int64_t result_rows) {
    return (result_rows - 1) * window->stride[0] + (window->size[0] - 1) * window->dilation[0] + 1;
}

/* For `rows` staged rows in each channel. */
INLINE staging plan_staging(const isobit_window_call *call, int64_t phases, int64_t rows,
                            real fill) {
    const isobit_window *window = &call->window;
    int64_t columns =
        (call->columns - 1) * window->stride[1] + (window->size[1] - 1) * window->dilation[1] + 1;
    int64_t phase_length = isobit_divide_up(columns, phases);
    return (staging){
        phases, phase_length, phases * phase_length, phases * phase_length * rows, fill, 1, 1};
}

/* For tiles that broadcast each term, in the order of x. Lengths of an odd number of lines spread
 * the channels, or the pixels, over the cache's sets. */
INLINE staging plan_broadcast_staging(const isobit_window_call *call, int64_t channels,
                                      int64_t rows) {
    staging it = plan_staging(call, 1, rows, 0);
    it.channel_length = call->channels_last ? 1 : it.channel_length | LINE;
    if (!call->channels_last) return it;
    it.pixel_length = channels < 4 * LINE ? channels : isobit_round_up(channels, LINE) | LINE;
    it.row_length *= it.pixel_length, it.x_pixel_length = call->channels;
    return it;
}

INLINE int64_t staged_length(const staging *it, int64_t channels, int64_t rows) {
    return isobit_max(channels * it->channel_length, rows * it->row_length);
}

#define stage_rows VARIANT(isobit_window_stage_rows)
#define list_offsets VARIANT(isobit_window_list_offsets)

/* For one group's channels from `plane` of x on: the rows under `count` rows of y from `row`. */
void stage_rows(const isobit_window_call *call, const staging *layout, int64_t plane, int64_t row,
                int64_t count, real *to);

/* In bytes, for `count` terms from `first`. */
void list_offsets(const isobit_window_call *call, const staging *layout, int64_t first,
                  int64_t count, int64_t *offsets);

/* Whether staging would take far more memory than x and y, as a huge padding or stride can. */
INLINE bool is_mostly_padding(const isobit_window_call *call) {
    const staging layout = plan_staging(call, call->window.stride[1], 1, 0);
    double staged = (double)layout.row_length * (double)rows_under(&call->window, call->rows);
    return staged > 64 * ((double)call->height * (double)call->width +
                          (double)call->rows * (double)call->columns) +
                        4096;
}

#endif
