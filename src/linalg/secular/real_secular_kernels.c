/* The roots of the secular equation by R.-C. Li's middle way, kept within a bracket, and their
 * vectors. Each lane follows a root of its own, so the steps between the sums are vectorized too.
 */
#define ANY_FMA_FORM
#include "linalg/secular/secular.h"
#include "numerics/vector/bits.h"
#include "numerics/vector/elements.h"

/* A step of this relative size leaves an error of its square, which is below the rounding. */
#define LAST_STEP BY_PRECISION(0x1p-13F, 0x1p-28)
enum { MOST_MODEL_STEPS = 60 }; /* then bisection, which must end */

/* The pole of `d` less that of `origin`. */
INLINE vec pole_gap(bool squared, vec d, vec origin) {
    return squared ? (d - origin) * (d + origin) : d - origin;
}

/* Roots `first` and after, each at `offset` from the pole of `origin`. Lanes past the last root
 * repeat it. */
typedef struct root_lanes {
    int64_t first;
    vmask index;
    vec origin, offset;
    vec to_left, to_right; /* the poles on either side, less the root */
} root_lanes;

/* The terms on one side of a root: their sum, and its slope times the distance of the nearest pole.
 * Unlike the slope, that cannot overflow. */
typedef struct side_sum {
    vec value, slope;
} side_sum;

INLINE void add_term(side_sum *sum, vec weight, vec inverse, vec to_nearest) {
    vec term = weight * inverse;
    sum->value += term;
    sum->slope += term * (to_nearest * inverse);
}

INLINE vec inverse_distance(bool squared, real d, const root_lanes *at) {
    return vsplat(1) / (pole_gap(squared, vsplat(d), at->origin) - at->offset);
}

/* Each side is summed from its far end. Poles among the lanes' roots add zero to the wrong side. */
static void sum_sides(const secular_equation *equation, const real *weights, const root_lanes *at,
                      side_sum sides[2]) {
    const bool squared = equation->squared;
    const real *d = equation->d;
    const int64_t first = at->first, among = isobit_min(LANES, equation->n - first);
    side_sum left = {vzero(), vzero()}, right = left;
    for (int64_t i = 0; i < first; i++)
        add_term(&left, vsplat(weights[i]), inverse_distance(squared, d[i], at), at->to_left);
    for (int64_t i = equation->n - 1; i >= first + among; i--)
        add_term(&right, vsplat(weights[i]), inverse_distance(squared, d[i], at), at->to_right);
    vec inverses[LANES];
    for (int i = 0; i < among; i++) {
        vec inverse = inverse_distance(squared, d[first + i], at);
        vmask is_left = at->index >= i;
        inverses[i] = vselect(is_left, vzero(), inverse);
        add_term(&left, vsplat(weights[first + i]), vselect(is_left, inverse, vzero()),
                 at->to_left);
    }
    for (int64_t i = among - 1; i > 0; i--)
        add_term(&right, vsplat(weights[first + i]), inverses[i], at->to_right);
    sides[0] = left, sides[1] = right;
}

/* The root in (0, gap) of constant - near / x + far / (gap - x), for near > 0 and far >= 0. */
INLINE vec model_root(vec constant, vec near, vec far, vec gap) {
    vec level = constant * gap, sum = level + far + near, difference = level + far - near;
    vec radical = vsqrt(difference * difference + vsplat(4) * near * far);
    vmask is_positive = sum > vzero();
    return gap * (vselect(is_positive, near + near, sum - radical) /
                  vselect(is_positive, sum + radical, level + level));
}

/* The search for a root's distance from its origin. Where that is the pole on the right, `sign` is
 * -1 and the equation is mirrored. */
typedef struct root_search {
    vec gap, sign, distance, low, high;
    vmask done;
} root_search;

INLINE void move_to(root_lanes *at, const root_search *search) {
    vmask from_left = search->sign > vzero();
    vec rest = search->gap - search->distance;
    at->offset = search->sign * search->distance;
    at->to_left = -vselect(from_left, search->distance, rest);
    at->to_right = vselect(from_left, rest, search->distance);
}

/* The sign at the middle of the gap tells the nearer pole. The first guess takes the two poles'
 * terms as they are, and the others as constant. The last root has no pole on its right: its gap
 * is twice the bound on its offset. */
static root_search start_search(const secular_equation *equation, const real *weights,
                                root_lanes *at) {
    const int64_t last = equation->n - 1;
    real total = 0;
    for (int64_t i = 0; at->first + LANES > last && i <= last; i++) total += weights[i];
    vec next = vzero(), left_weight = vzero(), right_weight = vzero();
    for (int lane = 0; lane < LANES; lane++) {
        int64_t j = isobit_min(at->first + lane, last);
        at->index[lane] = (int)(j - at->first);
        at->origin[lane] = equation->d[j], left_weight[lane] = weights[j];
        if (j < last) next[lane] = equation->d[j + 1], right_weight[lane] = weights[j + 1];
    }
    const vmask is_last = at->index == (int)isobit_min(last - at->first, LANES);
    const vec gap =
        vselect(is_last, vsplat(2 * total), pole_gap(equation->squared, next, at->origin));
    root_search search = {.gap = gap,
                          .sign = vsplat(1),
                          .distance = gap * vsplat((real)0.5),
                          .high = gap * vsplat((real)0.75)};
    move_to(at, &search);
    side_sum sides[2];
    sum_sides(equation, weights, at, sides);
    vec value = vsplat(1) + (sides[0].value + sides[1].value);
    vmask from_right = (value < vzero()) & ~is_last;
    search.sign = vselect(from_right, vsplat(-1), vsplat(1));
    at->origin = vselect(from_right, next, at->origin);
    vec others = value + (left_weight - right_weight) / search.distance;
    vec guess = model_root(search.sign * others, vselect(from_right, right_weight, left_weight),
                           vselect(from_right, left_weight, right_weight), gap);
    search.distance = vselect((guess > vzero()) & (guess < search.high), guess, search.distance);
    return search;
}

