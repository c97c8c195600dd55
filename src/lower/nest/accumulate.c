// Keeps the target of a reduction in registers while its loops run.
//
//     for k:                                 unrolled i, vectorized j: acc(i, j) = C(i, j)
//       unrolled i, vectorized j:      =>    for k:
//         C(i, j) += A(i, k) * B(k, j)         unrolled i, vectorized j: acc(i, j) += ...
//                                            unrolled i, vectorized j: C(i, j) = acc(i, j)
//
// The accumulator is a small buffer whose every address is constant once the loops are unrolled, so
// LLVM promotes it. A vectorized reduction loop gives it a lane for each partial result; these
// start at the operator's identity, and are merged into the target at the end. Where the Func was
// only cleared before, the accumulator starts from that constant, and the clearing is left out.

#include "lower/gpu/nest.h"
#include "values/arithmetic.h"

#include <math.h>
#include <string.h>

typedef struct Accumulator {
    Domain *domain;
    int level;        // how many loops are around it
    ExprList targets; // the element of each member of the Func
    ExprList cells;   // and what stands for it inside
    int64_t size, lanes;
    const Expr *tile_index; // of the first lane
    VariableSet addressing;
    // A reduction loop over a warp's lanes, each of which has an accumulator; or NULL. It is the
    // innermost of the loops around.
    const DomainLoop *shuffled;
    const Stage *clearing;   // the stage before, if the cells start from its constants; or NULL
    const Expr *scaled_term; // see find_scaled_term
} Accumulator;

// Each of its iterations has a cell of its own, or all share one.
static bool fits_in_accumulator(const StagePlan *plan, const Loop *loop, VariableSet addressing) {
    bool is_constant_loop = loop->kind == LOOP_UNROLLED || loop->kind == LOOP_VECTOR;
    if (loop->kind == LOOP_PARALLEL || is_mma_loop(loop))
        return false;
    return !(loop->variables & addressing) ||
           (is_constant_loop && !(loop->variables & plan->ordered));
}

static bool holds_partial_results(const Loop *loop, VariableSet addressing) {
    return loop->kind == LOOP_VECTOR && !(loop->variables & addressing);
}

// Folding may have removed a variable from the left side, but check_stage judged it as written.
static VariableSet addressing_of(Ir *ir, const StagePlan *plan) {
    return (addressing_variables(ir, plan->stage) | plan->on_left_side | ~plan->ordered) &
           ~STAGE_GUARD;
}

int shuffled_loop(Ir *ir, const StagePlan *plan) {
    for (int i = 0; i < plan->loops.count; i++)
        if (plan->loops.items[i]->gpu == GPU_LANES &&
            !(plan->loops.items[i]->variables & addressing_of(ir, plan)))
            return i;
    return -1;
}

// Whether one of these variables has a range that the tile alone cannot test, since it depends on
// data or on loops that an accumulator would have to span. A triangle of the left side is no such.
static bool addresses_dependent_range(Ir *ir, const Stage *stage, VariableSet variables) {
    VariableSet others = ~addressing_variables(ir, stage);
    for (int v = 0; v < stage->variables.count; v++) {
        const Variable *variable = &stage->variables.items[v];
        if (!(variables >> v & 1) || !is_dependent(variable))
            continue;
        Range range = variable->range;
        if ((range.begin->flags | range.end->flags) & HAS_LOAD ||
            ((VariableSet)1 << v | variables_in(ir, stage, range.begin) |
             variables_in(ir, stage, range.end)) &
                others)
            return true;
    }
    return false;
}

// The left side would be evaluated outside the stage's own guards.
static bool needs_guards_for_target(const Stage *stage) {
    bool is_plain = true;
    for (int d = 0; d < stage->indices.count; d++)
        is_plain &= stage->indices.items[d]->op == OP_SYMBOL &&
                    stage->indices.items[d]->flags & HAS_VARIABLE;
    for (int v = 0; v < stage->variables.count; v++)
        for (int d = 0; d < stage->indices.count; d++)
            is_plain &= stage->variables.items[v].position >= 0 ||
                        stage->indices.items[d] != stage->variables.items[v].symbol;
    return stage->guards.count && !is_plain;
}

