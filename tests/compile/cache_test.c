// The disk cache, through sch_compile: hits, where it lives, what it trusts, and what it survives.

#include "compile/cache_fixture.h"
#include "compile/disk_cache.h"
#include "compile/fixture.h"

#include <pthread.h>
#include <sched.h>
#include <sys/mount.h>
#include <sys/resource.h>
#include <sys/wait.h>

#define ENTRIES "cache/*.sch-kernel"

// Compiles and runs f() = number, and returns what it gives, or -1. It asserts nothing, so that it
// may run on any thread or where no file can be written.
static int compute_with(int number, uint64_t flags) {
    char algorithm[64];
    snprintf(algorithm, sizeof algorithm, "f() = %d\noutput f[]", number);
    SchContext *context = sch_context_new();
    SchSchedule *schedule = parse_texts(context, algorithm, "");
    SchOptions options = SCH_DEFAULT_OPTIONS;
    options.flags = flags;
    SchKernel *compiled = sch_compile(schedule, &options);
    SchCall *own = sch_call_new(compiled);
    int32_t result = -1;
    sch_bind_dense(own, "f", &result, SCH_I32);
    sch_run(own);
    sch_call_free(own);
    sch_kernel_free(compiled);
    sch_schedule_free(schedule);
    sch_context_free(context);
    return result;
}

static int compute(int number) {
    return compute_with(number, 0);
}

// Lasts until the next call.
static const char *only_entry(void) {
    static char path[PATH_MAX];
    glob_t found;
    ck_assert(glob(ENTRIES, 0, NULL, &found) == 0 && found.gl_pathc == 1);
    snprintf(path, sizeof path, "%s", found.gl_pathv[0]);
    globfree(&found);
    return path;
}

static Digest key_of_only_entry(void) {
    const char *name = only_entry() + strlen("cache/");
    char high[17] = "";
    memcpy(high, name, 16);
    return (Digest){strtoull(high, NULL, 16), strtoull(name + 16, NULL, 16)};
}

// Leaves one entry: that of f() = 1, but holding the code of f() = 2. So the answer tells whether
// it was used. Returns its path.
static const char *plant_entry(void) {
    Arena arena = {0};
    Compiled two;
    ck_assert_int_eq(compute(2), 2);
    ck_assert(read_from_cache(&arena, key_of_only_entry(), &two));
    ck_assert_int_eq(unlink(only_entry()), 0);
    ck_assert_int_eq(compute(1), 1);
    write_to_cache(key_of_only_entry(), &two);
    arena_free(&arena);
    ck_assert_int_eq(compute(1), 2);
    return only_entry();
}

// A hit leaves the file where it is, and a miss replaces it.
static void expect_sound_entry(void) {
    ino_t before = status_of(only_entry()).st_ino;
    ck_assert_int_eq(compute(1), 1);
    ck_assert_uint_eq(status_of(only_entry()).st_ino, before);
}

// Hits

START_TEST(a_hit_runs_the_stored_code_and_counts_as_a_use)
{
    const char *path = plant_entry();
    set_age(path, 1000);
    time_t before = status_of(path).st_mtime;
    ck_assert_int_eq(compute(1), 2);
    ck_assert_int_gt(status_of(path).st_mtime, before);
}
END_TEST

START_TEST(the_flag_neither_reads_nor_writes)
{
    ck_assert_int_eq(compute_with(1, SCH_NO_DISK_CACHE), 1);
    ck_assert_int_eq(count_files("*"), 0);
    plant_entry();
    ck_assert_int_eq(compute_with(1, SCH_NO_DISK_CACHE), 1);
    ck_assert_int_eq(compute(1), 2);
}
END_TEST

// erf of f64 reads a table, which the entry must hold for the requirement.
START_TEST(a_hit_checks_a_requirement_that_reads_a_table)
{
    for (int round = 0; round < 2; round++) {
        make_kernel("param p: f64\nrequire erf(p) > 0.5\nf() = p\noutput f[]", "");
        double f = 0;
        sch_bind_dense(call, "f", &f, SCH_F64);
        sch_bind_param(call, "p", 0.477);
        expect_ok(sch_run(call));
        sch_bind_param(call, "p", 0.476);
        ck_assert_int_eq(sch_run(call), SCH_REFUSED);
    }
}
END_TEST

