#include "chat/jinja_calls.h"

#include "support/utf8.h"

#include <ctype.h>
#include <stdlib.h>
#include <string.h>
#include <time.h>

// Functions

static json_t *raise_exception(Renderer *r, const Call *call) {
    return render_refuse(r, "%s", as_text(r, call->arguments[0]).bytes);
}

// Python passes the format to strftime, apart from microseconds and time zones.
static json_t *strftime_now(Renderer *r, const Call *call) {
    const char *format = json_string_value(call->arguments[0]);
    if (!format)
        return refuse_operand(r, "format the time with", call->arguments[0]);
    for (const char *at = format; (at = strchr(at, '%')) && at[1]; at += 2)
        if (strchr("fzZ:", at[1]))
            return render_refuse(r, "'%.2s' in the format of strftime_now is not supported", at);
    time_t seconds = time(NULL);
    struct tm local;
    char text[1024];
    size_t length = strftime(text, sizeof text, format, localtime_r(&seconds, &local));
    if (length == 0 && *format)
        return render_refuse(r, "the format of strftime_now gives too long a text");
    return make_string(r, (Text){text, length});
}

json_t *jinja_functions(void) {
    const char *const names[] = {"cycler",          "dict",  "joiner",      "lipsum", "namespace",
                                 "raise_exception", "range", "strftime_now"};
    json_t *functions = json_object();
    for (size_t i = 0; i < COUNT_OF(names); i++)
        json_object_set_new(functions, names[i], json_real(0));
    return functions;
}

// Methods and filters

static json_t *trim(Renderer *r, const Call *call) {
    return make_string(r, trim_end(trim_start(as_text(r, call->subject))));
}

static json_t *strip(Renderer *r, const Call *call) {
    return json_is_string(call->subject) ? trim(r, call)
                                         : refuse_operand(r, "strip", call->subject);
}

static json_t *length_of(Renderer *r, const Call *call) {
    const json_t *value = call->subject;
    if (is_number(value) || json_is_null(value) || is_function(value))
        return refuse_operand(r, "take the length of", value);
    size_t length = json_array_size(value) + json_object_size(value);
    for (Text rest = string_text(value); rest.length > 0; length++)
        rest = text_slice(rest, utf8_decode(rest).length, rest.length);
    return render_keep(r, json_integer((json_int_t)length));
}

// An undefined value counts as an empty list.
static bool require_list(Renderer *r, const json_t *value) {
    if (value && !json_is_array(value))
        refuse_operand(r, "loop over", value);
    return render_spend(r, WORK_PER_VALUE * json_array_size(value));
}

static json_t *to_list(Renderer *r, const Call *call) {
    if (!require_list(r, call->subject))
        return NULL;
    return call->subject ? call->subject : render_keep(r, json_array());
}

static json_t *join_items(Renderer *r, const Call *call) {
    if (!require_list(r, call->subject))
        return NULL;
    Text separator = as_text(r, call->arguments[0]);
    TextBuffer joined = {0};
    for (size_t i = 0; i < json_array_size(call->subject); i++) {
        Text item = as_text(r, json_array_get(call->subject, i));
        if (!render_spend(r, separator.length + item.length))
            break;
        buffer_append(&joined, i > 0 ? separator : text_of(""));
        buffer_append(&joined, item);
    }
    json_t *result = make_string(r, buffer_text(&joined));
    free(joined.bytes);
    return result;
}

// The first argument names a test, and the others are passed to it. In Jinja the result is a
// generator, which is true even when empty and is used up by one pass. A list can stand in for it
// only where it is gone through at once.
static json_t *filter_items(Renderer *r, const Call *call, bool wanted) {
    if (!call->is_iterated)
        return render_refuse(
            r, "the filter '%s' is supported only in a 'for', or before 'join' or 'list'",
            call->name);
    if (!require_list(r, call->subject))
        return NULL;
    Call test = {NODE_TEST, as_text(r, call->arguments[0]).bytes, .arguments = {call->arguments[1]},
                 .count = call->count - 1};
    json_t *result = render_keep(r, json_array());
    for (size_t i = 0; !r->failed && i < json_array_size(call->subject); i++) {
        test.subject = json_array_get(call->subject, i);
        if (is_truthy(call->count > 0 ? jinja_call(r, &test) : test.subject) == wanted)
            json_array_append(result, test.subject);
    }
    return result;
}

static json_t *select_items(Renderer *r, const Call *call) {
    return filter_items(r, call, true);
}

static json_t *reject_items(Renderer *r, const Call *call) {
    return filter_items(r, call, false);
}

typedef struct JsonWriter {
    Renderer *renderer;
    TextBuffer text;
} JsonWriter;

static int write_json(const char *bytes, size_t length, void *user) {
    JsonWriter *writer = user;
    buffer_append(&writer->text, (Text){bytes, length});
    return render_spend(writer->renderer, length) ? 0 : -1;
}

