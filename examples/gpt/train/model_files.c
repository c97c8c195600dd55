#include "train/model_files.h"

#include "weights/config_fields.h"

#include <stdlib.h>

// gpt does not read the last three, but other programs may.
static const char *const copied_names[MOST_MODEL_FILES - 1] = {"generation_config.json",
                                                               "tokenizer.json",
                                                               "tokenizer_config.json",
                                                               "special_tokens_map.json",
                                                               "added_tokens.json",
                                                               "chat_template.jinja",
                                                               "vocab.json",
                                                               "merges.txt",
                                                               "tokenizer.model"};

// transformers gives GPT-2 dropout unless told otherwise.
static bool asks_for_dropout(const json_t *root, const Config *config) {
    static const char *const keys[] = {"attn_pdrop", "embd_pdrop", "resid_pdrop"};
    if (config->family != FAMILY_GPT2)
        return is_in_use(root, "attention_dropout");
    for (size_t i = 0; i < COUNT_OF(keys); i++)
        if (!json_object_get(root, keys[i]) || is_in_use(root, keys[i]))
            return true;
    return false;
}

static bool describe_saved_weights(json_t *root, const Config *config) {
    bool is_gpt2 = config->family == FAMILY_GPT2;
    json_t *changes = json_pack("{s[s] ss ss sb}", "architectures",
                                is_gpt2 ? "GPT2LMHeadModel" : "LlamaForCausalLM", "model_type",
                                is_gpt2 ? "gpt2" : "llama", "dtype", "float32",
                                "tie_word_embeddings", config->tied);
    if (json_object_get(root, "torch_dtype")) // the name before transformers 5
        json_object_set(changes, "torch_dtype", json_object_get(changes, "dtype"));
    return json_object_update_new(root, changes) == 0;
}

// read_json_file turns 1.0 into 1, and transformers may refuse an integer for a float. So a file
// that Jansson takes as it is, is read that way.
static json_t *read_exactly(const char *path, Error *error) {
    json_t *root = json_load_file(path, 0, NULL);
    return root ? root : read_json_file(path, error);
}

// Jansson's 17 digits turn 0.1 into 0.10000000000000001, so they are used only if 15 lose
// something.
static char *print_exactly(const json_t *root) {
    char *text = json_dumps(root, JSON_INDENT(2) | JSON_REAL_PRECISION(15));
    json_t *read_back = json_loads(text, JSON_ALLOW_NUL, NULL);
    if (!json_equal(read_back, root)) {
        free(text);
        text = json_dumps(root, JSON_INDENT(2));
    }
    json_decref(read_back);
    return text;
}

static bool read_config(ModelFiles *files, const char *folder, const Config *config, Error *error) {
    const char *name = "config.json";
    char *path = join_path(folder, name), *text = NULL;
    json_t *root = read_exactly(path, error);
    files->initializer_range = 0.02;
    bool ok =
        root && read_number(root, "initializer_range", false, &files->initializer_range, error);
    if (ok && describe_saved_weights(root, config))
        text = print_exactly(root);
    if (text) {
        files->asks_for_dropout = asks_for_dropout(root, config);
        ModelFile *file = &files->files[files->count++];
        file->name = name;
        buffer_append(&file->contents, text_of(text));
        buffer_append(&file->contents, text_of("\n"));
    }
    ok = ok && (text || FAIL(error, "out of memory"));
    free(text);
    json_decref(root);
    free(path);
    return ok || fail_in_file(error, folder, name);
}

bool model_files_read(ModelFiles *files, const char *folder, const Config *config, Error *error) {
    if (!read_config(files, folder, config, error))
        return false;
    for (size_t i = 0; i < COUNT_OF(copied_names); i++) {
        if (!has_file(folder, copied_names[i]))
            continue;
        ModelFile *file = &files->files[files->count++];
        file->name = copied_names[i];
        char *path = join_path(folder, file->name);
        bool ok = buffer_append_file(&file->contents, path, SIZE_MAX, error);
        free(path);
        if (!ok)
            return fail_in_file(error, folder, file->name);
    }
    return true;
}

void model_files_free(ModelFiles *files) {
    for (int i = 0; i < files->count; i++)
        free(files->files[i].contents.bytes);
}

uint64_t model_files_fingerprint(const ModelFiles *files) {
    uint64_t hash = 0;
    for (int i = 0; i < files->count; i++)
        hash = hash_bytes(hash, files->files[i].contents.bytes, files->files[i].contents.length);
    return hash;
}
