#include "auto/families.h"

static int place_of(const Node *node, int dimension) {
    return node->position * SCH_MAX_RANK + dimension;
}

static int root_of(const Families *families, int place) {
    while (families->parents[place] != place)
        place = families->parents[place] = families->parents[families->parents[place]];
    return place;
}

// The longest axis that a plain coordinate follows, as the point of a window is; or NO_AXIS.
static int leading_axis(const Def *def, const Coordinate *coordinate) {
    int leader = NO_AXIS;
    for (int a = 0; !coordinate->is_opaque && a < def->axes.count; a++)
        if (coordinate->uses & axis_bit(a) &&
            (leader == NO_AXIS || def->axes.items[a].trips > def->axes.items[leader].trips))
            leader = a;
    return leader;
}

static void join_dimensions(Families *families, const Def *def) {
    int places[MAX_AXES];
    VariableSet met = 0;
    for (int i = 0; i <= def->body.reads.count; i++) {
        const LinearAccess *access =
            i < def->body.reads.count ? &def->body.reads.items[i] : &def->body.write;
        for (int d = 0; d < access->node->rank; d++) {
            int axis = leading_axis(def, access->coordinates[d]), place = place_of(access->node, d);
            if (met & axis_bit(axis))
                families->parents[root_of(families, place)] = root_of(families, places[axis]);
            else if (axis != NO_AXIS)
                places[axis] = place;
            met |= axis_bit(axis);
        }
    }
}

Families find_families(const Graph *graph) {
    int count = graph->nodes.count * SCH_MAX_RANK;
    Families families = {NEW_ARRAY(graph->arena, int, count), count};
    for (int place = 0; place < count; place++)
        families.parents[place] = place;
    for (int i = 0; i < graph->nodes.count; i++)
        for (int k = 0; is_stored(graph->nodes.items[i]) && k < graph->nodes.items[i]->defs.count;
             k++)
            join_dimensions(&families, graph->nodes.items[i]->defs.items[k]);
    return families;
}

int dimension_in_family(const Families *families, const Node *node, int root) {
    int dimension = node->rank - 1;
    while (dimension >= 0 && root_of(families, place_of(node, dimension)) != root)
        dimension--;
    return dimension;
}