void sink_reduction_lanes(Lowering *lw, StagePlan *plan) {
    VariableSet addressing = addressing_of(lw->ir, plan);
    bool spans_no_tile = addresses_dependent_range(lw->ir, plan->stage, addressing);
    Loop **loops = plan->loops.items;
    int position = shuffled_loop(lw->ir, plan);
    Loop *shuffled = position >= 0 ? loops[position] : NULL;
    if (shuffled)
        memmove((void *)(loops + position), (const void *)(loops + position + 1),
                (size_t)(--plan->loops.count - position) * sizeof *loops);
    int barrier = plan->loops.count - 1;
    while (barrier >= plan->shared_loops && !spans_no_tile &&
           fits_in_accumulator(plan, loops[barrier], addressing))
        barrier--;
    for (int i = barrier; i >= 0; i--) {
        if (!holds_partial_results(loops[i], addressing))
            continue;
        Loop *lanes = loops[i];
        for (int j = i; j < barrier; j++)
            loops[j] = loops[j + 1];
        loops[barrier--] = lanes;
    }
    if (shuffled) {
        memmove((void *)(loops + barrier + 2), (const void *)(loops + barrier + 1),
                (size_t)(plan->loops.count++ - barrier - 1) * sizeof *loops);
        loops[barrier + 1] = shuffled;
    }
}

// Such a stage may store to points that no earlier one computed, and an accumulator would load
// them.
static bool scatters_blindly(Ir *ir, const Stage *stage) {
    int pure = 0;
    for (int v = 0; v < stage->variables.count; v++)
        pure += stage->variables.items[v].position >= 0;
    return pure < stage->indices.count && !stage_loads_of(ir, stage, stage->function).count;
}

// How many loops are open once every Func that the left side reads has been computed. A host's
// loops always are.
static int level_of_target(const Domain *domain) {
    Ir *ir = domain->regions->lw->ir;
    const StagePlan *plan = domain->plan;
    ExprList indices = plan->stage->indices;
    for (int level = plan->loops.count; level > plan->shared_loops; level--) {
        FunctionList computed =
            site_of(&domain->regions->lw->tree->placement, plan, level)->computed;
        for (int i = 0; i < computed.count; i++)
            for (int d = 0; d < indices.count; d++)
                if (reads_function(ir, indices.items[d], computed.items[i]))
                    return level;
    }
    return plan->shared_loops;
}

// The number of loops to leave outside; all of them for no accumulator.
static int choose_level(const Domain *domain, VariableSet addressing, int lowest) {
    const StagePlan *plan = domain->plan;
    int count = plan->loops.count, level = count;
    for (int i = 0; i < domain->constraints.count; i++) {
        const Constraint *constraint = &domain->constraints.items[i];
        bool guards_target = constraint->variables == STAGE_GUARD
                                 ? needs_guards_for_target(plan->stage)
                                 : addresses_dependent_range(domain->regions->lw->ir, plan->stage,
                                                             addressing & constraint->variables);
        if (guards_target && constraint->level > lowest)
            lowest = constraint->level;
    }
    int shuffled = shuffled_loop(domain->regions->lw->ir, plan);
    if (shuffled >= 0 && lowest > shuffled)
        fail(domain->regions->lw->ir->arena, plan->loops.items[shuffled]->kind_directive->where,
             "cannot give lanes to loop '%s' of %s\n"
             "  note: which element is updated is known only inside it, from a range or a Func "
             "there\n"
             "  help: use rfactor instead",
             plan->loops.items[shuffled]->name,
             stage_name(domain->regions->lw->ir->arena, plan->stage));
    if (shuffled >= 0)
        return shuffled + 1;
    for (int i = count - 1;
         i >= lowest && fits_in_accumulator(plan, plan->loops.items[i], addressing); i--) {
        if (addresses_dependent_range(domain->regions->lw->ir, plan->stage,
                                      addressing & plan->loops.items[i]->variables))
            break;
        if (!(plan->loops.items[i]->variables & addressing))
            level = i;
    }
    for (int i = 0; i < level; i++)
        if (holds_partial_results(plan->loops.items[i], addressing))
            fail(domain->regions->lw->ir->arena, plan->loops.items[i]->kind_directive->where,
                 "cannot vectorize loop '%s' of %s\n"
                 "  note: which element is updated is known only inside it, from a range or a Func "
                 "there\n"
                 "  help: vectorize a loop of the left side instead",
                 plan->loops.items[i]->name,
                 stage_name(domain->regions->lw->ir->arena, plan->stage));
    return level;
}

