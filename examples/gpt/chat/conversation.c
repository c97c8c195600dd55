#include "chat/conversation.h"

#include "support/text_buffer.h"
#include "support/utf8.h"

#include <stdlib.h>

// Takes ownership of the content.
static void add_message(Conversation *c, const char *role, const char *content) {
    c->messages = reallocate(c->messages, c->count + 1, sizeof *c->messages);
    c->messages[c->count++] = (ChatMessage){role, content};
}

static char *copy_of(const char *text) {
    return memcpy(allocate(strlen(text) + 1, 1), text, strlen(text) + 1);
}

static void remove_message(Conversation *c, size_t position) {
    free((char *)c->messages[position].content);
    memmove(c->messages + position, c->messages + position + 1,
            (--c->count - position) * sizeof *c->messages);
}

bool conversation_open(Conversation *c, const char *folder, const char *system, Error *error) {
    *c = (Conversation){.template = chat_template_load(folder, error)};
    if (system)
        add_message(c, "system", copy_of(system));
    return c->template != NULL;
}

void conversation_close(Conversation *c) {
    while (c->count)
        remove_message(c, c->count - 1);
    free(c->messages);
    free(c->text.ids);
    chat_template_free(c->template);
}

// The first message that may be forgotten.
static size_t oldest_turn(const Conversation *c) {
    return strcmp(c->messages[0].role, "system") == 0 ? 1 : 0;
}

// Encodes the conversation without the messages that are to be forgotten.
static bool encode(Conversation *c, const Tokenizer *tokenizer, Error *error) {
    ChatMessage *kept = allocate(c->count, sizeof *kept);
    size_t count = 0;
    for (size_t i = 0; i < c->count; i++)
        if (i < oldest_turn(c) || i >= oldest_turn(c) + c->forgotten)
            kept[count++] = c->messages[i];
    char *rendered = chat_template_render(c->template, kept, count, true, error);
    c->text.count = 0;
    bool ok = rendered && tokenizer_encode_plain(tokenizer, text_of(rendered), &c->text, error);
    free(rendered);
    free(kept);
    return ok && (c->text.count > 0 || FAIL(error, "the chat template gives no text"));
}

// A reply gets room for all its tokens, up to a quarter of the context.
static bool encode_with_room(Conversation *c, const Generator *generator, Error *error) {
    int context = generator->session->config.context;
    int room = generator->most_tokens < context / 4 ? generator->most_tokens : context / 4;
    size_t earlier_messages = c->count - oldest_turn(c) - 1;
    for (c->forgotten = 0; encode(c, generator->session->tokenizer, error); c->forgotten += 2)
        if (c->text.count <= (size_t)(context - room) || c->forgotten == earlier_messages)
            return true;
    return false;
}

// The reply as it was shown. A NUL, which would end the message, becomes U+FFFD too.
static char *text_from(const Tokens *tokens, size_t first, const Tokenizer *tokenizer) {
    TextBuffer bytes = {0}, text = {0};
    for (size_t i = first; i < tokens->count; i++)
        buffer_append(&bytes, (i == first ? tokenizer_first_token_text
                                          : tokenizer_token_text)(tokenizer, tokens->ids[i]));
    buffer_append(&text, text_of(""));
    for (Text rest = buffer_text(&bytes); rest.length > 0;) {
        Utf8Character character = utf8_decode(rest);
        bool is_kept = character.status == UTF8_WHOLE && character.code_point != 0;
        buffer_append(&text,
                      is_kept ? text_slice(rest, 0, character.length) : text_of(UTF8_REPLACEMENT));
        rest = text_slice(rest, character.length, rest.length);
    }
    free(bytes.bytes);
    return text.bytes;
}

bool conversation_reply(Conversation *c, Generator *generator, const char *message, FILE *output,
                        Error *error) {
    add_message(c, "user", copy_of(message));
    bool ok = encode_with_room(c, generator, error);
    size_t start = c->text.count;
    if (!ok || !generate(generator, &c->text, true, output, error)) {
        remove_message(c, c->count - 1);
        return false;
    }
    for (size_t i = 0; i < c->forgotten; i++)
        remove_message(c, oldest_turn(c));
    add_message(c, "assistant", text_from(&c->text, start, generator->session->tokenizer));
    return true;
}