// The second round has the same key, but other lines and another starting value.
START_TEST(a_hit_has_the_traits_of_a_miss_and_the_messages_of_the_present_compile)
{
    static const char algorithm[] = "\ninput a: i32[N]\nparam p: i32\nrequire N > 1\n"
                                    "g(x) = a(x) + p\nf(x) = 0\nf(0) += g(r) for r in 0..N\n"
                                    "output f[1]",
                      directives[] = "\ng.compute_ahead().bound(x, 0, 3)\n"
                                     "f.update(0).atomic().parallel(r)";
    KernelTraits traits[2];
    ino_t files[2];
    for (int round = 0; round < 2; round++) {
        SchOptions options = SCH_DEFAULT_OPTIONS;
        options.settings = &(SchSetting){"p", SCH_OPERAND(10 * round)};
        options.setting_count = 1;
        make_kernel_with(algorithm + round, directives + round, &options);
        traits[round] = kernel->traits;
        files[round] = status_of(only_entry()).st_ino;

        int32_t a[] = {1, 2, 3, 4}, f = 0;
        sch_bind_dense(call, "f", &f, SCH_I32, 1);
        sch_bind_dense(call, "a", a, SCH_I32, 3);
        expect_ok(sch_run(call));
        ck_assert_int_eq(f, 6 + 30 * round);
        sch_bind_dense(call, "a", a, SCH_I32, 1);
        ck_assert_int_eq(sch_run(call), SCH_REFUSED);
        ck_assert(strstr(sch_call_error(call), round ? "a.algo:3: the req" : "a.algo:4: the req"));
        sch_bind_dense(call, "a", a, SCH_I32, 4);
        ck_assert_int_eq(sch_run(call), SCH_REFUSED);
        ck_assert(strstr(sch_call_error(call), round ? "a.sched:1: dim" : "a.sched:2: dim"));
    }
    ck_assert_uint_eq(files[1], files[0]);
    ck_assert(traits[1].needs_aligned_elements);
    ck_assert_int_gt(traits[1].block_count, 0);
    ck_assert_int_eq(traits[1].block_count, traits[0].block_count);
    ck_assert_mem_eq(&traits[1].ahead, &traits[0].ahead, sizeof(AheadLayout));
}
END_TEST

START_TEST(only_kernels_of_machine_code_are_stored)
{
    make_kernel_for(1, "f() = 1\noutput f[]", "");
    SchContext *context = sch_context_new();
    SchSchedule *schedule = parse_texts(context, "f(x) = x\noutput f[N]", "");
    sch_text_free(sch_show(schedule, NULL, SCH_VIEW_ASM));
    ck_assert(sch_schedule_check(schedule, NULL));
    sch_vectorize(sch_stage(schedule, "f"), "x");
    ck_assert_ptr_null(sch_compile(schedule, NULL));
    ck_assert_int_eq(count_files("*"), 0);
    sch_schedule_free(schedule);
    sch_context_free(context);
}
END_TEST

// Where it lives

// A value that starts with a slash is inside the test's folder.
static const struct {
    const char *chosen, *xdg, *home, *folder;
} places[] = {
    {"/a/b/", "/xdg", "/home", "a/b"},
    {NULL, "/xdg", "/home", "xdg/libsched/kernels"},
    {NULL, NULL, "/home", "home/.cache/libsched/kernels"},
    {NULL, "", "/home", "home/.cache/libsched/kernels"},
    {NULL, "relative", "/home", "home/.cache/libsched/kernels"},
    {"", "/xdg", "/home", NULL},
    {NULL, NULL, NULL, NULL},
    {NULL, NULL, "home", NULL},
    {NULL, NULL, "/missing", NULL},
};

static void set_place(const char *variable, const char *value) {
    char path[PATH_MAX];
    unsetenv(variable);
    if (value) {
        snprintf(path, sizeof path, "%s%s", *value == '/' ? test_folder : "", value);
        setenv(variable, path, 1);
    }
}

