#include "fuzz/recurrences.h"

#include <string.h>

enum { MOST_RECURRENCES = 3 };

static const char *const names[MOST_DIMENSIONS] = {"z", "y", "x"};

typedef struct Cycle {
    Grammar *g;
    Text *text;
    Source members[MOST_RECURRENCES];
    int count, rank;
    const char *const *variables;
    const char *point; // all of them, with commas
    bool is_reversed[MOST_DIMENSIONS];
    int helper_count;
    NameList declared; // the latest member's variables and ranges
} Cycle;

static void enter_member(Cycle *c, int member, int variable_count) {
    Grammar *g = c->g;
    g->self = &c->members[member];
    g->may_read_self = false;
    g->variables = (NameList){0};
    g->reduction_count = 0;
    g->trips = 1;
    for (int d = 0; d < variable_count; d++)
        APPEND(g->arena, &g->variables, c->variables[d]);
}

static void declare(Cycle *c, int member) {
    static const char *const ranges[] = {"0..@s", "0..@s",   "0..@s",    "1..@s + 1", "@c..@s - 1",
                                         "0..@k", "-@c..@s", "0..p + 3", "0..@w + 1", "@w..@s"};
    Grammar *g = c->g;
    Source *self = &c->members[member];
    NameList declared = {0};
    for (int d = 0; d < c->rank; d++) {
        enter_member(c, member, d);
        const char *range = expand(g, PICK(g->dice, ranges), SCH_I64, 0);
        APPEND(g->arena, &declared,
               format(g->arena, c->is_reversed[d] ? "%s in reversed(%s)" : "%s in %s",
                      c->variables[d], range));
    }
    declared = c->declared = member && chance(g->dice, 50) ? c->declared : declared;
    enter_member(c, member, c->rank);
    const char *type = sch_type_name(self->types[0]);
    // A sum in the cycle may not reach a check, as it would through this.
    const char *outside = expand(g, chance(g->dice, 50) ? "@T(@c)" : "@e", self->types[0], 0);
    outside = strstr(outside, "checked") || strstr(text_string(c->text), "checked") ? "1" : outside;
    if (self->member_count > 1) {
        type = format(g->arena, "{%s, %s}", type, type);
        outside = format(g->arena, "{%s, 1}", outside);
    }
    text_add(c->text, "recurrence %s(%s): %s else %s\n", self->name, join_names(g->arena, declared),
             type, outside);
}

// Its indices agree with the reader's up to one that is earlier. `step` may be a variable that is
// at least 1, and `spread` one for the rest to use.
static const char *earlier_read(Cycle *c, int reader, const char *step, const char *spread) {
    static const char *const anywhere[] = {"%s",
                                           "%s",
                                           "%s + 1",
                                           "%s + 1",
                                           "%s - 1",
                                           "%s - 1",
                                           "%s + 2",
                                           "@c",
                                           "@s - %s",
                                           "%s / 2",
                                           "%s + i64(in2(@w) != in2(0))"};
    Grammar *g = c->g;
    int member = roll(g->dice, c->count);
    int earlier = chance(g->dice, 55) ? 0 : roll(g->dice, c->rank + (member < reader));
    NameList indices = {0};
    for (int d = 0; d < c->rank; d++) {
        const char *index = c->variables[d];
        if (d == earlier)
            index = format(g->arena, "%s %c %s", index, c->is_reversed[d] ? '+' : '-', step);
        const char *pattern = d > earlier ? PICK(g->dice, anywhere) : "%s",
                   *mark = strstr(pattern, "%s");
        index = mark ? format(g->arena, "%.*s%s%s", (int)(mark - pattern), pattern, index, mark + 2)
                     : pattern;
        index =
            d > earlier && spread && chance(g->dice, 60) ? spread : expand(g, index, SCH_I32, 0);
        APPEND(g->arena, &indices, index);
    }
    const Source *source = &c->members[member];
    return format(g->arena, "%s(%s(%s)%s)", sch_type_name(c->members[reader].types[0]),
                  source->name, join_names(g->arena, indices),
                  source->member_count > 1 ? format(g->arena, "[%d]", roll(g->dice, 2)) : "");
}

