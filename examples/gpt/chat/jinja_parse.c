// Parses a template by recursive descent, straight from its characters. The first error is kept and
// moves the cursor to the end, so every loop stops and callers need not check.

#include "chat/jinja_tree.h"
#include "support/utf8.h"

#include <ctype.h>
#include <stdlib.h>
#include <string.h>

enum { MAX_DEPTH = 100 };

typedef struct Parser {
    JinjaTemplate *jinja;
    const char *start, *at; // The source ends in its only NUL.
    const char *counted;    // `line` is the line of this place
    int line, depth;
    bool failed;
    Error *error;
} Parser;

static int current_line(Parser *p) {
    for (; p->counted < p->at; p->counted++)
        p->line += *p->counted == '\n';
    return p->line;
}

static void refuse(Parser *p, const char *before, Text subject, const char *after) {
    if (!p->failed)
        error_set(p->error, "line %d: %s'%.*s'%s", current_line(p), before, (int)subject.length,
                  subject.bytes, after);
    p->failed = true;
    p->at += strlen(p->at);
}

static void refuse_feature(Parser *p, const char *kind, Text name) {
    refuse(p, kind, name, " is not supported");
}

static void refuse_syntax(Parser *p, const char *wanted) {
    if (*p->at == '\0') {
        refuse(p, "the template ends where it needs ", text_of(wanted), "");
        return;
    }
    size_t length = strcspn(p->at, "\n");
    refuse(p, "the syntax at ", (Text){p->at, length < 24 ? length : 24},
           " is wrong or not supported");
}

static void refuse_depth(Parser *p) {
    if (!p->failed)
        error_set(p->error, "line %d: nesting is deeper than %d", current_line(p), MAX_DEPTH);
    p->failed = true;
    p->at += strlen(p->at);
}

static Node *make(Parser *p, NodeKind kind, Node *a, Node *b, Node *c) {
    Node *node = allocate(1, sizeof *node);
    *node = (Node){kind, current_line(p), .a = a, .b = b, .c = c, .older = p->jinja->newest};
    Node *operands[] = {a, b, c};
    for (size_t i = 0; i < COUNT_OF(operands); i++)
        for (const Node *below = operands[i]; below; below = below->next)
            if (below->height >= node->height)
                node->height = below->height + 1;
    if (node->height > MAX_DEPTH)
        refuse_depth(p);
    return p->jinja->newest = node;
}

static Node *make_unary(Parser *p, NodeKind kind, Node *a) {
    return make(p, kind, a, NULL, NULL);
}

static Node *make_constant(Parser *p, json_t *value) {
    Node *node = make_unary(p, NODE_CONSTANT, NULL);
    node->value = value;
    return node;
}

static json_t *string_of(Text text) {
    return json_stringn_nocheck(text.bytes, text.length);
}

static Node *make_named(Parser *p, NodeKind kind, Text name, Node *a, Node *b) {
    Node *node = make(p, kind, a, b, NULL);
    node->value = string_of(name);
    return node;
}

// Every cycle of the grammar passes through here.
static Node *descend(Parser *p, Node *parse(Parser *)) {
    if (++p->depth > MAX_DEPTH)
        refuse_depth(p);
    Node *node = p->failed ? NULL : parse(p);
    p->depth--;
    return node;
}

// Tokens

static bool is_name_character(char c) {
    return isalnum((unsigned char)c) || c == '_';
}

static bool starts_with(const char *s, const char *prefix) {
    return strncmp(s, prefix, strlen(prefix)) == 0;
}

static bool looks_at(Parser *p, const char *token) {
    while (isspace((unsigned char)*p->at))
        p->at++;
    return starts_with(p->at, token) &&
           !(is_name_character(token[0]) && is_name_character(p->at[strlen(token)]));
}

static bool at_tag_end(Parser *p) {
    return looks_at(p, "%}") || looks_at(p, "-%}") || looks_at(p, "+%}") || looks_at(p, "-}}");
}

static bool take(Parser *p, const char *token) {
    if (at_tag_end(p) || !looks_at(p, token))
        return false;
    p->at += strlen(token);
    return true;
}

static void expect(Parser *p, const char *token) {
    if (!take(p, token))
        refuse_syntax(p, token);
}

static Text take_name(Parser *p) {
    looks_at(p, "");
    Text name = {p->at, 0};
    while (is_name_character(name.bytes[name.length]))
        name.length++;
    if (name.length == 0 || isdigit((unsigned char)name.bytes[0]))
        refuse_syntax(p, "a name");
    else
        p->at += name.length;
    return name;
}

