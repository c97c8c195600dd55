// Carries out multibuffer: a producer in a block's serial loop runs some iterations ahead.
//
//                                    allocate a[3, ...]
//     for k in 0..n:                 barrier
//       allocate a[...]              for k in 0..2: (if k < n: a(k % 3) = ...); commit
//       a = ...                =>    for k in 0..n:
//       ... = a                        await all but 1; barrier
//                                      (if k + 2 < n: a((k + 2) % 3) = ...); commit
//                                      ... = a(k % 3)
//
// The one barrier both shows this iteration's copy and frees the previous one's. It runs after
// whole tiles are separated, so each version of the loop has a pipeline of its own.

#include "lower/passes.h"

typedef struct Staging {
    Rewriter rewriter;
    const Stmt *loop;
    StmtList allocations;
    Map sizes; // by Buffer
    bool keeps_producers;
} Staging;

static const Stmt *take_allocations(void *pass, const Stmt *s) {
    Staging *staging = pass;
    Ir *ir = staging->rewriter.ir;
    if (s->kind != STMT_ALLOCATE || s->allocation.pipelined != staging->loop->variable)
        return s->kind == STMT_LOOP ? s : map_children(ir, s, take_allocations, pass);
    const Expr *size = allocated_elements(ir, s);
    const Stmt *first = staging->allocations.count ? staging->allocations.items[0] : s;
    if (!is_constant(size) || s->allocation.copies != first->allocation.copies)
        fail(ir->arena, s->where, "cannot multibuffer '%s'\n  note: %s\n  help: %s",
             s->buffer->name,
             is_constant(size) ? "another Func in that loop has another number of copies"
                               : "its size has no small constant bound",
             is_constant(size) ? "give them the same" : "compute it at a smaller tile");
    map_put(ir->arena, &staging->sizes, s->buffer, size);
    APPEND(ir->arena, &staging->allocations, s);
    return take_allocations(pass, s->children[0]);
}

static const Expr *into_copy(Rewriter *rewriter, const Expr *e) {
    const Staging *staging = (const Staging *)rewriter;
    Ir *ir = rewriter->ir;
    const Expr *size = e->op == OP_LOAD ? map_get(&staging->sizes, e->buffer) : NULL;
    if (!size)
        return e;
    const Expr *copy =
        index_mod(ir, staging->loop->variable,
                  index_constant(ir, staging->allocations.items[0]->allocation.copies));
    const Expr *index = index_add(ir, e->args[0], index_mul(ir, copy, size));
    return make_load(ir, e->buffer, &index, 1);
}

static bool is_producer(const Staging *staging, const Stmt *s) {
    BufferUses uses = buffers_used(staging->rewriter.ir, s);
    bool writes_copy = false, writes_other = false;
    for (int i = 0; i < uses.count; i++)
        *(map_get(&staging->sizes, uses.items[i].buffer) ? &writes_copy : &writes_other) |=
            uses.items[i].is_written;
    return writes_copy && !writes_other;
}

static const Stmt *make_async(void *pass, const Stmt *s) {
    const Staging *staging = pass;
    if (s->kind != STMT_STORE || !map_get(&staging->sizes, s->exprs[0]->buffer))
        return map_children(staging->rewriter.ir, s, make_async, pass);
    Stmt async = *s;
    async.store.is_async = true;
    return make_stmt(staging->rewriter.ir, &async);
}

// Producers run ahead of all else in the loop, so they may read nothing that it computes.
static void check_reads(const Staging *staging, const Stmt *producers, const Stmt *body) {
    Ir *ir = staging->rewriter.ir;
    BufferUses reads = buffers_used(ir, producers);
    for (int i = 0; i < reads.count; i++) {
        const Buffer *buffer = reads.items[i].buffer;
        if (reads.items[i].is_read && writes_to(body, buffer))
            fail(ir->arena, staging->allocations.items[0]->where,
                 "cannot multibuffer '%s'\n  note: it reads '%s', which is computed in the same "
                 "loop\n"
                 "  help: inline that, or compute it further out",
                 staging->allocations.items[0]->buffer->name, buffer->name);
    }
}

