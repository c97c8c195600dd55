// The definitions of a Func, from the last to the first. A sum leaves the adjoint as it is. Any
// other update is written as a formula of the Func before it, which is a copy with an adjoint of
// its own.
//
//     m() max= a(r) for r in 0..N    =>    m_kept() argmax= {a(r), r} for r in 0..N
//                                          a_adjoint(d) = select(m_kept()[1] == d, m_adjoint(), 0)

#include "gradient/updates.h"

#include "algo/contents.h"

// What a record of the iteration that was kept has if there was none.
static const int64_t NO_ITERATION = -((int64_t)1 << 62);

static bool reads_func(Backward *b, const Term *term, const FuncDecl *func) {
    Contents contents = {0};
    add_contents(b->arena, &contents, term);
    for (int i = 0; i < contents.reads.count; i++)
        if (contents.reads.items[i]->func == func && !contents.reads.items[i]->is_old)
            return true;
    return false;
}

static bool reads_itself(Backward *b, const Update *update) {
    bool found = reads_func(b, update->condition, update->func);
    for (int d = 0; d < update->indices.count; d++)
        found = found || reads_func(b, update->indices.items[d], update->func);
    for (int k = 0; k < update->values.count; k++)
        found = found || reads_func(b, update->values.items[k], update->func);
    return found;
}

// f = f + e is f += e, and so for the other operators.
static void recognise_operator(Backward *b, Update *update) {
    const Term *value = update->values.items[0];
    if (update->op != SCH_ASSIGN || update->func->is_tuple || value->kind != TERM_APPLY ||
        (!reduction_name(value->op) && value->op != SCH_SUB))
        return;
    const Term *target = read_term(b, update->func, update->indices);
    for (int side = 0; side < (value->op == SCH_SUB ? 1 : 2); side++) {
        const Term *other = value->args[!side];
        if (value->args[side] != target || reads_func(b, other, update->func))
            continue;
        other = as_type(b, target->type, other);
        update->op = value->op == SCH_SUB ? SCH_ADD : value->op;
        update->values.items[0] = value->op == SCH_SUB ? APPLY(b, SCH_NEG, other) : other;
        return;
    }
}

static Update update_of(Backward *b, const FuncDecl *func, const Definition *definition) {
    Copier copier = {.b = b};
    Update update = {.func = func,
                     .where = definition->where,
                     .op = definition->op,
                     .rvars = definition->rvars,
                     .condition = copy_term(&copier, definition->condition)};
    for (int d = 0; d < func->rank; d++)
        APPEND(b->arena, &update.indices, copy_term(&copier, definition->target->args[d]));
    for (int k = 0; k < func->members; k++)
        APPEND(b->arena, &update.values,
               as_type(b, func->types[k], copy_term(&copier, defined_value(b, definition, k))));
    if (definition->is_update)
        recognise_operator(b, &update);
    return update;
}

// Copies

typedef struct Redirector {
    Copier copier;
    const FuncDecl *from, *to;
} Redirector;

static const Term *redirect_read(Copier *copier, const Term *read) {
    const Redirector *redirector = (const Redirector *)copier;
    const Term *whole = whole_read(read);
    return whole->func == redirector->from && !whole->is_old
               ? member_read(copier->b, redirector->to, read->member, arguments_of(whole))
               : read;
}

// The update, with reads of another Func in place of those of its own.
static Update reading(Backward *b, Update update, const FuncDecl *other) {
    Redirector redirector = {{.b = b, .change_read = redirect_read}, update.func, other};
    TermList *lists[] = {&update.indices, &update.values};
    for (int i = 0; i < COUNT(lists); i++) {
        TermList copies = {0};
        for (int k = 0; k < lists[i]->count; k++)
            APPEND(b->arena, &copies, copy_term(&redirector.copier, lists[i]->items[k]));
        *lists[i] = copies;
    }
    update.condition = copy_term(&redirector.copier, update.condition);
    return update;
}

static const Term *whole_value(Backward *b, const FuncDecl *func, TermList members) {
    return func->is_tuple ? tuple_term(b, members) : members.items[0];
}

static TermList members_at(Backward *b, const FuncDecl *func, TermList indices) {
    const Term **members = NEW_ARRAY(b->arena, const Term *, func->members);
    for (int k = 0; k < func->members; k++)
        members[k] = member_read(b, func, k, indices);
    return (TermList){members, func->members, func->members};
}

