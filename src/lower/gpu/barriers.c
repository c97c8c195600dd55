// Makes a block's threads take turns where they share memory.
//
//     for k:                               for k:
//       allocate s                           allocate shared s
//       thread t: s(t) = t + k       =>      barrier; thread t: s(t) = t + k
//       thread t: o(t) += s(127 - t)         barrier; thread t: o(t) += s(127 - t)
//
// Outside its thread loops, a kernel is the same for every thread, so that is where barriers go.
// One goes before each step that reads what an earlier one has written, or writes what one has
// used, since the last barrier. A step with no thread loop is given one of a single thread.

#include "lower/passes.h"

// A bit for each buffer. Any beyond the 64th share the last.
typedef struct Traffic {
    uint64_t read, written;
} Traffic;

typedef struct ThreadBlock {
    Ir *ir;
    Map bits; // by Buffer: an index constant
    Map exempt;
    int buffer_count;
    Traffic pending;
} ThreadBlock;

static Traffic traffic_of(ThreadBlock *block, BufferUses uses) {
    Traffic traffic = {0};
    for (int i = 0; i < uses.count; i++) {
        const Buffer *buffer = uses.items[i].buffer;
        if (buffer->is_input || map_get(&block->exempt, buffer))
            continue;
        if (!map_get(&block->bits, buffer))
            map_put(
                block->ir->arena, &block->bits, buffer,
                index_constant(block->ir, block->buffer_count < 63 ? block->buffer_count++ : 63));
        uint64_t bit = (uint64_t)1 << constant_term(map_get(&block->bits, buffer));
        traffic.read |= uses.items[i].is_read ? bit : 0;
        traffic.written |= uses.items[i].is_written ? bit : 0;
    }
    return traffic;
}

static Traffic both(Traffic a, Traffic b) {
    return (Traffic){a.read | b.read, a.written | b.written};
}

// The barrier that must come before this traffic, or nothing.
static const Stmt *admit(ThreadBlock *block, BufferUses uses) {
    Traffic next = traffic_of(block, uses), pending = block->pending;
    bool conflicts = next.written & (pending.read | pending.written) || next.read & pending.written;
    block->pending = conflicts ? next : both(pending, next);
    return conflicts ? make_stmt(block->ir, &(Stmt){.kind = STMT_BARRIER}) : &empty_stmt;
}

static bool is_collective(const Stmt *s) {
    return is_thread_loop(s) || s->kind == STMT_BARRIER || s->kind == STMT_WARP;
}

static bool is_only_thread_loops(const Stmt *s) {
    bool is_control =
        s->kind == STMT_BLOCK || s->kind == STMT_LOOP || s->kind == STMT_IF || s->kind == STMT_LET;
    for (int i = 0; i < s->child_count && is_control && !is_thread_loop(s); i++)
        is_control = is_only_thread_loops(s->children[i]);
    return is_control;
}

static bool updates(const Stmt *s, int func) {
    bool found = s->kind == STMT_STORE && !s->store.is_pure && s->exprs[0]->buffer->func == func;
    for (int i = 0; i < s->child_count && !found; i++)
        found = updates(s->children[i], func);
    return found;
}

// A pure definition gives each element to one thread, so serial loops around its thread loops, as
// in a cooperative load, are part of the same step.
static bool is_one_step(Ir *ir, const Stmt *s) {
    if (is_thread_loop(s) || !is_only_thread_loops(s))
        return is_thread_loop(s);
    BufferUses uses = buffers_used(ir, s);
    const Buffer *defined = NULL;
    for (int i = 0; i < uses.count; i++) {
        const BufferUse *use = &uses.items[i];
        if (use->is_written && (use->is_read || (defined && defined->func != use->buffer->func)))
            return false;
        defined = use->is_written ? use->buffer : defined;
    }
    return defined && !updates(s, defined->func);
}

static const Stmt *refuse_shared(void *ir, const Stmt *s) {
    if (s->kind == STMT_ALLOCATE && s->allocation.memory == SCH_MEMORY_SHARED)
        fail(((Ir *)ir)->arena, s->where,
             "cannot keep '%s' in shared memory\n  note: it is stored inside a thread loop, or "
             "outside "
             "any kernel\n  help: compute it at a block loop",
             s->buffer->name);
    return map_children(ir, s, refuse_shared, ir);
}