// Unrolled loops vary slowest, then vector ones, then partial results. Returns the cell's index.
static const Expr *lay_out(Accumulator *accumulator) {
    const Domain *domain = accumulator->domain;
    Ir *ir = domain->regions->lw->ir;
    const Expr *tile = index_constant(ir, 0), *lane = tile;
    accumulator->size = accumulator->lanes = 1;
    for (LoopKind kind = LOOP_UNROLLED; kind <= LOOP_VECTOR; kind++) {
        for (int i = accumulator->level; i < domain->plan->loops.count; i++) {
            const DomainLoop *open = &domain->loops[i];
            bool is_partial = holds_partial_results(open->loop, accumulator->addressing);
            if (open->loop->kind != kind ||
                !(is_partial || open->loop->variables & accumulator->addressing))
                continue;
            const Expr **index = is_partial ? &lane : &tile;
            int64_t extent = constant_term(open->end) > 0 ? constant_term(open->end) : 1;
            *index = index_combine(ir, *index, extent, open->variable, 1);
            accumulator->size *= extent;
            accumulator->lanes *= is_partial ? extent : 1;
        }
    }
    accumulator->tile_index = index_scale(ir, tile, accumulator->lanes);
    return index_add(ir, accumulator->tile_index, lane);
}

// `traits` has the type and the flags.
static const Buffer *new_cells(Ir *ir, const Buffer *like, const char *suffix, Buffer traits) {
    traits.name = format(ir->arena, "%s.%s", like->name, suffix);
    traits.func = traits.address_slot = -1;
    traits.owner = owner_of(like);
    return make_buffer(ir, traits);
}

static bool has_partial_results(const Accumulator *accumulator) {
    return accumulator->lanes > 1 || accumulator->shuffled || accumulator->domain->plan->atomic;
}

// The term x * c of a min or max, with c a positive constant; or NULL. Rounding keeps order, so the
// cells may take the extreme of x, and be multiplied once at the end.
static const Expr *find_scaled_term(const Accumulator *accumulator) {
    Domain *domain = accumulator->domain;
    const Stage *stage = domain->plan->stage;
    const Expr *value = rewrite(&domain->to_loops.rewriter, stage->values.items[0]);
    if (!domain->regions->lw->target.gpu || !has_partial_results(accumulator) ||
        stage->values.count > 1 || value->type != SCH_F32 ||
        (value->op != OP_MIN && value->op != OP_MAX) ||
        value->args[1] != accumulator->targets.items[0])
        return NULL;
    const Expr *term = value->args[0];
    double scale = term->op == OP_MUL && is_constant(term->args[1])
                       ? float_value(SCH_F32, term->args[1]->value)
                       : 0;
    return scale > 0 && isfinite(scale) ? term : NULL;
}

// NULL if the stage has no use for one.
static Accumulator *plan_accumulator(Domain *domain) {
    Ir *ir = domain->regions->lw->ir;
    const Stage *stage = domain->plan->stage;
    Accumulator accumulator = {.domain = domain, .addressing = addressing_of(ir, domain->plan)};
    accumulator.level = choose_level(domain, accumulator.addressing, level_of_target(domain));
    if (shuffled_loop(ir, domain->plan) >= 0)
        accumulator.shuffled = &domain->loops[accumulator.level - 1];
    else if (accumulator.level == domain->plan->loops.count || !only_reads_its_target(ir, stage) ||
             scatters_blindly(ir, stage))
        return NULL;
    const Expr *index = lay_out(&accumulator);

    // When a mask only marks the edge of the tile, the last store applies it, and that is enough.
    bool masks_only_edges = accumulator.lanes == 1 && !stage->condition && !stage->guards.count;
    for (int v = 0; v < stage->variables.count; v++)
        masks_only_edges &= !is_dependent(&stage->variables.items[v]);
    for (int k = 0; k < stage->values.count; k++) {
        const Buffer *member = stage->function->members.items[k];
        const Expr *target = stage_target(ir, stage, k);
        // Partial sums of f16 overflow easily, as when the signs alternate.
        bool is_wide = member->type == SCH_F16 && (accumulator.lanes > 1 || accumulator.shuffled) &&
                       domain->plan->merges[k] == OP_ADD;
        Buffer traits = {.type = is_wide ? SCH_F32 : member->type,
                         .masked_lanes_are_unused = masks_only_edges,
                         .holds_partial_results = has_partial_results(&accumulator)};
        APPEND(ir->arena, &accumulator.targets, rewrite(&domain->to_loops.rewriter, target));
        APPEND(ir->arena, &accumulator.cells,
               make_load(ir, new_cells(ir, member, "acc", traits), &index, 1));
    }
    accumulator.scaled_term = find_scaled_term(&accumulator);
    return COPY_ARRAY(ir->arena, Accumulator, &accumulator, 1);
}

