// Memory that is freed all at once, and the way out when work on it cannot go on.
//
// Everything that a piece of work allocates lives in its arena, so giving up needs no unwinding:
// `fail` (error.h) and a failed allocation jump straight back to where the work was entered.

#ifndef BASE_ARENA_H
#define BASE_ARENA_H

#include <sched/handles.h>
#include <setjmp.h>
#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

#define COUNT(array) ((int)(sizeof(array) / sizeof((array)[0])))

// Zero is an empty arena.
typedef struct Arena {
    struct Chunk *chunks;
    char *next, *end;
    size_t total_bytes;
    struct Cleanup *cleanups;
    jmp_buf *escape;         // set by ENTER or `attempt`
    const char *error;       // the first failure; it stays
    SchErrorKind error_kind; // or 0 for a mistake in whatever was being worked on
    SchWhere error_where;
} Arena;

extern const char out_of_memory[];

// Zeroed memory, aligned for any type. Never returns NULL.
void *arena_allocate(Arena *arena, size_t count, size_t size);
void *arena_copy(Arena *arena, const void *items, size_t count, size_t size);
#define NEW(arena, type) ((type *)arena_allocate(arena, 1, sizeof(type)))
#define NEW_ARRAY(arena, type, count) ((type *)arena_allocate(arena, (size_t)(count), sizeof(type)))
#define COPY_ARRAY(arena, type, items, count) \
    ((type *)arena_copy(arena, (const void *)(items), (size_t)(count), sizeof(type)))

// Calls release(object) when the arena is freed, latest first, or at once if this call fails.
void arena_defer(Arena *arena, void (*release)(void *object), void *object);
void arena_free(Arena *arena);

// Keeps `message`, which must outlive the arena or be in it, and leaves the current work.
_Noreturn void arena_abandon(Arena *arena, const char *message);

// The same with its kind and place, as for an error that comes from another arena.
_Noreturn void arena_abandon_with(Arena *arena, SchError error);
// Keeps it unless there is one already, and goes on.
void arena_note_error(Arena *arena, SchError error);
// `usual_kind` stands in for a kind of 0.
SchError arena_error(const Arena *arena, SchErrorKind usual_kind);

// Opens a public function: returns `on_error` if the arena has failed before or fails during the
// rest of the function. For a void function, leave `on_error` empty.
#define ENTER(arena, on_error) \
    jmp_buf escape;            \
    if ((arena)->error)        \
        return on_error;       \
    if (setjmp(escape))        \
        return on_error;       \
    (arena)->escape = &escape

// Runs work(closure) and returns whether the arena is free of errors. The work gets a large stack
// of its own and the default floating-point mode, so it may recurse over any expression that the
// documented limits allow, whatever thread the caller is on.
bool attempt(Arena *arena, void (*work)(void *closure), void *closure);

#endif
