// A gradient should run on any buffers that its algorithm runs on. Footprints come from intervals,
// which do not see that a solved index stays where the original was, so this tells them: with a
// condition or a clamp that never acts.

#include "algo/contents.h"
#include "gradient/attempts.h"
#include "gradient/indices.h"
#include "gradient/support.h"

// A condition does not guard a read that leads to a `checked`.
static bool leads_to_check(Backward *b, const Term *term);

static bool func_leads_to_check(Backward *b, const FuncDecl *func) {
    if (func->kind != FUNC_COMPUTED || func->outside)
        return false;
    bool *leads = map_get(&b->checked, func);
    if (leads)
        return *leads;
    leads = NEW(b->arena, bool);
    map_put(b->arena, &b->checked, func, leads);
    bool found = false;
    for (int k = 0; k < func->definitions.count; k++) {
        const Definition *definition = func->definitions.items[k];
        found = found || (definition->source && func_leads_to_check(b, definition->source)) ||
                leads_to_check(b, definition->target) || leads_to_check(b, definition->value) ||
                leads_to_check(b, definition->condition);
        for (int i = 0; i < definition->rvars.count; i++)
            found = found || leads_to_check(b, definition->rvars.items[i]);
    }
    return *leads = found;
}

static bool leads_to_check(Backward *b, const Term *term) {
    if (!term || term->kind == TERM_LITERAL)
        return false;
    const bool *known = map_get(&b->checked, term);
    if (known)
        return *known;
    bool found = term->op == SCH_CHECKED || (term->func && func_leads_to_check(b, term->func));
    for (int i = 0; i < term->count && !found; i++)
        found = leads_to_check(b, term->args[i]);
    map_put(b->arena, &b->checked, term, COPY_ARRAY(b->arena, bool, &found, 1));
    return found;
}

static const Term *without_checks(Copier *copier, const Term *read) {
    const Term *value = func_leads_to_check(copier->b, whole_read(read)->func)
                            ? inlined_read(copier->b, read)
                            : NULL;
    return value ? copy_term(copier, value) : read;
}

Contribution unchecked(Backward *b, Contribution contribution) {
    Copier copier = {.b = b, .change_read = without_checks, .drops_checks = true};
    contribution.weight = copy_term(&copier, contribution.weight);
    contribution.partial = copy_term(&copier, contribution.partial);
    TermList conditions = {0};
    ExprList indices = {0};
    for (int i = 0; i < contribution.conditions.count; i++)
        APPEND(b->arena, &conditions, copy_term(&copier, contribution.conditions.items[i]));
    for (int d = 0; d < contribution.indices.count; d++)
        APPEND(b->arena, &indices,
               index_of(b, copy_term(&copier, term_of(b, contribution.indices.items[d]))));
    contribution.conditions = conditions;
    contribution.indices = indices;
    return contribution;
}

TermList factors_of(Backward *b, const Contribution *contribution) {
    TermList terms = {0};
    for (int i = 0; i < contribution->conditions.count; i++)
        APPEND(b->arena, &terms, contribution->conditions.items[i]);
    APPEND(b->arena, &terms, contribution->partial);
    return terms;
}

static TermList terms_in(Backward *b, const Attempt *attempt) {
    TermList terms = factors_of(b, attempt->contribution);
    APPEND(b->arena, &terms, attempt->contribution->weight);
    return terms;
}

// Those in ranges and on the left side count too.
bool has_unguarded_read(Backward *b, const Attempt *attempt) {
    bool found = leads_to_check(b, attempt->is_at_point);
    TermList terms = terms_in(b, attempt);
    for (int i = 0; i < terms.count; i++)
        found = found || leads_to_check(b, terms.items[i]);
    for (int i = 0; i < attempt->contribution->slacks.count; i++)
        found |= attempt->contribution->slacks.items[i]->flags & HAS_LOAD;
    for (int d = 0; d < attempt->system.indices.count; d++)
        found |= attempt->system.indices.items[d]->flags & HAS_LOAD;
    return found;
}

static ExprList variables_of(Backward *b, const Expr *e) {
    ExprList symbols = {0}, variables = {0};
    collect(&b->ir, e, OP_SYMBOL, &(Map){0}, &symbols);
    for (int i = 0; i < symbols.count; i++)
        if (symbols.items[i]->flags & HAS_VARIABLE)
            APPEND(b->arena, &variables, symbols.items[i]);
    return variables;
}

static Substitution solved_loops(Backward *b, const Attempt *attempt) {
    ExprList loops = {0};
    for (int v = 0; v < attempt->contribution->loops.count; v++)
        APPEND(b->arena, &loops, attempt->contribution->loops.items[v].variable);
    return substitution(&b->ir, loops.items, attempt->system.values.items, loops.count);
}

