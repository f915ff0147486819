/* The GPUs that passed `isobit verify --record` for this user. The file is read once. After a line
 * with its format's version, it has one line a record: name, library version and identity, with
 * tabs between. */
#ifndef ISOBIT_RUNTIME_RECORDS_H
#define ISOBIT_RUNTIME_RECORDS_H

#include <isobit/core.h>
#include <stdbool.h>

/* For a NULL `identity`: whether `name` has any record for this version. */
bool isobit_has_record(const char *name, const char *identity);

/* Adds or removes a record, for processes that start later. */
isobit_status isobit_store_record(const char *name, const char *identity, bool passed);

#endif
