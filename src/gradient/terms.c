#include "gradient/terms.h"

#include "algo/builder.h"
#include "algo/typing.h"
#include "gradient/copies.h"

#include <inttypes.h>
#include <stdio.h>

// A public builder function catches its own failures. This passes one on to the gradient.
#define BUILD(b, call)                                    \
    do {                                                  \
        jmp_buf *escape = (b)->arena->escape;             \
        call;                                             \
        (b)->arena->escape = escape;                      \
        if ((b)->arena->error)                            \
            arena_abandon((b)->arena, (b)->arena->error); \
    } while (0)

static Builder *builder_of(Backward *b) {
    return &b->context->builder;
}

static const SchOperand *operands_of(Backward *b, TermList terms) {
    SchOperand *operands = NEW_ARRAY(b->arena, SchOperand, terms.count);
    for (int i = 0; i < terms.count; i++)
        operands[i] = term_operand(terms.items[i]);
    return operands;
}

static const SchVar *handles_of(Backward *b, TermList variables) {
    SchVar *handles = NEW_ARRAY(b->arena, SchVar, variables.count);
    for (int i = 0; i < variables.count; i++)
        handles[i].id = variables.items[i];
    return handles;
}

// The one term that is equal to `shape`, whose arguments come from here.
static const Term *unique(Backward *b, const Term *shape) {
    enum { BYTES_OF_HEAD = 160, BYTES_OF_ARGUMENT = 12 };
    char key[BYTES_OF_HEAD + MAX_TUPLE_MEMBERS * BYTES_OF_ARGUMENT];
    Number number = shape->kind == TERM_LITERAL ? shape->number : (Number){0};
    int length = snprintf(key, sizeof key, "%d %d %d %d %d %d %d %d %" PRIx64 " %a",
                          (int)shape->kind, (int)shape->op, (int)shape->type, shape->member,
                          shape->is_old, shape->func ? shape->func->serial : 0, number.is_float,
                          number.integer < 0, (uint64_t)number.integer, number.real);
    for (int i = 0; i < shape->count; i++)
        length +=
            snprintf(key + length, BYTES_OF_ARGUMENT, " %x", (unsigned)shape->args[i]->serial);
    const Term *term = map_get_name(&b->terms, key);
    if (!term) {
        term = new_term(builder_of(b), shape->where.source ? shape->where : b->where, *shape);
        map_put_name(b->arena, &b->terms, format(b->arena, "%s", key), term);
    }
    return term;
}

const Term *with_arguments(Backward *b, const Term *shape, const Term *const *args) {
    Term term = *shape;
    term.args = args;
    return unique(b, &term);
}

const Term *apply_term(Backward *b, SchOp op, const Term *const *args, int count) {
    SchOperand operands[3];
    for (int i = 0; i < count; i++)
        operands[i] = term_operand(args[i]);
    SchExpr result;
    BUILD(b, result = builder_apply(builder_of(b), b->call, op, operands, count));
    return unique(b, result.id);
}

const Term *integer_term(Backward *b, int64_t value) {
    return unique(b, &(Term){.kind = TERM_LITERAL, .is_untyped = true, .number.integer = value});
}

const Term *float_term(Backward *b, double value) {
    Number number = {.is_float = true, .real = value};
    return unique(b, &(Term){.kind = TERM_LITERAL, .is_untyped = true, .number = number});
}

const Term *cast_term(Backward *b, Type type, const Term *value) {
    return unique(
        b, &(Term){.kind = TERM_CONVERT, .op = SCH_CAST, .type = type, .args = &value, .count = 1});
}

const Term *as_type(Backward *b, Type type, const Term *value) {
    return value->type == type && !value->is_choice ? value : cast_term(b, type, value);
}

const Term *tuple_term(Backward *b, TermList members) {
    SchExpr tuple;
    BUILD(b, tuple = sch_tuple_fn(b->call, b->context, operands_of(b, members), members.count));
    return tuple.id;
}

const Term *read_term(Backward *b, const FuncDecl *func, TermList indices) {
    return unique(b,
                  read_at(builder_of(b), b->where, func, operands_of(b, indices), indices.count));
}

const Term *member_of(Backward *b, const Term *value, int member) {
    const Term *term = member_term(builder_of(b), b->where, value, member);
    return value->kind == TERM_READ && term != value ? unique(b, term) : term;
}

const Term *member_read(Backward *b, const FuncDecl *func, int member, TermList indices) {
    return member_of(b, read_term(b, func, indices), member);
}

const Term *old_read(Backward *b, const FuncDecl *state, TermList indices) {
    Term read = *read_term(b, state, indices);
    read.is_old = true;
    return unique(b, &read);
}

// Arithmetic

static bool is_application(const Term *term, SchOp op) {
    return term->kind == TERM_APPLY && term->op == op;
}

const Term *both(Backward *b, const Term *first, const Term *second) {
    return first && second ? APPLY(b, SCH_AND, first, second) : first ? first : second;
}

