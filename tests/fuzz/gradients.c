// Everything is f64, and values stay moderate, so that central differences are accurate. Many Funcs
// may be read only within a size, so a gradient that looks further than its program did is refused.

#include "fuzz/gradients.h"

#include <string.h>

enum { MOST_RANK = 2, MOST_FUNCS = 4 };

static const char *const sizes[] = {"N", "M"}; // which are compared by address

// A variable, and the size that it stays within, from 0; or NULL if it may be anything.
typedef struct Variable {
    const char *name, *size;
} Variable;

typedef struct Operand {
    const char *name;
    int rank;
    const char *sizes[MOST_RANK]; // as for a variable
    const char *member;           // "[1]", or ""
    const char *positive;         // if it is NaN unless this Func is positive at that point
    bool takes_any_index;         // since it is padded in every dimension
} Operand;

typedef struct Writer {
    Arena *arena;
    Dice *dice;
    Text text;
    LIST(Operand) operands;
    LIST(Variable) variables;
    const Operand *favourite; // which the next read takes
    const char *own_reads[2]; // of the Func that is being defined, for @o
    int funcs, ranges;
    bool has_checks; // which an else value may not reach, if a sum in the cycle reads it
} Writer;

static const char *expanded(Writer *w, const char *pattern, int depth);

// Indices

static const char *any_variable(Writer *w) {
    return w->variables.count ? w->variables.items[roll(w->dice, w->variables.count)].name
                              : "(N - 1)";
}

static const char *free_index(Writer *w) {
    static const char *const forms[] = {"@v",
                                        "@v",
                                        "@v",
                                        "@v + @c",
                                        "@v - @c",
                                        "@v + @v",
                                        "@v - @v",
                                        "@c - @v",
                                        "2 * @v + @v",
                                        "3 * @v - @c",
                                        "S * @v + @v",
                                        "@v * M + @v",
                                        "@v / 2",
                                        "(@v + @c) / S",
                                        "@v % 3",
                                        "@v / 2 + @v",
                                        "@c",
                                        "min(@v, @c)",
                                        "max(@v - 1, 0)",
                                        "select(@v < @c, @v, @v + 1)",
                                        "(@v >> 1) + (@v & 1)",
                                        "clamp(@k, -1, 3)",
                                        "i32(u8(@k) % 4)",
                                        "i32(clamp(@a, 0.0, 1.0) * 3.0 + 0.5)"};
    return expanded(w, PICK(w->dice, forms), 0);
}

// Appends to `guard` what keeps it within the size, if it is not so by itself.
static const char *index_within(Writer *w, const char *size, Text *guard) {
    Arena *arena = w->arena;
    const char *own = NULL;
    for (int i = 0, total = 0; size && i < w->variables.count; i++)
        if (w->variables.items[i].size == size && prefers(w->dice, 1, &total))
            own = w->variables.items[i].name;
    int choice = roll(w->dice, own ? 16 : 6);
    if (choice >= 6)
        return choice == 6   ? format(arena, "%s - 1 - %s", size, own)
               : choice == 7 ? format(arena, "%s / 2", own)
                             : own;
    const char *index = free_index(w);
    if (!size)
        return index;
    bool has_data = strchr(index, 'k') || strstr(index, "a(");
    if (choice < 3 && guard && !has_data) {
        text_add(guard, "%s0 <= %s && %s < %s", guard->length ? " && " : "", index, index, size);
        return index;
    }
    return choice == 3 ? format(arena, "(%s) %% %s", index, size)
           : choice == 4 && w->has_checks
               ? format(arena, "checked((%s) %% %s, 0, %s - 1)", index, size, size)
               : format(arena, "clamp(%s, 0, %s - 1)", index, size);
}

static const char *indices_of(Writer *w, const Operand *operand, Text *guard) {
    Text indices = {.arena = w->arena};
    for (int d = 0; d < operand->rank; d++) {
        bool is_raw = operand->takes_any_index && chance(w->dice, 20);
        text_add(&indices, "%s%s", d ? ", " : "",
                 is_raw ? expanded(w, "i64(i8(@k)) - @c", 0)
                        : index_within(w, operand->sizes[d], guard));
    }
    return text_string(&indices);
}

// Expressions

static const char *random_read(Writer *w) {
    int count = w->operands.count;
    int position = chance(w->dice, 50) ? count - 1 - roll(w->dice, 2) : roll(w->dice, count);
    const Operand *operand = w->favourite ? w->favourite : &w->operands.items[position];
    w->favourite = NULL;
    Text guard = {.arena = w->arena};
    const char *indices = indices_of(w, operand, &guard);
    if (operand->positive)
        text_add(&guard, "%s%s(%s) > 0.1", guard.length ? " && " : "", operand->positive, indices);
    const char *read = format(w->arena, "%s(%s)%s", operand->name, indices, operand->member);
    return guard.length ? format(w->arena, "select(%s, %s, p)", text_string(&guard), read) : read;
}

