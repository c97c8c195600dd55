// Gathers what a pipeline contains, puts it in order, and checks it as a whole.

#include "algo/func.h"
#include "values/operators.h"

#include <stdlib.h>

enum { MAX_FUNCS = 10000 };

typedef LIST(const FuncDecl *) FuncList;

// A Func in Tarjan's search for cycles.
typedef struct Visit {
    int number, lowest; // its own, and the least that it reaches among those still open
    bool is_placed;
    int cycle;
} Visit;

typedef struct Gatherer {
    Arena *arena;
    Algorithm *algorithm;
    FuncList funcs; // producers first
    FuncList open;  // those that may yet turn out to be in a cycle
    Map visits;
    int cycle_count;
    Map seen;
    Map places;  // of the declarations, by name
    Map scalars; // by name
    int func_count;
} Gatherer;

static void claim_name(Gatherer *gatherer, const char *name, const Where *where) {
    const Where *other = map_get_name(&gatherer->places, name);
    if (other)
        fail(gatherer->arena, *where,
             "two things in the pipeline are named '%s'\n  note: the other is at %s", name,
             show_where(gatherer->arena, *other));
    map_put_name(gatherer->arena, &gatherer->places, name, where);
}

static void gather_scalars(Gatherer *gatherer, const Term *const *terms, int count) {
    for (int i = 0; i < count; i++) {
        const Term *term = terms[i];
        if (!map_add(gatherer->arena, &gatherer->seen, term))
            continue;
        gather_scalars(gatherer, term->args, term->count);
        if (term->name) {
            claim_name(gatherer, term->name, &term->where);
            map_put_name(gatherer->arena, &gatherer->scalars, term->name, term);
            APPEND(gatherer->arena, &gatherer->algorithm->scalars, term);
        }
    }
}

static void place_func(Gatherer *gatherer, const FuncDecl *func) {
    ((Visit *)map_get(&gatherer->visits, func))->is_placed = true;
    claim_name(gatherer, func->name, &func->where);
    gather_scalars(gatherer, func->shape.items, func->shape.count);
    for (int i = 0; i < func->definitions.count; i++)
        gather_scalars(gatherer, func->definitions.items[i]->scalars.items,
                       func->definitions.items[i]->scalars.count);
    APPEND(gatherer->arena, &gatherer->funcs, func);
}

// The ordinary Funcs of a cycle do not read one another in a circle.
static void place_ordinary_func(Gatherer *gatherer, const FuncDecl *func) {
    if (func->outside || ((const Visit *)map_get(&gatherer->visits, func))->is_placed)
        return;
    for (int i = 0; i < func->definitions.count; i++)
        for (int j = 0; j < func->definitions.items[i]->producers.count; j++)
            place_ordinary_func(gatherer, func->definitions.items[i]->producers.items[j]);
    place_func(gatherer, func);
}

static int compare_ages(const void *a, const void *b) {
    return (*(const FuncDecl *const *)a)->serial - (*(const FuncDecl *const *)b)->serial;
}

// Places the open Funcs from `first` on, which all read one another.
static void place_cycle(Gatherer *gatherer, int first) {
    const FuncDecl **funcs = gatherer->open.items + first;
    int count = gatherer->open.count - first;
    int cycle = count > 1 || funcs[0]->outside ? ++gatherer->cycle_count : 0;
    gatherer->open.count = first;
    qsort((void *)funcs, (size_t)count, sizeof *funcs, compare_ages);
    for (int i = 0; i < count; i++)
        ((Visit *)map_get(&gatherer->visits, funcs[i]))->cycle = cycle;
    for (int i = 0; i < count; i++)
        place_ordinary_func(gatherer, funcs[i]);
    for (int i = 0; i < count; i++)
        if (funcs[i]->outside)
            place_func(gatherer, funcs[i]);
}

