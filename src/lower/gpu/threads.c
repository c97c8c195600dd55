// Replaces a kernel's block and thread loops with the numbers that the hardware gives each thread.
//
//     block y in 0..n:                        launch n blocks of 256 threads:
//       thread i in 0..4:               =>      if thread < 128:
//         thread j in 0..32: f(y, i, j)           f(block.x, thread / 32, thread % 32)
//
// A block has as many threads, in one row, as its largest stage needs. So stages with thread loops
// of different shapes leave no gaps.

#include "lower/gpu/gpu.h"

typedef struct Mapper {
    Lowering *lw;
    const Expr *thread, *blocks[3];
    int active;        // threads at the present place
    Map allocations;   // by Buffer
    StmtList unrolled; // the loops of that kind that have only such loops and guards inside, so far
} Mapper;

static int most_threads(const Stmt *s) {
    int most = is_thread_loop(s) ? s->loop.threads : 1;
    for (int i = 0; i < s->child_count; i++) {
        int threads = most_threads(s->children[i]);
        most = threads > most ? threads : most;
    }
    return most;
}

// Whether a serial loop in `s` is longer in later blocks, as one over the keys before a query is.
static bool grows_with(Lowering *lw, const Stmt *s, const Expr *block) {
    Ir *ir = lw->ir;
    if (is_loop(s, LOOP_SERIAL)) {
        const Expr *extent = index_sub(ir, s->exprs[1], s->exprs[0]);
        const Expr *next = substitute(ir, extent, block, index_offset(ir, block, 1));
        if (next != extent && prove_at_most(&lw->facts, extent, next))
            return true;
    }
    bool grows = false;
    for (int i = 0; i < s->child_count && !grows; i++)
        grows = grows_with(lw, s->children[i], block);
    return grows;
}

// Blocks start in the order of their numbers. The longest go first, so that the GPU is not left
// waiting for a few of them at the end.
static const Expr *block_iteration(const Mapper *mapper, const Stmt *loop) {
    Ir *ir = mapper->lw->ir;
    const Expr *number = mapper->blocks[loop->loop.block_axis];
    if (!grows_with(mapper->lw, loop->children[0], loop->variable))
        return number;
    return index_sub(ir, index_offset(ir, loop->exprs[1], -1), number);
}

static const Stmt *map_loops(void *pass, const Stmt *s) {
    Mapper *mapper = pass;
    Ir *ir = mapper->lw->ir;
    if (s->kind == STMT_ALLOCATE)
        map_put(ir->arena, &mapper->allocations, s->buffer, s);
    if (s->kind == STMT_LOOP && s->loop.gpu == GPU_BLOCKS)
        return substitute_stmt(ir, map_loops(pass, s->children[0]), s->variable,
                               block_iteration(mapper, s));
    if (!is_thread_loop(s)) {
        StmtList around = mapper->unrolled;
        if (is_loop(s, LOOP_UNROLLED))
            APPEND(ir->arena, &mapper->unrolled, s);
        else if (!is_guard(s))
            mapper->unrolled = (StmtList){0};
        s = map_children(ir, s, map_loops, pass);
        mapper->unrolled = around;
        return s;
    }

    int outside = mapper->active;
    mapper->active = s->loop.threads;
    const Stmt *body;
    if (s->loop.instruction == SCH_MMA) {
        body = expand_mma(ir, s, mapper->thread, &mapper->allocations, mapper->unrolled);
    } else {
        const Expr *value =
            index_div(ir, mapper->thread, index_constant(ir, s->loop.thread_stride));
        body = substitute_stmt(ir, map_loops(pass, s->children[0]), s->variable,
                               index_mod(ir, value, s->exprs[1]));
    }
    mapper->active = outside;
    const Expr *is_active =
        make_binary(ir, OP_LT, mapper->thread, index_constant(ir, s->loop.threads));
    return s->loop.threads < outside ? make_if(ir, is_active, body, &empty_stmt) : body;
}

static const Expr *gpu_index(Ir *ir, const char *name, int slot, Wide count) {
    Symbol symbol = {.name = name,
                     .kind = SYMBOL_GPU_INDEX,
                     .depth = 1,
                     .slot = slot,
                     .range = {0, wide_max(wide_min(count, INT32_MAX), 1) - 1}};
    return make_symbol(ir, TYPE_INDEX, symbol);
}

static const Stmt *on_host(void *pass, const Stmt *s) {
    static const char *const names[] = {"block.x", "block.y", "block.z"};
    Lowering *lw = pass;
    if (s->kind != STMT_LAUNCH)
        return map_children(lw->ir, s, on_host, pass);
    Stmt launch = *s;
    launch.launch.threads = most_threads(s);
    launch.launch.thread = gpu_index(lw->ir, "thread", 0, launch.launch.threads);
    Mapper mapper = {.lw = lw, .thread = launch.launch.thread, .active = launch.launch.threads};
    for (int axis = 0; axis < 3; axis++)
        mapper.blocks[axis] = gpu_index(lw->ir, names[axis], 1 + axis, s->exprs[axis]->range.hi);
    return with_body(lw->ir, &launch, map_loops(&mapper, s->children[0]));
}

const Stmt *map_gpu_loops(Lowering *lw, const Stmt *s) {
    return on_host(lw, s);
}
