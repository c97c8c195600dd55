#include "fuzz/grammar.h"

// Keeps the work of a schedule that recomputes everything within the time limit.
enum { MOST_COST = 600 };
enum { FAVOURITE_WEIGHT = 40 };

typedef enum Use {
    BOOLS = 1,
    INTEGERS = 2,
    FLOATS = 4,
    EXACT_FLOATS = 8,
    NUMBERS = INTEGERS | FLOATS,
    VALUES = BOOLS | NUMBERS,
    INDICES = 16,
    STENCILS = 32,
    RANGES = 64,
    // With these, a rule is only for algorithms that lean that way.
    IF_FLOATS = 128,
    IF_CHECKS = 256,
    IF_CALLS = 512,
} Use;

// A rule with operands is not chosen once the depth has run out.
static const struct Rule {
    unsigned uses;
    int weight;
    bool has_operands;
    const char *pattern;
} rules[] = {
    {VALUES, 60, false, "@r"},
    {VALUES, 6, false, "@l"},
    {VALUES, 6, false, "@T(@w)"},
    {VALUES, 2, false, "@T(@i)"},
    {VALUES, 2, false, "@T(q)"},
    {VALUES, 12, true, "select(@b, @e, @e)"},
    {VALUES, 8, true, "@T(@x)"},
    {VALUES, 5, true, "@S"},
    {VALUES, 1, true, "either(@b, @e, @e)"},
    {NUMBERS, 1, true, "twice(min, @e, @e)"},
    {NUMBERS, 50, true, "(@e + @e)"},
    {NUMBERS, 20, true, "(@e - @e)"},
    {NUMBERS, 20, true, "(@e * @e)"},
    {NUMBERS, 4, true, "(@e / @e)"},
    {NUMBERS, 4, true, "(@e / @l)"},
    {NUMBERS, 5, true, "min(@e, @e)"},
    {NUMBERS, 5, true, "max(@e, @e)"},
    {NUMBERS, 3, true, "clamp(@e, @l, @l)"},
    {NUMBERS, 3, true, "abs(@e)"},
    {NUMBERS, 3, true, "(-@e)"},
    {INTEGERS, 3, true, "(@e % @e)"},
    {INTEGERS, 3, true, "(@e % @l)"},
    {INTEGERS, 2, true, "(@e << @n)"},
    {INTEGERS, 2, true, "(@e >> @n)"},
    {INTEGERS, 2, true, "(@e << @c)"},
    {INTEGERS, 2, true, "(@e >> @k)"},
    {INTEGERS, 2, true, "(~@e)"},
    {INTEGERS, 3, true, "sat_@T(@n)"},
    {INTEGERS, 2, true, "sat_@T(f32(@x))"},
    {INTEGERS, 1, true, "popcount(@e)"},
    {INTEGERS, 1, true, "clz(@e)"},
    {INTEGERS, 1, true, "ctz(@e)"},
    {NUMBERS, 2, true, "@T(absd(@e, @e))"},
    {INTEGERS, 2, true, "saturating_add(@e, @e)"},
    {INTEGERS, 2, true, "saturating_sub(@e, @e)"},
    {INTEGERS, 1, true, "halving_add(@e, @e)"},
    {INTEGERS, 1, true, "rounding_halving_add(@e, @e)"},
    {INTEGERS, 1, true, "rounding_shift_right(@e, @k)"},
    {INTEGERS, 1, true, "rounding_shift_right(@e, @n)"},
    {INTEGERS, 2, true, "mul_high(@e, @e)"},
    {INTEGERS, 1, true, "@T(lerp(u8(@n), u8(@n), u8(@n)))"},
    {INTEGERS, 1, true, "@T(lerp(u32(@n), u16(@n), u32(@n)))"},
    {INTEGERS | BOOLS, 3, true, "(@e & @e)"},
    {INTEGERS | BOOLS, 3, true, "(@e | @e)"},
    {INTEGERS | BOOLS, 6, true, "(@e ^ @e)"},
    {FLOATS, 3, true, "fma(@e, @e, @e)"},
    {FLOATS, 1, true, "floor(@e)"},
    {FLOATS, 1, true, "ceil(@e)"},
    {FLOATS, 1, true, "round(@e)"},
    {FLOATS, 1, true, "trunc(@e)"},
    {FLOATS, 1, true, "sqrt(abs(@e))"},
    {FLOATS, 1, true, "rsqrt(@e)"},
    {FLOATS, 2, true, "lerp(@e, @e, @e)"},
    {FLOATS, 2, true, "@T(random(@c, @w, @n))"},
    {FLOATS, 1, true, "exp(@e)"},
    {FLOATS, 1, true, "log(abs(@e))"},
    {FLOATS, 1, true, "tanh(@e)"},
    {FLOATS, 1, true, "erf(@e)"},
    {FLOATS, 1, true, "log2(@e)"},
    {FLOATS, 1, true, "sin(@e)"},
    {FLOATS, 1, true, "cos(@e)"},
    {FLOATS, 1, true, "tan(@e)"},
    {FLOATS, 1, true, "asin(@e)"},
    {FLOATS, 1, true, "acos(@e)"},
    {FLOATS, 1, true, "atan(@e)"},
    {FLOATS, 1, true, "atan2(@e, @e)"},
    {FLOATS, 1, true, "sinh(@e)"},
    {FLOATS, 1, true, "cosh(@e)"},
    {FLOATS, 1, true, "exp2(@e)"},
    {FLOATS, 1, true, "log1p(@e)"},
    {FLOATS, 1, true, "expm1(@e)"},
    {FLOATS, 1, true, "pow(abs(@e), @e)"},
    {FLOATS, 1, true, "(pow(@e, -1.5) + pow(@e, 3))"},
    {FLOATS, 1, true, "@T(bitcast(f32, u32(@n)))"},
    {FLOATS, 1, true, "@T(bitcast(f16, i16(@n)))"},
    {EXACT_FLOATS, 1, false, "@m"},
    {EXACT_FLOATS, 1, true, "(@m * @m)"},
    {EXACT_FLOATS, 1, true, "(@m - @m * @m)"},
    {BOOLS, 25, false, "(@i < @i)"},
    {BOOLS, 15, false, "(@w <= @w)"},
    {BOOLS, 15, false, "(@w >= @c)"},
    {BOOLS, 15, false, "(@w < @s)"},
    {BOOLS, 8, false, "(@w == @i)"},
    {BOOLS, 8, false, "((@w % @k) != 0)"},
    {BOOLS, 4, false, "(p > @c)"},
    {BOOLS, 15, true, "(i16(@x) > i16(@x))"},
    {BOOLS, 10, true, "(f32(@x) <= f32(@x))"},
    {BOOLS, 5, true, "(u64(@n) < u64(@n))"},
    {BOOLS, 15, true, "(@b && @b)"},
    {BOOLS, 10, true, "(@b || @b)"},
    {BOOLS, 8, true, "(!@b)"},
    {FLOATS | IF_FLOATS, 30, false, "(@r * @T(0.1))"},
    {FLOATS | IF_FLOATS, 20, false, "(@r * @r - @r)"},
    {FLOATS | IF_FLOATS, 15, false, "((@T(@w) + 0.5) * 0.3 - 0.5)"},
    {FLOATS | IF_FLOATS, 15, true, "(@e * select(@b, 1.0 / 3, 0.1) + @r)"},
    {BOOLS | IF_FLOATS, 60, false, "(@f == @f)"},
    {BOOLS | IF_FLOATS, 60, false, "(@f * 0.1 + 1.0 < @f)"},
    {INTEGERS | IF_CHECKS, 15, false, "@T(checked(i32(@r) & 31, 1, 31))"},
    {INTEGERS | IF_CHECKS, 8, false, "@T(checked(@i, -@k, @s + @c))"},
    {BOOLS | IF_CHECKS, 15, false, "(checked(@w, -1, @s) > @c)"},
    {VALUES | IF_CALLS, 8, false, "print(@r)"},
    {VALUES | IF_CALLS, 12, true, "print(@e if @b)"},
    {FLOATS | IF_CALLS, 10, false, "@T(halved(@f))"},
    {BOOLS | IF_CALLS, 15, false, "is_odd(u8(@r))"},
    {INTEGERS | IF_CALLS, 8, false, "@T(low_byte(@i))"},
    {INTEGERS | IF_CALLS, 12, true, "@T(digest(i8(@n), u16(@n), @b, @w, @f, f64(@x)))"},

    {INDICES | STENCILS, 110, false, "@v"},
    {INDICES | STENCILS, 30, false, "(@v + @c)"},
    {INDICES | STENCILS, 30, false, "(@v - @c)"},
    {INDICES, 8, false, "@w"},
    {INDICES, 5, false, "@c"},
    {INDICES | STENCILS, 12, false, "(@v + @w)"},
    {INDICES, 8, false, "(@v - @w)"},
    {INDICES | STENCILS, 6, false, "(2 * @v + @c)"},
    {INDICES, 3, false, "(@k * @v + @w)"},
    {INDICES | STENCILS, 4, false, "(@s - @v)"},
    {INDICES | STENCILS, 3, false, "(@v + p)"},
    {INDICES | STENCILS, 2, false, "((@v + @c) / @k)"},
    {INDICES | STENCILS, 2, false, "(@c - @k * @v)"},
    {INDICES, 1, false, "(@v * p)"},
    {INDICES | STENCILS, 4, false, "(@v / 2)"},
    {INDICES, 8, true, "(@i / @k)"},
    {INDICES, 5, true, "(@i % @k)"},
    {INDICES, 2, true, "(@i + @i)"},
    {INDICES, 2, true, "(@c - @i)"},
    {INDICES, 1, true, "(@i / -@k)"},
    {INDICES, 1, true, "(@i / p)"},
    {INDICES, 2, true, "(@i % @s)"},
    {INDICES, 1, true, "((@i * @w) % 7)"},
    {INDICES, 1, true, "(@i >> 1)"},
    {INDICES, 1, true, "(@i & 3)"},
    {INDICES, 1, true, "abs(@i)"},
    {INDICES | STENCILS, 6, true, "clamp(@i, 0, @s - 1)"},
    {INDICES, 3, true, "min(@i, @s)"},
    {INDICES, 3, true, "max(@i, @c)"},
    {INDICES, 1, true, "min(@i, @i)"},
    {INDICES, 1, true, "max(@i, @i)"},
    {INDICES, 2, true, "select(@b, @i, @i)"},
    {INDICES | STENCILS, 2, false, "select(@v < @s, @v, @v - @k)"},
    {INDICES, 3, true, "i64(@n % @k)"},
    {INDICES, 2, true, "(@v + i64(@n & 3))"},
    {INDICES, 3, true, "clamp(i64(@x), -@c, @s)"},
    {INDICES, 1, true, "checked(i64(@n) % @k, 0, 4)"},
    {INDICES, 1, true, "i64(popcount(@n))"},
    {INDICES, 1, true, "(@v + i64(ctz(u8(@n))) - i64(clz(i8(@n))))"},
    {INDICES, 1, true, "halving_add(i64(@i), @i)"},
    {INDICES, 1, true, "i64(saturating_sub(u8(@n) & 7, @k))"},
    {INDICES, 1, true, "rounding_shift_right(i64(@i), @c)"},
    {INDICES, 1, false, "i64(i32(random(@c, @v) * 5.0))"},
    {INDICES | STENCILS | IF_CALLS, 6, true, "print(i64(@i))"},
    {INDICES | STENCILS | IF_CALLS, 6, true, "(@v + i64(low_byte(@i) & 3))"},
    // The low bits of a float show any change in its rounding.
    {INDICES | STENCILS | IF_FLOATS, 8, true, "(@v + i64(i32((@f * 0.3 + @f) * 4194304.0) & 3))"},
    {INDICES | STENCILS | IF_FLOATS, 8, true,
     "clamp(i64(floor((f32(@v) + 0.5) * (f32(@s) / 19.0) - 0.5)), -1, @s)"},
    {INDICES | STENCILS | IF_FLOATS, 8, false,
     "i64(i32(floor((f32(@v) + 0.5) * (f32(p) / 3.0) - 0.5)))"},
    {INDICES | IF_FLOATS, 4, true, "i64(i32(sqrt(clamp(f32(@x), 0.0, 9.0)) * 2.0 + 0.5))"},
    {INDICES | IF_FLOATS, 2, false, "clamp(i64(f32(@v) / f32(p)), -@k, @s)"},
    {INDICES | STENCILS | IF_CHECKS, 8, false, "checked(@v, -@c, @s + @c)"},
    {INDICES | STENCILS | IF_CHECKS, 8, true,
     "checked(select(@v % 8 == 7 && @b, 99, @v), -40, 60)"},
    {INDICES | STENCILS | IF_CHECKS, 8, true, "(checked(i64(@r) & 63, 0, 62) % @k)"},
    {INDICES | IF_CHECKS, 3, false, "checked(@v, @w - 12, @w + 12)"},
    {INDICES | STENCILS | IF_CHECKS, 25, false, "(@k * @v)"},

    {RANGES, 30, false, "0..K"},
    {RANGES, 15, false, "0..@s"},
    {RANGES, 20, false, "0..@k"},
    {RANGES, 5, false, "0..8"},
    {RANGES, 8, false, "-@c..@k"},
    {RANGES, 8, false, "@c..@s"},
    {RANGES, 1, false, "@c..@c"},
    {RANGES, 3, false, "p..@s"},
    {RANGES, 2, false, "@c..p"},
    {RANGES, 1, false, "@s..@s"},
    {RANGES, 1, false, "@w..@w"},
    {RANGES, 1, false, "@c - @w..@k"},
    {RANGES, 8, false, "0..@w + 1"},
    {RANGES, 3, false, "@w..@s"},
    {RANGES, 4, false, "@w - @c..@w + @c"},
    {RANGES, 2, false, "max(@w - @k, 0)..min(@w + @c, @s)"},
    {RANGES, 2, false, "@w / @k..@w % @k + @c"},
    {RANGES, 3, true, "0..clamp(i64(@r), 0, @s)"},
    {RANGES, 2, true, "clamp(i64(@r), -@c, @k)..clamp(i64(@r), 0, 8)"},
    {RANGES | IF_CHECKS, 6, true, "0..checked(i64(@r) & 15, 0, 14)"},
    {RANGES | IF_CHECKS, 4, false, "checked(@w, -1, 9)..@k"},
};