const Term *negation(Backward *b, const Term *condition) {
    if (!condition)
        return cast_term(b, SCH_BOOL, integer_term(b, 0));
    return is_application(condition, SCH_NOT) ? condition->args[0] : APPLY(b, SCH_NOT, condition);
}

static bool is_literal(const Term *term, double value) {
    return term->kind == TERM_LITERAL && term->number.is_float && term->number.real == value;
}

static bool is_negated(const Term *term) {
    return term && (is_literal(term, -1) || is_application(term, SCH_NEG));
}

// Of a term that is_negated. NULL is 1.
static const Term *without_sign(const Term *term) {
    return term->kind == TERM_LITERAL ? NULL : term->args[0];
}

const Term *or_one(Backward *b, const Term *factor) {
    return factor ? factor : float_term(b, 1);
}

// Signs move to the front, where a sum takes them.
const Term *times(Backward *b, const Term *left, const Term *right) {
    if (!left || is_literal(left, 1))
        return right;
    if (!right || is_literal(right, 1))
        return left;
    if (!is_negated(left) && !is_negated(right))
        return APPLY(b, SCH_MUL, left, right);
    const Term *product = is_negated(left) ? times(b, without_sign(left), right)
                                           : times(b, left, without_sign(right));
    return !product              ? float_term(b, -1)
           : is_negated(product) ? without_sign(product)
                                 : APPLY(b, SCH_NEG, product);
}

const Term *plus(Backward *b, const Term *left, const Term *right) {
    if (!left || !right)
        return left ? left : right;
    if (left == right)
        return times(b, float_term(b, 2), left);
    return is_negated(right) ? APPLY(b, SCH_SUB, left, or_one(b, without_sign(right)))
                             : APPLY(b, SCH_ADD, left, right);
}

const Term *only_where(Backward *b, const Term *condition, const Term *value) {
    return condition ? APPLY(b, SCH_SELECT, condition, value, float_term(b, 0)) : value;
}

// Copying

void replace_variable(Copier *copier, const Term *variable, const Term *value) {
    map_put(copier->b->arena, &copier->done, variable, as_type(copier->b, SCH_I64, value));
}

const Term *copy_term(Copier *copier, const Term *term) {
    Backward *b = copier->b;
    const Term *copy = term ? map_get(&copier->done, term) : NULL;
    if (copy || !term || term->name)
        return copy ? copy : term;
    const Term **args = NEW_ARRAY(b->arena, const Term *, term->count);
    for (int i = 0; i < term->count; i++)
        args[i] = copy_term(copier, term->args[i]);
    Term shape = *term;
    shape.op = shape.op == SCH_CHECKED && copier->drops_checks ? SCH_CLAMP : shape.op;
    copy = is_application(term, SCH_PRINT) ? as_type(b, term->type, args[0])
                                           : with_arguments(b, &shape, args);
    if (copier->change_read && is_read(term))
        copy = copier->change_read(copier, copy);
    map_put(b->arena, &copier->done, term, copy);
    return copy;
}

const Term *term_at(Backward *b, const Term *term, TermList variables, TermList values) {
    Copier copier = {.b = b};
    for (int i = 0; i < variables.count; i++)
        replace_variable(&copier, variables.items[i], values.items[i]);
    return copy_term(&copier, term);
}

static bool search(Arena *arena, const Term *term, const Term *part, Map *seen) {
    if (term == part)
        return true;
    if (term->name || term->height <= part->height || !map_add(arena, seen, term))
        return false;
    for (int i = 0; i < term->count; i++)
        if (search(arena, term->args[i], part, seen))
            return true;
    return false;
}

bool contains_term(Backward *b, const Term *term, const Term *part) {
    return term && search(b->arena, term, part, &(Map){0});
}

void list_sure_reads(Backward *b, const Term *term, Map *seen, TermList *reads) {
    if (!term || !(term->flags & TERM_HAS_READ) || !map_add(b->arena, seen, term))
        return;
    bool guards = term->op == SCH_SELECT || term->op == SCH_AND || term->op == SCH_OR;
    for (int i = 0; i < (guards ? 1 : term->count); i++)
        list_sure_reads(b, term->args[i], seen, reads);
    if (term->kind == TERM_READ)
        APPEND(b->arena, reads, term);
}

const Term *inlined_read(Backward *b, const Term *read) {
    const FuncDecl *func = whole_read(read)->func;
    if (func->kind != FUNC_COMPUTED || func->outside || func->definitions.count != 1)
        return NULL;
    const Definition *definition = func->definitions.items[0];
    if (definition->padding || definition->table)
        return NULL;
    const Term *value = term_at(b, member_of(b, definition->value, read->member),
                                arguments_of(definition->target), arguments_of(whole_read(read)));
    return as_type(b, read->type, value);
}

// Funcs

static bool is_taken(const SchContext *context, const char *name) {
    return map_get_name(&context->funcs.handles, name) ||
           map_get_name(&context->scalars.handles, name) ||
           map_get_name(&context->gradient_names, name);
}

