#include "quant/cut.h"

#define WORK_PER_THREAD 400000 /* multiply-adds; fewer do not pay for handing them over */
#define UNPACKING_ROWS 2       /* reading a weight costs about as much as this many rows */

/* Threads take different rows of W where they can, so that each weight is read once. Several tasks
 * to a thread let a fast core make up for a slow one. But a brief product of one row has one each:
 * a task's streams start cold, and fetch past their ends. */
isobit_linear_cut isobit_cut_linear(const isobit_context *context, bool int8, int64_t rows,
                                    int64_t columns, int64_t k, int64_t tile_columns) {
    double work = (double)(rows + UNPACKING_ROWS) * (double)columns * (double)k;
    int64_t threads = isobit_useful_threads(context, work, WORK_PER_THREAD);
    bool is_brief = work <= (double)threads * 32 * WORK_PER_THREAD;
    int64_t tasks = threads == 1 ? 1 : threads * (!is_brief ? 16 : rows > 1 ? 4 : 1);

    int64_t most_rows = int8 ? INT8_PASS_ROWS : F32_PASS_ROWS;
    int64_t unit =
        rows > 16 || rows == 1 ? INT8_PASS_COLUMNS : isobit_max(2 * PANEL_ROWS, tile_columns);
    if (rows == 1 && is_brief) unit = PANEL_ROWS;
    int64_t units = isobit_divide_up(columns, unit);
    int64_t for_threads = isobit_min(isobit_divide_up(2 * (threads - 1), units), rows / 16);
    int64_t row_tasks = isobit_max(1, isobit_max(isobit_divide_up(rows, most_rows), for_threads));

    isobit_linear_cut cut = {.threads = threads};
    cut.task_rows = isobit_round_up(isobit_divide_up(rows, row_tasks), 8);
    cut.row_tasks = isobit_divide_up(rows, cut.task_rows);
    cut.task_columns = isobit_divide_up(units, isobit_divide_up(tasks, cut.row_tasks)) * unit;
    if (!int8 && rows > 1 && cut.task_columns > F32_PASS_COLUMNS / 2)
        cut.task_columns = isobit_round_up(cut.task_columns, F32_PASS_COLUMNS);
    cut.column_tasks = isobit_divide_up(columns, cut.task_columns);
    return cut;
}
