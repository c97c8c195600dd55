// winograd: finds two results of a filter of three taps with four products, where the formula takes
// six. Along two axes that is 16 for 36. This is Winograd's minimal filter F(2, 3):
//
//     m0 = (d0 - d2) * w0                    m2 = (d2 - d1) * (w0 - w1 + w2) / 2
//     m1 = (d1 + d2) * (w0 + w1 + w2) / 2    m3 = (d1 - d3) * w2
//     y0 = m0 + m1 + m2                      y1 = m1 - m2 - m3
//
// Each m is summed over the channels before the results are formed. Integers have weights twice as
// large, and halve their results. Since y0 never meets d3, nor y1 d0, a tile that is half outside
// the Func's box may read anything in their place.

#include "schedule/rewrites/winograd.h"

#include "algo/translate.h"
#include "analysis/derived.h"
#include "analysis/value_ranges.h"

enum { RESULTS = 2, PRODUCTS = 4 }; // along one axis of a tile

// Legality

static bool find_point(Ir *ir, const Stage *stage, ExprList factors, Separation *axis) {
    const Expr *tap = stage->variables.items[axis->tap].symbol;
    for (int d = 0; d < stage->function->rank; d++) {
        for (int dilation = 1; dilation >= -1; dilation -= 2) {
            *axis = (Separation){axis->tap, d, .stride = 1, .dilation = dilation};
            for (int i = 0; i < factors.count; i++)
                if (uses(ir, factors.items[i], tap) &&
                    moves_with_window(ir, stage, axis, factors.items[i]))
                    return true;
        }
    }
    return false;
}

static bool find_operands(Ir *ir, const Stage *stage, Convolution *how) {
    ExprList factors = factors_of_term(ir, stage);
    VariableSet points = 0;
    for (int i = 0; i < how->count; i++) {
        if (!find_point(ir, stage, factors, &how->axes[i]))
            return false;
        points |= (VariableSet)1 << how->axes[i].dimension;
    }
    how->input = how->weight = NULL;
    for (int i = 0; i < factors.count; i++) {
        const Expr *factor = factors.items[i];
        const Expr **side = variables_in(ir, stage, factor) & points ? &how->input : &how->weight;
        *side = *side ? raw_binary(ir, OP_MUL, *side, factor) : factor;
    }
    bool is_found = how->weight && how->input && __builtin_popcountll(points) == how->count;
    for (int i = 0; is_found && i < how->count; i++)
        is_found = moves_with_window(ir, stage, &how->axes[i], how->input);
    return is_found;
}

static Hazard why_not_exact(Plan *plan, const Stage *stage, int doublings) {
    Type type = stage->values.items[0]->type;
    if (is_half(type) || type == SCH_BOOL)
        return (Hazard){"its sum is not of integers, f32 or f64", "sum in a wider type"};
    if (is_float(type))
        return plan->math == SCH_MATH_FAST
                   ? (Hazard){0}
                   : (Hazard){"sums and differences of floats would replace their products",
                              "use the fast math mode"};
    if (!plan->has_factors) // a size may yet be set
        return (Hazard){0};
    Interval sums = has_value_range(plan->program->ir, stage->function)
                        ? working_range(plan->program, stage->function)
                        : interval_of_type(type);
    return interval_contains(interval_of_type(type),
                             (Interval){sums.lo * (1 << doublings), sums.hi * (1 << doublings)})
               ? (Hazard){0}
               : (Hazard){"its type is not proved to have a spare bit for each of those variables",
                          "have a fixed and smaller number of channels, or sum in a wider type"};
}

Hazard why_not_winograd(Plan *plan, Stage *stage, Convolution *how) {
    Ir *ir = plan->program->ir;
    const Function *function = stage->function;
    if (function->role == SCH_ROLE_STATE || function->stages.count != 2 || function->cycle ||
        function->is_extern || !keeps_to_its_point(ir, function) || stage->condition)
        return (Hazard){"it is not the one update of a sum at each point, with no if",
                        "put the padding in a Func of its own"};
    if (function->reaches_check || function->is_pinned || stage_has_effects(ir, stage))
        return (Hazard){"it has a checked, a print or a call", "put that in a Func of its own"};
    if (stage_plan(plan, function->stages.items[0])->first_directive ||
        stage_plan(plan, stage)->first_directive || stage->guards.count || stage->is_derived)
        return (Hazard){"its loops have been changed", "give winograd first"};
    if (stage->variables.count > SCH_MAX_RANK)
        return (Hazard){"it has too many variables", "leave it as it is"};
    for (int v = function->rank; v < stage->variables.count; v++)
        if (is_dependent(&stage->variables.items[v]))
            return (Hazard){"a range of it is not fixed", "pad its input instead"};
    for (int i = 0; i < how->count; i++) {
        Range taps = stage->variables.items[how->axes[i].tap].range;
        const Expr *length = how->axes[i].tap < function->rank
                                 ? index_constant(ir, 0)
                                 : index_sub(ir, fold(ir, taps.end), fold(ir, taps.begin));
        if ((plan->has_factors || is_constant(length)) && !is_constant_value(length, WINOGRAD_TAPS))
            return (Hazard){"each of those must be a reduction variable with three values",
                            "name the taps of the filter, as in f.update(0).winograd(g, j, i)"};
    }
    if (!find_operands(ir, stage, how))
        return (Hazard){"its term is not an input, as a(y + j) is, times a weight without y",
                        "leave out a variable that has a stride or a dilation"};
    return why_not_exact(plan, stage, how->count);
}

