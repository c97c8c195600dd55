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

enum { NO_AXIS = -1, MAX_AXES = 64, NARROW = 4 }; // a narrow extent is a constant up to that

// Both ends are included.
typedef struct Span {
    double lo, hi;
} Span;

static inline double span_length(Span span) {
    return span.hi - span.lo + 1;
}

static inline VariableSet axis_bit(int axis) {
    return axis == NO_AXIS ? 0 : (VariableSet)1 << axis;
}

// A variable of a definition, or a dimension of a Func.
typedef struct Extent {
    Span span;
    bool is_fixed; // the same for any sizes and parameters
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
    bool is_clamped;
    bool follows_arguments; // by more than a clamp
    bool is_loose;          // bounds inference cannot follow it
    double origin;          // its value where every axis is 0
    const double *slopes;
} Coordinate;

typedef struct LinearAccess {
    Node *node;
    int bytes;
    VariableSet uses;
    const Coordinate *const *coordinates;
} LinearAccess;

// The operations that depend on the same axes. Each counts its scalar cycles once in `cycles`, and
// once for each byte of its type in `byte_cycles`.
typedef struct Work {
    VariableSet uses;
    double cycles, byte_cycles;
} Work;

// A definition's expressions, with what is inlined so far.
typedef struct Body {
    ExprList roots; // the indices, then the values, then any condition
    LIST(LinearAccess) reads;
    LinearAccess write;
    LIST(Work) work;
    int operations;
    bool calls_the_host; // prints, or calls a C function, so it cannot be in a GPU kernel
} Body;

// The innermost loops of a definition.
typedef struct RegisterTile {
    int lanes;             // the vectorized axis, or NO_AXIS
    int interleaved;       // a narrow axis that is vectorized inside it, or NO_AXIS
    int rows;              // an axis that is unrolled in part, or NO_AXIS
    int width, row_count;  // of `lanes` and of `rows`
    VariableSet unrolled;  // whole
    bool is_register_tile; // its rows share loads, as in a matrix product
    bool is_streaming;     // the reduction runs outside the lanes' loop
    double cycles;         // for each point
} RegisterTile;

// Loops of a definition at which others can be computed. Each may be NULL.
typedef struct Sites {
    const char *tile, *row, *block, *chunk;
} Sites;

struct Def {
    Node *node;
    Stage *stage;
    const char *name;
    LIST(LoopAxis) axes;
    NameList loops; // the same, but rfactor may have left them in another order
    double points;
    bool is_claimed;       // by the user's directives
    bool can_regroup;      // its reduction
    bool can_sum_in_lanes; // and all the iterations of that update one point
    Map coordinates;       // by index
    Body body;

    RegisterTile block;
    int chunk_axis; // a sum that is taken a chunk at a time, outside the loops of a tile; or
                    // NO_AXIS
    double chunk_size;
    TileGroup *group; // whose loops are around it, or NULL
    Sites sites;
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
    int rank, bytes; // of one point
    Extent dims[SCH_MAX_RANK];
    double points;
    DefList defs;
    DefList users;              // of other stored Funcs
    bool is_claimed, is_placed; // the user has named it, and has said where it goes
    bool is_nested;             // the user has put it inside another
    bool must_inline, is_inlined;
    bool is_constant; // it comes from const inputs alone, and so is computed ahead if it is stored

    int order[SCH_MAX_RANK]; // its dimensions in memory, outermost first
    int panel;               // the width of the panels of its last dimension, or 0
    bool stays_at_root;
    Place place;
    Def *host; // for PLACE_CHUNK and PLACE_BLOCK

    // What one tile needs of it, and one row or chunk, in the latest survey (regions.h).
    int survey;
    bool is_reused, is_read_by_rows;
    Span tile[SCH_MAX_RANK], live[SCH_MAX_RANK];
};

// A definition at the root, cut into tiles, and the Funcs that are computed inside it.
struct TileGroup {
    Def *anchor;
    double tile[MAX_AXES]; // by axis: the whole extent or more leaves its loop uncut
    bool slides;
    NodeList members; // consumers first
    double cycles;    // of the clock, with all the threads at work
    bool is_parallel;
};

typedef struct Graph {
    Scheduler *scheduler;
    Arena *arena;
    Ir *ir;
    Program *program;
    Plan *plan;
    const uint64_t *slots; // the estimates
    NodeList nodes;        // the needed ones, producers first
    Node **by_id;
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

// How many times a definition updates each point.
double summed_trips(const Def *def);
bool has_natural_order(const Node *node);

// In body.c.
Body make_body(Graph *graph, Def *def, ExprList roots);
// Adds or removes the definition among the users of all that it reads.
void link_reads(Graph *graph, Def *def, bool is_linked);
// The axis that the coordinate is, but for a constant; or NO_AXIS.
int plain_axis(const Coordinate *coordinate);

// In estimates.c.

// The program's slots, with its footprints, at the estimates or at some other values. NULL if a run
// with them would be refused.
const uint64_t *estimate_slots(const Scheduler *scheduler, const Program *program,
                               const FootprintProgram *footprints, bool are_perturbed);
// An expression that reads no data, with the definition's axes at `values`. `def` may be NULL.
double evaluate_at(const uint64_t *slots, const Def *def, const double *values, const Expr *e);

#endif