static bool is_name(Text name, const char *wanted) {
    return texts_equal(name, text_of(wanted));
}

// Expressions

static Node *parse_choice(Parser *p);

static Node *parse_expression(Parser *p) {
    return descend(p, parse_choice);
}

static Node *parse_string(Parser *p) {
    static const char escapes[] = "nrt\\'\"", meanings[] = "\n\r\t\\'\"";
    const char quote[] = {*p->at++, '\0'};
    TextBuffer text = {0};
    while (*p->at && *p->at != quote[0]) {
        const char *character = p->at++;
        if (*character == '\\' && *p->at) {
            const char *escape = strchr(escapes, *p->at++);
            if (escape)
                character = &meanings[escape - escapes];
            else
                refuse_feature(p, "the escape ", (Text){character, 2});
        }
        buffer_append(&text, (Text){character, 1});
    }
    expect(p, quote);
    Node *node = make_constant(p, string_of(buffer_text(&text)));
    free(text.bytes);
    return node;
}

static Node *parse_integer(Parser *p) {
    char *end;
    long long value = strtoll(p->at, &end, 10);
    if (value > INT32_MAX || value < INT32_MIN || *end == '.' || is_name_character(*end))
        refuse_syntax(p, "an integer");
    else
        p->at = end;
    return make_constant(p, json_integer(value));
}

// Items with commas between them, up to and with the closing bracket.
static Node *parse_items(Parser *p, Node *parse_item(Parser *), const char *closing) {
    Node *items = NULL, **end = &items;
    while (!looks_at(p, closing) && (*end = parse_item(p))) {
        end = &(*end)->next;
        if (!take(p, ","))
            break;
    }
    expect(p, closing);
    return items;
}

static Node *parse_parenthesized(Parser *p) {
    Node *node = parse_expression(p);
    expect(p, ")");
    return node;
}

static Node *parse_argument(Parser *p) {
    looks_at(p, "");
    const char *after = p->at;
    while (is_name_character(*after))
        after++;
    after += strspn(after, " \t\n");
    if (after[0] != '=' || after[1] == '=')
        return parse_expression(p);
    Text name = take_name(p);
    expect(p, "=");
    return make_named(p, NODE_KEYWORD, name, parse_expression(p), NULL);
}

// Those in parentheses, if any follow.
static Node *parse_arguments(Parser *p) {
    return take(p, "(") ? parse_items(p, parse_argument, ")") : NULL;
}

static Node *parse_name(Parser *p) {
    Text name = take_name(p);
    if (is_name(name, "true") || is_name(name, "True"))
        return make_constant(p, json_true());
    if (is_name(name, "false") || is_name(name, "False"))
        return make_constant(p, json_false());
    if (is_name(name, "none") || is_name(name, "None"))
        return make_constant(p, json_null());
    if (looks_at(p, "("))
        return make_named(p, NODE_FUNCTION, name, NULL, parse_arguments(p));
    return make_named(p, NODE_VARIABLE, name, NULL, NULL);
}

static Node *parse_primary(Parser *p) {
    if (looks_at(p, "'") || looks_at(p, "\""))
        return parse_string(p);
    if (isdigit((unsigned char)p->at[*p->at == '-']))
        return parse_integer(p);
    if (take(p, "["))
        return make_unary(p, NODE_LIST, parse_items(p, parse_expression, "]"));
    return take(p, "(") ? parse_parenthesized(p) : parse_name(p);
}

static Node *parse_subscript(Parser *p, Node *subject) {
    Node *start = looks_at(p, ":") ? NULL : parse_expression(p);
    bool is_slice = take(p, ":");
    Node *end = is_slice && !looks_at(p, "]") ? parse_expression(p) : NULL;
    expect(p, "]");
    return make(p, is_slice ? NODE_SLICE : NODE_INDEX, subject, start, end);
}

static Node *parse_attribute(Parser *p, Node *subject) {
    Text name = take_name(p);
    if (looks_at(p, "("))
        return make_named(p, NODE_METHOD, name, subject, parse_arguments(p));
    return make(p, NODE_INDEX, subject, make_constant(p, string_of(name)), NULL);
}

static Node *parse_filter(Parser *p, Node *subject) {
    Text name = take_name(p);
    return make_named(p, NODE_FILTER, name, subject, parse_arguments(p));
}

static Node *parse_test(Parser *p, Node *subject) {
    bool is_negated = take(p, "not");
    Text name = take_name(p);
    Node *test = make_named(p, NODE_TEST, name, subject, parse_arguments(p));
    return is_negated ? make_unary(p, NODE_NOT, test) : test;
}

