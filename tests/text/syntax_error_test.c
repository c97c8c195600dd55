// Whole messages for mistakes that the parsers find themselves.

#include "base/arena.h"
#include "text/mistake.h"

static const char prelude[] = "input src: u8[H, W]\n"
                              "param gain: f32\n"
                              "blur(y, x) = src(y, x)\n";

#define VARIABLE_NOTE NOTE "a variable stands alone as an index on the left side, or follows 'for'"

static const Mistake algorithm_mistakes[] = {
    // Characters
    {"f(x) =\u00A0x", 7, "found a non-breaking space (U+00A0)", HELP "type an ordinary space"},
    {"f(x) = x \u2212 1", 10, "found a typographic minus (U+2212)", HELP "type '-'"},
    {"f(x) = x \u2013 1", 10, "found a typographic dash (U+2013)", HELP "type '-'"},
    {"input \u201Ca\u201D: u8[]", 7, "found a typographic quote (U+201C)",
     HELP "write names without quotes"},
    {"f(x) = \u200Bx", 8, "found an invisible character (U+200B)", HELP "delete it"},
    {"f(x) = \u03B1", 8, "unexpected character '\u03B1' (U+03B1)",
     HELP "outside comments, write only ASCII"},
    {"f(x) = \xE9", 8, "the byte 0xE9 is not UTF-8", HELP "outside comments, write only ASCII"},
    {"f(x) = \x1A", 8, "found a control character (U+001A)", ""},
    {"f(x) = $x", 8, "unexpected character '$'", ""},
    {"f(x) = x;", 9, "found a semicolon", HELP "a statement ends with its line"},
    {"f(x) = x // why", 10, "found '//'", HELP "a comment starts with '#'"},
    {"f(x) = x > 0 ? 1 : 0", 14, "found a question mark", HELP "write select(condition, a, b)"},

    // Numbers
    {"f(x) = 017", 8, "the number '017' has a leading zero, which means octal in C",
     HELP "write it in decimal without the zero, or in hexadecimal"},
    {"f(x) = 1.5f", 8, "the number '1.5f' has a suffix",
     HELP "a number takes the type of what it meets, or of a cast such as f32(1.5)"},
    {"f(x) = 10ULL", 8, "the number '10ULL' has a suffix",
     HELP "a number takes the type of what it meets, or of a cast such as i64(10)"},
    {"f(x) = 2x", 8, "'2x' is not a number", ""},
    {"f(x) = 0x", 8, "'0x' is not a number", ""},
    {"f(x) = 1e+", 8, "'1e+' is not a number", ""},
    {"f(x) = 1.2.3", 8, "'1.2.3' is not a number", ""},
    {"f(x) = 18446744073709551616", 8, "the number '18446744073709551616' does not fit in 64 bits",
     ""},
    {"f(x) = 1e309", 8, "the number '1e309' is outside the range of f64", ""},

    // Brackets and expressions
    {"f(x) = min(x, (1 + 2)", 11, "this '(' is never closed", ""},
    {"f(x) = x)", 9, "this ')' closes nothing", ""},
    {"f(x) = (x]", 10, "this ']' does not match the '(' at line 4, column 8", ""},
    {"f(x) = x +  # more", 11, "expected an expression, but the line ends", ""},
    {"f(x) = x 1", 10, "expected an operator or the end of the line, but found '1'", ""},
    {"f(x) = min(x 1)", 14, "expected ',' or ')', but found '1'", ""},
    {"f(x) = x ** 2", 10, "there is no '**'", HELP "write pow(a, b)"},
    {"f(x) = src[x, x]", 11, "expected '(', but found '['",
     HELP "indices go in round brackets: src(...)"},
    {"f(x) = src(x, x)[x]", 18, "expected the number of a tuple member, but found 'x'", ""},
    {"f(x) = src(x, x)[4294967296]", 18, "no tuple has a member 4294967296", ""},
    {"f(x) = min(x)", 8, "min takes 2 arguments, not 1", ""},
    {"f(x) = f32(x, 1)", 8, "f32 takes 1 argument, not 2", ""},
    {"f(x) = bitcast(1, f32)", 16, "the first argument of bitcast is a type",
     HELP "write bitcast(f32, value)"},
    {"f(x) = sum(x) / 2", 8, "this sum has no range", HELP "write sum(a(k) for k in 0..N)"},
    {"f(x) = abs(k for k in 0..3)", 8, "'abs' takes no 'for' or 'if'",
     NOTE "the reductions are sum, product, min and max"},
    {"blur(y, x) = max(blur(y, k) for k in 0..3)", 14,
     "this max reads 'blur', which its statement changes",
     HELP "give the result a Func of its own"},
    {"let n = sum(k for k in 0..3)", 5,
     "a let may use only literals, sizes and parameters, but 'sum(k for k in 0..3)' has a "
     "reduction",
     ""},
    {"def f(a, a) = a", 10, "this def already has a parameter 'a'", ""},
    {"def f(a) = f(a)", 12, "unknown Func or buffer 'f'",
     HELP "Funcs and buffers declared so far: src, blur"},
    {"table t: u8[2] = {1, 256}", 22, "256 does not fit in u8", ""},
    {"table t: u8[2, 2] = {{1, 2}, {3}}", 30, "these braces hold 1, but dimension 1 of 't' is 2",
     ""},
    {"table t: f32[1] = {gain}", 20,
     "an entry of a table must be made of plain numbers, and 'gain' is not",
     HELP "for values that are computed, define a Func"},
    {"f(x) = old(blur(0, x))", 8, "old takes a read of a state, and 'blur(0, x)' is none",
     HELP "write old(w(i)), for a state w"},

    // Names
    {"f(x) = gian", 8, "unknown name 'gian'", HELP "did you mean 'gain'?"},
    {"f(x) = h", 8, "unknown name 'h'", HELP "did you mean 'H'?"},
    {"f(x) = y", 8, "unknown name 'y'",
     VARIABLE_NOTE HELP "names that have a value here: x, H, W, gain"},
    {"f(x) = bulr(x, x)", 8, "unknown Func or buffer 'bulr'", HELP "did you mean 'blur'?"},
    {"f(x) = sqrtf(gain)", 8, "unknown Func or buffer 'sqrtf'", HELP "did you mean 'sqrt'?"},
    {"f(x) = later(x)", 8, "unknown Func or buffer 'later'",
     HELP "Funcs and buffers declared so far: src, blur, f"},
    {"f(x) = src", 8, "'src' is a buffer", HELP "read it as src(...)"},
    {"f(x) = gain(x)", 8, "'gain' is a single value, not a Func or a buffer", ""},
    {"f(x) = f32", 8, "expected a value, but found the reserved word 'f32'", ""},
    {"exp(x) = x", 1, "'exp' is a reserved word, so it cannot name a Func", ""},
    {"param blur: i32", 7, "'blur' is already declared, on line 3", ""},
    {"W(x) = x", 1, "'W' is already declared, on line 1", ""},
    {"input a: f32[src]", 14, "'src' is already declared, on line 1", ""},
    {"blur(0, 0) += 1 for W in 0..3", 21, "'W' is already declared, on line 1", ""},
    {"blur(0, 0) += 1 for k in 0..3, k in 0..4", 32, "this statement already has a variable 'k'",
     ""},
    {"f(k) = sum(k for k in 0..3)", 18, "this statement already has a variable 'k'", ""},
    {"input a: float[N]", 10, "unknown type 'float'",
     HELP "the types are: bool, i8, i16, i32, i64, u8, u16, u32, u64, f16, bf16, f32, f64"},

    // Statements
    {"input a f32[N]", 9, "expected ':', but found 'f32'", ""},
    {"output blur", 12, "expected a shape such as [H, W], or [] for a scalar, but the line ends",
     ""},
    {"output blur[H, W] now", 19, "expected the end of the line, but found 'now'", ""},
    {"ouptut blur[H, W]", 1, "unknown statement 'ouptut'", HELP "did you mean 'output'?"},
    {"G = H / 2", 1, "'G' needs brackets or 'let'",
     HELP "write G(x) = ... for a Func, or let G = ... for a constant"},
    {"    + src(y, x)", 5, "a statement cannot start with '+'",
     NOTE "a statement is one line, continued only while a bracket is open"},
    {"blur(y, x) -= 1", 12,
     "expected one of =, +=, *=, min=, max=, argmin=, argmax=, but found '-='", ""},
    {"f(x) += 1", 1, "cannot update 'f', which has no first definition",
     HELP "start with one that has '=' and no 'for' or 'if', such as f(...) = 0"},
    {"blur(0, k) = 1 for k in W", 26, "expected '..', but the line ends", ""},
    {"blur(0, k) = 1 for k in 0...W", 26, "expected '..', but found '...'", ""},
};