START_TEST(the_environment_chooses_the_folder)
{
    ck_assert_int_eq(mkdir("home", 0700), 0);
    set_place("SCHED_CACHE_DIR", places[_i].chosen);
    set_place("XDG_CACHE_HOME", places[_i].xdg);
    set_place("HOME", places[_i].home);
    ck_assert_int_eq(compute(1), 1);
    if (places[_i].folder) {
        char pattern[PATH_MAX];
        snprintf(pattern, sizeof pattern, "%s/*.sch-kernel", places[_i].folder);
        ck_assert_int_eq(count_files(pattern), 1);
    } else {
        ck_assert_int_eq(rmdir("home"), 0);
        ck_assert_int_eq(count_files("*"), 0);
    }
}
END_TEST

START_TEST(a_path_that_cannot_be_a_folder_does_no_harm)
{
    char long_path[2 * PATH_MAX] = "";
    setenv("SCHED_CACHE_DIR", memset(long_path, 'a', sizeof long_path - 1), 1);
    ck_assert_int_eq(compute(1), 1);
    ck_assert_int_eq(close(creat("file", 0600)), 0);
    setenv("SCHED_CACHE_DIR", "file", 1);
    ck_assert_int_eq(compute(1), 1);
    setenv("SCHED_CACHE_DIR", "file/cache", 1);
    ck_assert_int_eq(compute(1), 1);
    ck_assert_int_eq(count_files("*"), 1);
}
END_TEST

// What it trusts

START_TEST(it_is_private_whatever_the_umask)
{
    umask(0);
    ck_assert_int_eq(compute(1), 1);
    ck_assert_uint_eq(status_of("cache").st_mode, S_IFDIR | 0700);
    ck_assert_uint_eq(status_of(only_entry()).st_mode, S_IFREG | 0600);
    ck_assert_uint_eq(status_of("cache/sch-tally").st_mode, S_IFREG | 0600);
}
END_TEST

// Only root can give a file away, so that way comes last.
enum { GROUP_WRITES, ANYONE_WRITES, ANOTHER_OWNS, WAYS_TO_EXPOSE };

static void expose(const char *path, int way) {
    mode_t mode = status_of(path).st_mode | (way == GROUP_WRITES ? S_IWGRP : S_IWOTH);
    ck_assert_int_eq(way == ANOTHER_OWNS ? chown(path, NOBODY, NOBODY) : chmod(path, mode), 0);
}

START_TEST(an_entry_that_others_could_write_is_replaced)
{
    expose(plant_entry(), _i);
    ck_assert_int_eq(compute(1), 1);
    expect_sound_entry();
}
END_TEST

START_TEST(a_folder_that_others_could_write_is_left_alone)
{
    plant_entry();
    expose("cache", _i);
    ck_assert_int_eq(compute(1), 1);
    ck_assert_int_eq(compute(3), 3);
    ck_assert_int_eq(count_files(ENTRIES), 1);
}
END_TEST

START_TEST(root_makes_no_folder_in_the_home_of_another)
{
    ck_assert(mkdir("home", 0700) == 0 && chown("home", NOBODY, NOBODY) == 0);
    set_place("SCHED_CACHE_DIR", NULL);
    set_place("HOME", "/home");
    ck_assert_int_eq(compute(1), 1);
    ck_assert_int_eq(rmdir("home"), 0);
}
END_TEST

START_TEST(a_link_is_neither_followed_nor_written_through)
{
    const char *path = plant_entry();
    ck_assert(rename(path, "elsewhere") == 0 && symlink("../elsewhere", path) == 0);
    ck_assert(unlink("cache/sch-tally") == 0 && symlink("../elsewhere", "cache/sch-tally") == 0);
    ck_assert_int_eq(compute(1), 1);
    expect_sound_entry();
    ck_assert_int_eq(rename("elsewhere", path), 0);
    ck_assert_int_eq(compute(1), 2);
}
END_TEST

START_TEST(a_fifo_or_a_folder_in_the_place_of_an_entry_is_a_miss)
{
    const char *path = plant_entry();
    ck_assert(unlink(path) == 0 && (_i ? mkdir(path, 0700) : mkfifo(path, 0600)) == 0);
    ck_assert_int_eq(compute(1), 1);
    ck_assert_int_eq(count_files(ENTRIES ".*"), 0);
}
END_TEST

// What it survives

