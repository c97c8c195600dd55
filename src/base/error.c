#include "base/error.h"

#include <string.h>

// A longer line is cut to this many characters on each side of the caret.
enum { CONTEXT_CHARACTERS = 100 };

static const char *skip_characters(const char *text, int count) {
    for (; count > 0 && *text && *text != '\n'; count--) {
        text++;
        while ((*text & 0xC0) == 0x80)
            text++;
    }
    return text;
}

static void add_excerpt(Text *text, Where where) {
    const char *line = where.source->text;
    for (int number = 1; line && number < where.line; number++) {
        line = strchr(line, '\n');
        line = line ? line + 1 : NULL;
    }
    if (!line)
        return;
    const char *start = skip_characters(line, where.column - 1 - CONTEXT_CHARACTERS);
    const char *caret = skip_characters(line, where.column - 1);
    const char *end = skip_characters(caret, CONTEXT_CHARACTERS);
    text_add(text, "\n    %.*s\n    ", (int)(end - start), start);
    for (const char *at = start; at < caret; at = skip_characters(at, 1))
        text_add(text, "%c", *at == '\t' ? '\t' : ' ');
    text_add(text, "^");
}

const char *show_where(Arena *arena, Where where) {
    if (!where.source)
        return "an unknown place";
    int line = where.source->call_line ? where.source->call_line : where.line;
    return line > 0 ? format(arena, "%s:%d", where.source->name, line)
                    : format(arena, "%s", where.source->name);
}

const char *locate(Arena *arena, Where where, const char *message) {
    Text text = {.arena = arena};
    bool has_column = where.source && where.line > 0 && where.column > 0;
    if (has_column && !where.source->call_line)
        text_add(&text, "%s:%d: ", show_where(arena, where), where.column);
    else if (where.source)
        text_add(&text, "%s: ", show_where(arena, where));

    int first_line = (int)strcspn(message, "\n");
    text_add(&text, "%.*s", first_line, message);
    if (has_column)
        add_excerpt(&text, where);
    text_add(&text, "%s", message + first_line);
    return text_string(&text);
}

SchError locate_error(Arena *arena, Where where, const char *message) {
    SchError error = {.message = locate(arena, where, message)};
    if (where.source && where.source->call_line)
        error.where = (SchWhere){where.source->name, where.source->call_line, 0};
    else if (where.source)
        error.where = (SchWhere){where.source->name, where.line, where.column};
    return error;
}

void fail(Arena *arena, Where where, const char *pattern, ...) {
    Text message = {.arena = arena};
    va_list arguments;
    va_start(arguments, pattern);
    text_add_list(&message, pattern, arguments);
    va_end(arguments);
    arena_abandon_with(arena, locate_error(arena, where, text_string(&message)));
}

void fail_as(Arena *arena, SchErrorKind kind, const char *pattern, ...) {
    Text message = {.arena = arena};
    va_list arguments;
    va_start(arguments, pattern);
    text_add_list(&message, pattern, arguments);
    va_end(arguments);
    arena_abandon_with(arena, (SchError){.kind = kind, .message = text_string(&message)});
}
