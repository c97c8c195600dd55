#include "fuzz/algorithms.h"

#include "fuzz/recurrences.h"

enum { RUNS = 4, MOST_POINTS = 700 };

typedef struct Writer {
    Grammar g;
    Text text;
    int update_percent, offset_percent; // of the Funcs
    int const_percent;                  // of the inputs
} Writer;

static const char *const pure_names[MOST_DIMENSIONS] = {"z", "y", "x"};
static const char *const size_names[MOST_DIMENSIONS] = {"K", "M", "N"};

static const char *join(Arena *arena, NameList names) {
    return names.count ? join_names(arena, names) : "";
}

const char *filled(Arena *arena, const char *pattern, const char *text) {
    const char *mark = strstr(pattern, "%s");
    return format(arena, "%.*s%s%s", (int)(mark - pattern), pattern, text, mark + 2);
}

static Source *new_source(Writer *w, const char *prefix, int rank) {
    Grammar *g = &w->g;
    Source *source = NEW(g->arena, Source);
    int number = g->sources.count + (g->sources.count >= 16) * 100; // f16 and f32 are types
    *source = (Source){.name = format(g->arena, "%s%d", prefix, number),
                       .rank = rank,
                       .member_count = 1,
                       .types = {random_type(g)},
                       .cost = 1};
    APPEND(g->arena, &g->sources, source);
    return source;
}

static const char *random_offset(Writer *w) {
    static const char *const offsets[] = {"2147483644", "-2147483651", "4294967293",
                                          "1099511627777"};
    return chance(w->g.dice, w->offset_percent) ? PICK(w->g.dice, offsets) : NULL;
}

static const char *show_window(Arena *arena, const Source *source) {
    NameList dims = {0};
    for (int d = 0; d < source->rank; d++)
        APPEND(arena, &dims,
               source->ends[d] ? format(arena, "%d..%s", source->begin, source->ends[d]) : "_");
    return join(arena, dims);
}

// Without `sizes`, the buffer has whatever window is needed.
static Source *declare_buffer(Writer *w, bool is_state, int rank, const char *const *sizes) {
    Source *buffer = new_source(w, is_state ? "s" : "in", rank);
    buffer->is_state = is_state;
    buffer->is_input = !is_state;
    buffer->begin = -roll(w->g.dice, 4);
    buffer->offset = sizes ? NULL : random_offset(w);
    for (int d = 0; sizes && d < rank; d++)
        buffer->ends[d] = sizes[d];
    text_add(&w->text, "%s %s: %s[%s]\n",
             is_state                              ? "state"
             : chance(w->g.dice, w->const_percent) ? "const input"
                                                   : "input",
             buffer->name, sch_type_name(buffer->types[0]), show_window(w->g.arena, buffer));
    return buffer;
}

static void write_entries(Writer *w, const Source *table, const int *extents, int d) {
    static const char *const floats[] = {"0.0", "-0.0", "0.1", "1.5", "-3.0", "1e4", "inf", "nan"};
    Dice *dice = w->g.dice;
    SchType type = table->types[0];
    if (d < table->rank) {
        for (int i = 0; i < *extents; i++) {
            text_add(&w->text, "%s", i ? ", " : "{");
            write_entries(w, table, extents + 1, d + 1);
        }
        text_add(&w->text, "}");
    } else if (type >= SCH_F16 && !w->g.keeps_floats_exact) {
        text_add(&w->text, "%s", PICK(dice, floats));
    } else {
        bool is_signed = type >= SCH_I8 && type <= SCH_I64;
        text_add(&w->text, "%d",
                 is_signed ? roll(dice, 200) - 100 : roll(dice, type == SCH_BOOL ? 2 : 8));
    }
}

static void write_table(Writer *w) {
    Source *table = new_source(w, "table", 1 + chance(w->g.dice, 30));
    int extents[SCH_MAX_RANK + 1] = {0};
    table->is_input = true; // as far as its readers care
    NameList shape = {0};
    for (int d = 0; d < table->rank; d++) {
        extents[d] = 1 + roll(w->g.dice, table->rank == 1 ? 20 : 5);
        APPEND(w->g.arena, &shape, table->ends[d] = format(w->g.arena, "%d", extents[d]));
    }
    text_add(&w->text, "table %s: %s[%s] = ", table->name, sch_type_name(table->types[0]),
             join(w->g.arena, shape));
    write_entries(w, table, extents, 0);
    text_add(&w->text, "\n");
}

