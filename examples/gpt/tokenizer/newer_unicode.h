// The tokenizers library knows Unicode 16, and the PCRE2 of Debian 12 only Unicode 14. Without the
// characters in between, a newer letter would end a word here and not there.

#ifndef GPT_NEWER_UNICODE_H
#define GPT_NEWER_UNICODE_H

#include "support/text_buffer.h"

// Appends those of a general category, such as "L" or "Nd", as ranges for a PCRE2 character class.
void append_newer_characters(TextBuffer *pattern, Text category);

#endif