typedef struct CellWriter {
    Rewriter rewriter;
    const Accumulator *accumulator;
} CellWriter;

// Where a cell is wider than its target, the operations that lead to it are done in its type.
static const Expr *widen_to_cell(Rewriter *rewriter, const Expr *e) {
    Ir *ir = rewriter->ir;
    const Accumulator *accumulator = ((CellWriter *)rewriter)->accumulator;
    bool leads_to_cell = false;
    for (int k = 0; e->type == SCH_F16 && k < accumulator->cells.count; k++) {
        const Expr *target = accumulator->targets.items[k];
        if (accumulator->cells.items[k]->type == target->type)
            continue;
        Map nodes = {0};
        collect(ir, e, OP_LOAD, &nodes, &(ExprList){0});
        leads_to_cell |= map_get(&nodes, target) != NULL;
    }
    if (!leads_to_cell)
        return NULL;
    const Expr **args = NEW_ARRAY(ir->arena, const Expr *, e->count);
    for (int i = 0; i < e->count; i++) {
        args[i] = rewrite(rewriter, e->args[i]);
        args[i] = args[i]->type == SCH_F16 ? make_cast(ir, SCH_F32, args[i]) : args[i];
    }
    return refold(ir, e, args);
}

// Its own expressions, with the cells in place of the targets.
static const Stmt *store_to_cells(const Accumulator *accumulator, const Stmt *store) {
    Ir *ir = accumulator->domain->regions->lw->ir;
    CellWriter writer = {{.ir = ir, .before = widen_to_cell}, accumulator};
    for (int k = 0; k < accumulator->cells.count; k++)
        map_put(ir->arena, &writer.rewriter.done, accumulator->targets.items[k],
                accumulator->cells.items[k]);
    return rewrite_own_exprs(&writer.rewriter, store);
}

static const Stmt *allocate(Ir *ir, const Buffer *buffer, int64_t size, const Stmt *body) {
    const Expr *box[] = {index_constant(ir, size), index_constant(ir, 0)};
    return make_stmt(ir, &(Stmt){.kind = STMT_ALLOCATE,
                                 .buffer = buffer,
                                 .allocation.rank = 1,
                                 .exprs = box,
                                 .expr_count = 2,
                                 .children = &body,
                                 .child_count = 1});
}

static const Expr *cell_at(Ir *ir, const Buffer *buffer, const Expr *first, int64_t offset) {
    const Expr *index = index_offset(ir, first, offset);
    return make_load(ir, buffer, &index, 1);
}

static const Stmt *vector_loop(Ir *ir, const Expr *lane, int64_t lanes, const Stmt *body) {
    return make_loop(ir, &(Stmt){.loop.kind = LOOP_VECTOR}, lane, index_constant(ir, 0),
                     index_constant(ir, lanes), body);
}

static const Expr *new_lane(const Accumulator *accumulator, int64_t lanes) {
    return make_variable(accumulator->domain->regions->lw->ir, "partial",
                         accumulator->domain->depth + 1, (Interval){0, lanes - 1});
}

