// Formulas: statements of the text form, added to a context from C.
//
//     sch_formula(c, "input x: f32[T, D]");
//     SchFunc y = sch_formula(c, "y%d(t, d) = %s(t, d) * %g", layer, previous, scale);

#ifndef SCH_FORMULA_H
#define SCH_FORMULA_H

#include <sched/algorithm.h>

#ifdef __cplusplus
extern "C" {
#endif

typedef enum SchFormulaKind {
    SCH_FORMULA_NAME = 1,
    SCH_FORMULA_FUNC,
    SCH_FORMULA_VALUE, // a number, a SchExpr or a SchVar
} SchFormulaKind;

// Only the member for its kind is set.
typedef struct SchFormulaArgument {
    SchFormulaKind kind;
    const char *name;
    SchFunc func;
    SchOperand value;
} SchFormulaArgument;

// Adds the statement, or one for each line. A name in it means the latest thing of that name in the
// context, however that was made. Returns the Func or buffer that the last statement declares or
// defines; for a param, let or size, which sch_find_scalar gives, and for a def, a null handle.
//
//     %s   a SchFunc, SchExpr or SchVar; or a string that is a name or part of one, and no keyword
//     %d   an integer
//     %g   a float, with all its digits
//     %%   the remainder operator, as is a % before a space
SCH_API SchFunc sch_formula_fn(SchWhere where, SchContext *context, const char *pattern,
                               const SchFormulaArgument *arguments, int count);
#define sch_formula(context, ...)                   \
    sch_formula_fn(                                 \
        SCH_HERE, context, SCH_FIRST_(__VA_ARGS__), \
        SCH_REST_(SchFormulaArgument, SCH_ARGUMENT_, sch_name_argument_(NULL), __VA_ARGS__))

// clang-format off
static inline SchFormulaArgument sch_name_argument_(const char *name) {
    SchFormulaArgument argument = {SCH_FORMULA_NAME, name, {NULL}, {SCH_OPERAND_NONE, {NULL}}};
    return argument;
}
static inline SchFormulaArgument sch_func_argument_(SchFunc func) {
    SchFormulaArgument argument = {SCH_FORMULA_FUNC, NULL, func, {SCH_OPERAND_NONE, {NULL}}};
    return argument;
}
static inline SchFormulaArgument sch_value_argument_(SchOperand value) {
    SchFormulaArgument argument = {SCH_FORMULA_VALUE, NULL, {NULL}, value};
    return argument;
}

#ifdef __cplusplus
}

static inline SchFormulaArgument sch_argument_(const char *x) { return sch_name_argument_(x); }
static inline SchFormulaArgument sch_argument_(char *x) { return sch_name_argument_(x); }
static inline SchFormulaArgument sch_argument_(SchFunc x) { return sch_func_argument_(x); }
template <class T> static inline SchFormulaArgument sch_argument_(T x) {
    return sch_value_argument_(sch_operand_(x));
}
#define SCH_ARGUMENT_(x) sch_argument_(x)

#else

#define SCH_VALUE_ARGUMENT_(name, type, convert) \
    static inline SchFormulaArgument name(type x) { return sch_value_argument_(convert(x)); }
SCH_VALUE_ARGUMENT_(sch_expr_argument_, SchExpr, sch_from_expr_)
SCH_VALUE_ARGUMENT_(sch_var_argument_, SchVar, sch_from_var_)
SCH_VALUE_ARGUMENT_(sch_int_argument_, int64_t, sch_from_int_)
SCH_VALUE_ARGUMENT_(sch_uint_argument_, uint64_t, sch_from_uint_)
SCH_VALUE_ARGUMENT_(sch_float_argument_, double, sch_from_float_)
#define SCH_ARGUMENT_CASES_(v)                                                           \
    char *: sch_name_argument_, const char *: sch_name_argument_,                        \
    SchFunc: sch_func_argument_, SchExpr: sch_expr_argument_, SchVar: sch_var_argument_, \
    SchOperand: sch_value_argument_, unsigned long: sch_uint_argument_,                  \
    unsigned long long: sch_uint_argument_,                                              \
    default: __builtin_choose_expr(SCH_IS_FLOAT_(v), sch_float_argument_, sch_int_argument_)
#define SCH_ARGUMENT_(x) SCH_CONVERT_(x, SCH_ARGUMENT_CASES_)

#endif
// clang-format on

#endif
