// Random expressions, indices and ranges, as text that is well typed by construction.

#ifndef FUZZ_GRAMMAR_H
#define FUZZ_GRAMMAR_H

#include "fuzz/dice.h"

enum { MOST_DIMENSIONS = 3, MOST_MEMBERS = 2, TRIPS_OF_A_RANGE = 6 };

// A Func or buffer that expressions may read.
typedef struct Source {
    const char *name;
    int rank, member_count;
    SchType types[MOST_MEMBERS];
    bool is_input, is_state, is_read;
    bool is_in_cycle;    // so it cannot be given to an extern stage
    bool awaits_updates; // a state that its own updates may depend on, so it is read only with old
    // If `ends` are given, indices must stay within begin..end.
    int begin;
    const char *ends[MOST_DIMENSIONS];
    // If given, this is added to every coordinate, which puts them beyond 32 bits.
    const char *offset;
    // Roughly how many reads one element takes, if nothing is stored.
    int cost;
} Source;

// Every algorithm has the sizes N, M and K, the small parameter p, the parameter q and the let L.
// It also has the defs `either` and `twice`.
typedef struct Grammar {
    Arena *arena;
    Dice *dice;
    bool is_regular; // indices are stencils, which is where tiles are whole and windows slide
    uint64_t taste;  // seeds the choice of the few rules that this algorithm uses far more often
    bool keeps_floats_exact; // so that no order of a sum rounds differently
    bool favours_floats;     // and sends them into indices and conditions
    bool has_acting_checks;  // that fail at a few points, which may or may not be read
    bool calls_c;            // prints, and uses the functions of support/c_functions.h
    LIST(Source *) sources;

    // The definition being written
    Source *self;
    bool may_read_self, reads_only_inputs;
    const char *pure[MOST_DIMENSIONS]; // by position; NULL where the update has an expression
    NameList variables;                // the pure ones first
    int reduction_count;
    int trips; // an estimate of the reduction's iterations
} Grammar;

SchType random_type(Grammar *g);

// Replaces each of these in the pattern, from left to right:
//
//     @e  an expression of `type`, at most `depth` operators deep     @T  the name of `type`
//     @b  one of bool     @n  one of any integer type     @x  one of any type
//     @r  a read, as `type`     @l  a literal of `type`     @m  a small whole number, as `type`
//     @i  an index     @v  the likeliest variable     @w  any variable     @s  a size
//     @c  a number from 0 to 3     @k  one from 2 to 5     @R  a range     @f  a read, as f32
//     @S  a reduction of `type`
const char *expand(Grammar *g, const char *pattern, SchType type, int depth);

// A read of `source` as `type`.
const char *random_read(Grammar *g, Source *source, SchType type);
// An index that is safe for that dimension of `source`, and probably follows `variable`.
const char *random_index(Grammar *g, const Source *source, int dimension, const char *variable);
bool can_read(const Grammar *g, const Source *source);

#endif
