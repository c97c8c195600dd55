// Turns each Func's storage into an allocation of each member, over the region that its site needs,
// and gives the loads and stores the folds and the layout that the schedule asks for.
//
//     store g                         allocate g: i32[4, W] from (0, 0)
//     for y: g(y + 2, x) = ...   =>   for y: g((y + 2) % 4, x) = ...

#include "lower/gpu/nest.h"
#include "lower/nest/hoist.h"
#include "schedule/storage.h"

enum { LARGEST_PADDED_EXTENT = 4096, MOST_PADDED_POINTS = 1 << 20 };

// Rounds extents up to their constant bounds, since that makes strides constant and lets small
// buffers live on the stack. A run may need a tiny part of such a box, so the outer extents stay
// exact once the rounded ones multiply to a large number.
static void round_up_extents(const Facts *facts, const Expr **extents, int rank) {
    int64_t padded_points = 1, bound;
    for (int d = rank; d-- > 0;) {
        const Expr *exact = simplify(facts, extents[d]);
        bool is_rounded = !is_constant(exact) && find_upper_bound(facts, extents[d], &bound) &&
                          bound <= LARGEST_PADDED_EXTENT &&
                          bound <= MOST_PADDED_POINTS / padded_points;
        padded_points *= is_rounded && bound > 0 ? bound : 1;
        extents[d] = is_rounded ? index_constant(facts->ir, bound) : exact;
        if (is_constant(extents[d]) && constant_term(extents[d]) < 0)
            extents[d] = index_constant(facts->ir, 0);
    }
}

// Tensor cores read and write whole tiles, even at the edge of a region.
static void make_room_for_tiles(Lowering *lw, const StoragePayload *storage, const Expr **extents) {
    Ir *ir = lw->ir;
    const Function *function = storage->function;
    const int64_t *tiled = storage->tiled_extents;
    for (int d = 0; tiled && d < function->rank; d++) {
        int64_t room = tiled[d];
        if (is_constant(extents[d]) && room <= constant_term(extents[d]))
            continue;
        if (d == function->rank - 1 && function_plan(lw->plan, function)->swizzle)
            while (room & (room - 1))
                room++;
        extents[d] = room ? index_max(ir, extents[d], index_constant(ir, room)) : extents[d];
    }
}

typedef struct Relayout {
    ExprList coordinates; // the variables in which the axes are written
    AxisList axes;
} Relayout;

// Gives several Funcs their layouts in one walk.
typedef struct Relayer {
    Rewriter rewriter;
    Map layouts;  // by member
    Map laid_out; // the statements that were written for the new layout
} Relayer;

static const Expr *relay_load(Rewriter *rewriter, const Expr *e) {
    const Relayout *relayout =
        e->op == OP_LOAD ? map_get(&((Relayer *)rewriter)->layouts, e->buffer) : NULL;
    if (!relayout)
        return e;
    Substitution at = substitution(rewriter->ir, relayout->coordinates.items, e->args, e->count);
    const Expr *indices[SCH_MAX_RANK];
    for (int i = 0; i < relayout->axes.count; i++)
        indices[i] = rewrite(&at.rewriter, relayout->axes.items[i].coordinate);
    return make_load(rewriter->ir, e->buffer, indices, relayout->axes.count);
}

static const Stmt *relay(void *pass, const Stmt *s) {
    Relayer *relayer = pass;
    if (!relayer->layouts.count || map_get(&relayer->laid_out, s))
        return s;
    return rewrite_own_exprs(&relayer->rewriter,
                             map_children(relayer->rewriter.ir, s, relay, pass));
}

// A row that is long, or whose length varies, is cleared in runs of lanes and then point by point.
static const Stmt *zero_row(Ir *ir, const Stmt *store, const Expr *column, const Expr *length) {
    enum { MOST_LANES = 256, LANES_OF_A_RUN = 32 };
    const Stmt vector = {.loop.kind = LOOP_VECTOR}, serial = {.loop.kind = LOOP_SERIAL};
    const Expr *zero = index_constant(ir, 0), *width = index_constant(ir, LANES_OF_A_RUN);
    if (is_constant(length) && length->value <= MOST_LANES)
        return make_loop(ir, &vector, column, zero, length, store);
    const Expr *runs = index_div(ir, length, width),
               *run = make_variable(ir, "zeroed_run", column->depth,
                                    (Interval){0, column->range.hi / LANES_OF_A_RUN}),
               *lane = make_variable(ir, "zeroed_lane", column->depth + 1,
                                     (Interval){0, LANES_OF_A_RUN - 1});
    const Stmt *in_run =
        substitute_stmt(ir, store, column, index_combine(ir, lane, 1, run, LANES_OF_A_RUN));
    return make_pair(
        ir,
        make_loop(ir, &serial, run, zero, runs, make_loop(ir, &vector, lane, zero, width, in_run)),
        make_loop(ir, &serial, column, index_scale(ir, runs, LANES_OF_A_RUN), length, store));
}

