// Reverse-mode differentiation: a rewrite from an algorithm's terms to more of them.
//
// The *adjoint* of a Func is the derivative of the result by each of its points. Every read in a
// definition makes a *contribution* to the adjoint of the Func that it reads: the adjoint of the
// reader, times a partial derivative, at the index of the read, over the reader's iterations.
//
//     y(i) = sum(w(r) * x(i + r) for r in 0..3)
//     gives    x_adjoint(i + r) += y_adjoint(i) * w(r) for i in 0..N, r in 0..3
//     solved   x_adjoint(d) = sum(y_adjoint(d - r) * w(r) for r in 0..3 if 0 <= d - r < N)
//
// A Func has no domain, so each adjoint comes with a *support*: a set of points outside which it is
// 0, and is never read.
//
// | Step                                             | Files                              |
// |--------------------------------------------------|------------------------------------|
// | The public functions, and the points of y        | gradient.c, shapes.c               |
// | Visit each Func after its consumers              | graph.c, backward.c                |
// | Write each update as sums, or as a recurrence    | updates.c, scans.c                 |
// | Find the partial derivatives of an expression    | derivatives.c                      |
// | Make contributions, one for each convex case     | contributions.c, cases.c           |
// | Find the points that they reach                  | support.c, index_bounds.c          |
// | Solve their indices, and give their loops ranges | attempts.c, solve.c, loops.c       |
// | Write each as a definition                       | pieces.c, products.c, footprints.c |
// | Add those up in Funcs                            | adjoints.c, phases.c, copies.c     |
//
// terms.c and indices.c serve them all.

#ifndef GRADIENT_BACKWARD_H
#define GRADIENT_BACKWARD_H

#include "algo/func.h"
#include "ir/bounds.h"
#include "ir/facts.h"

// Why an adjoint may be 0 at a point whose partial derivatives need not be finite.
typedef enum Mask {
    MASK_NONE,
    MASK_UNUSED,   // the point lost a max or a min, or nothing reads it
    MASK_EXCLUDED, // a condition on other data keeps it out, so it may hold anything
} Mask;

static inline Mask stronger_mask(Mask a, Mask b) {
    return a > b ? a : b;
}

// In terms of the coordinates of a Backward.
typedef struct Support {
    int rank;
    Bounds box[SCH_MAX_RANK];
    ExprList relations; // slacks of several coordinates, as for a triangle, or of scalars alone
    ExprList if_any;    // slacks of scalars that hold if it has to have any point
} Support;

typedef struct Adjoint {
    const Term *value; // in terms of the coordinates
    Support support;
    Mask mask;
    const char *stem;              // for the names of Funcs that are made from it
    const FuncDecl *func;          // which `value` reads at the same point; or NULL
    const struct Padded *paddings; // made so far
    const struct Node *node;
} Adjoint;

// A variable that a contribution is summed over.
typedef struct Loop {
    const Expr *variable;
    bool is_pure; // in the definition that it comes from
} Loop;
typedef LIST(Loop) LoopList;

// Adds weight * partial at `indices`, for each value of the loops at which no slack is negative and
// the conditions hold. Copies share their lists, so only `with_slack` and its kin may extend them.
typedef struct Contribution {
    LoopList loops; // outermost first
    ExprList slacks;
    TermList conditions; // on data, each of which guards the reads of the later ones
    ExprList indices;
    const Term *weight, *partial; // NULL is 1
    Mask weight_mask, condition_mask;
    Adjoint *source;      // if `weight` is that at its own point, which is the first loops; or NULL
    const Support *reach; // of the read that it is one case of; or NULL
    int cycle;            // of the Func that it comes from
    Where where;          // of the definition
} Contribution;
typedef LIST(Contribution) ContributionList;

// One member of a Node.
typedef struct Receiver {
    ContributionList contributions;
    ContributionList unbounded; // those whose indices may be anything, once they are set apart
    Adjoint *adjoint;           // NULL if nothing reaches it
} Receiver;

// Something that receives a gradient: a Func, a buffer, a parameter, or what `old` reads of state.
typedef struct Node {
    const FuncDecl *func; // NULL for a parameter
    const Term *param;
    bool is_old;
    int definition_count; // since state may gain more
    LIST(struct Node *) consumers;
    int cycle; // the same for the Funcs that pass gradients round in a circle; or 0
    Receiver *members;
    const char *refusal; // why its gradient cannot be had
    bool has_every_contribution, is_differentiated;
} Node;
typedef LIST(Node *) NodeList;

// All that the gradients of one Func, with one set of weights, share. It lives in the context.
typedef struct Backward {
    SchContext *context;
    Arena *arena;
    const FuncDecl *y, *dy;
    struct Backward *next; // of the same y
    bool has_result, has_failed;
    SchWhere call; // of the gradient that is being taken
    Where where;   // the same

    Map terms;     // by their keys; see terms.h
    Map in_cycles; // by Func; see copies.h
    Map finite;    // by Func: its copy without infinities and NaNs
    Map readable;  // by Func: the box in which it reads within its buffers
    Map checked;   // by Func: whether it leads to a `checked`

    Ir ir;
    Map exprs, leaves; // from terms to indices, and from their symbols and buffers back
    Map extents;       // the sizes that cannot be negative
    const Expr *coordinates[SCH_MAX_RANK];
    int depth;             // of the latest variable
    ExprList positive;     // the lets that are taken to be so
    TermList requirements; // which say that

    Map nodes, old_nodes; // by Func or parameter
    NodeList graph;
    int cycle_count;
    NodeList undefined; // recurrences whose adjoints are only declared so far
} Backward;

// graph.c

// Makes the nodes of y and of all that it has a gradient by.
void find_nodes(Backward *b);
// The node of a read, a member of one or a parameter, which is new if the graph has none.
Node *node_of(Backward *b, const Term *source);
Node *func_node(Backward *b, const FuncDecl *func, bool is_old);
// The reads and parameters that the definition has a gradient by, or would have if it had one.
TermList sources_of_definition(Backward *b, const FuncDecl *func, const Definition *definition);
// Makes a gradient by any of these fail, with a message that continues "cannot differentiate ".
void refuse_sources(Backward *b, TermList sources, Where where, const char *why);

static inline int member_count_of(const Node *node) {
    return node->func ? node->func->members : 1;
}

static inline Type member_type_of(const Node *node, int member) {
    return node->func ? node->func->types[member] : node->param->type;
}

// backward.c

// Has every consumer of the node make its contributions to it.
void collect_contributions(Backward *b, Node *node);
// Makes the node's adjoints, and its contributions to what it reads.
void differentiate(Backward *b, Node *node);
// Adds up the contributions that the node has by now.
void make_adjoints(Backward *b, Node *node);
// Defines the adjoints of the recurrences in `undefined`, from that position on.
void finish_recurrences(Backward *b, int first);
// One member of what a first definition gives, with padding written out.
const Term *defined_value(Backward *b, const Definition *definition, int member);

// updates.c

// For a Func or state that is no recurrence, once it has its adjoints.
void differentiate_definitions(Backward *b, Node *node);

// shapes.c

// The points of y that dy weights.
Support weighted_points(Backward *b);

// The window of a buffer. An end is NULL where the shape has `_`.
Support shape_support(Backward *b, TermList shape);

#endif
