/* Multiplies two matrices, and shows what ran. It compiles as C or C++:
 *
 *     cc matmul.c $(pkg-config --cflags --libs isobit) -o matmul */
#include <isobit/isobit.h>
#include <stdio.h>
#include <string.h>

int main(void) {
    const float a[2][3] = {{1, 2, 3}, {4, 5, 6}};
    const float b[3][2] = {{7, 8}, {9, 10}, {11, 12}};
    float c[2][2];

    /* C = 1 A B + 0 C. Each matrix is a pointer, a row stride and a column stride. */
    if (isobit_gemm_f32(2, 2, 3, 1, a[0], 3, 1, b[0], 2, 1, 0, c[0], 2, 1) != ISOBIT_OK) {
        fprintf(stderr, "%s\n", isobit_last_error());
        return 1;
    }
    printf("%g %g\n%g %g\n", c[0][0], c[0][1], c[1][0], c[1][1]);

    isobit_run run;
    memset(&run, 0, sizeof run);
    run.struct_size = sizeof run;
    isobit_last_run(&run);
    printf("by %s (%s)\n", isobit_name(ISOBIT_NAMES_BACKEND, (int32_t)run.backend),
           isobit_name(ISOBIT_NAMES_ISA, (int32_t)run.isa));
    return 0;
}
