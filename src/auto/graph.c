// Builds the graph of a schedule, and finds what the user has already decided.

#include "auto/graph.h"

#include "analysis/prepare.h"
#include "compile/request.h"

#include <math.h>
#include <string.h>

enum { UNKNOWN_EXTENT = 256, RANGE_SAMPLES = 16, SPARSE = 3 };

static Extent estimate_extent(const Graph *graph, Region footprint, int position) {
    Bounds bounds = footprint.bounds ? footprint.bounds[position] : (Bounds){0};
    if (!graph->slots || !bounds.lo || !bounds.hi)
        return (Extent){{0, UNKNOWN_EXTENT - 1}, .is_fixed = false};
    Span span = {evaluate_at(graph->slots, NULL, NULL, bounds.lo),
                 evaluate_at(graph->slots, NULL, NULL, bounds.hi)};
    bool stays[COUNT(graph->varied)];
    for (int i = 0; i < COUNT(stays); i++)
        stays[i] = graph->varied[i] && graph->scheduler->restriction < RESTRICT_TO_ROOT &&
                   span.lo <= span.hi &&
                   span.lo == evaluate_at(graph->varied[i], NULL, NULL, bounds.lo) &&
                   span.hi == evaluate_at(graph->varied[i], NULL, NULL, bounds.hi);
    span.hi = fmax(span.lo, span.hi);
    return (Extent){span, .is_fixed = stays[0], .is_guessed = stays[0] && !stays[1]};
}

// Ranges with both ends from data are taken to share out the whole, as a sparse matrix's rows do.
static void sample_ragged_range(const Graph *graph, Def *def, LoopAxis *axis) {
    double ranges = 1;
    for (int a = 0; a < def->axes.count; a++) {
        const LoopAxis *outer = &def->axes.items[a];
        if (!uses(graph->ir, axis->range.begin, outer->symbol) &&
            !uses(graph->ir, axis->range.end, outer->symbol))
            continue;
        def->sets_ragged_ranges |= axis_bit(a);
        ranges *= outer->trips;
    }
    bool is_partition = axis->range.begin->flags & axis->range.end->flags & HAS_LOAD;
    axis->trips =
        fmax(1, is_partition ? fmax(axis->trips / ranges, fmin(axis->trips, 4)) : axis->trips / 2);
}

// Sets the axis's trips where its range is not empty, and returns how often that is.
static double sample_range(const Graph *graph, Def *def, LoopAxis *axis) {
    if ((axis->range.begin->flags | axis->range.end->flags) & HAS_LOAD) {
        sample_ragged_range(graph, def, axis);
        return 1;
    }
    double values[MAX_AXES], total = 0, nonempty = 0;
    for (int sample = 0; sample < RANGE_SAMPLES; sample++) {
        for (int a = 0; a < def->axes.count; a++) { // a lattice, so that no two axes move together
            Span span = def->axes.items[a].extent.span;
            double position = ((sample * (6 * a + 1) + a) % RANGE_SAMPLES + 0.5) / RANGE_SAMPLES;
            values[a] = floor(span.lo + span_length(span) * position);
        }
        double trips = evaluate_at(graph->slots, def, values, axis->range.end) -
                       evaluate_at(graph->slots, def, values, axis->range.begin);
        total += fmax(0, trips);
        nonempty += trips > 0;
    }
    axis->trips = fmax(1, fmin(axis->trips, total / fmax(1, nonempty)));
    // A block would take the hull of its points' ranges, and the bins of a pool do not overlap.
    double begin = evaluate_at(graph->slots, def, values, axis->range.begin);
    for (int a = 0; a < def->axes.count; a++) {
        values[a]++;
        double step = evaluate_at(graph->slots, def, values, axis->range.begin) - begin;
        values[a]--;
        if (def->axes.items[a].is_pure && fabs(step) > fmax(2, axis->trips / 2))
            def->sets_ragged_ranges |= axis_bit(a);
    }
    return fmax(1, nonempty) / RANGE_SAMPLES;
}

static bool is_users(const Graph *graph, const Directive *directive) {
    const Scheduler *scheduler = graph->scheduler;
    uintptr_t offset = (uintptr_t)directive - (uintptr_t)scheduler->schedule->directives.items;
    return directive && offset < (size_t)scheduler->user_directives * sizeof *directive;
}

// Definitions share them, so that inlining a pointwise Func makes no new expressions.
static const Expr *axis_symbol(Graph *graph, int axis) {
    if (!graph->axis_symbols[axis])
        graph->axis_symbols[axis] = make_variable(graph->ir, format(graph->arena, "axis%d", axis),
                                                  1, interval_of_indices());
    return graph->axis_symbols[axis];
}

