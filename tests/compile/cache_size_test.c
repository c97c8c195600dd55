// The disk cache stays within its capacity, by removing only its own files, the oldest first.

#include "base/arena.h"
#include "compile/cache_fixture.h"
#include "compile/cache_folder.h"
#include "compile/disk_cache.h"

// Of 64 blocks, a trim keeps 56.
enum { BLOCK = 4096, CAPACITY = 64 * BLOCK, KEPT = 56, HOUR = 3600 };

static int folder;

static void enter_cache(void) {
    folder = open_cache_folder(true);
    ck_assert_int_ge(folder, 0);
    ck_assert_int_eq(fchdir(folder), 0);
    setenv("SCHED_CACHE_DIR", ".", 1);
}

static Digest key(int number) {
    return (Digest){0, (uint64_t)number};
}

static void make_file(const char *name, off_t size, int age) {
    int file = creat(name, 0600);
    ck_assert(file >= 0 && ftruncate(file, size) == 0 && close(file) == 0);
    set_age(name, age);
}

static bool exists(const char *name) {
    return lstat(name, &(struct stat){0}) == 0;
}

static bool has_entry(int number) {
    return exists(entry_name(key(number)).text);
}

START_TEST(it_never_passes_its_capacity_and_keeps_what_is_used)
{
    enum { STORES = 300 };
    int trims = 0;
    for (int i = 0, before = 0; i < STORES; i++) {
        ck_assert(make_room(folder, CAPACITY, BLOCK));
        make_file(entry_name(key(i)).text, BLOCK, STORES - i);
        set_age(entry_name(key(0)).text, 0);
        int count = count_files("*.sch-kernel");
        ck_assert_int_le(count, CAPACITY / BLOCK);
        trims += count <= before;
        before = count;
    }
    for (int i = STORES - KEPT; i < STORES; i++)
        ck_assert(has_entry(i));
    ck_assert(has_entry(0));
    ck_assert_int_le(trims, STORES / 8);
}
END_TEST

START_TEST(an_entry_that_would_push_out_too_much_is_not_kept)
{
    ck_assert(make_room(folder, CAPACITY, CAPACITY / 8));
    ck_assert(!make_room(folder, CAPACITY, CAPACITY / 8 + 1));
}
END_TEST

START_TEST(abandoned_temporary_files_go_and_those_in_use_stay)
{
    FileName abandoned = temporary_name(key(1)), in_use = temporary_name(key(2));
    make_file(abandoned.text, 1, 2 * HOUR);
    make_file(in_use.text, CAPACITY, 10);
    ck_assert(make_room(folder, CAPACITY, 1));
    ck_assert(!exists(abandoned.text) && exists(in_use.text));
}
END_TEST

START_TEST(other_files_are_neither_removed_nor_counted)
{
    static const char *const names[] = {
        "notes.txt", "0123456789abcdef0123456789abcdef", "0123456789abcdef.sch-kernel",
        "0123456789abcdef0123456789abcdef.sch-kernel.bak",
        "0123456789abcdef0123456789abcdef.sch-kernel.0123456789abcdef~"};
    for (int i = 0; i < COUNT(names); i++)
        make_file(names[i], CAPACITY, 100 * HOUR);
    ck_assert_int_eq(symlink(names[0], entry_name(key(1)).text), 0);
    ck_assert_int_eq(mkdir(entry_name(key(2)).text, 0700), 0);
    make_file(entry_name(key(3)).text, CAPACITY, 100 * HOUR);
    bool is_given_away = chown(entry_name(key(3)).text, NOBODY, NOBODY) == 0 && geteuid() != NOBODY;
    make_file(entry_name(key(4)).text, CAPACITY, HOUR);
    make_file(entry_name(key(5)).text, BLOCK, 0);

    ck_assert(make_room(folder, CAPACITY, 1));
    for (int i = 0; i < COUNT(names); i++)
        ck_assert(exists(names[i]));
    ck_assert(has_entry(1) && has_entry(2) && has_entry(3) == is_given_away);
    ck_assert(!has_entry(4) && has_entry(5));
}
END_TEST

// The files are sparse, so they take no room.
START_TEST(storing_trims_to_the_real_capacity_and_a_hit_never_does)
{
    Compiled compiled = {.parts = {&(Part){"symbol", {"code", 4}}, 1, 1}};
    write_to_cache(key(0), &compiled);
    for (int i = 1; i <= 4; i++)
        make_file(entry_name(key(i)).text, CACHE_CAPACITY / 4, i * HOUR);
    ck_assert_int_eq(unlink("sch-tally"), 0);

    Arena arena = {0};
    ck_assert(read_from_cache(&arena, key(0), &compiled));
    ck_assert(has_entry(4));
    write_to_cache(key(5), &compiled);
    arena_free(&arena);
    for (int i = 0; i <= 5; i++)
        ck_assert_int_eq(has_entry(i), i != 4);
}
END_TEST

void add_tests(TCase *tests) {
    tcase_add_checked_fixture(tests, enter_test_folder, remove_test_folder);
    tcase_add_checked_fixture(tests, enter_cache, NULL);
    tcase_add_test(tests, it_never_passes_its_capacity_and_keeps_what_is_used);
    tcase_add_test(tests, an_entry_that_would_push_out_too_much_is_not_kept);
    tcase_add_test(tests, abandoned_temporary_files_go_and_those_in_use_stay);
    tcase_add_test(tests, other_files_are_neither_removed_nor_counted);
    tcase_add_test(tests, storing_trims_to_the_real_capacity_and_a_hit_never_does);
}