static void write_padding(Writer *w, Source *source) {
    static const char *const kinds[] = {"edge", "edge",     "mirror",  "mirror_interior",
                                        "wrap", "constant", "constant"};
    Grammar *g = &w->g;
    Source *padded = new_source(w, "f", source->rank), window = *source;
    padded->types[0] = source->types[0];
    padded->cost = source->cost;
    source->is_read = true;
    for (int d = 0; !source->ends[0] && d < source->rank; d++)
        window.ends[d] = chance(g->dice, 80) ? PICK(g->dice, size_names) : NULL;
    window.begin = source->ends[0] ? source->begin : -roll(g->dice, 3);
    const char *kind = PICK(g->dice, kinds);
    text_add(&w->text, "%s = pad_%s(%s, %s%s)\n", padded->name, kind, source->name,
             strcmp(kind, "constant") == 0 ? expand(g, "@T(@c), ", source->types[0], 0) : "",
             show_window(g->arena, &window));
}

// Each dimension gets a pure variable with this chance.
static void begin_definition(Grammar *g, Source *self, int pure_percent) {
    g->self = self;
    g->may_read_self = false;
    g->variables = (NameList){0};
    g->reduction_count = 0;
    g->trips = 1;
    for (int d = 0; d < self->rank; d++) {
        g->pure[d] =
            chance(g->dice, pure_percent) ? pure_names[MOST_DIMENSIONS - self->rank + d] : NULL;
        if (g->pure[d])
            APPEND(g->arena, &g->variables,
                   self->offset ? format(g->arena, "(%s - %s)", g->pure[d], self->offset)
                                : g->pure[d]);
    }
}

// " for r in 0..K, s in 0..r + 1", and the variables come into scope.
static const char *random_ranges(Grammar *g, int count) {
    static const char *const names[] = {"r", "s", "t"};
    Text text = {.arena = g->arena};
    g->reads_only_inputs = chance(g->dice, 50);
    for (int i = 0; i < count && i < COUNT(names); i++) {
        const char *range = expand(g, chance(g->dice, 12) ? "reversed(@R)" : "@R", SCH_I64, 0);
        text_add(&text, "%s %s in %s", i ? "," : " for", names[i], range);
        APPEND(g->arena, &g->variables, names[i]);
        g->reduction_count++;
        g->trips *= TRIPS_OF_A_RANGE;
    }
    g->reads_only_inputs = false;
    return text_string(&text);
}

// Reads a Func that nothing has read yet, if there is one, so that Funcs form chains.
static const char *random_value(Grammar *g, SchType type) {
    static const int depths[] = {0, 0, 0, 0, 1, 1, 1, 2};
    const char *value = expand(g, "@e", type, PICK(g->dice, depths));
    for (int i = g->sources.count; i-- > 0;) {
        Source *source = g->sources.items[i];
        if (source->is_read || source->is_input || source == g->self || !can_read(g, source))
            continue;
        bool must_be_small = g->keeps_floats_exact && type >= SCH_F16;
        const char *read = random_read(g, source, must_be_small ? SCH_I32 : type);
        if (must_be_small)
            read = format(g->arena, "%s(%s & 7)", sch_type_name(type), read);
        else if (chance(g->dice, g->is_regular ? 70 : 35) && can_read(g, source))
            value = random_read(g, source, type);
        const char *plus = type == SCH_BOOL ? "^" : "+";
        if (g->is_regular && !must_be_small && chance(g->dice, 30) && can_read(g, source))
            value = format(g->arena, "(%s %s %s)", value, plus, random_read(g, source, type));
        return format(g->arena, "(%s %s %s)", read, plus, value);
    }
    return value;
}

static const char *random_members(Grammar *g) {
    const char *first = random_value(g, g->self->types[0]);
    return g->self->member_count == 1
               ? first
               : format(g->arena, "{%s, %s}", first, random_value(g, g->self->types[1]));
}

static const char *random_operator(Grammar *g) {
    static const char *const operators[] = {"=", "min=", "max=", "+=", "+=", "+=", "+=", "*="};
    const Source *self = g->self;
    if (self->member_count > 1 && self->types[0] != SCH_BOOL && chance(g->dice, 60))
        return chance(g->dice, 50) ? "argmin=" : "argmax=";
    if (g->may_read_self && chance(g->dice, 50))
        return "=";
    bool has_bool = self->types[0] == SCH_BOOL || self->types[1] == SCH_BOOL;
    return operators[roll(g->dice, has_bool ? 3 : COUNT(operators) - g->keeps_floats_exact)];
}

