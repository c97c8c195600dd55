// gpt --train: a whole run, from its start or from its last checkpoint.

#ifndef GPT_TRAIN_H
#define GPT_TRAIN_H

#include "train/train_options.h"

// Progress goes to standard error. After SIGINT or SIGTERM it finishes its step, saves a
// checkpoint, and ends the program by that signal.
bool train(const TrainOptions *options, Error *error);

#endif
