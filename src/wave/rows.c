#include "wave/rows.h"

#include <string.h>

#include "wave/values.h"

enum { LEAST_TASK_CELLS = 1 << 12, MOST_TASK_CELLS = 1 << 16 };

typedef struct row_tasks {
    wave_visit_fn *visit;
    const void *job;
    int64_t planes, rows, rows_per_task;
} row_tasks;

static void run_task(const void *given, int64_t task, isobit_worker *worker) {
    const row_tasks *all = given;
    int64_t end = isobit_min((task + 1) * all->rows_per_task, all->planes * all->rows);
    for (int64_t row = task * all->rows_per_task; row < end; row++)
        all->visit(all->job, row / all->rows, row % all->rows, worker->scratch);
    isobit_report(worker);
}

void isobit_wave_visit_rows(const wave_grid *grid, wave_visit_fn *visit, const void *job,
                            int64_t planes, int64_t rows, isobit_context *context) {
    int64_t cells = grid->cells / (4 * isobit_max_threads(context));
    row_tasks all = {
        visit, job, planes, rows,
        isobit_divide_up(isobit_clamp(cells, LEAST_TASK_CELLS, MOST_TASK_CELLS), grid->pitch)};
    isobit_run_tasks(context, run_task, &all, isobit_divide_up(planes * rows, all.rows_per_task),
                     isobit_max_threads(context), wave_scratch_bytes(grid));
}

// NOLINTNEXTLINE(misc-no-recursion): one level for each bit of `means`
static void read_means(const wave_grid *grid, isobit_precision precision, const void *cells,
                       unsigned means, int64_t i, int64_t j, double *row) {
    const wave_axis *along = &grid->axes[2];
    int64_t length = along->length, count = along->cells;
    if (means & 4) {
        read_means(grid, precision, cells, means & 3, i, j, row);
        for (int64_t k = 0; k + 1 < length; k++) row[k] = (row[k] + row[k + 1]) / 2;
    } else if (means) {
        unsigned rest = means & (means - 1);
        double *next = row + grid->pitch;
        read_means(grid, precision, cells, rest, i, j, row);
        read_means(grid, precision, cells, rest, i + (means & 1), j + !(means & 1), next);
        for (int64_t k = 0; k < length; k++) row[k] = (row[k] + next[k]) / 2;
    } else {
        int64_t first = wave_given_row(grid, i, j);
        double *inside = row + along->first_cell;
        if (precision == WAVE_FLAGS)
            for (int64_t k = 0; k < count; k++) inside[k] = ((const char *)cells)[first + k] != 0;
        else
            for (int64_t k = 0; k < count; k++) inside[k] = load_real(precision, cells, first + k);
        for (int64_t k = 0; k < along->first_cell; k++) row[k] = inside[0];
        for (int64_t k = along->first_cell + count; k < length; k++) row[k] = inside[count - 1];
    }
}

void isobit_wave_read_row(const wave_grid *grid, isobit_precision precision, const void *material,
                          int half, int c, int64_t i, int64_t j, double *row) {
    int64_t skipped =
        wave_given_offset(grid, half, c) * (precision == WAVE_FLAGS ? 1 : grid->element_bytes);
    if (material)
        read_means(grid, precision, (const char *)material + skipped, wave_means(grid, half, c), i,
                   j, row);
    else
        memset(row, 0, (size_t)grid->axes[2].length * sizeof *row);
}

void isobit_wave_write_row(const wave_grid *grid, const double *row, void *array, int64_t at) {
    int64_t length = grid->axes[2].length, bytes = grid->element_bytes;
    char *to = (char *)array + at * bytes;
    // NOLINTNEXTLINE(clang-analyzer-core.CallAndMessage): a grid's precision is never WAVE_FLAGS
    ISOBIT_SCALAR_VARIANT(isobit_wave_round_values, grid->precision)(row, length, to);
    memset(to + length * bytes, 0, (size_t)((grid->pitch - length) * bytes));
}
