// Finds which buffers the CPU and the kernels each use, and has the CPU ask for those that both do.
//
//     launch: g = ...                launch: g = ...
//     for x: f(x) = g(x)       =>    fetch g
//                                    for x: f(x) = g(x)
//
// A launch readies its own buffers. Whether either needs a copy is known only when it runs.

#include "lower/passes.h"

typedef struct Fetcher {
    Lowering *lw;
    Map in_kernels, on_host; // of Buffers
} Fetcher;

static bool is_launch(const Stmt *s) {
    return s->kind == STMT_LAUNCH;
}

static void note_uses(Lowering *lw, BufferUses uses, Map *buffers, uint64_t *slots) {
    for (int i = 0; i < uses.count; i++) {
        int slot = uses.items[i].buffer->address_slot;
        if (slot >= MAX_DEVICE_SLOTS)
            fail(lw->ir->arena, (Where){0}, "the pipeline has too many buffers for a GPU");
        map_add(lw->ir->arena, buffers, uses.items[i].buffer);
        if (slot >= 0)
            slots[slot / 64] |= (uint64_t)1 << slot % 64;
    }
}

static const Stmt *find_kernels(void *pass, const Stmt *s) {
    Fetcher *fetcher = pass;
    Lowering *lw = fetcher->lw;
    if (!is_launch(s))
        return map_children(lw->ir, s, find_kernels, pass);
    lw->device.kernel_count++;
    note_uses(lw, buffers_used(lw->ir, s->children[0]), &fetcher->in_kernels,
              lw->device.in_kernels);
    return s;
}

static const Stmt *fetch_first(Fetcher *fetcher, BufferUses uses, const Stmt *s) {
    Ir *ir = fetcher->lw->ir;
    note_uses(fetcher->lw, uses, &fetcher->on_host, fetcher->lw->device.on_host);
    for (int i = uses.count; i-- > 0;) {
        Stmt fetch = {.kind = STMT_FETCH,
                      .buffer = uses.items[i].buffer,
                      .fetch.is_written = uses.items[i].is_written};
        if (map_get(&fetcher->in_kernels, fetch.buffer))
            s = make_pair(ir, make_stmt(ir, &fetch), s);
    }
    return s;
}

static const Stmt *add_fetches(void *pass, const Stmt *s) {
    Fetcher *fetcher = pass;
    Ir *ir = fetcher->lw->ir;
    if (!contains(s, is_launch))
        return fetch_first(fetcher, buffers_used(ir, s), s);
    Stmt own = *(is_launch(s) ? s : map_children(ir, s, add_fetches, pass));
    if (s->kind == STMT_ALLOCATE && map_get(&fetcher->in_kernels, s->buffer)) {
        if (s->allocation.memory && s->allocation.memory != SCH_MEMORY_HEAP)
            fail(ir->arena, s->where,
                 "cannot store '%s' on the stack or in registers\n"
                 "  note: it is stored outside a GPU kernel that uses it\n  help: leave out "
                 "store_in",
                 s->buffer->name);
        own.allocation.memory = SCH_MEMORY_HEAP;
        own.allocation.is_in_kernels = true;
        own.allocation.is_on_host = map_get(&fetcher->on_host, s->buffer) != NULL;
    }
    return fetch_first(fetcher, own_buffers_used(ir, s), make_stmt(ir, &own));
}

const Stmt *add_host_fetches(Lowering *lw, const Stmt *s) {
    Fetcher fetcher = {.lw = lw};
    find_kernels(&fetcher, s);
    return lw->device.kernel_count ? add_fetches(&fetcher, s) : s;
}