static const char *free_func_name(Backward *b, const char *stem, const char *suffix) {
    enum { LONGEST_STEM = MAX_NAME_LENGTH - 40 };
    const char *wanted = format(b->arena, "%.*s_%s", LONGEST_STEM, stem, suffix), *name = wanted;
    Map *names = &b->context->gradient_names;
    int *last_number = map_get_name(names, wanted);
    if (!last_number)
        last_number = COPY_ARRAY(b->arena, int, &(int){1}, 1);
    while (is_taken(b->context, name))
        name = format(b->arena, "%s%d", wanted, ++*last_number);
    map_put_name(b->arena, names, name, last_number);
    return name;
}

FuncDecl *new_func(Backward *b, const char *stem, const char *suffix) {
    return new_hidden_func(b->context, b->where, FUNC_COMPUTED, free_func_name(b, stem, suffix));
}

FuncDecl *new_recurrence(Backward *b, const char *stem, const char *suffix, const Type *types,
                         int members, TermList variables) {
    TermList zeros = {NEW_ARRAY(b->arena, const Term *, members), members, members};
    for (int k = 0; k < members; k++)
        zeros.items[k] = cast_term(b, types[k], integer_term(b, 0));
    SchOperand outside = term_operand(members > 1 ? tuple_term(b, zeros) : zeros.items[0]);
    const char *name = free_func_name(b, stem, suffix);
    SchFunc func;
    BUILD(b, func = sch_recurrence_fn(b->call, b->context, name, types, members, outside,
                                      handles_of(b, variables), variables.count));
    return func.id;
}

const char *free_variable_name(Backward *b, NameList *taken, const char *wanted) {
    enum { LONGEST_STEM = MAX_NAME_LENGTH - 10 };
    const char *name = wanted;
    for (int number = 2;
         find_name(*taken, name) >= 0 || map_get_name(&b->context->scalars.handles, name); number++)
        name = format(b->arena, "%.*s_%d", LONGEST_STEM, wanted, number);
    APPEND(b->arena, taken, name);
    return name;
}

const Term *named_variable(Backward *b, const char *name) {
    return pure_variable(builder_of(b), b->where, name);
}

const Term *ranged_variable(Backward *b, const char *name, const Term *begin, const Term *end,
                            bool reversed) {
    SchVar variable;
    BUILD(b, variable = sch_rvar_fn(b->call, b->context, name, term_operand(begin),
                                    term_operand(end), reversed));
    return variable.id;
}

TermList pure_variables(Backward *b, const FuncDecl *like, int rank) {
    bool has_names = like && like->kind == FUNC_COMPUTED && like->definitions.count;
    TermList variables = {0};
    NameList taken = {0};
    for (int d = 0; d < rank; d++) {
        const char *wanted = has_names ? like->definitions.items[0]->target->args[d]->name
                                       : format(b->arena, "d%d", d);
        APPEND(b->arena, &variables, named_variable(b, free_variable_name(b, &taken, wanted)));
    }
    return variables;
}

static SchExpr left_side(Backward *b, const FuncDecl *func, TermList indices) {
    return (SchExpr){
        read_at(builder_of(b), b->where, func, operands_of(b, indices), indices.count)};
}

void define_func(Backward *b, FuncDecl *func, TermList variables, const Term *value) {
    define_as_written(b, func, variables, with_copies(b, func, value));
}

static Assignment reading_copies(Backward *b, const FuncDecl *func, Assignment assignment) {
    assignment.value = with_copies(b, func, assignment.value);
    assignment.condition = with_copies(b, func, assignment.condition);
    return assignment;
}

void define_as_written(Backward *b, FuncDecl *func, TermList variables, const Term *value) {
    SchExpr target = left_side(b, func, variables);
    BUILD(b, sch_define_fn(b->call, target, term_operand(value)));
}

void define_sum(Backward *b, FuncDecl *func, Assignment terms) {
    terms = reading_copies(b, func, terms);
    SchExpr target = left_side(b, func, terms.indices);
    const SchVar *rvars = handles_of(b, terms.rvars);
    BUILD(b, sch_define_sum_fn(b->call, target, term_operand(terms.value),
                               term_operand(terms.condition), rvars, terms.rvars.count));
}

void update_func(Backward *b, FuncDecl *func, SchOp op, Assignment update) {
    update = reading_copies(b, func, update);
    SchExpr target = left_side(b, func, update.indices);
    const SchVar *rvars = handles_of(b, update.rvars);
    BUILD(b, sch_update_fn(b->call, target, op, term_operand(update.value),
                           term_operand(update.condition), rvars, update.rvars.count));
}

const Term *window_term(Backward *b, const Term *begin, const Term *end) {
    SchWindow window;
    BUILD(b, window = sch_window_fn(b->call, b->context, term_operand(begin), term_operand(end)));
    return window.id;
}

void pad_with_zeros(Backward *b, FuncDecl *func, const FuncDecl *source, TermList window) {
    SchExpr target = left_side(b, func, pure_variables(b, source, source->rank));
    const SchOperand *dimensions = operands_of(b, window);
    BUILD(b, sch_pad_fn(b->call, target, SCH_PAD_CONSTANT, (SchFunc){(FuncDecl *)source},
                        sch_from_float_(0), dimensions, window.count));
}