static Def *new_def(Graph *graph, Node *node, StagePlan *plan, Plan *whole) {
    Stage *stage = plan->stage;
    Def *def = NEW(graph->arena, Def);
    *def = (Def){.node = node,
                 .stage = stage,
                 .name = stage_name(graph->arena, stage),
                 .points = 1,
                 .block = plain_block(),
                 .chunk_axis = NO_AXIS};
    def->is_claimed = is_users(graph, plan->first_directive) || plan->transforms.count ||
                      strchr(node->name, '.'); // a helper of rfactor's
    def->loops = loop_names(graph->arena, plan);
    for (int i = 0; i < plan->loops.count; i++)
        def->is_claimed |= plan->loops.items[i]->kind_directive != NULL;
    const Op *merges = find_stage_merges(whole, plan);
    def->can_regroup = merges;
    for (int k = 0; merges && k < stage->values.count; k++) {
        Type type = stage->values.items[k]->type;
        def->can_regroup &= (whole->math != SCH_MATH_STRICT || !is_float(type)) &&
                            !regrouping_hazard(merges[k], type, false).note;
    }

    def->can_sum_in_lanes =
        def->can_regroup && !(addressing_variables(graph->ir, stage) & plan->ordered);
    for (int d = 0; d < stage->indices.count; d++)
        def->can_sum_in_lanes &= !(stage->indices.items[d]->flags & HAS_LOAD);

    // As in lowering, the variables are known to be small, so that indices fold.
    Rewriter folder = {.ir = graph->ir, .form = REWRITE_FOLDING_ALL};
    for (int v = 0; v < stage->variables.count; v++) {
        const Variable *variable = &stage->variables.items[v];
        const char *name = variable->symbol->symbol->name;
        LoopAxis axis = {.name = name,
                         .symbol = axis_symbol(graph, v),
                         .extent = estimate_extent(graph, stage->footprint, v),
                         .dimension = variable->position,
                         .is_pure = variable->position >= 0,
                         .is_free = !(plan->ordered >> v & 1),
                         .is_dependent = is_dependent(variable) && graph->slots};
        // A window of one tap is no window.
        bool is_single = !axis.is_pure && !is_dependent(variable) && axis.extent.is_fixed &&
                         !axis.extent.is_guessed && span_length(axis.extent.span) == 1 &&
                         !(addressing_variables(graph->ir, stage) >> v & 1);
        map_put(graph->arena, &folder.done, variable->symbol,
                is_single ? index_constant(graph->ir, (int64_t)axis.extent.span.lo) : axis.symbol);
        axis.counts_parts = axis.is_pure && axis.dimension == part_dimension(node);
        axis.trips = span_length(axis.extent.span);
        axis.probe = floor(axis.extent.span.lo + axis.trips / 3);
        if (axis.is_dependent) {
            axis.range = (Range){rewrite(&folder, variable->range.begin),
                                 rewrite(&folder, variable->range.end)};
            def->points *= sample_range(graph, def, &axis);
            axis.extent.is_fixed = false;
        }
        def->points *= axis.trips;
        APPEND(graph->arena, &def->axes, axis);
    }

    ExprList roots = {0};
    for (int d = 0; d < stage->indices.count; d++)
        APPEND(graph->arena, &roots, rewrite(&folder, stage->indices.items[d]));
    for (int k = 0; k < stage->values.count; k++)
        APPEND(graph->arena, &roots, rewrite(&folder, stage->values.items[k]));
    if (stage->condition)
        APPEND(graph->arena, &roots, rewrite(&folder, stage->condition));
    def->body = make_body(graph, def, roots);
    for (int d = 0; d < node->rank; d++)
        for (int a = 0; a < def->axes.count; a++) {
            const Coordinate *coordinate = def->body.write.coordinates[d];
            if (!def->axes.items[a].is_pure && !coordinate->is_opaque && coordinate->uses >> a & 1)
                def->axes.items[a].dimension = d;
        }
    link_reads(graph, def, true);
    find_trimmed_taps(graph, def, plan->margins);
    return def;
}

static Node *new_node(Graph *graph, Function *function) {
    Node *node = graph->by_id[function->id] = NEW(graph->arena, Node);
    *node = (Node){.function = function,
                   .name = function->name,
                   .helper_kind = helper_kind_of(graph->scheduler, function->name),
                   .position = graph->nodes.count,
                   .rank = function->rank,
                   .points = 1};
    for (int k = 0; k < function->members.count; k++)
        node->bytes += type_bits(function->members.items[k]->type) / 8;
    for (int d = 0; d < node->rank; d++) {
        node->dims[d] = estimate_extent(graph, function->stored, d);
        node->points *= span_length(node->dims[d].span);
        node->order[d] = d;
    }
    graph->callers_bytes += is_intermediate(node) ? 0 : node_bytes(node);
    return node;
}

