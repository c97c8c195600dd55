// gpt --tune: searches the knobs of the kernels that take the time, on this machine.

#ifndef GPT_TUNER_H
#define GPT_TUNER_H

#include "session.h"

#include <stdio.h>

// Takes about `seconds`, besides loading the model. Stores the result where later sessions find it,
// and writes a line to `report` for each step.
bool tune_model(const ModelOptions *options, double seconds, FILE *report, Error *error);

#endif
