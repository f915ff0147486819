/* isobit rips: the Vietoris-Rips barcode of a file, as CSV. */
#include <errno.h>
#include <inttypes.h>
#include <math.h>
#include <stdlib.h>
#include <strings.h>
#include <unistd.h>

#include "cli/command.h"
#include "io/output.h"
#include "io/rips_file.h"
#include "topology/calls.h"

enum { FORMAT, DIM, THRESHOLD, MODULUS, PRECISION, DECIMAL, MEMORY_LIMIT, OUTPUT };

static const char *const formats[] = {"point-cloud",    "distance", "lower-distance",
                                      "upper-distance", "sparse",   NULL};
static const char *const marks[] = {"point", "comma", NULL};

/* Counts from 1. As in Ripser, the start of a name is enough. */
static int find_name(const char *const *names, const char *word) {
    for (int i = 0; *word && names[i]; i++)
        if (strncasecmp(names[i], word, strlen(word)) == 0) return i + 1;
    return 0;
}

static bool parse_integer(const char *word, int64_t low, int64_t high, int64_t *value) {
    if (!word) return true;
    char *end = NULL;
    *value = strtoll(word, &end, 10);
    return end > word && !*end && *value >= low && *value <= high;
}

/* Returns what is wrong, or NULL. */
static const char *parse_options(const char *const *options, isobit_rips_args *args, char *mark) {
    int64_t dim = 1, mebibytes = 0;
    int32_t precision = 0;
    if (options[FORMAT]) args->input = (isobit_rips_input)find_name(formats, options[FORMAT]);
    if (options[FORMAT] && !args->input)
        return "--format is one of point-cloud, distance, lower-distance, upper-distance, sparse";
    if (!parse_integer(options[DIM], 0, INT32_MAX, &dim)) return "--dim takes an integer from 0 up";
    if (!parse_integer(options[MODULUS], 2, INT32_MAX, &args->modulus) || !is_prime(args->modulus))
        return "--modulus takes a prime under 2^31";
    if (!parse_integer(options[MEMORY_LIMIT], 1, INT32_MAX, &mebibytes))
        return "--memory-limit takes a number of MiB";
    if (options[PRECISION] &&
        isobit_parse_name(ISOBIT_NAMES_PRECISION, options[PRECISION], &precision))
        return isobit_last_error();
    if (options[DECIMAL]) *mark = "\0.,"[find_name(marks, options[DECIMAL])];
    if (options[DECIMAL] && !*mark) return "--decimal is point or comma";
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

static isobit_status read_input(const char *path, char mark, isobit_rips_args *args) {
    FILE *file = strcmp(path, "-") == 0 ? stdin : fopen(path, "rb");
    if (!file) return ISOBIT_FAIL(ISOBIT_ERROR_IO, "cannot read %s: %s", path, strerror(errno));
    const char *doubt = NULL;
    isobit_status status = isobit_read_rips_file(file, mark, args, &doubt);
    if (file != stdin) fclose(file);
    if (doubt) fprintf(stderr, "isobit: warning: %s\n", doubt);
    return status ? ISOBIT_FAIL(status, "cannot read %s: %s", path, isobit_last_error()) : status;
}

static int show_progress(double fraction, void *shown) {
    *(bool *)shown = true;
    fprintf(stderr, "\r%3d%%", (int)(100 * fraction));
    return 0;
}

typedef struct result {
    const isobit_rips_args *args;
    isobit_barcode *barcode;
} result;

/* With enough digits to give the bits back. */
static void write_bars(FILE *file, const void *content) {
    const result *it = content;
    isobit_precision precision = it->args->precision;
    int digits = precision == ISOBIT_F32 ? 9 : 17;
    fputs("dim,birth,death\n", file);
    for (int32_t dim = 0; dim <= isobit_min(it->args->max_dim, ISOBIT_MAX_DIM); dim++) {
        isobit_bars bars = {.struct_size = sizeof bars};
        isobit_barcode_bars(it->barcode, dim, &bars);
        for (int64_t i = 0; i < bars.count; i++)
            fprintf(file, "%d,%.*g,%.*g\n", dim, digits,
                    load_real(precision, bars.intervals, 2 * i), digits,
                    load_real(precision, bars.intervals, 2 * i + 1));
    }
}

static int run(const invocation *call) {
    isobit_rips_args args = {.struct_size = sizeof args,
                             .metric = ISOBIT_METRIC_EUCLIDEAN,
                             .threshold = INFINITY,
                             .modulus = 2};
    char mark = 0, what[96] = "";
    const char *problem = parse_options(call->options, &args, &mark);
    if (problem) return usage_error(call->command, "%s", problem);

    result it = {&args, NULL};
    bool shown = false;
    isobit_status status = read_input(call->operands[0], mark, &args);
    if (args.precision == ISOBIT_F32 && call->options[THRESHOLD]) /* rounded once, as cells are */
        args.threshold = strtof(call->options[THRESHOLD], NULL);
    if (isatty(STDERR_FILENO)) isobit_set_progress(show_progress, &shown);
    if (!status) status = isobit_rips(&args, &it.barcode);
    isobit_set_progress(NULL, NULL);
    if (shown) fputs("\r    \r", stderr);
    if (!status && call->options[OUTPUT])
        status = isobit_write_file(call->options[OUTPUT], write_bars, &it);
    else if (!status)
        write_bars(stdout, &it);
    isobit_barcode_free(it.barcode);
    free((void *)args.x.data);
    free((void *)args.ends);
    if (status) return library_failure();

    isobit_append(what, sizeof what, "%" PRId64 " points", args.x.count);
    if (args.input == ISOBIT_RIPS_INPUT_POINTS)
        isobit_append(what, sizeof what, " of %" PRId64 " coordinates", args.coordinates);
    isobit_append(what, sizeof what, " in");
    say_what_ran(call->operands[0], what);
    return EXIT_DONE;
}

const command rips_command = {
    .name = "rips",
    .arguments = "FILE [--format NAME] [--dim K] [--threshold T] [--modulus P] [--precision f64]\n"
                 "      [--decimal point|comma] [--memory-limit MIB] [-o BARS.csv]",
    .summary = "Writes the Vietoris-Rips barcode of a text or .npy file, as dim,birth,death.\n"
               "      Formats: point-cloud (default), distance, lower-distance, upper-distance, "
               "sparse.",
    .run = run,
    .min_operands = 1,
    .max_operands = 1,
    .options = {[FORMAT] = {"format", 0, true},
                [DIM] = {"dim", 0, true},
                [THRESHOLD] = {"threshold", 0, true},
                [MODULUS] = {"modulus", 0, true},
                [PRECISION] = {"precision", 0, true},
                [DECIMAL] = {"decimal", 0, true},
                [MEMORY_LIMIT] = {"memory-limit", 0, true},
                [OUTPUT] = {"output", 'o', true}},
};
