/* The stand-in driver: memory. Each allocation is a mapping that ends at a guard page. */
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>

#include "stand_in/cuda_parts.h"

enum { PAGE = 4096, ALIGNMENT = 256, FILL = 0xFF };

/* NOLINTBEGIN(bugprone-reserved-identifier): AddressSanitizer's, if it is there */
__attribute__((weak)) void __asan_poison_memory_region(const volatile void *first, size_t bytes);
__attribute__((weak)) void __asan_unpoison_memory_region(const volatile void *first, size_t bytes);
/* NOLINTEND(bugprone-reserved-identifier) */

typedef struct allocation {
    struct allocation *next;
    char *pages, *first;
    size_t page_bytes, bytes;
    int device;
    bool pooled, retired;
} allocation;

static allocation *all;
static char pools[8];

static allocation *find(const void *first, size_t bytes) {
    for (allocation *it = all; it; it = it->next) {
        uintptr_t offset = (uintptr_t)first - (uintptr_t)it->first;
        if (!it->retired && offset <= it->bytes && bytes <= it->bytes - offset) return it;
    }
    return NULL;
}

int device_of_address(const void *first, size_t bytes) {
    const allocation *it = find(first, bytes);
    return it ? it->device : -1;
}

int stand_in_is_on_device(const void *first, size_t bytes) {
    __attribute__((cleanup(leave))) int entered = enter();
    return entered || device_of_address(first, bytes) == current_device();
}

void open_memory(bool open) {
    for (const allocation *it = all; it; it = it->next)
        mprotect(it->pages, it->page_bytes, open ? PROT_READ | PROT_WRITE : PROT_NONE);
}

static int allocate(void **address, size_t bytes, bool pooled) {
    if (!bytes) return INVALID_VALUE;
    if (bytes > (size_t)stand_in.memory_bytes ||
        stand_in.allocated_bytes + (int64_t)bytes > stand_in.memory_bytes)
        return ISOBIT_CUDA_ERROR_OUT_OF_MEMORY;
    size_t page_bytes = (bytes + PAGE - 1) / PAGE * PAGE;
    char *mapping =
        mmap(NULL, page_bytes + 2 * PAGE, PROT_NONE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    allocation *it = malloc(sizeof *it);
    REQUIRE(it && mapping != MAP_FAILED); /* NOLINT(performance-no-int-to-ptr) */
    char *pages = mapping + PAGE, *first = pages + (page_bytes - bytes) / ALIGNMENT * ALIGNMENT;
    *it = (allocation){all, pages, first, page_bytes, bytes, current_device(), pooled, false};
    all = it;
    mprotect(pages, page_bytes, PROT_READ | PROT_WRITE);
    memset(pages, FILL, page_bytes);
    mprotect(pages, page_bytes, PROT_NONE);
    if (__asan_poison_memory_region) {
        __asan_poison_memory_region(pages, page_bytes);
        __asan_unpoison_memory_region(first, bytes);
    }
    stand_in.allocations++, stand_in.allocated_bytes += (int64_t)bytes;
    if (stand_in.allocated_bytes > stand_in.peak_bytes)
        stand_in.peak_bytes = stand_in.allocated_bytes;
    *address = first;
    return 0;
}

/* It runs in a stream's order, while memory is open. */
static void unmap(const void *data) {
    allocation *it = *(allocation *const *)data, **link = &all;
    while (*link != it) link = &(*link)->next;
    *link = it->next;
    if (__asan_unpoison_memory_region) __asan_unpoison_memory_region(it->pages, it->page_bytes);
    for (const unsigned char *byte = (unsigned char *)it->pages;
         byte < (unsigned char *)it->pages + it->page_bytes; byte++) {
        if (byte == (unsigned char *)it->first)
            byte += it->bytes - 1;
        else if (*byte != FILL)
            misuse("a kernel", "to write only within its arrays");
    }
    munmap(it->pages - PAGE, it->page_bytes + 2 * PAGE);
    free(it);
}

static int retire(void *address, bool pooled, void *stream) {
    allocation *it = find(address, 1);
    REQUIRE(it && it->first == address && it->pooled == pooled);
    int status = enqueue(stream, unmap, &it, sizeof(allocation *));
    if (status) return status;
    it->retired = true;
    stand_in.allocations--, stand_in.allocated_bytes -= (int64_t)it->bytes;
    if (pooled) stand_in.pooled_bytes += (int64_t)it->bytes;
    return 0;
}

int cuMemAlloc_v2(void **address, size_t bytes) {
    ENTER();
    return allocate(address, bytes, false);
}

/* The real one "may" wait, so the caller has to. */
int cuMemFree_v2(void *address) {
    ENTER();
    int status = retire(address, false, NULL);
    drain_all();
    return status;
}

int cuMemGetInfo_v2(size_t *available, size_t *total) {
    ENTER();
    current_device();
    int64_t left = stand_in.memory_bytes - stand_in.allocated_bytes - stand_in.pooled_bytes;
    *available = left > 0 ? (size_t)left : 0;
    *total = (size_t)stand_in.memory_bytes;
    return 0;
}

int cuMemPoolCreate(void **pool, const isobit_pool_properties *properties) {
    ENTER();
    isobit_pool_properties expected = {ISOBIT_CU_MEM_ALLOCATION_TYPE_PINNED,
                                       0,
                                       ISOBIT_CU_MEM_LOCATION_TYPE_DEVICE,
                                       current_device(),
                                       {0}};
    REQUIRE(memcmp(properties, &expected, sizeof expected) == 0);
    *pool = &pools[current_device()];
    return 0;
}

int cuMemPoolSetAttribute(void *pool, int attribute, void *value) {
    ENTER();
    REQUIRE(pool == &pools[current_device()] &&
            attribute == ISOBIT_CU_MEMPOOL_ATTR_RELEASE_THRESHOLD);
    return *(uint64_t *)value <= (uint64_t)stand_in.memory_bytes ? 0 : INVALID_VALUE;
}

int cuMemAllocFromPoolAsync(void **address, size_t bytes, void *pool, void *stream) {
    ENTER();
    REQUIRE(pool == &pools[current_device()]);
    int status = enqueue(stream, NULL, NULL, 0);
    return status ? status : allocate(address, bytes, true);
}

/* A planted error that is no fault passes it by, since nothing could be done about one. */
int cuMemFreeAsync(void *address, void *stream) {
    __attribute__((cleanup(leave))) int entered = enter();
    return entered >= ISOBIT_CUDA_ERROR_ILLEGAL_ADDRESS ? entered : retire(address, true, stream);
}

int cuPointerGetAttribute(void *value, int attribute, const void *address) {
    ENTER();
    REQUIRE(attribute == ISOBIT_CU_POINTER_ATTRIBUTE_DEVICE_ORDINAL);
    if (device_of_address(address, 1) < 0) return INVALID_VALUE;
    *(int *)value = device_of_address(address, 1);
    return 0;
}
