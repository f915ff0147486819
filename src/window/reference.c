/* The definitions of the formulas on images, bit for bit. */
#include "maps/functions.h"
#include "numerics/ordered_sum.h"
#include "window/formulas.h"
#include "window/window.h"

/* Terms go by channel, then down the window, then across it. Padding takes part like any pixel. */
static real window_sum(const isobit_window_call *call, int64_t plane, int64_t pixel,
                       isobit_worker *worker) {
    const isobit_window *window = &call->window;
    int64_t output = plane % call->outputs, channels = call->channels / call->groups;
    int64_t first =
        plane / call->outputs * call->channels + output / (call->outputs / call->groups) * channels;
    const real *x = call->x, *weights = call->weights;
    bool is_max = !weights && call->pooling == ISOBIT_POOLING_MAX;
    const int64_t taps = window->size[0] * window->size[1], pixels = call->height * call->width;
    const int64_t x_step = call->channels_last ? call->channels : 1,
                  tap_step = call->channels_last ? channels : 1;
    ordered_sum sum = start_sum();
    real peak = -INFINITY;
    for (int64_t channel = first; channel < first + channels; channel++) {
        const int64_t start = isobit_window_address(call, call->channels, pixels, channel, 0);
        int64_t term =
            isobit_window_address(call, channels, taps, output * channels + channel - first, 0);
        for (int64_t down = 0; down < window->size[0] && isobit_advance(worker, window->size[1]);
             down++) {
            for (int64_t across = 0; across < window->size[1]; across++, term += tap_step) {
                int64_t i = pixel / call->columns * window->stride[0] + down * window->dilation[0] -
                            window->padding[0];
                int64_t j = pixel % call->columns * window->stride[1] +
                            across * window->dilation[1] - window->padding[1];
                bool inside = i >= 0 && i < call->height && j >= 0 && j < call->width;
                real value = inside ? x[start + (i * call->width + j) * x_step] : 0;
                if (is_max && inside) peak = maximum(peak, value);
                if (!is_max) add_product(&sum, weights ? weights[term] : 1, value);
            }
        }
    }
    return is_max ? peak : end_sum(&sum);
}

static isobit_status run_window(const isobit_window_call *call, bool product,
                                isobit_context *context) {
    isobit_worker worker = {.context = context};
    int64_t pixels = call->rows * call->columns, terms = isobit_window_terms(call);
    context->total_work = (double)isobit_window_results(call) * (double)(terms + 1);
    for (int64_t plane = 0; plane < call->images * call->outputs; plane++) {
        for (int64_t pixel = 0; pixel < pixels; pixel++) {
            real result = terms ? window_sum(call, plane, pixel, &worker) : 0;
            if (call->bias) result += ((const real *)call->bias)[plane % call->outputs];
            if (!product && call->pooling == ISOBIT_POOLING_MEAN) result /= (real)terms;
            ((real *)call->y)[isobit_window_address(call, call->outputs, pixels, plane, pixel)] =
                real_canonical(result);
            if (!isobit_advance(&worker, 1)) return ISOBIT_CANCELLED;
        }
        if (call->epilogue.run)
            call->epilogue.run(call->epilogue.user, plane * pixels, (plane + 1) * pixels);
    }
    return ISOBIT_OK;
}

isobit_status VARIANT(isobit_reference_window_product)(const void *given, isobit_context *context) {
    return run_window(given, true, context);
}

isobit_status VARIANT(isobit_reference_window_reduce)(const void *given, isobit_context *context) {
    return run_window(given, false, context);
}

/* The mean of a channel's pixels, or of their squared distances from `centre`. Each image is summed
 * first, and then the images. */
static real channel_mean(const isobit_batch_norm_args *call, int64_t channel, const real *centre,
                         isobit_worker *worker) {
    ordered_sum images = start_sum();
    for (int64_t image = 0;
         call->pixels && image < call->images && isobit_advance(worker, call->pixels); image++) {
        ordered_sum pixels = start_sum();
        for (int64_t i = 0; i < call->pixels; i++) {
            real x = ((const real *)call->x)[(image * call->channels + channel) * call->pixels + i];
            add_term(&pixels, centre ? (x - *centre) * (x - *centre) : x);
        }
        add_term(&images, end_sum(&pixels));
    }
    return real_canonical(end_sum(&images) / (real)(call->images * call->pixels));
}

isobit_status VARIANT(isobit_reference_batch_norm)(const void *given, isobit_context *context) {
    const isobit_batch_norm_args *call = given;
    isobit_worker worker = {.context = context};
    const real *x = call->x, *scale = call->scale, *bias = call->bias;
    real *y = call->y, *mean = call->mean, *variance = call->variance;
    context->total_work = (double)call->images * (double)call->channels * (double)call->pixels *
                          (call->training ? 3 : 1);
    for (int64_t c = 0; c < call->channels; c++) {
        if (call->training) {
            mean[c] = channel_mean(call, c, NULL, &worker);
            variance[c] = channel_mean(call, c, &mean[c], &worker);
        }
        real factor = scale[c] / real_sqrt(variance[c] + (real)call->epsilon);
        for (int64_t image = 0; call->pixels && image < call->images; image++) {
            int64_t first = (image * call->channels + c) * call->pixels;
            for (int64_t i = first; i < first + call->pixels; i++)
                y[i] = real_canonical((x[i] - mean[c]) * factor + bias[c]);
            if (!isobit_advance(&worker, call->pixels)) return ISOBIT_CANCELLED;
        }
    }
    return ISOBIT_OK;
}
