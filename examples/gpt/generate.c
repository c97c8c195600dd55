#include "generate.h"

#include "support/utf8.h"

#include <errno.h>
#include <stdlib.h>

static bool flush(FILE *output, Error *error) {
    return fflush(output) == 0 || FAIL(error, "cannot write the output: %s", strerror(errno));
}

static bool stream_tokens(Generator *g, Tokens *text, bool is_reply, Utf8Stream *output,
                          Error *error) {
    Session *session = g->session;
    double decoding_since = 0;
    for (int step = 0, run_count; step < g->most_tokens; step++) {
        // The newest token is not run until now, so a full context still yields one more.
        g->filled_context = text->count > (size_t)session->config.context;
        if (g->filled_context)
            break;
        session->cached_count *= g->kv_cache;
        if (step == 1 && !session_complete(session, error))
            return false;
        decoding_since = step <= 1 ? now() : decoding_since;
        int32_t token;
        if ((step > 0 &&
             !session_predict(session, text->ids, (int)text->count, &run_count, error)) ||
            !sample(&g->sampler, session->logits, session->config.vocabulary, &token, error))
            return false;
        g->first_token_at = step ? g->first_token_at : now();
        g->decode_time = now() - decoding_since;
        g->decode_steps = step;

        if (config_is_end_token(&session->config, token))
            break;
        tokens_append(text, token);
        bool is_first = is_reply && step == 0;
        utf8_stream_write(output, (is_first ? tokenizer_first_token_text
                                            : tokenizer_token_text)(session->tokenizer, token));
        if (!flush(output->file, error))
            return false;
    }
    return true;
}

bool generate(Generator *g, Tokens *text, bool is_reply, FILE *output, Error *error) {
    size_t context = (size_t)g->session->config.context;
    if (text->count > context)
        return FAIL(error, "the prompt has %zu tokens, but the model's context holds only %zu",
                    text->count, context);
    if (text->capacity <= context) { // so that no token allocates
        text->capacity = context + 1;
        text->ids = reallocate(text->ids, text->capacity, sizeof *text->ids);
    }
    double start = now();
    g->session->cached_count *= g->kv_cache;
    if (!session_predict(g->session, text->ids, (int)text->count, &g->prefill_tokens, error))
        return false;
    g->prefill_time = now() - start;

    Utf8Stream stream = {.file = output};
    bool ok = stream_tokens(g, text, is_reply, &stream, error);
    utf8_stream_end(&stream);
    return ok && flush(output, error);
}
