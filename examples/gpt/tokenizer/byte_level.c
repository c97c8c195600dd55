#include "tokenizer/byte_level.h"

#include "support/utf8.h"

static bool is_visible(uint32_t c) {
    return (c >= '!' && c <= '~') || (c >= 0xA1 && c <= 0xFF && c != 0xAD);
}

static uint32_t spelling_of(uint32_t byte) {
    if (is_visible(byte))
        return byte;
    return byte <= ' ' ? byte + 0x100 : byte == 0xAD ? 0x143 : byte - 0x7F + 0x121;
}

// Negative if the character spells no byte.
static int byte_of(uint32_t c) {
    if (is_visible(c))
        return (int)c;
    if (c < 0x100 || c > 0x143)
        return -1;
    return (int)(c <= 0x120 ? c - 0x100 : c == 0x143 ? 0xAD : c - 0x121 + 0x7F);
}

void append_spelling(TextBuffer *buffer, Text bytes) {
    for (size_t i = 0; i < bytes.length; i++) {
        uint32_t c = spelling_of((uint8_t)bytes.bytes[i]);
        char encoded[] = {(char)(0xC0 | c >> 6), (char)(0x80 | (c & 0x3F))};
        buffer_append(buffer, c < 0x80 ? text_slice(bytes, i, i + 1) : (Text){encoded, 2});
    }
}

void append_spelled_bytes(TextBuffer *buffer, Text spelling) {
    size_t start = buffer->length;
    for (size_t i = 0; i < spelling.length;) {
        Utf8Character character = utf8_decode(text_slice(spelling, i, spelling.length));
        int byte = byte_of(character.code_point);
        if (byte < 0) {
            buffer->length = start;
            buffer_append(buffer, spelling);
            return;
        }
        buffer_append(buffer, (Text){&(char){(char)byte}, 1});
        i += character.length;
    }
}
