// Copies of inputs, which unlike the inputs themselves can be laid out to suit their readers.

#include "auto/loops.h"
#include "auto/steps.h"

enum { WORTH_COPYING = 16 }; // uses of each element, and terms of each sum

NodeList direct_readers(const Graph *graph, const Node *input) {
    NodeList readers = {0};
    for (int i = 0; i < graph->nodes.count; i++) {
        Node *node = graph->nodes.items[i];
        bool reads = false;
        for (int k = 0; k < node->defs.count; k++)
            reads |=
                stage_loads_of(graph->ir, node->defs.items[k]->stage, input->function).count > 0;
        if (reads)
            APPEND(graph->arena, &readers, node);
    }
    return readers;
}

Copy describe_copy(Graph *graph, const Node *input, const Node *reader, const Def *user,
                   const char *suffix) {
    const LinearAccess *read = user->body.reads.items;
    while (read->node != input)
        read++;
    Loops loops = {.graph = graph};
    NameList variables = {0};
    for (int d = 0; d < input->rank; d++) {
        VariableSet uses = read->coordinates[d]->uses;
        APPEND(graph->arena, &variables,
               new_loop_name(&loops, uses ? user->axes.items[__builtin_ctzll(uses)].name : "d"));
    }
    return (Copy){input->name, reader->name, format(graph->arena, "%s_%s", input->name, suffix),
                  join_names(graph->arena, variables)};
}

const char *add_copy(Scheduler *scheduler, Copy copy) {
    const char *name = free_func_name(scheduler, copy.stem);
    if (!try_directives(scheduler, format(scheduler->arena, "%s.cache_read(%s, %s(%s))", copy.input,
                                          copy.reader, name, copy.variables)))
        return NULL;
    set_helper_kind(scheduler, name, HELPER_COPY);
    return name;
}

bool is_reused_by(const Node *node, const Def *user) {
    return summed_trips(user) >= WORTH_COPYING && user->points >= WORTH_COPYING * node->points;
}

CopyList find_reused_inputs(Graph *graph) {
    CopyList copies = {0};
    for (int i = 0; i < graph->nodes.count; i++) {
        const Node *input = graph->nodes.items[i];
        const Def *user = NULL;
        for (int u = 0; !input->defs.count && input->rank > 1 && u < input->users.count; u++)
            if (is_reused_by(input, input->users.items[u]) &&
                !input->users.items[u]->node->is_claimed)
                user = input->users.items[u];
        NodeList readers = user ? direct_readers(graph, input) : (NodeList){0};
        for (int r = 0; r < readers.count; r++) {
            const Node *reader = readers.items[r];
            if ((reader == user->node || reader->is_inlined) && !reader->must_inline)
                APPEND(graph->arena, &copies, describe_copy(graph, input, reader, user, "packed"));
        }
    }
    return copies;
}

bool is_useful_copy(const Node *copy) {
    bool is_vector = false;
    for (int u = 0; u < copy->users.count; u++) {
        const Def *user = copy->users.items[u];
        for (int i = 0; i < user->body.reads.count; i++)
            is_vector |= user->body.reads.items[i].node == copy &&
                         user->body.reads.items[i].uses & axis_bit(user->block.lanes);
    }
    return is_vector && (copy->panel || !has_natural_order(copy));
}
