#include "support/text_buffer.h"

#include <errno.h>
#include <stdio.h>
#include <string.h>

void buffer_append(TextBuffer *buffer, Text text) {
    if (buffer->length + text.length >= buffer->capacity) {
        buffer->capacity = 2 * (buffer->length + text.length) + 16;
        buffer->bytes = reallocate(buffer->bytes, buffer->capacity, 1);
    }
    if (text.length > 0)
        memcpy(buffer->bytes + buffer->length, text.bytes, text.length);
    buffer->length += text.length;
    buffer->bytes[buffer->length] = '\0';
}

void buffer_append_replacing(TextBuffer *buffer, Text text, Text from, Text to) {
    for (size_t start = 0, found; start < text.length; start = found + from.length) {
        found = text_find(text, start, from);
        buffer_append(buffer, text_slice(text, start, found));
        if (found < text.length)
            buffer_append(buffer, to);
    }
}

bool buffer_append_file(TextBuffer *buffer, const char *path, size_t limit, Error *error) {
    FILE *file = fopen(path, "rb");
    if (!file)
        return FAIL(error, "%s", strerror(errno));
    char chunk[BUFSIZ];
    while (limit > 0 && !feof(file) && !ferror(file)) {
        size_t length = fread(chunk, 1, limit < sizeof chunk ? limit : sizeof chunk, file);
        buffer_append(buffer, (Text){chunk, length});
        limit -= length;
    }
    bool ok = !ferror(file) || FAIL(error, "%s", strerror(errno));
    fclose(file);
    return ok;
}

Text buffer_text(const TextBuffer *buffer) {
    return (Text){buffer->bytes ? buffer->bytes : "", buffer->length};
}

Text text_of(const char *string) {
    return (Text){string, strlen(string)};
}

bool texts_equal(Text a, Text b) {
    return a.length == b.length && text_starts_with(a, b);
}

bool text_starts_with(Text text, Text prefix) {
    return prefix.length == 0 ||
           (prefix.length <= text.length && memcmp(text.bytes, prefix.bytes, prefix.length) == 0);
}

size_t text_find(Text text, size_t start, Text part) {
    if (start >= text.length)
        return text.length;
    const char *found = memmem(text.bytes + start, text.length - start, part.bytes, part.length);
    return found ? (size_t)(found - text.bytes) : text.length;
}
