// UTF-8. A token may end in the middle of a character, so output goes through a stream that holds
// such a tail back until the rest of it arrives.

#ifndef GPT_UTF8_H
#define GPT_UTF8_H

#include "support/support.h"

#include <stdio.h>

#define UTF8_REPLACEMENT "\xEF\xBF\xBD" // U+FFFD

typedef enum Utf8Status {
    UTF8_WHOLE,
    UTF8_UNFINISHED, // the text ends before the character does
    UTF8_INVALID,
} Utf8Status;

typedef struct Utf8Character {
    Utf8Status status;
    size_t
        length; // at least 1; of a bad character, the bytes that could still have begun a good one
    uint32_t code_point;
} Utf8Character;

// The first character of a text that is not empty.
Utf8Character utf8_decode(Text text);

// Fails with "not UTF-8", and the place of the first byte that is wrong.
bool require_utf8(Text text, Error *error);
// The same for what was read from a file, which may not hold a NUL either. ASCII text in UTF-16 has
// one in every character, and would otherwise pass.
bool require_text_file(Text text, Error *error);
// Some editors begin a file with U+FEFF, which is no part of its text.
Text without_byte_order_mark(Text text);

// Start from `Utf8Stream stream = {.file = stdout}`.
typedef struct Utf8Stream {
    FILE *file;
    char pending[4];
    size_t pending_length;
} Utf8Stream;

// Writes every character that is now whole, and U+FFFD for each that can never be.
void utf8_stream_write(Utf8Stream *stream, Text text);
// Writes U+FFFD for an unfinished character, if there is one.
void utf8_stream_end(Utf8Stream *stream);

#endif
