// Handles, and the machinery under the builder macros.
//
// What you free is a pointer. Everything else is a one-word handle that its context or schedule
// owns. Each macro `sch_x` takes handles and C literals alike, evaluates each argument once and
// records the caller's file and line. Under it is a plain function, usually `sch_x_fn`, for other
// languages to bind. Names that end in an underscore are private.

#ifndef SCH_HANDLES_H
#define SCH_HANDLES_H

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>
#include <string.h>

#define SCH_API __attribute__((visibility("default")))

#ifdef __cplusplus
#include <initializer_list>
#include <type_traits>
extern "C" {
#endif

typedef struct SchContext SchContext;
typedef struct SchSchedule SchSchedule;

// clang-format off
typedef struct SchExpr { const void *id; } SchExpr;
typedef struct SchVar { const void *id; } SchVar;
typedef struct SchWindow { const void *id; } SchWindow;
typedef struct SchFunc { void *id; } SchFunc;
typedef struct SchPipeline { void *id; } SchPipeline;
typedef struct SchStage { const void *id; } SchStage;
// clang-format on

// A place in the caller's source, for error messages. `file` is copied and may be NULL; lines and
// columns count from 1, and 0 means unknown.
typedef struct SchWhere {
    const char *file;
    int32_t line, column;
} SchWhere;

// Later releases may add kinds.
typedef enum SchErrorKind {
    SCH_ERROR_NONE = 0,
    SCH_ERROR_ALGORITHM, // its text, or a builder call
    SCH_ERROR_SCHEDULE,  // its text, or a directive that is refused
    SCH_ERROR_OPTIONS,   // the target, a setting or another option
    SCH_ERROR_FILE,      // one cannot be read or written
    SCH_ERROR_MEMORY,
    SCH_ERROR_INTERNAL, // a fault of libsched's own
} SchErrorKind;

// An error in parts. Its strings last as long as the context or schedule that has it.
typedef struct SchError {
    SchErrorKind kind;
    const char *message; // the whole text, which begins with the place
    SchWhere where;      // zero if it has none
} SchError;

typedef enum SchOperandKind {
    SCH_OPERAND_NONE,   // an optional argument that was left out
    SCH_OPERAND_HANDLE, // the `id` of a SchExpr, SchVar or SchWindow
    SCH_OPERAND_INT,
    SCH_OPERAND_UINT,
    SCH_OPERAND_FLOAT,
} SchOperandKind;

// A handle or an untyped literal.
typedef struct SchOperand {
    SchOperandKind kind;
    union {
        const void *handle;
        int64_t int_value;
        uint64_t uint_value;
        double float_value;
    } as;
} SchOperand;

// The names that they were made with. A null handle gives NULL.
SCH_API const char *sch_var_name(SchVar var);
SCH_API const char *sch_func_name(SchFunc func);

// clang-format off
#define SCH_CONVERTER_(name, type, tag, member, value) \
    static inline SchOperand name(type x) {            \
        SchOperand operand = {tag, {NULL}};            \
        operand.as.member = value;                     \
        return operand;                                \
    }
SCH_CONVERTER_(sch_from_expr_, SchExpr, SCH_OPERAND_HANDLE, handle, x.id)
SCH_CONVERTER_(sch_from_var_, SchVar, SCH_OPERAND_HANDLE, handle, x.id)
SCH_CONVERTER_(sch_from_window_, SchWindow, SCH_OPERAND_HANDLE, handle, x.id)
SCH_CONVERTER_(sch_from_int_, int64_t, SCH_OPERAND_INT, int_value, x)
SCH_CONVERTER_(sch_from_uint_, uint64_t, SCH_OPERAND_UINT, uint_value, x)
SCH_CONVERTER_(sch_from_float_, double, SCH_OPERAND_FLOAT, float_value, x)
static inline SchOperand sch_from_operand_(SchOperand x) { return x; }
static inline const char *sch_from_name_(const char *name) { return name; }
static inline SchOperand sch_none_(void) {
    SchOperand none = {SCH_OPERAND_NONE, {NULL}};
    return none;
}
static inline SchFunc sch_no_func_(void) {
    SchFunc none = {NULL};
    return none;
}
static inline SchWhere sch_where_(const char *file, int32_t line) {
    SchWhere where = {file, line, 0};
    return where;
}

// True for every floating type that the compiler has, such as _Float16.
#define SCH_IS_FLOAT_(x) (__builtin_classify_type(x) == __builtin_classify_type(0.0))

#ifdef __cplusplus
}

