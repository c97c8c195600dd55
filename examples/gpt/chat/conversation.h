// A conversation through the model's chat template. Each turn encodes all of it again, and the
// session runs only what its cache does not already hold.

#ifndef GPT_CONVERSATION_H
#define GPT_CONVERSATION_H

#include "chat/chat_template.h"
#include "generate.h"

typedef struct Conversation {
    ChatTemplate *template;
    ChatMessage *messages;
    size_t count;
    Tokens text;
    size_t forgotten; // messages dropped in the latest turn, to make room
} Conversation;

// `system` may be NULL. Close it whether or not this succeeds.
bool conversation_open(Conversation *conversation, const char *folder, const char *system,
                       Error *error);
void conversation_close(Conversation *conversation);

// Writes the reply. If the context is too full for one, the oldest turns are forgotten first.
// A turn that fails leaves the conversation as it was.
bool conversation_reply(Conversation *conversation, Generator *generator, const char *message,
                        FILE *output, Error *error);

#endif
