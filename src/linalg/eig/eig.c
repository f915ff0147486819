/* One matrix's eigenproblem or Schur form, from its scaling to its outputs. */
#include "linalg/eig/eig.h"

#include "linalg/eig/balance.h"
#include "linalg/eig/blocks.h"
#include "linalg/eig/eigenvectors.h"
#include "linalg/qr/reflectors.h"

/* A matrix whose largest part lies between this and its inverse is not scaled. */
#define LARGEST_UNSCALED BY_PRECISION(0x1p40F, 0x1p459)

/* Returns the power of two that it applied, or 0 if the matrix is not finite. */
static real scale_to_safe_range(linalg_run *run, matrix a) {
    const real largest = largest_part(run, a, ISOBIT_PART_ALL);
    if (!isfinite(largest)) return 0;
    if (largest >= 1 / LARGEST_UNSCALED && largest <= LARGEST_UNSCALED) return 1;
    const real scale = normalizing_scale(largest) * (largest > 1 ? LARGEST_UNSCALED / 4 : 1);
    scale_matrix(run, a, ISOBIT_PART_ALL, scale);
    return scale;
}

static eigenvalue *values_of(isobit_matrix operand, int64_t member) {
    return (eigenvalue *)operand.data + member * operand.step;
}

static void mark_as_unknown(eigenvalue *values, int64_t count) {
    fill_with_nan((real_matrix){(real *)values, 2, count, 2});
}

/* With no rows if it was left out. A real matrix that holds complex elements is given as the first
 * halves of its columns. */
static matrix optional_vectors(isobit_matrix operand, int64_t member, bool holds_complex,
                               matrix a) {
    if (!operand.data) return BLOCK(a, 0, 0, 0, a.columns);
    if (holds_complex) operand.leading *= 2, operand.step *= 2;
    return member_of(operand, member);
}

static void form_hessenberg_basis(linalg_run *run, matrix a, span active, const element *tau,
                                  matrix z) {
    const matrix v = hessenberg_reflectors(a, active);
    const matrix q = BLOCK(z, active.start + 1, active.start + 1, v.rows, v.rows);
    copy_matrix(run, v, ISOBIT_AS_IS, BLOCK(q, 0, 0, v.rows, v.columns));
    form_q(run, q, v.columns, tau);
}

/* Of a matrix that is upper triangular outside `active`. Returns `info`. */
static int64_t find_schur_form(linalg_run *run, schur_problem p, span active) {
    const int64_t size = active.end - active.start;
    if (p.z.rows) set_diagonal_matrix(p.z, 1);
    if (size > (size == p.h.rows ? LARGEST_UNREDUCED : 2)) {
        element *tau = TAKE(run, element, size);
        reduce_to_hessenberg(run, p.h, active, tau);
        if (p.z.rows) form_hessenberg_basis(run, p.h, active, tau, p.z);
        clear_reflectors(p.h, active);
    }
    if (p.z.rows) p.z = BLOCK(p.z, active.start, 0, size, p.z.columns);
    return iterate_to_schur_form(run, &p, active);
}

/* A pair stays one, however small: the packing of its vectors depends on that. */
static void unscale_values(eigenvalue *values, span rows, real scale) {
    for (int64_t i = rows.start; scale != 1 && i < rows.end; i++) {
        real im = values[i].im / scale;
        if (PARTS == 1 && im == 0 && values[i].im != 0)
            im = with_sign_of(REAL_SMALLEST * REAL_EPSILON, values[i].im);
        values[i] = (eigenvalue){values[i].re / scale, im};
    }
}

