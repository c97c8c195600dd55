// Takes the work that waits for no earlier iteration out of a scalar loop, and does it in vectors.
// That is most of the work of a histogram, and often much of a recurrence's.
//
//     for n in 0..N:                     for chunk:
//       h(i32(log(a(n)))) += 1     =>      for v: vectorized lane: h.part(8 * v + lane) =
//       i32(log(..))
//                                          for k: h(h.part(k)) += 1
//                                        (and what is left of a vector, as before)
//
// The stores keep their order and their operations, so no value changes in any math mode.

#include "lower/passes.h"

enum {
    VECTORS_TO_A_CHUNK = 8, // few, so that the processor overlaps one chunk's two loops
    MOST_COPIES = 32,
    MOST_PARTS = 32,
    FEWEST_INSTRUCTIONS = 2, // of a part
    LEAST_GAIN = 8,          // in instructions of one iteration
};

typedef struct Fission {
    Ir *ir;
    const Stmt *loop;
    const Stmt *store; // of which the loop may have several copies
    Map is_independent, seen;
    ExprList parts;
} Fission;

// A scatter's unrolled copies are written out, so that they share their parts. Returns false unless
// `s` comes down to one store, under one condition at most.
static bool list_copies(Fission *fission, const Stmt *s, StmtList *copies) {
    Ir *ir = fission->ir;
    if (is_loop(s, LOOP_UNROLLED) && !is_tensorized(s)) {
        bool may = true;
        for (int64_t i = 0; may && i < constant_extent(s); i++)
            may = list_copies(
                fission, substitute_stmt(ir, s->children[0], s->variable, index_constant(ir, i)),
                copies);
        return may && copies->count &&
               follows_values(ir, fission->store->exprs[0], fission->loop->variable);
    }
    bool is_conditional = s->kind == STMT_IF && !is_guard(s) && is_empty(s->children[1]);
    const Stmt *store = fission->store = is_conditional ? s->children[0] : s;
    if (store->kind != STMT_STORE || store->store.is_pure || store->store.is_atomic ||
        copies->count == MOST_COPIES || has_effects(ir, s) || has_effects(ir, store))
        return false;
    unsigned flags = s->exprs[0]->flags;
    for (int i = 0; i < store->expr_count; i++)
        flags |= store->exprs[i]->flags;
    APPEND(ir->arena, copies, s);
    return !(flags & HAS_CHECK);
}

// Whether it reads nothing that the loop writes.
static bool is_independent(Fission *fission, const Expr *e) {
    if (!(e->flags & HAS_MUTABLE_LOAD))
        return true;
    const bool *known = map_get(&fission->is_independent, e);
    if (known)
        return *known;
    bool is = true;
    for (int i = 0; e->op == OP_LOAD && i < fission->store->expr_count; i += 2)
        is &= owner_of(e->buffer) != owner_of(fission->store->exprs[i]->buffer);
    for (int i = 0; is && i < e->count; i++)
        is = is_independent(fission, e->args[i]);
    Arena *arena = fission->ir->arena;
    map_put(arena, &fission->is_independent, e, COPY_ARRAY(arena, bool, &is, 1));
    return is;
}

// The scalar instructions that vectors would spare, for the nodes that are not in `seen`.
static int count_spared(const Fission *fission, const Expr *e, Map *seen) {
    Ir *ir = fission->ir;
    const Expr *variable = fission->loop->variable;
    if (!e->count || !map_add(ir->arena, seen, e) || !uses(ir, e, variable))
        return 0;
    bool is_lane_by_lane = e->op == OP_LOAD ? is_scattered(ir, e, variable)
                                            : is_integer(e->type) && type_bits(e->type) == 64 &&
                                                  (e->op == OP_DIV || e->op == OP_MOD) &&
                                                  !is_constant(e->args[1]);
    int count = is_lane_by_lane ? -1 : rough_instructions(e);
    for (int i = 0; i < e->count; i++)
        count += count_spared(fission, e->args[i], seen);
    return count;
}

// Indices and conditions stay, since the later passes reason about them.
static void find_parts(Fission *fission, const Expr *e) {
    Ir *ir = fission->ir;
    if (e->op == OP_GUARDED || !map_add(ir->arena, &fission->seen, e) ||
        !uses(ir, e, fission->loop->variable))
        return;
    if (e->type != TYPE_INDEX && e->type != SCH_BOOL && is_independent(fission, e)) {
        if (count_spared(fission, e, &(Map){0}) > FEWEST_INSTRUCTIONS)
            APPEND(ir->arena, &fission->parts, e);
        return;
    }
    for (int i = 0; !is_rare_select(e) && i < e->count; i++)
        find_parts(fission, e->args[i]);
}

static bool find_parts_that_pay(Fission *fission, StmtList copies) {
    for (int c = 0; c < copies.count; c++) {
        const Stmt *s = copies.items[c];
        if (s->kind == STMT_IF) {
            find_parts(fission, s->exprs[0]);
            // Any other condition may be what keeps the store's loads within their buffers.
            if (!is_condition_on_data(s->exprs[0], s->children[0]))
                continue;
            s = s->children[0];
        }
        for (int i = 0; i < s->expr_count; i++)
            find_parts(fission, s->exprs[i]);
    }
    Map counted = {0};
    int gain = 0;
    for (int i = 0; i < fission->parts.count; i++)
        gain += count_spared(fission, fission->parts.items[i], &counted) - 1;
    return gain >= LEAST_GAIN && fission->parts.count <= MOST_PARTS;
}