static const Visit *gather_func(Gatherer *gatherer, const FuncDecl *func) {
    Visit *visit = map_get(&gatherer->visits, func);
    if (visit)
        return visit;
    if (++gatherer->func_count > MAX_FUNCS)
        fail(gatherer->arena, func->where, "the pipeline has more than %d Funcs", MAX_FUNCS);
    if (func->outside && !func->definitions.count)
        fail(gatherer->arena, func->where, "the recurrence '%s' is declared, but never defined",
             func->name);
    visit = NEW(gatherer->arena, Visit);
    visit->number = visit->lowest = gatherer->func_count;
    map_put(gatherer->arena, &gatherer->visits, func, visit);
    int position = gatherer->open.count;
    APPEND(gatherer->arena, &gatherer->open, func);
    for (int i = 0; i < func->definitions.count; i++) {
        for (int j = 0; j < func->definitions.items[i]->producers.count; j++) {
            const Visit *read =
                gather_func(gatherer, func->definitions.items[i]->producers.items[j]);
            if (!read->is_placed && read->lowest < visit->lowest)
                visit->lowest = read->lowest;
        }
    }
    if (visit->lowest == visit->number)
        place_cycle(gatherer, position);
    return visit;
}

const char *old_name(Arena *arena, const FuncDecl *state) {
    return format(arena, "%s_old", state->name);
}

// Reading a state as it was puts it in the pipeline, but in no order with the reader.
static void gather_old_states(Gatherer *gatherer) {
    Map named = {0};
    for (int i = 0; i < gatherer->funcs.count; i++) {
        const FuncDecl *func = gatherer->funcs.items[i];
        for (int k = 0; k < func->definitions.count; k++) {
            const Definition *definition = func->definitions.items[k];
            for (int j = 0; j < definition->old_states.count; j++) {
                const FuncDecl *state = definition->old_states.items[j];
                gather_func(gatherer, state);
                if (map_add(gatherer->arena, &named, state))
                    claim_name(gatherer, old_name(gatherer->arena, state), &definition->where);
            }
        }
    }
}

static void gather_requirements_of_funcs(Gatherer *gatherer) {
    Map listed = {0};
    for (int i = 0; i < gatherer->funcs.count; i++) {
        const FuncDecl *func = gatherer->funcs.items[i];
        gather_scalars(gatherer, func->requirements.items, func->requirements.count);
        for (int k = 0; k < func->requirements.count; k++)
            if (map_add(gatherer->arena, &listed, func->requirements.items[k]))
                APPEND(gatherer->arena, &gatherer->algorithm->requirements,
                       (Requirement){func->where, func->requirements.items[k]});
    }
}

static int cycle_of(const Gatherer *gatherer, const FuncDecl *func) {
    return ((const Visit *)map_get(&gatherer->visits, func))->cycle;
}

static void check_cycle_member(const Gatherer *gatherer, const Member *member) {
    const FuncDecl *func = member->func;
    if (is_extern_stage(func))
        fail(gatherer->arena, func->where,
             "the extern stage '%s' cannot be in the cycle of a recurrence", func->name);
    if (!func->outside && (member->output || func->kind == FUNC_STATE))
        fail(gatherer->arena, member->output ? member->output->where : func->where,
             "'%s' is in the cycle of a recurrence, so it cannot be %s\n"
             "  help: define a Func outside the cycle that copies it",
             func->name, func->kind == FUNC_STATE ? "state" : "an output");
    for (int j = 0; func->outside && j < func->outside->producers.count; j++)
        if (cycle_of(gatherer, func->outside->producers.items[j]) == member->cycle)
            fail(gatherer->arena, func->where,
                 "the else value of '%s' reads '%s', which is in its cycle\n"
                 "  help: widen the ranges, and choose that value with select in the definition",
                 func->name, func->outside->producers.items[j]->name);
}

static void mark_needed(Arena *arena, const FuncDecl *func, Map *needed) {
    if (!map_add(arena, needed, func))
        return;
    for (int k = 0; k < func->definitions.count; k++)
        for (int j = 0; j < func->definitions.items[k]->producers.count; j++)
            mark_needed(arena, func->definitions.items[k]->producers.items[j], needed);
}

