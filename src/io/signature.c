#include "io/signature.h"

#include <string.h>

#include "runtime/error.h"

#define SIGNATURE(bytes, free_bits, advice)                                                        \
    { bytes, sizeof(bytes) - 1, free_bits, advice }

static const struct {
    const char *bytes;
    size_t size;
    unsigned char free_bits; /* of the last byte */
    const char *advice;
} signatures[] = {
    SIGNATURE("\x1F\x8B\x08\x1F", 0x1F, "a gzip file (.gz): gunzip it first"),
    SIGNATURE("PK\x03\x04", 0, "a zip archive (such as .npz or .xlsx): unzip it first"),
    SIGNATURE("PK\x05\x06", 0, "an empty zip archive (such as .npz)"),
    SIGNATURE("BZh91AY", 0, "a bzip2 file (.bz2): bunzip2 it first"),
    SIGNATURE("\3757zXZ\0", 0, "an xz file (.xz): unxz it first"),
    SIGNATURE("\x28\xB5\x2F\xFD", 0, "a Zstandard file (.zst): unzstd it first"),
    SIGNATURE("\x93NUMPY", 0, "a .npy file"),
    SIGNATURE("\x89PNG\r\n\x1A\n", 0, "a PNG image: save its pixels as .npy for `isobit cubical`"),
    SIGNATURE("GGUF\x03\0\0\0", 0, "a GGUF file, which `isobit gguf` lists"),
    SIGNATURE("\0\x46\xD7\xE0\x01\0\0\0", 0,
              "a DIPHA file, which `isobit rips` reads with --format dipha"),
};

isobit_status isobit_refuse_signature(const void *bytes, size_t size) {
    for (int i = 0; i < ISOBIT_COUNT(signatures); i++) {
        size_t last = signatures[i].size - 1;
        if (size > last && memcmp(bytes, signatures[i].bytes, last) == 0 &&
            (((const unsigned char *)bytes)[last] | signatures[i].free_bits) ==
                (unsigned char)signatures[i].bytes[last])
            return ISOBIT_FAIL(ISOBIT_ERROR_FORMAT, "this is %s", signatures[i].advice);
    }
    return ISOBIT_OK;
}
