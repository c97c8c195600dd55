// Cuts wide vectors into the machine's own.
//
//     vectorized y in 0..2:           vectorized lane in 0..8: f(0, lane) = ...
//       vectorized x in 0..16:  =>    vectorized lane in 0..8: f(0, lane + 8) = ...
//         f(y, x) = ...               (and two more for y = 1)
//
// Short nested loops are fused first, so that three colours of sixteen pixels fill their vectors.
// Expects each nest of vector loops to hold one store. Leaves none nested, and each over a lane
// symbol. An atomic store, or a mask that the target cannot apply, makes a scalar loop.

#include "lower/passes.h"

enum { LONG_CHAIN = 16, STEPS_OF_A_DIVISION = 3 };

typedef struct Cutter {
    Lowering *lw;
    bool is_tensorized; // then the accumulators set the width
    Map lanes;          // a width, as an index constant, to its symbol
    Map is_private;     // by Buffer: it may be in a GPU thread's registers
    bool is_in_kernel;
    Map shared_lanes; // by vector loop, if it interleaves its stores with others'
} Cutter;

// One symbol serves every loop of a width, so that neighbouring statements share their loads.
static const Expr *lane_symbol(Cutter *cutter, int64_t width) {
    Ir *ir = cutter->lw->ir;
    const Expr *key = index_constant(ir, width), *lane = map_get(&cutter->lanes, key);
    if (!lane) {
        Symbol symbol = {
            .name = "lane", .kind = SYMBOL_LANE, .depth = LANE_DEPTH, .range = {0, width - 1}};
        lane = make_symbol(ir, TYPE_INDEX, symbol);
        map_put(ir->arena, &cutter->lanes, key, lane);
    }
    return lane;
}

typedef struct Census {
    int byte_tests;     // loads of bytes that are compared as they are, or are bools
    bool has_wide_work; // products or floats
    Map seen;
} Census;

static void take_census(Ir *ir, const Expr *e, const Expr *lane, Census *census) {
    if (!(e->flags & HAS_LOAD) || !map_add(ir->arena, &census->seen, e))
        return;
    census->has_wide_work |= e->op == OP_MUL || is_float(e->type);
    census->byte_tests += e->op == OP_LOAD && e->type == SCH_BOOL && uses(ir, e, lane);
    for (int i = 0; e->op != OP_LOAD && i < e->count; i++) {
        const Expr *operand = e->args[i];
        if (is_comparison(e->op) && operand->op == OP_LOAD && type_bits(operand->type) == 8)
            census->byte_tests += uses(ir, operand, lane);
        else
            take_census(ir, operand, lane, census);
    }
}

// As a count of matches does.
static bool mostly_tests_bytes(const Lowering *lw, const Stmt *store, const Expr *lane) {
    Census census = {0};
    for (int i = 1; !lw->target.gpu && i < store->expr_count; i += 2)
        take_census(lw->ir, store->exprs[i], lane, &census);
    return census.byte_tests >= 2 && !census.has_wide_work;
}

// Narrow elements fill a vector if they are stored, shuffled or often tested. Otherwise the widest
// do, since a narrow load widens for free.
static int64_t native_lanes(Lowering *lw, const Stmt *body, const Expr *lane) {
    ExprList accesses = accesses_in(lw->ir, body);
    while (body->kind != STMT_STORE)
        body = body->children[0];
    int bits = 8;
    if (mostly_tests_bytes(lw, body, lane))
        return lw->target.vector_bits / bits;
    for (int i = 0; i < accesses.count; i++)
        bits =
            type_bits(accesses.items[i]->type) > bits ? type_bits(accesses.items[i]->type) : bits;
    for (int i = 0; i < accesses.count; i++) {
        const Expr *access = accesses.items[i];
        bool is_shuffled =
            is_scattered(lw->ir, access, lane) && !(access->args[0]->flags & HAS_LOAD);
        if ((access == body->exprs[0] || is_shuffled) && type_bits(access->type) < bits &&
            type_bits(access->type) < 32)
            bits = type_bits(access->type);
    }
    return lw->target.vector_bits / bits;
}

