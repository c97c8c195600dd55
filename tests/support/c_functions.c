#include "support/c_functions.h"

#include "support/harness.h"
#include "values/arithmetic.h"

#include <math.h>
#include <stdlib.h>
#include <string.h>

_Atomic int counted_calls;

static double counted(double value) {
    counted_calls++;
    return value;
}

static float halved(float value) {
    return value / 2;
}

static bool is_odd(uint8_t value) {
    return value % 2;
}

static int8_t low_byte(int64_t value) {
    return (int8_t)value;
}

static uint64_t mixed(uint64_t hash, uint64_t word) {
    hash += word;
    return next_random(&hash);
}

// A schedule may change a NaN's payload, and one that regroups may change the sign of a zero.
static uint64_t float_word(double value) {
    return isnan(value) ? 1 : value == 0 ? 0 : round_float(SCH_F64, value);
}

static uint32_t digest(int8_t a, uint16_t b, bool c, int64_t d, float e, double f) {
    const uint64_t words[] = {(uint64_t)a, b, c, (uint64_t)d, float_word(e), float_word(f)};
    uint64_t hash = 0;
    for (size_t i = 0; i < sizeof words / sizeof *words; i++)
        hash = mixed(hash, words[i]);
    return (uint32_t)hash;
}

// NULL if the point is outside the buffer.
static char *element_at(const SchBuffer *buffer, const int64_t *point) {
    int64_t offset = 0;
    for (int d = 0; d < buffer->rank; d++) {
        SchDim dim = buffer->dim[d];
        if (point[d] < dim.min || point[d] >= dim.min + dim.extent)
            return NULL;
        offset += (point[d] - dim.min) * dim.stride;
    }
    return (char *)buffer->data + offset * (int64_t)sch_type_size(buffer->type);
}

typedef struct Box {
    int rank;
    int64_t begin[SCH_MAX_RANK], end[SCH_MAX_RANK], at[SCH_MAX_RANK];
} Box;

// These move `at` in C order, and return whether there is such a point.
static bool first_point(Box *box) {
    bool has_any = true;
    for (int d = 0; d < box->rank; d++) {
        box->at[d] = box->begin[d];
        has_any &= box->begin[d] < box->end[d];
    }
    return has_any;
}

static bool next_point(Box *box) {
    for (int d = box->rank; d-- > 0;) {
        if (++box->at[d] < box->end[d])
            return true;
        box->at[d] = box->begin[d];
    }
    return false;
}

enum { AXIS, STEP, BEGIN, END, SCALARS_PER_DIMENSION };

static bool digest_windows(const SchExternCall *call, const int64_t *point, uint64_t *hash) {
    const SchOperand *scalars = call->scalars;
    for (const SchBuffer *input = call->inputs; input < call->inputs + call->input_count; input++) {
        Box window = {.rank = input->rank};
        for (int d = 0; d < input->rank; d++, scalars += SCALARS_PER_DIMENSION) {
            int64_t offset = scalars[STEP].as.int_value * point[scalars[AXIS].as.int_value];
            window.begin[d] = offset + scalars[BEGIN].as.int_value;
            window.end[d] = offset + scalars[END].as.int_value;
        }
        for (bool more = first_point(&window); more; more = next_point(&window)) {
            const char *element = element_at(input, window.at);
            if (!element || (input->rank && input->dim[input->rank - 1].stride != 1))
                return false;
            Bits bits = load_bits(input->type, element);
            *hash = mixed(*hash, is_float(input->type) ? float_word(float_value(input->type, bits))
                                                       : bits);
        }
    }
    return true;
}

static int window_digest(const SchExternCall *call) {
    int dimensions = 0;
    for (int i = 0; i < call->input_count; i++)
        dimensions += call->inputs[i].rank;
    if (call->scalar_count != SCALARS_PER_DIMENSION * dimensions)
        return 1;
    Box box = {.rank = call->outputs->rank};
    for (int d = 0; d < box.rank; d++) {
        box.begin[d] = call->outputs->dim[d].min;
        box.end[d] = box.begin[d] + call->outputs->dim[d].extent;
    }
    for (bool more = first_point(&box); more; more = next_point(&box)) {
        uint64_t hash = 0;
        for (int d = 0; d < box.rank; d++)
            hash = mixed(hash, (uint64_t)box.at[d]);
        if (!digest_windows(call, box.at, &hash))
            return 1;
        for (int k = 0; k < call->output_count; k++) {
            const SchBuffer *output = &call->outputs[k];
            char *element = element_at(output, box.at);
            if (!element || load_bits(output->type, element) != 0 ||
                (box.rank && output->dim[box.rank - 1].stride != 1))
                return 1;
            Bits value = 1 + mixed(hash, (uint64_t)k) % 7;
            store_bits(output->type, element, apply_op(OP_CAST, output->type, SCH_I64, &value));
        }
    }
    return 0;
}

static void check_event(void *unused, const SchEvent *event) {
    (void)unused;
    if (!*event->func || (event->kind == SCH_EVENT_PRINT) != (*event->text != '\0'))
        abort();
}

static const struct {
    const char *name;
    SchFunction *function;
} functions[] = {
    {"counted", (SchFunction *)counted}, {"halved", (SchFunction *)halved},
    {"is_odd", (SchFunction *)is_odd},   {"low_byte", (SchFunction *)low_byte},
    {"digest", (SchFunction *)digest},   {"window_digest", (SchFunction *)window_digest},
};

void bind_test_functions(const SchKernel *kernel, SchCall *call) {
    const char *name;
    for (int i = 0; kernel && (name = sch_function_name(kernel, i)); i++)
        for (size_t k = 0; k < sizeof functions / sizeof *functions; k++)
            if (strcmp(name, functions[k].name) == 0)
                sch_bind_function(call, name, functions[k].function);
    sch_call_set_tracer(call, check_event, NULL);
}