// Its loops and its storage are those of one step, which that dimension counts.
static void plan_one_step(Node *node, int dimension) {
    Span *steps = &node->dims[dimension].span;
    node->is_per_step = node->stays_at_root = true;
    node->is_nested = node->is_claimed = false;
    steps->lo = steps->hi = floor((steps->lo + steps->hi) / 2);
    for (int k = 0; k < node->defs.count; k++) {
        for (int a = 0; a < node->defs.items[k]->axes.count; a++) {
            LoopAxis *axis = &node->defs.items[k]->axes.items[a];
            if (axis->is_pure && axis->dimension == dimension) {
                axis->extent = (Extent){*steps, .is_fixed = false};
                axis->trips = 1;
            }
        }
    }
}

static void define_node(Graph *graph, Node *node, Plan *plan) {
    const Function *function = node->function;
    for (int k = 0; k < function->stages.count; k++)
        APPEND(graph->arena, &node->defs,
               new_def(graph, node, stage_plan(plan, function->stages.items[k]), plan));

    const FunctionPlan *own = function_plan(plan, function);
    node->stays_at_root =
        function->is_pinned || has_triangle(function) || node->helper_kind == HELPER_CHUNK_TASKS ||
        node->helper_kind == HELPER_WRITTEN_BACK || node->helper_kind == HELPER_PARTIAL;
    node->is_placed = own->compute;
    node->is_placed_by_user = is_users(graph, own->compute);
    node->is_nested = own->compute && (own->compute->kind == DIRECTIVE_COMPUTE_AT ||
                                       own->compute->kind == DIRECTIVE_INLINE);
    node->is_claimed = own->compute || own->first_storage_directive;
    for (int k = 0; k < node->defs.count; k++)
        node->is_claimed |= node->defs.items[k]->is_claimed;
    bool is_inlined = own->compute ? own->compute->kind == DIRECTIVE_INLINE : function->cycle != 0;
    node->must_inline = is_inlined && !has_updates(function);
    node->is_claimed |= function->is_passed;
    if (function->is_extern && node->defs.count)
        LAST(node->defs)->is_claimed = true;
    const int *steps = map_get_name(&graph->scheduler->per_step_sums, node->name);
    if (steps) {
        plan_one_step(node, *steps);
        return;
    }
    // The other loops of a cycle are left to recurrences.c.
    for (int k = 0; function->cycle && has_updates(function) && k < node->defs.count; k++)
        node->is_claimed = node->is_placed = node->defs.items[k]->is_claimed = true;
}

static bool uses_parameter(const Graph *graph, const Function *function) {
    Map seen = {0};
    for (int k = 0; k < function->stages.count; k++)
        collect_in_stage(graph->ir, function->stages.items[k], OP_SYMBOL, &seen);
    for (int i = 0; i < graph->program->algorithm->scalars.count; i++) {
        const Term *term = graph->program->algorithm->scalars.items[i];
        const Scalar *scalar = map_get(&graph->program->scalars, term);
        if (term->kind == TERM_PARAM &&
            (map_get(&seen, scalar->value) || (scalar->index && map_get(&seen, scalar->index))))
            return true;
    }
    return false;
}

// A Func of no input at all is among them only if one of the others reads it.
static void find_constant_funcs(Graph *graph) {
    bool *is_steady = NEW_ARRAY(graph->arena, bool, graph->program->functions.count);
    for (int i = 0; i < graph->nodes.count; i++) {
        Node *node = graph->nodes.items[i];
        const Function *function = node->function;
        FunctionList producers = producers_of(graph->program, function);
        bool steady =
            function->is_const ||
            (is_intermediate(node) && !node->is_claimed &&
             (!node->helper_kind || node->helper_kind == HELPER_COPY) && !function->cycle &&
             !function->is_pinned && !function->reaches_check && !uses_parameter(graph, function));
        bool has_input = function->is_const;
        for (int j = 0; j < producers.count; j++) {
            steady &= is_steady[producers.items[j]->id];
            has_input |= graph->by_id[producers.items[j]->id]->is_constant;
        }
        is_steady[function->id] = steady;
        node->is_constant = steady && has_input;
    }
    for (int i = graph->nodes.count; i-- > 0;) {
        Node *node = graph->nodes.items[i];
        for (int u = 0; u < node->users.count; u++)
            node->is_constant |= node->users.items[u]->node->is_constant;
        node->stays_at_root |= node->is_constant;
    }
}

