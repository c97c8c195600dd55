// Places the allocations inside kernels, and refuses what a GPU cannot do.
//
// Each Func in shared memory gets an offset, and those whose lifetimes are apart may get the same.
// The rest belong to a thread, and end up in
// its registers where every address is fixed, and otherwise in its local memory.

#include "lower/gpu/gpu.h"

enum { SHARED_ALIGNMENT = 128, PIECE_BYTES = 16, NOT_PLACED = -1 };

typedef struct Placer {
    Ir *ir;
    const Gpu *gpu;
    Stmt launch;
    Map placed; // a Buffer to its latest allocation
    SharedFuncs shared;
    int64_t *offsets; // of each of those
} Placer;

static _Noreturn void refuse_storage(const Placer *placer, const Stmt *s, const char *note,
                                     const char *help) {
    fail(placer->ir->arena, s->where.line ? s->where : placer->launch.where,
         "cannot store '%s' in the kernel of %s\n  note: %s\n  help: %s", s->buffer->name,
         placer->launch.launch.label, note, help);
}

static int64_t shared_bytes(const Placer *placer, int func) {
    int64_t bytes = constant_bytes(placer->shared.items[func].allocation);
    return (bytes + SHARED_ALIGNMENT - 1) / SHARED_ALIGNMENT * SHARED_ALIGNMENT;
}

// The lowest offset from `start` at which it overlaps no Func that is placed and that it clashes
// with.
static int64_t first_free_offset(const Placer *placer, int func, int64_t start) {
    int64_t offset = start;
    for (int other = 0; other < func; other++) {
        int64_t begin = placer->offsets[other], end = begin + shared_bytes(placer, other);
        if (begin != NOT_PLACED && offset < end && begin < offset + shared_bytes(placer, func) &&
            !may_share_memory(&placer->shared, func, other)) {
            offset = end;
            other = -1;
        }
    }
    return offset;
}

// What the back end keeps at the start of shared memory, for whole warps.
static int exchange_bytes(const Placer *placer) {
    int lanes = placer->gpu->warp_lanes,
        warps = (placer->launch.launch.threads + lanes - 1) / lanes;
    return contains(&placer->launch, is_shuffle) ? warps * lanes * placer->gpu->exchange_bytes : 0;
}

// Where shared memory has types, each size of element gets a region after the last one's.
static void lay_out_shared_memory(Placer *placer) {
    Arena *arena = placer->ir->arena;
    placer->shared = find_shared_funcs(placer->ir, placer->launch.children[0]);
    placer->offsets = NEW_ARRAY(arena, int64_t, placer->shared.count);
    for (int i = 0; i < placer->shared.count; i++)
        placer->offsets[i] = NOT_PLACED;
    int64_t end = placer->launch.launch.shared_bytes = exchange_bytes(placer);
    for (int bits = 8; bits <= 64; bits *= 2) {
        int64_t start = end;
        for (int i = 0; i < placer->shared.count; i++) {
            int own_bits = type_bits(placer->shared.items[i].allocation->buffer->type);
            if (bits != (placer->gpu->has_typed_shared_memory ? own_bits : 8))
                continue;
            placer->offsets[i] = first_free_offset(placer, i, start);
            end = (int64_t)wide_max(end, placer->offsets[i] + shared_bytes(placer, i));
        }
    }
}

static int place_in_shared_memory(Placer *placer, const Stmt *s) {
    int64_t row = s->allocation.rank ? constant_term(s->exprs[s->allocation.rank - 1]) *
                                           type_bits(s->buffer->type) / 8
                                     : 0;
    if (s->allocation.is_swizzled && (row < 2 * (int64_t)PIECE_BYTES || row & (row - 1)))
        refuse_storage(
            placer, s,
            format(placer->ir->arena,
                   "its rows have %lld bytes, and swizzle_storage needs a power of two from 32",
                   (long long)row),
            "use align_storage on its last dimension");
    int func = 0;
    while (placer->shared.items[func].allocation->buffer != s->buffer)
        func++;
    int64_t offset = placer->offsets[func], end = offset + shared_bytes(placer, func);
    if (end > placer->gpu->most_shared_bytes)
        refuse_storage(
            placer, s,
            format(placer->ir->arena,
                   "the block would need %lld bytes of shared memory, and the target %s allows %d",
                   (long long)end, placer->gpu->name, placer->gpu->most_shared_bytes),
            "use smaller tiles");
    if (end > placer->launch.launch.shared_bytes)
        placer->launch.launch.shared_bytes = (int)end;
    return (int)offset;
}

