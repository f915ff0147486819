#include "exec/tally.h"

#include <fcntl.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <unistd.h>

#include "runtime/digest.h"

#define SIGNATURE 0x31796C6C61546249U

static tally *map(int file) {
    void *memory = mmap(NULL, sizeof(tally), PROT_READ | PROT_WRITE, MAP_SHARED, file, 0);
    return memory == MAP_FAILED ? NULL : memory;
}

/* Others open it by its path, since programs close the descriptors that they inherit. */
tally *tally_create(void) {
    int file = memfd_create("isobit-tally", MFD_CLOEXEC);
    tally *counts = file >= 0 && ftruncate(file, sizeof(tally)) == 0 ? map(file) : NULL;
    if (!counts) return NULL;
    counts->signature = SIGNATURE;
    char path[64];
    snprintf(path, sizeof path, "/proc/%ld/fd/%d", (long)getpid(), file);
    return setenv(TALLY_VARIABLE, path, 1) == 0 ? counts : NULL;
}

/* A process may outlive the command, and then the path may lead to anything. */
tally *tally_open(void) {
    const char *path = getenv(TALLY_VARIABLE);
    struct stat facts;
    if (!path || stat(path, &facts) != 0 || facts.st_size != sizeof(tally)) return NULL;
    int file = open(path, O_RDWR | O_CLOEXEC);
    if (file < 0) return NULL;
    tally *counts = map(file);
    close(file);
    if (!counts || counts->signature == SIGNATURE) return counts;
    munmap(counts, sizeof(tally));
    return NULL;
}

tally_counter *tally_find(tally *counts, tally_group group, const char *name) {
    uint64_t digest = isobit_digest(name, (int64_t)strlen(name)) * 31 +
                      isobit_digest(group.layer, (int64_t)strlen(group.layer));
    uint64_t key = digest << 2 | (group.served ? 1 : 2);
    for (uint64_t i = 0; i < TALLY_ENTRIES; i++) {
        tally_entry *entry = &counts->entries[(digest + i) % TALLY_ENTRIES];
        uint64_t held = 0;
        if (atomic_compare_exchange_strong(&entry->key, &held, key)) {
            entry->served = group.served;
            memcpy(entry->layer, group.layer, strnlen(group.layer, sizeof entry->layer - 1));
            memcpy(entry->name, name, strnlen(name, TALLY_NAME_BYTES - 1));
        }
        if (!held || held == key) return &entry->count;
    }
    return NULL;
}

void tally_add(tally *counts, tally_group group, const char *name, int64_t amount) {
    tally_counter *counter = tally_find(counts, group, name);
    if (counter) *counter += amount;
}
