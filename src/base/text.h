// Building strings in an arena.

#ifndef BASE_TEXT_H
#define BASE_TEXT_H

#include "base/list.h"

#include <stdarg.h>

#define PRINTF_LIKE(position) __attribute__((format(printf, position, (position) + 1)))

// Start from {.arena = arena}.
typedef struct Text {
    Arena *arena;
    char *bytes;
    size_t length, capacity;
} Text;

void text_add(Text *text, const char *pattern, ...) PRINTF_LIKE(2);
void text_add_list(Text *text, const char *pattern, va_list arguments);
// Valid until the next addition.
const char *text_string(const Text *text);

const char *format(Arena *arena, const char *pattern, ...) PRINTF_LIKE(2);
// "a, b, c", or "none".
const char *join_names(Arena *arena, NameList names);
// The position of `name`, or -1.
int find_name(NameList names, const char *name);
// `name` with an underscore for each byte that is no ASCII letter or digit.
const char *symbol_text(Arena *arena, const char *name);

#endif
