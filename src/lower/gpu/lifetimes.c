// Finds which of a kernel's Funcs in shared memory may not have the same bytes.
//
//     a = ...; barrier; b = a; barrier; c = b       a and c may share, and b may not
//
// Two Funcs clash if one is used while the other holds values that are still needed, or if both are
// used with no barrier between. So sharing never needs a barrier of its own.

#include "lower/gpu/gpu.h"

typedef struct Survey {
    Ir *ir;
    SharedFuncs *funcs;
    uint64_t recent;  // used since the last barrier
    uint64_t written; // used since they were last allocated
} Survey;

static uint64_t bit_of(const SharedFuncs *funcs, const Buffer *buffer) {
    for (int i = 0; i < funcs->count && i < MOST_SHARING_FUNCS; i++)
        if (funcs->items[i].allocation->buffer == buffer)
            return (uint64_t)1 << i;
    return 0;
}

static uint64_t bits_of(const SharedFuncs *funcs, BufferUses uses) {
    uint64_t bits = 0;
    for (int i = 0; i < uses.count; i++)
        bits |= bit_of(funcs, uses.items[i].buffer);
    return bits;
}

static void note_use(Survey *survey, uint64_t used, uint64_t needed_later) {
    uint64_t busy = survey->recent | used | (survey->written & needed_later);
    for (int i = 0; i < survey->funcs->count && i < MOST_SHARING_FUNCS; i++) {
        SharedFunc *func = &survey->funcs->items[i];
        func->clashes |= (used >> i & 1 ? busy : 0) | (busy >> i & 1 ? used : 0);
    }
    survey->recent |= used;
    survey->written |= used;
}

// `needed_later` are the Funcs that are used after `s`, before they are allocated again.
static void walk(Survey *survey, const Stmt *s, uint64_t needed_later);

static void walk_block(Survey *survey, const Stmt *s, uint64_t needed_later) {
    uint64_t *after = NEW_ARRAY(survey->ir->arena, uint64_t, s->child_count);
    for (int i = s->child_count; i-- > 0;) {
        after[i] = needed_later;
        needed_later |= bits_of(survey->funcs, buffers_used(survey->ir, s->children[i]));
    }
    for (int i = 0; i < s->child_count; i++)
        walk(survey, s->children[i], after[i]);
}

// Every iteration but the first follows another, and the loop may have none.
static void walk_loop(Survey *survey, const Stmt *s, uint64_t needed_later) {
    uint64_t inside = bits_of(survey->funcs, buffers_used(survey->ir, s));
    survey->written |= inside;
    for (uint64_t entry = survey->recent;; entry = survey->recent) {
        walk(survey, s->children[0], needed_later | inside);
        survey->recent |= entry;
        if (survey->recent == entry)
            return;
    }
}

static void walk_branches(Survey *survey, const Stmt *s, uint64_t needed_later) {
    Survey other = *survey;
    walk(survey, s->children[0], needed_later);
    walk(&other, s->children[1], needed_later);
    survey->recent |= other.recent;
    survey->written |= other.written;
}

static void walk(Survey *survey, const Stmt *s, uint64_t needed_later) {
    if (!contains(s, is_barrier) && !contains(s, is_shared_allocation)) {
        note_use(survey, bits_of(survey->funcs, buffers_used(survey->ir, s)), needed_later);
        return;
    }
    uint64_t own = bits_of(survey->funcs, own_buffers_used(survey->ir, s));
    if (own)
        note_use(survey, own, needed_later | bits_of(survey->funcs, buffers_used(survey->ir, s)));
    if (is_barrier(s)) {
        survey->recent = 0;
    } else if (s->kind == STMT_BLOCK) {
        walk_block(survey, s, needed_later);
    } else if (s->kind == STMT_LOOP) {
        walk_loop(survey, s, needed_later);
    } else if (s->kind == STMT_IF) {
        walk_branches(survey, s, needed_later);
    } else {
        survey->written &= ~(s->kind == STMT_ALLOCATE ? bit_of(survey->funcs, s->buffer) : 0);
        walk(survey, s->children[0], needed_later);
    }
}

static void list_funcs(Ir *ir, const Stmt *s, SharedFuncs *funcs) {
    if (is_shared_allocation(s)) {
        int i = 0;
        while (i < funcs->count && funcs->items[i].allocation->buffer != s->buffer)
            i++;
        if (i == funcs->count)
            APPEND(ir->arena, funcs, (SharedFunc){.allocation = s});
        if (constant_bytes(s) > constant_bytes(funcs->items[i].allocation))
            funcs->items[i].allocation = s;
    }
    for (int i = 0; i < s->child_count; i++)
        list_funcs(ir, s->children[i], funcs);
}

SharedFuncs find_shared_funcs(Ir *ir, const Stmt *kernel) {
    SharedFuncs funcs = {0};
    list_funcs(ir, kernel, &funcs);
    if (funcs.count > 1)
        walk(&(Survey){.ir = ir, .funcs = &funcs}, kernel, 0);
    return funcs;
}

bool may_share_memory(const SharedFuncs *funcs, int first, int second) {
    return first < MOST_SHARING_FUNCS && second < MOST_SHARING_FUNCS &&
           !(funcs->items[first].clashes >> second & 1);
}
