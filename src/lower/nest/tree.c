// Builds the tree of stages from the plan, and walks it.

#include "lower/nest/tree.h"

#include "lower/nest/shared_loops.h"

enum { MAX_STAGE_COPIES = 50000, FEWEST_UNITS = 4 };

typedef struct TreeBuilder {
    Lowering *lw;
    bool *is_computed; // by Function.id: around the place being built
    int stage_count;
} TreeBuilder;

static const Stmt *build_site(TreeBuilder *builder, const Site *site);

static const Stmt *wrap(Ir *ir, Stmt shape, const Stmt *child) {
    shape.children = &child;
    shape.child_count = 1;
    return make_stmt(ir, &shape);
}

static const Stmt *build_store(Ir *ir, const StagePlan *plan) {
    const Stage *stage = plan->stage;
    ExprList pairs = {0};
    for (int k = 0; k < stage->values.count; k++) {
        APPEND(ir->arena, &pairs, stage_target(ir, stage, k));
        APPEND(ir->arena, &pairs, stage->values.items[k]);
    }
    const Stmt *store = make_stmt(ir, &(Stmt){.kind = STMT_STORE,
                                              .exprs = pairs.items,
                                              .expr_count = pairs.count,
                                              .store.is_pure = is_pure_stage(stage),
                                              .store.is_atomic = plan->atomic != NULL});
    return stage->condition ? make_if(ir, stage->condition, store, &empty_stmt) : store;
}

static const Stmt *build_stage(TreeBuilder *builder, const StagePlan *plan);

// The earliest condition that holds is used, and those without a name are left to specialize.c.
static const Stmt *add_branches(TreeBuilder *builder, const StagePlan *plan,
                                const Stmt *otherwise) {
    Lowering *lw = builder->lw;
    DirectiveList all = plan->specializations;
    for (int i = all.count; i-- > 0;) {
        if (!all.items[i]->new_func)
            continue;
        const Expr *is_chosen = evaluate_condition(lw->plan, all.items[i]);
        for (int earlier = 0; earlier < i; earlier++)
            if (!all.items[earlier]->new_func)
                is_chosen = make_binary(
                    lw->ir, OP_AND, is_chosen,
                    make_unary(lw->ir, OP_NOT, evaluate_condition(lw->plan, all.items[earlier])));
        otherwise =
            make_if(lw->ir, is_chosen,
                    build_stage(builder, find_branch(lw->plan, all.items[i]->new_func)), otherwise);
    }
    return otherwise;
}

static const Stmt *build_stage(TreeBuilder *builder, const StagePlan *plan) {
    Lowering *lw = builder->lw;
    Arena *arena = lw->ir->arena;
    if (++builder->stage_count > MAX_STAGE_COPIES)
        fail(arena, plan->stage->where,
             "%s '%s' makes a loop nest too large to compile\n"
             "  help: give some Funcs with updates a place, with compute_root or compute_at",
             plan->branch ? "specializing" : "inlining", plan->stage->function->name);
    lw->has_atomics |= plan->atomic != NULL;
    NameList names = {0};
    for (int m = 0; m < plan->members.count; m++)
        APPEND(arena, &names, stage_name(arena, plan->members.items[m]->stage));
    StagePayload payload = {.name = names.count ? join_names(arena, names)
                                                : stage_name(arena, plan->stage),
                            .plan = plan};
    return add_branches(builder, plan,
                        wrap(lw->ir, (Stmt){.kind = STMT_STAGE, .stage = payload},
                             build_site(builder, site_of(&lw->tree->placement, plan, 0))));
}

// Its stages; or those of its whole bundle.
static const Stmt *build_function(TreeBuilder *builder, const Function *function, bool is_at_root) {
    Lowering *lw = builder->lw;
    const Bundle *bundle = function_plan(lw->plan, function)->bundle;
    StmtList stages = {0};
    for (int i = 0; bundle && i < bundle->steps.count; i++)
        APPEND(lw->ir->arena, &stages, build_stage(builder, bundle->steps.items[i]));
    for (int k = 0; !bundle && k < function->stages.count; k++)
        if (!function->host || is_at_root == (k > 0)) // the rest of an output is filled just once
            APPEND(lw->ir->arena, &stages,
                   build_stage(builder, stage_plan(lw->plan, function->stages.items[k])));
    const Stmt *own = make_block(lw->ir, stages);
    if (is_at_root && lw->suits_units && lw->wants_units)
        own = wrap(lw->ir, (Stmt){.kind = STMT_UNIT, .unit.func = function->name}, own);
    return is_ahead(lw->plan, function)
               ? make_if(lw->ir, phase_is_not(lw, PHASE_REST), own, &empty_stmt)
               : own;
}

static const Stmt *store_around(Ir *ir, const Function *function, const Stmt *body) {
    StoragePayload payload = {.name = function->name, .function = function};
    return wrap(ir, (Stmt){.kind = STMT_STORAGE, .storage = payload}, body);
}

// The next loop of the site's stage, its members, or its store.
static const Stmt *build_inside(TreeBuilder *builder, const Site *site) {
    Ir *ir = builder->lw->ir;
    const StagePlan *plan = site->stage;
    if (!plan)
        return &empty_stmt;
    if (site->level < plan->loops.count)
        return build_site(builder, site + 1);
    StmtList members = {0};
    for (int m = 0; m < plan->members.count; m++)
        APPEND(ir->arena, &members, build_stage(builder, plan->members.items[m]));
    return members.count ? make_block(ir, members) : build_store(ir, plan);
}

