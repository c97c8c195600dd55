// `schedc compile` and its C function, and what a C compiler and a linker make of their files.

#include "cli/shell.h"
#include "compile/fixture.h"

#include <stdio.h>

#define TWICE "input a: i32[N]\nf(x) = 2 * a(x)\noutput f[N]\n"
#define STRICTLY "-Wall -Wextra -Wpedantic -Werror -I'" SOURCE_DIR "/include' -I."

// Builds and runs a program that doubles 21 with the function.
static void expect_to_work(const char *object, const char *function) {
    char text[512];
    snprintf(text, sizeof text,
             "int main(void) {\n"
             "    int32_t a = 21, f = 0;\n"
             "    SchBuffer in = sch_dense_buffer(&a, SCH_I32, (int64_t[]){1}, 1), out = in;\n"
             "    out.data = &f;\n"
             "    return %s(&in, &out) != SCH_OK || f != 42;\n"
             "}\n",
             function);
    write_text("main.c", text);
    EXPECT_SUCCESS(C_COMPILER
                   " -std=c11 " STRICTLY " %s -include '%s.h' main.c '%s.o' -L'" BUILD_DIR
                   "/lib' -lsched_runtime -lm && LD_LIBRARY_PATH='" BUILD_DIR "/lib' ./a.out",
                   *SANITIZERS ? "-fsanitize=" SANITIZERS : "", object, object);
}

START_TEST(deployed_programs_are_free_of_llvm)
{
    EXPECT_OUTPUT("libsched_runtime.so.0\n",
                  "ldd '" BUILD_DIR "/tests/deployed_shared' '" BUILD_DIR "/tests/deployed_static'"
                  " | awk '$2 == \"=>\" { print $1 }' | grep -i 'llvm\\|sched'");
    EXPECT_OUTPUT("0\n", "nm '" BUILD_DIR "/lib/libsched_runtime.a' | grep -c ' LLVM' || true");
    EXPECT_OUTPUT("", "(nm -Dj --defined-only '" BUILD_DIR "/lib/libsched_runtime.so'; "
                      "nm -gj --defined-only '" BUILD_DIR "/lib/libsched_runtime.a')"
                      " | grep -v '^sch_\\|:$\\|^$\\|^_' || true");
}

START_TEST(an_object_defines_two_functions_and_is_the_same_each_time)
{
    write_text("a.algo", TWICE);
    EXPECT_SUCCESS("schedc compile a.algo -o twice && cp twice.o old && "
                   "schedc compile a.algo -o twice.o && cmp twice.o old");
    EXPECT_OUTPUT("sch_object_kernel sch_object_run twice twice_kernel\n",
                  "nm -gj twice.o | xargs");
}

START_TEST(an_object_takes_its_c_functions_last_and_may_print)
{
    write_text("a.algo", "input a: i32[N]\nextern plus(i32, i8): i32\ntable t: i8[2] = {5, -7}\n"
                         "extern g(x): i32 = negate(a(x))\n"
                         "f(x) = plus(print(g(x)), t(a(x) & 1))\noutput f[N]\n");
    write_text("main.c",
               "static int32_t plus(int32_t a, int8_t b) { return a + b; }\n"
               "static int negate(const SchExternCall *call) {\n"
               "    *(int32_t *)call->outputs->data = -*(int32_t *)call->inputs->data;\n"
               "    return 0;\n"
               "}\n"
               "int main(void) {\n"
               "    int32_t a = 21, f = 0;\n"
               "    SchBuffer in = sch_dense_buffer(&a, SCH_I32, (int64_t[]){1}, 1), out = in;\n"
               "    out.data = &f;\n"
               "    SchFunction *first = (SchFunction *)negate, *second = (SchFunction *)plus;\n"
               "    return calls(&in, &out, first, second) != SCH_OK || f != -28 ||\n"
               "           calls(&in, &out, first, 0) != SCH_REFUSED;\n"
               "}\n");
    EXPECT_SUCCESS("schedc compile a.algo -o calls");
    EXPECT_OUTPUT("negate_function plus_function\n", "grep -o '[a-z]*_function' calls.h | xargs");
    EXPECT_SUCCESS(C_COMPILER " -std=c11 " STRICTLY
                              " %s -include calls.h main.c calls.o -L'" BUILD_DIR
                              "/lib' -lsched_runtime -lm",
                   *SANITIZERS ? "-fsanitize=" SANITIZERS : "");
    EXPECT_OUTPUT("f(0): g(x) = -21\n", "LD_LIBRARY_PATH='" BUILD_DIR "/lib' ./a.out 2>&1");
}

