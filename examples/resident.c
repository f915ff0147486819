/* Keeps a matrix on an NVIDIA GPU between calls. Without one, it says why and ends. */
#include <isobit/isobit.h>
#include <stdio.h>

int main(void) {
    const float weights[2][3] = {{1, 2, 3}, {4, 5, 6}};
    isobit_buffer *buffer = NULL;
    isobit_status status = isobit_buffer_create(0, sizeof weights, &buffer);
    if (status == ISOBIT_ERROR_BACKEND) {
        puts(isobit_last_error());
        return 0;
    }
    if (!status) status = isobit_buffer_write(buffer, 0, weights, sizeof weights);

    for (int step = 1; step <= 2 && !status; step++) { /* only x and y are copied */
        float x[3] = {(float)step, 0, 1}, y[2];
        status = isobit_gemv_f32(2, 3, 1, isobit_buffer_address(buffer), 3, 1, x, 1, 0, y, 1);
        if (!status) printf("%g %g\n", y[0], y[1]);
    }
    if (status) fprintf(stderr, "%s\n", isobit_last_error());
    isobit_buffer_free(buffer);
    return status != ISOBIT_OK;
}