SchType random_type(Grammar *g) {
    static const SchType common[] = {SCH_I32, SCH_I32, SCH_F32, SCH_U8, SCH_I16, SCH_U32};
    if (g->favours_floats && chance(g->dice, 60))
        return chance(g->dice, 80) ? SCH_F32 : SCH_F64;
    SchType type =
        chance(g->dice, 55) ? PICK(g->dice, common) : (SchType)(SCH_BOOL + roll(g->dice, SCH_F64));
    return g->keeps_floats_exact && (type == SCH_F16 || type == SCH_BF16 || type == SCH_U32)
               ? SCH_F32
               : type;
}

static SchType random_integer_type(Grammar *g) {
    return (SchType)(SCH_I8 + roll(g->dice, SCH_U64 - SCH_I8 + 1));
}

static const char *choose_pattern(Grammar *g, Use use, int depth) {
    const char *pattern = "";
    int total = 0;
    Dice taste = {g->taste};
    unsigned excluded = (g->favours_floats ? 0 : IF_FLOATS) |
                        (g->has_acting_checks ? 0 : IF_CHECKS) | (g->calls_c ? 0 : IF_CALLS);
    for (const struct Rule *rule = rules; rule < rules + COUNT(rules); rule++) {
        int weight = rule->weight + (chance(&taste, 4) ? FAVOURITE_WEIGHT : 0);
        if (rule->uses & use && !(rule->uses & excluded) && (depth > 0 || !rule->has_operands) &&
            prefers(g->dice, weight, &total))
            pattern = rule->pattern;
    }
    return pattern;
}

