// Stores do not say which stage they came from. But a Func's stages come in order, and an
// accumulator (lower/nest/accumulate.h) is first filled, then updated, and then written back.

#include "inspect/outline.h"

#include <string.h>

typedef struct Progress {
    int next_stage;
    int accumulators; // that are open
    int accumulator_stores;
} Progress;

typedef struct Outliner {
    const Program *program;
    Ir *ir;
    Outline lines;
    Progress *progress; // by Function.id
} Outliner;

const Function *buffer_owner(const Program *program, const char *name) {
    char *prefix = COPY_ARRAY(program->ir->arena, char, name, strlen(name) + 1);
    for (;;) {
        const Function *function = map_get_name(&program->functions_by_name, prefix);
        char *dot = strrchr(prefix, '.');
        if (function || !dot)
            return function;
        *dot = '\0';
    }
}

const Function *last_written(const Program *program, const Stmt *s) {
    if (s->kind == STMT_STORE)
        return buffer_owner(program, s->exprs[0]->buffer->name);
    const Function *function = NULL;
    for (int i = s->child_count; !function && i-- > 0;)
        function = last_written(program, s->children[i]);
    return function;
}

static bool is_never_run(Ir *ir, const Stage *stage) {
    bool is_never = stage->condition && is_constant_value(stage->condition, false);
    for (int v = 0; v < stage->variables.count; v++) {
        Range range = stage->variables.items[v].range;
        is_never |= range.begin && index_sub(ir, range.end, range.begin)->range.hi <= 0;
    }
    return is_never;
}

static bool could_come_from(Ir *ir, const Stmt *store, const Stage *stage) {
    if (is_pure_stage(stage) || is_never_run(ir, stage))
        return false;
    Map allowed = {0}, seen = {0};
    ExprList loads = stage_loads(ir, stage);
    for (int i = 0; i < loads.count; i++)
        map_add(ir->arena, &allowed, loads.items[i]->buffer);
    loads = (ExprList){0};
    for (int i = 0; i < store->expr_count; i++)
        collect(ir, store->exprs[i], OP_LOAD, &seen, &loads);
    for (int i = 0; i < loads.count; i++) {
        const Buffer *buffer = loads.items[i]->buffer;
        if (buffer->func >= 0 && buffer->func != stage->function->id && !map_get(&allowed, buffer))
            return false;
    }
    return true;
}

static bool is_update(Progress *progress, const Function *function, const Stmt *store) {
    if (!has_updates(function) || store->expr_count != 2 * function->members.count)
        return false;
    if (!progress->accumulators)
        return true;
    // The members of a tuple are filled one at a time, so only the update got this far.
    return store->exprs[0]->buffer->func < 0 &&
           (function->members.count > 1 || ++progress->accumulator_stores == 2);
}

static const Stage *find_source(Outliner *outliner, const Function *function, const Stmt *store) {
    Progress *progress = &outliner->progress[function->id];
    if (!store->store.is_pure && !is_update(progress, function, store))
        return NULL;
    // An update that can never run has left nothing in the nest.
    for (int i = 0, count = function->stages.count; i < count; i++) {
        int k = (progress->next_stage + i) % count;
        const Stage *stage = function->stages.items[k];
        if (store->store.is_pure ? is_pure_stage(stage)
                                 : could_come_from(outliner->ir, store, stage)) {
            progress->next_stage = k + 1;
            return stage;
        }
    }
    return NULL;
}

static void add_lines(Outliner *outliner, const Stmt *s, Line place);

// A specialized stage is in both branches.
static void add_branches(Outliner *outliner, const Stmt *s, int position, Line inside) {
    Arena *arena = outliner->ir->arena;
    bool has_else = !is_empty(s->children[1]);
    int count = outliner->program->functions.count;
    Progress *before = has_else ? COPY_ARRAY(arena, Progress, outliner->progress, count) : NULL;
    add_lines(outliner, s->children[0], inside);
    outliner->lines.items[position].otherwise = outliner->lines.count;
    if (!has_else)
        return;
    Line otherwise = outliner->lines.items[position];
    otherwise.stmt = NULL;
    otherwise.end = outliner->lines.count + 1;
    APPEND(arena, &outliner->lines, otherwise);
    memcpy(outliner->progress, before, (size_t)count * sizeof *before);
    add_lines(outliner, s->children[1], inside);
}

static void add_allocated(Outliner *outliner, const Stmt *s, const Function *owner, Line inside) {
    Progress *progress = owner && s->buffer->func < 0 ? &outliner->progress[owner->id] : NULL;
    if (progress && progress->accumulators++ == 0)
        progress->accumulator_stores = 0;
    add_lines(outliner, s->children[0], inside);
    if (progress)
        progress->accumulators--;
}

static void add_lines(Outliner *outliner, const Stmt *s, Line place) {
    if (s->kind == STMT_BLOCK) {
        for (int i = 0; i < s->child_count; i++)
            add_lines(outliner, s->children[i], place);
        return;
    }
    Line line = place;
    line.stmt = s;
    line.function = s->kind == STMT_ALLOCATE ? buffer_owner(outliner->program, s->buffer->name)
                    : s->kind == STMT_LET    ? NULL
                                             : last_written(outliner->program, s);
    if (s->kind == STMT_STORE && line.function)
        line.stage = find_source(outliner, line.function, s);
    int position = outliner->lines.count;
    APPEND(outliner->ir->arena, &outliner->lines, line);

    place.indent += s->kind == STMT_LOOP || s->kind == STMT_IF || s->kind == STMT_LAUNCH;
    place.is_concurrent |= is_loop(s, LOOP_PARALLEL);
    if (s->kind == STMT_IF)
        add_branches(outliner, s, position, place);
    else if (s->kind == STMT_ALLOCATE)
        add_allocated(outliner, s, line.function, place);
    else if (s->child_count)
        add_lines(outliner, s->children[0], place);
    outliner->lines.items[position].end = outliner->lines.count;
}

Outline make_outline(const Program *program, const Stmt *nest) {
    Outliner outliner = {.program = program, .ir = program->ir};
    outliner.progress = NEW_ARRAY(program->ir->arena, Progress, program->functions.count);
    add_lines(&outliner, nest, (Line){0});
    return outliner.lines;
}