// How many steps of float arithmetic, at most, each wait for the one before.
static int chain_length(Arena *arena, const Expr *e, Map *known) {
    if (!(e->flags & HAS_VARIABLE) || e->op == OP_LOAD)
        return 0;
    const int *length = map_get(known, e);
    if (length)
        return *length;
    int longest = 0;
    for (int i = 0; i < e->count; i++) {
        int own = chain_length(arena, e->args[i], known);
        longest = own > longest ? own : longest;
    }
    longest += is_math_function(e->op)               ? LONG_CHAIN
               : !is_float(e->type)                  ? 0
               : e->op == OP_DIV || e->op == OP_SQRT ? STEPS_OF_A_DIVISION
                                                     : 1;
    map_put(arena, known, e, COPY_ARRAY(arena, int, &longest, 1));
    return longest;
}

// A math function or a polynomial is a long chain of steps, each of which waits for the last, and a
// processor does not look far enough ahead to start the next vector's. So such a store stays
// several vectors wide, and LLVM then takes each step for all of them in turn.
static int64_t widest_piece(Lowering *lw, const Stmt *body, const Expr *lane, int64_t native) {
    enum { REGISTERS_FOR_A_CHAIN = 8, MOST_LANES = 64 };
    if (lw->target.gpu || body->kind != STMT_STORE)
        return native;
    Map seen = {0};
    bool has_chain = false;
    for (int i = 1; i < body->expr_count; i += 2)
        has_chain |= chain_length(lw->ir->arena, body->exprs[i], &seen) >= LONG_CHAIN;
    if (!has_chain)
        return native;
    ExprList accesses = accesses_in(lw->ir, body);
    for (int i = 0; i < accesses.count; i++)
        if (type_bits(accesses.items[i]->type) < 32 ||
            is_scattered(lw->ir, accesses.items[i], lane))
            return native;
    int64_t lanes = native * (lw->target.vector_registers / REGISTERS_FOR_A_CHAIN);
    return lanes < MOST_LANES ? lanes : MOST_LANES;
}

// The store and its masks, without the loops, which are appended to `loops`.
static const Stmt *strip_loops(Ir *ir, const Stmt *s, StmtList *loops) {
    if (s->kind == STMT_STORE)
        return s;
    if (s->kind == STMT_LOOP)
        APPEND(ir->arena, loops, s);
    const Stmt *body = strip_loops(ir, s->children[0], loops);
    return s->kind == STMT_LOOP ? body : with_body(ir, s, body);
}

static bool is_masked(const Stmt *s) {
    return s->kind == STMT_IF && (s->exprs[0]->flags & HAS_LANE || is_masked(s->children[0]));
}

// Whether some load's guard varies among the lanes, and the target has no mask for it.
static bool lacks_guard_masks(const Lowering *lw, const Stmt *s, const Expr *lane) {
    Map seen = {0};
    ReadList reads = {0};
    for (; s; s = s->child_count ? s->children[0] : NULL)
        for (int i = 0; i < s->expr_count; i++)
            if (s->exprs[i]->flags & HAS_GUARD)
                collect_reads(lw->ir, s->exprs[i], &seen, &reads);
    for (const Read *read = reads.items; read && read < reads.items + reads.count; read++)
        if (read->guard && read->guard->flags & HAS_LANE &&
            (lw->target.gpu || !has_mask(lw, read->load, lane)))
            return true;
    return false;
}

static bool is_atomic(const Stmt *s) {
    return s->kind == STMT_IF ? is_atomic(s->children[0]) : is_atomic_store(s);
}