static Node *parse_operand(Parser *p) {
    Node *node = parse_primary(p);
    for (bool is_index; (is_index = take(p, "[")) || take(p, ".");)
        node = is_index ? parse_subscript(p, node) : parse_attribute(p, node);
    for (bool is_filter; (is_filter = take(p, "|")) || take(p, "is");)
        node = is_filter ? parse_filter(p, node) : parse_test(p, node);
    return node;
}

// From the loosest binding to the tightest.
typedef enum Level { OR, AND, NOT, COMPARISON, SUM, JOIN, PRODUCT, OPERAND } Level;

static const struct {
    const char *token;
    Level level;
    NodeKind kind;
} operators[] = {
    {"or", OR, NODE_OR},
    {"and", AND, NODE_AND},
    {"==", COMPARISON, NODE_EQUAL},
    {"!=", COMPARISON, NODE_NOT_EQUAL},
    {"<=", COMPARISON, NODE_LESS_EQUAL},
    {">=", COMPARISON, NODE_GREATER_EQUAL},
    {"<", COMPARISON, NODE_LESS},
    {">", COMPARISON, NODE_GREATER},
    {"in", COMPARISON, NODE_IN},
    {"+", SUM, NODE_ADD},
    {"-", SUM, NODE_SUBTRACT},
    {"~", JOIN, NODE_JOIN},
    {"%", PRODUCT, NODE_REMAINDER},
};

static bool take_operator(Parser *p, Level level, NodeKind *kind) {
    for (size_t i = 0; i < COUNT_OF(operators); i++) {
        if (operators[i].level == level && take(p, operators[i].token)) {
            *kind = operators[i].kind;
            return true;
        }
    }
    return false;
}

static Node *parse_negation(Parser *p);

static Node *parse_level(Parser *p, Level level) {
    if (level == OPERAND)
        return parse_operand(p);
    if (level == NOT && take(p, "not"))
        return make_unary(p, NODE_NOT, descend(p, parse_negation));
    Node *node = parse_level(p, level + 1);
    if (level == COMPARISON && take(p, "not")) {
        expect(p, "in");
        return make_unary(p, NODE_NOT, make(p, NODE_IN, node, parse_level(p, SUM), NULL));
    }
    for (NodeKind kind; take_operator(p, level, &kind);) {
        node = make(p, kind, node, parse_level(p, level + 1), NULL);
        if (level == COMPARISON) // a < b < c is not (a < b) < c, and so is left to be refused.
            break;
    }
    return node;
}

static Node *parse_negation(Parser *p) {
    return parse_level(p, NOT);
}

static Node *parse_choice(Parser *p) {
    Node *node = parse_level(p, OR);
    if (!take(p, "if"))
        return node;
    Node *condition = parse_level(p, OR);
    return make(p, NODE_CHOICE, condition, node, take(p, "else") ? parse_expression(p) : NULL);
}

// Statements

// `ending` is "%}", "}}" or "#}". A "-" before it takes all the space that follows.
static void close_tag(Parser *p, const char *ending) {
    bool is_block = ending[0] != '}';
    bool takes_space = looks_at(p, "-"), keeps_newline = is_block && looks_at(p, "+");
    const char *rest = p->at + (takes_space || keeps_newline);
    if (!starts_with(rest, ending)) {
        refuse_syntax(p, ending);
        return;
    }
    p->at = rest + strlen(ending);
    if (takes_space)
        p->at = trim_start(text_of(p->at)).bytes;
    else if (is_block && !keeps_newline && *p->at == '\n')
        p->at++;
}

// The text up to the next tag, less the space that the tag takes.
static Text take_text(Parser *p) {
    const char *start = p->at;
    while (*p->at && !(p->at[0] == '{' && p->at[1] && strchr("{%#", p->at[1])))
        p->at++;
    Text text = {start, (size_t)(p->at - start)};
    if (*p->at == '\0' || p->at[2] == '+')
        return text;
    if (p->at[2] == '-')
        return trim_end(text);
    size_t line = text.length;
    while (line > 0 && start[line - 1] != '\n')
        line--;
    bool starts_line = start + line == p->start || (start + line)[-1] == '\n';
    bool is_indented = starts_line && trim_start(text_slice(text, line, text.length)).length == 0;
    return is_indented && p->at[1] != '{' ? text_slice(text, 0, line) : text;
}