static void list_members(Gatherer *gatherer, const Pipeline *pipeline) {
    Arena *arena = gatherer->arena;
    Map outputs = {0};
    for (int i = 0; i < pipeline->outputs.count; i++)
        map_put(arena, &outputs, pipeline->outputs.items[i].func,
                COPY_ARRAY(arena, Output, &pipeline->outputs.items[i], 1));
    for (int inputs_first = 1; inputs_first >= 0; inputs_first--) {
        for (int i = 0; i < gatherer->funcs.count; i++) {
            const FuncDecl *func = gatherer->funcs.items[i];
            Member member = {.func = func,
                             .definitions = func->definitions.items,
                             .definition_count = func->definitions.count,
                             .output = map_get(&outputs, func),
                             .cycle = cycle_of(gatherer, func)};
            if ((func->kind == FUNC_INPUT) == inputs_first)
                APPEND(arena, &gatherer->algorithm->members, member);
        }
    }

    Map needed = {0};
    for (int i = gatherer->algorithm->members.count; i-- > 0;) {
        Member *member = &gatherer->algorithm->members.items[i];
        if (member->cycle)
            check_cycle_member(gatherer, member);
        if (member->output || member->func->kind == FUNC_STATE)
            mark_needed(arena, member->func, &needed);
    }
    for (int i = 0; i < gatherer->algorithm->members.count; i++) {
        Member *member = &gatherer->algorithm->members.items[i];
        member->is_needed = map_get(&needed, member->func) != NULL;
    }
    if (!needed.count)
        fail(arena, pipeline->where, "the pipeline '%s' has no output", pipeline->name);
}

static void check_variable_names(const Gatherer *gatherer, Where where, const Term *const *terms,
                                 int count) {
    for (int i = 0; i < count; i++) {
        bool is_variable = terms[i]->kind == TERM_VAR || terms[i]->kind == TERM_RVAR;
        const Term *scalar = is_variable ? map_get_name(&gatherer->scalars, terms[i]->name) : NULL;
        if (scalar)
            fail(
                gatherer->arena, where,
                "the variable '%s' has the name of a size, parameter or let\n  note: that is at %s",
                scalar->name, show_where(gatherer->arena, scalar->where));
    }
}

TermList member_shape(const Member *member) {
    return member->func->kind == FUNC_COMPUTED && member->output ? member->output->shape
                                                                 : member->func->shape;
}

// The text form could not tell a built-in function from a Func of its name.
static void use_built_in(Gatherer *gatherer, Where where, const char *name) {
    if (find_name(gatherer->algorithm->built_ins, name) < 0)
        APPEND(gatherer->arena, &gatherer->algorithm->built_ins, name);
    const Where *other = map_get_name(&gatherer->places, name);
    if (other && !map_get_name(&gatherer->scalars, name))
        fail(gatherer->arena, where,
             "the pipeline uses the built-in %s, and has a Func of that name\n"
             "  note: that is at %s\n  help: rename it",
             name, show_where(gatherer->arena, *other));
}

// `declaration` is NULL for that of a stage.
static void use_c_function(Gatherer *gatherer, Where where, const char *name,
                           const FuncDecl *declaration) {
    Algorithm *algorithm = gatherer->algorithm;
    for (int i = 0; i < algorithm->c_functions.count; i++) {
        if (strcmp(algorithm->c_functions.items[i].name, name) != 0)
            continue;
        if (algorithm->c_functions.items[i].declaration != declaration)
            fail(gatherer->arena, where, "the pipeline has two C functions named '%s'", name);
        return;
    }
    if (declaration)
        claim_name(gatherer, name, &declaration->where);
    APPEND(gatherer->arena, &algorithm->c_functions, (CFunctionUse){name, declaration});
}

// It also finds the C functions, whose names may hide built-ins too.
static void check_not_hidden(Gatherer *gatherer, const Term *term, Map *seen) {
    if (!term || !map_add(gatherer->arena, seen, term))
        return;
    if (term->kind == TERM_APPLY && can_be_hidden(term->op))
        use_built_in(gatherer, term->where, source_operator(term->op)->spelling);
    if (term->kind == TERM_CALL)
        use_c_function(gatherer, term->where, term->func->name, term->func);
    if (term->is_old)
        use_built_in(gatherer, term->where, "old");
    for (int i = 0; i < term->count; i++)
        check_not_hidden(gatherer, term->args[i], seen);
}

