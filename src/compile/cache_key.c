// Writes out everything that a compile reads, as bytes, and hashes them.
//
// Each number, string and list shows where it ends, so different inputs give different bytes. Two
// things are left out, because they never reach the object: the values that parameters start with,
// and places in the source, other than that of a `checked`.

#include "compile/cache_key.h"

#include "algo/program.h"
#include "schedule/directive.h"

#include <string.h>

_Static_assert(sizeof(Term) == 208 && sizeof(Definition) == 160 && sizeof(FuncDecl) == 168 &&
                   sizeof(Directive) == 136 && sizeof(SchOptions) == 40,
               "a new field that can change the generated code must be added to the key");

typedef struct KeyWriter {
    Arena *arena;
    LIST(uint8_t) bytes;
    Map positions; // of each Term that is written: where its bytes start
} KeyWriter;

// Seven bits to a byte, since most numbers are small. The top bit says that more follow.
static void add_word(KeyWriter *writer, uint64_t word) {
    for (; word >= 0x80; word >>= 7)
        APPEND(writer->arena, &writer->bytes, (uint8_t)(word | 0x80));
    APPEND(writer->arena, &writer->bytes, (uint8_t)word);
}

static void add_int(KeyWriter *writer, int64_t value) {
    add_word(writer, (uint64_t)value);
}

static void add_string(KeyWriter *writer, const char *text) {
    add_word(writer, text ? strlen(text) + 1 : 0);
    for (; text && *text; text++)
        APPEND(writer->arena, &writer->bytes, (uint8_t)*text);
}

static void add_number(KeyWriter *writer, Number number) {
    uint64_t bits = (uint64_t)number.integer;
    if (number.is_float)
        memcpy(&bits, &number.real, sizeof bits);
    add_int(writer, number.is_float);
    add_int(writer, !number.is_float && number.integer < 0);
    add_word(writer, bits);
}

// A term that is written already becomes a reference. That keeps a DAG small, and tells one
// variable used twice from two of the same name. Short terms are quicker to write again.
static void add_term(KeyWriter *writer, const Term *term) {
    enum { ABSENT = -1, IN_FULL = 0, TALLEST_REPEATED_TERM = 2 };
    bool is_remembered = term && (term->name || term->height > TALLEST_REPEATED_TERM);
    intptr_t position = !term           ? ABSENT
                        : is_remembered ? (intptr_t)map_get(&writer->positions, term)
                                        : IN_FULL;
    add_int(writer, position);
    if (position != IN_FULL)
        return;
    if (is_remembered)
        map_put(writer->arena, &writer->positions, term, (void *)(intptr_t)writer->bytes.count);
    add_int(writer, term->kind);
    add_string(writer, term->name);
    add_int(writer, term->op);
    add_string(writer, term->func ? term->func->name : NULL);
    for (int i = 0; term->kind == TERM_CALL && term->func && i < term->count; i++)
        add_int(writer, term->func->types[i + 1]);
    add_int(writer, term->member);
    add_int(writer, term->reversed);
    add_int(writer, term->is_old);
    add_int(writer, term->type);
    add_int(writer, term->is_untyped);
    if (term->is_untyped)
        add_number(writer, term->number);
    if (term->op == SCH_CHECKED)
        add_string(writer, show_where(writer->arena, term->where));
    add_int(writer, term->count);
    for (int i = 0; i < term->count; i++)
        add_term(writer, term->args[i]);
}

static void add_terms(KeyWriter *writer, TermList terms) {
    add_int(writer, terms.count);
    for (int i = 0; i < terms.count; i++)
        add_term(writer, terms.items[i]);
}

static void add_settable_terms(KeyWriter *writer, TermList terms, const SchOptions *options) {
    add_terms(writer, terms);
    for (int i = 0; i < terms.count; i++) {
        const Term *term = terms.items[i];
        Number value;
        bool is_set = term->kind != TERM_PARAM &&
                      find_setting(options->settings, options->setting_count, term->name, &value);
        add_int(writer, is_set);
        if (is_set)
            add_number(writer, value);
    }
}

