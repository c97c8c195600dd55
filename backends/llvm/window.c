// Loads the taps of a window, a(x), a(x + 1), a(x + 2) and so on, as two vectors and a shuffle for
// each. Nearly every tap of 512 bits would lie in two cache lines, and so cost two loads.

#include "llvm/access.h"

enum { FEWEST_TAPS = 4, LONGEST_GAP = 4 };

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

void load_window(Codegen *cg, const Access *access) {
    if (access->stride != 1 || !has_shuffles_for(cg, access) || !waits_for_loads(cg))
        return;
    int taps[MAX_MACHINE_LANES + 1], count = 1;
    taps[0] = find_first_tap(cg, access);
    for (int offset = taps[0] + 1;
         offset <= taps[count - 1] + LONGEST_GAP && offset <= taps[0] + cg->lanes; offset++)
        if (is_tap(cg, access, offset))
            taps[count++] = offset;
    if (count < FEWEST_TAPS)
        return;

    // The second vector ends with the last tap's last lane.
    LLVMValueRef is_needed[MAX_MACHINE_LANES];
    for (int lane = 0; lane < cg->lanes; lane++)
        is_needed[lane] =
            LLVMConstInt(LLVMInt1TypeInContext(cg->context), lane < taps[count - 1] - taps[0], 0);
    LLVMValueRef address = address_of(cg, access, index_offset(cg->ir, access->lowest, taps[0]));
    LLVMValueRef low = plain_load(cg, access, address, cg->lanes);
    LLVMValueRef high =
        call_masked(cg, access, advance(cg, access, address, constant_i64(cg, cg->lanes)),
                    LLVMConstVector(is_needed, (unsigned)cg->lanes), NULL);
    for (int i = 0; i < count; i++) {
        int64_t picks[MAX_MACHINE_LANES];
        for (int lane = 0; lane < cg->lanes; lane++)
            picks[lane] = taps[i] - taps[0] + lane;
        map_put(cg->ir->arena, &cg->routine->loaded_early, neighbour(cg, access, taps[i]),
                shuffle(cg, low, high, picks, cg->lanes));
    }
}
