#include "json.h"

#include <errno.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

json_t *read_json_file(const char *path, Error *error) {
    FILE *file = fopen(path, "rb");
    if (!file) {
        error_set(error, "%s", strerror(errno));
        return NULL;
    }
    json_error_t problem;
    json_t *root = json_loadf(file, JSON_ALLOW_NUL, &problem);
    if (ferror(file))
        error_set(error, "%s", strerror(errno));
    else if (!root)
        error_set(error, "truncated or invalid JSON at line %d, column %d: %s", problem.line,
                  problem.column, problem.text);
    else if (!json_is_object(root))
        error_set(error, "expected a JSON object");
    fclose(file);
    if (json_is_object(root))
        return root;
    json_decref(root);
    return NULL;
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
    char *shown = value ? json_dumps(value, JSON_ENCODE_ANY | JSON_ENSURE_ASCII) : NULL;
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
