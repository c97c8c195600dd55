// Runs a parsed template. The first error is kept, and what is evaluated after it is undefined.

#include "chat/jinja_calls.h"

#include <stdlib.h>

// Operations

static json_t *contains(Renderer *r, const json_t *whole, const json_t *part) {
    Text text = string_text(whole), wanted = string_text(part);
    if (json_is_string(whole) && json_is_string(part))
        return json_boolean(wanted.length == 0 || text_find(text, 0, wanted) < text.length);
    if (json_is_object(whole) && json_is_string(part))
        return json_boolean(json_object_get(whole, wanted.bytes));
    if (whole && !json_is_array(whole))
        return refuse_operands(r, "apply 'in' to", part, whole);
    for (size_t i = 0; i < json_array_size(whole); i++)
        if (are_equal(r, json_array_get(whole, i), part))
            return json_true();
    return json_false();
}

static json_t *join(Renderer *r, const json_t *a, const json_t *b) {
    TextBuffer both = {0};
    buffer_append(&both, as_text(r, a));
    buffer_append(&both, as_text(r, b));
    json_t *result = make_string(r, buffer_text(&both));
    free(both.bytes);
    return result;
}

static json_t *calculate(Renderer *r, NodeKind kind, const json_t *a, const json_t *b) {
    if (kind == NODE_ADD && json_is_string(a) && json_is_string(b))
        return join(r, a, b);
    if (!is_number(a) || !is_number(b))
        return refuse_operands(r, kind == NODE_ADD ? "add" : "calculate with", a, b);
    json_int_t x = number(a), y = number(b);
    if (kind == NODE_REMAINDER && y == 0)
        return render_refuse(r, "division by zero");
    json_int_t result = kind == NODE_ADD ? x + y : kind == NODE_SUBTRACT ? x - y : (x % y + y) % y;
    if (result < INT32_MIN || result > INT32_MAX)
        return render_refuse(r, "integers beyond 32 bits are not supported");
    return render_keep(r, json_integer(result));
}

static json_t *compare(Renderer *r, const json_t *low, const json_t *high, bool or_equal) {
    if (!is_number(low) || !is_number(high))
        return refuse_operands(r, "order", low, high);
    return json_boolean(number(low) < number(high) + or_equal);
}

static json_t *index_into(Renderer *r, const json_t *subject, const json_t *key) {
    if (json_is_array(subject) && is_number(key)) {
        json_int_t from = number(key) < 0 ? (json_int_t)json_array_size(subject) : 0;
        return json_array_get(subject, (size_t)(from + number(key)));
    }
    if (!json_is_object(subject) || !json_is_string(key))
        return render_refuse(r, "cannot index %s with %s", value_type_name(subject),
                             value_type_name(key));
    json_t *member = json_object_get(subject, json_string_value(key));
    bool is_loop = json_object_get(subject, "index0");
    return member || !is_loop
               ? member
               : render_refuse(r, "'loop.%s' is not supported", json_string_value(key));
}

static size_t clamp_bound(const json_t *bound, size_t size, size_t absent) {
    if (!is_number(bound))
        return absent;
    json_int_t place = number(bound) + (number(bound) < 0 ? (json_int_t)size : 0);
    return place < 0 ? 0 : (size_t)place < size ? (size_t)place : size;
}

static json_t *slice(Renderer *r, const json_t *list, const json_t *start, const json_t *end) {
    if (!json_is_array(list))
        return refuse_operand(r, "slice", list);
    if (!(is_number(start) || json_is_null(start)) || !(is_number(end) || json_is_null(end)))
        return refuse_operands(r, "slice between", start, end);
    size_t size = json_array_size(list);
    json_t *result = render_keep(r, json_array());
    for (size_t i = clamp_bound(start, size, 0); i < clamp_bound(end, size, size); i++)
        json_array_append(result, json_array_get(list, i));
    return result;
}

static json_t *apply(Renderer *r, NodeKind kind, json_t *a, json_t *b, json_t *c) {
    switch (kind) {
    case NODE_NOT:
        return json_boolean(!is_truthy(a));
    case NODE_EQUAL:
    case NODE_NOT_EQUAL:
        return json_boolean(are_equal(r, a, b) == (kind == NODE_EQUAL));
    case NODE_LESS:
    case NODE_LESS_EQUAL:
        return compare(r, a, b, kind == NODE_LESS_EQUAL);
    case NODE_GREATER:
    case NODE_GREATER_EQUAL:
        return compare(r, b, a, kind == NODE_GREATER_EQUAL);
    case NODE_IN:
        return contains(r, b, a);
    case NODE_JOIN:
        return join(r, a, b);
    case NODE_INDEX:
        return index_into(r, a, b);
    case NODE_SLICE:
        return slice(r, a, b, c);
    default:
        return calculate(r, kind, a, b);
    }
}

// Expressions

static json_t *evaluate(Renderer *r, const Node *node);

static json_t *look_up(const Scope *scope, const char *name) {
    json_t *value = json_object_get(scope->variables, name);
    return value || !scope->outer ? value : look_up(scope->outer, name);
}