static bool is_readable(Digest key) {
    Arena arena = {0};
    bool is_hit = read_from_cache(&arena, key, &(Compiled){0});
    arena_free(&arena);
    return is_hit;
}

START_TEST(any_changed_byte_is_noticed)
{
    int file = open(plant_entry(), O_RDWR), noticed = 0;
    Digest key = key_of_only_entry();
    unsigned char byte;
    for (off_t at = 0; pread(file, &byte, 1, at) == 1; at++) {
        unsigned char changed = (unsigned char)(byte ^ 1 << at % 8);
        noticed += pwrite(file, &changed, 1, at) == 1 && !is_readable(key) &&
                   pwrite(file, &byte, 1, at) == 1;
    }
    ck_assert_int_eq(noticed, status_of(only_entry()).st_size);
    ck_assert(is_readable(key));
    ck_assert_int_eq(pwrite(file, "junk", 4, noticed / 2), 4);
    close(file);
    ck_assert_int_eq(compute(1), 1);
    expect_sound_entry();
}
END_TEST

START_TEST(an_entry_of_the_wrong_length_is_replaced)
{
    const char *path = plant_entry();
    off_t size = status_of(path).st_size;
    off_t lengths[] = {0, 20, size / 2, size - 1, size + 1, (off_t)1 << 33};
    ck_assert_int_eq(truncate(path, lengths[_i]), 0);
    ck_assert_int_eq(compute(1), 1);
    expect_sound_entry();
}
END_TEST

START_TEST(an_entry_under_the_name_of_another_is_replaced)
{
    ck_assert(compute(2) == 2 && rename(only_entry(), "two") == 0);
    ck_assert(compute(1) == 1 && rename("two", only_entry()) == 0);
    ck_assert_int_eq(compute(1), 1);
}
END_TEST

START_TEST(a_read_only_folder_still_gives_hits)
{
    // Root may write anywhere, so it becomes another user.
    uid_t user = geteuid();
    ck_assert(user != 0 || (chown(".", NOBODY, NOBODY) == 0 && seteuid(NOBODY) == 0));
    plant_entry();
    ck_assert_int_eq(chmod("cache", 0500), 0);
    ck_assert_int_eq(compute(1), 2);
    ck_assert_int_eq(compute(3), 3);
    setenv("SCHED_CACHE_DIR", "cache/inner", 1);
    ck_assert_int_eq(compute(3), 3);
    ck_assert_int_eq(count_files("cache/*"), 2);
    ck_assert(chmod("cache", 0700) == 0 && seteuid(user) == 0);
}
END_TEST

START_TEST(a_limit_on_the_size_of_files_raises_no_signal)
{
    struct rlimit usual;
    ck_assert_int_eq(getrlimit(RLIMIT_FSIZE, &usual), 0);
    int status = setrlimit(RLIMIT_FSIZE, &(struct rlimit){100, usual.rlim_max});
    int result = compute(1);
    ck_assert(setrlimit(RLIMIT_FSIZE, &usual) == 0 && status == 0);
    ck_assert_int_eq(result, 1);
    ck_assert_int_eq(count_files("cache/*"), 0);
}
END_TEST

// Only this process sees it.
static bool mount_small_disk(const char *path) {
    return unshare(CLONE_NEWNS) == 0 &&
           mount("none", "/", "none", MS_REC | MS_PRIVATE, NULL) == 0 &&
           mount("tmpfs", path, "tmpfs", 0, "size=256k,mode=700") == 0;
}

static bool may_mount(void) {
    pid_t child = fork();
    if (child == 0)
        _exit(!mount_small_disk("/tmp"));
    int status;
    return child > 0 && waitpid(child, &status, 0) == child && status == 0;
}

// The first time there is no room for the tally either.
START_TEST(a_full_disk_leaves_nothing_behind)
{
    ck_assert(mkdir("cache", 0700) == 0 && mount_small_disk("cache"));
    for (int round = 0; round < 2; round++) {
        int filler = creat("cache/filler", 0600);
        while (write(filler, test_folder, sizeof test_folder) > 0)
            continue;
        close(filler);
        ck_assert_int_eq(compute(round), round);
        ck_assert_int_eq(count_files(ENTRIES "*"), round);
        ck_assert_int_eq(unlink("cache/filler"), 0);
        ck_assert_int_eq(compute(round), round);
        ck_assert_int_eq(count_files(ENTRIES "*"), round + 1);
    }
    ck_assert_int_eq(umount("cache"), 0);
}
END_TEST