// Jansson writes what Python's json.dumps does, except that it writes \u001F for \u001f.
static void lower_escapes(char *json) {
    for (char *at = json; (at = strchr(at, '\\')); at += 2)
        for (size_t i = strlen("\\u"); at[1] == 'u' && i < strlen("\\u0000"); i++)
            at[i] = (char)tolower((unsigned char)at[i]);
}

static json_t *to_json(Renderer *r, const Call *call) {
    const json_t *indent = call->arguments[0];
    if (call->count > 0 && !json_is_null(indent) && !is_integer_in(indent, 1, JSON_MAX_INDENT))
        return render_refuse(r, "the indent of 'tojson' must be none, or from 1 to %d",
                             JSON_MAX_INDENT);
    size_t flags = JSON_ENCODE_ANY | JSON_INDENT((size_t)json_integer_value(indent));
    JsonWriter writer = {.renderer = r};
    json_t *result = NULL;
    if (is_function(call->subject) ||
        json_dump_callback(call->subject, write_json, &writer, flags) != 0) {
        refuse_operand(r, "make JSON of", call->subject);
    } else {
        lower_escapes(writer.text.bytes);
        result = make_string(r, buffer_text(&writer.text));
    }
    free(writer.text.bytes);
    return result;
}

// Tests

static json_t *test_defined(Renderer *r, const Call *call) {
    (void)r;
    return json_boolean(call->subject);
}

static json_t *test_none(Renderer *r, const Call *call) {
    (void)r;
    return json_boolean(json_is_null(call->subject));
}

static json_t *test_string(Renderer *r, const Call *call) {
    (void)r;
    return json_boolean(json_is_string(call->subject));
}

static json_t *test_mapping(Renderer *r, const Call *call) {
    (void)r;
    return json_boolean(json_is_object(call->subject));
}

static json_t *test_iterable(Renderer *r, const Call *call) {
    (void)r;
    return json_boolean(!is_number(call->subject) && !json_is_null(call->subject) &&
                        !is_function(call->subject));
}

static json_t *test_equal(Renderer *r, const Call *call) {
    return json_boolean(are_equal(r, call->subject, call->arguments[0]));
}

// Calling

typedef struct Builtin {
    NodeKind kind;
    const char *name;
    json_t *(*run)(Renderer *r, const Call *call);
    int least_arguments, most_arguments;
    const char *keyword; // that each argument must have; if NULL, they go by position
    bool iterates;
} Builtin;

static const Builtin builtins[] = {
    {NODE_FUNCTION, "raise_exception", .run = raise_exception, .least_arguments = 1,
     .most_arguments = 1},
    {NODE_FUNCTION, "strftime_now", .run = strftime_now, .least_arguments = 1, .most_arguments = 1},
    {NODE_METHOD, "strip", .run = strip},
    {NODE_FILTER, "trim", .run = trim},
    {NODE_FILTER, "length", .run = length_of},
    {NODE_FILTER, "list", .run = to_list, .iterates = true},
    {NODE_FILTER, "join", .run = join_items, .most_arguments = 1, .iterates = true},
    {NODE_FILTER, "select", .run = select_items, .most_arguments = 2, .iterates = true},
    {NODE_FILTER, "reject", .run = reject_items, .most_arguments = 2, .iterates = true},
    {NODE_FILTER, "tojson", .run = to_json, .most_arguments = 1, .keyword = "indent"},
    {NODE_TEST, "defined", .run = test_defined},
    {NODE_TEST, "none", .run = test_none},
    {NODE_TEST, "string", .run = test_string},
    {NODE_TEST, "mapping", .run = test_mapping},
    {NODE_TEST, "iterable", .run = test_iterable},
    {NODE_TEST, "equalto", .run = test_equal, .least_arguments = 1, .most_arguments = 1},
};

static const Builtin *find_builtin(const Call *call) {
    for (size_t i = 0; i < COUNT_OF(builtins); i++)
        if (builtins[i].kind == call->kind && strcmp(builtins[i].name, call->name) == 0)
            return &builtins[i];
    return NULL;
}

static bool takes_arguments(const Builtin *builtin, const Call *call) {
    for (int i = 0; i < call->count; i++) {
        const char *given = call->keywords[i], *wanted = builtin->keyword;
        if (strcmp(given ? given : "", wanted ? wanted : "") != 0)
            return false;
    }
    return call->count >= builtin->least_arguments && call->count <= builtin->most_arguments;
}

bool jinja_call_iterates(const Call *call) {
    const Builtin *builtin = find_builtin(call);
    return builtin && builtin->iterates;
}

json_t *jinja_call(Renderer *r, const Call *call) {
    static const char *const kinds[] = {[NODE_FUNCTION] = "function",
                                        [NODE_METHOD] = "method",
                                        [NODE_FILTER] = "filter",
                                        [NODE_TEST] = "test"};
    const Builtin *builtin = find_builtin(call);
    if (builtin && takes_arguments(builtin, call))
        return builtin->run(r, call);
    return render_refuse(r, "the %s '%s' is not supported%s", kinds[call->kind], call->name,
                         builtin ? " with these arguments" : "");
}
