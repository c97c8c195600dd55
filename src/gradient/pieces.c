#include "gradient/pieces.h"

#include "gradient/adjoints.h"
#include "gradient/contributions.h"
#include "gradient/indices.h"
#include "gradient/products.h"
#include "gradient/support.h"

bool is_better_summed_first(Backward *b, const Contribution *contribution,
                            Destination destination) {
    int idle = 0; // the loops that no index uses
    for (int v = 0; v < contribution->loops.count; v++)
        idle += !is_in_indices(b, contribution, contribution->loops.items[v].variable);
    int used = contribution->loops.count - idle;
    if (!idle || !used || used > SCH_MAX_RANK || is_cyclic(contribution, destination))
        return false;
    Attempt attempt = best_attempt(b, contribution, destination);
    int idle_left = 0;
    bool is_plain = !has_condition_on_coordinates(b, &attempt.nest);
    for (int v = 0; v < contribution->loops.count; v++) {
        const Expr *variable = contribution->loops.items[v].variable,
                   *value = attempt.system.values.items[v];
        idle_left += value == variable && !is_in_indices(b, contribution, variable);
        is_plain &= !(value->flags & HAS_DECISION);
    }
    return idle_left &&
           (is_scatter(&attempt) || (!is_plain && attempt.nest.variables.count == idle_left));
}

// Whether it is a sum in which each value of the partial derivative is used many times.
static bool is_contraction(Backward *b, const Attempt *attempt, const Term *partial) {
    ExprList loops = attempt->nest.variables;
    bool is_reused = false;
    for (int v = 0; v < loops.count; v++)
        is_reused |= !contains_term(b, partial, term_of(b, loops.items[v]));
    for (int d = 0; d < attempt->system.indices.count; d++)
        is_reused |=
            attempt->solved >> d & 1 && !contains_term(b, partial, term_of(b, b->coordinates[d]));
    return loops.count && is_reused && is_polynomial(partial);
}

Piece make_piece(Backward *b, const Contribution *contribution, Destination destination) {
    Attempt attempt = best_attempt(b, contribution, destination);
    Piece piece = {.nest = attempt.nest, .indices = bounded_target(b, &attempt)};
    piece.is_scatter = is_scatter(&attempt);
    piece.is_cyclic = is_cyclic(contribution, destination);
    Copier copier = solution_of(b, &attempt);
    piece.condition = slacks_hold(b, attempt.nest.leftovers);
    for (int i = 0; i < contribution->conditions.count; i++)
        piece.condition =
            both(b, piece.condition, copy_term(&copier, contribution->conditions.items[i]));
    piece.condition = both(b, piece.condition, copy_term(&copier, attempt.is_at_point));

    const Term *weight = contribution->weight;
    if (attempt.padded) {
        ExprList point = {0};
        for (int d = 0; d < contribution->source->support.rank; d++)
            APPEND(b->arena, &point, contribution->loops.items[d].variable);
        weight = at_coordinates(b, padded_adjoint(b, contribution->source, attempt.padded), point);
    }
    Product product = {.mask = contribution->weight_mask, .type = destination.type};
    product.weight = copy_term(&copier, weight);
    product.partial = copy_term(&copier, contribution->partial);
    product.is_contraction = is_contraction(b, &attempt, product.partial);
    piece.value = product_term(b, product);
    for (int i = 0; i < attempt.nest.leftovers.count; i++)
        piece.is_empty |= attempt.nest.leftovers.items[i]->range.hi < 0;
    return piece;
}

Assignment piece_assignment(Backward *b, const Piece *piece, TermList variables) {
    Copier copier = {.b = b};
    NameList taken = {0};
    for (int d = 0; d < variables.count; d++) {
        replace_variable(&copier, term_of(b, b->coordinates[d]), variables.items[d]);
        APPEND(b->arena, &taken, variables.items[d]->name);
    }
    Assignment assignment = {0};
    for (int v = 0; v < piece->nest.variables.count; v++) {
        const Term *variable = term_of(b, piece->nest.variables.items[v]);
        const Term *begin = copy_term(&copier, term_of(b, piece->nest.begins.items[v]));
        const Term *end = copy_term(&copier, term_of(b, piece->nest.ends.items[v]));
        const char *name = free_variable_name(b, &taken, variable->name);
        APPEND(b->arena, &assignment.rvars, ranged_variable(b, name, begin, end, false));
        replace_variable(&copier, variable, LAST(assignment.rvars));
    }
    for (int d = 0; d < variables.count; d++)
        APPEND(b->arena, &assignment.indices,
               copy_term(&copier, term_of(b, piece->indices.items[d])));
    assignment.condition = copy_term(&copier, piece->condition);
    assignment.value = copy_term(&copier, piece->value);
    return assignment;
}
