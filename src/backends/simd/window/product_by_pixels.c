/* The windowed product with pixels in lanes. Weights are broadcast from where they lie, and results
 * are stored in their own order. */
#include "backends/simd/window/pixels.h"

typedef struct job {
    const isobit_window_call *call;
    banding cut;
} job;

/* A run of a tile's pixels stays in L1 while it meets every output. */
static bool multiply_band(const job *it, const band *own, int64_t member, const real *staged,
                          const int64_t *offsets, isobit_worker *worker) {
    static const real no_bias = (real)-0.0;
    const isobit_window_call *call = it->call;
    const int64_t terms = isobit_window_terms(call), plane = call->rows * call->columns;
    const int64_t output = member % call->groups * it->cut.targets + own->target;
    const int64_t at = (member * it->cut.targets + own->target) * plane + own->row * call->columns;
    const int64_t pixels = own->rows * call->columns;
    const real *bias = call->bias ? (const real *)call->bias + output : &no_bias;
    pixel_run run = {.weights_pitch = terms, .targets = own->targets, .bias_step = !!call->bias};
    for (int64_t i = 0; i < pixels; i += run.pixels) {
        run.pixels = tile_pixels(pixels - i), run.staged = (const char *)(staged + i);
        run.out = run.addends[0] = (pixel_rows){(real *)call->y + at + i, plane};
        for (int64_t start = 0; start < terms; start += ISOBIT_RUN) {
            run.length = isobit_min(ISOBIT_RUN, terms - start), run.offsets = offsets + start;
            run.weights = (const real *)call->weights + output * terms + start;
            run.addend_count = start > 0, run.bias = start + run.length == terms ? bias : NULL;
            multiply_pixels(&run);
            if (!isobit_advance(worker, run.pixels * run.targets * run.length)) return false;
        }
    }
    if (call->epilogue.run && pixels == plane)
        call->epilogue.run(call->epilogue.user, at, at + own->targets * plane);
    for (int64_t o = 0; call->epilogue.run && pixels < plane && o < own->targets; o++)
        call->epilogue.run(call->epilogue.user, at + o * plane, at + o * plane + pixels);
    return true;
}

static void run_units(const void *given, int64_t task, isobit_worker *worker) {
    const job *it = given;
    const banding *cut = &it->cut;
    real *staged = worker->scratch;
    int64_t *offsets = (int64_t *)(staged + staged_elements(cut));
    const int64_t taps = cut->down.taps * cut->across.taps;
    for (int64_t l = 0; l < taps; l++)
        offsets[l] = tap_offset(cut, l / cut->across.taps, l % cut->across.taps);
    for (int64_t l = taps; l < taps * cut->sources; l++)
        offsets[l] = offsets[l - taps] + cut->source_length * (int64_t)sizeof(real);
    const int64_t first = task * cut->task_units;
    for (int64_t unit = first; unit < isobit_min(first + cut->task_units, cut->units); unit++) {
        const band own = band_of(cut, unit);
        if (unit == first || !own.target) stage_band(cut, it->call->x, &own, staged);
        for (int64_t i = 0; i < own.members; i++)
            if (!multiply_band(it, &own, own.member + i,
                               staged + i * cut->sources * cut->source_length, offsets, worker))
                return;
    }
}

static walk walk_along(const isobit_window *window, int axis, int64_t size, int64_t places) {
    return (walk){size,
                  places,
                  window->stride[axis],
                  window->size[axis],
                  -window->padding[axis],
                  window->dilation[axis]};
}

isobit_status product_by_pixels(const isobit_window_call *call, isobit_context *context) {
    job it = {call,
              {walk_along(&call->window, 0, call->height, call->rows),
               walk_along(&call->window, 1, call->width, call->columns),
               call->images * call->groups, call->channels / call->groups,
               .targets = call->outputs / call->groups}};
    int64_t threads = threads_for_product(call, context);
    cut_bands(&it.cut, threads);
    return isobit_run_tasks(context, run_units, &it,
                            isobit_divide_up(it.cut.units, it.cut.task_units), threads,
                            staged_elements(&it.cut) * (int64_t)sizeof(real) +
                                isobit_window_terms(call) * (int64_t)sizeof(int64_t));
}
