/* The extremes of a model's values, wherever they are. */
#include <math.h>

#include "runtime/error.h"
#include "wave/passes.h"
#include "wave/problem.h"
#include "wave/values.h"

static wave_range scan_on_host(isobit_precision precision, const wave_scan *scan) {
    if (scan->runs == 1 && !scan->marks && !scan->factors && !scan->poles)
        return ISOBIT_SCALAR_VARIANT(isobit_wave_find_extremes, precision)(
            (const char *)scan->values + scan->first * isobit_element_size(precision),
            scan->run_length);
    wave_range found = {INFINITY, -INFINITY};
    for (int64_t run = 0; run < scan->runs; run++) {
        int64_t first = scan->first + run * scan->run_stride;
        for (int64_t cell = first; cell < first + scan->run_length; cell++) {
            if (scan->marks && ((const char *)scan->marks)[cell]) continue;
            double added = 0;
            for (int64_t pole = 0; pole < scan->poles; pole++)
                added += scan->shares[pole] *
                         load_real(precision, scan->strengths, pole * scan->cells + cell);
            double value = (load_real(precision, scan->values, cell) + added) *
                           (scan->factors ? load_real(precision, scan->factors, cell) : 1);
            if (value < found.low) found.low = value;
            if (!(value <= found.high)) found.high = isnan(value) ? INFINITY : value;
        }
    }
    return found;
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
