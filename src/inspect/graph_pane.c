// Draws the pipeline in layers, with data flowing down.
//
// An edge that skips layers passes through a narrow cell in each, which all of one producer's edges
// share. Cells then move towards their neighbours, which also untangles most crossings. The edges
// that close a cycle take no part in that, and are drawn up the side.

#include "inspect/html.h"

// In pixels.
enum { NODE_HEIGHT = 38, LAYER_HEIGHT = 64, GAP = 12, NAME_CHARACTER = 8, NOTE_CHARACTER = 6 };
enum { BULGE = 3 * GAP }; // of an edge that closes a cycle
enum { SWEEPS = 12 };

typedef struct Cell Cell;
typedef LIST(Cell *) CellList;

struct Cell {
    const Function *function;
    const char *note; // NULL where an edge only passes through
    int layer, width;
    double x; // of its middle
    CellList above, below;
    FunctionList earlier, later; // its producers, by their place in the program's order
    Cell *passage;               // in the next layer
};

typedef struct Graph {
    Arena *arena;
    const Inspection *inspection;
    Cell **nodes; // by Function.id
    CellList *layers;
    int layer_count;
} Graph;

static int characters(const char *text) {
    int count = 0;
    for (; *text; text++)
        count += (*text & 0xC0) != 0x80;
    return count;
}

static void label_node(Arena *arena, Cell *node, const FuncFacts *facts) {
    const char *ratio =
        node->function->stages.count ? show_ratio(arena, facts->computed, facts->needed) : "";
    const char *bytes = facts->extents ? show_bytes(arena, facts->bytes) : "inlined";
    node->note = format(arena, "<tspan class=\"%s\">%s</tspan> %s",
                        ratio_class(facts->computed, facts->needed), ratio, bytes);
    int name_width = characters(node->function->name) * NAME_CHARACTER;
    int note_width = (characters(ratio) + 1 + characters(bytes)) * NOTE_CHARACTER;
    node->width = GAP + (name_width > note_width ? name_width : note_width);
}

static void make_nodes(Graph *graph) {
    const Program *program = graph->inspection->lw.program;
    for (int i = 0; i < program->order.count; i++) {
        const Function *function = program->order.items[i];
        const FuncFacts *facts = &graph->inspection->funcs[function->id];
        if (!function->is_needed || function->is_host)
            continue;
        Cell *node = graph->nodes[function->id] = NEW(graph->arena, Cell);
        node->function = function;
        label_node(graph->arena, node, facts);
        for (int j = 0; j < facts->producers.count; j++) {
            const Function *producer = facts->producers.items[j];
            const Cell *source = graph->nodes[producer->id];
            APPEND(graph->arena, source ? &node->earlier : &node->later, producer);
            node->layer = source ? (int)wide_max(node->layer, source->layer + 1) : node->layer;
        }
        graph->layer_count = (int)wide_max(graph->layer_count, node->layer + 1);
    }
}

// Moves each Func down to just above its first consumer, which shortens its edges.
static void sink_nodes(const Graph *graph) {
    const Program *program = graph->inspection->lw.program;
    int *lowest = NEW_ARRAY(graph->arena, int, program->functions.count); // plus 1; 0 for none
    for (int i = program->order.count; i-- > 0;) {
        int id = program->order.items[i]->id;
        Cell *node = graph->nodes[id];
        if (node && lowest[id])
            node->layer = lowest[id] - 1;
        for (int j = 0; node && j < node->earlier.count; j++) {
            int *limit = &lowest[node->earlier.items[j]->id];
            *limit = *limit && *limit < node->layer ? *limit : node->layer;
        }
    }
}

static void link_cells(const Graph *graph, Cell *from, Cell *to) {
    APPEND(graph->arena, &from->below, to);
    APPEND(graph->arena, &to->above, from);
}

static void add_edge(const Graph *graph, Cell *from, Cell *to) {
    for (; from->layer + 1 < to->layer; from = from->passage) {
        if (from->passage)
            continue;
        from->passage = NEW(graph->arena, Cell);
        *from->passage = (Cell){.function = from->function, .layer = from->layer + 1};
        APPEND(graph->arena, &graph->layers[from->layer + 1], from->passage);
        link_cells(graph, from, from->passage);
    }
    link_cells(graph, from, to);
}

static double separation(const Cell *a, const Cell *b) {
    return (a->width + b->width) / 2.0 + GAP;
}

// Sorts the layer, and parts cells that overlap: the mean of pushing them right and left.
static void spread(Arena *arena, CellList layer) {
    Cell **cells = layer.items;
    for (int i = 1; i < layer.count; i++)
        for (int j = i; j > 0 && cells[j]->x < cells[j - 1]->x; j--) {
            Cell *swapped = cells[j];
            cells[j] = cells[j - 1];
            cells[j - 1] = swapped;
        }
    double *rightwards = NEW_ARRAY(arena, double, layer.count), leftwards = 0;
    for (int i = 0; i < layer.count; i++) {
        double least = i ? rightwards[i - 1] + separation(cells[i - 1], cells[i]) : cells[i]->x;
        rightwards[i] = cells[i]->x > least ? cells[i]->x : least;
    }
    for (int i = layer.count; i-- > 0;) {
        double most =
            i + 1 < layer.count ? leftwards - separation(cells[i], cells[i + 1]) : cells[i]->x;
        leftwards = cells[i]->x < most ? cells[i]->x : most;
        cells[i]->x = (leftwards + rightwards[i]) / 2;
    }
}

