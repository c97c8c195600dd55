// Clones the Funcs that are far larger than what they come from, such as attention's scores, for
// each product that reads them. Each product can then compute its own part in its own tiles, and
// nobody stores the whole.

#include "auto/steps.h"

#include <math.h>

enum { VAST_BYTES = 32 << 20, VAST_RATIO = 32, MOST_CLONES = 16, LONGEST_SUM = 256 };
enum { SPREAD_RATIO = 8, CHEAP_OPERATIONS = 8 };
static const double shrunken_share = 0.6;

typedef struct Vastness {
    bool is_vast;
    double source_points; // of the largest Func that it comes from and that is not vast itself
    int first_product;    // the position of the first that reads it through vast Funcs
} Vastness;

typedef struct Cloner {
    Graph *graph;
    Vastness *by_position;
    const Node *product;
    Text text;
    int clones;
} Cloner;

static void find_vastness(Vastness *by_position, const Node *node) {
    Vastness *own = &by_position[node->position];
    *own = (Vastness){.first_product = INT32_MAX};
    double terms = 0;
    for (int k = 0; k < node->defs.count; k++) {
        const Def *def = node->defs.items[k];
        terms += summed_trips(def);
        for (int i = 0; i < def->body.reads.count; i++) {
            const Node *source = def->body.reads.items[i].node;
            const Vastness *theirs = &by_position[source->position];
            if (source != node)
                own->source_points = fmax(own->source_points,
                                          theirs->is_vast ? theirs->source_points : source->points);
        }
    }
    own->is_vast = node->defs.count && is_intermediate(node) && !node->function->cycle &&
                   !node->is_constant && (is_untouched(node) || node->helper_kind) &&
                   terms <= LONGEST_SUM && node_bytes(node) >= VAST_BYTES &&
                   node->points >= VAST_RATIO * own->source_points;
}

// Whether the sum uses each point of `operand` many times, to make something far smaller.
static bool is_product_of(const Def *def, const Node *operand) {
    for (int i = 0; VAST_RATIO * def->node->points <= operand->points && i < def->body.reads.count;
         i++) {
        const LinearAccess *read = &def->body.reads.items[i];
        for (int a = 0; read->node == operand && a < def->axes.count; a++)
            if (!(read->uses >> a & 1) && def->axes.items[a].trips > NARROW)
                return true;
    }
    return false;
}

static void find_first_product(Vastness *by_position, const Node *node) {
    Vastness *own = &by_position[node->position];
    for (int u = 0; own->is_vast && u < node->users.count; u++) {
        const Def *user = node->users.items[u];
        const Vastness *theirs = &by_position[user->node->position];
        int first = theirs->is_vast             ? theirs->first_product
                    : is_product_of(user, node) ? user->node->position
                                                : INT32_MAX;
        own->first_product = first < own->first_product ? first : own->first_product;
    }
}

// `name` is that of `reader`, or of its clone. The first product keeps the originals.
static void clone_sources(Cloner *cloner, const Node *reader, const char *name) {
    Graph *graph = cloner->graph;
    Map seen = {0};
    for (int k = 0; k < reader->defs.count; k++) {
        const Def *def = reader->defs.items[k];
        for (int i = 0; i < def->body.reads.count && cloner->clones <= MOST_CLONES; i++) {
            const Node *source = def->body.reads.items[i].node;
            const Vastness *vastness = &cloner->by_position[source->position];
            if (source == reader || !vastness->is_vast || source->helper_kind ||
                (reader == cloner->product && !is_product_of(def, source)) ||
                !map_add(graph->arena, &seen, source))
                continue;
            const char *own = source->name;
            cloner->clones++;
            if (vastness->first_product < cloner->product->position) {
                own = free_func_name(graph->scheduler,
                                     format(graph->arena, "%s_for_%s", own, cloner->product->name));
                set_helper_kind(graph->scheduler, own, HELPER_NONE);
                text_add(&cloner->text, "%s.clone_in(%s, %s)\n", source->name, name, own);
            }
            clone_sources(cloner, source, own);
        }
    }
}

bool clone_vast_funcs(Graph *graph) {
    Vastness *by_position = NEW_ARRAY(graph->arena, Vastness, graph->nodes.count + 1);
    for (int i = 0; i < graph->nodes.count; i++)
        find_vastness(by_position, graph->nodes.items[i]);
    for (int i = graph->nodes.count; i-- > 0;)
        find_first_product(by_position, graph->nodes.items[i]);
    // The last go first, so that each clones Funcs that still read the originals.
    bool has_changed = false;
    for (int i = graph->nodes.count; i-- > 0;) {
        const Node *node = graph->nodes.items[i];
        Cloner cloner = {graph, by_position, node, .text.arena = graph->arena};
        if (!by_position[i].is_vast && is_untouched(node) && !node->function->cycle)
            clone_sources(&cloner, node, node->name);
        if (cloner.text.length && cloner.clones <= MOST_CLONES &&
            DECIDE(graph->scheduler, node->name, "clones", true, 0, 1))
            has_changed |= try_directives(graph->scheduler, text_string(&cloner.text));
    }
    return has_changed;
}

// Whether it is quicker to compute again than to fetch from memory, as a lookup of a row is.
static bool is_cheap_spread(const Node *node) {
    const Body *body = &node->defs.items[0]->body;
    bool is = node->defs.count == 1 && is_intermediate(node) && is_untouched(node) &&
              !node->helper_kind && !node->function->cycle && !node->is_constant &&
              node_bytes(node) >= VAST_BYTES && body->operations <= CHEAP_OPERATIONS;
    for (int i = 0; is && i < body->reads.count; i++)
        is = SPREAD_RATIO * node_bytes(body->reads.items[i].node) <= node_bytes(node);
    return is;
}

// A reader that shrinks the Func, as the next level of a pyramid does, seldom shares its tiles with
// one that does not.
bool clone_spread_funcs(Graph *graph) {
    bool has_changed = false;
    for (int i = 0; i < graph->nodes.count; i++) {
        const Node *node = graph->nodes.items[i];
        if (node->users.count != 2 || !node->defs.count || !is_cheap_spread(node))
            continue;
        const Def *first = node->users.items[0], *second = node->users.items[1];
        const Node *smaller = (first->points < second->points ? first : second)->node;
        if (fmin(first->points, second->points) >
                shrunken_share * fmax(first->points, second->points) ||
            first->node == second->node || smaller->function->cycle ||
            !DECIDE(graph->scheduler, node->name, "cloned", true, 0, 1))
            continue;
        const char *name = free_func_name(
            graph->scheduler, format(graph->arena, "%s_for_%s", node->name, smaller->name));
        has_changed |= try_directives(graph->scheduler, format(graph->arena, "%s.clone_in(%s, %s)",
                                                               node->name, smaller->name, name));
    }
    return has_changed;
}
