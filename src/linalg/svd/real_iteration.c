/* Golub and Kahan's QR iteration on a bidiagonal, with Demmel and Kahan's sweep without a shift and
 * their test for convergence, which keep small singular values accurate. */
#include "linalg/rotations.h"
#include "linalg/svd/bidiagonal.h"
#include "linalg/vectors.h"

#define TOLERANCE (2 * REAL_EPSILON)
#define NEGLIGIBLE (REAL_SMALLEST / REAL_EPSILON) /* beside a matrix that has been scaled */

enum {
    MOST_SWEEPS = 100,  /* over all of B, for each value */
    SHIFTED_RANGE = 64, /* times n: the widest ratio of values in which a shift does no harm */
    LEAST_SEARCHED = 8  /* the size from which a search finds the values alone faster */
};

/* An unreduced block in the direction of a sweep. Read backwards, it is the transpose, whose left
 * vectors are B's right ones. */
typedef struct chain {
    real *d, *e;
    int64_t last, step;
    rotation *right, *left; /* those of the latest sweep, in its order */
} chain;

#define D(i) c->d[(i)*c->step]
#define E(i) c->e[(i)*c->step]

typedef struct value_bounds {
    real smallest, largest; /* estimates of the extreme singular values */
} value_bounds;

/* Zeroes each negligible e, and gives whether there was one. */
static bool split(const chain *c, value_bounds *bounds) {
    if (real_abs(E(c->last - 1)) <= TOLERANCE * real_abs(D(c->last))) {
        E(c->last - 1) = 0;
        return true;
    }
    bool found = false;
    real reach = real_abs(D(0)), smallest = reach, largest = reach;
    for (int64_t i = 0; i < c->last; i++) {
        real above = real_abs(E(i)), next = real_abs(D(i + 1));
        if (above <= TOLERANCE * reach)
            E(i) = 0, reach = next, found = true;
        else
            reach = next * (reach / (reach + above));
        smallest = real_lesser(smallest, reach);
        largest = real_greater(largest, real_greater(above, next));
    }
    *bounds = (value_bounds){smallest, largest};
    return found;
}

static real smaller_value(real f, real g, real h) {
    real most = real_greater(real_abs(f), real_abs(h)),
         least = real_lesser(real_abs(f), real_abs(h));
    return least * (2 * most / (real_hypot(most + least, g) + real_hypot(most - least, g)));
}

/* Diagonalizes a block of two rows, whose first diagonal element is the larger. No difference here
 * cancels rounded numbers. */
static void solve_pair(const chain *c) {
    const real f = D(0), g = E(0), h = D(1);
    const real sum = real_abs(f) + real_abs(h), difference = real_abs(f) - real_abs(h);
    const real outer = real_hypot(sum, g), inner = real_hypot(difference, g);
    const real larger = (outer + inner) / 2;
    const real excess = (g / (outer + sum) + g / (inner + difference)) / 2; /* (larger - |f|) / g */
    real length = 0;
    const rotation right = c->right[0] = make_rotation(f, (larger + real_abs(f)) * excess, &length);
    c->left[0] = make_rotation(f * right.c + g * right.s, h * right.s, &length);
    D(0) = with_sign_of(larger, length);
    D(1) = f / D(0) * h;
    E(0) = 0;
}

static void sweep_shifted(const chain *c, real shift) {
    real diagonal = D(0), above = E(0), length = 0;
    real lead = (real_abs(diagonal) - shift) * (with_sign_of(1, diagonal) + shift / diagonal);
    real bulge = above;
    for (int64_t i = 0; i < c->last; i++) {
        const rotation right = c->right[i] = make_rotation(lead, bulge, &length);
        if (i > 0) E(i - 1) = length;
        const real turned = right.c * above - right.s * diagonal, next = right.c * D(i + 1);
        const rotation left = c->left[i] =
            make_rotation(right.c * diagonal + right.s * above, right.s * D(i + 1), &D(i));
        lead = left.c * turned + left.s * next;
        diagonal = left.c * next - left.s * turned;
        if (i + 1 < c->last) bulge = left.s * E(i + 1), above = left.c * E(i + 1);
    }
    E(c->last - 1) = lead;
    D(c->last) = diagonal;
}

