// Pipelines: their outputs and requirements, and gathering what they contain.

#include "algo/builder.h"
#include "algo/typing.h"
#include "values/operators.h"

enum { MAX_FUNCS = 10000 };

static Builder *pipeline_builder(SchPipeline pipeline) {
    return pipeline.id ? &((Pipeline *)pipeline.id)->context->builder : NULL;
}

SchPipeline sch_pipeline_fn(SchWhere where, SchContext *context, const char *name) {
    if (!context)
        return (SchPipeline){NULL};
    Arena *arena = &context->builder.arena;
    ENTER(arena, (SchPipeline){context->failed_pipeline});
    Pipeline *pipeline = NEW(arena, Pipeline);
    pipeline->context = context;
    pipeline->where = builder_where(&context->builder, where);
    pipeline->name = format(arena, "%s", name && *name ? name : "pipeline");
    return (SchPipeline){pipeline};
}

static void add_output(Pipeline *pipeline, Where where, SchFunc handle, const SchOperand *shape,
                       int rank) {
    Builder *builder = &pipeline->context->builder;
    Arena *arena = &builder->arena;
    const FuncDecl *func = own_func(builder, where, handle);
    if (func->kind == FUNC_INPUT)
        fail(arena, where,
             "the input '%s' cannot be an output\n  help: define a Func that copies it",
             func->name);
    if (!func->types)
        fail(arena, where, "'%s' is made an output before it is defined", func->name);
    if (func->kind == FUNC_STATE && rank != 0)
        fail(arena, where,
             "the state '%s' is an output already, with the shape that it was declared with",
             func->name);
    if (func->kind != FUNC_STATE && rank != func->rank)
        fail(arena, where, "'%s' has rank %d, but its output shape has %d dimension%s", func->name,
             func->rank, rank, rank == 1 ? "" : "s");
    for (int i = 0; i < pipeline->outputs.count; i++)
        if (pipeline->outputs.items[i].func == func)
            fail(arena, where, "'%s' is an output already, from %s", func->name,
                 show_where(arena, pipeline->outputs.items[i].where));
    APPEND(arena, &pipeline->outputs,
           (Output){where, func, checked_shape(builder, where, shape, rank)});
}

void sch_output_fn(SchWhere where, SchPipeline pipeline, SchFunc func, const SchOperand *shape,
                   int rank) {
    Builder *builder = pipeline_builder(pipeline);
    ENTER_BUILDER(builder, );
    add_output(pipeline.id, builder_where(builder, where), func, shape, rank);
}

void sch_require_fn(SchWhere at, SchPipeline pipeline, SchOperand operand) {
    Builder *builder = pipeline_builder(pipeline);
    ENTER_BUILDER(builder, );
    Where where = builder_where(builder, at);
    const Term *condition = operand_value(builder, where, operand);
    check_condition(&builder->arena, where, condition);
    check_is_scalar(builder, where, condition, "a requirement");
    APPEND(&builder->arena, &((Pipeline *)pipeline.id)->requirements,
           (Requirement){where, condition});
}

void sch_include_func_fn(SchWhere at, SchPipeline pipeline, SchFunc handle) {
    Builder *builder = pipeline_builder(pipeline);
    ENTER_BUILDER(builder, );
    Where where = builder_where(builder, at);
    const FuncDecl *func = own_func(builder, where, handle);
    if (!func->types)
        fail(&builder->arena, where, "'%s' is included before it is defined", func->name);
    APPEND(&builder->arena, &((Pipeline *)pipeline.id)->included_funcs, func);
}

void sch_include_scalar_fn(SchWhere at, SchPipeline pipeline, SchExpr scalar) {
    Builder *builder = pipeline_builder(pipeline);
    ENTER_BUILDER(builder, );
    Where where = builder_where(builder, at);
    const Term *term = operand_value(builder, where, SCH_OPERAND(scalar));
    if (term->kind != TERM_SIZE && term->kind != TERM_PARAM && term->kind != TERM_LET)
        fail(&builder->arena, where, "'%s' is not a size, a parameter or a let",
             show_term(&builder->arena, term));
    APPEND(&builder->arena, &((Pipeline *)pipeline.id)->included_scalars, term);
}