// Adds a variable, and returns "r1 in 0..N".
static const char *random_range(Writer *w) {
    Arena *arena = w->arena;
    Variable outer =
        w->variables.count ? w->variables.items[roll(w->dice, w->variables.count)] : (Variable){0};
    Variable own = {format(arena, "r%d", ++w->ranges), NULL};
    int choice = roll(w->dice, outer.size ? 9 : 5);
    const char *size = PICK(w->dice, sizes), *range;
    if (choice < 2) {
        range = expanded(w, choice ? "-1..@c" : "0..3", 0);
    } else if (choice < 5) {
        own.size = size;
        range = choice == 4 && chance(w->dice, 40)
                    ? format(arena, "0..clamp(%s, 0, %s)", expanded(w, "@k", 0), size)
                    : format(arena, "0..%s", size);
    } else {
        own.size = outer.size;
        range = choice == 5   ? format(arena, "%s..%s", outer.name, outer.size)
                : choice == 6 ? format(arena, "max(%s - 2, 0)..%s", outer.name, outer.name)
                              : format(arena, "0..%s + 1", outer.name);
    }
    APPEND(arena, &w->variables, own);
    return format(arena, chance(w->dice, 15) ? "%s in reversed(%s)" : "%s in %s", own.name, range);
}

// Adds its variables, and returns " for r1 in 0..N if ...".
static const char *random_iteration(Writer *w) {
    const char *ranges = random_range(w);
    if (chance(w->dice, 25))
        ranges = format(w->arena, "%s, %s", ranges, random_range(w));
    return format(w->arena, " for %s%s", ranges,
                  expanded(w, chance(w->dice, 20) ? " if @b" : "", 0));
}

static const char *random_reduction(Writer *w, int depth) {
    int outer = w->variables.count, choice = roll(w->dice, 10);
    const char *own_reads[] = {w->own_reads[0], w->own_reads[1]};
    w->own_reads[0] = w->own_reads[1] = NULL;
    const char *iteration = random_iteration(w);
    const char *term = expanded(w, choice < 4 ? "@r * @r" : choice == 7 ? "sin(@e)" : "@e", depth);
    w->variables.count = outer;
    memcpy((void *)w->own_reads, (const void *)own_reads, sizeof own_reads);
    return format(w->arena,
                  choice < 7    ? "sum(%s%s) / 4"
                  : choice == 7 ? "product(%s%s)"
                  : choice == 8 ? "max(max(%s%s), -3.0)"
                                : "min(min(%s%s), 3.0)",
                  term, iteration);
}

static const char *random_expression(Writer *w, int depth) {
    static const char *const forms[] = {"(@e + @e)",
                                        "(@e - @e)",
                                        "@e * @e",
                                        "@e * @e",
                                        "(@e * p)",
                                        "(@e / (2.5 + sin(@e)))",
                                        "-(@e)",
                                        "sin(@e)",
                                        "cos(@e)",
                                        "tanh(@e)",
                                        "erf(@e)",
                                        "atan(@e)",
                                        "exp(sin(@e))",
                                        "expm1(cos(@e))",
                                        "exp2(tanh(@e))",
                                        "log(2 + sin(@e))",
                                        "log2(2 + cos(@e))",
                                        "log1p(abs(@e))",
                                        "sqrt(2 + sin(@e))",
                                        "rsqrt(2 + cos(@e))",
                                        "asin(sin(@e) / 2)",
                                        "acos(cos(@e) / 2)",
                                        "tan(tanh(@e))",
                                        "sinh(sin(@e))",
                                        "cosh(cos(@e))",
                                        "pow(2 + sin(@e), cos(@e))",
                                        "pow(@e, 2)",
                                        "atan2(@e, 3 + sin(@e))",
                                        "fma(@e, @r, @r)",
                                        "lerp(@e, @r, @r)",
                                        "absd(@e, @r)",
                                        "(1 / (1 + exp(-(@e))))",
                                        "min(@e, @e)",
                                        "max(@e, 0.0)",
                                        "clamp(@e, -0.5, @r)",
                                        "(@e + floor(@r))",
                                        "select(@b, @e, @e)",
                                        "select(@b, @e, 0.0)",
                                        "(@e * stop_gradient(fixed()))",
                                        "(f64(@v) / 8 + @e)",
                                        "@S",
                                        "@S",
                                        "@S",
                                        "@S"};
    if (depth <= 0)
        return w->own_reads[0] && chance(w->dice, 40) ? expanded(w, "@o", 0) : random_read(w);
    return expanded(w, PICK(w->dice, forms), depth - 1 - chance(w->dice, 30));
}

