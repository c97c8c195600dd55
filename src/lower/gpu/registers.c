// Keeps a Func that is stored at the level of a block in its threads' registers.
//
//     allocate c[128]                            allocate c[2]
//     c(thread) = 0; c(thread + 64) = 0    =>    c(0) = 0; c(1) = 0
//
// Once loops are unrolled, an index may depend only on the thread and the lane of a vector. Each is
// evaluated for every thread, which proves that no element has two owners, whatever the layout.
// Lanes that keep replicas of an element count as one owner.

#include "lower/gpu/gpu.h"

#include <string.h>

enum { MOST_REGISTERS = 512, MOST_ELEMENTS = 1 << 18 };

typedef struct Element {
    int owner, slot; // both counted from 1; 0 until it is used
} Element;

typedef struct Spreader {
    Rewriter rewriter;
    const Stmt *allocation, *vector;
    const Expr *thread;
    int threads, lanes_in_an_owner, slot_count;
    int64_t size;
    Element *elements;
    bool *is_taken;        // by slot and thread
    const bool *is_active; // by thread, at the present place
    Map values;            // an expression to its value in each thread
} Spreader;

static _Noreturn void refuse_registers(const Spreader *spreader, const char *note,
                                       const char *help) {
    fail(spreader->rewriter.ir->arena, spreader->allocation->where,
         "cannot store '%s' in registers\n  note: %s\n  help: %s, or leave out store_in",
         spreader->allocation->buffer->name, note, help);
}

// NULL if it depends on more than the thread.
static const int64_t *by_thread(Spreader *spreader, const Expr *e) {
    Ir *ir = spreader->rewriter.ir;
    int64_t *values = map_get(&spreader->values, e);
    if (values || e->flags & HAS_LOAD || e->depth > spreader->thread->depth)
        return values;
    values = NEW_ARRAY(ir->arena, int64_t, spreader->threads);
    for (int t = 0; t < spreader->threads; t++) {
        const Expr *value = substitute(ir, e, spreader->thread, index_constant(ir, t));
        if (!is_constant(value))
            return NULL;
        values[t] = (int64_t)value->value;
    }
    map_put(ir->arena, &spreader->values, e, values);
    return values;
}

// NULL where the thread does not make the access. Other guards must keep it inside the Func.
static Element *element_of(const Spreader *spreader, const int64_t *bases, int64_t offset, int t) {
    int64_t index = bases[t] + offset;
    return spreader->is_active[t] && index >= 0 && index < spreader->size
               ? &spreader->elements[index]
               : NULL;
}

static int64_t slot_of(Spreader *spreader, const Expr *index) {
    int64_t offset = constant_term(index);
    const int64_t *bases = by_thread(spreader, index_offset(spreader->rewriter.ir, index, -offset));
    if (!bases)
        refuse_registers(spreader, "a loop over it is not unrolled, vectorized or given to threads",
                         "unroll the loops that write and read it");
    int slot = 0;
    for (int t = 0; t < spreader->threads && !slot; t++)
        slot = element_of(spreader, bases, offset, t) ? element_of(spreader, bases, offset, t)->slot
                                                      : 0;
    if (!slot && spreader->slot_count == MOST_REGISTERS)
        refuse_registers(spreader, "a thread would hold more than 512 elements",
                         "use more threads");
    for (int t = 0; t < spreader->threads; t++) {
        Element *element = element_of(spreader, bases, offset, t);
        if (!element)
            continue;
        slot = slot ? slot : ++spreader->slot_count;
        int owner = t / spreader->lanes_in_an_owner;
        bool *is_taken = &spreader->is_taken[(slot - 1) * spreader->threads + owner];
        if (element->owner ? element->owner != owner + 1 || element->slot != slot : *is_taken)
            refuse_registers(spreader,
                             "its stages and consumers do not give each element to the same thread",
                             "split their loops alike");
        *element = (Element){owner + 1, slot};
        *is_taken = true;
    }
    return slot ? slot - 1 : 0;
}

static const Expr *to_slot(Rewriter *rewriter, const Expr *e) {
    Spreader *spreader = (Spreader *)rewriter;
    Ir *ir = rewriter->ir;
    if (e->op != OP_LOAD || e->buffer != spreader->allocation->buffer)
        return e;
    const Expr *lane = spreader->vector ? spreader->vector->variable : NULL, *index = NULL;
    for (int64_t i = 0; i < (lane ? constant_extent(spreader->vector) : 1); i++) {
        const Expr *number = index_constant(ir, i);
        const Expr *slot = index_constant(
            ir, slot_of(spreader, lane ? substitute(ir, e->args[0], lane, number) : e->args[0]));
        index = index ? make_select(ir, make_binary(ir, OP_EQ, lane, number), slot, index) : slot;
    }
    return make_load(ir, e->buffer, &index, 1);
}

static const Stmt *spread(void *pass, const Stmt *s) {
    Spreader *spreader = pass;
    Ir *ir = spreader->rewriter.ir;
    spreader->rewriter.done = (Map){0};
    s = rewrite_own_exprs(&spreader->rewriter, s);
    const bool *outside = spreader->is_active;
    const int64_t *holds = s->kind == STMT_IF ? by_thread(spreader, s->exprs[0]) : NULL;
    Stmt shape = *s;
    const Stmt **children = COPY_ARRAY(ir->arena, const Stmt *, s->children, s->child_count);
    for (int i = 0; i < s->child_count; i++) {
        bool *is_active = holds ? NEW_ARRAY(ir->arena, bool, spreader->threads) : NULL;
        for (int t = 0; holds && t < spreader->threads; t++)
            is_active[t] = outside[t] && holds[t] == !i;
        spreader->is_active = holds ? is_active : outside;
        spreader->vector = is_loop(s, LOOP_VECTOR) ? s : spreader->vector;
        children[i] = spread(pass, children[i]);
    }
    spreader->is_active = outside;
    spreader->vector = is_loop(s, LOOP_VECTOR) ? NULL : spreader->vector;
    shape.children = children;
    return s->child_count ? make_stmt(ir, &shape) : s;
}

const Stmt *spread_over_registers(Ir *ir, const Stmt *allocation, const Stmt *launch) {
    Spreader spreader = {.rewriter = {.ir = ir, .after = to_slot},
                         .allocation = allocation,
                         .thread = launch->launch.thread,
                         .threads = launch->launch.threads};
    spreader.lanes_in_an_owner =
        allocation->allocation.replicas ? allocation->allocation.replicas : 1;
    int64_t bytes = constant_bytes(allocation);
    spreader.size = bytes * 8 / type_bits(allocation->buffer->type);
    if (bytes < 0 || spreader.size > MOST_ELEMENTS)
        refuse_registers(&spreader, "its size has no small constant bound",
                         "compute it at a smaller tile");
    spreader.elements = NEW_ARRAY(ir->arena, Element, spreader.size);
    spreader.is_taken =
        NEW_ARRAY(ir->arena, bool, (size_t)MOST_REGISTERS *(size_t)launch->launch.threads);
    spreader.is_active = memset(NEW_ARRAY(ir->arena, bool, launch->launch.threads), true,
                                (size_t)launch->launch.threads);
    const Stmt *body = spread(&spreader, allocation->children[0]);

    const Expr *size = index_constant(ir, spreader.slot_count ? spreader.slot_count : 1);
    Stmt own = *allocation;
    own.exprs = &size;
    own.allocation.rank = own.expr_count = 1;
    own.allocation.is_spread = false;
    own.allocation.memory = SCH_MEMORY_STACK; // every address is now fixed
    return with_body(ir, &own, body);
}
