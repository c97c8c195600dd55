#include "train/new_model.h"

#include "tokenizer/byte_level.h"

#include <errno.h>
#include <jansson.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

// The end of a text is the token after the bytes.
enum { BYTE_COUNT = 256, END_TOKEN = BYTE_COUNT };

static const char config_name[] = "config.json", tokenizer_name[] = "tokenizer.json";

// clang-format off
static json_t *make_config(const TrainOptions *options) {
    return json_pack("{ss si si si si si si si sf sf sf}",
                     "model_type", "gpt2",
                     "vocab_size", BYTE_COUNT + 1,
                     "n_positions", options->context,
                     "n_layer", options->layers,
                     "n_embd", options->width,
                     "n_head", options->heads,
                     "bos_token_id", END_TOKEN,
                     "eos_token_id", END_TOKEN,
                     "attn_pdrop", 0.0, "embd_pdrop", 0.0, "resid_pdrop", 0.0);
}

// Byte-level BPE without merges.
static json_t *make_tokenizer(void) {
    const char *end_of_text = "<|endoftext|>";
    json_t *vocabulary = json_object();
    for (int byte = 0; byte < BYTE_COUNT; byte++) {
        TextBuffer spelling = {0};
        append_spelling(&spelling, (Text){&(char){(char)byte}, 1});
        json_object_set_new(vocabulary, spelling.bytes, json_integer(byte));
        free(spelling.bytes);
    }
    json_object_set_new(vocabulary, end_of_text, json_integer(END_TOKEN));
    json_t *added = json_pack("{si ss sb sb sb sb sb}",
                              "id", END_TOKEN, "content", end_of_text, "special", true,
                              "single_word", false, "lstrip", false, "rstrip", false,
                              "normalized", false);
    json_t *byte_level = json_pack("{ss sb sb sb}",
                                   "type", "ByteLevel", "add_prefix_space", false,
                                   "trim_offsets", true, "use_regex", true);
    return json_pack("{ss s[o] sO so s{ss so s[]}}",
                     "version", "1.0",
                     "added_tokens", added,
                     "pre_tokenizer", byte_level,
                     "decoder", byte_level,
                     "model", "type", "BPE", "vocab", vocabulary, "merges");
}
// clang-format on

// Releases `root`.
static bool write_json(json_t *root, const char *folder, const char *name, Error *error) {
    char *path = join_path(folder, name);
    bool ok = json_dump_file(root, path, JSON_INDENT(2)) == 0 ||
              FAIL(error, "cannot write '%s': %s", path, strerror(errno));
    free(path);
    json_decref(root);
    return ok;
}

char *new_model_create(const TrainOptions *options, Error *error) {
    const char *parent = getenv("TMPDIR");
    parent = parent && *parent ? parent : "/tmp";
    char *folder = join_path(parent, "gpt-new-model-XXXXXX");
    if (!mkdtemp(folder)) {
        error_set(error, "cannot make a temporary folder in '%s': %s", parent, strerror(errno));
        free(folder);
        return NULL;
    }
    if (write_json(make_config(options), folder, config_name, error) &&
        write_json(make_tokenizer(), folder, tokenizer_name, error))
        return folder;
    new_model_remove(folder);
    return NULL;
}

void new_model_remove(char *folder) {
    const char *const names[] = {config_name, tokenizer_name};
    for (size_t i = 0; i < COUNT_OF(names); i++) {
        char *path = join_path(folder, names[i]);
        unlink(path);
        free(path);
    }
    rmdir(folder);
    free(folder);
}
