// The rules of arithmetic, with known values. Each must hold for constants, which the compiler
// folds, and for loaded data; in the interpreter, in scalar code and in vector code.

#include "algo/outcome.h"

#include <fenv.h>

// `expression` has A and B for the operands. Those and the result are a type and a value.
typedef struct Example {
    const char *expression, *a, *b, *result;
} Example;

#define I64_MIN "i64 -9223372036854775808"
#define U64_MAX "u64 18446744073709551615"

static const Example examples[] = {
    // Widening, and no promotion
    {"A + B", "u8 200", "u8 100", "u8 44"},
    {"A + B", "u8 200", "i16 -1", "i16 199"},
    {"A * B", "u32 4294967295", "i64 -2", "i64 -8589934590"},
    {"A < B", "i8 -1", "i32 0", "bool 1"},
    {"A + B", "f16 2048", "f32 1", "f32 2049"},
    {"A + B", "bf16 256", "f64 1", "f64 257"},
    {"i32(A * B)", "i8 100", "i8 3", "i32 44"},
    {"i32(A) * B", "i8 100", "i8 3", "i32 300"},
    {"A / 2 + B", "u8 255", "u16 300", "u16 427"},
    {"i32(A) * i32(B) + i32(A) * i32(B)", "u16 65535", "i16 -32768", "i32 65536"},

    // Literals
    {"1 / 2", NULL, NULL, "i32 0"},
    {"1.0 / 2", NULL, NULL, "f32 0.5"},
    {"f64(0.1)", NULL, NULL, "f64 0.10000000000000001"},
    {"f64(f32(0.1))", NULL, NULL, "f64 0.10000000149011612"},
    {"A * 0.1", "f64 1", NULL, "f64 0.10000000000000001"},
    {"(1 << 40) >> 38", NULL, NULL, "i32 4"},
    {"A + (1000 - 999)", "u8 1", NULL, "u8 2"},
    {"u8(300)", NULL, NULL, "u8 44"},
    {"i32(2.9)", NULL, NULL, "i32 2"},
    {"A - 18446744073709551615", "u64 0", NULL, "u64 1"},
    {"select(A, 1, 2)", "bool 0", NULL, "i32 2"},
    {"select(A, 1, 2.5)", "bool 1", NULL, "f32 1"},
    {"1 + 2 * 3 << 1 | 1 ^ 4 & 6", NULL, NULL, "i32 15"},
    {"true || false && false", NULL, NULL, "bool 1"},

    // Integers wrap
    {"A + 1", "i32 2147483647", NULL, "i32 -2147483648"},
    {"A + 1 > A", "i64 9223372036854775807", NULL, "bool 0"},
    {"A - 1", "u64 0", NULL, U64_MAX},
    {"A * 2 / 2", "i32 1073741824", NULL, "i32 -1073741824"},
    {"-A", "u8 1", NULL, "u8 255"},
    {"abs(A)", "i8 -128", NULL, "i8 -128"},
    {"abs(A)", "i16 -5", NULL, "i16 5"},
    {"abs(A)", "u8 200", NULL, "u8 200"},
    {"A / B", I64_MIN, "i64 -1", I64_MIN},
    {"A % B", "i32 -2147483648", "i32 -1", "i32 0"},

    // Division
    {"A / B", "i32 -7", "i32 2", "i32 -4"},
    {"A % B", "i32 -7", "i32 2", "i32 1"},
    {"A / B", "i8 7", "i8 -2", "i8 -3"},
    {"A / B", "i16 -7", "i16 -2", "i16 4"},
    {"A % B", "i64 -7", "i64 -2", "i64 1"},
    {"A / 3", "i32 -7", NULL, "i32 -3"},
    {"A % 8", "i32 -7", NULL, "i32 1"},
    {"A / B", U64_MAX, "u64 2", "u64 9223372036854775807"},
    {"A / B", "i32 5", "i32 0", "i32 0"},
    {"A % B", "u8 5", "u8 0", "u8 0"},

    // Shifts and bits
    {"A << B", "u8 3", "i64 7", "u8 128"},
    {"A << B", "i32 1", "u8 32", "i32 0"},
    {"A << B", "u8 1", "i32 256", "u8 0"},
    {"A << B", "i64 1", "i8 -1", "i64 0"},
    {"A >> B", "i8 -128", "u8 200", "i8 -1"},
    {"A >> B", "i32 -8", "i32 -1", "i32 -1"},
    {"A >> B", "i32 8", "i32 -1", "i32 0"},
    {"A >> B", "i16 -8", "i16 1", "i16 -4"},
    {"A >> B", "u16 65535", U64_MAX, "u16 0"},
    {"~A ^ (A & B | 1)", "u8 12", "u8 10", "u8 250"},

    // bool
    {"bool(A)", "i32 256", NULL, "bool 1"},
    {"bool(A)", "f32 -0.0", NULL, "bool 0"},
    {"bool(A)", "f32 nan", NULL, "bool 1"},
    {"i8(A)", "bool 2", NULL, "i8 1"},
    {"f32(!A || B)", "bool 0", "bool 0", "f32 1"},

    // IEEE 754
    {"A - A", "f32 inf", NULL, "f32 nan"},
    {"A * 0", "f32 -1", NULL, "f32 -0"},
    {"A + 0", "f32 -0.0", NULL, "f32 0"},
    {"-A", "f64 0", NULL, "f64 -0"},
    {"1 / A", "f32 -0.0", NULL, "f32 -inf"},
    {"A == A", "f32 nan", NULL, "bool 0"},
    {"A != A && !(A >= B)", "f64 nan", "f64 1", "bool 1"},
    {"A / 2", "f32 0x1p-148", NULL, "f32 1.40129846e-45"},
    {"A + B + B", "f32 16777216", "f32 1", "f32 16777216"},
    {"A + B + B", "f16 2048", "f16 1", "f16 2048"},
    {"A + B + B", "bf16 256", "bf16 1", "bf16 256"},
    {"A * A", "f16 256", NULL, "f16 inf"},
    {"A * A - B", "f32 4097", "f32 16785408", "f32 0"},
    {"fma(A, A, -B)", "f32 4097", "f32 16785408", "f32 1"},
    {"min(A, B)", "f32 nan", "f32 1", "f32 1"},
    {"min(A, B)", "f32 1", "f32 nan", "f32 nan"},
    {"max(A, B)", "f32 0", "f32 -0.0", "f32 -0"},
    {"clamp(A, 1, 2)", "f32 nan", NULL, "f32 1"},
    {"clamp(A, 5, B)", "i32 9", "i32 3", "i32 3"},
    {"abs(A)", "f16 -0.0", NULL, "f16 0"},
    {"round(A)", "f32 2.5", NULL, "f32 2"},
    {"round(A)", "f64 -3.5", NULL, "f64 -4"},
    {"floor(A)", "f32 -0.5", NULL, "f32 -1"},
    {"ceil(A)", "f32 -0.5", NULL, "f32 -0"},
    {"sqrt(A)", "f32 2", NULL, "f32 1.41421354"},
    {"sqrt(A)", "f32 -1", NULL, "f32 nan"},

    // Math functions, at values that their error bounds leave no doubt about
    {"exp(A)", "f32 -inf", NULL, "f32 0"},
    {"exp(A)", "f16 1", NULL, "f16 2.71875"},
    {"log(A)", "f32 0", NULL, "f32 -inf"},
    {"log(A)", "bf16 2", NULL, "bf16 0.69140625"},
    {"tanh(A) + erf(A)", "f32 -inf", NULL, "f32 -2"},
    {"f16(sin(A) - cos(A))", "f32 2", NULL, "f16 1.32519531"},
    {"pow(A, B)", "f64 2", "f64 10", "f64 1024"},
    {"pow(A, 2)", "f64 -3", NULL, "f64 9"},
    {"pow(A, 5)", "f32 -1.5", NULL, "f32 -7.59375"},
    {"pow(A, 3)", "f32 -0.0", NULL, "f32 -0"},
    {"pow(A, 15)", "f32 -1e30", NULL, "f32 -inf"},

    // Casts
    {"i8(A)", "f32 -300.5", NULL, "i8 -128"},
    {"i8(A)", "f32 300.5", NULL, "i8 127"},
    {"i8(A)", "f32 nan", NULL, "i8 0"},
    {"i8(A)", "f32 -1.9", NULL, "i8 -1"},
    {"u32(A)", "f32 -1", NULL, "u32 0"},
    {"i32(A)", "f32 2147483648", NULL, "i32 2147483647"},
    {"u64(A)", "f64 inf", NULL, U64_MAX},
    {"i64(A)", "f16 -inf", NULL, I64_MIN},
    {"u16(A)", "i8 -1", NULL, "u16 65535"},
    {"f32(A)", U64_MAX, NULL, "f32 1.84467441e+19"},
    {"f32(A)", "i32 16777219", NULL, "f32 16777220"},
    {"bitcast(u16, f16(A))", "f64 0x1.00200004p0", NULL, "u16 15361"},
    {"bitcast(u16, bf16(A))", "f64 0x1.01000004p0", NULL, "u16 16257"},
    {"bitcast(f32, A)", "u32 0x3FC00000", NULL, "f32 1.5"},
    {"sat_u8(A)", "i32 300", NULL, "u8 255"},
    {"sat_u8(A)", "i8 -3", NULL, "u8 0"},
    {"sat_i8(A)", "u8 200", NULL, "i8 127"},
    {"sat_i64(A)", U64_MAX, NULL, "i64 9223372036854775807"},
    {"sat_i16(A)", "f32 -1e9", NULL, "i16 -32768"},
};