// Lists do not nest, so that comparing or freeing one never recurses far.
static json_t *make_list(Renderer *r, const Node *items) {
    json_t *list = render_keep(r, json_array());
    for (const Node *item = items; item; item = item->next) {
        json_t *value = evaluate(r, item);
        if (!value || json_is_array(value) || is_function(value))
            return refuse_operand(r, "make a list that holds", value);
        json_array_append(list, value);
    }
    return list;
}

// For a place that goes through a list once, where the result of a lazy filter may stand too.
static json_t *evaluate_items(Renderer *r, const Node *node);

static json_t *evaluate_call(Renderer *r, const Node *node, bool is_iterated) {
    Call call = {node->kind, json_string_value(node->value), .is_iterated = is_iterated};
    call.subject = (jinja_call_iterates(&call) ? evaluate_items : evaluate)(r, node->a);
    for (const Node *argument = node->b; argument; argument = argument->next) {
        if (call.count == MAX_ARGUMENTS)
            return render_refuse(r, "'%s' has more than %d arguments", call.name, MAX_ARGUMENTS);
        bool is_keyword = argument->kind == NODE_KEYWORD;
        call.keywords[call.count] = is_keyword ? json_string_value(argument->value) : NULL;
        call.arguments[call.count++] = evaluate(r, is_keyword ? argument->a : argument);
    }
    r->line = node->line;
    return r->failed ? NULL : jinja_call(r, &call);
}

static json_t *evaluate_items(Renderer *r, const Node *node) {
    return node && node->kind == NODE_FILTER ? evaluate_call(r, node, true) : evaluate(r, node);
}

static json_t *compute(Renderer *r, const Node *node) {
    if (node->kind == NODE_CONSTANT)
        return node->value;
    if (node->kind == NODE_VARIABLE)
        return look_up(r->scope, json_string_value(node->value));
    if (node->kind == NODE_LIST)
        return make_list(r, node->a);
    if (node->kind == NODE_FUNCTION || node->kind == NODE_METHOD || node->kind == NODE_FILTER ||
        node->kind == NODE_TEST)
        return evaluate_call(r, node, false);
    if (node->kind == NODE_UNSUPPORTED) {
        r->line = node->line;
        return render_refuse(r, "%s is not supported", json_string_value(node->value));
    }
    json_t *a = evaluate(r, node->a);
    if (node->kind == NODE_CHOICE)
        return evaluate(r, is_truthy(a) ? node->b : node->c);
    if (node->kind == NODE_OR || node->kind == NODE_AND)
        return is_truthy(a) == (node->kind == NODE_OR) ? a : evaluate(r, node->b);
    json_t *b = node->b ? evaluate(r, node->b) : json_null();
    json_t *c = node->c ? evaluate(r, node->c) : json_null();
    r->line = node->line;
    return r->failed ? NULL : apply(r, node->kind, a, b, c);
}

static json_t *evaluate(Renderer *r, const Node *node) {
    json_t *value = node && !r->failed ? compute(r, node) : NULL;
    size_t size = json_string_length(value) + json_array_size(value) * sizeof value;
    return render_spend(r, WORK_PER_VALUE + size) ? value : NULL;
}

// Statements

static void run(Renderer *r, const Node *body);

// What an iteration sets is forgotten when it ends.
static void run_loop(Renderer *r, const Node *loop, const json_t *list) {
    if (list && !json_is_array(list))
        refuse_operand(r, "loop over", list);
    int count = (int)json_array_size(list);
    for (int i = 0; i < count && render_spend(r, WORK_PER_ITERATION); i++) {
        Scope scope = {json_pack("{s{si si si sb sb}}", "loop", "index0", i, "index", i + 1,
                                 "length", count, "first", i == 0, "last", i == count - 1),
                       r->scope};
        json_object_set(scope.variables, json_string_value(loop->value),
                        json_array_get(list, (size_t)i));
        r->scope = &scope;
        run(r, loop->b);
        r->scope = scope.outer;
        json_decref(scope.variables);
    }
}

static void run(Renderer *r, const Node *body) {
    for (const Node *node = body; node && !r->failed; node = node->next) {
        r->line = node->line;
        json_t *value = (node->kind == NODE_FOR ? evaluate_items : evaluate)(r, node->a);
        if (node->kind == NODE_PRINT)
            buffer_append(&r->output, as_text(r, value));
        else if (node->kind == NODE_IF)
            run(r, is_truthy(value) ? node->b : node->c);
        else if (node->kind == NODE_FOR)
            run_loop(r, node, value);
        else if (value)
            json_object_set(r->scope->variables, json_string_value(node->value), value);
        else
            refuse_operand(r, "set a variable to", value);
    }
}

char *jinja_render(const JinjaTemplate *jinja, json_t *variables, Error *error) {
    Scope globals = {jinja_functions(), NULL};
    Renderer r = {&(Scope){variables, &globals}, json_array(), .error = error};
    buffer_append(&r.output, text_of(""));
    run(&r, jinja->body);
    json_decref(r.values);
    json_decref(globals.variables);
    if (!r.failed)
        return r.output.bytes;
    free(r.output.bytes);
    return NULL;
}
