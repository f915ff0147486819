/* The standard form of a real 2 x 2 block. A rotation keeps its trace, the difference of the
 * elements off its diagonal, and its discriminant, and the new elements are found from those. */
#include "linalg/eig/blocks.h"

typedef struct block {
    real a, b, c, d; /* by rows */
} block;

/* Half the difference on a block's diagonal and the elements off it, all times `scale`. */
typedef struct traceless_block {
    real half_gap, b, c, scale;
} traceless_block;

static traceless_block without_trace(block m) {
    real half_gap = (m.a - m.d) / 2, squares = half_gap * half_gap + real_abs(m.b * m.c), scale = 1;
    if (!(squares >= NEGLIGIBLE && squares <= REAL_LARGEST))
        scale = normalizing_scale(real_greater(real_abs(half_gap), geometric_mean(m.b, m.c)));
    return (traceless_block){(m.a - m.d) * scale / 2, m.b * scale, m.c * scale, scale};
}

static rotation make_triangular(block *m, traceless_block t, real discriminant) {
    real offset = t.half_gap + with_sign_of(real_sqrt(discriminant), t.half_gap), length = 0;
    *m = (block){m->d + offset / t.scale, m->b - m->c, 0, m->d - t.b * t.c / offset / t.scale};
    return make_rotation(offset, t.c, &length);
}

static rotation equalize_diagonal(block *m, traceless_block t, real discriminant) {
    real sum = 0, difference = t.b - t.c, mean = m->a / 2 + m->d / 2;
    rotation twice = make_rotation(t.b + t.c, -2 * t.half_gap, &sum);
    real b = (sum + difference) / 2, c = (sum - difference) / 2;
    if (real_abs(b) >= real_abs(c))
        c = discriminant / b;
    else
        b = discriminant / c;
    *m = (block){mean, b / t.scale, c / t.scale, mean};
    real cosine = real_sqrt((1 + twice.c) / 2);
    return (rotation){cosine, twice.s / (2 * cosine)};
}

static rotation make_standard(block *m) {
    rotation turn = {1, 0};
    if (m->c == 0) return turn;
    if (m->b != 0 && (m->a != m->d || (m->b < 0) == (m->c < 0))) {
        traceless_block t = without_trace(*m);
        real discriminant = t.half_gap * t.half_gap + t.b * t.c;
        turn = discriminant >= 0 ? make_triangular(m, t, discriminant)
                                 : equalize_diagonal(m, t, discriminant);
    }
    if (m->b != 0 || m->c == 0) return turn;
    *m = (block){m->d, -m->c, 0, m->a};
    return (rotation){-turn.s, turn.c};
}

static inline void rotate_elements(rotation turn, real *x, real *y) {
    real first = turn.c * *x + turn.s * *y;
    *y = turn.c * *y - turn.s * *x;
    *x = first;
}

void standardize_block(strided_matrix h, int64_t n, int64_t start, matrix z) {
    const int64_t k = start, next = start + 1;
    block m = {ENTRY(h, k, k), ENTRY(h, k, next), ENTRY(h, next, k), ENTRY(h, next, next)};
    const rotation turn = make_standard(&m);
    ENTRY(h, k, k) = m.a, ENTRY(h, k, next) = m.b;
    ENTRY(h, next, k) = m.c, ENTRY(h, next, next) = m.d;
    if (turn.s == 0) return;
    for (int64_t j = next + 1; j < n; j++)
        rotate_elements(turn, &ENTRY(h, k, j), &ENTRY(h, next, j));
    for (int64_t i = 0; i < k; i++) rotate_elements(turn, &ENTRY(h, i, k), &ENTRY(h, i, next));
    for (int64_t i = 0; i < z.rows; i++) rotate_elements(turn, &AT(z, i, k), &AT(z, i, next));
}
