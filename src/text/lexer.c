#include "text/lexer.h"

#include <errno.h>
#include <inttypes.h>
#include <locale.h>
#include <math.h>
#include <stdlib.h>
#include <string.h>

Lexer start_lexer(Arena *arena, const Source *source, InsertionList insertions) {
    return (Lexer){
        .arena = arena, .at = source->text, .where = {source, 1, 1}, .insertions = insertions};
}

// Unlike <ctype.h>, these ignore the locale.
static bool is_digit(char c) {
    return c >= '0' && c <= '9';
}

bool is_name_character(char c) {
    return is_digit(c) || (c >= 'a' && c <= 'z') || (c >= 'A' && c <= 'Z') || c == '_';
}

static bool is_continuation_byte(char c) {
    return (c & 0xC0) == 0x80;
}

static void advance(Lexer *lexer, size_t bytes) {
    for (; bytes > 0; bytes--, lexer->at++) {
        if (*lexer->at == '\n') {
            lexer->where.line++;
            lexer->where.column = 1;
        } else if (!is_continuation_byte(*lexer->at)) {
            lexer->where.column++;
        }
    }
}

static Token take(Lexer *lexer, TokenKind kind, size_t length) {
    char *text = memcpy(NEW_ARRAY(lexer->arena, char, length + 1), lexer->at, length);
    Token token = {.kind = kind, .text = text, .where = lexer->where};
    advance(lexer, length);
    return token;
}

// Stray characters

// What word processors, web pages and chat programs put in place of ASCII.
static const struct {
    uint32_t first, last;
    const char *name, *help;
} lookalikes[] = {
    {0x00A0, 0x00A0, "a non-breaking space", "type an ordinary space"},
    {0x202F, 0x202F, "a non-breaking space", "type an ordinary space"},
    {0x2000, 0x200A, "a typographic space", "type an ordinary space"},
    {0x3000, 0x3000, "a full-width space", "type an ordinary space"},
    {0x00AD, 0x00AD, "an invisible character", "delete it"},
    {0x200B, 0x200F, "an invisible character", "delete it"},
    {0x2060, 0x2060, "an invisible character", "delete it"},
    {0xFEFF, 0xFEFF, "a byte order mark inside the text", "delete it"},
    {0x2010, 0x2015, "a typographic dash", "type '-'"},
    {0x2212, 0x2212, "a typographic minus", "type '-'"},
    {0x2018, 0x201F, "a typographic quote", "write names without quotes"},
    {'"', '"', "a quote", "write names without quotes"},
    {'\'', '\'', "a quote", "write names without quotes"},
    {0x2025, 0x2026, "an ellipsis", "type '..'"},
    {0x00B7, 0x00B7, "a multiplication sign", "type '*'"},
    {0x00D7, 0x00D7, "a multiplication sign", "type '*'"},
    {0x00F7, 0x00F7, "a division sign", "type '/'"},
    {0x2260, 0x2260, "a mathematical sign", "type '!='"},
    {0x2264, 0x2264, "a mathematical sign", "type '<='"},
    {0x2265, 0x2265, "a mathematical sign", "type '>='"},
    {0xFF01, 0xFF5E, "a full-width character", "type its ASCII form"},
    {';', ';', "a semicolon", "a statement ends with its line"},
    {'?', '?', "a question mark", "write select(condition, a, b)"},
    {'\\', '\\', "a backslash", "to continue a line, leave a bracket open"},
};

// Returns the character's length, or 0 if the bytes are not UTF-8.
static int decode_utf8(const char *at, uint32_t *character) {
    uint8_t first = (uint8_t)*at;
    *character = first;
    if (first < 0x80)
        return 1;
    if (first < 0xC2 || first > 0xF4)
        return 0;
    int length = first < 0xE0 ? 2 : first < 0xF0 ? 3 : 4;
    *character = first & (0x7FU >> length);
    for (int i = 1; i < length; i++) {
        if (!is_continuation_byte(at[i]))
            return 0;
        *character = *character << 6 | ((uint8_t)at[i] & 0x3FU);
    }
    return length;
}

