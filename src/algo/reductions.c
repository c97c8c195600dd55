// All of this runs on the caller's stack, so nothing here recurses.

#include "algo/reductions.h"

#include "algo/builder.h"
#include "algo/contents.h"
#include "algo/typing.h"

#include <inttypes.h>
#include <math.h>
#include <stdlib.h>

static const SchExpr no_expr;

// Making them

static int compare_ages(const void *a, const void *b) {
    return (*(const Term *const *)a)->serial - (*(const Term *const *)b)->serial;
}

static void sort_by_age(const Term **terms, int count) {
    if (count)
        qsort((void *)terms, (size_t)count, sizeof *terms, compare_ages);
}

TermList listed_rvars(Builder *builder, Where where, Iterated given, TermList used) {
    check_count(builder, where, given.rvars, given.rvar_count, MAX_REDUCTION_VARIABLES,
                "reduction variables");
    if (!given.rvar_count || !given.rvars) {
        check_count(builder, where, used.items, used.count, MAX_REDUCTION_VARIABLES,
                    "reduction variables");
        sort_by_age(used.items, used.count);
        return used;
    }
    TermList rvars = {0};
    for (int i = 0; i < given.rvar_count; i++) {
        const Term *rvar = operand_term(builder, where, SCH_OPERAND(given.rvars[i]));
        if (rvar->kind != TERM_RVAR)
            fail(&builder->arena, where, "'%s' is listed as a reduction variable, but has no range",
                 show_term(&builder->arena, rvar));
        APPEND(&builder->arena, &rvars, rvar);
    }
    return rvars;
}

static Number identity_number(SchOp op, Type type) {
    if (op == SCH_ADD || op == SCH_MUL)
        return (Number){.integer = op == SCH_MUL};
    if (is_float(type))
        return (Number){.is_float = true, .real = op == SCH_MIN ? INFINITY : -INFINITY};
    Interval range = interval_of_type(type);
    return (Number){.integer = op == SCH_MIN ? range.hi : range.lo};
}

const Term *identity_term(Builder *builder, Where where, SchOp op, const Term *value) {
    Type type = settled_type(value);
    if (type == SCH_BOOL && op == SCH_ADD)
        fail(&builder->arena, where, "cannot sum a bool\n  help: to count, cast it with i32(...)");
    if (type == SCH_BOOL && op == SCH_MUL)
        fail(&builder->arena, where,
             "cannot take the product of a bool\n  help: min says whether all are true");
    const Term *number = new_term(
        builder, where,
        (Term){.kind = TERM_LITERAL, .is_untyped = true, .number = identity_number(op, type)});
    return new_term(builder, where,
                    (Term){.kind = TERM_CONVERT,
                           .op = SCH_CAST,
                           .type = type,
                           .float_origin = FLOAT_BY_DEFAULT, // until the update says otherwise
                           .args = &number,
                           .count = 1});
}

static const Term *reduce(Builder *builder, Where where, Iterated given) {
    Arena *arena = &builder->arena;
    if (!reduction_name(given.op))
        fail(arena, where, "%d is not SCH_ADD, SCH_MUL, SCH_MIN or SCH_MAX", (int)given.op);
    const Term *value = operand_value(builder, where, given.value);
    identity_term(builder, where, given.op, value); // which checks the type
    check_converts(arena, where, value, settled_type(value));
    if (!given.rvar_count)
        fail(arena, where, "this %s lists no reduction variable", reduction_name(given.op));
    TermList args = listed_rvars(builder, where, given, (TermList){0});
    APPEND(arena, &args, value);
    if (given.condition.kind != SCH_OPERAND_NONE) {
        APPEND(arena, &args, operand_value(builder, where, given.condition));
        check_condition(arena, where, LAST(args));
    }
    return new_term(builder, where,
                    (Term){.kind = TERM_REDUCTION,
                           .op = given.op,
                           .member = given.rvar_count,
                           .args = args.items,
                           .count = args.count,
                           .type = settled_type(value),
                           .float_origin = float_origin(value)});
}

SchExpr sch_reduce_fn(SchWhere where, SchOp op, SchOperand value, SchOperand condition,
                      const SchVar *rvars, int count) {
    const Term *any = rvars && count > 0 && rvars[0].id ? rvars[0].id : operand_handle(value);
    Builder *builder = any ? any->owner : NULL;
    ENTER_BUILDER(builder, no_expr);
    return (SchExpr){reduce(builder, builder_where(builder, where),
                            (Iterated){op, value, condition, rvars, count})};
}

Iterated reduction_parts(Arena *arena, const Term *reduction) {
    int count = reduction->member;
    SchVar *rvars = NEW_ARRAY(arena, SchVar, count);
    for (int i = 0; i < count; i++)
        rvars[i].id = reduction->args[i];
    const Term *condition = reduction->count > count + 1 ? reduction->args[count + 1] : NULL;
    return (Iterated){reduction->op, term_operand(reduction->args[count]), term_operand(condition),
                      rvars, count};
}

