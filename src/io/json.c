#include "io/json.h"

#include <inttypes.h>

static void write_quoted(FILE *file, const char *text) {
    fputc('"', file);
    for (const unsigned char *at = (const unsigned char *)text; *at; at++) {
        if (*at < ' ' || *at == '"' || *at == '\\')
            fprintf(file, "\\u%04x", *at);
        else
            fputc(*at, file);
    }
    fputc('"', file);
}

static void begin_item(json_writer *json, const char *key) {
    if (json->depth)
        fprintf(json->file, "%s\n%*s", json->has_items ? "," : "", 2 * json->depth, "");
    json->has_items = true;
    if (!key) return;
    write_quoted(json->file, key);
    fputs(": ", json->file);
}

void json_open(json_writer *json, const char *key, char bracket) {
    begin_item(json, key);
    fputc(bracket, json->file);
    json->depth++;
    json->has_items = false;
}

void json_close(json_writer *json, char bracket) {
    json->depth--;
    if (json->has_items) fprintf(json->file, "\n%*s", 2 * json->depth, "");
    fprintf(json->file, "%c%s", bracket, json->depth ? "" : "\n");
    json->has_items = true;
}

void json_string(json_writer *json, const char *key, const char *value) {
    begin_item(json, key);
    if (value)
        write_quoted(json->file, value);
    else
        fputs("null", json->file);
}

void json_integer(json_writer *json, const char *key, int64_t value) {
    begin_item(json, key);
    fprintf(json->file, "%" PRId64, value);
}

void json_bool(json_writer *json, const char *key, bool value) {
    begin_item(json, key);
    fputs(value ? "true" : "false", json->file);
}
