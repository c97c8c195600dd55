// What the stages of tokenizer.json have in common: each is null, one step, or a Sequence of steps.

#ifndef GPT_TOKENIZER_STEPS_H
#define GPT_TOKENIZER_STEPS_H

#include "support/json.h"
#include "support/text_buffer.h"

enum { MAX_STEPS = 8 };

// Where a piece of text stands, which decides whether a step puts a space before it.
typedef enum Place {
    PLACE_FIRST,      // at the start of a text
    PLACE_LATER,      // after an added token, or after another piece
    PLACE_CONTINUING, // right after text that was encoded earlier, so it gets none
} Place;

typedef bool StepReader(void *stage, const json_t *step, Error *error);

// Calls `read` on each of the at most MAX_STEPS steps of root[key]. A Sequence lists its steps
// under `list_key`.
bool read_steps(const json_t *root, const char *key, const char *list_key, StepReader *read,
                void *stage, Error *error);

bool has_type(const json_t *step, const char *type);
bool refuse_type(const json_t *step, const char *demand, Error *error);

// A short string of a step, held by value.
typedef struct Snippet {
    char bytes[8];
    size_t length;
} Snippet;

static inline Text snippet_text(const Snippet *snippet) {
    return (Text){snippet->bytes, snippet->length};
}

// Refuses an empty string.
bool read_snippet(const json_t *object, const char *key, Snippet *snippet, Error *error);

// A Replace step, of a normalizer or a decoder.
typedef struct Replacement {
    Snippet from, to;
} Replacement;

bool read_replacement(const json_t *step, Replacement *replacement, Error *error);

// A Metaspace step, of a pre-tokenizer or a decoder: `mark` stands for a space.
typedef struct Metaspace {
    Snippet mark;
    enum { PREPEND_ALWAYS, PREPEND_FIRST, PREPEND_NEVER } prepend;
    bool split;
} Metaspace;

bool read_metaspace(const json_t *step, Metaspace *metaspace, Error *error);

#endif
