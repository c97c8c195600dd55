// coarsen: takes a long window in blocks, which neighbouring windows share. Given again and again,
// it leaves a number of terms that grows with the logarithm of the window's length.
//
//     f(x) += a(x + j) for j in 0..20    =>    g(x) += a(x + j) for j in 0..8
//                                              g_rest(x) += a(x + 16 + j) for j in 0..4
//                                              f(x) = g_rest(x)
//                                              f(x) += g(x + 8 * j) for j in 0..2
//
// No term is ever taken out of a sum again, so floats are only regrouped.

#include "algo/translate.h"
#include "analysis/derived.h"
#include "schedule/rewrites/separate.h"

Hazard why_not_coarsened(Plan *plan, Stage *stage, Separation *how) {
    const Function *function = stage->function;
    Hazard obstacle = why_not_separated(plan, stage, how);
    if (obstacle.note)
        return obstacle;
    if (stage->variables.count != function->rank + 1 || how->weight || how->stride != 1)
        return (Hazard){"its window has another variable, a weight or a stride",
                        "give separate first, or leave it as it is"};
    if (function->stages.count != 2 || function->cycle || function->role == SCH_ROLE_STATE ||
        stage_plan(plan, function->stages.items[0])->first_directive ||
        stage_has_effects(plan->program->ir, stage))
        return (Hazard){"it is not the one update of an ordinary Func that has had no directive",
                        "make the window a Func of its own, and give coarsen first"};
    return (Hazard){0};
}

typedef struct Coarsening {
    Plan *plan;
    Stage *window;
    Separation how;
    const Op *merges;
} Coarsening;

// Of a new Func, which reaches `extension` steps of the tap further than the old one.
static Draft draft_points(const Coarsening *c, const Stage *like, const Expr *extension,
                          Rewriter *replace) {
    Ir *ir = c->plan->program->ir;
    Draft draft = {.stage.where = like->where};
    for (int d = 0; d < like->function->rank; d++) {
        Variable variable = c->window->variables.items[d];
        const Expr *old = variable.symbol;
        variable.symbol = stage_variable(ir, old->symbol->name);
        Bounds box = footprint_bounds(like->footprint, d);
        const Expr **end = c->how.dilation > 0 ? &box.hi : &box.lo;
        if (d == c->how.dimension && box.lo)
            *end = index_combine(ir, *end, 1, extension, c->how.dilation);
        APPEND(ir->arena, &draft.stage.indices, add_stage_variable(ir, &draft, variable, box));
        map_put(ir->arena, &replace->done, old, variable.symbol);
    }
    return draft;
}

// The tap, as a variable from 0 to `count`.
static const Expr *add_tap(const Coarsening *c, Draft *draft, const Expr *count) {
    Ir *ir = c->plan->program->ir;
    const Expr *zero = index_constant(ir, 0);
    Variable tap = {stage_variable(ir, c->window->variables.items[c->how.tap].symbol->symbol->name),
                    .position = -1, .range = {zero, count}};
    return add_stage_variable(ir, draft, tap, (Bounds){zero, index_offset(ir, count, -1)});
}

// A Func that merges `count` of the window's terms, from the one whose tap is `first`.
static const Function *add_part(const Coarsening *c, Directive named, const Stage *like,
                                const Expr *first, const Expr *count, const Expr *extension) {
    Program *program = c->plan->program;
    Ir *ir = program->ir;
    const Stage *window = c->window;
    check_new_func_name(c->plan, &named);
    Function *part = add_derived_function(program, named.new_func, named.where,
                                          window->function->rank, window->function);
    Rewriter replace = {.ir = ir, .form = REWRITE_RAW};
    Draft start = draft_points(c, like, extension, &replace);
    for (int k = 0; k < window->values.count; k++)
        APPEND(ir->arena, &start.stage.values,
               reduction_identity(ir, c->merges[k], window->values.items[k]->type));
    add_derived_stage(program, part, finish_stage(start, like->footprint.is_live));

    Draft update = draft_points(c, window, extension, &replace);
    ExprList at = update.stage.indices;
    const Expr *tap = index_add(ir, first, add_tap(c, &update, count));
    const Expr *point = window->variables.items[c->how.dimension].symbol;
    map_put(ir->arena, &replace.done, point,
            index_combine(ir, rewrite(&replace, point), 1, tap, c->how.dilation));
    for (int k = 0; k < window->values.count; k++)
        map_put(ir->arena, &replace.done, stage_target(ir, window, k),
                make_load(ir, part->members.items[k], at.items, at.count));
    for (int k = 0; k < window->values.count; k++)
        APPEND(ir->arena, &update.stage.values, rewrite(&replace, c->how.values.items[k]));
    update.stage.condition = c->how.condition ? rewrite(&replace, c->how.condition) : NULL;
    // Only the window's own update reads the blocks, but the rest is read even if that never runs.
    update.stage.is_derived = like != window && (window->is_derived || count->range.lo < 1);
    update.stage.has_narrowed_footprints = window->has_narrowed_footprints;
    add_derived_stage(program, part, finish_stage(update, window->footprint.is_live));
    return part;
}

