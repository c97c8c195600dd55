// Sets up the machine for a launch, runs its blocks in order, and gathers the counters.

#include <fenv.h>
#include <stdarg.h>

#include "machine/machine.h"

enum { UNSET_REGISTER_BYTE = 0xcd };

void thread_coordinates(const Machine *machine, unsigned thread, unsigned coordinates[3]) {
    const unsigned *block = machine->request.block;
    coordinates[0] = thread % block[0];
    coordinates[1] = thread / block[0] % block[1];
    coordinates[2] = thread / block[0] / block[1];
}

void fault(const Warp *warp, const Instruction *in, unsigned lane, PtxsimFault kind,
           const char *format, ...) {
    char details[300];
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(details, sizeof details, format, arguments);
    va_end(arguments);

    Machine *machine = warp->machine;
    PtxsimReport *report = machine->report;
    *report = (PtxsimReport){.fault = kind, .line = in->line};
    snprintf(report->kernel, sizeof report->kernel, "%s", machine->kernel->name);
    memcpy(report->block, machine->block_index, sizeof report->block);
    thread_coordinates(machine, warp->first_thread + lane, report->thread);
    snprintf(report->text, sizeof report->text,
             "kernel %.127s, line %d, block (%u,%u,%u), thread (%u,%u,%u): %.60s: %s",
             machine->kernel->name, in->line, report->block[0], report->block[1], report->block[2],
             report->thread[0], report->thread[1], report->thread[2], in->name, details);
    longjmp(machine->faulted, 1);
}

static size_t storage_of(const Machine *machine, const Region *region) {
    return region->stride ? region->stride * machine->thread_count : region->lead + region->size;
}

static Region make_variable(const Machine *machine, size_t index) {
    const Variable *variable = machine->kernel->variables[index];
    Region region = {
        .address = variable_origin(index),
        .lead = lead_of(variable),
        .size = variable->dynamic ? machine->request.dynamic_shared_bytes : variable->size,
        .space = variable->space,
        .name = variable->name,
    };
    if (variable->space == CONSTANT) {
        region.bytes = variable->region->bytes;
        region.states = variable->region->states;
        return region;
    }
    if (variable->space == LOCAL)
        region.stride = region.lead + region.size;
    size_t storage = storage_of(machine, &region);
    region.bytes = zeroed(storage, 2);
    region.states = region.bytes + storage;
    if (variable->space == PARAMETER) {
        memcpy(region.bytes, machine->request.arguments + variable->offset, region.size);
        memset(region.states, WRITTEN, region.size);
    }
    return region;
}

static uint64_t special_value(const Warp *warp, Special special, unsigned lane) {
    const Machine *machine = warp->machine;
    if (special <= TID_Z) {
        unsigned thread[3];
        thread_coordinates(machine, warp->first_thread + lane, thread);
        return thread[special - TID_X];
    }
    if (special <= NTID_Z)
        return machine->request.block[special - NTID_X];
    if (special <= CTAID_Z)
        return machine->block_index[special - CTAID_X];
    if (special <= NCTAID_Z)
        return machine->request.grid[special - NCTAID_X];
    switch (special) {
    case LANE_ID:
        return lane;
    case WARP_ID:
        return warp->first_thread / WARP_SIZE;
    case LANES_EQ:
        return 1u << lane;
    case LANES_LT:
        return low_bits(lane);
    case LANES_LE:
        return low_bits(lane + 1);
    case LANES_GT:
        return ~low_bits(lane + 1);
    case LANES_GE:
        return ~low_bits(lane);
    default:
        return machine->request.dynamic_shared_bytes;
    }
}

static void set_specials(Warp *warp, uint32_t specials) {
    for (specials &= warp->machine->kernel->specials_used; specials; specials &= specials - 1) {
        Special special = (Special)__builtin_ctz(specials);
        for (unsigned lane = 0; lane < WARP_SIZE; lane++)
            warp->registers[special][lane] = special_value(warp, special, lane);
    }
}

