#include "support/json.h"

#include "support/text_buffer.h"

#include <math.h>
#include <stdlib.h>
#include <string.h>

enum { LARGEST_JSON_BYTES = 1 << 30 };

// Whole numbers that a double holds exactly become integers. Returns what should replace the value,
// or NULL if it stays.
static json_t *make_integers(json_t *value) {
    if (json_is_real(value)) {
        double number = json_real_value(value);
        bool is_whole = number == trunc(number) && fabs(number) < 0x1p53;
        return is_whole ? json_integer((json_int_t)number) : NULL;
    }
    for (size_t i = 0; json_is_array(value) && i < json_array_size(value); i++) {
        json_t *integer = make_integers(json_array_get(value, i));
        if (integer)
            json_array_set_new(value, i, integer);
    }
    for (void *at = json_object_iter(value); at; at = json_object_iter_next(value, at)) {
        json_t *integer = make_integers(json_object_iter_value(at));
        if (integer)
            json_object_iter_set_new(value, at, integer);
    }
    return NULL;
}

// Python writes float("inf") as Infinity, which is not JSON. It becomes a number as large, in
// place.
static void replace_infinities(TextBuffer *text) {
    static const char word[] = "Infinity", number[] = "1.79e308";
    bool is_in_string = false;
    for (size_t i = 0; i < text->length; i++) {
        char *at = text->bytes + i;
        if (!is_in_string && *at == *word && strncmp(at, word, strlen(word)) == 0)
            memcpy(at, number, sizeof number - 1);
        is_in_string ^= *at == '"';
        i += is_in_string && *at == '\\';
    }
}

json_t *read_json_file(const char *path, Error *error) {
    TextBuffer text = {0};
    if (!buffer_append_file(&text, path, LARGEST_JSON_BYTES, error)) {
        free(text.bytes);
        return NULL;
    }
    replace_infinities(&text);
    json_error_t problem;
    // Jansson refuses an integer beyond 64 bits, and transformers writes 10^30 for "no limit".
    json_t *parsed = json_loadb(buffer_text(&text).bytes, text.length,
                                JSON_ALLOW_NUL | JSON_DECODE_INT_AS_REAL, &problem);
    free(text.bytes);
    if (!parsed)
        error_set(error, "truncated or invalid JSON at line %d, column %d: %s", problem.line,
                  problem.column, problem.text);
    else if (!json_is_object(parsed))
        error_set(error, "expected a JSON object");
    if (!json_is_object(parsed)) {
        json_decref(parsed);
        return NULL;
    }
    make_integers(parsed);
    return parsed;
}

json_t *read_optional_json(const char *folder, const char *name, Error *error) {
    char *path = join_path(folder, name);
    json_t *root = has_file(folder, name) ? read_json_file(path, error) : json_object();
    if (!root)
        error_locate(error, path);
    free(path);
    return root;
}

json_t *optional_field(const json_t *object, const char *key) {
    json_t *value = json_object_get(object, key);
    return json_is_null(value) ? NULL : value;
}

Text string_text(const json_t *value) {
    return (Text){json_is_string(value) ? json_string_value(value) : "", json_string_length(value)};
}

bool is_string(const json_t *value, const char *text) {
    return json_is_string(value) && strcmp(json_string_value(value), text) == 0;
}

bool is_integer_in(const json_t *value, int64_t least, int64_t most) {
    return json_is_integer(value) && json_integer_value(value) >= least &&
           json_integer_value(value) <= most;
}

bool read_flag(const json_t *object, const char *key, bool *flag, Error *error) {
    const json_t *value = optional_field(object, key);
    if (!value)
        return true;
    if (!json_is_boolean(value))
        return REFUSE_FIELD(error, key, value, "it must be true or false");
    *flag = json_is_true(value);
    return true;
}

void describe_field(Error *error, const char *name, const json_t *value, const char *demand) {
    enum { LONGEST_SHOWN = 120 };
    char *shown =
        value ? json_dumps(value, JSON_ENCODE_ANY | JSON_ENSURE_ASCII | JSON_REAL_PRECISION(15))
              : NULL;
    error_set(error, "\"%s\" is %.*s%s, but %s", name, LONGEST_SHOWN, shown ? shown : "missing",
              shown && strlen(shown) > LONGEST_SHOWN ? "..." : "", demand);
    free(shown);
}

bool is_in_use(const json_t *object, const char *key) {
    const json_t *value = json_object_get(object, key);
    return json_is_true(value) || json_number_value(value) != 0 || json_string_length(value) > 0 ||
           json_array_size(value) > 0 || json_object_size(value) > 0;
}

bool require_unused(const json_t *object, const char *key, Error *error) {
    return !is_in_use(object, key) ||
           REFUSE_FIELD(error, key, json_object_get(object, key), "that is not supported");
}
