// Turns addresses into places in memory, and checks bounds, alignment and initialization.

#include "machine/machine.h"

// The history of an allocation can take several times its size.
enum { MAX_BYTES_CHECKED_FOR_RACES = 16 << 20 };

static const char *const space_names[] = {"global", "shared", "local", "constant", "parameter"};

static _Noreturn void fault_at(const Warp *warp, const Instruction *in, unsigned lane,
                               PtxsimFault kind, const char *problem, const Region *region,
                               uint64_t offset, unsigned size) {
    fault(warp, in, lane, kind, "%s: %u bytes at offset %lld of %s %s, which has %zu", problem,
          size, (long long)(offset - region->lead), space_names[region->space],
          region->name ? region->name : "allocation", region->size);
}

static Region *region_at(Warp *warp, const Instruction *in, unsigned lane, Space space,
                         uint64_t address) {
    Machine *machine = warp->machine;
    if (space == GLOBAL) {
        Region *region = find_region(address);
        if (region && region->device == machine->request.device)
            return region;
    } else {
        uint64_t index = (address >> VARIABLE_SHIFT) - 1;
        if (index < machine->kernel->variable_count && machine->variables[index].space == space)
            return &machine->variables[index];
    }
    fault(warp, in, lane, PTXSIM_OUT_OF_BOUNDS,
          "out of bounds: this device has no %s memory at 0x%llx", space_names[space],
          (unsigned long long)address);
}

static inline void locate_lanes(Warp *warp, const Instruction *in, const Address *operand,
                                Space named, unsigned size, const uint64_t *sizes, Lanes lanes,
                                Request *request) {
    const uint64_t *bases = row_of(warp, operand->base);
    uint64_t mask = operand->narrow ? UINT32_MAX : UINT64_MAX,
             displacement = (uint64_t)operand->offset;
    Lanes global_lanes = 0, shared_lanes = 0;
    Region *region = NULL;
    uint64_t origin = 0, first = 0,
             end = 0; // of the previous lane's region, usually this lane's too
    EACH_LANE(lane, lanes) {
        uint64_t address = (bases[lane] + displacement) & mask, offset = address - origin;
        unsigned touched = sizes ? (unsigned)sizes[lane] : size;
        if (!region || offset < first || offset >= end || offset + touched > end) {
            Space space = named == GENERIC ? space_of(address) : named;
            uint64_t window = named == GENERIC ? window_of(space) : 0;
            region = region_at(warp, in, lane, space, address - window);
            origin = window + region->address;
            first = region->lead;
            end = first + region->size;
            offset = address - origin;
            if (offset < first || offset >= end || offset + touched > end)
                fault_at(warp, in, lane, PTXSIM_OUT_OF_BOUNDS, "out of bounds", region, offset,
                         touched);
        }
        if (address & (size - 1))
            fault_at(warp, in, lane, PTXSIM_MISALIGNED, "misaligned", region, offset, size);
        request->addresses[lane] = address;
        request->regions[lane] = region;
        request->offsets[lane] = offset + region->stride * (warp->first_thread + lane);
        global_lanes |= (Lanes)(region->space == GLOBAL) << lane;
        shared_lanes |= (Lanes)(region->space == SHARED) << lane;
    }
    request->lanes = lanes;
    request->global_lanes = global_lanes;
    request->shared_lanes = shared_lanes;
    request->size = size;
}

void locate(Warp *warp, const Instruction *in, const Address *address, Space space, unsigned size,
            Lanes lanes, Request *request) {
    locate_lanes(warp, in, address, space, size, NULL, lanes, request);
}

void locate_partial(Warp *warp, const Instruction *in, const Address *address, unsigned size,
                    const Row sizes, Lanes lanes, Request *request) {
    locate_lanes(warp, in, address, GLOBAL, size, sizes, lanes, request);
}

static bool can_race(const Machine *machine, const Region *region) {
    if (region->space != GLOBAL)
        return region->space == SHARED;
    return !(machine->request.allowed & ALLOW_GLOBAL_RACES) &&
           region->size <= MAX_BYTES_CHECKED_FOR_RACES;
}

