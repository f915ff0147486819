#include "numerics/elements.h"

#include "numerics/half.h"

double isobit_load_narrow(isobit_precision precision, const void *data, int64_t index) {
    const isobit_loose_half *all = data;
    if (precision == ISOBIT_F16) return f16_to_float(all[index]);
    return precision == ISOBIT_BF16 ? bf16_to_float(all[index]) : ISOBIT_NAN_F64;
}

void isobit_store_narrow(isobit_precision precision, void *data, int64_t index, double value) {
    isobit_loose_half *all = data;
    if (precision == ISOBIT_F16) all[index] = float_to_f16((float)value);
    if (precision == ISOBIT_BF16) all[index] = float_to_bf16((float)value);
}

double isobit_round_narrow(isobit_precision precision, double value) {
    uint16_t narrow = 0;
    isobit_store_narrow(precision, &narrow, 0, value);
    return isobit_load_narrow(precision, &narrow, 0);
}
