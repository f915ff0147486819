/* Batch normalization, as passes over the array. */
#include "backends/simd/kernels.h"
#include "backends/simd/maps/lines.h"
#include "runtime/scratch.h"
#include "window/window.h"

enum { PIECE = 16384 };

typedef struct job {
    const isobit_batch_norm_args *call;
    const real *factors;
} job;

/* Goes through stretches of one channel, or, with a single pixel, of one image. */
static void normalize_piece(const void *given, int64_t task, isobit_worker *worker) {
    const job *it = given;
    const isobit_batch_norm_args *call = it->call;
    const real *x = call->x, *mean = call->mean, *bias = call->bias;
    bool across = call->pixels == 1;
    int64_t stretch = across ? call->channels : call->pixels;
    int64_t end = isobit_min((task + 1) * PIECE, call->images * call->channels * call->pixels);
    for (int64_t at = task * PIECE, count = 0; at < end; at += count) {
        int64_t c = at / call->pixels % call->channels;
        count = isobit_min(end - at, stretch - at % stretch);
        vec centre = vsplat(mean[c]), factor = vsplat(it->factors[c]), offset = vsplat(bias[c]);
        for (int64_t i = 0, left = count; left > 0; i += LANES, left -= LANES) {
            if (across)
                centre = load_some(mean + c + i, left),
                factor = load_some(it->factors + c + i, left),
                offset = load_some(bias + c + i, left);
            store_some((real *)call->y + at + i,
                       vcanonical((load_some(x + at + i, left) - centre) * factor + offset), left);
        }
    }
    isobit_advance(worker, end - task * PIECE);
}

/* Of the pixels, or with `shifts` of their squared distances. Both that and `planes` have an
 * element for each image and channel. */
static isobit_status channel_means(const lines *pixels, const lines *images, const real *shifts,
                                   real *planes, real *means, isobit_context *context) {
    isobit_status status =
        reduce_lines(pixels, shifts ? LINE_SUM_OF_SQUARES : LINE_SUM, shifts, planes, context);
    if (!status) status = reduce_lines(images, LINE_SUM, NULL, means, context);
    for (int64_t c = 0; !status && c < images->inner; c++)
        means[c] = real_canonical(means[c] / (real)(images->length * pixels->length));
    return status;
}

isobit_status VARIANT(isobit_simd_batch_norm)(const void *given, isobit_context *context) {
    const isobit_batch_norm_args *call = given;
    int64_t count = call->images * call->channels, elements = count * call->pixels;
    if (elements == 0) return VARIANT_FOR(isobit_reference_batch_norm, scalar)(call, context);
    context->total_work = (double)elements * (call->training ? 3 : 1);
    lines pixels = {count, call->pixels, 1, call->x, NULL, NULL},
          images = {1, call->images, call->channels, NULL, NULL, NULL};
    int64_t for_training = 2 * count + isobit_max(run_elements(&pixels), run_elements(&images));
    real *factors = isobit_scratch_take((call->channels + (call->training ? for_training : 0)) *
                                        (int64_t)sizeof(real));
    if (!factors) return ISOBIT_ERROR_MEMORY;
    context->scratch = factors;

    isobit_status status = ISOBIT_OK;
    real *mean = call->mean, *variance = call->variance;
    if (call->training) {
        real *planes = factors + call->channels, *shifts = planes + count;
        images.x = planes, images.runs = pixels.runs = shifts + count;
        status = channel_means(&pixels, &images, NULL, planes, mean, context);
        for (int64_t i = 0; !status && i < count; i += call->channels)
            __builtin_memcpy(shifts + i, mean, (size_t)call->channels * sizeof(real));
        if (!status) status = channel_means(&pixels, &images, shifts, planes, variance, context);
    }
    for (int64_t c = 0; !status && c < call->channels; c++)
        factors[c] = ((const real *)call->scale)[c] / real_sqrt(variance[c] + (real)call->epsilon);
    if (!status)
        status = isobit_run_tasks(context, normalize_piece, &(job){call, factors},
                                  isobit_divide_up(elements, PIECE),
                                  threads_for_pass(context, elements), 0);
    isobit_scratch_give(factors);
    return status;
}