static _Noreturn void fail_on_character(const Lexer *lexer) {
    uint32_t character;
    int length = decode_utf8(lexer->at, &character);
    if (!length)
        fail(lexer->arena, lexer->where,
             "the byte 0x%02X is not UTF-8\n  help: outside comments, write only ASCII",
             (uint8_t)*lexer->at);
    const char *code = length > 1 ? format(lexer->arena, " (U+%04" PRIX32 ")", character) : "";
    for (int i = 0; i < COUNT(lookalikes); i++)
        if (character >= lookalikes[i].first && character <= lookalikes[i].last)
            fail(lexer->arena, lexer->where, "found %s%s\n  help: %s", lookalikes[i].name, code,
                 lookalikes[i].help);
    if (character < ' ' || (character >= 0x7F && character < 0xA0))
        fail(lexer->arena, lexer->where, "found a control character (U+%04" PRIX32 ")", character);
    fail(lexer->arena, lexer->where, "unexpected character '%.*s'%s%s", length, lexer->at, code,
         length > 1 ? "\n  help: outside comments, write only ASCII" : "");
}

// Numbers

static bool is_hexadecimal(const char *number) {
    return number[0] == '0' && (number[1] == 'x' || number[1] == 'X');
}

// Everything that C would take as part of the number, except the `..` of a range.
static size_t number_length(const char *start) {
    const char *exponent_letters = is_hexadecimal(start) ? "pP" : "eE";
    const char *at = start + 1;
    while (is_name_character(*at) || (at[0] == '.' && at[1] != '.') ||
           ((*at == '+' || *at == '-') && strchr(exponent_letters, at[-1])))
        at++;
    return (size_t)(at - start);
}

static double read_float(Arena *arena, const char *text, char **end, bool *is_in_range) {
    locale_t c_locale = newlocale(LC_ALL_MASK, "C", (locale_t)0);
    if (!c_locale)
        arena_abandon(arena, out_of_memory);
    errno = 0;
    double value = strtod_l(text, end, c_locale);
    *is_in_range = errno != ERANGE || (isfinite(value) && value != 0);
    freelocale(c_locale);
    return value;
}

static Token take_number(Lexer *lexer) {
    Arena *arena = lexer->arena;
    Token token = take(lexer, TOKEN_NUMBER, number_length(lexer->at));
    const char *text = token.text;
    bool is_float = strpbrk(text, is_hexadecimal(text) ? ".pP" : ".eE"), is_in_range;
    char *end;
    if (is_float) {
        token.number = sch_from_float_(read_float(arena, text, &end, &is_in_range));
    } else {
        errno = 0;
        token.number = sch_from_uint_(strtoull(text, &end, is_hexadecimal(text) ? 16 : 10));
        is_in_range = errno != ERANGE;
    }

    if (*end && strchr("fFuUlLiI", *end))
        fail(arena, token.where,
             "the number '%s' has a suffix\n"
             "  help: a number takes the type of what it meets, or of a cast such as %s(%.*s)",
             text, is_float || strchr("fF", *end) ? "f32" : "i64", (int)(end - text), text);
    if (*end)
        fail(arena, token.where, "'%s' is not a number", text);
    if (!is_float && text[0] == '0' && is_digit(text[1]))
        fail(arena, token.where,
             "the number '%s' has a leading zero, which means octal in C\n"
             "  help: write it in decimal without the zero, or in hexadecimal",
             text);
    if (!is_in_range)
        fail(arena, token.where, "the number '%s' %s", text,
             is_float ? "is outside the range of f64" : "does not fit in 64 bits");
    return token;
}

// Statements