static void write_update(Writer *w, Source *self) {
    static const int range_counts[] = {0, 1, 1, 1, 1, 1, 1, 2, 2, 2, 2, 3};
    Grammar *g = &w->g;
    bool is_plain_reduction = chance(g->dice, g->is_regular ? 75 : 45);
    begin_definition(g, self, is_plain_reduction ? 100 : 40);
    int pure_count = g->variables.count, range_count = PICK(g->dice, range_counts);
    const char *ranges = random_ranges(g, range_count - (range_count > 1 && self->cost > 40));

    // A pure variable that stood alone in a second position would be an error.
    NameList indices = {0}, variables = g->variables;
    g->variables = (NameList){0};
    for (int v = pure_count; v < variables.count; v++)
        APPEND(g->arena, &g->variables, variables.items[v]);
    for (int d = 0; d < self->rank; d++) {
        const char *index =
            g->pure[d] ? g->pure[d] : random_index(g, self, d, expand(g, "@w", SCH_I64, 0));
        if (!g->pure[d] && !self->is_state && pure_count && chance(g->dice, 10))
            index = format(g->arena, "(%s + %s + 1)", index, variables.items[0]);
        APPEND(g->arena, &indices, index);
    }
    g->variables = variables;

    // An update that is not confined to one point may be repeated in full for each point read.
    self->cost *= pure_count < self->rank ? 3 : 1;
    g->may_read_self = chance(g->dice, is_plain_reduction ? 15 : 50);
    const char *symbol = random_operator(g), *value = random_members(g);
    text_add(&w->text, "%s(%s) %s %s%s%s\n", self->name, join(g->arena, indices), symbol, value,
             ranges, chance(g->dice, 15) ? expand(g, " if @b", SCH_BOOL, 1) : "");
}

static void write_func(Writer *w) {
    static const int ranks[] = {0, 1, 1, 1, 1, 1, 2, 2, 2, 2, 2, 2, 2, 3};
    Grammar *g = &w->g;
    const Source *last = LAST(g->sources);
    bool keeps_rank = g->is_regular && !last->is_input && chance(g->dice, 80);
    Source *self = new_source(w, "f", keeps_rank ? last->rank : PICK(g->dice, ranks));
    if (chance(g->dice, 12))
        self->types[self->member_count++] = random_type(g);
    self->offset = random_offset(w);
    begin_definition(g, self, 100);
    text_add(&w->text, "%s(%s) = ", self->name,
             join(g->arena, (NameList){.items = g->pure, .count = self->rank}));

    int updates = chance(g->dice, w->update_percent) ? 1 + chance(g->dice, 20) : 0;
    if (updates && self->member_count == 1 && self->types[0] != SCH_BOOL && chance(g->dice, 25)) {
        const char *ranges = random_ranges(g, 1 + chance(g->dice, 25));
        text_add(&w->text, "sum(%s%s)\n", random_members(g), ranges);
        updates--;
    } else if (updates && self->member_count == 1 && chance(g->dice, 50)) {
        text_add(&w->text, "%s\n", expand(g, "@T(@c)", self->types[0], 0));
    } else {
        text_add(&w->text, "%s\n", random_members(g));
    }
    while (updates-- > 0)
        write_update(w, self);
}

// A Func with one range, about to be defined. Returns its variables.
static const char *begin_pattern(Writer *w, const char *prefix, SchType type) {
    Grammar *g = &w->g;
    Source *self = new_source(w, prefix, roll(g->dice, MOST_DIMENSIONS));
    self->types[0] = type;
    begin_definition(g, self, 100);
    return join(g->arena, (NameList){.items = g->pure, .count = self->rank});
}

static const char *small_number(Grammar *g) {
    return format(g->arena, "f64(%s & 7)", random_value(g, SCH_I32));
}

