// join: replaces several Funcs by one tuple, so that they share their loops, loads and work.
//
//     s(i) += w(i, j) * x(j) for j in 0..N
//     t(i) += w(i, j) for j in 0..N           =>    G(i) += {w(i, j) * x(j), w(i, j)} for j in 0..N
//     f(i) = s(i) / t(i)                            f(i) = G(i)[0] / G(i)[1]
//
// Each member is then computed wherever any is needed, so they must have the same footprint. A
// tuple of outputs has their buffers as its members.

#include "schedule/rewrites/join.h"

#include "analysis/cycles.h"
#include "analysis/inlining.h"
#include "schedule/rewrites/steps.h"

typedef struct Joining {
    Rewriter rewriter; // from the members' loads to the tuple's
    Plan *plan;
    const Directive *directive;
    FunctionList members;
    Function *tuple;
    int *first_values; // by Function.id: its first position in the tuple, or -1
    bool *follows;     // likewise: whether it is a member, or depends on one
} Joining;

// Which may be joined

static Rewriter renamer(Ir *ir, const Stage *from, const Stage *to) {
    Rewriter rewriter = {.ir = ir, .form = REWRITE_RAW};
    for (int v = 0; v < from->variables.count; v++)
        map_put(ir->arena, &rewriter.done, from->variables.items[v].symbol,
                to->variables.items[v].symbol);
    return rewriter;
}

static bool have_same_loops(Ir *ir, const Stage *a, const Stage *b) {
    if (a->variables.count != b->variables.count || !a->condition != !b->condition)
        return false;
    Rewriter to_a = renamer(ir, b, a);
    for (int v = 0; v < a->variables.count; v++) {
        const Variable *own = &a->variables.items[v], *other = &b->variables.items[v];
        if (own->position != other->position || own->reversed != other->reversed ||
            (own->position < 0 &&
             (fold(ir, own->range.begin) != fold(ir, rewrite(&to_a, other->range.begin)) ||
              fold(ir, own->range.end) != fold(ir, rewrite(&to_a, other->range.end)))))
            return false;
    }
    return !a->condition || a->condition == rewrite(&to_a, b->condition);
}

static bool has_directives(Plan *plan, const Function *function) {
    const FunctionPlan *own = function_plan(plan, function);
    bool has = own->compute || own->first_storage_directive || own->trace;
    for (int d = 0; d < function->rank; d++)
        has |= own->bounds[d] != NULL;
    for (int k = 0; k < function->stages.count; k++) {
        Stage *stage = function->stages.items[k];
        has |= stage_plan(plan, stage)->first_directive || stage->is_derived || stage->guards.count;
    }
    // A copy or a clone has taken some of its readers.
    const Program *program = plan->program;
    for (int id = program->functions.count; id-- > program->algorithm->members.count && !has;)
        has = program->functions.items[id] != function &&
              program->functions.items[id]->footprint_id == function->footprint_id;
    return has || function->footprint_id != function->id;
}

Hazard why_not_a_member(Plan *plan, const Function *function) {
    Ir *ir = plan->program->ir;
    const char *name = function->name;
    if (function->role == SCH_ROLE_INPUT || function->role == SCH_ROLE_STATE ||
        function->is_snapshot || function->is_passed || function->table_window)
        return (Hazard){format(ir->arena, "'%s' has a buffer that must stay as it is", name),
                        "leave it out"};
    if (function->reaches_check || (function->is_pinned && !function->is_recurrence))
        return (Hazard){format(ir->arena, "'%s' has a checked", name),
                        "check the value in a Func of its own"};
    if (function->is_recurrence ? function->role == SCH_ROLE_OUTPUT : function->cycle)
        return (Hazard){format(ir->arena, "'%s' is in the cycle of a recurrence", name),
                        "join the cycle's recurrences, none of which may be an output"};
    if (!function->is_recurrence && !keeps_to_its_point(ir, function))
        return (Hazard){format(ir->arena, "the updates of '%s' do not keep to one point", name),
                        "use compute_with"};
    if (has_directives(plan, function))
        return (Hazard){format(ir->arena, "'%s' comes from a directive, or has had one", name),
                        "give join first"};
    return (Hazard){0};
}

