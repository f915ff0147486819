/* The quantized product's kernels give the reference's bits, wherever its arrays are. */
#include <math.h>
#include <stdlib.h>

#include "cli/command.h"
#include "cuda_fixture.h"
#include "linear_fixture.h"
#include "quant/linear.h"

static isobit_status multiply_on_host(void) {
    static layer it;
    if (!it.expected) {
        isobit_backend backend = current_settings().backend;
        it = random_layer(ISOBIT_KIND_Q4_0, 2, 5, 64);
        expect_reference(&it);
        use(backend, ISOBIT_ISA_AUTO, 1);
    }
    memset(it.y.first, 0x55, it.y.bytes);
    isobit_status status = isobit_linear(&it.args);
    CHECK(status || memcmp(it.y.first, it.expected, it.y.bytes) == 0);
    return status;
}

static void a_failure_declines_the_call(void) { check_failures(multiply_on_host); }

static void pinned_cases(void) { check_pinned_cases(ISOBIT_FORMULA_LINEAR); }

enum { X_THERE = 1, Y_THERE = 2, W_THERE = 4, ALL_THERE = 7, PACKED = 8, QUANTIZED = 16 };

/* A layer's arrays on the GPU, each in a buffer that ends where it does. */
typedef struct placed {
    isobit_linear_args args;
    isobit_buffer *x, *y, *blocks, *quantized;
    isobit_packed_weights *packed;
    void *quantized_on_host;
} placed;

static char *address(const isobit_buffer *buffer) { return isobit_buffer_address(buffer); }

static void place_weights(placed *to, int64_t options) {
    isobit_linear_args *args = &to->args;
    const isobit_kind_entry *kind = isobit_find_kind(args->kind);
    int64_t experts = isobit_max(1, args->experts);
    int64_t bytes = isobit_kind_bytes(kind, experts * args->n * args->k);
    if (options & W_THERE) {
        int64_t shift = kind->split ? random_between(0, 3) : 0;
        CHECK_OK(isobit_buffer_create(0, shift + bytes, &to->blocks));
        CHECK_OK(isobit_buffer_write(to->blocks, shift, args->blocks, bytes));
        args->blocks = address(to->blocks) + shift;
    }
    if (!(options & PACKED)) return;
    CHECK_OK(isobit_pack_weights(args->kind, args->blocks, experts, args->n, args->k, &to->packed));
    args->packed = to->packed, args->blocks = NULL;
    isobit_buffer_free(to->blocks), to->blocks = NULL;
}

static void place_quantized(placed *to, bool resident) {
    isobit_linear_args *args = &to->args;
    if (resident) {
        int64_t bytes = 0;
        CHECK_OK(isobit_quantized_activations_bytes(args->m, args->k, &bytes));
        CHECK_OK(isobit_buffer_create(0, bytes, &to->quantized));
        CHECK_OK(isobit_quantize_activations(args->m, args->k, args->x, args->x_row,
                                             address(to->quantized), bytes));
    } else {
        to->quantized_on_host = quantized_copy(args);
    }
    args->quantized = resident ? address(to->quantized) : to->quantized_on_host, args->x = NULL;
}

static placed place(const layer *it, int64_t options) {
    placed to = {.args = it->args};
    memset(it->y.first, 0x55, it->y.bytes);
    if (options & X_THERE) {
        to.x = resident_copy(it->x.first, it->x.bytes);
        to.args.x = (const float *)(address(to.x) + (it->x.data - it->x.first));
    }
    if (options & Y_THERE) {
        to.y = resident_copy(it->y.first, it->y.bytes);
        to.args.y = (float *)(address(to.y) + (it->y.data - it->y.first));
    }
    place_weights(&to, options);
    if (options & QUANTIZED && it->args.activations == ISOBIT_ACTIVATIONS_INT8 &&
        isobit_find_kind(it->args.kind)->split)
        place_quantized(&to, options & X_THERE);
    return to;
}

static void free_placed(placed *it) {
    isobit_buffer_free(it->x), isobit_buffer_free(it->y);
    isobit_buffer_free(it->blocks), isobit_buffer_free(it->quantized);
    isobit_packed_weights_free(it->packed);
    free(it->quantized_on_host);
}

static void check_placed(const layer *it, int64_t options) {
    placed there = place(it, options);
    int64_t copied = stand_in.uploaded_bytes + stand_in.downloaded_bytes;
    CHECK_OK(isobit_linear(&there.args));
    CHECK(last_run().backend == ISOBIT_BACKEND_CUDA);
    if ((options & ALL_THERE) == ALL_THERE)
        CHECK(stand_in.uploaded_bytes + stand_in.downloaded_bytes == copied);
    CHECK(there.y ? holds(there.y, it->expected, it->y.bytes)
                  : memcmp(it->y.first, it->expected, it->y.bytes) == 0);
    free_placed(&there);
}

