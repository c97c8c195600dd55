// Writes the steps of a footprint program that find the interval of an expression.

#ifndef ALGO_INTERVALS_H
#define ALGO_INTERVALS_H

#include "algo/conditions.h"
#include "values/footprint_program.h"

enum { NEVER, ALWAYS, NOTHING }; // the first registers: two flags and the empty interval

typedef struct Writer {
    Program *program;
    Arena *arena;
    FootprintProgram result;
    BoxRegisters *boxes; // by Function.id: what has been asked of each so far
    // By register: whether it is the same in every run, and if so its value.
    LIST(bool) is_known;
    LIST(Interval) known;
    int callee_budget;
    int last_narrowing_step; // after which the arms of a select are no longer narrowed
} Writer;

// Gives intervals to the expressions of one stage, or of one call of a Func.
typedef struct Scope {
    Writer *writer;
    const Stage *stage; // or NULL
    int *spans;         // of its variables
    Map registers;
    // The refusal when exact arithmetic passes the limit; NULL if none may come of this scope.
    const char *overflow;
    bool is_exact; // then all its arithmetic is held to the limit, and not only its conditions
    int is_live;
    bool is_callee, is_range;
    ExprList slacks; // indices that a condition has made >= 0
} Scope;

// Each returns the register of its result.
int add_step(Writer *writer, FootprintStep step);
int add_simple(Writer *writer, FootprintOp kind, int a, int b, int c);
int add_constant(Writer *writer, Interval value);
int add_binary(Writer *writer, Op op, Type type, int a, int b);

// Renews the budgets, which bound the steps for one index or range.
void start_index(Writer *writer);
int interval(Scope *scope, const Expr *e);
// The same, within what the scope's slacks allow.
int index_interval(Scope *scope, const Expr *index);
int range_interval(Scope *scope, Range range);
// The same variables, where arithmetic that passes the limit gives any index.
Scope loose_scope(const Scope *scope);

// A comparison says what it seems to only if its operands are within the limit.
void check_operands(Scope *exact, const Expr *condition);
// Together they cover the points at which the condition holds; see conditions.h.
typedef LIST(Scope) ScopeList;
ScopeList scopes_where(const Scope *scope, const Expr *condition);

#endif
