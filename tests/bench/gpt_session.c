// examples/gpt as a few plain functions, for native.py. Each returns NULL, or an error's text.

#include "session.h"

#include <stdlib.h>

typedef struct Model {
    Session session;
    Tokens encoded;
    Error error;
} Model;

// Close the model whether or not this succeeds.
const char *model_open(Model **result, const char *folder, int format, int threads,
                       int scheduling) {
    Model *m = *result = allocate(1, sizeof *m);
    ModelOptions options = {
        folder, format_for_this_cpu((Format)format), 0, threads, (Scheduling)scheduling, false};
    return session_open(&m->session, &options, &m->error) ? NULL : m->error.text;
}

void model_close(Model *m) {
    free(m->encoded.ids);
    session_close(&m->session);
    free(m);
}

int model_vocabulary(const Model *m) {
    return m->session.config.vocabulary;
}

size_t model_weight_bytes(const Model *m) {
    return m->session.weights.image.size;
}

// The ids last until the next call.
const char *model_encode(Model *m, const char *bytes, size_t length, const int32_t **ids,
                         size_t *count) {
    m->encoded.count = 0;
    if (!tokenizer_encode(m->session.tokenizer, (Text){bytes, length}, &m->encoded, &m->error))
        return m->error.text;
    *ids = m->encoded.ids;
    *count = m->encoded.count;
    return NULL;
}

// Runs tokens from `position` on, and writes the logits of the last `rows` of them.
const char *model_predict(Model *m, const int32_t *tokens, int count, int position, int rows,
                          float *logits) {
    return forward_run(m->session.forward, tokens, count, position, rows, logits, &m->error)
               ? NULL
               : m->error.text;
}
