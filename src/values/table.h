// The contents of a `table`.

#ifndef VALUES_TABLE_H
#define VALUES_TABLE_H

#include "values/interval.h"

enum { MAX_TABLE_ENTRIES = 1 << 20 };

typedef struct Table {
    const char *name;
    Type type;
    int count;          // at least 1
    const Bits *values; // in C order
    Interval range;
    uint64_t hash; // of the values
} Table;

// A position beyond either end gives the entry at that end.
static inline Bits table_entry(const Table *table, int64_t position) {
    return table->values[wide_min(wide_max(position, 0), table->count - 1)];
}

#endif