/* In both orders: as an engine would keep it, and at random. */
static void check_layer(layer it) {
    expect_reference(&it);
    int64_t first = random_between(0, 1);
    EACH_ORDER() check_placed(&it, order == first ? ALL_THERE | PACKED : random_between(0, 31));
    free_layer(&it);
}

static layer in_f32_mode(layer it) {
    it.args.activations = ISOBIT_ACTIVATIONS_F32;
    return it;
}

static void each_kind_and_route(void) {
    EACH_KIND(kind) {
        for (int round = 0; round < scaled(1); round++) {
            check_layer(random_layer(kind, 1, random_between(1, 50), random_length(kind, 1400)));
            check_layer(random_layer(kind, random_between(2, 8), random_between(1, 40),
                                     random_length(kind, 800)));
            check_layer(random_layer(kind, random_between(9, 50), random_between(17, 70),
                                     random_length(kind, 300) + 256));
            check_layer(in_f32_mode(random_layer(kind, random_between(1, 12), random_between(1, 70),
                                                 random_length(kind, 300) + 256)));
        }
    }
}

/* Enough tiles that one block takes several runs. */
static void several_tiles(void) {
    static const isobit_kind kinds[] = {ISOBIT_KIND_Q5_1, ISOBIT_KIND_Q2_K, ISOBIT_KIND_NVFP4};
    for (int i = 0; i < scaled(3); i++) {
        int64_t before = stand_in_launches_of("linear_add");
        check_layer(random_layer(kinds[i % 3], random_between(65, 140), random_between(129, 170),
                                 random_length(kinds[i % 3], 400) + 256));
        CHECK(stand_in_launches_of("linear_add") == before);
    }
}

static void aligned_plain_rows_are_read_once(void) {
    static const isobit_kind kinds[] = {ISOBIT_KIND_F16, ISOBIT_KIND_BF16, ISOBIT_KIND_F32};
    for (int i = 0; i < scaled(24); i++) {
        layer it = random_layer(kinds[i % 3], 1 + i % 4, random_between(1, 40),
                                8 * random_between(1, i % 5 ? 100 : 700));
        it.args.x_row = it.x.strides.row = it.args.k;
        for (int64_t l = 0; l < it.args.m * it.args.k; l++)
            set(&it.x, 0, l / it.args.k, l % it.args.k, (double)random_between(-9999, 9999) / 777);
        expect_reference(&it);
        EACH_ORDER() {
            int64_t before = stand_in.launches;
            check_placed(&it, order ? ALL_THERE : 0);
            CHECK(stand_in.launches == before + 1);
        }
        free_layer(&it);
    }
}

/* Several steps of a strip, and several groups. */
static void long_rows(void) {
    check_layer(random_layer(ISOBIT_KIND_Q6_K, 3, 17, 4352));
    check_layer(random_layer(ISOBIT_KIND_Q4_0, 2, 3, 65536 + 4128));
    check_layer(random_layer(ISOBIT_KIND_F16, 1, 3, 65536 + 520));
    if (!is_reduced_run()) check_layer(random_layer(ISOBIT_KIND_Q8_0, 9, 2, 65536 + 288));
}

static void ranges_and_experts(void) {
    static const isobit_kind kinds[] = {ISOBIT_KIND_Q4_0, ISOBIT_KIND_F16, ISOBIT_KIND_Q8_1,
                                        ISOBIT_KIND_MXFP4, ISOBIT_KIND_F32};
    for (int i = 0; i < scaled(60); i++) {
        int64_t experts = random_between(1, 3), n = random_between(1, 150);
        layer it = random_layer(kinds[i % 5], i % 2 ? 1 : random_between(2, 20), experts * n, 64);
        isobit_range range = {random_between(0, n), 0};
        range.end = random_between(range.begin, n);
        it.args.n = n, it.args.range = &range;
        it.args.experts = experts, it.args.expert = random_between(0, experts - 1);
        check_layer(i % 3 ? it : in_f32_mode(it));
    }
}

static void empty_shapes(void) {
    for (int i = 0; i < 3; i++) {
        layer it = random_layer(ISOBIT_KIND_Q4_1, 3, 20, 32);
        *(i == 0 ? &it.args.m : i == 1 ? &it.args.n : &it.args.k) = 0;
        expect_reference(&it);
        use_cuda();
        check_placed(&it, ALL_THERE | QUANTIZED), check_placed(&it, ALL_THERE | PACKED);
        check_placed(&it, 0);
        free_layer(&it);
    }
}

