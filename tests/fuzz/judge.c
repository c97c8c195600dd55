#include "fuzz/judge.h"

#include "fuzz/bf16_products.h"
#include "fuzz/convolutions.h"
#include "fuzz/directives.h"
#include "fuzz/gradients.h"
#include "fuzz/long_loops.h"
#include "fuzz/pixel_kernels.h"
#include "fuzz/reductions.h"
#include "fuzz/shortcuts.h"
#include "fuzz/stencil_chains.h"
#include "fuzz/symmetric_sums.h"
#include "fuzz/tiled_products.h"
#include "fuzz/windows.h"
#include "support/emulator.h"
#include "support/gpu.h"

#include <signal.h>
#include <stdlib.h>
#include <sys/mman.h>
#include <sys/resource.h>
#include <sys/socket.h>
#include <sys/time.h>
#include <sys/wait.h>
#include <time.h>
#include <unistd.h>

// The first limit is on processor time, so a busy machine causes no finding. The second catches
// threads that wait for each other.
static int busy_seconds = CASE_SECONDS;
enum { WAITING_PER_BUSY_SECOND = 10 };

enum { MOST_DROPPED_LINES = 12 };
enum {
    PERCENT_OF_GRADIENTS = 2,
    PERCENT_OF_FORMS_TO_RESHAPE = 22,
    PERCENT_OF_CONVOLUTIONS = 2,
    PERCENT_OF_LONG_LOOPS = 7,
    PERCENT_OF_BF16_PRODUCTS = 3,
    PERCENT_OF_STENCIL_CHAINS = 5,
    PERCENT_OF_PIXEL_KERNELS = 12,
    PERCENT_OF_TILED_PRODUCTS = 10
};

void set_time_limit(int seconds) {
    busy_seconds = seconds;
}

static Family family;

void set_family(Family wanted) {
    family = wanted;
}

void *shared_memory(size_t bytes) {
    void *memory = mmap(NULL, bytes, PROT_READ | PROT_WRITE, MAP_SHARED | MAP_ANONYMOUS, -1, 0);
    if (memory == MAP_FAILED) {
        perror("fuzz: mmap");
        exit(EXIT_FAILURE);
    }
    return memory;
}

// Whether a declaration names one of its variables in a range.
static bool has_triangular_recurrence(const Case *c) {
    for (const char *at = c->algorithm; (at = strstr(at, "recurrence "));)
        for (at = strchr(at, '('); *at != ':'; at++)
            if (strchr("xyz", *at) && strncmp(at + 1, " in ", strlen(" in ")) != 0)
                return true;
    return false;
}

// Some loads have their values discarded, and the simulator gives them poison to prove it. LLVM may
// load from a thread's own array ahead of a guard. A Func in a cycle is computed on a box, whose
// unused corners may read points of a triangular or skewed recurrence before or while they are
// written.
static void excuse_discarded_loads(const Case *c) {
    bool is_skewed = strstr(c->algorithm, "recurrence ") && strstr(c->schedule, ".skew(");
    const char *excused = is_skewed || has_triangular_recurrence(c) ? "unwritten-reads,global-races"
                                                                    : "unwritten-local-reads";
    setenv("PTXSIM_ALLOW", excused, 1);
}

// The run failed as it should, on a limit of the driver's. The case then counts as not accepted.
static bool is_too_long_for_lavapipe(const Judgement *judgement) {
    return strstr(judgement->verdict.message, "lavapipe cut its loops short") != NULL;
}

static void compare(Judgement *judgement) {
    excuse_discarded_loads(&judgement->c);
    Trial trial = case_trial(&judgement->c);
    judgement->verdict = compare_with_interpreter(&trial);
    if (is_too_long_for_lavapipe(judgement))
        judgement->verdict.outcome = OUTCOME_REFUSED;
    Outcome outcome = judgement->verdict.outcome;
    judgement->finding = strstr(judgement->verdict.message, "internal error")
                             ? FINDING_INTERNAL_ERROR
                         : outcome == OUTCOME_DIFFERENT ? FINDING_WRONG_RESULT
                         : outcome == OUTCOME_INVALID   ? FINDING_INVALID
                                                        : FINDING_NONE;
}