static inline SchOperand sch_operand_(SchExpr x) { return sch_from_expr_(x); }
static inline SchOperand sch_operand_(SchVar x) { return sch_from_var_(x); }
static inline SchOperand sch_operand_(SchWindow x) { return sch_from_window_(x); }
static inline SchOperand sch_operand_(SchOperand x) { return x; }
template <class T> static inline SchOperand sch_operand_(T x) {
    return SCH_IS_FLOAT_(x)             ? sch_from_float_(static_cast<double>(x))
           : std::is_unsigned<T>::value ? sch_from_uint_(static_cast<uint64_t>(x))
                                        : sch_from_int_(static_cast<int64_t>(x));
}
static inline const char *sch_name_(const char *name) { return name; }
static inline const char *sch_name_(SchVar var) { return sch_var_name(var); }
static inline const char *sch_name_(SchFunc func) { return sch_func_name(func); }

#define SCH_OPERAND(x) sch_operand_(x)
#define SCH_NAME_(x) sch_name_(x)
#define SCH_ARRAY_(type, ...) (std::initializer_list<type>{__VA_ARGS__}.begin())

#else

// The argument is named once, in the declaration of a variable: naming it in both halves of a
// _Generic would double the expansion at each level of nesting.
#define SCH_CONVERT_(x, cases) SCH_CONVERT_AS_(SCH_JOIN_(sch_value_, __COUNTER__), x, cases)
#define SCH_CONVERT_AS_(v, x, cases) __extension__({ __auto_type v = (x); _Generic(v, cases(v))(v); })
#define SCH_OPERAND_CASES_(v)                                                           \
    SchExpr: sch_from_expr_, SchVar: sch_from_var_, SchWindow: sch_from_window_,        \
    SchOperand: sch_from_operand_, unsigned long: sch_from_uint_,                       \
    unsigned long long: sch_from_uint_,                                                 \
    default: __builtin_choose_expr(SCH_IS_FLOAT_(v), sch_from_float_, sch_from_int_)
#define SCH_NAME_CASES_(v) SchVar: sch_var_name, SchFunc: sch_func_name, default: sch_from_name_

// Makes a SchOperand of a handle or a C number, for the arrays that the plain functions take.
#define SCH_OPERAND(x) SCH_CONVERT_(x, SCH_OPERAND_CASES_)
#define SCH_NAME_(x) SCH_CONVERT_(x, SCH_NAME_CASES_)
#define SCH_ARRAY_(type, ...) ((type const[]){__VA_ARGS__})

#endif

// The caller's file and line.
#define SCH_HERE sch_where_(__FILE__, __LINE__)

#define SCH_JOIN_(a, b) SCH_JOIN_NOW_(a, b)
#define SCH_JOIN_NOW_(a, b) a##b
#define SCH_FIRST_(...) SCH_PICK_FIRST_(__VA_ARGS__, ~)
#define SCH_PICK_FIRST_(a, ...) a
#define SCH_SECOND_OR_(fallback, ...) SCH_PICK_SECOND_(__VA_ARGS__, fallback, ~)
#define SCH_PICK_SECOND_(a, b, ...) b
#define SCH_INT64_(x) ((int64_t)(x))
#define SCH_SAME_(x) (x)

// C11 has no empty variadic list, so a list that may be empty starts one argument early. These
// expand to `array, count` of the arguments after that first one.
#define SCH_REST_(type, convert, end, ...)                                                       \
    SCH_ARRAY_(type, SCH_JOIN_(SCH_JOIN_(SCH_EACH_, SCH_COUNT_REST_(__VA_ARGS__)), _)(convert,   \
                                                                          __VA_ARGS__, ~) end),  \
    SCH_COUNT_REST_(__VA_ARGS__)