// A read of the cycle, perhaps through an ordinary Func or under a condition.
static const char *random_term(Cycle *c, int reader) {
    static const char *const steps[] = {"1", "1", "1", "1", "2", "3"};
    Grammar *g = c->g;
    int kind = roll(g->dice, 100);
    const char *step = PICK(g->dice, steps);
    if (kind < 55)
        return earlier_read(c, reader, step, NULL);
    if (kind < 65) {
        const char *gap = format(g->arena, "(%s - 1)", pick_name(g->dice, g->variables));
        return format(g->arena, "select(%s > 0, %s, 1)", gap, earlier_read(c, reader, gap, NULL));
    }
    const char *value;
    if (kind < 70 && c->rank > 1) { // one for each step, which all its points share
        const char *first = c->variables[0], *rest = c->rank == 2 ? "r" : "r, 1";
        const Source *self = &c->members[reader];
        const char *total = format(g->arena, "%s_%d(%s)", self->name, c->helper_count++, first);
        text_add(c->text, "%s = sum(%s(%s %c 1, %s)%s for r in 0..K)\n", total, self->name, first,
                 c->is_reversed[0] ? '+' : '-', rest, self->member_count > 1 ? "[1]" : "");
        return total;
    }
    if (kind < 78)
        value = format(g->arena, "%s + 1", earlier_read(c, reader, step, NULL));
    else if (kind < 84 && !c->is_reversed[c->rank - 1]) // as in a factorization
        value = format(g->arena, "sum(%s(%.*sr)%s for r in 0..x)", c->members[reader].name,
                       (int)strlen(c->point) - 1, c->point,
                       c->members[reader].member_count > 1 ? "[0]" : "");
    else if (kind < 92)
        value = format(g->arena, "sum(%s for r in 1..%s)", earlier_read(c, reader, "r", NULL),
                       expand(g, chance(g->dice, 50) ? "@k" : "@w + 1", SCH_I64, 0));
    else
        value = format(g->arena, "sum(%s for r in 0..K)", earlier_read(c, reader, step, "r"));
    const char *helper =
        format(g->arena, "%s_%d(%s)", c->members[reader].name, c->helper_count++, c->point);
    text_add(c->text, "%s = %s\n", helper, value);
    return helper;
}

static const char *random_formula(Cycle *c, int member) {
    Grammar *g = c->g;
    const char *value =
        expand(g, chance(g->dice, 70) ? "@r" : "@e", c->members[member].types[0], 1);
    for (int terms = 1 + roll(g->dice, 3); terms > 0; terms--)
        value = format(g->arena, chance(g->dice, 50) ? "(%s * 3 - %s)" : "(%s + %s)",
                       random_term(c, member), value);
    return value;
}

// Reads only its last steps along the first variable, so that its storage can fold.
static void write_last_steps(Cycle *c, Source *source) {
    Grammar *g = c->g;
    Source *last = COPY_ARRAY(g->arena, Source, source, 1);
    last->name = format(g->arena, "last_%s", source->name);
    last->rank--;
    last->is_in_cycle = false;
    const char *rest = last->rank ? strchr(c->point, ' ') + 1 : "";
    text_add(c->text, "%s(%s) = %s(%s%s%s)\n", last->name, rest, source->name,
             expand(g,
                    c->is_reversed[0]     ? "@c"
                    : chance(g->dice, 50) ? "N - @c"
                                          : "K - 1",
                    SCH_I64, 0),
             last->rank ? ", " : "", rest);
    APPEND(g->arena, &g->sources, last);
}

void write_recurrences(Grammar *g, Text *text) {
    static const int counts[] = {1, 1, 1, 1, 2, 2, 3}, ranks[] = {1, 2, 2, 2, 2, 3};
    static const SchType types[] = {SCH_I32, SCH_I32, SCH_U8, SCH_I16, SCH_I64, SCH_F32, SCH_F64};
    Cycle c = {.g = g, .text = text, .count = PICK(g->dice, counts), .rank = PICK(g->dice, ranks)};
    c.variables = names + MOST_DIMENSIONS - c.rank;
    c.point =
        join_names(g->arena, (NameList){.items = (const char **)c.variables, .count = c.rank});
    for (int d = 0; d < c.rank; d++)
        c.is_reversed[d] = chance(g->dice, 15);
    for (int m = 0; m < c.count; m++) {
        SchType type = types[roll(g->dice, COUNT(types) - (g->keeps_floats_exact ? 2 : 0))];
        c.members[m] = (Source){.name = format(g->arena, "u%d_%d", g->sources.count, m),
                                .rank = c.rank,
                                .member_count = 1 + chance(g->dice, 10),
                                .types = {type, type},
                                .is_in_cycle = true,
                                .cost = 1};
        declare(&c, m);
    }
    for (int m = 0; m < c.count; m++) {
        enter_member(&c, m, c.rank);
        const char *value = random_formula(&c, m);
        if (c.members[m].member_count > 1)
            value = format(g->arena, "{%s, %s}", value, random_formula(&c, m));
        text_add(text, "%s(%s) = %s\n", c.members[m].name, c.point, value);
    }
    for (int m = 0; m < c.count; m++) {
        c.members[m].cost = 1; // it is always stored
        if (chance(g->dice, 50))
            write_last_steps(&c, &c.members[m]);
        else
            APPEND(g->arena, &g->sources, COPY_ARRAY(g->arena, Source, &c.members[m], 1));
    }
}
