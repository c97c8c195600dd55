// The directives that give loops to a GPU's blocks, threads, lanes and tensor cores.

#include "schedule/loops.h"

static _Noreturn void refuse_gpu(const Edit *edit, const char *note, const char *help) {
    fail(edit->arena, edit->directive->where, "cannot apply %s to %s\n  note: %s\n  help: %s",
         directive_name(edit->directive->kind), stage_name(edit->arena, edit->stage->stage), note,
         help);
}

// Lanes may also come from tensorize.
static void check_is_first(const Edit *edit, GpuLevel level) {
    for (int i = 0; i < edit->stage->loops.count; i++) {
        const Loop *loop = edit->stage->loops.items[i];
        bool is_mma = is_mma_loop(loop);
        if (loop->gpu == level || (level == GPU_LANES && is_mma))
            refuse_gpu(edit,
                       format(edit->arena, "%s was applied to its loop '%s' at %s",
                              directive_name(loop->kind_directive->kind), loop->name,
                              show_where(edit->arena, loop->kind_directive->where)),
                       "name all the loops of one level in one directive");
    }
}

static void mark(const Edit *edit, Loop *loop, LoopKind kind, GpuLevel level, int axis) {
    loop->kind = kind;
    loop->gpu = level;
    loop->axis = axis;
    loop->kind_directive = edit->directive;
}

static Loop *serial_loop(const Edit *edit, const char *name) {
    return edit->stage->loops.items[find_serial_loop(edit, name)];
}

static void mark_all(const Edit *edit, GpuLevel level, const char *const *names, int count) {
    if (count < 1 || count > 3)
        refuse_gpu(edit, format(edit->arena, "it names %d loops", count),
                   "name one to three, and fuse any others first");
    check_is_first(edit, level);
    for (int i = 0; i < count; i++)
        mark(edit, serial_loop(edit, names[i]), LOOP_PARALLEL, level, count - 1 - i);
}

void apply_gpu_tile(const Edit *edit) {
    const char *const *names = edit->directive->loops.items;
    int rank = edit->directive->loops.count / 2;
    for (int i = 0; i < rank; i++)
        split_loop(edit, names[i], names[i], names[rank + i], edit->directive->factors[i]);
    reorder_loops(edit, names, 2 * rank);
    mark_all(edit, GPU_BLOCKS, names, rank);
    mark_all(edit, GPU_THREADS, names + rank, rank);
}

// Splits off a loop of a size that the hardware fixes, and makes it the innermost.
static Loop *split_off(const Edit *edit, const char *outer, const char *name, const char *suffix,
                       int64_t size) {
    Loop *inner = split_loop(edit, outer, outer, inner_loop_name(edit, name, suffix), NULL);
    LAST(edit->stage->transforms).fixed_factor = size;
    LoopList *loops = &edit->stage->loops;
    for (int i = find_serial_loop(edit, inner->name); i + 1 < loops->count; i++)
        loops->items[i] = loops->items[i + 1];
    return LAST(*loops) = inner;
}

// The layout of mma's results: in each 8 x 8 tile, lane 4 * row + pair holds two columns. Without a
// column, all four lanes hold the row's one value.
static void fragment(const Edit *edit, const char *row, const char *column) {
    Loop *rows = split_off(edit, row, row, "row", 8);
    mark(edit, rows, LOOP_PARALLEL, GPU_LANES, 1);
    if (!column) {
        rows->replicas = LANES_IN_A_ROW;
        return;
    }
    Loop *pair = split_off(edit, column, column, "pair", 8);
    mark(edit, split_off(edit, pair->name, column, "element", 2), LOOP_VECTOR, GPU_NONE, 0);
    mark(edit, serial_loop(edit, pair->name), LOOP_PARALLEL, GPU_LANES, 0);
}

void tensorize_for_warp(const Edit *edit) {
    static const int sizes[] = {MMA_ROWS, MMA_COLUMNS, MMA_DEPTH};
    NameList names = edit->directive->loops;
    bool is_mma = edit->directive->instruction == SCH_MMA,
         fits = is_mma ? names.count == 3 : names.count == 1 || names.count == 2;
    for (int i = 0; i < names.count && fits; i++)
        fits = find_name(names, names.items[i]) == i &&
               (serial_loop(edit, names.items[i])->is_reduction == (i == 2) || (!is_mma && i == 1));
    if (!fits)
        refuse_gpu(edit, "those are not the loops that the instruction takes",
                   is_mma
                       ? "name two pure loops, for the rows and columns, and then a reduction loop"
                       : "name a pure loop for the rows, and perhaps another loop for the columns");
    check_is_first(edit, GPU_LANES);
    if (!is_mma)
        fragment(edit, names.items[0], names.count > 1 ? names.items[1] : NULL);
    for (int i = 0; i < 3 && is_mma; i++)
        mark(edit, split_off(edit, names.items[i], names.items[i], "mma", sizes[i]), LOOP_UNROLLED,
             GPU_NONE, 0);
}

void apply_gpu_blocks(const Edit *edit) {
    mark_all(edit, GPU_BLOCKS, edit->directive->loops.items, edit->directive->loops.count);
}

void apply_gpu_threads(const Edit *edit) {
    mark_all(edit, GPU_THREADS, edit->directive->loops.items, edit->directive->loops.count);
}

void apply_gpu_lanes(const Edit *edit) {
    const Term *factor = edit->directive->factors[0];
    const char *whole = edit->directive->loops.items[0];
    const char *lanes = factor ? inner_loop_name(edit, whole, "warp") : whole;
    if (factor)
        split_loop(edit, whole, whole, lanes, factor);
    mark_all(edit, GPU_LANES, &lanes, 1);
}