bool mixes_variables(Backward *b, const Attempt *attempt, const Support *support) {
    Map unrelated = {0};
    for (int d = 0; d < support->rank; d++) {
        bool is_related = false;
        for (int i = 0; i < support->relations.count; i++)
            is_related |= uses(&b->ir, support->relations.items[i], b->coordinates[d]);
        if (!is_related)
            map_add(b->arena, &unrelated, b->coordinates[d]);
    }
    Contents contents = {0};
    TermList terms = terms_in(b, attempt);
    for (int i = 0; i < terms.count; i++)
        add_contents(b->arena, &contents, terms.items[i]);
    Substitution solved = solved_loops(b, attempt);
    for (int i = 0; i < contents.reads.count; i++) {
        for (int d = 0; d < contents.reads.items[i]->count; d++) {
            const Expr *index = index_of(b, contents.reads.items[i]->args[d]);
            ExprList variables = variables_of(b, rewrite(&solved.rewriter, index));
            int related = 0;
            for (int v = 0; v < variables.count; v++)
                related += !map_get(&unrelated, variables.items[v]);
            if (related > 1)
                return true;
        }
    }
    return false;
}

void bound_coordinates(Backward *b, Attempt *attempt, const Facts *facts) {
    Nest *nest = &attempt->nest;
    Dimensions loose =
        0; // those that only a range, or an intricate condition, keeps in their place
    for (int d = 0; d < attempt->system.indices.count; d++) {
        for (int i = 0; i < nest->leftovers.count; i++)
            if (!is_monotonic(nest->leftovers.items[i]))
                loose |= (Dimensions)uses(&b->ir, nest->leftovers.items[i], b->coordinates[d]) << d;
        for (int v = 0; v < nest->variables.count && !attempt->padded; v++)
            loose |= (Dimensions)(uses(&b->ir, nest->begins.items[v], b->coordinates[d]) ||
                                  uses(&b->ir, nest->ends.items[v], b->coordinates[d]))
                     << d;
    }
    Support own;
    if (!loose || !find_support(b, attempt->contribution, &own))
        return;
    own.relations.count = 0;
    for (int d = 0; d < own.rank; d++)
        own.box[d] = loose >> d & 1 ? own.box[d] : (Bounds){0};
    ExprList box = support_slacks(b, &own);
    for (int i = 0; i < box.count; i++)
        if (!holds(facts, box.items[i]))
            APPEND(b->arena, &nest->leftovers, box.items[i]);
}

// The bounds of the coordinates and the loops, as a footprint sees them.
static Map visible_bounds(Backward *b, const Attempt *attempt, bool is_guarded) {
    Map known = {0};
    for (int d = 0; d < attempt->system.indices.count; d++) {
        Bounds box = attempt->destination.support->box[d];
        if (is_guarded)
            box = narrowed_by(b, box, attempt->nest.leftovers, b->coordinates[d]);
        map_put(b->arena, &known, term_of(b, b->coordinates[d]),
                COPY_ARRAY(b->arena, Bounds, &box, 1));
    }
    for (int v = 0; v < attempt->nest.variables.count; v++) {
        Bounds box = {index_bounds(b, &known, attempt->nest.begins.items[v]).lo, NULL};
        box.hi = index_bounds(b, &known, index_offset(&b->ir, attempt->nest.ends.items[v], -1)).hi;
        map_put(b->arena, &known, term_of(b, attempt->nest.variables.items[v]),
                COPY_ARRAY(b->arena, Bounds, &box, 1));
    }
    return known;
}

void bound_ranges(Backward *b, Attempt *attempt) {
    Ir *ir = &b->ir;
    Nest *nest = &attempt->nest;
    for (int v = 0; v < nest->variables.count; v++) {
        if (is_scalar_index(nest->begins.items[v]) && is_scalar_index(nest->ends.items[v]))
            continue;
        Map known = visible_bounds(b, attempt, false);
        Bounds seen = index_bounds(b, &known, nest->variables.items[v]);
        Bounds box = index_bounds(b, &attempt->system.bounds, nest->variables.items[v]);
        Facts facts = scalar_facts(b);
        if (box.lo && (!seen.lo || !prove_at_most(&facts, box.lo, seen.lo)))
            nest->begins.items[v] = index_max(ir, nest->begins.items[v], box.lo);
        if (box.hi && (!seen.hi || !prove_at_most(&facts, seen.hi, box.hi)))
            nest->ends.items[v] = index_min(ir, nest->ends.items[v], index_offset(ir, box.hi, 1));
    }
}

// Clamps