/* It subtracts nothing. `corner` stands for the last diagonal element; the new one is returned. */
static real sweep_unshifted(const chain *c, real corner) {
    rotation right = {1, 0}, left = {1, 0};
    for (int64_t i = 0; i < c->last; i++) {
        real length = 0, next = i + 1 < c->last ? D(i + 1) : corner;
        right = c->right[i] = make_rotation(right.c * D(i), E(i), &length);
        if (i > 0) E(i - 1) = left.s * length;
        left = c->left[i] = make_rotation(left.c * length, right.s * next, &D(i));
    }
    E(c->last - 1) = corner * right.c * left.s;
    return corner * right.c * left.c;
}

static void sweep(const chain *c, value_bounds bounds) {
    if (c->last == 1)
        solve_pair(c);
    else if (bounds.smallest * (real)(SHIFTED_RANGE * (c->last + 1)) <= bounds.largest)
        D(c->last) = sweep_unshifted(c, D(c->last));
    else
        sweep_shifted(c, smaller_value(D(c->last - 1), E(c->last - 1), D(c->last)));
}

/* Applies the rotations of a sweep over the columns from `first` to `last`. */
static void rotate_side(linalg_run *run, real_matrix vectors, int64_t first, int64_t last,
                        rotation *rotations, bool backwards) {
    if (!vectors.data) return;
    for (int64_t i = 0, j = last - first - 1; backwards && i <= j; i++, j--) {
        const rotation early = rotations[i], late = rotations[j];
        rotations[i] = (rotation){late.c, -late.s}, rotations[j] = (rotation){early.c, -early.s};
    }
    rotate_columns(run, BLOCK(vectors, 0, first, vectors.rows, last - first + 1), rotations,
                   backwards);
}

/* With a row of zeros below it, one sweep deflates the extra column and leaves that row alone. */
static void drop_last_column(linalg_run *run, const chain *c, real_matrix u, real_matrix v) {
    sweep_unshifted(c, 0);
    rotate_side(run, v, 0, c->last, c->right, false);
    rotate_side(run, u, 0, c->last - 1, c->left, false);
}

static void make_positive(linalg_run *run, bidiagonal b, real_matrix v) {
    for (int64_t j = 0; j < b.n; j++) {
        if (b.d[j] < 0 && v.data) scale_vector(run, v.rows, -1, COLUMN(v, j));
        b.d[j] = real_abs(b.d[j]);
    }
}

bool iterate_bidiagonal(linalg_run *run, bidiagonal b, real_matrix u, real_matrix v) {
    const workspace_mark mark = run->workspace;
    rotation *right = TAKE(run, rotation, 2 * b.n), *left = right + b.n;
    if (v.columns > b.n) drop_last_column(run, &(chain){b.d, b.e, b.n, 1, right, left}, u, v);
    int64_t last = b.n - 1, swept_from = b.n, steps_left = MOST_SWEEPS * b.n * b.n;
    bool block_backwards = false;
    while (last > 0 && steps_left > 0) {
        int64_t first = last;
        while (first > 0 && real_abs(b.e[first - 1]) > NEGLIGIBLE) first--;
        if (first == last) {
            last--;
            continue;
        }
        /* Sweeps go from the larger end, and keep their direction in what splits from a block. */
        const bool rises = real_abs(b.d[first]) < real_abs(b.d[last]), is_pair = last == first + 1;
        if (last < swept_from) block_backwards = rises;
        const bool backwards = is_pair ? rises : block_backwards;
        const chain c = backwards
                            ? (chain){b.d + last, b.e + last - 1, last - first, -1, right, left}
                            : (chain){b.d + first, b.e + first, last - first, 1, right, left};
        value_bounds bounds;
        if (split(&c, &bounds)) continue;
        if (!v.data && c.last + 1 >= LEAST_SEARCHED &&
            bounds.smallest >= bounds.largest / SEARCHED_RANGE && bounds.smallest > 0) {
            search_singular_values(run, piece_of(b, first, c.last + 1), bounds.smallest,
                                   bounds.largest);
            last = first - 1;
            continue;
        }
        sweep(&c, bounds);
        rotate_side(run, v, first, last, backwards ? left : right, backwards);
        rotate_side(run, u, first, last, backwards ? right : left, backwards);
        if (!is_pair) swept_from = first;
        steps_left -= c.last;
        advance(run, 100 * c.last);
    }
    make_positive(run, b, v);
    release(run, mark);
    return last <= 0;
}