// Reductions for `online` to group, named after the Func that alone reads them. Every exponential
// is 0 or 1, and that Func rounds a whole number, so no order of merging changes a bit.
static void write_group(Writer *w) {
    Grammar *g = &w->g;
    const char *at = begin_pattern(w, "f", SCH_F64), *f = g->self->name, *comma = *at ? ", " : "";
    const char *range = random_ranges(g, 1), *x = small_number(g), *v = small_number(g);
    if (chance(g->dice, 20))
        range = format(g->arena, "%s%s", range, expand(g, " if @b", SCH_BOOL, 1));
    const char *first = format(g->arena, "first_%s(%s)", f, at);
    const char *second = format(g->arena, "second_%s(%s)", f, at);
    if (chance(g->dice, 30)) {
        text_add(&w->text, "%s = f64(0)\n%s += %s%s\n", first, first, x, range);
        text_add(&w->text, "%s = f64(1)\n%s += (%s - %s) * (%s - %s)%s\n", second, second, x, first,
                 x, first, range);
        text_add(&w->text, "%s(%s) = round(%s)\n", f, at, second);
        return;
    }
    x = format(g->arena, "(-1000 * %s)", x);
    if (chance(g->dice, 30))
        x = format(g->arena, "select(%s, %s, -inf)", expand(g, "@b", SCH_BOOL, 1), x);
    text_add(&w->text, "%s = f64(%s)\n%s max= %s%s\n", first,
             chance(g->dice, 80) ? "-inf" : "-2000", first, x, range);
    const char *share = format(g->arena, "exp(%s - %s)", x, first);
    if (chance(g->dice, 60)) {
        text_add(&w->text, "share_%s(%s%sr) = %s\n", f, at, comma, share);
        share = format(g->arena, "share_%s(%s%sr)", f, at, comma);
    }
    text_add(&w->text, "%s = f64(0)\n%s += %s%s\n", second, second, share, range);
    const char *third = format(g->arena, "third_%s(%s%sd)", f, at, comma);
    bool divides = chance(g->dice, 30);
    text_add(&w->text, "%s = f64(0)\n%s += %s * (%s + f64(d))%s%s%s\n", third, third, share, v,
             divides ? " / " : "", divides ? second : "", range);
    text_add(&w->text, "%s(%s) = round((third_%s(%s%s1) + third_%s(%s%s3)) * %s)\n", f, at, f, at,
             comma, f, at, comma, second);
}

// Two Funcs for `join`, with the same loops. Either they are left to be outputs, or one Func reads
// both, mostly at the same points.
static void write_siblings(Writer *w, bool are_last) {
    static const char *const operators[] = {"+=", "+=", "min=", "max="};
    Grammar *g = &w->g;
    int rank = roll(g->dice, MOST_DIMENSIONS), range_count = roll(g->dice, 3);
    Source *pair[2];
    const char *at = NULL, *ranges = NULL;
    for (int i = 0; i < 2; i++) {
        Source *self = pair[i] = new_source(w, i ? "sister" : "brother", rank);
        self->types[0] = self->types[0] == SCH_BOOL ? SCH_I32 : self->types[0];
        NameList variables = g->variables;
        begin_definition(g, self, 100);
        at = join(g->arena, (NameList){.items = g->pure, .count = rank});
        const char *start =
            range_count ? expand(g, "@T(@c)", self->types[0], 0) : random_members(g);
        if (i && !range_count && chance(g->dice, 50))
            start = format(g->arena, "%s + %s(%s(%s))", start, sch_type_name(self->types[0]),
                           pair[0]->name, at);
        text_add(&w->text, "%s(%s) = %s\n", self->name, at, start);
        ranges = i ? ranges : random_ranges(g, range_count);
        if (i) {
            g->variables = variables;
            g->reduction_count = range_count;
            g->trips = range_count > 1 ? TRIPS_OF_A_RANGE * TRIPS_OF_A_RANGE : TRIPS_OF_A_RANGE;
        }
        const char *symbol = PICK(g->dice, operators);
        if (range_count)
            text_add(&w->text, "%s(%s) %s %s%s\n", self->name, at, symbol, random_members(g),
                     ranges);
        if (!i) // the second must not come to depend on it
            g->sources.count--;
    }
    APPEND(g->arena, &g->sources, pair[0]);
    if (are_last)
        return;
    Source *both = new_source(w, "f", rank);
    both->types[0] = SCH_F64;
    both->cost = pair[0]->cost + pair[1]->cost;
    pair[0]->is_read = pair[1]->is_read = true;
    text_add(&w->text, "%s(%s) = f64(%s(%s)) - f64(%s(%s%s))\n", both->name, at, pair[0]->name, at,
             pair[1]->name, at, rank && chance(g->dice, 15) ? " + 1" : "");
}

// A product that is a Func of its own, in a sum that would round differently if it were fused.
static void write_scaled(Writer *w) {
    Grammar *g = &w->g;
    SchType type = chance(g->dice, 80) ? SCH_F32 : SCH_F64;
    const char *at = begin_pattern(w, "f", type), *f = g->self->name;
    text_add(&w->text, "scaled_%s(%s) = %s * 0.1\n", f, at, random_value(g, type));
    text_add(&w->text, "%s(%s) = scaled_%s(%s) + %s\n", f, at, f, at, expand(g, "@r", type, 0));
}

