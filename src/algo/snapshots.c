// The Funcs that `old` reads. They come before every other that is computed, so they are the one
// case of a Func that precedes something that it reads.
//
//     g(i) = old(w(i + 1))    =>    w_old(d0) = w(d0)
//                                   g(i) = w_old(i + 1)

#include "algo/program.h"

Function *snapshot_of(Program *program, const FuncDecl *state) {
    const char *name = old_name(program->ir->arena, state);
    Function *snapshot = map_get_name(&program->functions_by_name, name);
    if (snapshot)
        return snapshot;
    Function *const *first = program->order.items; // there is at least the reader
    while ((*first)->role == SCH_ROLE_INPUT)
        first++;
    Function shape = {
        .name = name, .where = state->where, .rank = state->rank, .is_snapshot = true};
    snapshot = add_function(program, shape, *first);
    snapshot->footprint_id = snapshot->id;
    add_member(program, snapshot, name, state->types[0]);
    return snapshot;
}

void define_snapshots(Program *program) {
    Arena *arena = program->ir->arena;
    for (int i = 0; i < program->algorithm->members.count; i++) {
        const FuncDecl *state = program->algorithm->members.items[i].func;
        Function *snapshot = state->kind == FUNC_STATE
                                 ? map_get_name(&program->functions_by_name, old_name(arena, state))
                                 : NULL;
        if (!snapshot || !snapshot->is_snapshot)
            continue;
        NameList variables = {0};
        for (int d = 0; d < state->rank; d++)
            APPEND(arena, &variables, format(arena, "d%d", d));
        snapshot->is_pinned = snapshot->is_needed;
        add_copy_stage(program, snapshot, map_get_name(&program->functions_by_name, state->name),
                       variables, state->where);
    }
}
