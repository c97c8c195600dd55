// Messages that point at the caller's source.
//
//     blur.sched:2:4: cannot run loop 'k' of C.update(0) in parallel
//         C.update(0).parallel(k)
//                     ^
//       note: its iterations all update C(i, j)
//       help: loops that can run in parallel here: i, j

#ifndef BASE_ERROR_H
#define BASE_ERROR_H

#include "base/text.h"

typedef struct Source {
    const char *name;
    const char *text; // with '\n' line ends and no BOM; NULL for C files
    const char *key;  // what a SchWhere calls it; its name, unless it is a formula
    int call_line;    // of a formula: where it stands in the C file `name`; otherwise 0
} Source;

// Zero is nowhere. Columns count characters, not bytes.
typedef struct Where {
    const Source *source;
    int line, column;
} Where;

// "file:line", or "an unknown place".
const char *show_where(Arena *arena, Where where);
// Prefixes the place, and puts the source line and a caret under the message's first line.
const char *locate(Arena *arena, Where where, const char *message);
// The same in parts, with a kind of 0.
SchError locate_error(Arena *arena, Where where, const char *message);

// Abandons the arena's current work with a located message. Further lines of the message start
// with "\n  note: " or "\n  help: ".
_Noreturn void fail(Arena *arena, Where where, const char *pattern, ...) PRINTF_LIKE(3);
// The same for an error that has no place, and is not a mistake in an algorithm or a schedule.
_Noreturn void fail_as(Arena *arena, SchErrorKind kind, const char *pattern, ...) PRINTF_LIKE(3);

#endif
