// A GPT-2 that is yet to be trained, with a token for each byte.

#ifndef GPT_NEW_MODEL_H
#define GPT_NEW_MODEL_H

#include "train/train_options.h"

// Writes its config.json and tokenizer.json into a temporary folder, from which it is read like any
// other model. Returns the folder's path, or NULL.
char *new_model_create(const TrainOptions *options, Error *error);
// Removes that folder, and frees the path.
void new_model_remove(char *folder);

#endif