static void check_names_in(Gatherer *gatherer, const Definition *definition, Map *seen) {
    check_variable_names(gatherer, definition->where, definition->rvars.items,
                         definition->rvars.count);
    if (definition->padding == SCH_PAD_MIRROR_INTERIOR)
        use_built_in(gatherer, definition->where, padding_name(SCH_PAD_MIRROR_INTERIOR));
    if (definition->callee)
        use_c_function(gatherer, definition->where, definition->callee, NULL);
    const Term *parts[] = {definition->target, definition->value, definition->condition};
    for (int j = 0; j < COUNT(parts); j++)
        check_not_hidden(gatherer, parts[j], seen);
    for (int j = 0; j < definition->rvars.count; j++)
        check_not_hidden(gatherer, definition->rvars.items[j], seen);
}

static void check_whole(Gatherer *gatherer) {
    Arena *arena = gatherer->arena;
    const Algorithm *algorithm = gatherer->algorithm;
    Map given = {0}, seen = {0};
    for (int i = 0; i < algorithm->members.count; i++) {
        const Member *member = &algorithm->members.items[i];
        TermList shape = member_shape(member);
        for (int d = 0; d < shape.count; d++) {
            map_add(arena, &given, shape.items[d]);
            for (int end = 0; shape.items[d]->kind == TERM_WINDOW && end < shape.items[d]->count;
                 end++)
                map_add(arena, &given, shape.items[d]->args[end]);
        }
        for (int k = 0; k < member->definition_count; k++) {
            const Definition *definition = member->definitions[k];
            check_variable_names(gatherer, definition->where, definition->target->args,
                                 definition->table ? 0 : definition->target->count);
            check_names_in(gatherer, definition, &seen);
        }
        if (member->func->outside)
            check_names_in(gatherer, member->func->outside, &seen);
    }
    for (int i = 0; i < algorithm->requirements.count; i++)
        check_not_hidden(gatherer, algorithm->requirements.items[i].condition, &seen);
    for (int i = 0; i < algorithm->scalars.count; i++) {
        const Term *size = algorithm->scalars.items[i];
        check_not_hidden(gatherer, size, &seen);
        if (size->kind == TERM_SIZE && !map_get(&given, size))
            fail(arena, size->where,
                 "no buffer gives the size '%s'\n"
                 "  note: a size is taken from a shape in which it stands alone\n"
                 "  help: use it alone in a shape, or make it a parameter",
                 size->name);
    }
}

const Algorithm *gather_algorithm(Arena *arena, const Pipeline *pipeline) {
    if (pipeline == pipeline->context->failed_pipeline)
        fail(arena, (Where){0},
             "the pipeline was not made, because of an error that has since been cleared");
    Algorithm *algorithm = NEW(arena, Algorithm);
    algorithm->name = pipeline->name;
    Gatherer gatherer = {.arena = arena, .algorithm = algorithm};
    gather_scalars(&gatherer, pipeline->included_scalars.items, pipeline->included_scalars.count);
    for (int i = 0; i < pipeline->included_funcs.count; i++)
        gather_func(&gatherer, pipeline->included_funcs.items[i]);
    for (int i = 0; i < pipeline->outputs.count; i++) {
        const Output *output = &pipeline->outputs.items[i];
        gather_func(&gatherer, output->func);
        gather_scalars(&gatherer, output->shape.items, output->shape.count);
    }
    for (int i = 0; i < pipeline->requirements.count; i++) {
        gather_scalars(&gatherer, &pipeline->requirements.items[i].condition, 1);
        APPEND(arena, &algorithm->requirements, pipeline->requirements.items[i]);
    }
    gather_old_states(&gatherer);
    gather_requirements_of_funcs(&gatherer);
    list_members(&gatherer, pipeline);
    check_whole(&gatherer);
    for (int i = 0; i < algorithm->c_functions.count; i++) {
        const FuncDecl *function = algorithm->c_functions.items[i].declaration;
        if (function && find_name(algorithm->built_ins, function->name) >= 0)
            use_built_in(&gatherer, function->where, function->name); // which refuses it
    }
    return algorithm;
}
