// Writes terms in the text form.

#include "algo/func.h"

#include <inttypes.h>
#include <math.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

enum {
    // A term that is shared n levels deep is written 2^n times.
    MAX_PRINTED_BYTES = 16 << 20,
    MAX_SHOWN_BYTES = 160,
    MAX_SHOWN_DEPTH = 24,

    // Around the precedences of the table of operators.
    ANY_PRECEDENCE = 0,
    PRIMARY_PRECEDENCE = PRECEDENCE_OF_UNARY + 1,

    MAX_DOUBLE_DIGITS = 17,
};

typedef struct Printer {
    Text *text;
    const Term *root;
    size_t start; // of the root in the text
    bool abbreviates;
    int depth;
} Printer;

// The fewest digits that read back as `value`, and the power of ten of the first. The C library
// writes and reads the locale's decimal point, so only its digits are kept.
static int shortest_digits(double value, char digits[MAX_DOUBLE_DIGITS + 1]) {
    char scientific[64];
    for (int precision = 0; precision < MAX_DOUBLE_DIGITS; precision++) {
        snprintf(scientific, sizeof scientific, "%.*e", precision, value);
        if (strtod(scientific, NULL) == value)
            break;
    }
    const char *exponent = strrchr(scientific, 'e');
    for (const char *at = scientific; at < exponent; at++)
        if (*at >= '0' && *at <= '9')
            *digits++ = *at;
    *digits = '\0';
    return (int)strtol(exponent + 1, NULL, 10);
}

// Always with a point or an exponent, so that it reads back as a float.
static void print_magnitude(Text *text, double value) {
    static const char zeros[] = "000000000000000";
    if (!isfinite(value)) {
        text_add(text, "%s", isnan(value) ? "nan" : "inf");
        return;
    }
    char digits[MAX_DOUBLE_DIGITS + 1];
    int exponent = shortest_digits(value, digits);
    int count = (int)strlen(digits), whole = exponent + 1;
    if (exponent < -4 || exponent >= COUNT(zeros))
        text_add(text, "%.1s%s%se%d", digits, count > 1 ? "." : "", digits + 1, exponent);
    else if (whole <= 0)
        text_add(text, "0.%.*s%s", -whole, zeros, digits);
    else if (count <= whole)
        text_add(text, "%s%.*s.0", digits, whole - count, zeros);
    else
        text_add(text, "%.*s.%s", whole, digits, digits + whole);
}

static bool is_negative(Number number) {
    return number.is_float ? signbit(number.real) != 0 : number.integer < 0;
}

void print_number(Text *text, Number number) {
    if (is_negative(number))
        text_add(text, "-");
    if (number.is_float)
        print_magnitude(text, fabs(number.real));
    else
        text_add(text, "%" PRIu64,
                 (uint64_t)(number.integer < 0 ? -number.integer : number.integer));
}

static bool starts_with_minus(const Term *term) {
    return (term->kind == TERM_LITERAL && is_negative(term->number)) ||
           (term->kind == TERM_APPLY && term->op == SCH_NEG);
}

static int precedence_of(const Term *term) {
    if (starts_with_minus(term))
        return PRECEDENCE_OF_UNARY;
    int precedence = term->kind == TERM_APPLY ? source_operator(term->op)->precedence : 0;
    return precedence ? precedence : PRIMARY_PRECEDENCE;
}

static bool is_full(const Printer *printer) {
    size_t limit = printer->abbreviates ? MAX_SHOWN_BYTES : MAX_PRINTED_BYTES;
    return printer->text->length - printer->start > limit;
}

static void print_operand(Printer *printer, const Term *term, int least_precedence);

static void print_arguments(Printer *printer, const char *open, const Term *term,
                            const char *close) {
    text_add(printer->text, "%s", open);
    for (int i = 0; i < term->count; i++) {
        bool is_last = printer->abbreviates && is_full(printer);
        text_add(printer->text, "%s", i ? ", " : "");
        print_operand(printer, term->args[i], ANY_PRECEDENCE);
        if (is_last)
            break;
    }
    text_add(printer->text, "%s", close);
}

static void print_application(Printer *printer, const Term *term) {
    const Operator *info = source_operator(term->op);
    if (term->op == SCH_PRINT && term->count == 2) {
        text_add(printer->text, "print(");
        print_operand(printer, term->args[0], ANY_PRECEDENCE);
        text_add(printer->text, " if ");
        print_operand(printer, term->args[1], ANY_PRECEDENCE);
        text_add(printer->text, ")");
    } else if (info->precedence == 0) {
        text_add(printer->text, "%s", info->spelling);
        print_arguments(printer, "(", term, ")");
    } else if (info->operands == 1) {
        // `--x` would look like C's decrement.
        bool doubles_minus = term->op == SCH_NEG && starts_with_minus(term->args[0]);
        text_add(printer->text, "%s", info->spelling);
        print_operand(printer, term->args[0],
                      doubles_minus ? PRIMARY_PRECEDENCE : PRECEDENCE_OF_UNARY);
    } else {
        print_operand(printer, term->args[0], info->precedence);
        text_add(printer->text, " %s ", info->spelling);
        print_operand(printer, term->args[1], info->precedence + 1);
    }
}