static bool has_moving_access(Ir *ir, const Stmt *s, const Buffer *buffer) {
    ExprList loads = {0};
    Map seen = {0};
    for (int i = 0; i < s->expr_count; i++)
        collect(ir, s->exprs[i], OP_LOAD, &seen, &loads);
    bool found = false;
    for (int i = 0; i < loads.count; i++)
        found |= loads.items[i]->buffer == buffer && !is_fixed_address(ir, loads.items[i]->args[0]);
    for (int i = 0; i < s->child_count && !found; i++)
        found = has_moving_access(ir, s->children[i], buffer);
    return found;
}

static const Stmt *place_allocation(Placer *placer, const Stmt *s) {
    s = s->allocation.is_spread ? spread_over_registers(placer->ir, s, &placer->launch) : s;
    int64_t bytes = constant_bytes(s);
    if (s->allocation.memory == SCH_MEMORY_HEAP)
        refuse_storage(placer, s, "a kernel has no heap",
                       "compute it at the root, for global memory");
    if (bytes < 0 ||
        (s->allocation.memory != SCH_MEMORY_SHARED && bytes > placer->gpu->most_private_bytes))
        refuse_storage(
            placer, s, "its size has no small constant bound",
            "compute it at a smaller tile, fix a size or use bound, or compute it at the root");
    if (s->allocation.memory == SCH_MEMORY_REGISTER && has_moving_access(placer->ir, s, s->buffer))
        refuse_storage(placer, s,
                       "it is in registers, and a loop over it is neither unrolled nor vectorized",
                       "unroll the loops that write and read it, or leave out store_in");
    Stmt placed = *s;
    placed.allocation.block =
        s->allocation.memory == SCH_MEMORY_SHARED ? place_in_shared_memory(placer, s) : ON_STACK;
    s = make_stmt(placer->ir, &placed);
    map_put(placer->ir->arena, &placer->placed, s->buffer, s);
    return s;
}

static _Noreturn void refuse_kernel(const Placer *placer, const char *note, const char *help) {
    fail(placer->ir->arena, placer->launch.where, "cannot run %s on a GPU\n  note: %s\n  help: %s",
         placer->launch.launch.label, note, help);
}

// Nothing else can reach a thread's own memory, and the hardware has no atomics for it.
static const Stmt *check_atomic(const Placer *placer, const Stmt *s) {
    const Stmt *allocation = map_get(&placer->placed, s->exprs[0]->buffer);
    Stmt store = *s;
    store.store.is_atomic = !allocation || allocation->allocation.block != ON_STACK;
    for (int i = 0; store.store.is_atomic && i < s->expr_count; i += 2)
        if (type_bits(s->exprs[i]->type) < 32)
            refuse_kernel(placer,
                          format(placer->ir->arena,
                                 "'%s' is updated atomically, and is narrower than 32 bits",
                                 s->exprs[i]->buffer->name),
                          "give it a wider type, or use rfactor");
    return make_stmt(placer->ir, &store);
}

static bool calls_the_host(Ir *ir, const Stmt *s) {
    ExprList calls = {0};
    Map seen[2] = {{0}};
    for (int i = 0; i < s->expr_count; i++) {
        collect(ir, s->exprs[i], OP_CALL, &seen[0], &calls);
        collect(ir, s->exprs[i], OP_TRACE, &seen[1], &calls);
    }
    return calls.count || s->kind == STMT_EXTERN;
}

static const Stmt *in_kernel(void *pass, const Stmt *s) {
    Placer *placer = pass;
    if (calls_the_host(placer->ir, s))
        refuse_kernel(placer, "it prints, is traced or calls a C function, which only a CPU can",
                      "compute that Func at the root, with no GPU loops");
    if (s->kind == STMT_PREFETCH)
        refuse_kernel(placer, "it has a prefetch, which is for a CPU", "use multibuffer");
    s = s->kind == STMT_ALLOCATE ? place_allocation(placer, s)
        : is_atomic_store(s)     ? check_atomic(placer, s)
                                 : s;
    return map_children(placer->ir, s, in_kernel, pass);
}

static const Stmt *on_host(void *pass, const Stmt *s) {
    const Lowering *lw = pass;
    Ir *ir = lw->ir;
    if (s->kind != STMT_LAUNCH)
        return map_children(ir, s, on_host, pass);
    Placer placer = {.ir = ir, .gpu = lw->target.gpu, .launch = *s};
    lay_out_shared_memory(&placer);
    const Stmt *body = in_kernel(&placer, s->children[0]);
    return with_body(ir, &placer.launch, body);
}

const Stmt *place_gpu_memory(Lowering *lw, const Stmt *s) {
    return on_host(lw, s);
}
