#include "train/tape.h"

#include "train/automatic.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>

// In a backward pipeline, the gradient of the argument NAME is the argument d_NAME.
static const char gradient_prefix[] = "d_";

typedef struct Differentiated {
    Compiled forward, backward;
    size_t result_bytes;
} Differentiated;

struct Tape {
    Differentiated operations[TRAINED_OPERATION_COUNT];
    Record *records;
    size_t count, capacity;
};

// Compiling

// Every extent is fixed, so the call knows them before anything is bound.
static SchBuffer shape_of(const Compiled *compiled, const char *name) {
    SchBuffer shape = {.struct_size = sizeof shape};
    sch_query_shape(compiled->call, name, &shape);
    return shape;
}

static void bind_shapes(const Compiled *compiled) {
    for (int i = 0; i < sch_argument_count(compiled->kernel); i++) {
        if (sch_argument_role(compiled->kernel, i) == SCH_ROLE_PARAM)
            continue;
        const char *name = sch_argument_name(compiled->kernel, i);
        SchBuffer shape = shape_of(compiled, name);
        sch_bind_buffer(compiled->call, name, &shape);
    }
}

// Declares d_NAME with the shape of NAME: an input for the result, and otherwise state.
static SchFunc declare_gradient(SchContext *c, const Compiled *forward, const char *name) {
    SchBuffer shape = shape_of(forward, name);
    SchOperand extents[SCH_MAX_RANK];
    for (int d = 0; d < shape.rank; d++)
        extents[d] = SCH_OPERAND(shape.dim[d].extent);
    char prefixed[64];
    snprintf(prefixed, sizeof prefixed, "%s%s", gradient_prefix, name);
    return (strcmp(name, "y") == 0 ? sch_input_fn : sch_state_fn)(SCH_HERE, c, prefixed, SCH_F32,
                                                                  extents, shape.rank);
}

static bool has_gradient(const SchKernel *kernel, int argument) {
    return sch_argument_role(kernel, argument) == SCH_ROLE_INPUT &&
           sch_argument_type(kernel, argument) == SCH_F32 &&
           strcmp(sch_argument_name(kernel, argument), "frequencies") != 0;
}

// The whole backward pass of an operation.
static SchPipeline define_backward(SchContext *c, const Compiled *forward) {
    static const char *const additions[] = {
        [1] = "%s(i) += %s(i)", [2] = "%s(i, j) += %s(i, j)", [3] = "%s(i, j, k) += %s(i, j, k)"};
    SchPipeline pipeline = sch_pipeline(c, "backward");
    declare_gradient(c, forward, "y");
    for (int i = 0; i < sch_argument_count(forward->kernel); i++) {
        if (!has_gradient(forward->kernel, i))
            continue;
        const char *name = sch_argument_name(forward->kernel, i);
        SchFunc part = sch_formula(c, "by_%s = gradient(y, %s, d_y)", name, name);
        SchFunc total = declare_gradient(c, forward, name);
        sch_formula(c, additions[sch_func_rank(total)], total, part);
        sch_output(pipeline, total);
    }
    return pipeline;
}

static int tokens_at_a_time(int operation, const TrainOptions *options) {
    if (operation == OPERATION_EMBED)
        return 1;
    return operation == OPERATION_ATTEND ? options->context : options->batch * options->context;
}

static bool differentiate(Differentiated *result, const Config *config, int operation,
                          const TrainOptions *options, Error *error) {
    SchContext *c = sch_context_new();
    int tokens = tokens_at_a_time(operation, options);
    SchPipeline pipeline = operation == OPERATION_ACTIVATE
                               ? model_define_activation(c, config, tokens)
                               : model_define_for_training(c, config, (Operation)operation, tokens);
    bool ok =
        compile_fixed(&result->forward, pipeline, options, error) &&
        compile_fixed(&result->backward, define_backward(c, &result->forward), options, error);
    sch_context_free(c);
    if (!ok)
        return false;
    bind_shapes(&result->forward);
    bind_shapes(&result->backward);
    SchBuffer y = shape_of(&result->forward, "y");
    result->result_bytes = sizeof(float);
    for (int d = 0; d < y.rank; d++)
        result->result_bytes *= (size_t)y.dim[d].extent;
    return true;
}

// Without their activations, the MLP's two first layers are the same operation.
static int serving_operation(int operation) {
    return operation == OPERATION_MLP_UP ? OPERATION_MLP_GATE : operation;
}

Tape *tape_new(const Config *config, const TrainOptions *options, Error *error) {
    Tape *tape = allocate(1, sizeof *tape);
    for (int operation = 0; operation < TRAINED_OPERATION_COUNT; operation++) {
        if (serving_operation(operation) == operation &&
            !differentiate(&tape->operations[operation], config, operation, options, error)) {
            tape_free(tape);
            return NULL;
        }
    }
    return tape;
}

void tape_free(Tape *tape) {
    if (!tape)
        return;
    for (int operation = 0; operation < TRAINED_OPERATION_COUNT; operation++) {
        compiled_free(&tape->operations[operation].forward);
        compiled_free(&tape->operations[operation].backward);
    }
    free(tape->records);
    free(tape);
}

// Running

void tape_clear(Tape *tape) {
    tape->count = 0;
}

void tape_append(Tape *tape, Record record) {
    if (tape->count == tape->capacity) {
        tape->capacity = 2 * tape->capacity + 64;
        tape->records = reallocate(tape->records, tape->capacity, sizeof record);
    }
    record.operation = serving_operation(record.operation);
    tape->records[tape->count++] = record;
}

// A run is refused if the record lacks an operand, whose data is then NULL.
static Variable find_operand(const Record *record, const char *name) {
    for (int i = 0; i < MOST_OPERANDS && record->operands[i].name; i++)
        if (strcmp(record->operands[i].name, name) == 0)
            return record->operands[i].variable;
    return (Variable){0};
}

static bool run_record(const Compiled *compiled, const Record *record, Error *error) {
    size_t prefix_length = strlen(gradient_prefix);
    for (int i = 0; i < sch_argument_count(compiled->kernel); i++) {
        const char *name = sch_argument_name(compiled->kernel, i);
        bool is_gradient = strncmp(name, gradient_prefix, prefix_length) == 0;
        Variable variable = find_operand(record, is_gradient ? name + prefix_length : name);
        if (sch_argument_role(compiled->kernel, i) == SCH_ROLE_PARAM && variable.values)
            sch_bind_param(compiled->call, name, *(const float *)variable.values);
        else
            sch_bind_data(compiled->call, name, is_gradient ? variable.gradient : variable.values);
    }
    return run_compiled(compiled, error);
}

bool tape_run_forward(Tape *tape, Error *error) {
    for (size_t i = 0; i < tape->count; i++) {
        const Record *record = &tape->records[i];
        if (!run_record(&tape->operations[record->operation].forward, record, error))
            return false;
    }
    return true;
}

bool tape_run_backward(Tape *tape, Error *error) {
    for (size_t i = tape->count; i-- > 0;) {
        const Record *record = &tape->records[i];
        const Differentiated *operation = &tape->operations[record->operation];
        if (!run_record(&operation->backward, record, error))
            return false;
        float *used = find_operand(record, "y").gradient;
        if (used)
            memset(used, 0, operation->result_bytes);
    }
    return true;
}
