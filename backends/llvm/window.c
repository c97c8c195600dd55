// Loads the taps of a window, a(x), a(x + 1), a(x + 2) and so on, as two or three vectors and a
// shuffle for each. Nearly every tap of 512 bits would lie in two cache lines, and so cost two
// loads.

#include "llvm/access.h"

enum { FEWEST_TAPS = 4, FEWEST_ALIGNED_TAPS = 3, LONGEST_GAP = 4 };

// Shuffles take turns from the arithmetic, so they pay only in a statement that waits for its
// loads.
static bool waits_for_loads(const Codegen *cg) {
    return cg->routine->vector_operations <= 2 * cg->routine->vector_loads;
}

static bool has_shuffles_for(const Codegen *cg, const Access *access) {
    int bits = type_bits(access->buffer->type);
    return cg->target.vector_bits == 512 && cg->lanes * bits == 512 &&
           (bits >= 32 || cg->target.permutes_bytes);
}

static bool is_tap(Codegen *cg, const Access *access, int offset) {
    const Expr *load = neighbour(cg, access, offset);
    return map_get(&cg->routine->siblings, load) && !map_get(&cg->routine->loaded_early, load);
}

static int find_first_tap(Codegen *cg, const Access *access) {
    int first = 0;
    for (int offset = -1; offset >= first - LONGEST_GAP && offset >= -cg->lanes; offset--)
        first = is_tap(cg, access, offset) ? offset : first;
    return first;
}

// How many elements into a cache line it begins, if rows begin lines; or -1 if the innermost loop
// does not show that.
static int guess_phase(Codegen *cg, const Expr *index) {
    const Expr *moving = terms_from(cg->ir, index, cg->routine->loop_depth);
    if (!is_constant(indivisible_part(cg->ir, moving, cg->lanes)))
        return -1;
    return (int)(constant_term(index) & (cg->lanes - 1));
}

// The vector at that offset from `address`, with only its elements from `begin` to `end`.
static LLVMValueRef load_part(Codegen *cg, const Access *access, LLVMValueRef address, int offset,
                              int begin, int end) {
    address = advance(cg, access, address, constant_i64(cg, offset));
    if (begin <= offset && offset + cg->lanes <= end)
        return plain_load(cg, access, address, cg->lanes);
    LLVMValueRef is_needed[MAX_MACHINE_LANES];
    for (int lane = 0; lane < cg->lanes; lane++)
        is_needed[lane] = LLVMConstInt(LLVMInt1TypeInContext(cg->context),
                                       begin <= offset + lane && offset + lane < end, 0);
    return call_masked(cg, access, address, LLVMConstVector(is_needed, (unsigned)cg->lanes), NULL);
}

void load_window(Codegen *cg, const Access *access) {
    if (access->stride != 1 || !has_shuffles_for(cg, access) || !waits_for_loads(cg))
        return;
    int taps[MAX_MACHINE_LANES + 1], count = 1, lanes = cg->lanes;
    taps[0] = find_first_tap(cg, access);
    for (int offset = taps[0] + 1;
         offset <= taps[count - 1] + LONGEST_GAP && offset <= taps[0] + lanes; offset++)
        if (is_tap(cg, access, offset))
            taps[count++] = offset;
    const Expr *first = index_offset(cg->ir, access->lowest, taps[0]);
    int phase = guess_phase(cg, first);
    if (count < (phase < 0 ? FEWEST_TAPS : FEWEST_ALIGNED_TAPS))
        return;

    // Positions count from the start of the first tap's cache line.
    int begin = phase < 0 ? 0 : phase, end = begin + taps[count - 1] - taps[0] + lanes;
    LLVMValueRef line = address_of(cg, access, index_offset(cg->ir, first, -begin)), parts[3] = {0};
    for (int i = 0; i * lanes < end; i++)
        parts[i] = load_part(cg, access, line, i * lanes, begin, end);
    for (int i = 0; i < count; i++) {
        int position = begin + taps[i] - taps[0], part = position / lanes;
        int64_t picks[MAX_MACHINE_LANES];
        for (int lane = 0; lane < lanes; lane++)
            picks[lane] = position % lanes + lane;
        map_put(cg->ir->arena, &cg->routine->loaded_early, neighbour(cg, access, taps[i]),
                shuffle(cg, parts[part], position % lanes ? parts[part + 1] : NULL, picks, lanes));
    }
}