static void skip_comment(Parser *p) {
    const char *end = strstr(p->at, "#}");
    if (!end)
        p->at += strlen(p->at);
    else
        p->at = end > p->at && (end[-1] == '-' || end[-1] == '+') ? end - 1 : end;
    close_tag(p, "#}");
}

static Node *parse_body(Parser *p);

static Node *close_tag_and_parse_body(Parser *p) {
    close_tag(p, "%}");
    return descend(p, parse_body);
}

static void end_block(Parser *p, const char *keyword) {
    expect(p, keyword);
    close_tag(p, "%}");
}

static Node *parse_if(Parser *p) {
    Node *condition = parse_level(p, OR);
    Node *body = close_tag_and_parse_body(p);
    if (take(p, "elif"))
        return make(p, NODE_IF, condition, body, descend(p, parse_if));
    Node *otherwise = take(p, "else") ? close_tag_and_parse_body(p) : NULL;
    end_block(p, "endif");
    return make(p, NODE_IF, condition, body, otherwise);
}

static Node *parse_for(Parser *p) {
    Text name = take_name(p);
    bool unpacks = looks_at(p, ",");
    while (take(p, ","))
        take_name(p);
    expect(p, "in");
    Node *list = parse_level(p, OR);
    if (unpacks)
        list =
            make_named(p, NODE_UNSUPPORTED, text_of("a loop with several variables"), NULL, NULL);
    Node *node = make_named(p, NODE_FOR, name, list, close_tag_and_parse_body(p));
    end_block(p, "endfor");
    return node;
}

static Node *parse_set(Parser *p) {
    Text name = take_name(p);
    expect(p, "=");
    Node *node = make_named(p, NODE_SET, name, parse_expression(p), NULL);
    close_tag(p, "%}");
    return node;
}

// NULL at a keyword that ends a body.
static Node *parse_statement(Parser *p) {
    if (looks_at(p, "elif") || looks_at(p, "else") || looks_at(p, "endif") || looks_at(p, "endfor"))
        return NULL;
    Text keyword = take_name(p);
    if (is_name(keyword, "if"))
        return parse_if(p);
    if (is_name(keyword, "for"))
        return parse_for(p);
    if (is_name(keyword, "set"))
        return parse_set(p);
    refuse_feature(p, "the statement ", keyword);
    return NULL;
}

// Stops at the end of the template, or inside the tag that ends the body.
static Node *parse_body(Parser *p) {
    Node *body = NULL;
    for (Node **end = &body;;) {
        *end = make_unary(p, NODE_PRINT, make_constant(p, string_of(take_text(p))));
        end = &(*end)->next;
        if (*p->at == '\0')
            return body;
        char kind = p->at[1];
        p->at += p->at[2] == '-' || p->at[2] == '+' ? 3 : 2;
        if (kind == '#') {
            skip_comment(p);
            continue;
        }
        *end = kind == '%' ? parse_statement(p) : make_unary(p, NODE_PRINT, parse_expression(p));
        if (!*end)
            return body;
        if (kind == '{')
            close_tag(p, "}}");
        end = &(*end)->next;
    }
}

// Jinja reads every kind of line end as "\n", and drops the last.
static char *normalize_lines(Text source) {
    char *result = allocate(source.length + 1, 1), *end = result;
    for (size_t i = 0; i < source.length; i++) {
        if (source.bytes[i] == '\r')
            *end++ = '\n';
        else if (source.bytes[i] != '\n' || i == 0 || source.bytes[i - 1] != '\r')
            *end++ = source.bytes[i];
    }
    if (end > result && end[-1] == '\n')
        end[-1] = '\0';
    return result;
}

JinjaTemplate *jinja_parse(Text source, Error *error) {
    if (source.length > JINJA_MAX_SOURCE) {
        error_set(error, "a template must have at most %d bytes", JINJA_MAX_SOURCE);
        return NULL;
    }
    if (!require_text_file(source, error))
        return NULL;
    JinjaTemplate *jinja = allocate(1, sizeof *jinja);
    char *text = normalize_lines(source);
    Parser p = {jinja, text, text, text, .line = 1, .error = error};
    jinja->body = parse_body(&p);
    if (*p.at != '\0')
        refuse(&p, "", take_name(&p), " belongs to no block");
    free(text);
    if (!p.failed)
        return jinja;
    jinja_free(jinja);
    return NULL;
}

void jinja_free(JinjaTemplate *jinja) {
    for (Node *node = jinja ? jinja->newest : NULL, *older; node; node = older) {
        older = node->older;
        json_decref(node->value);
        free(node);
    }
    free(jinja);
}