// How many different points of the node the definition reads.
static double points_read(const Graph *graph, const Def *user, const Node *node) {
    VariableSet used = 0;
    for (int i = 0; i < user->body.reads.count; i++)
        used |= user->body.reads.items[i].node == node ? user->body.reads.items[i].uses : 0;
    double points = user->points;
    bool is_narrowed = user->node->is_sparse && !(~used & (axis_bit(user->node->rank) - 1));
    for (int a = 0; a < user->axes.count; a++) {
        const LoopAxis *axis = &user->axes.items[a];
        points /= used >> a & 1 ? 1 : axis->trips;
        is_narrowed |= used >> a & 1 && axis->is_dependent;
        for (int b = 0; used >> a & 1 && axis->is_dependent && b < a; b++)
            if (!(used >> b & 1) &&
                (uses(graph->ir, axis->range.begin, user->axes.items[b].symbol) ||
                 uses(graph->ir, axis->range.end, user->axes.items[b].symbol)))
                return node->points;
    }
    return is_narrowed && __builtin_popcountll(used) >= node->rank ? points : node->points;
}

// The box of a Func such as f(chunk, j) is mostly empty: each chunk needs only its own part of j.
// So is that of one which is read along a band. Computed in tiles, they cost only what is read.
static void discount_empty_parts(const Graph *graph, Node *node) {
    double read = 0;
    for (int u = 0; u < node->users.count; u++) {
        if (node->helper_kind == HELPER_PER_CHUNK && node->users.items[u]->points < node->points)
            node->defs.items[0]->points = node->points = node->users.items[u]->points;
        read = fmax(read, points_read(graph, node->users.items[u], node));
    }
    node->is_sparse = is_intermediate(node) && node->helper_kind != HELPER_PER_CHUNK && read > 0 &&
                      SPARSE * read < node->points;
    for (int k = 0; node->is_sparse && k < node->defs.count; k++)
        node->defs.items[k]->points *= read / node->points;
    node->points = node->is_sparse ? read : node->points;
}

Graph *build_graph(Scheduler *scheduler) {
    Arena *arena = scheduler->arena;
    Graph *graph = NEW(arena, Graph);
    *graph = (Graph){.scheduler = scheduler, .arena = arena, .ir = NEW(arena, Ir)};
    graph->ir->arena = arena;
    const SchOptions *options = &scheduler->options;
    Program *program = graph->program = prepare_program(graph->ir, scheduler->schedule->algorithm,
                                                        options, scheduler->machine.target.has_fma);
    FootprintProgram footprints = infer_footprints(program, arena);
    Plan *plan = graph->plan =
        make_plan(program, scheduler->schedule, options,
                  &(Cpu){.name = options->target, .target = scheduler->machine.target});
    graph->slots = estimate_slots(scheduler, program, &footprints, AS_ESTIMATED);
    graph->short_sizes = write_short_sizes(scheduler, program);
    graph->varied[0] = estimate_slots(scheduler, program, &footprints, BUT_FOR_SHORT_SIZES);
    graph->varied[1] = graph->short_sizes
                           ? estimate_slots(scheduler, program, &footprints, ALL_VARIED)
                           : graph->varied[0];

    graph->by_id = NEW_ARRAY(arena, Node *, program->functions.count);
    for (int i = 0; i < program->order.count; i++)
        if (program->order.items[i]->is_needed && !program->order.items[i]->is_check_pass &&
            !program->order.items[i]->is_host) {
            Node *node = new_node(graph, program->order.items[i]);
            APPEND(arena, &graph->nodes, node);
        }
    for (int i = 0; i < graph->nodes.count; i++)
        define_node(graph, graph->nodes.items[i], plan);
    respect_given_directives(graph);
    find_constant_funcs(graph);
    for (int i = graph->nodes.count; i-- > 0;)
        discount_empty_parts(graph, graph->nodes.items[i]);
    return graph;
}

Node *find_node(const Graph *graph, const char *name) {
    const Function *function = map_get_name(&graph->program->functions_by_name, name);
    return function ? graph->by_id[function->id] : NULL;
}

bool is_restricted(const Graph *graph, const Node *node, Restriction restriction) {
    return restriction_of(graph->scheduler, node->name) >= restriction;
}

double summed_trips(const Def *def) {
    double trips = 1;
    for (int a = 0; a < def->axes.count; a++)
        trips *= is_summed(&def->axes.items[a]) ? def->axes.items[a].trips : 1;
    return trips;
}

bool has_natural_order(const Node *node) {
    for (int d = 0; d < node->rank; d++)
        if (node->order[d] != d)
            return false;
    return true;
}

bool is_scanned(const Node *node) {
    const Def *update = LAST(node->defs);
    bool is = false;
    for (int a = 0; a < update->axes.count; a++)
        is |= !update->axes.items[a].is_free && update->axes.items[a].dimension >= 0;
    return is;
}
