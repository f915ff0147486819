/* The extremes of a model's values, wherever they are. */
#include <math.h>

#include "runtime/error.h"
#include "wave/passes.h"
#include "wave/problem.h"
#include "wave/values.h"

enum { MOST_PARTS = 256, PART_CELLS = 1 << 14, RUN_CELLS = 32 /* what starting one costs */ };

/* Each part takes some runs, or if there are few its share of each. */
typedef struct host_scan {
    isobit_precision precision;
    const wave_scan *scan;
    int64_t parts;
    wave_range *found; /* [part] */
} host_scan;

static void widen(wave_range *range, wave_range other) {
    if (other.low < range->low) range->low = other.low;
    if (other.high > range->high) range->high = other.high;
}

static double value_of(isobit_precision precision, const wave_scan *scan, int64_t cell) {
    double added = 0;
    for (int64_t pole = 0; pole < scan->poles; pole++)
        added +=
            scan->shares[pole] * load_real(precision, scan->strengths, pole * scan->cells + cell);
    return (load_real(precision, scan->values, cell) + added) *
           (scan->factors ? load_real(precision, scan->factors, cell) : 1);
}

static void scan_part(const void *given, int64_t part, isobit_worker *worker) {
    const host_scan *job = given;
    const wave_scan *scan = job->scan;
    (void)worker;
    wave_range found = {INFINITY, -INFINITY};
    bool by_runs = scan->runs >= job->parts;
    int64_t total = by_runs ? scan->runs : scan->run_length;
    int64_t from = total * part / job->parts, to = total * (part + 1) / job->parts;
    for (int64_t run = by_runs ? from : 0; run < (by_runs ? to : scan->runs); run++) {
        int64_t first = scan->first + run * scan->run_stride;
        int64_t cell = first + (by_runs ? 0 : from),
                end = first + (by_runs ? scan->run_length : to);
        if (!scan->marks && !scan->poles && !scan->factors) {
            widen(&found,
                  ISOBIT_SCALAR_VARIANT(isobit_wave_find_extremes, job->precision)(
                      (const char *)scan->values + cell * isobit_element_size(job->precision),
                      end - cell));
            continue;
        }
        for (; cell < end; cell++) {
            if (scan->marks && ((const char *)scan->marks)[cell]) continue;
            double value = value_of(job->precision, scan, cell);
            if (value < found.low) found.low = value;
            if (!(value <= found.high)) found.high = isnan(value) ? INFINITY : value;
        }
    }
    job->found[part] = found;
}

/* The checks come before any kernel, so this has a context of its own, which cannot fail. */
static wave_range scan_on_host(isobit_precision precision, const wave_scan *scan) {
    wave_range found[MOST_PARTS];
    isobit_context context = {.conditions = &isobit_this_thread()->conditions, .scratch = found};
    int64_t threads = isobit_useful_threads(
        &context, (double)(scan->runs * (scan->run_length + RUN_CELLS)), PART_CELLS);
    host_scan job = {precision, scan, isobit_min(threads, MOST_PARTS), found};
    isobit_run_tasks(&context, scan_part, &job, job.parts, threads, 0);
    for (int64_t part = 1; part < job.parts; part++) widen(found, found[part]);
    return found[0];
}

isobit_status isobit_wave_scan(const isobit_wave_problem *problem, const wave_scan *scan,
                               wave_range *found) {
    const isobit_extent arrays[] = {{"an array", scan->values, 1},
                                    {"an array", scan->factors, 1},
                                    {"an array", scan->marks, 1},
                                    {"an array", scan->strengths, scan->poles}};
    isobit_place place = ISOBIT_ON_HOST;
    isobit_status status = isobit_locate(arrays, ISOBIT_COUNT(arrays), &place);
    if (status) return status;
    if (!place.resident) {
        *found = scan_on_host(problem->precision, scan);
        return ISOBIT_OK;
    }
    wave_call call = {.pass = WAVE_SCAN, .model.problem = *problem, .scan = scan, .found = found};
    return isobit_wave_dispatch(&call, place);
}