// A copy of the Func after definitions[first..end), which starts from `earlier` if it is not NULL.
static const FuncDecl *copy_after(Backward *b, const FuncDecl *func, const FuncDecl *earlier,
                                  int first, int end) {
    FuncDecl *copy = new_func(b, func->name, "before");
    TermList variables = pure_variables(b, func, func->rank);
    if (earlier) {
        define_func(b, copy, variables, read_term(b, earlier, variables));
    } else if (func->kind == FUNC_STATE) {
        define_func(b, copy, variables, old_read(b, func, variables));
    } else {
        Update start = update_of(b, func, func->definitions.items[first++]);
        define_func(b, copy, start.indices, whole_value(b, func, start.values));
    }
    for (int k = first; k < end; k++) {
        Update update = reading(b, update_of(b, func, func->definitions.items[k]), copy);
        update_func(b, copy, update.op,
                    (Assignment){update.indices, whole_value(b, func, update.values),
                                 update.condition, update.rvars});
    }
    return copy;
}

// The rules

static Statement statement_of(const Update *update, int member) {
    return (Statement){.indices = update->indices,
                       .rvars = update->rvars,
                       .value = update->values.items[member],
                       .condition = update->condition,
                       .where = update->where};
}

void contribute_members(Backward *b, const Update *update, TermList variables, TermList values) {
    for (int k = 0; k < values.count; k++)
        if (update->adjoints[k])
            contribute(b, update->adjoints[k],
                       (Statement){
                           .indices = variables, .value = values.items[k], .where = update->where});
}

TermList stored_values(Backward *b, const Update *update, TermList held) {
    SchOp op = update->op;
    const Term *const *terms = update->values.items;
    bool keeps_better = op == SCH_ARGMIN || op == SCH_ARGMAX;
    const Term *is_better =
        keeps_better ? APPLY(b, op == SCH_ARGMIN ? SCH_LT : SCH_GT, terms[0], held.items[0]) : NULL;
    const Term *acts = both(b, update->condition, is_better);
    TermList values = {0};
    for (int k = 0; k < held.count; k++) {
        const Term *value =
            op == SCH_ASSIGN || keeps_better ? terms[k] : APPLY(b, op, terms[k], held.items[k]);
        APPEND(b->arena, &values, acts ? APPLY(b, SCH_SELECT, acts, value, held.items[k]) : value);
    }
    return values;
}

// With no reduction variable, each point is written once at most, from the Func before the update.
static void differentiate_one_store(Backward *b, const Update *update) {
    Update own = reading(b, *update, update->before);
    TermList variables = {0};
    NameList taken = {0};
    for (int d = 0; d < own.indices.count; d++)
        if (own.indices.items[d]->kind == TERM_VAR)
            APPEND(b->arena, &taken, own.indices.items[d]->name);
    const Term *is_written = NULL;
    for (int d = 0; d < own.indices.count; d++) {
        const Term *index = own.indices.items[d];
        bool is_own = index->kind == TERM_VAR && position_in(variables.items, d, index) < 0;
        APPEND(b->arena, &variables,
               is_own ? index : named_variable(b, free_variable_name(b, &taken, "d")));
        if (!is_own)
            is_written =
                both(b, is_written, APPLY(b, SCH_EQ, LAST(variables), as_type(b, SCH_I64, index)));
    }
    own.values = stored_values(b, &own, members_at(b, update->before, own.indices));
    own.condition = NULL;
    TermList kept = members_at(b, update->before, variables);
    for (int k = 0; k < own.values.count; k++) {
        if (!update->adjoints[k])
            continue;
        contribute(b, update->adjoints[k], statement_of(&own, k));
        if (is_written)
            contribute(b, update->adjoints[k],
                       (Statement){.indices = variables,
                                   .value = kept.items[k],
                                   .selection = negation(b, is_written),
                                   .where = own.where});
    }
}

// A Func that has, after the member by which the update chooses, the iteration whose term it kept.
static const FuncDecl *record_choices(Backward *b, const Update *update, int member) {
    TermList variables = pure_variables(b, update->func, update->func->rank), start = {0},
             term = {0};
    APPEND(b->arena, &start, member_read(b, update->before, member, variables));
    APPEND(b->arena, &term, update->values.items[member]);
    if (update->op == SCH_ASSIGN) // which keeps the last, whatever its value
        start.items[0] = term.items[0] = cast_term(b, SCH_BOOL, integer_term(b, 0));
    for (int i = 0; i < update->rvars.count; i++) {
        APPEND(b->arena, &start, cast_term(b, SCH_I64, integer_term(b, NO_ITERATION)));
        APPEND(b->arena, &term, update->rvars.items[i]);
    }
    SchOp op = update->op == SCH_MIN ? SCH_ARGMIN : update->op == SCH_MAX ? SCH_ARGMAX : update->op;
    FuncDecl *record = new_func(b, update->func->name, "kept");
    define_func(b, record, variables, tuple_term(b, start));
    update_func(
        b, record, op,
        (Assignment){update->indices, tuple_term(b, term), update->condition, update->rvars});
    return record;
}

