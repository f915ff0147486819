/* isobit rips: the Vietoris-Rips barcode of a file, as CSV. */
#include <inttypes.h>
#include <math.h>
#include <stdlib.h>

#include "cli/bars.h"
#include "io/decimal.h"
#include "io/input.h"
#include "io/output.h"
#include "io/rips_file.h"
#include "runtime/check.h"
#include "topology/calls.h"

enum {
    FORMAT,
    DIM,
    THRESHOLD,
    MODULUS,
    PRECISION,
    DECIMAL,
    HEADER_ROWS,
    INDEX_COLUMNS,
    DIAGONAL,
    MEMORY_LIMIT,
    OUTPUT
};

/* A start that two names share means the earlier. */
static const struct {
    const char *name;
    isobit_rips_input input;
    isobit_rips_encoding encoding;
} formats[] = {{"point-cloud", ISOBIT_RIPS_INPUT_POINTS, ISOBIT_RIPS_TEXT_OR_NPY},
               {"distance", ISOBIT_RIPS_INPUT_MATRIX, ISOBIT_RIPS_TEXT_OR_NPY},
               {"lower-distance", ISOBIT_RIPS_INPUT_LOWER, ISOBIT_RIPS_TEXT_OR_NPY},
               {"upper-distance", ISOBIT_RIPS_INPUT_UPPER, ISOBIT_RIPS_TEXT_OR_NPY},
               {"sparse", ISOBIT_RIPS_INPUT_SPARSE, ISOBIT_RIPS_TEXT_OR_NPY},
               {"binary", ISOBIT_RIPS_INPUT_LOWER, ISOBIT_RIPS_BINARY},
               {"dipha", ISOBIT_RIPS_INPUT_MATRIX, ISOBIT_RIPS_DIPHA}};

#define FORMAT_NAMES "point-cloud, distance, lower-distance, upper-distance, sparse, binary, dipha"

/* This and the next return what is wrong, or NULL. */
static const char *parse_file_options(const char *const *options, isobit_rips_file *file) {
    for (int i = 0; i < ISOBIT_COUNT(formats) && !file->args.input; i++)
        if (means(options[FORMAT], formats[i].name))
            file->args.input = formats[i].input, file->encoding = formats[i].encoding;
    isobit_rips_input input = file->args.input;
    if (options[FORMAT] && !input) return "--format is one of " FORMAT_NAMES;
    if (means(options[DECIMAL], "point")) file->hints.decimal_mark = '.';
    if (means(options[DECIMAL], "comma")) file->hints.decimal_mark = ',';
    if (options[DECIMAL] && !file->hints.decimal_mark) return "--decimal is point or comma";
    if (!parse_integer(options[HEADER_ROWS], 0, INT32_MAX, &file->hints.header_rows))
        return "--header-rows takes an integer from 0 up";
    if (!parse_integer(options[INDEX_COLUMNS], 0, INT32_MAX, &file->hints.index_columns))
        return "--index-columns takes an integer from 0 up";
    if (means(options[DIAGONAL], "ignore")) file->diagonal = ISOBIT_DIAGONAL_IGNORED;
    if (means(options[DIAGONAL], "absent")) file->diagonal = ISOBIT_DIAGONAL_ABSENT;
    if (options[DIAGONAL] && !file->diagonal) return "--diagonal is ignore or absent";
    if (file->diagonal && input != ISOBIT_RIPS_INPUT_MATRIX && !isobit_is_triangle(input))
        return "--diagonal needs the --format of a square or a triangle";
    return NULL;
}

static const char *parse_call_options(const char *const *options, isobit_rips_args *args) {
    int64_t dim = 1, mebibytes = 0;
    int32_t precision = 0;
    if (!parse_integer(options[DIM], 0, INT32_MAX, &dim)) return "--dim takes an integer from 0 up";
    if (!parse_integer(options[MODULUS], 2, INT32_MAX, &args->modulus) || !is_prime(args->modulus))
        return "--modulus takes a prime under 2^31";
    if (!parse_integer(options[MEMORY_LIMIT], 1, INT32_MAX, &mebibytes))
        return "--memory-limit takes a number of MiB";
    if (options[PRECISION] &&
        (isobit_parse_name(ISOBIT_NAMES_PRECISION, options[PRECISION], &precision) ||
         isobit_check_precision((isobit_precision)precision)))
        return isobit_last_error();
    if (options[THRESHOLD]) {
        char *end = NULL;
        args->threshold = strtod(options[THRESHOLD], &end);
        if (end == options[THRESHOLD] || *end || !(args->threshold >= 0))
            return "--threshold takes a number from 0 up, such as 1.5";
    }
    args->max_dim = (int32_t)dim;
    args->memory_limit = mebibytes * ISOBIT_MIB;
    args->precision = (isobit_precision)precision;
    return NULL;
}

