// What each step measured, and the table and the plot that show it.

#ifndef GPT_HISTORY_H
#define GPT_HISTORY_H

#include <stdbool.h>
#include <stdio.h>

// NaN stands for what was not measured.
typedef struct StepRecord {
    float loss;            // of the step's batches, before it moved the weights
    float validation_loss; // after it did
    float learning_rate;
    float gradient_norm; // before clipping
} StepRecord;

typedef struct History {
    StepRecord *records; // by step: 0 stands for the start, and has only a validation loss
    int steps_done;
} History;

// For OutputFile.write: both take a History.
bool write_history_csv(FILE *file, const void *history);
bool write_history_svg(FILE *file, const void *history);

#endif