// `box` is the extents and then the minimums.
static const Stmt *zero_everything(const Walk *walk, const Buffer *buffer, const Expr *const *box,
                                   int rank) {
    Ir *ir = walk->lw->ir;
    const Expr *variables[SCH_MAX_RANK], *indices[SCH_MAX_RANK], *zero = index_constant(ir, 0);
    for (int d = 0; d < rank; d++) {
        variables[d] =
            make_variable(ir, format(ir->arena, "zeroed%d", d), inner_depth(walk) + d,
                          (Interval){0, wide_min(wide_max(box[d]->range.hi - 1, 0), INDEX_LIMIT)});
        indices[d] = index_add(ir, box[rank + d], variables[d]);
    }
    const Stmt *s =
        make_store(ir, make_load(ir, buffer, indices, rank), make_constant(ir, buffer->type, 0));
    for (int d = rank; d-- > 0;)
        s = d == rank - 1
                ? zero_row(ir, s, variables[d], box[d])
                : make_loop(ir, &(Stmt){.loop.kind = LOOP_SERIAL}, variables[d], zero, box[d], s);
    return s;
}

// Padded tiles read a staged copy beyond its region, where it must hold zeros.
static const Expr *fills_with_zeros(Lowering *lw, const Function *function) {
    if (!lw->has_padding || !function_plan(lw->plan, function)->is_staged_copy)
        return make_bool(lw->ir, false);
    return is_ahead(lw->plan, function) ? phase_is_not(lw, PHASE_REST) : make_bool(lw->ir, true);
}

typedef struct Allocating {
    Walk walk;
    Enclosure *innermost;
    Relayer *at_root; // runs last, since each such Func's storage is around all the later ones
} Allocating;

