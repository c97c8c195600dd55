#include "text/source.h"

#include <errno.h>
#include <stdio.h>
#include <string.h>

static bool starts_with(const char *bytes, size_t length, const char *prefix) {
    return length >= strlen(prefix) && memcmp(bytes, prefix, strlen(prefix)) == 0;
}

// By its BOM, or by the zero byte that goes with each of its first two characters.
static bool is_utf16(const char *bytes, size_t length) {
    if (starts_with(bytes, length, "\xFF\xFE") || starts_with(bytes, length, "\xFE\xFF"))
        return true;
    return length >= 4 && !bytes[0] != !bytes[1] && !bytes[0] == !bytes[2] &&
           !bytes[1] == !bytes[3];
}

const Source *make_source(Arena *arena, const char *name, const char *bytes, size_t length) {
    Source *source = NEW(arena, Source);
    source->name = source->key = name;
    Where file = {.source = source};
    if (length > MAX_TEXT_BYTES)
        fail(arena, file, "the text is longer than the limit of %d MiB", MAX_TEXT_BYTES >> 20);
    if (is_utf16(bytes, length))
        fail(arena, file, "the text is encoded as UTF-16\n  help: save it as UTF-8");
    const char *zero = length ? memchr(bytes, 0, length) : NULL;
    if (zero)
        fail(arena, file, "this is not text: it has a zero byte at offset %td", zero - bytes);

    static const char byte_order_mark[] = "\xEF\xBB\xBF";
    size_t start = starts_with(bytes, length, byte_order_mark) ? strlen(byte_order_mark) : 0;
    char *text = NEW_ARRAY(arena, char, length + 1);
    source->text = text;
    for (size_t i = start; i < length; i++) {
        if (bytes[i] != '\r')
            *text++ = bytes[i];
        else if (i + 1 == length || bytes[i + 1] != '\n')
            *text++ = '\n';
    }
    return source;
}

static void close_file(void *file) {
    fclose(file);
}

static _Noreturn void fail_to_read(Arena *arena, const char *path) {
    char reason[128];
    fail_as(arena, SCH_ERROR_FILE, "cannot read '%s': %s", path,
            strerror_r(errno, reason, sizeof reason));
}

const Source *load_source(Arena *arena, const char *path) {
    FILE *file = fopen(path, "rbe");
    if (!file)
        fail_to_read(arena, path);
    arena_defer(arena, close_file, file);

    // A pipe has no size to ask for, so the buffer grows until a read falls short.
    char *bytes = NULL;
    size_t length = 0, capacity = 1 << 13;
    do {
        capacity *= 2;
        char *larger = NEW_ARRAY(arena, char, capacity);
        bytes = length ? memcpy(larger, bytes, length) : larger;
        length += fread(bytes + length, 1, capacity - length, file);
        if (ferror(file))
            fail_to_read(arena, path);
    } while (!feof(file) && length <= MAX_TEXT_BYTES);
    return make_source(arena, path, bytes, length);
}
