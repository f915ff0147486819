#include "backends/simd/window/stage.h"

INLINE void fill(real *to, int64_t count, real value) {
    for (int64_t i = 0; i < count; i += LANES) store_some(to + i, vsplat(value), count - i);
}

/* A constant step lets the compiler use shuffles. */
INLINE void copy_spaced(real *restrict to, const real *restrict from, int64_t count, int64_t step) {
    for (int64_t i = 0; i < count; i++) to[i] = from[i * step];
}

INLINE void copy_row(real *to, const real *from, int64_t count, int64_t step) {
    if (step == 1)
        for (int64_t i = 0; i < count; i += LANES)
            store_some(to + i, load_some(from + i, count - i), count - i);
    else if (step == 2)
        copy_spaced(to, from, count, 2);
    else
        copy_spaced(to, from, count, step);
}

static void stage_channels_last(const isobit_window_call *call, const staging *layout,
                                int64_t plane, int64_t top, int64_t rows, real *to) {
    const int64_t channels = call->channels / call->groups, pitch = layout->pixel_length,
                  x_pitch = layout->x_pixel_length;
    const int64_t left = isobit_min(call->window.padding[1], layout->phase_length),
                  inside = isobit_min(call->width, layout->phase_length - left);
    for (int64_t i = top; i < top + rows; i++, to += layout->row_length) {
        if (i < 0 || i >= call->height || !inside) {
            fill(to, layout->row_length, 0);
            continue;
        }
        const real *x = (const real *)call->x + plane % x_pitch +
                        (plane / x_pitch * call->height + i) * call->width * x_pitch;
        fill(to, left * pitch, 0);
        if (pitch == channels && x_pitch == channels)
            copy_row(to + left * pitch, x, inside * pitch, 1);
        else
            for (int64_t j = 0; j < inside; j++)
                copy_row(to + (left + j) * pitch, x + j * x_pitch, channels, 1);
        fill(to + (left + inside) * pitch, layout->row_length - (left + inside) * pitch, 0);
    }
}

void stage_rows(const isobit_window_call *call, const staging *layout, int64_t plane, int64_t row,
                int64_t count, real *to) {
    const int64_t *padding = call->window.padding, phases = layout->phases;
    const int64_t rows = rows_under(&call->window, count),
                  top = row * call->window.stride[0] - padding[0];
    if (call->channels_last) {
        stage_channels_last(call, layout, plane, top, rows, to);
        return;
    }
    const int64_t first = isobit_max(0, -top), end = isobit_min(rows, call->height - top);
    const int64_t channels = call->channels / call->groups, width = call->width;
    for (int64_t c = 0; c < channels && (padding[0] || padding[1]); c++)
        fill(to + c * layout->channel_length, rows * layout->row_length, layout->fill);
    if (phases == 1 && layout->row_length == width && !padding[1]) { /* its rows are one stretch */
        for (int64_t c = 0; c < channels && first < end; c++)
            copy_row(to + c * layout->channel_length + first * width,
                     (const real *)call->x + ((plane + c) * call->height + top + first) * width,
                     (end - first) * width, 1);
        return;
    }
    for (int64_t phase = 0; phase < phases; phase++) {
        int64_t skipped = isobit_max(0, isobit_divide_up(padding[1] - phase, phases));
        int64_t column = skipped * phases + phase - padding[1];
        int64_t length =
            isobit_min(layout->phase_length - skipped, isobit_divide_up(width - column, phases));
        for (int64_t c = 0; c < channels && length > 0; c++) {
            real *place = to + c * layout->channel_length + phase * layout->phase_length + skipped;
            int64_t source = ((plane + c) * call->height + top) * width + column;
            for (int64_t i = first; i < end; i++)
                copy_row(place + i * layout->row_length,
                         (const real *)call->x + (source + i * width), length, phases);
        }
    }
}

void list_offsets(const isobit_window_call *call, const staging *layout, int64_t first,
                  int64_t count, int64_t *offsets) {
    const isobit_window *window = &call->window;
    int64_t taps = window->size[0] * window->size[1];
    for (int64_t l = 0; l < count && l < taps; l++) {
        int64_t term = first + l, column = term % window->size[1] * window->dilation[1];
        offsets[l] = (int64_t)sizeof(real) *
                     (term / taps * layout->channel_length +
                      term % taps / window->size[1] * window->dilation[0] * layout->row_length +
                      column % layout->phases * layout->phase_length +
                      column / layout->phases * layout->pixel_length);
    }
    for (int64_t l = taps; l < count; l++)
        offsets[l] = offsets[l - taps] + (int64_t)sizeof(real) * layout->channel_length;
}
