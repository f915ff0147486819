/* A libFuzzer target for the GGUF and .npy readers, which tell their inputs apart by the magic. */
#include <stdlib.h>

#include "io/gguf.h"
#include "io/npy.h"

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
    isobit_array array = {0};
    if (isobit_read_npy_stream(file, &array) == ISOBIT_OK) {
        require(array.count * 4 < (int64_t)size);
        for (int axis = 0; axis < array.rank; axis++)
            require(isobit_array_stride(&array, axis) >= 0);
    }
    free(array.data);
    fclose(file);
}

int LLVMFuzzerTestOneInput(const uint8_t *bytes, size_t size) {
    read_gguf(bytes, size);
    read_npy(bytes, size);
    return 0;
}
