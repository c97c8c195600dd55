// Writes a pipeline as an .algo file.
//
// Declarations keep the order in which they were made, except that each is preceded by whatever it
// names, and a Func's definitions stay together. That of a recurrence follows all that it reads.
// Requirements and outputs come last. Parsing makes
// things in the order printed, so printing them again gives the same text.

#include "text/printer.h"

#include <float.h>
#include <math.h>
#include <sched/text.h>
#include <stdio.h>
#include <stdlib.h>

typedef struct AlgorithmPrinter {
    Text *text;
    Map declared;                     // Funcs and scalars
    Map printed;                      // the Funcs among those that may be read by now
    Map buffers;                      // declared, though a state may yet have updates to come
    LIST(const FuncDecl *) undefined; // the recurrences whose definitions wait for what they read
} AlgorithmPrinter;

static void declare_scalar(AlgorithmPrinter *printer, const Term *scalar);

static void collect_scalars(Arena *arena, const Term *term, Map *seen, TermList *scalars) {
    if (!map_add(arena, seen, term))
        return;
    if (term->kind == TERM_SIZE || term->kind == TERM_PARAM || term->kind == TERM_LET)
        APPEND(arena, scalars, term);
    else
        for (int i = 0; i < term->count; i++)
            collect_scalars(arena, term->args[i], seen, scalars);
}

// Declares what the next statement names. Sizes come last, where a second printing would put them;
// in a shape they declare themselves.
static void declare_names(AlgorithmPrinter *printer, const Term *const *terms, int count,
                          bool is_shape) {
    Arena *arena = printer->text->arena;
    Map seen = {0};
    TermList scalars = {0};
    for (int i = 0; i < count; i++)
        collect_scalars(arena, terms[i], &seen, &scalars);
    for (int i = 0; i < scalars.count; i++)
        if (scalars.items[i]->kind != TERM_SIZE)
            declare_scalar(printer, scalars.items[i]);
    for (int i = 0; i < scalars.count; i++) {
        if (is_shape)
            map_add(arena, &printer->declared, scalars.items[i]);
        else
            declare_scalar(printer, scalars.items[i]);
    }
}

static void declare_scalar(AlgorithmPrinter *printer, const Term *scalar) {
    Text *text = printer->text;
    if (!map_add(text->arena, &printer->declared, scalar))
        return;
    if (scalar->kind == TERM_SIZE) {
        text_add(text, "size %s", scalar->name);
    } else if (scalar->kind == TERM_PARAM) {
        text_add(text, "param %s: %s", scalar->name, sch_type_name(scalar->type));
    } else {
        declare_names(printer, scalar->args, 1, false);
        text_add(text, "let %s = ", scalar->name);
        print_term(text, scalar->args[0]);
    }
    end_line(text);
}

// `head[shape]`.
static void print_buffer(AlgorithmPrinter *printer, const char *head, TermList shape) {
    declare_names(printer, shape.items, shape.count, true);
    text_add(printer->text, "%s[", head);
    print_terms(printer->text, shape.items, shape.count);
    text_add(printer->text, "]");
    end_line(printer->text);
}

static void print_padding(Text *text, const Definition *definition) {
    text_add(text, "%s(%s", padding_name((int)definition->padding), definition->source->name);
    if (definition->value) {
        text_add(text, ", ");
        print_term(text, definition->value);
    }
    text_add(text, "%s", definition->window.count ? ", " : "");
    print_terms(text, definition->window.items, definition->window.count);
    text_add(text, ")");
}

static void print_right_side(Text *text, const Definition *definition) {
    print_term(text, definition->value);
    text_add(text, "%s", definition->rvars.count ? " for " : "");
    print_ranges(text, definition->rvars.items, definition->rvars.count);
    if (definition->condition) {
        text_add(text, " if ");
        print_term(text, definition->condition);
    }
}

// With the fewest digits that give it back in its own type.
static Number entry_number(Type type, Bits bits) {
    if (!is_float(type))
        return (Number){.integer = integer_value(type, bits)};
    double value = float_value(type, bits);
    for (int digits = 1; type != SCH_F64 && isfinite(value) && digits < DBL_DIG; digits++) {
        char text[64];
        snprintf(text, sizeof text, "%.*e", digits - 1, value);
        if (round_float(type, strtod(text, NULL)) == bits)
            return (Number){.is_float = true, .real = strtod(text, NULL)};
    }
    return (Number){.is_float = true, .real = value};
}

