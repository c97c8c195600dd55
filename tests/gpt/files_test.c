// The files that gpt writes: its logits, and its cache of converted weights.

#include "fixture.h"
#include "weights/weight_cache.h"

#include <glob.h>
#include <stdlib.h>

static const char program[] = BIN_DIR "/gpt";

#define SAVING_LOGITS(path)                                                                   \
    program, "--model", model_folder(), "--prompt", "The quick", "--tokens", "0", "--logits", \
        path, NULL

static Outcome save_logits(const char *name) {
    return run_program((const char *[]){SAVING_LOGITS(model_file(name))});
}

START_TEST(a_failed_write_leaves_the_old_logits)
{
    ck_assert_int_eq(save_logits("first.npy").status, 0); // fills the caches
    write_whole_file(model_file("old.npy"), (Text){"precious", 8});
    Outcome outcome = run_program((const char *[]){"/bin/sh", "-c", "ulimit -f 2 && exec \"$@\"",
                                                   "sh", SAVING_LOGITS(model_file("old.npy"))});
    assert_contains(outcome.messages, "old.npy': File too large");
    ck_assert_int_eq(outcome.status, 1);
    ck_assert_str_eq(read_whole_file(model_file("old.npy")).bytes, "precious");
    glob_t found;
    ck_assert_int_eq(glob(model_file(".sched-*"), 0, NULL, &found), GLOB_NOMATCH);
    globfree(&found);
}
END_TEST

START_TEST(logits_do_not_replace_the_model)
{
    Text before = read_whole_file(model_file("config.json"));
    Outcome outcome = save_logits("config.json");
    assert_contains(outcome.messages, "its name says .json, but the contents would be .npy");
    ck_assert_int_eq(outcome.status, 1);
    ck_assert_str_eq(read_whole_file(model_file("config.json")).bytes, before.bytes);
}
END_TEST

static void assert_same_file(const char *path, Text wanted) {
    Text found = read_whole_file(path);
    ck_assert_uint_eq(found.length, wanted.length);
    ck_assert(memcmp(found.bytes, wanted.bytes, wanted.length) == 0);
}

START_TEST(a_damaged_cache_is_rebuilt)
{
    ck_assert_int_eq(save_logits("right.npy").status, 0);
    char *path = image_path(model_file("weights"), model_folder(), "f32");
    Text whole = read_whole_file(path), damaged = read_whole_file(path);
    char *bytes = (char *)damaged.bytes;
    if (_i == 0)
        memset(bytes + damaged.length / 2, 0, 4096);
    else if (_i == 1)
        bytes[0] ^= 1;
    else
        memset(bytes, 0xFF, damaged.length - 16); // all but the trailer, padding included
    write_whole_file(path, damaged);

    assert_contains(save_logits("again.npy").messages, "converted");
    assert_same_file(model_file("again.npy"), read_whole_file(model_file("right.npy")));
    assert_same_file(path, whole);
    assert_contains(save_logits("again.npy").messages, "cached");
    free(path);
}
END_TEST

// The tiny model has too few pieces to share among threads.
START_TEST(any_number_of_threads_reads_and_checks_every_piece)
{
    enum { SIZE = (5 << 20) + 123, HALF = 1 << 20 };
    Image written, read;
    Error error;
    ck_assert(image_allocate(&written, SIZE, &error) && image_allocate(&read, SIZE, &error));
    for (size_t i = 0; i < SIZE; i++)
        written.bytes[i] = (char)(i % 251);
    const char *path = model_file("image");
    ck_assert(image_write(&written, path, 7, &error));
    ck_assert(image_read(&read, path, 7, _i));
    ck_assert(memcmp(read.bytes, written.bytes, SIZE) == 0);

    ck_assert(!image_map(&read, path, 8, _i) && image_map(&read, path, 7, _i) && read.is_mapped);
    const char *address = read.bytes;
    ck_assert(memcmp(address, written.bytes, SIZE) == 0);
    ck_assert(image_unmap(&read, _i, &error) && !read.is_mapped && read.bytes == address);
    ck_assert(memcmp(address, written.bytes, SIZE) == 0);

    Text file = read_whole_file(path);
    ((char *)file.bytes)[SIZE - 1] ^= 1;
    write_whole_file(path, file);
    ck_assert(!image_read(&read, path, 7, _i));
    ck_assert(!image_map(&read, path, 7, _i) && !read.is_mapped);
    ((char *)file.bytes)[SIZE - 1] ^= 1;
    // The same pieces in another order.
    memcpy((char *)file.bytes, written.bytes + HALF, HALF);
    memcpy((char *)file.bytes + HALF, written.bytes, HALF);
    write_whole_file(path, file);
    ck_assert(!image_read(&read, path, 7, _i));
    image_free(&written);
    image_free(&read);
}
END_TEST

void add_tests(TCase *tests) {
    use_tiny_model(tests);
    tcase_add_test(tests, a_failed_write_leaves_the_old_logits);
    tcase_add_test(tests, logits_do_not_replace_the_model);
    tcase_add_loop_test(tests, a_damaged_cache_is_rebuilt, 0, 3);
    tcase_add_loop_test(tests, any_number_of_threads_reads_and_checks_every_piece, 0, 10);
}
