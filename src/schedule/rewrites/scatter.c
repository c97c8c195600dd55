// scatter: visits only the point that each term's key names. Each point keeps its terms, in their
// order, so no value changes.
//
//     for c, n: if key(n) == c: f(c) += a(n)
//       =>    for n: c = clamp(key(n)); if key(n) == c: f(c) += a(n)
//
// The test stays, and now only fails for a key outside the Func's footprint.

#include "algo/translate.h"
#include "analysis/boxes.h"
#include "analysis/derived.h"
#include "schedule/rewrites/limits.h"

typedef struct KeyFinder {
    Ir *ir;
    const Stage *stage;
    const Expr *variable;
    int position; // of the variable
    const Program *program;
} KeyFinder;

// It looks at all the later Funcs. Until a compile there are no footprints, and any type will do.
static Interval values_of_variable(const KeyFinder *finder) {
    const Stage *stage = finder->stage;
    if (!stage->footprint.bounds)
        return (Interval){0, 0};
    Bounds box = keeps_to_its_point(finder->ir, stage->function)
                     ? needed_box(finder->program, stage->function, &(Map){0})[finder->position]
                     : stage->footprint.bounds[finder->position];
    return (Interval){box.lo->range.lo, box.hi->range.hi};
}

static bool is_the_variable(const KeyFinder *finder, const Expr *e) {
    if (e->op != OP_CAST || !is_integer(e->type))
        return e == finder->variable;
    return is_the_variable(finder, e->args[0]) &&
           interval_contains(interval_of_type(e->type), values_of_variable(finder));
}

// What the variable must equal for `side` to equal `key`; or NULL.
static const Expr *solve(const KeyFinder *finder, const Expr *side, const Expr *key) {
    Ir *ir = finder->ir;
    if (is_the_variable(finder, side))
        return key;
    if (side->op == OP_CAST && side->type == SCH_I64 && side->args[0]->type == TYPE_INDEX)
        return solve(finder, side->args[0], key);
    if (side->op != OP_ADD && side->op != OP_SUB)
        return NULL;
    bool is_first = uses(ir, side->args[0], finder->variable);
    const Expr *inner = side->args[!is_first], *offset = side->args[is_first];
    if (!is_integer(key->type) || uses(ir, offset, finder->variable))
        return NULL;
    offset = raw_cast(ir, key->type, offset);
    return solve(finder, inner,
                 side->op == OP_ADD ? raw_binary(ir, OP_SUB, key, offset)
                 : is_first         ? raw_binary(ir, OP_ADD, key, offset)
                                    : raw_binary(ir, OP_SUB, offset, key));
}

// What the variable must equal for the condition to hold; or NULL.
static const Expr *key_of_condition(const KeyFinder *finder, const Expr *condition) {
    for (int i = 0; (condition->op == OP_AND || condition->op == OP_EQ) && i < 2; i++) {
        const Expr *side = condition->args[i];
        const Expr *key = condition->op == OP_AND ? key_of_condition(finder, side)
                                                  : solve(finder, condition->args[!i], side);
        if (key && !uses(finder->ir, key, finder->variable))
            return key;
    }
    return NULL;
}

// What the variable must equal for the term not to be 0; or NULL. A float's other factor may be
// infinite.
static const Expr *key_of_term(const KeyFinder *finder, const Expr *term) {
    if (term->type == SCH_BOOL)
        return key_of_condition(finder, term);
    if (term->op == OP_SELECT && is_constant_value(term->args[2], 0))
        return key_of_condition(finder, term->args[0]);
    if (term->op != OP_CAST && (term->op != OP_MUL || !is_integer(term->type)))
        return NULL;
    const Expr *key = key_of_term(finder, term->args[0]);
    return key || term->op == OP_CAST ? key : key_of_term(finder, term->args[1]);
}

static const Expr *key_of_terms(const KeyFinder *finder) {
    const Stage *stage = finder->stage;
    const Expr *shared = NULL;
    for (int k = 0; k < stage->values.count; k++) {
        MergedTerm merged = merged_term(finder->ir, stage, k);
        const Expr *key = has_neutral_arm(finder->ir, merged, 2)
                              ? key_of_condition(finder, merged.term->args[0])
                          : merged.term && merged.merge == OP_ADD ? key_of_term(finder, merged.term)
                                                                  : NULL;
        if (!key || (shared && key != shared))
            return NULL;
        shared = key;
    }
    return shared;
}