static const Mistake schedule_mistakes[] = {
    {"blur.vectorise(x, 8)", 6, "unknown directive 'vectorise'", HELP "did you mean 'vectorize'?"},
    {"blur.split(x, xo, xi)", 6, "too few arguments for split",
     HELP "write split(loop, outer, inner, factor[, tail])"},
    {"blur.compute_root(x)", 6, "too many arguments for compute_root", HELP "write compute_root()"},
    {"blur.split(x, 4, xo, xi)", 15, "expected the name of a loop, but found '4'", ""},
    {"blur.split(x, xo, xi, 4, shfit)", 26, "unknown tail 'shfit'", HELP "did you mean 'shift'?"},
    {"blur.unroll(x, rows)", 16, "unknown name 'rows' in a factor",
     HELP "a factor may use: vec, registers, H, W"},
    {"blur.unroll(x, src(0, 0))", 16, "a factor or a condition cannot use 'src'",
     NOTE "each is arithmetic on integers, knobs, sizes, lets, vec and registers"},
    {"blur.parallel", 14, "expected '(', but the line ends", ""},
    {"blur parallel(y)", 6, "expected '.' and a directive, but found 'parallel'", ""},
    {"blur.parallel(y).update(0)", 18, "a chain stays on the stage that it began with",
     HELP "start a new line with the Func's name and .update(k)"},
    {"blur.update(first)", 13, "expected the number of an update, but found 'first'", ""},
    {"blur.update(4294967296)", 13, "4294967296 is too large for the number of an update", ""},
    {"src.cache_read(blur, copy)", 26, "expected '(', but found ')'", ""},
    {".parallel(y)", 1, "this line starts with '.', but there is no stage above it to continue",
     ""},
    {"knob rows = 8", 11, "expected 'in', but found '='", ""},
    {"knob rows in {8, 0.5}", 18, "expected an integer, but found '0.5'", ""},
};

