#include "algo/externs.h"

#include "algo/operators.h"
#include "algo/typing.h"
#include "ir/facts.h"

void declare_c_functions(Program *program) {
    Arena *arena = program->ir->arena;
    for (int i = 0; i < program->algorithm->c_functions.count; i++) {
        CFunctionSlots *slots = NEW(arena, CFunctionSlots);
        slots->name = program->algorithm->c_functions.items[i].name;
        slots->address = new_argument(program, slots->name, SCH_U64, interval_of_type(SCH_U64));
        slots->user = new_argument(program, format(arena, "%s.user", slots->name), SCH_U64,
                                   interval_of_type(SCH_U64));
        map_put_name(arena, &program->c_functions, slots->name, slots);
    }
}

static const Expr *make_call(Ir *ir, const CFunctionSlots *function, Type type, ExprList args) {
    return intern(ir, &(Expr){.op = OP_CALL,
                              .type = type,
                              .callee = function->name,
                              .args = args.items,
                              .count = args.count});
}

const Expr *translate_call(Translator *translator, const Term *call) {
    Ir *ir = translator->program->ir;
    const CFunctionSlots *function =
        map_get_name(&translator->program->c_functions, call->func->name);
    ExprList args = {0};
    APPEND(ir->arena, &args, function->address);
    for (int i = 0; i < call->count; i++)
        APPEND(ir->arena, &args,
               translate_value(translator, call->args[i], call->func->types[i + 1]));
    return make_call(ir, function, call->type, args);
}

// One call fills many points, so it could not skip just those whose window is empty.
static void check_window(Ir *ir, const Stage *stage, const Term *window, Range range) {
    Rewriter folder = {.ir = ir, .form = REWRITE_FOLDING_ALL};
    for (int v = 0; v < stage->variables.count; v++) {
        const Expr *symbol = stage->variables.items[v].symbol;
        map_put(ir->arena, &folder.done, symbol,
                make_variable(ir, symbol->symbol->name, 1, interval_of_indices()));
    }
    const Expr *first = rewrite(&folder, range.begin);
    const Expr *last = index_offset(ir, rewrite(&folder, range.end), -1);
    if (index_sub(ir, last, first)->flags & HAS_VARIABLE &&
        !prove_at_most(&(Facts){.ir = ir}, first, last))
        fail(ir->arena, window->where,
             "the window %s of an extern stage may be empty at some points and not at others\n"
             "  help: end it at max(%s, %s + 1)",
             show_term(ir->arena, window), show_term(ir->arena, window->args[1]),
             show_term(ir->arena, window->args[0]));
}

static const Expr *sweep_window(Translator *translator, const Term *window, Stage *stage) {
    Ir *ir = translator->program->ir;
    Variable variable = {
        .symbol = stage_variable(ir, format(ir->arena, "window%d", stage->variables.count)),
        .position = -1};
    variable.range.begin = translate_index(translator, window->args[0]);
    variable.range.end = translate_index(translator, window->args[1]);
    check_window(ir, stage, window, variable.range);
    APPEND(ir->arena, &stage->variables, variable);
    return variable.symbol;
}

static void read_region(Translator *translator, const Term *region, Stage *stage, ExprList *args) {
    Program *program = translator->program;
    Function *source = map_get_name(&program->functions_by_name, region->func->name);
    if (source->cycle)
        fail(program->ir->arena, region->where,
             "an extern stage cannot be given '%s', which is a recurrence or in the cycle of one\n"
             "  help: define a Func that copies it",
             source->name);
    source->is_passed |= stage->function->is_needed;
    const Expr *indices[SCH_MAX_RANK];
    for (int d = 0; d < region->count; d++)
        indices[d] = region->args[d]->kind == TERM_WINDOW
                         ? sweep_window(translator, region->args[d], stage)
                         : translate_index(translator, region->args[d]);
    for (int k = 0; k < source->members.count; k++)
        APPEND(program->ir->arena, args, make_read(program, region->func, k, indices));
}

static const Expr *widened_scalar(Translator *translator, const Term *term) {
    Type type = term->is_untyped ? evaluation_type(SCH_ADD, &term->number, 1) : term->type;
    return raw_cast(translator->program->ir, widest_of_kind(type),
                    translate_value(translator, term, type));
}

void import_extern_call(Translator *translator, const Definition *definition, Stage *stage) {
    Ir *ir = translator->program->ir;
    const CFunctionSlots *function =
        map_get_name(&translator->program->c_functions, definition->callee);
    ExprList args = {0};
    APPEND(ir->arena, &args, function->address);
    APPEND(ir->arena, &args, function->user);
    APPEND(ir->arena, &args,
           make_read(translator->program, definition->target->func, 0, stage->indices.items));
    const Term *arguments = definition->value;
    for (int i = 0; i < arguments->count; i++)
        if (arguments->args[i]->kind == TERM_REGION)
            read_region(translator, arguments->args[i], stage, &args);
    for (int i = 0; i < arguments->count; i++)
        if (arguments->args[i]->kind != TERM_REGION)
            APPEND(ir->arena, &args, widened_scalar(translator, arguments->args[i]));
    stage->function->is_extern = stage->function->is_passed = true;
    for (int k = 0; k < stage->function->members.count; k++)
        APPEND(ir->arena, &stage->values,
               make_call(ir, function, stage->function->members.items[k]->type, args));
}
