#include "tokenizer/tokenizer_steps.h"

#include "support/utf8.h"

#include <string.h>

typedef struct StepWalk {
    const char *list_key;
    StepReader *read;
    void *stage;
    int count;
} StepWalk;

static bool walk_steps(StepWalk *walk, const json_t *step, Error *error) {
    if (!has_type(step, "Sequence")) {
        if (++walk->count > MAX_STEPS)
            return FAIL(error, "more than %d steps are not supported", MAX_STEPS);
        return walk->read(walk->stage, step, error);
    }
    const json_t *list = json_object_get(step, walk->list_key);
    if (!json_is_array(list))
        return REFUSE_FIELD(error, walk->list_key, list, "it must be a list");
    for (size_t i = 0; i < json_array_size(list); i++)
        if (!walk_steps(walk, json_array_get(list, i), error))
            return false;
    return true;
}

bool read_steps(const json_t *root, const char *key, const char *list_key, StepReader *read,
                void *stage, Error *error) {
    const json_t *step = optional_field(root, key);
    if (!step || walk_steps(&(StepWalk){list_key, read, stage, 0}, step, error))
        return true;
    error_locate(error, key);
    return false;
}

bool has_type(const json_t *step, const char *type) {
    return is_string(json_object_get(step, "type"), type);
}

bool refuse_type(const json_t *step, const char *demand, Error *error) {
    return REFUSE_FIELD(error, "type", json_object_get(step, "type"), demand);
}

bool read_snippet(const json_t *object, const char *key, Snippet *snippet, Error *error) {
    const json_t *value = json_object_get(object, key);
    snippet->length = json_string_length(value);
    if (snippet->length == 0 || snippet->length > sizeof snippet->bytes)
        return REFUSE_FIELD(error, key, value, "it must be a string of 1 to 8 bytes");
    memcpy(snippet->bytes, json_string_value(value), snippet->length);
    return true;
}

bool read_replacement(const json_t *step, Replacement *replacement, Error *error) {
    const json_t *pattern = json_object_get(step, "pattern");
    if (!json_object_get(pattern, "String"))
        return REFUSE_FIELD(error, "pattern", pattern, "only a String can be replaced");
    return read_snippet(pattern, "String", &replacement->from, error) &&
           read_snippet(step, "content", &replacement->to, error);
}

bool read_metaspace(const json_t *step, Metaspace *metaspace, Error *error) {
    bool add_prefix_space = true; // what old files have in place of the scheme
    *metaspace = (Metaspace){.split = true};
    if (!read_snippet(step, "replacement", &metaspace->mark, error) ||
        !read_flag(step, "split", &metaspace->split, error) ||
        !read_flag(step, "add_prefix_space", &add_prefix_space, error))
        return false;
    if (utf8_decode(snippet_text(&metaspace->mark)).length != metaspace->mark.length)
        return REFUSE_FIELD(error, "replacement", json_object_get(step, "replacement"),
                            "it must be one character");

    const char *key = "prepend_scheme";
    const json_t *scheme = optional_field(step, key);
    if (is_string(scheme, "never"))
        metaspace->prepend = PREPEND_NEVER;
    else if (!add_prefix_space)
        return REFUSE_FIELD(error, key, scheme, "without \"add_prefix_space\" it must be never");
    else if (is_string(scheme, "first"))
        metaspace->prepend = PREPEND_FIRST;
    else if (scheme && !is_string(scheme, "always"))
        return REFUSE_FIELD(error, key, scheme, "it must be always, first or never");
    return true;
}
