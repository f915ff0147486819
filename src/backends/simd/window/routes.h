/* The routes of the windowed formulas, named for what a vector's lanes hold. Each is given a call
 * with results and terms, whose total work is set. */
#ifndef ISOBIT_SIMD_WINDOW_ROUTES_H
#define ISOBIT_SIMD_WINDOW_ROUTES_H

#include "maps/range.h"
#include "window/window.h"

#define run_by_planes VARIANT(isobit_window_by_planes)
#define run_depthwise VARIANT(isobit_window_depthwise)
#define suits_depthwise VARIANT(isobit_window_suits_depthwise)
#define product_by_outputs VARIANT(isobit_window_product_by_outputs)
#define product_by_pixels VARIANT(isobit_window_product_by_pixels)
#define x_gradient_by_pixels VARIANT(isobit_window_x_gradient_by_pixels)
#define x_gradient_by_channels VARIANT(isobit_window_x_gradient_by_channels)
#define depthwise_by_channels VARIANT(isobit_window_depthwise_by_channels)
#define depthwise_weight_gradient VARIANT(isobit_window_depthwise_weight_gradient)
#define weight_gradient_by_outputs VARIANT(isobit_window_weight_gradient_by_outputs)
#define weight_gradient_by_groups VARIANT(isobit_window_weight_gradient_by_groups)
#define restore_strong_zeros VARIANT(isobit_window_restore_strong_zeros)

typedef isobit_status window_route(const isobit_window_call *call, isobit_context *context);
window_route run_by_planes, run_depthwise, product_by_outputs, product_by_pixels,
    x_gradient_by_pixels;

bool suits_depthwise(const isobit_window_call *call);

/* With the channels last, these serve beside the two by outputs. The gradients that they give by x
 * still need their strong zeros. */
window_route x_gradient_by_channels, depthwise_by_channels;

INLINE bool suits_depthwise_by_channels(const isobit_window_call *call) {
    return call->channels_last && call->groups > 1 && call->channels == call->groups &&
           call->outputs == call->groups && isobit_window_terms(call) <= ISOBIT_RUN;
}

/* These write each image's gradient to `to`, but the first may be asked for their sum. */
isobit_status weight_gradient_by_outputs(const isobit_window_call *call, bool sums_images, real *to,
                                         isobit_context *context);
isobit_status weight_gradient_by_groups(const isobit_window_call *call, real *to,
                                        isobit_context *context);
isobit_status depthwise_weight_gradient(const isobit_window_call *call, real *to,
                                        isobit_context *context);

/* Plain sums differ from a gradient's only where they are NaN, so those among some elements are
 * computed again, by the definition. */
void restore_strong_zeros(const isobit_window_call *call, bool by_x, int64_t begin, int64_t end,
                          isobit_worker *worker);

/* Adds sums to those of the next level, and starts them anew. */
INLINE void carry(vec *from, vec *to, int64_t count, real start) {
    for (int64_t i = 0; i < count; i++) to[i] += from[i], from[i] = vsplat(start);
}

INLINE int64_t threads_for_product(const isobit_window_call *call, const isobit_context *context) {
    double results = (double)isobit_window_results(call);
    return isobit_useful_threads(context, results * (double)(isobit_window_terms(call) + 16),
                                 150000);
}

#endif