// Walking terms

typedef bool TermTest(const Term *root, const Term *term);

// Each distinct term once, after its arguments. It looks inside those that pass `is_opened`.
static TermList list_terms(Arena *arena, const Term *root, TermTest *is_opened) {
    typedef struct Visit {
        const Term *term;
        int next;
    } Visit;
    LIST(Visit) open = {0};
    TermList order = {0};
    Map seen = {0};
    APPEND(arena, &open, (Visit){root, 0});
    while (open.count) {
        Visit *visit = &LAST(open);
        if (visit->next == visit->term->count || !is_opened(root, visit->term)) {
            APPEND(arena, &order, visit->term);
            open.count--;
        } else if (map_add(arena, &seen, visit->term->args[visit->next++])) {
            APPEND(arena, &open, (Visit){visit->term->args[visit->next - 1], 0});
        }
    }
    return order;
}

// `shape` with whatever `replaced` has for its arguments; `term` if that changes nothing.
static const Term *rebuilt(const Term *term, Term shape, const Map *replaced) {
    const Term **args = NEW_ARRAY(&term->owner->arena, const Term *, term->count);
    bool has_changed = shape.name != term->name;
    for (int i = 0; i < term->count; i++) {
        const Term *other = map_get(replaced, term->args[i]);
        args[i] = other ? other : term->args[i];
        has_changed |= args[i] != term->args[i];
    }
    shape.args = args;
    return has_changed ? new_term(term->owner, term->where, shape) : term;
}

// Lifting

static bool binds(const Term *reduction, const Term *term) {
    return position_in(reduction->args, reduction->member, term) >= 0;
}

static bool is_part_of(const Term *reduction, const Term *term) {
    return !term->name || binds(reduction, term);
}

// Those that it does not bind: first the target's indices, and then the rest, oldest first.
static TermList free_variables(Arena *arena, const Term *target, const Term *reduction,
                               TermList parts) {
    TermList used = {0}, ordered = {0};
    for (int i = 0; i < parts.count; i++) {
        const Term *part = parts.items[i];
        if (part->kind == TERM_VAR || (part->kind == TERM_RVAR && !binds(reduction, part)))
            APPEND(arena, &used, part);
    }
    sort_by_age(used.items, used.count);
    for (int d = 0; target && d < target->count; d++)
        if (position_in(used.items, used.count, target->args[d]) >= 0 &&
            position_in(ordered.items, ordered.count, target->args[d]) < 0)
            APPEND(arena, &ordered, target->args[d]);
    for (int i = 0; i < used.count; i++)
        if (position_in(ordered.items, ordered.count, used.items[i]) < 0)
            APPEND(arena, &ordered, used.items[i]);
    return ordered;
}

// One line for a part, in which `lines` has those of its arguments.
static const char *describe_part(Arena *arena, const Term *reduction, TermList dims,
                                 const Term *part, const Map *lines) {
    Text line = {.arena = arena};
    int dimension = position_in(dims.items, dims.count, part);
    if (dimension >= 0)
        return format(arena, "index %d", dimension);
    if (!is_part_of(reduction, part))
        return format(arena, "scalar %d", part->serial);
    text_add(&line, "%d %d %d %d %d %d %d %d", (int)part->kind, (int)part->op, (int)part->type,
             part->member, part->reversed, part->is_old, part->func ? part->func->serial : 0,
             position_in(reduction->args, reduction->member, part));
    if (part->kind == TERM_LITERAL)
        text_add(&line, " %d %d %" PRIx64 " %a", part->number.is_float, part->number.integer < 0,
                 (uint64_t)part->number.integer, part->number.real);
    for (int i = 0; i < part->count; i++)
        text_add(&line, " #%d", *(const int *)map_get(lines, part->args[i]));
    return text_string(&line);
}

// Equal parts get one line, whether or not they are shared.
static const char *form_of(Arena *arena, const Term *reduction, TermList dims, TermList parts) {
    Text form = {.arena = arena};
    Map by_part = {0}, by_text = {0};
    for (int i = 0, count = 0; i < parts.count; i++) {
        const char *line = describe_part(arena, reduction, dims, parts.items[i], &by_part);
        if (!map_get_name(&by_text, line)) {
            map_put_name(arena, &by_text, line, COPY_ARRAY(arena, int, &count, 1));
            text_add(&form, "%s\n", line);
            count++;
        }
        map_put(arena, &by_part, parts.items[i], map_get_name(&by_text, line));
    }
    return text_string(&form);
}

// An inner reduction, or a def, may use the name of a variable that it also reads from outside.
static const char *claim_variable_name(Arena *arena, NameList *taken, const char *wanted) {
    const char *name = wanted;
    for (int number = 2; find_name(*taken, name) >= 0; number++)
        name = format(arena, "%s%d", wanted, number);
    APPEND(arena, taken, name);
    return name;
}

