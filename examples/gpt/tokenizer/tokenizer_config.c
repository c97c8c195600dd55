#include "tokenizer/tokenizer_config.h"

#include <stdlib.h>
#include <string.h>

static const char config_file[] = "tokenizer_config.json";

// Special tokens

// The files give a special token as its text, or as an object. Returns a new reference.
static json_t *read_special_token(const char *key, json_t *value, Error *error) {
    if (json_is_string(value))
        return json_pack("{sO sb}", "content", value, "special", true);
    if (!json_is_string(json_object_get(value, "content"))) {
        describe_field(error, key, value, "it must be a token's text");
        return NULL;
    }
    json_t *token = json_copy(value);
    json_object_set_new(token, "special", json_true());
    return token;
}

// Null takes away the token of that name, even if it is the class's default.
static bool name_token(TokenizerConfig *config, const char *name, json_t *value, Error *error) {
    json_object_del(config->named_tokens, name);
    json_t *token = json_is_null(value) ? NULL : read_special_token(name, value, error);
    if (token)
        json_object_set_new(config->named_tokens, name, token);
    return token || json_is_null(value);
}

static void name_default_tokens(TokenizerConfig *config) {
    static const struct {
        TokenizerClass tokenizer_class;
        const char *name, *content;
    } defaults[] = {
        {CLASS_GPT2, "bos_token", "<|endoftext|>"}, {CLASS_GPT2, "eos_token", "<|endoftext|>"},
        {CLASS_GPT2, "unk_token", "<|endoftext|>"}, {CLASS_LLAMA, "bos_token", "<s>"},
        {CLASS_LLAMA, "eos_token", "</s>"},         {CLASS_LLAMA, "unk_token", "<unk>"},
    };
    for (size_t i = 0; i < COUNT_OF(defaults); i++)
        if (defaults[i].tokenizer_class == config->tokenizer_class)
            json_object_set_new(
                config->named_tokens, defaults[i].name,
                json_pack("{ss sb}", "content", defaults[i].content, "special", true));
}

// Any field such as "image_token" names one, but "add_bos_token" is a flag.
static bool names_a_token(const char *key, const json_t *value) {
    const char *suffix = strrchr(key, '_');
    return suffix && strcmp(suffix, "_token") == 0 && !json_is_boolean(value);
}

// The extra tokens are a list, or an object that names them.
static bool read_extra_tokens(TokenizerConfig *config, json_t *fields, const char *key,
                              json_t *unnamed, Error *error) {
    json_t *extra = optional_field(fields, key);
    if (extra && !json_is_array(extra) && !json_is_object(extra))
        return REFUSE_FIELD(error, key, extra, "it must be a list of tokens");
    for (size_t i = 0; i < json_array_size(extra); i++)
        if (json_array_append_new(unnamed,
                                  read_special_token(key, json_array_get(extra, i), error)) != 0)
            return false;
    for (void *at = json_object_iter(extra); at; at = json_object_iter_next(extra, at))
        if (!name_token(config, json_object_iter_key(at), json_object_iter_value(at), error))
            return false;
    return true;
}

static bool read_special_tokens(TokenizerConfig *config, json_t *fields, json_t *unnamed,
                                Error *error) {
    for (void *at = json_object_iter(fields); at; at = json_object_iter_next(fields, at)) {
        const char *key = json_object_iter_key(at);
        json_t *value = json_object_iter_value(at);
        if (names_a_token(key, value) && !name_token(config, key, value, error))
            return false;
    }
    return read_extra_tokens(config, fields, "extra_special_tokens", unnamed, error) &&
           read_extra_tokens(config, fields, "additional_special_tokens", unnamed, error);
}

// The order decides the ids of tokens that are new. The standard names come first.
static void imply_special_tokens(TokenizerConfig *config, json_t *unnamed) {
    const char *const standard[] = {"bos_token", "eos_token", "unk_token", "sep_token",
                                    "pad_token", "cls_token", "mask_token"};
    json_t *named = config->named_tokens;
    for (size_t i = 0; i < COUNT_OF(standard); i++)
        if (json_object_get(named, standard[i]))
            json_array_append(config->implied_tokens, json_object_get(named, standard[i]));
    for (void *at = json_object_iter(named); at; at = json_object_iter_next(named, at))
        json_array_append(config->implied_tokens, json_object_iter_value(at));
    json_array_extend(config->implied_tokens, unnamed);
}

// Tokens with ids

typedef struct NumberedToken {
    long long id;
    json_t *token;
} NumberedToken;

static int compare_ids(const void *left, const void *right) {
    const NumberedToken *a = left, *b = right;
    return (a->id > b->id) - (a->id < b->id);
}

