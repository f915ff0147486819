/* The QR algorithm with one bulge at a time: Francis's double shift for a real matrix, and
 * Wilkinson's shift for a complex one. The shifts and the tests are the usual ones, so that the
 * eigenvalues come in the usual order. */
#include "linalg/eig/chase.h"
#include "linalg/eig/convergence.h"

/* In sweeps since an eigenvalue last converged. */
enum { EXCEPTIONAL_PERIOD = 10, PATIENCE = 30, MOST_STALLS = 1000 };

#if ISOBIT_IS_COMPLEX

/* The principal one, of a number whose modulus is at most about 1. */
INLINE element square_root(element x) {
    real re = real_part(x), im = imaginary_part(x);
    real larger = real_sqrt((modulus(x) + real_abs(re)) / 2);
    if (larger == 0) return 0;
    real lesser = real_abs(im) / (2 * larger);
    return re >= 0 ? make_element(larger, with_sign_of(lesser, im))
                   : make_element(lesser, with_sign_of(larger, im));
}

/* The eigenvalue of the block at k that is nearer to its last element. */
INLINE bulge_shifts trailing_shifts(strided_matrix h, int64_t k) {
    element last = ENTRY(h, k + 1, k + 1), half_gap = times_real(ENTRY(h, k, k) - last, (real)0.5);
    element above = ENTRY(h, k, k + 1), below = ENTRY(h, k + 1, k);
    real size =
        taxicab_modulus(half_gap) + geometric_mean(taxicab_modulus(above), taxicab_modulus(below));
    if (size < NEGLIGIBLE || above == 0) return (bulge_shifts){.first = last};
    half_gap = over_real(half_gap, size);
    element product = over_real(times(above, over_real(below, size)), size);
    element root = square_root(times(half_gap, half_gap) + product);
    if (real_part(times(conjugate(half_gap), root)) < 0) root = -root;
    return (bulge_shifts){.first = last - times_real(over(product, half_gap + root), size)};
}

#else

/* The eigenvalues of the block at k; if they are real, twice the nearer to its last element. */
INLINE bulge_shifts trailing_shifts(strided_matrix h, int64_t k) {
    real a = ENTRY(h, k, k), b = ENTRY(h, k, k + 1);
    real c = ENTRY(h, k + 1, k), d = ENTRY(h, k + 1, k + 1);
    real size = real_abs(a) + real_abs(b) + real_abs(c) + real_abs(d);
    a /= size, b /= size, c /= size, d /= size;
    real mean = (a + d) / 2, discriminant = b * c - (a - mean) * (d - mean);
    real root = real_sqrt(real_abs(discriminant));
    if (discriminant <= 0) return (bulge_shifts){mean * size, mean * size, root * size};
    real high = mean + root, low = mean - root;
    real nearer = (real_abs(high - d) <= real_abs(low - d) ? high : low) * size;
    return (bulge_shifts){nearer, nearer, 0};
}

#endif

/* Two weakly coupled blocks with the same eigenvalues leave the usual shifts midway between the
 * true ones, and the exceptional shifts are too far off to break the tie (Day). A nudge by the
 * coupling does. */
static bulge_shifts nudged(bulge_shifts shifts, strided_matrix h, span active) {
    const int64_t k = isobit_max(active.end - 2, active.start + 1);
    const real distance = taxicab_modulus(ENTRY(h, k, k - 1)) / 2;
    const element centre = shifts.first + make_element(distance, distance);
    return (bulge_shifts){centre, centre, shifts.imaginary + distance};
}

INLINE bulge_shifts choose_shifts(strided_matrix h, span active, int stalls) {
    const int turn = stalls % (2 * EXCEPTIONAL_PERIOD);
    if (turn == EXCEPTIONAL_PERIOD) return exceptional_shifts(h, active.start, active.start + 1);
    if (turn == 0) return exceptional_shifts(h, active.end - 1, active.end - BULGE_SHIFTS);
    const bulge_shifts usual = trailing_shifts(h, active.end - 2);
    return stalls > PATIENCE && turn == 1 ? nudged(usual, h, active) : usual;
}