/* Matches each side's value and slope with a constant and its nearest pole. */
INLINE void step_search(root_search *search, const root_lanes *at, side_sum left, side_sum right,
                        bool trust_model) {
    const vec distance = search->distance;
    vec value = search->sign * (vsplat(1) + (left.value + right.value));
    vmask is_short = value<vzero(), from_left = search->sign> vzero();
    search->low = vselect(is_short, distance, search->low);
    search->high = vselect(is_short, search->high, distance);

    vec left_weight = left.slope * at->to_left, right_weight = right.slope * at->to_right;
    vec constant = vsplat(1) + ((left.value - left.slope) + (right.value - right.slope));
    vec guess = model_root(search->sign * constant, vselect(from_left, left_weight, right_weight),
                           vselect(from_left, right_weight, left_weight), search->gap);
    vec middle = (search->low + search->high) * vsplat((real)0.5);
    vec noise = vsplat(REAL_EPSILON) * (vsplat(1) + (right.value - left.value));
    vmask is_inside = (guess > search->low) & (guess < search->high);
    vmask is_final = (vabs(guess - distance) <= distance * vsplat(LAST_STEP)) |
                     (vabs(value) <= noise) | ~((middle > search->low) & (middle < search->high));
    if (!trust_model) is_inside &= is_final;
    vec next = vselect(is_inside, guess, vselect(is_final, distance, middle));
    search->distance = vselect(search->done, distance, next);
    search->done |= is_final;
}

void VARIANT(isobit_secular_offsets)(const secular_equation *equation, const real *weights,
                                     int64_t first, int64_t end, const secular_solution *solution) {
    for (; first < end; first += LANES) {
        root_lanes at = {.first = first};
        root_search search = start_search(equation, weights, &at);
        move_to(&at, &search);
        for (int step = 0; !vall(search.done); step++) {
            side_sum sides[2];
            sum_sides(equation, weights, &at, sides);
            step_search(&search, &at, sides[0], sides[1], step < MOST_MODEL_STEPS);
            move_to(&at, &search);
        }
        vstore_elements(solution->origins + first, at.origin, end - first);
        vstore_elements(solution->offsets + first, at.offset, end - first);
    }
}

INLINE vec distance_to_root(bool squared, vec d, const secular_solution *solution, int64_t j) {
    return pole_gap(squared, d, vsplat(solution->origins[j])) - vsplat(solution->offsets[j]);
}

/* Lanes past the end repeat the first element, so that they divide by no zero. */
INLINE vec load_poles(const real *d, int64_t count) {
    if (count >= LANES) return vload(d);
    return vselect(vlane_numbers() < vsplat((real)count), vload_part(d, count), vsplat(d[0]));
}

/* Loewner's formula: rho w_i^2 is x_i - p_i times each other (x_j - p_i) / (p_j - p_i). */
void VARIANT(isobit_secular_exact_z)(const secular_equation *equation, int64_t first, int64_t end,
                                     const secular_solution *solution) {
    const bool squared = equation->squared;
    for (; first < end; first += LANES) {
        const vec d = load_poles(equation->d + first, end - first);
        vec product = vsplat(1);
        for (int64_t j = 0; j < equation->n; j++) {
            vec gap = pole_gap(squared, d, vsplat(equation->d[j]));
            product *= distance_to_root(squared, d, solution, j) /
                       vselect(gap == vzero(), vsplat(equation->rho), gap);
        }
        vec size = vsqrt(vabs(product));
        vmask is_negative = vload_elements(equation->z + first, end - first) < vzero();
        vstore_elements(solution->w + first, vselect(is_negative, -size, size), end - first);
    }
}

/* Stores `factor` times the vector of root j, and returns the sum of its squares. */
INLINE real fill_vector(const secular_equation *equation, const secular_solution *solution,
                        int64_t j, real factor, real *column) {
    const int64_t n = equation->n;
    const bool squared = equation->squared;
    const real *d = equation->d, *w = solution->w;
    const vec origin = vsplat(solution->origins[j]), offset = vsplat(solution->offsets[j]);
    line_sum squares = {0};
    for (int64_t line = 0; line < n; line += LINE) {
        UNROLL(v, LINE_VECTORS) {
            const int64_t i = line + v * LANES;
            if (i >= n) continue;
            vec distance = pole_gap(squared, load_poles(d + i, n - i), origin) - offset;
            vec x = vload_elements(w + i, n - i) / distance * vsplat(factor);
            vstore_elements(column + i, x, n - i);
            add_to_line(&squares, v, x, x);
        }
    }
    return end_line_sum(&squares, false);
}

/* Times the root's offset, no element exceeds its w and one equals it, so the squares are safe. */
void VARIANT(isobit_secular_vectors)(const secular_equation *equation,
                                     const secular_solution *solution, int64_t first, bool unit,
                                     real_matrix vectors) {
    for (int64_t j = 0; j < vectors.columns; j++) {
        real *column = COLUMN(vectors, j);
        real factor = unit ? real_abs(solution->offsets[first + j]) : 1;
        real squares = fill_vector(equation, solution, first + j, factor, column);
        if (!unit) continue;
        const vec scale = vsplat(1 / real_sqrt(squares));
        for (int64_t i = 0, n = vectors.rows; i < n; i += LANES)
            vstore_elements(column + i, scale * vload_elements(column + i, n - i), n - i);
    }
}