/* The stand-in's bands have 8 MiB. A failure in any of them leaves y as it was. */
static void weights_are_converted_in_bands(void) {
    if (is_reduced_run()) return;
    isobit_range range = {5, 2150};
    layer it = in_f32_mode(random_layer(ISOBIT_KIND_Q4_K, 1, 2150, 1024));
    it.args.range = &range;
    expect_reference(&it);
    use_cuda();
    int64_t before = stand_in_launches_of("linear_decode_Q4_K");
    check_placed(&it, ALL_THERE | PACKED);
    CHECK(stand_in_launches_of("linear_decode_Q4_K") == before + 2);

    placed there = place(&it, ALL_THERE | PACKED);
    int64_t memory = stand_in.memory_bytes;
    stand_in.peak_bytes = 0;
    CHECK_OK(isobit_linear(&there.args));
    CHECK_OK(isobit_buffer_write(there.y, 0, it.y.first, (int64_t)it.y.bytes));
    stand_in.memory_bytes = stand_in.peak_bytes - 1;
    CHECK_FAILS(isobit_linear(&there.args), ISOBIT_ERROR_MEMORY, "out of memory");
    stand_in.memory_bytes = memory;
    CHECK(holds(there.y, it.y.first, it.y.bytes));
    free_placed(&there), free_layer(&it);

    it = random_layer(ISOBIT_KIND_Q8_0, 1, 2100, 4096);
    expect_reference(&it);
    use_cuda();
    before = stand_in_launches_of("linear_pack");
    check_placed(&it, ALL_THERE);
    CHECK(stand_in_launches_of("linear_pack") == before + 2);
    free_layer(&it);
}

static layer with_rows(layer it, int64_t m) {
    it.args.m = m;
    return it;
}

static void extreme_and_special_values(void) {
    EACH_KIND(kind) {
        if (isobit_has_strips(isobit_find_kind(kind))) check_layer(extreme_layer(kind));
    }
    static const isobit_kind kinds[] = {ISOBIT_KIND_Q4_1, ISOBIT_KIND_MXFP4, ISOBIT_KIND_BF16};
    for (int i = 0; i < ISOBIT_COUNT(kinds); i++) {
        check_layer(special_layer(kinds[i])), check_layer(with_rows(special_layer(kinds[i]), 8));
        check_layer(in_f32_mode(special_layer(kinds[i])));
    }
}

/* Scales of any size, infinities and NaNs among them. */
static void weights_of_random_bytes(void) {
    EACH_KIND(kind) {
        const isobit_kind_entry *entry = isobit_find_kind(kind);
        layer it = random_layer(kind, random_bits() % 2 ? 1 : 9, 100, entry->block_values);
        for (int64_t i = 0; i < it.args.n * entry->block_bytes; i++)
            it.blocks[i] = (uint8_t)random_bits();
        check_layer(it);
    }
}

/* The product underflows to -0, which a segment of zeros after it would lose. */
static void a_short_run_keeps_the_sign_of_zero(void) {
    for (int64_t m = 1; m < 10; m += 8) {
        layer it = random_layer(ISOBIT_KIND_MXFP4, m, 1, 32);
        memset(it.blocks, 0x99, MXFP4_BYTES);
        it.blocks[0] = 0;
        fill_matrix(&it.x, 0x1p-100);
        expect_reference(&it);
        CHECK(get(&it.y, 0, 0, 0) == 0 && signbit(get(&it.y, 0, 0, 0)));
        check_layer(it);
    }
}

static void quantized_activations_have_the_references_bytes(void) {
    layer special = special_layer(ISOBIT_KIND_Q8_0),
          wide = random_layer(ISOBIT_KIND_Q8_0, 5, 1, 544);
    for (int i = 0; i < 4; i++) {
        const layer *it = i % 2 ? &special : &wide;
        int64_t m = it->args.m, k = it->args.k;
        size_t bytes = sizeof(isobit_quantized_header) + (size_t)isobit_activation_bytes(m, k);
        void *expected = calloc(1, bytes);
        use(ISOBIT_BACKEND_REFERENCE, ISOBIT_ISA_AUTO, 1);
        CHECK_OK(isobit_quantize_activations(m, k, it->args.x, it->args.x_row, expected,
                                             (int64_t)bytes));
        use_cuda();
        placed there = place(it, QUANTIZED | (i < 2 ? X_THERE : 0));
        CHECK(there.quantized_on_host ? memcmp(there.quantized_on_host, expected, bytes) == 0
                                      : holds(there.quantized, expected, bytes));
        free_placed(&there), free(expected);
    }
    free_layer(&special), free_layer(&wide);
}

