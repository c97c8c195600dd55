// A pipeline as the scheduler sees it: Funcs with estimated extents, and definitions reduced to
// their work and their accesses. Each step of the scheduler fills in some more of it.

#ifndef AUTO_GRAPH_H
#define AUTO_GRAPH_H

#include "algo/footprint.h"
#include "auto/scheduler.h"
#include "schedule/plan.h"

typedef struct Node Node;
typedef struct Def Def;
typedef struct TileGroup TileGroup;
typedef LIST(Node *) NodeList;
typedef LIST(Def *) DefList;

enum { CACHE_LINE_BYTES = 64 };
enum { NO_AXIS = -1, MAX_AXES = 64, NARROW = 4 }; // a narrow extent is a constant up to that

// Both ends are included.
typedef struct Span {
    double lo, hi;
} Span;

static inline double span_length(Span span) {
    return span.hi - span.lo + 1;
}

static inline VariableSet axis_bit(int axis) {
    return axis > NO_AXIS && axis < MAX_AXES ? (VariableSet)1 << axis : 0;
}

// A variable of a definition, or a dimension of a Func.
typedef struct Extent {
    Span span;
    bool is_fixed;   // the same for any sizes and parameters
    bool is_guessed; // but only if the short sizes are as estimated
} Extent;

static inline bool is_narrow(Extent extent) {
    return extent.is_fixed && span_length(extent.span) <= NARROW;
}

typedef struct LoopAxis {
    const char *name;
    const Expr *symbol;
    Extent extent;
    double trips;      // of its loop, on average
    double probe;      // a typical value
    int dimension;     // of the Func that it moves along, or -1
    bool is_pure;      // or else it is a reduction variable
    bool is_free;      // its iterations may run in any order
    bool counts_parts; // of a reduction, so it is for the outermost loop
    bool is_dependent; // then `range` is in terms of earlier axes
    Range range;
} LoopAxis;

// One index of an access, taken to be linear where it does not come from data.
typedef struct Coordinate {
    VariableSet uses;
    bool is_opaque;
    VariableSet
        by_data; // of an opaque one: the axes that do more than add a multiple of themselves
    bool is_clamped;
    bool follows_arguments; // by more than a clamp
    bool is_loose;          // bounds inference cannot follow it
    double origin;          // its value where every axis is 0
    const double *slopes;
    // By axis. If the axis only appears divided by a constant, as in c / 32, that; or 0.
    const double *periods;
} Coordinate;

typedef struct LinearAccess {
    Node *node;
    int bytes;
    VariableSet uses;
    const Coordinate *const *coordinates;
    int record_reads; // how many reads of its body are of the same record of an input; or 0
} LinearAccess;

// The operations that depend on the same axes, counted in simple instructions.
typedef struct Work {
    VariableSet uses;
    VariableSet
        decided_by; // of selects whose conditions have only these axes, which unrolling removes
    double products, others;
    double floats; // of those
    double bytes;  // of their lanes, summed over the instructions
} Work;

// A definition's expressions, with what is inlined so far.
typedef struct Body {
    ExprList roots; // the indices, then the values, then any condition
    LIST(LinearAccess) reads;
    LinearAccess write;
    LIST(Work) work;
    VariableSet phased;   // the axes that it divides by a constant, as in x / 2 or x % 2
    VariableSet switched; // those of a condition with such a division, which spares whole loops if
                          // they stand still
    VariableSet bounded;  // those of an update's `if` on indices
    VariableSet edged;    // those of a short window's boundary, which only edge tiles work out
    int operations;
    double
        chain; // of a point or a term: the most steps of float arithmetic that wait for each other
    // The cycles from reading its own Func to having the value, but for the loads on the way, which
    // are counted apart.
    double carried_cycles;
    int carried_loads;
    bool calls_math;     // such as exp
    bool calls_the_host; // prints, or calls a C function, so it cannot be in a GPU kernel
} Body;

// The innermost loops of a definition. An axis that it lacks is NO_AXIS, with a count of 1.
typedef struct RegisterTile {
    int lanes, width;            // the vectorized axis
    int interleaved;             // a narrow axis that is vectorized inside it
    int rows, row_count;         // an axis that is unrolled in part
    int layers, layer_count;     // and a second, further out
    bool fuses_rows;             // the two are one loop, of which `row_count` are unrolled
    VariableSet unrolled;        // whole
    double shared_with_next_row; // of a stencil: the share of a row's work that the next reuses
    bool is_register_tile;       // its rows are a sum's accumulators, and share loads

    int inner_sum, steps;      // the innermost summed axis, and how many of its steps are unrolled
    VariableSet unrolled_sums; // whole
    VariableSet
        unrolled_taps; // likewise, but outside the innermost sum, so that rows can skip some
    int dot_steps;     // that one dot-product instruction takes; or 0
    int far_taps;      // of a long window, a vector apart, that are unrolled to share loads; or 0
    bool unrolls_dots; // one tensorize takes the whole of the innermost sum
    bool is_streaming; // the sums run outside the lanes' loop

    double cycles;       // for each point of a whole block
    double whole_cycles; // for each point of the definition, with what its edges and its code waste
} RegisterTile;

