// The part of building the nest that concerns tensor cores: what they can compute, and the storage
// that they need.

#include "lower/gpu/nest.h"
#include "lower/gpu/tile.h"

enum { LARGEST_PADDED_TILE = 256 };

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
    const Stmt *store = make_store(ir,
                                   make_load(ir, stage->function->members.items[0],
                                             stage->indices.items, stage->indices.count),
                                   stage->values.items[0]);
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
static bool ask_for_whole_tiles(Regions *regions, const Expr *load) {
    Lowering *lw = regions->lw;
    if (load->op != OP_LOAD || load->buffer->func < 0)
        return false;
    const Function *function = loaded_function(lw->program, load);
    const FunctionPlan *own = function_plan(lw->plan, function);
    if (function->role != SCH_ROLE_INTERMEDIATE || own->store || !own->compute ||
        own->compute->kind != DIRECTIVE_COMPUTE_AT)
        return false;
    const Bounds *stored = storage_region(regions, function).bounds;
    const int64_t *earlier = map_get(&regions->tiled_extents, function);
    int64_t *extents = NEW_ARRAY(lw->ir->arena, int64_t, function->rank);
    for (int d = 0; d < function->rank; d++) {
        const Expr *offset = index_sub(lw->ir, load->args[d], stored[d].lo);
        int64_t last;
        if (offset->flags & HAS_LOAD || !prove_nonnegative(&lw->facts, offset) ||
            !find_upper_bound(&lw->facts, offset, &last) || last >= LARGEST_PADDED_TILE)
            return false;
        extents[d] = earlier && earlier[d] > last ? earlier[d] : last + 1;
    }
    map_put(lw->ir->arena, &regions->tiled_extents, function, extents);
    return true;
}

// A result in registers may be computed for the whole tile: no later stage or consumer reads what
// lies outside this stage's region.
static void pad_matrices(Domain *domain, const Expr *const *matrices, int position) {
    Lowering *lw = domain->regions->lw;
    const Directive *memory = function_plan(lw->plan, domain->plan->stage->function)->memory;
    bool pads_result = memory && memory->memory == SCH_MEMORY_REGISTER &&
                       ask_for_whole_tiles(domain->regions, matrices[0]);
    for (int i = 0; i < domain->constraints.count; i++) {
        Constraint *constraint = &domain->constraints.items[i];
        constraint->guards_padding =
            pads_result && constraint->is_region_edge && constraint->level > position;
    }
    ask_for_whole_tiles(domain->regions, without_casts(matrices[1]));
    ask_for_whole_tiles(domain->regions, without_casts(matrices[2]));
}

void prepare_mma(Domain *domain, const Placement *placement, int position) {
    Lowering *lw = domain->regions->lw;
    const StagePlan *plan = domain->plan;
    const Loop *loop = plan->loops.items[position];
    if (position > 0 && is_mma_loop(plan->loops.items[position - 1]))
        return;
    const Expr *variables[3], *matrices[3];
    for (int i = 0; i < 3; i++) {
        const Loop *inner =
            position + 3 == plan->loops.count ? plan->loops.items[position + i] : NULL;
        if (!inner || !is_mma_loop(inner) || inner->id < loop->id ||
            inner->is_reduction != (i == STEP) ||
            site_of(placement, plan, position + i + 1)->computed.count)
            refuse_mma(
                domain, loop,
                "its three loops are not innermost and in order, or a Func is computed in them",
                "leave the loops that end in .mma as tensorize made them");
        variables[i] = domain->loops[position + i].variable;
    }
    check_value(domain, loop, variables, matrices);
    pad_matrices(domain, matrices, position);
    for (int i = 0; i < domain->constraints.count; i++) {
        const Expr *slack = domain->constraints.items[i].slack;
        int crossed = uses(lw->ir, slack, variables[ROW]) + uses(lw->ir, slack, variables[COLUMN]);
        if (!uses(lw->ir, slack, variables[STEP]) || !crossed)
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
