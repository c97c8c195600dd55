// Which names a generated C function may have.

#include "base/error.h"
#include "compile/c_header.h"

#include <dlfcn.h>

// Of C23, C++23 and GNU C, each with a space on both sides.
static const char keywords[] =
    " alignas alignof and and_eq asm auto bitand bitor bool break case catch char class co_await"
    " co_return co_yield compl concept const const_cast consteval constexpr constinit continue"
    " decltype default delete do double dynamic_cast else enum explicit export extern false float"
    " for friend goto if inline int long mutable namespace new noexcept not not_eq nullptr operator"
    " or or_eq private protected public register reinterpret_cast requires restrict return short"
    " signed sizeof static static_assert static_cast struct switch template this thread_local throw"
    " true try typedef typeid typename typeof typeof_unqual union unsigned using virtual void"
    " volatile while xor xor_eq ";

// What compilers and standard headers define, but the shared C library has no symbol for.
static const char standard_names[] =
    " main std linux unix NULL EOF I offsetof unreachable assert errno alloca atexit at_quick_exit"
    " pthread_atfork complex imaginary noreturn strdupa strndupa va_list va_start va_arg va_copy"
    " va_end FILE isfinite isnormal signbit fpclassify ";

static bool starts_with(const char *text, const char *start) {
    return strncmp(text, start, strlen(start)) == 0;
}

static bool ends_with(const char *text, const char *end) {
    return strlen(text) >= strlen(end) && strcmp(text + strlen(text) - strlen(end), end) == 0;
}

// Such as INT8_MAX and UINT64_C.
static bool is_like_a_limit(const char *name) {
    return !name[strspn(name, "ABCDEFGHIJKLMNOPQRSTUVWXYZ_0123456789")] &&
           (ends_with(name, "_MAX") || ends_with(name, "_MIN") || ends_with(name, "_WIDTH") ||
            ends_with(name, "_C"));
}

// An object that defined `exp` or `free` would replace it for the whole program. A search of libm
// goes on into libc.
static bool is_in_c_library(const char *name) {
    void *library = dlopen("libm.so.6", RTLD_LAZY);
    bool is_found = library && dlsym(library, name);
    if (library)
        dlclose(library);
    return is_found;
}

static const char *find_objection(Arena *arena, const char *name) {
    static const char word_characters[] =
        "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ_0123456789";
    const char *spaced = format(arena, " %s ", name);
    if (!*name || name[strspn(name, word_characters)] || (*name >= '0' && *name <= '9'))
        return "a name is letters, digits and underscores, and does not start with a digit";
    if (strstr(keywords, spaced))
        return "it is a keyword of C or C++";
    if (*name == '_' || ends_with(name, "_t") || is_like_a_limit(name))
        return "names of that form belong to the compiler and the C library";
    if (strcmp(name, "sch") == 0 || starts_with(name, "sch_") || starts_with(name, "SCH_") ||
        (starts_with(name, "Sch") && name[3] >= 'A' && name[3] <= 'Z'))
        return "names of that form belong to libsched";
    if (strstr(standard_names, spaced) || is_in_c_library(name))
        return "it already has a meaning in C programs";
    return NULL;
}

void check_function_name(Arena *arena, const char *name) {
    if (!name)
        fail_as(arena, SCH_ERROR_OPTIONS, "the name of the function is NULL");
    const char *objection = find_objection(arena, name);
    if (objection)
        fail_as(arena, SCH_ERROR_OPTIONS,
                "'%s' cannot name a C function\n  note: %s\n"
                "  help: choose another name; in schedc, with --function",
                name, objection);
}