// Folds `lanes` cells from `first` in halves, and the last one into the member's target.
static const Stmt *merge_lanes(const Accumulator *accumulator, int member, const Buffer *cells,
                               const Expr *first, int64_t lanes) {
    Ir *ir = accumulator->domain->regions->lw->ir;
    Op op = accumulator->domain->plan->merges[member];
    const Expr *target = accumulator->targets.items[member];
    const Expr *last = cell_at(ir, cells, first, lanes - 1);
    if (accumulator->scaled_term)
        last = make_binary(ir, OP_MUL, last, accumulator->scaled_term->args[1]);
    const Expr *total = make_binary(ir, op, last, make_cast(ir, last->type, target));
    Stmt merge = {.kind = STMT_STORE,
                  .store.is_atomic = accumulator->domain->plan->atomic != NULL,
                  .exprs = (const Expr *[]){target, make_cast(ir, target->type, total)},
                  .expr_count = 2};
    const Stmt *odd_one = lanes % 2 ? make_stmt(ir, &merge) : &empty_stmt;
    if (lanes == 1)
        return odd_one;

    int64_t half = lanes / 2;
    const Buffer *halved = new_cells(ir, target->buffer, format(ir->arena, "acc%d", (int)half),
                                     (Buffer){.type = cells->type, .holds_partial_results = true});
    const Expr *lane = new_lane(accumulator, half), *low = index_add(ir, first, lane);
    const Expr *low_cell = cell_at(ir, cells, low, 0);
    const Expr *pair = make_binary(ir, op, low_cell, cell_at(ir, cells, low, half));
    const Stmt *fold_once =
        vector_loop(ir, lane, half, make_store(ir, cell_at(ir, halved, lane, 0), pair));
    const Stmt *rest = merge_lanes(accumulator, member, halved, index_constant(ir, 0), half);
    return make_pair(ir, odd_one, allocate(ir, halved, half, make_pair(ir, fold_once, rest)));
}

// Runs `body` for each element of the tile, or for those that lie in the region.
static const Stmt *over_tile(const Accumulator *accumulator, const Stmt *body, bool is_guarded) {
    const Domain *domain = accumulator->domain;
    Ir *ir = domain->regions->lw->ir;
    for (int i = domain->plan->loops.count; i-- > accumulator->level;) {
        const DomainLoop *open = &domain->loops[i];
        if (!(open->loop->variables & accumulator->addressing))
            continue;
        body = is_guarded ? guard_level(domain, i + 1, accumulator->addressing, body) : body;
        body = make_loop(ir, &(Stmt){.loop.kind = open->loop->kind}, open->variable,
                         index_constant(ir, 0), open->end, body);
    }
    return body;
}

static const Stmt *shuffle(const Accumulator *accumulator, const Expr *to, const Expr *from,
                           int64_t partner) {
    return make_stmt(
        accumulator->domain->regions->lw->ir,
        &(Stmt){.kind = STMT_STORE,
                .exprs = (const Expr *[]){to, from},
                .expr_count = 2,
                .store.is_shuffle = true,
                .store.shuffle_mask = (int)partner,
                .store.shuffle_lanes = (int)constant_term(accumulator->shuffled->end)});
}

// Leaves the total of each element's cells, over the warp's lanes, in its first cell: in the first
// lane, or in all.
static const Stmt *merge_across_warp(const Accumulator *accumulator, int member,
                                     bool is_for_every_lane) {
    Ir *ir = accumulator->domain->regions->lw->ir;
    Op op = accumulator->domain->plan->merges[member];
    const Buffer *cells = accumulator->cells.items[member]->buffer,
                 *other = new_cells(ir, cells, "other", (Buffer){.type = cells->type});
    int64_t elements = accumulator->size / accumulator->lanes;
    const Expr *each = new_lane(accumulator, elements), *zero = index_constant(ir, 0);
    const Expr *first = index_scale(ir, each, accumulator->lanes);
    const Expr *own = cell_at(ir, cells, first, 0), *theirs = cell_at(ir, other, zero, 0);
    StmtList steps = {0};
    for (int64_t left = accumulator->lanes; left > 1; left = (left + 1) / 2) {
        for (int64_t i = 0; i < left / 2; i++) {
            const Expr *low = cell_at(ir, cells, first, i),
                       *high = cell_at(ir, cells, first, i + (left + 1) / 2);
            APPEND(ir->arena, &steps, make_store(ir, low, make_binary(ir, op, high, low)));
        }
    }
    for (int64_t partner = constant_term(accumulator->shuffled->end) / 2; partner > 0;
         partner /= 2) {
        APPEND(ir->arena, &steps, shuffle(accumulator, theirs, own, partner));
        APPEND(ir->arena, &steps, make_store(ir, own, make_binary(ir, op, theirs, own)));
    }
    // Only a min or max of 16-bit floats depends on the order of its operands, for a zero's sign.
    if (is_for_every_lane && is_half(cells->type))
        APPEND(ir->arena, &steps, shuffle(accumulator, own, own, 0));
    return make_loop(ir, &(Stmt){.loop.kind = LOOP_UNROLLED}, each, zero,
                     index_constant(ir, elements), allocate(ir, other, 1, make_block(ir, steps)));
}

