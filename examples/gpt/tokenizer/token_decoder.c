#include "tokenizer/token_decoder.h"

#include "tokenizer/byte_level.h"

#include <ctype.h>
#include <stdlib.h>
#include <string.h>

static bool read_space_mark(TokenDecoder *decoder, const json_t *step, Error *error) {
    Metaspace metaspace;
    if (!read_metaspace(step, &metaspace, error))
        return false;
    decoder->replacement = (Replacement){metaspace.mark, {" ", 1}};
    decoder->first_drops_replaced = metaspace.prepend != PREPEND_NEVER;
    return true;
}

static bool read_strip(TokenDecoder *decoder, const json_t *step, Error *error) {
    const json_t *start = json_object_get(step, "start");
    if (!decoder->fuse)
        return refuse_type(step, "that is supported only after Fuse", error);
    if (!is_integer_in(start, 0, 1))
        return REFUSE_FIELD(error, "start", start, "only 0 and 1 are supported");
    return require_unused(step, "stop", error) &&
           (json_integer_value(start) == 0 ||
            read_snippet(step, "content", &decoder->stripped, error));
}

static bool read_step(void *stage, const json_t *step, Error *error) {
    enum { REPLACE = 1, BYTE_FALLBACK, FUSE, STRIP };
    TokenDecoder *decoder = stage;
    int passed = decoder->steps_passed;
    if (has_type(step, "ByteLevel") && passed == 0) {
        decoder->steps_passed = STRIP;
        return decoder->byte_level = true;
    }
    if ((has_type(step, "Replace") || has_type(step, "Metaspace")) && passed < REPLACE) {
        decoder->steps_passed = REPLACE;
        return has_type(step, "Replace") ? read_replacement(step, &decoder->replacement, error)
                                         : read_space_mark(decoder, step, error);
    }
    if (has_type(step, "ByteFallback") && passed < BYTE_FALLBACK) {
        decoder->steps_passed = BYTE_FALLBACK;
        return decoder->byte_fallback = true;
    }
    if (has_type(step, "Fuse") && passed < FUSE) {
        decoder->steps_passed = FUSE;
        return decoder->fuse = true;
    }
    if (has_type(step, "Strip") && passed < STRIP) {
        decoder->steps_passed = STRIP;
        return read_strip(decoder, step, error);
    }
    return refuse_type(step,
                       "only ByteLevel alone is supported, or Replace or Metaspace, ByteFallback, "
                       "Fuse and Strip in that order",
                       error);
}

bool token_decoder_read(TokenDecoder *decoder, const json_t *root, Error *error) {
    if (!optional_field(root, "decoder"))
        return REFUSE_FIELD(error, "decoder", json_object_get(root, "decoder"), "one is needed");
    return read_steps(root, "decoder", "decoders", read_step, decoder, error);
}

bool token_decoder_changes_first(const TokenDecoder *decoder) {
    return decoder->first_drops_replaced || decoder->stripped.length > 0;
}

// As in "<0x0A>".
static bool is_byte_token(Text token) {
    return token.length == 6 && text_starts_with(token, text_of("<0x")) && token.bytes[5] == '>' &&
           isxdigit((unsigned char)token.bytes[3]) && isxdigit((unsigned char)token.bytes[4]);
}

void decode_token(const TokenDecoder *decoder, Text spelling, bool is_first, TextBuffer *result) {
    if (decoder->byte_level) {
        append_spelled_bytes(result, spelling);
        return;
    }
    Text token = spelling, from = snippet_text(&decoder->replacement.from);
    TextBuffer replaced = {0};
    if (from.length > 0) {
        bool drops = is_first && decoder->first_drops_replaced;
        buffer_append_replacing(&replaced, spelling, from,
                                drops ? text_of("") : snippet_text(&decoder->replacement.to));
        token = buffer_text(&replaced);
    }
    char byte;
    if (decoder->byte_fallback && is_byte_token(token)) {
        byte = (char)strtol(token.bytes + strlen("<0x"), NULL, 16);
        token = (Text){&byte, 1};
    }
    if (is_first && text_starts_with(token, snippet_text(&decoder->stripped)))
        token = text_slice(token, decoder->stripped.length, token.length);
    buffer_append(result, token);
    free(replaced.bytes);
}
