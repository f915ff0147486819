#include "exec/watch/watch.h"

#include <isobit/core.h>
#include <link.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <unistd.h>

#include "exec/layers.h"

/* NOLINTBEGIN(performance-no-int-to-ptr): the loader gives addresses as integers */

typedef struct symbol_table {
    ElfW(Sym) * symbols;
    const char *names;
    uint32_t count;
} symbol_table;

static tally *counts;

/* The last symbol ends the chain of the last bucket. */
static uint32_t count_by_gnu_hash(const uint32_t *table) {
    uint32_t bucket_count = table[0], first = table[1], last = 0;
    const uint32_t *buckets = (const uint32_t *)((const ElfW(Addr) *)(table + 4) + table[2]);
    for (uint32_t i = 0; i < bucket_count; i++)
        if (buckets[i] > last) last = buckets[i];
    if (last < first) return first;
    while (!(buckets[bucket_count + last - first] & 1)) last++;
    return last + 1;
}

/* The loader has added the library's address to these entries, unless they are read-only. */
static symbol_table read_symbol_table(const struct link_map *library) {
    symbol_table table = {0};
    for (const ElfW(Dyn) *entry = library->l_ld; entry && entry->d_tag != DT_NULL; entry++) {
        uintptr_t address = entry->d_un.d_ptr;
        void *place = (void *)(address < library->l_addr ? address + library->l_addr : address);
        if (entry->d_tag == DT_SYMTAB) table.symbols = place;
        if (entry->d_tag == DT_STRTAB) table.names = place;
        if (entry->d_tag == DT_HASH) table.count = ((const uint32_t *)place)[1];
        if (entry->d_tag == DT_GNU_HASH) table.count = count_by_gnu_hash(place);
    }
    return table.symbols && table.names ? table : (symbol_table){0};
}

static bool is_indirect(const ElfW(Sym) * symbol) {
    return ELF64_ST_TYPE(symbol->st_info) == STT_GNU_IFUNC;
}

static bool is_function(const ElfW(Sym) * symbol) {
    return symbol->st_shndx != SHN_UNDEF &&
           (ELF64_ST_TYPE(symbol->st_info) == STT_FUNC || is_indirect(symbol));
}

static bool is_blas_or_lapack(symbol_table table) {
    char name[TALLY_NAME_BYTES];
    for (uint32_t i = 0; i < table.count; i++)
        if (is_function(&table.symbols[i]) &&
            name_blas_routine(table.names + table.symbols[i].st_name, name) &&
            (strcmp(name + 1, "gemm") == 0 || strcmp(name + 1, "getrf") == 0))
            return true;
    return false;
}

/* What a call into this library counts as. It has no layer if that is nothing. */
static tally_group classify(const char *file, symbol_table table) {
    if (strstr(file, "/libisobit_blas.")) return (tally_group){true, "blas"};
    if (strstr(file, "/libisobit_libm.")) return (tally_group){true, "libm"};
    if (strstr(file, "/libm.so")) return (tally_group){false, "libm"};
    return (tally_group){false, is_blas_or_lapack(table) ? "blas" : NULL};
}

/* A library that is there to be a BLAS or a libm calls itself only on behalf of a call that was
 * counted. One that merely carries a BLAS, as PyTorch does, is its own client. */
static bool only_serves(const char *file) {
    const char *name = strrchr(file, '/');
    return name && (strstr(name, "blas") || strstr(name, "lapack") || strstr(name, "mkl") ||
                    strstr(name, "libm.so"));
}

/* The mapping that holds an address, and its protection; or a length of 0. */
static address_range find_mapping(uintptr_t address, int *protection) {
    address_range found = {0};
    FILE *file = fopen("/proc/self/maps", "re");
    char *line = NULL, *rest = NULL;
    size_t capacity = 0;
    while (file && !found.length && getline(&line, &capacity, file) > 0) {
        uintptr_t start = strtoul(line, &rest, 16), end = strtoul(rest + 1, &rest, 16);
        if (address < start || address >= end) continue;
        found = (address_range){start, end - start};
        *protection = PROT_READ | (rest[2] == 'w') * PROT_WRITE | (rest[3] == 'x') * PROT_EXEC;
    }
    free(line);
    if (file) fclose(file);
    return found;
}

static bool redirect_symbols(const struct link_map *library, symbol_table table,
                             tally_group group) {
    bool is_blas = strcmp(group.layer, "blas") == 0;
    bool ignores_itself = only_serves(library->l_name);
    address_range ignored = {0};
    int protection = 0;
    for (ElfW(Sym) *symbol = table.symbols; symbol < table.symbols + table.count; symbol++) {
        const char *name = table.names + symbol->st_name;
        char routine[TALLY_NAME_BYTES];
        if (!is_function(symbol)) continue;
        if (is_blas ? !name_blas_routine(name, routine) : !is_inexact_function(name)) continue;
        uintptr_t target = library->l_addr + symbol->st_value;
        if (ignores_itself && !ignored.length) ignored = find_mapping(target, &protection);
        tally_counter *calls = tally_find(counts, group, is_blas ? routine : name);
        if (!calls) return false;
        uintptr_t stub =
            (is_indirect(symbol) ? counting_resolver : counting_stub)(target, calls, ignored);
        if (!stub) return false;
        symbol->st_value = stub - library->l_addr;
    }
    return true;
}

static bool watch(const struct link_map *library) {
    symbol_table table = read_symbol_table(library);
    tally_group group = classify(library->l_name, table);
    if (!group.layer) return true;
    int protection = 0;
    uintptr_t start = (uintptr_t)table.symbols & -(uintptr_t)getpagesize();
    size_t length = (uintptr_t)(table.symbols + table.count) - start;
    if (!find_mapping(start, &protection).length ||
        mprotect((void *)start, length, PROT_READ | PROT_WRITE) != 0)
        return false;
    bool done = redirect_symbols(library, table, group);
    return mprotect((void *)start, length, protection) == 0 && done;
}

/* NOLINTEND(performance-no-int-to-ptr) */

/* NOLINTBEGIN(readability-*): link.h declares these */

ISOBIT_API unsigned la_version(unsigned version) {
    counts = tally_open();
    if (counts) tally_add(counts, TALLY_PROGRAMS, "", 1);
    return version < LAV_CURRENT ? version : LAV_CURRENT;
}

ISOBIT_API unsigned la_objopen(struct link_map *library, Lmid_t space, uintptr_t *cookie) {
    (void)space, (void)cookie;
    if (!counts || !strchr(library->l_name, '/')) return 0; /* the program, or the kernel's code */
    for (const exec_layer *it = exec_layers; it < exec_layers + EXEC_LAYER_COUNT; it++)
        if (it->extension && strstr(library->l_name, it->extension))
            tally_add(counts, TALLY_ESCAPED_HOOKS, it->name, 1);
    if (!watch(library)) tally_add(counts, TALLY_ESCAPED_HOOKS, "watch", 1);
    return 0;
}

/* NOLINTEND(readability-*) */