// A check that acts at every third point, and a reader that may or may not skip those.
static void write_sparse_check(Writer *w) {
    static const char *const definitions[] = {"%s", "%s", "sum(%s for k in 0..2)"};
    static const char *const readers[] = {"sum(%s(r) for r in 0..K if r % 3 != 1)",
                                          "sum(%s(3 * r) for r in 0..K)",
                                          "sum(%s(r * r) for r in 0..@k)",
                                          "sum(%s(3 * @w + r) for r in 2..4)",
                                          "%s(3 * @w)",
                                          "%s(@k * @w + @c)"};
    Grammar *g = &w->g;
    const char *at = begin_pattern(w, "f", SCH_I64), *f = g->self->name;
    const char *name = format(g->arena, "tested_%s", f);
    const char *bad = chance(g->dice, 70) ? "x % 3 == 1" : "x == 2";
    const char *check = format(g->arena, "checked(select(%s, 99, x %% 5), 0, 9)", bad);
    text_add(&w->text, "%s(x) = %s\n", name, filled(g->arena, PICK(g->dice, definitions), check));
    const char *reader = expand(g, filled(g->arena, PICK(g->dice, readers), name), SCH_I64, 0);
    text_add(&w->text, "%s(%s) = %s\n", f, at, reader);
}

// A sum for `tensorize`.
static void write_dot_product(Writer *w) {
    static const SchType types[] = {SCH_I8, SCH_U8, SCH_I8, SCH_U8, SCH_I16};
    static const char *const ranges[] = {"0..4", "0..8", "-3..9", "0..N", "0..2 * K"};
    Grammar *g = &w->g;
    const char *at = begin_pattern(w, "dot", SCH_I32);
    APPEND(g->arena, &g->variables, "r");
    g->reduction_count = 1;
    g->trips = TRIPS_OF_A_RANGE;
    const char *a = random_value(g, PICK(g->dice, types)),
               *b = random_value(g, PICK(g->dice, types));
    text_add(&w->text, "%s(%s) = sum(i32(%s) * i32(%s) for r in %s)\n", g->self->name, at, a, b,
             PICK(g->dice, ranges));
}

// A sum for dot products of bf16. With wild floats only the refusal keeps its bits, since they have
// subnormals and show the order of a sum. Otherwise an operand has all eight bits of a bf16.
static void write_bf16_dot_product(Writer *w) {
    static const char *const ranges[] = {"0..4", "0..8", "-3..9", "0..N", "0..2 * K"};
    Grammar *g = &w->g;
    const char *at = begin_pattern(w, "dotbf", SCH_F32);
    APPEND(g->arena, &g->variables, "r");
    g->reduction_count = 1;
    g->trips = TRIPS_OF_A_RANGE;
    const char *a = random_value(g, g->keeps_floats_exact ? SCH_U8 : SCH_BF16);
    const char *b = g->keeps_floats_exact ? format(g->arena, "%s - 3", small_number(g))
                                          : random_value(g, SCH_BF16);
    text_add(&w->text, "%s(%s) = sum(f32(bf16(%s)) * f32(bf16(%s)) for r in %s)\n", g->self->name,
             at, a, b, PICK(g->dice, ranges));
}

// A sum over one half of a matrix.
static void write_triangle(Writer *w) {
    static const char *const ranges[] = {"0..y + 1", "y..N", "y - @c..y + @k", "y / 2..y"};
    Grammar *g = &w->g;
    Source *self = new_source(w, "f", 2);
    self->types[0] = SCH_I32;
    begin_definition(g, self, 100);
    text_add(&w->text, "%s(y, x) = %s\n", self->name, expand(g, "@e", SCH_I32, 0));
    g->variables.items[1] = "r";
    APPEND(g->arena, &g->variables, "s");
    g->reduction_count = 2;
    g->trips = TRIPS_OF_A_RANGE * TRIPS_OF_A_RANGE;
    const char *range = expand(g, PICK(g->dice, ranges), SCH_I64, 0);
    text_add(&w->text, "%s(y, r) += %s for r in %s, s in 0..K\n", self->name,
             random_value(g, SCH_I32), range);
}

// A product for tensor cores, of numbers whose sums are exact.
static void write_matrix_product(Writer *w) {
    Grammar *g = &w->g;
    Source *self = new_source(w, "mma", 2);
    self->types[0] = SCH_F32;
    const char *type = chance(g->dice, 50) ? "f16" : "bf16", *operands[2];
    for (int i = 0; i < 2; i++) {
        operands[i] = format(g->arena, "operand%d_%s", i, self->name);
        begin_definition(g, self, 100);
        text_add(&w->text, "%s(y, x) = %s(%s)\n", operands[i], type, small_number(g));
    }
    text_add(&w->text, "%s(y, x) = sum(f32(%s(%s)) * f32(%s(%s)) for r in 0..%s)\n", self->name,
             operands[0], chance(g->dice, 50) ? "y, r" : "r, y", operands[1],
             chance(g->dice, 50) ? "r, x" : "x, r", chance(g->dice, 50) ? "32" : "2 * K");
    self->cost *= 32;
}

