// The functions, methods, filters and tests that a template may call.

#ifndef GPT_JINJA_CALLS_H
#define GPT_JINJA_CALLS_H

#include "chat/jinja_values.h"

enum { MAX_ARGUMENTS = 8 };

typedef struct Call {
    NodeKind kind;
    const char *name;
    json_t *subject; // what stands before the dot, the bar or the "is"
    json_t *arguments[MAX_ARGUMENTS];
    const char *keywords[MAX_ARGUMENTS]; // NULL for an argument that is given by position
    int count;
    bool is_iterated; // whether the result is only gone through, once
} Call;

// Whether the call only goes through its subject, once.
bool jinja_call_iterates(const Call *call);
// Refuses what is not supported by its name.
json_t *jinja_call(Renderer *r, const Call *call);

// An object with the functions that transformers defines, for templates that ask whether one is
// defined. Release it with json_decref.
json_t *jinja_functions(void);

#endif