static inline RegisterTile plain_block(void) {
    return (RegisterTile){.lanes = NO_AXIS,
                          .width = 1,
                          .interleaved = NO_AXIS,
                          .rows = NO_AXIS,
                          .row_count = 1,
                          .layers = NO_AXIS,
                          .layer_count = 1,
                          .inner_sum = NO_AXIS,
                          .steps = 1};
}

// The best block for one body and one set of layouts.
typedef struct KnownBlock {
    uint64_t key;
    RegisterTile block;
} KnownBlock;

// Loops of a definition at which others can be computed. Each may be NULL.
typedef struct Sites {
    const char *tile, *row, *block, *chunk, *band;
} Sites;

// A summed axis whose first and last steps lie in the padding, for some points of a pure one.
typedef struct TrimmedTap {
    int axis, tap;
    double shares[8]; // by a tile's extent along the axis: of the steps, how many it has to take
} TrimmedTap;

struct Def {
    Node *node;
    Stage *stage;
    const char *name;
    LIST(LoopAxis) axes;
    NameList loops; // the same, but rfactor may have left them in another order
    double points;
    bool is_claimed;        // by the user's directives
    bool holds_sites;       // the user computes others in its loops, but has left those as written
    VariableSet still_axes; // that have one value at such a site, or where the user computes it
    bool can_regroup;       // its reduction
    bool can_sum_in_lanes;  // and all the iterations of that update one point
    VariableSet sets_ragged_ranges; // the axes on which a range that comes from data depends
    Map coordinates;                // by index
    Body body;
    LIST(TrimmedTap) trimmed_taps;
    LIST(KnownBlock) known_blocks;

    RegisterTile block;
    VariableSet outer_axes; // whose loops go outside the others
    int chunk_axis; // a sum that is taken a chunk at a time, outside the loops of a tile; or
                    // NO_AXIS
    double chunk_size;
    TileGroup *group;   // whose loops are around it, or NULL
    const Def *partner; // in whose loops it runs, or NULL
    int64_t band_rows;  // iterations of its outermost axis in one of the loop that two share; or 0
    Sites sites;
    double chunks, work, waiting; // for one tile in the latest survey; the last two in cycles
};

typedef enum Place {
    PLACE_ROOT,
    PLACE_TILE,    // once for each tile of its group
    PLACE_ROW,     // once for each row of the tile
    PLACE_SLIDING, // likewise, but keeping what the earlier rows computed
    PLACE_CHUNK,   // once for each chunk of its host's reduction
    PLACE_BLOCK,   // once for each block of its host
} Place;

struct Node {
    Function *function;
    const char *name;
    HelperKind helper_kind;
    int position;    // in Graph.nodes
    int rank, bytes; // of one point
    Extent dims[SCH_MAX_RANK];
    double points;
    DefList defs;
    DefList users;              // of other stored Funcs
    bool is_claimed, is_placed; // the user has named it, and has said where it goes
    bool is_placed_by_user;     // and not by a rewrite or by default
    bool is_nested;             // the user has put it inside another
    bool is_per_step; // a sum in a cycle, which recurrences.c has placed at the first loop
    bool must_inline, is_inlined;
    bool is_sparse;   // most of its box is never read, and `points` counts only the rest
    bool is_constant; // it comes from const inputs alone, and so is computed ahead if it is stored

    int order[SCH_MAX_RANK];      // its dimensions in memory, outermost first
    bool is_operand;              // of a sum that reads it many times, and may choose its layout
    int panel;                    // the width of the panels of its last dimension, or 0
    int panel_position;           // how many dimensions lie outside the one that counts the panels
    int dot_dimension, dot_steps; // so many steps along that lie together, unless they are 0
    bool stays_at_root;
    Place place;
    Def *host; // for PLACE_CHUNK and PLACE_BLOCK

