#include "perplexity.h"

#include "support/text_buffer.h"
#include "support/utf8.h"

#include <math.h>
#include <stdlib.h>

enum { ROWS = 128 }; // of logits at a time

static bool encode_file(const Session *session, const char *path, Tokens *tokens, Error *error) {
    TextBuffer file = {0};
    bool ok = buffer_append_file(&file, path, SIZE_MAX, error) &&
              require_text_file(buffer_text(&file), error) &&
              tokenizer_encode(session->tokenizer, without_byte_order_mark(buffer_text(&file)),
                               tokens, error);
    free(file.bytes);
    return ok && (tokens->count > 1 || FAIL(error, "it has fewer than two tokens"));
}

static bool sum_losses(Session *session, Tokens text, double *total, Error *error) {
    int context = session->config.context;
    float *logits = allocate((size_t)ROWS * (size_t)session->config.vocabulary, sizeof *logits),
          losses[ROWS];
    bool ok = true;
    session->cached_count = 0;
    for (size_t done = 0; ok && done + 1 < text.count;) {
        int position = (int)(done % (size_t)context),
            rows = context - position < ROWS ? context - position : ROWS;
        rows = text.count - 1 - done < (size_t)rows ? (int)(text.count - 1 - done) : rows;
        ok = forward_run(session->forward, text.ids + done, rows, position, rows, logits, error) &&
             forward_losses(session->forward, logits, text.ids + done + 1, rows, losses, error);
        for (int i = 0; ok && i < rows; i++)
            *total += losses[i];
        done += (size_t)rows;
    }
    free(logits);
    return ok && (isfinite(*total) ||
                  FAIL(error, "the logits are not finite: the model's weights may be damaged"));
}

bool measure_perplexity(Session *session, const char *path, double *perplexity, size_t *scored,
                        Error *error) {
    Tokens text = {0};
    double total = 0;
    bool ok = encode_file(session, path, &text, error);
    if (!ok)
        error_locate(error, path);
    ok = ok && sum_losses(session, text, &total, error);
    *scored = text.count - 1;
    *perplexity = exp(total / (double)*scored);
    free(text.ids);
    return ok;
}
