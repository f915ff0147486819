/* The definition of a windowed product's gradients, bit for bit. They are what a graph records: a
 * product with strong zeros, which is then folded, or summed over the images. */
#include "numerics/ordered_sum.h"
#include "window/formulas.h"
#include "window/window.h"

/* GEMM's sum; or if that is NaN, the one in which a term with a zero factor is zero. */
typedef struct strong_sum {
    ordered_sum plain, strong;
} strong_sum;

/* False once the sum is sure to be NaN. */
static bool add_strongly(strong_sum *sum, real a, real b) {
    bool vanishes = a == 0 || b == 0;
    add_product(&sum->plain, a, b);
    add_product(&sum->strong, vanishes ? 0 : a, vanishes ? 0 : b);
    return !isnan(sum->strong.run);
}

static real end_strongly(const strong_sum *sum) {
    real plain = end_sum(&sum->plain);
    return isnan(plain) ? end_sum(&sum->strong) : plain;
}

/* From +0, each tap in order adds its sum over the group's outputs. */
static real gradient_by_x(const isobit_window_call *call, int64_t element, isobit_worker *worker) {
    const int64_t *size = call->window.size, pixels = call->rows * call->columns;
    const int64_t channels = call->channels / call->groups, outputs = call->outputs / call->groups;
    const int64_t plane = element / (call->height * call->width), member = plane / channels;
    const real *weights = call->weights, *y = call->y;
    real total = 0;
    for (int64_t down = 0; down < size[0] && !isnan(total); down++) {
        int64_t row = isobit_window_place(call, 0, down, element / call->width % call->height);
        for (int64_t across = 0; row >= 0 && across < size[1]; across++) {
            int64_t column = isobit_window_place(call, 1, across, element % call->width);
            if (column < 0) continue;
            int64_t weight = isobit_window_address(call, channels, size[0] * size[1],
                                                   plane % channels, down * size[1] + across);
            int64_t place = isobit_window_address(call, call->outputs, pixels, member * outputs,
                                                  row * call->columns + column);
            strong_sum sum = {start_sum(), start_sum()};
            for (int64_t o = 0; o < outputs; o++) {
                int64_t output = member % call->groups * outputs + o;
                if (!add_strongly(&sum, weights[output * isobit_window_terms(call) + weight],
                                  y[place + o * (call->channels_last ? 1 : pixels)]))
                    break;
            }
            total += end_strongly(&sum);
            if (!isobit_advance(worker, outputs)) return total;
        }
    }
    return total;
}

/* Each image is summed over its places, padding included, and then two or more images. */
static real gradient_by_weight(const isobit_window_call *call, int64_t element,
                               isobit_worker *worker) {
    const isobit_window *window = &call->window;
    const int64_t terms = isobit_window_terms(call), taps = window->size[0] * window->size[1];
    const int64_t output = element / terms, tap = element % taps;
    const int64_t channel =
        output / (call->outputs / call->groups) * (terms / taps) + element % terms / taps;
    const int64_t top = tap / window->size[1] * window->dilation[0] - window->padding[0],
                  left = tap % window->size[1] * window->dilation[1] - window->padding[1];
    const real *x = call->x, *y = call->y;
    const int64_t x_step = call->channels_last ? call->channels : 1,
                  y_step = call->channels_last ? call->outputs : 1;
    ordered_sum images = start_sum();
    for (int64_t image = 0; image < call->images && !isnan(images.run); image++) {
        int64_t start = isobit_window_address(call, call->channels, call->height * call->width,
                                              image * call->channels + channel, 0);
        int64_t place = isobit_window_address(call, call->outputs, call->rows * call->columns,
                                              image * call->outputs + output, 0);
        strong_sum sum = {start_sum(), start_sum()};
        bool going = true;
        for (int64_t row = 0; row < call->rows && going; row++) {
            for (int64_t column = 0; column < call->columns && going; column++, place += y_step) {
                int64_t i = top + row * window->stride[0], j = left + column * window->stride[1];
                bool inside = i >= 0 && i < call->height && j >= 0 && j < call->width;
                going = add_strongly(&sum, y[place],
                                     inside ? x[start + (i * call->width + j) * x_step] : 0);
            }
            if (!isobit_advance(worker, call->columns)) return 0;
        }
        if (call->images == 1) return end_strongly(&sum);
        add_term(&images, end_strongly(&sum));
    }
    return end_sum(&images);
}

/* The inverse of isobit_window_address, as plane * pixels + pixel. */
static int64_t element_at(const isobit_window_call *call, int64_t planes, int64_t pixels,
                          int64_t address) {
    if (!call->channels_last) return address;
    return (address / planes / pixels * planes + address % planes) * pixels +
           address / planes % pixels;
}

static real gradient_at(const isobit_window_call *call, bool by_x, int64_t address,
                        isobit_worker *worker) {
    if (by_x)
        return gradient_by_x(
            call, element_at(call, call->channels, call->height * call->width, address), worker);
    const int64_t taps = call->window.size[0] * call->window.size[1];
    return gradient_by_weight(call, element_at(call, call->channels / call->groups, taps, address),
                              worker);
}

double VARIANT(isobit_define_window_gradient)(const isobit_window_call *call, bool by_x,
                                              int64_t address, isobit_worker *worker) {
    return gradient_at(call, by_x, address, worker);
}

isobit_status VARIANT(isobit_reference_window_gradient)(const void *given,
                                                        isobit_context *context) {
    const isobit_window_call *call = given;
    isobit_worker worker = {.context = context};
    context->total_work = isobit_window_gradient_work(call);
    const int64_t pixels = call->images * call->channels * call->height * call->width;
    for (int64_t i = 0; call->by_x && i < pixels && isobit_advance(&worker, 1); i++)
        ((real *)call->by_x)[i] = real_canonical(gradient_at(call, true, i, &worker));
    const int64_t weights = call->outputs * isobit_window_terms(call);
    for (int64_t i = 0; call->by_weights && i < weights && isobit_advance(&worker, 1); i++)
        ((real *)call->by_weights)[i] = real_canonical(gradient_at(call, false, i, &worker));
    return isobit_stopped(context);
}