// Comparisons of a constant size compile to a load or two.
static inline bool all_in_state(const uint8_t *states, unsigned size, ByteState state) {
    uint8_t same[16];
    memset(same, (int)state, sizeof same);
    switch (size) {
    case 1:
        return *states == state;
    case 2:
        return memcmp(states, same, 2) == 0;
    case 4:
        return memcmp(states, same, 4) == 0;
    case 8:
        return memcmp(states, same, 8) == 0;
    default:
        return memcmp(states, same, 16) == 0;
    }
}

enum { POISON_BYTE = 0xa5 };

static void check_unwritten_read(Warp *warp, const Instruction *in, unsigned lane, Region *region,
                                 size_t offset, unsigned size) {
    const uint8_t *states = region->states + offset;
    size_t own_offset = offset - region->stride * (warp->first_thread + lane);
    if (memchr(states, IN_FLIGHT, size))
        fault_at(warp, in, lane, PTXSIM_EARLY_READ, "read before the wait for its cp.async", region,
                 own_offset, size);
    // A narrow atomic becomes a compare-and-swap of the whole word, neighbours and all.
    if (in->ordering == COMPARE_SWAP && memchr(states, WRITTEN, size))
        return;
    unsigned excuses =
        ALLOW_UNWRITTEN_READS | (region->space == LOCAL ? ALLOW_UNWRITTEN_LOCAL_READS : 0);
    if (!(warp->machine->request.allowed & excuses))
        fault_at(warp, in, lane, PTXSIM_UNWRITTEN_READ, "read of unwritten memory", region,
                 own_offset, size);
    for (unsigned i = 0; i < size; i++)
        if (states[i] == UNWRITTEN)
            region->bytes[offset + i] = POISON_BYTE;
}

void check_read(Warp *warp, const Instruction *in, unsigned lane, Region *region, size_t offset,
                unsigned size) {
    if (!all_in_state(region->states + offset, size, WRITTEN))
        check_unwritten_read(warp, in, lane, region, offset, size);
    if (can_race(warp->machine, region))
        check_races(warp, in, lane, region, offset, size, READ);
}

void read_matrix_row(Warp *warp, const Instruction *in, unsigned lane, Region *region,
                     size_t offset, uint16_t elements[8]) {
    enum { ROW_BYTES = 16 };
    const uint8_t *states = region->states + offset;
    memcpy(elements, region->bytes + offset, ROW_BYTES);
    if (!all_in_state(states, ROW_BYTES, WRITTEN)) {
        if (memchr(states, IN_FLIGHT, ROW_BYTES))
            check_unwritten_read(warp, in, lane, region, offset, ROW_BYTES);
        for (int i = 0; i < ROW_BYTES; i++)
            elements[i / 2] |= states[i] == UNWRITTEN ? 0xffff : 0;
    }
    check_races(warp, in, lane, region, offset, ROW_BYTES, READ);
}

void check_write(Warp *warp, const Instruction *in, unsigned lane, Region *region, size_t offset,
                 unsigned size, const void *bytes) {
    if (region->space == CONSTANT || region->space == PARAMETER)
        fault_at(warp, in, lane, PTXSIM_OUT_OF_BOUNDS, "write to read-only memory", region, offset,
                 size);
    uint8_t *states = region->states + offset;
    bool rewrite = (warp->machine->request.allowed & ALLOW_SAME_VALUE_WRITES) &&
                   !memchr(states, UNWRITTEN, size) &&
                   memcmp(region->bytes + offset, bytes, size) == 0;
    if (!all_in_state(states, size, WRITTEN)) {
        if (region->space == SHARED && !rewrite && memchr(states, IN_FLIGHT, size))
            fault_at(warp, in, lane, PTXSIM_SHARED_RACE, "race with an unfinished cp.async", region,
                     offset, size);
        memset(states, WRITTEN, size);
    }
    if (can_race(warp->machine, region))
        check_races(warp, in, lane, region, offset, size, rewrite ? REWRITE : WRITE);
}