static void add_definition(KeyWriter *writer, const Definition *definition) {
    add_term(writer, definition->target);
    add_int(writer, definition->is_update);
    add_int(writer, definition->op);
    add_term(writer, definition->value);
    add_term(writer, definition->condition);
    add_terms(writer, definition->rvars);
    add_int(writer, definition->padding);
    add_string(writer, definition->source ? definition->source->name : NULL);
    add_terms(writer, definition->window);
    add_string(writer, definition->callee);
    add_int(writer, definition->table ? definition->table->count : 0);
    for (int i = 0; definition->table && i < definition->table->count; i++)
        add_word(writer, definition->table->values[i]);
}

static void add_func(KeyWriter *writer, const Member *member) {
    const FuncDecl *func = member->func;
    add_string(writer, func->name);
    add_int(writer, func->kind);
    add_int(writer, func->is_const);
    add_int(writer, func->rank);
    add_int(writer, func->is_tuple);
    add_int(writer, func->members);
    for (int k = 0; k < func->members; k++)
        add_int(writer, func->types[k]);
    add_int(writer, member->output != NULL);
    add_int(writer, member->is_needed);
    add_terms(writer, member_shape(member));
    add_int(writer, func->outside != NULL);
    if (func->outside)
        add_definition(writer, func->outside);
    add_int(writer, member->definition_count);
    for (int i = 0; i < member->definition_count; i++)
        add_definition(writer, member->definitions[i]);
}

static void add_algorithm(KeyWriter *writer, const Algorithm *algorithm,
                          const SchOptions *options) {
    add_settable_terms(writer, algorithm->scalars, options);
    add_int(writer, algorithm->requirements.count);
    for (int i = 0; i < algorithm->requirements.count; i++)
        add_term(writer, algorithm->requirements.items[i].condition);
    add_int(writer, algorithm->members.count);
    for (int i = 0; i < algorithm->members.count; i++)
        add_func(writer, &algorithm->members.items[i]);
}

static void add_stage_name(KeyWriter *writer, StageName stage) {
    add_string(writer, stage.func);
    add_int(writer, stage.update);
}

static void add_directive(KeyWriter *writer, const Directive *directive) {
    add_int(writer, directive->kind);
    add_stage_name(writer, directive->stage);
    add_stage_name(writer, directive->consumer);
    add_string(writer, directive->new_func);
    add_int(writer, directive->loops.count);
    for (int i = 0; i < directive->loops.count; i++)
        add_string(writer, directive->loops.items[i]);
    for (int i = 0; i < COUNT(directive->factors); i++)
        add_term(writer, directive->factors[i]);
    add_int(writer, directive->tail);
    add_int(writer, directive->memory);
    add_int(writer, directive->instruction);
}

static KeyWriter start_key(Arena *arena, const char *kind, const Cpu *cpu, Toolchain toolchain) {
    KeyWriter writer = {.arena = arena};
    add_string(&writer, kind);
    add_string(&writer, toolchain.build);
    add_string(&writer, toolchain.llvm_version);
    add_string(&writer, cpu->target.gpu ? cpu->target.gpu->name : "");
    add_string(&writer, cpu->triple);
    add_string(&writer, cpu->model);
    add_string(&writer, cpu->features);
    return writer;
}

Digest unit_key(Arena *arena, const char *form, const char *names, const Cpu *cpu,
                Toolchain toolchain) {
    KeyWriter writer = start_key(arena, "unit", cpu, toolchain);
    add_string(&writer, form);
    add_string(&writer, names);
    return digest_of(writer.bytes.items, (size_t)writer.bytes.count);
}

Digest cache_key(Arena *arena, const SchSchedule *schedule, const SchOptions *options,
                 const Cpu *cpu, Toolchain toolchain) {
    KeyWriter writer = start_key(arena, "kernel", cpu, toolchain);
    add_int(&writer, options->math);
    add_int(&writer, (options->flags & SCH_PROFILE) != 0);
    add_string(&writer, schedule->algorithm->name); // for the symbols
    add_algorithm(&writer, schedule->algorithm, options);
    add_settable_terms(&writer, schedule->knobs, options);
    add_int(&writer, schedule->directives.count);
    for (int i = 0; i < schedule->directives.count; i++)
        add_directive(&writer, &schedule->directives.items[i]);
    return digest_of(writer.bytes.items, (size_t)writer.bytes.count);
}