// Returns whether to go on and compile the case.
static bool check_gradients(Judgement *judgement) {
    const Case *c = &judgement->c;
    if (!has_gradients(c))
        return true;
    DifferenceVerdict *verdict = &judgement->gradients;
    *verdict = compare_with_differences(c->algorithm, c->values, c->seed);
    judgement->finding = verdict->outcome == GRADIENTS_WRONG     ? FINDING_WRONG_GRADIENT
                         : verdict->outcome == GRADIENTS_INVALID ? FINDING_INVALID

                                                                 : FINDING_NONE;
    snprintf(judgement->verdict.message, sizeof judgement->verdict.message, "%s", verdict->message);
    return !judgement->finding && family != FAMILY_DIFFERENCES;
}

static bool drop_refused_line(Judgement *judgement) {
    static const char file[] = "test.sched:";
    const char *message = judgement->verdict.message;
    if (judgement->finding || judgement->verdict.outcome != OUTCOME_REFUSED ||
        strncmp(message, file, strlen(file)) != 0)
        return false;
    char *line = judgement->c.schedule;
    for (long number = strtol(message + strlen(file), NULL, 10); number > 1; number--)
        line = strchr(line, '\n') + 1;
    replace_text(line, strcspn(line, "\n") + 1, "");
    judgement->dropped_lines++;
    return true;
}

static void compare_automatic(Judgement *judgement) {
    judgement->origin = write_automatic_schedule(&judgement->c);
    if (judgement->origin != ORIGIN_NONE)
        compare(judgement);
    bool is_refused =
        judgement->origin == ORIGIN_NONE || judgement->verdict.outcome == OUTCOME_REFUSED;
    if (is_refused && !judgement->finding && judgement->origin != ORIGIN_VARIANT &&
        !is_too_long_for_lavapipe(judgement))
        judgement->finding = FINDING_REFUSED;
}

// Sets the case's math mode and data to suit.
static RandomAlgorithm random_kind_of_algorithm(Arena *arena, Dice *dice, Case *c) {
    enum { STRICT = 35, FUSED = 30, REGROUPED_EXACTLY = 17 }; // percent; the rest have a reference
    int kind = roll(dice, 100);
    bool is_exact = kind >= STRICT + FUSED && kind < STRICT + FUSED + REGROUPED_EXACTLY;
    c->is_repro = kind >= STRICT;
    c->has_wild_floats = c->is_repro ? !is_exact : chance(dice, 30);
    return kind >= STRICT + FUSED + REGROUPED_EXACTLY
               ? random_reductions(arena, dice)
               : random_algorithm(arena, dice, is_exact, !needs_emulator(c->target));
}

static void compare_without_refused_lines(Judgement *judgement) {
    do
        compare(judgement);
    while (judgement->dropped_lines < MOST_DROPPED_LINES && drop_refused_line(judgement));
}

// Its floats are not whole numbers, so no schedule may regroup them.
static void generate_gradients(Arena *arena, Dice *dice, Judgement *judgement) {
    Case *c = &judgement->c;
    write_gradient_case(arena, dice, c, family != FAMILY_DIFFERENCES);
    c->is_repro = c->has_wild_floats = chance(dice, 30);
    c->is_automatic = judgement->origin != ORIGIN_RANDOM;
    if (!check_gradients(judgement))
        return;
    if (c->is_automatic) {
        compare_automatic(judgement);
        return;
    }
    write_random_schedule(arena, dice, c, judgement->tried);
    compare_without_refused_lines(judgement);
}