// The new Funcs

// One of them, while it is being written. Its first variables are `places`, one for each axis.
typedef struct Part {
    Plan *plan;
    Ir *ir;
    const Convolution *how;
    const Stage *sum;
    Draft draft;
    const Expr *places[MOST_WINOGRAD_AXES];
    const Expr *own[SCH_MAX_RANK]; // for each variable of the sum, or NULL; a point's counts tiles
    const Function *products;
} Part;

static int axis_at(const Convolution *how, int variable) {
    for (int i = 0; i < how->count; i++)
        if (how->axes[i].dimension == variable || how->axes[i].tap == variable)
            return i;
    return -1;
}

// It has `extent` places along each axis, and then those of the sum's variables, but for the taps.
// The `summed` ones keep their ranges. `like` is the stage whose footprint bounds them.
static Part start_part(Part part, const Stage *like, int extent, VariableSet pure,
                       VariableSet summed) {
    Ir *ir = part.ir;
    const Stage *sum = part.sum;
    part.draft.stage.where = like->where;
    ExprList *indices = &part.draft.stage.indices;
    for (int i = 0; i < part.how->count; i++) {
        const char *name = sum->variables.items[part.how->axes[i].tap].symbol->symbol->name;
        part.places[i] =
            add_stage_variable(ir, &part.draft, (Variable){stage_variable(ir, name), .position = i},
                               (Bounds){index_constant(ir, 0), index_constant(ir, extent - 1)});
        APPEND(ir->arena, indices, part.places[i]);
    }
    for (int v = 0; v < sum->variables.count; v++) {
        bool is_point = axis_at(part.how, v) >= 0, is_pure = pure >> v & 1;
        if (!((pure | summed) >> v & 1) || (is_point && v >= sum->function->rank))
            continue;
        Variable variable =
            is_pure ? (Variable){.position = indices->count} : sum->variables.items[v];
        variable.symbol = stage_variable(ir, sum->variables.items[v].symbol->symbol->name);
        Bounds bounds = footprint_bounds(like->footprint, v);
        if (is_point && bounds.lo)
            bounds = (Bounds){index_div(ir, bounds.lo, index_constant(ir, RESULTS)),
                              index_div(ir, bounds.hi, index_constant(ir, RESULTS))};
        part.own[v] = add_stage_variable(ir, &part.draft, variable, bounds);
        if (is_pure)
            APPEND(ir->arena, indices, part.own[v]);
    }
    return part;
}

// A read of a new Func of those variables.
static const Expr *read_part(const Part *part, const Function *function, const Expr *const *places,
                             VariableSet variables) {
    const Expr *indices[SCH_MAX_RANK];
    int count = 0;
    for (int i = 0; i < part->how->count; i++)
        indices[count++] = places[i];
    for (int v = 0; v < part->sum->variables.count; v++)
        if (variables >> v & 1 && part->own[v])
            indices[count++] = part->own[v];
    return make_load(part->ir, function->members.items[0], indices, count);
}