// Those of dimension `d` and the later ones, from `*next` on.
static void print_entries(Text *text, const Definition *definition, int d, const Bits **next) {
    Type type = definition->table->type;
    if (d == definition->window.count && type == SCH_BOOL) {
        text_add(text, "%s", *(*next)++ ? "true" : "false");
    } else if (d == definition->window.count) {
        print_number(text, entry_number(type, *(*next)++));
    } else {
        for (int i = 0; i < definition->window.items[d]->number.integer; i++) {
            text_add(text, "%s", i ? ", " : "{");
            print_entries(text, definition, d + 1, next);
        }
        text_add(text, "}");
    }
}

static void print_table(Text *text, const Definition *definition) {
    const Bits *next = definition->table->values;
    text_add(text, "table %s: %s[", definition->table->name, type_name(definition->table->type));
    print_terms(text, definition->window.items, definition->window.count);
    text_add(text, "] = ");
    print_entries(text, definition, 0, &next);
}

static void print_types(Text *text, const FuncDecl *func) {
    text_add(text, "%s", func->is_tuple ? "{" : "");
    for (int k = 0; k < func->members; k++)
        text_add(text, "%s%s", k ? ", " : "", sch_type_name(func->types[k]));
    text_add(text, "%s", func->is_tuple ? "}" : "");
}

static void print_extern(Text *text, const Definition *call) {
    const Term *target = call->target;
    text_add(text, "extern %s(", target->func->name);
    for (int d = 0; d < target->count; d++) {
        text_add(text, "%s", d ? ", " : "");
        if (target->args[d]->kind == TERM_RVAR)
            print_ranges(text, &target->args[d], 1);
        else
            print_term(text, target->args[d]);
    }
    text_add(text, "): ");
    print_types(text, target->func);
    text_add(text, " = %s(", call->callee);
    print_terms(text, call->value->args, call->value->count);
    text_add(text, ")");
}

static void print_c_function(Text *text, const FuncDecl *function) {
    text_add(text, "extern %s(", function->name);
    for (int i = 1; i <= function->rank; i++)
        text_add(text, "%s%s", i > 1 ? ", " : "", sch_type_name(function->types[i]));
    text_add(text, "): %s", sch_type_name(function->types[0]));
    end_line(text);
}

static void print_definition(Text *text, const void *subject) {
    const Definition *definition = subject;
    if (definition->table || definition->callee) {
        (definition->table ? print_table : print_extern)(text, definition);
        return;
    }
    print_term(text, definition->target);
    text_add(text, " %s ", update_spelling(definition->op));
    (definition->padding ? print_padding : print_right_side)(text, definition);
}

// The update of a reduction stands for both of its definitions.
static void print_statement(Text *text, const Definition *definition) {
    if (definition->is_reduction && !definition->is_update)
        return;
    if (definition->is_reduction) {
        print_term(text, definition->target);
        text_add(text, " = %s(", reduction_name(definition->op));
        print_right_side(text, definition);
        text_add(text, ")");
    } else {
        print_definition(text, definition);
    }
    end_line(text);
}

static void declare_func(AlgorithmPrinter *printer, const FuncDecl *func);

static void declare_buffer(AlgorithmPrinter *printer, const FuncDecl *func) {
    const char *keyword = func->kind == FUNC_STATE ? "state"
                          : func->is_const         ? "const input"
                                                   : "input";
    if (map_add(printer->text->arena, &printer->buffers, func))
        print_buffer(printer,
                     format(printer->text->arena, "%s %s: %s", keyword, func->name,
                            sch_type_name(func->types[0])),
                     func->shape);
}

// Declares what the definition names, but appends the sizes to `sizes` instead.
static void declare_operands(AlgorithmPrinter *printer, const Definition *definition,
                             TermList *sizes) {
    for (int k = 0; k < definition->producers.count; k++)
        declare_func(printer, definition->producers.items[k]);
    for (int k = 0; k < definition->old_states.count; k++)
        declare_buffer(printer, definition->old_states.items[k]);
    for (int k = 0; k < definition->scalars.count; k++) {
        const Term *scalar = definition->scalars.items[k];
        if (scalar->kind == TERM_SIZE)
            APPEND(printer->text->arena, sizes, scalar);
        else
            declare_scalar(printer, scalar);
    }
}

static void print_definitions(AlgorithmPrinter *printer, const FuncDecl *func) {
    TermList sizes = {0};
    for (int i = 0; i < func->definitions.count; i++)
        declare_operands(printer, func->definitions.items[i], &sizes);
    if (func->kind != FUNC_COMPUTED)
        declare_buffer(printer, func);
    declare_names(printer, sizes.items, sizes.count, false);
    for (int i = is_extern_stage(func); i < func->definitions.count; i++) // its start goes unsaid
        print_statement(printer->text, func->definitions.items[i]);
}

