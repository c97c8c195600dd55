#include "support/suite.h"
#include "support/utf8.h"

#include <stdlib.h>
#include <string.h>

#define BAD "\xEF\xBF\xBD"

// Each write, and all that has been shown after it. The last is shown after the stream's end.
static const struct {
    const char *writes[3], *shown[4];
} cases[] = {
    {{" \xF0\x9F", "\x98", "\x80!"}, {" ", " ", " \xF0\x9F\x98\x80!", " \xF0\x9F\x98\x80!"}},
    {{"a\xC3", "", "\xA9\xE2\x82"}, {"a", "a", "a\xC3\xA9", "a\xC3\xA9" BAD}},
    // A character that is cut short by another.
    {{"\xE2\x82", "\xC3", "\xA9"}, {"", BAD, BAD "\xC3\xA9", BAD "\xC3\xA9"}},
    // A lone continuation, a byte that begins nothing, and an overlong form.
    {{"\x80", "\xFF", "\xC0\xAF"}, {BAD, BAD BAD, BAD BAD BAD BAD, BAD BAD BAD BAD}},
    // A surrogate, a character beyond U+10FFFF, and a longer overlong form.
    {{"\xED\xA0", "\xF4\x90", "\xE0\x9F"},
     {BAD BAD, BAD BAD BAD BAD, BAD BAD BAD BAD BAD BAD, BAD BAD BAD BAD BAD BAD}},
};

START_TEST(only_whole_characters_are_shown)
{
    char *shown;
    size_t length;
    Utf8Stream stream = {.file = open_memstream(&shown, &length)};
    for (size_t i = 0; i < 4; i++) {
        if (i < 3)
            utf8_stream_write(&stream, (Text){cases[_i].writes[i], strlen(cases[_i].writes[i])});
        else
            utf8_stream_end(&stream);
        fflush(stream.file);
        ck_assert_str_eq(shown, cases[_i].shown[i]);
    }
    fclose(stream.file);
    free(shown);
}
END_TEST

START_TEST(characters_decode_to_their_code_points)
{
    ck_assert_uint_eq(utf8_decode((Text){"\x7F", 1}).code_point, 0x7F);
    ck_assert_uint_eq(utf8_decode((Text){"\xDF\xBF", 2}).code_point, 0x7FF);
    ck_assert_uint_eq(utf8_decode((Text){"\xEF\xBF\xBF", 3}).code_point, 0xFFFF);
    ck_assert_uint_eq(utf8_decode((Text){"\xF4\x8F\xBF\xBF", 4}).code_point, 0x10FFFF);
}
END_TEST

void add_tests(TCase *tests) {
    tcase_add_loop_test(tests, only_whole_characters_are_shown, 0, COUNT_OF(cases));
    tcase_add_test(tests, characters_decode_to_their_code_points);
}
