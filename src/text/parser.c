#include "text/parser.h"

#include "text/source.h"

#include <string.h>
#include <strings.h>

typedef struct Job {
    Parser parser;
    Origin origin;
    void (*parse)(Parser *parser, void *closure);
    void *closure;
} Job;

static const Source *share_source(Builder *builder, const Source *source) {
    ENTER(&builder->arena, NULL);
    return builder_add_source(builder, *source);
}

static const Source *open_origin(Arena *arena, Origin origin) {
    if (origin.is_file && !origin.name)
        fail(arena, (Where){0}, "the path to load is NULL");
    if (origin.is_file)
        return load_source(arena, origin.name);
    if (!origin.bytes && origin.length)
        fail(arena, (Where){0}, "the text to parse is NULL");
    return make_source(arena, origin.name ? origin.name : "text", origin.bytes, origin.length);
}

static void run_job(void *closure) {
    Job *job = closure;
    Parser *parser = &job->parser;
    Source source = *open_origin(parser->arena, job->origin);
    source.call_line = job->origin.call_line;
    if (source.call_line) // one line of C may make many formulas
        source.key = format(parser->arena, "formula %d", ++parser->builder->serial);
    const Source *shared = share_source(parser->builder, &source);
    if (!shared)
        arena_abandon(parser->arena, out_of_memory);
    parser->lexer = start_lexer(parser->arena, shared, job->origin.insertions);
    job->parse(parser, job->closure);
}

void run_parser(Builder *builder, Origin origin, void (*parse)(Parser *parser, void *closure),
                void *closure) {
    if (builder->arena.error)
        return;
    Arena scratch = {0};
    Job job = {{.arena = &scratch, .builder = builder}, origin, parse, closure};
    if (!attempt(&scratch, run_job, &job))
        builder_set_error(builder, arena_error(&scratch, 0));
    arena_free(&scratch);
}

void check_builder(Parser *parser) {
    Arena *arena = &parser->builder->arena;
    if (!arena->error)
        return;
    if (parser->note && arena->error != out_of_memory) {
        SchError error = arena_error(arena, 0);
        error.message = format(parser->arena, "%s%s", error.message, parser->note);
        arena->error = NULL;
        builder_set_error(parser->builder, error);
    }
    arena_abandon(parser->arena, arena->error);
}

bool next_statement(Parser *parser) {
    check_builder(parser);
    if (parser->token && parser->token->kind != TOKEN_END)
        fail_expecting(parser, "the end of the line");
    bool has_statement = read_statement(&parser->lexer);
    parser->token = parser->lexer.tokens.items;
    return has_statement;
}

SchWhere place_of(const Token *token) {
    return (SchWhere){token->where.source->key, token->where.line, token->where.column};
}

bool is_token(const Token *token, const char *text) {
    return !token->is_inserted && strcmp(token->text, text) == 0;
}

const Token *accept_token(Parser *parser, const char *text) {
    return is_token(parser->token, text) ? parser->token++ : NULL;
}

const Token *expect_token(Parser *parser, const char *text) {
    if (!is_token(parser->token, text))
        fail_expecting(parser, format(parser->arena, "'%s'", text));
    return parser->token++;
}

const Token *expect_name(Parser *parser, const char *what) {
    if (parser->token->kind != TOKEN_NAME)
        fail_expecting(parser, what);
    return parser->token++;
}

void fail_expecting(Parser *parser, const char *what) {
    const Token *found = parser->token;
    if (found->kind == TOKEN_END)
        fail(parser->arena, found->where, "expected %s, but the line ends", what);
    fail(parser->arena, found->where, "expected %s, but found '%s'", what, found->text);
}

bool has_item(Parser *parser, int position, const char *closer) {
    if (position > 0 && !accept_token(parser, ",") && !is_token(parser->token, closer))
        fail_expecting(parser, format(parser->arena, "',' or '%s'", closer));
    return !accept_token(parser, closer);
}

// Suggestions

enum { MAX_LISTED_CHOICES = 20 };

// Whether at most `edits` insertions, deletions, replacements and swaps turn `a` into `b`.
static bool is_within(const char *a, const char *b, int edits) {
    for (; *a && *a == *b; a++)
        b++;
    if (!*a || !*b)
        return strlen(a) + strlen(b) <= (size_t)edits;
    if (edits == 0)
        return false;
    bool is_swap = a[0] == b[1] && a[1] == b[0];
    return is_within(a + 1, b + 1, edits - 1) || is_within(a + 1, b, edits - 1) ||
           is_within(a, b + 1, edits - 1) || (is_swap && is_within(a + 2, b + 2, edits - 1));
}

const char *find_near_miss(const char *name, NameList choices) {
    for (int i = 0; i < choices.count; i++)
        if (strcasecmp(name, choices.items[i]) == 0)
            return choices.items[i];
    // Every short name is close to every other.
    int most_edits = strlen(name) < 3 ? 0 : strlen(name) < 6 ? 1 : 2;
    for (int edits = 1; edits <= most_edits; edits++)
        for (int i = 0; i < choices.count; i++)
            if (is_within(name, choices.items[i], edits))
                return choices.items[i];
    return NULL;
}

const char *suggest(Arena *arena, const char *name, NameList choices, const char *plural) {
    const char *near_miss = find_near_miss(name, choices);
    if (near_miss)
        return format(arena, "\n  help: did you mean '%s'?", near_miss);
    bool is_cut = choices.count > MAX_LISTED_CHOICES;
    choices.count = is_cut ? MAX_LISTED_CHOICES : choices.count;
    return format(arena, "\n  help: %s: %s%s", plural, join_names(arena, choices),
                  is_cut ? ", ..." : "");
}