static void declare_recurrence(AlgorithmPrinter *printer, const FuncDecl *func) {
    Text *text = printer->text;
    TermList sizes = {0};
    declare_operands(printer, func->outside, &sizes);
    declare_names(printer, sizes.items, sizes.count, false);
    text_add(text, "recurrence %s(", func->name);
    print_ranges(text, func->outside->rvars.items, func->rank);
    text_add(text, "): ");
    print_types(text, func);
    text_add(text, " else ");
    print_term(text, func->outside->value);
    end_line(text);
    APPEND(text->arena, &printer->undefined, func);
}

static bool can_define(const AlgorithmPrinter *printer, const Definition *definition) {
    for (int k = 0; k < definition->producers.count; k++)
        if (!map_get(&printer->printed, definition->producers.items[k]))
            return false;
    return true;
}

static void declare_func(AlgorithmPrinter *printer, const FuncDecl *func) {
    if (!map_add(printer->text->arena, &printer->declared, func))
        return;
    (func->outside ? declare_recurrence : print_definitions)(printer, func);
    map_add(printer->text->arena, &printer->printed, func);
    int waiting = 0;
    for (int i = 0; i < printer->undefined.count; i++) {
        const FuncDecl *recurrence = printer->undefined.items[i];
        if (can_define(printer, recurrence->definitions.items[0]))
            print_definitions(printer, recurrence);
        else
            printer->undefined.items[waiting++] = recurrence;
    }
    printer->undefined.count = waiting;
}

// A Func, a parameter or a let.
typedef struct Declaration {
    int serial;
    const FuncDecl *func;
    const Term *scalar;
} Declaration;

static int compare_declarations(const void *a, const void *b) {
    return ((const Declaration *)a)->serial - ((const Declaration *)b)->serial;
}

static void declare_all(AlgorithmPrinter *printer, const Algorithm *algorithm) {
    Declaration *declarations = NEW_ARRAY(printer->text->arena, Declaration,
                                          algorithm->members.count + algorithm->scalars.count);
    size_t count = 0;
    for (int i = 0; i < algorithm->members.count; i++) {
        const FuncDecl *func = algorithm->members.items[i].func;
        declarations[count++] = (Declaration){.serial = func->serial, .func = func};
    }
    for (int i = 0; i < algorithm->scalars.count; i++) {
        const Term *scalar = algorithm->scalars.items[i];
        if (scalar->kind != TERM_SIZE)
            declarations[count++] = (Declaration){.serial = scalar->serial, .scalar = scalar};
    }
    qsort(declarations, count, sizeof *declarations, compare_declarations);
    for (size_t i = 0; i < count; i++) {
        if (declarations[i].func)
            declare_func(printer, declarations[i].func);
        else
            declare_scalar(printer, declarations[i].scalar);
    }
}

static void print_pipeline(Text *text, const void *subject) {
    const Pipeline *pipeline = subject;
    const Algorithm *algorithm = gather_algorithm(text->arena, pipeline);
    AlgorithmPrinter printer = {.text = text};
    for (int i = 0; i < algorithm->c_functions.count; i++)
        if (algorithm->c_functions.items[i].declaration)
            print_c_function(text, algorithm->c_functions.items[i].declaration);
    declare_all(&printer, algorithm);

    for (int i = 0; i < algorithm->requirements.count; i++) {
        const Term *condition = algorithm->requirements.items[i].condition;
        declare_names(&printer, &condition, 1, false);
        text_add(text, "require ");
        print_term(text, condition);
        end_line(text);
    }
    for (int i = 0; i < pipeline->outputs.count; i++) {
        const Output *output = &pipeline->outputs.items[i];
        if (output->func->kind != FUNC_STATE)
            print_buffer(&printer, format(text->arena, "output %s", output->func->name),
                         output->shape);
    }
}

static char *print_in_context(SchContext *context, void (*print)(Text *, const void *),
                              const void *subject) {
    if (sch_context_error(context))
        return NULL;
    Arena scratch = {0};
    char *text = run_printer(&scratch, print, subject);
    if (!text)
        builder_set_error(&context->builder, arena_error(&scratch, SCH_ERROR_ALGORITHM));
    arena_free(&scratch);
    return text;
}

char *sch_print_algorithm(SchPipeline pipeline) {
    const Pipeline *built = pipeline.id;
    return built ? print_in_context(built->context, print_pipeline, built) : NULL;
}

char *sch_print_definition(SchFunc handle, int position) {
    const FuncDecl *func = handle.id;
    if (position < 0 || position >= sch_definition_count(handle))
        return NULL;
    return print_in_context(func->context, print_definition, func->definitions.items[position]);
}