static const char *random_condition(Writer *w) {
    static const char *const forms[] = {
        "@v < @c",       "@v <= @v",    "@v + @v < N",          "@v != @c",
        "@v == @v",      "@v % 2 == 0", "(@v > @c || @v < 1)",  "@r > 0.1",
        "@r < 0.3 + @r", "@k > 3",      "(@v > 0 && @r > 0.2)", "(@v > 1 || @r > 0.2)"};
    return expanded(w, PICK(w->dice, forms), 0);
}

// Replaces each of these, from left to right:
//
//     @e  an expression     @r  a read     @o  one of the Func's own     @S  a reduction
//     @b  a condition       @v  a variable     @c  a number from 0 to 3
//     @k, @a  an element of the input k or a, at a clamped variable
static const char *expanded(Writer *w, const char *pattern, int depth) {
    Text text = {.arena = w->arena};
    for (const char *at = pattern; *at; at++) {
        int letter = *at == '@' ? *++at : '\0';
        if (letter == 'k' || letter == 'a')
            text_add(&text, "%c(clamp(%s, 0, N - 1))", letter, any_variable(w));
        else if (letter == 'c')
            text_add(&text, "%d", roll(w->dice, 4));
        else if (letter)
            text_add(&text, "%s",
                     letter == 'e'   ? random_expression(w, depth)
                     : letter == 'r' ? random_read(w)
                     : letter == 'o' ? w->own_reads[roll(w->dice, 2)]
                     : letter == 'S' ? random_reduction(w, depth)
                     : letter == 'b' ? random_condition(w)
                                     : any_variable(w));
        else
            text_add(&text, "%c", *at);
    }
    return text_string(&text);
}

// Funcs

static const char *const variable_names[MOST_RANK] = {"x", "y"};

static const char *point_of(const Operand *func) {
    return func->rank == 2 ? "x, y" : func->rank ? "x" : "";
}

static void start_definition(Writer *w, const Operand *func) {
    w->variables.count = 0;
    w->own_reads[0] = w->own_reads[1] = NULL;
    for (int d = 0; d < func->rank; d++)
        APPEND(w->arena, &w->variables, (Variable){variable_names[d], func->sizes[d]});
}

// The first read is of the Func before, so that a gradient passes through them all.
static const char *first_value(Writer *w, const Operand *func) {
    start_definition(w, func);
    w->favourite = &LAST(w->operands);
    return expanded(w, "@e", 1 + roll(w->dice, 2));
}

// At the Func's own point, or with its first index replaced.
static void write_update(Writer *w, const Operand *func) {
    static const char *const operators[] = {"+=", "+=", "=", "max=", "min=", "*="};
    start_definition(w, func);
    const char *op = PICK(w->dice, operators), *others = func->rank == 2 ? ", y" : "";
    const char *point = point_of(func), *iteration = "";
    bool moves = func->rank && chance(w->dice, 50), reads_itself = chance(w->dice, 35);
    if (moves) { // x is no longer a variable
        w->variables.items[0] = LAST(w->variables);
        w->variables.count--;
    }
    if (moves && reads_itself) {
        const char *size = func->sizes[0] ? func->sizes[0] : "N";
        bool is_reversed = chance(w->dice, 50);
        iteration = format(w->arena,
                           is_reversed ? " for r in reversed(0..%s - 1)" : " for r in 1..%s", size);
        APPEND(w->arena, &w->variables, (Variable){"r", func->sizes[0]});
        point = format(w->arena, "r%s", others);
        w->own_reads[1] =
            format(w->arena, "%s(r %c 1%s)", func->name, is_reversed ? '+' : '-', others);
    } else if (reads_itself && chance(w->dice, 50)) {
        iteration = " for r in 0..M";
        APPEND(w->arena, &w->variables, (Variable){"r", sizes[1]});
    } else if (!reads_itself && chance(w->dice, 80)) {
        iteration = random_iteration(w);
    }
    if (moves && !reads_itself)
        point = format(w->arena, "%s%s", index_within(w, func->sizes[0], NULL), others);
    if (reads_itself) {
        w->own_reads[0] = format(w->arena, "%s(%s)", func->name, point);
        w->own_reads[1] = w->own_reads[1] ? w->own_reads[1] : w->own_reads[0];
    }
    text_add(&w->text, "%s(%s) %s %s%s\n", func->name, point, op,
             expanded(w, reads_itself ? "sin(@o * @e)" : "sin(@e)", 1), iteration);
}

