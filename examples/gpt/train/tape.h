// The model's operations in the order in which they run, and their gradients in reverse.
//
// Each operation is compiled twice: as model.c defines it, and as `gradient` derives from that.
// So compiling takes as long for thirty layers as for one.

#ifndef GPT_TAPE_H
#define GPT_TAPE_H

#include "model/model.h"
#include "train/train_options.h"

// Training has one operation more than the model: see model_define_activation.
enum { OPERATION_ACTIVATE = OPERATION_COUNT, TRAINED_OPERATION_COUNT };

// A dense array, and the loss's derivative with respect to it. A constant has no gradient.
typedef struct Variable {
    void *values;
    float *gradient;
} Variable;

// An argument of an operation, by its name in model.c. The result is "y".
typedef struct Operand {
    const char *name;
    Variable variable;
} Operand;

enum { MOST_OPERANDS = 5 };

typedef struct Record {
    int operation;
    Operand operands[MOST_OPERANDS]; // those that the operation does not have are passed over
} Record;

typedef struct Tape Tape;

// An embedding then takes one token, attention one sequence, and the rest a whole batch.
Tape *tape_new(const Config *config, const TrainOptions *options, Error *error);
void tape_free(Tape *tape);

void tape_clear(Tape *tape);
void tape_append(Tape *tape, Record record);

bool tape_run_forward(Tape *tape, Error *error);
// Starts from the gradient of the last result. Each operation adds to the gradients of its inputs,
// and then clears that of its result, so the same memory can serve an earlier result.
bool tape_run_backward(Tape *tape, Error *error);

#endif