// The operand at those steps from the start of the filter, or of a tile's window.
static const Expr *operand_at(const Part *part, const Expr *operand, const int *steps) {
    Ir *ir = part->ir;
    const Stage *sum = part->sum;
    Rewriter replace = {.ir = ir, .form = REWRITE_RAW};
    for (int v = 0; v < sum->variables.count; v++)
        if (part->own[v] && axis_at(part->how, v) < 0)
            map_put(ir->arena, &replace.done, sum->variables.items[v].symbol, part->own[v]);
    for (int i = 0; i < part->how->count; i++) {
        const Separation *axis = &part->how->axes[i];
        const Variable *tap = &sum->variables.items[axis->tap];
        const Expr *tile = part->own[axis->dimension];
        int step = tile ? 0 : steps[i];
        map_put(ir->arena, &replace.done, tap->symbol,
                index_offset(ir, fold(ir, tap->range.begin),
                             axis->dilation > 0 ? step : WINOGRAD_TAPS - 1 - step));
        if (!tile)
            continue;
        const Expr *point = index_offset(ir, index_scale(ir, tile, RESULTS), steps[i]);
        Bounds box = footprint_bounds(sum->footprint, axis->dimension);
        const Expr *two = index_constant(ir, RESULTS);
        if (box.lo && steps[i] == 0 && !is_constant_value(index_mod(ir, box.lo, two), 0))
            point = index_max(ir, point, box.lo);
        if (box.lo && steps[i] == PRODUCTS - 1 && !is_constant_value(index_mod(ir, box.hi, two), 1))
            point = index_min(ir, point, index_offset(ir, box.hi, WINOGRAD_TAPS - 1));
        map_put(ir->arena, &replace.done, sum->variables.items[axis->dimension].symbol, point);
    }
    return rewrite(&replace, operand);
}

// Along one axis, each place is a sum of some values with these factors.
typedef struct Matrix {
    int places, values;
    int factors[PRODUCTS][PRODUCTS];
    bool is_doubled;
} Matrix;

static const Matrix of_inputs = {
    PRODUCTS, PRODUCTS, {{1, 0, -1, 0}, {0, 1, 1, 0}, {0, -1, 1, 0}, {0, 1, 0, -1}}, false};
static const Matrix of_weights = {
    PRODUCTS, WINOGRAD_TAPS, {{2, 0, 0}, {1, 1, 1}, {1, -1, 1}, {0, 0, 2}}, true};
static const Matrix of_products = {RESULTS, PRODUCTS, {{1, 1, 1, 0}, {0, 1, -1, -1}}, false};

static const Expr *combine(Ir *ir, const Matrix *matrix, int place, const Expr *const *values) {
    const int *factors = matrix->factors[place];
    const Expr *total = NULL;
    for (int sign = 1; sign >= -1; sign -= 2)
        for (int k = 0; k < matrix->values; k++)
            for (int n = 0; n < sign * factors[k]; n++)
                total = total ? raw_binary(ir, sign > 0 ? OP_ADD : OP_SUB, total, values[k])
                              : values[k];
    return matrix->is_doubled && is_float(total->type)
               ? raw_binary(ir, OP_MUL, total, make_float(ir, total->type, 0.5))
               : total;
}

// Along the axes from `axis` on. Without an operand, the values are the sums of products.
static const Expr *transformed(const Part *part, const Matrix *matrix, const Expr *operand,
                               int axis, int *steps) {
    Ir *ir = part->ir;
    if (axis == part->how->count || axis == MOST_WINOGRAD_AXES) {
        const Expr *places[MOST_WINOGRAD_AXES];
        for (int i = 0; i < axis; i++)
            places[i] = index_constant(ir, steps[i]);
        return operand ? operand_at(part, operand, steps)
                       : read_part(part, part->products, places, ~(VariableSet)0);
    }
    const Expr *values[PRODUCTS];
    for (steps[axis] = 0; steps[axis] < matrix->values; steps[axis]++)
        values[steps[axis]] = transformed(part, matrix, operand, axis + 1, steps);
    const Expr *chosen = combine(ir, matrix, matrix->places - 1, values);
    for (int place = matrix->places - 1; place-- > 0;)
        chosen =
            raw_select(ir, make_binary(ir, OP_EQ, part->places[axis], index_constant(ir, place)),
                       combine(ir, matrix, place, values), chosen);
    return chosen;
}

static Function *add_part(const Part *part, const Directive *directive, const char *suffix) {
    Directive named = *directive;
    named.new_func = format(part->ir->arena, "%s%s", directive->new_func, suffix);
    check_new_func_name(part->plan, &named);
    return add_derived_function(part->plan->program, named.new_func, directive->where,
                                part->draft.stage.indices.count, part->sum->function);
}

static void define_part(Part *part, Function *function, const Stage *like, const Expr *value) {
    APPEND(part->ir->arena, &part->draft.stage.values, value);
    add_derived_stage(part->plan->program, function,
                      finish_stage(part->draft, like->footprint.is_live));
}