// Its first variable is time, and the second may be a row that a sum mixes.
static void write_recurrence(Writer *w, Operand *func) {
    Arena *arena = w->arena;
    func->rank = 1 + roll(w->dice, 2);
    for (int d = 0; d < func->rank; d++)
        func->sizes[d] = PICK(w->dice, sizes);
    bool is_reversed = chance(w->dice, 30), is_triangle = func->rank == 2 && chance(w->dice, 20);
    func->sizes[1] = is_triangle ? func->sizes[0] : func->sizes[1];
    const char *before = is_reversed ? "x + 1" : "x - 1";
    text_add(&w->text,
             is_reversed ? "recurrence %s(x in reversed(0..%s)" : "recurrence %s(x in 0..%s",
             func->name, func->sizes[0]);
    if (func->rank == 2)
        text_add(&w->text, ", y in 0..%s", is_triangle ? "x + 1" : func->sizes[1]);
    Operand anywhere = {.name = func->name, .rank = func->rank, .member = ""};
    start_definition(w, &anywhere);
    w->favourite = chance(w->dice, 50) ? &LAST(w->operands) : NULL;
    text_add(&w->text, "): f64 else %s\n",
             expanded(w, w->has_checks || chance(w->dice, 50) ? "0.5" : "@r", 0));
    const char *reads[] = {format(arena, "%s(%s)", func->name, before),
                           format(arena, "%s(x %c 2)", func->name, is_reversed ? '+' : '-')};
    if (func->rank == 2) {
        static const char *const places[] = {"y", "y + 1", "y - 1", "y / 2", "clamp(y + 1, 0, 2)"};
        reads[0] = format(arena, "%s(%s, %s)", func->name, before, PICK(w->dice, places));
        reads[1] = format(arena, "%s(x, y - 1)", func->name);
    }
    if (func->rank == 2 && chance(w->dice, 40)) {
        start_definition(w, func);
        APPEND(arena, &w->variables, (Variable){"r", func->sizes[1]});
        text_add(&w->text, "%s_mixed(x, y) = %s(%s(%s, r) * sin(%s) for r in 0..%s)\n", func->name,
                 chance(w->dice, 70) ? "sum" : "max", func->name, before,
                 expanded(w, "@a + f64(r * y)", 0), func->sizes[1]);
        reads[1] = format(arena, "%s_mixed(x, y)", func->name);
    }
    start_definition(w, func);
    w->favourite = &LAST(w->operands);
    memcpy((void *)w->own_reads, (const void *)reads, sizeof reads);
    text_add(&w->text, "%s(%s) = %s\n", func->name, point_of(func),
             expanded(w, "sin(@r + @o * @e)", 1));
    *func = anywhere;
}

static void write_padding(Writer *w, Operand *func, const Operand *source) {
    static const char *const kinds[] = {"edge", "mirror", "mirror_interior", "wrap", "constant"};
    int kind = roll(w->dice, COUNT(kinds));
    *func = (Operand){.name = func->name, .rank = source->rank, .member = ""};
    text_add(&w->text, "%s = pad_%s(%s%s", func->name, kinds[kind], source->name,
             kind == 4 ? ", p" : "");
    func->takes_any_index = true;
    for (int d = 0; d < source->rank; d++)
        func->takes_any_index &= source->sizes[d] != NULL;
    for (int d = 0; d < source->rank; d++)
        text_add(&w->text, ", %s",
                 source->sizes[d]      ? source->sizes[d]
                 : chance(w->dice, 50) ? "_"
                                       : "-1..3");
    text_add(&w->text, ")\n");
}

static void write_tuple(Writer *w, Operand *func) {
    const char *first = first_value(w, func);
    text_add(&w->text, "%s(%s) = {%s, %s}\n", func->name, point_of(func), first,
             expanded(w, "@e", 1));
    if (chance(w->dice, 60)) {
        const char *iteration = random_iteration(w), *op = chance(w->dice, 70) ? "argmax" : "+";
        text_add(&w->text, "%s(%s) %s= %s%s\n", func->name, point_of(func), op,
                 expanded(w, "{@r, @e}", 1), iteration);
    }
    func->member = "[0]";
    APPEND(w->arena, &w->operands, *func);
    func->member = "[1]";
}

