/* A libFuzzer target for the GGUF, .npy and Rips readers, which each see every input. */
#include <math.h>
#include <stdlib.h>

#include "io/gguf.h"
#include "io/npy.h"
#include "io/rips_file.h"
#include "topology/calls.h"

int LLVMFuzzerTestOneInput(const uint8_t *bytes, size_t size);

static void require(bool condition) {
    if (!condition) abort();
}

/* NOLINTNEXTLINE(misc-no-recursion): the reader limits the depth */
static void visit(isobit_gguf_value value) {
    value.struct_size = sizeof value;
    while (value.type == ISOBIT_GGUF_ARRAY && value.count) {
        isobit_gguf_value element = {.struct_size = sizeof element};
        require(isobit_gguf_next_element(&value, &element) == ISOBIT_OK);
        visit(element);
    }
}

/* Whatever the reader accepts must be usable to its last byte. */
static void read_gguf(const uint8_t *bytes, size_t size) {
    gguf_part part = {.bytes = bytes, .size = (int64_t)size};
    bool accepted = isobit_gguf_parse(&part) == ISOBIT_OK;
    for (int64_t i = 0; accepted && i < part.metadata_count; i++) visit(part.metadata[i]);
    for (int64_t i = 0; accepted && i < part.tensor_count; i++) {
        const isobit_gguf_tensor *it = &part.tensors[i];
        if (!it->data) continue;
        float *values = malloc((size_t)(it->rows * it->columns) * sizeof *values + 1);
        require(isobit_dequantize(it->kind, it->data, it->rows, it->columns, values) == ISOBIT_OK);
        free(values);
    }
    isobit_gguf_free_part(&part);
}

static void read_npy(const uint8_t *bytes, size_t size) {
    FILE *file = fmemopen((void *)bytes, size, "rb");
    if (!file) return;
    isobit_npy_array array = {0};
    if (isobit_read_npy_numbers(file, &array) == ISOBIT_OK) {
        require(array.count * 4 < (int64_t)size);
        for (int axis = 0; axis < array.rank; axis++) require(isobit_npy_stride(&array, axis) >= 0);
    }
    free(array.data);
    fclose(file);
}

/* Takes one of `count` choices off a number. */
static int choose(size_t *choices, int count) {
    int choice = (int)(*choices % (size_t)count);
    *choices /= (size_t)count;
    return choice;
}

/* The input's length chooses the format, and its last two bytes the other options. */
static void read_rips(const uint8_t *bytes, size_t size) {
    FILE *file = size > 1 ? fmemopen((void *)bytes, size, "rb") : NULL;
    if (!file) return;
    isobit_rips_file rips = {.args.input = (isobit_rips_input)(size % 6)};
    isobit_rips_args *args = &rips.args;
    size_t choices = bytes[size - 1] + 256U * bytes[size - 2];
    rips.hints.decimal_mark = "\0\0.,"[choose(&choices, 4)];
    rips.hints.header_rows = choose(&choices, 3) - 1;
    rips.hints.index_columns = choose(&choices, 3) - 1;
    rips.diagonal = (isobit_diagonal)choose(&choices, 3);
    if (args->input == ISOBIT_RIPS_INPUT_LOWER && choose(&choices, 2))
        rips.encoding = ISOBIT_RIPS_BINARY;
    if (args->input == ISOBIT_RIPS_INPUT_MATRIX && !*bytes) rips.encoding = ISOBIT_RIPS_DIPHA;
    if (isobit_read_rips_file(file, &rips) == ISOBIT_OK) {
        require(args->input && args->precision && args->x.data);
        int64_t n = args->x.count, last = n * args->coordinates - 1;
        if (isobit_is_triangle(args->input)) last = n * (n - 1) / 2 - 1;
        if (args->input == ISOBIT_RIPS_INPUT_SPARSE) last = args->entries - 1;
        require(last < 0 || !isnan(load_real(args->precision, args->x.data, last)));
    }
    free((void *)args->x.data);
    free((void *)args->ends);
    fclose(file);
}

int LLVMFuzzerTestOneInput(const uint8_t *bytes, size_t size) {
    read_gguf(bytes, size);
    read_npy(bytes, size);
    read_rips(bytes, size);
    return 0;
}
