// What the tests of examples/gpt share: a private copy of the tiny model to change or damage, the
// expected results that make_reference.py and make_llama.py wrote, and a way to run programs.

#ifndef TESTS_GPT_FIXTURE_H
#define TESTS_GPT_FIXTURE_H

#include "support/json.h"
#include "support/suite.h"
#include "weights/safetensors.h"

#include <string.h>

enum { TINY_VOCABULARY = 523, TINY_CONTEXT = 29, LLAMA_CONTEXT = 601 };

// Gives each test of the case its own copy of data/tiny, or of data/llama with the same tokenizer.
void use_tiny_model(TCase *tests);
void use_tiny_llama(TCase *tests);
// Replaces the first with the second, in one test.
void switch_to_llama(void);

// That copy, and a path in it. Like everything returned here, they last until the test ends.
const char *model_folder(void);
const char *model_file(const char *name);

// A member of data/expected.json or data/expected_llama.json.
json_t *expected(const char *key);
// Rows of [TINY_VOCABULARY] from the .safetensors files beside those.
const float *expected_logits(const char *name);
void assert_logits_near(const float *actual, const float *wanted, int rows);

// The file's bytes, followed by a NUL.
Text read_whole_file(const char *path);
void write_whole_file(const char *path, Text contents);

// Merges changes into a JSON file of the model. Objects merge, and other values replace.
void change_json(const char *name, json_t *changes);
void change_json_text(const char *name, const char *changes);

// The tiny model's tensors, with room for one more.
typedef struct TensorList {
    Tensor *tensors;
    size_t count;
} TensorList;

TensorList tiny_tensors(void);
Tensor *find_tensor(TensorList list, const char *name);
// Puts the data `misalignment` bytes past a multiple of 8.
void write_tensors(const char *name, TensorList list, size_t misalignment);
void write_safetensors(const char *name, const char *header, size_t misalignment, Text data);

typedef struct Outcome {
    int status; // the exit status, or 128 plus the signal
    Text output;
    const char *messages;
} Outcome;

// Runs a program, given as a list that ends in NULL. Its input is the model's file "stdin", if any.
Outcome run_program(const char *const *arguments);

#define assert_contains(text, part) \
    ck_assert_msg(strstr(text, part), "expected \"%s\" in \"%s\"", part, text)

#endif