// =, min=, max=, argmin= and argmax= keep one term at each point, or what was there before.
static void differentiate_choice(Backward *b, const Update *update) {
    bool is_by_member = update->op == SCH_MIN || update->op == SCH_MAX;
    TermList variables = pure_variables(b, update->func, update->func->rank);
    const FuncDecl *record = NULL;
    for (int k = 0; k < update->values.count; k++) {
        if (!update->adjoints[k])
            continue;
        record = is_by_member || !record ? record_choices(b, update, is_by_member ? k : 0) : record;
        Statement term = statement_of(update, k);
        for (int i = 0; i < update->rvars.count; i++) {
            const Term *kept = member_read(b, record, i + 1, update->indices);
            term.selection =
                both(b, term.selection, APPLY(b, SCH_EQ, kept, update->rvars.items[i]));
        }
        contribute(b, update->adjoints[k], term);
        Statement earlier = {.indices = variables, .where = update->where};
        earlier.value = member_read(b, update->before, k, variables);
        const Term *kept = member_read(b, record, 1, variables);
        earlier.selection = APPLY(b, SCH_EQ, kept, integer_term(b, NO_ITERATION));
        contribute(b, update->adjoints[k], earlier);
    }
}

// What a product needs of its factors, so that none has to be divided by if it is 0: the product of
// the others, how many are 0, and their sum. That sum is 0 too, but has their derivative.
typedef struct Factors {
    const Term *nonzero, *count, *zeros;
} Factors;

static Factors summarise_factors(Backward *b, const Update *update, int member, TermList at[2],
                                 int which, const FuncDecl *funcs[3]) {
    Type type = working_type(update->func->types[member]);
    const Term *factor = as_type(b, type, update->values.items[member]), *zero = float_term(b, 0);
    const Term *is_zero = APPLY(b, SCH_EQ, factor, zero),
               *one = cast_term(b, SCH_I64, integer_term(b, 1));
    const struct {
        const char *suffix;
        SchOp op;
        const Term *value;
    } parts[] = {{"nonzero", SCH_MUL, APPLY(b, SCH_SELECT, is_zero, float_term(b, 1), factor)},
                 {"zero_count", SCH_ADD, APPLY(b, SCH_SELECT, is_zero, one, integer_term(b, 0))},
                 {"zero_sum", SCH_ADD, only_where(b, is_zero, factor)}};
    const Term *reads[3];
    for (int i = 0; i < COUNT(parts); i++) {
        if (!funcs[i]) {
            FuncDecl *func = new_func(b, update->func->name, parts[i].suffix);
            define_func(
                b, func, at[0],
                cast_term(b, parts[i].value->type, integer_term(b, parts[i].op == SCH_MUL)));
            update_func(
                b, func, parts[i].op,
                (Assignment){update->indices, parts[i].value, update->condition, update->rvars});
            funcs[i] = func;
        }
        reads[i] = read_term(b, funcs[i], at[which]);
    }
    return (Factors){reads[0], reads[1], reads[2]};
}

// Right in its value and its first derivative: two zeros leave neither.
static const Term *product_of(Backward *b, Factors factors) {
    const Term *has_one = APPLY(b, SCH_EQ, factors.count, integer_term(b, 1));
    const Term *has_none = APPLY(b, SCH_EQ, factors.count, integer_term(b, 0));
    const Term *with_zeros = only_where(b, has_one, times(b, factors.nonzero, factors.zeros));
    return APPLY(b, SCH_SELECT, has_none, factors.nonzero, with_zeros);
}

