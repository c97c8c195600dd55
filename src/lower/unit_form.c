// Writes out all that a unit's code depends on, so that units can be compared and cached.

#include "lower/units.h"

#include <inttypes.h>
#include <string.h>

typedef struct Describer {
    Text form, names;
    Map numbers; // of the expressions and tables that are written already
    int count;
} Describer;

static void add_interval(Text *text, Interval interval) {
    text_add(text, " %" PRIx64 ":%" PRIx64 " %" PRIx64 ":%" PRIx64, (uint64_t)(interval.lo >> 64),
             (uint64_t)interval.lo, (uint64_t)(interval.hi >> 64), (uint64_t)interval.hi);
}

// With its length, so that no name can pass for anything else.
static void add_name(Text *text, const char *name) {
    text_add(text, " %zu:%s", strlen(name), name);
}

// Returns whether it is new. Otherwise it writes the number that it had.
static bool add_reference(Describer *describer, const void *subject) {
    const int *known = map_get(&describer->numbers, subject);
    if (known) {
        text_add(&describer->form, " #%d", *known);
        return false;
    }
    int *number = NEW(describer->form.arena, int);
    *number = describer->count++;
    map_put(describer->form.arena, &describer->numbers, subject, number);
    return true;
}

static void add_table(Describer *describer, const Table *table) {
    bool is_new = add_reference(describer, table);
    for (int i = 0; is_new && i < table->count; i++)
        text_add(&describer->form, " %" PRIx64, table->values[i]);
}

// `e` may be NULL. A node that was written before is only referred to.
static void add_expr(Describer *describer, const Expr *e) {
    Text *form = &describer->form;
    if (!e || !add_reference(describer, e)) {
        text_add(form, ";");
        return;
    }
    Bits value = e->op == OP_SYMBOL                        ? (Bits)e->symbol->serial
                 : e->op == OP_LOAD                        ? (Bits)e->buffer->serial
                 : e->op == OP_CHECKED || is_opaque(e->op) ? 0
                                                           : e->value;
    text_add(form, "(%d %d %" PRIx64, (int)e->op, (int)e->type, value);
    if (e->op == OP_CHECKED)
        add_name(form, e->origin);
    if (e->op == OP_TRACE) {
        text_add(form, " %d %d %d", (int)e->site->kind, e->site->member, (int)e->site->type);
        add_name(form, e->site->func);
        add_name(form, e->site->text);
    }
    if (e->op == OP_TABLE)
        add_table(describer, e->table);
    for (int i = 0; i < e->count; i++) {
        add_expr(describer, e->args[i]);
        if (e->op == OP_SUM)
            text_add(form, "*%" PRId64, e->coefficients[i]);
    }
    text_add(form, ")");
}

// Only the fields that a flat nest for the CPU can have.
static void add_payload(Text *form, const Stmt *s) {
    if (s->kind == STMT_LOOP)
        text_add(form, " %d %d %" PRId64 " %d", (int)s->loop.kind, s->loop.is_reduction,
                 s->loop.grain, (int)s->loop.instruction);
    else if (s->kind == STMT_IF)
        text_add(form, " %d", s->branch.is_guard);
    else if (s->kind == STMT_ALLOCATE)
        text_add(form, " %d %d %d", s->buffer->serial, s->allocation.rank,
                 (int)s->allocation.memory);
    else if (s->kind == STMT_EXTERN)
        add_name(form, s->external.origin);
    else if (s->kind == STMT_STORE)
        text_add(form, " %d %d %d %d %d", s->store.is_pure, s->store.is_repeatable,
                 s->store.never_overwrites, s->store.is_atomic, s->store.is_padded);
}

static void add_stmt(Describer *describer, const Stmt *s) {
    text_add(&describer->form, "{%d", (int)s->kind);
    add_payload(&describer->form, s);
    add_expr(describer, s->variable);
    for (int i = 0; i < s->expr_count; i++)
        add_expr(describer, s->exprs[i]);
    for (int i = 0; i < s->child_count; i++)
        add_stmt(describer, s->children[i]);
    text_add(&describer->form, "}");
}

void describe_unit(Unit *unit, ExprList symbols, BufferList buffers) {
    const Lowering *lw = &unit->lw;
    Describer describer = {.form = {.arena = lw->ir->arena}, .names = {.arena = lw->ir->arena}};
    Text *form = &describer.form;
    add_name(&describer.names, lw->ir->unit);
    for (int i = 0; i < symbols.count; i++) {
        const Symbol *symbol = symbols.items[i]->symbol;
        text_add(form, "\nsymbol %d %d %d %d", (int)symbols.items[i]->type, (int)symbol->kind,
                 symbol->depth, symbol->slot);
        add_interval(form, symbol->range);
        add_expr(&describer, map_get(&lw->dense_strides, symbols.items[i]));
        add_name(&describer.names, symbol->name);
    }
    for (int i = 0; i < buffers.count; i++) {
        const Buffer *buffer = buffers.items[i];
        text_add(form, "\nbuffer %d %d %d %d %d %d %d", (int)buffer->type, buffer->is_input,
                 buffer->func, buffer->address_slot, buffer->name_slot,
                 buffer->masked_lanes_are_unused, owner_of(buffer)->serial);
        add_expr(&describer, map_get(&lw->buffer_sizes, buffer));
        add_name(&describer.names, buffer->name);
    }
    text_add(form, "\nfacts");
    for (int i = 0; i < lw->facts.nonnegative.count; i++)
        add_expr(&describer, lw->facts.nonnegative.items[i]);
    add_stmt(&describer, unit->nest);
    unit->form = text_string(form);
    unit->names = text_string(&describer.names);
}