static void write_state(Writer *w) {
    int rank = roll(w->g.dice, 3);
    Source *state = declare_buffer(w, true, rank, size_names + MOST_DIMENSIONS - rank);
    state->awaits_updates = chance(w->g.dice, 50);
    if (state->awaits_updates)
        write_func(w);
    state->awaits_updates = false;
    for (int updates = 1 + chance(w->g.dice, 25); updates > 0; updates--)
        write_update(w, state);
    state->cost = 1; // it is always stored
}

// A reduction of a reduction, as when a filter is pooled. A wrong value anywhere shows in the
// total.
static void write_pooled_filter(Writer *w, Source *image) {
    static const SchType types[] = {SCH_I32, SCH_I32, SCH_U32, SCH_I64, SCH_I16};
    static const char *const reads[] = {"r, s", "r, s", "r + s, s", "s, r"};
    Dice *dice = w->g.dice;
    Source *filter = new_source(w, "f", 2);
    Source *total = new_source(w, "f", 0);
    filter->types[0] = total->types[0] = PICK(dice, types);
    filter->is_read = image->is_read = true;
    filter->cost = TRIPS_OF_A_RANGE;
    total->cost = TRIPS_OF_A_RANGE * TRIPS_OF_A_RANGE * TRIPS_OF_A_RANGE;
    text_add(&w->text, "%s(y, x) = sum(%s(%s(y + r, x)) + 1 for r in 0..K)\n", filter->name,
             sch_type_name(filter->types[0]), image->name);
    text_add(&w->text, "%s() = sum(%s(%s) for r in 0..M, s in 0..N)\n", total->name, filter->name,
             PICK(dice, reads));
}

// Adds a region of the source to `regions`, and what window_digest needs to find it to `scalars`.
static void add_region(Grammar *g, Source *source, NameList *regions, Text *scalars) {
    static const int steps[] = {1, 1, 1, 1, 1, 2, -1, 0};
    static const char *const ends[] = {"@k", "@k", "@k", "K", "p"};
    NameList dims = {0};
    Text own = {.arena = g->arena};
    for (int d = 0; d < source->rank; d++) {
        int axis = g->self->rank - source->rank + d;
        axis = axis < 0 || chance(g->dice, 15) ? roll(g->dice, g->self->rank) : axis;
        int step = source->ends[d] || !g->self->rank || !g->pure[axis] ? 0 : PICK(g->dice, steps);
        int begin = source->ends[d] ? source->begin : -roll(g->dice, 3);
        bool is_index = !source->ends[d] && chance(g->dice, 40);
        const char *at = step ? format(g->arena, "%d * %s + ", step, g->pure[axis]) : "";
        const char *end = source->ends[d] ? source->ends[d]
                          : is_index      ? format(g->arena, "%d", begin + 1)
                                          : expand(g, PICK(g->dice, ends), SCH_I64, 0);
        APPEND(g->arena, &dims,
               is_index ? format(g->arena, "%s%d", at, begin)
                        : format(g->arena, "%s%d..%s%s", at, begin, at, end));
        text_add(&own, ", %d, %d, %d, %s", axis, step, begin, end);
        g->trips *= is_index ? 1 : 3;
    }
    APPEND(g->arena, regions, format(g->arena, "%s(%s)", source->name, join(g->arena, dims)));
    for (int k = 0; k < source->member_count; k++)
        text_add(scalars, "%s", text_string(&own));
    g->self->cost += g->trips * source->cost;
    g->trips = 1;
    source->is_read = true;
}