enum { PROCESSES = 3, THREADS = 3, KERNELS = 3, ROUNDS = 12 };

// Entries keep vanishing, so that writers and readers of one key meet.
static void *compute_and_remove(void *mistakes) {
    for (int i = 0; i < ROUNDS; i++) {
        *(int *)mistakes += compute(i % KERNELS) != i % KERNELS;
        glob_t found;
        if (glob(ENTRIES, 0, NULL, &found) == 0 && i % 4 == 0)
            unlink(found.gl_pathv[(size_t)i % found.gl_pathc]);
        globfree(&found);
    }
    return NULL;
}

static int count_mistakes_of_threads(void) {
    pthread_t threads[THREADS];
    int mistakes[THREADS] = {0}, total = 0;
    for (int i = 0; i < THREADS; i++)
        if (pthread_create(&threads[i], NULL, compute_and_remove, &mistakes[i]) != 0)
            _exit(EXIT_FAILURE);
    for (int i = 0; i < THREADS; i++) {
        pthread_join(threads[i], NULL);
        total += mistakes[i];
    }
    return total;
}

START_TEST(processes_and_threads_may_share_it)
{
    for (int i = 0; i < PROCESSES; i++)
        if (fork() == 0)
            _exit(count_mistakes_of_threads());
    for (int i = 0, status; i < PROCESSES; i++)
        ck_assert(wait(&status) > 0 && status == 0);
    for (int i = 0; i < KERNELS; i++)
        ck_assert_int_eq(compute(i), i);
    ck_assert_int_eq(count_files(ENTRIES "*"), KERNELS);
}
END_TEST

void add_tests(TCase *tests) {
    bool is_root = geteuid() == 0;
    tcase_add_checked_fixture(tests, enter_test_folder, remove_test_folder);
    tcase_add_checked_fixture(tests, NULL, free_kernel);
    tcase_add_test(tests, a_hit_runs_the_stored_code_and_counts_as_a_use);
    tcase_add_test(tests, the_flag_neither_reads_nor_writes);
    tcase_add_test(tests, a_hit_checks_a_requirement_that_reads_a_table);
    tcase_add_test(tests, a_hit_has_the_traits_of_a_miss_and_the_messages_of_the_present_compile);
    tcase_add_test(tests, only_kernels_of_machine_code_are_stored);
    tcase_add_loop_test(tests, the_environment_chooses_the_folder, 0, COUNT(places));
    tcase_add_test(tests, a_path_that_cannot_be_a_folder_does_no_harm);
    tcase_add_test(tests, it_is_private_whatever_the_umask);
    int ways = is_root ? WAYS_TO_EXPOSE : ANOTHER_OWNS;
    tcase_add_loop_test(tests, an_entry_that_others_could_write_is_replaced, 0, ways);
    tcase_add_loop_test(tests, a_folder_that_others_could_write_is_left_alone, 0, ways);
    tcase_add_test(tests, a_link_is_neither_followed_nor_written_through);
    tcase_add_loop_test(tests, a_fifo_or_a_folder_in_the_place_of_an_entry_is_a_miss, 0, 2);
    tcase_add_test(tests, any_changed_byte_is_noticed);
    tcase_add_loop_test(tests, an_entry_of_the_wrong_length_is_replaced, 0, 6);
    tcase_add_test(tests, an_entry_under_the_name_of_another_is_replaced);
    tcase_add_test(tests, a_read_only_folder_still_gives_hits);
    tcase_add_test(tests, a_limit_on_the_size_of_files_raises_no_signal);
    tcase_add_test(tests, processes_and_threads_may_share_it);
    if (is_root)
        tcase_add_test(tests, root_makes_no_folder_in_the_home_of_another);
    else
        puts("Not tested, since that needs root: files of another user");
    if (may_mount())
        tcase_add_test(tests, a_full_disk_leaves_nothing_behind);
    else
        puts("Not tested, since that needs the right to mount: a full disk");
}