static const Term *with_plain_indices(Copier *copier, const Term *read) {
    Backward *b = copier->b;
    const Term *whole = whole_read(read), *indices[SCH_MAX_RANK];
    for (int d = 0; d < whole->count; d++)
        indices[d] = term_of(b, index_of(b, whole->args[d]));
    whole = with_arguments(b, whole, indices);
    return read->kind == TERM_MEMBER ? with_arguments(b, read, &whole) : whole;
}

// Narrows the bounds of an index by each range or condition that differs from it only by scalars,
// as a footprint does.
static Bounds bounds_by_slacks(Backward *b, const Nest *nest, bool is_guarded, const Expr *index,
                               Bounds seen) {
    Ir *ir = &b->ir;
    ExprList slacks = {0};
    for (int i = 0; is_guarded && i < nest->leftovers.count; i++)
        APPEND(b->arena, &slacks, nest->leftovers.items[i]);
    for (int v = 0; v < nest->variables.count; v++) {
        const Expr *variable = nest->variables.items[v];
        split_inequality(ir, index_sub(ir, variable, nest->begins.items[v]), &slacks);
        split_inequality(ir, index_offset(ir, index_sub(ir, nest->ends.items[v], variable), -1),
                         &slacks);
    }
    for (int i = 0; i < slacks.count; i++) {
        const Expr *lo = index_sub(ir, index, slacks.items[i]),
                   *hi = index_add(ir, index, slacks.items[i]);
        if (is_scalar_index(lo))
            seen.lo = seen.lo ? index_max(ir, seen.lo, lo) : lo;
        if (is_scalar_index(hi))
            seen.hi = seen.hi ? index_min(ir, seen.hi, hi) : hi;
    }
    return seen;
}

// `solved` is what `index` has become.
static const Expr *kept_in_reach(Backward *b, const Attempt *attempt, const Expr *index,
                                 const Expr *solved, bool is_guarded) {
    Ir *ir = &b->ir;
    Contribution read = *attempt->contribution;
    read.indices = (ExprList){&index, 1, 0};
    Support reach;
    if (!find_support(b, &read, &reach))
        return solved;
    Map known = visible_bounds(b, attempt, is_guarded);
    Bounds seen =
        bounds_by_slacks(b, &attempt->nest, is_guarded, solved, index_bounds(b, &known, solved));
    Bounds box = reach.box[0];
    Facts facts = scalar_facts(b);
    assume_nonnegative(&facts, index_sub(ir, box.hi, box.lo));
    if (!seen.lo || !prove_at_most(&facts, box.lo, seen.lo))
        solved = index_max(ir, solved, box.lo);
    return !seen.hi || !prove_at_most(&facts, seen.hi, box.hi) ? index_min(ir, solved, box.hi)
                                                               : solved;
}

ExprList bounded_target(Backward *b, const Attempt *attempt) {
    ExprList indices = {0};
    for (int d = 0; d < attempt->system.indices.count; d++) {
        const Expr *index = attempt->system.indices.items[d];
        if (attempt->nest.leftovers.count && !(attempt->solved >> d & 1) &&
            !is_scalar_index(index) && !(index->flags & HAS_LOAD))
            index =
                kept_in_reach(b, attempt, attempt->contribution->indices.items[d], index, false);
        APPEND(b->arena, &indices, index);
    }
    return indices;
}

Copier solution_of(Backward *b, const Attempt *attempt) {
    Copier copier = {.b = b, .change_read = with_plain_indices};
    const Contribution *contribution = attempt->contribution;

    for (int v = 0; v < contribution->loops.count; v++)
        replace_variable(&copier, term_of(b, contribution->loops.items[v].variable),
                         term_of(b, attempt->system.values.items[v]));
    TermList terms = attempt->padded ? factors_of(b, contribution) : terms_in(b, attempt),
             reads = {0};
    APPEND(b->arena, &terms, attempt->is_at_point);
    bool is_unguarded =
        is_cyclic(contribution, attempt->destination) && has_unguarded_read(b, attempt);
    Map seen = {0};
    for (int i = 0; i < terms.count; i++)
        list_sure_reads(b, terms.items[i], &seen, &reads);
    Substitution solved = solved_loops(b, attempt);
    for (int i = 0; i < reads.count; i++) {
        const Term *read = reads.items[i], *indices[SCH_MAX_RANK];
        for (int d = 0; d < read->count; d++) {
            const Expr *index = index_of(b, read->args[d]);
            const Expr *now = index_of(b, copy_term(&copier, read->args[d]));
            bool is_safe = read->func->outside || index->flags & HAS_LOAD ||
                           rewrite(&solved.rewriter, index) == index ||
                           (is_monotonic(now) && !is_unguarded);
            indices[d] =
                term_of(b, is_safe ? now : kept_in_reach(b, attempt, index, now, !is_unguarded));
        }
        map_put(b->arena, &copier.done, read, with_arguments(b, read, indices));
    }
    return copier;
}
