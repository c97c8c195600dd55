// White space as Python's str.strip sees it.

#include "chat/jinja_tree.h"
#include "support/utf8.h"

static bool is_space(Utf8Character character) {
    uint32_t c = character.code_point;
    return (c >= '\t' && c <= '\r') || (c >= 0x1C && c <= ' ') || c == 0x85 || c == 0xA0 ||
           c == 0x1680 || (c >= 0x2000 && c <= 0x200A) || c == 0x2028 || c == 0x2029 ||
           c == 0x202F || c == 0x205F || c == 0x3000;
}

Text trim_start(Text text) {
    while (text.length > 0 && is_space(utf8_decode(text)))
        text = text_slice(text, utf8_decode(text).length, text.length);
    return text;
}

Text trim_end(Text text) {
    size_t end = 0;
    for (size_t at = 0; at < text.length;) {
        Utf8Character character = utf8_decode(text_slice(text, at, text.length));
        at += character.length;
        if (!is_space(character))
            end = at;
    }
    return text_slice(text, 0, end);
}