// A variable that counts to `end`, so many levels inside the loop's own.
static const Expr *new_counter(const Fission *fission, const char *name, int nesting,
                               const Expr *end) {
    return make_variable(fission->ir, name, fission->loop->variable->depth + nesting,
                         (Interval){0, wide_max(end->range.hi - 1, 0)});
}

static const Stmt *allocate(Ir *ir, const Buffer *buffer, int64_t elements, const Stmt *body) {
    const Expr *size = index_constant(ir, elements);
    return make_stmt(ir, &(Stmt){.kind = STMT_ALLOCATE,
                                 .buffer = buffer,
                                 .allocation.rank = 1,
                                 .exprs = &size,
                                 .expr_count = 1,
                                 .children = &body,
                                 .child_count = 1});
}

// Both loops, for so many vectors of iterations from `first` on.
static const Stmt *one_chunk(const Fission *fission, const Stmt *body, const Expr *first,
                             const Expr *vectors, int64_t lanes) {
    Ir *ir = fission->ir;
    const Expr *zero = index_constant(ir, 0), *width = index_constant(ir, lanes),
               *length = index_scale(ir, vectors, lanes), *variable = fission->loop->variable;
    const Expr *vector = new_counter(fission, "vector", 1, vectors),
               *lane = new_counter(fission, "lane", 2, width),
               *step = new_counter(fission, variable->symbol->name, 1, length),
               *position = index_combine(ir, lane, 1, vector, lanes);
    const Buffer *owner = owner_of(fission->store->exprs[0]->buffer);
    Rewriter to_buffers = {.ir = ir};
    ExprList pairs = {0};
    for (int i = 0; i < fission->parts.count; i++) {
        const Expr *part = fission->parts.items[i];
        const Buffer *buffer =
            make_buffer(ir, (Buffer){.name = format(ir->arena, "%s.part%d", owner->name, i),
                                     .type = part->type,
                                     .func = -1,
                                     .address_slot = -1});
        map_put(ir->arena, &to_buffers.done, part, make_load(ir, buffer, &step, 1));
        APPEND(ir->arena, &pairs, make_load(ir, buffer, &position, 1));
        APPEND(ir->arena, &pairs, substitute(ir, part, variable, index_add(ir, first, position)));
    }
    const Stmt *ahead = make_stmt(ir, &(Stmt){.kind = STMT_STORE,
                                              .store.is_pure = true,
                                              .exprs = pairs.items,
                                              .expr_count = pairs.count});
    ahead = make_loop(ir, &(Stmt){.loop.kind = LOOP_VECTOR}, lane, zero, width, ahead);
    body =
        substitute_stmt(ir, rewrite_stmt(&to_buffers, body), variable, index_add(ir, first, step));
    const Stmt *both = make_pair(
        ir, make_loop(ir, &(Stmt){.loop.kind = LOOP_SERIAL}, vector, zero, vectors, ahead),
        make_loop(ir, fission->loop, step, zero, length, body));
    for (int i = 0; i < pairs.count; i += 2)
        both = allocate(ir, pairs.items[i]->buffer, VECTORS_TO_A_CHUNK * lanes, both);
    return both;
}

static const Stmt *split_loop(const Fission *fission, const Stmt *body, int64_t lanes) {
    Ir *ir = fission->ir;
    const Stmt *loop = fission->loop;
    const Expr *zero = index_constant(ir, 0), *begin = loop->exprs[0], *end = loop->exprs[1];
    const Expr *vectors =
        index_div(ir, index_max(ir, index_sub(ir, end, begin), zero), index_constant(ir, lanes));
    const Expr *chunks = index_div_up(ir, vectors, VECTORS_TO_A_CHUNK),
               *chunk = new_counter(fission, "chunk", 0, chunks);
    const Expr *own_vectors =
        index_min(ir, index_combine(ir, vectors, 1, chunk, -VECTORS_TO_A_CHUNK),
                  index_constant(ir, VECTORS_TO_A_CHUNK));
    body = one_chunk(fission, body, index_combine(ir, begin, 1, chunk, VECTORS_TO_A_CHUNK * lanes),
                     own_vectors, lanes);
    return make_pair(ir, make_loop(ir, loop, chunk, zero, chunks, body),
                     make_loop(ir, loop, loop->variable,
                               index_combine(ir, begin, 1, vectors, lanes), end,
                               loop->children[0]));
}

static const Stmt *visit(void *pass, const Stmt *s) {
    Lowering *lw = pass;
    Fission fission = {.ir = lw->ir, .loop = s};
    int64_t lanes = lw->target.vector_bits / 32;
    StmtList copies = {0};
    bool pays =
        is_loop(s, LOOP_SERIAL) && !((s->exprs[0]->flags | s->exprs[1]->flags) & HAS_LOAD) &&
        index_sub(lw->ir, s->exprs[1], s->exprs[0])->range.hi >= 2 * (Wide)lanes &&
        list_copies(&fission, s->children[0], &copies) && find_parts_that_pay(&fission, copies);
    return pays ? split_loop(&fission, make_block(lw->ir, copies), lanes)
                : map_children(lw->ir, s, visit, pass);
}

const Stmt *vectorize_independent_work(Lowering *lw, const Stmt *s) {
    return visit(lw, s);
}
