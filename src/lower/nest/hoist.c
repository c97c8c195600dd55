#include "lower/nest/hoist.h"

// A larger bound may be no more than the range of a type.
enum { LARGEST_CONSTANT_EXTENT = 1 << 12 };

Enclosure *hoisting_site(Enclosure *innermost, const Function *function) {
    for (Enclosure *around = innermost; around; around = around->outer)
        for (int i = 0;
             around->stmt->kind == STMT_SITE && i < around->stmt->site.place->hoisted.count; i++)
            if (around->stmt->site.place->hoisted.items[i] == function)
                return around;
    return NULL;
}

// Bounds over iterations that do not need the Func could be anything, but no region is larger than
// the one further out.
const Expr *largest_extent(const Enclosure *innermost, const Enclosure *site,
                           const Function *function, int d, const Expr *extent) {
    Ir *ir = site->regions->lw->ir;
    for (const Enclosure *around = innermost; around != site && extent; around = around->outer) {
        const Stmt *s = around->stmt;
        if (s->kind == STMT_LET)
            extent = substitute(ir, extent, s->variable, s->exprs[0]);
        else if (s->kind == STMT_LOOP)
            extent = bounds_over(ir, extent, s->variable, s->exprs[0], s->exprs[1]).hi;
        extent = extent && !(extent->flags & HAS_LOAD) ? extent : NULL;
    }
    if (extent && is_constant(extent) && constant_term(extent) <= LARGEST_CONSTANT_EXTENT)
        return extent;
    Bounds all = storage_region(site->regions, function).bounds[d];
    const Expr *whole = index_offset(ir, index_sub(ir, all.hi, all.lo), 1);
    return extent ? index_min(ir, extent, whole) : whole;
}

void hoist_allocation(Ir *ir, Enclosure *site, Stmt allocation) {
    const Expr **box = COPY_ARRAY(ir->arena, const Expr *, allocation.exprs, allocation.expr_count);
    allocation.exprs = box;
    int position = 0;
    while (position < site->allocations.count &&
           site->allocations.items[position]->buffer != allocation.buffer)
        position++;
    if (position == site->allocations.count)
        APPEND(ir->arena, &site->allocations, NULL);
    const Stmt **entry = &site->allocations.items[position];
    for (int d = 0; *entry && d < allocation.allocation.rank; d++)
        box[d] = index_max(ir, box[d], (*entry)->exprs[d]);
    *entry = COPY_ARRAY(ir->arena, Stmt, &allocation, 1);
}

const Stmt *wrap_in_allocations(Ir *ir, const Enclosure *site, const Stmt *body) {
    for (int i = 0; i < site->allocations.count; i++) {
        Stmt allocation = *site->allocations.items[i];
        const Stmt *inside = body;
        allocation.children = &inside;
        body = make_stmt(ir, &allocation);
    }
    return body;
}
