/* A quantized layer as an engine would run it: x is quantized once, each worker takes a range of
 * rows, and no call allocates. The workers here take turns on one thread. */
#include <isobit/isobit.h>
#include <stdio.h>
#include <stdlib.h>

enum { N = 64, K = 256, WORKERS = 2, Q8_0_ROW_BYTES = K / 32 * 34 };

static void check(isobit_status status) {
    if (status == ISOBIT_OK) return;
    fprintf(stderr, "%s\n", isobit_last_error());
    exit(1);
}

int main(void) {
    static float weights[N * K], x[K], y[N];
    static unsigned char blocks[N * Q8_0_ROW_BYTES];
    for (int i = 0; i < N * K; i++) weights[i] = 127;
    for (int i = 0; i < K; i++) x[i] = 127;
    check(isobit_quantize(ISOBIT_KIND_Q8_0, weights, N, K, blocks));

    isobit_packed_weights *packed = NULL;
    int64_t quantized_bytes = 0, workspace_bytes = 0;
    check(isobit_pack_weights(ISOBIT_KIND_Q8_0, blocks, 1, N, K, &packed));
    check(isobit_quantized_activations_bytes(1, K, &quantized_bytes));
    check(isobit_linear_workspace_bytes(1, K, &workspace_bytes));
    void *quantized = malloc((size_t)quantized_bytes), *workspace = malloc((size_t)workspace_bytes);

    check(isobit_set_overrides(
        &(isobit_settings){.struct_size = sizeof(isobit_settings), .threads = 1}));
    check(isobit_quantize_activations(1, K, x, 0, quantized, quantized_bytes));
    for (int worker = 0; worker < WORKERS; worker++) {
        isobit_range rows = {worker * N / WORKERS, (worker + 1) * N / WORKERS};
        check(isobit_linear(&(isobit_linear_args){.struct_size = sizeof(isobit_linear_args),
                                                  .kind = ISOBIT_KIND_Q8_0,
                                                  .activations = ISOBIT_ACTIVATIONS_INT8,
                                                  .m = 1,
                                                  .n = N,
                                                  .k = K,
                                                  .packed = packed,
                                                  .quantized = quantized,
                                                  .y = y,
                                                  .range = &rows,
                                                  .workspace = workspace,
                                                  .workspace_bytes = workspace_bytes}));
    }
    printf("y[0] = %.0f, y[%d] = %.0f\n", y[0], N - 1, y[N - 1]);

    free(workspace), free(quantized);
    isobit_packed_weights_free(packed);
    return y[0] != 127 * 127 * K || y[N - 1] != y[0];
}
