#include "io/json.h"

#include <inttypes.h>
#include <string.h>

#include "runtime/text.h"

/* A byte that is not UTF-8 becomes U+FFFD. */
static void write_quoted(FILE *file, const char *text) {
    fputc('"', file);
    for (const char *end = text + strlen(text); text < end;) {
        isobit_character character = isobit_read_character(text, (size_t)(end - text));
        if (!character.is_valid)
            fputs("\\ufffd", file);
        else if (isobit_is_control(character.code) || *text == '"' || *text == '\\')
            fprintf(file, "\\u%04x", character.code);
        else
            fwrite(text, 1, (size_t)character.bytes, file);
        text += character.bytes;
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
