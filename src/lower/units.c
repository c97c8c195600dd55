#include "lower/units.h"

#include <stdlib.h>

typedef struct Cutter {
    Lowering *lw;
    UnitList *units;
    Map by_form;
} Cutter;

// What one unit mentions, in the pipeline's Ir.
typedef struct Contents {
    Ir *ir;
    ExprList symbols, facts;
    BufferList buffers;
    Map seen;  // expressions and buffers
    Map bound; // the variables and buffers that it makes itself
    bool has_padding;
} Contents;

static void add_buffer(Contents *contents, const Buffer *buffer) {
    if (!buffer || !map_add(contents->ir->arena, &contents->seen, buffer))
        return;
    add_buffer(contents, buffer->owner);
    APPEND(contents->ir->arena, &contents->buffers, buffer);
}

static void add_expr(Contents *contents, const Expr *e) {
    if (!e || !map_add(contents->ir->arena, &contents->seen, e))
        return;
    if (e->op == OP_SYMBOL)
        APPEND(contents->ir->arena, &contents->symbols, e);
    if (e->op == OP_LOAD)
        add_buffer(contents, e->buffer);
    for (int i = 0; i < e->count; i++)
        add_expr(contents, e->args[i]);
}

static void add_stmt(Contents *contents, const Stmt *s) {
    const void *made = s->variable ? (const void *)s->variable : (const void *)s->buffer;
    if (made)
        map_add(contents->ir->arena, &contents->bound, made);
    add_expr(contents, s->variable);
    add_buffer(contents, s->buffer);
    contents->has_padding |= s->kind == STMT_STORE && s->store.is_padded;
    for (int i = 0; i < s->expr_count; i++)
        add_expr(contents, s->exprs[i]);
    for (int i = 0; i < s->child_count; i++)
        add_stmt(contents, s->children[i]);
}

static bool shares_a_symbol(const Contents *contents, const Expr *e) {
    bool shares = e->op == OP_SYMBOL && map_get(&contents->seen, e);
    for (int i = 0; i < e->count && !shares; i++)
        shares = shares_a_symbol(contents, e->args[i]);
    return shares;
}

// A fact may bear on the unit through another, as M <= 8 does through N <= M.
static void add_facts(Contents *contents, ExprList facts) {
    enum { LARGEST_FACT = 100 };
    bool *is_added = NEW_ARRAY(contents->ir->arena, bool, facts.count);
    for (int before = -1; before < contents->facts.count;) {
        before = contents->facts.count;
        for (int i = 0; i < facts.count; i++) {
            const Expr *fact = facts.items[i];
            if (is_added[i] || fact->flags & HAS_LOAD || fact->size > LARGEST_FACT ||
                !shares_a_symbol(contents, fact))
                continue;
            is_added[i] = true;
            add_expr(contents, fact);
            APPEND(contents->ir->arena, &contents->facts, fact);
        }
    }
}

static int by_symbol_serial(const void *a, const void *b) {
    return (*(const Expr *const *)a)->symbol->serial - (*(const Expr *const *)b)->symbol->serial;
}

static int by_buffer_serial(const void *a, const void *b) {
    return (*(const Buffer *const *)a)->serial - (*(const Buffer *const *)b)->serial;
}

// Equal Funcs make their symbols in the same order, but may mention them in different ones, because
// the terms of a sum are sorted by a hash.
static Contents find_contents(Lowering *lw, const Stmt *nest) {
    Contents contents = {.ir = lw->ir};
    add_stmt(&contents, nest);
    for (int i = 0; contents.has_padding && i < contents.buffers.count; i++)
        add_expr(&contents, map_get(&lw->buffer_sizes, contents.buffers.items[i]));
    add_facts(&contents, lw->facts.nonnegative);
    if (contents.symbols.count)
        qsort((void *)contents.symbols.items, (size_t)contents.symbols.count, sizeof(Expr *),
              by_symbol_serial);
    if (contents.buffers.count)
        qsort((void *)contents.buffers.items, (size_t)contents.buffers.count, sizeof(Buffer *),
              by_buffer_serial);
    return contents;
}

// From the pipeline's Ir to the unit's. `rewriter.done` starts with the symbols.
typedef struct Copier {
    Rewriter rewriter;
    Map buffers;
    ExprList new_symbols;
    BufferList new_buffers;
    ExprList arguments; // of the call
    NameList names;     // likewise
} Copier;

static void copy_symbols(Copier *copier, const Contents *contents) {
    Ir *ir = copier->rewriter.ir;
    for (int i = 0; i < contents->symbols.count; i++) {
        const Expr *old = contents->symbols.items[i];
        Symbol symbol = *old->symbol;
        if (!map_get(&contents->bound, old)) {
            symbol.kind = SYMBOL_ARGUMENT;
            symbol.depth = 0;
            symbol.slot = FIRST_ARGUMENT_SLOT + copier->arguments.count;
            APPEND(ir->arena, &copier->arguments, old);
        }
        APPEND(ir->arena, &copier->new_symbols, make_symbol(ir, old->type, symbol));
        map_put(ir->arena, &copier->rewriter.done, old, LAST(copier->new_symbols));
    }
}