// Makes the parts again with what `replaced` has, and with variables whose names are not taken.
static const Term *rename_variables(const Term *reduction, TermList parts, NameList taken,
                                    Map replaced) {
    Arena *arena = &reduction->owner->arena;
    for (int i = 0; i < parts.count; i++) {
        Term shape = *parts.items[i];
        if (!is_part_of(reduction, parts.items[i]))
            continue;
        if (shape.kind == TERM_RVAR)
            shape.name = claim_variable_name(arena, &taken, shape.name);
        map_put(arena, &replaced, parts.items[i], rebuilt(parts.items[i], shape, &replaced));
    }
    return map_get(&replaced, reduction);
}

const Term *reduction_apart_from(const Term *reduction, const Term *target) {
    Arena *arena = &reduction->owner->arena;
    NameList taken = {0};
    for (int d = 0; d < target->count; d++)
        if (target->args[d]->kind == TERM_VAR)
            APPEND(arena, &taken, target->args[d]->name);
    return rename_variables(reduction, list_terms(arena, reduction, is_part_of), taken, (Map){0});
}

// Defines the Func, with a pure variable for each of `dims`.
static void define_lifted(FuncDecl *func, const Term *reduction, TermList dims, TermList parts) {
    Builder *builder = reduction->owner;
    Arena *arena = &builder->arena;
    SchOperand *indices = NEW_ARRAY(arena, SchOperand, dims.count);
    NameList taken = {0};
    Map replaced = {0};
    for (int d = 0; d < dims.count; d++) {
        const char *name = claim_variable_name(arena, &taken, dims.items[d]->name);
        indices[d] = term_operand(pure_variable(builder, reduction->where, name));
        map_put(arena, &replaced, dims.items[d], operand_handle(indices[d]));
    }
    SchExpr target = {read_at(builder, reduction->where, func, indices, dims.count)};
    define_reduction(builder, reduction->where, target,
                     reduction_parts(arena, rename_variables(reduction, parts, taken, replaced)));
}

// f_sum, f_sum2 and so on.
static const char *lifted_name(Arena *arena, const Lifter *lifter, SchOp op) {
    int number = 1;
    for (int i = 0; i < lifter->lifted.count; i++)
        number += lifter->lifted.items[i].op == op;
    return format(arena, number > 1 ? "%s_%s%d" : "%s_%s", lifter->func->name, reduction_name(op),
                  number);
}

// It holds no other reduction.
static const Term *lift_one(Lifter *lifter, const Term *reduction) {
    Builder *builder = reduction->owner;
    Arena *arena = &builder->arena;
    TermList parts = list_terms(arena, reduction, is_part_of);
    for (int i = 0; i < parts.count; i++)
        if (parts.items[i]->func == lifter->func && !parts.items[i]->is_old &&
            !lifter->func->outside)
            fail(arena, reduction->where,
                 "this %s reads '%s', which its statement changes\n"
                 "  help: %s",
                 reduction_name(reduction->op), lifter->func->name,
                 lifter->func->kind == FUNC_STATE
                     ? "read it as it was before the run, with old(...)"
                     : "give the result a Func of its own");
    TermList dims = free_variables(arena, lifter->target, reduction, parts);
    Lifted own = {reduction->op, form_of(arena, reduction, dims, parts), NULL};
    for (int i = 0; i < lifter->lifted.count; i++)
        if (strcmp(lifter->lifted.items[i].form, own.form) == 0)
            own.func = lifter->lifted.items[i].func;
    if (!own.func) {
        FuncDecl *func = new_hidden_func(builder_context(builder), reduction->where, FUNC_COMPUTED,
                                         lifted_name(arena, lifter, reduction->op));
        define_lifted(func, reduction, dims, parts);
        own.func = func;
        APPEND(arena, &lifter->lifted, own);
    }
    SchOperand *indices = NEW_ARRAY(arena, SchOperand, dims.count);
    for (int d = 0; d < dims.count; d++)
        indices[d] = term_operand(dims.items[d]);
    return read_at(builder, reduction->where, own.func, indices, dims.count);
}

Lifter start_lifting(const FuncDecl *func, const Term *target) {
    return (Lifter){.func = func, .target = target, .lifted = func->lifted};
}

static bool has_reduction(const Term *root, const Term *term) {
    (void)root;
    return term->flags & TERM_HAS_REDUCTION;
}

const Term *lift_reductions(Lifter *lifter, const Term *term) {
    if (!term || !has_reduction(term, term))
        return term;
    Arena *arena = &term->owner->arena;
    TermList order = list_terms(arena, term, has_reduction);
    for (int i = 0; i < order.count; i++) {
        const Term *part = order.items[i];
        if (!has_reduction(term, part) || map_get(&lifter->done, part))
            continue;
        const Term *plain = rebuilt(part, *part, &lifter->done);
        map_put(arena, &lifter->done, part,
                plain->kind == TERM_REDUCTION ? lift_one(lifter, plain) : plain);
    }
    return map_get(&lifter->done, term);
}
