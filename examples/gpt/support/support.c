#include "support/support.h"

#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <time.h>

void error_set(Error *error, const char *format, ...) {
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(error->text, sizeof error->text, format, arguments);
    va_end(arguments);
}

void error_locate(Error *error, const char *place) {
    Error cause = *error;
    error_set(error, "%s: %s", place, cause.text);
}

bool fail_in_file(Error *error, const char *folder, const char *name) {
    char *path = join_path(folder, name);
    error_locate(error, path);
    free(path);
    return false;
}

static void *require_memory(void *memory) {
    if (!memory) {
        fputs("gpt: out of memory\n", stderr);
        _Exit(EXIT_FAILURE); // Other threads may be compiling, so exit handlers must not run.
    }
    return memory;
}

void *allocate(size_t count, size_t size) {
    return require_memory(calloc(count ? count : 1, size));
}

void *reallocate(void *memory, size_t count, size_t size) {
    return require_memory(reallocarray(memory, count ? count : 1, size));
}

char *join_path(const char *folder, const char *name) {
    size_t length = strlen(folder), size = length + strlen(name) + 2;
    char *path = allocate(size, 1);
    snprintf(path, size, "%s%s%s", folder, length && folder[length - 1] != '/' ? "/" : "", name);
    return path;
}

bool has_file(const char *folder, const char *name) {
    char *path = join_path(folder, name);
    struct stat status;
    bool exists = lstat(path, &status) == 0;
    free(path);
    return exists;
}

// FNV-1a.
uint64_t hash_bytes(uint64_t hash, const void *bytes, size_t length) {
    for (size_t i = 0; i < length; i++)
        hash = (hash ^ ((const uint8_t *)bytes)[i]) * 0x100000001B3U;
    return hash;
}

uint64_t random_bits(uint64_t seed, uint64_t index) {
    uint64_t bits = seed + (index + 1) * 0x9E3779B97F4A7C15U;
    bits = (bits ^ bits >> 30) * 0xBF58476D1CE4E5B9U;
    bits = (bits ^ bits >> 27) * 0x94D049BB133111EBU;
    return bits ^ bits >> 31;
}

double now(void) {
    struct timespec time;
    clock_gettime(CLOCK_MONOTONIC, &time);
    return (double)time.tv_sec + (double)time.tv_nsec * 1e-9;
}

void tokens_append(Tokens *tokens, int32_t id) {
    if (tokens->count == tokens->capacity) {
        tokens->capacity = 2 * tokens->capacity + 64;
        tokens->ids = reallocate(tokens->ids, tokens->capacity, sizeof *tokens->ids);
    }
    tokens->ids[tokens->count++] = id;
}
