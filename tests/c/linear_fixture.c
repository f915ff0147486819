#include "linear_fixture.h"

#include <inttypes.h>
#include <math.h>
#include <stdlib.h>

#include "runtime/sizes.h"
#include "verify/seeded_weights.h"

static matrix padded_rows(int64_t rows, int64_t columns) {
    return random_matrix(ISOBIT_F32, rows, columns + (random_bits() % 3 ? 0 : random_between(1, 9)),
                         1, ROWS);
}

/* A few hundred seeded blocks are dealt at random, since drawing each would take too long. */
layer random_layer(isobit_kind kind, int64_t m, int64_t n, int64_t k) {
    const isobit_kind_entry *entry = isobit_find_kind(kind);
    int64_t size = entry->block_bytes, bytes = isobit_kind_bytes(entry, n * k);
    layer it = {.x = padded_rows(m, k),
                .y = padded_rows(m, n),
                .storage = random_matrix(ISOBIT_F32, 1, bytes / 4 + 1, 1, ROWS)};
    it.blocks = (uint8_t *)it.storage.first + it.storage.bytes - bytes;
    int64_t drawn = isobit_min(bytes / size, entry->block_values > 32 ? 7 : 61);
    seeded_weights(kind, random_bits(), drawn * entry->block_values, it.blocks);
    for (int64_t at = drawn * size; at < bytes; at += size)
        memcpy(it.blocks + at, it.blocks + random_between(0, drawn - 1) * size, (size_t)size);
    it.args = (isobit_linear_args){.struct_size = sizeof it.args,
                                   .kind = kind,
                                   .activations = ISOBIT_ACTIVATIONS_INT8,
                                   .m = m,
                                   .n = n,
                                   .k = k,
                                   .blocks = it.blocks,
                                   .x = (const float *)it.x.data,
                                   .x_row = it.x.strides.row,
                                   .y = (float *)it.y.data,
                                   .y_row = it.y.strides.row};
    it.expected = malloc(it.y.bytes);
    note("%s %" PRId64 "x%" PRId64 "x%" PRId64, entry->name, m, n, k);
    return it;
}

void free_layer(layer *it) {
    free_matrix(&it->x), free_matrix(&it->y), free_matrix(&it->storage);
    free(it->expected);
}

static void run_on_blank(const layer *it, const isobit_linear_args *args) {
    memset(it->y.first, 0x55, it->y.bytes);
    CHECK_OK(isobit_linear(args));
}

void check_once(const layer *it, const isobit_linear_args *args) {
    run_on_blank(it, args);
    CHECK(memcmp(it->y.first, it->expected, it->y.bytes) == 0);
}

void *quantized_copy(const isobit_linear_args *args) {
    int64_t bytes = 0;
    CHECK_OK(isobit_quantized_activations_bytes(args->m, args->k, &bytes));
    void *buffer = malloc((size_t)bytes);
    CHECK_OK(isobit_quantize_activations(args->m, args->k, args->x, args->x_row, buffer, bytes));
    return buffer;
}

int64_t random_length(isobit_kind kind, int64_t most) {
    int64_t block = isobit_find_kind(kind)->block_values;
    return block * random_between(1, isobit_max(1, most / block));
}

void expect_reference(layer *it) {
    use(ISOBIT_BACKEND_REFERENCE, ISOBIT_ISA_AUTO, 1);
    run_on_blank(it, &it->args);
    memcpy(it->expected, it->y.first, it->y.bytes);
}

/* 0x3C keeps every f16 finite. */
layer extreme_layer(isobit_kind kind) {
    static const uint8_t fills[] = {0x00, 0xFF, 0x80, 0x7F, 0x77};
    const isobit_kind_entry *entry = isobit_find_kind(kind);
    layer it = random_layer(kind, 2, ISOBIT_COUNT(fills), entry->block_values);
    for (int64_t j = 0; j < it.args.n; j++) {
        uint8_t *block = it.blocks + j * entry->block_bytes;
        memset(block, 0x3C, (size_t)entry->block_bytes);
        for (int i = entry->words_begin; i < entry->words_end; i++) block[i] = fills[j];
        if (kind == ISOBIT_KIND_Q6_K)
            memset(block + 192, 3, 16); /* its scales, which 0 would hide */
        if (kind == ISOBIT_KIND_Q4_K || kind == ISOBIT_KIND_Q5_K) memset(block + 4, 0x55, 12);
    }
    for (int64_t l = 0; l < it.args.k; l++) set(&it.x, 0, 0, l, 3), set(&it.x, 0, 1, l, -3);
    return it;
}

layer special_layer(isobit_kind kind) {
    static const double factors[] = {1, 0, 1, 1, 9e6, 0x1p-119, 0x1p-121, 0x1p-140, 0x1p127};
    layer it = random_layer(kind, ISOBIT_COUNT(factors), 17, 64);
    for (int64_t l = 0; l < it.args.k; l++) {
        for (int64_t row = 0; row < it.args.m; row++)
            set(&it.x, 0, row, l, get(&it.x, 0, row, l) * factors[row]);
        set(&it.x, 0, 0, l, l % 32 ? (double)l - 30.5 : 127);
    }
    set(&it.x, 0, 2, 37, NAN), set(&it.x, 0, 3, 5, -INFINITY);
    return it;
}
