// A byte-level vocabulary spells each byte as a visible character: a visible Latin-1 byte as
// itself, and the 68 others, in order, as U+0100 and up.

#ifndef GPT_BYTE_LEVEL_H
#define GPT_BYTE_LEVEL_H

#include "support/text_buffer.h"

void append_spelling(TextBuffer *buffer, Text bytes);
// A spelling with a character that spells no byte, as a special token may be, stands for itself.
void append_spelled_bytes(TextBuffer *buffer, Text spelling);

#endif