__attribute__((noinline)) static void chase(const chase_area *area, int64_t start,
                                            const bulge_shifts *shifts) {
    const chase_area own = *area;
    chase_bulge(&own, (span){start, own.end - 1}, shifts, NULL);
}

/* Whether a bulge that starts in row k would spread only what is negligible to column k - 1. */
INLINE bool can_start_at(strided_matrix h, int64_t k, const bulge_shifts *shifts) {
    element x[BULGE_ROWS];
    first_column(h, k, shifts, x);
    real tail = 0, nearby = 0;
    UNROLL(i, BULGE_SHIFTS) {
        tail += taxicab_modulus(x[i + 1]);
    }
    UNROLL(i, 3) {
        nearby += taxicab_modulus(ENTRY(h, k + i - 1, k + i - 1));
    }
    return taxicab_modulus(ENTRY(h, k, k - 1)) * (tail / taxicab_modulus(x[0])) <
           REAL_EPSILON * nearby;
}

/* It spares the first rows of a block that grows towards its end, as Francis did. */
INLINE void sweep(const chase_area *area, int64_t first, const bulge_shifts *shifts) {
    int64_t start = first;
    while (start + BULGE_ROWS < area->end && can_start_at(area->h, start + 1, shifts)) start++;
    if (start == first) {
        chase(area, start, shifts);
        return;
    }
    element x[BULGE_ROWS], image = 0, *joint = &ENTRY(area->h, start, start - 1);
    first_column(area->h, start, shifts, x);
    const element reflected = times_real(*joint, 1 + make_short_reflector(x, &image).first_weight);
    chase(area, start, shifts);
    *joint = reflected;
}

static bool has_bulge(strided_matrix h, int64_t n) {
    if (n < 3 || n > LARGEST_UNREDUCED) return false;
    return ENTRY(h, 2, 0) != 0 || ENTRY(h, n - 1, 0) != 0 || ENTRY(h, n - 1, n - 3) != 0;
}

static int64_t iterate(matrix rows, matrix z, bool whole) {
    const strided_matrix h = by_rows(rows);
    const int64_t n = rows.rows;
    if (has_bulge(h, n)) chase(&(chase_area){h, n, {0, n}, z}, 1, NULL);
    int64_t end = n;
    for (int stalls = 0; end > 0 && stalls < MOST_STALLS;) {
        const span active = split_off_active_block(h, (span){0, end});
        if (end - active.start < BULGE_ROWS) {
#if !ISOBIT_IS_COMPLEX
            if (end - active.start == 2) standardize_block(h, n, active.start, z);
#endif
            end = active.start, stalls = 0;
            continue;
        }
        const bulge_shifts shifts = choose_shifts(h, active, ++stalls);
        /* A vector may reach past the active block, so all of its line is updated on any CPU. */
        const span least = {active.start, isobit_min(n, isobit_round_up(end, PER_LINE))};
        sweep(&(chase_area){h, end, whole ? (span){0, n} : least, z}, active.start, &shifts);
        if (stalls >= PATIENCE) split_by_norm(h, active);
    }
    return end;
}

int64_t VARIANT(isobit_iterate_small)(linalg_run *run, const schur_problem *p) {
    const workspace_mark mark = run->workspace;
    const int64_t n = p->h.rows;
    matrix rows = take_padded_copy(run, p->h, ISOBIT_TRANSPOSED);
    matrix z = p->z.rows ? take_padded_copy(run, p->z, ISOBIT_AS_IS) : p->z;
    int64_t unconverged = iterate(rows, z, p->whole);
    copy_matrix(run, rows, ISOBIT_TRANSPOSED, p->h);
    if (z.rows) copy_matrix(run, z, ISOBIT_AS_IS, p->z);
    release(run, mark);
    advance(run, 2 * n * n * (n + z.rows));
    return unconverged;
}
