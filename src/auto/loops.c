#include "auto/loops.h"

#include <string.h>

Loops start_loops(Graph *graph, const Def *def) {
    Loops loops = {graph, def, .directives.arena = graph->arena};
    for (int i = 0; i < def->loops.count; i++) {
        APPEND(graph->arena, &loops.names, def->loops.items[i]);
        APPEND(graph->arena, &loops.used, def->loops.items[i]);
    }
    return loops;
}

void finish_loops(Loops *loops, Text *schedule) {
    if (loops->directives.length)
        text_add(schedule, "%s%s\n", loops->def->name, text_string(&loops->directives));
}

void put_directive(Loops *loops, const char *pattern, ...) {
    va_list arguments;
    va_start(arguments, pattern);
    text_add(&loops->directives, ".");
    text_add_list(&loops->directives, pattern, arguments);
    va_end(arguments);
}

const char *new_loop_name(Loops *loops, const char *stem) {
    const char *name = stem;
    for (int n = 2; find_name(loops->used, name) >= 0 || is_reserved_word(name); n++)
        name = format(loops->graph->arena, "%s%d", stem, n);
    APPEND(loops->graph->arena, &loops->used, name);
    return name;
}

static const char *insert_after(Loops *loops, const char *outer, const char *inner) {
    NameList *names = &loops->names;
    int position = find_name(*names, outer) + 1;
    APPEND(loops->graph->arena, names, inner);
    for (int i = names->count - 1; i > position; i--)
        names->items[i] = names->items[i - 1];
    return names->items[position] = inner;
}

void insert_loop_before(Loops *loops, const char *inner, const char *outer) {
    loops->names.items[find_name(loops->names, inner)] = outer;
    insert_after(loops, outer, inner);
}

const char *split_off(Loops *loops, const char *loop, const char *stem, const char *factor,
                      const char *tail) {
    const char *inner = new_loop_name(loops, stem);
    put_directive(loops, "split(%s, %s, %s, %s%s%s)", loop, loop, inner, factor, tail ? ", " : "",
                  tail ? tail : "");
    return insert_after(loops, loop, inner);
}

const char *split_off_as(Loops *loops, const char *kind, const char *loop, const char *factor) {
    put_directive(loops, "%s(%s, %s)", kind, loop, factor);
    const char *suffix = strcmp(kind, "unroll") == 0      ? "copies"
                         : strcmp(kind, "vectorize") == 0 ? "lanes"
                                                          : "warp";
    return insert_after(loops, loop, format(loops->graph->arena, "%s.%s", loop, suffix));
}

void reorder_to(Loops *loops, NameList order) {
    NameList moved = {0};
    for (int i = 0; i < order.count; i++)
        if (strcmp(order.items[i], loops->names.items[i]) != 0)
            APPEND(loops->graph->arena, &moved, order.items[i]);
    if (moved.count)
        put_directive(loops, "reorder(%s)", join_names(loops->graph->arena, moved));
    for (int i = 0; i < order.count; i++)
        loops->names.items[i] = order.items[i];
}

const char *fuse_run(Loops *loops, int first, int count, const char *stem) {
    NameList *names = &loops->names;
    if (count == 1)
        return names->items[first];
    const char *fused = new_loop_name(loops, stem);
    for (int i = 1; i < count; i++)
        put_directive(loops, "fuse(%s, %s, %s)", i == 1 ? names->items[first] : fused,
                      names->items[first + i], fused);
    names->items[first] = fused;
    for (int i = first + count; i < names->count; i++)
        names->items[i - count + 1] = names->items[i];
    names->count -= count - 1;
    return fused;
}
