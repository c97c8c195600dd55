// The state of a running launch. Blocks run one after another, and within a block each warp runs
// until it reaches a barrier or ends.

#ifndef PTXSIM_MACHINE_H
#define PTXSIM_MACHINE_H

#include <setjmp.h>

#include "machine/launch.h"
#include "machine/memory.h"

typedef struct Machine Machine;

// Lanes of a warp that are at the same instruction.
typedef struct {
    uint32_t pc, rank;
    Lanes lanes;
    bool waiting; // for other threads to reach its instruction
} Group;

// One thread's cp.async, between its start and the wait for it.
typedef struct {
    Region *region;
    uint32_t offset, batch;
    uint8_t size, lane;
} AsyncCopy;

struct Warp {
    Row *registers;
    const uint64_t *constants;
    Lanes *predicates;
    Machine *machine;
    unsigned first_thread;
    Lanes present, live, carry;
    Group groups[WARP_SIZE + 1];
    int group_count;

    // Accesses older than these times precede what a lane does now: those of the whole warp, and
    // [lane][other] those of one other lane.
    uint32_t synced_at, (*pair_synced_at)[WARP_SIZE];

    AsyncCopy *copies;
    size_t copy_count;
    uint32_t batches_committed[WARP_SIZE];
};

struct Machine {
    LaunchRequest request;
    const Kernel *kernel;
    unsigned thread_count, warp_count, block_index[3];
    Warp *warps;
    Region *variables;

    // The clock ticks at each new block and each barrier.
    uint32_t clock, block_began_at, barrier_at;
    HistoryPage *pages;

    uint64_t warp_instructions, thread_instructions, last_allowed_instruction;
    PtxsimTraffic *traffic; // of each site
    PtxsimReport *report;
    jmp_buf faulted;
};

static inline int first_lane(Lanes lanes) {
    return __builtin_ctz(lanes);
}

#define EACH_LANE(lane, lanes)                                         \
    for (Lanes lane##_rest = (lanes), lane;                            \
         lane##_rest && (lane = (Lanes)first_lane(lane##_rest), true); \
         lane##_rest &= lane##_rest - 1)

static inline const uint64_t *row_of(const Warp *warp, Slot slot) {
    return slot & CONSTANT_SLOT ? warp->constants + (size_t)(slot - CONSTANT_SLOT) * WARP_SIZE
                                : warp->registers[slot];
}

static inline void write_row(Warp *warp, Slot slot, const Row values, Lanes lanes) {
    uint64_t *row = warp->registers[slot];
    if (lanes == ALL_LANES) {
        memcpy(row, values, sizeof(Row));
        return;
    }
    EACH_LANE(lane, lanes) {
        row[lane] = values[lane];
    }
}

static inline Lanes lanes_where(const Warp *warp, Predicate predicate) {
    return warp->predicates[predicate.index] ^ predicate.flip;
}

static inline void write_predicate(Warp *warp, uint32_t index, Lanes value, Lanes lanes) {
    warp->predicates[index] = (warp->predicates[index] & ~lanes) | (value & lanes);
}

// How to widen an integer of some type to 64 bits.
typedef struct {
    uint64_t mask, sign;
} Extension;

static inline Extension extension_of(Type type) {
    uint64_t mask = low_bits(bits_of(type));
    return (Extension){mask, is_signed(type) ? mask / 2 + 1 : 0};
}

static inline uint64_t extend(Extension extension, uint64_t value) {
    return ((value & extension.mask) ^ extension.sign) - extension.sign;
}

// Defines an Execute whose result is `expression`, of the sources a, b, c and d as they are, or x
// and y, which are a and b extended from the source type. It is evaluated for inactive lanes too,
// which lets the host vectorize it, and so it must be defined for all values.
#define LANEWISE(name, expression)                                                             \
    static void name(Warp *warp, const Instruction *in, Lanes lanes) {                         \
        const uint64_t *as = row_of(warp, in->sources[0]), *bs = row_of(warp, in->sources[1]); \
        const uint64_t *cs = row_of(warp, in->sources[2]), *ds = row_of(warp, in->sources[3]); \
        Extension extension = extension_of(in->source_type);                                   \
        Row values;                                                                            \
        for (int lane = 0; lane < WARP_SIZE; lane++) {                                         \
            uint64_t a = as[lane], b = bs[lane], c = cs[lane], d = ds[lane];                   \
            uint64_t x = extend(extension, a), y = extend(extension, b);                       \
            (void)c, (void)d, (void)x, (void)y;                                                \
            values[lane] = (uint64_t)(expression);                                             \
        }                                                                                      \
        write_row(warp, in->results[0], values, lanes);                                        \
    }

// launch.c

// Ends the launch with a report.
_Noreturn void fault(const Warp *warp, const Instruction *in, unsigned lane, PtxsimFault kind,
                     const char *format, ...) PRINTF_LIKE(5);
void thread_coordinates(const Machine *machine, unsigned thread, unsigned coordinates[3]);

// schedule.c

void run_block(Machine *machine);

// request.c

// One warp's access to memory. Only the entries of `lanes` mean anything.
typedef struct {
    Lanes lanes, global_lanes, shared_lanes;
    unsigned size;
    uint64_t addresses[WARP_SIZE];
    Region *regions[WARP_SIZE];
    size_t offsets[WARP_SIZE]; // into a region's bytes
} Request;

// Finds where each lane's `size` bytes are, and checks their bounds and alignment.
void locate(Warp *warp, const Instruction *in, const Address *address, Space space, unsigned size,
            Lanes lanes, Request *request);
// As locate, where a lane touches only the first `sizes[lane]` bytes.
void locate_partial(Warp *warp, const Instruction *in, const Address *address, unsigned size,
                    const Row sizes, Lanes lanes, Request *request);

// These check an access, and record it for the checks of later ones. check_write needs the bytes
// that are about to be written, and leaves the storing to its caller.
void check_read(Warp *warp, const Instruction *in, unsigned lane, Region *region, size_t offset,
                unsigned size);
void check_write(Warp *warp, const Instruction *in, unsigned lane, Region *region, size_t offset,
                 unsigned size, const void *bytes);

// Reads 16 bytes of a matrix. A tile may reach past its data, so unwritten bytes are no fault. They
// read as ones, which make a NaN of any result that uses them.
void read_matrix_row(Warp *warp, const Instruction *in, unsigned lane, Region *region,
                     size_t offset, uint16_t elements[8]);

// races.c

typedef enum { READ, WRITE, REWRITE } AccessKind; // a rewrite stores what is already there

// `size` is a power of two, at most 16, and divides `offset`.
void check_races(Warp *warp, const Instruction *in, unsigned lane, Region *region, size_t offset,
                 unsigned size, AccessKind kind);
void order_lanes(Warp *warp, Lanes lanes); // their accesses so far precede their later ones
void forget_history(Machine *machine);

// traffic.c

typedef enum { FIXED_PHASES, MERGING_PHASES } Phases; // only plain loads can merge

PtxsimTraffic *begin_traffic(Warp *warp, const Instruction *in);
void count_sectors(PtxsimTraffic *traffic, const Request *request, const uint64_t *sizes);
void count_wavefronts(PtxsimTraffic *traffic, const Request *request, Phases phases);

#endif