static const Stmt *scalar_loop(Ir *ir, const Expr *lane, Range range, const Stmt *body) {
    const Expr *scalar = make_variable(ir, "lane", LANE_DEPTH, lane->range);
    body = substitute_stmt(ir, body, lane, scalar);
    for (ExprList parts = {0}; is_guard(body); body = body->children[0], parts.count = 0)
        if (body->exprs[0]->flags & (HAS_LOAD | HAS_CHECK) ||
            !split_condition(ir, body->exprs[0], &parts) || parts.count != 1 ||
            parts.items[0]->flags & HAS_WILD_INDEX ||
            !solve_for(ir, parts.items[0], scalar, &range.begin, &range.end))
            break;
    return make_loop(ir, &(Stmt){.loop.kind = LOOP_SERIAL}, scalar, range.begin, range.end, body);
}

// A loop would force a GPU thread's arrays out of its registers.
static const Stmt *one_by_one(Cutter *cutter, const Stmt *body, const Expr *lane, int64_t width) {
    Ir *ir = cutter->lw->ir;
    StmtList copies = {0};
    for (int64_t i = 0; i < width; i++)
        APPEND(ir->arena, &copies, substitute_stmt(ir, body, lane, index_constant(ir, i)));
    return simplify_stmt(&cutter->lw->facts, make_block(ir, copies));
}

// That the condition holds in every lane; NULL if that is not a simple test.
static const Expr *in_every_lane(Ir *ir, const Expr *condition, const Expr *lane, Range lanes) {
    ExprList parts = {0};
    if (condition->flags & (HAS_LOAD | HAS_CHECK | HAS_WILD_INDEX) ||
        !split_condition(ir, condition, &parts))
        return NULL;
    const Expr *all = make_bool(ir, true);
    for (int i = 0; i < parts.count && all; i++) {
        const Expr *least = bounds_over(ir, parts.items[i], lane, lanes.begin, lanes.end).lo;
        all = least ? make_binary(ir, OP_AND, all, make_nonnegative(ir, least)) : NULL;
    }
    return all;
}

typedef struct Unguarding {
    Rewriter rewriter;
    const Expr *lane, *is_whole; // the second is NULL once some guard has no simple test
    Range lanes;
} Unguarding;

static void require_in_every_lane(Unguarding *pass, const Expr *condition) {
    Ir *ir = pass->rewriter.ir;
    const Expr *holds = in_every_lane(ir, condition, pass->lane, pass->lanes);
    pass->is_whole =
        holds && pass->is_whole ? make_binary(ir, OP_AND, pass->is_whole, holds) : NULL;
}

static const Expr *unguard(Rewriter *rewriter, const Expr *e) {
    if (e->op != OP_GUARDED || !(e->args[0]->flags & HAS_LANE))
        return e;
    require_in_every_lane((Unguarding *)rewriter, e->args[0]);
    return e->args[1];
}

// Whether it only converts registers and stores them to memory, so that a second copy of it is
// short.
static bool writes_out(const Cutter *cutter, const Stmt *s) {
    if (s->kind != STMT_STORE || s->expr_count != 2)
        return false;
    const Expr *value = s->exprs[1]->op == OP_CAST ? s->exprs[1]->args[0] : s->exprs[1];
    return value->op == OP_LOAD && !map_get(&cutter->is_private, s->exprs[0]->buffer);
}

// A GPU has no masks. Even at the edge of a tile most vectors are whole, so a copy between memories
// tests for that, and leaves the rest to a short loop.
static const Stmt *whole_or_scalar(Cutter *cutter, const Stmt *body, const Expr *lane,
                                   Range lanes) {
    Ir *ir = cutter->lw->ir;
    int64_t width = constant_term(lanes.end);
    ExprList accesses = accesses_in(ir, body);
    bool is_plain = !is_atomic(body), has_private = false;
    for (int i = 0; i < accesses.count; i++)
        has_private |= map_get(&cutter->is_private, accesses.items[i]->buffer) != NULL;
    Unguarding pass = {{.ir = ir, .after = unguard}, lane, make_bool(ir, true), lanes};
    const Stmt *store = body;
    for (; store->kind == STMT_IF && is_plain; store = store->children[0]) {
        is_plain = is_guard(store);
        require_in_every_lane(&pass, store->exprs[0]);
    }
    store = rewrite_own_exprs(&pass.rewriter, store);
    if (!is_plain || !pass.is_whole || (has_private && !writes_out(cutter, store)))
        return one_by_one(cutter, body, lane, width);
    return make_if(
        ir, pass.is_whole,
        make_loop(ir, &(Stmt){.loop.kind = LOOP_VECTOR}, lane, lanes.begin, lanes.end, store),
        has_private ? one_by_one(cutter, body, lane, width) : scalar_loop(ir, lane, lanes, body));
}