START_TEST(an_odd_file_name_stays_out_of_the_code)
{
    EXPECT_SUCCESS("mkdir 'a*'");
    write_text("a*/x\"\\\n?"
               "?.algo",
               TWICE "require N > 0\n");
    EXPECT_SUCCESS("schedc compile a*/x* -o 'a*/3 \xc3\xa9-x'");
    expect_to_work("a*/3 \xc3\xa9-x", "pipeline_3____x");
}

START_TEST(a_function_may_have_the_name_of_something_inside_the_object)
{
    write_text("a.algo", TWICE);
    write_text("a.sched", "f.parallel(x)\na.cache_read(f, text(x))\ntext.compute_root()");
    EXPECT_SUCCESS("schedc compile a.algo a.sched -o out --function text");
    expect_to_work("out", "text");
}

START_TEST(keywords_and_macros_may_name_arguments)
{
    EXPECT_SUCCESS("schedc compile '" SOURCE_DIR "/tests/deploy/data/mixed.algo' -o mixed");
    write_text("use.c", "#include <errno.h>\n#include <stdio.h>\n"
                        "#include \"mixed.h\"\n#include \"mixed.h\"\n");
    EXPECT_SUCCESS(C_COMPILER " -fsyntax-only " STRICTLY " use.c");
    EXPECT_SUCCESS("! command -v c++ >/dev/null || c++ -x c++ -fsyntax-only " STRICTLY " use.c");
    EXPECT_OUTPUT("int_buffer errno_buffer class_buffer double_param unix_param NULL_param "
                  "half_param template_param the_Bool_param EOF_param shift_param static_buffer "
                  "f_0_buffer f_1_buffer f_0_buffer2\n",
                  "grep -o '[A-Za-z0-9_]*_\\(buffer\\|param\\)[0-9]*' mixed.h | xargs");
}

START_TEST(no_name_of_the_users_reaches_ptx)
{
    write_text("a.algo", "input tid: i32[ntid]\nparam WARP_SZ: i32\n"
                         "_ret(laneid) = checked(tid(laneid), 0, WARP_SZ)\noutput _ret[ntid]\n");
    write_text("a.sched", "_ret.gpu_tile(laneid, __reg, 32)");
    EXPECT_SUCCESS("schedc compile a.algo a.sched -o out --target x86-64,cuda");
    EXPECT_OUTPUT("1\n", "grep -ac '^.target sm_80' out.o");
    EXPECT_OUTPUT("0\n", "schedc show a.algo a.sched --target cuda --as ptx | "
                         "grep -c 'WARP_SZ\\|_ret\\|laneid\\|__reg' || true");
}

START_TEST(bad_function_names_are_refused)
{
    static const struct {
        const char *name, *note;
    } cases[] = {
        {"", "a name is letters, digits and underscores, and does not start with a digit"},
        {"a*/b", "a name is letters, digits and underscores, and does not start with a digit"},
        {"int", "it is a keyword of C or C++"},
        {"new", "it is a keyword of C or C++"},
        {"_init", "names of that form belong to the compiler and the C library"},
        {"size_t", "names of that form belong to the compiler and the C library"},
        {"INT8_MAX", "names of that form belong to the compiler and the C library"},
        {"sch_run", "names of that form belong to libsched"},
        {"SchBuffer", "names of that form belong to libsched"},
        {"main", "it already has a meaning in C programs"},
        {"exp", "it already has a meaning in C programs"},
        {"memcpy", "it already has a meaning in C programs"},
    };
    SchContext *context = sch_context_new();
    SchSchedule *original = parse_texts(context, TWICE, "");
    for (int i = 0; i < COUNT(cases); i++) {
        char message[256];
        snprintf(message, sizeof message,
                 "'%s' cannot name a C function\n  note: %s\n"
                 "  help: choose another name; in schedc, with --function",
                 cases[i].name, cases[i].note);
        SchSchedule *schedule = sch_schedule_copy(original);
        ck_assert_ptr_null(sch_compile_object(schedule, NULL, cases[i].name));
        ck_assert_str_eq(sch_schedule_error(schedule), message);
        sch_schedule_free(schedule);
    }
    ck_assert_ptr_null(sch_compile_object(NULL, NULL, "f"));
    ck_assert_ptr_null(sch_compile_object(original, NULL, NULL));
    ck_assert_str_eq(sch_schedule_error(original), "the name of the function is NULL");
    sch_schedule_free(original);
    sch_context_free(context);
}

