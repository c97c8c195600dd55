// The public functions: their checks, and the Func that is the result.

#include "algo/builder.h"
#include "gradient/adjoints.h"
#include "gradient/contributions.h"
#include "gradient/indices.h"

typedef struct Request {
    SchContext *context;
    SchWhere call;
    const char *name;
    SchFunc y, dy, x;
    SchExpr param; // in place of x
    bool is_by_param;
    Backward *backward; // once it is being changed
    FuncDecl *result;
} Request;

static bool has_float_member(const FuncDecl *func) {
    for (int k = 0; k < func->members; k++)
        if (is_float(func->types[k]))
            return true;
    return false;
}

// `role` completes "'f' is i32, so ...".
static const FuncDecl *float_func(Builder *builder, Where where, SchFunc handle, const char *role) {
    const FuncDecl *func = own_func_with_points(builder, where, handle);
    if (!func->types)
        fail(&builder->arena, where, "'%s' is in a gradient before it is defined", func->name);
    if (!has_float_member(func))
        fail(&builder->arena, where, "'%s' is %s, so %s\n  note: only floats have gradients",
             func->name, type_name(func->types[0]), role);
    return func;
}

static void check_weights(Arena *arena, Where where, const FuncDecl *y, const FuncDecl *dy) {
    if (!dy && (y->rank || y->is_tuple))
        fail(arena, where,
             "'%s' is not a scalar, so its gradient needs weights\n"
             "  help: sum it to a scalar Func, or write gradient(%s, x, dy) with a dy of its shape",
             y->name, y->name);
    if (dy && dy->rank != y->rank)
        fail(arena, where, "'%s' has rank %d, but its weights '%s' have rank %d", y->name, y->rank,
             dy->name, dy->rank);
    if (dy && dy->members != y->members)
        fail(arena, where, "'%s' has %d member%s, but its weights '%s' have %d", y->name,
             y->members, y->members == 1 ? "" : "s", dy->name, dy->members);
}

static const Term *float_param(Builder *builder, Where where, SchExpr handle) {
    const Term *param = operand_value(builder, where, SCH_OPERAND(handle));
    if (param->kind != TERM_PARAM)
        fail(&builder->arena, where,
             "'%s' is not a parameter, so there is no gradient by it\n"
             "  help: declare it with param, as a float",
             show_term(&builder->arena, param));
    if (!is_float(param->type))
        fail(&builder->arena, where,
             "'%s' is %s, so there is no gradient by it\n  note: only floats have gradients",
             param->name, type_name(param->type));
    return param;
}

// Gives y its weights.
static void seed(Backward *b) {
    Node *node = func_node(b, b->y, false);
    Support points = weighted_points(b);
    for (int k = 0; k < b->y->members; k++) {
        if (!is_float(b->y->types[k]))
            continue;
        const Term *weight = float_term(b, 1);
        if (b->dy)
            weight = member_read(b, b->dy, k, terms_of(b, coordinates_of(b, points.rank)));
        Contribution everywhere = at_each_point(b, &points, weight, b->y);
        TermList point = terms_of(b, everywhere.indices);
        contribute_through(b, everywhere, (TermList){0}, member_read(b, node->func, k, point));
    }
}

static Backward *backward_pass(Request *request, const FuncDecl *y, const FuncDecl *dy,
                               Where where) {
    SchContext *context = request->context;
    Arena *arena = &context->builder.arena;
    Backward *first = map_get(&context->backward_passes, y), *b = first;
    while (b && (b->dy != dy || b->has_failed))
        b = b->next;
    bool is_new = !b;
    if (is_new) {
        b = NEW(arena, Backward);
        *b = (Backward){.context = context, .arena = arena, .y = y, .dy = dy, .next = first};
        b->ir.arena = arena;
        map_put(arena, &context->backward_passes, y, b);
    }
    request->backward = b;
    b->call = request->call;
    b->where = where;
    if (is_new) {
        for (int d = 0; d < SCH_MAX_RANK; d++)
            b->coordinates[d] = new_variable(b, "d", interval_of_indices());
        find_nodes(b);
        seed(b);
    }
    return b;
}

