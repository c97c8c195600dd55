// The nearest cache has room for 8 to 12 lines whose addresses differ by a multiple of 4 KiB. An
// inner loop that touches more such rows of one Func evicts each before it is done with it.

#include "lower/memory/crowding.h"

enum { LINE_BYTES = 64, CROWDING_STRIDE_BYTES = 2048, ROWS_THAT_FIT = 8 };

// Each is a set of a buffer's dimensions.
typedef struct Crowding {
    unsigned at_risk; // by their strides
    unsigned crowded;
} Crowding;

typedef struct InnerLoop {
    const Stmt *loop;
    const struct InnerLoop *outer;
} InnerLoop;

typedef struct Finder {
    Lowering *lw;
    Map buffers;
} Finder;

static bool is_at_risk(const Buffer *buffer, const Expr *stride) {
    return is_constant(stride) && stride->value > 0 &&
           stride->value * (Bits)(type_bits(buffer->type) / 8) % CROWDING_STRIDE_BYTES == 0;
}

static void note_allocation(Finder *finder, const Stmt *s) {
    Ir *ir = finder->lw->ir;
    const Expr *stride = index_constant(ir, 1);
    unsigned at_risk = 0;
    for (int d = s->allocation.rank; d-- > 0; stride = index_mul(ir, stride, s->exprs[d]))
        at_risk |= (unsigned)is_at_risk(s->buffer, stride) << d;
    if (!at_risk || s->buffer->func < 0 ||
        finder->lw->program->functions.items[s->buffer->func]->is_passed)
        return;
    if (!map_get(&finder->buffers, s->buffer))
        map_put(ir->arena, &finder->buffers, s->buffer, NEW(ir->arena, Crowding));
    ((Crowding *)map_get(&finder->buffers, s->buffer))->at_risk |= at_risk;
}

// Counts the rows that one store reads and writes of the buffer of loads.items[first].
static void count_rows(Ir *ir, Crowding *crowding, ExprList loads, int first,
                       const InnerLoop *loops) {
    const Expr *load = loads.items[first];
    unsigned moving = 0;
    Map seen = {0};
    double rows = 0;
    for (int i = first; i < loads.count; i++) {
        if (loads.items[i]->buffer != load->buffer)
            continue;
        const Expr *row[SCH_MAX_RANK];
        for (int d = 0; d < load->count; d++) {
            row[d] = (crowding->at_risk >> d & 1 ? loads.items[i] : load)->args[d];
            moving |= (unsigned)(row[d] != load->args[d]) << d;
        }
        rows += map_add(ir->arena, &seen, make_load(ir, load->buffer, row, load->count));
    }
    for (; loops; loops = loops->outer) {
        const Stmt *loop = loops->loop;
        unsigned own = 0;
        for (int d = 0; d < load->count; d++)
            own |= (unsigned)(crowding->at_risk >> d & 1 && uses(ir, load->args[d], loop->variable))
                   << d;
        moving |= own;
        rows *= own ? (double)index_sub(ir, loop->exprs[1], loop->exprs[0])->range.hi : 1;
    }
    crowding->crowded |= rows > ROWS_THAT_FIT ? moving : 0;
}

// `loops` are those around `s`, up to the first serial one, which counts if it is a reduction.
static void visit(Finder *finder, const Stmt *s, const InnerLoop *loops) {
    Ir *ir = finder->lw->ir;
    if (s->kind == STMT_ALLOCATE)
        note_allocation(finder, s);
    ExprList loads = {0};
    Map seen = {0};
    for (int i = 0; s->kind == STMT_STORE && finder->buffers.count && i < s->expr_count; i++)
        collect(ir, s->exprs[i], OP_LOAD, &seen, &loads);
    for (int i = 0; i < loads.count; i++) {
        Crowding *crowding = map_get(&finder->buffers, loads.items[i]->buffer);
        if (crowding && map_add(ir->arena, &seen, crowding))
            count_rows(ir, crowding, loads, i, loops);
    }
    bool is_written_out = is_loop(s, LOOP_UNROLLED) || is_loop(s, LOOP_VECTOR);
    InnerLoop own = {s, is_written_out ? loops : NULL};
    if (s->kind == STMT_LOOP)
        loops = is_written_out || s->loop.is_reduction ? &own : NULL;
    for (int i = 0; i < s->child_count; i++)
        visit(finder, s->children[i], loops);
}

Map find_crowded_dimensions(Lowering *lw, const Stmt *s) {
    Finder finder = {.lw = lw};
    if (!lw->target.gpu)
        visit(&finder, s, NULL);
    return finder.buffers;
}

int64_t crowding_gap(const Map *crowded, const Buffer *buffer, int dimension, const Expr *stride) {
    const Crowding *crowding = map_get(crowded, buffer);
    return crowding && crowding->crowded >> dimension & 1 && is_at_risk(buffer, stride)
               ? 8 * LINE_BYTES / type_bits(buffer->type)
               : 0;
}
