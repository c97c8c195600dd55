#include "compile/signature.h"

#include "algo/footprint.h"
#include "algo/operators.h"
#include "ir/tape.h"
#include "runtime/call.h"

typedef struct Describer {
    Program *program;
    Arena *owner;
    Signature signature;
    TapeWriter scalars;
} Describer;

static WindowEnd describe_end(Describer *describer, const Term *term, const Expr *value) {
    bool is_size = term && term->kind == TERM_SIZE && value->op == OP_SYMBOL;
    return (WindowEnd){tape_add(&describer->scalars, value), is_size ? value->symbol->slot : -1};
}

static const Dimension *describe_shape(Describer *describer, const Function *function) {
    Dimension *dims = NEW_ARRAY(describer->owner, Dimension, function->rank);
    for (int d = 0; d < function->rank; d++) {
        const Term *term = function->shape.items[d];
        bool is_window = term->kind == TERM_WINDOW;
        dims[d] = (Dimension){
            {-1, -1},
            {-1, -1},
            format(describer->owner, "%s", show_term(describer->program->ir->arena, term))};
        if (is_window && !term->count)
            continue;
        dims[d].begin =
            describe_end(describer, is_window ? term->args[0] : NULL, function->window[d].begin);
        dims[d].end =
            describe_end(describer, is_window ? term->args[1] : term, function->window[d].end);
    }
    return dims;
}

static void describe_buffers(Describer *describer, const Function *function) {
    const Dimension *dims = describe_shape(describer, function);
    for (int k = 0; k < function->members.count; k++) {
        const Buffer *member = function->members.items[k];
        Argument argument = {.name = format(describer->owner, "%s", member->name),
                             .role = function->role,
                             .is_const = function->is_const,
                             .type = member->type,
                             .rank = function->rank,
                             .dims = dims,
                             .func = function->id,
                             .member = k,
                             .address_slot = member->address_slot,
                             .footprint = &describer->signature.footprints.stored[function->id]};
        APPEND(describer->owner, &describer->signature.arguments, argument);
    }
}

// A setting follows the rule of sch_bind_param.
static void check_float_setting(Arena *arena, const Scalar *scalar) {
    const Term *term = scalar->term;
    double real = scalar->number.is_float ? scalar->number.real : (double)scalar->number.integer;
    if (scalar->is_set && !term->is_untyped && overflows_float(SCH_OPERAND(real), term->type))
        fail_as(arena, SCH_ERROR_OPTIONS, "cannot set '%s' to %s: it is %s", term->name,
                show_number(arena, scalar->number), type_name(term->type));
}

static void describe_scalars(Describer *describer) {
    const Program *program = describer->program;
    NamedSlot *slots = NEW_ARRAY(describer->owner, NamedSlot, program->slot_count);
    for (int i = 0; i < program->algorithm->scalars.count; i++) {
        const Term *term = program->algorithm->scalars.items[i];
        const Scalar *scalar = map_get(&program->scalars, term);
        check_float_setting(program->ir->arena, scalar);
        if (term->kind == TERM_LET || scalar->value->op != OP_SYMBOL)
            continue;
        int slot = scalar->value->symbol->slot;
        slots[slot] = (NamedSlot){format(describer->owner, "%s", term->name), term->type,
                                  term->kind == TERM_SIZE};
        if (term->kind == TERM_PARAM)
            APPEND(describer->owner, &describer->signature.arguments,
                   (Argument){.name = slots[slot].name,
                              .role = SCH_ROLE_PARAM,
                              .type = term->type,
                              .slot = slot,
                              .has_default = scalar->is_set,
                              .default_value = number_bits(scalar->number, term->type)});
    }
    describer->signature.slots = slots;
    describer->signature.slot_count = program->slot_count;
}