// A sum of the Func's points, each with a weight of its own.
static void write_total(Writer *w, const char *name, const Operand *func) {
    Text ranges = {.arena = w->arena};
    for (int d = 0; d < func->rank; d++)
        text_add(&ranges, "%s%s in 0..%s", d ? ", " : "", variable_names[d],
                 func->sizes[d] ? func->sizes[d] : "N");
    const char *read = format(w->arena, "%s(%s)%s", func->name, point_of(func), func->member);
    if (func->positive)
        read =
            format(w->arena, "select(%s(%s) > 0.1, %s, 0.0)", func->positive, point_of(func), read);
    if (func->rank)
        text_add(&w->text, "%s() = sum(sin(%s + f64(%s)) for %s)\n", name, read,
                 func->rank == 2 ? "3 * x + y" : "x", text_string(&ranges));
    else
        text_add(&w->text, "%s() = sin(%s)\n", name, read);
}

static void write_gradient(Writer *w, Operand *func) {
    const Operand *input = &w->operands.items[roll(w->dice, 2)];
    const char *total = format(w->arena, "%s_total", func->name);
    write_total(w, total, &LAST(w->operands));
    text_add(&w->text, "%s = gradient(%s, %s)\n", func->name, total, input->name);
    const char *name = func->name;
    *func = *input;
    func->name = name;
}

static void write_func(Writer *w, bool may_be_gradient) {
    Operand func = {.name = format(w->arena, "f%d", ++w->funcs), .member = ""};
    func.rank = chance(w->dice, 8) ? 0 : 1 + chance(w->dice, 35);
    for (int d = 0; d < func.rank; d++)
        func.sizes[d] = chance(w->dice, 30) ? NULL : PICK(w->dice, sizes);
    const Operand last = LAST(w->operands);
    bool is_plain = last.rank && !*last.member && !last.positive;
    int kind = roll(w->dice, 100);
    if (kind < 10 && is_plain) {
        write_padding(w, &func, &last);
    } else if (kind < 16 && is_plain) {
        const char *name = func.name;
        func = last;
        func.name = name;
        func.positive = last.name;
        text_add(&w->text, "%s(%s) = log(%s(%s)) * p\n", name, point_of(&func), last.name,
                 point_of(&func));
    } else if (kind < 30) {
        write_recurrence(w, &func);
    } else if (kind < 38) {
        write_tuple(w, &func);
    } else if (kind < 48 && may_be_gradient) {
        write_gradient(w, &func);
    } else {
        text_add(&w->text, "%s(%s) = %s\n", func.name, point_of(&func), first_value(w, &func));
        for (int updates = 0; updates < 2 && chance(w->dice, 25); updates++)
            write_update(w, &func);
    }
    APPEND(w->arena, &w->operands, func);
}

void write_gradient_case(Arena *arena, Dice *dice, Case *c, bool is_small) {
    static const char *const gradients[] = {"by_a = gradient(loss, a)\noutput by_a[N]\n",
                                            "by_m = gradient(loss, m)\noutput by_m[N, M]\n",
                                            "by_p = gradient(loss, p)\noutput by_p[]\n"};
    Writer w = {.arena = arena, .dice = dice, .text.arena = arena};
    w.has_checks = chance(dice, 20);
    text_add(&w.text,
             "let S = %d\nparam p: f64\ninput fixed: f64[]\ninput k: i32[N]\n"
             "input a: f64[N]\ninput m: f64[N, M]\n",
             2 + roll(dice, 2));
    APPEND(arena, &w.operands, (Operand){"a", 1, {sizes[0]}, "", NULL, false});
    APPEND(arena, &w.operands, (Operand){"m", 2, {sizes[0], sizes[1]}, "", NULL, false});
    for (int i = 0, count = 1 + roll(dice, is_small ? 2 : MOST_FUNCS); i < count; i++)
        write_func(&w, i == 1);
    write_total(&w, "loss", &LAST(w.operands));
    text_add(&w.text, "output loss[]\n");
    for (int i = 0, chosen = roll(dice, 2); i < COUNT(gradients); i++)
        text_add(&w.text, "%s", !is_small || i == chosen ? gradients[i] : "");
    snprintf(c->algorithm, sizeof c->algorithm, "%s", text_string(&w.text));
    Text values = {.arena = arena};
    text_add(&values, "p=0.75");
    for (int run = 0; run < 3; run++) {
        text_add(&values, "%s N=%d", run ? ";" : "",
                 run == 2 ? 1 + roll(dice, 2) : 3 + roll(dice, run ? 8 : 3));
        text_add(&values, " M=%d", 1 + roll(dice, run == 1 ? 9 : 4));
    }
    snprintf(c->values, sizeof c->values, "%s", text_string(&values));
}

bool has_gradients(const Case *c) {
    return strstr(c->algorithm, "output by_") != NULL;
}
