// The state of a rendering, and its values, which behave as Python's do.

#ifndef GPT_JINJA_VALUES_H
#define GPT_JINJA_VALUES_H

#include "chat/jinja_tree.h"

// Work is counted in bytes made or examined, which bounds both time and memory.
enum { MAX_WORK = 1 << 27, WORK_PER_VALUE = 64, WORK_PER_ITERATION = 1024 };

typedef struct Scope {
    json_t *variables;
    const struct Scope *outer;
} Scope;

typedef struct Renderer {
    const Scope *scope;
    json_t *values; // owns everything that is computed
    TextBuffer output;
    size_t work;
    int line;
    bool failed;
    Error *error;
} Renderer;

// These keep the first error, and return NULL.
__attribute__((format(printf, 2, 3))) json_t *render_refuse(Renderer *r, const char *format, ...);
// "cannot ACTION a list", for example.
json_t *refuse_operand(Renderer *r, const char *action, const json_t *a);
json_t *refuse_operands(Renderer *r, const char *action, const json_t *a, const json_t *b);

// Counts the work, and returns whether the rendering may go on.
bool render_spend(Renderer *r, size_t work);

// Takes over the reference. The value lasts until the rendering ends.
json_t *render_keep(Renderer *r, json_t *value);
json_t *make_string(Renderer *r, Text text);

// Templates have no floats, so a JSON real stands for a function that is named but not called.
static inline bool is_function(const json_t *value) {
    return json_is_real(value);
}

// As in Python, a boolean is a number.
static inline bool is_number(const json_t *value) {
    return json_is_integer(value) || json_is_boolean(value);
}

static inline json_int_t number(const json_t *value) {
    return json_is_true(value) ? 1 : json_integer_value(value);
}

// Such as "a string".
const char *value_type_name(const json_t *value);
bool is_truthy(const json_t *value);
// As it is printed. Refuses a list or a mapping.
Text as_text(Renderer *r, const json_t *value);
bool are_equal(Renderer *r, const json_t *a, const json_t *b);

#endif
