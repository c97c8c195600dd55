// The files of a model folder other than its weights: its configuration, tokenizer and chat
// template. They are read once, and pass to the trained model.

#ifndef GPT_MODEL_FILES_H
#define GPT_MODEL_FILES_H

#include "support/text_buffer.h"
#include "train/train_options.h"
#include "weights/config.h"

enum { MOST_MODEL_FILES = 10 };

typedef struct ModelFile {
    const char *name;
    TextBuffer contents;
} ModelFile;

// It starts zeroed.
typedef struct ModelFiles {
    ModelFile files[MOST_MODEL_FILES];
    int count;
    double initializer_range; // from config.json
    bool asks_for_dropout;    // likewise
} ModelFiles;

// config.json is changed to describe what training saves: f32 weights, tied as `config` says.
bool model_files_read(ModelFiles *files, const char *folder, const Config *config, Error *error);
void model_files_free(ModelFiles *files);

uint64_t model_files_fingerprint(const ModelFiles *files);

#endif
