// What the builder refuses, with the whole message.

#include "base/arena.h"
#include "text/mistake.h"

static const char prelude[] = "input bytes: u8[N]\n"
                              "input w: i8[N]\n"
                              "input v: f32[N]\n"
                              "state cache: f32[N]\n"
                              "param half: f16\n"
                              "param big: u64\n"
                              "acc(y, x) = 0\n"
                              "reader(x) = acc(x, x)\n"
                              "pair(x) = {v(x), x}\n";
#define PLACE "a.algo:10"

#define WRAPPING_HELP(type)                                       \
    HELP "cast an operand with " type "(...) to compute in " type \
         ", or the whole to keep the wrapping"

static const Mistake mistakes[] = {
    // Mixing types
    {"f(x) = bytes(x) + w(x)", 17, "'+' cannot mix u8 and i8",
     NOTE "'bytes(x)' is u8, and 'w(x)' is i8" HELP "cast with i16(...)"},
    {"f(x) = v(x) * x", 13, "'*' cannot mix f32 and i64",
     NOTE "'v(x)' is f32, and 'x' is i64" HELP "cast with f32(...)"},
    {"f(x) = big < x", 12, "'<' cannot mix u64 and i64",
     NOTE "'big' is u64, and 'x' is i64" HELP "cast with i64(...)"},
    {"f() = min(half, bf16(1))", 7, "'min' cannot mix f16 and bf16",
     NOTE "'half' is f16, and 'bf16(1)' is bf16" HELP "cast with f32(...)"},
    {"f(x) = x + (x > 0)", 10, "'+' cannot mix i64 and bool",
     NOTE "'x' is i64, and 'x > 0' is bool" HELP "cast with i64(...)"},
    {"acc(y, x) = x", 11, "'x' is i64, and cannot become i32 without a cast",
     HELP "write i32(...)"},
    {"acc(y, x) += v(x)", 11, "cannot update 'acc', which is i32, with a float",
     NOTE "a Func has the type of its first definition" HELP
          "start it from a float, such as 0.0, or cast the value with i32(...)"},

    // Narrow results never widen
    {"acc(0, 0) += w(k) * w(k) for k in 0..N", 11,
     "'w(k) * w(k)' wraps in i8 before it is widened to i32", WRAPPING_HELP("i32")},
    {"f(x) = bytes(x) + 1 + u16(1)", 21, "'bytes(x) + 1' wraps in u8 before it is widened to u16",
     WRAPPING_HELP("u16")},
    {"f(x) = x < i16(x) - 1", 10, "'i16(x) - 1' wraps in i16 before it is widened to i64",
     WRAPPING_HELP("i64")},
    {"f(x) = (bytes(x) << 8) | u32(x)", 24,
     "'bytes(x) << 8' wraps in u8 before it is widened to u32", WRAPPING_HELP("u32")},

    // Literals
    {"f(x) = bytes(x) + 256", 17, "256 does not fit in u8", HELP "cast to a wider type first"},
    {"f(x) = bytes(x) + (1 - 2)", 17, "1 - 2 (which is -1) does not fit in u8",
     HELP "cast to a wider type first"},
    {"f() = 2147483648", 5, "2147483648 does not fit in i32", HELP "cast to a wider type first"},
    {"f(x) = x * 2.0", 10, "the float 2.0 cannot become i64 without a cast",
     HELP "cast the integer, as in f32(...)"},
    {"f() = true == 1", 12, "1 is a number, not a bool",
     HELP "write true or false, or cast the other side; a < x < b is a < x && x < b"},

    // Operators and casts
    {"f(x) = v(x) % 2", 13, "'%' does not take f32", HELP "cast it with i32(...)"},
    {"f(x) = exp(x)", 8, "'exp' does not take i64", HELP "cast it with f32(...)"},
    {"f(x) = !x", 8, "'!' does not take i64", HELP "compare it, as in x != 0"},
    {"f(x) = checked(v(x), 0, 1)", 8, "'checked' does not take f32", HELP "cast it with i32(...)"},
    {"f(x) = select(x, 1, 2)", 8, "the condition 'x' is not a bool",
     HELP "compare it, as in x != 0"},
    {"f(x) = v(v(x))", 8, "an index must be an integer, but 'v(x)' is f32",
     HELP "cast it, as in i32(...)"},
    {"f(x) = x << 0.5", 10, "a shift count must be an integer, but '0.5' is a float",
     HELP "cast it, as in i32(...)"},
    {"f(x) = bitcast(f16, w(x))", 8, "cannot bitcast i8 to f16: they have 8 and 16 bits",
     HELP "cast to u16 first"},
    {"f(x) = bitcast(bool, w(x))", 8, "a bool cannot be bitcast", HELP "use an ordinary cast"},

    // Pure definitions
    {"f(x) = v(x, x)", 8, "'v' takes 1 index, not 2", ""},
    {"f(x) = f(x - 1)", 6, "'f' is read before it is defined",
     NOTE "a pure definition cannot read its own Func; an update or a recurrence can"},
    {"f(0) = 1", 6,
     "the first definition of 'f' must be pure, but its index '0' is not a pure variable",
     HELP "define 'f' everywhere first, and then update it"},
    {"f(x, x) = 1", 9, "the first definition of 'f' has the variable 'x' twice", ""},
    {"v(x) = 1", 6, "cannot assign to the input 'v'",
     HELP "declare it as state to update it in place"},
    {"f() = sum(k > 0 for k in 0..N)", 7, "cannot sum a bool",
     HELP "to count, cast it with i32(...)"},
    {"f = pad_edge(v, N, N)", 5, "'v' has rank 1, but pad_edge is given 2 windows and 2 variables",
     ""},
    {"f = pad_constant(bytes, 999, N)", 5, "999 does not fit in u8",
     HELP "cast to a wider type first"},

    // Updates
    {"acc(y, x) += acc(y, x - 1)", 11,
     "the pure variable 'x' must stand alone, in its own position, in acc(y, x - 1)",
     HELP "for a scan, make it a reduction variable with a range"},
    {"acc(y, x) = acc(x, y)", 11,
     "the pure variable 'y' must stand alone, in its own position, in acc(x, y)",
     HELP "for a scan, make it a reduction variable with a range"},
    {"acc(y, x) += reader(x)", 11, "this update of 'acc' reads 'reader', which reads 'acc'",
     NOTE "other Funcs see only a Func's final values" HELP
          "write the expression of 'reader' in the update itself"},
    {"cache(x) += 1 for k in 0..i32(cache(x))", 10,
     "the range of 'k' reads 'cache', which the update changes",
     HELP "keep the bound in another Func"},
    {"cache(x) += 1 if x", 10, "the condition 'x' is not a bool", HELP "compare it, as in x != 0"},
    {"cache = pad_edge(v, N)", 9,
     "the state 'cache' has no pure definition; it can only be updated", ""},

    // Tuples
    {"f(x) = pair(x) + 1", 16, "'pair' is a tuple", HELP "choose a member, as in pair(x)[0]"},
    {"f(x) = pair(x)[2]", 16, "'pair(x)' has no member 2", NOTE "its members are 0 to 1"},
    {"f(x) = v(x)[0]", 13, "'v(x)' is not a tuple", ""},
    {"f(x) = {1, {2, 3}}", 8, "a tuple can only be the whole value of a definition", ""},
    {"pair(x) = 1", 9, "'pair' has 2 members, but the update gives 1", ""},
    {"acc(y, x) argmax= 1", 11, "'argmax=' needs a tuple Func, and 'acc' is not one",
     HELP "start from {-inf, i64(-1)}"},

    // Declarations
    {"param exp: f32", 7, "'exp' cannot name a parameter",
     NOTE "it is a keyword, a type or a built-in function"},
    {"let first = v(0)", 5,
     "a let may use only literals, sizes and parameters, but 'v(0)' reads a Func or buffer", ""},
    {"require N", 1, "the condition 'N' is not a bool", HELP "compare it, as in x != 0"},
    {"input a: u8[1 - 2]", 7, "the dimension 1 - 2 is negative", ""},
    {"output v[N]", 8, "the input 'v' cannot be an output", HELP "define a Func that copies it"},
    {"output acc[N]", 8, "'acc' has rank 2, but its output shape has 1 dimension", ""},
    {"output cache[N]", 8,
     "the state 'cache' is an output already, with the shape that it was declared with", ""},
    {"output reader[M + 1]", 15, "no buffer gives the size 'M'",
     NOTE "a size is taken from a shape in which it stands alone" HELP
          "use it alone in a shape, or make it a parameter"},
};

START_TEST(a_broken_rule_is_explained)
{
    SchContext *context = sch_context_new();
    SchSchedule *schedule = sch_schedule_new(parse_after(context, prelude, mistakes[_i].line));
    expect_mistake(sch_schedule_error(schedule), PLACE, mistakes[_i]);
    sch_schedule_free(schedule);
    sch_context_free(context);
}
END_TEST

void add_tests(TCase *tests) {
    tcase_add_loop_test(tests, a_broken_rule_is_explained, 0, COUNT(mistakes));
}
