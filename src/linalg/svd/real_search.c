/* Singular values alone, as the roots of the eigenvalues of B^T B. Counts of the eigenvalues below
 * some points part them, and then Laguerre's method closes in on each. A round probes a point for
 * every value that is still sought, so it fills vectors and threads, where dqds is one long chain.
 *
 * Only the counts decide where a value lies. They are exact for a B within a few ulp of this one in
 * each element, so the smallest values are as accurate as the largest. */
#include <string.h>

#include "linalg/svd/bidiagonal.h"

#define NUDGE                                                                                      \
    (2 * REAL_EPSILON)     /* past Laguerre's point, so that the next count closes a bracket */
#define CLOSED (4 * NUDGE) /* the relative width of a closed bracket */
#define STEPS_PER_THREAD 1e4

enum { TRUSTED_ROUNDS = 24 }; /* after which every second one bisects */

/* It holds the eigenvalues from `first` to before `end`, counted from the smallest. */
typedef struct bracket {
    real low, high;
    int64_t first, end;
    real next, step; /* for one eigenvalue: the point to probe or 0, and the step to it */
} bracket;

typedef struct search {
    bidiagonal squares;
    probes probed;
    int64_t point_count, round;
    bracket *open; /* for the next round */
    int64_t open_count;
    real *eigenvalues;
} search;

/* By the order of the floats, which halves the exponent of a wide bracket. */
static real point_between(real low, real high, double fraction) {
    real_bits from = 0, to = 0;
    memcpy(&from, &low, sizeof from);
    memcpy(&to, &high, sizeof to);
    from += (real_bits)(int64_t)((double)(int64_t)(to - from) * fraction);
    memcpy(&low, &from, sizeof low);
    return low;
}

static void place_points(search *s, const bracket *b) {
    const int64_t count = b->end - b->first;
    real *points = s->probed.points + s->point_count;
    s->point_count += count;
    if (count == 1) {
        points[0] = b->next > 0 ? b->next : point_between(b->low, b->high, 0.5);
        return;
    }
    const double spacing = 1 / (double)(count + 1);
    for (int64_t j = 0; j < count; j++) {
        const double fraction = (double)(j + 1) * spacing;
        /* Most matrices have their singular values spread about evenly. */
        points[j] = s->round == 0 ? b->low + (b->high - b->low) * (real)(fraction * fraction)
                                  : point_between(b->low, b->high, fraction);
    }
}

static void probe_batch(linalg_run *run, const void *given, int64_t task) {
    const search *s = given;
    REAL_KERNEL(run, isobit_probe_spectrum)
    (s->squares, &s->probed, task * PROBE_BATCH,
     isobit_min((task + 1) * PROBE_BATCH, s->point_count));
    advance(run, 30 * s->squares.n * PROBE_BATCH);
}

static void probe(linalg_run *run, search *s) {
    const int64_t batches = isobit_divide_up(s->point_count, PROBE_BATCH);
    run_tasks(run, probe_batch, s, batches,
              useful_threads(run, (double)(s->point_count * s->squares.n), STEPS_PER_THREAD));
}

static inline bool is_closed(const bracket *b) { return b->high - b->low <= CLOSED * b->high; }

static inline void keep_part(search *s, bracket b) {
    if (b.first == b.end) return;
    if (!is_closed(&b))
        s->open[s->open_count++] = b;
    else
        for (int64_t j = b.first; j < b.end; j++) s->eigenvalues[j] = (b.low + b.high) / 2;
}

/* Rounding may put the counts of close points out of order. */
static void cut_bracket(search *s, bracket b, int64_t at) {
    for (const int64_t end = at + b.end - b.first; at < end; at++) {
        const real point = s->probed.points[at];
        const int64_t below = isobit_clamp((int64_t)s->probed.below[at], b.first, b.end);
        keep_part(s, (bracket){b.low, point, b.first, below, 0, REAL_LARGEST});
        b.low = point, b.first = below;
    }
    keep_part(s, (bracket){b.low, b.high, b.first, b.end, 0, REAL_LARGEST});
}

static void narrow_bracket(search *s, bracket b, int64_t at) {
    const real point = s->probed.points[at];
    const bool is_past = (int64_t)s->probed.below[at] > b.first;
    const real guess = (is_past ? s->probed.down : s->probed.up)[at];
    const real step = real_abs(guess - point);
    *(is_past ? &b.high : &b.low) = point;
    if (is_closed(&b)) {
        s->eigenvalues[b.first] = guess >= b.low && guess <= b.high ? guess : (b.low + b.high) / 2;
        return;
    }
    const bool converges = (step <= b.step / 2 || step <= 8 * CLOSED * point) &&
                           (s->round < TRUSTED_ROUNDS || s->round % 2);
    const real nudged = guess * (1 + NUDGE * (real)(1 - 2 * is_past));
    b.next = real_lesser(real_greater(nudged, b.low * (1 + NUDGE)), b.high * (1 - NUDGE));
    b.step = step;
    if (!converges) b.next = 0, b.step = REAL_LARGEST;
    s->open[s->open_count++] = b;
}

static probes take_probes(linalg_run *run, int64_t n) {
    const int64_t room = isobit_round_up(n, PROBE_BATCH);
    real *all = TAKE(run, real, 4 * room);
    for (int64_t i = 0; i < room; i++) all[i] = 1;
    return (probes){all, all + room, all + 2 * room, all + 3 * room};
}

void search_singular_values(linalg_run *run, bidiagonal b, real smallest, real largest) {
    const workspace_mark mark = run->workspace;
    const int64_t n = b.n;
    const real scale = normalizing_scale(largest);
    search s = {.squares = {n, .d = TAKE(run, real, n), .e = TAKE(run, real, n)},
                .probed = take_probes(run, n),
                .open = TAKE(run, bracket, n),
                .eigenvalues = b.d};
    for (int64_t i = 0; i < n; i++) {
        const real d = b.d[i] * scale, e = i + 1 < n ? b.e[i] * scale : 0;
        s.squares.d[i] = d * d, s.squares.e[i] = e * e;
    }
    smallest *= scale, largest *= scale;
    s.open[s.open_count++] =
        (bracket){smallest * smallest / (real)(2 * n), (real)4.01 * largest * largest, .end = n};
    for (bracket *spare = TAKE(run, bracket, n); s.open_count; s.round++) {
        bracket *brackets = s.open;
        const int64_t count = s.open_count;
        s.open = spare, spare = brackets, s.open_count = s.point_count = 0;
        for (int64_t i = 0; i < count; i++) place_points(&s, &brackets[i]);
        probe(run, &s);
        for (int64_t i = 0, at = 0; i < count; i++) {
            const int64_t points = brackets[i].end - brackets[i].first;
            points == 1 ? narrow_bracket(&s, brackets[i], at) : cut_bracket(&s, brackets[i], at);
            at += points;
        }
    }
    for (int64_t i = 0; i < n; i++) b.d[i] = real_sqrt(b.d[i]) / scale;
    release(run, mark);
}
