#include "support/suite.h"

#include <stdlib.h>

enum { SECONDS_BEFORE_A_TEST_COUNTS_AS_HUNG = 300 };

// ThreadSanitizer calls this. It cannot see the atomics of an LLVM that was built without it, and
// would take LLVM's lazily made globals for races.
// NOLINTBEGIN(bugprone-reserved-identifier, misc-use-internal-linkage)
const char *__tsan_default_suppressions(void) {
    return "race:libLLVM";
}
// NOLINTEND(bugprone-reserved-identifier, misc-use-internal-linkage)

int main(int argc, char **argv) {
    // No test may touch the user's disk cache or pass because of it, nor may a program it starts.
    setenv("SCHED_CACHE_DIR", "", 1);
#ifdef BIN_DIR // it has the library linked in statically
    setenv("SCHED_TUNE_WORKER", BIN_DIR "/../lib/libsched/tune-worker", 1);
#endif

    Suite *suite = suite_create(argc > 0 ? argv[0] : "tests");
    TCase *tests = tcase_create("all");
    tcase_set_timeout(tests, SECONDS_BEFORE_A_TEST_COUNTS_AS_HUNG);
    add_tests(tests);
    suite_add_tcase(suite, tests);

    SRunner *runner = srunner_create(suite);
    srunner_run_all(runner, CK_ENV);
    int failures = srunner_ntests_failed(runner);
    srunner_free(runner);
    return failures == 0 ? EXIT_SUCCESS : EXIT_FAILURE;
}