// An edge tile may be short of rows and not of lanes. Its vectors are then whole, and need none of
// the masks that the target lacks.
static const Stmt *whole_or_scalar_on_cpu(Ir *ir, const Stmt *body, const Expr *lane, Range lanes) {
    const Stmt *scalar = scalar_loop(ir, lane, lanes, body), *store = body;
    Unguarding pass = {{.ir = ir, .after = unguard}, lane, make_bool(ir, true), lanes};
    for (; is_guard(store); store = store->children[0])
        require_in_every_lane(&pass, store->exprs[0]);
    if (store->kind != STMT_STORE || store->store.is_pure || store->store.is_atomic ||
        store->store.is_repeatable)
        return scalar;
    store = rewrite_own_exprs(&pass.rewriter, store);
    return pass.is_whole ? make_if(ir, pass.is_whole,
                                   make_loop(ir, &(Stmt){.loop.kind = LOOP_VECTOR}, lane,
                                             lanes.begin, lanes.end, store),
                                   scalar)
                         : scalar;
}

// The hardware copies the first part of a vector, and fills the rest with zeros.
static bool is_guarded_async_copy(const Stmt *s) {
    if (s->kind == STMT_IF)
        return !(s->exprs[0]->flags & HAS_LANE) && is_guarded_async_copy(s->children[0]);
    if (s->kind != STMT_STORE || !s->store.is_async || s->expr_count != 2 ||
        s->exprs[1]->op != OP_GUARDED)
        return false;
    const Expr *guard = s->exprs[1]->args[0], *load = s->exprs[1]->args[1];
    return load->op == OP_LOAD && load->flags & HAS_LANE &&
           !((guard->flags | load->args[0]->flags) & (HAS_LOAD | HAS_CHECK));
}

static const Stmt *one_vector(Cutter *cutter, const Stmt *body, const Expr *variable, int64_t first,
                              int64_t width) {
    Lowering *lw = cutter->lw;
    Ir *ir = lw->ir;
    const Expr *zero = index_constant(ir, 0), *lane = width > 1 ? lane_symbol(cutter, width) : zero;
    body = simplify_stmt(&lw->facts,
                         substitute_stmt(ir, body, variable, index_offset(ir, lane, first)));
    if (width == 1)
        return body;
    if (!lw->target.gpu)
        body = make_tests_uniform(ir, body, lane);
    Range lanes = {zero, index_constant(ir, width)};
    if ((lacks_guard_masks(lw, body, lane) && !is_guarded_async_copy(body)) || is_atomic(body) ||
        (is_masked(body) &&
         (lw->target.gpu || !can_mask(lw, body, lane) || is_mostly_masked_gathers(lw, body, lane))))
        return lw->target.gpu ? whole_or_scalar(cutter, body, lane, lanes)
                              : whole_or_scalar_on_cpu(ir, body, lane, lanes);
    return make_loop(ir, &(Stmt){.loop.kind = LOOP_VECTOR}, lane, lanes.begin, lanes.end, body);
}

