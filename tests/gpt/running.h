// Loading the fixture's model, and running a sequence through it.

#ifndef TESTS_GPT_RUNNING_H
#define TESTS_GPT_RUNNING_H

#include "fixture.h"
#include "session.h"

#include <stdlib.h>

static int32_t sequence[LLAMA_CONTEXT];
static float logits[LLAMA_CONTEXT * TINY_VOCABULARY];

static inline Session *open_session_with(ModelOptions options) {
    Session *session = allocate(1, sizeof *session);
    Error error;
    ck_assert_msg(session_open(session, &options, &error), "%s", error.text);
    json_t *ids = expected(session->config.family == FAMILY_LLAMA ? "llama_sequence" : "sequence");
    for (size_t i = 0; i < json_array_size(ids); i++)
        sequence[i] = (int32_t)json_integer_value(json_array_get(ids, i));
    return session;
}

static inline Session *open_session(Format format, bool scheduled, int threads) {
    return open_session_with((ModelOptions){model_folder(), format, 0, threads,
                                            scheduled ? SCHEDULING_BY_HAND : SCHEDULING_NONE,
                                            false});
}

static inline void close_session(Session *session) {
    session_close(session);
    free(session);
}

// Fills `logits` by running the sequence `step` tokens at a time, from an empty cache.
static inline void run_sequence(const Session *s, int threads, int step) {
    Error error;
    Forward *forward = forward_new(&s->config, &s->weights, s->kernels, threads, &error);
    ck_assert_msg(forward, "%s", error.text);
    memset(logits, 0xFF, sizeof logits);
    for (int position = 0; position < s->config.context; position += step) {
        int count = s->config.context - position < step ? s->config.context - position : step;
        float *rows = logits + (size_t)position * TINY_VOCABULARY;
        ck_assert_msg(
            forward_run(forward, sequence + position, count, position, count, rows, &error), "%s",
            error.text);
    }
    forward_free(forward);
}

static inline const float *logits_at(int position) {
    return logits + (size_t)position * TINY_VOCABULARY;
}

#endif