Hazard why_not_alike(Plan *plan, Demands *demands, const Function *a, const Function *b) {
    Ir *ir = plan->program->ir;
    const char *both = format(ir->arena, "'%s' and '%s'", a->name, b->name);
    if (a->role != b->role)
        return (Hazard){format(ir->arena, "of %s, only one is an output", both),
                        "join outputs only with one another"};
    bool is_alike =
        a->rank == b->rank && a->stages.count == b->stages.count && a->cycle == b->cycle;
    for (int k = 0; is_alike && k < a->stages.count; k++)
        is_alike = have_same_loops(ir, a->stages.items[k], b->stages.items[k]);
    if (!is_alike)
        return (Hazard){
            format(ir->arena, "%s do not have the same loops, ranges and conditions", both),
            "use compute_with"};
    if (plan->has_factors && !a->is_recurrence && !have_same_footprint(demands, a, b))
        return (Hazard){format(ir->arena, "%s may be needed at different points", both),
                        "use compute_with"};
    return (Hazard){0};
}

static _Noreturn void refuse(const Joining *joining, Hazard obstacle) {
    fail(joining->rewriter.ir->arena, joining->directive->where,
         "cannot join '%s' with others\n  note: %s\n  help: %s", joining->directive->stage.func,
         obstacle.note, obstacle.help);
}

static void find_members(Joining *joining) {
    Plan *plan = joining->plan;
    const Directive *directive = joining->directive;
    Arena *arena = joining->rewriter.ir->arena;
    Demands demands = {.program = plan->program};
    int values = 0;
    for (int i = -1; i < directive->loops.count; i++) {
        const Function *function = find_function(
            plan, directive->where, i < 0 ? directive->stage.func : directive->loops.items[i]);
        Hazard obstacle = why_not_a_member(plan, function);
        if (!obstacle.note && i >= 0)
            obstacle = why_not_alike(plan, &demands, joining->members.items[0], function);
        if (joining->follows[function->id])
            obstacle =
                (Hazard){format(arena, "'%s' is named twice", function->name), "name it once"};
        if (obstacle.note)
            refuse(joining, obstacle);
        joining->follows[function->id] = true;
        joining->first_values[function->id] = values;
        values += function->members.count;
        APPEND(arena, &joining->members, function);
    }
    if (joining->members.count < 2)
        refuse(joining, (Hazard){"no other Func is named", "name them after the tuple's name"});
    if (values > MAX_TUPLE_MEMBERS)
        refuse(joining,
               (Hazard){format(arena, "the tuple would have %d values, and the limit is %d", values,
                               MAX_TUPLE_MEMBERS),
                        "join fewer"});
}

static bool is_member(const Joining *joining, const Function *function) {
    return joining->first_values[function->id] >= 0;
}

// A cycle moves as a whole, with its hosts.
static void find_followers(Joining *joining) {
    const Program *program = joining->plan->program;
    Function *const *order = program->order.items;
    for (int first = 0, end; first < program->order.count; first = end) {
        bool follows = false;
        for (end = first; end == first || (end < program->order.count && order[first]->cycle &&
                                           order[end]->cycle == order[first]->cycle);
             end++) {
            FunctionList producers = producers_of(program, order[end]);
            follows |= joining->follows[order[end]->id];
            for (int j = 0; j < producers.count; j++)
                follows |= joining->follows[producers.items[j]->id];
        }
        for (int i = first; i < end; i++)
            joining->follows[order[i]->id] = follows;
    }
}

// The tuple

static const Expr *redirect_load(Rewriter *rewriter, const Expr *e) {
    const Joining *joining = (const Joining *)rewriter;
    int first = e->op == OP_LOAD ? joining->first_values[e->buffer->func] : -1;
    return first < 0
               ? e
               : make_load(rewriter->ir, joining->tuple->members.items[first + e->buffer->member],
                           e->args, e->count);
}

static void add_tuple(Joining *joining) {
    Program *program = joining->plan->program;
    Ir *ir = program->ir;
    Function shape = *joining->members.items[0];
    check_new_func_name(joining->plan, joining->directive);
    shape.name = joining->directive->new_func;
    shape.where = joining->directive->where;
    shape.host = NULL;
    memset(&shape.members, 0, sizeof shape.members);
    memset(&shape.stages, 0, sizeof shape.stages);
    Function *tuple = joining->tuple = add_function(program, shape, NULL);
    program->order.count--;
    for (int m = 0; m < joining->members.count; m++) {
        for (int k = 0; k < joining->members.items[m]->members.count; k++) {
            Buffer buffer = *joining->members.items[m]->members.items[k];
            buffer.func = tuple->id;
            buffer.member = tuple->members.count;
            APPEND(ir->arena, &tuple->members, make_buffer(ir, buffer));
        }
    }
}

