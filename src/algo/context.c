// Contexts, and the checks that every builder function makes of its arguments.

#include "algo/builder.h"

#include <stdlib.h>
#include <string.h>

// The stand-in pipeline comes with the context, so that it exists even when memory has run out.
typedef struct Allocation {
    SchContext context;
    Pipeline failed_pipeline;
} Allocation;

SchContext *sch_context_new(void) {
    Allocation *both = calloc(1, sizeof(Allocation));
    if (!both)
        return NULL;
    both->failed_pipeline = (Pipeline){.context = &both->context, .name = "pipeline"};
    both->context.failed_pipeline = &both->failed_pipeline;
    return &both->context;
}

void sch_context_free(SchContext *context) {
    if (context)
        arena_free(&context->builder.arena);
    free(context);
}

SchError sch_context_error_parts(const SchContext *context) {
    if (!context)
        return (SchError){.kind = SCH_ERROR_MEMORY,
                          .message = "there is no context: out of memory, or NULL was passed"};
    return arena_error(&context->builder.arena, SCH_ERROR_ALGORITHM);
}

const char *sch_context_error(const SchContext *context) {
    return sch_context_error_parts(context).message;
}

// A mistake is found before anything is changed, but memory can run out in the middle.
bool sch_context_clear_error(SchContext *context) {
    if (sch_context_error_parts(context).kind == SCH_ERROR_MEMORY)
        return false;
    context->builder.arena.error = NULL;
    return true;
}

const Source *builder_add_source(Builder *builder, Source source) {
    Arena *arena = &builder->arena;
    source.name = format(arena, "%s", source.name);
    source.key = source.key ? format(arena, "%s", source.key) : source.name;
    if (source.text)
        source.text = COPY_ARRAY(arena, char, source.text, strlen(source.text) + 1);
    const Source *copy = COPY_ARRAY(arena, Source, &source, 1);
    map_put_name(arena, &builder->sources, copy->key, copy);
    return copy;
}

Where builder_where(Builder *builder, SchWhere where) {
    if (!where.file)
        return (Where){0};
    if (!map_get_name(&builder->sources, where.file))
        builder_add_source(builder, (Source){.name = where.file});
    return (Where){map_get_name(&builder->sources, where.file), where.line, where.column};
}

void builder_set_error(Builder *builder, SchError error) {
    ENTER_BUILDER(builder, );
    error.message = format(&builder->arena, "%s", error.message);
    error.where.file = error.where.file ? format(&builder->arena, "%s", error.where.file) : NULL;
    arena_note_error(&builder->arena, error);
}

const char *checked_name(Builder *builder, Where where, const char *name, const char *what) {
    static const char word_characters[] =
        "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ_0123456789";
    Arena *arena = &builder->arena;
    if (!name || !*name)
        fail(arena, where, "%s needs a name", what);
    if (strlen(name) > MAX_NAME_LENGTH)
        fail(arena, where, "the name '%.20s...' is longer than %d characters", name,
             MAX_NAME_LENGTH);
    if (name[strspn(name, word_characters)] || (*name >= '0' && *name <= '9'))
        fail(arena, where,
             "'%s' cannot name %s\n"
             "  note: a name is letters, digits and underscores, and does not start with a digit",
             name, what);
    if (is_reserved_word(name))
        fail(arena, where,
             "'%s' cannot name %s\n  note: it is a keyword, a type or a built-in function", name,
             what);
    return format(arena, "%s", name);
}

void check_type(Builder *builder, Where where, Type type) {
    if (!is_public_type(type))
        fail(&builder->arena, where, "%d is not a SchType", (int)type);
}

void check_count(Builder *builder, Where where, const void *items, int count, int limit,
                 const char *what) {
    if (count < 0 || (count > 0 && !items))
        fail(&builder->arena, where, "the array of %s is NULL or has a negative count", what);
    if (count > limit)
        fail(&builder->arena, where, "%d %s are more than the limit of %d", count, what, limit);
}

FuncDecl *own_func(Builder *builder, Where where, SchFunc handle) {
    FuncDecl *func = handle.id;
    if (!func)
        fail(&builder->arena, where, "a SchFunc is null");
    if (&func->context->builder != builder)
        fail(&builder->arena, where, "'%s' belongs to another context", func->name);
    return func;
}

FuncDecl *own_func_with_points(Builder *builder, Where where, SchFunc handle) {
    FuncDecl *func = own_func(builder, where, handle);
    if (func->kind == FUNC_C_FUNCTION)
        fail(&builder->arena, where,
             "'%s' is a C function, not a Func\n  help: define a Func that calls it", func->name);
    return func;
}

static unsigned own_flags(const Term *term) {
    switch (term->kind) {
    case TERM_VAR:
    case TERM_RVAR:
        return TERM_HAS_VARIABLE;
    case TERM_READ:
    case TERM_REGION:
        return TERM_HAS_READ;
    case TERM_REDUCTION:
        return TERM_HAS_REDUCTION;
    default:
        return term->kind == TERM_CALL || term->op == SCH_PRINT ? TERM_HAS_CALL : 0;
    }
}