START_TEST(a_refusal_leaves_the_old_files)
{
    write_text("a.algo", TWICE);
    write_text("out.o", "old\n");
    EXPECT_REFUSAL("one object cannot hold code for both x86-64 and aarch64\n"
                   "  help: compile once for each architecture\n",
                   "schedc compile a.algo -o out --target x86-64,aarch64");
    EXPECT_REFUSAL("the interpreter has no code to put in an object\n"
                   "  help: choose the target host\n",
                   "schedc compile a.algo -o out --target interp");
    EXPECT_OUTPUT("one object cannot hold code for both cuda-sm_86 and cuda\n",
                  "schedc compile a.algo -o out --target cuda-sm_86,cuda 2>&1 | head -1");
    EXPECT_OUTPUT("'x86-64,host' is a list of targets, which only an object can hold\n",
                  "schedc show a.algo --as ir --target x86-64,host 2>&1 | head -1");
    EXPECT_OUTPUT("there is no target ''\n",
                  "schedc compile a.algo -o out --target x86-64, 2>&1 | head -1");
    EXPECT_REFUSAL(
        "schedc: -o takes the name of the files to write, such as out/blur, not 'data/'\n",
        "schedc compile a.algo -o data/");
    EXPECT_REFUSAL("schedc: cannot write 'out.h': Is a directory\n",
                   "mkdir out.h && schedc compile a.algo -o out");
    EXPECT_OUTPUT("old\na.algo data out.h out.o\n", "cat out.o && ls -A | xargs");
}

START_TEST(the_c_function_writes_both_files_or_neither)
{
    SchContext *context = sch_context_new();
    SchSchedule *schedule = parse_texts(context, TWICE, "");
    ck_assert(sch_compile_to_files(schedule, NULL, "twice", "good"));
    write_text("bad.o", "old\n");
    EXPECT_SUCCESS("mkdir bad.h");
    ck_assert(!sch_compile_to_files(schedule, NULL, "twice", "bad"));
    ck_assert_str_eq(sch_schedule_error(schedule), "cannot write 'bad.h': Is a directory");
    EXPECT_OUTPUT("old\nbad.h bad.o data good.h good.o\n", "cat bad.o && ls -A | xargs");
    expect_to_work("good", "twice");
    sch_schedule_free(schedule);
    sch_context_free(context);
}

#define NOT_GENERATED                                        \
    "cannot replace 'out.h': libsched did not generate it\n" \
    "  help: choose another name, or move that file away"

START_TEST(only_a_generated_header_is_replaced)
{
    write_text("a.algo", TWICE);
    write_text("out.h", "// By hand.\n");
    EXPECT_REFUSAL("schedc: " NOT_GENERATED "\n", "schedc compile a.algo -o out");
    EXPECT_REFUSAL("schedc: " NOT_GENERATED "\n", "schedc compile a.algo -o out.o");
    SchContext *context = sch_context_new();
    SchSchedule *schedule = parse_texts(context, TWICE, ""), *copy = sch_schedule_copy(schedule);
    ck_assert(!sch_compile_to_files(copy, NULL, "twice", "out"));
    ck_assert_str_eq(sch_schedule_error(copy), NOT_GENERATED);
    EXPECT_OUTPUT("// By hand.\na.algo data out.h\n", "cat out.h && ls -A | xargs");

    // As release 0.1 began it.
    write_text("out.h", "// Generated by libsched for x86-64-v3. Do not edit.\n");
    EXPECT_SUCCESS("schedc compile a.algo -o out && chmod 640 out.h");
    ck_assert(sch_compile_to_files(schedule, NULL, "twice", "out"));
    EXPECT_OUTPUT("640\n", "stat -c %%a out.h");
    expect_to_work("out", "twice");
    sch_schedule_free(copy);
    sch_schedule_free(schedule);
    sch_context_free(context);
}

void add_tests(TCase *tests) {
    use_scratch_folders(tests);
    tcase_add_test(tests, deployed_programs_are_free_of_llvm);
    tcase_add_test(tests, an_object_defines_two_functions_and_is_the_same_each_time);
    tcase_add_test(tests, an_object_takes_its_c_functions_last_and_may_print);
    tcase_add_test(tests, an_odd_file_name_stays_out_of_the_code);
    tcase_add_test(tests, a_function_may_have_the_name_of_something_inside_the_object);
    tcase_add_test(tests, keywords_and_macros_may_name_arguments);
    tcase_add_test(tests, no_name_of_the_users_reaches_ptx);
    tcase_add_test(tests, bad_function_names_are_refused);
    tcase_add_test(tests, a_refusal_leaves_the_old_files);
    tcase_add_test(tests, the_c_function_writes_both_files_or_neither);
    tcase_add_test(tests, only_a_generated_header_is_replaced);
}
