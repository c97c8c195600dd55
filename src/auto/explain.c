#include "auto/explain.h"

#include "auto/block_cost.h"
#include "auto/regions.h"

#include <string.h>

static bool is_unit(const Def *def) {
    return def->group && def->group->anchor == def && !def->node->is_constant && !only_clears(def);
}

static double milliseconds(const Graph *graph, double cycles) {
    return cycles / graph->scheduler->machine.costs.gigahertz / 1e6;
}

double predicted_milliseconds(Graph *graph, Costs costs) {
    Machine *machine = &graph->scheduler->machine;
    machine->costs = costs;
    graph->is_settled = true;
    double cycles = 0;
    for (int i = 0; i < graph->nodes.count; i++) {
        const Node *node = graph->nodes.items[i];
        for (int k = 0; is_stored(node) && k < node->defs.count; k++) {
            Def *def = node->defs.items[k];
            def->block.cycles = block_cycles(machine, def, &def->body, &def->block);
        }
        for (int k = 0; is_stored(node) && k < node->defs.count; k++) {
            if (!is_unit(node->defs.items[k]))
                continue;
            survey_group(graph, node->defs.items[k]->group);
            cycles += node->defs.items[k]->group->cycles;
        }
    }
    return milliseconds(graph, cycles);
}

static void describe_block(Text *text, const Def *def) {
    const RegisterTile *block = &def->block;
    const LoopAxis *axes = def->axes.items;
    if (block->lanes == NO_AXIS)
        text_add(text, "scalar code");
    else
        text_add(text, "%d lanes of %s", block->width, axes[block->lanes].name);
    if (block->fuses_rows)
        text_add(text, " by %d of %s and %s fused", block->row_count, axes[block->layers].name,
                 axes[block->rows].name);
    for (int a = 0; a < def->axes.count && !block->fuses_rows; a++)
        if (a != block->lanes && block_extent(def, block, a) > 1)
            text_add(text, " by %.0f of %s", block_extent(def, block, a), axes[a].name);
    if (block->dot_steps)
        text_add(text, ", in dot products");
    if (def->chunk_axis != NO_AXIS)
        text_add(text, ", %.0f of %s at a time", def->chunk_size, axes[def->chunk_axis].name);
}

static void describe_def(Text *text, const Def *def, double cycles_per_tile) {
    static const char *const places[] = {
        [PLACE_ROOT] = "at the root",     [PLACE_TILE] = "for each tile",
        [PLACE_ROW] = "for each row",     [PLACE_SLIDING] = "in a sliding window",
        [PLACE_CHUNK] = "for each chunk", [PLACE_BLOCK] = "in its user's registers"};
    if (only_clears(def))
        return;
    text_add(text, "  %s, %s: ", def->name, places[def->node->place]);
    describe_block(text, def);
    if (def->node->place != PLACE_BLOCK)
        text_add(text, "; work %.0f%%, memory %.0f%%", 100 * def->work / cycles_per_tile,
                 100 * def->waiting / cycles_per_tile);
    text_add(text, "\n");
}

static void describe_unit(Graph *graph, Text *text, const Def *anchor, double total) {
    TileGroup *group = anchor->group;
    survey_group(graph, group);
    double time = milliseconds(graph, group->cycles);
    text_add(text, "\n%s: %.3g ms, %.0f%% of the run, on %s", anchor->name, time,
             100 * time / total, group->is_parallel ? "all threads" : "one thread");
    for (int a = 0, cuts = 0; a < anchor->axes.count; a++)
        if (is_cut(group, a) && anchor->axes.items[a].trips > 1)
            text_add(text, "%s%.0f of %s", cuts++ ? " by " : ", in tiles of ", group->tile[a],
                     anchor->axes.items[a].name);
    text_add(text, "\n");
    describe_def(text, anchor, group->cycles_per_tile);
    for (int i = 0; i < group->members.count; i++)
        for (int k = group->members.items[i]->defs.count; k-- > 0;)
            describe_def(text, group->members.items[i]->defs.items[k], group->cycles_per_tile);
}

static void list_funcs(const Graph *graph, Text *text, const char *title,
                       bool (*is_listed)(const Node *node)) {
    int count = 0;
    for (int i = 0; i < graph->nodes.count; i++)
        if (graph->nodes.items[i]->defs.count && is_listed(graph->nodes.items[i]))
            text_add(text, "%s%s", count++ ? ", " : title, graph->nodes.items[i]->name);
    text_add(text, "%s", count ? "\n" : "");
}

static bool is_inlined(const Node *node) {
    return node->is_inlined && node->helper_kind != HELPER_COPY;
}

static bool is_computed_ahead(const Node *node) {
    return is_stored(node) && node->is_constant;
}

static bool is_unpriced(const Node *node) {
    return is_stored(node) && !LAST(node->defs)->group &&
           !strchr(node->name, '.'); // as rfactor's have
}

const char *explain_plan(Graph *graph) {
    Text text = {.arena = graph->arena};
    double total = predicted_milliseconds(graph, graph->scheduler->machine.costs);
    text_add(&text,
             "Predicted time: %.3g ms. Work and memory overlap, so their shares need not add up.\n",
             total);
    list_funcs(graph, &text, "That leaves out these recurrences and Funcs of yours: ", is_unpriced);
    for (int i = 0; i < graph->nodes.count; i++) {
        const Node *node = graph->nodes.items[i];
        for (int k = 0; is_stored(node) && k < node->defs.count; k++)
            if (is_unit(node->defs.items[k]))
                describe_unit(graph, &text, node->defs.items[k], total);
    }
    list_funcs(graph, &text, "\nInlined, since that is cheaper than storing them: ", is_inlined);
    list_funcs(graph, &text, "\nComputed ahead, from const inputs alone: ", is_computed_ahead);
    return text_string(&text);
}
