#include "values/operators.h"

#include <math.h>

enum {
    BOOLS = TAKES_BOOL,
    INTEGERS = TAKES_INTEGER,
    FLOATS = TAKES_FLOAT,
    NUMBERS = INTEGERS | FLOATS,
    BITS = BOOLS | INTEGERS,
    ANY = BOOLS | NUMBERS,
};

#define OTHER OPERATOR_OTHER
#define WRAPPING OPERATOR_WRAPPING
#define COMPARISON OPERATOR_COMPARISON
#define ROUNDING OPERATOR_ROUNDING
#define MATH OPERATOR_MATH
#define COMPOSITE(spelling, operands, takes, source) \
    {spelling, operands, 0, takes, source, OP_CONSTANT, OPERATOR_COMPOSITE, NULL, NULL}

// Constants, symbols, loads and conversions have empty rows.
// clang-format off
const Operator operators[] = {
    [OP_SUM] =     {"",        0, 9,  0,        0,           OP_SUM,     OTHER,      NULL, NULL},
    [OP_NEG] =     {"-",       1, 11, NUMBERS,  SCH_NEG,     OP_NEG,     WRAPPING,   NULL, NULL},
    [OP_NOT] =     {"!",       1, 11, BOOLS,    SCH_NOT,     OP_NOT,     OTHER,      NULL, NULL},
    [OP_MUL] =     {"*",       2, 10, NUMBERS,  SCH_MUL,     OP_MUL,     WRAPPING,   NULL, NULL},
    [OP_DIV] =     {"/",       2, 10, NUMBERS,  SCH_DIV,     OP_DIV,     OTHER,      NULL, NULL},
    [OP_MOD] =     {"%",       2, 10, INTEGERS, SCH_MOD,     OP_MOD,     OTHER,      NULL, NULL},
    [OP_ADD] =     {"+",       2, 9,  NUMBERS,  SCH_ADD,     OP_ADD,     WRAPPING,   NULL, NULL},
    [OP_SUB] =     {"-",       2, 9,  NUMBERS,  SCH_SUB,     OP_SUB,     WRAPPING,   NULL, NULL},
    [OP_SHL] =     {"<<",      2, 8,  INTEGERS, SCH_SHL,     OP_SHL,     OTHER,      NULL, NULL},
    [OP_SHR] =     {">>",      2, 8,  INTEGERS, SCH_SHR,     OP_SHR,     OTHER,      NULL, NULL},
    [OP_LT] =      {"<",       2, 7,  ANY,      SCH_LT,      OP_LT,      COMPARISON, NULL, NULL},
    [OP_LE] =      {"<=",      2, 7,  ANY,      SCH_LE,      OP_LE,      COMPARISON, NULL, NULL},
    [OP_EQ] =      {"==",      2, 6,  ANY,      SCH_EQ,      OP_EQ,      COMPARISON, NULL, NULL},
    [OP_NE] =      {"!=",      2, 6,  ANY,      SCH_NE,      OP_NE,      COMPARISON, NULL, NULL},
    [OP_AND] =     {"&",       2, 5,  BITS,     SCH_BIT_AND, OP_AND,     OTHER,      NULL, NULL},
    [OP_XOR] =     {"^",       2, 4,  BITS,     SCH_BIT_XOR, OP_XOR,     OTHER,      NULL, NULL},
    [OP_OR] =      {"|",       2, 3,  BITS,     SCH_BIT_OR,  OP_OR,      OTHER,      NULL, NULL},
    [OP_SELECT] =  {"select",  3, 0,  ANY,      SCH_SELECT,  OP_SELECT,  OTHER,      NULL, NULL},
    [OP_MIN] =     {"min",     2, 0,  ANY,      SCH_MIN,     OP_MIN,     OTHER,      NULL, NULL},
    [OP_MAX] =     {"max",     2, 0,  ANY,      SCH_MAX,     OP_MAX,     OTHER,      NULL, NULL},
    [OP_CHECKED] = {"checked", 3, 0,  INTEGERS, SCH_CHECKED, OP_CHECKED, OTHER,      NULL, NULL},
    [OP_ABS] =     {"abs",     1, 0,  NUMBERS,  SCH_ABS,     OP_ABS,     OTHER,      NULL, NULL},
    [OP_FLOOR] =   {"floor",   1, 0,  FLOATS,   SCH_FLOOR,   OP_FLOOR,   ROUNDING,   floor, NULL},
    [OP_CEIL] =    {"ceil",    1, 0,  FLOATS,   SCH_CEIL,    OP_CEIL,    ROUNDING,   ceil, NULL},
    [OP_ROUND] =   {"round",   1, 0,  FLOATS,   SCH_ROUND,   OP_ROUND,   ROUNDING,   rint, NULL},
    [OP_TRUNC] =   {"trunc",   1, 0,  FLOATS,   SCH_TRUNC,   OP_TRUNC,   ROUNDING,   trunc, NULL},
    [OP_SQRT] =    {"sqrt",    1, 0,  FLOATS,   SCH_SQRT,    OP_SQRT,    OTHER,      sqrt, NULL},
    [OP_FMA] =     {"fma",     3, 0,  FLOATS,   SCH_FMA,     OP_FMA,     OTHER,      NULL, NULL},
    [OP_EXP] =     {"exp",     1, 0,  FLOATS,   SCH_EXP,     OP_EXP,     MATH,       exp, NULL},
    [OP_LOG] =     {"log",     1, 0,  FLOATS,   SCH_LOG,     OP_LOG,     MATH,       log, NULL},
    [OP_LOG2] =    {"log2",    1, 0,  FLOATS,   SCH_LOG2,    OP_LOG2,    MATH,       log2, NULL},
    [OP_TANH] =    {"tanh",    1, 0,  FLOATS,   SCH_TANH,    OP_TANH,    MATH,       tanh, NULL},
    [OP_ERF] =     {"erf",     1, 0,  FLOATS,   SCH_ERF,     OP_ERF,     MATH,       erf, NULL},
    [OP_SIN] =     {"sin",     1, 0,  FLOATS,   SCH_SIN,     OP_SIN,     MATH,       sin, NULL},
    [OP_COS] =     {"cos",     1, 0,  FLOATS,   SCH_COS,     OP_COS,     MATH,       cos, NULL},
    [OP_POW] =     {"pow",     2, 0,  FLOATS,   SCH_POW,     OP_POW,     MATH,       NULL, pow},
    [OP_TAN] =     {"tan",     1, 0,  FLOATS,   SCH_TAN,     OP_TAN,     MATH,       tan, NULL},
    [OP_ASIN] =    {"asin",    1, 0,  FLOATS,   SCH_ASIN,    OP_ASIN,    MATH,       asin, NULL},
    [OP_ACOS] =    {"acos",    1, 0,  FLOATS,   SCH_ACOS,    OP_ACOS,    MATH,       acos, NULL},
    [OP_ATAN] =    {"atan",    1, 0,  FLOATS,   SCH_ATAN,    OP_ATAN,    MATH,       atan, NULL},
    [OP_ATAN2] =   {"atan2",   2, 0,  FLOATS,   SCH_ATAN2,   OP_ATAN2,   MATH,       NULL, atan2},
    [OP_SINH] =    {"sinh",    1, 0,  FLOATS,   SCH_SINH,    OP_SINH,    MATH,       sinh, NULL},
    [OP_COSH] =    {"cosh",    1, 0,  FLOATS,   SCH_COSH,    OP_COSH,    MATH,       cosh, NULL},
    [OP_EXP2] =    {"exp2",    1, 0,  FLOATS,   SCH_EXP2,    OP_EXP2,    MATH,       exp2, NULL},
    [OP_LOG1P] =   {"log1p",   1, 0,  FLOATS,   SCH_LOG1P,   OP_LOG1P,   MATH,       log1p, NULL},
    [OP_EXPM1] =   {"expm1",   1, 0,  FLOATS,   SCH_EXPM1,   OP_EXPM1,   MATH,       expm1, NULL},
    [OP_POPCOUNT] = {"popcount", 1, 0, INTEGERS, SCH_POPCOUNT, OP_POPCOUNT, OTHER,    NULL, NULL},
    [OP_CLZ] =     {"clz",     1, 0,  INTEGERS, SCH_CLZ,     OP_CLZ,     OTHER,      NULL, NULL},
    [OP_CTZ] =     {"ctz",     1, 0,  INTEGERS, SCH_CTZ,     OP_CTZ,     OTHER,      NULL, NULL},
    [OP_TRACE] =   {"print",   1, 0,  ANY,      SCH_PRINT,   OP_TRACE,   OTHER,      NULL, NULL},
    [OP_CALL] =    {"call",    ANY_NUMBER, 0, 0, 0,          OP_CALL,    OTHER,      NULL, NULL},
    [OP_GUARDED] = {"guarded", 2, 0,  0,        0,           OP_GUARDED, OTHER,      NULL, NULL},
    [OP_TABLE] =   {"table",   1, 0,  0,        0,           OP_TABLE,   OTHER,      NULL, NULL},
    [OP_LOOKUP] =  {"lookup",  2, 0,  0,        0,           OP_LOOKUP,  OTHER,      NULL, NULL},
    [OP_DOT4] =    {"dot4",    3, 0,  0,        0,           OP_DOT4,    OTHER,      NULL, NULL},
    [OP_DOT2] =    {"dot2",    3, 0,  0,        0,           OP_DOT2,    OTHER,      NULL, NULL},

    // `>` and `>=` swap their operands, and clamp becomes a max and a min.
    [OP_COUNT] =   {"~",       1, 11, INTEGERS, SCH_BIT_NOT, OP_NOT,     OTHER,      NULL, NULL},
                   {">",       2, 7,  ANY,      SCH_GT,      OP_LT,      COMPARISON, NULL, NULL},
                   {">=",      2, 7,  ANY,      SCH_GE,      OP_LE,      COMPARISON, NULL, NULL},
                   {"&&",      2, 2,  BOOLS,    SCH_AND,     OP_AND,     OTHER,      NULL, NULL},
                   {"||",      2, 1,  BOOLS,    SCH_OR,      OP_OR,      OTHER,      NULL, NULL},
                   {"clamp",   3, 0,  NUMBERS,  SCH_CLAMP,   OP_CHECKED, OTHER,      NULL, NULL},

    COMPOSITE("rsqrt",                1,          FLOATS,   SCH_RSQRT),
    COMPOSITE("lerp",                 3,          NUMBERS,  SCH_LERP),
    COMPOSITE("absd",                 2,          NUMBERS,  SCH_ABSD),
    COMPOSITE("saturating_add",       2,          INTEGERS, SCH_SATURATING_ADD),
    COMPOSITE("saturating_sub",       2,          INTEGERS, SCH_SATURATING_SUB),
    COMPOSITE("halving_add",          2,          INTEGERS, SCH_HALVING_ADD),
    COMPOSITE("rounding_halving_add", 2,          INTEGERS, SCH_ROUNDING_HALVING_ADD),
    COMPOSITE("rounding_shift_right", 2,          INTEGERS, SCH_ROUNDING_SHIFT_RIGHT),
    COMPOSITE("mul_high",             2,          INTEGERS, SCH_MUL_HIGH),
    COMPOSITE("random",               ANY_NUMBER, INTEGERS, SCH_RANDOM),
    COMPOSITE("stop_gradient",        1,          ANY,      SCH_STOP_GRADIENT),
};
// clang-format on

const int operator_count = sizeof operators / sizeof *operators;

const Operator *source_operator(SchOp op) {
    for (int i = 0; op && i < operator_count; i++)
        if (operators[i].source == op)
            return &operators[i];
    return NULL;
}
