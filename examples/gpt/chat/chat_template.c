#include "chat/chat_template.h"

#include "chat/jinja.h"
#include "support/text_buffer.h"
#include "tokenizer/tokenizer_config.h"

#include <stdlib.h>

struct ChatTemplate {
    JinjaTemplate *jinja;
    json_t *special_tokens;
};

// The field is a string, or a list of named templates.
static bool parse_field(ChatTemplate *chat, const json_t *field, Error *error) {
    const json_t *source = field;
    for (size_t i = 0; i < json_array_size(field); i++)
        if (is_string(json_object_get(json_array_get(field, i), "name"), "default"))
            source = json_object_get(json_array_get(field, i), "template");
    if (!json_is_string(source))
        return REFUSE_FIELD(error, "chat_template", field,
                            "it must be a template, or a list with one named \"default\"");
    chat->jinja = jinja_parse(string_text(source), error);
    if (!chat->jinja)
        error_locate(error, "\"chat_template\"");
    return chat->jinja != NULL;
}

static bool parse_file(ChatTemplate *chat, const char *folder, const char *name, Error *error) {
    char *path = join_path(folder, name);
    TextBuffer source = {0};
    if (buffer_append_file(&source, path, JINJA_MAX_SOURCE + 1, error))
        chat->jinja = jinja_parse(buffer_text(&source), error);
    free(source.bytes);
    free(path);
    return chat->jinja || fail_in_file(error, folder, name);
}

static bool read_template(ChatTemplate *chat, const TokenizerConfig *config, const char *folder,
                          Error *error) {
    json_t *named = config->named_tokens;
    for (void *at = json_object_iter(named); at; at = json_object_iter_next(named, at))
        json_object_set(chat->special_tokens, json_object_iter_key(at),
                        json_object_get(json_object_iter_value(at), "content"));

    if (has_file(folder, "chat_template.jinja"))
        return parse_file(chat, folder, "chat_template.jinja", error);
    const json_t *field = optional_field(config->fields, "chat_template");
    if (field)
        return parse_field(chat, field, error) ||
               fail_in_file(error, folder, "tokenizer_config.json");
    return FAIL(error,
                "%s: the model has no chat template: there is no chat_template.jinja, and no "
                "\"chat_template\" in tokenizer_config.json",
                folder);
}

ChatTemplate *chat_template_load(const char *folder, Error *error) {
    ChatTemplate *chat = allocate(1, sizeof *chat);
    chat->special_tokens = json_object();
    TokenizerConfig config;
    bool ok = tokenizer_config_load(&config, folder, error) &&
              read_template(chat, &config, folder, error);
    tokenizer_config_free(&config);
    if (ok)
        return chat;
    chat_template_free(chat);
    return NULL;
}

void chat_template_free(ChatTemplate *chat) {
    if (!chat)
        return;
    jinja_free(chat->jinja);
    json_decref(chat->special_tokens);
    free(chat);
}

char *chat_template_render(const ChatTemplate *chat, const ChatMessage *messages, size_t count,
                           bool add_generation_prompt, Error *error) {
    json_t *list = json_array();
    for (size_t i = 0; i < count; i++) // The tokenizer checks the encoding of the result.
        json_array_append_new(list,
                              json_pack("{so so}", "role", json_string_nocheck(messages[i].role),
                                        "content", json_string_nocheck(messages[i].content)));
    json_t *variables = json_pack("{so sb sn sn}", "messages", list, "add_generation_prompt",
                                  add_generation_prompt, "tools", "documents");
    json_object_update(variables, chat->special_tokens);
    char *text = jinja_render(chat->jinja, variables, error);
    if (!text)
        error_locate(error, "chat template");
    json_decref(variables);
    return text;
}