void COMPOSITE(isobit_eig_member)(linalg_run *run, const void *given, int64_t member) {
    const isobit_eig_args *args = given;
    const int64_t n = args->a.rows;
    if (n == 0 || !args->a.data) return;
    const bool unpack = PARTS == 1 && args->complex_vectors;
    const matrix a = member_of(args->a, member);
    const matrix vectors[] = {[ISOBIT_LEFT] = optional_vectors(args->left, member, unpack, a),
                              [ISOBIT_RIGHT] = optional_vectors(args->right, member, unpack, a)};
    const matrix z = vectors[args->right.data ? ISOBIT_RIGHT : ISOBIT_LEFT];
    eigenvalue *values = values_of(args->values, member);

    const real scale = scale_to_safe_range(run, a);
    balancing balance = {0};
    int64_t unknown = n;
    if (scale != 0) {
        balance = isolate_eigenvalues(run, a);
        equalize_norms(run, a, &balance);
        unknown = find_schur_form(run, (schur_problem){a, z, z.rows > 0}, balance.active);
    }
    args->info[member] = unknown;
    mark_as_unknown(values, unknown);
    read_eigenvalues(a, (span){unknown, n}, values);
    if (args->left.data && args->right.data && !unknown)
        copy_matrix(run, z, ISOBIT_AS_IS, vectors[ISOBIT_LEFT]);
    for (int side = ISOBIT_RIGHT; side >= ISOBIT_LEFT; side--) {
        const matrix v = vectors[side];
        if (unknown) fill_with_nan(parts_of(BLOCK(v, 0, 0, v.rows * (1 + unpack), n)));
        if (unknown || !v.rows) continue;
        find_eigenvectors(run, (isobit_side)side, a, v);
        undo_balancing(&balance, (isobit_side)side, v);
        normalize_eigenvectors(run, values, v, unpack);
    }
    unscale_values(values, (span){unknown, n}, scale);
}

/* Stores the values, or NaNs for the first `unknown` of them and for the vectors. */
static void finish_schur_form(linalg_run *run, const schur_problem *p, real scale, int64_t unknown,
                              eigenvalue *values) {
    const int64_t n = p->h.rows;
    if (scale != 0 && scale != 1) {
        scale_matrix(run, p->h, ISOBIT_PART_ALL, 1 / scale);
#if !ISOBIT_IS_COMPLEX
        for (int64_t i = unknown; i + 1 < n; i++) /* a block's upper element may have vanished */
            if (AT(p->h, i, i + 1) == 0) standardize_block(by_columns(p->h), n, i, p->z);
#endif
    }
    if (unknown) fill_with_nan(parts_of(p->z));
    mark_as_unknown(values, unknown);
    read_eigenvalues(p->h, (span){unknown, n}, values);
}

void COMPOSITE(isobit_schur_member)(linalg_run *run, const void *given, int64_t member) {
    const isobit_schur_args *args = given;
    if (args->a.rows == 0 || !args->a.data) return;
    const matrix a = member_of(args->a, member);
    const schur_problem p = {a, optional_vectors(args->vectors, member, false, a), true};
    const real scale = scale_to_safe_range(run, a);
    int64_t unknown = a.rows;
    if (scale != 0) {
        const balancing balance = isolate_eigenvalues(run, a);
        unknown = find_schur_form(run, p, balance.active);
        if (p.z.rows) undo_balancing(&balance, ISOBIT_RIGHT, p.z);
    }
    args->info[member] = unknown;
    finish_schur_form(run, &p, scale, unknown, values_of(args->values, member));
}

static bool move_selected_to_front(linalg_run *run, const schur_problem *p,
                                   const int64_t *selected) {
    for (int64_t front = 0, start = 0, size = 0; start < p->h.rows; start += size) {
        size = block_size_from(p->h, start);
        if (!selected[start] && !selected[start + size - 1]) continue;
        for (int64_t at = start; at > front;) {
            const int64_t upper = isobit_min(block_size_before(p->h, at), at - front);
            at -= upper;
            if (!swap_blocks(run, p, at, upper, size)) return false;
        }
        advance(run, 4 * size * (start - front) * (p->h.rows + p->z.rows));
        front += size;
    }
    return true;
}

void COMPOSITE(isobit_reorder_schur_member)(linalg_run *run, const void *given, int64_t member) {
    const isobit_reorder_schur_args *args = given;
    if (args->t.rows == 0 || !args->t.data || !args->selected.data) return;
    const matrix t = member_of(args->t, member);
    const schur_problem p = {t, optional_vectors(args->vectors, member, false, t), true};
    const real scale = scale_to_safe_range(run, t);
    args->info[member] =
        scale == 0 ||
        !move_selected_to_front(run, &p, MEMBER_DATA(const int64_t, args->selected, member));
    finish_schur_form(run, &p, scale, scale == 0 ? t.rows : 0, values_of(args->values, member));
}