static void copy_buffers(Copier *copier, const Contents *contents) {
    Ir *ir = copier->rewriter.ir;
    const Expr *zero = index_constant(contents->ir, 0);
    int slot = FIRST_ARGUMENT_SLOT + copier->arguments.count, first_name_slot = slot;
    for (int i = 0; i < contents->buffers.count; i++)
        first_name_slot += !map_get(&contents->bound, contents->buffers.items[i]);

    for (int i = 0; i < contents->buffers.count; i++) {
        const Buffer *old = contents->buffers.items[i];
        Buffer buffer = *old;
        buffer.func = old->func < 0 ? -1 : i;
        buffer.owner = old->owner ? map_get(&copier->buffers, old->owner) : NULL;
        if (map_get(&contents->bound, old)) {
            buffer.name_slot = first_name_slot + copier->names.count;
            APPEND(ir->arena, &copier->names, old->name);
        } else {
            buffer.address_slot = slot++;
            APPEND(ir->arena, &copier->arguments, make_load(contents->ir, old, &zero, 1));
        }
        APPEND(ir->arena, &copier->new_buffers, make_buffer(ir, buffer));
        map_put(ir->arena, &copier->buffers, old, LAST(copier->new_buffers));
    }
}

static const Expr *copy_leaf(Rewriter *rewriter, const Expr *e) {
    if (is_constant(e))
        return make_constant(rewriter->ir, e->type, e->value);
    if (e->op != OP_LOAD)
        return NULL;
    const Expr *index = rewrite(rewriter, e->args[0]);
    return make_load(rewriter->ir, map_get(&((Copier *)rewriter)->buffers, e->buffer), &index, 1);
}

static const Stmt *copy_stmt(Copier *copier, const Stmt *s) {
    Ir *ir = copier->rewriter.ir;
    const Expr **exprs = NEW_ARRAY(ir->arena, const Expr *, s->expr_count);
    const Stmt **children = NEW_ARRAY(ir->arena, const Stmt *, s->child_count);
    for (int i = 0; i < s->expr_count; i++)
        exprs[i] = rewrite(&copier->rewriter, s->exprs[i]);
    for (int i = 0; i < s->child_count; i++)
        children[i] = copy_stmt(copier, s->children[i]);
    Stmt copy = *s;
    copy.exprs = exprs;
    copy.children = children;
    copy.variable = s->variable ? rewrite(&copier->rewriter, s->variable) : NULL;
    copy.buffer = s->buffer ? map_get(&copier->buffers, s->buffer) : NULL;
    return make_stmt(ir, &copy);
}

// What the later passes know of the unit's arguments.
static void copy_knowledge(Copier *copier, const Contents *contents, const Lowering *from,
                           Lowering *to) {
    Rewriter *rewriter = &copier->rewriter;
    Arena *arena = to->ir->arena;
    for (int i = 0; i < contents->facts.count; i++)
        assume_nonnegative(&to->facts, rewrite(rewriter, contents->facts.items[i]));
    for (int i = 0; i < contents->symbols.count; i++) {
        const Expr *dense = map_get(&from->dense_strides, contents->symbols.items[i]);
        if (dense)
            map_put(arena, &to->dense_strides, copier->new_symbols.items[i],
                    rewrite(rewriter, dense));
    }
    for (int i = 0; i < contents->buffers.count; i++) {
        const Expr *size = map_get(&from->buffer_sizes, contents->buffers.items[i]);
        if (size && (contents->has_padding ||
                     (is_constant(size) && constant_term(size) <= LONGEST_LOOKUP_BUFFER)))
            map_put(arena, &to->buffer_sizes, copier->new_buffers.items[i],
                    rewrite(rewriter, size));
    }
}

static const Stmt *cut_unit(Cutter *cutter, const Stmt *s) {
    Lowering *lw = cutter->lw;
    Arena *arena = lw->ir->arena;
    Contents contents = find_contents(lw, s->children[0]);
    Ir *ir = NEW(arena, Ir);
    *ir = (Ir){.arena = arena, .name = lw->ir->name};
    ir->unit = format(arena, "pipeline_%s_%s_unit", symbol_text(arena, ir->name), s->unit.func);

    Copier copier = {.rewriter = {.ir = ir, .before = copy_leaf}};
    copy_symbols(&copier, &contents);
    copy_buffers(&copier, &contents);
    Unit *unit = NEW(arena, Unit);
    unit->lw = (Lowering){
        .ir = ir, .target = lw->target, .facts = {.ir = ir}, .has_padding = contents.has_padding};
    unit->nest = copy_stmt(&copier, s->children[0]);
    copy_knowledge(&copier, &contents, lw, &unit->lw);
    describe_unit(unit, copier.new_symbols, copier.new_buffers);

    const Unit *equal = map_get_name(&cutter->by_form, unit->form);
    if (!equal) {
        map_put_name(arena, &cutter->by_form, unit->form, unit);
        APPEND(arena, cutter->units, unit);
    }
    return make_stmt(lw->ir, &(Stmt){.kind = STMT_CALL,
                                     .exprs = copier.arguments.items,
                                     .expr_count = copier.arguments.count,
                                     .call = {.symbol = (equal ? equal : unit)->lw.ir->unit,
                                              .names = copier.names,
                                              .func = s->unit.func,
                                              .observer = lw->unit_observer}});
}

static const Stmt *cut(void *pass, const Stmt *s) {
    Cutter *cutter = pass;
    Lowering *lw = cutter->lw;
    if (s->kind == STMT_ALLOCATE)
        map_put(lw->ir->arena, &lw->buffer_sizes, s->buffer, allocated_elements(lw->ir, s));
    return s->kind == STMT_UNIT ? cut_unit(cutter, s)
                                : map_children_knowing(&lw->facts, s, cut, pass);
}

const Stmt *cut_units(Lowering *lw, const Stmt *s, UnitList *units) {
    return lw->suits_units && lw->wants_units ? cut(&(Cutter){.lw = lw, .units = units}, s) : s;
}
