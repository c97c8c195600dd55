#include "base/arena.h"

#include "base/cancellation.h"

#include <assert.h>
#include <fenv.h>
#include <pthread.h>
#include <stdalign.h>
#include <stdlib.h>
#include <string.h>

const char out_of_memory[] = "out of memory";

enum { FIRST_CHUNK_BYTES = 4096, LARGEST_CHUNK_BYTES = 1 << 20, WORK_STACK_BYTES = 128 << 20 };

typedef struct Chunk {
    struct Chunk *previous;
    max_align_t bytes[];
} Chunk;

typedef struct Cleanup {
    struct Cleanup *previous;
    void (*release)(void *object);
    void *object;
} Cleanup;

void arena_note_error(Arena *arena, SchError error) {
    if (arena->error)
        return;
    arena->error = error.message;
    arena->error_kind = error.message == out_of_memory ? SCH_ERROR_MEMORY : error.kind;
    arena->error_where = error.where;
}

SchError arena_error(const Arena *arena, SchErrorKind usual_kind) {
    if (!arena->error)
        return (SchError){0};
    return (SchError){arena->error_kind ? arena->error_kind : usual_kind, arena->error,
                      arena->error_where};
}

void arena_abandon_with(Arena *arena, SchError error) {
    arena_note_error(arena, error);
    assert(arena->escape);
    longjmp(*arena->escape, 1);
}

void arena_abandon(Arena *arena, const char *message) {
    arena_abandon_with(arena, (SchError){.message = message});
}

static void *try_allocate(Arena *arena, size_t count, size_t size) {
    size_t bytes;
    if (__builtin_mul_overflow(count, size, &bytes) || bytes > SIZE_MAX / 2)
        return NULL;
    bytes = (bytes + alignof(max_align_t) - 1) & ~(alignof(max_align_t) - 1);

    if (!arena->next || bytes > (size_t)(arena->end - arena->next)) {
        size_t capacity = FIRST_CHUNK_BYTES + arena->total_bytes;
        capacity = capacity < LARGEST_CHUNK_BYTES ? capacity : LARGEST_CHUNK_BYTES;
        capacity = capacity > bytes ? capacity : bytes;
        Chunk *chunk = calloc(1, sizeof(Chunk) + capacity);
        if (!chunk)
            return NULL;
        chunk->previous = arena->chunks;
        arena->chunks = chunk;
        arena->next = (char *)chunk->bytes;
        arena->end = arena->next + capacity;
        arena->total_bytes += capacity;
    }
    void *memory = arena->next;
    arena->next += bytes;
    return memory;
}

void *arena_allocate(Arena *arena, size_t count, size_t size) {
    void *memory = try_allocate(arena, count, size);
    if (!memory)
        arena_abandon(arena, out_of_memory);
    return memory;
}

void *arena_copy(Arena *arena, const void *items, size_t count, size_t size) {
    void *copy = arena_allocate(arena, count, size);
    return count ? memcpy(copy, items, count * size) : copy;
}

void arena_defer(Arena *arena, void (*release)(void *object), void *object) {
    Cleanup *cleanup = try_allocate(arena, 1, sizeof(Cleanup));
    if (!cleanup) {
        release(object);
        arena_abandon(arena, out_of_memory);
    }
    *cleanup = (Cleanup){arena->cleanups, release, object};
    arena->cleanups = cleanup;
}

void arena_free(Arena *arena) {
    CancelState before = defer_cancellation(); // a cleanup may close a file or join a thread
    for (const Cleanup *cleanup = arena->cleanups; cleanup; cleanup = cleanup->previous)
        cleanup->release(cleanup->object);
    restore_cancellation(before);
    while (arena->chunks) {
        Chunk *previous = arena->chunks->previous;
        free(arena->chunks);
        arena->chunks = previous;
    }
    *arena = (Arena){0};
}

typedef struct Attempt {
    Arena *arena;
    void (*work)(void *closure);
    void *closure;
} Attempt;

static void *run_attempt(void *argument) {
    const Attempt *task = argument;
    fesetenv(FE_DFL_ENV);
    ENTER(task->arena, NULL);
    task->work(task->closure);
    task->arena->escape = NULL;
    return NULL;
}

bool attempt(Arena *arena, void (*work)(void *closure), void *closure) {
    if (arena->error)
        return false;
    jmp_buf *outer_escape = arena->escape;
    Attempt task = {arena, work, closure};
    pthread_attr_t attributes;
    pthread_t thread;
    pthread_attr_init(&attributes);
    pthread_attr_setstacksize(&attributes, WORK_STACK_BYTES);
    CancelState before = defer_cancellation();
    if (pthread_create(&thread, &attributes, run_attempt, &task) == 0)
        pthread_join(thread, NULL);
    else
        arena_note_error(
            arena,
            (SchError){.kind = SCH_ERROR_MEMORY,
                       .message =
                           "out of memory or threads: cannot start a thread for the compiler"});
    restore_cancellation(before);
    pthread_attr_destroy(&attributes);
    arena->escape = outer_escape;
    return !arena->error;
}