// `loops` are the vector loops around `body`, outermost first.
static const Stmt *cut(Cutter *cutter, const Stmt *const *loops, int count, const Stmt *body,
                       int64_t native, int64_t widest) {
    Ir *ir = cutter->lw->ir;
    int64_t inner_width = 1;
    for (int i = 1; i < count; i++)
        inner_width *= constant_extent(loops[i]);

    StmtList pieces = {0};
    if (count > 1 && (inner_width >= native || (2 * inner_width == native && inner_width >= 4))) {
        for (int64_t i = 0; i < constant_extent(loops[0]); i++) {
            const Stmt *row = substitute_stmt(ir, body, loops[0]->variable, index_constant(ir, i));
            APPEND(ir->arena, &pieces, cut(cutter, loops + 1, count - 1, row, native, widest));
        }
        return make_block(ir, pieces);
    }

    int64_t width = inner_width * constant_extent(loops[0]);
    const Expr *fused = make_variable(ir, "lanes", LANE_DEPTH, (Interval){0, width - 1}),
               *rest = fused;
    for (int i = count; i-- > 0;) {
        body =
            substitute_stmt(ir, body, loops[i]->variable, index_mod(ir, rest, loops[i]->exprs[1]));
        rest = index_div(ir, rest, loops[i]->exprs[1]);
    }
    for (int64_t first = 0, lanes = count == 1 ? widest : native; first < width; first += lanes) {
        while (lanes > native && lanes > width - first)
            lanes /= 2;
        APPEND(
            ir->arena, &pieces,
            one_vector(cutter, body, fused, first, width - first < lanes ? width - first : lanes));
    }
    return make_block(ir, pieces);
}

// The buffer that it stores to with gaps between the lanes, if it is one vector loop; or NULL.
static const Buffer *strided_target(Ir *ir, const Stmt *s) {
    const Stmt *store = is_loop(s, LOOP_VECTOR) ? s->children[0] : NULL;
    return store && store->kind == STMT_STORE && is_scattered(ir, store->exprs[0], s->variable)
               ? store->exprs[0]->buffer
               : NULL;
}

// Stores that fill one another's gaps can be grouped only if they are cut alike, though one may
// load bytes and another nothing.
static void share_lanes(Cutter *cutter, const Stmt *block) {
    Lowering *lw = cutter->lw;
    for (int first = 0, end; first < block->child_count; first = end) {
        const Buffer *target = strided_target(lw->ir, block->children[first]);
        end = first + 1;
        while (target && end < block->child_count &&
               strided_target(lw->ir, block->children[end]) == target)
            end++;
        int64_t *most = end > first + 1 ? NEW(lw->ir->arena, int64_t) : NULL;
        for (int i = first; most && i < end; i++) {
            const Stmt *loop = block->children[i];
            int64_t own = native_lanes(lw, loop->children[0], loop->variable);
            *most = own > *most ? own : *most;
            map_put(lw->ir->arena, &cutter->shared_lanes, loop, most);
        }
    }
}

static const Stmt *visit(void *pass, const Stmt *s) {
    Cutter *cutter = pass;
    Lowering *lw = cutter->lw;
    if (s->kind == STMT_BLOCK && !lw->target.gpu)
        share_lanes(cutter, s);
    if (!is_loop(s, LOOP_VECTOR)) {
        bool was_tensorized = cutter->is_tensorized, was_in_kernel = cutter->is_in_kernel;
        cutter->is_in_kernel |= s->kind == STMT_LAUNCH;
        if (s->kind == STMT_ALLOCATE && cutter->is_in_kernel &&
            s->allocation.memory != SCH_MEMORY_SHARED)
            map_add(lw->ir->arena, &cutter->is_private, s->buffer);
        cutter->is_tensorized |= is_tensorized(s);
        s = map_children_knowing(&lw->facts, s, visit, pass);
        cutter->is_tensorized = was_tensorized;
        cutter->is_in_kernel = was_in_kernel;
        return s;
    }
    StmtList loops = {0};
    const Stmt *body = strip_loops(lw->ir, s, &loops);
    const Expr *lane = LAST(loops)->variable;
    const int64_t *shared = map_get(&cutter->shared_lanes, s);
    int64_t native = cutter->is_tensorized ? lw->target.vector_bits / 32
                     : shared              ? *shared
                                           : native_lanes(lw, body, lane);
    return cut(cutter, loops.items, loops.count, body, native,
               widest_piece(lw, body, lane, native));
}

const Stmt *cut_vectors(Lowering *lw, const Stmt *s) {
    return visit(&(Cutter){.lw = lw}, s);
}