static void describe_requirement(Describer *describer, const Requirement *requirement,
                                 const Expr *holds) {
    Ir *ir = describer->program->ir;
    Where line = {requirement->where.source, requirement->where.line, 0};
    const char *message = format(ir->arena, "the requirement '%s' does not hold",
                                 show_term(ir->arena, requirement->condition));
    Condition condition = {.holds = tape_add(&describer->scalars, holds),
                           .message = locate(describer->owner, line, message)};
    Map seen = {0};
    ExprList symbols = {0};
    collect(ir, holds, OP_SYMBOL, &seen, &symbols);
    for (int i = 0; i < symbols.count; i++)
        APPEND(describer->owner, &condition.slots, symbols.items[i]->symbol->slot);
    APPEND(describer->owner, &describer->signature.requirements, condition);
}

static void promise_table_window(Describer *describer, const Function *table) {
    Arena *arena = describer->program->ir->arena;
    const BoxRegisters *box = &describer->signature.footprints.stored[table->id];
    for (int d = 0; d < table->rank; d++) {
        int64_t last = constant_term(table->table_window[d].end) - 1;
        const char *message = format(arena, "dimension %d of the table '%s' is from 0 to %lld", d,
                                     table->name, (long long)last);
        Where line = {table->where.source, table->where.line, 0};
        APPEND(describer->owner, &describer->signature.promises,
               (Promise){
                   box->dims[d], box->is_live, {0, last}, locate(describer->owner, line, message)});
    }
}

Signature make_signature(Program *program, Arena *owner) {
    Describer describer = {.program = program, .owner = owner};
    describer.scalars =
        (TapeWriter){.ir = program->ir, .arena = owner, .tape = &describer.signature.scalars};
    describer.signature.footprints = infer_footprints(program, owner);
    for (int i = 0; i < program->order.count; i++) {
        const Function *function = program->order.items[i];
        if (function->role != SCH_ROLE_INTERMEDIATE)
            describe_buffers(&describer, function);
        if (function->table_window && function->is_needed)
            promise_table_window(&describer, function);
    }
    describe_scalars(&describer);
    for (int i = 0; i < program->algorithm->c_functions.count; i++) {
        const char *name = program->algorithm->c_functions.items[i].name;
        const CFunctionSlots *slots = map_get_name(&program->c_functions, name);
        APPEND(owner, &describer.signature.functions,
               (CFunction){format(owner, "%s", name), slots->address->symbol->slot});
    }
    for (int i = 0; i < program->requirements.count; i++)
        describe_requirement(&describer, &program->algorithm->requirements.items[i],
                             program->requirements.items[i]);
    return describer.signature;
}

void add_promises(Signature *signature, Plan *plan, Arena *owner) {
    Arena *arena = plan->program->ir->arena;
    for (int i = 0; i < plan->program->order.count; i++) {
        const Function *function = plan->program->order.items[i];
        for (int d = 0; d < function->rank; d++) {
            const Directive *bound = function_plan(plan, function)->bounds[d];
            if (!bound)
                continue;
            const BoxRegisters *box = &signature->footprints.stored[function->footprint_id];
            Range limits = evaluate_bound(plan, bound);
            const char *message = format(
                arena, "dimension '%s' of '%s' is bound to %s..%s", bound->loops.items[0],
                function->name, show_expr(arena, limits.begin), show_expr(arena, limits.end));
            Promise promise = {
                box->dims[d],
                box->is_live,
                {constant_term(limits.begin), constant_term(limits.end) - 1},
                locate(owner, (Where){bound->where.source, bound->where.line, 0}, message)};
            APPEND(owner, &signature->promises, promise);
        }
    }
}

void find_skipped_arguments(Signature *signature, Plan *plan) {
    for (Phase phase = PHASE_AHEAD; phase <= PHASE_REST; phase++) {
        const bool *is_used = functions_in_phase(plan, phase == PHASE_AHEAD, true);
        for (int i = 0; i < signature->arguments.count; i++) {
            Argument *argument = &signature->arguments.items[i];
            const Function *tuple = plan->program->functions.items[argument->func]->joined_into;
            argument->is_skipped[phase] = !is_used[tuple ? tuple->id : argument->func];
        }
    }
}
