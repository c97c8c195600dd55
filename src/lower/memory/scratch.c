// Decides where each allocation lives. Small ones of constant size go on the stack. The rest go in
// numbered blocks of the call's scratch memory, which outlive loops and runs; a block is used again
// once the Func that was in it has been read for the last time. Funcs that are computed ahead have
// the first blocks to themselves. A unit numbers its own from 0, and each call says where they
// start.

#include "lower/passes.h"

// Kernels must run on small thread stacks. Register-sized buffers mostly take no stack in the end,
// so they have an allowance of their own.
enum {
    LARGEST_STACK_BYTES = 16 << 10,
    STACK_BUDGET = 48 << 10,
    REGISTER_SIZED_BYTES = 2 << 10,
    REGISTER_SIZED_BUDGET = 96 << 10,
    REQUESTED_STACK_BUDGET = 64 << 10,
    STACK_SLOT_BYTES = 64, // the most that an array is aligned to
};

// Allocations are numbered in the order in which they start.
typedef struct Lifetime {
    int last_use; // the latest allocation to have started at that time
    const Stmt *loop;
    bool is_over;
    const Expr *moving_access; // one whose address is not fixed, if there is any
} Lifetime;

typedef struct Assigner {
    Lowering *lw;
    LIST(Lifetime *) lifetimes;
    Map current; // Buffer to Lifetime
    LIST(const Lifetime *) blocks;
    const Stmt *loop;
    bool is_in_kernel; // whose allocations gpu/memory.c has placed
    int started, ahead_blocks;
    int64_t stack_bytes[2];
    Map requested; // the Buffers that store_in has put on the stack
    int64_t requested_bytes;
} Assigner;

static const Stmt *find_lifetimes(void *pass, const Stmt *s) {
    Assigner *assigner = pass;
    Ir *ir = assigner->lw->ir;
    Map seen = {0};
    ExprList loads = {0};
    for (int i = 0; i < s->expr_count; i++)
        if (s->exprs[i]->flags & HAS_MUTABLE_LOAD)
            collect(ir, s->exprs[i], OP_LOAD, &seen, &loads);
    for (int i = 0; i < loads.count; i++) {
        Lifetime *lifetime = map_get(&assigner->current, loads.items[i]->buffer);
        if (!lifetime)
            continue;
        lifetime->last_use = assigner->lifetimes.count - 1;
        if (!is_fixed_address(ir, loads.items[i]->args[0]))
            lifetime->moving_access = loads.items[i];
    }
    if (s->kind == STMT_ALLOCATE && !assigner->is_in_kernel) {
        assigner->lw->ahead.block_count += s->allocation.is_ahead;
        APPEND(ir->arena, &assigner->lifetimes, NEW(ir->arena, Lifetime));
        map_put(ir->arena, &assigner->current, s->buffer, LAST(assigner->lifetimes));
    }
    bool was_in_kernel = assigner->is_in_kernel;
    assigner->is_in_kernel |= s->kind == STMT_LAUNCH;
    map_children(ir, s, find_lifetimes, pass);
    assigner->is_in_kernel = was_in_kernel;
    return s;
}

static void grant_stack(Assigner *assigner, const Stmt *s, const Lifetime *lifetime) {
    Arena *arena = assigner->lw->ir->arena;
    bool in_registers = s->allocation.memory == SCH_MEMORY_REGISTER;
    int64_t bytes = constant_bytes(s);
    int limit = in_registers ? REGISTER_SIZED_BYTES : REQUESTED_STACK_BUDGET;
    if (!in_registers && map_add(arena, &assigner->requested, s->buffer))
        assigner->requested_bytes += bytes;
    const char *note =
        bytes < 0 ? "its size has no small constant bound"
        : bytes > limit
            ? format(arena, "it takes %lld bytes, and the limit is %d", (long long)bytes, limit)
        : assigner->requested_bytes > limit && !in_registers
            ? format(arena, "with the other Funcs there, it would pass the limit of %d bytes",
                     limit)
        : in_registers && lifetime->moving_access
            ? "a loop over it is neither unrolled nor vectorized"
            : NULL;
    if (note)
        fail(arena, s->where, "cannot store '%s' %s\n  note: %s\n  help: %s, or leave out store_in",
             s->buffer->name, in_registers ? "in registers" : "on the stack", note,
             in_registers && bytes >= 0 && bytes <= limit
                 ? "unroll or vectorize the loops that write and read it"
                 : "compute it at a smaller tile");
}

static bool claim_stack(Assigner *assigner, const Stmt *s, const Lifetime *lifetime) {
    if (s->allocation.memory == SCH_MEMORY_REGISTER || s->allocation.memory == SCH_MEMORY_STACK) {
        grant_stack(assigner, s, lifetime);
        return true;
    }
    int64_t bytes = constant_bytes(s);
    if (s->allocation.memory == SCH_MEMORY_HEAP || bytes < 0 || bytes > LARGEST_STACK_BYTES)
        return false;
    bytes = (bytes + STACK_SLOT_BYTES - 1) / STACK_SLOT_BYTES * STACK_SLOT_BYTES;
    bool is_register_sized = bytes <= REGISTER_SIZED_BYTES;
    if (is_register_sized && s->buffer->func < 0 && !lifetime->moving_access)
        return true; // it becomes registers
    int64_t *used = &assigner->stack_bytes[is_register_sized];
    if (*used + bytes > (is_register_sized ? REGISTER_SIZED_BUDGET : STACK_BUDGET))
        return false;
    *used += bytes;
    return true;
}

// An allocation in an outer loop may be read again in the next iteration of this one.
static int claim_block(Assigner *assigner, const Lifetime *lifetime, int number) {
    int block = 0;
    for (; block < assigner->blocks.count; block++) {
        const Lifetime *holder = assigner->blocks.items[block];
        if (holder->is_over || (holder->loop == lifetime->loop && holder->last_use < number))
            break;
    }
    if (block == assigner->blocks.count)
        APPEND(assigner->lw->ir->arena, &assigner->blocks, lifetime);
    assigner->blocks.items[block] = lifetime;
    return block;
}

static const Stmt *assign(void *pass, const Stmt *s) {
    Assigner *assigner = pass;
    Ir *ir = assigner->lw->ir;
    if (s->kind == STMT_LAUNCH)
        return s;
    if (s->kind == STMT_CALL) {
        Stmt call = *s;
        call.call.first_block = assigner->lw->ahead.block_count + assigner->blocks.count;
        return make_stmt(ir, &call);
    }
    if (s->kind != STMT_ALLOCATE) {
        const Stmt *outer = assigner->loop;
        assigner->loop = s->kind == STMT_LOOP ? s : outer;
        s = map_children(ir, s, assign, pass);
        assigner->loop = outer;
        return s;
    }
    int number = assigner->started++;
    Lifetime *lifetime = assigner->lifetimes.items[number];
    lifetime->loop = assigner->loop;
    Stmt placed = *s;
    placed.allocation.block =
        s->allocation.is_ahead ? assigner->ahead_blocks++
        : claim_stack(assigner, s, lifetime)
            ? ON_STACK
            : assigner->lw->ahead.block_count + claim_block(assigner, lifetime, number);
    const Stmt *body = assign(pass, s->children[0]);
    lifetime->is_over = true;
    return with_body(ir, &placed, body);
}

const Stmt *assign_scratch(Lowering *lw, const Stmt *s) {
    Assigner assigner = {.lw = lw};
    find_lifetimes(&assigner, s);
    s = assign(&assigner, s);
    lw->block_count = lw->ahead.block_count + assigner.blocks.count;
    return s;
}
