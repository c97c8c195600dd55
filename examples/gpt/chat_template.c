#include "chat_template.h"

#include "jinja.h"
#include "utf8.h"

#include <errno.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

struct ChatTemplate {
    JinjaTemplate *jinja;
    json_t *special_tokens;
};

// Each is a string, or an object that holds one as its "content".
static bool read_special_tokens(ChatTemplate *chat, const json_t *config, Error *error) {
    const char *const keys[] = {"bos_token", "eos_token", "unk_token", "sep_token",
                                "pad_token", "cls_token", "mask_token"};
    for (size_t i = 0; i < COUNT_OF(keys); i++) {
        json_t *token = optional_field(config, keys[i]);
        json_t *content = json_is_object(token) ? json_object_get(token, "content") : token;
        if (token && !json_is_string(content))
            return REFUSE_FIELD(error, keys[i], token, "it must be a token's text");
        if (token)
            json_object_set(chat->special_tokens, keys[i], content);
    }
    return true;
}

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

static bool parse_file(ChatTemplate *chat, const char *path, Error *error) {
    FILE *file = fopen(path, "rb");
    if (!file)
        return FAIL(error, "%s", strerror(errno));
    char *bytes = allocate(JINJA_MAX_SOURCE + 1, 1);
    size_t length = fread(bytes, 1, JINJA_MAX_SOURCE + 1, file);
    if (ferror(file))
        error_set(error, "%s", strerror(errno));
    else if (length > JINJA_MAX_SOURCE || require_text_file((Text){bytes, length}, error))
        chat->jinja = jinja_parse((Text){bytes, length}, error);
    fclose(file);
    free(bytes);
    return chat->jinja != NULL;
}

static bool locate(Error *error, const char *place) {
    error_locate(error, place);
    return false;
}

static bool read_template(ChatTemplate *chat, const char *folder, Error *error) {
    char *config_path = join_path(folder, "tokenizer_config.json");
    char *file_path = join_path(folder, "chat_template.jinja");
    json_t *config =
        access(config_path, F_OK) == 0 ? read_json_file(config_path, error) : json_object();
    const json_t *field = optional_field(config, "chat_template");
    bool ok;
    if (!config || !read_special_tokens(chat, config, error))
        ok = locate(error, config_path);
    else if (access(file_path, F_OK) == 0)
        ok = parse_file(chat, file_path, error) || locate(error, file_path);
    else if (field)
        ok = parse_field(chat, field, error) || locate(error, config_path);
    else
        ok = FAIL(error,
                  "%s: the model has no chat template: there is no chat_template.jinja, and no "
                  "\"chat_template\" in tokenizer_config.json",
                  folder);
    json_decref(config);
    free(config_path);
    free(file_path);
    return ok;
}

ChatTemplate *chat_template_load(const char *folder, Error *error) {
    ChatTemplate *chat = allocate(1, sizeof *chat);
    chat->special_tokens = json_object();
    if (read_template(chat, folder, error))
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
    for (size_t i = 0; i < count; i++) // Unchecked, because a message may hold any bytes.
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
