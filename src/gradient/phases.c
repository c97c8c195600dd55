#include "gradient/phases.h"

#include "gradient/contributions.h"
#include "gradient/indices.h"
#include "gradient/support.h"
#include "gradient/terms.h"

enum { MOST_PHASES = 16 };

// The index is stride * x + r + offset, where r is the loop at `position`.
typedef struct Taps {
    int position;
    int64_t stride, offset;
} Taps;

// Its stride is 0 unless the index has that form, and r is a reduction variable that is longer than
// the stride.
static Taps taps_of(Backward *b, const Contribution *contribution, const Expr *index) {
    if (term_count(index) != 2)
        return (Taps){0};
    Taps taps = {.position = -1, .offset = constant_term(index)};
    for (int v = 0; v < contribution->loops.count; v++) {
        for (int i = 0; i < 2; i++) {
            Loop loop = contribution->loops.items[v];
            if (term_atom(index, i) == loop.variable && term_coefficient(index, i) == 1 &&
                !loop.is_pure)
                taps.position = v;
            if (term_atom(index, i) == loop.variable && term_coefficient(index, i) > 1 &&
                loop.is_pure)
                taps.stride = term_coefficient(index, i);
        }
    }
    int users = 0; // of the loop r, which no other index may have
    for (int d = 0; taps.position >= 0 && d < contribution->indices.count; d++)
        users += uses(&b->ir, contribution->indices.items[d],
                      contribution->loops.items[taps.position].variable);
    if (users != 1 || !taps.stride)
        return (Taps){0};
    Map known = loop_bounds(b, contribution);
    Bounds range = index_bounds(b, &known, contribution->loops.items[taps.position].variable);
    bool overlaps =
        range.lo && range.hi &&
        likely_value(b, index_sub(&b->ir, range.hi, range.lo), taps.stride) >= taps.stride;
    return overlaps ? taps : (Taps){0};
}

static ExprList substituted(Substitution *substitution, ExprList list) {
    const Expr **items = NEW_ARRAY(substitution->rewriter.ir->arena, const Expr *, list.count);
    for (int i = 0; i < list.count; i++)
        items[i] = rewrite(&substitution->rewriter, list.items[i]);
    return (ExprList){items, list.count, list.count};
}

// The taps that leave this remainder in one dimension.
static Phase one_phase(Backward *b, Phase phase, int dimension, Taps taps, int64_t remainder) {
    Ir *ir = &b->ir;
    Contribution *sum = &phase.sum;
    const Expr *tap = sum->loops.items[taps.position].variable;
    const Expr *turn = new_variable(b, tap->symbol->name, interval_of_indices());
    const Expr *value =
        index_offset(ir, index_scale(ir, turn, taps.stride), remainder - taps.offset);
    sum->loops.items = COPY_ARRAY(b->arena, Loop, sum->loops.items, sum->loops.count);
    sum->loops.items[taps.position].variable = turn;
    Substitution in_indices = substitution(ir, &tap, &value, 1);
    sum->slacks = substituted(&in_indices, sum->slacks);
    sum->indices = substituted(&in_indices, sum->indices);
    sum->indices.items[dimension] =
        index_div(ir, sum->indices.items[dimension], index_constant(ir, taps.stride));

    Copier in_terms = {.b = b};
    replace_variable(&in_terms, term_of(b, tap), term_of(b, value));
    sum->weight = copy_term(&in_terms, sum->weight);
    sum->partial = copy_term(&in_terms, sum->partial);
    TermList conditions = {0};
    for (int i = 0; i < sum->conditions.count; i++)
        APPEND(b->arena, &conditions, copy_term(&in_terms, sum->conditions.items[i]));
    sum->conditions = conditions;
    phase.strides[dimension] = taps.stride;
    phase.offsets[dimension] = remainder;
    return phase;
}

PhaseList phases_of(Backward *b, const Contribution *contribution) {
    bool has_channels = false;
    for (int v = 0; v < contribution->loops.count; v++)
        has_channels |= !is_in_indices(b, contribution, contribution->loops.items[v].variable);
    Phase whole = {.sum = *contribution};
    for (int d = 0; d < contribution->indices.count; d++)
        whole.strides[d] = 1;
    PhaseList phases = {&whole, 1, 0};
    for (int d = 0; has_channels && d < contribution->indices.count; d++) {
        Taps taps = taps_of(b, &phases.items[0].sum, phases.items[0].sum.indices.items[d]);
        if (!taps.stride || phases.count * taps.stride > MOST_PHASES)
            continue;
        PhaseList more = {0};
        for (int i = 0; i < phases.count; i++)
            for (int64_t remainder = 0; remainder < taps.stride; remainder++)
                APPEND(b->arena, &more, one_phase(b, phases.items[i], d, taps, remainder));
        phases = more;
    }
    Support support;
    bool is_split = phases.count > 1;
    for (int i = 0; is_split && i < phases.count; i++)
        is_split = find_support(b, &phases.items[i].sum, &support);
    return is_split ? phases : (PhaseList){0};
}
