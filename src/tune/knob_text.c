#include "tune/knob_text.h"

#include "text/lexer.h"

#include <inttypes.h>
#include <string.h>

// One of a knob's values, as written.
typedef struct TextSpan {
    int begin, end;
} TextSpan;

static int offset_of(const char *text, Where where) {
    const char *at = text;
    for (int line = 1; line < where.line; line++)
        at += strcspn(at, "\n") + 1;
    for (int column = 1; column < where.column; column++)
        do
            at++;
        while ((*at & 0xC0) == 0x80);
    return (int)(at - text);
}

static bool is_word(const Token *token, const char *word) {
    return strcmp(token->text, word) == 0;
}

static TextSpan span_of(const char *text, const Token *number) {
    const Token *first = is_word(number - 1, "-") ? number - 1 : number;
    return (TextSpan){offset_of(text, first->where),
                      offset_of(text, number->where) + (int)strlen(number->text)};
}

// `tokens` are those of `knob NAME in {...}`.
static const char *rewrite(Arena *arena, const char *text, const Token *tokens, int64_t value) {
    const Token *first = NULL, *wanted = NULL;
    for (const Token *token = tokens; token->kind != TOKEN_END && !wanted; token++) {
        if (token->kind != TOKEN_NUMBER)
            continue;
        first = first ? first : token;
        if ((is_word(token - 1, "-") ? -1 : 1) * token->number.as.int_value == value)
            wanted = token;
    }
    if (wanted == first)
        return text;
    TextSpan a = span_of(text, first);
    if (!wanted)
        return format(arena, "%.*s%" PRId64 ", %s", a.begin, text, value, text + a.begin);
    TextSpan b = span_of(text, wanted);
    return format(arena, "%.*s%.*s%.*s%.*s%s", a.begin, text, b.end - b.begin, text + b.begin,
                  b.begin - a.end, text + a.end, a.end - a.begin, text + a.begin, text + b.end);
}

const char *with_knob_default(Arena *arena, const char *text, Choice knob) {
    Source source = {.name = "the schedule", .text = text};
    Lexer lexer = start_lexer(arena, &source, (InsertionList){0});
    while (read_statement(&lexer)) {
        const Token *tokens = lexer.tokens.items;
        if (lexer.tokens.count > 2 && is_word(&tokens[0], "knob") && is_word(&tokens[1], knob.name))
            return rewrite(arena, text, tokens, knob.value);
    }
    return text;
}
