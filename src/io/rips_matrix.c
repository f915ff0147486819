/* Finds the points that a square or a triangle of distances is of. A triangle of n points with its
 * diagonal has as many values as one of n + 1 without, so only the values can tell them apart. */
#include <inttypes.h>
#include <math.h>

#include "io/rips_file.h"
#include "runtime/error.h"

/* The share of a distance that may be rounding. */
#define SLACK 0x1p-10

/* A layout that holds its diagonal. */
typedef struct matrix {
    isobit_rips_input input;
    int64_t points;
} matrix;

/* Where the distance of point i from itself lies. */
static int64_t diagonal_at(matrix shape, int64_t i) {
    if (shape.input == ISOBIT_RIPS_INPUT_LOWER) return i * (i + 3) / 2;
    if (shape.input == ISOBIT_RIPS_INPUT_UPPER) return i * shape.points - i * (i - 1) / 2;
    return i * (shape.points + 1);
}

/* The index of the first entry on the diagonal that is not within `slack` of `value`, or -1. */
static int64_t find_on_diagonal(const isobit_table *table, matrix shape, double value,
                                double slack) {
    for (int64_t i = 0; i < shape.points; i++) {
        double entry = table->values[diagonal_at(shape, i)];
        if (entry != value && !(fabs(entry - value) <= slack)) return diagonal_at(shape, i);
    }
    return -1;
}

/* Whether the diagonal is zero, or far below every other distance. Neighbours along a finely
 * sampled curve are far below the largest distance only. */
static bool looks_like_diagonal(const isobit_table *table, matrix shape) {
    double least = 1;
    for (int64_t k = 0, i = 0; k < table->count; k++) {
        if (i < shape.points && k == diagonal_at(shape, i))
            i++;
        else if (table->values[k] > 0)
            least = fmin(least, table->values[k]);
    }
    return shape.points > 1 && find_on_diagonal(table, shape, 0, SLACK * least) < 0;
}

static void zero_diagonal(isobit_table *table, matrix shape) {
    for (int64_t i = 0; i < shape.points; i++) table->values[diagonal_at(shape, i)] = 0;
}

void isobit_drop_diagonal(isobit_table *table, const isobit_rips_args *args) {
    matrix shape = {args->input, args->x.count};
    if (!isobit_is_triangle(shape.input) || table->count != shape.points * (shape.points + 1) / 2)
        return;
    int64_t kept = 0;
    for (int64_t k = 0; k < table->count; k++)
        if (k != diagonal_at(shape, k - kept)) table->values[kept++] = table->values[k];
    table->count = kept;
}

static bool is_symmetric(const isobit_table *table) {
    int64_t n = table->columns;
    const double *values = table->values;
    for (int64_t i = 0; i < n; i++)
        for (int64_t j = 0; j < i; j++) {
            double below = values[i * n + j], above = values[j * n + i];
            if (below != above && !(fabs(below - above) <= SLACK * fmin(fabs(below), fabs(above))))
                return false;
        }
    return true;
}

isobit_status isobit_check_not_distances(isobit_table *table) {
    matrix square = {ISOBIT_RIPS_INPUT_MATRIX, table->rows};
    if (table->rows != table->columns || table->rows < 2) return ISOBIT_OK;
    if (find_on_diagonal(table, square, 0, 0) < 0)
        return ISOBIT_FAIL(ISOBIT_ERROR_FORMAT,
                           "a square table with a zero diagonal could be points or distances: say "
                           "--format point-cloud or --format distance");
    if (is_symmetric(table))
        isobit_add_doubt(&table->doubts, "a symmetric table was taken as points. If it holds "
                                         "distances, say --format distance; --format point-cloud "
                                         "silences this");
    return ISOBIT_OK;
}

static isobit_status shape_square(isobit_table *table, isobit_rips_file *rips) {
    isobit_status status = isobit_require_rectangle(table);
    if (status) return status;
    if (table->rows != table->columns)
        return ISOBIT_FAIL(ISOBIT_ERROR_FORMAT,
                           "a distance matrix is square, but this is %" PRId64 " x %" PRId64 "%s",
                           table->rows, table->columns,
                           table->text_rows ? ". --header-rows N and --index-columns N pass over "
                                              "its labels"
                                            : "");
    matrix square = {ISOBIT_RIPS_INPUT_MATRIX, table->rows};
    double largest = 0;
    for (int64_t k = 0; k < table->count; k++)
        if (isfinite(table->values[k])) largest = fmax(largest, table->values[k]);
    int64_t k = find_on_diagonal(table, square, 0, SLACK * largest);
    if (k >= 0 && rips->diagonal != ISOBIT_DIAGONAL_IGNORED)
        return isobit_refuse_value(table, k,
                                   "0, though it is on the diagonal. If the other values are "
                                   "distances, and not similarities, say --diagonal ignore");
    zero_diagonal(table, square);
    if (!is_symmetric(table))
        isobit_add_doubt(&table->doubts,
                         "the matrix is not symmetric: only the part below its diagonal was used");
    rips->args.x.count = square.points;
    return ISOBIT_OK;
}