static Machine *make_machine(const LaunchRequest *request) {
    const Kernel *kernel = request->kernel;
    Machine *machine = zeroed(1, sizeof *machine);
    machine->request = *request;
    if (kernel->has_fences) // it may order its threads in ways that the race checker cannot see
        machine->request.allowed |= ALLOW_GLOBAL_RACES;
    machine->kernel = kernel;
    machine->thread_count = request->block[0] * request->block[1] * request->block[2];
    machine->warp_count = (machine->thread_count + WARP_SIZE - 1) / WARP_SIZE;
    machine->traffic = zeroed(kernel->site_count, sizeof *machine->traffic);
    machine->variables = zeroed(kernel->variable_count, sizeof *machine->variables);
    for (size_t i = 0; i < kernel->variable_count; i++)
        machine->variables[i] = make_variable(machine, i);

    machine->warps = zeroed(machine->warp_count, sizeof *machine->warps);
    for (unsigned i = 0; i < machine->warp_count; i++) {
        Warp *warp = &machine->warps[i];
        size_t bytes = kernel->slot_count * sizeof(Row);
        warp->registers = memset(must_have(malloc(bytes)), UNSET_REGISTER_BYTE, bytes);
        warp->constants = (const uint64_t *)kernel->constants;
        warp->predicates = zeroed(kernel->predicate_count, sizeof(Lanes));
        warp->machine = machine;
        warp->first_thread = i * WARP_SIZE;
        warp->present = (Lanes)low_bits(machine->thread_count - warp->first_thread);
        set_specials(warp, UINT32_MAX);
    }
    return machine;
}

static void free_machine(Machine *machine) {
    forget_history(machine);
    for (unsigned i = 0; i < machine->warp_count; i++) {
        free(machine->warps[i].registers);
        free(machine->warps[i].predicates);
        free(machine->warps[i].pair_synced_at);
        free(machine->warps[i].copies);
    }
    for (size_t i = 0; i < machine->kernel->variable_count; i++) {
        if (machine->variables[i].space != CONSTANT)
            free(machine->variables[i].bytes);
        free(machine->variables[i].history);
    }
    free(machine->warps);
    free(machine->variables);
    free(machine->traffic);
    free(machine);
}

static void begin_block(Machine *machine) {
    machine->block_began_at = machine->barrier_at = ++machine->clock;
    machine->last_allowed_instruction = machine->warp_instructions + machine->request.step_limit;
    for (size_t i = 0; i < machine->kernel->variable_count; i++) {
        Region *region = &machine->variables[i];
        if (region->space == SHARED || region->space == LOCAL)
            memset(region->states, UNWRITTEN, storage_of(machine, region));
    }
    for (unsigned i = 0; i < machine->warp_count; i++) {
        Warp *warp = &machine->warps[i];
        warp->live = warp->present;
        warp->groups[0] = (Group){.lanes = warp->present};
        warp->group_count = 1;
        warp->copy_count = 0;
        set_specials(warp, 7u << CTAID_X);
    }
}

static bool run_grid(Machine *machine) {
    if (setjmp(machine->faulted))
        return false;
    const unsigned *grid = machine->request.grid;
    unsigned *index = machine->block_index;
    for (index[2] = 0; index[2] < grid[2]; index[2]++)
        for (index[1] = 0; index[1] < grid[1]; index[1]++)
            for (index[0] = 0; index[0] < grid[0]; index[0]++) {
                begin_block(machine);
                run_block(machine);
            }
    return true;
}

static LaunchRecord make_record(const Machine *machine) {
    const Kernel *kernel = machine->kernel;
    LaunchRecord record = {.sites = zeroed(kernel->site_count, sizeof(PtxsimSite))};
    PtxsimLaunch *totals = &record.totals;
    snprintf(totals->kernel, sizeof totals->kernel, "%s", kernel->name);
    memcpy(totals->grid, machine->request.grid, sizeof totals->grid);
    memcpy(totals->block, machine->request.block, sizeof totals->block);
    totals->warp_instructions = machine->warp_instructions;
    totals->thread_instructions = machine->thread_instructions;
    for (const Instruction *in = kernel->code; in < kernel->code + kernel->code_count; in++) {
        if (in->site == NO_SITE || !machine->traffic[in->site].requests)
            continue;
        PtxsimSite *site = &record.sites[totals->site_count++];
        site->line = in->line;
        memcpy(site->instruction, in->name, strnlen(in->name, sizeof site->instruction - 1));
        site->traffic = machine->traffic[in->site];
        totals->traffic.requests += site->traffic.requests;
        totals->traffic.sectors += site->traffic.sectors;
        totals->traffic.ideal_sectors += site->traffic.ideal_sectors;
        totals->traffic.wavefronts += site->traffic.wavefronts;
        totals->traffic.ideal_wavefronts += site->traffic.ideal_wavefronts;
    }
    return record;
}

bool run_launch(const LaunchRequest *request, LaunchRecord *record, PtxsimReport *report) {
    // The caller's rounding mode and flush-to-zero must not reach the device, nor our flags it.
    fenv_t callers;
    fegetenv(&callers);
    fesetenv(FE_DFL_ENV);
    Machine *machine = make_machine(request);
    machine->report = report;
    bool finished = run_grid(machine);
    *record = make_record(machine);
    free_machine(machine);
    fesetenv(&callers);
    return finished;
}
