#include "train/run_settings.h"

#include <inttypes.h>
#include <string.h>

static void set_number(json_t *settings, const char *flag, double value) {
    json_object_set_new(settings, flag, json_sprintf("%.15g", value));
}

static void set_hash(json_t *settings, const char *what, uint64_t hash) {
    json_object_set_new(settings, what, json_sprintf("%016" PRIx64, hash));
}

// The flags come before the hashes, which they may change, since they make the better message.
json_t *run_settings_of(const Trainer *t) {
    const TrainOptions *options = &t->options;
    json_t *settings = json_object();
    set_number(settings, "--steps", options->steps);
    set_number(settings, "--batch", options->batch);
    set_number(settings, "--context", options->context);
    set_number(settings, "--accumulate", options->accumulate);
    set_number(settings, "--validation", options->validation);
    set_number(settings, "--learning-rate", options->learning_rate);
    set_number(settings, "--warmup", options->warmup);
    set_number(settings, "--weight-decay", options->weight_decay);
    set_number(settings, "--clip", options->clip);
    json_object_set_new(settings, "--decay", json_string(decay_name(options->decay)));
    json_object_set_new(settings, "--in-order", json_string(options->is_in_order ? "on" : "off"));
    json_object_set_new(settings, "--seed", json_sprintf("%" PRIu64, options->seed));

    // Random weights follow from the seed, though their last bits may depend on the CPU.
    uint64_t model = model_files_fingerprint(&t->files);
    set_hash(settings, "model",
             starts_from_scratch(options) ? model : model ^ trainable_fingerprint(&t->model));
    const Tokens *tokens = &t->corpus.tokens;
    set_hash(settings, "text", hash_bytes(0, tokens->ids, tokens->count * sizeof *tokens->ids));
    set_number(settings, "threads", options->threads);
    return settings;
}

bool require_same_settings(const json_t *stored, json_t *wanted, Error *error) {
    for (void *at = json_object_iter(wanted); at; at = json_object_iter_next(wanted, at)) {
        const char *key = json_object_iter_key(at);
        const json_t *old = json_object_get(stored, key), *new = json_object_iter_value(at);
        if (json_equal(old, new) || strcmp(key, "threads") == 0)
            continue;
        if (key[0] != '-')
            return FAIL(error, "it was started with another %s", key);
        return FAIL(error, "it was started with %s %s, not %s", key, string_text(old).bytes,
                    string_text(new).bytes);
    }
    return true;
}

bool have_same_threads(const json_t *stored, const json_t *wanted) {
    return json_equal(json_object_get(stored, "threads"), json_object_get(wanted, "threads"));
}