static const char *random_expression(Grammar *g, SchType type, int depth) {
    Use use = type == SCH_BOOL        ? BOOLS
              : type < SCH_F16        ? INTEGERS
              : g->keeps_floats_exact ? EXACT_FLOATS
                                      : FLOATS;
    return expand(g, choose_pattern(g, use, depth), type, depth - 1);
}

static const char *random_literal(Grammar *g, SchType type) {
    static const char *const integers[] = {"0", "1", "2",   "3",   "7",      "-1",
                                           "8", "5", "127", "255", "-32768", "2147483647"};
    static const char *const floats[] = {"0.0", "-0.0", "1.0", "-1.0", "0.5", "2.0",
                                         "0.1", "3.0",  "1e4", "-2.5", "inf", "1e-40"};
    if (type == SCH_BOOL)
        return chance(g->dice, 50) ? "true" : "false";
    return format(g->arena, "%s(%s)", sch_type_name(type),
                  type < SCH_F16 ? PICK(g->dice, integers) : PICK(g->dice, floats));
}

// Where there is no variable, the parameter stands in.
static const char *any_variable(Grammar *g) {
    return g->variables.count ? pick_name(g->dice, g->variables) : "p";
}

// Last dimensions tend to follow last variables, as in real programs.
static const char *likely_variable(Grammar *g, int dimensions_after) {
    int pure_count = g->variables.count - g->reduction_count;
    if (g->reduction_count && chance(g->dice, 45))
        return g->variables.items[pure_count + roll(g->dice, g->reduction_count)];
    return dimensions_after < pure_count ? g->variables.items[pure_count - 1 - dimensions_after]
                                         : any_variable(g);
}

