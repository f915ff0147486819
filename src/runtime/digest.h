/* 64-bit FNV-1a. It guards against accidents, not attackers. */
#ifndef ISOBIT_RUNTIME_DIGEST_H
#define ISOBIT_RUNTIME_DIGEST_H

#include <stdint.h>

static inline uint64_t isobit_digest(const void *data, int64_t bytes) {
    uint64_t digest = 0xCBF29CE484222325U;
    for (int64_t i = 0; i < bytes; i++)
        digest = (digest ^ ((const unsigned char *)data)[i]) * 0x100000001B3U;
    return digest;
}

#endif
