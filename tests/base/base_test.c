// Arenas, containers, strings and located messages.

#include "base/error.h"
#include "base/map.h"
#include "support/suite.h"

#include <stdalign.h>
#include <string.h>

static Arena arena;

static void finish(void) {
    arena_free(&arena);
}

START_TEST(memory_is_zeroed_aligned_and_separate)
{
    static const size_t sizes[] = {0, 1, 17, 4095, 4096, 3, 5 << 20, 100};
    char *blocks[COUNT(sizes)];
    for (int i = 0; i < COUNT(sizes); i++) {
        blocks[i] = NEW_ARRAY(&arena, char, sizes[i]);
        ck_assert(blocks[i] && (uintptr_t)blocks[i] % alignof(max_align_t) == 0);
        ck_assert(!sizes[i] || (!blocks[i][0] && !blocks[i][sizes[i] - 1]));
        memset(blocks[i], i, sizes[i]);
    }
    for (int i = 1; i < COUNT(sizes); i++)
        ck_assert(blocks[i][0] == i && blocks[i][sizes[i] - 1] == i);
}
END_TEST

static char releases[8];

static void release(void *name) {
    releases[strlen(releases)] = *(const char *)name;
}

static void ask_for_too_much(void *closure) {
    ++*(int *)closure;
    arena_defer(&arena, release, "a");
    arena_defer(&arena, release, "b");
    arena_allocate(&arena, SIZE_MAX / 4, 8);
    ++*(int *)closure;
}

START_TEST(a_failure_ends_the_work_and_sticks_until_the_arena_is_freed)
{
    int steps = 0;
    ck_assert(!attempt(&arena, ask_for_too_much, &steps));
    ck_assert(!attempt(&arena, ask_for_too_much, &steps));
    ck_assert_int_eq(steps, 1);
    ck_assert_ptr_eq(arena.error, out_of_memory);
    ck_assert_str_eq(releases, "");
    arena_free(&arena);
    ck_assert_str_eq(releases, "ba");
    ck_assert_ptr_null(arena.error);
}
END_TEST

START_TEST(lists_and_maps_keep_everything_as_they_grow)
{
    enum { ITEMS = 1000 };
    NameList names = {0};
    Map by_name = {0}, by_identity = {0};
    ck_assert(!map_get(&by_identity, &names) && !map_get_name(&by_name, "0"));
    for (int i = 0; i < ITEMS; i++) {
        APPEND(&arena, &names, format(&arena, "%d", i));
        map_put_name(&arena, &by_name, LAST(names), "replaced");
        map_put_name(&arena, &by_name, LAST(names), LAST(names));
        ck_assert(map_add(&arena, &by_identity, LAST(names)));
    }
    ck_assert(names.count == ITEMS && by_name.count == ITEMS);
    for (int i = 0; i < ITEMS; i++) {
        const char *twin = format(&arena, "%d", i);
        ck_assert_int_eq(find_name(names, twin), i);
        ck_assert_ptr_eq(map_get_name(&by_name, twin), names.items[i]);
        ck_assert(!map_get(&by_identity, twin) && !map_add(&arena, &by_identity, names.items[i]));
    }
    ck_assert_int_eq(find_name(names, "-1"), -1);
    names.count = 3;
    ck_assert_str_eq(join_names(&arena, names), "0, 1, 2");
    ck_assert_str_eq(join_names(&arena, (NameList){0}), "none");
}
END_TEST

START_TEST(a_caret_counts_characters_and_keeps_tabs)
{
    const Source text = {.name = "a.algo", .text = "first\n\t\xC3\xA9 = x\nlast"},
                 c_file = {.name = "a.c"};
    ck_assert_str_eq(locate(&arena, (Where){&text, 2, 6}, "bad\n  note: why"),
                     "a.algo:2:6: bad\n    \t\xC3\xA9 = x\n    \t    ^\n  note: why");
    ck_assert_str_eq(locate(&arena, (Where){&text, 9, 1}, "bad"), "a.algo:9:1: bad");
    ck_assert_str_eq(locate(&arena, (Where){&c_file, 7, 0}, "bad"), "a.c:7: bad");
    ck_assert_str_eq(locate(&arena, (Where){0}, "bad"), "bad");
}
END_TEST

START_TEST(a_long_line_is_cut_around_the_caret)
{
    const Source text = {.name = "a.algo", .text = format(&arena, "%0500dx%0500d", 0, 0)};
    ck_assert_str_eq(locate(&arena, (Where){&text, 1, 501}, "bad"),
                     format(&arena, "a.algo:1:501: bad\n    %0100dx%099d\n    %101s", 0, 0, "^"));
}
END_TEST

void add_tests(TCase *tests) {
    tcase_add_checked_fixture(tests, NULL, finish);
    tcase_add_test(tests, memory_is_zeroed_aligned_and_separate);
    tcase_add_test(tests, a_failure_ends_the_work_and_sticks_until_the_arena_is_freed);
    tcase_add_test(tests, lists_and_maps_keep_everything_as_they_grow);
    tcase_add_test(tests, a_caret_counts_characters_and_keeps_tabs);
    tcase_add_test(tests, a_long_line_is_cut_around_the_caret);
}