// What makes up the gradient by one member. That by a Func is its adjoint, which others may share.
static ContributionList contributions_to(Backward *b, const Node *node, int member) {
    const Receiver *receiver = &node->members[member];
    if (!node->is_differentiated)
        return receiver->contributions;
    ContributionList all = receiver->unbounded;
    all.capacity = all.count;
    if (receiver->adjoint)
        APPEND(b->arena, &all,
               at_each_point(b, &receiver->adjoint->support, receiver->adjoint->value, node->func));
    return all;
}

static void define_result(Backward *b, FuncDecl *result, const Node *node) {
    const FuncDecl *x = node->func;
    Support shape = shape_support(b, x ? x->shape : (TermList){0});
    shape.rank = x ? x->rank : 0;
    TermList variables = pure_variables(b, NULL, shape.rank), members = {0};
    Type first = member_type_of(node, 0);
    bool is_direct = !(x && x->is_tuple) && working_type(first) == first;
    for (int k = 0; k < member_count_of(node); k++) {
        Type type = member_type_of(node, k);
        FuncDecl *sum = is_direct ? result : new_func(b, result->name, "total");
        define_as_sum(b, sum, variables, (Destination){&shape, working_type(type), 0},
                      contributions_to(b, node, k));
        APPEND(b->arena, &members, as_type(b, type, read_term(b, sum, variables)));
    }
    if (!is_direct)
        define_func(b, result, variables,
                    x && x->is_tuple ? tuple_term(b, members) : members.items[0]);
    result->known_shape = !x ? (TermList){0} : x->kind == FUNC_COMPUTED ? x->known_shape : x->shape;
    result->requirements = b->requirements;
}

static void take_gradient(void *closure) {
    Request *request = closure;
    Builder *builder = &request->context->builder;
    Where where = builder_where(builder, request->call);
    FuncDecl *result = new_hidden_func(request->context, where, FUNC_COMPUTED, request->name);
    const FuncDecl *y = float_func(builder, where, request->y, "it has no gradient");
    const FuncDecl *dy =
        request->dy.id ? float_func(builder, where, request->dy, "it cannot be weights") : NULL;
    check_weights(&builder->arena, where, y, dy);
    const Term *param = request->is_by_param ? float_param(builder, where, request->param) : NULL;
    const FuncDecl *x =
        param ? NULL : float_func(builder, where, request->x, "there is no gradient by it");

    Backward *b = backward_pass(request, y, dy, where);
    Node *node = param ? node_of(b, param) : func_node(b, x, x->kind == FUNC_STATE);
    if (x && x->kind == FUNC_COMPUTED)
        differentiate(b, node);
    else
        collect_contributions(b, node);
    finish_recurrences(b, 0);
    define_result(b, result, node);
    for (int i = 0; !b->has_result && i < b->graph.count; i++) {
        FuncDecl *func = (FuncDecl *)b->graph.items[i]->func;
        if (func && !func->gradient)
            func->gradient = result;
    }
    b->has_result = true;
    request->result = named_func(result).id;
}

static SchFunc run_request(Request request) {
    if (sch_context_error(request.context))
        return (SchFunc){NULL};
    if (!attempt(&request.context->builder.arena, take_gradient, &request) && request.backward)
        request.backward->has_failed = true; // in case the error is cleared
    return (SchFunc){request.result};
}

SchFunc sch_gradient_fn(SchWhere where, SchContext *context, const char *name, SchFunc y, SchFunc x,
                        SchFunc dy) {
    return run_request((Request){context, where, name, y, dy, .x = x});
}

SchFunc sch_param_gradient_fn(SchWhere where, SchContext *context, const char *name, SchFunc y,
                              SchExpr param, SchFunc dy) {
    return run_request((Request){context, where, name, y, dy, .param = param, .is_by_param = true});
}
