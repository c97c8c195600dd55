// Refuses a stage that tensor cores cannot compute, and pads the storage of the Funcs that they use
// to whole tiles.

#include "lower/gpu/tile.h"
#include "lower/nest/tree.h"

enum { LARGEST_PADDED_TILE = 256 };

typedef struct Tiling {
    Walk walk;
    Map tiled_extents;  // by Function, for StoragePayload
    Map padding_guards; // the conditions that are BranchPayload.guards_padding in the present tile
} Tiling;

bool find_operands(Ir *ir, const Stmt *store, const Expr *const *variables, const Expr **operands) {
    const Expr *target = store->exprs[0], *value = store->exprs[1];
    bool adds_product =
        value->op == OP_ADD && value->args[0] == target && value->args[1]->op == OP_MUL;
    bool is_fused = value->op == OP_FMA && value->args[2] == target;
    if (store->expr_count > 2 || !(adds_product || is_fused) || value->type != SCH_F32 ||
        value->flags & HAS_CHECK)
        return false;
    value = is_fused ? value : value->args[1]; // a product that is a Func of its own is not fused
    bool is_swapped =
        uses(ir, value->args[1], variables[ROW]) || uses(ir, value->args[0], variables[COLUMN]);
    for (int i = 0; i < 2; i++) {
        const Expr *factor = value->args[i ^ is_swapped];
        if (factor->op != OP_CAST || !is_half(factor->args[0]->type) ||
            uses(ir, factor, variables[!i]))
            return false;
        operands[i] = factor->args[0];
    }
    return operands[0]->type == operands[1]->type;
}

static _Noreturn void refuse_mma(const Domain *domain, const Loop *loop, const char *note,
                                 const char *help) {
    Arena *arena = domain->regions->lw->ir->arena;
    fail(arena, loop->kind_directive->where, "cannot tensorize %s with mma\n  note: %s\n  help: %s",
         stage_name(arena, domain->plan->stage), note, help);
}

// Finds the target and the two operands.
static void check_value(const Domain *domain, const Loop *loop, const Expr *const *variables,
                        const Expr **matrices) {
    Ir *ir = domain->regions->lw->ir;
    const Stage *stage = domain->plan->stage;
    const Stmt *store = make_store(ir, stage_target(ir, stage, 0), stage->values.items[0]);
    Substitution to_loops = domain->to_loops;
    store = rewrite_stmt(&to_loops.rewriter, store);
    matrices[0] = store->exprs[0];
    if (stage->values.count > 1 || stage->condition || domain->plan->atomic ||
        !domain->plan->merges || uses(ir, store->exprs[0], variables[STEP]) ||
        !find_operands(ir, store, variables, matrices + 1))
        refuse_mma(domain, loop,
                   "its update is not a plain f32 sum of products of two f16 or two bf16",
                   "write C(m, n) += f32(a(m, k)) * f32(b(k, n)), without if, checked or atomic");
}

// Asks for storage that holds all that the tile's loops can touch, whatever their guards. Returns
// false if that has no modest bound.
static bool ask_for_whole_tiles(Tiling *tiling, const Expr *load) {
    Lowering *lw = tiling->walk.lw;
    if (load->op != OP_LOAD || load->buffer->func < 0)
        return false;
    const Function *function = loaded_function(lw->program, load);
    const FunctionPlan *own = function_plan(lw->plan, function);
    if (function->role != SCH_ROLE_INTERMEDIATE || own->store || !own->compute ||
        own->compute->kind != DIRECTIVE_COMPUTE_AT)
        return false;
    const Bounds *stored = storage_region(tiling->walk.regions, function).bounds;
    const int64_t *earlier = map_get(&tiling->tiled_extents, function);
    int64_t *extents = NEW_ARRAY(lw->ir->arena, int64_t, function->rank);
    for (int d = 0; d < function->rank; d++) {
        const Expr *offset = index_sub(lw->ir, load->args[d], stored[d].lo);
        int64_t last;
        if (offset->flags & HAS_LOAD || !prove_nonnegative(&lw->facts, offset) ||
            !find_upper_bound(&lw->facts, offset, &last) || last >= LARGEST_PADDED_TILE)
            return false;
        extents[d] = earlier && earlier[d] > last ? earlier[d] : last + 1;
    }
    map_put(lw->ir->arena, &tiling->tiled_extents, function, extents);
    return true;
}