static void differentiate_product(Backward *b, const Update *update, int member) {
    TermList at[] = {pure_variables(b, update->func, update->func->rank), update->indices};
    const FuncDecl *funcs[3] = {0};
    Statement earlier = {.indices = at[0], .where = update->where};
    earlier.value = member_read(b, update->before, member, at[0]);
    earlier.factor = product_of(b, summarise_factors(b, update, member, at, 0, funcs));
    contribute(b, update->adjoints[member], earlier);

    Statement term = statement_of(update, member);
    Factors all = summarise_factors(b, update, member, at, 1, funcs), others;
    Type type = all.nonzero->type;
    const Term *own = as_type(b, type, term.value),
               *is_zero = APPLY(b, SCH_EQ, own, float_term(b, 0));
    others.nonzero =
        APPLY(b, SCH_DIV, all.nonzero, APPLY(b, SCH_SELECT, is_zero, float_term(b, 1), own));
    others.count = APPLY(b, SCH_SUB, all.count, cast_term(b, SCH_I64, is_zero));
    others.zeros = APPLY(b, SCH_SUB, all.zeros, only_where(b, is_zero, own));
    const Term *start = as_type(b, type, member_read(b, update->before, member, update->indices));
    term.factor = times(b, start, product_of(b, others));
    contribute(b, update->adjoints[member], term);
}

// Returns false if it cannot.
static bool differentiate_update(Backward *b, const Update *update) {
    if (!update->rvars.count)
        differentiate_one_store(b, update);
    else if (reads_itself(b, update))
        return differentiate_scan(b, update);
    else if (update->op != SCH_MUL)
        differentiate_choice(b, update);
    for (int k = 0; update->rvars.count && update->op == SCH_MUL && k < update->values.count; k++)
        if (update->adjoints[k])
            differentiate_product(b, update, k);
    return true;
}

// The order

// Refuses all that the first `count` definitions read.
static void refuse_definitions(Backward *b, const FuncDecl *func, int count, const char *why) {
    Where where = func->definitions.items[count - 1]->where;
    for (int k = 0; k < count; k++)
        refuse_sources(b, sources_of_definition(b, func, func->definitions.items[k]), where, why);
    if (func->kind != FUNC_STATE)
        return;
    TermList old = {0};
    APPEND(b->arena, &old, old_read(b, func, pure_variables(b, NULL, func->rank)));
    refuse_sources(b, old, where, why);
}

static bool is_sum(Backward *b, const Definition *definition, const Update *update) {
    return !definition->is_update || (update->op == SCH_ADD && !reads_itself(b, update));
}

// Returns whether it has any.
static bool take_adjoints(const Node *node, Adjoint **adjoints) {
    bool has_any = false;
    for (int k = 0; k < node->func->members; k++) {
        adjoints[k] = node->members[k].adjoint;
        has_any |= adjoints[k] != NULL;
    }
    return has_any;
}

void differentiate_definitions(Backward *b, Node *node) {
    const FuncDecl *func = node->func;
    int count = node->definition_count;
    Adjoint **adjoints = NEW_ARRAY(b->arena, Adjoint *, func->members);
    if (!take_adjoints(node, adjoints) || (count && func->definitions.items[0]->table))
        return;
    if (is_extern_stage(func)) {
        refuse_definitions(b, func, count,
                           format(b->arena,
                                  "the extern stage '%s'\n  help: write it as a formula, or put "
                                  "stop_gradient around its reads",
                                  func->name));
        return;
    }
    Update *updates = NEW_ARRAY(b->arena, Update, count);
    const FuncDecl *before = NULL;
    for (int k = 0, copied = 0; k < count; k++) {
        updates[k] = update_of(b, func, func->definitions.items[k]);
        updates[k].adjoints = adjoints;
        updates[k].cycle = node->cycle;
        if (is_sum(b, func->definitions.items[k], &updates[k]))
            continue;
        updates[k].before = before = copy_after(b, func, before, copied, k);
        func_node(b, before, false)->cycle = node->cycle;
        copied = k;
    }
    for (int k = count; k-- > 0;) {
        const Update *update = &updates[k];
        for (int m = 0; !update->before && m < func->members; m++) {
            Statement statement = statement_of(update, m);
            if (count == 1 && func->kind == FUNC_COMPUTED)
                statement.stored = member_read(b, func, m, update->indices);
            if (adjoints[m])
                contribute(b, adjoints[m], statement);
        }
        if (!update->before)
            continue;
        bool is_done = differentiate_update(b, update);
        Node *earlier = func_node(b, update->before, false);
        if (!is_done || earlier->refusal) {
            refuse_definitions(
                b, func, k + 1,
                format(b->arena,
                       "an update of '%s', which overwrites values that its gradient needs\n"
                       "  help: write it as a recurrence, which keeps each step",
                       func->name));
            return;
        }
        make_adjoints(b, earlier);
        if (!take_adjoints(earlier, adjoints))
            return;
    }
    if (func->kind == FUNC_STATE) {
        TermList variables = pure_variables(b, NULL, func->rank);
        contribute(b, adjoints[0],
                   (Statement){.indices = variables,
                               .value = old_read(b, func, variables),
                               .where = func->where});
    }
}