bool can_read(const Grammar *g, const Source *source) {
    if (source == g->self)
        return g->may_read_self && !g->reads_only_inputs;
    return source->is_input ||
           (!g->reads_only_inputs && g->self->cost + g->trips * source->cost <= MOST_COST);
}

static Source *choose_source(Grammar *g) {
    Source *choice = g->sources.items[0]; // an input, which anything may read
    int total = 0;
    for (int i = 0; i < g->sources.count; i++) {
        Source *source = g->sources.items[i];
        int weight = source == g->self ? 8 : source->is_input ? 1 : 3;
        if (can_read(g, source) && prefers(g->dice, weight, &total))
            choice = source;
    }
    return choice;
}

static const char *expand_around(Grammar *g, const char *pattern, SchType type, int depth,
                                 const char *variable);

static const char *free_index(Grammar *g, const char *variable, int depth) {
    return expand_around(g, choose_pattern(g, g->is_regular ? STENCILS : INDICES, depth), SCH_I64,
                         depth - 1, variable);
}

const char *random_index(Grammar *g, const Source *source, int dimension, const char *variable) {
    int depth = chance(g->dice, 15) ? 2 : 1;
    const char *index = free_index(g, variable, depth), *end = source->ends[dimension];
    if (!end)
        return source->offset ? format(g->arena, "(%s + %s)", index, source->offset) : index;
    if (chance(g->dice, 75))
        return format(g->arena, "clamp(%s, %d, %s - 1)", index, source->begin, end);
    return format(g->arena, "(%s %% (%s + %d) - %d)", index, end, -source->begin, -source->begin);
}

