/* Writes indented JSON. Pass a key inside an object, and NULL elsewhere. */
#ifndef ISOBIT_IO_JSON_H
#define ISOBIT_IO_JSON_H

#include <stdbool.h>
#include <stdint.h>
#include <stdio.h>

typedef struct json_writer {
    FILE *file;
    int depth;
    bool has_items;
} json_writer;

/* `bracket` is '{' or '[', and its partner. */
void json_open(json_writer *json, const char *key, char bracket);
void json_close(json_writer *json, char bracket);

/* NULL becomes null. */
void json_string(json_writer *json, const char *key, const char *value);
void json_integer(json_writer *json, const char *key, int64_t value);
void json_bool(json_writer *json, const char *key, bool value);

#endif
