#include "base/text.h"

#include <stdio.h>
#include <string.h>

void text_add_list(Text *text, const char *pattern, va_list arguments) {
    char first_try[256]; // so that most texts are formatted only once
    va_list measured;
    va_copy(measured, arguments);
    int added = vsnprintf(first_try, sizeof first_try, pattern, measured);
    va_end(measured);
    if (added < 0)
        arena_abandon(text->arena, out_of_memory);

    size_t needed = text->length + (size_t)added + 1;
    if (needed > text->capacity) {
        size_t capacity = needed + text->capacity;
        char *larger = NEW_ARRAY(text->arena, char, capacity);
        if (text->length)
            memcpy(larger, text->bytes, text->length);
        text->bytes = larger;
        text->capacity = capacity;
    }
    if ((size_t)added < sizeof first_try)
        memcpy(text->bytes + text->length, first_try, (size_t)added + 1);
    else
        vsnprintf(text->bytes + text->length, (size_t)added + 1, pattern, arguments);
    text->length += (size_t)added;
}

void text_add(Text *text, const char *pattern, ...) {
    va_list arguments;
    va_start(arguments, pattern);
    text_add_list(text, pattern, arguments);
    va_end(arguments);
}

const char *text_string(const Text *text) {
    return text->bytes ? text->bytes : "";
}

const char *format(Arena *arena, const char *pattern, ...) {
    Text text = {.arena = arena};
    va_list arguments;
    va_start(arguments, pattern);
    text_add_list(&text, pattern, arguments);
    va_end(arguments);
    return text_string(&text);
}

const char *join_names(Arena *arena, NameList names) {
    Text text = {.arena = arena};
    for (int i = 0; i < names.count; i++)
        text_add(&text, "%s%s", i ? ", " : "", names.items[i]);
    return names.count ? text_string(&text) : "none";
}

int find_name(NameList names, const char *name) {
    for (int i = 0; i < names.count; i++)
        if (strcmp(names.items[i], name) == 0)
            return i;
    return -1;
}

const char *symbol_text(Arena *arena, const char *name) {
    char *text = COPY_ARRAY(arena, char, name, strlen(name) + 1);
    for (char *at = text; *at; at++)
        if (!strchr("abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789", *at))
            *at = '_';
    return text;
}
