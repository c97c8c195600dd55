#include "analysis/prepare.h"

#include "analysis/cycles.h"
#include "analysis/guards.h"

static void find_reached_checks(const Program *program) {
    bool has_any = false;
    for (int i = 0; i < program->order.count; i++) {
        Function *function = program->order.items[i];
        for (int k = 0; function->is_needed && k < function->stages.count; k++) {
            ExprList exprs = stage_exprs(program->ir, function->stages.items[k]);
            for (int j = 0; j < exprs.count; j++)
                function->reaches_check |= (exprs.items[j]->flags & HAS_CHECK) != 0;
        }
        FunctionList producers =
            has_any && function->is_needed ? producers_of(program, function) : (FunctionList){0};
        for (int j = 0; j < producers.count; j++)
            function->reaches_check |=
                is_lazy(producers.items[j]) && producers.items[j]->reaches_check;
        has_any |= function->reaches_check;
    }
}

Program *prepare_program(Ir *ir, const Algorithm *algorithm, const SchOptions *options,
                         bool has_fma) {
    Program *program = import_program(ir, algorithm, options, has_fma);
    find_reached_checks(program);
    add_guards(program);
    order_cycles(program);
    return program;
}