    // What one tile needs of it, and one row or chunk, in the latest survey (regions.h).
    int survey;
    bool is_reused, is_read_by_rows, is_looked_up;
    Span tile[SCH_MAX_RANK], live[SCH_MAX_RANK];
    VariableSet follows[SCH_MAX_RANK]; // the anchor's axes that move its tile
    bool is_bent[SCH_MAX_RANK];        // other than one for one
    Def *first_reader, *last_reader;
    int readers;
    double row_bytes;              // that each row reads, even if it is computed for the tile
    double run_bytes;              // that it reads in sequence
    double touched_bytes, waiting; // by the tiles so far, and the cycles that they waited for it
    double cycles_alone;           // at the root; 0 until it is known
    double gain_as_anchor;         // by computing its producers in its own tiles
};

// A definition at the root, cut into tiles, and the Funcs that are computed inside it.
struct TileGroup {
    Def *anchor;
    double tile[MAX_AXES]; // by axis: the whole extent or more leaves its loop uncut
    bool slides;
    NodeList members; // consumers first
    double cycles;    // of the clock, with all the threads at work
    double cycles_per_tile;
    bool is_parallel;
};

typedef struct Graph {
    Scheduler *scheduler;
    Arena *arena;
    Ir *ir;
    Program *program;
    Plan *plan;
    const uint64_t *slots;     // the estimates
    const uint64_t *varied[2]; // by Variation, after AS_ESTIMATED
    const char *short_sizes;   // see write_short_sizes
    NodeList nodes;            // the needed ones, producers first
    Node **by_id;
    const Expr *axis_symbols[MAX_AXES];
    double callers_bytes; // of the inputs and outputs
    bool is_settled;      // a survey then only prices the groups
    int surveys;
    NodeList reached; // by the latest survey
} Graph;

// Of the scheduler's schedule so far, with nothing inlined.
Graph *build_graph(Scheduler *scheduler);

// Or NULL.
Node *find_node(const Graph *graph, const char *name);

static inline bool is_stored(const Node *node) {
    return node->defs.count && !node->is_inlined;
}

static inline bool is_intermediate(const Node *node) {
    return node->function->role == SCH_ROLE_INTERMEDIATE;
}

static inline double node_bytes(const Node *node) {
    return node->points * node->bytes;
}

// The dimension that counts the chunks of an `online` or the parts of an `rfactor`, or -1.
static inline int part_dimension(const Node *node) {
    return node->helper_kind == HELPER_PARTIAL ? node->rank - 1
           : node->helper_kind == HELPER_PER_CHUNK || node->helper_kind == HELPER_CHUNK_TASKS ? 0
                                                                                              : -1;
}

static inline bool is_summed(const LoopAxis *axis) {
    return !axis->is_free && axis->dimension < 0;
}

// Whether the compiler has refused an earlier plan, so that this one keeps within that for the
// Func.
bool is_restricted(const Graph *graph, const Node *node, Restriction restriction);

static inline bool is_careful(const Graph *graph, const Node *node) {
    return is_restricted(graph, node, RESTRICT_TO_FACTORS);
}

// How many times a definition updates each point.
double summed_trips(const Def *def);
// Whether its last update goes along one of its dimensions in order.
bool is_scanned(const Node *node);
bool has_natural_order(const Node *node);

// In given.c. Marks what the directives so far have settled.
void respect_given_directives(Graph *graph);

// In margins.c. Fills in Def.trimmed_taps, from the indices that `trim` has found.
void find_trimmed_taps(const Graph *graph, Def *def, ExprList indices);

// In body.c.
Body make_body(Graph *graph, Def *def, ExprList roots);
// Adds or removes the definition among the users of all that it reads.
void link_reads(Graph *graph, Def *def, bool is_linked);
// The axis that the coordinate is, but for a constant; or NO_AXIS.
int plain_axis(const Coordinate *coordinate);

// In estimates.c.

// Which sizes and parameters take other values than their estimates.
typedef enum Variation { AS_ESTIMATED, BUT_FOR_SHORT_SIZES, ALL_VARIED } Variation;

// The condition that the short sizes are as estimated, with no gaps in the buffers; or NULL.
const char *write_short_sizes(const Scheduler *scheduler, const Program *program);
// The program's slots, with its footprints, at the estimates or at some other values. NULL if a run
// with them would be refused.
const uint64_t *estimate_slots(const Scheduler *scheduler, const Program *program,
                               const FootprintProgram *footprints, Variation variation);
// An expression that reads no data, with the definition's axes at `values`. `def` may be NULL.
double evaluate_at(const uint64_t *slots, const Def *def, const double *values, const Expr *e);

#endif
