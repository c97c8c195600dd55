#include "tokenizer/word_pattern.h"

#include "tokenizer/newer_unicode.h"

#define PCRE2_CODE_UNIT_WIDTH 8
#include <ctype.h>
#include <pcre2.h>
#include <stdlib.h>
#include <string.h>

struct WordPattern {
    pcre2_code *code;
};

// Translating

// White space is spelled out, since PCRE2's \s would also take U+180E.
#define SPACE "\\t-\\r\\x{85}\\p{Z}"

static bool is_one_of(char c, const char *set) {
    return c != '\0' && strchr(set, c);
}

// These two give the length of the construct at `s`, or 0 if the engines may read it differently.

static size_t escape_length(const char *s, bool in_class) {
    if (in_class && is_one_of(s[1], "DPS")) // A class cannot hold the complement of a translation.
        return 0;
    if (is_one_of(s[1], "pP") && s[2] == '{' && is_one_of(s[3], "CLMNPSZ")) { // a general category
        bool holds_unassigned = s[3] == 'C' && is_one_of(s[4], "n}");
        return holds_unassigned ? 0 : s[4] == '}' ? 5 : s[4] && s[5] == '}' ? 6 : 0;
    }
    return is_one_of(s[1], "dDfnrsSt ") || ispunct((unsigned char)s[1]) ? 2 : 0;
}

static size_t construct_length(const char *s, bool in_class) {
    if (s[0] == '\\')
        return escape_length(s, in_class);
    if (in_class)
        return s[0] == '[' || (s[0] == '&' && s[1] == '&') ? 0 : 1;
    if (s[0] == '[') {
        size_t length = s[1] == '^' ? 2 : 1;
        return s[length] == ']' ? 0 : length;
    }
    if (s[0] == '(' && is_one_of(s[1], "?*")) {
        const char *const groups[] = {"(?:", "(?i:", "(?=", "(?!", "(?<=", "(?<!", "(?>"};
        for (size_t i = 0; i < COUNT_OF(groups); i++)
            if (strncmp(s, groups[i], strlen(groups[i])) == 0)
                return strlen(groups[i]);
        return 0;
    }
    if (s[0] == '{') {
        size_t end = 1 + strspn(s + 1, "0123456789,");
        return s[1] != ',' && s[end] == '}' && !is_one_of(s[end + 1], "+?") ? end + 1 : 0;
    }
    return s[0] == '\0' || is_one_of(s[0], "^$") ? 0 : 1;
}

// Spells out \s, \d or \p{...}, or their complements, which are written in capitals.
static void append_set(TextBuffer *result, Text escape, bool in_class) {
    char letter = escape.bytes[1];
    if (!in_class)
        buffer_append(result, text_of(is_one_of(letter, "DPS") ? "[^" : "["));
    if (is_one_of(letter, "sS")) {
        buffer_append(result, text_of(SPACE));
    } else {
        Text category = is_one_of(letter, "dD")
                            ? text_of("Nd")
                            : text_slice(escape, strlen("\\p{"), escape.length - 1);
        buffer_append(result, text_of("\\p{"));
        buffer_append(result, category);
        buffer_append(result, text_of("}"));
        append_newer_characters(result, category);
    }
    if (!in_class)
        buffer_append(result, text_of("]"));
}

// The source is followed by a NUL.
static bool translate(Text source, TextBuffer *result, Error *error) {
    bool in_class = false;
    for (size_t at = 0, length; at < source.length; at += length) {
        const char *s = source.bytes + at;
        length = construct_length(s, in_class);
        if (length == 0)
            return FAIL(error, "the syntax at \"%.12s\" in the Regex is not supported", s);
        if (s[0] == '\\' && is_one_of(s[1], "dDpPsS"))
            append_set(result, (Text){s, length}, in_class);
        else
            buffer_append(result, (Text){s, length});
        in_class = in_class ? s[0] != ']' : s[0] == '[';
    }
    return true;
}

static pcre2_code *compile(Text source, uint32_t options, Error *error) {
    int status;
    PCRE2_SIZE offset;
    pcre2_code *code =
        pcre2_compile((PCRE2_SPTR)source.bytes, source.length, options, &status, &offset, NULL);
    if (!code) {
        PCRE2_UCHAR reason[256];
        pcre2_get_error_message(status, reason, sizeof reason);
        error_set(error, "PCRE2 refuses the pattern: %s", (const char *)reason);
        return NULL;
    }
    uint32_t may_be_empty = 0;
    pcre2_pattern_info(code, PCRE2_INFO_MATCHEMPTY, &may_be_empty);
    if (!may_be_empty)
        return code;
    pcre2_code_free(code);
    error_set(error, "a pattern that can match the empty text is not supported");
    return NULL;
}

WordPattern *word_pattern_new(Text source, bool is_literal, Error *error) {
    TextBuffer terminated = {0}, translated = {0};
    buffer_append(&terminated, source);
    pcre2_code *code = NULL;
    if (is_literal)
        code = compile(source, PCRE2_UTF | PCRE2_LITERAL, error);
    else if (translate(buffer_text(&terminated), &translated, error))
        code = compile(buffer_text(&translated), PCRE2_UTF | PCRE2_UCP, error);
    free(terminated.bytes);
    free(translated.bytes);
    if (!code)
        return NULL;
    WordPattern *pattern = allocate(1, sizeof *pattern);
    pattern->code = code;
    return pattern;
}

void word_pattern_free(WordPattern *pattern) {
    if (pattern)
        pcre2_code_free(pattern->code);
    free(pattern);
}

// Cutting

typedef struct Cutter {
    const pcre2_code *code;
    pcre2_match_data *match;
    Text text;
    PieceHandler *handle;
    void *user;
    Error *error;
} Cutter;

static bool hand_over(const Cutter *cutter, size_t start, size_t end) {
    return start == end || cutter->handle(cutter->user, cutter->text, start, end);
}

static bool cut(const Cutter *cutter) {
    Text text = cutter->text;
    for (size_t at = 0; at < text.length;) {
        int result = pcre2_match(cutter->code, (PCRE2_SPTR)text.bytes, text.length, at,
                                 PCRE2_NO_UTF_CHECK | PCRE2_NOTEMPTY, cutter->match, NULL);
        if (result == PCRE2_ERROR_NOMATCH)
            return hand_over(cutter, at, text.length);
        if (result < 0)
            return FAIL(cutter->error, "cannot cut the text into words (PCRE2 error %d)", result);
        const PCRE2_SIZE *found = pcre2_get_ovector_pointer(cutter->match);
        if (!hand_over(cutter, at, found[0]) || !hand_over(cutter, found[0], found[1]))
            return false;
        at = found[1];
    }
    return true;
}

bool word_pattern_cut(const WordPattern *pattern, Text text, PieceHandler *handle, void *user,
                      Error *error) {
    Cutter cutter = {pattern->code, pcre2_match_data_create(1, NULL), text, handle, user, error};
    bool ok = cutter.match ? cut(&cutter) : FAIL(error, "out of memory");
    pcre2_match_data_free(cutter.match);
    return ok;
}
