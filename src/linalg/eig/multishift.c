/* The QR algorithm for large matrices: early deflation at the end of the active block, and then a
 * sweep whose shifts are the eigenvalues that did not deflate. */
#include "linalg/eig/convergence.h"

/* These fix the bits. */
#define LARGEST_SMALL_BLOCK 96
#define SKIP_SWEEP_PERCENT 20 /* of the window: so much deflation is likely to go on */

/* In iterations since an eigenvalue last converged. */
enum { WIDEN_AFTER = 4, EXCEPTIONAL_PERIOD = 6, PATIENCE = 12, MOST_STALLS = 300 };

static int64_t shift_count(int64_t size) {
    return isobit_min((int64_t)sqrt((double)size) * 2, 128);
}

static int64_t window_size(int64_t size, int stalls) {
    if (size <= LARGEST_SMALL_BLOCK) return size;
    int64_t usual = shift_count(size) * 3 / 2;
    return isobit_min(stalls < WIDEN_AFTER ? usual : 2 * usual - stalls % 3, size / 2);
}

/* Makes up to `most` bulges from the last of `values`, and returns their number. */
static int64_t gather_shifts(const eigenvalue *values, int64_t count, int64_t most,
                             bulge_shifts *shifts) {
    int64_t made = 0, unpaired = -1;
    for (int64_t i = count - 1; i >= 0; i--) {
        const element value = make_element(values[i].re, values[i].im);
        const bool is_lone = PARTS == 1 && values[i].im == 0;
        if (is_lone && unpaired >= 0) {
            shifts[unpaired].second = value;
            unpaired = -1;
        } else if (made < most && (PARTS == 2 || values[i].im >= 0)) {
            if (is_lone) unpaired = made;
            shifts[made++] = (bulge_shifts){value, value, values[i].im};
        }
    }
    return made;
}

static void sweep(linalg_run *run, const schur_problem *p, span active, const eigenvalue *values,
                  int64_t count, int stalls) {
    int64_t bulges = shift_count(active.end - active.start) / BULGE_SHIFTS;
    bulge_shifts *shifts = TAKE(run, bulge_shifts, bulges);
    if (stalls && stalls % EXCEPTIONAL_PERIOD == 0) {
        for (int64_t b = 0, row = active.end - 1; b < bulges; b++, row -= BULGE_SHIFTS)
            shifts[b] = exceptional_shifts(by_columns(p->h), row, row + 1 - BULGE_SHIFTS);
    } else {
        bulges = gather_shifts(values, count, bulges, shifts);
    }
    sweep_bulges(run, p, active, shifts, bulges);
}

int64_t iterate_to_schur_form(linalg_run *run, const schur_problem *p, span unreduced) {
    if (unreduced.end - unreduced.start == p->h.rows && p->h.rows <= LARGEST_SMALL_BLOCK)
        return iterate_small(run, p);
    const workspace_mark mark = run->workspace;
    for (int stalls = 0; unreduced.end > unreduced.start;) {
        span active = split_off_active_block(by_columns(p->h), unreduced);
        const int64_t window = window_size(active.end - active.start, stalls);
        eigenvalue *values = TAKE(run, eigenvalue, window);
        const int64_t remaining = window == 1 ? 0 : deflate_early(run, p, active, window, values);
        if (remaining < 0 || stalls == MOST_STALLS) break;
        const int64_t deflated = window - remaining;
        unreduced.end = active.end -= deflated;
        stalls = deflated ? 0 : stalls + 1;
        if (100 * deflated <= SKIP_SWEEP_PERCENT * window &&
            active.end - active.start > LARGEST_SMALL_BLOCK)
            sweep(run, p, active, values, remaining, stalls);
        if (stalls >= PATIENCE) split_by_norm(by_columns(p->h), active);
        release(run, mark);
    }
    release(run, mark);
    return unreduced.end > unreduced.start ? unreduced.end : 0;
}
