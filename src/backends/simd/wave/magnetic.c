/* What happens to rows of H besides their curl. */
#include "backends/simd/wave/rows.h"

static void damp(const grid_row *row, int c) {
    real *h = field_row(row, WAVE_H, c);
    const real *retain = medium_row(row->sweep->medium->magnetic_retain[c], row);
    EACH_VECTOR(k, row) vstore(h + k, vflush(vload(retain + k) * vload(h + k)));
}

static void scatter(const grid_row *row, int c) {
    const wave_sweep *sweep = row->sweep;
    real *h = field_row(row, WAVE_H, c);
    const real *inverse_mu =
        sweep->medium->inverse_mu[c] ? medium_row(sweep->medium->inverse_mu[c], row) : NULL;
    const real *changes = row_in(sweep->changes->arrays[WAVE_BY_MU][c], row);
    const char *now = frame_row(row, &sweep->incident, 0, WAVE_H, c);
    const char *before = frame_row(row, &sweep->incident, 1, WAVE_H, c);
    EACH_VECTOR(k, row) {
        vec drive = vload(changes + k) * (load_frame(now, k, false) - load_frame(before, k, false));
        vstore(h + k,
               vflush(vfma(inverse_mu ? vload(inverse_mu + k) : vsplat(1), drive, vload(h + k))));
    }
}

static void correlate(const grid_row *row, int c) {
    const wave_sweep *sweep = row->sweep;
    const real *h = field_row(row, WAVE_H, c);
    real *sums = row_in(sweep->sums->arrays[WAVE_BY_MU][c], row);
    real *before = row_in(sweep->sums->memories[WAVE_BY_MU][c], row);
    const char *frame = sweep->forward.data ? frame_row(row, &sweep->forward, 0, WAVE_H, c) : NULL;
    EACH_VECTOR(k, row) {
        vec now = frame ? load_frame(frame, k, sweep->forward.bf16) : vzero();
        vstore(sums + k, vfma(vload(h + k), now - vload(before + k), vload(sums + k)));
        vstore(before + k, now);
    }
}

static bool has_mu_terms(const wave_sweep *sweep, const wave_terms *terms) {
    return terms && terms->arrays[WAVE_BY_MU][wave_first_component(sweep->grid->mode, WAVE_H)];
}

void prepare_h(grid_row row, wave_span rows) {
    const wave_sweep *sweep = row.sweep;
    bool damps = sweep->medium->magnetic_retain[2], scatters = has_mu_terms(sweep, sweep->changes);
    bool emits = sweep->emitters->magnetic && has_points(sweep->emitters, &row, rows.from, rows.to);
    for (row.j = rows.from; row.j < rows.to && (damps || scatters || emits); row.j++) {
        WAVE_EACH_COMPONENT(sweep->grid, WAVE_H, c) {
            if (damps) damp(&row, c);
            if (scatters) scatter(&row, c);
        }
        if (emits) emit_row(&row, WAVE_H);
    }
}

void finish_h(grid_row row, wave_span rows) {
    const wave_sweep *sweep = row.sweep;
    bool records = sweep->plain.magnetic || sweep->recording.magnetic,
         correlates = has_mu_terms(sweep, sweep->sums);
    bool samples =
        sweep->listeners->magnetic && has_points(sweep->listeners, &row, rows.from, rows.to);
    for (row.j = rows.from; row.j < rows.to && (records || correlates || samples); row.j++) {
        if (samples) sample_row(&row, WAVE_H);
        if (records) record_row(&row, WAVE_H);
        if (correlates) WAVE_EACH_COMPONENT(sweep->grid, WAVE_H, c) correlate(&row, c);
    }
}
