#include "runtime/text.h"

#include <stdio.h>
#include <string.h>

isobit_character isobit_read_character(const char *text, size_t size) {
    static const uint32_t least[] = {[2] = 0x80, [3] = 0x800, [4] = 0x10000};
    uint32_t lead = (unsigned char)*text;
    isobit_character single = {lead, 1, lead < 0x80};
    int bytes = lead >= 0xF0 ? 4 : lead >= 0xE0 ? 3 : 2;
    if (lead < 0xC0 || lead > 0xF4 || (size_t)bytes > size) return single;
    uint32_t code = lead & (0x7FU >> bytes);
    for (int i = 1; i < bytes; i++) {
        if ((text[i] & 0xC0) != 0x80) return single;
        code = code << 6 | (uint32_t)(text[i] & 0x3F);
    }
    bool is_surrogate = code >= 0xD800 && code <= 0xDFFF;
    if (code < least[bytes] || code > 0x10FFFF || is_surrogate) return single;
    return (isobit_character){code, bytes, true};
}

bool isobit_escape_character(isobit_character character, char escape[8]) {
    if (character.is_valid && !isobit_is_control(character.code)) return false;
    snprintf(escape, 8, character.bytes == 1 ? "\\x%02x" : "\\u%04x", character.code & 0xFF);
    return true;
}

void isobit_copy_printable(char *to, size_t capacity, const char *text) {
    size_t used = 0;
    for (const char *end = text + strlen(text); text < end;) {
        isobit_character character = isobit_read_character(text, (size_t)(end - text));
        char escape[8];
        bool escaped = *text != '\t' && *text != '\n' && isobit_escape_character(character, escape);
        size_t bytes = escaped ? strlen(escape) : (size_t)character.bytes;
        if (used + bytes >= capacity) break;
        memcpy(to + used, escaped ? escape : text, bytes);
        used += bytes;
        text += character.bytes;
    }
    to[used] = '\0';
}
