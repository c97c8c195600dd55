// The pieces without loops make the first definition. A sum and the scatters are updates. Of
// several sums, each is a Func, since a schedule does best with one plain sum.

#include "gradient/adjoints.h"

#include "gradient/cases.h"
#include "gradient/contributions.h"
#include "gradient/copies.h"
#include "gradient/indices.h"
#include "gradient/phases.h"
#include "gradient/support.h"

typedef struct Padded {
    Dimensions dimensions;
    const Term *value;
    const struct Padded *next;
} Padded;

static bool is_pointwise(const Piece *piece) {
    return !piece->nest.variables.count && !piece->is_scatter;
}

// Defines the Func as `start`, which may be NULL, plus the pieces.
static void define_with_updates(Backward *b, FuncDecl *func, TermList variables, Type type,
                                const Term *start, PieceList updates) {
    int first = !start && updates.count && !updates.items[0].is_scatter;
    if (first)
        define_sum(b, func, piece_assignment(b, &updates.items[0], variables));
    else
        define_func(b, func, variables, start ? start : cast_term(b, type, integer_term(b, 0)));
    for (int i = first; i < updates.count; i++)
        update_func(b, func, SCH_ADD, piece_assignment(b, &updates.items[i], variables));
}

// Sums the contribution over the loops that its indices do not use, in a Func of the others.
// Returns what is left, which only moves that Func's points.
//
//     a(h * 64 + d) += g(h, j) * k(j, d) for h, j, d    =>    a_part(h, d) = sum(... for j)
//                                                             a(h * 64 + d) += a_part(h, d) for h,
//                                                             d
static Contribution summed_first(Backward *b, Contribution whole, const char *stem, Type type) {
    Contribution sum = whole,
                 move = {.indices = whole.indices, .cycle = whole.cycle, .where = whole.where};
    sum.indices = (ExprList){0};
    TermList variables = {0};
    NameList taken = {0};
    for (int d = 0; d < whole.indices.count; d++) {
        for (int v = 0; v < whole.loops.count; v++) {
            const Expr *variable = whole.loops.items[v].variable;
            if (!uses(&b->ir, whole.indices.items[d], variable) || is_in_indices(b, &sum, variable))
                continue;
            APPEND(b->arena, &sum.indices, variable);
            APPEND(b->arena, &variables,
                   named_variable(b, free_variable_name(b, &taken, variable->symbol->name)));
        }
    }
    for (int v = 0; v < whole.loops.count; v++)
        if (is_in_indices(b, &whole, whole.loops.items[v].variable))
            APPEND(b->arena, &move.loops, whole.loops.items[v]);
    Support support;
    if (!find_support(b, &sum, &support))
        return whole;
    Substitution at_loops = substitution(&b->ir, b->coordinates, sum.indices.items, support.rank);
    ExprList slacks = support_slacks(b, &support);
    for (int i = 0; i < slacks.count; i++)
        move = with_slack(b, move, rewrite(&at_loops.rewriter, slacks.items[i]));
    for (int i = 0; i < whole.slacks.count; i++) {
        bool is_outer = true;
        for (int v = 0; v < whole.loops.count; v++)
            is_outer &= is_in_indices(b, &whole, whole.loops.items[v].variable) ||
                        !uses(&b->ir, whole.slacks.items[i], whole.loops.items[v].variable);
        if (is_outer)
            move = with_slack(b, move, whole.slacks.items[i]);
    }
    FuncDecl *part = new_func(b, stem, "part");
    Piece piece = make_piece(b, &sum, (Destination){&support, type, 0});
    define_with_updates(b, part, variables, type, NULL, (PieceList){&piece, 1, 0});
    move.weight = read_term(b, part, terms_of(b, sum.indices));
    return move;
}

// Each phase of a strided sum is summed in a Func of its own, and only its points are interleaved.
static Contribution summed_phase(Backward *b, Phase phase, const char *stem, Type type) {
    Support support;
    find_support(b, &phase.sum, &support);
    FuncDecl *part = new_func(b, stem, "part");
    Piece piece = make_piece(b, &phase.sum, (Destination){&support, type, 0});
    define_with_updates(b, part, pure_variables(b, NULL, support.rank), type, NULL,
                        (PieceList){&piece, 1, 0});
    const Term *value = read_term(b, part, terms_of(b, coordinates_of(b, support.rank)));
    Contribution move = at_each_point(b, &support, value, NULL);
    for (int d = 0; d < support.rank; d++)
        move.indices.items[d] = index_offset(
            &b->ir, index_scale(&b->ir, move.indices.items[d], phase.strides[d]), phase.offsets[d]);
    move.cycle = phase.sum.cycle;
    return move;
}

