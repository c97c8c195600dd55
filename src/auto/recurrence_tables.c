// Schedules for a recurrence whose every point has a long sum, as in a factorization.

#include "auto/cycles.h"
#include "auto/steps.h"

#include <math.h>

enum {
    WORTH_BLOCKING = 96,     // the extent of a table
    WORTH_A_WAVEFRONT = 256, // likewise, for threads
    CORNER = 4, // the side of the squares in which a block of a factorization is finished
};

// The one sum of a table whose every point has a long one, or NULL.
static const Def *sum_of_table(const Cycle *cycle) {
    const Def *def = only_recurrence(cycle);
    const Def *sum = cycle->sums.count == 1 ? LAST(cycle->sums.items[0]->defs) : NULL;
    return sum && def->axes.count == 2 && sum->node->defs.count == 2 && sum->node->rank == 2 &&
                   sum->axes.count == 3 && is_pointwise(sum) &&
                   fmin(axis_extent(def, 0), axis_extent(def, 1)) >= WORTH_BLOCKING
               ? sum
               : NULL;
}

bool has_blocks_of_products(const Cycle *cycle) {
    const Def *sum = cycle->recurrences.count == 1 ? sum_of_table(cycle) : NULL;
    return sum && sum->axes.items[2].is_dependent && is_contiguous(sum, 1);
}

// A register tile for a copy of the sum. With lanes along the terms, it is a tile of dot products.
static const char *write_product(const Cycle *cycle, const Def *sum, const char *name, int rows,
                                 int columns, bool has_lanes_along_terms, int chunk) {
    Loops loops = start_loops(cycle->graph, sum);
    const char *i = axis_name(sum, 0), *j = axis_name(sum, 1), *k = axis_name(sum, 2);
    const char *row = inner_name(&loops, i), *column = inner_name(&loops, j),
               *term = inner_name(&loops, k);
    put_directive(&loops, "tile(%s, %s, %s, %s, %d, %d)", i, j, row, column, rows, columns);
    if (has_lanes_along_terms)
        put_directive(
            &loops, "split(%s, %s, %s, %d).reorder(%s, %s, %s, %s).vectorize(%s).unroll(%s)", k, k,
            term, vector_lanes(cycle->machine, sum), k, row, column, term, term, column);
    else if (chunk)
        put_directive(&loops, "split(%s, %s, %s, %d).reorder(%s, %s, %s, %s, %s, %s).vectorize(%s)",
                      k, k, term, chunk, k, j, i, term, row, column, column);
    else
        put_directive(&loops, "reorder(%s, %s, %s).vectorize(%s)", k, row, column, column);
    return format(cycle->graph->arena, "%s.update(0)%s.unroll(%s)\n", name,
                  text_string(&loops.directives), row);
}

static const char *new_part(const Cycle *cycle, const Def *sum, const char *suffix) {
    return free_func_name(cycle->graph->scheduler,
                          format(cycle->graph->arena, "%s_%s", sum->node->name, suffix));
}

// What a block takes from the finished ones is a matrix product, and nearly all the work.
bool block_factorization(const Cycle *cycle) {
    enum { ROWS = 6, DOT_ROWS = 4, CHUNK = 64 };
    const Def *def = only_recurrence(cycle), *sum = sum_of_table(cycle);
    bool has_dots = sum && sum->can_sum_in_lanes && is_contiguous(sum, 2);
    if (!sum || (!has_dots && !is_contiguous(sum, 1)))
        return false;
    Arena *arena = cycle->graph->arena;
    int registers = cycle->machine->target.vector_registers,
        lanes = vector_lanes(cycle->machine, sum);
    int columns = has_dots ? registers * 3 / 16 : lanes * registers / 8;
    int size = has_dots ? 24 * (registers / 16) : columns > 32 ? 3 * columns : 96;
    size = (int)DECIDE(cycle->graph->scheduler, def->name, "block", size, 0, 24, 48, 96, 192);
    if (!size)
        return false;

    const char *far = new_part(cycle, sum, "far"), *near = new_part(cycle, sum, "near");
    const char *i = axis_name(def, 0), *j = axis_name(def, 1), *k = axis_name(sum, 2);
    Loops loops = start_loops(cycle->graph, def);
    const char *row = inner_name(&loops, i), *column = inner_name(&loops, j);
    put_directive(&loops, "tile(%s, %s, %s, %s, %d, %d)", i, j, row, column, size, size);
    const char *block = put_wavefront(cycle, &loops, i, j, axis_extent(def, 0) >= 4 * size);
    Text before = {.arena = arena}, after = {.arena = arena};
    text_add(&before, "%s.peel(%s, %d, %s)\n", sum->name, k, size, far);
    text_add(&after, "%s.compute_at(%s, %s).vectorize(%s, %d)\n%s", far, def->name, block,
             axis_name(sum, 1), lanes,
             write_product(cycle, sum, far, has_dots ? DOT_ROWS : ROWS, columns, has_dots, CHUNK));
    if (has_dots) {
        put_directive(&loops, "reorder(%s, %s)", column, row);
        text_add(&before, "%s.vectorize(%s, %d)\n", sum->name, k, lanes);
    } else {
        const char *y = inner_name(&loops, row), *x = inner_name(&loops, column);
        text_add(&before, "%s.peel(%s, %d, %s)\n", sum->name, k, CORNER, near);
        put_directive(&loops, "tile(%s, %s, %s, %s, %d, %d).unroll(%s).unroll(%s)", row, column, y,
                      x, CORNER, CORNER, y, x);
        text_add(&after, "%s.compute_at(%s, %s).vectorize(%s, %d)\n%s", near, def->name, column,
                 axis_name(sum, 1), CORNER,
                 write_product(cycle, sum, near, CORNER, CORNER, false, 0));
    }
    return try_loops(cycle, &loops, text_string(&before), text_string(&after));
}

// Neighbouring points read much the same rows and columns, and a tile keeps those in the cache.
// Rows that are separate problems share nothing.
bool tile_table(const Cycle *cycle) {
    enum { ROWS = 32 };
    const Def *def = only_recurrence(cycle), *sum = sum_of_table(cycle);
    if (!sum || !DECIDE(cycle->graph->scheduler, def->name, "in_tiles",
                        !(independent_axes(cycle, def) & 1), 0, 1))
        return false;
    const char *i = axis_name(def, 0), *j = axis_name(def, 1);
    Loops loops = start_loops(cycle->graph, def);
    const char *row = inner_name(&loops, i), *column = inner_name(&loops, j);
    put_directive(&loops, "tile(%s, %s, %s, %s, %d, %d)", i, j, row, column, ROWS,
                  CACHE_LINE_BYTES / def->node->bytes + (def->node->bytes > CACHE_LINE_BYTES));
    put_wavefront(cycle, &loops, i, j, axis_extent(def, 0) >= WORTH_A_WAVEFRONT);
    const char *lanes = sum->can_sum_in_lanes
                            ? format(cycle->graph->arena, "%s.vectorize(%s, %d)\n", sum->name,
                                     axis_name(sum, 2), vector_lanes(cycle->machine, sum))
                            : "";
    return try_loops(cycle, &loops, "", lanes);
}