static void generate_and_compare(Judgement *judgement) {
    static const char *const targets[] = {"host", "host", "x86-64", "x86-64-v2", "x86-64-v3"};
    Case *c = &judgement->c;
    Arena arena = {0};
    Dice dice = {c->seed};
    dice.state = next_random(&dice.state);
    const char *target = PICK(&dice, targets);
    bool can_run = target != targets[COUNT(targets) - 1] || __builtin_cpu_supports("avx2");
    if (!*c->target)
        snprintf(c->target, sizeof c->target, "%s", can_run ? target : "host");
    c->threads = 1 + roll(&dice, 3);
    if (family != FAMILY_ANY || chance(&(Dice){~c->seed}, PERCENT_OF_GRADIENTS)) {
        generate_gradients(&arena, &dice, judgement);
        arena_free(&arena);
        return;
    }
    if (is_gpu_target(c->target) && judgement->origin == ORIGIN_RANDOM &&
        chance(&dice, PERCENT_OF_TILED_PRODUCTS)) {
        write_tiled_product(&arena, &dice, c);
        arena_free(&arena);
        compare(judgement);
        return;
    }
    if (!is_gpu_target(c->target) && judgement->origin == ORIGIN_RANDOM &&
        chance(&dice, PERCENT_OF_BF16_PRODUCTS)) {
        write_bf16_product(&arena, &dice, c);
        count_features(c->schedule, judgement->tried);
        arena_free(&arena);
        compare_without_refused_lines(judgement);
        return;
    }
    if (judgement->origin == ORIGIN_RANDOM && chance(&dice, PERCENT_OF_STENCIL_CHAINS)) {
        write_stencil_chain(&arena, &dice, c);
        count_features(c->schedule, judgement->tried);
        arena_free(&arena);
        compare_without_refused_lines(judgement);
        return;
    }
    if (judgement->origin == ORIGIN_RANDOM && chance(&dice, PERCENT_OF_PIXEL_KERNELS)) {
        write_pixel_kernel(&arena, &dice, c);
        arena_free(&arena);
        compare(judgement);
        return;
    }
    bool is_long_loop = chance(&(Dice){c->seed ^ UINT32_MAX}, PERCENT_OF_LONG_LOOPS);
    bool is_convolution = chance(&(Dice){c->seed ^ UINT16_MAX}, PERCENT_OF_CONVOLUTIONS);
    if (!is_gpu_target(c->target) &&
        (chance(&dice, PERCENT_OF_FORMS_TO_RESHAPE) || is_long_loop || is_convolution)) {
        if (is_convolution)
            write_convolution(&arena, &dice, c);
        else if (is_long_loop)
            write_long_loop(&arena, &dice, c);
        else if (chance(&dice, 67))
            write_shortcut(&arena, &dice, c);
        else
            (chance(&dice, 50) ? write_windows : write_symmetric_sum)(&arena, &dice, c);
        arena_free(&arena);
        c->is_automatic = judgement->origin != ORIGIN_RANDOM;
        count_features(c->schedule, judgement->tried);
        if (c->is_automatic) {
            *c->schedule = '\0';
            compare_automatic(judgement);
        } else {
            compare_without_refused_lines(judgement);
        }
        return;
    }
    RandomAlgorithm algorithm = random_kind_of_algorithm(&arena, &dice, c);
    snprintf(c->reference, sizeof c->reference, "%s",
             algorithm.reference ? algorithm.reference : "");
    snprintf(c->algorithm, sizeof c->algorithm, "%s", algorithm.text);
    FactorList factors = write_random_schedule(&arena, &dice, c, judgement->tried);
    snprintf(c->values, sizeof c->values, "%s", random_values(&arena, &dice, &algorithm, factors));
    if (judgement->origin != ORIGIN_RANDOM) {
        // Sometimes the first lines of the random schedule stay, as the user's.
        char *end = c->schedule;
        for (int lines = chance(&dice, 25) ? 1 + roll(&dice, 6) : 0; lines > 0 && *end; lines--)
            end = strchr(end, '\n') + 1;
        *end = '\0';
        c->is_automatic = true;
    }
    arena_free(&arena);
    if (c->is_automatic) {
        compare_automatic(judgement);
        return;
    }
    compare_without_refused_lines(judgement);
}

