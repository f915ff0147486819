/* Questions about the other libraries in the process. */
#ifndef ISOBIT_DROPIN_LIBRARIES_H
#define ISOBIT_DROPIN_LIBRARIES_H

#include <link.h>
#include <stdbool.h>
#include <stdint.h>

/* The segment of a loaded library that holds an address, or NULL. */
static inline const ElfW(Phdr) * segment_of(const struct dl_phdr_info *library, uintptr_t address) {
    for (int i = 0; i < library->dlpi_phnum; i++) {
        const ElfW(Phdr) *segment = &library->dlpi_phdr[i];
        if (segment->p_type == PT_LOAD &&
            address - library->dlpi_addr - segment->p_vaddr < segment->p_memsz)
            return segment;
    }
    return NULL;
}

/* Fortran's complex functions have two conventions under one name. gfortran's, and so OpenBLAS's,
 * return the value. MKL's and f2c's store it through an added first argument. This tells whether
 * the code at `address`, which calls the dot product `symbol`, was built for the second. */
bool blas_passes_result_first(const void *address, const char *symbol);

#endif
