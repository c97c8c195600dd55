// The interpreter's calls of C functions and of the tracer.
//
// An extern stage is called once for each point of its pure variables, on dense copies of just the
// regions that the point declares. So it shares no bounds inference with compiled code.

#include "runtime/callbacks.h"

#include "algo/externs.h"
#include "interp/machine.h"

#include <ffi.h>

static ffi_type *c_type(Type type) {
    static ffi_type *const types[] = {
        [SCH_BOOL] = &ffi_type_uint8, [SCH_I8] = &ffi_type_sint8,   [SCH_I16] = &ffi_type_sint16,
        [SCH_I32] = &ffi_type_sint32, [SCH_I64] = &ffi_type_sint64, [SCH_U8] = &ffi_type_uint8,
        [SCH_U16] = &ffi_type_uint16, [SCH_U32] = &ffi_type_uint32, [SCH_U64] = &ffi_type_uint64,
        [SCH_F32] = &ffi_type_float,  [SCH_F64] = &ffi_type_double};
    return types[type];
}

// Every target is little-endian, so a register starts with its value.
Bits call_c_function_at(Run *run, const Formula *formula, const Step *step, const Bits *registers) {
    ffi_type *types[SCH_MAX_RANK];
    void *arguments[SCH_MAX_RANK];
    for (int i = 1; i < step->count; i++) {
        types[i - 1] = c_type(formula->tape.items[step->operands[i]].type);
        arguments[i - 1] = (void *)&registers[step->operands[i]];
    }
    ffi_cif signature;
    if (ffi_prep_cif(&signature, FFI_DEFAULT_ABI, (unsigned)step->count - 1, c_type(step->type),
                     types) != FFI_OK)
        arena_abandon(&run->arena, out_of_memory);
    Bits value = 0;
    ffi_call(&signature, (SchFunction *)registers[step->operands[0]], &value, arguments);
    return load_bits(step->type, &value);
}

void report_step(Run *run, const Step *step, const Bits *registers) {
    const TraceSite *site = step->site;
    uint64_t words[EVENT_VALUES + 1 + SCH_MAX_RANK] = {
        [EVENT_KIND] = site->kind,
        [EVENT_FUNC] = (uintptr_t)site->func,
        [EVENT_TEXT] = (uintptr_t)site->text,
        [EVENT_TYPE] = site->type,
        [EVENT_RANK] = (uint64_t)(step->count - TRACE_WORDS - 1),
        [EVENT_LANES] = 1,
        [EVENT_MASK] = registers[step->operands[TRACE_CONDITION]]};
    for (int i = TRACE_WORDS; i < step->count; i++)
        words[EVENT_VALUES + i - TRACE_WORDS] = registers[step->operands[i]];
    frame_services(run->frame)->report_events(run->frame, words);
}

// Extern stages

typedef struct Passed {
    int func, member, rank;
    Type type;
    int first_index; // among the results of the rule's body
} Passed;

// The body's results are the function, the user's pointer, the scalars, and then indices.
typedef struct ExternRule {
    const char *origin;
    LIST(Passed) buffers; // the outputs first
    int outputs;
    LIST(Type) scalars;
} ExternRule;

void write_extern_rule(const Program *program, Arena *owner, const Stage *stage, Rule *rule) {
    Ir *ir = program->ir;
    const Expr *call = stage->values.items[0];
    ExternRule *own = NEW(owner, ExternRule);
    own->origin = format(owner, "'%s' of '%s'", call->callee, stage->function->name);
    own->outputs = stage->function->members.count;
    ExprList results = {0}, accesses = {0};
    for (int k = 0; k < own->outputs; k++)
        APPEND(ir->arena, &accesses,
               make_load(ir, stage->function->members.items[k], stage->indices.items,
                         stage->indices.count));
    APPEND(ir->arena, &results, call->args[CALL_ADDRESS]);
    APPEND(ir->arena, &results, call->args[CALL_USER]);
    for (int i = CALL_OPERANDS; i < call->count; i++) {
        APPEND(ir->arena, call->args[i]->op == OP_LOAD ? &accesses : &results, call->args[i]);
        if (call->args[i]->op != OP_LOAD)
            APPEND(owner, &own->scalars, call->args[i]->type);
    }
    for (int i = 0; i < accesses.count; i++) {
        const Expr *access = accesses.items[i];
        APPEND(owner, &own->buffers,
               (Passed){access->buffer->func, access->buffer->member, access->count, access->type,
                        results.count});
        for (int d = 0; d < access->count; d++)
            APPEND(ir->arena, &results, access->args[d]);
    }
    rule->body = write_formula(program, owner, stage, results.items, results.count);
    rule->call = own;
}