static const Stmt *on_one_thread(Ir *ir, const Stmt *s) {
    Stmt style = {
        .loop = {.kind = LOOP_PARALLEL, .gpu = GPU_THREADS, .thread_stride = 1, .threads = 1}};
    return make_loop(ir, &style, make_variable(ir, "only", 1, (Interval){0, 0}),
                     index_constant(ir, 0), index_constant(ir, 1), s);
}

static const Stmt *order(void *pass, const Stmt *s);

// What is pending at the end of one iteration is so at the start of the next.
static const Stmt *order_loop(ThreadBlock *block, const Stmt *loop) {
    for (Traffic entry = block->pending;; entry = block->pending) {
        const Stmt *body = order(block, loop->children[0]);
        block->pending = both(block->pending, entry);
        if (block->pending.read == entry.read && block->pending.written == entry.written)
            return with_body(block->ir, loop, body);
    }
}

static const Stmt *order_branches(ThreadBlock *block, const Stmt *s) {
    Traffic entry = block->pending, after = {0};
    const Stmt *branches[2];
    for (int i = 0; i < 2; i++) {
        block->pending = entry;
        branches[i] = order(block, s->children[i]);
        after = both(after, block->pending);
    }
    block->pending = after;
    Stmt ordered = *s;
    ordered.children = branches;
    return make_stmt(block->ir, &ordered);
}

// gpu/registers.c proves that no two threads share an element in registers, and a pipeline has
// barriers of its own.
static const Stmt *order_allocation(ThreadBlock *block, const Stmt *s) {
    if (s->allocation.memory == SCH_MEMORY_STACK)
        fail(block->ir->arena, s->where,
             "cannot store '%s' on the stack\n  note: a block's threads share it\n"
             "  help: use shared or register, or compute it in a thread loop",
             s->buffer->name);
    Stmt placed = *s;
    placed.allocation.memory = s->allocation.memory ? s->allocation.memory : SCH_MEMORY_SHARED;
    placed.allocation.is_spread = s->allocation.memory == SCH_MEMORY_REGISTER;
    bool is_exempt =
        placed.allocation.is_spread || (s->allocation.copies && !s->allocation.pipelined);
    map_put(block->ir->arena, &block->exempt, s->buffer, is_exempt ? s : NULL);
    const Stmt *body = order(block, s->children[0]);
    map_put(block->ir->arena, &block->exempt, s->buffer, NULL);
    if (s->allocation.copies) { // a version that has no loop may use the same memory next
        BufferUse last = {s->buffer, .is_read = true};
        block->pending = both(block->pending, traffic_of(block, (BufferUses){&last, 1, 1}));
    }
    return with_body(block->ir, &placed, body);
}

static const Stmt *order(void *pass, const Stmt *s) {
    ThreadBlock *block = pass;
    Ir *ir = block->ir;
    if (s->kind == STMT_BARRIER)
        block->pending = (Traffic){0};
    if (is_empty(s) || s->kind == STMT_BARRIER || s->kind == STMT_WARP)
        return s;
    if (!contains(s, is_collective))
        return make_pair(ir, admit(block, buffers_used(ir, s)), on_one_thread(ir, s));
    if (is_one_step(ir, s))
        return make_pair(ir, admit(block, buffers_used(ir, s)), refuse_shared(ir, s));
    const Stmt *barrier = admit(block, own_buffers_used(ir, s));
    return make_pair(ir, barrier,
                     s->kind == STMT_LOOP && !s->loop.gpu ? order_loop(block, s)
                     : s->kind == STMT_IF                 ? order_branches(block, s)
                     : s->kind == STMT_ALLOCATE           ? order_allocation(block, s)
                                                          : map_children(ir, s, order, pass));
}

static const Stmt *on_host(void *ir, const Stmt *s) {
    if (s->kind == STMT_LAUNCH)
        return map_children(ir, s, order, &(ThreadBlock){.ir = ir});
    if (s->kind == STMT_ALLOCATE && s->allocation.memory == SCH_MEMORY_SHARED)
        refuse_shared(ir, s);
    return map_children(ir, s, on_host, ir);
}

const Stmt *insert_barriers(Lowering *lw, const Stmt *s) {
    return on_host(lw->ir, s);
}