static bool is_truth_value(const Term *conversion) {
    const Term *value = conversion->args[0];
    return conversion->op == SCH_CAST && conversion->type == SCH_BOOL &&
           value->kind == TERM_LITERAL && !value->number.is_float &&
           (value->number.integer == 0 || value->number.integer == 1);
}

static void print_conversion(Printer *printer, const Term *term) {
    const char *type = sch_type_name(term->type);
    if (is_truth_value(term)) {
        text_add(printer->text, "%s", term->args[0]->number.integer ? "true" : "false");
    } else if (term->op == SCH_BITCAST) {
        text_add(printer->text, "bitcast(%s", type);
        print_arguments(printer, ", ", term, ")");
    } else {
        text_add(printer->text, "%s%s", term->op == SCH_SAT_CAST ? "sat_" : "", type);
        print_arguments(printer, "(", term, ")");
    }
}

static void print_window(Printer *printer, const Term *term) {
    if (term->count == 0) {
        text_add(printer->text, "_");
        return;
    }
    print_operand(printer, term->args[0], ANY_PRECEDENCE);
    text_add(printer->text, "..");
    print_operand(printer, term->args[1], ANY_PRECEDENCE);
}

static void print_variables(Printer *printer, const Term *const *rvars, int count) {
    for (int i = 0; i < count; i++) {
        const Term *rvar = rvars[i];
        text_add(printer->text, "%s%s in %s", i ? ", " : "", rvar->name,
                 rvar->reversed ? "reversed(" : "");
        print_window(printer, rvar);
        text_add(printer->text, "%s", rvar->reversed ? ")" : "");
    }
}

static void print_reduction(Printer *printer, const Term *term) {
    text_add(printer->text, "%s(", reduction_name(term->op));
    print_operand(printer, term->args[term->member], ANY_PRECEDENCE);
    text_add(printer->text, " for ");
    print_variables(printer, term->args, term->member);
    if (term->count > term->member + 1) {
        text_add(printer->text, " if ");
        print_operand(printer, term->args[term->member + 1], ANY_PRECEDENCE);
    }
    text_add(printer->text, ")");
}

static void print_bare(Printer *printer, const Term *term) {
    switch (term->kind) {
    case TERM_LITERAL:
        print_number(printer->text, term->number);
        break;
    case TERM_VAR:
    case TERM_RVAR:
    case TERM_SIZE:
    case TERM_PARAM:
    case TERM_LET:
    case TERM_KNOB:
    case TERM_MACHINE:
    case TERM_STRIDE:
        text_add(printer->text, "%s", term->name);
        break;
    case TERM_APPLY:
        print_application(printer, term);
        break;
    case TERM_CONVERT:
        print_conversion(printer, term);
        break;
    case TERM_READ:
    case TERM_CALL:
    case TERM_REGION:
        text_add(printer->text, "%s%s", term->is_old ? "old(" : "", term->func->name);
        print_arguments(printer, "(", term, term->is_old ? "))" : ")");
        break;
    case TERM_MEMBER:
        print_operand(printer, term->args[0], PRIMARY_PRECEDENCE);
        text_add(printer->text, "[%d]", term->member);
        break;
    case TERM_TUPLE:
        print_arguments(printer, "{", term, "}");
        break;
    case TERM_WINDOW:
        print_window(printer, term);
        break;
    case TERM_REDUCTION:
        print_reduction(printer, term);
        break;
    }
}

// In brackets if it binds less tightly than `least_precedence`.
static void print_operand(Printer *printer, const Term *term, int least_precedence) {
    if (printer->abbreviates && (is_full(printer) || printer->depth == MAX_SHOWN_DEPTH)) {
        text_add(printer->text, "...");
        return;
    }
    if (is_full(printer))
        fail(printer->text->arena, printer->root->where,
             "this expression takes more than %d MiB as text\n"
             "  note: text repeats a shared part wherever it is used\n"
             "  help: make the shared parts Funcs",
             MAX_PRINTED_BYTES >> 20);

    bool needs_brackets = precedence_of(term) < least_precedence;
    printer->depth++;
    if (needs_brackets)
        text_add(printer->text, "(");
    print_bare(printer, term);
    if (needs_brackets)
        text_add(printer->text, ")");
    printer->depth--;
}

void print_term(Text *text, const Term *term) {
    Printer printer = {.text = text, .root = term, .start = text->length};
    print_operand(&printer, term, ANY_PRECEDENCE);
}

void print_ranges(Text *text, const Term *const *rvars, int count) {
    Printer printer = {.text = text, .root = count ? rvars[0] : NULL, .start = text->length};
    print_variables(&printer, rvars, count);
}

const char *show_term(Arena *arena, const Term *term) {
    Text text = {.arena = arena};
    Printer printer = {.text = &text, .root = term, .abbreviates = true};
    print_operand(&printer, term, ANY_PRECEDENCE);
    return text_string(&text);
}
