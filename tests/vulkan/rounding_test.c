// The multiply-add, division and square root of a kernel are correctly rounded, also where rounding
// is hardest: at ties, in cancellations, and among subnormals.

#include "compile/fixture.h"
#include "support/gpu.h"
#include "support/harness.h"
#include "values/float_format.h"

#include <inttypes.h>
#include <math.h>
#include <stdio.h>
#include <stdlib.h>

enum { LENGTH = 1 << 17 };

static Bits random_float(Type type, uint64_t *state) {
    int fraction_bits = fraction_bits_of(type);
    Bits top = infinity_of(type) >> fraction_bits, ones = ((Bits)1 << fraction_bits) - 1;
    Bits bits = next_random(state), near = next_random(state) % 64;
    int shift = (int)(next_random(state) % (unsigned)(fraction_bits + 1));
    const Bits fields[] = {0,       near,           top - near % 4, top / 2 + near - 32,
                           top / 2, top / 4 - near, bits % top};
    const Bits fractions[] = {bits,          bits << shift, (bits & ones) >> shift,
                              ones << shift, ones >> shift, (Bits)1 << shift | 1};
    Bits field = fields[next_random(state) % COUNT(fields)];
    Bits fraction = fractions[next_random(state) % COUNT(fractions)] & ones;
    return (next_random(state) & sign_bit_of(type)) | field << fraction_bits | fraction;
}

static void fill_operands(Type type, char *const *arrays, uint64_t *state) {
    size_t size = sch_type_size(type);
    for (size_t i = 0; i < LENGTH; i++) {
        Bits x[3];
        for (int k = 0; k < 3; k++)
            x[k] = random_float(type, state);
        if (i % 4 == 1) // it nearly cancels the product
            x[2] =
                (apply_op(OP_MUL, type, type, x) ^ sign_bit_of(type)) + next_random(state) % 3 - 1;
        if (i % 4 == 2) // it is nearly a square, or a multiple of the divisor
            x[0] = apply_op(OP_MUL, type, type, (Bits[]){x[1], x[1]}) + next_random(state) % 3 - 1;
        for (int k = 0; k < 3; k++)
            store_bits(type, arrays[k] + i * size, x[k]);
    }
}

static void check_results(Type type, Op op, char *const *operands, const char *results) {
    size_t size = sch_type_size(type);
    for (size_t at = 0; at < LENGTH * size; at += size) {
        Bits x[3];
        for (int k = 0; k < 3; k++)
            x[k] = load_bits(type, operands[k] + at);
        Bits wanted = apply_op(op, type, type, x), found = load_bits(type, results + at);
        if (found != wanted &&
            !(isnan(float_value(type, found)) && isnan(float_value(type, wanted))))
            ck_abort_msg("%s of %" PRIx64 ", %" PRIx64 ", %" PRIx64 " is %" PRIx64 ", not %" PRIx64,
                         operators[op].spelling, x[0], x[1], x[2], found, wanted);
    }
}

START_TEST(a_kernel_rounds_once)
{
    static const char *const names[] = {"a", "b", "c", "f.0", "f.1", "f.2"};
    static const Op ops[] = {OP_FMA, OP_DIV, OP_SQRT};
    static uint64_t memory[COUNT(names)][LENGTH];
    Type type = (Type)_i;
    const char *name = sch_type_name(type), *effort = getenv("SCHED_TEST_EFFORT");
    char algorithm[256], *arrays[COUNT(names)];
    snprintf(algorithm, sizeof algorithm,
             "input a: %s[N]\ninput b: %s[N]\ninput c: %s[N]\n"
             "f(x) = {fma(a(x), b(x), c(x)), a(x) / b(x), sqrt(a(x))}\noutput f[N]",
             name, name, name);
    make_kernel_with(algorithm, "f.gpu_tile(x, xi, 64)",
                     &(SchOptions){sizeof(SchOptions), "vulkan", .math = SCH_MATH_STRICT});
    for (int i = 0; i < COUNT(names); i++) {
        arrays[i] = (char *)memory[i];
        sch_bind_dense(call, names[i], arrays[i], type, LENGTH);
    }
    uint64_t state = 1;
    for (long round = 0; round < (effort ? strtol(effort, NULL, 10) : 1); round++) {
        fill_operands(type, arrays, &state);
        expect_ok(sch_run(call));
        for (int i = 0; i < COUNT(ops); i++)
            check_results(type, ops[i], arrays, arrays[3 + i]);
    }
    free_kernel();
}

void add_tests(TCase *tests) {
    require_vulkan(true);
    tcase_add_loop_test(tests, a_kernel_rounds_once, SCH_F32, SCH_F64 + 1);
}
