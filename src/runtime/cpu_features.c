#include "runtime/cpu_features.h"

#include <stdbool.h>
#include <stddef.h>
#include <string.h>

static bool is_named(const char *feature, const char *name) {
    return strcspn(feature, ",") == strlen(name) && strncmp(feature, name, strlen(name)) == 0;
}

#ifdef __x86_64__

#include <cpuid.h>

enum { EAX, EBX, ECX, EDX };
// The registers that the system must save, as bits of XCR0.
enum { YMM_STATE = 0x06, ZMM_STATE = 0xE6 };

static const struct {
    const char *name;
    unsigned leaf, subleaf, word, bit, state;
} known[] = {
    {"sse2", 1, 0, EDX, 26, 0},
    {"ssse3", 1, 0, ECX, 9, 0},
    {"sse4.1", 1, 0, ECX, 19, 0},
    {"sse4.2", 1, 0, ECX, 20, 0},
    {"popcnt", 1, 0, ECX, 23, 0},
    {"movbe", 1, 0, ECX, 22, 0},
    {"lzcnt", 0x80000001, 0, ECX, 5, 0},
    {"bmi", 7, 0, EBX, 3, 0},
    {"bmi2", 7, 0, EBX, 8, 0},
    {"avx", 1, 0, ECX, 28, YMM_STATE},
    {"f16c", 1, 0, ECX, 29, YMM_STATE},
    {"fma", 1, 0, ECX, 12, YMM_STATE},
    {"avx2", 7, 0, EBX, 5, YMM_STATE},
    {"avxvnni", 7, 1, EAX, 4, YMM_STATE},
    {"avx512f", 7, 0, EBX, 16, ZMM_STATE},
    {"avx512dq", 7, 0, EBX, 17, ZMM_STATE},
    {"avx512cd", 7, 0, EBX, 28, ZMM_STATE},
    {"avx512bw", 7, 0, EBX, 30, ZMM_STATE},
    {"avx512vl", 7, 0, EBX, 31, ZMM_STATE},
    {"avx512vnni", 7, 0, ECX, 11, ZMM_STATE},
    {"avx512vbmi", 7, 0, ECX, 1, ZMM_STATE},
    {"avx512bf16", 7, 1, EAX, 5, ZMM_STATE},
};

static bool has_bit(unsigned leaf, unsigned subleaf, unsigned word, unsigned bit) {
    unsigned words[4] = {0};
    return __get_cpuid_count(leaf, subleaf, &words[EAX], &words[EBX], &words[ECX], &words[EDX]) &&
           words[word] >> bit & 1;
}

static bool saves_state(unsigned state) {
    enum { HAS_XGETBV = 27 };
    unsigned saved = 0;
    if (state && has_bit(1, 0, ECX, HAS_XGETBV))
        __asm__ volatile("xgetbv" : "=a"(saved) : "c"(0) : "edx");
    return (saved & state) == state;
}

static bool has_feature(const char *feature) {
    for (size_t i = 0; i < sizeof known / sizeof *known; i++)
        if (is_named(feature, known[i].name))
            return has_bit(known[i].leaf, known[i].subleaf, known[i].word, known[i].bit) &&
                   saves_state(known[i].state);
    return false;
}

#else

#include <sys/auxv.h>

static bool has_feature(const char *feature) {
    enum { DOT_PRODUCTS = 1 << 20 }; // HWCAP_ASIMDDP
    return is_named(feature, "neon") ||
           (is_named(feature, "dotprod") && getauxval(AT_HWCAP) & DOT_PRODUCTS);
}

#endif

const char *find_missing_feature(const char *features) {
    for (const char *at = strchr(features, '+'); at; at = strchr(at + 1, '+'))
        if (!has_feature(at + 1))
            return at + 1;
    return NULL;
}
