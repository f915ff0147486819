/* Solves a small system by LU. Matrices are stored by columns, as in LAPACK. */
#include <isobit/linalg.h>
#include <stdio.h>

int main(void) {
    double a[] = {4, 2, 0, 2, 5, 2, 0, 2, 5}, b[] = {8, 18, 19};
    int64_t pivots[3], info = 0;
    isobit_lu_args args = {.struct_size = sizeof args,
                           .precision = ISOBIT_F64,
                           .count = 1,
                           .a = {a, .rows = 3, .columns = 3, .leading = 3},
                           .pivots = {pivots, .rows = 3, .columns = 1},
                           .b = {b, .rows = 3, .columns = 1},
                           .info = &info};
    if (isobit_lu(&args) != ISOBIT_OK || info) {
        fprintf(stderr, "%s\n", info ? "the matrix is singular" : isobit_last_error());
        return 1;
    }
    printf("x = %g %g %g\n", b[0], b[1], b[2]);
    return !(b[0] == 1 && b[1] == 2 && b[2] == 3);
}