// Takes over the references, and frees the array.
static void append_in_order(json_t *list, NumberedToken *tokens, size_t count) {
    qsort(tokens, count, sizeof *tokens, compare_ids);
    for (size_t i = 0; i < count; i++)
        json_array_append_new(list, tokens[i].token);
    free(tokens);
}

// The decoder maps ids, written as strings, to tokens.
static bool read_declared_tokens(TokenizerConfig *config, json_t *decoder, Error *error) {
    if (!json_is_object(decoder))
        return REFUSE_FIELD(error, "added_tokens_decoder", decoder, "it must map ids to tokens");
    NumberedToken *tokens = allocate(json_object_size(decoder), sizeof *tokens);
    size_t count = 0;
    for (void *at = json_object_iter(decoder); at; at = json_object_iter_next(decoder, at))
        tokens[count++] = (NumberedToken){strtoll(json_object_iter_key(at), NULL, 10),
                                          json_incref(json_object_iter_value(at))};
    append_in_order(config->declared_tokens, tokens, count);
    return true;
}

static bool lists_content(const json_t *tokens, const char *content) {
    for (size_t i = 0; i < json_array_size(tokens); i++)
        if (is_string(json_object_get(json_array_get(tokens, i), "content"), content))
            return true;
    return false;
}

// The file maps texts to ids. Its tokens go before the special ones, which are already listed.
static void imply_numbered_tokens(TokenizerConfig *config, json_t *ids) {
    json_t *special = config->implied_tokens;
    NumberedToken *tokens = allocate(json_object_size(ids), sizeof *tokens);
    size_t count = 0;
    for (void *at = json_object_iter(ids); at; at = json_object_iter_next(ids, at)) {
        const char *content = json_object_iter_key(at);
        tokens[count++] = (NumberedToken){
            json_integer_value(json_object_iter_value(at)),
            json_pack("{ss sb}", "content", content, "special", lists_content(special, content))};
    }
    config->implied_tokens = json_array();
    append_in_order(config->implied_tokens, tokens, count);
    json_array_extend(config->implied_tokens, special);
    json_decref(special);
}

// Loading

static bool read_older_files(TokenizerConfig *config, const char *folder, json_t *unnamed,
                             Error *error) {
    const char *map_file = "special_tokens_map.json";
    json_t *map = read_optional_json(folder, map_file, error);
    json_t *ids = map ? read_optional_json(folder, "added_tokens.json", error) : NULL;
    bool ok = ids && (read_special_tokens(config, map, unnamed, error) ||
                      fail_in_file(error, folder, map_file));
    imply_special_tokens(config, unnamed);
    imply_numbered_tokens(config, ids);
    json_decref(ids);
    json_decref(map);
    return ok;
}

// As in transformers, "added_tokens_decoder" marks a file that makes the two older ones needless.
static bool read_tokens(TokenizerConfig *config, const char *folder, json_t *unnamed,
                        Error *error) {
    json_t *decoder = optional_field(config->fields, "added_tokens_decoder");
    name_default_tokens(config);
    if (!read_special_tokens(config, config->fields, unnamed, error) ||
        (decoder && !read_declared_tokens(config, decoder, error)))
        return fail_in_file(error, folder, config_file);
    if (!decoder)
        return read_older_files(config, folder, unnamed, error);
    imply_special_tokens(config, unnamed);
    return true;
}

// "add_bos_token" and "add_eos_token" are not read. transformers 5 too leaves those tokens to the
// "post_processor" of tokenizer.json.
static bool require_supported_fields(const json_t *fields, Error *error) {
    const char *const keys[] = {
        "split_special_tokens",
        "sanitize_control_tokens",
        "fix_mistral_regex",
        "fast_tokenizer_files",
        "clean_up_tokenization_spaces_for_bpe_even_though_it_will_corrupt_output",
    };
    for (size_t i = 0; i < COUNT_OF(keys); i++)
        if (!require_unused(fields, keys[i], error))
            return false;
    return true;
}

bool tokenizer_config_load(TokenizerConfig *config, const char *folder, Error *error) {
    *config = (TokenizerConfig){.fields = read_optional_json(folder, config_file, error),
                                .named_tokens = json_object(),
                                .declared_tokens = json_array(),
                                .implied_tokens = json_array()};
    json_t *unnamed = json_array();
    bool ok = config->fields &&
              (require_supported_fields(config->fields, error) ||
               fail_in_file(error, folder, config_file)) &&
              find_tokenizer_class(&config->tokenizer_class, config->fields, folder, error) &&
              read_tokens(config, folder, unnamed, error);
    json_decref(unnamed);
    return ok;
}

void tokenizer_config_free(TokenizerConfig *config) {
    json_decref(config->fields);
    json_decref(config->named_tokens);
    json_decref(config->declared_tokens);
    json_decref(config->implied_tokens);
}