const char *random_read(Grammar *g, Source *source, SchType type) {
    g->self->cost += g->trips * (source == g->self ? 1 : source->cost);
    source->is_read |= source != g->self;
    NameList indices = {0};
    const char *inside =
        NULL; // a condition that keeps the indices in the window, in place of clamps
    bool is_guarded = chance(g->dice, 15);
    bool is_old = source->is_state && (source->awaits_updates || chance(g->dice, 30));
    for (int d = 0; d < source->rank; d++) {
        const char *variable = likely_variable(g, source->rank - 1 - d), *index;
        if (source == g->self && g->pure[d] && !is_old) {
            index = g->pure[d];
        } else if (is_guarded && source->ends[d]) {
            index = free_index(g, variable, 0);
            inside = format(g->arena, "%s%s%s >= %d && %s < %s", inside ? inside : "",
                            inside ? " && " : "", index, source->begin, index, source->ends[d]);
        } else {
            index = random_index(g, source, d, variable);
        }
        APPEND(g->arena, &indices, index);
    }
    int member = roll(g->dice, source->member_count);
    const char *read = format(g->arena, "%s(%s)%s", source->name,
                              indices.count ? join_names(g->arena, indices) : "",
                              source->member_count > 1 ? format(g->arena, "[%d]", member) : "");
    if (is_old)
        read = format(g->arena, "old(%s)", read);
    if (source->types[member] != type)
        read = format(g->arena, "%s(%s)", sch_type_name(type), read);
    if (!inside)
        return read;
    const char *otherwise = format(g->arena, "%s(1)", sch_type_name(type));
    return chance(g->dice, 70) ? format(g->arena, "select(%s, %s, %s)", inside, read, otherwise)
                               : format(g->arena, "select(!(%s), %s, %s)", inside, otherwise, read);
}

