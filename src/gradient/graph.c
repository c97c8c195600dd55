// Finds all that y has a gradient by, each with its consumers, and the cycles among those.

#include "algo/builder.h"
#include "gradient/copies.h"
#include "gradient/derivatives.h"
#include "gradient/terms.h"

static Node *find_node(Backward *b, Map *nodes, const void *key, Node shape) {
    Node *node = map_get(nodes, key);
    if (node)
        return node;
    node = COPY_ARRAY(b->arena, Node, &shape, 1);
    node->members = NEW_ARRAY(b->arena, Receiver, member_count_of(node));
    map_put(b->arena, nodes, key, node);
    return node;
}

// State that has had no update is what it was before the run.
Node *func_node(Backward *b, const FuncDecl *func, bool is_old) {
    Node *known = is_old ? NULL : map_get(&b->nodes, func);
    if (known)
        return known;
    Node shape = {.func = func, .definition_count = is_old ? 0 : func->definitions.count};
    shape.is_old = is_old;
    if (is_old || func->kind != FUNC_STATE || func->definitions.count)
        return find_node(b, is_old ? &b->old_nodes : &b->nodes, func, shape);
    Node *old = func_node(b, func, true);
    map_put(b->arena, &b->nodes, func, old);
    return old;
}

Node *node_of(Backward *b, const Term *source) {
    if (source->kind == TERM_PARAM)
        return find_node(b, &b->nodes, source, (Node){.param = source});
    return func_node(b, whole_read(source)->func, whole_read(source)->is_old);
}

static void add_float_members(Backward *b, const FuncDecl *func, TermList *sources) {
    TermList origin = {0};
    for (int d = 0; d < func->rank; d++)
        APPEND(b->arena, &origin, integer_term(b, 0));
    for (int k = 0; k < func->members; k++)
        if (is_float(func->types[k]))
            APPEND(b->arena, sources, member_read(b, func, k, origin));
}

TermList sources_of_definition(Backward *b, const FuncDecl *func, const Definition *definition) {
    TermList sources = {0};
    Map seen = {0};
    const Term *value = definition->value;
    if (definition->source)
        add_float_members(b, definition->source, &sources);
    for (int i = 0; definition->callee && i < value->count; i++) {
        if (value->args[i]->kind == TERM_REGION)
            add_float_members(b, value->args[i]->func, &sources);
        else
            list_sources(b, value->args[i], &seen, &sources);
    }
    for (int k = 0; value && !definition->callee && k < func->members; k++)
        list_sources(b, member_of(b, value, k), &seen, &sources);
    return sources;
}

void refuse_sources(Backward *b, TermList sources, Where where, const char *why) {
    const char *message = NULL;
    for (int i = 0; i < sources.count; i++) {
        Node *node = node_of(b, sources.items[i]);
        if (node->refusal)
            continue;
        if (!message) {
            int first_line = (int)strcspn(why, "\n");
            message = format(b->arena, "cannot differentiate %.*s\n  note: that is at %s%s",
                             first_line, why, show_where(b->arena, where), why + first_line);
        }
        node->refusal = message;
    }
}

// A node in Tarjan's search for cycles.
typedef struct Visit {
    int number, lowest; // its own, and the least that it reaches among those still open
    bool is_closed;
} Visit;

typedef struct Search {
    Backward *b;
    Map visits;
    NodeList open;
} Search;

static void note_extents(Backward *b, TermList shape) {
    for (int d = 0; d < shape.count; d++)
        if (shape.items[d]->kind == TERM_SIZE)
            map_add(b->arena, &b->extents, shape.items[d]);
}

static NodeList producers_of_node(Backward *b, const Node *node) {
    const FuncDecl *func = node->func;
    NodeList producers = {0};
    if (func->kind == FUNC_STATE && !node->is_old)
        APPEND(b->arena, &producers, func_node(b, func, true));
    for (int k = func->outside ? -1 : 0; k < node->definition_count; k++) {
        const Definition *definition = k < 0 ? func->outside : func->definitions.items[k];
        for (int i = 0; i < definition->producers.count; i++)
            note_extents(b, definition->producers.items[i]->shape);
        TermList sources = sources_of_definition(b, func, definition);
        for (int i = 0; i < sources.count; i++)
            APPEND(b->arena, &producers, node_of(b, sources.items[i]));
    }
    return producers;
}

static void close_cycle(Search *search, int first) {
    NodeList *open = &search->open;
    const FuncDecl *func = open->items[first]->func;
    bool is_cycle = open->count > first + 1 || (func && func->outside);
    int cycle = is_cycle ? ++search->b->cycle_count : 0;
    for (int i = first; i < open->count; i++) {
        open->items[i]->cycle = cycle;
        ((Visit *)map_get(&search->visits, open->items[i]))->is_closed = true;
    }
    open->count = first;
}

static const Visit *visit_node(Search *search, Node *node) {
    Backward *b = search->b;
    Visit *visit = map_get(&search->visits, node);
    if (visit)
        return visit;
    const FuncDecl *func = node->func;
    if (func && func->outside && !func->definitions.count)
        fail(b->arena, b->where,
             "'%s' depends on the recurrence '%s', which is not defined yet\n"
             "  help: take the gradient after that definition",
             b->y->name, func->name);
    visit = NEW(b->arena, Visit);
    visit->number = visit->lowest = b->graph.count;
    map_put(b->arena, &search->visits, node, visit);
    APPEND(b->arena, &b->graph, node);
    int position = search->open.count;
    APPEND(b->arena, &search->open, node);
    NodeList producers = func ? producers_of_node(b, node) : (NodeList){0};
    Map listed = {0};
    for (int i = 0; i < producers.count; i++) {
        Node *producer = producers.items[i];
        if ((producer == node && !func->outside) || !map_add(b->arena, &listed, producer))
            continue;
        APPEND(b->arena, &producer->consumers, node);
        const Visit *read = visit_node(search, producer);
        if (!read->is_closed && read->lowest < visit->lowest)
            visit->lowest = read->lowest;
    }
    if (func)
        note_extents(b, func->shape);
    if (visit->lowest == visit->number)
        close_cycle(search, position);
    return visit;
}

void find_nodes(Backward *b) {
    if (b->dy)
        note_extents(b, b->dy->shape);
    visit_node(&(Search){.b = b}, func_node(b, b->y, false));
    note_forward_cycles(b);
}
