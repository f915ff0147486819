/* Outside text in messages and in JSON. */
#include <stdlib.h>

#include "check.h"
#include "io/json.h"
#include "runtime/text.h"

static void only_well_formed_utf8_is_a_character(void) {
    static const struct {
        const char *text;
        uint32_t code; /* 0 for none */
    } cases[] = {{"\x7F", 0x7F},          {"\xC2\x80", 0x80},
                 {"\xC1\xBF", 0},         {"\xE0\xA0\x80", 0x800},
                 {"\xE0\x9F\xBF", 0},     {"\xED\x9F\xBF", 0xD7FF},
                 {"\xED\xA0\x80", 0},     {"\xF0\x90\x80\x80", 0x10000},
                 {"\xF0\x8F\xBF\xBF", 0}, {"\xF4\x8F\xBF\xBF", 0x10FFFF},
                 {"\xF4\x90\x80\x80", 0}, {"\xF8\x90\x80\x80", 0},
                 {"\xE2\x82", 0},         {"\xE2\x82z", 0},
                 {"\x80\x80", 0}};
    for (int i = 0; i < ISOBIT_COUNT(cases); i++) {
        note("case %d", i);
        size_t size = strlen(cases[i].text);
        isobit_character character = isobit_read_character(cases[i].text, size);
        CHECK(character.is_valid == (cases[i].code != 0));
        CHECK(character.bytes == (character.is_valid ? (int)size : 1));
        CHECK(!character.is_valid || character.code == cases[i].code);
    }
}

static void a_copy_is_cut_between_characters(void) {
    char copy[6];
    isobit_copy_printable(copy, sizeof copy, "abc\xE2\x82\xAC");
    CHECK(strcmp(copy, "abc") == 0);
    isobit_copy_printable(copy, sizeof copy, "\t\x1B\x1B");
    CHECK(strcmp(copy, "\t\\x1b") == 0);
}

static void json_is_valid_utf8(void) {
    char *text = NULL;
    size_t size = 0;
    json_writer json = {.file = open_memstream(&text, &size)};
    CHECK(json.file);
    json_string(&json, NULL, "\xC3\xA9\xFF\xC2\x9B\"\xE2\x82");
    fclose(json.file);
    CHECK(strcmp(text, "\"\xC3\xA9\\ufffd\\u009b\\u0022\\ufffd\\ufffd\"") == 0);
    free(text);
}

TEST_MAIN(TEST(only_well_formed_utf8_is_a_character), TEST(a_copy_is_cut_between_characters),
          TEST(json_is_valid_utf8))
