// A Func is differentiated when something that it reads needs its contributions, and once only. So
// a gradient makes adjoints for just the Funcs between x and y, and a later one reuses them.

#include "gradient/adjoints.h"
#include "gradient/contributions.h"
#include "gradient/indices.h"
#include "gradient/support.h"

// Padding

// Where padding reads for a coordinate outside its window, as import.c has it.
static const Term *outside_index(Backward *b, SchPadding padding, const Term *x, const Term *begin,
                                 const Term *end) {
    const Term *one = integer_term(b, 1), *period = APPLY(b, SCH_SUB, end, begin);
    if (padding == SCH_PAD_MIRROR_INTERIOR)
        period = APPLY(b, SCH_SUB, period, one);
    if (padding != SCH_PAD_WRAP)
        period = APPLY(b, SCH_ADD, period, period);
    const Term *offset = APPLY(b, SCH_MOD, APPLY(b, SCH_SUB, x, begin), period);
    const Term *turn = padding == SCH_PAD_MIRROR ? APPLY(b, SCH_SUB, period, one) : period;
    if (padding != SCH_PAD_WRAP)
        offset = APPLY(b, SCH_MIN, offset, APPLY(b, SCH_SUB, turn, offset));
    return APPLY(b, SCH_ADD, begin, offset);
}

const Term *defined_value(Backward *b, const Definition *definition, int member) {
    if (!definition->padding)
        return member_of(b, definition->value, member);
    Support window = shape_support(b, definition->window);
    TermList indices = {0};
    const Term *all_inside = NULL;
    for (int d = 0; d < window.rank; d++) {
        const Term *x = definition->target->args[d], *index = x;
        if (window.box[d].lo) {
            const Term *begin = as_type(b, SCH_I64, term_of(b, window.box[d].lo));
            const Term *last = term_of(b, window.box[d].hi);
            const Term *end = term_of(b, index_offset(&b->ir, window.box[d].hi, 1));
            const Term *from_begin = APPLY(b, SCH_LE, begin, x);
            const Term *is_inside = both(b, from_begin, APPLY(b, SCH_LT, x, end));
            all_inside = both(b, all_inside, is_inside);
            if (definition->padding != SCH_PAD_EDGE && definition->padding != SCH_PAD_CONSTANT)
                index = APPLY(b, SCH_SELECT, is_inside, x,
                              outside_index(b, definition->padding, x, begin, end));
            if (definition->padding != SCH_PAD_CONSTANT)
                index = APPLY(b, SCH_CLAMP, index, begin, last);
        }
        APPEND(b->arena, &indices, index);
    }
    const Term *read = member_read(b, definition->source, member, indices);
    if (!definition->value || !all_inside)
        return read;
    return APPLY(b, SCH_SELECT, all_inside, read, as_type(b, read->type, definition->value));
}

// Ordinary Funcs

// A pure Func can pass each such read straight on, at the cost of its formula for each.
static void pass_unbounded(Backward *b, const Node *node, int member, Contribution read) {
    const FuncDecl *func = node->func;
    if (func->kind != FUNC_COMPUTED || func->definitions.count > 1) {
        const char *why = format(b->arena,
                                 "a read of '%s' whose index has no known bounds\n"
                                 "  help: put clamp around the index",
                                 func->name);
        for (int k = 0; k < node->definition_count; k++)
            refuse_sources(b, sources_of_definition(b, func, func->definitions.items[k]),
                           read.where, why);
        if (func->kind == FUNC_STATE)
            func_node(b, func, true)->refusal = format(b->arena, "cannot differentiate %s", why);
        return;
    }
    const Definition *definition = func->definitions.items[0];
    if (!definition->table)
        contribute_through(b, read, arguments_of(definition->target),
                           defined_value(b, definition, member));
}

