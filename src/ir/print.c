// Expressions as text, for messages and `show`.

#include "ir/expr.h"

#include <inttypes.h>

enum { MAX_PRINTED_NODES = 2000 };

typedef struct Printer {
    Text text;
    int nodes_left;
} Printer;

const char *show_value(Arena *arena, Type type, Bits value) {
    if (type == SCH_BOOL)
        return value ? "true" : "false";
    if (is_float(type))
        return format(arena, "%.*g", type == SCH_F64 ? 17 : 9, float_value(type, value));
    return is_signed(type) ? format(arena, "%" PRId64, (int64_t)value)
                           : format(arena, "%" PRIu64, value);
}

static void print(Printer *printer, const Expr *e, int context);

static void print_call(Printer *printer, const char *name, const Expr *e) {
    text_add(&printer->text, "%s(", name);
    for (int i = 0; i < e->count; i++) {
        text_add(&printer->text, "%s", i ? ", " : "");
        print(printer, e->args[i], 0);
    }
    text_add(&printer->text, ")");
}

static void print_sum(Printer *printer, const Expr *e) {
    for (int i = 0; i <= e->count; i++) {
        int64_t number = i < e->count ? e->coefficients[i] : (int64_t)e->value;
        uint64_t magnitude = number < 0 ? -(uint64_t)number : (uint64_t)number;
        if (number)
            text_add(&printer->text, "%s", number < 0 ? (i ? " - " : "-") : (i ? " + " : ""));
        if (number && (i == e->count || magnitude != 1))
            text_add(&printer->text, "%" PRIu64 "%s", magnitude, i < e->count ? " * " : "");
        bool follows_operator = magnitude != 1 || (number < 0 && !i);
        if (i < e->count)
            print(printer, e->args[i],
                  follows_operator ? PRECEDENCE_OF_UNARY : PRECEDENCE_OF_PRODUCT);
    }
}

static void print_operator(Printer *printer, const Expr *e) {
    int precedence = operators[e->op].precedence;
    if (e->op == OP_SUM) {
        print_sum(printer, e);
    } else if (e->count == 1) {
        text_add(&printer->text, "%s", operators[e->op].spelling);
        print(printer, e->args[0], precedence);
    } else {
        print(printer, e->args[0], precedence);
        text_add(&printer->text, " %s ", operators[e->op].spelling);
        print(printer, e->args[1], precedence + 1);
    }
}

static void print(Printer *printer, const Expr *e, int context) {
    Text *text = &printer->text;
    if (e->op == OP_CONSTANT) {
        text_add(text, "%s", show_value(text->arena, e->type, e->value));
    } else if (e->op == OP_SYMBOL) {
        text_add(text, "%s", e->symbol->name);
    } else if (printer->nodes_left-- <= 0) {
        text_add(text, "...");
    } else if (e->op == OP_CALL) {
        print_call(printer, e->callee, &(Expr){.args = e->args + 1, .count = e->count - 1});
    } else if (e->op == OP_TRACE) {
        print_call(printer, e->site->kind == SCH_EVENT_PRINT ? "print" : "trace",
                   &(Expr){.args = e->args, .count = 1});
    } else if (e->op == OP_LOAD || e->op == OP_TABLE) {
        print_call(printer, e->op == OP_LOAD ? e->buffer->name : e->table->name, e);
    } else if (e->op == OP_CAST &&
               (e->type == TYPE_INDEX || (e->type == SCH_I64 && e->args[0]->type == TYPE_INDEX))) {
        print(printer, e->args[0], context); // users never write these
    } else if (e->op == OP_CAST || e->op == OP_BITCAST) {
        text_add(text, "%s", e->op == OP_BITCAST ? "bitcast_" : "");
        print_call(printer, type_name(e->type), e);
    } else if (!operators[e->op].precedence) {
        print_call(printer, operators[e->op].spelling, e);
    } else {
        bool bracketed = operators[e->op].precedence < context;
        text_add(text, "%s", bracketed ? "(" : "");
        print_operator(printer, e);
        text_add(text, "%s", bracketed ? ")" : "");
    }
}

const char *show_expr(Arena *arena, const Expr *e) {
    Printer printer = {.text = {.arena = arena}, .nodes_left = MAX_PRINTED_NODES};
    print(&printer, e, 0);
    return text_string(&printer.text);
}