START_TEST(a_mistake_in_an_algorithm_is_explained)
{
    SchContext *context = sch_context_new();
    parse_after(context, prelude, algorithm_mistakes[_i].line);
    expect_mistake(sch_context_error(context), "a.algo:4", algorithm_mistakes[_i]);
    sch_context_free(context);
}
END_TEST

START_TEST(a_mistake_in_a_schedule_is_explained_and_stays_with_it)
{
    SchContext *context = sch_context_new();
    SchSchedule *schedule = sch_schedule_new(parse_after(context, prelude, "output blur[H, W]"));
    const char *line = schedule_mistakes[_i].line;
    sch_parse_schedule(schedule, "a.sched", line, strlen(line));
    expect_mistake(sch_schedule_error(schedule), "a.sched:1", schedule_mistakes[_i]);
    ck_assert_pstr_eq(sch_context_error(context), NULL);
    sch_schedule_free(schedule);
    sch_context_free(context);
}
END_TEST

START_TEST(a_size_named_vec_is_never_taken_for_the_lanes)
{
    static const Mistake mistake = {"blur.unroll(x, vec)", 16,
                                    "'vec' could be the target's own, or what a.algo:4 declares",
                                    HELP "rename the latter"};
    SchContext *context = sch_context_new();
    SchSchedule *schedule = sch_schedule_new(parse_after(context, prelude, "output blur[H, vec]"));
    sch_parse_schedule(schedule, "a.sched", mistake.line, strlen(mistake.line));
    expect_mistake(sch_schedule_error(schedule), "a.sched:1", mistake);
    sch_schedule_free(schedule);
    sch_context_free(context);
}
END_TEST

START_TEST(a_func_hides_a_new_built_in_function)
{
    SchContext *context = sch_context_new();
    char *text = sch_print_algorithm(
        parse_after(context, "log2(x, y) = x + y\n", "f(x) = log2(x, 1)\noutput f[N]"));
    ck_assert_pstr_eq(text, "log2(x, y) = x + y\nf(x) = log2(x, 1)\noutput f[N]\n");
    sch_text_free(text);
    ck_assert_ptr_null(sch_print_algorithm(
        parse_after(context, "f(x) = log2(f32(x))\n", "log2(x) = f(x)\noutput log2[N]")));
    ck_assert_ptr_nonnull(
        strstr(sch_context_error(context), "uses the built-in log2, and has a Func"));
    sch_context_free(context);

    context = sch_context_new();
    SchSchedule *schedule =
        sch_schedule_new(parse_after(context, "g(x) = f32(x)\n", "f(x) = log2(g(x))\noutput f[N]"));
    static const char copy[] = "g.cache_read(f, log2(x))";
    sch_parse_schedule(schedule, "test.sched", copy, strlen(copy));
    ck_assert(!sch_schedule_check(schedule, NULL));
    ck_assert_ptr_nonnull(strstr(sch_schedule_error(schedule), "has something named 'log2'"));
    sch_schedule_free(schedule);
    sch_context_free(context);
}
END_TEST

void add_tests(TCase *tests) {
    tcase_add_test(tests, a_func_hides_a_new_built_in_function);
    tcase_add_test(tests, a_size_named_vec_is_never_taken_for_the_lanes);
    tcase_add_loop_test(tests, a_mistake_in_an_algorithm_is_explained, 0,
                        COUNT(algorithm_mistakes));
    tcase_add_loop_test(tests, a_mistake_in_a_schedule_is_explained_and_stays_with_it, 0,
                        COUNT(schedule_mistakes));
}