// A point is masked only if every contribution masks it, or none reaches it.
static Mask joint_mask(Backward *b, ContributionList contributions, SupportList supports,
                       const Support *all) {
    Mask strongest = MASK_UNUSED;
    for (int i = 0; i < contributions.count; i++)
        strongest = stronger_mask(strongest, mask_of(&contributions.items[i]));
    for (Mask mask = MASK_NONE; mask < strongest; mask++) {
        SupportList reached = {0};
        for (int i = 0; i < contributions.count; i++)
            if (mask_of(&contributions.items[i]) <= mask &&
                fills_support(b, &contributions.items[i], &supports.items[i]))
                APPEND(b->arena, &reached, supports.items[i]);
        if (tile_support(b, reached, all))
            return mask;
    }
    return strongest;
}

void make_adjoints(Backward *b, Node *node) {
    for (int k = 0; k < member_count_of(node); k++) {
        Receiver *receiver = &node->members[k];
        ContributionList bounded = {0};
        SupportList supports = {0};
        Support all = {0}, own;
        for (int i = 0; i < receiver->contributions.count; i++) {
            const Contribution *contribution = &receiver->contributions.items[i];
            if (!find_support(b, contribution, &own)) {
                APPEND(b->arena, &receiver->unbounded, *contribution);
                continue;
            }
            const Support *reach = contribution->reach ? contribution->reach : &own;
            all = bounded.count ? joined_supports(b, &all, reach) : *reach;
            APPEND(b->arena, &bounded, *contribution);
            APPEND(b->arena, &supports, own);
        }
        if (bounded.count) {
            receiver->adjoint = summed_adjoint(b, node, k, &all, bounded);
            receiver->adjoint->mask = joint_mask(b, bounded, supports, &all);
        }
        for (int i = 0; i < receiver->unbounded.count; i++)
            pass_unbounded(b, node, k, receiver->unbounded.items[i]);
    }
}

// Recurrences

static void differentiate_recurrence(Backward *b, Node *node) {
    const FuncDecl *func = node->func;
    const Definition *definition = func->definitions.items[0];
    for (int k = 0; k < func->members; k++)
        if (is_float(func->types[k]))
            node->members[k].adjoint = declared_adjoint(b, node, k);
    APPEND(b->arena, &b->undefined, node);
    TermList variables = pure_variables(b, func, func->rank);
    for (int k = 0; k < func->members; k++) {
        const Term *value = member_of(b, definition->value, k);
        value = term_at(b, value, func->outside->rvars, arguments_of(definition->target));
        Statement statement = {.indices = variables, .where = definition->where};
        statement.value = term_at(b, value, arguments_of(definition->target), variables);
        if (statement.value->type == func->types[k])
            statement.stored = member_read(b, func, k, variables);
        if (node->members[k].adjoint)
            contribute(b, node->members[k].adjoint, statement);
    }
}

void finish_recurrences(Backward *b, int first) {
    while (b->undefined.count > first) {
        Node *node = b->undefined.items[--b->undefined.count];
        collect_contributions(b, node);
        for (int k = 0; k < node->func->members; k++)
            if (node->members[k].adjoint)
                define_declared_adjoint(b, node->members[k].adjoint,
                                        node->members[k].contributions);
    }
}

// The order

// Whatever reads a recurrence may also read its else value, and so what that reads in turn.
static void differentiate_consumers(Backward *b, Node *node) {
    for (int i = 0; i < node->consumers.count && !node->has_every_contribution; i++) {
        Node *consumer = node->consumers.items[i];
        differentiate(b, consumer);
        if (consumer->func->outside && consumer->cycle != node->cycle)
            differentiate_consumers(b, consumer);
    }
    node->has_every_contribution = true;
}

void collect_contributions(Backward *b, Node *node) {
    differentiate_consumers(b, node);
    if (node->refusal)
        fail(b->arena, b->where, "%s", node->refusal);
}

// A recurrence's adjoint is declared before its contributions are known, which breaks its cycle.
void differentiate(Backward *b, Node *node) {
    if (node->is_differentiated)
        return;
    if (node->func->outside) {
        for (int i = 0; i < node->consumers.count; i++)
            if (node->consumers.items[i]->cycle != node->cycle)
                differentiate(b, node->consumers.items[i]);
        node->is_differentiated = true;
        differentiate_recurrence(b, node);
        return;
    }
    collect_contributions(b, node);
    node->is_differentiated = true;
    make_adjoints(b, node);
    differentiate_definitions(b, node);
}