typedef struct result {
    const isobit_rips_args *args;
    isobit_barcode *barcode;
} result;

static void write_bars(FILE *file, const void *content) {
    const result *it = content;
    fputs("dim,birth,death\n", file);
    for (int32_t dim = 0; dim <= isobit_min(it->args->max_dim, ISOBIT_MAX_DIM); dim++) {
        isobit_bars bars = {.struct_size = sizeof bars};
        isobit_barcode_bars(it->barcode, dim, &bars);
        for (int64_t i = 0; i < bars.count; i++) {
            print_bar(file, dim, it->args->precision, bars.intervals, i);
            fputc('\n', file);
        }
    }
}

static isobit_status compute(const isobit_rips_args *args, isobit_barcode **barcode) {
    bool shown = false;
    begin_progress(&shown);
    isobit_status status = isobit_rips(args, barcode);
    end_progress(shown);
    return status;
}

static int run(const invocation *call) {
    isobit_rips_file file = {.hints = {0, ISOBIT_UNSAID, ISOBIT_UNSAID},
                             .args = {.struct_size = sizeof file.args,
                                      .metric = ISOBIT_METRIC_EUCLIDEAN,
                                      .threshold = INFINITY,
                                      .modulus = 2}};
    isobit_rips_args *args = &file.args;
    const char *problem = parse_file_options(call->options, &file);
    if (!problem) problem = parse_call_options(call->options, args);
    if (problem) return usage_error(call->command, "%s", problem);

    isobit_status status = isobit_read_file(call->operands[0], isobit_read_rips_file, &file);
    for (int i = 0; i < file.doubts.count; i++)
        fprintf(stderr, "isobit: warning: %s\n", file.doubts.remarks[i]);
    if (!status && call->options[THRESHOLD]) /* rounded once, as cells are */
        args->threshold = isobit_parse_decimal(args->precision, call->options[THRESHOLD], NULL);
    result it = {args, NULL};
    if (!status) status = compute(args, &it.barcode);
    if (!status && call->options[OUTPUT])
        status = isobit_write_file(call->options[OUTPUT], write_bars, &it);
    else if (!status)
        write_bars(stdout, &it);
    isobit_barcode_free(it.barcode);
    free((void *)args->x.data);
    free((void *)args->ends);
    if (status) return library_failure();

    char what[96] = "";
    isobit_append(what, sizeof what, "%" PRId64 " points", args->x.count);
    if (args->input == ISOBIT_RIPS_INPUT_POINTS)
        isobit_append(what, sizeof what, " of %" PRId64 " coordinates", args->coordinates);
    isobit_append(what, sizeof what, " in");
    say_what_ran(call->operands[0], what);
    return EXIT_DONE;
}

const command rips_command = {
    .name = "rips",
    .arguments = "FILE [--format NAME] [--dim K] [--threshold T] [--modulus P] [--precision f64]\n"
                 "      [--decimal point|comma] [--header-rows N] [--index-columns N]\n"
                 "      [--diagonal ignore|absent] [--memory-limit MIB] [-o BARS.csv]",
    .summary =
        "Writes the Vietoris-Rips barcode of a cloud (the default) or of distances, as CSV.\n"
        "      Formats: " FORMAT_NAMES ".",
    .run = run,
    .min_operands = 1,
    .max_operands = 1,
    .options = {[FORMAT] = {"format", 0, true},
                [DIM] = {"dim", 0, true},
                [THRESHOLD] = {"threshold", 0, true},
                [MODULUS] = {"modulus", 0, true},
                [PRECISION] = {"precision", 0, true},
                [DECIMAL] = {"decimal", 0, true},
                [HEADER_ROWS] = {"header-rows", 0, true},
                [INDEX_COLUMNS] = {"index-columns", 0, true},
                [DIAGONAL] = {"diagonal", 0, true},
                [MEMORY_LIMIT] = {"memory-limit", 0, true},
                [OUTPUT] = {"output", 'o', true}},
};
