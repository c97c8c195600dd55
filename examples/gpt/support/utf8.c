#include "support/utf8.h"

#include <string.h>

Utf8Character utf8_decode(Text text) {
    uint8_t lead = (uint8_t)text.bytes[0];
    if (lead < 0x80)
        return (Utf8Character){UTF8_WHOLE, 1, lead};
    if (lead < 0xC2 || lead > 0xF4)
        return (Utf8Character){UTF8_INVALID, 1, 0};

    // A narrower range for the second byte rules out overlong forms, surrogates and what lies
    // beyond U+10FFFF.
    uint8_t least = lead == 0xE0 ? 0xA0 : lead == 0xF0 ? 0x90 : 0x80;
    uint8_t most = lead == 0xED ? 0x9F : lead == 0xF4 ? 0x8F : 0xBF;
    size_t length = lead < 0xE0 ? 2 : lead < 0xF0 ? 3 : 4;
    uint32_t code_point = lead & (0x7Fu >> length);
    for (size_t i = 1; i < length; i++) {
        if (i == text.length)
            return (Utf8Character){UTF8_UNFINISHED, i, 0};
        uint8_t byte = (uint8_t)text.bytes[i];
        if (byte < least || byte > most)
            return (Utf8Character){UTF8_INVALID, i, 0};
        code_point = code_point << 6 | (byte & 0x3Fu);
        least = 0x80;
        most = 0xBF;
    }
    return (Utf8Character){UTF8_WHOLE, length, code_point};
}

static bool refuse_byte(Text text, size_t at, Error *error) {
    return FAIL(error, "not UTF-8 text: byte %zu is 0x%02X; convert it to UTF-8, as iconv can",
                at + 1, (uint8_t)text.bytes[at]);
}

bool require_utf8(Text text, Error *error) {
    for (size_t at = 0; at < text.length;) {
        Utf8Character character = utf8_decode(text_slice(text, at, text.length));
        if (character.status != UTF8_WHOLE)
            return refuse_byte(text, at, error);
        at += character.length;
    }
    return true;
}

bool require_text_file(Text text, Error *error) {
    size_t first_nul = strnlen(text.bytes, text.length);
    return require_utf8(text_slice(text, 0, first_nul), error) &&
           (first_nul == text.length || refuse_byte(text, first_nul, error));
}

Text without_byte_order_mark(Text text) {
    bool has_mark = text.length > 0 && utf8_decode(text).code_point == 0xFEFF;
    return has_mark ? text_slice(text, utf8_decode(text).length, text.length) : text;
}

void utf8_stream_write(Utf8Stream *stream, Text text) {
    for (size_t i = 0; i < text.length; i++) {
        stream->pending[stream->pending_length++] = text.bytes[i];
        Utf8Character character = utf8_decode((Text){stream->pending, stream->pending_length});
        if (character.status == UTF8_UNFINISHED)
            continue;
        if (character.status == UTF8_WHOLE)
            fwrite(stream->pending, 1, character.length, stream->file);
        else
            fputs(UTF8_REPLACEMENT, stream->file);
        if (character.length < stream->pending_length)
            i--; // The byte that broke this character may begin the next.
        stream->pending_length = 0;
    }
}

void utf8_stream_end(Utf8Stream *stream) {
    if (stream->pending_length > 0)
        fputs(UTF8_REPLACEMENT, stream->file);
    stream->pending_length = 0;
}
