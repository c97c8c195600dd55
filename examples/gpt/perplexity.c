#include "perplexity.h"

#include "utf8.h"

#include <errno.h>
#include <math.h>
#include <stdio.h>
#include <stdlib.h>

enum { ROWS = 128 }; // of logits at a time

static bool encode_file(const Session *session, const char *path, Tokens *tokens, Error *error) {
    FILE *file = fopen(path, "rb");
    if (!file)
        return FAIL(error, "%s", strerror(errno));
    char *bytes = NULL;
    size_t length = 0;
    for (size_t capacity = 0; length == capacity;
         length += fread(bytes + length, 1, capacity - length, file)) {
        capacity = 2 * capacity + 65536;
        bytes = reallocate(bytes, capacity, 1);
    }
    bool ok = !ferror(file) || FAIL(error, "%s", strerror(errno));
    fclose(file);
    Text text = {bytes, length};
    ok = ok && require_text_file(text, error) &&
         tokenizer_encode(session->tokenizer, without_byte_order_mark(text), tokens, error);
    free(bytes);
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