// Longer ones first. Some are here only so that an error can quote them whole.
static const char *const symbols[] = {
    "...", "..", "<<", ">>", "<=", ">=", "==", "!=", "&&", "||", "+=", "*=", "-=", "/=",
    "%=",  "&=", "|=", "^=", "**", "+",  "-",  "*",  "/",  "%",  "&",  "|",  "^",  "~",
    "!",   "<",  ">",  "=",  "(",  ")",  "[",  "]",  "{",  "}",  ",",  ":",  ".",
};

static Token take_token(Lexer *lexer) {
    const char *at = lexer->at;
    if (is_digit(at[0]) || (at[0] == '.' && is_digit(at[1])))
        return take_number(lexer);
    size_t length = 0;
    while (is_name_character(at[length]))
        length++;
    if (length)
        return take(lexer, TOKEN_NAME, length);

    if (at[0] == '/' && (at[1] == '/' || at[1] == '*'))
        fail(lexer->arena, lexer->where, "found '%.2s'\n  help: a comment starts with '#'", at);
    for (int i = 0; i < COUNT(symbols); i++)
        if (strncmp(at, symbols[i], strlen(symbols[i])) == 0)
            return take(lexer, TOKEN_SYMBOL, strlen(symbols[i]));
    fail_on_character(lexer);
}

// The next insertion that ends after the present place, or NULL.
static const Insertion *next_insertion(Lexer *lexer) {
    InsertionList *rest = &lexer->insertions;
    size_t offset = (size_t)(lexer->at - lexer->where.source->text);
    for (; rest->count && rest->items->end <= offset; rest->count--)
        rest->items++;
    return rest->count ? rest->items : NULL;
}

// A handle is one token, whatever its text.
static Token take_with_insertions(Lexer *lexer) {
    const char *text = lexer->where.source->text;
    const Insertion *next = next_insertion(lexer);
    bool is_handle = next && next->meaning.kind && text + next->begin == lexer->at;
    Token token = is_handle ? take(lexer, TOKEN_NAME, next->end - next->begin) : take_token(lexer);
    token.is_inserted = next && text + next->begin < lexer->at;
    token.meaning = is_handle ? next->meaning : (Meaning){0};
    if (token.is_inserted && token.kind != TOKEN_NAME)
        fail(lexer->arena, token.where,
             "'%s' is not a name, but it comes from %%s\n  help: pass a number with %%d or %%g",
             token.text);
    return token;
}

static void match_bracket(Lexer *lexer, Token token) {
    static const char openers[] = "([{", closers[] = ")]}";
    const char *closer = strchr(closers, token.text[0]);
    if (strchr(openers, token.text[0]))
        APPEND(lexer->arena, &lexer->brackets, token);
    if (!closer)
        return;
    if (lexer->brackets.count == 0)
        fail(lexer->arena, token.where, "this '%s' closes nothing", token.text);
    Token opener = LAST(lexer->brackets);
    if (opener.text[0] != openers[closer - closers])
        fail(lexer->arena, token.where, "this '%s' does not match the '%s' at line %d, column %d",
             token.text, opener.text, opener.where.line, opener.where.column);
    lexer->brackets.count--;
}

bool read_statement(Lexer *lexer) {
    lexer->tokens.count = 0;
    Token end = {.kind = TOKEN_END, .text = ""};
    while (*lexer->at) {
        if (*lexer->at == '\n' && lexer->tokens.count && !lexer->brackets.count)
            break;
        if (*lexer->at == '#') {
            advance(lexer, strcspn(lexer->at, "\n"));
        } else if (strchr(" \t\f\v\n", *lexer->at)) {
            advance(lexer, 1);
        } else {
            APPEND(lexer->arena, &lexer->tokens, take_with_insertions(lexer));
            if (LAST(lexer->tokens).kind == TOKEN_SYMBOL)
                match_bracket(lexer, LAST(lexer->tokens));
            end.where = lexer->where;
        }
    }
    if (lexer->brackets.count)
        fail(lexer->arena, LAST(lexer->brackets).where, "this '%s' is never closed",
             LAST(lexer->brackets).text);
    APPEND(lexer->arena, &lexer->tokens, end);
    return lexer->tokens.count > 1;
}