static void merge_blocks(const Coarsening *c, const Function *blocks, const Expr *count,
                         int64_t size) {
    Ir *ir = c->plan->program->ir;
    Stage *window = c->window;
    int rank = window->function->rank;
    Draft draft = {.stage = {.function = window->function,
                             .update = window->update,
                             .where = window->where,
                             .indices = window->indices,
                             .is_derived = window->is_derived || count->range.lo < 1}};
    for (int d = 0; d < rank; d++)
        add_stage_variable(ir, &draft, window->variables.items[d],
                           footprint_bounds(window->footprint, d));
    const Expr **at = COPY_ARRAY(ir->arena, const Expr *, window->indices.items, rank);
    at[c->how.dimension] = index_combine(ir, at[c->how.dimension], 1, add_tap(c, &draft, count),
                                         size * c->how.dilation);
    for (int k = 0; k < window->values.count; k++)
        APPEND(ir->arena, &draft.stage.values,
               raw_binary(ir, c->merges[k], make_load(ir, blocks->members.items[k], at, rank),
                          stage_target(ir, window, k)));
    *window = finish_stage(draft, window->footprint.is_live);
    map_put(ir->arena, &c->plan->stages, window, NULL);
}

void apply_coarsen(Plan *plan, const Directive *directive) {
    enum { LARGEST_BLOCK = 1 << 16, LONGEST_STEP = 1 << 30 };
    Ir *ir = plan->program->ir;
    Stage *window = find_stage(plan, directive->where, directive->stage);
    Coarsening c = {plan, window,
                    .how.tap = find_loop(plan, stage_plan(plan, window), directive->where,
                                         directive->loops.items[0])};
    int64_t size = evaluate_factor(plan, directive->factors[0], directive);
    Hazard obstacle = why_not_coarsened(plan, window, &c.how);
    if (!obstacle.note && (size > LARGEST_BLOCK || c.how.dilation > LONGEST_STEP / size ||
                           c.how.dilation < -LONGEST_STEP / size))
        obstacle = (Hazard){"its blocks would be too long", "give a smaller size"};
    if (obstacle.note)
        fail(ir->arena, directive->where, "cannot coarsen '%s' of %s\n  note: %s\n  help: %s",
             directive->loops.items[0], stage_name(ir->arena, window), obstacle.note,
             obstacle.help);
    c.merges = stage_plan(plan, window)->merges;

    Range taps = window->variables.items[c.how.tap].range;
    const Expr *begin = fold(ir, taps.begin), *zero = index_constant(ir, 0),
               *block = index_constant(ir, size);
    const Expr *length = index_max(ir, index_sub(ir, fold(ir, taps.end), begin), zero);
    const Expr *count = index_div(ir, length, block), *covered = index_scale(ir, count, size);
    const Function *blocks =
        add_part(&c, *directive, window, begin, block, index_offset(ir, covered, -size));

    Stage *start = window->function->stages.items[0];
    Directive named = *directive;
    named.new_func = format(ir->arena, "%s_rest", directive->new_func);
    const Function *rest = add_part(&c, named, start, index_add(ir, begin, covered),
                                    index_mod(ir, length, block), zero);
    for (int k = 0; k < start->values.count; k++)
        start->values.items[k] = raw_binary(
            ir, c.merges[k],
            make_load(ir, rest->members.items[k], start->indices.items, start->indices.count),
            start->values.items[k]);
    merge_blocks(&c, blocks, count, size);
}
