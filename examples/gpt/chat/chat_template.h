// A model's chat template, which turns a conversation into the text that the model was trained on.
// Encode that text with tokenizer_encode_plain: the template writes its own special tokens.

#ifndef GPT_CHAT_TEMPLATE_H
#define GPT_CHAT_TEMPLATE_H

#include "support/support.h"

typedef struct ChatTemplate ChatTemplate;

typedef struct ChatMessage {
    const char *role; // usually "system", "user" or "assistant"
    const char *content;
} ChatMessage;

// From chat_template.jinja, or else from "chat_template" in tokenizer_config.json.
ChatTemplate *chat_template_load(const char *folder, Error *error);
void chat_template_free(ChatTemplate *chat);

// With `add_generation_prompt`, the text ends where the assistant's reply begins. Free the result.
char *chat_template_render(const ChatTemplate *chat, const ChatMessage *messages, size_t count,
                           bool add_generation_prompt, Error *error);

#endif