static void add_piece(Backward *b, Contribution contribution, Destination destination,
                      PieceList *pieces) {
    Piece piece = make_piece(b, &contribution, destination);
    if (!piece.is_empty)
        APPEND(b->arena, pieces, piece);
}

static PieceList make_pieces(Backward *b, ContributionList contributions, Destination destination,
                             const char *stem) {
    PieceList pieces = {0};
    for (int i = 0; i < contributions.count; i++) {
        Contribution whole =
            destination.cycle ? unchecked(b, contributions.items[i]) : contributions.items[i];
        PhaseList phases = is_cyclic(&whole, destination) ? (PhaseList){0} : phases_of(b, &whole);
        for (int k = 0; k < phases.count; k++)
            add_piece(b, summed_phase(b, phases.items[k], stem, destination.type), destination,
                      &pieces);
        if (phases.count)
            continue;
        if (is_better_summed_first(b, &whole, destination))
            whole = summed_first(b, whole, stem, destination.type);
        add_piece(b, whole, destination, &pieces);
    }
    return pieces;
}

// The Func's pure variables, if those of its definition have ranges.
static TermList unranged(Backward *b, const FuncDecl *func, TermList variables) {
    NameList taken = {0};
    TermList pure = {0};
    for (int d = 0; d < variables.count && func->outside; d++)
        APPEND(b->arena, &pure,
               named_variable(b, free_variable_name(b, &taken, variables.items[d]->name)));
    return func->outside ? pure : variables;
}

// A read of a new Func that has these pieces.
static const Term *part_of(Backward *b, const FuncDecl *whole, TermList variables,
                           Destination destination, PieceList pieces) {
    FuncDecl *part = new_func(b, whole->name, "part");
    note_cycle(b, part, pieces.items[0].is_cyclic ? destination.cycle : 0);
    define_with_updates(b, part, unranged(b, whole, variables), destination.type, NULL, pieces);
    return read_term(b, part, variables);
}

// In a cycle, a Func with updates may have only one, which keeps to its point.
static void define_pieces(Backward *b, FuncDecl *func, TermList variables, Destination destination,
                          PieceList pieces) {
    note_cycle(b, func, destination.cycle);
    PieceList sums = {0}, scatters = {0};
    const Term *start = NULL;
    for (int i = 0; i < pieces.count; i++) {
        const Piece *piece = &pieces.items[i];
        if (!is_pointwise(piece)) {
            APPEND(b->arena, piece->is_scatter ? &scatters : &sums, *piece);
            continue;
        }
        Assignment term = piece_assignment(b, piece, variables);
        start = plus(b, start, only_where(b, term.condition, term.value));
    }
    bool is_one_sum = sums.count == 1 && !start && !scatters.count && !func->outside;
    if (sums.count > 1 || (destination.cycle && !is_one_sum)) {
        for (int i = 0; i < sums.count; i++)
            start =
                plus(b, start,
                     part_of(b, func, variables, destination, (PieceList){&sums.items[i], 1, 0}));
        sums.count = 0;
    }
    if (destination.cycle && scatters.count) {
        start = plus(b, start, part_of(b, func, variables, destination, scatters));
        scatters.count = 0;
    }
    for (int i = 0; i < scatters.count; i++)
        APPEND(b->arena, &sums, scatters.items[i]);
    define_with_updates(b, func, variables, destination.type, start, sums);
}

void define_as_sum(Backward *b, FuncDecl *func, TermList variables, Destination destination,
                   ContributionList contributions) {
    define_pieces(b, func, variables, destination,
                  make_pieces(b, contributions, destination, func->name));
}

static const char *stem_of(Backward *b, const Node *node, int member) {
    const FuncDecl *func = node->func;
    return func->is_tuple ? format(b->arena, "%s_%d", func->name, member) : func->name;
}

static void set_func(Backward *b, Adjoint *adjoint, const FuncDecl *func) {
    adjoint->func = func;
    adjoint->value = read_term(b, func, terms_of(b, coordinates_of(b, func->rank)));
}