Term *new_term(Builder *builder, Where where, Term shape) {
    Arena *arena = &builder->arena;
    Term *term = COPY_ARRAY(arena, Term, &shape, 1);
    term->owner = builder;
    term->where = where;
    term->serial = ++builder->serial;
    term->args = COPY_ARRAY(arena, const Term *, shape.args, shape.count);
    term->flags = own_flags(term);
    term->height = 0;
    for (int i = 0; i < term->count; i++) {
        term->flags |= term->args[i]->flags;
        if (term->args[i]->height >= term->height)
            term->height = term->args[i]->height + 1;
    }
    if (term->height > MAX_TERM_HEIGHT)
        fail(arena, where,
             "an expression is nested more than %d deep\n"
             "  help: write a long sum as a reduction, or move part of it into another Func",
             MAX_TERM_HEIGHT);
    return term;
}

bool operand_number(SchOperand operand, Number *number) {
    if (operand.kind == SCH_OPERAND_INT)
        *number = (Number){.integer = operand.as.int_value};
    else if (operand.kind == SCH_OPERAND_UINT)
        *number = (Number){.integer = operand.as.uint_value};
    else if (operand.kind == SCH_OPERAND_FLOAT)
        *number = (Number){.is_float = true, .real = operand.as.float_value};
    else
        return false;
    return true;
}

const Term *operand_term(Builder *builder, Where where, SchOperand operand) {
    Number number;
    if (operand_number(operand, &number))
        return new_term(builder, where,
                        (Term){.kind = TERM_LITERAL, .is_untyped = true, .number = number});
    const Term *term = operand_handle(operand);
    if (!term)
        fail(&builder->arena, where,
             "an operand is missing or a null handle\n"
             "  note: an operation on C numbers alone has no context, and gives a null handle\n"
             "  help: write one of its operands as sch_literal(context, number)");
    if (term->owner != builder && term->owner != builder->context)
        fail(&builder->arena, where, "'%s' belongs to %s", show_term(&builder->arena, term),
             !term->owner->context ? "another context"
             : builder->context    ? "another schedule"
                                   : "a schedule, so an algorithm cannot use it");
    return term;
}

// A read made before its Func was defined, to be the left side, gets its type when it is used.
static const Term *typed_read(Builder *builder, Where where, const Term *read) {
    Arena *arena = &builder->arena;
    const FuncDecl *func = read->func;
    if (!func->types)
        fail(arena, where,
             "'%s' is read before it is defined\n"
             "  note: a pure definition cannot read its own Func; an update or a recurrence can",
             func->name);
    if (read->count != func->rank)
        fail(arena, read->where, "'%s' takes %d %s, not %d", func->name, func->rank,
             func->rank == 1 ? "index" : "indices", read->count);
    if (read->type || func->is_tuple)
        return read;
    Term typed = *read;
    typed.type = func->types[0];
    return new_term(builder, read->where, typed);
}

const Term *operand_value_or_tuple(Builder *builder, Where where, SchOperand operand) {
    const Term *term = operand_term(builder, where, operand);
    if (term->kind == TERM_WINDOW)
        fail(&builder->arena, where, "a window is not a value; it belongs in a shape");
    if (term->kind == TERM_REGION)
        fail(&builder->arena, where, "a region is not a value; it is for an extern stage");
    return term->kind == TERM_READ ? typed_read(builder, where, term) : term;
}

const Term *operand_value(Builder *builder, Where where, SchOperand operand) {
    const Term *term = operand_value_or_tuple(builder, where, operand);
    if (term->kind == TERM_TUPLE)
        fail(&builder->arena, where, "a tuple can only be the whole value of a definition");
    if (term->kind == TERM_READ && term->func->is_tuple)
        fail(&builder->arena, where, "'%s' is a tuple\n  help: choose a member, as in %s[0]",
             term->func->name, show_term(&builder->arena, term));
    return term;
}

const Term *operand_integer(Builder *builder, Where where, SchOperand operand, const char *what) {
    Arena *arena = &builder->arena;
    const Term *term = operand_value(builder, where, operand);
    if (term->is_untyped ? term->number.is_float : !is_integer(term->type))
        fail(arena, where, "%s must be an integer, but '%s' is %s\n  help: cast it, as in i32(...)",
             what, show_term(arena, term), term->is_untyped ? "a float" : type_name(term->type));
    if (term->is_untyped && term->number.integer > INT64_MAX)
        fail(arena, where, "%s must fit in i64, and %s does not", what, show_term(arena, term));
    return term;
}

void check_is_scalar(Builder *builder, Where where, const Term *term, const char *what) {
    if (term->flags)
        fail(&builder->arena, where, "%s may use only literals, sizes and parameters, but '%s' %s",
             what, show_term(&builder->arena, term),
             term->flags & TERM_HAS_REDUCTION ? "has a reduction"
             : term->flags & TERM_HAS_CALL    ? "prints, or calls a C function"
             : term->flags & TERM_HAS_READ    ? "reads a Func or buffer"
                                              : "uses a variable");
}

TermList checked_shape(Builder *builder, Where where, const SchOperand *shape, int rank) {
    check_count(builder, where, shape, rank, SCH_MAX_RANK, "dimensions");
    TermList terms = {0};
    for (int d = 0; d < rank; d++) {
        const Term *handle = operand_handle(shape[d]);
        const Term *term = handle && handle->kind == TERM_WINDOW
                               ? operand_term(builder, where, shape[d])
                               : operand_integer(builder, where, shape[d], "a dimension");
        check_is_scalar(builder, where, term, "a dimension");
        if (term->is_untyped && term->number.integer < 0)
            fail(&builder->arena, where, "the dimension %s is negative",
                 show_term(&builder->arena, term));
        APPEND(&builder->arena, &terms, term);
    }
    return terms;
}