// Where a pure member reads another, itself or through pure Funcs, it gets that one's formula.
static const Expr *without_followers(Joining *joining, const Function *member, const Expr *e) {
    Program *program = joining->plan->program;
    Ir *ir = program->ir;
    for (bool is_written_out = false;; is_written_out = true) {
        ExprList loads = loads_in(ir, e);
        const Function *follower = NULL;
        for (int i = 0; i < loads.count; i++)
            if (loads.items[i]->buffer->func != member->id &&
                joining->follows[loads.items[i]->buffer->func])
                follower = loaded_function(program, loads.items[i]);
        if (!follower)
            return e;
        if (is_written_out || has_updates(member))
            refuse(joining,
                   (Hazard){format(ir->arena, "'%s' needs '%s', which could not be done before it",
                                   member->name, follower->name),
                            "join reductions that do not depend on one another, or use online"});
        e = write_out(program, e, joining->follows).value;
    }
}

// The members come in the order in which they ran.
static void add_tuple_stage(Joining *joining, int k) {
    Program *program = joining->plan->program;
    Ir *ir = program->ir;
    Stage *stage = add_stage(program, joining->tuple, *joining->members.items[0]->stages.items[k]);
    int count = joining->tuple->members.count;
    stage->values = (ExprList){NEW_ARRAY(ir->arena, const Expr *, count), count, count};
    stage->shared = 0;
    for (int i = 0; i < program->order.count; i++) {
        const Function *member = program->order.items[i];
        if (!is_member(joining, member))
            continue;
        const Stage *own = member->stages.items[k];
        Rewriter to_tuple = renamer(ir, own, stage);
        ExprList parts = stage_exprs(ir, own);
        for (int j = 0; !member->is_recurrence && has_updates(member) && j < parts.count; j++)
            without_followers(joining, member, parts.items[j]);
        stage->has_narrowed_footprints |= own->has_narrowed_footprints;
        for (int j = 0; j < own->values.count; j++) {
            const Expr *value = own->values.items[j];
            value = member->is_recurrence ? value : without_followers(joining, member, value);
            value = rewrite(&joining->rewriter, rewrite(&to_tuple, value));
            stage->values.items[joining->first_values[member->id] + j] =
                member->is_recurrence ? without_same_point(ir, stage, value) : value;
        }
    }
}

// The tuple comes where the last member did, and what depends on any comes after it. The members
// and their hosts leave the order.
static void put_in_order(Joining *joining) {
    Program *program = joining->plan->program;
    Function *tuple = joining->tuple;
    int last = program->order.count;
    while (!is_member(joining, program->order.items[--last]))
        continue;
    Function **old =
        COPY_ARRAY(program->ir->arena, Function *, program->order.items, program->order.count);
    int count = program->order.count;
    program->order.count = 0;
    for (int is_after = 0; is_after < 2; is_after++) {
        for (int i = 0; i < count; i++) {
            Function *function = old[i];
            bool is_in_cycle = tuple->cycle && function->cycle == tuple->cycle;
            if (is_in_cycle && function->is_recurrence && !function->is_host &&
                !is_member(joining, function))
                refuse(joining, (Hazard){format(program->ir->arena, "'%s' takes turns with them",
                                                function->name),
                                         "name it too"});
            if (is_member(joining, function) || (is_in_cycle && function->is_host)) {
                function->is_needed = function->is_pinned = false;
                function->stages.count = 0;
                function->joined_into = tuple;
            } else if (is_after == (i > last || (joining->follows[function->id] && !is_in_cycle))) {
                APPEND(program->ir->arena, &program->order, function);
            }
        }
        if (!is_after)
            APPEND(program->ir->arena, &program->order, tuple);
    }
}

void apply_join(Plan *plan, const Directive *directive) {
    Program *program = plan->program;
    Ir *ir = program->ir;
    int count = program->functions.count + 1;
    Joining joining = {{.ir = ir, .after = redirect_load, .form = REWRITE_RAW},
                       plan,
                       directive,
                       .first_values = NEW_ARRAY(ir->arena, int, count),
                       .follows = NEW_ARRAY(ir->arena, bool, count)};
    for (int id = 0; id < count; id++)
        joining.first_values[id] = -1;
    find_members(&joining);
    find_followers(&joining);
    add_tuple(&joining);
    for (int k = 0; k < joining.members.items[0]->stages.count; k++)
        add_tuple_stage(&joining, k);
    put_in_order(&joining);
    for (int i = 0; i < program->order.count; i++) {
        const Function *function = program->order.items[i];
        bool may_read = function == joining.tuple || joining.follows[function->id];
        for (int k = 0; may_read && k < function->stages.count; k++)
            rewrite_stage(&joining.rewriter, function->stages.items[k]);
    }
    if (joining.tuple->is_recurrence)
        check_lone_recurrence(program, joining.tuple);
}
