#include "auto/input_records.h"

#include "auto/block_cost.h"
#include "auto/steps.h"
#include "lower/lower.h"

#include <math.h>

enum { MOST_RECORD_OPERATIONS = 1600 }; // of a block, before its copies share any

// How many of its last dimensions make a record.
static int record_rank(const Node *node) {
    int rank = 0;
    double points = 1;
    for (int d = node->rank - 1; d > 0 && !node->defs.count; d--, rank++) {
        double length = span_length(node->dims[d].span);
        points *= length;
        if (!node->dims[d].is_fixed || length > LONGEST_RECORD_AXIS || points > LARGEST_RECORD)
            break;
    }
    return rank;
}

void count_record_reads(Arena *arena, Body *body) {
    Map counts = {0};
    int **shared = NEW_ARRAY(arena, int *, body->reads.count + 1);
    for (int i = 0; i < body->reads.count; i++) {
        const LinearAccess *read = &body->reads.items[i];
        int outer = read->node->rank - record_rank(read->node);
        if (outer == read->node->rank)
            continue;
        Text key = {.arena = arena};
        text_add(&key, "%d", read->node->position);
        for (int d = 0; d < read->node->rank; d++)
            text_add(&key, " %p",
                     d < outer || read->coordinates[d]->is_opaque
                         ? (const void *)read->coordinates[d]
                         : NULL);
        if (!map_get_name(&counts, text_string(&key)))
            map_put_name(arena, &counts, text_string(&key), NEW(arena, int));
        shared[i] = map_get_name(&counts, text_string(&key));
        ++*shared[i];
    }
    for (int i = 0; i < body->reads.count; i++)
        body->reads.items[i].record_reads = shared[i] ? *shared[i] : 0;
}

double elements_of_record(const Def *def, const RegisterTile *block, const LinearAccess *access) {
    const Node *node = access->node;
    double points = 1, taken = access->record_reads;
    VariableSet within = 0, between = 0;
    for (int d = 0; taken > 0 && d < node->rank; d++) {
        bool is_within = d >= node->rank - record_rank(node);
        *(is_within ? &within : &between) |= access->coordinates[d]->uses;
        points *= is_within ? span_length(node->dims[d].span) : 1;
    }
    for (VariableSet rest = within & ~between; rest; rest &= rest - 1) {
        int a = __builtin_ctzll(rest);
        taken *= block_extent(def, block, a);
    }
    bool is_most =
        taken > points / 2 && !(within & (axis_bit(block->lanes) | axis_bit(block->interleaved)));
    return is_most ? fmin(taken, points) : 1;
}

// The short axes with which a formula goes through the records of its inputs.
static VariableSet record_axes(const Def *def, const Body *body, int lanes) {
    VariableSet axes = 0;
    for (int i = 0; def->stage->update == SCH_PURE && i < body->reads.count; i++) {
        const LinearAccess *read = &body->reads.items[i];
        int rank = read->node->rank;
        for (int d = rank - record_rank(read->node); read->uses & axis_bit(lanes) && d < rank; d++)
            axes |= read->coordinates[d]->uses;
    }
    double operations = body->reads.count;
    for (int i = 0; i < body->work.count; i++)
        if (body->work.items[i].uses & axes)
            operations += body->work.items[i].products + body->work.items[i].others;
    for (VariableSet rest = axes; rest; rest &= rest - 1) {
        int a = __builtin_ctzll(rest);
        const LoopAxis *axis = &def->axes.items[a];
        operations *= axis->trips;
        if (a == lanes || !may_be_in_block(def, a) || !axis->is_free || !axis->extent.is_fixed ||
            axis->trips > LONGEST_RECORD_AXIS || operations > MOST_RECORD_OPERATIONS)
            return 0;
    }
    return axes;
}

RegisterTile with_whole_records(const Graph *graph, const Def *def, const Body *body,
                                RegisterTile plain) {
    RegisterTile block = plain_block();
    block.lanes = plain.lanes;
    block.unrolled = is_careful(graph, def->node) ? 0 : record_axes(def, body, plain.lanes);
    block.width = (int)fmin(
        plain.width, fmax(4, (double)graph->scheduler->machine.vector_bytes / def->node->bytes));
    if (!(block.unrolled & ~(plain.unrolled | axis_bit(plain.interleaved))))
        return plain;
    price_block(graph, def, body, &block);
    return block.whole_cycles < 0.95 * plain.whole_cycles ? block : plain;
}
