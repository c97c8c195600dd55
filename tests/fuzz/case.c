#include "fuzz/case.h"

#include <inttypes.h>
#include <stdlib.h>

static const char reference_mark[] = "--- reference\n";

Trial case_trial(const Case *c) {
    return (Trial){.algorithm = c->algorithm,
                   .schedule = c->schedule,
                   .values = c->values,
                   .target = c->target,
                   .threads = c->threads,
                   .is_repro = c->is_repro,
                   .is_fast = c->is_fast,
                   .has_wild_floats = c->has_wild_floats,
                   .reference = *c->reference ? c->reference : NULL,
                   .is_reprinted = c->seed % 4 == 1,
                   .draws_page = c->seed % 8 == 2,
                   .seed = c->seed};
}

void replace_text(char *at, size_t length, const char *replacement) {
    const char *rest = at + length;
    while (*replacement)
        *at++ = *replacement++;
    memmove(at, rest, strlen(rest) + 1);
}

void write_case(FILE *file, const Case *c) {
    fprintf(file, "target %s, %d threads, %s%s%s, seed %" PRIu64 "\nvalues %s\n%s---\n%s",
            c->target, c->threads,
            c->is_fast    ? "fast"
            : c->is_repro ? "repro"
                          : "strict",
            c->has_wild_floats ? " wild" : "", c->is_automatic ? " auto" : "", c->seed, c->values,
            c->algorithm, c->schedule);
    if (*c->reference)
        fprintf(file, "%s%s", reference_mark, c->reference);
}

// Copies the text before `end` into `field`, and returns the text after it or NULL.
static const char *take(const char *text, const char *end, char *field, size_t size) {
    const char *found = text ? strstr(text, end) : NULL;
    if (!found || (size_t)(found - text) >= size)
        return NULL;
    snprintf(field, size, "%.*s", (int)(found - text), text);
    return found + strlen(end);
}

bool load_case(const char *path, Case *c) {
    char contents[CASE_TEXT_SIZE], threads[16], mode[32], seed[32];
    FILE *file = fopen(path, "r");
    if (!file)
        return false;
    size_t length = fread(contents, 1, sizeof contents, file);
    fclose(file);
    if (length == sizeof contents)
        return false;
    contents[length] = '\0';

    const char *text = contents;
    while (*text == '#' && strchr(text, '\n'))
        text = strchr(text, '\n') + 1;
    text = take(text, "target ", c->target, 1);
    text = take(text, ", ", c->target, sizeof c->target);
    text = take(text, " threads, ", threads, sizeof threads);
    text = take(text, ", seed ", mode, sizeof mode);
    text = take(text, "\nvalues ", seed, sizeof seed);
    text = take(text, "\n", c->values, sizeof c->values);
    text = take(text, "---\n", c->algorithm, sizeof c->algorithm);
    if (!text)
        return false;
    const char *reference = take(text, reference_mark, c->schedule, sizeof c->schedule);
    if (!reference)
        snprintf(c->schedule, sizeof c->schedule, "%s", text);
    snprintf(c->reference, sizeof c->reference, "%s", reference ? reference : "");
    c->threads = (int)strtol(threads, NULL, 10);
    c->is_fast = strstr(mode, "fast");
    c->is_repro = c->is_fast || strstr(mode, "repro");
    c->has_wild_floats = strstr(mode, "wild");
    c->is_automatic = strstr(mode, "auto");
    c->seed = strtoull(seed, NULL, 10);
    return true;
}