// Evaluates the body with each ranged variable at one end. Returns NULL if a range is empty.
static const int64_t *evaluate_corner(Run *run, Arena *arena, Instance *instance, const Rule *rule,
                                      bool is_last) {
    for (int v = 0; v < rule->variables.count; v++) {
        const Formula *range = &rule->variables.items[v].range;
        if (!range->results.count)
            continue;
        evaluate(run, instance, range);
        int64_t begin = (int64_t)result(instance, range, 0),
                end = (int64_t)result(instance, range, 1);
        if (end <= begin)
            return NULL;
        instance->variables[v] = is_last ? end - 1 : begin;
    }
    evaluate(run, instance, &rule->body);
    int64_t *values = NEW_ARRAY(arena, int64_t, rule->body.results.count);
    for (int i = 0; i < rule->body.results.count; i++)
        values[i] = (int64_t)result(instance, &rule->body, i);
    return values;
}

static Storage copy_region(Run *run, Arena *arena, Passed passed, const int64_t *lo,
                           const int64_t *hi) {
    Storage copy = {0};
    uint64_t points = 1, offset = 0;
    int64_t at[SCH_MAX_RANK];
    for (int d = passed.rank; d-- > 0;) {
        copy.strides[d] = points;
        offset += (uint64_t)lo[d] * points;
        points *= (uint64_t)(hi[d] - lo[d] + 1);
        at[d] = lo[d];
    }
    size_t size = sch_type_size(passed.type);
    copy.origin = (uintptr_t)arena_allocate(arena, points, size) - offset * size;
    for (uint64_t i = 0; i < points; i++) {
        store_bits(passed.type, element(&copy, passed.type, passed.rank, at),
                   read_func(run, &run->instances[passed.func], passed.member, at));
        for (int d = passed.rank; d-- > 0;) {
            if (++at[d] <= hi[d])
                break;
            at[d] = lo[d];
        }
    }
    return copy;
}

typedef LIST(uint64_t) WordList;

static void add_region(Arena *arena, WordList *words, const Storage *storage, Passed passed,
                       const int64_t *lo, const int64_t *hi) {
    uintptr_t first = (uintptr_t)element(storage, passed.type, passed.rank, lo);
    APPEND(arena, words, passed.type);
    APPEND(arena, words, (uint64_t)passed.rank);
    APPEND(arena, words, first);
    for (int d = 0; d < passed.rank; d++) {
        APPEND(arena, words, first + storage->strides[d] * sch_type_size(passed.type));
        APPEND(arena, words, (uint64_t)lo[d]);
        APPEND(arena, words, (uint64_t)(hi[d] - lo[d] + 1));
    }
}

void run_extern_rule(Run *run, Instance *instance, const Rule *rule) {
    const ExternRule *call = rule->call;
    Arena *arena = &run->of_one_call;
    arena_free(arena);
    arena->escape = run->arena.escape;
    const int64_t *first = evaluate_corner(run, arena, instance, rule, false);
    const int64_t *last = evaluate_corner(run, arena, instance, rule, true);
    if (!first || !last)
        return;
    WordList words = {0};
    const int64_t header[] = {first[CALL_ADDRESS], first[CALL_USER], call->outputs,
                              call->buffers.count - call->outputs, call->scalars.count};
    for (int i = 0; i < COUNT(header); i++)
        APPEND(arena, &words, (uint64_t)header[i]);
    for (int i = 0; i < call->buffers.count; i++) {
        Passed passed = call->buffers.items[i];
        const int64_t *lo = first + passed.first_index, *hi = last + passed.first_index;
        Storage storage =
            i < call->outputs ? instance->storage[i] : copy_region(run, arena, passed, lo, hi);
        add_region(arena, &words, &storage, passed, lo, hi);
    }
    for (int i = 0; i < call->scalars.count; i++) {
        APPEND(arena, &words, call->scalars.items[i]);
        APPEND(arena, &words, (uint64_t)first[CALL_USER + 1 + i]);
    }
    if (frame_services(run->frame)->call_extern(run->frame, call->origin, words.items))
        arena_abandon(&run->arena, call->origin);
}
