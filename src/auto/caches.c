#include "auto/caches.h"

#include "auto/block_cost.h"
#include "auto/steps.h"

#include <math.h>

enum { MOST_STREAMS = 8, PREFETCHED_STREAMS = 24 };

// The share of accesses that miss a cache. It rises gradually, since caches are not perfect.
static double miss_rate(double bytes, double capacity) {
    return fmin(1, fmax(0, bytes / capacity - 0.5));
}

double cycles_per_byte(const Machine *machine, double distance) {
    const Costs *costs = &machine->costs;
    return miss_rate(distance, machine->l1_bytes) * costs->per_l2_byte +
           miss_rate(distance, machine->l2_bytes) * (costs->per_l3_byte - costs->per_l2_byte) +
           miss_rate(distance, machine->l3_bytes / 2) *
               (costs->per_memory_byte - costs->per_l3_byte);
}

// The fitted costs are those of runs, which a prefetcher fetches from the last cache almost as fast
// as from the second. A lookup waits some 45 cycles for its line, and only a few wait at once.
double cycles_per_looked_up_byte(const Machine *machine, double distance) {
    static const double of_the_last_cache = 0.15;
    return cycles_per_byte(machine, distance) / 2 +
           miss_rate(distance, machine->l2_bytes) * of_the_last_cache;
}

// Between two uses of a caller's buffer lies a whole run. An intermediate was written just now,
// though perhaps by another core.
double cycles_per_first_byte(const Graph *graph, const Node *node) {
    const Machine *machine = &graph->scheduler->machine;
    double distance =
        is_intermediate(node) && !node->is_constant ? 2 * node_bytes(node) : graph->callers_bytes;
    if (machine->threads > 1 && is_intermediate(node))
        distance = fmax(distance, machine->l2_bytes);
    return cycles_per_byte(machine, distance);
}

typedef struct Runs {
    double count, bytes; // of each
} Runs;

// With `is_packed`, the Func is taken to be laid out in the order in which it is read.
static Runs runs_if(const LinearAccess *access, const double *extents, bool is_packed) {
    const Node *node = access->node;
    double run = access->bytes, runs = 1;
    bool is_adjacent = true;
    for (int i = node->rank; i-- > 0;) {
        const Coordinate *coordinate = access->coordinates[node->order[i]];
        double whole = span_length(node->dims[node->order[i]].span), span = 1, points = 1;
        for (VariableSet rest = coordinate->uses; rest; rest &= rest - 1) {
            int a = __builtin_ctzll(rest);
            span += coordinate->is_opaque ? fmin(whole, extents[a] - 1)
                                          : fabs(coordinate->slopes[a]) * (extents[a] - 1);
            points *= extents[a];
        }
        span = fmin(whole, i == node->rank - 1 ? span : fmin(span, points));
        *(is_adjacent ? &run : &runs) *= span;
        is_adjacent &= span == whole || is_packed;
    }
    return (Runs){runs, run};
}

static Runs runs_of(const LinearAccess *access, const double *extents) {
    return runs_if(access, extents, access->node->is_operand);
}

// In whole cache lines.
static double footprint(const LinearAccess *access, const double *extents) {
    Runs runs = runs_of(access, extents);
    return runs.count * fmax(runs.bytes, CACHE_LINE_BYTES);
}

double sequential_bytes(const Def *def, const LinearAccess *access, const double *extents) {
    int order[MAX_AXES];
    double inside[MAX_AXES] = {0};
    order_axes(def, order);
    for (int a = 0; a < def->axes.count; a++)
        inside[a] = fmin(block_extent(def, &def->block, a), extents[a]);
    Runs runs = runs_of(access, inside);
    for (int position = def->axes.count; position-- > 0 && runs.count <= PREFETCHED_STREAMS;) {
        int a = order[position];
        if (!(access->uses >> a & 1) || inside[a] >= extents[a])
            continue;
        inside[a] = a == def->chunk_axis ? fmin(def->chunk_size, extents[a]) : extents[a];
        runs = runs_of(access, inside);
    }
    return runs.bytes;
}

// The accesses, once for each Func and pattern.
static int list_streams(const Def *def, const LinearAccess **streams) {
    int count = 0;
    for (int i = 0; i < def->body.reads.count && count < MOST_STREAMS; i++) {
        const LinearAccess *read = &def->body.reads.items[i];
        bool is_new = read->node != def->node || def->node->place != PLACE_BLOCK;
        for (int k = 0; k < count; k++)
            is_new &= streams[k]->node != read->node || streams[k]->uses != read->uses;
        if (is_new)
            streams[count++] = read;
    }
    return count;
}

