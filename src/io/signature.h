/* Names a file that a reader was given by mistake. */
#ifndef ISOBIT_IO_SIGNATURE_H
#define ISOBIT_IO_SIGNATURE_H

#include <isobit/core.h>

enum { ISOBIT_SIGNATURE_BYTES = 8 };

/* Fails, saying what the file is and what to do, if its first bytes are those of an archive or of
 * a binary format that isobit reads. A reader calls it on what is not its own format. */
isobit_status isobit_refuse_signature(const void *bytes, size_t size);

#endif
