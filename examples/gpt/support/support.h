// Errors and memory, for the whole example.

#ifndef GPT_SUPPORT_H
#define GPT_SUPPORT_H

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

#define COUNT_OF(array) (sizeof(array) / sizeof((array)[0]))

// A function that takes an Error fills it in when it returns false or NULL.
typedef struct Error {
    char text[2048];
} Error;

__attribute__((format(printf, 2, 3))) void error_set(Error *error, const char *format, ...);
// Turns "cause" into "place: cause".
void error_locate(Error *error, const char *place);
// The same for a file of a folder. Returns false.
bool fail_in_file(Error *error, const char *folder, const char *name);

#define FAIL(error, ...) (error_set(error, __VA_ARGS__), false)

// These end the program with a message when memory runs out. Release the results with free.

// Zeroed memory.
__attribute__((returns_nonnull)) void *allocate(size_t count, size_t size);
__attribute__((returns_nonnull)) void *reallocate(void *memory, size_t count, size_t size);
__attribute__((returns_nonnull)) char *join_path(const char *folder, const char *name);

// A link that leads nowhere counts, so that opening it fails instead of the file being passed over.
bool has_file(const char *folder, const char *name);

// Continues a hash, which may start as anything.
uint64_t hash_bytes(uint64_t hash, const void *bytes, size_t length);

// Number `index` of the SplitMix64 sequence from a seed: the same with every C library.
uint64_t random_bits(uint64_t seed, uint64_t index);

// Seconds, from some time in the past.
double now(void);

// Arbitrary bytes, which need not end in a NUL.
typedef struct Text {
    const char *bytes;
    size_t length;
} Text;

static inline Text text_slice(Text text, size_t start, size_t end) {
    return (Text){text.bytes + start, end - start};
}

// A growing list of token ids. It starts zeroed; free `ids` when done.
typedef struct Tokens {
    int32_t *ids;
    size_t count, capacity;
} Tokens;

void tokens_append(Tokens *tokens, int32_t id);

#endif
