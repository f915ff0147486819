/* An operand in the packed layout of product.h. */
#ifndef ISOBIT_DENSE_PACKED_H
#define ISOBIT_DENSE_PACKED_H

#include <isobit/gemm.h>

#include "dense/view.h"

struct isobit_packed {
    isobit_precision precision;
    isobit_operand operand;
    int64_t rows, columns;  /* as the caller sees it; an A is stored transposed */
    int64_t packed_columns; /* never zero */
    char *data;
};

/* Writes a matrix in the packed layout of product.h. */
void isobit_fill_panels(const isobit_view *b, char *to);

#endif