// Whether a Func for it would only be a copy: of a scalar, or of a read at some of its coordinates.
static bool is_plain_value(const Term *value) {
    bool is_plain = !value->flags || value->kind == TERM_READ;
    for (int d = 0; value->flags && d < value->count; d++)
        is_plain &= value->args[d]->kind == TERM_VAR;
    return is_plain;
}

Adjoint *summed_adjoint(Backward *b, const Node *node, int member, const Support *support,
                        ContributionList contributions) {
    Adjoint *adjoint = NEW(b->arena, Adjoint);
    *adjoint = (Adjoint){.support = *support, .stem = stem_of(b, node, member), .node = node};
    Destination destination = {support, working_type(member_type_of(node, member)), node->cycle};
    PieceList pieces =
        make_pieces(b, contributions, destination, format(b->arena, "%s_adjoint", adjoint->stem));
    const Piece *first = pieces.items;
    if (pieces.count == 1 && is_pointwise(first) && !first->condition &&
        is_plain_value(first->value)) {
        const Term *value = adjoint->value = first->value;
        TermList point = terms_of(b, coordinates_of(b, support->rank));
        bool is_same_point = value->kind == TERM_READ && value->count == point.count &&
                             value == read_term(b, value->func, point);
        adjoint->func = is_same_point ? value->func : NULL;
        return adjoint;
    }
    FuncDecl *func = new_func(b, adjoint->stem, "adjoint");
    define_pieces(b, func, pure_variables(b, node->func, support->rank), destination, pieces);
    set_func(b, adjoint, func);
    return adjoint;
}

Adjoint *declared_adjoint(Backward *b, const Node *node, int member) {
    TermList forwards = node->func->outside->rvars, backwards = {0};
    Copier copier = {.b = b};
    for (int d = 0; d < forwards.count; d++) {
        const Term *variable = forwards.items[d], *begin = copy_term(&copier, variable->args[0]);
        const Term *end = copy_term(&copier, variable->args[1]);
        APPEND(b->arena, &backwards,
               ranged_variable(b, variable->name, begin, end, !variable->reversed));
        replace_variable(&copier, variable, LAST(backwards));
    }
    Adjoint *adjoint = NEW(b->arena, Adjoint);
    *adjoint = (Adjoint){.support = domain_support(b, node->func),
                         .mask = MASK_UNUSED,
                         .stem = stem_of(b, node, member),
                         .node = node};
    ContributionList so_far = node->members[member].contributions;
    for (int i = 0; i < so_far.count; i++)
        adjoint->mask = stronger_mask(adjoint->mask, mask_of(&so_far.items[i]));
    Type type = working_type(member_type_of(node, member));
    set_func(b, adjoint, new_recurrence(b, adjoint->stem, "adjoint", &type, 1, backwards));
    return adjoint;
}

void define_declared_adjoint(Backward *b, const Adjoint *adjoint, ContributionList contributions) {
    FuncDecl *func = (FuncDecl *)adjoint->func;
    Destination destination = {&adjoint->support, func->types[0], adjoint->node->cycle};
    define_as_sum(b, func, func->outside->rvars, destination, contributions);
}

const Term *padded_adjoint(Backward *b, Adjoint *adjoint, Dimensions dimensions) {
    int rank = adjoint->support.rank;
    dimensions &= (1U << rank) - 1;
    for (const Padded *padded = adjoint->paddings; padded; padded = padded->next)
        if (padded->dimensions == dimensions)
            return padded->value;
    TermList point = terms_of(b, coordinates_of(b, rank)), window = {0};
    if (!adjoint->func) {
        FuncDecl *func = new_func(b, adjoint->stem, "adjoint");
        TermList variables = pure_variables(b, adjoint->node->func, rank);
        define_func(b, func, variables, term_at(b, adjoint->value, point, variables));
        adjoint->func = func;
    }
    for (int d = 0; d < rank; d++) {
        Bounds box = adjoint->support.box[d];
        const Term *begin = dimensions >> d & 1 ? term_of(b, box.lo) : NULL;
        const Term *end = begin ? term_of(b, index_offset(&b->ir, box.hi, 1)) : NULL;
        APPEND(b->arena, &window, window_term(b, begin, end));
    }
    FuncDecl *func = new_func(b, adjoint->stem, "adjoint_padded");
    pad_with_zeros(b, func, adjoint->func, window);
    Padded padded = {dimensions, read_term(b, func, point), adjoint->paddings};
    adjoint->paddings = COPY_ARRAY(b->arena, Padded, &padded, 1);
    return padded.value;
}
