// The folder of --out: a Hugging Face model, and what its training needs to go on.
//
//     config.json, tokenizer.json, ...
//     loss.csv, loss.svg
//     model.safetensors                  its metadata names the step N
//     training/run.json                  the settings; it also marks the folder as a run's
//     training/step-N.safetensors        the history, and AdamW's averages
//
// A checkpoint takes effect in one rename, that of model.safetensors. All that it needs is in place
// before, and the state of the checkpoint before it is removed only afterwards.

#ifndef GPT_RUN_FOLDER_H
#define GPT_RUN_FOLDER_H

#include "train/trainer.h"

typedef struct RunFolder {
    const char *path;
    char *state_path; // of training/
    int lock;         // a descriptor of the folder, or -1
    int saved_step;   // or 0
    bool had_other_threads;
} RunFolder;

// Refuses the model's own folder, and any that holds something other than a run.
bool run_folder_check(const TrainOptions *options, Error *error);

// Makes the folder, and keeps other runs out of it. If it has a checkpoint, the trainer, which has
// taken no step, is brought there. Close it whether or not this succeeds.
bool run_folder_open(RunFolder *folder, Trainer *trainer, Error *error);
void run_folder_close(RunFolder *folder);

// After a failure, the checkpoint before is still there.
bool run_folder_save(RunFolder *folder, const Trainer *trainer, Error *error);

#endif
