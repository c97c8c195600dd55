#include "tokenizer/tokenizer_class.h"

#include "tokenizer/tokenizer_steps.h"

#include <stdlib.h>

// Finding the class

static bool read_class_name(TokenizerClass *found, const json_t *name, Error *error) {
    static const struct {
        const char *name;
        TokenizerClass tokenizer_class;
    } known[] = {
        {"TokenizersBackend", CLASS_GENERIC},   {"PreTrainedTokenizerFast", CLASS_GENERIC},
        {"PreTrainedTokenizer", CLASS_GENERIC}, {"GPT2Tokenizer", CLASS_GPT2},
        {"GPT2TokenizerFast", CLASS_GPT2},      {"LlamaTokenizer", CLASS_LLAMA},
        {"LlamaTokenizerFast", CLASS_LLAMA},
    };
    for (size_t i = 0; i < COUNT_OF(known); i++) {
        if (is_string(name, known[i].name)) {
            *found = known[i].tokenizer_class;
            return true;
        }
    }
    return REFUSE_FIELD(error, "tokenizer_class", name,
                        "only GPT2Tokenizer, LlamaTokenizer, PreTrainedTokenizerFast and "
                        "TokenizersBackend are supported");
}

static bool read_class_of_model(TokenizerClass *found, const char *folder, Error *error) {
    json_t *model = read_optional_json(folder, "config.json", error);
    const json_t *name = optional_field(model, "tokenizer_class");
    if (is_string(json_object_get(model, "model_type"), "gpt2"))
        *found = CLASS_GPT2;
    bool ok = model && (!name || read_class_name(found, name, error) ||
                        fail_in_file(error, folder, "config.json"));
    json_decref(model);
    return ok;
}

// Some byte-level tokenizers are published as LlamaTokenizer. transformers finds them by searching
// the text of tokenizer.json, and gives them the generic class.
static bool correct_llama_class(TokenizerClass *found, const char *folder, Error *error) {
    char *path = join_path(folder, "tokenizer.json");
    TextBuffer file = {0};
    bool ok = buffer_append_file(&file, path, SIZE_MAX, error) ||
              fail_in_file(error, folder, "tokenizer.json");
    if (text_find(buffer_text(&file), 0, text_of("\"ByteLevel\"")) < file.length)
        *found = CLASS_GENERIC;
    free(file.bytes);
    free(path);
    return ok;
}

bool find_tokenizer_class(TokenizerClass *found, const json_t *fields, const char *folder,
                          Error *error) {
    *found = CLASS_GENERIC;
    const json_t *name = optional_field(fields, "tokenizer_class");
    bool ok = name ? read_class_name(found, name, error) ||
                         fail_in_file(error, folder, "tokenizer_config.json")
                   : read_class_of_model(found, folder, error);
    return ok && (*found != CLASS_LLAMA || correct_llama_class(found, folder, error));
}

// Applying it

static const char space_mark[] = "\xE2\x96\x81"; // U+2581

// transformers 5 would also drop every step but ByteLevel. Those stay here, since the model was
// trained with them: SmolLM2 cuts numbers into digits first.
static bool apply_gpt2(json_t *description, const json_t *fields, Error *error) {
    const char *key = "add_prefix_space";
    json_t *step = json_object_get(description, "pre_tokenizer");
    bool add_prefix_space = false;
    if (!read_flag(fields, key, &add_prefix_space, error))
        return false;
    if (!optional_field(fields, key))
        return true;
    if (has_type(step, "ByteLevel"))
        json_object_set_new(step, key, json_boolean(add_prefix_space));
    return has_type(step, "ByteLevel") || !add_prefix_space ||
           REFUSE_FIELD(error, key, json_true(),
                        "that needs a \"pre_tokenizer\" that is ByteLevel alone");
}

static json_t *llama_decoder(bool strips_space) {
    json_t *steps = json_pack("[{ss s{ss} ss} {ss} {ss}]", "type", "Replace", "pattern", "String",
                              space_mark, "content", " ", "type", "ByteFallback", "type", "Fuse");
    if (strips_space)
        json_array_append_new(steps,
                              json_pack("{ss ss si}", "type", "Strip", "content", " ", "start", 1));
    return json_pack("{ss so}", "type", "Sequence", "decoders", steps);
}

// The class has steps of its own. They put a space before the text, and with "legacy" also after
// each added token: "a</s>a" is then read as " a</s> a".
static bool apply_llama(json_t *description, const json_t *fields, Error *error) {
    bool add_prefix_space = true, legacy = false;
    if (!read_flag(fields, "add_prefix_space", &add_prefix_space, error) ||
        !read_flag(fields, "legacy", &legacy, error))
        return false;
    const char *scheme = !add_prefix_space ? "never" : legacy ? "always" : "first";
    json_object_del(description, "normalizer");
    json_object_set_new(description, "pre_tokenizer",
                        json_pack("{ss ss ss sb}", "type", "Metaspace", "replacement", space_mark,
                                  "prepend_scheme", scheme, "split", false));
    json_object_set_new(description, "decoder", llama_decoder(add_prefix_space));
    json_t *model = json_object_get(description, "model");
    json_object_set_new(model, "byte_fallback", json_true());
    json_object_del(model, "unk_token");
    json_object_del(model, "ignore_merges");
    return true;
}

bool apply_tokenizer_class(json_t *description, TokenizerClass tokenizer_class,
                           const json_t *fields, Error *error) {
    switch (tokenizer_class) {
    case CLASS_GPT2:
        return apply_gpt2(description, fields, error);
    case CLASS_LLAMA:
        return apply_llama(description, fields, error);
    default:
        return true;
    }
}