// It is given the latest Func that it may read, and sometimes an input.
static void write_extern_stage(Writer *w) {
    Grammar *g = &w->g;
    Source *self = new_source(w, "f", roll(g->dice, 10) ? 1 + roll(g->dice, 2) : 0);
    if (chance(g->dice, 20))
        self->types[self->member_count++] = random_type(g);
    begin_definition(g, self, 75);
    NameList indices = {0}, regions = {0};
    for (int d = 0; d < self->rank; d++)
        APPEND(g->arena, &indices,
               g->pure[d]
                   ? g->pure[d]
                   : format(g->arena, "%s in %s", pure_names[MOST_DIMENSIONS - self->rank + d],
                            expand(g, chance(g->dice, 70) ? "0..@s" : "-@c..@k", SCH_I64, 0)));
    Text scalars = {.arena = g->arena};
    for (int i = g->sources.count; i-- > 0 && regions.count < 2;) {
        Source *source = g->sources.items[i];
        bool is_wanted = regions.count ? source->is_input && source->rank < 2 && chance(g->dice, 15)
                                       : !source->is_input || chance(g->dice, 50) || i == 0;
        if (is_wanted && can_read(g, source) && !source->offset && !source->is_in_cycle)
            add_region(g, source, &regions, &scalars);
    }
    const char *type = sch_type_name(self->types[0]);
    if (self->member_count > 1)
        type = format(g->arena, "{%s, %s}", type, sch_type_name(self->types[1]));
    text_add(&w->text, "extern %s(%s): %s = window_digest(%s%s)\n", self->name,
             join(g->arena, indices), type, join(g->arena, regions), text_string(&scalars));
}

static void write_output(Writer *w, const Source *output, RandomAlgorithm *algorithm) {
    static const char *const windows[] = {"", "", "", "", "", "-@k..", "-@c..@c + ", "p..p + "};
    Grammar *g = &w->g;
    bool is_open =
        output->rank && !output->offset && !algorithm->open_output && chance(g->dice, 10);
    if (is_open)
        *algorithm = (RandomAlgorithm){.open_output = output->name, .open_rank = output->rank};
    NameList dims = {0};
    for (int d = MOST_DIMENSIONS - output->rank; d < MOST_DIMENSIONS; d++) {
        const char *dim = chance(g->dice, 12)
                              ? "@c + @k"
                              : format(g->arena, "%s%s", PICK(g->dice, windows), size_names[d]);
        if (output->offset)
            dim = format(g->arena, "%s..%s + %s", output->offset, output->offset, size_names[d]);
        APPEND(g->arena, &dims, is_open ? "_" : expand(g, dim, SCH_I64, 0));
    }
    text_add(&w->text, "output %s[%s]\n", output->name, join(g->arena, dims));
}

RandomAlgorithm random_algorithm(Arena *arena, Dice *dice, bool keeps_floats_exact,
                                 bool may_call_c) {
    static const int func_counts[] = {1, 1, 1, 1, 2, 2, 2, 2, 2, 2, 2, 2, 3, 3, 3, 4};
    Writer w = {.g = {.arena = arena, .dice = dice, .keeps_floats_exact = keeps_floats_exact},
                .text = {.arena = arena}};
    Grammar *g = &w.g;
    g->is_regular = chance(dice, 40);
    g->favours_floats = !keeps_floats_exact && chance(dice, 35);
    g->has_acting_checks = chance(dice, 14);
    g->calls_c = may_call_c && chance(dice, 20);
    g->taste = next_random(&dice->state);
    w.offset_percent = chance(dice, 10) ? 70 : 0;
    w.update_percent = 15 + 30 * roll(dice, 3);
    w.const_percent = chance(dice, 30) ? 70 : 0;
    Source *image = declare_buffer(&w, false, 2, size_names + 1);
    declare_buffer(&w, false, 1, size_names);
    declare_buffer(&w, false, 1, NULL);
    Source *unbounded_image = declare_buffer(&w, false, 2, NULL);
    declare_buffer(&w, false, roll(dice, MOST_DIMENSIONS + 1), NULL);
    text_add(&w.text, "param p: i64\nparam q: %s\n", sch_type_name(random_type(g)));
    text_add(&w.text, "let L = %s / 2 + 1\n", PICK(dice, size_names));
    text_add(&w.text, "def either(c, a, b) = select(c, a, b)\n"
                      "def twice(f, a, b) = f(a, b) + f(b, a)\n");
    if (g->calls_c)
        text_add(&w.text, "extern halved(f32): f32\nextern is_odd(u8): bool\n"
                          "extern low_byte(i64): i8\n"
                          "extern digest(i8, u16, bool, i64, f32, f64): u32\n");
    for (int tables = chance(dice, 25) ? 1 + roll(dice, 2) : 0; tables > 0; tables--)
        write_table(&w);
    if (chance(dice, 3))
        text_add(&w.text, "require %s\n", chance(dice, 50) ? "N % 2 == 0" : "N >= 4 && K > 0");

    int recurrence_percent = chance(dice, 25) ? 50 : 0;
    if (chance(dice, 15))
        write_padding(&w, image);
    int count = chance(dice, 2) ? 6 : PICK(dice, func_counts);
    for (count += g->is_regular && count == 1; count > 0; count--) {
        Source *last = LAST(g->sources);
        if (last->rank && last->member_count == 1 && !last->offset && chance(dice, 6))
            write_padding(&w, last);
        if (!unbounded_image->offset && chance(dice, 4))
            write_pooled_filter(&w, unbounded_image);
        else if (chance(dice, recurrence_percent))
            write_recurrences(g, &w.text);
        else if (chance(dice, g->calls_c ? 35 : 0))
            write_extern_stage(&w);
        else if (chance(dice, 8))
            write_state(&w);
        else if (chance(dice, keeps_floats_exact ? 25 : 0))
            write_group(&w);
        else if (chance(dice, keeps_floats_exact ? 12 : 0))
            write_matrix_product(&w);
        else if (chance(dice, keeps_floats_exact ? 30 : 2))
            write_bf16_dot_product(&w);
        else if (chance(dice, g->favours_floats ? 20 : 0))
            write_scaled(&w);
        else if (chance(dice, g->has_acting_checks ? 25 : 0))
            write_sparse_check(&w);
        else if (chance(dice, count == 1 ? 14 : 7))
            write_siblings(&w, count == 1 && chance(dice, 60));
        else if (chance(dice, 4))
            write_triangle(&w);
        else if (chance(dice, 16))
            write_dot_product(&w);
        else
            write_func(&w);
    }

    RandomAlgorithm algorithm = {0};
    for (int i = 0; i < g->sources.count; i++) {
        const Source *source = g->sources.items[i];
        if (!source->is_input && !source->is_state && (!source->is_read || chance(dice, 6)))
            write_output(&w, source, &algorithm);
    }
    algorithm.text = text_string(&w.text);
    return algorithm;
}