// A transpose takes a little from each of many rows, and comes back for more. By then their pages
// have left the TLB, and what was prefetched has gone, unless the rows are few. Rows that are whole
// pages apart also crowd into one set of each cache.
static double column_walk_cycles(const Def *def, const LinearAccess *access,
                                 const double *extents) {
    enum { SHORTEST_FAR_ROW = 1024, LONG_RUN = 256, PAGE_BYTES = 4096, CYCLES_OF_A_VISIT = 10 };
    enum { ROWS_AT_HAND = 1024, CROWDED_ROWS_READ = 384, CROWDED_ROWS_WRITTEN = 16 };
    const Node *node = access->node;
    if (node->rank < 2 || node->place != PLACE_ROOT || def->block.rows == NO_AXIS)
        return 0;
    double pitch = span_length(node->dims[node->order[node->rank - 1]].span) * access->bytes;
    if (pitch < SHORTEST_FAR_ROW || node->panel)
        return 0;
    double at_hand = fmod(pitch, PAGE_BYTES) != 0 ? ROWS_AT_HAND
                     : access == &def->body.write ? CROWDED_ROWS_WRITTEN
                                                  : CROWDED_ROWS_READ;
    int order[MAX_AXES];
    double inside[MAX_AXES] = {0}, walks = 1;
    order_axes(def, order);
    for (int a = 0; a < def->axes.count; a++)
        inside[a] = fmin(block_extent(def, &def->block, a), extents[a]);
    Runs runs = runs_if(access, inside, false);
    for (int i = def->axes.count; i-- > 0 && 2 * runs.count <= at_hand;) {
        inside[order[i]] = extents[order[i]];
        runs = runs_if(access, inside, false);
    }
    for (int a = 0; a < def->axes.count; a++)
        walks *= extents[a] / inside[a];
    return runs.bytes < LONG_RUN
               ? walks * runs.count * CYCLES_OF_A_VISIT * miss_rate(runs.count, at_hand)
               : 0;
}

// The rows of a tall window are each loaded once for every row of the result. Unless they are
// short, they are then no longer in the nearest cache.
static double tall_window_cycles(const Machine *machine, const Def *def, const double *extents) {
    enum { HIDDEN_ROWS = 5 }; // whose wait the prefetcher hides
    const LinearAccess *streams[MOST_STREAMS];
    int count = def->block.lanes == NO_AXIS ? 0 : list_streams(def, streams);
    double points = 1, row = 1, cycles = 0;
    for (int a = 0; a < def->axes.count; a++) {
        points *= extents[a];
        row *= a == def->block.lanes || a == def->block.interleaved ? extents[a] : 1;
    }
    for (int s = 0; s < count; s++) {
        double rows = 1;
        for (int d = 0; d < streams[s]->node->rank; d++) {
            const Coordinate *first = streams[s]->coordinates[d];
            int axis = plain_axis(first);
            if (axis == NO_AXIS || block_extent(def, &def->block, axis) > 1)
                continue;
            Span offsets = {first->origin, first->origin};
            double taps = 0;
            for (const LinearAccess *read = def->body.reads.items;
                 read < def->body.reads.items + def->body.reads.count; read++) {
                if (read->node != streams[s]->node || plain_axis(read->coordinates[d]) != axis)
                    continue;
                offsets = (Span){fmin(offsets.lo, read->coordinates[d]->origin),
                                 fmax(offsets.hi, read->coordinates[d]->origin)};
                taps++;
            }
            rows = fmax(rows, fmin(taps, span_length(offsets)));
        }
        cycles += points * streams[s]->bytes * fmax(0, rows - HIDDEN_ROWS) * 2 *
                  machine->costs.per_l2_byte *
                  miss_rate(rows * row * streams[s]->bytes, machine->l1_bytes);
    }
    return cycles;
}

double reuse_cycles(const Machine *machine, const Def *def, const double *extents) {
    const RegisterTile *block = &def->block;
    if (block->inner_sum == NO_AXIS) {
        double walking = column_walk_cycles(def, &def->body.write, extents) +
                         tall_window_cycles(machine, def, extents);
        for (int i = 0; i < def->body.reads.count && i < MOST_STREAMS; i++)
            walking += column_walk_cycles(def, &def->body.reads.items[i], extents);
        return walking;
    }
    const LinearAccess *streams[MOST_STREAMS];
    int count = list_streams(def, streams), order[MAX_AXES + 1];
    double inside[MAX_AXES], bytes[MOST_STREAMS], cycles = 0;
    order[0] = def->chunk_axis;
    order_axes(def, order + 1);
    // The sums inside one block find their data near.
    for (int a = 0; a < def->axes.count; a++) {
        bool is_inside = is_summed(&def->axes.items[a]) && !block->is_streaming;
        double unit = is_inside               ? extents[a]
                      : a == block->inner_sum ? block->steps
                                              : block_extent(def, block, a);
        inside[a] = fmin(a == def->chunk_axis ? def->chunk_size : unit, extents[a]);
    }
    for (int i = 0; i < count; i++)
        bytes[i] = footprint(streams[i], inside);
    for (int position = def->axes.count; position >= 0; position--) {
        int a = order[position];
        if (a == NO_AXIS || (position > 0 && a == def->chunk_axis) || inside[a] >= extents[a])
            continue;
        double turns = extents[a] / inside[a], distance = 0, again = 0, restarts = 0;
        inside[a] = extents[a];
        for (int i = 0; i < count; i++) {
            double whole = footprint(streams[i], inside);
            distance += bytes[i];
            double repeated = fmax(0, turns * bytes[i] - whole);
            again += repeated * (streams[i]->node == def->node ? 2 : 1);
            if (streams[i]->node == def->node && repeated > 0)
                restarts +=
                    repeated / fmax(CACHE_LINE_BYTES, sequential_bytes(def, streams[i], extents));
            bytes[i] = whole;
        }
        cycles = turns * cycles + again * cycles_per_byte(machine, distance) +
                 restarts * machine->costs.run_bytes * miss_rate(distance, machine->l2_bytes) *
                     machine->costs.per_memory_byte;
    }
    return cycles;
}
