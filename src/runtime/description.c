// One walk both writes and reads a description, so the two cannot disagree. Each step takes the
// value to write and returns the value that is there, which when writing is the same.
//
// The bytes do not depend on the layout of any struct. See runtime/object.h before changing them.

#include "runtime/description.h"

#include "runtime/launch.h"
#include "runtime/object.h"

_Static_assert(OBJECT_FORMAT == 2 && OP_ADD == 4 && OP_BITCAST == 38 && OP_TABLE == 57 &&
                   TYPE_INDEX == 14 && FOOTPRINT_EXPORT_FLAG == 11 && PHASE_COUNT == 3 &&
                   MAX_DEVICE_SLOTS == 4096 && sizeof(Services) == 64 && sizeof(Launch) == 96 &&
                   sizeof(CheckReport) == 40,
               "objects depend on these: see runtime/object.h");

typedef struct Coder {
    Arena *arena;
    bool is_writing;
    uint64_t format;
    ByteList written;
    const char *next, *end; // of what is read
} Coder;

static uint8_t code_byte(Coder *coder, uint8_t byte) {
    if (coder->is_writing) {
        APPEND(coder->arena, &coder->written, (char)byte);
        return byte;
    }
    if (coder->next == coder->end)
        arena_abandon(coder->arena, "its description is cut short");
    return (uint8_t)*coder->next++;
}

// The sign goes in the lowest bit, and then seven bits go in each byte, whose top bit says that
// more follow.
static int64_t code_number(Coder *coder, int64_t number) {
    uint64_t rest = (uint64_t)number << 1 ^ (number < 0 ? UINT64_MAX : 0), word = 0;
    uint8_t byte = 0x80;
    for (int shift = 0; byte & 0x80 && shift < 64; shift += 7, rest >>= 7) {
        byte = code_byte(coder, (uint8_t)(rest < 0x80 ? rest : rest | 0x80));
        word |= (uint64_t)(byte & 0x7F) << shift;
    }
    return (int64_t)(word >> 1 ^ (0 - (word & 1)));
}

#define CODE(coder, field) ((field) = (__typeof__(field))code_number(coder, (int64_t)(field)))

// It may be NULL.
static const char *code_string(Coder *coder, const char *text) {
    if (!code_number(coder, text != NULL))
        return NULL;
    const char *start = coder->next;
    for (size_t i = 0; code_byte(coder, text ? (uint8_t)text[i] : 0); i++)
        continue;
    return coder->is_writing ? text : start;
}

// An array that the walk may assign to.
static void *own_array(Coder *coder, const void *items, int count, size_t size) {
    return coder->is_writing ? arena_copy(coder->arena, items, (size_t)count, size)
                             : arena_allocate(coder->arena, (size_t)count, size);
}

// Codes the count, and leaves the items to the caller.
#define CODE_LIST(coder, list)  \
    (CODE(coder, (list).count), \
     (list).items = own_array(coder, (list).items, (list).count, sizeof *(list).items))

static void code_integers(Coder *coder, int *items, int count) {
    for (int i = 0; i < count; i++)
        CODE(coder, items[i]);
}

static Wide code_wide(Coder *coder, Wide value) {
    const Wide unit = (Wide)1 << 64;
    int64_t low = (int64_t)value, high = (int64_t)((value - low) / unit);
    CODE(coder, low);
    CODE(coder, high);
    return high * unit + low;
}

static void code_interval(Coder *coder, Interval *interval) {
    interval->lo = code_wide(coder, interval->lo);
    interval->hi = code_wide(coder, interval->hi);
}

static void code_geometry(Coder *coder, Argument *argument) {
    Dimension *dims = own_array(coder, argument->dims, argument->rank, sizeof *dims);
    BoxRegisters *box = own_array(coder, argument->footprint, 1, sizeof *box);
    for (Dimension *dimension = dims; dimension < dims + argument->rank; dimension++) {
        CODE(coder, dimension->begin.value);
        CODE(coder, dimension->begin.size_slot);
        CODE(coder, dimension->end.value);
        CODE(coder, dimension->end.size_slot);
        dimension->text = code_string(coder, dimension->text);
    }
    code_integers(coder, box->dims, argument->rank);
    CODE(coder, box->is_live);
    CODE(coder, box->loaded_dims);
    argument->dims = dims;
    argument->footprint = box;
}

static void code_argument(Coder *coder, Argument *argument) {
    argument->name = code_string(coder, argument->name);
    CODE(coder, argument->role);
    CODE(coder, argument->type);
    CODE(coder, argument->rank);
    CODE(coder, argument->slot);
    CODE(coder, argument->has_default);
    CODE(coder, argument->default_value);
    CODE(coder, argument->member);
    CODE(coder, argument->address_slot);
    for (int phase = 0; phase < PHASE_COUNT; phase++)
        CODE(coder, argument->is_skipped[phase]);
    if (argument->role != SCH_ROLE_PARAM)
        code_geometry(coder, argument);
}