// A result in registers may be computed for the whole tile: no later stage or consumer reads what
// lies outside this stage's region.
static void pad_matrices(Tiling *tiling, const Expr *const *matrices, int position) {
    const Domain *domain = present_domain(&tiling->walk);
    Lowering *lw = domain->regions->lw;
    const Directive *memory = function_plan(lw->plan, domain->plan->stage->function)->memory;
    bool pads_result =
        memory && memory->memory == SCH_MEMORY_REGISTER && ask_for_whole_tiles(tiling, matrices[0]);
    for (int i = 0; i < domain->constraints.count; i++) {
        const Constraint *constraint = &domain->constraints.items[i];
        if (pads_result && constraint->is_region_edge && constraint->level > position)
            map_add(lw->ir->arena, &tiling->padding_guards,
                    make_nonnegative(lw->ir, constraint->slack));
    }
    ask_for_whole_tiles(tiling, without_casts(matrices[1]));
    ask_for_whole_tiles(tiling, without_casts(matrices[2]));
}

static void prepare_mma(Tiling *tiling, int position) {
    const Domain *domain = present_domain(&tiling->walk);
    Lowering *lw = domain->regions->lw;
    const StagePlan *plan = domain->plan;
    const Loop *loop = plan->loops.items[position];
    if (position > 0 && is_mma_loop(plan->loops.items[position - 1]))
        return;
    if (!lw->target.gpu->has_tensor_cores)
        refuse_mma(
            domain, loop,
            format(lw->ir->arena, "the target %s does not use tensor cores", lw->target.gpu->name),
            "give each thread a tile of sums in registers, as an automatic schedule does");
    const Expr *variables[3], *matrices[3];
    for (int i = 0; i < 3; i++) {
        const Loop *inner =
            position + 3 == plan->loops.count ? plan->loops.items[position + i] : NULL;
        if (!inner || !is_mma_loop(inner) || inner->id < loop->id ||
            inner->is_reduction != (i == STEP) ||
            site_of(&lw->tree->placement, plan, position + i + 1)->computed.count)
            refuse_mma(
                domain, loop,
                "its three loops are not innermost and in order, or a Func is computed in them",
                "leave the loops that end in .mma as tensorize made them");
        variables[i] = domain->loops[position + i].variable;
    }
    check_value(domain, loop, variables, matrices);
    pad_matrices(tiling, matrices, position);
    for (int i = 0; i < domain->constraints.count; i++) {
        const Expr *slack = domain->constraints.items[i].slack;
        int crossed = uses(lw->ir, slack, variables[ROW]) + uses(lw->ir, slack, variables[COLUMN]);
        if (!uses(lw->ir, slack, variables[STEP]) || !crossed ||
            domain->constraints.items[i].enforced_at)
            continue;
        if (crossed > 1 || slack->flags & HAS_LOAD)
            refuse_mma(domain, loop, "its range depends on data, or on both the row and the column",
                       "multiply one operand by a mask instead");
        if (lw->plan->math != SCH_MATH_FAST)
            refuse_mma(domain, loop,
                       "its range depends on the row or the column, so terms outside it would be "
                       "multiplied by 0, which makes NaN of an infinity",
                       "use the fast math mode");
    }
}

static const Stmt *visit(void *pass, const Stmt *s) {
    Tiling *tiling = pass;
    Ir *ir = tiling->walk.lw->ir;
    Map outer_guards = tiling->padding_guards;
    int position = loop_position(&tiling->walk, s);
    if (position >= 0 && s->loop.instruction == SCH_MMA)
        prepare_mma(tiling, position);
    Stmt shape = *walk_children(&tiling->walk, s, visit);
    if (is_guard(&shape))
        shape.branch.guards_padding = map_get(&tiling->padding_guards, shape.exprs[0]) != NULL;
    if (shape.kind == STMT_STORAGE) {
        shape.storage.tiled_extents = map_get(&tiling->tiled_extents, shape.storage.function);
        map_put(ir->arena, &tiling->tiled_extents, shape.storage.function, NULL);
    }
    tiling->padding_guards = outer_guards;
    return make_stmt(ir, &shape);
}

const Stmt *prepare_matrix_tiles(Lowering *lw, const Stmt *s) {
    return visit(&(Tiling){.walk.lw = lw}, s);
}
