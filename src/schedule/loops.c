#include "schedule/loops.h"

enum { MAX_LOOPS = 44, MAX_SPECIALIZATIONS = 16 };

int find_serial_loop(const Edit *edit, const char *name) {
    int position = find_loop(edit->plan, edit->stage, edit->directive->where, name);
    const Directive *earlier = edit->stage->loops.items[position]->kind_directive;
    if (earlier)
        fail(edit->arena, edit->directive->where,
             "cannot apply %s to loop '%s' of %s\n  note: %s was applied to it at %s\n"
             "  help: split the loop first, and give each part one kind",
             directive_name(edit->directive->kind), name,
             stage_name(edit->arena, edit->stage->stage), directive_name(earlier->kind),
             show_where(edit->arena, earlier->where));
    return position;
}

static void insert_loop(const Edit *edit, int position, Loop *loop) {
    LoopList *loops = &edit->stage->loops;
    if (find_name(loop_names(edit->arena, edit->stage), loop->name) >= 0)
        fail(edit->arena, edit->directive->where,
             "%s already has a loop named '%s'\n  help: choose another name",
             stage_name(edit->arena, edit->stage->stage), loop->name);
    if (loops->count == MAX_LOOPS)
        fail(edit->arena, edit->directive->where,
             "%s would have more than %d loops\n  help: split less, or fuse some",
             stage_name(edit->arena, edit->stage->stage), MAX_LOOPS);
    APPEND(edit->arena, loops, loop);
    for (int i = loops->count - 1; i > position; i--)
        loops->items[i] = loops->items[i - 1];
    loops->items[position] = loop;
}

static Loop *remove_loop(const Edit *edit, int position) {
    LoopList *loops = &edit->stage->loops;
    Loop *loop = loops->items[position];
    loops->count--;
    for (int i = position; i < loops->count; i++)
        loops->items[i] = loops->items[i + 1];
    return loop;
}

Loop *split_loop(const Edit *edit, const char *name, const char *outer_name, const char *inner_name,
                 const Term *factor) {
    if (edit->directive->tail == SCH_TAIL_SHIFT && !is_pure_stage(edit->stage->stage))
        fail(edit->arena, edit->directive->where,
             "cannot split loop '%s' of %s with the shift tail\n"
             "  note: shifting visits some points twice, which would repeat their update\n"
             "  help: use the guard tail",
             name, stage_name(edit->arena, edit->stage->stage));
    int position = find_serial_loop(edit, name);
    const Loop *whole = remove_loop(edit, position);
    if (edit->directive->tail == SCH_TAIL_PAD && whole->is_reduction)
        fail(edit->arena, edit->directive->where,
             "cannot split loop '%s' of %s with the pad tail\n"
             "  note: it is a reduction loop, so surplus iterations would change the result\n"
             "  help: use the guard tail",
             name, stage_name(edit->arena, edit->stage->stage));
    Loop *outer = new_loop(edit->arena, edit->stage, *whole),
         *inner = new_loop(edit->arena, edit->stage, *whole);
    outer->name = outer_name;
    inner->name = inner_name;
    inner->has_factor_as_extent = true;
    insert_loop(edit, position, outer);
    insert_loop(edit, position + 1, inner);
    APPEND(edit->arena, &edit->stage->transforms,
           (Transform){TRANSFORM_SPLIT, whole, outer, inner, factor, edit->directive, 0});
    return inner;
}

void apply_fuse(const Edit *edit) {
    const char *const *names = edit->directive->loops.items;
    int position = find_serial_loop(edit, names[0]);
    if (find_serial_loop(edit, names[1]) != position + 1)
        fail(edit->arena, edit->directive->where,
             "cannot fuse loops '%s' and '%s' of %s\n"
             "  note: '%s' must be directly inside '%s', and the loops are: %s\n  help: reorder "
             "them first",
             names[0], names[1], stage_name(edit->arena, edit->stage->stage), names[1], names[0],
             join_names(edit->arena, loop_names(edit->arena, edit->stage)));
    const Loop *outer = remove_loop(edit, position), *inner = remove_loop(edit, position);
    Loop shape = {.name = names[2],
                  .variables = outer->variables | inner->variables,
                  .is_reduction = outer->is_reduction || inner->is_reduction};
    Loop *whole = new_loop(edit->arena, edit->stage, shape);
    insert_loop(edit, position, whole);
    APPEND(edit->arena, &edit->stage->transforms,
           (Transform){TRANSFORM_FUSE, whole, outer, inner, NULL, edit->directive, 0});
}

// Either loop then moves the other's variables too, while the other stands still.
void apply_skew(const Edit *edit) {
    const char *const *names = edit->directive->loops.items;
    int position = find_serial_loop(edit, names[0]);
    Loop **loops = edit->stage->loops.items, *whole = loops[position],
         *by = loops[find_serial_loop(edit, names[1])];
    if (whole == by)
        fail(edit->arena, edit->directive->where,
             "cannot skew loop '%s' of %s by itself\n  help: name an outer loop second", names[0],
             stage_name(edit->arena, edit->stage->stage));
    by->variables |= whole->variables;
    by->is_reduction |= whole->is_reduction;
    Loop skewed = {
        .name = whole->name, .variables = by->variables, .is_reduction = by->is_reduction};
    loops[position] = new_loop(edit->arena, edit->stage, skewed);
    APPEND(edit->arena, &edit->stage->transforms,
           (Transform){TRANSFORM_SKEW, whole, by, loops[position], edit->directive->factors[0],
                       edit->directive, 0});
}