// Surrounds the loops from the accumulator's level inwards. `is_for_every_lane` says that each of
// a warp's lanes has a target of its own.
static const Stmt *wrap_accumulator(const Accumulator *accumulator, const Stmt *loops,
                                    bool is_for_every_lane) {
    Ir *ir = accumulator->domain->regions->lw->ir;
    for (int k = 0; k < accumulator->cells.count; k++) {
        const Expr *cell = accumulator->cells.items[k], *target = accumulator->targets.items[k];
        const Stmt *start, *finish;
        if (!has_partial_results(accumulator)) {
            const Expr *first =
                accumulator->clearing ? fold(ir, accumulator->clearing->values.items[k]) : target;
            start = over_tile(
                accumulator,
                make_store(ir, cell_at(ir, cell->buffer, accumulator->tile_index, 0), first),
                !accumulator->clearing);
            finish = make_store(ir, target, cell_at(ir, cell->buffer, accumulator->tile_index, 0));
        } else {
            const Expr *lane = new_lane(accumulator, accumulator->size);
            const Expr *neutral =
                reduction_identity(ir, accumulator->domain->plan->merges[k], cell->type);
            start = vector_loop(ir, lane, accumulator->size,
                                make_store(ir, cell_at(ir, cell->buffer, lane, 0), neutral));
            finish = merge_lanes(accumulator, k, cell->buffer, accumulator->tile_index,
                                 accumulator->shuffled ? 1 : accumulator->lanes);
        }
        finish = over_tile(accumulator, finish, true);
        if (accumulator->shuffled) {
            const Expr *is_first =
                make_binary(ir, OP_LT, accumulator->shuffled->variable, index_constant(ir, 1));
            finish =
                make_pair(ir, merge_across_warp(accumulator, k, is_for_every_lane),
                          is_for_every_lane ? finish : make_if(ir, is_first, finish, &empty_stmt));
        }
        loops = make_pair(ir, make_pair(ir, start, loops), finish);
        loops = allocate(ir, cell->buffer, accumulator->size, loops);
    }
    return loops;
}

// Whether the update visits each point of its Func exactly once, in its accumulator, unless one of
// its ranges is empty.
static bool covers_its_func(const Accumulator *accumulator) {
    const StagePlan *plan = accumulator->domain->plan;
    const Stage *stage = plan->stage;
    bool covers = !has_partial_results(accumulator) && !stage->condition && !stage->guards.count &&
                  !stage->is_derived;
    for (int v = 0; v < stage->variables.count; v++) {
        const Variable *variable = &stage->variables.items[v];
        covers &=
            (variable->position >= 0) == (v < stage->function->rank) && !is_dependent(variable);
    }
    for (int i = 0; i < accumulator->level; i++)
        covers &= !plan->loops.items[i]->is_reduction;
    return covers && stage->variables.count >= stage->function->rank;
}

static bool stands_alone(const StagePlan *plan) {
    return !plan->host && !plan->members.count && !plan->specializations.count && !plan->branch;
}

// The pure definition, if it only stores constants that the first update could start from.
static const Stage *find_clearing(Lowering *lw, const Accumulator *accumulator) {
    const StagePlan *plan = accumulator->domain->plan;
    const Function *function = plan->stage->function;
    Stage *pure = function->stages.items[0];
    if (lw->target.gpu || function->cycle || function->is_extern ||
        plan->stage != function->stages.items[1] || function->role == SCH_ROLE_STATE ||
        function_plan(lw->plan, function)->trace || !stands_alone(plan) ||
        !stands_alone(stage_plan(lw->plan, pure)) || !covers_its_func(accumulator))
        return NULL;
    for (int k = 0; k < pure->values.count; k++)
        if (!is_constant(fold(lw->ir, pure->values.items[k])))
            return NULL;
    return pure;
}