// Integers that allow it are stored in 16 bits, which dot products take.
static const Function *add_operand(Part blank, const Directive *directive, const char *suffix,
                                   const Matrix *matrix, const Expr *operand) {
    Ir *ir = blank.ir;
    const Stage *sum = blank.sum;
    Part part = start_part(blank, sum, PRODUCTS, variables_in(ir, sum, operand), 0);
    part.draft.stage.has_narrowed_footprints = sum->has_narrowed_footprints;
    const Expr *value = transformed(&part, matrix, operand, 0, (int[MOST_WINOGRAD_AXES]){0});
    if (is_integer(value->type) && type_bits(value->type) > 16 &&
        interval_contains(interval_of_type(SCH_I16), value_range(blank.plan->program, value)))
        value = raw_cast(ir, SCH_I16, value);
    Function *function = add_part(&part, directive, suffix);
    define_part(&part, function, sum, value);
    return function;
}

static const Function *add_products(Part blank, const Directive *directive) {
    Ir *ir = blank.ir;
    const Stage *sum = blank.sum, *start = sum->function->stages.items[0];
    const Expr *operands[] = {blank.how->input, blank.how->weight};
    const Function *sides[] = {add_operand(blank, directive, "_inputs", &of_inputs, operands[0]),
                               add_operand(blank, directive, "_weights", &of_weights, operands[1])};
    Type type = sum->values.items[0]->type;
    VariableSet summed = reduction_variables(sum), pure = addressing_variables(ir, sum);
    Part first = start_part(blank, start, PRODUCTS, pure, 0);
    Function *products = add_part(&first, directive, "");
    define_part(&first, products, start, reduction_identity(ir, OP_ADD, type));

    Part update = start_part(blank, sum, PRODUCTS, pure, summed);
    const Expr *terms[] = {NULL, NULL, read_part(&update, products, update.places, pure)};
    for (int side = 0; side < COUNT(sides); side++) {
        terms[side] =
            read_part(&update, sides[side], update.places, variables_in(ir, sum, operands[side]));
        terms[side] = terms[side]->type == type ? terms[side] : raw_cast(ir, type, terms[side]);
    }
    define_part(&update, products, sum,
                sum->values.items[0]->op == OP_FMA
                    ? make_raw(ir, OP_FMA, type, terms, COUNT(terms))
                    : raw_binary(ir, OP_ADD, terms[2], raw_binary(ir, OP_MUL, terms[0], terms[1])));
    return products;
}

// The Func keeps its first value, and adds its point of a tile to that.
static void read_from_tiles(Part blank, const Directive *directive) {
    Ir *ir = blank.ir;
    const Convolution *how = blank.how;
    Function *function = blank.sum->function;
    Stage *start = function->stages.items[0];
    VariableSet pure = addressing_variables(ir, blank.sum);
    Part part = start_part(blank, start, RESULTS, pure, 0);
    const Expr *value = transformed(&part, &of_products, NULL, 0, (int[MOST_WINOGRAD_AXES]){0});
    if (is_integer(value->type))
        value = raw_binary(ir, OP_SHR, value, make_integer(ir, value->type, how->count));
    Function *tiles = add_part(&part, directive, "_tiles");
    define_part(&part, tiles, start, value);

    for (int d = 0; d < function->rank; d++)
        blank.own[d] = start->indices.items[d];
    for (int i = 0; i < how->count; i++) {
        const Expr **point = &blank.own[how->axes[i].dimension];
        blank.places[i] = index_mod(ir, *point, index_constant(ir, RESULTS));
        *point = index_div(ir, *point, index_constant(ir, RESULTS));
    }
    const Expr *result = read_part(&blank, tiles, blank.places, pure),
               *first = start->values.items[0];
    start->values.items[0] =
        is_constant_value(fold(ir, first), 0) ? result : raw_binary(ir, OP_ADD, first, result);
    function->stages.count = 1;
}

void apply_winograd(Plan *plan, const Directive *directive) {
    Ir *ir = plan->program->ir;
    Stage *stage = find_stage(plan, directive->where, directive->stage);
    Convolution how = {.count = directive->loops.count};
    for (int i = 0; i < how.count && i < MOST_WINOGRAD_AXES; i++)
        how.axes[i].tap =
            find_loop(plan, stage_plan(plan, stage), directive->where, directive->loops.items[i]);
    Hazard obstacle = how.count > MOST_WINOGRAD_AXES
                          ? (Hazard){"it takes at most three variables", "name fewer"}
                          : why_not_winograd(plan, stage, &how);
    if (obstacle.note)
        fail(ir->arena, directive->where,
             "cannot give Winograd's form to %s\n  note: %s\n  help: %s",
             stage_name(ir->arena, stage), obstacle.note, obstacle.help);
    Part blank = {plan, ir, &how, .sum = stage};
    blank.products = add_products(blank, directive);
    read_from_tiles(blank, directive);
}
