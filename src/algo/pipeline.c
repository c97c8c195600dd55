// Pipelines: their outputs and requirements.

#include "algo/builder.h"
#include "algo/typing.h"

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
    const FuncDecl *func = own_func_with_points(builder, where, handle);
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
    ((FuncDecl *)func)->known_shape = LAST(pipeline->outputs).shape;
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
    const FuncDecl *func = own_func_with_points(builder, where, handle);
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

SchFunc sch_pipeline_output(SchPipeline pipeline, int position) {
    const Pipeline *own = pipeline.id;
    bool exists = own && position >= 0 && position < own->outputs.count;
    return (SchFunc){exists ? (FuncDecl *)own->outputs.items[position].func : NULL};
}