// It cannot read the Func that is being defined. Its variable may hide another's.
static const char *random_reduction(Grammar *g, SchType type, int depth) {
    static const char *const kinds[] = {"min", "max", "sum", "sum", "sum", "product"};
    if (g->trips > TRIPS_OF_A_RANGE)
        return random_expression(g, type, 0);
    Grammar inside = *g;
    inside.may_read_self = false;
    const char *range = expand(&inside, "@R", SCH_I64, 0), *name = chance(g->dice, 80) ? "k" : "j";
    inside.variables.capacity = inside.variables.count; // so that appending copies them
    APPEND(g->arena, &inside.variables, name);
    inside.reduction_count++;
    inside.trips *= TRIPS_OF_A_RANGE;
    const char *kind = kinds[roll(g->dice, type == SCH_BOOL ? 2 : COUNT(kinds))];
    const char *value = random_expression(&inside, type, depth);
    return format(g->arena, "%s(%s for %s in %s%s)", kind, value, name, range,
                  chance(g->dice, 15) ? expand(&inside, " if @b", SCH_BOOL, 0) : "");
}

static const char *expand_mark(Grammar *g, char mark, SchType type, int depth,
                               const char *variable) {
    static const char *const sizes[] = {"N", "N", "M", "M", "K", "K", "L"};
    switch (mark) {
    case 'e':
        return random_expression(g, type, depth);
    case 'b':
        return random_expression(g, SCH_BOOL, depth);
    case 'n':
        return random_expression(g, random_integer_type(g), depth);
    case 'x':
        return random_expression(g, random_type(g), depth);
    case 'r':
        return random_read(g, choose_source(g), type);
    case 'f':
        return random_read(g, choose_source(g), SCH_F32);
    case 'l':
        return random_literal(g, type);
    case 'm':
        return format(g->arena, "%s(%s & 7)", sch_type_name(type),
                      random_expression(g, SCH_I32, depth));
    case 'S':
        return random_reduction(g, type, depth);
    case 'T':
        return sch_type_name(type);
    case 'i':
        return free_index(g, variable ? variable : any_variable(g), depth);
    case 'v':
        return variable;
    case 'w':
        return any_variable(g);
    case 's':
        return PICK(g->dice, sizes);
    case 'c':
        return format(g->arena, "%d", roll(g->dice, 4));
    case 'k':
        return format(g->arena, "%d", 2 + roll(g->dice, 4));
    default:
        return expand(g, choose_pattern(g, RANGES, 1), SCH_I64, 0);
    }
}

static const char *expand_around(Grammar *g, const char *pattern, SchType type, int depth,
                                 const char *variable) {
    Text text = {.arena = g->arena};
    for (const char *mark; (mark = strchr(pattern, '@')); pattern = mark + 2)
        text_add(&text, "%.*s%s", (int)(mark - pattern), pattern,
                 expand_mark(g, mark[1], type, depth, variable));
    text_add(&text, "%s", pattern);
    return text_string(&text);
}

const char *expand(Grammar *g, const char *pattern, SchType type, int depth) {
    return expand_around(g, pattern, type, depth, NULL);
}
