// All that decides a run's result. A checkpoint is resumed only under the settings that made it.

#ifndef GPT_RUN_SETTINGS_H
#define GPT_RUN_SETTINGS_H

#include "support/json.h"
#include "train/trainer.h"

// An object of strings, for a trainer that has taken no step. Release it with json_decref.
json_t *run_settings_of(const Trainer *trainer);

// Fails with the first difference, as in "it was started with --batch 4, not 8".
bool require_same_settings(const json_t *stored, json_t *wanted, Error *error);

// Another number of threads may get other schedules, which round differently.
bool have_same_threads(const json_t *stored, const json_t *wanted);

#endif
