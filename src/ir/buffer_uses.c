// Searches of a statement.

#include "ir/stmt.h"

bool contains(const Stmt *s, bool (*is_wanted)(const Stmt *s)) {
    bool found = is_wanted(s);
    for (int i = 0; i < s->child_count && !found; i++)
        found = contains(s->children[i], is_wanted);
    return found;
}

// Whether that expression is a load that stands for something written.
static bool is_target(const Stmt *s, int position) {
    if (s->kind == STMT_EXTERN)
        return position < s->external.first_input && s->exprs[position]->op == OP_LOAD;
    return s->kind == STMT_STORE ? position % 2 == 0 : s->kind == STMT_WARP && position == 0;
}

bool writes_to(const Stmt *s, const Buffer *buffer) {
    bool found = false;
    for (int i = 0; s->kind != STMT_WARP && i < s->expr_count; i++)
        found |= is_target(s, i) && s->exprs[i]->buffer == buffer;
    for (int i = 0; i < s->child_count && !found; i++)
        found = writes_to(s->children[i], buffer);
    return found;
}

typedef struct Search {
    Ir *ir;
    BufferUses uses;
    Map seen, local;
} Search;

static BufferUse *use_of(Search *search, const Buffer *buffer) {
    for (int i = 0; i < search->uses.count; i++)
        if (search->uses.items[i].buffer == buffer)
            return &search->uses.items[i];
    APPEND(search->ir->arena, &search->uses, (BufferUse){.buffer = buffer});
    return &LAST(search->uses);
}

static void add_own_uses(Search *search, const Stmt *s) {
    ExprList loads = {0};
    for (int i = 0; i < s->expr_count; i++) {
        const Expr *e = s->exprs[i];
        bool is_written = is_target(s, i);
        if (is_written && !map_get(&search->local, e->buffer))
            use_of(search, e->buffer)->is_written = true;
        for (int d = 0; d < (is_written ? e->count : 1); d++)
            collect(search->ir, is_written ? e->args[d] : e, OP_LOAD, &search->seen, &loads);
    }
    for (int i = 0; i < loads.count; i++)
        if (!map_get(&search->local, loads.items[i]->buffer))
            use_of(search, loads.items[i]->buffer)->is_read = true;
}

static void add_uses(Search *search, const Stmt *s) {
    add_own_uses(search, s);
    if (s->kind == STMT_ALLOCATE)
        map_add(search->ir->arena, &search->local, s->buffer);
    for (int i = 0; i < s->child_count; i++)
        add_uses(search, s->children[i]);
}

BufferUses buffers_used(Ir *ir, const Stmt *s) {
    Search search = {.ir = ir};
    add_uses(&search, s);
    return search.uses;
}

BufferUses own_buffers_used(Ir *ir, const Stmt *s) {
    Search search = {.ir = ir};
    add_own_uses(&search, s);
    return search.uses;
}