// The child serves one case after another, which is much faster than starting afresh, until a
// wrong result casts doubt on its memory. A byte in each direction says "begin" and "done".
static struct {
    Judgement *judgement;
    pid_t id; // 0 when there is none
    int socket;
    bool is_quiet;
} child;

enum { REQUEST_SEED = 's', REQUEST_AUTOMATIC = 'a', REQUEST_CASE = 'c' };

static _Noreturn void give_up(void) {
    perror("fuzz: cannot run a child process");
    exit(EXIT_FAILURE);
}

static _Noreturn void serve(int socket) {
    setrlimit(RLIMIT_CORE, &(struct rlimit){0, 0});
    for (char request; read(socket, &request, 1) == 1;) {
        setitimer(ITIMER_PROF, &(struct itimerval){.it_value = {busy_seconds, 0}}, NULL);
        alarm((unsigned)busy_seconds * WAITING_PER_BUSY_SECOND);
        clock_t start = clock();
        if (request != REQUEST_CASE)
            generate_and_compare(child.judgement);
        else if (check_gradients(child.judgement))
            (child.judgement->c.is_automatic ? compare_automatic : compare)(child.judgement);
        child.judgement->microseconds = (clock() - start) * 1000000 / CLOCKS_PER_SEC;
        alarm(0);
        send(socket, &request, 1, MSG_NOSIGNAL);
    }
    _exit(EXIT_SUCCESS);
}

static void start_child(bool is_quiet) {
    int sockets[2];
    fflush(NULL);
    if (socketpair(AF_UNIX, SOCK_STREAM, 0, sockets) != 0 || (child.id = fork()) < 0)
        give_up();
    close(sockets[child.id ? 1 : 0]);
    child.socket = sockets[0];
    child.is_quiet = is_quiet;
    if (child.id)
        return;
    if (is_quiet)
        close(STDERR_FILENO);
    serve(sockets[1]);
}

// Returns its wait status.
static int end_child(void) {
    int status = 0;
    close(child.socket);
    if (waitpid(child.id, &status, 0) < 0)
        give_up();
    child.id = 0;
    return status;
}

static const Judgement *judge(const Case *c, char request, bool is_quiet) {
    if (!child.judgement)
        child.judgement = shared_memory(sizeof(Judgement));
    Judgement *judgement = child.judgement;
    *judgement = (Judgement){
        .c = *c, .origin = request == REQUEST_AUTOMATIC ? ORIGIN_AUTOMATIC : ORIGIN_RANDOM};
    if (child.is_quiet != is_quiet)
        finish_judging();
    if (!child.id)
        start_child(is_quiet);
    if (send(child.socket, &request, 1, MSG_NOSIGNAL) == 1 &&
        read(child.socket, &request, 1) == 1) {
        if (judgement->finding == FINDING_WRONG_RESULT)
            end_child();
        return judgement;
    }
    int status = end_child(), number = WIFSIGNALED(status) ? WTERMSIG(status) : 0;
    judgement->finding = number == SIGPROF || number == SIGALRM ? FINDING_HANG : FINDING_CRASH;
    snprintf(judgement->verdict.message, sizeof judgement->verdict.message, "%s",
             number ? strsignal(number) : "The process exited with an error");
    return judgement;
}

const Judgement *judge_case(const Case *c, bool is_quiet) {
    return judge(c, REQUEST_CASE, is_quiet);
}

void finish_judging(void) {
    if (child.id)
        end_child();
}

const Judgement *judge_seed(uint64_t seed, const char *target, bool is_automatic) {
    Case c = {.seed = seed};
    snprintf(c.target, sizeof c.target, "%s", target ? target : "");
    return judge(&c, is_automatic ? REQUEST_AUTOMATIC : REQUEST_SEED, false);
}
