// What gdb and perf are told about loaded kernels.

#include "runtime/kernel.h"
#include "support/suite.h"

#include <elf.h>
#include <inttypes.h>
#include <pthread.h>
#include <sched/sch.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/stat.h>
#include <unistd.h>

// From the chapter "JIT Compilation Interface" of gdb's manual.
typedef struct CodeEntry {
    struct CodeEntry *next, *previous;
    const char *object;
    uint64_t size;
} CodeEntry;
typedef struct Descriptor {
    uint32_t version, action;
    CodeEntry *relevant, *first;
} Descriptor;
extern Descriptor descriptor __asm__("__jit_debug_descriptor");

static SchContext *context;
static SchSchedule *schedule;
static char map_path[64];

static void set_up(void) {
    const char algorithm[] = "f(x) = x\noutput f[N]", directives[] = "f.parallel(x)";
    context = sch_context_new();
    schedule = sch_schedule_new(sch_parse_algorithm(context, "test", algorithm, strlen(algorithm)));
    sch_parse_schedule(schedule, "test", directives, strlen(directives));
    snprintf(map_path, sizeof map_path, "/tmp/perf-%d.map", (int)getpid());
    unsetenv("SCHED_PERF_MAP");
}

static void tear_down(void) {
    sch_schedule_free(schedule);
    sch_context_free(context);
    remove(map_path);
}

static uint64_t entry_address(const SchKernel *kernel) {
    uint64_t address;
    ck_assert_ptr_nonnull(kernel);
    memcpy(&address, (const void *)&kernel->entry, sizeof address);
    return address;
}

static bool has_function_at(const CodeEntry *entry, uint64_t address) {
    const Elf64_Ehdr *header = (const void *)entry->object;
    const Elf64_Shdr *sections = (const void *)(entry->object + header->e_shoff);
    for (int i = 0; i < header->e_shnum; i++) {
        const Elf64_Sym *symbols = (const void *)(entry->object + sections[i].sh_offset);
        for (size_t j = 0;
             sections[i].sh_type == SHT_SYMTAB && j < sections[i].sh_size / sizeof *symbols; j++)
            if (ELF64_ST_TYPE(symbols[j].st_info) == STT_FUNC &&
                sections[symbols[j].st_shndx].sh_addr + symbols[j].st_value == address)
                return true;
    }
    return false;
}

enum { THREADS = 4, ROUNDS = 6 };

static void *load_and_free(void *last) {
    for (int i = 0; i < ROUNDS; i++) {
        SchKernel *kernel = sch_compile(schedule, NULL);
        sch_kernel_free(*(SchKernel **)last);
        *(SchKernel **)last = kernel;
    }
    return NULL;
}

START_TEST(debuggers_see_just_the_kernels_that_are_loaded)
{
    SchKernel *kernels[THREADS] = {0};
    pthread_t threads[THREADS];
    for (int i = 0; i < THREADS; i++)
        ck_assert_int_eq(pthread_create(&threads[i], NULL, load_and_free, (void *)&kernels[i]), 0);
    for (int i = 0; i < THREADS; i++)
        pthread_join(threads[i], NULL);
    for (int i = 0; i < THREADS; i++) {
        int entries = 0, matches = 0;
        for (const CodeEntry *entry = descriptor.first; entry; entry = entry->next) {
            ck_assert(!entry->next || entry->next->previous == entry);
            matches += has_function_at(entry, entry_address(kernels[i]));
            entries++;
        }
        ck_assert_int_eq(entries, THREADS - i);
        ck_assert_int_eq(matches, 1);
        sch_kernel_free(kernels[i]);
    }
    ck_assert_ptr_null(descriptor.first);
    ck_assert_int_ne(access(map_path, F_OK), 0);
}
END_TEST

START_TEST(the_perf_map_never_gives_an_address_two_names)
{
    setenv("SCHED_PERF_MAP", "1", 1);
    uint64_t addresses[2];
    for (int i = 0; i < 2; i++) {
        SchKernel *kernel = sch_compile(schedule, NULL);
        addresses[i] = entry_address(kernel);
        sch_kernel_free(kernel);
    }
    ck_assert_uint_ne(addresses[0], addresses[1]);
    FILE *map = fopen(map_path, "r");
    ck_assert_ptr_nonnull(map);
    int lines = 0, entries = 0;
    char name[100];
    for (uint64_t start, size;
         fscanf(map, "%" SCNx64 " %" SCNx64 " %99s", &start, &size, name) == 3; lines++)
        entries += size > 0 && (start == addresses[0] || start == addresses[1]);
    fclose(map);
    ck_assert_int_eq(lines, 4); // each has a parallel loop's body too
    ck_assert_int_eq(entries, 2);
}
END_TEST

START_TEST(a_perf_map_that_cannot_be_written_is_an_error)
{
    setenv("SCHED_PERF_MAP", "1", 1);
    ck_assert_int_eq(mkdir(map_path, 0700), 0);
    ck_assert_ptr_null(sch_compile(schedule, NULL));
    char expected[200];
    snprintf(expected, sizeof expected,
             "cannot write %s: Is a directory\n  help: unset SCHED_PERF_MAP", map_path);
    ck_assert_pstr_eq(sch_schedule_error(schedule), expected);
    ck_assert_ptr_null(descriptor.first);
}
END_TEST

void add_tests(TCase *tests) {
    tcase_add_checked_fixture(tests, set_up, tear_down);
    tcase_add_test(tests, debuggers_see_just_the_kernels_that_are_loaded);
    tcase_add_test(tests, the_perf_map_never_gives_an_address_two_names);
    tcase_add_test(tests, a_perf_map_that_cannot_be_written_is_an_error);
}