// Computes the first `count` Funcs of the list, from the last to the first, and then what lies
// inside the site.
static const Stmt *build_functions(TreeBuilder *builder, const Site *site, FunctionList functions,
                                   int count) {
    Lowering *lw = builder->lw;
    if (count == 0)
        return build_inside(builder, site);
    const Function *function = functions.items[count - 1];
    bool *is_computed = &builder->is_computed[function->id];
    if (*is_computed) // an inlined Func that an enclosing loop has computed for this use too
        return build_functions(builder, site, functions, count - 1);

    const Bundle *bundle = function_plan(lw->plan, function)->bundle;
    int left = count - (bundle ? bundle->functions.count : 1);
    *is_computed = !function->host;
    const Stmt *own = build_function(builder, function, !site->stage);
    const Stmt *rest = build_functions(builder, site, functions, left);
    *is_computed = false;
    bool is_last_ahead = is_ahead(lw->plan, function) &&
                         (left == 0 || !is_ahead(lw->plan, functions.items[left - 1]));
    if (is_last_ahead)
        rest = make_if(lw->ir, phase_is_not(lw, PHASE_AHEAD), rest, &empty_stmt);
    const Stmt *body = make_pair(lw->ir, own, rest);
    for (int i = left; i < count; i++) {
        const Function *stored = functions.items[i];
        if (stored->role == SCH_ROLE_INTERMEDIATE && !stored->host &&
            !function_plan(lw->plan, stored)->store)
            body = store_around(lw->ir, stored, body);
    }
    return body;
}

static const Stmt *build_site(TreeBuilder *builder, const Site *site) {
    Ir *ir = builder->lw->ir;
    FunctionList computed =
        site->stage ? site->computed : order_ahead_funcs(builder->lw, site->computed);
    const Stmt *body = build_functions(builder, site, computed, computed.count);
    for (int i = 0; i < site->stored.count; i++)
        body = store_around(ir, site->stored.items[i], body);
    SitePayload payload = {.place = site};
    if (site->stage && site->level) {
        payload.loop_name = site->stage->loops.items[site->level - 1]->name;
        payload.loop_kind = site->stage->loops.items[site->level - 1]->kind;
    }
    return wrap(ir, (Stmt){.kind = STMT_SITE, .site = payload}, body);
}

// Each unit costs LLVM a fixed time, which a few small ones would not repay. A Func on the stack or
// in registers must share a function with its consumers.
static bool suits_units(const Lowering *lw, const Site *root) {
    const FunctionList lists[] = {root->computed, root->stored};
    for (int k = 0; k < COUNT(lists); k++) {
        for (int i = 0; i < lists[k].count; i++) {
            const Directive *memory = function_plan(lw->plan, lists[k].items[i])->memory;
            if (memory && memory->memory != SCH_MEMORY_HEAP)
                return false;
        }
    }
    return (root->computed.count >= FEWEST_UNITS || lw->unit_observer) && !lw->target.gpu;
}

const Stmt *build_tree(Lowering *lw, const Stmt *nothing) {
    (void)nothing;
    Arena *arena = lw->ir->arena;
    const Program *program = lw->program;
    lw->tree = NEW(arena, Tree);
    *lw->tree = (Tree){.positions = NEW_ARRAY(arena, int, program->functions.count),
                       .let_values.ir = lw->ir};
    for (int i = 0; i < program->order.count; i++) {
        const Function *function = program->order.items[i];
        lw->tree->positions[function->id] = i;
        for (int k = 0; is_realized(lw->plan, function) && k < function->stages.count; k++) {
            StagePlanList plans = plan_and_branches(lw->plan, function->stages.items[k]);
            for (int b = 0; b < plans.count; b++) {
                sink_reduction_lanes(lw, plans.items[b]);
                lw->has_padding |= has_pad_tail(plans.items[b]) && !lw->target.gpu;
            }
        }
    }
    place_functions(lw, &lw->tree->placement);
    lw->suits_units = suits_units(lw, &lw->tree->placement.root);
    TreeBuilder builder = {lw, NEW_ARRAY(arena, bool, program->functions.count), 0};
    return build_site(&builder, &lw->tree->placement.root);
}

static const Stmt *remove_marks(void *ir, const Stmt *s) {
    return s->kind == STMT_STAGE || s->kind == STMT_SITE ? remove_marks(ir, s->children[0])
                                                         : map_children(ir, s, remove_marks, ir);
}

const Stmt *finish_tree(Lowering *lw, const Stmt *s) {
    lw->tree = NULL;
    return simplify_stmt(&lw->facts, remove_marks(lw->ir, s));
}

const Stmt *walk_children(Walk *walk, const Stmt *s, StmtVisitor *visit) {
    Walk outside = *walk;
    if (s->kind == STMT_STAGE)
        walk->domain = s->stage.domain;
    else if (s->kind == STMT_SITE && s->site.regions)
        walk->regions = s->site.regions;
    else if (s->kind == STMT_LOOP)
        walk->loop = s;
    walk->in_vector |= is_loop(s, LOOP_VECTOR);
    s = map_children_knowing(&walk->lw->facts, s, visit, walk);
    *walk = outside;
    return s;
}

Domain *present_domain(const Walk *walk) {
    if (!walk->domain)
        fail_as(walk->lw->ir->arena, SCH_ERROR_INTERNAL, "internal error: a loop is in no stage");
    return walk->domain;
}

int loop_position(const Walk *walk, const Stmt *s) {
    for (int i = 0; s->kind == STMT_LOOP && walk->domain && i < walk->domain->plan->loops.count;
         i++)
        if (walk->domain->loops[i].variable == s->variable)
            return i;
    return -1;
}

int inner_depth(const Walk *walk) {
    int depth = walk->regions ? walk->regions->depth : 1;
    return 1 + (walk->domain && walk->domain->depth > depth ? walk->domain->depth : depth);
}