static void take_triangle(isobit_table *table, matrix shape, bool has_diagonal,
                          isobit_rips_args *args) {
    if (has_diagonal) zero_diagonal(table, shape);
    args->input = shape.input;
    args->x.count = shape.points + !has_diagonal;
}

/* Rows of 1, 2, 3, ... values. Ripser takes a line for each point, so that without the diagonal the
 * first line is blank. */
static isobit_status shape_triangular_rows(isobit_table *table, isobit_rips_file *rips) {
    matrix shape = {ISOBIT_RIPS_INPUT_LOWER, table->rows};
    bool has_diagonal = rips->diagonal == ISOBIT_DIAGONAL_IGNORED;
    if (rips->diagonal == ISOBIT_DIAGONAL_UNSAID) {
        has_diagonal = looks_like_diagonal(table, shape);
        if (!has_diagonal && !table->follows_blank_line)
            return ISOBIT_FAIL(ISOBIT_ERROR_FORMAT,
                               "its rows make a triangle, but do not end in 0. If they stop short "
                               "of the diagonal, say --diagonal absent; if they end on it, "
                               "--diagonal ignore");
    }
    take_triangle(table, shape, has_diagonal, &rips->args);
    return ISOBIT_OK;
}

/* Where all points coincide, the bars are the same however many they are. */
static bool is_all_zero(const isobit_table *table) {
    int64_t zeros = 0;
    while (zeros < table->count && table->values[zeros] == 0) zeros++;
    return zeros == table->count;
}

static isobit_status shape_triangle(isobit_table *table, isobit_rips_file *rips) {
    matrix shape = {rips->args.input, 0};
    matrix square = {ISOBIT_RIPS_INPUT_MATRIX, (int64_t)sqrt((double)table->count)};
    while (shape.points * (shape.points + 1) / 2 < table->count) shape.points++;
    bool could_differ = rips->diagonal == ISOBIT_DIAGONAL_UNSAID && !is_all_zero(table);
    if (could_differ && square.points * square.points == table->count &&
        looks_like_diagonal(table, square))
        return ISOBIT_FAIL(ISOBIT_ERROR_FORMAT,
                           "it looks like a whole square matrix: say --format distance, or if it "
                           "is a triangle, --diagonal absent");
    if (shape.points * (shape.points + 1) / 2 != table->count)
        return ISOBIT_FAIL(ISOBIT_ERROR_FORMAT,
                           "its %" PRId64 " distances make no triangle: %" PRId64
                           " points have %" PRId64,
                           table->count, shape.points + 1, shape.points * (shape.points + 1) / 2);
    if (could_differ && looks_like_diagonal(table, shape))
        return ISOBIT_FAIL(ISOBIT_ERROR_FORMAT,
                           "it seems to hold its zero diagonal, which this format leaves out: say "
                           "--diagonal ignore, or if those zeros are between points, --diagonal "
                           "absent");
    bool is_lower = shape.input == ISOBIT_RIPS_INPUT_LOWER;
    if (table->rows > 1 && table->rows == shape.points &&
        isobit_rows_grow_by(table, is_lower ? -1 : 1))
        isobit_add_doubt(&table->doubts, is_lower ? "the rows get shorter, as upper-distance's do, "
                                                    "but were read as lower-distance"
                                                  : "the rows get longer, as lower-distance's do, "
                                                    "but were read as upper-distance");
    take_triangle(table, shape, rips->diagonal == ISOBIT_DIAGONAL_IGNORED, &rips->args);
    return ISOBIT_OK;
}

isobit_status isobit_shape_distances(isobit_table *table, isobit_rips_file *rips) {
    if (isobit_is_triangle(rips->args.input)) return shape_triangle(table, rips);
    if (isobit_rows_grow_by(table, 1) && table->columns == 1 &&
        (table->rows > 1 || *table->values != 0))
        return shape_triangular_rows(table, rips);
    if (isobit_rows_grow_by(table, -1) && table->columns == table->rows && table->rows > 2)
        return ISOBIT_FAIL(ISOBIT_ERROR_FORMAT,
                           "its rows make an upper triangle: say --format upper-distance");
    return shape_square(table, rips);
}