// A slight pull to the middle keeps a long graph from drifting sideways.
static void sweep(const Graph *graph, bool is_downwards) {
    for (int step = 0; step < graph->layer_count; step++) {
        CellList layer = graph->layers[is_downwards ? step : graph->layer_count - 1 - step];
        for (int i = 0; i < layer.count; i++) {
            Cell *cell = layer.items[i];
            CellList neighbours = is_downwards ? cell->above : cell->below;
            double sum = 0;
            for (int j = 0; j < neighbours.count; j++)
                sum += neighbours.items[j]->x;
            cell->x = neighbours.count ? 0.9 * sum / neighbours.count : cell->x;
        }
        spread(graph->arena, layer);
    }
}

static Graph lay_out(Arena *arena, const Inspection *inspection) {
    const Program *program = inspection->lw.program;
    Graph graph = {arena, inspection, NEW_ARRAY(arena, Cell *, program->functions.count), NULL, 0};
    make_nodes(&graph);
    sink_nodes(&graph);
    graph.layers = NEW_ARRAY(arena, CellList, graph.layer_count);
    for (int id = 0; id < program->functions.count; id++) {
        if (!graph.nodes[id])
            continue;
        FunctionList producers = graph.nodes[id]->earlier;
        APPEND(arena, &graph.layers[graph.nodes[id]->layer], graph.nodes[id]);
        for (int j = 0; j < producers.count; j++)
            add_edge(&graph, graph.nodes[producers.items[j]->id], graph.nodes[id]);
    }
    for (int i = 0; i < SWEEPS; i++)
        sweep(&graph, i % 2 == 0);
    return graph;
}

static void draw_edges(Text *html, const Cell *from) {
    int bottom = from->layer * LAYER_HEIGHT + NODE_HEIGHT, top = (from->layer + 1) * LAYER_HEIGHT;
    int middle = (bottom + top) / 2, x = (int)from->x;
    for (int i = 0; i < from->below.count; i++) {
        const Cell *to = from->below.items[i];
        text_add(html, "<path data-f=\"f%d f%d\" d=\"M%d %dC%d %d %d %d %d %dv%d\"%s/>\n",
                 from->function->id, to->function->id, x, bottom, x, middle, (int)to->x, middle - 4,
                 (int)to->x, top - 6, to->note ? 5 : NODE_HEIGHT + 6,
                 to->note ? " marker-end=\"url(#arrow)\"" : "");
    }
}

static void draw_back_edges(Text *html, const Graph *graph, const Cell *to) {
    for (int i = 0; i < to->later.count; i++) {
        const Cell *from = graph->nodes[to->later.items[i]->id];
        int from_x = (int)from->x + from->width / 2, to_x = (int)to->x + to->width / 2;
        int from_y = from->layer * LAYER_HEIGHT + NODE_HEIGHT / 2;
        int to_y = to->layer * LAYER_HEIGHT + NODE_HEIGHT / 2;
        int side = (from_x > to_x ? from_x : to_x) + BULGE;
        text_add(html,
                 "<path data-f=\"f%d f%d\" d=\"M%d %dC%d %d %d %d %d %d\" stroke-dasharray=\"4 3\" "
                 "marker-end=\"url(#arrow)\"/>\n",
                 from->function->id, to->function->id, from_x, from_y, side, from_y, side, to_y,
                 to_x, to_y);
    }
}

static void draw_node(Text *html, const Graph *graph, const Cell *node) {
    const Function *function = node->function;
    const char *kind = function->role != SCH_ROLE_INTERMEDIATE          ? "buffer"
                       : graph->inspection->funcs[function->id].extents ? "stored"
                                                                        : "inlined";
    int x = (int)node->x, y = node->layer * LAYER_HEIGHT;
    text_add(
        html,
        "<a href=\"#f%d\" data-f=\"f%d\" class=\"%s\" style=\"--hue:%d\">"
        "<rect x=\"%d\" y=\"%d\" width=\"%d\" height=\"%d\" rx=\"%d\"/>"
        "<text x=\"%d\" y=\"%d\">%s</text><text class=\"note\" x=\"%d\" y=\"%d\">%s</text></a>\n",
        function->id, function->id, kind, func_hue(function->id), x - node->width / 2, y,
        node->width, NODE_HEIGHT, function->role == SCH_ROLE_INTERMEDIATE ? 4 : 16, x, y + 16,
        escaped(html->arena, function->name), x, y + 31, node->note);
}

void add_graph(Text *html, const Inspection *inspection) {
    Graph graph = lay_out(html->arena, inspection);
    Text edges = {.arena = html->arena}, nodes = edges;
    int left = 0, right = 0;
    for (int layer = 0; layer < graph.layer_count; layer++) {
        for (int i = 0; i < graph.layers[layer].count; i++) {
            const Cell *cell = graph.layers[layer].items[i];
            left = (int)wide_min(left, (int)cell->x - cell->width / 2 - GAP);
            right = (int)wide_max(right, (int)cell->x + cell->width / 2 +
                                             (cell->function->cycle ? BULGE : GAP));
            draw_edges(&edges, cell);
            draw_back_edges(&edges, &graph, cell);
            if (cell->note)
                draw_node(&nodes, &graph, cell);
        }
    }
    int width = right - left,
        height = (graph.layer_count - 1) * LAYER_HEIGHT + NODE_HEIGHT + 2 * GAP;
    text_add(html,
             "<svg viewBox=\"%d %d %d %d\" style=\"--width:%dpx\">\n"
             "<marker id=\"arrow\" viewBox=\"0 0 6 6\" refX=\"5\" refY=\"3\" orient=\"auto\" "
             "markerUnits=\"userSpaceOnUse\" markerWidth=\"7\" markerHeight=\"7\">"
             "<polygon points=\"0,0 6,3 0,6\"/></marker>\n%s%s</svg>\n",
             left, -GAP, width, height, width, text_string(&edges), text_string(&nodes));
}