#define SCH_OPERANDS_(...) SCH_REST_(SchOperand, SCH_OPERAND, sch_none_(), __VA_ARGS__)
#define SCH_NAMES_(...) SCH_REST_(const char *, SCH_NAME_, NULL, __VA_ARGS__)
#define SCH_VARS_(...) SCH_REST_(SchVar, SCH_SAME_, {NULL}, __VA_ARGS__)
#define SCH_INTEGERS_(...) SCH_REST_(int64_t, SCH_INT64_, 0, __VA_ARGS__)

#define SCH_COUNT_REST_(...) SCH_PICK_COUNT_(__VA_ARGS__, \
    24, 23, 22, 21, 20, 19, 18, 17, 16, 15, 14, 13, 12, 11, 10, 9, 8, 7, 6, 5, 4, 3, 2, 1, 0, ~)
#define SCH_PICK_COUNT_(_0, _1, _2, _3, _4, _5, _6, _7, _8, _9, _10, _11, _12, _13, _14, \
    _15, _16, _17, _18, _19, _20, _21, _22, _23, _24, count, ...) count
#define SCH_EACH_0_(f, skip, ...)
#define SCH_EACH_1_(f, skip, x, ...) f(x), SCH_EACH_0_(f, skip, __VA_ARGS__)
#define SCH_EACH_2_(f, skip, x, ...) f(x), SCH_EACH_1_(f, skip, __VA_ARGS__)
#define SCH_EACH_3_(f, skip, x, ...) f(x), SCH_EACH_2_(f, skip, __VA_ARGS__)
#define SCH_EACH_4_(f, skip, x, ...) f(x), SCH_EACH_3_(f, skip, __VA_ARGS__)
#define SCH_EACH_5_(f, skip, x, ...) f(x), SCH_EACH_4_(f, skip, __VA_ARGS__)
#define SCH_EACH_6_(f, skip, x, ...) f(x), SCH_EACH_5_(f, skip, __VA_ARGS__)
#define SCH_EACH_7_(f, skip, x, ...) f(x), SCH_EACH_6_(f, skip, __VA_ARGS__)
#define SCH_EACH_8_(f, skip, x, ...) f(x), SCH_EACH_7_(f, skip, __VA_ARGS__)
#define SCH_EACH_9_(f, skip, x, ...) f(x), SCH_EACH_8_(f, skip, __VA_ARGS__)
#define SCH_EACH_10_(f, skip, x, ...) f(x), SCH_EACH_9_(f, skip, __VA_ARGS__)
#define SCH_EACH_11_(f, skip, x, ...) f(x), SCH_EACH_10_(f, skip, __VA_ARGS__)
#define SCH_EACH_12_(f, skip, x, ...) f(x), SCH_EACH_11_(f, skip, __VA_ARGS__)
#define SCH_EACH_13_(f, skip, x, ...) f(x), SCH_EACH_12_(f, skip, __VA_ARGS__)
#define SCH_EACH_14_(f, skip, x, ...) f(x), SCH_EACH_13_(f, skip, __VA_ARGS__)
#define SCH_EACH_15_(f, skip, x, ...) f(x), SCH_EACH_14_(f, skip, __VA_ARGS__)
#define SCH_EACH_16_(f, skip, x, ...) f(x), SCH_EACH_15_(f, skip, __VA_ARGS__)
#define SCH_EACH_17_(f, skip, x, ...) f(x), SCH_EACH_16_(f, skip, __VA_ARGS__)
#define SCH_EACH_18_(f, skip, x, ...) f(x), SCH_EACH_17_(f, skip, __VA_ARGS__)
#define SCH_EACH_19_(f, skip, x, ...) f(x), SCH_EACH_18_(f, skip, __VA_ARGS__)
#define SCH_EACH_20_(f, skip, x, ...) f(x), SCH_EACH_19_(f, skip, __VA_ARGS__)
#define SCH_EACH_21_(f, skip, x, ...) f(x), SCH_EACH_20_(f, skip, __VA_ARGS__)
#define SCH_EACH_22_(f, skip, x, ...) f(x), SCH_EACH_21_(f, skip, __VA_ARGS__)
#define SCH_EACH_23_(f, skip, x, ...) f(x), SCH_EACH_22_(f, skip, __VA_ARGS__)
#define SCH_EACH_24_(f, skip, x, ...) f(x), SCH_EACH_23_(f, skip, __VA_ARGS__)
// clang-format on

#endif