void reorder_loops(const Edit *edit, const char *const *names, int count) {
    LoopList *loops = &edit->stage->loops;
    bool is_named[MAX_LOOPS] = {0};
    Loop *wanted[MAX_LOOPS];
    for (int i = 0; i < count; i++) {
        int position = find_loop(edit->plan, edit->stage, edit->directive->where, names[i]);
        if (is_named[position])
            fail(edit->arena, edit->directive->where, "reorder names loop '%s' of %s twice",
                 names[i], stage_name(edit->arena, edit->stage->stage));
        is_named[position] = true;
        wanted[i] = loops->items[position];
    }
    for (int position = 0, next = 0; position < loops->count && next < count; position++)
        if (is_named[position])
            loops->items[position] = wanted[next++];
    edit->stage->last_reordering = edit->directive;
}

void apply_split(const Edit *edit) {
    const char *const *names = edit->directive->loops.items;
    split_loop(edit, names[0], names[1], names[2], edit->directive->factors[0]);
}

void apply_reorder(const Edit *edit) {
    reorder_loops(edit, edit->directive->loops.items, edit->directive->loops.count);
}

void apply_tile(const Edit *edit) {
    const char *const *names = edit->directive->loops.items;
    for (int i = 0; i < 2; i++)
        split_loop(edit, names[i], names[i], names[i + 2], edit->directive->factors[i]);
    reorder_loops(edit, names, 4);
}

const char *inner_loop_name(const Edit *edit, const char *name, const char *suffix) {
    NameList taken = loop_names(edit->arena, edit->stage);
    const char *inner = format(edit->arena, "%s.%s", name, suffix);
    for (int number = 2; find_name(taken, inner) >= 0; number++)
        inner = format(edit->arena, "%s.%s%d", name, suffix, number);
    return inner;
}

// `suffix` names the inner loop that a factor makes.
static void set_kind(const Edit *edit, LoopKind kind, const char *suffix) {
    const char *name = edit->directive->loops.items[0];
    Loop *loop = edit->stage->loops.items[find_serial_loop(edit, name)];
    if (suffix && edit->directive->factors[0])
        loop = split_loop(edit, name, name, inner_loop_name(edit, name, suffix),
                          edit->directive->factors[0]);
    loop->kind = kind;
    loop->kind_directive = edit->directive;
}

void apply_vectorize(const Edit *edit) {
    set_kind(edit, LOOP_VECTOR, "lanes");
}

void apply_unroll(const Edit *edit) {
    set_kind(edit, LOOP_UNROLLED, "copies");
}

void apply_parallel(const Edit *edit) {
    set_kind(edit, LOOP_PARALLEL, NULL);
}

void apply_tensorize(const Edit *edit) {
    const Directive *directive = edit->directive;
    if (is_warp_instruction(directive->instruction)) {
        tensorize_for_warp(edit);
        return;
    }
    Loop *loops[2] = {0};
    for (int i = 0; i < 2 && directive->loops.count == 2; i++)
        loops[i] = edit->stage->loops.items[find_serial_loop(edit, directive->loops.items[i])];
    if (!loops[1] || loops[0]->is_reduction || !loops[1]->is_reduction)
        fail(edit->arena, directive->where,
             "cannot tensorize %s with %s\n  help: name a pure loop for the lanes, and then a "
             "reduction loop",
             stage_name(edit->arena, edit->stage->stage), instruction_name(directive->instruction));
    loops[0]->kind = LOOP_VECTOR;
    loops[1]->kind = LOOP_UNROLLED;
    loops[0]->kind_directive = loops[1]->kind_directive = directive;
}

void apply_atomic(const Edit *edit) {
    edit->stage->atomic = edit->directive;
}

void apply_specialize(const Edit *edit) {
    if (edit->stage->specializations.count == MAX_SPECIALIZATIONS)
        fail(edit->arena, edit->directive->where,
             "%s would have more than %d specializations\n  help: keep those that matter most",
             stage_name(edit->arena, edit->stage->stage), MAX_SPECIALIZATIONS);
    APPEND(edit->arena, &edit->stage->specializations, edit->directive);
    if (edit->directive->new_func)
        add_branch(edit->plan, edit->stage, edit->directive);
}

// The loops may yet change, so lowering judges them.
void apply_compute_with(const Edit *edit) {
    const Directive *directive = edit->directive;
    find_stage(edit->plan, directive->where, directive->stage);
    find_stage(edit->plan, directive->where, directive->consumer);
    edit->stage->compute_with = directive;
}

void apply_prefetch(const Edit *edit) {
    const Directive *directive = edit->directive;
    for (int i = 0; i < directive->loops.count; i++)
        find_loop(edit->plan, edit->stage, directive->where, directive->loops.items[i]);
    APPEND(edit->arena, &edit->stage->prefetches, directive);
}