static const Stmt *allocate_function(const Allocating *pass, const StoragePayload *storage,
                                     const Stmt *body) {
    const Walk *walk = &pass->walk;
    Lowering *lw = walk->lw;
    Ir *ir = lw->ir;
    const Function *function = storage->function;
    Region region = storage_region(walk->regions, function);
    const FunctionPlan *plan = function_plan(lw->plan, function);
    const int64_t *folds = storage->folds;
    const Expr *fills_padding = fills_with_zeros(lw, function);
    Relayout relayout = {0};
    Enclosure *hoisted = hoisting_site(pass->innermost, function);
    const Expr *is_live =
        hoisted ? storage_region(hoisted->regions, function).is_live : region.is_live;
    bool is_plain = plan->layout.count == 0 && !hoisted;
    const Expr *needed = index_constant(ir, 1), *allocated = needed;
    const Expr *extents[SCH_MAX_RANK], *stored_extents[SCH_MAX_RANK];
    for (int d = 0; d < function->rank; d++)
        stored_extents[d] = extents[d] =
            index_offset(ir, index_sub(ir, region.bounds[d].hi, region.bounds[d].lo), 1);
    round_up_extents(&lw->facts, stored_extents, function->rank);
    const int64_t *whole_box = box_of(walk->regions, function);
    for (int d = 0; whole_box && d < function->rank; d++)
        stored_extents[d] = index_constant(ir, whole_box[d]);
    for (int d = 0; hoisted && d < function->rank; d++)
        stored_extents[d] =
            largest_extent(pass->innermost, hoisted, function, d, stored_extents[d]);
    make_room_for_tiles(lw, storage, stored_extents);
    for (int d = 0; d < function->rank; d++)
        APPEND(ir->arena, &relayout.coordinates, stage_variable(ir, "coordinate"));
    int ring = 0;
    for (int d = 0; d < function->rank; d++) {
        const Expr *extent = extents[d], *const *coordinates = relayout.coordinates.items;
        Axis axis = {NULL, index_sub(ir, coordinates[d], region.bounds[d].lo), stored_extents[d]};
        if (folds && folds[d] && (plan->folds[d] || axis.extent->range.hi > folds[d])) {
            axis.extent = extent = index_constant(ir, folds[d]);
            axis.coordinate =
                index_mod(ir,
                          index_combine(ir, axis.coordinate, 1, coordinates[storage->turned_by],
                                        storage->turn),
                          axis.extent);
            is_plain = false;
            ring = d;
        }
        APPEND(ir->arena, &relayout.axes, axis);
        needed = index_mul(ir, needed, extent);
    }
    lay_out_axes(lw->plan, function, &relayout.axes);
    for (Axis *axes = relayout.axes.items; storage->turn && !plan->layout.count && ring > 0;
         ring--) {
        Axis outer = axes[ring - 1];
        axes[ring - 1] = axes[ring];
        axes[ring] = outer;
    }
    Relayer own = {.rewriter = {.ir = ir, .after = relay_load}},
            *relayer = walk->domain ? &own : pass->at_root;
    for (int k = 0; !is_plain && k < function->members.count; k++)
        map_put(ir->arena, &relayer->layouts, function->members.items[k],
                COPY_ARRAY(ir->arena, Relayout, &relayout, 1));
    body = relay(&own, body);

    int rank = relayout.axes.count;
    const Expr *box[2 * SCH_MAX_RANK];
    bool is_emptied = false;
    for (int d = 0; d < rank; d++) {
        const Expr *extent = relayout.axes.items[d].extent;
        // The extents of a region that is not needed could be anything, so one of them becomes 0.
        box[d] = is_constant(extent) || is_emptied
                     ? extent
                     : make_select(ir, is_live, extent, index_constant(ir, 0));
        is_emptied |= !is_constant(extent);
        box[rank + d] = is_plain ? region.bounds[d].lo : index_constant(ir, 0);
        allocated = index_mul(ir, allocated, extent);
    }
    // Each unit may use the whole of the stack's budget, so what lies between units uses none.
    bool is_between_units = lw->suits_units && !walk->domain;
    SchMemory memory = plan->memory ? plan->memory->memory : is_between_units ? SCH_MEMORY_HEAP : 0;
    for (int k = 0; k < function->members.count; k++) {
        const Buffer *member = function->members.items[k];
        if (!is_constant_value(fills_padding, false)) {
            const Expr *has_padding = make_binary(ir, OP_NE, needed, allocated);
            const Stmt *zeroing = zero_everything(walk, member, box, rank);
            map_add(ir->arena, &relayer->laid_out, zeroing);
            body = make_pair(ir,
                             make_if(ir, make_binary(ir, OP_AND, fills_padding, has_padding),
                                     zeroing, &empty_stmt),
                             body);
        }
        Stmt allocation = {.kind = STMT_ALLOCATE,
                           .buffer = member,
                           .allocation.rank = rank,
                           .allocation.is_ahead = is_ahead(lw->plan, function),
                           .exprs = box,
                           .expr_count = 2 * rank,
                           .children = &body,
                           .child_count = 1};
        allocation.allocation.memory = memory;
        allocation.allocation.has_box = whole_box != NULL;
        allocation.where = plan->memory    ? plan->memory->where
                           : plan->compute ? plan->compute->where
                                           : function->where;
        describe_gpu_storage(walk, function, &allocation);
        if (hoisted)
            hoist_allocation(ir, hoisted, allocation);
        else
            body = make_stmt(ir, &allocation);
    }
    return body;
}

static const Stmt *visit(void *pass, const Stmt *s) {
    Allocating inside = *(Allocating *)pass;
    if (s->kind == STMT_STORAGE)
        return allocate_function(pass, &s->storage, visit(pass, s->children[0]));
    Enclosure own = {.stmt = s, .outer = inside.innermost, .regions = inside.walk.regions};
    inside.innermost = &own;
    return wrap_in_allocations(inside.walk.lw->ir, &own, walk_children(&inside.walk, s, visit));
}

const Stmt *allocate_storage(Lowering *lw, const Stmt *s) {
    Relayer at_root = {.rewriter = {.ir = lw->ir, .after = relay_load}};
    return relay(&at_root, visit(&(Allocating){.walk.lw = lw, .at_root = &at_root}, s));
}