static const Table *code_table(Coder *coder, const Table *written) {
    Table *table = own_array(coder, written, 1, sizeof *table);
    CODE(coder, table->count);
    Bits *values = own_array(coder, table->values, table->count, sizeof *values);
    for (int i = 0; i < table->count; i++)
        CODE(coder, values[i]);
    table->values = values;
    return table;
}

// It has no variables or loads. A math function may have brought a table.
static void code_scalar_step(Coder *coder, Step *step) {
    CODE(coder, step->op);
    CODE(coder, step->type);
    CODE(coder, step->operand_type);
    CODE(coder, step->value);
    CODE(coder, step->slot);
    CODE(coder, step->count);
    int *operands = own_array(coder, step->operands, step->count, sizeof(int));
    code_integers(coder, operands, step->count);
    step->operands = operands;
    if (step->op == OP_TABLE)
        step->table = code_table(coder, step->table);
}

static void code_requirement(Coder *coder, Condition *requirement) {
    CODE(coder, requirement->holds);
    requirement->message = code_string(coder, requirement->message);
    CODE_LIST(coder, requirement->slots);
    code_integers(coder, requirement->slots.items, requirement->slots.count);
}

static void code_footprint_step(Coder *coder, FootprintStep *step) {
    CODE(coder, step->kind);
    CODE(coder, step->op);
    CODE(coder, step->type);
    CODE(coder, step->operand_type);
    CODE(coder, step->count);
    CODE(coder, step->slot);
    code_integers(coder, step->operands, COUNT(step->operands));
    step->message = code_string(coder, step->message);
    code_interval(coder, &step->constant);
}

static void code_promise(Coder *coder, Promise *promise) {
    CODE(coder, promise->interval);
    CODE(coder, promise->is_live);
    code_interval(coder, &promise->limits);
    promise->message = code_string(coder, promise->message);
}

static void code_slots(Coder *coder, Signature *signature) {
    CODE(coder, signature->slot_count);
    NamedSlot *slots = own_array(coder, signature->slots, signature->slot_count, sizeof *slots);
    for (NamedSlot *slot = slots; slot < slots + signature->slot_count; slot++) {
        slot->name = code_string(coder, slot->name);
        CODE(coder, slot->type);
        CODE(coder, slot->is_size);
    }
    signature->slots = slots;
}

static void code_signature(Coder *coder, Signature *signature) {
    CODE_LIST(coder, signature->arguments);
    for (int i = 0; i < signature->arguments.count; i++)
        code_argument(coder, &signature->arguments.items[i]);
    CODE_LIST(coder, signature->scalars);
    for (int i = 0; i < signature->scalars.count; i++)
        code_scalar_step(coder, &signature->scalars.items[i]);
    CODE_LIST(coder, signature->requirements);
    for (int i = 0; i < signature->requirements.count; i++)
        code_requirement(coder, &signature->requirements.items[i]);
    CODE_LIST(coder, signature->footprints.steps);
    for (int i = 0; i < signature->footprints.steps.count; i++)
        code_footprint_step(coder, &signature->footprints.steps.items[i]);
    CODE_LIST(coder, signature->promises);
    for (int i = 0; i < signature->promises.count; i++)
        code_promise(coder, &signature->promises.items[i]);
    code_slots(coder, signature);
}

static void code_traits(Coder *coder, KernelTraits *traits) {
    CODE(coder, traits->block_count);
    CODE(coder, traits->needs_aligned_elements);
    CODE(coder, traits->ahead.block_count);
    CODE(coder, traits->ahead.slot_count);
    code_integers(coder, traits->ahead.slots, traits->ahead.slot_count);
    CODE(coder, traits->device.kernel_count);
    for (int i = 0; traits->device.kernel_count && i < COUNT(traits->device.in_kernels); i++) {
        CODE(coder, traits->device.in_kernels[i]);
        CODE(coder, traits->device.on_host[i]);
    }
}

static void code_description(Coder *coder, Description *description) {
    code_signature(coder, &description->signature);
    code_traits(coder, &description->traits);
    CODE_LIST(coder, description->parameters);
    code_integers(coder, description->parameters.items, description->parameters.count);
    if (coder->format < 2)
        return;
    CODE(coder, description->traits.ahead.is_constant);
    for (int i = 0; i < description->signature.arguments.count; i++)
        CODE(coder, description->signature.arguments.items[i].is_const);
    CODE_LIST(coder, description->signature.functions);
    for (int i = 0; i < description->signature.functions.count; i++) {
        CFunction *function = &description->signature.functions.items[i];
        function->name = code_string(coder, function->name);
        CODE(coder, function->slot);
    }
}

ByteList write_description(Arena *arena, Description description) {
    Coder coder = {.arena = arena, .is_writing = true, .format = OBJECT_FORMAT};
    code_description(&coder, &description);
    return coder.written;
}

Description read_description(Arena *arena, uint64_t format, const char *bytes, size_t size) {
    Coder coder = {.arena = arena, .format = format, .next = bytes, .end = bytes + size};
    Description description = {0};
    code_description(&coder, &description);
    return description;
}