static const Expr *has_empty_range(Ir *ir, const Stage *stage) {
    const Expr *is_empty = make_bool(ir, false);
    for (int v = stage->function->rank; v < stage->variables.count; v++) {
        Range range = stage->variables.items[v].range;
        const Expr *end = fold(ir, range.end);
        is_empty =
            make_binary(ir, OP_OR, is_empty, make_binary(ir, OP_LE, end, fold(ir, range.begin)));
    }
    return is_empty;
}

typedef struct Accumulating {
    Walk walk;
    const Map *cleared;             // the Funcs whose accumulators start from constants
    const Accumulator *accumulator; // of the present stage; or NULL
    bool is_padded;                 // that stage, or one around it, has a pad tail
    bool in_threads, is_stage_in_threads;
} Accumulating;

static const Stmt *visit(void *pass, const Stmt *s) {
    Accumulating inside = *(Accumulating *)pass;
    Lowering *lw = inside.walk.lw;
    if (s->kind == STMT_STAGE) {
        Accumulator *planned = plan_accumulator(s->stage.domain);
        const Stage *stage = s->stage.plan->stage;
        if (planned && stage->update == 0 && map_get(inside.cleared, stage->function))
            planned->clearing = stage->function->stages.items[0];
        inside.accumulator = planned;
        inside.is_padded |= lw->has_padding && has_pad_tail(s->stage.plan);
        inside.is_stage_in_threads = inside.in_threads;
    }
    inside.in_threads |= is_thread_loop(s);
    int position = loop_position(&inside.walk, s);
    s = walk_children(&inside.walk, s, visit);

    const Stage *stage = s->kind == STMT_STAGE ? s->stage.plan->stage : NULL;
    if (stage && stage->update == SCH_PURE && map_get(inside.cleared, stage->function))
        return make_if(lw->ir, has_empty_range(lw->ir, stage->function->stages.items[1]), s,
                       &empty_stmt);
    const Accumulator *accumulator = inside.accumulator;
    if (!accumulator)
        return s;
    if (s->kind == STMT_STORE) {
        Stmt store = *s;
        const Expr *term = accumulator->scaled_term, *target = s->exprs[0];
        const Expr *unscaled[] = {
            target, term ? make_binary(lw->ir, s->exprs[1]->op, term->args[0], target) : NULL};
        store.exprs = term ? unscaled : s->exprs;
        store.store.is_atomic = false;
        store.store.is_padded =
            inside.is_padded && accumulator->cells.items[0]->buffer->masked_lanes_are_unused;
        return store_to_cells(accumulator, make_stmt(lw->ir, &store));
    }
    if (s->kind == STMT_IF && s->children[0]->kind == STMT_STORE) // the stage's own condition
        return store_to_cells(accumulator, s);
    if (!accumulator->shuffled)
        return position == accumulator->level ? wrap_accumulator(accumulator, s, false) : s;
    if (position != accumulator->level - 1)
        return s;
    bool is_for_every_lane = inside.is_stage_in_threads ||
                             count_replicas(lw->plan, accumulator->domain->plan->stage->function);
    return with_body(lw->ir, s, wrap_accumulator(accumulator, s->children[0], is_for_every_lane));
}

// A Func may be computed in several places, and all must agree.
static void find_cleared(Lowering *lw, const Stmt *s, Map *seen, Map *cleared) {
    for (int i = 0; i < s->child_count; i++)
        find_cleared(lw, s->children[i], seen, cleared);
    if (s->kind != STMT_STAGE || s->stage.plan->stage->update != 0)
        return;
    const Function *function = s->stage.plan->stage->function;
    const Accumulator *accumulator = plan_accumulator(s->stage.domain);
    bool agrees = map_add(lw->ir->arena, seen, function) || map_get(cleared, function);
    map_put(lw->ir->arena, cleared, function,
            agrees && accumulator ? find_clearing(lw, accumulator) : NULL);
}

const Stmt *add_accumulators(Lowering *lw, const Stmt *s) {
    Map cleared = {0};
    find_cleared(lw, s, &(Map){0}, &cleared);
    return visit(&(Accumulating){.walk.lw = lw, .cleared = &cleared}, s);
}