static const Expr *find_key(Plan *plan, const Stage *stage, int v) {
    Ir *ir = plan->program->ir;
    KeyFinder finder = {ir, stage, stage->variables.items[v].symbol, v, plan->program};
    const Expr *key = stage->condition ? key_of_condition(&finder, stage->condition) : NULL;
    key = key ? key : key_of_terms(&finder);
    return key && !reads_function(ir, key, stage->function) ? key : NULL;
}

Hazard why_not_scattered(Plan *plan, Stage *stage, int v) {
    Ir *ir = plan->program->ir;
    const Function *function = stage->function;
    if (function->role == SCH_ROLE_STATE || function->cycle || function->is_extern ||
        stage->update == SCH_PURE || stage->variables.items[v].position < 0 ||
        has_triangle(function) || !only_reads_its_target(ir, stage))
        return (Hazard){"that is not a pure variable of an update that reads only its own point",
                        "name the c of a sum such as f(c) += a(n) for n in 0..N if key(n) == c"};
    if (stage_plan(plan, stage)->first_directive || stage->guards.count)
        return (Hazard){"its loops have been changed", "give scatter first"};
    if (function->reaches_check || function->is_pinned || stage_has_effects(ir, stage))
        return (Hazard){"it has a checked, a print or a call", "move that to a Func of its own"};
    for (int other = 0; other < stage->variables.count; other++) {
        const Variable *variable = &stage->variables.items[other];
        if (is_dependent(variable) && (variables_in(ir, stage, variable->range.begin) |
                                       variables_in(ir, stage, variable->range.end)) >>
                                              v &
                                          1)
            return (Hazard){"a range depends on that variable", "put the range's limits in an if"};
    }
    if (!find_key(plan, stage, v))
        return (Hazard){"its terms do not plainly vanish unless that variable equals an integer",
                        "write the test as an if, and compare in i64, as in if i64(key(n)) == c"};
    return (Hazard){0};
}

static const Expr *point_of_key(Ir *ir, const Expr *key, Bounds bounds) {
    const Expr *value = raw_cast(ir, SCH_I64, key);
    if (!bounds.lo)
        return raw_cast(ir, TYPE_INDEX, value);
    // The first clamp makes it a safe index, and the second shows its limits to bounds inference.
    value = raw_clamp(ir, value, make_integer(ir, SCH_I64, -INDEX_LIMIT),
                      make_integer(ir, SCH_I64, INDEX_LIMIT));
    return raw_clamp(ir, raw_cast(ir, TYPE_INDEX, value), bounds.lo, bounds.hi);
}

void apply_scatter(Plan *plan, const Directive *directive) {
    Ir *ir = plan->program->ir;
    Stage *stage = find_stage(plan, directive->where, directive->stage);
    int v = find_loop(plan, stage_plan(plan, stage), directive->where, directive->loops.items[0]);
    Hazard obstacle = why_not_scattered(plan, stage, v);
    if (obstacle.note)
        fail(ir->arena, directive->where, "cannot scatter '%s' of %s\n  note: %s\n  help: %s",
             directive->loops.items[0], stage_name(ir->arena, stage), obstacle.note, obstacle.help);

    Rewriter replace = {.ir = ir, .form = REWRITE_RAW};
    map_put(ir->arena, &replace.done, stage->variables.items[v].symbol,
            point_of_key(ir, find_key(plan, stage, v), footprint_bounds(stage->footprint, v)));
    Draft draft = {.stage = *stage};
    draft.stage.variables.count = draft.stage.variables.capacity = 0;
    draft.stage.variables.items = NULL;
    draft.stage.is_derived = true;
    for (int other = 0; other < stage->variables.count; other++)
        if (other != v)
            add_stage_variable(ir, &draft, stage->variables.items[other],
                               footprint_bounds(stage->footprint, other));
    *stage = finish_stage(draft, stage->footprint.is_live);
    rewrite_stage(&replace, stage);
    map_put(ir->arena, &plan->stages, stage, NULL);
}
