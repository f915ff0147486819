/* A product with a symmetric matrix fills in a panel of it at a time. No size here decides a bit,
 * since no product is cut along its terms. */
#include "linalg/structured/members.h"

#include "linalg/structured/symmetric.h"

#define LEAF 16
#define PANEL_MULTIPLE (64 / PARTS)
#define MOST_PANEL 256
#define WORK_PER_THREAD (4e5 / (PARTS * PARTS))

/* As fill_in_elements, for a block of any size. */
/* NOLINTNEXTLINE(misc-no-recursion): each level halves the block */
static void fill_in(linalg_run *run, symmetric s, int64_t row, int64_t column, matrix to) {
    const bool below = row >= column + to.columns, above = column >= row + to.rows;
    const int64_t half = isobit_round_up(isobit_max(to.rows, to.columns) / 2, LEAF);
    if (s.part == ISOBIT_PART_LOWER ? below : above) {
        copy_matrix(run, BLOCK(s.stored, row, column, to.rows, to.columns), ISOBIT_AS_IS, to);
    } else if (below || above) {
        copy_matrix(run, BLOCK(s.stored, column, row, to.columns, to.rows), mirror_reading(s), to);
    } else if (to.rows <= LEAF && to.columns <= LEAF) {
        fill_in_elements(s, row, column, to);
    } else if (to.rows > to.columns) {
        fill_in(run, s, row, column, BLOCK(to, 0, 0, half, to.columns));
        fill_in(run, s, row + half, column, BLOCK(to, half, 0, to.rows - half, to.columns));
    } else {
        fill_in(run, s, row, column, BLOCK(to, 0, 0, to.rows, half));
        fill_in(run, s, row, column + half, BLOCK(to, 0, half, to.rows, to.columns - half));
    }
}

typedef struct panel_job {
    isobit_side side;
    element alpha, beta;
    symmetric s;
    matrix b, c;
    int64_t width;
} panel_job;

static void multiply_panel(linalg_run *run, const void *given, int64_t task) {
    const panel_job *job = given;
    const int64_t n = job->s.stored.rows, first = task * job->width;
    const int64_t width = isobit_min(job->width, n - first);
    const bool left = job->side == ISOBIT_LEFT;
    const matrix panel = left ? take_matrix(run, width, n) : take_matrix(run, n, width);
    if (job->alpha != 0) fill_in(run, job->s, left ? first : 0, left ? 0 : first, panel);
    multiply(run, job->alpha, left ? panel : job->b, ISOBIT_AS_IS, left ? job->b : panel,
             ISOBIT_AS_IS, job->beta,
             left ? BLOCK(job->c, first, 0, width, job->c.columns)
                  : BLOCK(job->c, 0, first, job->c.rows, width));
}

/* B is read again for each panel, so a wider B gets wider panels. Threads take panels if there are
 * enough, and else share the products. */
void multiply_symmetric(linalg_run *run, isobit_side side, element alpha, symmetric s, matrix b,
                        element beta, matrix c) {
    const int64_t n = s.stored.rows, vectors = side == ISOBIT_LEFT ? c.columns : c.rows;
    if (n == 0 || vectors == 0) return;
    panel_job job = {side, alpha, beta, s, b, c, n};
    if (n <= PANEL_MULTIPLE) {
        run_tasks(run, multiply_panel, &job, 1, 1);
        return;
    }
    int64_t threads =
        useful_threads(run, (double)n * (double)n * (double)(vectors + LEAF), WORK_PER_THREAD);
    if (n < threads * PANEL_MULTIPLE) threads = 1;
    const int64_t most = isobit_clamp(vectors, PANEL_MULTIPLE, MOST_PANEL);
    const int64_t panels = isobit_round_up(isobit_divide_up(n, most), threads);
    job.width = isobit_round_up(isobit_divide_up(n, panels), PANEL_MULTIPLE / 2);
    run_tasks(run, multiply_panel, &job, isobit_divide_up(n, job.width), threads);
}

void COMPOSITE(isobit_symmetric_multiply_member)(linalg_run *run, const void *given,
                                                 int64_t member) {
    const isobit_symmetric_multiply_args *args = given;
    multiply_symmetric(
        run, args->side, make_element((real)args->alpha, (real)args->alpha_imaginary),
        (symmetric){member_of(args->a, member), args->triangle, args->hermitian},
        member_of(args->b, member), make_element((real)args->beta, (real)args->beta_imaginary),
        member_of(args->c, member));
}

/* A real beta keeps the parts of C apart, so what the diagonal's imaginary ones held is harmless.
 */
void COMPOSITE(isobit_symmetric_update_member)(linalg_run *run, const void *given, int64_t member) {
    const isobit_symmetric_update_args *args = given;
    const symmetric c = {member_of(args->c, member), args->triangle, args->hermitian};
    const matrix a = member_of(args->a, member), b = member_of(args->b, member);
    const element alpha = make_element((real)args->alpha, (real)args->alpha_imaginary);
    const element beta = make_element((real)args->beta, (real)args->beta_imaginary);
    const isobit_reading first = args->transposed ? mirror_reading(c) : ISOBIT_AS_IS;
    const isobit_reading second = args->transposed ? ISOBIT_AS_IS : mirror_reading(c);
    multiply_part(run, c.part, alpha, a, first, b, second, on_diagonal(c, beta), c.stored);
    multiply_part(run, c.part, mirror_image(c, alpha), b, first, a, second, 1, c.stored);
    for (int64_t i = 0; PARTS == 2 && i < c.stored.rows; i++)
        AT(c.stored, i, i) = on_diagonal(c, AT(c.stored, i, i));
}