#define CHECK_HOST_ONLY(call) CHECK_FAILS(call, ISOBIT_ERROR_ARGUMENT, "must be on the host")
#define CHECK_REFUSED(change, words)                                                               \
    do {                                                                                           \
        isobit_linear_args args = it.args;                                                         \
        change;                                                                                    \
        CHECK_FAILS(isobit_linear(&args), ISOBIT_ERROR_ARGUMENT, words);                           \
    } while (0)

static void addresses_that_cannot_serve_are_refused(void) {
    const isobit_kind kind = ISOBIT_KIND_Q8_0;
    layer it = random_layer(kind, 1, 2, 32);
    isobit_buffer *buffer = NULL;
    use_cuda();
    CHECK_OK(isobit_buffer_create(0, 2 * ISOBIT_MIB, &buffer));
    char *bytes = address(buffer), *end = bytes + 2 * ISOBIT_MIB;
    void *there = bytes;
    float values[64] = {0};
    int64_t index = 0;
    isobit_kind parsed = kind;
    CHECK_HOST_ONLY(isobit_dequantize(kind, there, 2, 32, values));
    CHECK_HOST_ONLY(isobit_dequantize(kind, it.blocks, 2, 32, there));
    CHECK_HOST_ONLY(isobit_dequantize_rows(kind, there, 2, 32, &index, 1, values));
    CHECK_HOST_ONLY(isobit_dequantize_rows(kind, it.blocks, 2, 32, there, 1, values));
    CHECK_HOST_ONLY(isobit_dequantize_rows(kind, it.blocks, 2, 32, &index, 1, there));
    CHECK_HOST_ONLY(isobit_quantize(kind, there, 2, 32, it.blocks));
    CHECK_HOST_ONLY(isobit_quantize(kind, values, 2, 32, there));
    CHECK_HOST_ONLY(isobit_parse_kind(there, &parsed));
    CHECK_HOST_ONLY(isobit_parse_kind("Q8_0", there));
    CHECK_HOST_ONLY(isobit_pack_weights(kind, it.blocks, 1, 2, 32, there));
    CHECK_HOST_ONLY(isobit_quantized_activations_bytes(1, 32, there));
    CHECK_HOST_ONLY(isobit_linear_workspace_bytes(1, 32, there));
    CHECK_REFUSED((args.workspace = there, args.workspace_bytes = 2 * ISOBIT_MIB), "on the host");
    CHECK_REFUSED(args.range = there, "on the host");
    CHECK_REFUSED(args.packed = there, "on the host");
    CHECK_REFUSED(args.blocks = end - 67, "does not fit");
    CHECK_REFUSED(args.quantized = end - 560, "does not fit");
    CHECK_REFUSED(args.quantized = bytes + 8, "16 bytes");
    CHECK_REFUSED(args.x = (float *)(bytes + 2), "not aligned");
    CHECK_REFUSED(args.y = (float *)(bytes + 2), "not aligned");
    CHECK_REFUSED((args.kind = ISOBIT_KIND_F16, args.blocks = bytes + 1), "not aligned");
    CHECK_FAILS(isobit_quantize_activations(1, 32, values, 0, bytes + 8, 1000),
                ISOBIT_ERROR_ARGUMENT, "16 bytes");

    placed packed = place(&it, W_THERE | PACKED);
    use(ISOBIT_BACKEND_REFERENCE, ISOBIT_ISA_AUTO, 1);
    CHECK_FAILS(isobit_linear(&packed.args), ISOBIT_ERROR_BACKEND, "reference");
    CHECK_FAILS(isobit_pack_weights(kind, there, 1, 2, 32, &packed.packed), ISOBIT_ERROR_BACKEND,
                "reference");
    free_placed(&packed), free_layer(&it), isobit_buffer_free(buffer);
}

static void every_kernel_ran(void) { check_modules_were_covered("linear"); }

TEST_MAIN(TEST(a_failure_declines_the_call), TEST(pinned_cases), TEST(each_kind_and_route),
          TEST(several_tiles), TEST(aligned_plain_rows_are_read_once), TEST(long_rows),
          TEST(ranges_and_experts), TEST(empty_shapes), TEST(weights_are_converted_in_bands),
          TEST(extreme_and_special_values), TEST(weights_of_random_bytes),
          TEST(a_short_run_keeps_the_sign_of_zero),
          TEST(quantized_activations_have_the_references_bytes),
          TEST(addresses_that_cannot_serve_are_refused), TEST(every_kernel_ran))