static int random_size(Dice *dice, FactorList factors, bool may_be_zero) {
    int factor = factors.count ? factors.items[roll(dice, factors.count)] : 4;
    const int sizes[] = {
        0,          1,          factor - 1,     factor,         factor + 1,        2,
        factor + 1, 2 * factor, 2 * factor + 1, 3 * factor - 1, 5 + roll(dice, 16)};
    int size = PICK(dice, sizes);
    return size || may_be_zero ? size : 3;
}

const char *random_values(Arena *arena, Dice *dice, const RandomAlgorithm *algorithm,
                          FactorList factors) {
    enum { LARGEST_FIXED = 17, LARGEST = 49 };
    Text text = {.arena = arena};
    int sizes[MOST_DIMENSIONS];
    bool has_long_run = algorithm->reference && chance(dice, 60);
    bool is_fixed[MOST_DIMENSIONS], fixes_any = !has_long_run && chance(dice, 45);
    for (int d = 0; d < MOST_DIMENSIONS; d++) {
        is_fixed[d] = fixes_any && chance(dice, 65);
        sizes[d] = random_size(dice, factors, chance(dice, 20));
        sizes[d] = sizes[d] > LARGEST_FIXED ? sizes[d] % 8 + 1 : sizes[d];
        if (is_fixed[d])
            text_add(&text, "%s:=%d ", size_names[d], sizes[d]);
    }
    for (int run = 0; run < RUNS; run++) {
        for (int d = 0; d < MOST_DIMENSIONS; d++)
            sizes[d] = is_fixed[d] ? sizes[d] : random_size(dice, factors, run == RUNS - 1);
        for (int tries = 0; tries < 8 && sizes[0] * sizes[1] * sizes[2] > MOST_POINTS; tries++) {
            int d = roll(dice, MOST_DIMENSIONS);
            sizes[d] = is_fixed[d] ? sizes[d] : (sizes[d] + 1) / 2;
        }
        text_add(&text, "%s", run ? "; " : "");
        for (int d = 0; d < MOST_DIMENSIONS; d++) {
            int size = sizes[d] < LARGEST ? sizes[d] : LARGEST;
            if (run == 0 && has_long_run) // long enough for the chunks of an automatic schedule
                size = d == MOST_DIMENSIONS - 1 ? 500 + roll(dice, 700) : 1 + roll(dice, 2);
            if (!is_fixed[d])
                text_add(&text, "%s=%d ", size_names[d], size);
        }
        for (int d = 0; d < algorithm->open_rank; d++) {
            int begin = roll(dice, 12) - 7;
            text_add(&text, "%s%s%d..%d%s", d ? "" : algorithm->open_output, d ? "," : "=", begin,
                     begin + sizes[MOST_DIMENSIONS - algorithm->open_rank + d],
                     d == algorithm->open_rank - 1 ? " " : "");
        }
        text_add(&text, "p=%d", roll(dice, 7) - 2);
        text_add(&text, " q=%d", roll(dice, 2));
    }
    return text_string(&text);
}
