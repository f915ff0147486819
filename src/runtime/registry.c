#include "runtime/registry.h"

const isobit_backend_entry *isobit_backend_at(int32_t position) {
    return isobit_backends[position];
}

const isobit_backend_entry *isobit_find_backend(isobit_backend backend) {
    const isobit_backend_entry *const *entry = isobit_backends;
    while (*entry && (*entry)->id != backend) entry++;
    return *entry;
}

const isobit_formula_entry *isobit_find_formula(isobit_formula formula) {
    int index = (int)formula;
    return index >= 1 && index <= isobit_formula_count ? &isobit_formulas[index] : NULL;
}

isobit_form isobit_formula_form(isobit_formula formula) {
    const isobit_formula_entry *entry = isobit_find_formula(formula);
    return entry ? entry->form : 0;
}
