// Wrong usage has exit status 2, before any file is opened.

#include "cli/shell.h"

#include <stdio.h>

static const struct {
    const char *arguments, *message;
} mistakes[] = {
    {"", "give a command: run, bench, show, tune, compile or devices"},
    {"walk a.algo", "the command must be run, bench, show, tune, compile or devices, not 'walk'"},
    {"devices a.algo", "devices takes no file"},
    {"run", "run needs an .algo file"},
    {"run a b c", "unexpected 'c' after the algorithm and the schedule"},
    {"run a b --set N=1 M=2", "unexpected 'M=2' after the algorithm and the schedule\n"
                              "  help: repeat --in, --out or --set for each name"},
    {"run a --fast", "unknown option '--fast'"},
    {"run a -x", "unknown option '-x'"},
    {"run a --in", "--in needs a value"},
    {"run a --in a.npy", "--in takes NAME=FILE, not 'a.npy'"},
    {"run a --out f=", "--out takes NAME=FILE, not 'f='"},
    {"run a --in a=1.npy --in=a=2.npy", "--in names 'a' twice"},
    {"run a --set =3", "--set takes NAME=VALUE, not '=3'"},
    {"run a --set p=1,5", "--set p needs a number, true or false, not '1,5'"},
    {"run a --set p=0x", "--set p needs a number, true or false, not '0x'"},
    {"run a --set 'p= -1'", "--set p needs a number, true or false, not ' -1'"},
    {"run a --set p=18446744073709551616", "--set p=18446744073709551616 does not fit in 64 bits"},
    {"run a --set p=-9223372036854775809", "--set p=-9223372036854775809 does not fit in 64 bits"},
    {"run a --set p=1e999", "--set p=1e999 does not fit in 64 bits"},
    {"run a --math exact", "--math must be strict, repro or fast, not 'exact'"},
    {"run a --threads 0", "--threads takes a positive integer, not '0'"},
    {"run a --threads two", "--threads takes a positive integer, not 'two'"},
    {"run a --json", "--json is for bench and tune, not run"},
    {"run a --as ir", "--as is for show, not run"},
    {"bench a --out f=f.npy", "--out is for run, not bench"},
    {"show a --as ir --in a=a.npy", "--in is for run, bench and tune, not show"},
    {"show a --as ir --load a.so", "--load is for run, bench and tune, not show"},
    {"run a --load=", "--load needs a value"},
    {"bench a --trace a.html", "--trace is for run, not bench"},
    {"show a", "show needs --as or --after, to say what to print"},
    {"show a --as c",
     "--as must be loops, ir, llvm, asm, ptx, html, algo, schedule or reasons, not 'c'"},
};

START_TEST(wrong_usage_is_named)
{
    char errors[256];
    snprintf(errors, sizeof errors, "schedc: %s\nTry 'schedc --help'.\n", mistakes[_i].message);
    EXPECT_OUTCOME(2, "", errors, "schedc %s", mistakes[_i].arguments);
}
END_TEST

START_TEST(help_and_version_go_to_standard_output)
{
    EXPECT_OUTPUT("Usage: schedc run\n", "schedc --help >text && head -c 17 text && echo");
    EXPECT_SUCCESS("schedc run -h | cmp - text");
    EXPECT_SUCCESS("schedc --version >text && grep -Eqx 'schedc [0-9]+(\\.[0-9]+){2}' text");
    EXPECT_REFUSAL("schedc: cannot write to standard output: No space left on device\n",
                   "schedc --help >/dev/full");
}
END_TEST

void add_tests(TCase *tests) {
    use_scratch_folders(tests);
    tcase_add_loop_test(tests, wrong_usage_is_named, 0, COUNT(mistakes));
    tcase_add_test(tests, help_and_version_go_to_standard_output);
}
