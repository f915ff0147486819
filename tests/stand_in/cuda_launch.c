/* The stand-in driver: modules and launches. An image is a real cubin, or the stand-in NVRTC's line
 * of text. Either way, the kernel that runs is the twin's. */
#include <elf.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "stand_in/cuda_parts.h"
#include "twin/cuda_grid.h"

enum { MAX_ARGS_BYTES = 4096, SHARED_LIMIT = 48 << 10, MAX_KERNELS = 1024, NO_BINARY = 209 };

twin_kernel *twin_kernels;
unsigned twin_block_index, twin_block_count;
int twin_architecture;

typedef struct module {
    struct module *next;
    int device;
    char name[64]; /* empty for a cubin */
    size_t bytes;
    char image[];
} module;

enum { EMBEDDED = 101 }; /* code for it runs on no other GPU */

static module *modules;
static int64_t launch_counts[MAX_KERNELS];

static size_t cubin_bytes(const Elf64_Ehdr *header) {
    return header->e_shoff + (size_t)header->e_shnum * header->e_shentsize;
}

int cuModuleLoadData(void **handle, const void *image) {
    ENTER();
    char name[64] = "", target[16] = "";
    bool is_cubin = memcmp(image, ELFMAG, SELFMAG) == 0;
    if (!is_cubin && sscanf(image, "stand-in cubin sm_%15s %63[a-z0-9_]", target, name) != 2)
        return INVALID_IMAGE;
    int built = (int)strtol(target, NULL, 10), own = architecture_of(current_device());
    if (!is_cubin && (built / 10 != own / 10 || built > own || (built == EMBEDDED && own != built)))
        return NO_BINARY;
    size_t bytes = is_cubin ? cubin_bytes(image) : 0;
    module *it = malloc(sizeof *it + bytes);
    REQUIRE(it);
    it->next = modules, it->device = current_device(), it->bytes = bytes;
    memcpy(it->name, name, sizeof name);
    memcpy(it->image, image, bytes);
    *handle = modules = it;
    return 0;
}

int cuModuleGetFunction(void **function, void *handle, const char *name) {
    ENTER();
    const module *it = handle;
    REQUIRE(it->device == current_device());
    for (twin_kernel *kernel = twin_kernels; kernel; kernel = kernel->next) {
        if (strcmp(kernel->name, name) != 0) continue;
        *function = kernel;
        if (it->bytes ? memmem(it->image, it->bytes, name, strlen(name) + 1) != NULL
                      : strcmp(kernel->module, it->name) == 0)
            return 0;
    }
    return NOT_FOUND;
}

static int64_t *count_of(const twin_kernel *kernel) {
    int position = 0;
    while ((kernel = kernel->next)) position++;
    REQUIRE(position < MAX_KERNELS);
    return &launch_counts[position];
}

int64_t stand_in_launches_of(const char *name) {
    const twin_kernel *kernel = twin_kernels;
    while (kernel && strcmp(kernel->name, name) != 0) kernel = kernel->next;
    REQUIRE(kernel);
    return *count_of(kernel);
}

const char *stand_in_idle_kernel(const char *module_start) {
    for (const twin_kernel *kernel = twin_kernels; kernel; kernel = kernel->next)
        if (strstr(kernel->module, module_start) == kernel->module && !*count_of(kernel))
            return kernel->name;
    return NULL;
}

__attribute__((destructor)) static void list_idle_kernels(void) {
    for (const twin_kernel *kernel = twin_kernels; kernel; kernel = kernel->next)
        if (getenv("STAND_IN_LIST_IDLE") && !*count_of(kernel))
            fprintf(stderr, "%s\n", kernel->name);
}

typedef struct launch {
    const twin_kernel *kernel;
    unsigned blocks;
    int architecture;
    bool descending;
    _Alignas(16) char args[MAX_ARGS_BYTES];
} launch;

static void run(const void *data) {
    const launch *it = data;
    twin_block block = {it->kernel->body, it->args, it->kernel->threads, it->descending,
                        SHARED_LIMIT};
    twin_block_count = it->blocks, twin_architecture = it->architecture;
    for (unsigned i = 0; i < it->blocks; i++) {
        twin_block_index = it->descending ? it->blocks - 1 - i : i;
        twin_run_block(&block);
    }
}

/* Linux maps memory from 2^46 up to 2^47, so any word in that range is taken for an address. What
 * else is mapped there plays no part, or the verdict would change from run to run. */
static bool holds_stray_address(const char *args, size_t bytes) {
    for (size_t i = 0; i + sizeof(void *) <= bytes; i += sizeof(void *)) {
        const void *word = NULL;
        memcpy(&word, args + i, sizeof word);
        if ((uintptr_t)word >> 46 == 1 && device_of_address(word, 0) < 0) return true;
    }
    return false;
}

int cuLaunchKernel(void *function, unsigned blocks_x, unsigned blocks_y, unsigned blocks_z,
                   unsigned threads_x, unsigned threads_y, unsigned threads_z,
                   unsigned shared_bytes, void *stream, void **parameters, void **extra) {
    ENTER();
    const twin_kernel *kernel = function;
    REQUIRE(blocks_x >= 1 && blocks_x <= INT32_MAX && blocks_y == 1 && blocks_z == 1);
    REQUIRE(threads_x == kernel->threads && threads_y == 1 && threads_z == 1 && !shared_bytes);
    REQUIRE(!parameters && (uintptr_t)extra[0] == ISOBIT_CU_LAUNCH_PARAM_BUFFER_POINTER_AS_INT &&
            (uintptr_t)extra[2] == ISOBIT_CU_LAUNCH_PARAM_BUFFER_SIZE_AS_INT && !extra[4]);
    size_t bytes = *(const size_t *)extra[3];
    REQUIRE(bytes == kernel->args_size && bytes <= MAX_ARGS_BYTES);
    if (holds_stray_address(extra[1], bytes))
        misuse(kernel->name, "its addresses to lie within arrays on the device");

    launch it;
    it.kernel = kernel, it.blocks = blocks_x, it.descending = stand_in.descending;
    it.architecture =
        stand_in.architecture ? (int)stand_in.architecture : architecture_of(current_device());
    memcpy(it.args, extra[1], bytes);
    const char *spoiled = getenv("STAND_IN_SPOIL");
    if (spoiled && strcmp(spoiled, kernel->name) == 0) it.blocks = 0;
    stand_in.launches++, stand_in.last_kernel = kernel->name, ++*count_of(kernel);
    return enqueue(stream, run, &it, offsetof(launch, args) + bytes);
}
