// The driver's state. One lock guards all of it, and work runs inside the call that waits for it.

#ifndef PTXSIM_DRIVER_H
#define PTXSIM_DRIVER_H

#include <pthread.h>

#include "cuda_api.h"
#include "machine/launch.h"
#include "machine/memory.h"

#define TRY(call)                    \
    do {                             \
        CUresult failure = (call);   \
        if (failure != CUDA_SUCCESS) \
            return failure;          \
    } while (0)

#define REQUIRE(condition, error)      \
    do {                               \
        if (!(condition))              \
            return CUDA_ERROR_##error; \
    } while (0)

// calls.c

typedef struct {
    int device_count, capability;
    size_t memory_bytes;
    uint64_t step_limit;
    bool quiet;
    char counters_path[4096];
} Settings;
extern Settings settings;

// The faults that PTXSIM_ALLOW excuses. Each launch reads it anew.
CUresult read_allowed(unsigned *allowed);

typedef enum { NEEDS_NOTHING, NEEDS_INIT, NEEDS_CONTEXT } Need;

int lock_driver(void);
void unlock_driver(const int *guard);
CUresult begin_call(Need need);
uint64_t call_count(void);

// Holds the lock until the function returns.
#define LOCK_DRIVER() \
    __attribute__((cleanup(unlock_driver), unused)) const int guard = lock_driver()

// Opens every entry point of the Driver API.
#define DRIVER_CALL(need) \
    LOCK_DRIVER();        \
    TRY(begin_call(need))

// device.c

enum { MAX_BLOCK_Z = 64, MAX_GRID_YZ = 65535 };

size_t max_shared_bytes(void); // of a block that opts in

// context.c

typedef struct {
    int device;
    size_t retains;
    CUresult sticky_error;
} Context;
extern Context contexts[MAX_DEVICES];

Context *current_context(void); // NULL if there is none

// objects.c

typedef enum {
    ALLOCATION,
    HOST_ALLOCATION,
    MODULE,
    FUNCTION,
    STREAM,
    EVENT,
    GRAPH,
    GRAPH_EXEC
} Kind;

// The first member of everything that the driver hands out.
typedef struct Object {
    Kind kind;
    Context *context;                       // whose end is also this object's, or NULL
    void *handle;                           // never reused, and not an address
    void (*release)(struct Object *object); // frees what it holds, if anything
    struct Object *previous, *next;
} Object;

void *new_object(Kind kind, size_t size, Context *context, void (*release)(Object *));
void *find_object(const void *handle, Kind kind); // NULL unless it is alive and of that kind
void destroy_object(Object *object);
Object *newest_object(void); // the head of the list of live ones

typedef struct {
    Object object;
    Region *region;
    void *host_memory;
} Allocation;

typedef struct {
    Object object;
    const Kernel *kernel;
    int ptx_version, max_dynamic_shared, carveout;
} Function;

// transfer.c and kernel.c

typedef struct {
    bool on_device;
    uint64_t address;
    size_t pitch;
} Endpoint;

typedef struct {
    enum { LAUNCH, COPY, FILL, MARK } kind;
    Context *context;

    CUevent event; // that a mark records, if any

    CUfunction function;
    LaunchRequest launch; // owns its arguments, once it is in a graph or the queue

    Endpoint to, from;
    size_t width, height; // in bytes and rows
    uint32_t pattern;     // of a fill
} Work;

CUresult run_transfer(const Work *work);
CUresult run_kernel(const Work *work);

// queue.c

// A stream, as far as the order of work goes. The legacy stream has no handle.
typedef struct {
    const Context *context;
    const void *handle;
    bool is_blocking;
} Queue;

typedef uint64_t Ticket; // names a piece of queued work; 0 is none

Work copy_work(const Work *work);
Ticket enqueue(const Work *work, Queue queue, Ticket awaited);
bool is_pending(Ticket ticket);
// Each does that work and what precedes it, and no other.
void finish_ticket(Ticket ticket);
void finish_queue(Queue queue);
void finish_context(const Context *context);

// stream.c and graph.c

// The latest nodes of a capture that something must wait for, in increasing order.
typedef struct {
    size_t count;
    uint32_t nodes[64];
} Frontier;

typedef struct {
    Work work;
    Frontier after;
} Node;

typedef struct {
    Object object;
    Node *nodes;
    size_t node_count;
} Graph;

typedef struct Stream Stream;

typedef struct Capture {
    uint64_t id;
    Stream *origin;
    int mode;
    pthread_t thread;
    bool invalidated;
    Graph graph; // so far, and without a handle
    struct Capture *next;
} Capture;

struct Stream {
    Object object;
    bool blocking; // it synchronizes with the legacy stream
    Capture *capture;
    Frontier frontier;
};

// Finds a stream of the current context. Gives NULL for a default stream.
CUresult find_stream(CUstream handle, Stream **stream);
// As find_stream, and fails if a capture forbids giving the stream work.
CUresult use_stream(CUstream handle, Stream **stream);
CUresult submit(Work *work, CUstream handle);
Queue queue_of(CUstream handle); // which must be valid
void stamp_event(CUevent handle);

void add_node(Graph *graph, const Work *work, const Frontier *after);
void free_nodes(Object *graph);

// capture.c

Capture *find_capture(uint64_t id); // NULL once it has ended
void end_capture(Capture *capture);
CUresult spoil(Capture *capture, CUresult error); // invalidates it, and returns the error

// Each fails, and invalidates the capture, if there is one that rules the operation out.
CUresult check_unsafe_call(void);
CUresult check_legacy_stream(bool invalidate);
CUresult check_context_idle(void);

// inspect.c

void publish_report(const PtxsimReport *report);
void publish_launch(LaunchRecord record);

#endif
