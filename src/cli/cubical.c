/* isobit cubical: the persistence of a .npy array, as CSV. */
#include <inttypes.h>
#include <stdlib.h>

#include "cli/bars.h"
#include "dense/view.h"
#include "io/input.h"
#include "io/npy.h"
#include "io/output.h"
#include "runtime/sizes.h"

enum { DIM, CONSTRUCTION, SUPERLEVEL, PIXELS, MEMORY_LIMIT, OUTPUT };

typedef struct result {
    isobit_cubical_args args;
    int64_t counts[3], *pixels;
    void *intervals;
} result;

/* Returns what is wrong, or NULL. */
static const char *parse_options(const char *const *options, isobit_cubical_args *args) {
    int64_t dim = 2, mebibytes = 0;
    if (!parse_integer(options[DIM], 0, INT32_MAX, &dim)) return "--dim takes an integer from 0 up";
    if (!parse_integer(options[MEMORY_LIMIT], 1, INT32_MAX, &mebibytes))
        return "--memory-limit takes a number of MiB";
    if (!options[CONSTRUCTION] || means(options[CONSTRUCTION], "cells"))
        args->construction = ISOBIT_CONSTRUCTION_CELLS;
    else if (means(options[CONSTRUCTION], "vertices"))
        args->construction = ISOBIT_CONSTRUCTION_VERTICES;
    else
        return "--construction is cells or vertices";
    args->max_dim = (int32_t)dim;
    args->superlevel = options[SUPERLEVEL] != NULL;
    args->memory_limit = mebibytes * ISOBIT_MIB;
    return NULL;
}

static isobit_status to_c_order(isobit_npy_array *image) {
    int64_t size = isobit_element_size(image->precision), last = image->rank - 1;
    int64_t width = image->shape[last], height = last == 2 ? image->shape[1] : 1;
    char *rows = malloc((size_t)(image->count * size) + 1);
    if (!rows) return ISOBIT_FAIL(ISOBIT_ERROR_MEMORY, "no memory for its content");
    for (int64_t row = 0; row * width < image->count; row++) {
        int64_t first = row / height + row % height * image->shape[0];
        isobit_gather(rows + row * width * size, (char *)image->data + first * size,
                      image->count / width, width, size);
    }
    free(image->data);
    image->data = rows;
    return ISOBIT_OK;
}

static isobit_status read_image(FILE *file, void *content) {
    isobit_npy_array *image = content;
    isobit_status status = isobit_read_npy_numbers(file, image);
    if (!status && (image->rank < 1 || image->rank > 3))
        return ISOBIT_FAIL(ISOBIT_ERROR_FORMAT, "the array has %d axes, but must have 1 to 3",
                           image->rank);
    return status || !image->fortran_order ? status : to_c_order(image);
}

static isobit_status compute(const isobit_npy_array *image, bool wants_pixels, result *it) {
    isobit_cubical_args *args = &it->args;
    args->precision = image->precision, args->pixels = image->data, args->rank = image->rank;
    args->max_dim = (int32_t)isobit_min(args->max_dim, image->rank - 1);
    for (int axis = 0; axis < image->rank; axis++) args->shape[axis] = image->shape[axis];
    isobit_image_bars *bars = NULL;
    bool shown = false;
    begin_progress(&shown);
    isobit_status status = isobit_cubical(args, &bars);
    end_progress(shown);
    size_t values = 2 * (size_t)isobit_image_bars_count(bars) + 1;
    it->intervals = calloc(values, (size_t)isobit_element_size(args->precision));
    it->pixels = wants_pixels ? calloc(values, sizeof *it->pixels) : NULL;
    if (!status && (!it->intervals || (wants_pixels && !it->pixels)))
        status = ISOBIT_FAIL(ISOBIT_ERROR_MEMORY, "no memory for the bars");
    if (!status) status = isobit_image_bars_copy(bars, it->counts, it->intervals, it->pixels);
    isobit_image_bars_free(bars);
    return status;
}

static void print_pixel(FILE *file, const isobit_cubical_args *args, int64_t pixel) {
    for (int32_t axis = 0; axis < args->rank; axis++) {
        int64_t stride = 1;
        for (int32_t later = axis + 1; later < args->rank; later++) stride *= args->shape[later];
        fprintf(file, ",%" PRId64, pixel < 0 ? -1 : pixel / stride % args->shape[axis]);
    }
}

static void write_bars(FILE *file, const void *content) {
    const result *it = content;
    fputs("dim,birth,death", file);
    for (int32_t k = 0; it->pixels && k < 2 * it->args.rank; k++)
        fprintf(file, ",%s_%d", k < it->args.rank ? "birth" : "death", k % it->args.rank);
    fputc('\n', file);
    int64_t bar = 0;
    for (int32_t dim = 0; dim <= it->args.max_dim; dim++) {
        for (int64_t end = bar + it->counts[dim]; bar < end; bar++) {
            print_bar(file, dim, it->args.precision, it->intervals, bar);
            for (int k = 0; it->pixels && k < 2; k++)
                print_pixel(file, &it->args, it->pixels[2 * bar + k]);
            fputc('\n', file);
        }
    }
}

static int run(const invocation *call) {
    result it = {.args = {.struct_size = sizeof it.args, .images = 1}};
    const char *problem = parse_options(call->options, &it.args);
    if (problem) return usage_error(call->command, "%s", problem);

    isobit_npy_array image = {0};
    isobit_status status = isobit_read_file(call->operands[0], read_image, &image);
    if (!status) status = compute(&image, call->options[PIXELS] != NULL, &it);
    if (!status && call->options[OUTPUT])
        status = isobit_write_file(call->options[OUTPUT], write_bars, &it);
    else if (!status)
        write_bars(stdout, &it);
    free(image.data);
    free(it.intervals);
    free(it.pixels);
    if (status) return library_failure();

    char what[96] = "";
    isobit_describe_shape(&image, what, sizeof what);
    isobit_append(what, sizeof what, " pixels in");
    say_what_ran(call->operands[0], what);
    return EXIT_DONE;
}

const command cubical_command = {
    .name = "cubical",
    .arguments = "FILE.npy [--dim K] [--construction cells|vertices] [--superlevel]\n"
                 "      [--pixels] [--memory-limit MIB] [-o BARS.csv]",
    .summary = "Writes the persistence of a signal, an image or a volume, as CSV.",
    .run = run,
    .min_operands = 1,
    .max_operands = 1,
    .options = {[DIM] = {"dim", 0, true},
                [CONSTRUCTION] = {"construction", 0, true},
                [SUPERLEVEL] = {"superlevel", 0, false},
                [PIXELS] = {"pixels", 0, false},
                [MEMORY_LIMIT] = {"memory-limit", 0, true},
                [OUTPUT] = {"output", 'o', true}},
};
