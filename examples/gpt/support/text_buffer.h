// Building and searching texts.

#ifndef GPT_TEXT_BUFFER_H
#define GPT_TEXT_BUFFER_H

#include "support/support.h"

// A growing text. It starts zeroed; free `bytes` when done. Appending leaves a NUL after the end.
typedef struct TextBuffer {
    char *bytes;
    size_t length, capacity;
} TextBuffer;

void buffer_append(TextBuffer *buffer, Text text);
// Appends `text` with `to` in place of every `from`, which must not be empty.
void buffer_append_replacing(TextBuffer *buffer, Text text, Text from, Text to);
// Appends a file, or its first `limit` bytes. The message does not name the file.
bool buffer_append_file(TextBuffer *buffer, const char *path, size_t limit, Error *error);
// Valid until the buffer changes.
Text buffer_text(const TextBuffer *buffer);

Text text_of(const char *string);
bool texts_equal(Text a, Text b);
bool text_starts_with(Text text, Text prefix);
// The first place, from `start` on, at which `part` occurs, or else the text's length.
size_t text_find(Text text, size_t start, Text part);

#endif