// The producers, or the rest, each under the lets and guards that were around it.
static const Stmt *take_part(void *pass, const Stmt *s) {
    const Staging *staging = pass;
    bool holds_parts = s->kind == STMT_BLOCK || s->kind == STMT_LET || s->kind == STMT_IF ||
                       s->kind == STMT_ALLOCATE;
    if (is_producer(staging, s))
        return staging->keeps_producers ? make_async(pass, s) : &empty_stmt;
    if (!holds_parts)
        return staging->keeps_producers ? &empty_stmt : s;
    if (s->kind != STMT_ALLOCATE || !staging->keeps_producers)
        return map_children(staging->rewriter.ir, s, take_part, pass);
    // Further out, the buffer is hidden.
    const Stmt *producers = take_part(pass, s->children[0]);
    check_reads(staging, producers, s->children[0]);
    return with_body(staging->rewriter.ir, s, producers);
}

static const Stmt *warp_step(Ir *ir, WarpOperation operation, int groups) {
    return make_stmt(
        ir, &(Stmt){.kind = STMT_WARP, .warp = {.operation = operation, .pending_groups = groups}});
}

// Fills the copy for iteration `variable + ahead`, if there is one.
static const Stmt *fill(const Staging *staging, const Stmt *producers, const Expr *variable,
                        int ahead) {
    Ir *ir = staging->rewriter.ir;
    const Expr *iteration = index_offset(ir, variable, ahead);
    producers = substitute_stmt(ir, producers, staging->loop->variable, iteration);
    return make_pair(ir,
                     make_if(ir, make_binary(ir, OP_LT, iteration, staging->loop->exprs[1]),
                             producers, &empty_stmt),
                     warp_step(ir, WARP_COMMIT_COPIES, 0));
}

static const Stmt *allocate_copies(const Staging *staging, const Stmt *body) {
    Ir *ir = staging->rewriter.ir;
    for (int i = 0; i < staging->allocations.count; i++) {
        Stmt all = *staging->allocations.items[i];
        ExprList extents = {0};
        APPEND(ir->arena, &extents, index_constant(ir, all.allocation.copies));
        for (int d = 0; d < all.allocation.rank; d++)
            APPEND(ir->arena, &extents, all.exprs[d]);
        all.exprs = extents.items;
        all.allocation.rank = all.expr_count = extents.count;
        all.allocation.pipelined = NULL;
        body = with_body(ir, &all, body);
    }
    return body;
}

static const Stmt *pipeline_loop(Ir *ir, const Stmt *loop) {
    Staging staging = {.rewriter = {.ir = ir, .after = into_copy}, .loop = loop};
    const Stmt *body = take_allocations(&staging, loop->children[0]);
    if (!staging.allocations.count)
        return loop;
    body = rewrite_stmt(&staging.rewriter, body);
    const Stmt *rest = take_part(&staging, body),
               *barrier = make_stmt(ir, &(Stmt){.kind = STMT_BARRIER});
    staging.keeps_producers = true;
    const Stmt *producers = take_part(&staging, body);
    check_reads(&staging, producers, body);

    int ahead = staging.allocations.items[0]->allocation.copies - 1;
    Interval range = {loop->variable->range.lo, loop->variable->range.hi + ahead + 1};
    const Expr *first = make_variable(ir, "first", loop->variable->depth, range);
    const Stmt *prologue =
        make_loop(ir, &(Stmt){.loop.kind = LOOP_SERIAL}, first, loop->exprs[0],
                  index_offset(ir, loop->exprs[0], ahead), fill(&staging, producers, first, 0));
    const Stmt *steps[] = {warp_step(ir, WARP_AWAIT_COPIES, ahead - 1), barrier,
                           fill(&staging, producers, loop->variable, ahead), rest};
    const Stmt *all[] = {barrier, prologue,
                         with_body(ir, loop, make_block(ir, (StmtList){steps, COUNT(steps), 0}))};
    const Expr *runs = make_binary(ir, OP_LT, loop->exprs[0], loop->exprs[1]);
    return allocate_copies(
        &staging, make_if(ir, runs, make_block(ir, (StmtList){all, COUNT(all), 0}), &empty_stmt));
}

static const Stmt *in_kernel(void *ir, const Stmt *s) {
    if (is_thread_loop(s))
        return s;
    s = map_children(ir, s, in_kernel, ir);
    return is_loop(s, LOOP_SERIAL) ? pipeline_loop(ir, s) : s;
}

static const Stmt *on_host(void *ir, const Stmt *s) {
    return map_children(ir, s, s->kind == STMT_LAUNCH ? in_kernel : on_host, ir);
}

const Stmt *pipeline_copies(Lowering *lw, const Stmt *s) {
    return on_host(lw->ir, s);
}