// More than one vector, and a tail.
enum { ELEMENTS = 11 };

typedef struct Program {
    Text declarations, given;
} Program;

// Returns how the expression names the operand.
static const char *add_operand(Program *program, char name, const char *operand, bool is_loaded) {
    Arena *arena = program->given.arena;
    if (!operand)
        return "";
    int type_length = (int)strcspn(operand, " ");
    const char *value = operand + type_length + 1;
    if (!is_loaded)
        return format(arena, "%.*s(%s)", type_length, operand, value);
    text_add(&program->declarations, "input %c: %.*s[%d]\n", name, type_length, operand, ELEMENTS);
    text_add(&program->given, "%s%c[%d] = %s", program->given.length ? "; " : "", name, ELEMENTS,
             value);
    return format(arena, "%c(x)", name);
}

static void check_example(Example example, bool is_loaded) {
    Arena arena = {0};
    Program program = {{.arena = &arena}, {.arena = &arena}};
    const char *a = add_operand(&program, 'a', example.a, is_loaded);
    const char *b = add_operand(&program, 'b', example.b, is_loaded);
    Text *text = &program.declarations;
    text_add(text, "f(x) = ");
    for (const char *at = example.expression; *at; at++)
        text_add(text, "%s", *at == 'A' ? a : *at == 'B' ? b : format(&arena, "%c", *at));
    text_add(text, "\noutput f[%d]", ELEMENTS);

    Text expected = {.arena = &arena};
    text_add(&expected, "f: %s", example.result);
    for (int i = 1; i < ELEMENTS; i++)
        text_add(&expected, "%s", strchr(example.result, ' '));
    const char *algorithm = text_string(text), *given = text_string(&program.given);
    expect_outcome((Trial){algorithm, NULL, "interp", given}, text_string(&expected));
    expect_outcome((Trial){algorithm, NULL, "host", given}, text_string(&expected));
    expect_outcome((Trial){algorithm, "f.vectorize(x, 8)", "host", given}, text_string(&expected));
    arena_free(&arena);
}

START_TEST(constants_follow_the_rules)
{
    check_example(examples[_i], false);
}
END_TEST

START_TEST(data_follows_the_rules)
{
    check_example(examples[_i], true);
}
END_TEST

START_TEST(the_rounding_mode_of_the_caller_plays_no_part)
{
    // Rounding to nearest keeps both sums at 1, which prints alike in every mode.
    const char *algorithm = "input a: f64[]\n"
                            "f() = {a() + 1e-30, f64(1 + 1e-30)}\n"
                            "output f[]";
    const char *target = _i ? "host" : "interp";
    fesetround(FE_UPWARD);
    expect_outcome((Trial){algorithm, NULL, target, "a[] = 1"}, "f.0: f64 1; f.1: f64 1");
    ck_assert_int_eq(fegetround(), FE_UPWARD);
    fesetround(FE_TONEAREST);
}
END_TEST

void add_tests(TCase *tests) {
    tcase_add_loop_test(tests, constants_follow_the_rules, 0, COUNT(examples));
    tcase_add_loop_test(tests, data_follows_the_rules, 0, COUNT(examples));
    tcase_add_loop_test(tests, the_rounding_mode_of_the_caller_plays_no_part, 0, 2);
}
