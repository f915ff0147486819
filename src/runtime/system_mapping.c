#include "runtime/system_mapping.h"

#include <sys/mman.h>
#include <unistd.h>

void isobit_release_mapped(const void *first, int64_t bytes) {
    size_t before = (uintptr_t)first % (size_t)sysconf(_SC_PAGESIZE);
    madvise((char *)first - before, before + (size_t)bytes, MADV_DONTNEED);
}
