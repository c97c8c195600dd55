#include "chat/jinja_values.h"

#include <stdarg.h>
#include <stdio.h>

json_t *render_refuse(Renderer *r, const char *format, ...) {
    if (r->failed)
        return NULL;
    char cause[sizeof r->error->text];
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(cause, sizeof cause, format, arguments);
    va_end(arguments);
    error_set(r->error, "line %d: %s", r->line, cause);
    r->failed = true;
    return NULL;
}

bool render_spend(Renderer *r, size_t work) {
    r->work += work;
    if (r->work > MAX_WORK)
        render_refuse(r, "rendering takes too much time or memory");
    return !r->failed;
}

json_t *render_keep(Renderer *r, json_t *value) {
    return json_array_append_new(r->values, value) == 0 ? value : render_refuse(r, "out of memory");
}

json_t *make_string(Renderer *r, Text text) {
    return render_keep(r, json_stringn_nocheck(text.bytes, text.length));
}

const char *value_type_name(const json_t *value) {
    return !value                   ? "an undefined value"
           : json_is_string(value)  ? "a string"
           : json_is_integer(value) ? "an integer"
           : json_is_boolean(value) ? "a boolean"
           : json_is_array(value)   ? "a list"
           : json_is_object(value)  ? "a mapping"
           : is_function(value)     ? "a function"
                                    : "none";
}

json_t *refuse_operand(Renderer *r, const char *action, const json_t *a) {
    return render_refuse(r, "cannot %s %s", action, value_type_name(a));
}

json_t *refuse_operands(Renderer *r, const char *action, const json_t *a, const json_t *b) {
    return render_refuse(r, "cannot %s %s and %s", action, value_type_name(a), value_type_name(b));
}

bool is_truthy(const json_t *value) {
    return number(value) != 0 || json_string_length(value) > 0 || json_array_size(value) > 0 ||
           json_object_size(value) > 0 || is_function(value);
}

Text as_text(Renderer *r, const json_t *value) {
    if (json_is_integer(value))
        return string_text(render_keep(r, json_sprintf("%" JSON_INTEGER_FORMAT, number(value))));
    if (json_is_boolean(value) || json_is_null(value))
        return text_of(json_is_null(value) ? "None" : json_is_true(value) ? "True" : "False");
    if (value && !json_is_string(value))
        refuse_operand(r, "print", value);
    return string_text(value);
}

bool are_equal(Renderer *r, const json_t *a, const json_t *b) {
    if (is_number(a) && is_number(b))
        return number(a) == number(b);
    if (!json_is_array(a) || !json_is_array(b))
        return render_spend(r, WORK_PER_VALUE + json_string_length(a)) &&
               (a == b || json_equal(a, b));
    bool equal = json_array_size(a) == json_array_size(b);
    for (size_t i = 0; equal && i < json_array_size(a); i++)
        equal = are_equal(r, json_array_get(a, i), json_array_get(b, i));
    return equal;
}