typedef struct Gatherer {
    Arena *arena;
    Algorithm *algorithm;
    LIST(const FuncDecl *) funcs; // producers first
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

static void gather_func(Gatherer *gatherer, const FuncDecl *func) {
    if (!map_add(gatherer->arena, &gatherer->seen, func))
        return;
    if (++gatherer->func_count > MAX_FUNCS)
        fail(gatherer->arena, func->where, "the pipeline has more than %d Funcs", MAX_FUNCS);
    for (int i = 0; i < func->definitions.count; i++)
        for (int j = 0; j < func->definitions.items[i]->producers.count; j++)
            gather_func(gatherer, func->definitions.items[i]->producers.items[j]);
    claim_name(gatherer, func->name, &func->where);
    gather_scalars(gatherer, func->shape.items, func->shape.count);
    for (int i = 0; i < func->definitions.count; i++)
        gather_scalars(gatherer, func->definitions.items[i]->scalars.items,
                       func->definitions.items[i]->scalars.count);
    APPEND(gatherer->arena, &gatherer->funcs, func);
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
                             .output = map_get(&outputs, func)};
            if ((func->kind == FUNC_INPUT) == inputs_first)
                APPEND(arena, &gatherer->algorithm->members, member);
        }
    }

    Map needed = {0};
    bool has_output = false;
    for (int i = gatherer->algorithm->members.count; i-- > 0;) {
        Member *member = &gatherer->algorithm->members.items[i];
        member->is_needed =
            member->output || member->func->kind == FUNC_STATE || map_get(&needed, member->func);
        has_output |= member->is_needed;
        for (int k = 0; member->is_needed && k < member->definition_count; k++)
            for (int j = 0; j < member->definitions[k]->producers.count; j++)
                map_add(arena, &needed, member->definitions[k]->producers.items[j]);
    }
    if (!has_output)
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
static void check_not_hidden(Gatherer *gatherer, const Term *term, Map *seen) {
    if (!term || !map_add(gatherer->arena, seen, term))
        return;
    const char *name = term->kind == TERM_APPLY && can_be_hidden(term->op)
                           ? source_operator(term->op)->spelling
                           : NULL;
    if (name && find_name(gatherer->algorithm->built_ins, name) < 0)
        APPEND(gatherer->arena, &gatherer->algorithm->built_ins, name);
    const Where *other = name ? map_get_name(&gatherer->places, name) : NULL;
    if (other && !map_get_name(&gatherer->scalars, name))
        fail(gatherer->arena, term->where,
             "the pipeline uses the built-in %s, and has a Func of that name\n"
             "  note: that is at %s\n  help: rename it",
             name, show_where(gatherer->arena, *other));
    for (int i = 0; i < term->count; i++)
        check_not_hidden(gatherer, term->args[i], seen);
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
                                 definition->target->count);
            check_variable_names(gatherer, definition->where, definition->rvars.items,
                                 definition->rvars.count);
            const Term *parts[] = {definition->target, definition->value, definition->condition};
            for (int j = 0; j < COUNT(parts); j++)
                check_not_hidden(gatherer, parts[j], &seen);
            for (int j = 0; j < definition->rvars.count; j++)
                check_not_hidden(gatherer, definition->rvars.items[j], &seen);
        }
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
    list_members(&gatherer, pipeline);
    check_whole(&gatherer);
    return algorithm;
}

typedef struct Listing {
    Arena arena;
    const Pipeline *pipeline;
    const Algorithm *algorithm;
} Listing;

static void gather_listing(void *closure) {
    Listing *listing = closure;
    listing->algorithm = gather_algorithm(&listing->arena, listing->pipeline);
}

int sch_pipeline_funcs(SchPipeline pipeline, SchFunc *funcs, int capacity) {
    Builder *builder = pipeline_builder(pipeline);
    if (!builder || builder->arena.error)
        return 0;
    Listing listing = {.pipeline = pipeline.id};
    int count = 0;
    if (attempt(&listing.arena, gather_listing, &listing))
        count = listing.algorithm->members.count;
    else
        builder_set_error(builder, arena_error(&listing.arena, SCH_ERROR_ALGORITHM));
    for (int i = 0; funcs && i < count && i < capacity; i++)
        funcs[i] = (SchFunc){(FuncDecl *)listing.algorithm->members.items[i].func};
    arena_free(&listing.arena);
    return count;
}
